"""Running a tier of the repository's own checks, and recording the result against the files' contents."""

import asyncio
import contextlib
import os
import time
from typing import Literal

from msgspec import Struct

from pal.base.errors import UsageError
from pal.base.signals import Notice, TextDelta
from pal.base.text import iso_time, valid_unicode
from pal.changes.workspace import Workspace
from pal.engine.project import Project
from pal.engine.thread import POLL_SECONDS
from pal.index.kinds import Kind, kind_of
from pal.insight.changes import Changes
from pal.insight.reports import TaskScope
from pal.insight.repository import Repository
from pal.insight.worktree import base_for, contents_of, tree_hash, worktree_of
from pal.sandbox.command import Command
from pal.store.work_log import Checked, Verification

Tier = Literal["fast", "safe", "full"]
_KEPT_CHARACTERS = 20_000  # Of each command's output.


class Verified(Struct, frozen=True):
    tier: Tier
    command: str
    exit_code: int  # Of the first that failed.
    duration_ms: int
    changed_files: list[str]
    output: str
    run: Verification
    commands: list[Checked]


async def verify(project: Project, tier: Tier, base: str | None) -> Verified:
    """On the real folder, as the user's shell would. Every command runs, also after one has failed."""
    commands, changed, before = await asyncio.to_thread(_planned, project, tier, base)
    results, outputs = [], []
    for command in commands:
        project.emit(Notice(f"> {command}"))
        began = time.monotonic()
        code, output = await _run(project, command)
        results.append(Checked(command, code, round((time.monotonic() - began) * 1000)))
        outputs.append(f"$ {command}\n{project.mask.hide(output)[-_KEPT_CHARACTERS:]}")
    after = await asyncio.to_thread(contents_of, project.folder, worktree_of(project.folder), list(before))
    # A report or a lock file that the checks leave behind does not make their own result stale.
    only_added = before.items() <= after.items() and all(kind_of(path) > Kind.TEST for path in after.keys() - before)
    run = Verification(
        os.urandom(8).hex(),
        tier,
        command=" && ".join(f"({each})" if each.startswith("cd ") else each for each in commands),
        exit_code=next((each.exit_code for each in results if each.exit_code), 0),
        duration_ms=sum(each.duration_ms for each in results),
        changed_files=changed,
        cwd=valid_unicode(str(project.folder)),
        ran_at=iso_time(time.time()),
        trees=list(dict.fromkeys(map(tree_hash, [before, after if only_added else before]))),
        commands=results,
    )
    project.store.work_log.add(project.folder, run)
    return Verified(tier, run.command, run.exit_code, run.duration_ms, changed, "\n".join(outputs), run, results)


def _planned(project: Project, tier: Tier, base: str | None) -> tuple[list[str], list[str], dict[str, str]]:
    repository = Repository(project.index)
    tree, root = repository.tree.required() if base else repository.tree, project.folder
    changes = Changes(repository, "" if tree.problem else base_for(root, tree, base).commit, TaskScope())
    if not changes.tiers.full:
        raise UsageError("No test command was found in a package.json, Python project, Makefile, go.mod or Cargo.toml.")
    if not (commands := getattr(changes.tiers, tier)):
        why = tree.problem or ("No check bears on what has changed" if changes.paths else "Nothing has changed")
        project.emit(Notice(f"{why}, so the full tier is run."))
    return commands or changes.tiers.full, changes.paths, contents_of(root, tree, sorted(repository.files))


async def _run(project: Project, text: str) -> tuple[int, str]:
    runner, workspace = project.runner, Workspace(project.folder, {}, project.store.blobs(""))
    job = runner.start(runner.placed(Command(text, True, True)), workspace, project.settings.commands.long_timeout)
    with contextlib.closing(job):
        output = ""
        while not job.ending.done():
            project.emit(TextDelta(news := job.process.news()))
            output = (output + news)[-2 * _KEPT_CHARACTERS :]
            await asyncio.wait([job.ending], timeout=POLL_SECONDS)
        ran = await runner.finish(job, workspace, stages=False)
    project.emit(TextDelta(ran.output))
    return 0 if ran.passed else ran.exit_code or 1, output + ran.output + f"[{ran.summary}]" * (not ran.passed)
