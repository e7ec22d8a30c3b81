"""Small results that are slow to work out at every start."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import msgspec

from pal.base.errors import PalError
from pal.base.files import replace_file
from pal.base.home import home_folder, pal_home

T = TypeVar("T")


def remembered(name: str, source: str, kind: type[T], compute: Callable[[], T]) -> T:
    """What `compute` last gave under this name, for as long as `source` stays the same."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        data = (pal_home() / "cache" / f"{name}.json").read_bytes()
        known_source, value = msgspec.json.decode(data, type=tuple[str, msgspec.Raw])
        if known_source == source:
            return msgspec.json.decode(value, type=kind)
    result = compute()
    with contextlib.suppress(OSError, PalError, UnicodeError):
        replace_file(home_folder("cache") / f"{name}.json", msgspec.json.encode([source, result]), None)
    return result
