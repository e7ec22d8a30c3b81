"""Choosing what to show: whole definitions, best first, under a budget, and nothing that matches weakly."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from pal.base.text import estimate_tokens, lines_within, split_lines
from pal.index.rank import Hit
from pal.index.words import Question, words_in

_SHARE_OF_BEST = 0.5
_SMALL_FILE_TOKENS = 300
_HEADING_TOKENS = 20
_SMALLEST_USEFUL_TOKENS = 40
_ENOUGH_WORDS = 4


class Excerpt(Struct, frozen=True):
    """Lines are 1-based and inclusive."""

    path: str
    start: int
    end: int
    text: str


def pack(
    hits: list[Hit], question: Question, budget: int, text_of: Callable[[str], str], is_held: Callable[[str], bool]
) -> list[Excerpt]:
    """A match that the reader already holds is left out, yet uses up budget, so that no weaker one takes its place."""
    chosen: list[Excerpt] = []
    seen: list[Excerpt] = []
    for hit, lines in _strong(hits, question, text_of):
        if any(other.path == hit.path and other.start <= hit.start <= other.end for other in seen):
            continue
        room = budget - _HEADING_TOKENS
        is_small = estimate_tokens("".join(lines)) <= min(_SMALL_FILE_TOKENS, room)
        excerpt = _excerpt(hit.path, lines, *((1, len(lines)) if is_small else (hit.start, hit.end)))
        if estimate_tokens(excerpt.text) > room and not seen:
            excerpt = _first_lines(excerpt, room)
        if excerpt.text and estimate_tokens(excerpt.text) <= room:
            budget = room - estimate_tokens(excerpt.text)
            seen.append(excerpt)
            if not is_held(excerpt.text):
                chosen.append(excerpt)
        if budget < _SMALLEST_USEFUL_TOKENS:
            break
    return chosen


def _strong(hits: list[Hit], question: Question, text_of: Callable[[str], str]) -> Iterator[tuple[Hit, list[str]]]:
    for hit in hits:
        if hit.score < _SHARE_OF_BEST * hits[0].score:
            return
        lines = split_lines(text_of(hit.path))
        if _is_on_topic(hit, "".join(lines[hit.start - 1 : hit.end]), question):
            yield hit, lines


def _is_on_topic(hit: Hit, text: str, question: Question) -> bool:
    """Scores only compare hits with each other. Whether even the best is any good shows in what it shares."""
    shared = question.words.keys() & words_in(f"{hit.path} {text}")
    in_a_name = hit.kind != "test" and not shared.isdisjoint(words_in(" ".join([hit.path, *hit.symbols])))
    return hit.is_named or len(shared) >= _ENOUGH_WORDS or 2 * len(shared) + in_a_name > len(question.words)


def _excerpt(path: str, lines: list[str], start: int, end: int) -> Excerpt:
    return Excerpt(path, start, min(end, len(lines)), "".join(lines[start - 1 : end]))


def _first_lines(excerpt: Excerpt, tokens: int) -> Excerpt:
    lines = lines_within(split_lines(excerpt.text), tokens)
    return Excerpt(excerpt.path, excerpt.start, excerpt.start + len(lines) - 1, "".join(lines))
