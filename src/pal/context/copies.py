"""The copies of files that a request holds, read from its own text. A second copy becomes a reference or a diff."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from pal.base.markup import block, blocks_in
from pal.base.text import split_lines
from pal.context.history import in_request
from pal.store.events import Compacted, Event, ToolFinished, UserMessage

_WORTH_IT = 0.7  # Of the plain copy's length.
_MOST_LINES_COMPARED = 5000
_CONTEXT_LINES = 2
_HUNK = r"@@ -(\d+),(\d+) \+\d+,\d+ @@"
AS_ABOVE = "As shown above."


class Copy(Struct, frozen=True):
    path: str
    start: int
    lines: list[str]
    is_whole: bool = False
    tag: str = "file"

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1

    @property
    def block(self) -> str:
        return block(self.tag, "".join(self.lines), path=self.path, **self.place)

    @property
    def place(self) -> dict[str, str]:
        return {} if self.is_whole else {"lines": f"{self.start}-{self.end}"}

    def part(self, start: int, end: int) -> "Copy":
        if (start, end) == (self.start, self.end):
            return self
        return Copy(self.path, start, self.lines[start - self.start : end - self.start + 1], tag=self.tag)

    def overlap(self, other: "Copy") -> int:
        return max(min(self.end, other.end) - max(self.start, other.start) + 1, 0) if self.path == other.path else 0


def lines_of(text: str) -> list[str]:
    """Blocks do not tell whether the last line had its end."""
    return split_lines(text.removesuffix("\n") + "\n")


def texts_of(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        match event:
            case UserMessage(content=text) | ToolFinished(output=text) | Compacted(digest=text):
                yield text


class Copies:
    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.held: list[Copy] = []  # The latest last.
        for text in texts:
            self.read(text)

    @classmethod
    def in_request(cls, events: Sequence[Event]) -> "Copies":
        return cls(texts_of(in_request(events)))

    def read(self, text: str) -> list[Copy]:
        """Take in what a text shows. The result is the earlier copies that it leans on."""
        bases = []
        for tag, attributes, body in blocks_in(text):
            if (path := attributes.get("path")) is None:
                continue
            span = _span(attributes.get("lines"))
            if tag in ("file", "document"):
                copy = Copy(path, span[0] if span else 1, lines_of(body), span is None, tag)
                self.held += [copy] if span is None or copy.end == span[1] else []
            elif (
                tag in ("unchanged", "diff")
                and span
                and (base := self._base(path, _span(attributes.get("was")) or span))
            ):
                bases.append(base)
                lines = _patched(base, body) if tag == "diff" else base.lines
                self.held.append(Copy(path, span[0], lines, base.is_whole, base.tag))
        return bases

    def has(self, copy: Copy) -> bool:
        return (base := self._base(copy.path, (copy.start, copy.end))) is not None and base.lines == copy.lines

    def briefly(self, now: Copy, *, ends_file: bool) -> str:
        """These lines, in the fewest words that what is held allows."""
        related = [each for each in reversed(self.held) if each.overlap(now)]
        old = next((each for each in related if each.overlap(now) >= 0.4 * len(now.lines)), None)
        brief = self._against(old, now, ends_file) if old and len(now.lines) <= _MOST_LINES_COMPARED else None
        return brief if brief and len(brief) < _WORTH_IT * len(now.block) else now.block

    def _base(self, path: str, span: tuple[int, int]) -> Copy | None:
        """What a reference to these lines means: the latest copy that has them all."""
        for each in reversed(self.held):
            if each.path == path and each.start <= span[0] <= span[1] <= each.end:
                return each.part(*span)
        return None

    def _against(self, old: Copy, now: Copy, ends_file: bool) -> str | None:
        import difflib

        same = self._base(now.path, (now.start, now.end))
        if same and same.lines == now.lines and not (ends_file and old.end > now.end):
            return _change(same, now)
        steps = difflib.SequenceMatcher(None, old.lines, now.lines, autojunk=len(now.lines) > 1000).get_opcodes()
        # At an edge, lines that differ may just lie outside one of the two ranges.
        solid = [at for at, step in enumerate(steps) if step[0] == "equal" and step[2] - step[1] > _CONTEXT_LINES]
        if not solid:
            return None
        first = 0 if old.start == now.start == 1 else solid[0]
        last = len(steps) - 1 if ends_file and (old.is_whole or steps[-1][0] != "insert") else solid[-1]
        was = old.part(old.start + steps[first][1], old.start + steps[last][2] - 1)
        middle = now.part(now.start + steps[first][3], now.start + steps[last][4] - 1)
        base = self._base(now.path, (was.start, was.end))
        if base is None or base.lines != was.lines:  # A later copy of these lines says otherwise.
            return None
        edges = now.part(now.start, middle.start - 1), now.part(middle.end + 1, now.end)
        before, after = ([edge.block] if edge.lines else [] for edge in edges)
        return "\n".join([*before, _change(was, middle), *after])


def carried(folded: Iterable[Event], kept: Iterable[Event]) -> list[Copy]:
    """What the kept part of a conversation refers to in the part that a compaction drops."""
    texts, copies, own = list(texts_of(kept)), Copies(texts_of(folded)), Copies()
    needed: list[Copy] = []
    for text in texts:
        for tag, attributes, body in blocks_in(text):
            one = block(tag, body, **attributes)
            bases = copies.read(one)
            if bases and [each.lines for each in own.read(one)] != [each.lines for each in bases]:
                needed += bases
                own.held.append(copies.held[-1])
            elif not bases:
                own.read(one)
    return needed


def _change(old: Copy, new: Copy) -> str:
    import difflib

    place = {"lines": f"{new.start}-{new.end}"}
    place |= {"was": f"{old.start}-{old.end}"} if (old.start, old.end) != (new.start, new.end) else {}
    if old.lines == new.lines:
        return block("unchanged", AS_ABOVE, path=new.path, **place)
    diff = []
    for group in difflib.SequenceMatcher(None, old.lines, new.lines).get_grouped_opcodes(_CONTEXT_LINES):
        (_, a, _, b, _), (_, _, a_end, _, b_end) = group[0], group[-1]
        diff.append(f"@@ -{old.start + a},{a_end - a} +{new.start + b},{b_end - b} @@\n")
        for kind, i, i_end, j, j_end in group:
            diff += [(" " if kind == "equal" else "-") + line for line in old.lines[i:i_end]]
            diff += ["+" + line for line in new.lines[j:j_end] if kind != "equal"]
    return block("diff", "".join(diff), path=new.path, **place)


def _patched(old: Copy, diff: str) -> list[str]:
    lines, done = [], 0
    for line in lines_of(diff):
        if hunk := re.match(_HUNK, line):
            at = int(hunk[1]) - old.start
            lines += old.lines[done:at]
            done = at + int(hunk[2])
        elif not line.startswith("-"):
            lines.append(line[1:])
    return lines + old.lines[done:]


def _span(lines: str | None) -> tuple[int, int] | None:
    return (int(found[1]), int(found[2])) if (found := re.fullmatch(r"(\d{1,9})-(\d{1,9})", lines or "")) else None
