"""Columns of cells, from a text file or a sheet, turned into channels of numbers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from . import numerals
from .layout import Layout, is_channel_name, kind
from .names import split_unit, tidy
from .stamps import is_stamp, seconds_of
from .table import STEADY_ROWS, Channel, Table
from .units import is_unit

_MOST_GARBLED = 0.02  # of a column's cells; more than this is a way of writing numbers, not noise
_TWO_WORDS = re.compile(r"[^\W\d]{2}[\W\d]+[^\W\d]{2}")


@dataclass
class Body:
    """The rows under a header. A column is an array of floats, or of floats and strings mixed."""

    columns: list[np.ndarray]
    lines: np.ndarray
    marks: set[str]  # the decimal marks that the file is seen to use
    commas: bool = False  # whether commas separate the cells, which makes a point the decimal mark
    overlong: list[int] = field(default_factory=list)  # lines with cells beyond the columns

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.columns, self.lines = [column[rows] for column in self.columns], self.lines[rows]


def build_table(path: Path, layout: Layout, body: Body) -> Table:
    table = Table([], named=bool(layout.names), rate=layout.rate, above=layout.above)
    if layout.stale:
        table.warnings.append(f"left out {layout.stale} row(s) of numbers above the header")
    _drop_side_notes(table, layout, body)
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


def _drop_side_notes(table: Table, layout: Layout, body: Body) -> None:
    """Their columns stay, empty, so that a column's number is the one in the file."""
    if not layout.notes:
        return
    labels, blank = body.columns[0], np.full(len(body.lines), np.nan)
    body.columns = [blank if index in layout.notes else cells for index, cells in enumerate(body.columns)]
    keep = np.any([cells == cells for cells in body.columns], axis=0)
    for row in np.flatnonzero(keep)[::-1]:  # the table's own totals may be labelled among the notes
        if not _is_total([str(labels[row]).strip()]):
            break
        keep[row] = False
    body.keep(keep)
    table.notes.append(f"left out the notes beside the table, from column {layout.notes[0] + 1}")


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
    # Notes that touch the table fill few of its rows.
    counts = {i: np.count_nonzero(body.columns[i] == body.columns[i]) for i in numeric}
    lead = next(i for i in numeric if 2 * counts[i] > max(counts.values()) or _is_named(layout, i))
    numeric = numeric[numeric.index(lead) :]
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
        if is_heading and (len(headings) < len(numeric) or not any(map(is_channel_name, headings))):
            is_heading = not _runs_on(body.columns[lead], row)  # or it is a remark with a comma in it
        if is_heading and row < last_sample and not _repeats_header(headings, layout):
            table.warnings.append(f"another table starts at line {body.lines[row]}; only the first is read")
            keep[row:] = False
            break
        is_lost_sample = len(numeric) == 1 and row < last_sample and not _repeats_header(headings, layout)
        is_remark = ("n" not in kinds or _is_remark(cells[lead])) and not is_lost_sample
        is_total = _is_total(cells[: lead + 1]) and not _fits_in(body.columns[lead], row)
        if is_remark or row > last_sample or cells[lead].startswith("#") or is_total:
            keep[row] = False
    if not keep.all():
        skipped = body.lines[~keep]
        table.notes.append(f"skipped {len(skipped)} row(s) that are not samples, from line {skipped[0]}")
    body.keep(keep)


def _is_named(layout: Layout, column: int) -> bool:
    return any(map(is_channel_name, layout.names[column : column + 1]))


def _is_remark(cell: str) -> bool:
    return _TWO_WORDS.search(cell) is not None


def _around(cells: np.ndarray, row: int) -> list[float]:
    """The numbers from the row before to the second after."""
    near = (cells[i] if 0 <= i < len(cells) else "" for i in range(row - 1, row + 3))
    return [numerals.value_of(numerals.plain(str(cell)), ".") for cell in near]


def _runs_on(cells: np.ndarray, row: int) -> bool:
    """Whether a rising column goes on at its pace after a row."""
    before, _, after, later = _around(cells, row)
    return 0 < after - before <= 3 * (later - after)


def _fits_in(cells: np.ndarray, row: int) -> bool:
    before, own, after, _ = _around(cells, row)
    return before < own < after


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
    unread = rows[np.isnan(channel.values[rows])]
    channel.unread = {channel.line(row): cells[row].strip() for row in unread if kind(cells[row]) != " "}
    judge_unread(path, channel)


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


def judge_unread(path: Path, channel: Channel) -> None:
    """Words are missing samples. Other cells with digits are values, and only a rare one may be lost."""
    garbled = [
        (line, cell)
        for line, cell in channel.unread.items()
        if any(map(str.isdigit, cell)) and "1.#" not in cell and not _is_remark(cell)
    ]
    samples = np.count_nonzero(np.isfinite(channel.values))
    if len(garbled) > (max(_MOST_GARBLED * samples, 1) if samples >= STEADY_ROWS else 0):
        (line, cell), wanted = garbled[0], "time" if channel.stamped else "number"
        message = f"'{cell[:40]}' in column '{channel.name}' is not a {wanted}. Correct it or empty the cell"
        channel.fault = channel.fault or InputError(message, path, line)
    elif channel.unread:
        line, cell = next(iter(channel.unread.items()))
        channel.warning = (
            f"{len(channel.unread)} cell(s) of '{channel.name}' hold text and count as missing, "
            f"first '{cell[:40]}' at line {line}"
        )
