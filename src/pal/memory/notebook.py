"""One project's notes: taking them from messages, recalling them, and letting unused ones fade."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pal.base.errors import UsageError
from pal.base.git import repository_root
from pal.base.masking import Mask
from pal.base.text import shorten, valid_unicode
from pal.memory.matching import matches
from pal.memory.prose import LONGEST_SENTENCE, own_words, sentences
from pal.memory.sentences import is_correction, is_lasting
from pal.store.notes import EVERY_PROJECT, Note
from pal.store.store import Store
from pal.store.threads import folder_key

SHORTEST_MESSAGE = 25  # Characters.
LONGEST_TYPED = 4000  # A longer message is mostly pasted.
MOST_FROM_A_MESSAGE = 25
MOST_NOTES = 1000
MOST_RECALLED = 5
FADED = 0.125
_HALF_LIFE_DAYS = 30
_LEAST_SCORE = 0.3
# Beside the shapes that the mask knows: a long run of letters and digits, or a word for a secret with its value.
_LIKE_A_KEY = (
    r"(?=[\w+=-]{0,99}\d)(?=[\w+=-]{0,99}[A-Za-z])[A-Za-z0-9+=]{20,}|\[secret:"
    r"|(?i:\b(?:pass(?:word|phrase|code|wd)|pwd?|secret|pin|creds|credentials"
    r"|(?:api|access|auth|private|licen[cs]e)[ _-]?(?:key|token))\b(?: \S+){0,4}? ?(?:is|are|was|:|=) ?"
    r"(?! |in |kept |stored |read |set |rotated |never |always |not )"
    r"|\b(?:token|key|login|pass)\b(?: \S+){0,3}? ?(?:is|:|=) ?(?:\S+ ?/ ?\S*[\d!]|(?=\S*\d)(?=\S*[a-z])\S{8,}))"
)


def strength(note: Note) -> float:
    """From 1 towards 0. Each use slows the fading, and a note that was added on purpose does not fade."""
    days = max(time.time() - note.used_at, 0) / 86_400
    return 1.0 if note.thread is None else float(0.5 ** (days / (_HALF_LIFE_DAYS * (1 + min(note.uses, 5)))))


class Notebook:
    def __init__(self, store: Store, folder: Path, mask: Mask) -> None:
        self._store, self._folder, self._mask = store, folder, mask

    def notes(self) -> list[Note]:
        """The folder's own, those of the folders above it in its repository, and those for every project."""
        top = repository_root(self._folder) or self._folder
        above = [
            each for each in self._folder.parents if each.is_relative_to(top) and not Path.home().is_relative_to(each)
        ]
        return self._store.notes.of([EVERY_PROJECT, *map(folder_key, [self._folder, *above])])

    def take_from(self, message: str, thread: str) -> list[Note]:
        """The notes that are new, or say something new."""
        if not SHORTEST_MESSAGE <= len(message.strip()) <= LONGEST_TYPED:
            return []
        parts, folder = sentences(own_words(message)), folder_key(self._folder)
        fitting = (each for each in parts if len(each) <= LONGEST_SENTENCE and is_lasting(each))
        lasting = [" ".join(each.lstrip("-*• ").split()) for each in fitting][:MOST_FROM_A_MESSAGE]
        corrects = bool(parts) and is_correction(parts[0])
        if not (lasting or corrects) or self._is_like_a_key(message):
            return []
        amended = self._amended(parts[0], thread) if corrects else []
        return amended + [note for note, is_new in (self._keep(each, folder, thread) for each in lasting) if is_new]

    def add(self, text: str, *, everywhere: bool) -> Note:
        return self._keep(self._checked(text), EVERY_PROJECT if everywhere else folder_key(self._folder), None)[0]

    def edit(self, name: str, text: str) -> Note:
        now, old = time.time(), self.find(name)
        note = replace(old, text=self._checked(text), thread=None, written_at=now, used_at=now)
        self._store.notes.put(note)
        return note

    def find(self, name: str) -> Note:
        found = [note for note in self.notes() if len(name) >= 4 and note.id.startswith(name)]
        if len(found) != 1:
            which = "more than one note" if found else "no note"
            raise UsageError(f"This project has {which} {shorten(name, 40)}. `pal memory list` shows their ids.")
        return found[0]

    def search(self, query: str) -> list[Note]:
        notes = self.notes()
        found = zip(notes, matches(query, [note.text for note in notes]), strict=True)
        scored = [(match.score + (query.lower() in note.text.lower()), note) for note, match in found]
        return [note for score, note in sorted(scored, key=lambda pair: -pair[0]) if score]

    def recall(self, message: str, is_held: Callable[[str], bool]) -> list[Note]:
        """The best first. A fading note needs a closer match."""
        notes = [note for note in self.notes() if strength(note) >= FADED]
        scored = [
            (max(match.score, match.of_text * (match.shared > 1) * 0.6) * strength(note) ** 0.25, note)
            for note, match in zip(notes, matches(message, [note.text for note in notes]) if notes else [], strict=True)
        ]
        least = max([_LEAST_SCORE, *(score * 0.6 for score, _ in scored)])
        best = [note for score, note in sorted(scored, key=lambda pair: -pair[0]) if score >= least]
        return [note for note in best[:MOST_RECALLED] if not is_held(note.text)]

    def _amended(self, correction: str, thread: str) -> list[Note]:
        """As by "No wait, it is 500", which goes on from the last note of its own conversation."""
        from pal.memory.corrections import amends

        last = next((note for note in self.notes() if note.thread == thread), None)
        if last is None or not amends(correction, last.text):
            return []
        note = replace(last, text=f"{last.text} (Corrected: {correction})"[:LONGEST_SENTENCE], written_at=time.time())
        self._store.notes.put(note)
        return [note]

    def _keep(self, text: str, folder: str, thread: str | None) -> tuple[Note, bool]:
        from pal.memory.corrections import corrects, repeats

        notes, now = self._store.notes, time.time()
        with self._store.db.transaction():
            known = notes.of([folder])
            related = [n for n, m in zip(known, matches(text, [n.text for n in known]), strict=True) if m.shared]
            same = next(
                (old for old in known if old.text == text or (old in related and repeats(text, old.text))), None
            )
            if same:
                note = replace(same, thread=thread and same.thread, written_at=now, used_at=now, uses=same.uses + 1)
            else:
                note = Note(os.urandom(4).hex(), folder, text, thread, now, now)
                notes.drop([old.id for old in related if corrects(text, old.text)])
                self._make_room(notes.of([folder]), thread)
            notes.put(note)
        return note, same is None

    def _make_room(self, known: list[Note], thread: str | None) -> None:
        if len(known) >= MOST_NOTES:
            if typed := [note for note in known if note.thread]:
                self._store.notes.drop([min(typed, key=strength).id])
            elif thread is None:
                raise UsageError(f"There are {MOST_NOTES:,} notes, which is the limit. Forget some first.")

    def _checked(self, text: str) -> str:
        text = " ".join(valid_unicode(text).split())
        if not 0 < len(text) <= LONGEST_SENTENCE:
            raise UsageError(f"A note has 1 to {LONGEST_SENTENCE} characters. Longer guidance belongs in PAL.md.")
        if self._is_like_a_key(text):
            raise UsageError("That looks as if it holds a key or a password, so it was not kept.")
        return text

    def _is_like_a_key(self, text: str) -> bool:
        return self._mask.hide(text) != text or re.search(_LIKE_A_KEY, text) is not None
