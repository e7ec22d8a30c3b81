"""Files and notes that the user loaded into a plan. Each is sent once, and after that only as what changed."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import digest
from pal.base.markup import block
from pal.base.masking import Mask
from pal.base.text import estimate_tokens, split_lines
from pal.changes.workspace import Workspace
from pal.context.attachments import attach
from pal.context.copies import Copies, Copy, lines_of
from pal.context.history import in_request
from pal.context.savings import Comparison, version
from pal.store.events import Cleared, Compacted, Event, Loaded, Unloaded, UserMessage
from pal.store.parts import LoadedItem

LOADED_EVENTS = (Loaded, Unloaded, Cleared)


class Update(Struct, frozen=True):
    blocks: list[str]
    given: dict[str, str]  # The blob of each item that the blocks bring up to date.
    whole: dict[str, int]  # The files that are sent in full, with their numbers of lines.
    left_out: list[str]  # For lack of room.
    comparisons: list[Comparison]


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
    return {
        name: blob for e in conversation if isinstance(e, UserMessage | Compacted) for name, blob in e.loaded.items()
    }


def text_of(item: LoadedItem, workspace: Workspace) -> str:
    """As it is staged now. Raises PalError if it cannot be read."""
    if item.kind == "folder":
        return f"The user added the folder {item.name}. Tools read and search it by full paths, and cannot edit it."
    if item.kind == "note":
        return item.text
    # A project's file may have become a link to anywhere since it was loaded.
    name = item.name if os.path.isabs(item.name) else workspace.resolve(item.name)
    return attach(name, workspace.root, workspace, lambda _: None, as_written=True).text


def shown(item: LoadedItem, text: str) -> str:
    return block("file", text, path=item.name) if item.kind == "file" else block("note", text)


def update(
    items: Sequence[LoadedItem], conversation: Sequence[Event], workspace: Workspace, mask: Mask, tokens: int
) -> Update:
    """`tokens` is the room for all of them together."""
    held, result = given(in_request(conversation)), Update([], {}, {}, [], [])
    copies = Copies.in_request(conversation) if items else Copies()
    for item in items:
        try:
            text = text_of(item, workspace)
        except PalError:
            if held.get(item.name):
                result.blocks.append(block("note", f"{item.name} is gone, or can no longer be read."))
                result.given[item.name] = ""
            continue
        is_shown = item.kind != "file" or any(copy.path == item.name for copy in copies.held)  # Not just a diff of it.
        is_current = is_shown and held.get(item.name) == digest(text.encode())
        sent = plain = "" if is_current else mask.hide(shown(item, text))
        if item.kind == "file" and not is_current:
            sent = copies.briefly(Copy(item.name, 1, lines_of(mask.hide(text)), is_whole=True), ends_file=True)
        if estimate_tokens(sent) > tokens:
            result.left_out.append(item.name)
            continue
        tokens -= estimate_tokens(text) if is_current else estimate_tokens(sent)
        if not is_current:
            result.blocks.append(sent)
            result.given[item.name] = workspace.blobs.put(text.encode())
            result.comparisons.append(Comparison("not_resent", plain, sent, [version(item.name, text)]))
            if item.kind == "file" and sent == plain:
                result.whole[item.name] = len(split_lines(text))
    return result
