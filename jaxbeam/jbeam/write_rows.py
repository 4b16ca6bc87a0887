"""Decides where in the text each changed value goes, so that it reaches its own rows and no others."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..keys import KEYS, POSITION_KEYS
from .changes import Change, rows_of
from .edit import Editor, spelt, written_text
from .lua_library import is_number
from .placement import placed, unplaced
from .rows import as_number
from .syntax import Array, Object, Source
from .tables import Entry, Table
from .values import value_of
from .vehicle import STAND_IN_PART, Row, Vehicle
from .write_expressions import keeping_expression

# Generated rows that share a wheel key may each have been rounded on their own.
GENERATED_TOLERANCE = 1e-4
_Spot = tuple[Source | None, int, str]  # a container's file and offset, and a key


@dataclass(frozen=True)
class Assignment:
    """A number, or a beamType, as it is to stand in the file."""

    entry: Entry
    key: str
    value: Any
    followed: float | None = None  # what the key falls back on while it is unset


def describe(row: Row) -> str:
    ends = [str(row.values[key]) for key in ("id", "id1", "id2", "id3", "id4") if key in row.values]
    return "-".join(ends) or str(row.values.get("name"))


def shared_row_error(row: Row, key: str) -> InputError:
    """For a row that comes from the same text as others, and so can't have a value of its own."""
    if row.wheel is None:
        return InputError(
            f'"{key}" of {describe(row)} can\'t be written alone: its line also makes other rows (a quad, a '
            "camera or a part used twice). Select them all, with one value.",
            row.file,
            row.line,
        )
    wheel_key = (row.written_as or {}).get(key, ("one of its own keys",))[0]
    return InputError(
        f'"{key}" of {describe(row)} can\'t be written: wheel "{row.wheel}" generates that row. Leave it '
        f'out of the selection, or select wheels = "{row.wheel}" and fit {wheel_key}.',
        row.file,
        row.line,
    )


def assignments(before: Vehicle, after: Vehicle, changes: Iterable[Change]) -> dict[_Spot, Assignment]:
    """What to write for each change, with scale keys, placement and wheel building undone."""
    result: dict[_Spot, Assignment] = {}
    rows = {c.section: (rows_of(before, c.section), rows_of(after, c.section)) for c in changes}
    for change in changes:
        old, new = (side[change.index] for side in rows[change.section])
        if new.values[change.key] == old.values.get(change.key):
            continue
        falls_back = old.written_as is None and change.key in KEYS.get(change.section, ())
        followed = value_of(before, change.section, old, change.key) if falls_back else None
        for assignment in _as_written(change.section, new, change.key):
            spot = _spot(assignment.entry.cells, assignment.key)
            first = result.setdefault(spot, replace(assignment, followed=followed))
            if first.value != assignment.value and not math.isclose(
                first.value, assignment.value, rel_tol=GENERATED_TOLERANCE if new.wheel else 1e-12
            ):
                raise shared_row_error(new, change.key)
    return result


def _spot(container: Object | Array, key: str) -> _Spot:
    return container.source, container.start, key


def _as_written(section: str, row: Row, key: str) -> Iterator[Assignment]:
    entry = row.origin
    if row.part == STAND_IN_PART:
        raise InputError(
            f'"{key}" of {describe(row)} can\'t be fitted or written: it belongs to a stand-in wheel. '
            "Leave it out of the selection, or give the game's folder with --game."
        )
    if entry is None:
        raise InputError(f"{describe(row)} was built in code, so there is no file to write it to.")
    if key == "beamType":
        yield Assignment(entry, key, f"|{row.values[key]}")
        return
    value = float(row.values[key])
    if math.isnan(value):
        raise InputError(f'"{key}" of {describe(row)} is not a number.', row.file, row.line)
    if section != "wheels":
        value = _divided(value, row.values.get("scale" + key), row, key)
    if row.written_as is not None:
        if key not in row.written_as:
            raise shared_row_error(row, key)
        yield Assignment(entry, row.written_as[key][0], _divided(value, row.written_as[key][1], row, key))
    elif key not in POSITION_KEYS:
        yield Assignment(entry, key, value)
    else:
        yield from _position(row, entry)


