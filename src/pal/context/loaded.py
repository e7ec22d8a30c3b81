"""Files and notes that the user loaded into a plan. Each is sent once, and after that only as what changed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.markup import block
from pal.base.signals import Notice, Notify
from pal.base.text import estimate_tokens, listed, split_lines
from pal.changes.workspace import Workspace
from pal.context.attachments import attach
from pal.store.events import Cleared, Event, Loaded, LoadedItem, Unloaded, UserMessage

LOADED_EVENTS = (Loaded, Unloaded, Cleared)


class Update(Struct, frozen=True):
    blocks: list[str]
    given: dict[str, str]  # The blob of each item that the blocks bring up to date.
    whole: dict[str, int]  # The files that are sent in full, with their numbers of lines.


def loaded_items(events: Sequence[Event]) -> dict[str, LoadedItem]:
    items: dict[str, LoadedItem] = {}
    for event in events:
        match event:
            case Loaded():
                items |= {item.name: item for item in event.items}
            case Unloaded(names):
                items = {name: item for name, item in items.items() if name not in names}
            case Cleared():
                items = {name: item for name, item in items.items() if not item.is_automatic}
    return items


def extra_folders(events: Sequence[Event]) -> list[Path]:
    return [Path(item.name) for item in loaded_items(events).values() if item.kind == "folder"]


def given(conversation: Sequence[Event]) -> dict[str, str]:
    """The blob of each item as the model last heard of it."""
    return {name: blob for e in conversation if isinstance(e, UserMessage) for name, blob in e.loaded.items()}


def text_of(item: LoadedItem, workspace: Workspace) -> str:
    """As it is staged now. Raises PalError if it cannot be read."""
    if item.kind == "folder":
        return f"The user added the folder {item.name}. Tools read and search it by full paths, and cannot edit it."
    if item.kind == "note":
        return item.text
    # A project's file may have become a link to anywhere since it was loaded.
    name = item.name if os.path.isabs(item.name) else workspace.resolve(item.name)
    return attach(name, workspace.root, workspace, lambda _: None, as_written=True).text


def update(
    items: Sequence[LoadedItem], conversation: Sequence[Event], workspace: Workspace, tokens: int, notify: Notify
) -> Update:
    """`tokens` is the room for all of them together."""
    held = given(conversation)
    result, too_large = Update([], {}, {}), []
    for item in items:
        try:
            text = text_of(item, workspace)
        except PalError:
            if held.get(item.name):
                result.blocks.append(block("note", f"{item.name} is gone, or can no longer be read."))
                result.given[item.name] = ""
            continue
        if not held.get(item.name) and estimate_tokens(text) > tokens:
            too_large.append(item.name)
            continue
        tokens -= estimate_tokens(text)
        earlier = workspace.blobs.get(held[item.name]).decode() if held.get(item.name) else None
        if text != earlier:
            _add(result, item, earlier, text)
            result.given[item.name] = workspace.blobs.put(text.encode())
    if too_large:
        notify(Notice(f"Loaded, but not sent for lack of room: {listed(too_large)}."))
    return result


def _add(result: Update, item: LoadedItem, earlier: str | None, text: str) -> None:
    diff = "" if earlier is None else "".join(_diff(earlier, text))
    if item.kind != "file":
        result.blocks.append(block("note", text))
    elif diff and len(diff) < len(text):
        result.blocks.append(block("diff", diff, path=item.name))
    else:
        result.blocks.append(block("file", text, path=item.name))
        result.whole[item.name] = len(split_lines(text))


def _diff(old: str, new: str) -> Iterator[str]:
    import difflib

    lines = list(difflib.unified_diff(split_lines(old), split_lines(new), n=2))[2:]
    return (line.removesuffix("\n") + "\n" for line in lines)
