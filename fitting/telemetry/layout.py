"""Where the data starts in a grid of cells, and which rows above it hold names and units."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest

from . import numerals
from .names import names_a_quantity, side, split_unit, tidy
from .side_notes import note_columns
from .stamps import is_stamp
from .units import is_unit

HEAD_ROWS = 1000  # the data has to start within these
_SURELY_DATA = 5  # rows; a shorter run of numbers may belong to the title block
_HEADER_ROWS = 8  # names, units, and what a logger adds: source, range, filter and so on
_NO_UNIT = ("unit", "units", "unix time")  # a Unix time's size tells its unit
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")  # most cells, so tried first
_RATE = re.compile(r"(sampl\w*|log\w*|data) ?(rate|freq\w*)\W*(?:hz\W*)?(\d+(?:\.\d+)?)[ ,]*(?:hz|,|$)")

Row = list[str]


@dataclass
class Layout:
    start: int  # the first row of data
    names: Row  # empty without a header
    units: Row
    rate: float | None = None
    notes: list[int] = field(default_factory=list)  # the columns of notes beside the table
    above: list[Row] = field(default_factory=list)  # the last filled rows above the data
    stale: int = 0  # rows of samples before the header, as a serial port keeps from the last run


@functools.lru_cache(maxsize=4096)
def kind(cell: str) -> str:
    """`n` for a number or time stamp, `t` for text, a space for nothing."""
    if _PLAIN_NUMBER.fullmatch(cell):
        return "n"
    cell = numerals.plain(cell)
    if cell.lower() in numerals.MISSING:
        return " "
    numeric = numerals.marks_of(numerals.without_unit(cell)[0]) or cell.lower() in numerals.BOOLEANS
    return "n" if numeric or is_stamp(cell) else "t"


def find_layout(rows: list[Row]) -> Layout | None:
    """The layout of a table, from its first rows. None if they hold no numbers."""
    shapes = ["".join(map(kind, row)).rstrip() for row in rows]
    whole = rows
    if notes := note_columns(rows, shapes):
        aside = set(notes)
        rows = [["" if column in aside else cell for column, cell in enumerate(row)] for row in rows]
        shapes = ["".join(map(kind, row)).rstrip() for row in rows]
    counts = Counter(shape for shape in shapes if "n" in shape)
    if not counts:
        return None
    # A title block's "label, value" rows must not outvote a short table.
    usual = max(counts, key=lambda s: counts[s] * s.count("n") * (1 if s.lstrip()[0] == "t" else 10))
    numeric = [column for column, letter in enumerate(usual) if letter == "n"]
    start = _first_data_row(rows, shapes, numeric)
    stale = shapes[:start].count(usual)
    above = [[tidy(cell) for cell in row] for row in rows[:start] if any(cell.strip() for cell in row)]
    names, units = _header(above, numeric)
    if names and _numbers_the_channels(rows[start]):
        start += 1
    while start and not shapes[start - 1] and any(c.strip("-–—? \t") for c in rows[start - 1]):
        start -= 1  # rows of `nil` are samples, which matters when time comes from a rate
    stated = (_RATE.search(",".join(map(tidy, row)).lower()) for row in whole[:start])
    rate = next((float(match[3]) for match in stated if match), None)
    return Layout(start, names, units, rate or None, notes, above[-4:], stale if stale >= _SURELY_DATA else 0)


def _first_data_row(rows: list[Row], shapes: list[str], numeric: list[int]) -> int:
    """The start of the first sizeable run of numbers. A row of new headings ends a run."""
    blocks: list[list[int]] = [[]]
    headings: set[tuple[str, ...]] = set()
    width = 0
    for index, (row, shape) in enumerate(zip(rows, shapes, strict=True)):
        cells = "".join(shape[column : column + 1] for column in numeric).replace(" ", "")
        # A label before numbers is a title row, unless it is as wide as the header: then it is a bad cell.
        is_title = cells.startswith("t") and (len(shape) != width or len(shape) <= numeric[-1])
        if 2 * cells.count("t") > len(numeric):
            is_among_samples = blocks[-1] and (
                len(numeric) == 1 or (len(shape) < width == len(shapes[blocks[-1][-1]]) and shapes[index - 1])
            )
            is_stray_word = is_among_samples and not any(map(is_channel_name, row))
            if tuple(row) not in headings and not is_stray_word:
                blocks.append([])
            headings.add(tuple(row))
            width = width if is_stray_word else len(shape)
        elif "n" in shape and not is_title and (cells or "t" not in shape):
            blocks[-1].append(index)
    if len(blocks) > 1 and 2 * len(blocks[0]) < max(map(len, blocks)):
        del blocks[0]  # it has no header, and a longer run has one
    enough = min(_SURELY_DATA, max(map(len, blocks)))
    return next(block[0] for block in blocks if len(block) >= enough)


def is_channel_name(heading: str) -> bool:
    name, unit = split_unit(heading)
    return names_a_quantity(name) or (bool(name) and is_unit(unit or ""))


def _numbers_the_channels(row: Row) -> bool:
    """Race Studio 2 puts a row of channel numbers under the units."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return not row[0].strip() and len(cells) > 2 and cells == [str(n + 1) for n in range(len(cells))]


