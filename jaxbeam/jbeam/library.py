"""The parts that a vehicle can choose from."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import InputError
from .files import is_jbeam
from .mod import Mod
from .notes import Notes
from .part_index import has_main_part
from .schema import SCHEMAS
from .syntax import Object, Place, place

_SECTIONS = {*SCHEMAS, "slots", "slots2", "variables"}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(\*/|\Z)", re.DOTALL)
# A name before a brace. One of its quotes, or its colon, may be the very fault.
_DEFINED = re.compile(r"""(?<![\w.+-])([\w.+-]+)["']?\s*+[:=]?\s*+(?:\{|"(?:slotType|information)")""")


def is_main(part: Object) -> bool:
    kinds = part.get("slotType")
    return "main" in (kinds if isinstance(kinds, list) else [kinds])


class Library:
    """The mod's own parts, then stock and common ones, whose files are parsed only if a part may be there."""

    def __init__(self, notes: Notes, mod: Mod | None = None) -> None:
        self.notes, self.mod = notes, mod
        self.own: dict[str, Object] = {}
        self.broken: dict[str, InputError] = {}
        self._common: dict[str, Object | None] = {}
        self._unread: dict[str, set[str]] = {}  # by file, what may be parts in text that was not read
        self._torn: dict[str, tuple[str, Place]] = {}  # by part, a section that stands outside its braces
        for name in mod.own if mod else ():
            self.add(self._parts_in(name))
        if mod and not any(map(is_main, self.own.values())):
            self._add_stock_main_parts(mod)

    def _add_stock_main_parts(self, mod: Mod) -> None:
        for file in filter(is_jbeam, mod.stock):
            if has_main_part(mod.file(file)):
                for name, part in self._parts_in(file).items():
                    if isinstance(part, Object) and is_main(part):
                        self.own.setdefault(name, part)

    def add(self, parts: Object) -> None:
        for name, (start, _) in parts.overwritten or ():
            if parts.source and isinstance(parts.get(name), Object):
                first, last = parts.source.place(start), place(parts, name)
                message = (
                    f'The part "{name}" is given on lines {first.line} and {last.line}. The last counts.'
                )
                self.notes.warn(message, first)
        before: str | None = None
        for name, part in parts.items():
            if not isinstance(part, Object):
                self.notes.warn(f'"{name}" is skipped: a part is an object in braces.', place(parts, name))
                if before and name in _SECTIONS and isinstance(part, list) and len(part) > 1:
                    self._torn.setdefault(before, (name, place(parts, name)))
            elif name in self.own:
                file = place(self.own[name]).file
                self.notes.warn(f'This "{name}" is skipped: {file} has a part of that name.', place(part))
                before = None
            else:
                self.own[name], before = part, name

    def note_fitted(self, name: str) -> None:
        """A part that has lost a section costs the vehicle something only once it is fitted."""
        if name in self._torn:
            section, where = self._torn[name]
            error = InputError(f'A closing brace too many ends the part before "{section}".', *where)
            self.notes.lose(f'the {section} of "{name}"', error)

    def find(self, name: str) -> Object | None:
        if name not in self.own and name not in self._common:
            self.notes.spend("part names", 1)
            files = self.mod.index.files_with(name) if self.mod else ()
            parts = (self._parts_in(file).get(name) for file in files)
            self._common[name] = next((part for part in parts if isinstance(part, Object)), None)
            self._note_loss(name)
        return self.own[name] if name in self.own else self._common[name]

    def _note_loss(self, name: str) -> None:
        """For a part that the vehicle asks for and its own files don't supply."""
        missing = self._common[name] is None
        for error in self.mod.index.unreadable if self.mod and missing else ():
            self.notes.warn(f"{error.message} The file is skipped.", Place(str(error.file)))
        for file, error in (self._cut_short | self.broken).items():
            # A file that is empty or was cut off has only its own name to show what it held.
            stem = PurePosixPath(file).stem
            named_after = missing and file in self.broken and f"{name}_".startswith(f"{stem}_")
            if named_after or name in self._unread_names(file):
                self.notes.lose(f'the part "{name}"', error)

    @cached_property
    def _cut_short(self) -> dict[str, InputError]:
        """The vehicle's files that go on after the brace that closes them."""
        errors = {}
        for file in self.mod.own if self.mod else ():
            if self.mod and file not in self.broken and self._unread_names(file):
                message = "A closing brace too many ends the file here, and the rest is not read."
                errors[file] = InputError(message, *self.mod.source(file).place(self._end_of_parts(file)))
        return errors

    def _unread_names(self, file: str) -> set[str]:
        if self.mod and file not in self._unread:
            broken = file in self.broken
            text = (
                self.mod.legible_text(file)
                if broken
                else self.mod.source(file).text[self._end_of_parts(file) :]
            )
            # In a broken file, a comment that never ends may be the fault.
            self._unread[file] = set(_DEFINED.findall(text if broken else _COMMENT.sub("", text)))
        return self._unread[file]

    def _end_of_parts(self, file: str) -> int:
        return max((end for _, end in self._parts_in(file).spans.values()), default=0)

    def _parts_in(self, file: str) -> Object:
        if self.mod is None or file in self.broken:
            return Object()
        try:
            return self.mod.root(file)
        except InputError as error:
            self.broken[file] = error
            self.notes.warn(f"{error.message} The file is skipped.", Place(str(error.file), error.line))
            return Object()
