"""Build for the smallest models: Pal picks one file or function, and asks for it back rewritten."""

import posixpath
import re
import textwrap

from pal.base.errors import PalError, UsageError
from pal.base.secrets import is_secret_file
from pal.base.text import estimate_tokens, split_lines
from pal.changes.workspace import Workspace
from pal.context.attachments import looks_like_file
from pal.context.prefix import prompt
from pal.index.index import Index
from pal.index.kinds import Kind, kind_of
from pal.index.languages import language_of
from pal.index.question import parse_question
from pal.index.search import Query
from pal.index.symbols import Definition, definitions
from pal.index.words import words_in
from pal.store.inbox import Say
from pal.store.parts import Source


def rewrite_prompt(say: Say, task: str, workspace: Workspace, index: Index, budget: int) -> tuple[Source, str]:
    try:
        path = _choose_file(say, workspace, index)
        file = workspace.file(path)
    except PalError as error:
        raise UsageError(str(error)) from error
    if file is None or not file.text.strip():
        return Source(path, 1, 1), prompt("tiny_create").format(task=task, path=path)
    lines = split_lines(file.text)
    function = _choose_function(path, file.text, say.text, is_short=estimate_tokens(file.text) <= budget)
    start, end = (function.start, function.end) if function else (1, len(lines))
    code, language = textwrap.dedent("".join(lines[start - 1 : end])).rstrip("\n"), language_of(path)
    return Source(path, start, end), prompt("tiny_rewrite").format(
        path=path,
        fence="`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))]),
        language=language.name if language else "",
        code=code,
        task=task,
        part="function" if function else "file",
    )


def _choose_file(say: Say, workspace: Workspace, index: Index) -> str:
    """One that is attached, else named, else the best match. A failing test is evidence, not the thing to change."""
    files = workspace.with_staged(index.files())
    named = [word for word in re.findall(r"[\w./-]*\w", say.text) if looks_like_file(word)]
    query = Query("\n".join([say.text, *(attachment.text for attachment in say.attachments)]), 0)
    found = index.search(query, workspace.staged_texts()).files
    candidates = [
        *(attachment.name for attachment in say.attachments if attachment.in_project),
        *(path for name in map(posixpath.normpath, named) for path in files if f"/{path}".endswith(f"/{name}")),
    ] or named[:1]
    candidates += found or ([path for path in files if kind_of(path) == Kind.SOURCE] if len(files) < 5 else [])[:1]
    if re.search(r"\b(fail|pass)", say.text, re.IGNORECASE):
        candidates.sort(key=lambda path: kind_of(path) == Kind.TEST)
    if not candidates or is_secret_file(path := workspace.resolve(candidates[0])):
        raise UsageError("A model this small edits one file at a time, and none matches. Name it, as in @src/app.py.")
    return path


def _choose_function(path: str, text: str, task: str, *, is_short: bool) -> Definition | None:
    """None means the whole file. Shown more than one function, these models tend to copy all, or to change all."""
    question, lines = parse_question(task), split_lines(text)
    names = {name.lower() for name in question.names}
    functions = [found for found in definitions(path, text) if not found.is_container]
    named = [found for found in functions if found.short_name.lower() in names]
    if is_short:
        return named[0] if len(named) == 1 else None

    def relevance(found: Definition) -> int:
        body = "".join(lines[found.start - 1 : found.end])
        return sum(len(question.words.intersection(words_in(part))) for part in (found.name, found.short_name, body))

    best = max(named or functions, key=relevance, default=None)
    if best is None or not relevance(best):
        raise UsageError(f"{path} is too long for a model this small to rewrite whole. Name the function to change.")
    return best
