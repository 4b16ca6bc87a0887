"""Delimited text: plain CSV in its many dialects, and the exports of MoTeC, AiM, LabVIEW and the game."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from statistics import mode
from typing import TextIO

import numpy as np

from jaxbeam.errors import InputError

from ..decoding import decode
from . import numerals
from .cells import Body, build_table
from .layout import HEAD_ROWS, Row, find_layout, kind
from .serial_monitor import read_serial
from .table import MAX_CHANNELS, STEADY_ROWS, Table
from .torn_rows import void_torn_rows
from .units import is_unit

_HEAD_BYTES = 2**20
_SMALL_BYTES = 2**21  # NumPy reads this much in less time than pandas takes to import
_BLANK = ' \t\n,;|"\0\x1a'  # all that an empty row may hold
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f]")  # a tenth of random bytes, and next to none of a text's
_SPACES, _ONE_COLUMN = " ", "\x1f"
_SEPARATORS = ("\t", ";", "|", ",", _SPACES)
_RUN_TOGETHER = re.compile(r"[-+\d.,;|\s:eE/]+")
_MISSING = sorted({form for word in numerals.MISSING for form in (word, word.upper())} | {"NaN", "None"})


def read_head(path: Path) -> tuple[list[str], str]:
    """A text file's first lines, and its encoding."""
    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES)
    is_cut = len(data) == _HEAD_BYTES
    if is_cut:
        data = data.rstrip(bytes(range(128, 256)))  # not in the middle of a character
    text, encoding = decode(data) or ("", "")
    if not encoding or len(_CONTROL.findall(text.rstrip("\0"))) > len(data) // 20:
        raise InputError("this is not a text file or a known format. Export the data as CSV", path)
    lines = io.StringIO(text, newline=None).readlines()
    return lines[: -1 if is_cut else None][:HEAD_ROWS], encoding


def read_delimited(path: Path) -> Table:
    lines, encoding = read_head(path)
    if table := read_serial(path, lines, encoding):
        return table
    separator, doubt = _separator(lines)
    rows, ends = _split(lines, separator)
    layout = find_layout(rows)
    if layout is None:
        raise InputError(f"no rows of numbers in the first {HEAD_ROWS} lines. Is this the data file?", path)
    head = rows[layout.start :]
    body = read_body(path, encoding, separator, head, ends[layout.start], len(layout.names))
    doubt += _drop_cut_off_row(path, body)
    table = build_table(path, layout, body)

    def rows_at(numbers: Iterable[int]) -> list[Row]:
        return [_cells(line, separator) for line in _lines_at(path, encoding, numbers)]

    widths = [len(row) for row in head if any(row)] or [1]
    is_ragged = separator != _SPACES and widths.count(max(widths)) > len(widths) / STEADY_ROWS
    width = len(layout.names) or (max(widths) if is_ragged else mode(widths))
    width = max([width - 1, *layout.notes]) + 1
    void_torn_rows(path, table, body, width, mode(widths), rows_at, separator == _SPACES)
    table.warnings += doubt
    return table


def _lines_at(path: Path, encoding: str, numbers: Iterable[int]) -> Iterator[str]:
    """The lines with these numbers, which rise and count from 1."""
    done = 0
    with path.open(encoding=encoding, errors="replace") as file:
        for number in numbers:
            yield next(islice(file, number - done - 1, None), "")
            done = number


def _cells(line: str, separator: str) -> Row:
    if '"' in line:
        return next(iter(_split([line], separator)[0]), [])
    return line.split() if separator == _SPACES else line.rstrip("\n").split(separator)


