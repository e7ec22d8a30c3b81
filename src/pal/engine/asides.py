"""What happens beside the main model: answers that do not need it, and the helper's work on a turn."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pal.base.signals import Notice, TextDelta
from pal.engine.outcome import Outcome
from pal.engine.work import Work
from pal.index.search import Query
from pal.store.events import AnsweredAside, ModelReplied, latest
from pal.store.inbox import Say

if TYPE_CHECKING:
    from pal.engine.helper import Helper


def is_plain(say: Say) -> bool:
    return not (say.attachments or say.schema or say.briefing)


def answer(work: Work, question: str, text: str, by: str) -> Outcome:
    """It joins the conversation, so the main model sees it later."""
    work.thread.record(AnsweredAside(question, text, by))
    work.project.store.catalog.touch(work.thread.id)
    work.project.emit(TextDelta(text))
    return replace(work.outcome("done"), answer=text, model=by or None)


async def routed(work: Work, say: Say) -> Outcome | None:
    project = work.project
    if not (helper := _helper(work, project.settings.helper.routing)):
        return None
    from pal.context.easy import is_short_prose, is_small_talk

    # Once the main model has spoken, anything else may be a follow-up.
    if not (is_small_talk if latest(work.thread.conversation, ModelReplied) else is_short_prose)(say.text):
        return None
    query = Query(say.text, max(project.settings.context.budget, 500))
    if (await asyncio.to_thread(project.index.search, query, work.thread.workspace.staged_texts())).excerpts:
        return None  # It is about the project.
    text = await work.thread.until_cancelled(helper.answer(say.text))
    return answer(work, say.text, text, project.settings.helper.model or "") if text else None


async def trimmed(work: Work, say: Say) -> Say:
    helper = None if say.was_piped else _helper(work, work.project.settings.helper.trimming)
    return replace(say, trimmed=await work.thread.until_cancelled(helper.trim(say.text))) if helper else say


async def check(work: Work, say: Say) -> None:
    helper, last = _helper(work, work.project.settings.helper.checking), latest(work.thread.recorded, ModelReplied)
    if not (helper and last):
        return
    if await work.thread.until_cancelled(helper.doubts(say.text, last.reply.text)):
        work.project.emit(Notice("The helper doubts that this answers your question."))


def _helper(work: Work, is_on: bool) -> "Helper | None":
    if not (is_on and work.project.settings.helper.model):
        return None
    from pal.engine.helper import Helper

    return Helper(work.project, work.thread.record)
