"""A short file's cells as they stand, for a sheet that is not a table of samples."""

import zipfile
import zlib
from pathlib import Path

from jaxbeam.errors import InputError

from ..frames import Frame
from .delimited import _SPACES, _separator, _split, read_head
from .layout import HEAD_ROWS, Row, kind
from .spreadsheet import _check_size, _sheet_name, cell_value
from .stray_cells import open_closed_up, without_strays


def read_cells(data: Path | Frame, sheet: str | int | None) -> list[Row]:
    """The first `HEAD_ROWS` rows, one for each line."""
    if isinstance(data, Frame):
        table = data.table.head(HEAD_ROWS)
        is_named = list(table.columns) != list(range(table.shape[1]))
        rows = [list(table.columns)] * is_named + table.astype(object).to_numpy().tolist()
        return [[str(cell) for cell in row] for row in rows]
    try:
        with data.open("rb") as file:
            is_workbook = file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
        if is_workbook:
            return _workbook_cells(data, sheet)
        if sheet is not None:
            raise InputError(f"this is not a workbook, so it has no sheet '{sheet}'", data)
        return _text_cells(data)
    except OSError as error:
        raise InputError(f"can't read this file: {error.strerror or error}", data) from None


def _text_cells(path: Path) -> list[Row]:
    lines = read_head(path)[0]
    separator = _separator(lines)[0]
    rows = _split(lines, separator)[0]
    if separator == _SPACES and len({len(row) for row in rows if list(map(kind, row)).count("n") > 2}) > 1:
        message = "these rows differ in length, and spaces don't show which cell is empty. Use tabs or commas"
        raise InputError(message, path)
    return rows


def _workbook_cells(path: Path, sheet: str | int | None) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path)
        with open_closed_up(path) as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        filled = {}
        for name in names if sheet is None else [_sheet_name(path, names, sheet)]:
            rows = without_strays(workbook.get_sheet_by_name(name).to_python(skip_empty_area=False))[0]
            cells = [
                ["" if cell == "" else str(cell_value(cell)) for cell in row] for row in rows[:HEAD_ROWS]
            ]
            if any(list(map(kind, row)).count("n") > 1 for row in cells):
                filled[name] = cells
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"can't open this workbook ({error})", path) from None
    if len(filled) > 1:
        raise InputError(f"several sheets hold numbers: {', '.join(filled)}. Choose one with --sheet", path)
    return next(iter(filled.values()), [])
