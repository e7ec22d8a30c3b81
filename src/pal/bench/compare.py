"""Running one task on both sides, one after the other, and saving what came of it."""

import asyncio
import contextlib
import os
import re
import shutil
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pal.base.errors import PalError, UsageError
from pal.base.files import replace_file
from pal.base.home import home_folder
from pal.base.messages import Usage
from pal.base.settings import Agent, Memory, Settings
from pal.base.signals import Notice, Retrying, Signal
from pal.base.text import shorten
from pal.bench.judging import TestRun, run_tests
from pal.bench.plain_chat import PlainChat
from pal.bench.scratch import files_to_copy, scratch_copy, write_files
from pal.bench.task import Comparison, Side, Step, StepResult, Task
from pal.context.attachments import gather
from pal.context.copies import Copies
from pal.engine import approvals, review, turns
from pal.engine.agent import load_agent
from pal.engine.choosing import Choices, model_for, required
from pal.engine.project import Project
from pal.index.kinds import Kind, kind_of
from pal.insight.test_commands import detect_test_command
from pal.models.model import Model
from pal.store.events import Entry, ModelBilled, ModelReplied, ToolFinished, UserMessage

MAX_STEPS = 50
Say = Callable[[int, Step], Awaitable[tuple[str, list[str]]]]  # Gives the answer, and the files that changed.


def users_task(project: Project, messages: list[str], *, builds: bool, test: str | None) -> Task:
    """`test` is found if it is None, and left out if it is empty."""
    if not all(map(str.strip, messages)) or len(messages) > MAX_STEPS:
        raise UsageError(f"A task has 1 to {MAX_STEPS} messages, and none may be empty.")
    for message in messages[:1] if builds else messages:  # Before anything is paid for. A step may make a file.
        gather(message, (), project.folder, None, lambda _: None, for_editing=builds)
    found = detect_test_command(project.folder, project.index.files()) if test is None and builds else test
    return Task("bench", [Step(message, builds) for message in messages], test=found or None)


async def compare(project: Project, task: Task, choices: Choices) -> Comparison:
    files = files_to_copy(project) if task.files is None else task.files
    model = required(await model_for(project, choices, load_agent("build"), None), "A comparison", project)
    async with contextlib.aclosing(model):
        model.fallback, traits = None, await model.traits()
        match = _Match(project, task, model.name, _settings(project.settings))
        try:
            with scratch_copy(project, files, match.settings, match.hear) as copy:
                await match.try_tests(copy)
                await match.play("pal", copy, lambda at, step: _through_pal(copy, model, at, step))
            with scratch_copy(project, files, match.settings, match.hear) as copy:
                chat = PlainChat(copy, model, traits)

                async def plainly(at: int, step: Step) -> tuple[str, list[str]]:
                    try:
                        return await chat.say(step.message, match.shown[at], builds=step.builds)
                    finally:
                        match.usage += chat.spent

                await match.play("plain", copy, plainly)
        except asyncio.CancelledError:
            if match.results["pal"]:
                project.emit(Notice(f"The finished steps are saved in {match.folder}"))
            raise
    return match.comparison


def _settings(settings: Settings) -> Settings:
    """One model, no notes, and only those commands that need no approval or are isolated."""
    return replace(
        settings,
        models=replace(settings.models, fallback=None),
        fallbacks={},
        helper=replace(settings.helper, routing=False, checking=False),
        agent=Agent(max_rounds=settings.agent.max_rounds, auto_commit=False),
        commands=replace(settings.commands, allow_isolated=True),
        memory=Memory(enabled=False, sessions=False),
    )


async def _through_pal(project: Project, model: Model, at: int, step: Step) -> tuple[str, list[str]]:
    choices = Choices(model=model.name, thinking=model.asked_thinking)
    turn = turns.Turn(step.message, agent="build" if step.builds else "ask", choices=choices, resume=at > 0)
    outcome = await turns.ask(project, turn)
    while outcome.approval:
        outcome = await approvals.answer(project, outcome.approval.id, approved=False)
    applied = (await review.apply(project, approved=True, checks=[])).applied if outcome.staged else []
    return outcome.answer, applied


