"""Turns for Build whose instructions are Pal's own."""

from pal.base.errors import UsageError
from pal.base.git import git, repository_root
from pal.base.markup import block
from pal.base.secrets import is_secret_file
from pal.base.signals import Notice
from pal.context.prefix import prompt
from pal.engine import lookup, review
from pal.engine.project import Project
from pal.engine.turns import Turn

_MAP_TOKENS = 800


def writing_rules(project: Project, wishes: str) -> Turn:
    if project.is_chat or project.index.needs_consent:
        raise UsageError("PAL.md describes a project, and none is open. Start Pal in a project's folder.")
    outline, tests = lookup.project_map(project, ".", _MAP_TOKENS), project.overview(None).test_command
    facts = [block("map", outline), *[f"Its test command seems to be `{tests}`."] * bool(tests)]
    message = f"Write PAL.md, this project's guide for agents. {wishes}"
    return Turn(message, agent="build", briefing="\n".join([*facts, prompt("init")]))


def simplifying(project: Project, wishes: str) -> Turn:
    """The staged edits; else what is not committed; else the last commit."""
    patch = "".join(each.patch for each in review.diff(project))
    patch = patch or _from_git(project, "diff", "HEAD")
    if not patch and (patch := _from_git(project, "show", "--format=")):
        project.emit(Notice("Nothing is staged or uncommitted, so this is about the last commit."))
    if not patch.strip():
        raise UsageError("There is no change to simplify: nothing is staged, and git shows none.")
    briefing = "\n".join([block("changes", patch), prompt("simplify")])
    return Turn(f"Simplify the latest changes. {wishes}", agent="build", briefing=briefing)


def _from_git(project: Project, *command: str) -> str:
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative")
    names = git(project.folder, *command, *plain, "--name-only", "-z") if repository_root(project.folder) else None
    known = set(project.index.files())
    changed = names.stdout.decode(errors="replace").split("\0") if names else []
    paths = [f":(literal){path}" for path in changed if path in known and not is_secret_file(path)][:200]
    done = git(project.folder, *command, *plain, "--", *paths) if paths else None
    return done.stdout.decode(errors="replace") if done else ""
