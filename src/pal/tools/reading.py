"""Reading a file as staged, or the rest of an output that was cut."""

import os

from msgspec import Struct

from pal.base.errors import PalError, did_you_mean
from pal.base.markup import OUTPUT_HANDLE, excerpt_block
from pal.base.text import TextFile, lines_within, split_lines
from pal.tools.finding import ListFiles, list_files
from pal.tools.tool import Tool, ToolContext, ToolResult

_FRAME_TOKENS = 80


class Read(Struct):
    path: str
    start: int | None = None
    end: int | None = None


def existing_file(path: str, context: ToolContext) -> TextFile:
    if (file := context.workspace.file(path)) is not None:
        return file
    known = context.workspace.with_staged(context.index.files())
    same_name = [other for other in known if os.path.basename(other) == os.path.basename(path)]
    hint = f" Did you mean {', '.join(same_name[:5])}?" if same_name else did_you_mean(path, known[:5000])
    raise PalError(f"{path} does not exist.{hint}")


def _read(args: Read, context: ToolContext) -> ToolResult:
    if args.path.startswith(OUTPUT_HANDLE):
        text = context.workspace.blobs.get(args.path.removeprefix(OUTPUT_HANDLE)).decode(errors="replace")
        return ToolResult(_page(args, args.path, text, context))
    path = context.workspace.resolve(args.path)
    if (context.workspace.root / path).is_dir():
        return list_files(ListFiles(path), context)
    return ToolResult(_page(args, path, existing_file(path, context).text, context), shown=[path])


def _page(args: Read, name: str, text: str, context: ToolContext) -> str:
    lines = split_lines(text)
    if not lines:
        return f"{name} is empty."
    start = max(args.start or 1, 1)
    wanted = lines[start - 1 : args.end if args.end and args.end > 0 else None]
    if not wanted:
        raise PalError(f"{name} has lines 1 to {len(lines)}. Ask for a range within them.")
    shown = lines_within(wanted, context.output_tokens - _FRAME_TOKENS) or wanted[:1]
    end = start + len(shown) - 1
    rest = f"\nIt has {len(lines)} lines; go on with start={end + 1}." if len(shown) < len(wanted) else ""
    return excerpt_block(name, start, end, "".join(shown)) + rest


READ = Tool(
    "read",
    "Read a file, or its lines start to end (1-based).",
    Read,
    _read,
    effect="read",
    repeatable=True,
    paths=lambda args: [] if args.path.startswith(OUTPUT_HANDLE) else [args.path],
)
