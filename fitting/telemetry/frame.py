"""A DataFrame as a table: its headings give names and units as a file's would."""

from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..frames import Frame
from .cells import Body, build_table
from .layout import HEAD_ROWS, Layout
from .names import tidy
from .spreadsheet import cell_value, typed_marks
from .table import MAX_CHANNELS, Table
from .units import is_unit


def read_frame(frame: Frame, sheet: str | int | None) -> Table:
    if sheet is not None:
        raise InputError("data in memory has no sheets. Leave `sheet` out", frame.path)
    columns = [column for _, column in frame.table.items()]
    if len(columns) > MAX_CHANNELS:
        raise InputError(f"over the limit of {MAX_CHANNELS} columns. Put samples in rows", frame.path)
    # The labels that pandas gives by default count from 0, and a study's column numbers from 1.
    headings = [column.name for column in columns]
    names = [] if headings == list(range(len(columns))) else [_heading(one) for one in headings]
    cells = [_cells(column) for column in columns]
    marks = typed_marks(cell for column in cells if column.dtype == object for cell in column[:HEAD_ROWS])
    table = build_table(frame.path, Layout(0, names, []), Body(cells, np.arange(len(frame.table)) + 1, marks))
    for channel, column in zip(table.channels, columns, strict=False):
        if column.dtype.kind in "mM":
            channel.stamped, channel.unit = True, "s"
    return table


def _heading(label: Any) -> str:
    """Levels are joined, and a last one that is a unit is taken as that."""
    levels = [tidy(str(level)) for level in (label if isinstance(label, tuple) else [label])]
    *name, last = [level for level in levels if level and not level.startswith("Unnamed: ")] or [""]
    return " ".join([*name, f"[{last}]" if name and is_unit(last) else last])


def _cells(column: Any) -> np.ndarray:
    if column.dtype.kind in "mM":
        return np.array((column - column.min()).dt.total_seconds(), float)
    if column.dtype.kind in "fiub":
        return column.to_numpy(float, na_value=np.nan, copy=True)
    pairs = zip(column, column.isna(), strict=True)
    return np.array([np.nan if missing else cell_value(cell) for cell, missing in pairs], object)
