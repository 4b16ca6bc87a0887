"""Variables that may be defined in terms of each other, in any order."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..errors import InputError
from . import limits
from .notes import Notes
from .syntax import Place


class Definitions(Mapping[str, Any]):
    """Each is evaluated when first asked for. Within its own definition, a name has its `outer` value."""

    def __init__(
        self,
        places: Mapping[str, Place],
        define: Callable[[str], Any],
        outer: Mapping[str, Any],
        notes: Notes,
    ) -> None:
        self._places, self._define, self._outer, self._notes = places, define, outer, notes
        self._values: dict[str, Any] = {}
        self._pending: list[str] = []
        self._cycles: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return iter({**dict.fromkeys(self._outer), **self._places})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Any:
        if name not in self._places:
            return self._outer[name]
        if name in self._pending:
            self._cycles[name] = " > ".join([*self._pending[self._pending.index(name) :], name])
            return self._outer[name]
        if name not in self._values:
            self._values[name] = self._evaluated(name)
        return self._values[name]

    def settle(self) -> None:
        """Evaluates the rest, so that a fault is reported even where no row uses the variable."""
        for name in self._places:
            self[name]

    def _evaluated(self, name: str) -> Any:
        where = self._places[name]
        if len(self._pending) >= limits.NESTING:
            raise InputError(f"Variables use each other deeper than the limit of {limits.NESTING}.", *where)
        self._pending.append(name)
        value = self._define(name)
        self._pending.pop()
        if value is None and name in self._cycles:
            message = f"The variables form a cycle: {self._cycles[name]}. Give one of them a number."
            self._notes.warn(message, where)
        return value
