"""The project files that a question's paths, module names and stack frames stand for."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from pal.index.imports import module_parts
from pal.index.question import Mention, path_parts
from pal.index.records import File
from pal.index.view import View

_MOST_MENTIONS = 200


class Mentioned(Struct, frozen=True):
    mention: Mention
    files: list[File]  # Those that fit it equally well.
    has_suffix: bool


def find_mentioned(view: View, mentions: list[Mention]) -> list[Mentioned]:
    """In order. A path from another machine still ends like the project's, so the longest shared run wins."""
    mentions = mentions[:_MOST_MENTIONS]
    by_stem = defaultdict(list)
    for file in view.named({part for mention in mentions for part in mention.parts}):
        module = [part.lower() for part in module_parts(file.path)]
        by_stem[module[-1]].append((file, module))
    found = []
    for mention in mentions:
        if fits := list(_fits(mention.parts, by_stem)):
            best = max(fit for fit, _ in fits)
            found.append(Mentioned(mention, [file for fit, file in fits if fit == best], has_suffix=best[1]))
    return found


def _fits(
    parts: tuple[str, ...], by_stem: dict[str, list[tuple[File, list[str]]]]
) -> Iterator[tuple[tuple[int, bool], File]]:
    for at, part in enumerate(parts):
        for file, module in by_stem.get(part, ()):
            shared = 1
            while shared <= min(at, len(module) - 1) and _same(module[-1 - shared], parts[at - shared]):
                shared += 1
            name = path_parts(file.path.rpartition("/")[2])
            rest = name[1:] if name[:1] == (part,) else name  # The suffix, or all of `__init__.py`.
            has_suffix = bool(rest) and parts[at + 1 : at + 1 + len(rest)] == rest
            if shared + has_suffix > 1:
                yield (shared + has_suffix, has_suffix), file


def _same(folder: str, written: str) -> bool:
    return folder.replace("-", "_") == written.replace("-", "_")
