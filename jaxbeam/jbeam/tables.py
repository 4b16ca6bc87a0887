"""Expands a table: a header, then rows under the modifiers that stand before them."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from ..errors import InputError
from . import limits
from .notes import Notes
from .syntax import Array, Object, Place, Source, place, printable

Include = Callable[[str, Place], Source]


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Entry:
    """A data row with everything that reaches it, and where each value is written."""

    values: dict[str, Any]
    cells: Array
    modifiers: Mapping[str, Object]  # the last to set each key
    table: Table
    part: str

    @property
    def inline(self) -> Object | None:
        width = len(self.table.header)
        return (
            self.cells[width] if len(self.cells) > width and isinstance(self.cells[width], Object) else None
        )

    def holder(self, key: str) -> tuple[Object | Array, Any] | None:
        """The container, and the key or index in it, that a value comes from."""
        column = self.table.columns.get(key, len(self.cells))
        if column < len(_until_hole(self.cells)):
            return self.cells, column
        for container in (self.inline, self.modifiers.get(key)):
            if container is not None and key in container:
                return container, key
        return None

    def place(self, key: str | None = None) -> Place:
        holder = self.holder(key) if key else None
        return place(*holder) if holder else place(self.cells)


def _until_hole(items: list[Any]) -> list[Any]:
    return list(takewhile(lambda item: item is not None, items)) if None in items else items


def is_true(value: Any) -> bool:
    return value is True or value == "true"


class Table:
    """One section across all parts. Modifiers stay in force from one part to the next, as in the game."""

    def __init__(self, name: str, notes: Notes, options: Mapping[str, Any], include: Include | None) -> None:
        self.name, self.notes, self.include = name, notes, include
        self.header: tuple[str, ...] = ()
        self.columns: dict[str, int] = {}
        self.entries: list[Entry] = []  # with disabled rows, which another config may switch on
        self._state = dict(options)
        self._modifiers: dict[str, Object] = {}

    def enabled(self) -> list[Entry]:
        return [entry for entry in self.entries if not is_true(entry.values.get("disable"))]

    def set_header(self, header: Iterable[Any]) -> None:
        self.header = tuple(map(str, header))
        self.columns = {key: index for index, key in enumerate(self.header)}

    def add(self, rows: Array, part: str, slot_options: Mapping[str, Any]) -> None:
        """Appends one part's table, header included."""
        items = _until_hole(rows)
        if len(items) < len(rows):
            self.notes.warn(f"The rest of {self.name} is lost after this null.", place(rows, len(items)))
        if not items or any(isinstance(row, Object) and row.get("disableSection") for row in items[:2]):
            return
        if not self.header and isinstance(items[0], Array):
            self.set_header(items[0])
        elif not self.header:
            self.reject("must start with a header row of column names", place(rows, 0))
            return
        elif not isinstance(items[0], Array) or tuple(items[0]) != self.header[: len(items[0])]:
            columns = ", ".join(self.header)
            message = (
                f"This row is not the header that an earlier part gave {self.name}: {columns}. It is skipped."
            )
            self.notes.warn(message, place(rows, 0))
        self._apply(slot_options, Object())
        self.add_rows(items[1:], part)
        self._apply(dict.fromkeys(slot_options, ""), Object())

    def reject(self, reason: str, where: Place) -> None:
        """The game skips a malformed table. Without nodes or beams, though, no result would mean anything."""
        if self.name in ("nodes", "beams"):
            raise InputError(f'"{self.name}" {reason}.', *where)
        self.notes.warn(f'"{self.name}" is skipped: it {reason}.', where)

    def add_rows(self, items: list[Any], part: str) -> None:
        self.notes.spend("rows", len(items))
        for item in items:
            if isinstance(item, Array):
                self._add_row(item, part)
            elif isinstance(item, Object):
                self._apply({k: v for k, v in item.items() if k not in ("include", "delimiter")}, item)
                if self.include and item.get("include"):
                    self.add_rows(self._included(item, self.include), part)
            else:
                self.notes.warn(f'{item!r:.40} is skipped in {self.name} of "{part}": it is not a row.')

    def _apply(self, values: Mapping[str, Any], modifier: Object) -> None:
        if values:
            self.notes.spend("values", len(self._state))
            self._state.update(values)
            self._modifiers = self._modifiers | dict.fromkeys(values, modifier)

    def _add_row(self, row: Array, part: str) -> None:
        cells, width = _until_hole(row), len(self.header)
        if len(cells) > width + 1:
            message = (
                f"A row of {self.name} is dropped: it has more than {width} cells and one inline object."
            )
            self.notes.warn(message, place(row))
            return
        values = self._state.copy()
        if len(cells) > width and isinstance(cells[width], Object):
            values.update(cells[width])
        values.update(zip(self.header, cells, strict=False))
        if len(values) > limits.KEYS:
            raise InputError(f"More than the limit of {limits.KEYS:,} keys reach this row.", *place(row))
        self.notes.spend("values", len(values))
        self.entries.append(Entry(values, row, self._modifiers, self, part))

    def _included(self, modifier: Object, include: Include) -> list[Array]:
        where = place(modifier, "include")
        self.notes.spend("includes", 1, where)
        source = include(str(modifier["include"]), where)
        rows = csv_rows(source, modifier.get("delimiter", ","), where)
        if not rows or tuple(rows[0]) != self.header:
            raise InputError(
                f"The header must be that of the table: {', '.join(self.header)}.", source.name, 1
            )
        return rows[1:]


def csv_rows(source: Source, delimiter: Any, where: Place) -> list[Array]:
    """The rows of an included file, with numbers converted. They have a line but no spans to edit."""
    if not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError('"delimiter" must be one character, such as ";".', *where)
    stream = io.StringIO(printable(source.text).replace("\ufeff", " ", 1), newline="")
    rows, start = [], 0
    try:
        for cells in csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True):
            if any(cell.strip() for cell in cells):
                rows.append(Array(source, start))
                rows[-1].extend(_cell(cell.strip()) for cell in cells)
            start = stream.tell()
    except csv.Error as error:
        raise InputError(f"Can't read the CSV: {error}.", *source.place(start)) from error
    return rows


def _cell(text: str) -> Any:
    try:
        return float(text) if text.lstrip("+-.")[:1].isdigit() and "_" not in text else text
    except ValueError:
        return text
