"""The jobs of the helper, a small local model. Whenever it fails or is late, all goes on as if there were none."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from pal.base.errors import PalError, UsageError
from pal.base.messages import Prompt, Request, Usage
from pal.base.text import estimate_tokens, shorten
from pal.context import easy
from pal.context.answer_schema import bare
from pal.context.prefix import prompt
from pal.engine.project import Project
from pal.models.choice import Choice
from pal.models.model import Model
from pal.models.providers import runs_here
from pal.store.events import HelperJob, HelperRan

S = TypeVar("S", bound=Struct)
_MOST_CHECKED_CHARACTERS = 4000


class _Routed(Struct):
    kind: Literal["greeting", "fact", "project", "task"]  # Asked just whether it is easy, a small model says yes.
    answer: str


class _Trimmed(Struct):
    trimmed: str


class _Verified(Struct):
    same: bool


class _Checked(Struct):
    good: bool


class Helper:
    def __init__(self, project: Project, record: Callable[[HelperRan], object]) -> None:
        self._project, self._record, self._settings = project, record, project.settings.helper
        if not runs_here(self._settings.model or ""):
            raise UsageError(f"helper.model must be a local model, and {self._settings.model} is not.")

    async def answer(self, message: str) -> str | None:
        """None leaves it to the main model."""
        if not easy.is_short_prose(message):
            return None

        def outcome(reply: _Routed) -> str:
            return "answered" if reply.kind in ("greeting", "fact") and reply.answer.strip() else "passed on"

        reply = await self._ask("routing", prompt("helper_route"), f"Message: {message}", 100, _Routed, outcome)
        return reply.answer.strip() if reply and outcome(reply) == "answered" else None

    async def trim(self, message: str) -> str | None:
        """None leaves it as typed."""
        typed, rest = easy.split_typed(self._project.mask.hide(message))
        if estimate_tokens(typed) < 3 * easy.LEAST_SAVED_TOKENS:
            return None

        def outcome(reply: _Trimmed) -> str:
            why = easy.why_not_trimmed(typed, reply.trimmed.strip(), rules)
            return f"reverted: {why}" if why else f'shortened to "{reply.trimmed.strip()}"'

        room, rules = 2 * estimate_tokens(typed) + 20, easy.trim_rules()
        reply = await self._ask("trimming", rules, f"Message: {typed}", room, _Trimmed, outcome)
        if reply is None or outcome(reply).startswith("reverted"):
            return None
        trimmed = reply.trimmed.strip()
        return trimmed + rest if await self.means_the_same(typed, trimmed) else None

    async def means_the_same(self, message: str, trimmed: str) -> bool:
        def outcome(reply: _Verified) -> str:
            return "kept" if reply.same else "reverted: the meaning changed"

        pair = f"Message: {message}\nCopy: {trimmed}"
        reply = await self._ask("verifying", prompt("helper_verify"), pair, 20, _Verified, outcome)
        return bool(reply and reply.same)

    async def doubts(self, question: str, answer: str) -> bool:
        def outcome(reply: _Checked) -> str:
            return "found no fault" if reply.good else "doubts the answer"

        pair = f"Question: {question}\nAnswer: {answer}"
        if len(pair) > _MOST_CHECKED_CHARACTERS:
            return False
        reply = await self._ask("checking", prompt("helper_check"), pair, 20, _Checked, outcome)
        return bool(reply and not reply.good)

    async def _ask(
        self, job: HelperJob, system: str, text: str, room: int, shape: type[S], outcome: Callable[[S], str]
    ) -> S | None:
        schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
        messages = [Prompt(self._project.mask.hide(text))]
        request = Request(system, [], [*messages], max_output=room, temperature=0, thinking="off", schema=schema)
        name, started, result = self._settings.model or "", time.monotonic(), None
        usage = Usage(estimate_tokens(system + text), estimated=True, cost=0)
        try:
            async with contextlib.aclosing(Model(Choice(name), self._project.access)) as model:
                name = model.name
                reply, usage = await asyncio.wait_for(model.once(request, lambda _: None), self._settings.seconds)
            result = msgspec.json.decode(bare(reply.text), type=shape)
            said = outcome(result)
        except TimeoutError:
            said = f"late: over {self._settings.seconds} s (helper.seconds)"
        except (msgspec.DecodeError, RecursionError):
            said = "unclear"
        except PalError as error:
            said, usage = f"failed: {shorten(str(error), 200)}", Usage()
        self._record(HelperRan(job, name, usage, round(time.monotonic() - started, 3), said))
        return result
