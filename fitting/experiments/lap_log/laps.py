"""Where each lap starts, and which parts of it are driven on the track."""

from itertools import pairwise

import numpy as np
import scipy  # loads a subpackage on first use

from ...telemetry import Series
from ...telemetry.noise import runs_of
from .records import Lap, Span
from .signals import Grid

_SHORTEST_LAP = 5.0  # s; a mark sooner than this is a bounce
_MOTEC_LAP, _MOTEC_MARK = 100, -16384  # a beacon's code for the finish line, and the bit that starts an event
_PIT_SPEED = 23.5, 0.45  # m/s and share of the top speed: above any pit lane's limit of 80 km/h
_CRAWL = 5.0, 0.2  # the same, for a speed at which tyres and friction rule the suspension
_LIMITER = 5.0, 0.8, 1.0  # s for which the speed keeps within so many m/s, at under so many m/s² sideways
_LONG_SLOW = 10.0  # s; longer than a hairpin takes
_SHORTEST_SPAN = 2.0  # s
_WHOLE = 0.9  # of a lap's time spent driving, and of the usual lap's time
PARTS = 4  # of a log with no laps

Marks = list[tuple[float, int | None]]  # when each lap starts, and the logger's number for it


def driven(grid: Grid, speed: np.ndarray, lateral: np.ndarray) -> np.ndarray:
    """Leaves out crawling, and each slow stretch that has a stop, a pit limiter or an end of the log."""
    top = np.quantile(speed, 0.99)
    kept = speed > min(_CRAWL[0], _CRAWL[1] * top)
    width = round(_LIMITER[0] * grid.rate)
    swing = scipy.ndimage.maximum_filter1d(speed, width) - scipy.ndimage.minimum_filter1d(speed, width)
    limited = (swing < _LIMITER[1]) & (np.abs(lateral) < _LIMITER[2])
    for start, end in zip(*runs_of(speed < min(_PIT_SPEED[0], _PIT_SPEED[1] * top)), strict=True):
        at_end = (start == 0 or end == len(speed)) and end - start > _LONG_SLOW * grid.rate
        if at_end or limited[start:end].any() or not kept[start:end].all():
            kept[start:end] = False
    return kept


def lap_marks(series: Series, counts: bool) -> Marks:
    """From a lap number if it `counts`, or else a beacon, or a lap's time or distance."""
    times, values = series.times, series.values
    changes = np.flatnonzero(np.diff(values)) + 1
    if not len(changes):  # a beacon may be logged only when it is passed
        is_sparse = len(times) > 1 and np.median(np.diff(times)) > _SHORTEST_LAP
        return [(float(time), None) for time in times] if is_sparse else []
    steps = np.diff(values)[changes - 1]
    resets = changes[steps < -0.5 * np.abs(values[changes - 1])]
    if values.min() < _MOTEC_MARK and (values == _MOTEC_LAP).any():
        rows = _motec_crossings(values)
    elif len(resets) and (steps > 0).sum() > 10 * len(resets) and not _is_count(times, values, changes):
        rows = resets
    elif _is_pulse(times, away := np.abs(values - np.median(values)) > 0.5 * np.abs(steps).max()):
        rows = runs_of(away)[0]
    else:
        return _counted(times, values, changes, counts) if _is_count(times, values, changes) else []
    marks: Marks = []
    for time in times[rows]:
        if not marks or time - marks[-1][0] >= _SHORTEST_LAP:
            marks.append((float(time), None))
    return marks


def _is_pulse(times: np.ndarray, away: np.ndarray) -> bool:
    starts, ends = runs_of(away)
    rest = times[np.minimum(ends, len(times) - 1)] - times[starts]
    return bool(len(starts) and rest.max() < _SHORTEST_LAP and away.mean() < 0.2)


def _is_count(times: np.ndarray, values: np.ndarray, changes: np.ndarray) -> bool:
    """Whether it holds each value for a lap, but for a few samples that an export put in between."""
    held = np.diff(times[np.r_[0, changes, len(values) - 1]])
    return bool(held[held >= _SHORTEST_LAP].sum() > 0.8 * held.sum())


def _counted(times: np.ndarray, values: np.ndarray, changes: np.ndarray, counts: bool) -> Marks:
    starts = np.r_[0, changes]
    starts = starts[np.diff(times[starts], append=times[-1]) >= _SHORTEST_LAP]
    starts = starts[np.r_[True, np.diff(values[starts]) != 0]]
    numbers = values[starts]
    if counts and (numbers == numbers.round()).all() and (np.diff(numbers) > 0).all() and numbers[0] >= 0:
        return [(float(times[row]), int(number)) for row, number in zip(starts, numbers, strict=True)]
    return [(float(time), None) for time in times[starts[1:]]]


def _motec_crossings(values: np.ndarray) -> np.ndarray:
    """Each event is a few negative words, then its milliseconds, then a code that tells lap from split."""
    events = runs_of(values < 0)[0]
    ends = np.r_[events[1:], len(values)]
    return events[[(values[start:end] == _MOTEC_LAP).any() for start, end in zip(events, ends, strict=True)]]


def split(grid: Grid, on_track: np.ndarray, marks: Marks) -> tuple[Lap, ...]:
    """Without marks, the driving is cut into equal parts, so that one can still be held out."""
    first, last = float(grid.times[0]), float(grid.times[-1])
    starts, ends = runs_of(on_track)
    spans = [(float(grid.times[a]), float(grid.times[b - 1])) for a, b in zip(starts, ends, strict=True)]
    if not marks:
        cuts = np.quantile(grid.times[on_track], np.arange(PARTS) / PARTS, method="lower")
        marks = [(float(time), number) for number, time in enumerate(cuts, 1)]
    elif marks[0][1] is None and marks[0][0] - first >= _SHORTEST_LAP:
        marks = [(first, None), *marks]
    marks = [mark for mark in marks if last - mark[0] >= _SHORTEST_SPAN] or marks[:1]
    bounds = list(pairwise([*(time for time, _ in marks), last]))
    parts = [_within(spans, *bound) for bound in bounds]
    lasts = np.array([end - start for start, end in bounds])
    usual = np.median(lasts[1:-1]) if len(lasts) > 2 else lasts.max()
    moving = np.array([sum(end - start for start, end in part) for part in parts])
    whole = (moving >= _WHOLE * lasts) & (lasts >= _WHOLE * usual)
    opens_on_line = whole[0] or marks[0][0] > first
    return tuple(
        Lap(place + int(opens_on_line) if number is None else number, *bound, part, bool(is_whole))
        for place, ((_, number), bound, part, is_whole) in enumerate(
            zip(marks, bounds, parts, whole, strict=True)
        )
    )


def _within(spans: list[Span], start: float, end: float) -> tuple[Span, ...]:
    cut = ((round(max(opens, start), 3), round(min(closes, end), 3)) for opens, closes in spans)
    return tuple(span for span in cut if span[1] - span[0] >= _SHORTEST_SPAN)
