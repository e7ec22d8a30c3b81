"""Checks of the installation, each with its fix. A new area adds a function to CHECKS."""

import platform
import tempfile
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from pal import __version__
from pal.base.errors import PalError, did_you_mean, explain
from pal.base.git import git
from pal.base.home import home_folder
from pal.base.system import is_open_to_others
from pal.base.text import plural
from pal.context.rules import RuleBook
from pal.engine.project import Project
from pal.index.languages import LANGUAGES
from pal.models.choice import default_model, how_to_connect, served_models
from pal.models.providers import endpoint_for, split_model, suggesting_provider
from pal.store.schema import stored_version

Health = Literal["ok", "warn", "fail"]


class Finding(Struct, frozen=True):
    check: str
    status: Health
    detail: str


async def _install(project: Project) -> tuple[Health, str]:
    return "ok", f"Pal {__version__}, Python {platform.python_version()}, {platform.system()}"


async def _home(project: Project) -> tuple[Health, str]:
    home = home_folder()
    tempfile.TemporaryFile(dir=home).close()
    if is_open_to_others(home):
        return "warn", f"{home} is open to other users. Run `chmod 700` on it."
    return "ok", str(home)


async def _store(project: Project) -> tuple[Health, str]:
    [(threads,)] = project.store.db.query("SELECT COUNT(*) FROM threads")
    return "ok", f"format {stored_version(project.store.db)}, {plural(threads, 'plan')}"


async def _git(project: Project) -> tuple[Health, str]:
    if done := git(project.folder, "--version"):
        return "ok", done.stdout.decode(errors="replace").strip()
    return "warn", "Not found. Install it for faster scans, and to merge your edits with staged ones."


async def _commands(project: Project) -> tuple[Health, str]:
    limits = f"resource limits: {project.runner.kind_of_limits}"
    if why := project.runner.why_not_isolated:
        return "warn", f"Not isolated, because {why}. They do not see staged edits; {limits}"
    return "ok", f"isolated with bubblewrap; {limits}"


async def _index(project: Project) -> tuple[Health, str]:
    loaded = sum(language.query.pattern_count > 0 for language in LANGUAGES)
    state = "built" if project.index.is_built else "not built yet (`pal index`, or the first question, does it)"
    return "ok", f"{state}; {loaded} grammars load"


async def _rules(project: Project) -> tuple[Health, str]:
    book = RuleBook(project.folder, project.emit)
    rules = book.for_prefix(project.index.files(), project.settings.context.nested_rules_tokens)
    return "ok", ", ".join(rule.path for rule in rules) or "none (PAL.md, AGENTS.md or CLAUDE.md)"


async def _model(project: Project) -> tuple[Health, str]:
    name = await default_model(project.settings)
    if name is None:
        return "warn", f"None found: {how_to_connect(project.settings)}"
    provider, model = split_model(name)
    if endpoint_for(provider, project.settings).provider.default_model:
        return "ok", f"{name}; its key is set, and was not tried"
    with suggesting_provider(name, project.settings):
        served = await served_models(provider, project.settings)
    if model in served or f"{model}:latest" in served:
        return "ok", f"{name}; its server answers"
    return "warn", f"{provider} answers, but does not list {model}.{did_you_mean(model, served)}"


CHECKS: dict[str, Callable[[Project], Awaitable[tuple[Health, str]]]] = {
    "install": _install,
    "home": _home,
    "store": _store,
    "git": _git,
    "commands": _commands,
    "index": _index,
    "rules": _rules,
    "model": _model,
}


async def examine(project: Project) -> list[Finding]:
    findings = []
    for name, check in CHECKS.items():
        try:
            findings.append(Finding(name, *await check(project)))
        except (PalError, OSError, ImportError) as error:
            findings.append(Finding(name, "fail", explain(error)))
    return findings