class _Match:
    def __init__(self, project: Project, task: Task, model: str, settings: Settings) -> None:
        self.settings, self.usage = settings, Usage()
        self.results: dict[str, list[StepResult]] = {"pal": [], "plain": []}
        self.shown: list[dict[str, None]] = [{} for _ in task.steps]  # The files that Pal looked at in each step.
        self._project, self._task, self._model = project, task, model
        self._name = f"{time.strftime('%Y%m%d-%H%M%S')}-{task.name}-{os.urandom(2).hex()}"
        self._before: TestRun | None = None

    @property
    def comparison(self) -> Comparison:
        sides = (Side.of(self.results[side], len(self._task.steps)) for side in ("pal", "plain"))
        test, before = self._task.test, self._before.passed if self._before else None
        return Comparison(self._task.name, self._model, test, before, next(sides), next(sides), str(self.folder))

    @property
    def folder(self) -> Path:
        return home_folder("bench", self._name)

    def hear(self, happened: Entry | Signal) -> None:
        match event := happened.event if isinstance(happened, Entry) else happened:
            case UserMessage(sources=sources):
                self.shown[len(self.results["pal"])] |= dict.fromkeys(source.path for source in sources)
            case ToolFinished(output=output):
                self.shown[len(self.results["pal"])] |= dict.fromkeys(copy.path for copy in Copies([output]).held)
            case ModelReplied(usage=usage) | ModelBilled(usage=usage):
                self.usage += usage
            case Retrying():
                self._project.emit(event)

    async def try_tests(self, copy: Project) -> None:
        """Before anything is paid for."""
        if self._task.test:
            self._before = await run_tests(self._task, self._project, copy)
            if not self._before.has_run:
                why = shorten(self._before.output, 200)
                raise UsageError(
                    f"`{self._task.test}` cannot run: {why}. Name another with --test, or none with --test ''."
                )

    async def play(self, side: str, copy: Project, say: Say) -> None:
        results, steps = self.results[side], self._task.steps
        for at, step in enumerate(steps):
            message = self._project.mask.hide(step.message)  # People share these results.
            self._project.emit(Notice(f"{side.title()}, step {at + 1} of {len(steps)}: {shorten(message, 70)}"))
            self.usage, started, answer, changed, error = Usage(), time.monotonic(), "", list[str](), None
            try:
                answer, changed = await say(at, step)
            except PalError as failure:
                if side == "pal" and not at and not self.usage.input_tokens:
                    raise  # There is no model to compare on.
                error = str(failure)
            seconds = round(time.monotonic() - started, 2)
            self.shown[at] |= dict.fromkeys(changed)
            is_right = all(re.search(each, answer, re.IGNORECASE) for each in step.expects) if step.expects else None
            tests = await run_tests(self._task, self._project, copy) if step.builds and self._task.test else None
            edited = [
                path for each in (*(r.changed for r in results), changed) for path in each if kind_of(path) == Kind.TEST
            ]
            has_edited = bool(edited) and self._task.files is None
            passed = tests.passed if tests else None
            results.append(
                StepResult(message, answer, self.usage, seconds, changed, passed, has_edited, is_right, error)
            )
            self._keep(side, copy, step, tests)
            if error and at and results[-2].error:
                return  # The rest would fail as well.

    def _keep(self, side: str, copy: Project, step: Step, tests: TestRun | None) -> None:
        """After each step, so that an interrupt loses none."""
        results = self.results[side]
        said = [f"## {n}. {r.message}\n\n{r.error or r.answer}\n" for n, r in enumerate(results, 1)]
        texts = {"conversation.md": copy.mask.hide("\n".join(said))}
        texts |= {step.kept_as: results[-1].answer + "\n"} if step.kept_as else {}
        write_files(self.folder / side, texts | ({"tests.txt": self._project.mask.hide(tests.output)} if tests else {}))
        for path in results[-1].changed:
            if (copy.folder / path).is_file():
                (target := self.folder / side / "files" / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(copy.folder / path, target)
        replace_file(self.folder / "result.json", msgspec.json.format(msgspec.json.encode(self.comparison)), None)
