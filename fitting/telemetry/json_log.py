"""JSON logs: records, rows or columns, at any depth. A nested name is joined with dots, as `gps.speed`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .cells import Body, build_table
from .json_text import read_values
from .layout import Layout, kind
from .long_format import split_readings
from .names import folded, split_unit, tidy
from .records import columns_of, share_clock
from .refusals import check_channel_count
from .table import Channel, Table

Key = tuple[str, ...]  # the names that lead from the top of the file to a value

_HEADINGS = ("columns", "names", "fields", "header", "headers", "channels", "labels")
_SAMPLES = ("value", "values", "data", "samples", "buffer")  # these take the name of the object around them
_RATES = ("samplerate", "samplingrate", "sampleratehz", "samplingfrequency", "ratehz", "fs")
_UNIT_OF = re.compile(r"(.+?)(?:[ _][Uu]|U)nits?")
_LONGEST_VECTOR = 9  # a longer list in a record is a run of samples, not one sample's components


@dataclass
class _Contents:
    groups: list[dict[Key, np.ndarray]] = field(default_factory=list)  # columns whose rows belong together
    scalars: dict[Key, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    columns: int = 0


def read_json(path: Path) -> Table:
    try:
        values, lines, warnings = read_values(path)
        contents = _Contents(warnings=warnings)
        _collect(path, contents, (), values[0] if len(values) == 1 else values, {})
    except RecursionError:
        raise InputError("this is nested too deeply to be a log. Export CSV", path) from None
    units = _stated_units(path, contents)
    groups = [group for group in contents.groups if any(map(_has_numbers, group.values()))]
    if not groups:
        raise InputError("this JSON holds no list of numbers or of records. Is this the data file?", path)
    levels = zip(*(key[:-1] for group in groups for key in group), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))  # names around every column
    table = Table([], warnings=contents.warnings, rate=_rate(contents.scalars))
    table.constants = {".".join(key): one for key, one in contents.scalars.items() if type(one) is float}
    for group in groups:
        names = [tidy(".".join(key[shared:])) for key in group]
        stated = [units.get(_folded(key)) or units.get(_folded(key[-1:]), "") for key in group]
        part = _table(path, Layout(0, names, stated), list(group.values()), lines)
        if len(groups) > 1:
            share_clock(part.channels)
        table.channels += part.channels
        table.notes += part.notes
        table.warnings += part.warnings
    return table


def _collect(path: Path, contents: _Contents, key: Key, value: Any, siblings: dict[str, Any]) -> None:
    if _is_indexed(value):
        value = list(value.values())
    if isinstance(value, dict):
        _collect_object(path, contents, key, value)
    elif not isinstance(value, list):
        contents.scalars[key] = value
    elif _is_column(value):
        _add(path, contents, {key or ("1",): _cells(value)})
    elif all(isinstance(row, list) and _is_column(row) for row in value):
        _add(path, contents, _matrix(path, contents, key, value, siblings))
    elif _holds_runs(value):
        for number, item in enumerate(value, 1):
            name = item.get("name") if isinstance(item, dict) else None
            _collect(path, contents, (*key, name if isinstance(name, str) else str(number)), item, {})
    else:
        columns = columns_of(path, (dict(_flattened("", record)) for record in value))
        _add(
            path,
            contents,
            {(*key, *_shortened(tuple(name.split("\0")[1:]))): columns[name] for name in columns},
        )


def _collect_object(path: Path, contents: _Contents, key: Key, fields: dict[str, Any]) -> None:
    if (first := next(iter(fields.values()), None)) and _is_indexed(first) and "0" not in first:
        fields = {"index": list(first)} | fields  # pandas' index, which may be the time
    by_length: dict[int, dict[Key, np.ndarray]] = {}
    for name, value in fields.items():
        value = list(value.values()) if _is_indexed(value) else value
        if isinstance(value, list) and _is_column(value):
            by_length.setdefault(len(value), {})[_shortened((*key, name))] = _cells(value)
        else:
            _collect(path, contents, (*key, name), value, fields)
    for group in by_length.values():
        _add(path, contents, group)


def _add(path: Path, contents: _Contents, group: dict[Key, np.ndarray]) -> None:
    contents.columns += len(group)
    check_channel_count(path, contents.columns)
    contents.groups.append({key or ("1",): cells for key, cells in group.items()})


def _is_indexed(value: Any) -> bool:
    """An object that numbers its items, as pandas writes a column."""
    return isinstance(value, dict) and len(value) > 1 and all(kind(name) == "n" for name in value)


def _is_column(items: list[Any]) -> bool:
    return not {dict, list} & set(map(type, items))


def _holds_runs(items: list[Any]) -> bool:
    """Whether each item is a channel or a run with samples of its own, and not itself a sample."""
    first = items[0]
    inner = first.values() if isinstance(first, dict) else [first]
    longest = max((len(value) for value in inner if isinstance(value, list)), default=0)
    names = [item.get("name") for item in items if isinstance(item, dict)] if longest else []
    are_named = len({name for name in names if isinstance(name, str)}) == len(items)
    return are_named or longest > max(len(items), _LONGEST_VECTOR)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _flattened(f"{name}\0{part}", item)
    else:
        yield name, value


def _shortened(key: Key) -> Key:
    is_named = len(key) > 1 and key[-2].lower() not in _SAMPLES
    return key[:-1] if is_named and key[-1].lower() in _SAMPLES else key


def _cells(items: Any) -> np.ndarray:
    return np.array([np.nan if item is None else item for item in items], object)


def _matrix(
    path: Path, contents: _Contents, key: Key, rows: list[list[Any]], siblings: dict[str, Any]
) -> dict[Key, np.ndarray]:
    """A list of lists, under its own row of headings or a list of names beside it."""
    rows = [row for row in rows if row] or [[]]
    if odd := next((number for number, row in enumerate(rows, 1) if len(row) != len(rows[0])), None):
        where = f"row {odd} of '{'.'.join(key)}'" if key else f"row {odd}"
        message = f"{where} has {len(rows[odd - 1])} cells, not {len(rows[0])}. Write null for a lost one"
        raise InputError(message, path)
    beside = {name.lower(): one for name, one in siblings.items() if _are_words(one)}
    names: list[str] = next((beside[name] for name in _HEADINGS if name in beside), [])
    units = beside.get("units", [])
    if _are_words(rows[0]) and len(rows) > 1:
        names, *rows = rows
        if _are_words(rows[0]) and len(rows) > 1:
            units, *rows = rows
    width = len(rows[0])
    is_by_column = len(names) != width and (
        len(names) == len(rows) or width > max(len(rows), _LONGEST_VECTOR)
    )
    check_channel_count(path, len(rows) if is_by_column else width)
    columns = [_cells(cells) for cells in (rows if is_by_column else zip(*rows, strict=True))]
    if len(names) != len(columns):
        names = _names_from_units(contents, columns, siblings) or [str(n + 1) for n in range(len(columns))]
    if len(set(names)) < len(names):
        raise InputError(f"two columns have one name, among {', '.join(names[:20])}. Rename one", path)
    if len(units) == len(names):
        contents.scalars |= {(*key, name, "unit"): unit for name, unit in zip(names, units, strict=True)}
    return {(*key, name): cells for name, cells in zip(names, columns, strict=True)}


def _are_words(row: Any) -> bool:
    return isinstance(row, list) and bool(row) and all(type(one) is str and kind(one) != "n" for one in row)


def _names_from_units(contents: _Contents, columns: list[np.ndarray], siblings: dict[str, Any]) -> list[str]:
    """Rows beside `dt` and a `... units` for each further column, as a home-built rig writes them."""
    names = ["time", *(match[1] for name in siblings if (match := _UNIT_OF.fullmatch(name)))]
    numbers: list[Any] = [siblings.get("dt"), *columns[0][:2]] if columns else []
    if len(names) != len(columns) or list(map(type, numbers)) != [float] * 3:
        return []
    if not abs(numbers[2] - numbers[1] - numbers[0]) < 0.5 * numbers[0]:
        return []
    contents.warnings.append(
        f"the columns have no names, so by `dt` and the units they are {', '.join(names)}"
    )
    return names


def _has_numbers(cells: np.ndarray) -> bool:
    return any(kind(cell) == "n" if type(cell) is str else cell == cell for cell in cells)


def _folded(key: Key) -> Key:
    return tuple(folded(split_unit(part)[0]) for part in key)


def _unit_owner(key: Key) -> Key:
    """The column that `speed.unit`, `units.speed` or `speed_unit` speaks of. Empty for any other name."""
    if len(key) > 1 and key[-2].lower() in ("unit", "units"):
        return (*key[:-2], key[-1])
    if key and key[-1].lower() in ("unit", "units"):
        return key[:-1]
    return (*key[:-1], match[1]) if key and (match := _UNIT_OF.fullmatch(key[-1])) else ()


def _stated_units(path: Path, contents: _Contents) -> dict[Key, str]:
    """By a column's whole key, or by its last name for a unit stated elsewhere. Drops columns of units."""
    columns = {_folded(key) for group in contents.groups for key in group}
    stated = {key: {value} for key, value in contents.scalars.items() if _unit_owner(key)}
    for group in contents.groups:
        for key in [key for key in group if _folded(_unit_owner(key)) in columns]:
            stated[key] = set(group.pop(key))
    units = {}
    for key, cells in stated.items():
        owner, found = _folded(_unit_owner(key)), sorted(one for one in cells if type(one) is str and one)
        if len(found) > 1:
            raise InputError(f"'{'.'.join(key)}' is both {found[0]} and {found[1]}. Use one unit", path)
        if found:
            units[owner if owner in columns else owner[-1:]] = found[0]
    return units


