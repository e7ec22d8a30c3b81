"""Searching the project for a message."""

from collections.abc import Mapping

from msgspec.structs import replace

from pal.index.index import Index
from pal.index.search import Found, Query
from pal.memory.prose import sentences
from pal.memory.sentences import is_lasting


def found_for(query: Query, index: Index, staged: Mapping[str, str | None]) -> Found:
    """A rule or a fact beside a question waters it down. If nothing matches the whole, the rest is tried alone."""
    found = index.search(query, staged)
    parts = sentences(query.text) if query.budget and not found.excerpts and len(query.text) < 1000 else []
    rest = [each for each in parts if not is_lasting(each)] if len(parts) > 1 else parts
    if not rest or rest == parts:
        return found
    narrower = index.search(replace(query, text=" ".join(rest)), staged)
    return narrower if narrower.excerpts else found
