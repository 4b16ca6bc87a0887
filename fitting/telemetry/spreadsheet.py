"""Excel and OpenDocument workbooks, told apart by content because their extensions often lie."""

import datetime
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from . import numerals
from .cells import Body, build_table
from .layout import HEAD_ROWS, Layout, find_layout
from .names import folded
from .stray_cells import open_closed_up, without_strays
from .table import MAX_CHANNELS, MAX_SHEET_BYTES, Table


def read_workbook(path: Path, sheet: str | int | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(path)
        with open_closed_up(path) as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        hidden = [one.name for one in workbook.sheets_metadata if one.visible != SheetVisibleEnum.Visible]
        visible = [name for name in names if name not in hidden]
        for name in visible + hidden if sheet is None else [_sheet_name(path, names, sheet)]:
            rows, strays = without_strays(workbook.get_sheet_by_name(name).to_python(skip_empty_area=False))
            if layout := find_layout(
                [[str(cell_value(c)) if c != "" else "" for c in r] for r in rows[:HEAD_ROWS]]
            ):
                break
        else:
            where = "any sheet" if sheet is None else f"sheet '{sheet}'"
            raise InputError(f"no rows of numbers in {where}. The sheets are {', '.join(names)}", path)
        later = visible[visible.index(name) + 1 :] if sheet is None and name in visible else []
        others = [other for other in later if workbook.get_sheet_by_name(other).height]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"can't read this as a workbook ({error}). Save it as xlsx or CSV", path) from None
    table = build_table(path, layout, _body(path, rows, layout))
    table.sheet, table.sheets = name, names
    if strays:
        table.notes.append(f"left out {strays} stray cell(s), far below or beside the table")
    if sheet is None and name in hidden:
        table.warnings.append(f"read the hidden sheet '{name}', as no visible one has numbers")
    if others:
        table.warnings.append(f"read sheet '{name}'; set `sheet` for another: {', '.join(others)}")
    return table


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_SHEET_BYTES:
        raise InputError(
            f"unpacked, this is over the limit of {MAX_SHEET_BYTES >> 30} GiB. Save as CSV", path
        )


def _sheet_name(path: Path, names: list[str], sheet: str | int) -> str:
    matches = [name for name in names if name == sheet] or [
        n for n in names if folded(n) == folded(str(sheet))
    ]
    if matches:
        return matches[0]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    hint = suggest(str(sheet), names, listing=False)
    raise InputError(f"no sheet '{sheet}'.{hint} The sheets are {', '.join(names)}", path)


def cell_value(value: object) -> float | str:
    if isinstance(value, float | int):
        return float(value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, datetime.datetime | datetime.time):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, datetime.date):
        return f"{value}T00:00:00"
    return str(value) if str(value).strip() else np.nan


def typed_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks of the numbers that are held as text."""
    return numerals.proven_marks(numerals.plain(cell) for cell in cells if isinstance(cell, str))


def _body(path: Path, rows: list[list], layout: Layout) -> Body:
    if len(rows[0]) > MAX_CHANNELS:
        raise InputError(f"this sheet is over the limit of {MAX_CHANNELS} columns. Put samples in rows", path)
    cells = np.array([[cell_value(value) for value in row] for row in rows[layout.start :]], object, ndmin=2)
    body = Body(list(cells.T), np.arange(len(cells)) + layout.start + 1, typed_marks(cells[:HEAD_ROWS].flat))
    body.keep((cells == cells).any(axis=1))
    return body
