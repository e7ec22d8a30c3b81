"""Things found by name and imported on first use. Built-in ones are listed the way plug-ins list theirs."""

import pkgutil
from collections.abc import Mapping
from functools import cached_property
from typing import Generic, TypeVar, cast

from pal.base.errors import PalError

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, group: str, built_in: Mapping[str, str]) -> None:
        self._group = group
        self._built_in = built_in

    @cached_property
    def _all(self) -> dict[str, str]:
        """Scanning for entry points is slow, so it waits until a name is not built in."""
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self._group)} | dict(self._built_in)

    def names(self) -> list[str]:
        return sorted(self._all)

    def __contains__(self, name: str) -> bool:
        return name in self._built_in or name in self._all

    def __getitem__(self, name: str) -> T:
        target = self._built_in.get(name) or self._all[name]
        try:
            return cast(T, pkgutil.resolve_name(target))
        except Exception as error:
            raise PalError(f"Cannot load {name} from {target}: {error}. Reinstall or remove its package.") from error
