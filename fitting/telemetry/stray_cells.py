"""A cell far below or beside a sheet's table, which would otherwise make a grid of millions of blanks."""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from .layout import HEAD_ROWS

_FAR_ROWS, _FAR_COLUMNS = HEAD_ROWS, 64  # blank ones in a run, more than any table has inside it
_STRAY_SHARE = 0.05  # of a sheet's cells; more than this is a table of its own
_XLSX_PLACE = re.compile(rb' r="([A-Z]{0,3})(\d+)"')
_ODS_BLANK_CELL = rb"<table:(?:covered-)?table-cell\b(?![^>]*office:value)[^>]*/>"
_ODS_BLANK_ROW = rb"<table:table-row\b[^>]*?(?:/>|>(?:\s*" + _ODS_BLANK_CELL + rb")*\s*</table:table-row>)"


def open_closed_up(path: Path) -> BinaryIO:
    """The workbook with each far gap shortened, since the parser allots memory for every blank in it."""
    if not zipfile.is_zipfile(path):
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        changed = {}
        for name in archive.namelist():
            if name == "content.xml" or re.search(r"worksheets/[^/]+\.xml$", name):
                xml = archive.read(name)
                if (closed := (_closed_ods if name == "content.xml" else _closed_xlsx)(xml)) != xml:
                    changed[name] = closed
        if not changed:
            return path.open("rb")
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as target:
            for name in dict.fromkeys(archive.namelist()):
                target.writestr(name, changed.get(name) or archive.read(name))
    copy.seek(0)
    return copy


def without_strays(rows: list[list]) -> tuple[list[list], int]:
    """The rows without the few cells that lie beyond a far gap, and how many those are."""
    in_rows = [len(row) - row.count("") for row in rows]
    rows = rows[: _extent(in_rows, _FAR_ROWS)]
    if rows and len(rows[0]) > _FAR_COLUMNS:
        filled = [row for row, count in zip(rows, in_rows, strict=False) if count]
        in_columns = [len(column) - column.count("") for column in zip(*filled, strict=True)]
        width = _extent(in_columns, _FAR_COLUMNS)
        return [row[:width] for row in rows], sum(in_rows) - sum(in_columns[:width])
    return rows, sum(in_rows[len(rows) :])


def _extent(counts: Sequence[int], far: int) -> int:
    """How many rows or columns the table takes, given the filled cells of each."""
    total = beyond = sum(counts)
    end = 0
    for index, count in enumerate(counts):
        if count:
            if end and index - end >= far and beyond <= max(_STRAY_SHARE * total, 1):
                break
            end, beyond = index + 1, beyond - count
    return end


def _closed_xlsx(xml: bytes) -> bytes:
    rows = _moves(map(int, set(re.findall(rb' r="[A-Z]{0,3}(\d+)"', xml))), _FAR_ROWS)
    numbers = {name: _column_number(name) for name in set(re.findall(rb' r="([A-Z]{1,3})\d', xml))}
    columns = _moves(numbers.values(), _FAR_COLUMNS)
    if not rows and not columns:
        return xml
    names = {name: _column_name(columns.get(number, number)) for name, number in numbers.items()}
    return _XLSX_PLACE.sub(
        lambda place: b' r="%s%d"' % (names.get(place[1], b""), rows.get(int(place[2]), int(place[2]))), xml
    )


def _moves(used: Iterable[int], far: int) -> dict[int, int]:
    """The new number of each row or column that moves when no gap is longer than `far`."""
    moves, last, shift = {}, 0, 0
    for number in sorted(used):
        shift, last = shift + max(number - last - 1 - far, 0), number
        if shift:
            moves[number] = number - shift
    return moves


def _column_number(name: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(name)))


def _column_name(number: int) -> bytes:
    before, letter = divmod(number - 1, 26)
    return (_column_name(before) if before else b"") + bytes([ord("A") + letter])


def _closed_ods(xml: bytes) -> bytes:
    def shorten(xml: bytes, blank: bytes, what: bytes, far: int) -> bytes:
        repeats = re.compile(rb'(?<=number-%s-repeated=")\d+' % what)
        return re.sub(blank, lambda run: repeats.sub(lambda n: b"%d" % min(int(n[0]), far), run[0]), xml)

    return shorten(
        shorten(xml, _ODS_BLANK_CELL, b"columns", _FAR_COLUMNS), _ODS_BLANK_ROW, b"rows", _FAR_ROWS
    )
