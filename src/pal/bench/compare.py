"""Running one task on both sides, one after the other, and saving what came of it."""

import contextlib
import os
import re
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pal.base.errors import PalError, UsageError
from pal.base.home import home_folder
from pal.base.messages import Usage
from pal.base.settings import Agent, Memory, Settings
from pal.base.signals import Notice, Retrying, Signal
from pal.base.text import shorten
from pal.bench.plain_chat import PlainChat
from pal.bench.scratch import files_to_copy, scratch_copy, write_files
from pal.bench.task import Comparison, Side, Step, StepResult, Task
from pal.changes.workspace import Workspace
from pal.context.attachments import gather
from pal.context.copies import Copies
from pal.engine import approvals, review, turns
from pal.engine.agent import load_agent
from pal.engine.choosing import Choices, model_for, required
from pal.engine.project import Project
from pal.insight.test_commands import detect_test_command
from pal.models.model import Model
from pal.sandbox.command import Command
from pal.sandbox.layers import delete_layers
from pal.store.events import Entry, ModelBilled, ModelReplied, ToolFinished, UserMessage

MAX_STEPS = 50
Say = Callable[[int, Step], Awaitable[tuple[str, list[str]]]]  # Gives the answer, and the files that changed.


def users_task(project: Project, messages: list[str], *, builds: bool, test: str | None) -> Task:
    """`test` is found if it is None, and left out if it is empty."""
    if not all(map(str.strip, messages)) or len(messages) > MAX_STEPS:
        raise UsageError(f"A task has 1 to {MAX_STEPS} messages, and none may be empty.")
    gather(messages[0], (), project.folder, None, lambda _: None, for_editing=builds)  # Before anything is paid for.
    found = detect_test_command(project.folder, project.index.files()) if test is None and builds else test
    return Task("bench", [Step(message, builds) for message in messages], test=found or None)


async def compare(project: Project, task: Task, choices: Choices) -> Comparison:
    files = files_to_copy(project) if task.files is None else task.files
    model = required(await model_for(project, choices, load_agent("build"), None), "A comparison", project)
    async with contextlib.aclosing(model):
        model.fallback, traits = None, await model.traits()
        match = _Match(project, task, _settings(project.settings))
        with scratch_copy(project, files, match.settings, match.hear) as copy:
            ours = await match.play("pal", copy, lambda at, step: _through_pal(copy, model, at, step))
        with scratch_copy(project, files, match.settings, match.hear) as copy:
            chat = PlainChat(copy, model, traits)

            async def plainly(at: int, step: Step) -> tuple[str, list[str]]:
                answer, usage, changed = await chat.say(step.message, match.shown[at], builds=step.builds)
                match.usage += usage
                return answer, changed

            theirs = await match.play("plain", copy, plainly)
    result = Comparison(task.name, model.name, task.test, ours, theirs, str(match.folder))
    (match.folder / "result.json").write_bytes(msgspec.json.format(msgspec.json.encode(result)))
    return result


def _settings(settings: Settings) -> Settings:
    """One model, no notes, and only those commands that need no approval or are isolated."""
    return replace(
        settings,
        models=replace(settings.models, fallback=None),
        fallbacks={},
        helper=replace(settings.helper, routing=False, checking=False),
        agent=Agent(max_rounds=settings.agent.max_rounds, auto_commit=False),
        commands=replace(settings.commands, allow_isolated=True),
        memory=Memory(enabled=False),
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
    def __init__(self, project: Project, task: Task, settings: Settings) -> None:
        self.settings, self.usage, self.test_output = settings, Usage(), ""
        self.shown: list[dict[str, None]] = []  # For each step, the files that Pal showed the model parts of.
        self._project, self._task = project, task
        self._name = f"{time.strftime('%Y%m%d-%H%M%S')}-{task.name}-{os.urandom(2).hex()}"

    @property
    def folder(self) -> Path:
        return home_folder("bench", self._name)

    def hear(self, happened: Entry | Signal) -> None:
        match event := happened.event if isinstance(happened, Entry) else happened:
            case UserMessage(sources=sources):
                self.shown[-1] |= dict.fromkeys(source.path for source in sources)
            case ToolFinished(output=output):
                self.shown[-1] |= dict.fromkeys(copy.path for copy in Copies([output]).held)
            case ModelReplied(usage=usage) | ModelBilled(usage=usage):
                self.usage += usage
            case Retrying():
                self._project.emit(event)

    async def play(self, side: str, copy: Project, say: Say) -> Side:
        results: list[StepResult] = []
        for at, step in enumerate(self._task.steps):
            self._project.emit(
                Notice(f"{side.title()}, step {at + 1} of {len(self._task.steps)}: {shorten(step.message, 70)}")
            )
            self.shown += [{}] * (side == "pal")
            self.usage, started, answer, changed, error = Usage(), time.monotonic(), "", list[str](), None
            try:
                answer, changed = await say(at, step)
            except PalError as failure:
                if side == "pal" and not at and not self.usage.input_tokens:
                    raise  # There is no model to compare on.
                error = str(failure)
            seconds = round(time.monotonic() - started, 2)
            is_right = all(re.search(each, answer, re.IGNORECASE) for each in step.expects) if step.expects else None
            passed = await self._tests_pass(copy) if step.builds else None
            results.append(StepResult(step.message, answer, self.usage, seconds, changed, passed, is_right, error))
            self._keep(side, copy, step, results)
        return Side.of(results)

    async def _tests_pass(self, copy: Project) -> bool | None:
        if not (command := self._task.test):
            return None
        if self._task.files:  # A side that edits the tests is still judged by those that it was given.
            write_files(
                copy.folder, {path: text for path, text in self._task.files.items() if path.startswith("test_")}
            )
            command = command.replace("python", f'"{sys.executable}"', 1)
        if os.name == "posix":  # A linked environment would import the original's package.
            command = (
                f'export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$PWD:$PWD/src${{PYTHONPATH:+:$PYTHONPATH}}"; {command}'
            )
        workspace = Workspace(copy.folder, {}, copy.store.blobs(self._name))
        try:
            ran = await copy.runner.run(
                copy.runner.placed(Command(command)), workspace, self.settings.commands.long_timeout, stages=False
            )
        finally:
            delete_layers(self._name)
        self.test_output = copy.mask.hide(ran.output)
        if ran.exit_code == 127:
            self._project.emit(Notice(f"The tests could not be run: {shorten(self.test_output, 200)}"))
        return None if ran.exit_code == 127 else ran.passed

    def _keep(self, side: str, copy: Project, step: Step, results: list[StepResult]) -> None:
        """After each step, so that an interrupt loses none."""
        said = [f"## {n}. {r.message}\n\n{r.error or r.answer}\n" for n, r in enumerate(results, 1)]
        texts = {"conversation.md": copy.mask.hide("\n".join(said))}
        texts |= {step.kept_as: results[-1].answer + "\n"} if step.kept_as else {}
        texts |= {"tests.txt": self.test_output} if results[-1].tests_pass is not None else {}
        write_files(self.folder / side, texts)
        for path in results[-1].changed:
            if (copy.folder / path).is_file():
                (target := self.folder / side / "files" / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(copy.folder / path, target)
