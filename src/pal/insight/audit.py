"""Everything that the rules find in one file: risky code, and secrets written into it."""

from pal.base.key_shapes import find_secrets
from pal.base.problems import Problem
from pal.index.kinds import Kind, kind_of
from pal.insight.security import new_security_problems, security_problems


def findings(path: str, text: str) -> list[Problem]:
    return [*security_problems(path, text), *_secrets(path, text, "")]


def new_findings(path: str, before: str | None, after: str) -> list[Problem]:
    return [*new_security_problems(path, before, after), *_secrets(path, after, before or "")]


def _secrets(path: str, text: str, before: str) -> list[Problem]:
    """The lines of a private key count once."""
    known = {before[secret.start : secret.end] for secret in find_secrets(before)}
    problems, line, last_line, at = [], 1, -1, 0
    for secret in find_secrets(text):
        line, at = line + text.count("\n", at, secret.start), secret.start
        is_new = line > last_line + (secret.kind == "private key")
        if is_new and text[secret.start : secret.end] not in known:
            advice = f"A secret ({secret.kind}) is written into the file. Read it from the environment instead."
            is_aside = kind_of(path) in (Kind.TEST, Kind.DOCUMENT)
            problems.append(Problem("security", line, advice, "low" if is_aside else "high", "hard-coded-secret"))
        last_line = line
    return problems
