"""Limits on what enters history. Nothing is lost: what is cut can be read through a handle."""

import re

from msgspec import Struct
from msgspec.structs import replace

from pal.base.markup import OUTPUT_HANDLE
from pal.base.masking import Mask
from pal.base.settings import Context
from pal.base.text import estimate_tokens, lines_within, split_lines, valid_unicode
from pal.store.blobs import Blobs
from pal.store.events import Prefix

_LONGEST_LINE = 1000
_TINY_EXCERPT_TOKENS = 600
_LEAST_TOKENS = 50
_TROUBLE = re.compile(r"error|fail|exception|traceback|panic|fatal", re.IGNORECASE)


class Budgets(Struct, frozen=True):
    excerpts: int
    attachment: int
    tool_output: int
    map: int
    document: int  # A larger one is abridged.
    loaded: int
    recall: int  # For compacted turns, and again for notes.
    words: int

    @classmethod
    def of(cls, settings: Context, prefix: Prefix, window: int | None) -> "Budgets":
        """No single part may crowd a small window."""
        window = window or 10**10
        excerpts = min(settings.budget, _TINY_EXCERPT_TOKENS if prefix.dialect == "whole" else window // 4)
        attachment = min(settings.attachment_tokens, window // 3)
        return cls(
            excerpts,
            attachment,
            tool_output=min(settings.tool_output_tokens, window // 4),
            map=0 if prefix.dialect == "whole" else min(settings.map_tokens, window // 20),
            document=min(settings.document_tokens, attachment),
            loaded=min(settings.loaded_tokens, window // 3),
            recall=min(settings.recall_tokens, window // 12),
            words=attachment,
        )

    def tightened(self, share: float, *, has_excerpts: bool) -> "Budgets | None":
        """For a message that must shrink to this share. What Pal found gives way first, and the user's words last."""
        share = min(share, 0.95) * 0.9
        if has_excerpts and self.excerpts:
            excerpts = int(self.excerpts * share * 0.8)
            return replace(self, excerpts=excerpts * (excerpts >= _LEAST_TOKENS * 3), map=0)
        if self.attachment > _LEAST_TOKENS or self.loaded:
            smaller = max(int(self.attachment * share), _LEAST_TOKENS)
            loaded = int(self.loaded * share) * (smaller > _LEAST_TOKENS)
            output = min(self.tool_output, smaller)
            return replace(
                self, attachment=smaller, document=min(self.document, smaller), loaded=loaded, tool_output=output
            )
        words = max(int(self.words * share), _LEAST_TOKENS)
        return replace(self, words=words, recall=0) if (words, 0) != (self.words, self.recall) else None


def cap(text: str, tokens: int, blobs: Blobs, mask: Mask) -> str:
    """The text if it fits; otherwise its head, the errors in its middle, and its tail."""
    text = mask.hide(valid_unicode(text))  # Before a secret can be cut in two.
    if estimate_tokens(text) <= tokens:
        return text
    width = min(_LONGEST_LINE, tokens // 4)  # Long lines are folded, so that every part has a line number.
    lines = split_lines(re.sub(f"([^\n]{{{width}}})(?=[^\n])", "\\1\n", text))
    handle = OUTPUT_HANDLE + blobs.put("".join(lines).encode())[:12]
    head = lines_within(lines, tokens * 3 // 10)
    tail = lines_within(reversed(lines[len(head) :]), tokens * 4 // 10)[::-1]
    first, last = len(head) + 1, len(lines) - len(tail)
    trouble = (f"{n}: {line}" for n, line in enumerate(lines[first - 1 : last], first) if _TROUBLE.search(line))
    gap = f'[Lines {first}-{last} of {len(lines)} are cut; read("{handle}", start, end) has them.]\n'
    if errors := lines_within(trouble, tokens * 2 // 10):
        gap += "".join(["[Errors among them:]\n", *errors, "[The end:]\n"])
    return "".join([*head, gap, *tail])
