"""Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pal.base.text import decode
from pal.documents.formats import Document, DocumentError
from pal.documents.limits import check_count, check_depth, damaged
from pal.documents.markup import Place, assemble, clean, fenced, heading, image, without_data_uris

MAX_NOTEBOOK_CELLS = 10_000
MAX_OUTPUT_CHARACTERS = 2_000
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def read(data: bytes, name: str) -> Document:
    notebook = _load(data, name)
    # Before version 4 of the format, cells were grouped in worksheets.
    cells = notebook.get("cells") or [cell for sheet in notebook.get("worksheets", ()) for cell in sheet["cells"]]
    check_count(name, len(cells), MAX_NOTEBOOK_CELLS, "cells")
    about = notebook.get("metadata") or {}
    language = (about.get("language_info") or {}).get("name") or (about.get("kernelspec") or {}).get("language")
    blocks: list[str | Place] = []
    for number, cell in enumerate(cells, 1):
        if any(content := list(_cell(cell, str(language or "").lower()))):
            blocks += [Place("cell", number), *content]
    return Document(assemble(blocks))


def _load(data: bytes, name: str) -> dict[str, Any]:
    try:
        notebook = json.loads(decode(data, name).text.lstrip("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        raise damaged(name, f"its JSON breaks at line {error.lineno}") from error
    depth, level = 0, [notebook]
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        check_depth(name, depth)
        level = [child for value in level for child in (value.values() if isinstance(value, dict) else value)]
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells", notebook.get("worksheets")), list):
        raise DocumentError(f"{name} is JSON, but not a notebook. Give it the suffix .json.")
    return notebook


def _cell(cell: dict[str, Any], language: str) -> Iterator[str]:
    source = without_data_uris(_text(cell.get("source", cell.get("input"))))
    match cell.get("cell_type"):
        case "markdown":
            yield _with_fences_closed(clean(source).strip())
        case "heading":
            yield heading(cell.get("level", 1), source)
        case kind:
            yield fenced(source, language if kind == "code" else "")
    outputs = cell.get("outputs") or ()
    if printed := fenced(_capped("".join(map(_printed, outputs))), "text"):
        yield f"Output:\n\n{printed}"
    yield "\n".join(image(kind) for output in outputs for kind in _images(output)[:1])


def _text(value: str | list[str] | None) -> str:
    return "".join(value or "")


def _images(output: dict[str, Any]) -> list[str]:
    return sorted(kind for kind in output.get("data") or () if kind.startswith("image/"))


def _printed(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}\n"
    if "text" in output:
        return _text(output["text"])
    forms = {} if _images(output) else output.get("data") or {}
    text = _text(forms.get("text/markdown") or forms.get("text/plain"))
    return text and text + "\n"


def _capped(text: str) -> str:
    lines = without_data_uris(text).split("\n")
    text = clean("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))  # A progress bar's last state.
    if len(text) <= MAX_OUTPUT_CHARACTERS:
        return text
    half = MAX_OUTPUT_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _with_fences_closed(markdown: str) -> str:
    """Jupyter ends a code block with its cell. Here it would run on through the cells that follow."""
    opened = ""
    for fence, rest in _FENCE.findall(markdown):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{markdown}\n{opened}" if opened else markdown
