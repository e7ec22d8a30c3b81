"""A Jupyter notebook as plain text that can be edited like any other, and the way back to its JSON."""

import hashlib
import itertools
import json
import re
from collections import Counter
from typing import Any

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.text import TextFile, split_lines
from pal.changes.json_layout import Container, Entry, Style, style_of, take_apart, value_of
from pal.changes.splice import splice

_KINDS = ("code", "markdown", "raw")
_ONLY_IN_CODE: dict[str, object] = {"execution_count": None, "outputs": []}
_FIRST_MINOR_WITH_IDS = 5
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_MARKER = re.compile(r"# %% \[(?P<kind>\w+)\](?: +(?P<label>id=\S+|number=\d+))?\s*")
# A source line that starts like a marker is shown with one more backslash before it.
_LIKE_A_MARKER = re.compile(r"^(?=\\*# %% \[)", re.MULTILINE)
_ESCAPE = re.compile(r"^\\(?=\\*# %% \[)", re.MULTILINE)
_EMPTY = {
    "cells": [],
    "metadata": {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}},
    "nbformat": 4,
    "nbformat_minor": _FIRST_MINOR_WITH_IDS,
}


class _Cell(Struct, frozen=True):
    """A cell as the view shows it. A new one has no label."""

    kind: str
    label: str | None
    source: str


def cells_view(text: str, name: str) -> str:
    """Each cell is a line such as `# %% [code] id=4f2a`, and then its source. Outputs are left out."""
    return "".join(
        f"# %% [{cell.kind}] {cell.label}\n" + (_LIKE_A_MARKER.sub(r"\\", cell.source) + "\n" if cell.source else "")
        for cell in _shown(_load(text, name)["cells"])
    )


def with_cells(text: str, view: str, name: str) -> str:
    """The notebook with the cells of an edited view. A marker with no id or number adds a cell."""
    return _with_cells(text, _parse(view, name), name)


def new_notebook(view: str, name: str = "the notebook") -> str:
    """A Python notebook, laid out as Jupyter saves one. Every cell gets a fresh id."""
    cells = [_Cell(cell.kind, None, cell.source) for cell in _parse(view, name)]
    return _with_cells(json.dumps(_EMPTY, indent=1) + "\n", cells, name)


def _load(text: str, name: str) -> dict[str, Any]:
    try:
        notebook = value_of(text)
    except json.JSONDecodeError as error:
        raise PalError(f"{name} is not a usable notebook: its JSON breaks at line {error.lineno}.") from error
    except (RecursionError, ValueError) as error:
        raise PalError(f"{name} is not a usable notebook: its JSON is too deep, or a number too long.") from error
    if isinstance(notebook, dict) and "worksheets" in notebook:
        raise PalError(f"{name} is in a notebook format older than 4. Open and save it in Jupyter first.")
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise PalError(f"{name} is not a usable notebook: it has no list of cells.")
    for number, cell in enumerate(notebook["cells"], 1):
        if not isinstance(cell, dict) or not isinstance(kind := cell.get("cell_type"), str) or not kind.isidentifier():
            raise PalError(f"{name} is not a usable notebook: cell {number} has no type.")
        if not isinstance(source := cell.get("source"), str | list) or not all(isinstance(s, str) for s in source):
            raise PalError(f"{name} is not a usable notebook: the source of cell {number} is not text.")
    return notebook


def _source_file(cell: dict[str, Any]) -> TextFile:
    """A source can have CRLF and lone surrogates of its own. UTF-32 carries both through a splice."""
    return TextFile("".join(cell["source"]), "utf-32-le")


def _shown(cells: list[dict[str, Any]]) -> list[_Cell]:
    ids = [cell["id"] if isinstance(cell.get("id"), str) else "" for cell in cells]
    uses = Counter(ids)
    labels = [f"id={id}" if _ID.fullmatch(id) and uses[id] == 1 else f"number={n}" for n, id in enumerate(ids, 1)]
    return [_Cell(cell["cell_type"], label, _source_file(cell).text) for cell, label in zip(cells, labels, strict=True)]


def _parse(view: str, name: str) -> list[_Cell]:
    before, *parts = re.split(r"^(?=# %% \[)", view, flags=re.MULTILINE)
    if before.strip():
        raise PalError(f"The cells of {name} must start with a marker line, such as `# %% [code]`.")
    cells = []
    for part in parts:
        line, _, body = part.partition("\n")
        if not (marker := _MARKER.fullmatch(line)):
            raise PalError(
                f"`{line[:80]}` in {name} is not a marker, such as `# %% [code]`. If it is source, put \\ before it."
            )
        cells.append(_Cell(marker["kind"], marker["label"], _ESCAPE.sub("", body.removesuffix("\n"))))
    return cells