def _header(above: list[Row], numeric: list[int]) -> tuple[Row, Row]:
    def is_names(row: Row) -> bool:
        filled = [row[column] for column in numeric if column < len(row) and row[column]]
        if len(numeric) == 1:
            is_name = bool(filled) and kind(filled[0]) == "t" and not re.search(r"[:=] *\d", filled[0])
            return is_name and sum(map(bool, row)) <= numeric[0] + 2
        enough = 2 * len(filled) > len(numeric) or _has_both_sides(row)
        return enough and sum(kind(cell) == "t" for cell in row) >= (1 if len(filled) > 2 else 2)

    above = _without_descriptions(above, is_names)
    near = range(len(above) - 1, max(len(above) - 5, -1), -1)
    below_names = takewhile(
        lambda i: i and (_is_units(above[i], []) or not any(map(is_channel_name, above[i]))), near
    )
    units: Row = next((["", *row[1:]] for row in above if row[0] == "Y_Unit_Label"), [])  # LabVIEW
    at = next((i for i in below_names if is_names(above[i - 1]) and _is_units(above[i], above[i - 1])), None)
    if at is not None:
        units, at = above[at], at - 1
    else:
        at = next((i for i in near if is_names(above[i])), None)
    if at is None:
        return [], units
    names, upper = list(above[at]), above[at - 1] if at else []
    names[0] = re.sub(r"^(#+|%|//) *(?=\w)", "", names[0])
    if not units and len(numeric) > 1 and is_names(upper) and all(is_unit(_bare(c)) for c in upper if c):
        units, upper = upper, []
    units = ["" if cell.lower().rstrip(":") in _NO_UNIT else _bare(cell) for cell in units]
    return _with_groups(names, upper), units


def _without_descriptions(above: list[Row], is_names: Callable[[Row], bool]) -> list[Row]:
    """The header, ending in its names and units, without rows such as each channel's source."""

    def channels(row: Row) -> int:
        return sum(is_channel_name(cell) for cell in row if not is_unit(_bare(cell)))

    def is_surely_units(row: Row) -> bool:
        known = sum(is_unit(_bare(cell)) for cell in row if cell != "-")
        return known > 1 and 2 * known >= sum(cell not in ("", "-") for cell in row)

    near = range(len(above) - 1, max(len(above) - 1 - _HEADER_ROWS, -1), -1)
    units = next((i for i in near if is_surely_units(above[i])), 0)
    at = next((i for i in near if i < units and is_names(above[i])), None)
    if at is None:
        return above
    upper = above[at - 1] if at else []
    is_distinct = len(set(upper)) == len(upper) == len(above[at]) and all(kind(c) == "t" for c in upper)
    if is_distinct and channels(upper) > 1 and not channels(above[at]) and not any(map(side, above[at])):
        at -= 1
    names, others = above[at], above[at + 1 : units] + above[units + 1 :]
    if not others or max(map(channels, others)) >= channels(names):
        return above
    for row in others:  # they belong to the names where they tell directions or settings apart
        if _has_both_sides(row) or 3 * len(set(filter(None, names))) <= 2 * sum(map(bool, names)):
            names = [" ".join(pair).strip() for pair in zip_longest(names, row, fillvalue="")]
    return [*above[:at], names, above[units]]


def _bare(cell: str) -> str:
    cell = cell.removeprefix("# ")
    return cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()", "{}", "<>") else cell


def _is_units(row: Row, upper: Row) -> bool:
    cells = [cell for cell in row if cell]
    known = [is_unit(_bare(cell)) or cell[0] + cell[-1] in ("[]", "()") for cell in cells]
    rest = [cell for cell, is_known in zip(cells, known, strict=True) if not is_known]
    if any(names_a_quantity(split_unit(cell)[0]) for cell in rest if cell.lower() not in _NO_UNIT):
        return 4 * len(rest) < len(cells)
    # Under names of quantities even unknown words are units, so that they are refused rather than ignored.
    channels = sum(map(is_channel_name, upper))
    is_sparse = len(cells) < sum(map(bool, upper))
    under_names = 2 * channels > len(upper) or (channels > 0 and (is_sparse or any(known)))
    return 2 * sum(known) >= len(cells) or (under_names and not any(map(side, cells)))


def _has_both_sides(row: Row) -> bool:
    return {1, -1} <= set(map(side, row))


def _spread(row: Row, width: int) -> Row:
    """A row of merged cells, with each heading repeated over the columns that it spans."""
    spread = [""]
    for cell in (row + [""] * width)[:width]:
        spread.append(cell or spread[-1])
    return spread[1:]


def _with_groups(names: Row, upper: Row) -> Row:
    """Names joined to the headings above them, as in `Bump` over `Speed, Force`."""
    filled = [name for name in names if name]
    if _has_both_sides(names) and len(filled) == 2 and names[:3:2] == filled:
        return _spread(names, 4)
    repeated = len(set(filled)) < len(filled) and names != upper and all(kind(c) != "n" for c in upper)
    headed = _has_both_sides(names) and any(map(names_a_quantity, upper))
    if sum(map(bool, upper)) < 2 or not (repeated or headed or _has_both_sides(upper)):
        return names
    pairs = zip_longest(_spread(upper, len(names)), names, fillvalue="")
    return [f"{group} {name}".strip() for group, name in pairs]
