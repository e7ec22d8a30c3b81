"""Auditing a folder: by rules, and then, if asked, by a model."""

import os

from msgspec import Struct

from pal.base.errors import PalError, UsageError
from pal.base.git import git, repository_root
from pal.base.problems import Problem
from pal.base.system import is_open_to_others
from pal.engine.agent import load_agent
from pal.engine.choosing import Choices, model_for, required
from pal.engine.project import Project
from pal.engine.work import working
from pal.index.contents import read_content
from pal.insight.audit import findings
from pal.sandbox.hidden import secrets_of_project
from pal.store.inbox import Attachment, Say

_SEVERITIES = ("high", "medium", "low")
_MOST_REVIEWED = 60
_REQUEST = (
    "Review this project's security. Say which of the attached findings are real, then look for what rules miss:"
    " authentication, authorization, injection, path traversal and leaks. Give each as path:line, risk and fix,"
    " the worst first."
)


class Finding(Struct, frozen=True):
    path: str
    problem: Problem


class Report(Struct, frozen=True):
    files: int
    findings: list[Finding]  # The worst first.
    notes: list[str]  # On how Pal itself is set up here.
    review: str | None = None


def audit(project: Project) -> Report:
    if project.index.needs_consent:
        raise UsageError("This is your home folder, or one above it. Run `pal security` in a project.")
    files, found = project.index.files(), _secret_files(project)
    for path in files:
        text = read_content(project.folder, path, converting=False).text
        found += [Finding(path, problem) for problem in findings(path, text)]
    found.sort(key=lambda each: (_SEVERITIES.index(each.problem.severity), each.path, each.problem.line))
    why = project.runner.why_not_isolated
    notes = [f"Commands are not isolated, because {why}." if why else "Commands are isolated."]
    return Report(len(files), found, notes)


async def review(project: Project, report: Report, choices: Choices) -> str:
    """It has a plan of its own, which is deleted afterwards so that the current one stays current."""
    model = required(await model_for(project, choices, load_agent("ask"), None), "A review", project)
    lines = [each.problem.describe(each.path) for each in report.findings[:_MOST_REVIEWED]]
    say = Say(_REQUEST, [Attachment("findings", "\n".join(lines) or "The rules found nothing.")])
    lease = project.store.threads.create(project.folder)
    async with working(project, lease, "none", model) as work:
        try:
            outcome = work.outcome(await work.turn(load_agent("ask"), say))
        finally:
            project.store.catalog.delete(lease)
    if outcome.status != "done":
        raise PalError("The review was cancelled.")
    return outcome.answer


def _secret_files(project: Project) -> list[Finding]:
    root, listed = project.folder, set(project.index.files())
    done = git(root, "ls-files", "-z") if repository_root(root) else None
    tracked, found = set(os.fsdecode(done.stdout).split("\0")) if done else set(), []
    for path in secrets_of_project(root):
        if path in tracked:
            advice = "A secret file is tracked by git. If its secrets are real, remove it and replace them."
            found.append(Finding(path, Problem("security", 0, advice, "high", "secret-file-tracked")))
        elif done and path in listed:
            advice = "A secret file could be committed by mistake. Add it to .gitignore."
            found.append(Finding(path, Problem("security", 0, advice, "medium", "secret-file-not-ignored")))
        elif os.path.exists(root / path) and is_open_to_others(root / path):
            advice = "Other users can read this secret file. Run `chmod 600` on it."
            found.append(Finding(path, Problem("security", 0, advice, "low", "secret-file-readable")))
    return found