def _check(wanted: list[_Cell], shown: list[_Cell], name: str) -> None:
    kinds, seen = {cell.label: cell.kind for cell in shown}, set()
    for cell in wanted:
        if cell.kind not in (*_KINDS, kinds.get(cell.label)):
            raise PalError(f"A cell of {name} cannot be of type {cell.kind}. Use code, markdown or raw.")
        if cell.label and (cell.label not in kinds or cell.label in seen):
            fault = "would have two cells" if cell.label in seen else "has no cell"
            raise PalError(f"{name} {fault} with {cell.label}. A new cell's marker is just `# %% [{cell.kind}]`.")
        seen.add(cell.label)


def _with_cells(text: str, wanted: list[_Cell], name: str) -> str:
    notebook = _load(text, name)
    cells, top = notebook["cells"], take_apart(text)
    shown, style = _shown(cells), style_of(text, top)
    _check(wanted, shown, name)
    member = top.member("cells")
    array, rows = take_apart(member.value), {cell.label: row for row, cell in enumerate(shown)}
    margin = array.margin() if cells else top.margin() + (style.indent or "")
    minor = notebook.get("nbformat_minor")
    has_ids = isinstance(minor, int) and minor >= _FIRST_MINOR_WITH_IDS
    taken, entries = {str(cell.get("id")) for cell in cells}, []
    for cell in wanted:
        if cell.label is None:
            entries.append(Entry(style.spell(_new_cell(cell, cells, taken if has_ids else None), margin)))
        elif cell == shown[row := rows[cell.label]]:
            entries.append(array.entries[row])
        else:
            entries.append(Entry(_changed_cell(take_apart(array.entries[row].value), cells[row], cell, style, name)))
    changed = member.with_value(style.refilled(array, entries, top.margin()))
    return style.refilled(top, [changed if entry is member else entry for entry in top.entries], "")


def _new_cell(cell: _Cell, others: list[dict[str, Any]], taken_ids: set[str] | None) -> dict[str, object]:
    as_string = bool(others) and all(isinstance(other["source"], str) for other in others)
    source = cell.source if as_string else split_lines(cell.source)
    fields: dict[str, object] = {"cell_type": cell.kind, "metadata": {}, "source": source}
    if cell.kind == "code":
        fields |= _ONLY_IN_CODE
    if taken_ids is not None:
        # Not random, so that staging the same edit again gives the same bytes.
        ids = (hashlib.sha256(f"{n} {cell.source!a}".encode()).hexdigest()[:8] for n in itertools.count())
        fields["id"] = fresh = next(id for id in ids if id not in taken_ids)
        taken_ids.add(fresh)
    model = next((other for other in others if other["cell_type"] == cell.kind), others[0] if others else {})
    order = sorted(fields) if list(model) == sorted(model) else [*model, *fields]
    return {key: fields[key] for key in order if key in fields}


def _changed_cell(spelled: Container, cell: dict[str, Any], wanted: _Cell, style: Style, name: str) -> str:
    margin, file, values = spelled.margin(), _source_file(cell), {}
    if wanted.source != file.text:
        source = splice(file, wanted.source, name).decode(file.encoding, "surrogatepass")
        values["source"] = _spell_source(source, spelled.member("source").value, style, margin)
    entries = spelled.entries
    if wanted.kind != cell["cell_type"]:
        if wanted.kind == "code" and cell.get("attachments"):
            raise PalError(f"Cell {wanted.label} of {name} has attachments, which a code cell cannot hold.")
        values["cell_type"] = style.spell(wanted.kind)
        entries = _retyped(entries, wanted.kind, style, margin)
    return style.refilled(spelled, [entry.with_value(values.get(entry.key, entry.value)) for entry in entries], "")


def _retyped(entries: list[Entry], kind: str, style: Style, margin: str) -> list[Entry]:
    if kind != "code":
        return [entry for entry in entries if entry.key not in _ONLY_IN_CODE]
    keys = [entry.key for entry in entries]
    result = [entry for entry in entries if entry.key != "attachments"]
    result += [style.member(key, value, margin) for key, value in _ONLY_IN_CODE.items() if key not in keys]
    return sorted(result, key=lambda entry: entry.key) if keys == sorted(keys) else result


def _spell_source(source: str, before: str, style: Style, margin: str) -> str:
    """As one string or as a list of lines, whichever it was. Lines that stay keep their escapes."""
    if before.startswith('"'):
        return style.spell(source)
    array = take_apart(before)
    known = {value_of(entry.value): entry for entry in array.entries}
    return style.refilled(array, [known.get(line) or Entry(style.spell(line)) for line in split_lines(source)], margin)