def _drop_cut_off_row(path: Path, body: Body) -> list[str]:
    """A logger that loses power stops within a line, often within a number."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        is_ended = bool(set(file.read()) & set(b"\r\n"))
    tails = [column[-STEADY_ROWS:] for column in body.columns]
    filled = np.sum([tail == tail for tail in tails], axis=0)
    if is_ended or len(filled) < STEADY_ROWS or filled[:-1].min() <= filled[-1]:
        return []
    line = body.lines[-1]
    body.columns, body.lines = [column[:-1] for column in body.columns], body.lines[:-1]
    return [f"line {line}, the last, is incomplete and left out"]


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and for each the number of lines before it."""
    if separator == _SPACES:
        cell = r'"[^"]*"|\S+(?: [\[(][^\s\d][^\])]*[\])])?'
        rows = [[c.strip('"') for c in re.findall(cell, line.lstrip("#% "))] for line in lines]
        width = mode([len(row) for row in rows if row][::-1] or [0])
        aligned = [re.split(r"\s{2,}", line.strip("#% \n")) for line in lines]
        rows = [b if len(b) == width != len(a) else a for a, b in zip(rows, aligned, strict=True)]
        return rows, list(range(len(rows) + 1))
    reader = csv.reader(
        (line[: csv.field_size_limit()] for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows, ends = [], [0]
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # an unclosed quote swallows the file under any but the right separator
        pass
    return rows, ends


def _separator(lines: list[str]) -> tuple[str, list[str]]:
    """The separator that cuts most lines cleanly into numbers, and a warning if that was a close call."""

    def is_clean(row: Row) -> bool:
        kinds = [kind(cell) for cell in row]
        stuck = (k == "t" and _RUN_TOGETHER.fullmatch(c) for c, k in zip(row, kinds, strict=True))
        return len(row) > 1 and "n" in kinds and not any(stuck)

    filled = [line for line in lines if line.strip(_BLANK)]
    sample = filled[len(filled) // 2 :][:60] if len(filled) > 200 else filled
    clean = {each: sum(map(is_clean, _split(sample, each)[0])) for each in _SEPARATORS}
    whole = [line.strip() for line in sample if kind(line) == "n" and '","' not in line]
    best = max(clean[each] for each in _SEPARATORS if each != _SPACES)
    if clean[_SPACES] > 2 * max(best, len(whole)):
        return _SPACES, []
    separator = next(each for each in _SEPARATORS if clean[each] >= 0.8 * best)
    if not best or (separator != "," and len(whole) > 2 * best):
        return _ONE_COLUMN, []
    if separator == "," and len(whole) >= 0.8 * best:
        return _comma_or_decimal(filled, whole)
    return separator, []


def _comma_or_decimal(lines: list[str], whole: list[str]) -> tuple[str, list[str]]:
    """`45,2` on each line: one column with decimal commas, or two columns of whole numbers?"""
    first = next(index for index, line in enumerate(lines) if kind(line) == "n" or line[0].isdigit())
    header = _split(lines[:first], ",")[0][-1:]
    if header:
        name, *rest = header[0]
        is_its_unit = len(rest) == 1 and len(rest[0]) > 1 and is_unit(rest[0]) and name and not is_unit(name)
        return ("," if any(rest) and not is_its_unit else _ONE_COLUMN), []
    if any("," not in line or '"' in line or re.search(r",0\d", line) for line in whole):
        return _ONE_COLUMN, []
    before = [numerals.value_of(line.split(",")[0], ".") for line in whole]
    if all(a < b for a, b in pairwise(before)) or not all(map(numerals.marks_of, whole)):
        return ",", [f"read '{whole[0]}' as two columns; if that is a decimal comma, add a header line"]
    return _ONE_COLUMN, [f"read '{whole[0]}' as one number; if these are two columns, add a header line"]


def read_body(path: Path, encoding: str, separator: str, head: list[Row], skip: int, width: int) -> Body:
    """Everything after `skip` lines. `head` holds the first of those rows, already split."""
    width = max([width, *map(len, head)])
    if width > MAX_CHANNELS:
        raise InputError(f"{width} columns is over the limit of {MAX_CHANNELS}. Put samples in rows", path)

    overlong: list[int] = []

    def parse(marks: set[str], as_text: bool) -> list[np.ndarray]:
        mark = "," if marks == {","} else "."
        decimal = None if as_text or mark == separator else mark
        with path.open(encoding=encoding, errors="replace") as file:
            if not overlong and (columns := _parse(path, file, skip, width, separator, decimal)):
                return columns
            file.seek(0)
            text, overlong[:] = _cut_to_width(file, skip, width, separator)
        if columns := _parse(path, io.StringIO(text), 0, width, separator, decimal):
            return columns
        raise InputError("a quote is never closed. Remove it or add its partner", path)

    head = [row for row in head if any(row)]
    cells = {numerals.plain(cell) for row in head[:: max(len(head) * width // 2000, 1)] for cell in row}
    marks = numerals.proven_marks(cells)
    # Without proof of the decimal mark, each cell is judged as text.
    is_unsure = len(marks) != 1 and any(map(numerals.is_ambiguous, cells))
    columns = parse(marks, is_unsure and (separator != "," or bool(marks)))
    if not marks:  # the first rows may all be at rest
        later = {cell for column in columns if column.dtype == object for cell in column}
        marks = numerals.proven_marks(numerals.plain(cell) for cell in later if isinstance(cell, str))
        columns = parse(marks, False) if marks == {","} else columns
    body = Body(columns, np.arange(len(columns[0])) + skip + 1, marks, separator == ",", overlong)
    _drop_blank_rows(path, encoding, body)
    return body


def _cut_to_width(file: TextIO, skip: int, width: int, separator: str) -> tuple[str, list[int]]:
    """The text after `skip` lines with no row over `width` cells, and the lines that were longer."""
    text, overlong = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    for number, line in enumerate(islice(file, skip, None), skip + 1):
        if line.count('"') % 2:  # noise, which would swallow the lines after it
            line = line.replace('"', "\ufffd")
        if len(cells := _cells(line, separator)) > width:
            writer.writerow(cells[:width])
            overlong.append(number)
        else:
            text.write(line)
    return text.getvalue(), overlong


def _parse(
    path: Path, file: TextIO, skip: int, width: int, separator: str, decimal: str | None
) -> list[np.ndarray]:
    """One array for each column, or none if the rows don't fit. With no decimal mark, cells stay text."""
    for _ in range(skip):
        file.readline()
    if decimal == "." and path.stat().st_size < _SMALL_BYTES:
        file = io.StringIO(text := file.read())
        if columns := _only_numbers(text, width, separator):
            return columns
    import pandas as pd

    try:
        with warnings.catch_warnings(action="ignore"):  # of columns that mix numbers and text
            frame = pd.read_csv(
                file,
                sep=r"\s+" if separator == _SPACES else separator,
                header=None,
                names=range(width + (separator == _SPACES)),  # `#` counts as a cell there
                decimal=decimal or ".",
                dtype=None if decimal else object,
                na_values=_MISSING,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError:
        return []
    return [column.to_numpy(float if column.dtype.kind in "fiub" else object) for _, column in frame.items()]


def _only_numbers(text: str, width: int, separator: str) -> list[np.ndarray]:
    """The columns, if every line is a full row of finite numbers; else none."""
    lines = text.removesuffix("\n").split("\n")
    if separator == _SPACES or not all(lines):
        return []
    try:
        table = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        return []
    return list(table.T.copy()) if table.shape == (len(lines), width) and np.isfinite(table).all() else []


def _drop_blank_rows(path: Path, encoding: str, body: Body) -> None:
    """A blank row is nothing, but a row of `nil` is a sample that was lost."""
    empty = np.arange(len(body.lines))
    for column in body.columns:
        empty = empty[column[empty] != column[empty]]
    if not len(empty):
        return
    keep = np.ones(len(body.lines), bool)
    keep[empty] = [bool(line.strip(_BLANK)) for line in _lines_at(path, encoding, body.lines[empty].tolist())]
    body.keep(keep)
