"""Finding code: ranked search, exact text, and file names. All of them see staged edits."""

import fnmatch
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.markup import excerpt_block
from pal.base.text import plural, split_lines
from pal.index.update import searchable_text
from pal.tools.tool import Tool, ToolContext, ToolResult

_SEARCH_TOKENS = 2000
_MAX_MATCHES = 100
_MAX_MATCH_WIDTH = 200
_MAX_PATHS = 200


class Search(Struct):
    query: str


class Grep(Struct):
    text: str
    glob: str = "*"


class ListFiles(Struct):
    glob: str = "*"


def _search(args: Search, context: ToolContext) -> ToolResult:
    budget = min(_SEARCH_TOKENS, context.output_tokens * 3 // 4)
    found = context.index.search(args.query, budget, context.workspace.staged_texts())
    parts = [
        f"{excerpt.path}:{excerpt.start}-{excerpt.end} matches, and is shown above."
        if context.is_held(shown := excerpt_block(excerpt.path, excerpt.start, excerpt.end, excerpt.text))
        else shown
        for excerpt in found.excerpts
    ]
    paths = [excerpt.path for excerpt in found.excerpts]
    if others := [path for path in found.files if path not in paths]:
        parts.append(f"Weaker matches: {', '.join(others)}")
    return ToolResult("\n".join(parts) or "Nothing matches. Try other words, or grep.", shown=paths)


def _matching_files(glob: str, context: ToolContext) -> list[str]:
    """A folder's name stands for everything in it, and `*` crosses folders."""
    pattern = glob.removeprefix("./").replace("**/", "*").strip("/")
    patterns = ["*"] if pattern in ("", ".") else [pattern, f"{pattern}/*", f"*/{pattern}"]
    files = context.workspace.with_staged(context.index.files())
    return [path for path in files if any(fnmatch.fnmatchcase(path, each) for each in patterns)]


def _grep(args: Grep, context: ToolContext) -> ToolResult:
    if not args.text.strip():
        raise PalError("`text` is empty.")
    matches = list(islice(_lines_holding(args, context), _MAX_MATCHES + 1))
    more = ["There are more. Narrow the text or the glob."] if len(matches) > _MAX_MATCHES else []
    return ToolResult("\n".join(matches[:_MAX_MATCHES] + more) or "No line holds that text.")


def _lines_holding(args: Grep, context: ToolContext) -> Iterator[str]:
    staged = context.workspace.staged_texts()
    for path in _matching_files(args.glob, context):
        text = staged[path] or "" if path in staged else searchable_text(context.workspace.root, path)
        if args.text in text:
            for number, line in enumerate(split_lines(text), 1):
                if args.text in line:
                    yield f"{path}:{number}: {line.strip()[:_MAX_MATCH_WIDTH]}"


def list_files(args: ListFiles, context: ToolContext) -> ToolResult:
    paths = _matching_files(args.glob, context)
    if len(paths) <= _MAX_PATHS:
        return ToolResult("\n".join(paths) or "No file matches.")
    depth = next(n for n in range(1, 1000) if len({tuple(path.split("/")[:n]) for path in paths}) > 1)
    groups = Counter("/".join(path.split("/")[:depth]) + "/" * (path.count("/") >= depth) for path in paths)
    return ToolResult(
        "\n".join(f"{name} ({plural(n, 'file')})" if name.endswith("/") else name for name, n in groups.items())
    )


SEARCH = Tool(
    "search",
    "Ranked search of the project by names or plain words. Returns whole definitions.",
    Search,
    _search,
    effect="read",
    repeatable=True,
)
GREP = Tool(
    "grep",
    "Find every line that holds an exact text (not a regex), such as all uses of a name.",
    Grep,
    _grep,
    effect="read",
    repeatable=True,
)
LIST_FILES = Tool(
    "list_files",
    "List the project's files, or those in a folder (directory) or matching a glob.",
    ListFiles,
    list_files,
    effect="read",
    repeatable=True,
)