def _divided(value: float, factor: Any, row: Row, key: str) -> float:
    if not is_number(factor) or factor == 1:
        return value
    if factor == 0:
        raise InputError(
            f'"{key}" of {describe(row)} can\'t be written: "scale{key}" is 0.', row.file, row.line
        )
    return float(f"{value / factor:.15g}")


def _position(row: Row, entry: Entry) -> Iterator[Assignment]:
    wanted = tuple(_divided(float(row.values[k]), row.values.get("scale" + k), row, k) for k in POSITION_KEYS)
    written = wanted if placed(wanted, row.values) == wanted else unplaced(wanted, row.values)
    if written is None:
        raise InputError(
            f"Node {describe(row)} can't be written at x = {wanted[0]:g}: its mirrored nodeOffset keeps it "
            "further from the centre line. Narrow the bounds.",
            row.file,
            row.line,
        )
    columns = "xyz" if entry.table.name == "camerasInternal" else POSITION_KEYS
    for key, value in zip(columns, written, strict=True):
        if abs(value - (as_number(entry.values[key]) or 0.0)) > 1e-12:
            yield Assignment(entry, key, value)


def edit_rows(wanted: dict[_Spot, Assignment], use_modifiers: bool, keep_expressions: bool) -> Editor:
    editor = Editor()
    left = {
        spot: keeping_expression(one.entry, one.key, one.value, one.followed)
        if keep_expressions and is_number(one.value)
        else one.value
        for spot, one in wanted.items()
    }
    reached = dict.fromkeys((assignment.entry.table, assignment.key) for assignment in wanted.values())
    for table, key in reached if use_modifiers else ():
        for modifier, spots in _modifiers_with_reach(table, key):
            values = {left.get(spot) for spot in spots}
            if len(values) == 1 and None not in values:
                editor.set(modifier, key, values.pop())
                for spot in spots:
                    del left[spot]
    by_row: dict[Any, list[_Spot]] = defaultdict(list)
    for spot in left:
        by_row[spot[:2]].append(spot)
    for group in by_row.values():
        _write_in_row(wanted[group[0]].entry, {wanted[spot].key: left[spot] for spot in group}, editor)
    return editor


def _modifiers_with_reach(table: Table, key: str) -> Iterable[tuple[Object, set[_Spot]]]:
    """Each modifier that sets `key`, with every row it sets it for, even those dropped or disabled."""
    reach: dict[_Spot, tuple[Object, set[_Spot]]] = {}
    for entry in table.entries:
        modifier, holder = entry.modifiers.get(key), entry.holder(key)
        if modifier is not None and holder is not None and holder[0] is modifier:
            reach.setdefault(_spot(modifier, key), (modifier, set()))[1].add(_spot(entry.cells, key))
    return reach.values()


def _write_in_row(entry: Entry, values: dict[str, float | str], editor: Editor) -> None:
    cells, header, columns = entry.cells, entry.table.header, entry.table.columns
    if not cells.spans:
        message = (
            "This row comes from an included file, which is not rewritten. Move it into the .jbeam file."
        )
        raise InputError(message, *entry.place())
    inline = {key: value for key, value in values.items() if key not in columns}
    # An inline object counts only after the last column, so a short row is filled with what it inherits.
    last = len(header) if inline else 1 + max(columns[key] for key in values)
    for column, key in enumerate(header[:last]):
        if column >= len(cells):
            editor.append(cells, spelt(values[key]) if key in values else _inherited(entry, key))
        elif key in values:
            editor.set(cells, column, values[key])
    if entry.inline is not None:
        for key, value in inline.items():
            editor.set(entry.inline, key, value)
    elif inline and len(cells) > len(header):
        editor.set(cells, len(header), inline)
    elif inline:
        editor.append(cells, spelt(inline))


def _inherited(entry: Entry, key: str) -> str:
    holder = entry.holder(key)
    text = written_text(*holder) if holder and holder[0].source is entry.cells.source else None
    return text or spelt(entry.values.get(key, ""))