def _rate(scalars: dict[Key, Any]) -> float | None:
    numbers = {folded(key[-1]): one for key, one in scalars.items() if key and type(one) is float and one > 0}
    step = numbers.get("dt", 1.0)  # one of 1 or more may as well be in milliseconds
    return next((numbers[name] for name in _RATES if name in numbers), 1 / step if step < 1 else None)


def _table(path: Path, layout: Layout, columns: list[np.ndarray], lines: list[int]) -> Table:
    """Through the path that a CSV's cells take, since numbers and dates may be in quotes."""
    for index, cells in enumerate(columns):
        is_text = np.fromiter((type(cell) is str for cell in cells), bool, len(cells))
        if is_text.any():
            cells[~is_text] = cells[~is_text].astype(float)
        else:
            columns[index] = cells.astype(float)
    has_lines = len(lines) == len(columns[0]) > 1
    numbers = np.array(lines) if has_lines else np.arange(len(columns[0])) + 1
    table = build_table(path, layout, Body(columns, numbers, set(), commas=True))
    split_readings(path, table)  # now, since it needs the rows' numbers
    if not has_lines:
        table.notes, table.warnings = (
            list(map(_by_record, table.notes)),
            list(map(_by_record, table.warnings)),
        )
        for channel in {*table.channels, *(one.clock for one in table.channels if one.clock)}:
            _forget_lines(channel)
    return table


def _by_record(message: str) -> str:
    return re.sub(r"\bline (?=\d)", "record ", message)


def _forget_lines(channel: Channel) -> None:
    channel.lines, channel.warning = None, channel.warning and _by_record(channel.warning)
    if (fault := channel.fault) and fault.line:
        channel.fault = InputError(f"record {fault.line}: {fault.message}", fault.file)
