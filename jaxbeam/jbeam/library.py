"""The parts that a vehicle can choose from."""

from collections.abc import Iterable

from ..errors import InputError
from .mod import Mod
from .notes import Notes
from .syntax import Object, Place, place


class Library:
    """The vehicle's own parts, then common ones. A common file is parsed only if a part may be in it."""

    def __init__(self, notes: Notes, mod: Mod | None = None) -> None:
        self.notes, self.mod = notes, mod
        self.own: dict[str, Object] = {}
        self.broken: dict[str, InputError] = {}
        self._common: dict[str, Object | None] = {}
        for name in mod.own if mod else ():
            self.add(self._parts_in(name))

    def add(self, parts: Object) -> None:
        for name, part in parts.items():
            if not isinstance(part, Object):
                self.notes.warn(f'"{name}" is skipped: a part is an object in braces.', place(parts, name))
            elif name in self.own:
                first = place(self.own[name]).file
                self.notes.warn(f'This "{name}" is skipped: {first} has a part of that name.', place(part))
            else:
                self.own[name] = part

    def find(self, name: str) -> Object | None:
        if name not in self.own and name not in self._common:
            self.notes.spend("part names", 1)
            parts = (self._parts_in(file).get(name) for file in self._common_files_with(name))
            self._common[name] = next((part for part in parts if isinstance(part, Object)), None)
        return self.own[name] if name in self.own else self._common[name]

    def _common_files_with(self, name: str) -> Iterable[str]:
        if (mod := self.mod) is None:
            return ()
        return (file for file in mod.common if not name.isascii() or name in mod.source(file).text)

    def _parts_in(self, file: str) -> Object:
        if self.mod is None or file in self.broken:
            return Object()
        try:
            return self.mod.root(file)
        except InputError as error:
            self.broken[file] = error
            self.notes.warn(f"{error.message} The file is skipped.", Place(str(error.file), error.line))
            return Object()
