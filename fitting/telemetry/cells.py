"""Columns of cells, from a text file or a sheet, turned into channels of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from . import numerals
from .layout import Layout, kind
from .names import split_unit, tidy
from .stamps import is_stamp, seconds_of
from .table import Channel, Table
from .units import is_unit


@dataclass
class Body:
    """The rows under a header. A column is an array of floats, or of floats and strings mixed."""

    columns: list[np.ndarray]
    lines: np.ndarray
    marks: set[str]  # the decimal marks that the file is seen to use
    commas: bool = False  # whether commas separate the cells, which makes a point the decimal mark

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.columns, self.lines = [column[rows] for column in self.columns], self.lines[rows]


def build_table(path: Path, layout: Layout, body: Body) -> Table:
    table = Table([], named=bool(layout.names), rate=layout.rate)
    _drop_remarks(table, layout, body)
    for index, cells in enumerate(body.columns):
        name = layout.names[index] if index < len(layout.names) else ""
        unit = layout.units[index] if index < len(layout.units) else ""
        channel = _headed(name or str(index + 1), unit, cells)
        channel.lines = body.lines
        channel.is_master = channel.name == "Interval" and "|" in name  # RaceCapture's uptime
        if cells.dtype == object:
            _read_cells(path, channel, body)
        table.channels.append(channel)
    named = max((index + 1 for index, name in enumerate(layout.names) if name), default=0)
    while len(table.channels) > named and _is_empty(table.channels[-1]):
        table.channels.pop()
    return table


def _headed(heading: str, unit: str, cells: np.ndarray) -> Channel:
    """A channel under its heading and its cell of the units row, either of which may give the unit."""
    name, own = split_unit(heading)
    if not unit or unit == own or (own and is_unit(own) and (unit == "-" or not is_unit(unit))):
        return Channel(name or own or heading, own, cells)
    channel = Channel(heading, unit, cells)
    if own and is_unit(own):
        channel.warning = f"'{heading}' is read in {unit}, as the row of units says"
    return channel


def _is_empty(channel: Channel) -> bool:
    return channel.text is None and channel.fault is None and bool(np.isnan(channel.values).all())


def _is_text(cells: np.ndarray) -> np.ndarray:
    return np.fromiter((type(cell) is str for cell in cells), bool, len(cells))


def _sample(cells: np.ndarray) -> list[str]:
    """Filled cells from along a column, as text."""
    filled = cells[cells == cells]
    sample = map(str, filled[:: max(len(filled) // 100, 1)])
    return [cell for cell in sample if kind(cell) != " "]


def _mostly_numbers(cells: np.ndarray) -> bool:
    kinds = [kind(cell) for cell in _sample(cells)]
    return 2 * kinds.count("n") >= len(kinds) > 0


def _drop_remarks(table: Table, layout: Layout, body: Body) -> None:
    """Leave out rows that are not samples: comments, a repeated header, totals, a second table."""
    if all(cells.dtype != object for cells in body.columns):
        return
    numeric = [
        index
        for index, cells in enumerate(body.columns)
        if (_mostly_numbers(cells) if cells.dtype == object else not np.isnan(cells).all())
    ]
    if not numeric:
        return
    lead = numeric[0]
    keep = np.ones(len(body.lines), bool)
    labelled = [i for i in range(lead + 1) if body.columns[i].dtype == object]
    suspects = sorted({row for i in labelled for row in _worded_rows(body.columns[i], i == lead)})
    last_sample = len(keep) - 1
    marked = set(suspects)
    while last_sample in marked:
        last_sample -= 1
    for row in suspects:
        cells = [tidy(str(column[row])) if column[row] == column[row] else "" for column in body.columns]
        kinds = [kind(cells[i]) for i in numeric]
        headings = {cells[i] for i, letter in zip(numeric, kinds, strict=True) if letter == "t"}
        is_heading = len(headings) > max(len(numeric) // 2, 1) and not cells[lead].startswith("#")
        if is_heading and row < last_sample and not _repeats_header(headings, layout):
            table.warnings.append(f"another table starts at line {body.lines[row]}; only the first is read")
            keep[row:] = False
            break
        is_lost_sample = len(numeric) == 1 and row < last_sample and not _repeats_header(headings, layout)
        is_remark = "n" not in kinds and not is_lost_sample
        if is_remark or row > last_sample or cells[lead].startswith("#") or _is_total(cells[: lead + 1]):
            keep[row] = False
    if not keep.all():
        skipped = body.lines[~keep]
        table.notes.append(f"skipped {len(skipped)} row(s) that are not samples, from line {skipped[0]}")
    body.keep(keep)


def _repeats_header(headings: set[str], layout: Layout) -> bool:
    known = {*layout.names, *layout.units}
    return all(cell in known or cell.strip("[]()") in known for cell in headings)


def _is_total(cells: list[str]) -> bool:
    totals = ("total", "totals", "sum", "subtotal", "mean", "average", "avg", "max", "min", "std")
    return any(cell.lower().rstrip(":.") in totals for cell in cells)


def _worded_rows(cells: np.ndarray, is_numeric: bool) -> list[int]:
    """Rows where a column of numbers holds words, or a column of labels says `Total`."""
    rows: list[int] = np.flatnonzero(_is_text(cells)).tolist()
    if not is_numeric:
        totals = {cell for cell in set(cells[rows]) if _is_total([cell.strip()])}
        return [row for row in rows if cells[row] in totals]
    unsure = (row for row in rows if not (cells[row][:1].isdigit() and cells[row][-1].isdigit()))
    return [row for row in unsure if kind(cells[row]) == "t" and not re.match(r"\s*[-+]?\d", cells[row])]


def _read_cells(path: Path, channel: Channel, body: Body) -> None:
    cells = channel.values
    is_text = _is_text(cells)
    channel.values = np.where(is_text, np.nan, cells).astype(float)
    rows, sample = np.flatnonzero(is_text), _sample(cells)
    if not len(rows) or not (sample or any(kind(cell) != " " for cell in set(cells[rows]))):
        return
    if not _mostly_numbers(cells):
        channel.values[:] = np.nan
        channel.text = np.where(is_text, cells, "")
        row = next(int(row) for row in rows if kind(cells[row]) == "t")
        message = f"column '{channel.name}' holds text such as '{cells[row][:40]}', not numbers"
        channel.fault = InputError(message, path, channel.line(row))
        return
    if 2 * sum(is_stamp(c.strip()) and not numerals.marks_of(c.strip()) for c in sample) > len(sample):
        channel.stamped, channel.unit = True, "s"
        channel.values[:] = np.nan
        try:
            channel.values[rows] = seconds_of(cells[rows])
        except ValueError as error:
            channel.fault = InputError(f"column '{channel.name}': {error}", path)
            return
    else:
        _read_numerals(path, channel, cells, rows, body)
    _judge_unread(path, channel, cells, rows[np.isnan(channel.values[rows])])


def _read_numerals(path: Path, channel: Channel, cells: np.ndarray, rows: np.ndarray, body: Body) -> None:
    parts = {cell: numerals.without_unit(numerals.plain(cell)) for cell in set(cells[rows])}
    written = {number for number, _ in parts.values()}
    marks = numerals.proven_marks(written) or body.marks
    mark = next(iter(marks)) if len(marks) == 1 else "."
    values = {number: numerals.value_of(number, mark) for number in written}
    channel.values[rows] = [values[parts[cell][0]] for cell in cells[rows]]

    def refuse(culprits: set[str], problem: str) -> None:
        row = next(row for row in rows if cells[row] in culprits)
        message = f"'{cells[row].strip()}' in column '{channel.name}' {problem}"
        channel.fault = InputError(message, path, channel.line(row))

    if len(marks) != 1:
        # Beside 980, the cell 1.240 may well be the next value up.
        others = np.abs(channel.values[np.isfinite(channel.values)])
        points_too = bool(marks) or (not body.commas and bool(((others >= 100) & (others % 1 == 0)).any()))
        unsure = {n for n in written if numerals.is_ambiguous(n) and ("," in n or points_too)}
        if unsure:
            refuse(
                {cell for cell, (number, _) in parts.items() if number in unsure},
                "could have a decimal mark or a thousands separator. Save the file without thousands "
                "separators, or with two or four decimals",
            )
    units = [unit for cell in cells[rows] if (unit := parts[cell][1])]
    if units:
        channel.unit = channel.unit or units[0]
        if odd := {c for c, (_, unit) in parts.items() if unit and unit.lower() != channel.unit.lower()}:
            refuse(odd, f"is not in {channel.unit} like the rest. Use one unit in a column")


def _judge_unread(path: Path, channel: Channel, cells: np.ndarray, rows: np.ndarray) -> None:
    """A word such as ERR is a missing sample. A cell with digits in it is a value that would be lost."""
    unread = [row for row in rows if kind(cells[row]) != " "]
    garbled = [row for row in unread if any(map(str.isdigit, cells[row])) and "1.#" not in cells[row]]
    if garbled:
        cell, expected = cells[garbled[0]].strip()[:40], "time" if channel.stamped else "number"
        message = f"'{cell}' in column '{channel.name}' is not a {expected}. Correct it or empty the cell"
        channel.fault = channel.fault or InputError(message, path, channel.line(garbled[0]))
    elif unread:
        channel.warning = (
            f"{len(unread)} cell(s) of '{channel.name}' hold text and count as missing, "
            f"first '{cells[unread[0]].strip()[:40]}' at line {channel.line(unread[0])}"
        )
