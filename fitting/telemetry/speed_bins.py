"""A coast-down test's sheet: the seconds spent in each speed bin, one run a row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from . import numerals
from .layout import HEAD_ROWS, Row, kind
from .units import GRAVITY, conversion

MAX_BINS = 200
_HEADING_ROWS = 3
_NUMBER = r"\d+(?:[.,]\d+)?"
_SPELLING = re.compile(rf"({_NUMBER}) *: *({_NUMBER}) *: *-?({_NUMBER}) *\[?([^\d.,:\]][^\]]*)\]?")
_RANGE = re.compile(rf"({_NUMBER}) *[a-z/]* *(?:[-–—>→_]+|\.\.+|to|bis) *({_NUMBER})", re.I)
_SUMMARY = re.compile(
    r"\b(mean|av(e|g|erage)s?|median|std\w*|stdev|sd|dev\w*|sigma|variance|cov?|cv|min(imum)?|max(imum)?"
    r"|totals?|sum|range|spread|accuracy|precision|mittel\w*|moyenne|media)\b|^[øσ]",
    re.I,
)
_USE = re.compile(r"(use|used|valid|include|included|enabled)\b", re.I)
_UNUSED = frozenset(("off", "no", "n", "false", "0", "invalid"))
_DIRECTION = re.compile(r"\b(heading|direction|dir|way)\b", re.I)
_NOT_SECONDS = re.compile(
    r"dist|decel|accel|force|temp|wind|press|mass|weight|heading|[\[(](m|ft|g|n)[\])]", re.I
)
_MOST_UNLIKE = 4.0  # the ratio of neighbouring bins' times; the losses never change so fast with speed
_SLOWING = (0.005, GRAVITY)  # m/s^2, the least and the most of anything that coasts
_MOST_SPOILED = 0.25  # of the runs; with more, it is the sheet that is misread
_ROUNDED = 0.005  # the share by which a sum or a mean of rounded cells may be off


@dataclass(frozen=True)
class Bins:
    edges: np.ndarray  # in `unit`, in the order given
    unit: str
    scale: float  # m/s for each of `unit`

    @classmethod
    def parse(cls, text: str) -> "Bins":
        found = _SPELLING.fullmatch(text.strip())
        if not found or (factor := conversion(found[4], "speed")) is None:
            raise InputError(f'--bins is FROM:TO:WIDTH and a unit, such as "95:70:5 km/h", not "{text}".')
        first, last, width = (float(number.replace(",", ".")) for number in found.groups()[:3])
        count = abs(last - first) / width if width else 0.0
        if not 2 <= round(min(count, 1e9)) <= MAX_BINS or abs(count - round(count)) > 1e-6:
            raise InputError(
                f'--bins "{text}" must make a whole number of bins, from 2 to {MAX_BINS}. '
                "FROM and TO are the outer edges."
            )
        return cls(np.linspace(first, last, round(count) + 1), found[4].strip(), factor.scale)

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def middles(self) -> np.ndarray:
        """In m/s."""
        return self.scale * (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def width(self) -> float:
        """In m/s."""
        return self.scale * abs(float(self.edges[1] - self.edges[0]))


@dataclass(frozen=True)
class BinSheet:
    seconds: np.ndarray  # (runs, bins) in the order of the bins' edges; NaN where a cell or a run is left out
    directions: list[str]  # each run's, as the sheet labels it; empty if it doesn't
    notes: list[str]
    warnings: list[str]


def read_bin_sheet(path: Path, rows: Sequence[Row], bins: Bins) -> BinSheet:
    """`rows` are the file's cells, one row for each line."""
    if len(rows) >= HEAD_ROWS:
        raise InputError(
            f"over the limit of {HEAD_ROWS - 1} lines for --bins. Is this a log over time?", path
        )
    width = max(map(len, rows), default=0)
    cells = [[numerals.plain(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    numbers = np.array([[_number(cell) for cell in row] for row in cells], float).reshape(len(cells), width)
    named = next(_named_columns(cells, bins), None)
    first, columns = named or _unnamed_columns(path, cells, numbers, bins)
    headings = _headings(cells[:first], width)
    lines, notes = _run_rows(cells, numbers, first, columns)
    seconds = numbers[np.ix_(lines, columns)]
    for place, line in enumerate(lines):
        if any(_USE.match(a) and b.lower() in _UNUSED for a, b in zip(headings, cells[line], strict=True)):
            seconds[place] = np.nan
            notes.append(f"line {line + 1} is marked as not to be used, and is left out")
    seconds[seconds == 0] = np.nan  # as a logger marks a bin that the run didn't cross
    _check_times(path, seconds, bins)
    faults = {place: fault for place, times in enumerate(seconds) if (fault := _fault(times, bins))}
    if len(faults) > _MOST_SPOILED * len(lines):
        place, fault = next(iter(faults.items()))
        raise InputError(f"{fault}. Check the cells, their unit and --bins", path, lines[place] + 1)
    seconds[list(faults)] = np.nan
    warnings = [f"{path.name}: line {lines[at] + 1} is left out, as {why}" for at, why in faults.items()]
    if not named and _rises_with_speed(seconds, bins):
        seconds = seconds[:, ::-1]
        notes.append("the times show that the columns hold the bins in the other order, so they are read so")
    if not named:
        notes.append(f"columns {columns[0] + 1} to {columns[-1] + 1} are read as the seconds in each bin")
    way = next((column for column, heading in enumerate(headings) if _DIRECTION.search(heading)), None)
    directions = [] if way is None else [cells[line][way].casefold() for line in lines]
    return BinSheet(
        seconds, directions if all(directions) else [], [f"{path.name}: {one}" for one in notes], warnings
    )


def _number(cell: str) -> float:
    """No bin lasts a thousand seconds, so a comma is a decimal mark."""
    cell, unit = numerals.without_unit(cell)
    factor = conversion(unit or "s", "time")
    return (
        numerals.value_of(cell, "," if "," in cell else ".") * factor.scale
        if factor and numerals.marks_of(cell)
        else np.nan
    )


def _speeds_in(heading: str) -> tuple[float, ...]:
    found = _RANGE.search(heading)
    numbers = found.groups() if found else re.findall(_NUMBER, heading)
    return tuple(sorted(round(float(number.replace(",", ".")), 3) for number in numbers))


def _named_columns(cells: list[Row], bins: Bins) -> Iterator[tuple[int, list[int]]]:
    """The row under headings that name each bin by both edges, its middle or one edge; and their columns."""
    pairs = np.sort(np.column_stack([bins.edges[:-1], bins.edges[1:]]))
    spellings = pairs, pairs.mean(1, keepdims=True), pairs[:, 1:], pairs[:, :1]
    for line, row in enumerate(cells):
        places = {
            _speeds_in(cell): at
            for at, cell in reversed(list(enumerate(row)))
            if not _NOT_SECONDS.search(cell)
        }
        for spelling in spellings:
            names = list(map(tuple, spelling.round(3).tolist()))
            if all(name in places for name in names):
                yield line + 1, [places[name] for name in names]


def _headings(above: list[Row], width: int) -> Row:
    """The nearest row, joined to those above it that hold only words, as names over units do."""
    *higher, nearest = [row for row in above if any(row)][-_HEADING_ROWS:] or [[""] * width]
    rows = [row for row in higher if sum(map(bool, row)) > 2 and "n" not in map(kind, row)] + [nearest]
    return [" ".join(filter(None, (row[column] for row in rows))) for column in range(width)]


def _unnamed_columns(path: Path, cells: list[Row], numbers: np.ndarray, bins: Bins) -> tuple[int, list[int]]:
    """The first row of runs, and the only block of like columns that is as wide as there are bins."""
    count, filled = len(bins), np.isfinite(numbers)
    for line, row in enumerate(cells):
        ranges = [cell for cell in row if _RANGE.search(cell) and len(re.findall(_NUMBER, cell)) == 2]
        if len(ranges) > 1 and not filled[line].any():
            message = f"the bins here are '{ranges[0]}' to '{ranges[-1]}', which are not those of --bins"
            raise InputError(message, path, line + 1)
    counts = filled.sum(1)
    full = [
        line
        for line in np.flatnonzero(counts >= max(2, min(count, counts.max(initial=0)) - 1))
        if not _counts_up(numbers[line][filled[line]]) and not any(map(_SUMMARY.match, cells[line][:1]))
    ]
    if not full:
        raise InputError("no rows of times here. --bins needs the seconds in each bin, one run a row", path)
    usual = np.flatnonzero(2 * filled[full].sum(0) >= len(full))
    full = [line for line in full if 3 * filled[line, usual].sum() >= 2 * len(usual)] or full
    headings = _headings(cells[: full[0]], numbers.shape[1])
    times = [
        column
        for column in usual.tolist()
        if not _NOT_SECONDS.search(headings[column]) and not _counts_up(numbers[full, column])
    ]
    # Side by side, and headed alike but for a number.
    alike = groupby(enumerate(times), lambda one: (one[1] - one[0], re.sub(_NUMBER, "", headings[one[1]])))
    blocks = [_less_total(numbers[full], [column for _, column in block], count) for _, block in alike]
    if all(len(block) != count for block in blocks) and times:
        blocks.append(_less_total(numbers[full], times, count))
    fitting = [block for block in blocks if len(block) == count]
    if len(fitting) != 1:
        found = (
            f"{len(fitting)} such blocks"
            if fitting
            else f"{max(map(len, blocks), default=0)} columns of times"
        )
        raise InputError(
            f"--bins gives {count} bins, and this sheet has {found}. It needs one run a row, with the "
            "seconds in each bin side by side. Check --bins, or head the columns as in "
            f"'{bins.edges[0]:g}-{bins.edges[1]:g}'",
            path,
        )
    first = int(full[0])
    while (
        first
        and 2 * filled[first - 1, fitting[0]].sum() >= count
        and not _counts_up(numbers[first - 1, fitting[0]])
    ):
        first -= 1
    return first, fitting[0]


def _counts_up(values: np.ndarray) -> bool:
    """Whether these number the runs, the pairs of runs or the bins."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    return bool(
        (values % 1 == 0).all() and ((steps >= 0) & (steps <= 2)).all() and (steps.any() or 1 in values)
    )


def _less_total(numbers: np.ndarray, block: list[int], count: int) -> list[int]:
    """Less a column at either end that sums the others."""
    if len(block) == count + 1:
        for total, rest in ((block[0], block[1:]), (block[-1], block[:-1])):
            if np.isclose(numbers[:, total], np.nansum(numbers[:, rest], 1), rtol=_ROUNDED).any():
                return rest
    return block


def _run_rows(
    cells: list[Row], numbers: np.ndarray, first: int, columns: list[int]
) -> tuple[list[int], list[str]]:
    """The rows that hold a run, and notes on the other rows of numbers."""
    lines: list[int] = []
    notes, left = [], min(columns)
    for line in range(first, len(cells)):
        times, label = numbers[line, columns], " ".join(cells[line][:left]).strip()
        is_numbered = bool(re.search(r"\d", label))
        if not np.isfinite(times).any():
            if is_numbered and lines and _label_shape(cells[line]) == _label_shape(cells[lines[-1]]):
                lines.append(line)  # a run that was given up still turns the vehicle round
            continue
        if first and np.array_equal(times, numbers[first - 1, columns]) and lines:  # the headings again
            continue
        is_mean = len(lines) > 1 and not is_numbered and _is_mean(times, numbers[np.ix_(lines, columns)])
        if _SUMMARY.search(label) or (is_mean and label != " ".join(cells[lines[-1]][:left]).strip()):
            notes.append(f"line {line + 1} sums up the runs, and is left out")
        elif np.isfinite(times).sum() < 2:
            notes.append(f"line {line + 1} has one time only, and is left out")
        else:
            lines.append(line)
            if words := [
                cells[line][at] for at in columns if np.isnan(numbers[line, at]) and cells[line][at]
            ]:
                notes.append(f"'{words[0]}' in line {line + 1} is no time, so that bin is left out")
    return lines, notes


def _label_shape(row: Row) -> str:
    return re.sub(_NUMBER, "0", row[0])


def _is_mean(times: np.ndarray, runs: np.ndarray) -> bool:
    """To the digits that the row shows."""
    last_digit = next((10.0**-n for n in range(7) if np.allclose(times, times.round(n), 0, 1e-9)), 1e-6)
    return bool(np.ma.allclose(np.ma.masked_invalid(runs).mean(0), times, rtol=0, atol=0.51 * last_digit))


def _check_times(path: Path, seconds: np.ndarray, bins: Bins) -> None:
    if np.isfinite(seconds).sum() < 2:
        raise InputError(
            "this holds no run to use. It needs one run a row, with the seconds in each bin", path
        )
    squares = (bins.middles[0] / bins.middles[1]) ** 2
    # Twice the first bin's time, where even air alone would not give that.
    if (
        max(squares, 1 / squares) < 1.9
        and (np.diff(seconds) > 0).all()
        and (seconds[:, 1] > 1.95 * seconds[:, 0]).all()
    ):
        raise InputError("these times add up from the start of each run. Give the seconds in each bin", path)


def _fault(times: np.ndarray, bins: Bins) -> str:
    """Why these can't be the times of one coast, if they can't."""
    times = times[np.isfinite(times)]
    if (impossible := (bins.width < _SLOWING[0] * times) | (bins.width > _SLOWING[1] * times)).any():
        return f"no coasting vehicle spends {times[impossible][0]:g} s in a bin"
    if len(jumps := np.flatnonzero(np.abs(np.diff(np.log(times))) > np.log(_MOST_UNLIKE))):
        return f"{times[jumps[0]]:g} and {times[jumps[0] + 1]:g} can't be the seconds in neighbouring bins"
    return ""


def _rises_with_speed(seconds: np.ndarray, bins: Bins) -> bool:
    """The losses grow with speed, so the faster bins are the shorter. A narrow range may not show it."""
    logs = np.ma.log(np.ma.masked_invalid(seconds))
    steps = np.ma.compressed(np.ma.diff(logs)) * np.sign(bins.edges[1] - bins.edges[0])
    return len(steps) > 0 and bool(steps.mean() > 0)
