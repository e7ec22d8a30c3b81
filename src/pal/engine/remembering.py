"""Actions on a project's notes. They work with memory switched off too, so that what it kept can be removed."""

import re
from collections.abc import Sequence

from msgspec import Struct

from pal.base.errors import UsageError
from pal.engine.project import Project
from pal.memory.notebook import FADED, Notebook, strength
from pal.store.notes import EVERY_PROJECT, Note


class Listed(Struct, frozen=True):
    id: str
    text: str
    source: str  # The id of the plan in which it was typed, or "added".
    dir: str | None  # None is every project.
    written_at: float
    used_at: float
    uses: int
    is_faded: bool


def notes(project: Project, query: str | None = None) -> list[Listed]:
    """The newest first, or the best match."""
    notebook = _notebook(project)
    return [_listed(note) for note in (notebook.notes() if query is None else notebook.search(query))]


async def search(project: Project, query: str) -> list[Listed]:
    """By words; and by meaning, once the notes have been embedded."""
    from pal.engine.likeness import passages_like

    worded, every = notes(project, query), {note.id: note for note in notes(project)}
    alike = [every[each.name] for each in (await passages_like(project, query, "note"))[:5] if each.name in every]
    # Those that both ways find come first.
    return list(dict.fromkeys([*(note for note in worded if note in alike), *worded, *alike]))


def add(project: Project, text: str, *, everywhere: bool) -> tuple[Listed, list[Listed]]:
    """With the notes that it corrects, which are gone."""
    if not project.settings.memory.enabled:
        raise UsageError("Notes are off (memory.enabled), so this one would never be recalled.")
    before, note = notes(project), _notebook(project).add(text, everywhere=everywhere)
    left = {each.id for each in notes(project)}
    return _listed(note), [each for each in before if each.id not in left]


def edit(project: Project, name: str, text: str) -> Listed:
    notebook = _notebook(project)
    note = notebook.edit(name, text)
    project.store.db.scrub()
    return _listed(note)


def as_text(project: Project) -> str:
    """For an editor."""
    heading = "# One note on each line. Reword it, delete the line to forget it, or add a line with no id."
    return "".join(f"{line}\n" for line in (heading, *(f"{note.id}  {note.text}" for note in notes(project))))


def rewrite(project: Project, before: str, after: str) -> int:
    """Make the changes between two versions of that text, all or none. The result is how many there were."""

    def read(text: str) -> tuple[dict[str, str], list[str]]:
        lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("#")]
        found = [re.fullmatch(r"([0-9a-f]{8})\s+(.*)", line) for line in lines]
        return {m[1]: m[2] for m in found if m}, [line for line, m in zip(lines, found, strict=True) if not m]

    (old, _), (new, added), notebook = read(before), read(after), _notebook(project)
    reworded = {name: text for name, text in new.items() if text != old.get(name)}
    with project.store.db.transaction():
        for name, text in reworded.items():
            notebook.edit(name, text)
        for text in added:
            notebook.add(text, everywhere=False)
    _purge(project, gone := [note for note in notebook.notes() if note.id in old.keys() - new.keys()])
    return len(reworded) + len(added) + len(gone)


def find(project: Project, name: str) -> Listed:
    return _listed(_notebook(project).find(name))


def forget(project: Project, names: Sequence[str] | None) -> list[Listed]:
    """None forgets all that the project can recall."""
    notebook = _notebook(project)
    doomed = notebook.notes() if names is None else list(dict.fromkeys(map(notebook.find, names)))
    _purge(project, doomed)
    return [_listed(note) for note in doomed]


def forget_everywhere(project: Project) -> list[Listed]:
    notes = project.store.notes
    _purge(project, doomed := notes.of([EVERY_PROJECT, *notes.folders()]))
    return [_listed(note) for note in doomed]


def _purge(project: Project, doomed: list[Note]) -> None:
    from pal.memory.sessions.archive import forget_notes

    project.store.notes.purge(doomed)
    forget_notes(doomed)


def _notebook(project: Project) -> Notebook:
    return Notebook(project.store, project.folder, project.mask)


def _listed(note: Note) -> Listed:
    folder = None if note.folder == EVERY_PROJECT else note.folder
    times = (note.written_at, note.used_at, note.uses)
    return Listed(note.id, note.text, note.thread or "added", folder, *times, strength(note) < FADED)
