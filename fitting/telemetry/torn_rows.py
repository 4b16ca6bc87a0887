"""Rows with too few or too many cells, as where a serial link drops part of a line or a line's end."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from .cells import Body
from .layout import Row, kind
from .names import likeness
from .table import STEADY_ROWS, Table

_MOST_TORN = 0.1  # of the rows; more than this is the table's own shape


def void_torn_rows(
    path: Path,
    table: Table,
    body: Body,
    width: int,
    usual_cells: int,
    rows_at: Callable[[Iterable[int]], list[Row]],
    is_spaced: bool,
) -> None:
    """No cell of a torn row is trusted: any may be cut short, or stand in another's column."""
    count = len(body.lines)
    filled = _usually_filled(body.columns[:width]) or (width if is_spaced else 0)
    is_odd = np.isin(body.lines, body.overlong)
    for column in body.columns[width:]:
        is_odd |= column == column
    if filled:
        last = body.columns[(width if is_spaced else filled) - 1]
        is_odd |= last != last
    odd = np.flatnonzero(is_odd)
    cells = dict(zip(odd.tolist(), rows_at(body.lines[odd]), strict=True))
    numeric = [index for index, channel in enumerate(table.channels[:width]) if channel.text is None]
    fewest = width if is_spaced else max(filled, usual_cells)  # rows may all end in a separator
    short = [row for row, own in cells.items() if 0 < len(own) < fewest]
    long = [row for row, own in cells.items() if _overflows(own, width, numeric)]
    short = _without_ragged_end(short, count, table, is_spaced)
    torn = sorted(short + long)
    if not torn:
        return
    # Numbers that hold the separator come in runs, at the peaks. Tears come alone.
    in_runs = 2 * np.count_nonzero(np.diff(long) == 1) >= len(long) > 0
    if count < STEADY_ROWS or len(torn) > _MOST_TORN * count or in_runs:
        if is_spaced:
            found = len(cells[torn[0]])
            message = f"this row has {found} cells, not {width}. Separate the cells with tabs or commas"
            raise InputError(message, path, int(body.lines[torn[0]]))
        if long:
            message = (
                "this row has more cells than the table has columns. "
                "Name every column, and put quotes around numbers that hold the separator"
            )
            raise InputError(message, path, int(body.lines[long[0]]))
        return
    for channel in table.channels:
        channel.values = channel.values.copy()
        channel.values[torn] = np.nan
    del table.channels[width:]
    table.warnings.append(
        f"left out {len(torn)} torn row(s), with too few or too many cells, from line {body.lines[torn[0]]}"
    )


def _usually_filled(columns: list[np.ndarray]) -> int:
    """The number of the last column that nearly every row fills."""
    for number, column in reversed(list(enumerate(columns, 1))):
        if np.count_nonzero(column != column) <= _MOST_TORN * len(column):
            return number
    return 0


def _overflows(cells: Row, width: int, numeric: list[int]) -> bool:
    """Whether a row has cells to spare, other than a remark after a whole sample."""
    spare = "".join(map(kind, cells[width:])).strip()
    return bool(spare) and (spare[0] == "n" or any(kind(cells[index]) == "t" for index in numeric))


def _without_ragged_end(short: list[int], count: int, table: Table, is_spaced: bool) -> list[int]:
    """Short rows at the end are columns of unequal lengths, but for the one last row of a log."""
    end = sum(row == count - len(short) + place for place, row in enumerate(short))
    is_log = count >= STEADY_ROWS and any(likeness(channel.name, "time") > 0 for channel in table.channels)
    if end == 1 and is_log:
        return short
    return short if is_spaced and end > 1 else short[: len(short) - end]
