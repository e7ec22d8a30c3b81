"""A long document at a glance."""

from pal.base.text import estimate_tokens, lines_within, plural, shorten, split_lines
from pal.index.chunks import headings, places

_PREVIEW_TOKENS = 1200


def preview(markdown: str, path: str, tokens: int) -> str:
    """Its headings, as deep as they fit, and its start. `path` is what read_document takes for it."""
    lines, tokens = split_lines(markdown), min(tokens, _PREVIEW_TOKENS)
    extent = plural(len(lines), "line")
    if marked := list(places(lines).values()):
        extent += f" in {plural(len(marked), marked[0].split()[0])}"
    start = "".join(lines_within(lines, tokens * 2 // 5)) or markdown[:tokens] + "\n"
    outline = _outline(lines, tokens // 2)
    return "".join(
        [
            f'[{extent}. For the rest: search_documents(query, "{path}"), read_document("{path}", part).]\n',
            f"[Outline, with line numbers:]\n{outline}" if outline else "",
            f"[Start:]\n{start}",
        ]
    )


def _outline(lines: list[str], tokens: int) -> str:
    found = list(headings(lines))
    entries: list[str] = []
    for deepest in sorted({level for _, level, _ in found}):
        deeper = [f"{'#' * level} {shorten(title, 80)} {row + 1}\n" for row, level, title in found if level <= deepest]
        if len(entries) > 1 and estimate_tokens("".join(deeper)) > tokens:
            break
        entries = deeper
    kept = lines_within(entries, tokens)
    return "".join(kept) + (f"({len(entries) - len(kept):,} more)\n" if len(kept) < len(entries) else "")
