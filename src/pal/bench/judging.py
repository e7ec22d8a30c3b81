"""Running a task's tests on one side's copy."""

import os
import sys
from pathlib import Path

from msgspec import Struct

from pal.base.text import valid_unicode
from pal.bench.scratch import DEPENDENCIES, write_files
from pal.bench.task import Task
from pal.changes.workspace import Workspace
from pal.engine.project import Project
from pal.sandbox.command import Command
from pal.sandbox.layers import delete_layers

_NOT_FOUND = (127, 9009)  # The exit codes of a POSIX shell and of cmd.


class TestRun(Struct, frozen=True):
    has_run: bool
    passed: bool
    output: str


async def run_tests(task: Task, source: Project, copy: Project) -> TestRun:
    command = task.test or ""
    if task.files:  # A side that edits an experiment's tests is still judged by those that it was given.
        write_files(copy.folder, {path: text for path, text in task.files.items() if path.startswith("test_")})
        command = command.replace("python", f'"{sys.executable}"', 1)
    if os.name == "posix":  # A linked environment would import the original's package.
        command = f'export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$PWD:$PWD/src${{PYTHONPATH:+:$PYTHONPATH}}"; {command}'
    # Isolation hides the temporary folder, in which these may lie.
    needed = [Path(sys.prefix)] if task.files else [source.folder / name for name in DEPENDENCIES]
    workspace = Workspace(copy.folder, {}, copy.store.blobs(copy.folder.name), list(filter(Path.is_dir, needed)))
    try:
        runner = copy.runner
        ran = await runner.run(runner.placed(Command(command)), workspace, runner.settings.long_timeout, stages=False)
    finally:
        delete_layers(copy.folder.name)
    return TestRun(ran.exit_code not in _NOT_FOUND, ran.passed, copy.mask.hide(valid_unicode(ran.output)))
