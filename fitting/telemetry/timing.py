"""Time stamps: their repeats, their gaps, and a channel's samples along them."""

from dataclasses import dataclass

import numpy as np

_GAP_STEPS = 2.5  # a gap is two or more lost samples in a row
_FEWEST_BURSTS = 12
_LONGEST_BURST = 64  # samples; a longer stretch can be used on its own
_MOST_STRAYS = 5  # at either end
_TORN_STEPS = 3  # a stamp that lost or gained a digit is further off than rows that changed places
_FEWEST_VALID = 20  # samples, to establish the log's rate


@dataclass(frozen=True)
class Series:
    """One channel in SI units, without its missing samples."""

    label: str
    times: np.ndarray  # s after the log's first sample, strictly rising
    values: np.ndarray
    gaps: np.ndarray  # (gaps, 2): the times of the samples on either side

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Whether each time lies within the samples and outside every gap."""
        times, slack = np.asarray(times), 1e-9
        edges = np.concatenate([self.times[:1], self.gaps.ravel(), self.times[-1:]])
        stretch = np.searchsorted(edges[::2], times + slack, side="right") - 1
        return (stretch >= 0) & (times - slack <= edges[1::2][stretch])


def find_gaps(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times)
    if (pauses := burst_pauses(times)).any():
        before = np.flatnonzero(steps > _GAP_STEPS * np.quantile(steps[pauses], 0.9, method="lower"))
    elif len(steps) and steps.max() > 2 * steps.min():
        # The second term keeps the long steps of an unevenly paced log from counting as gaps.
        usual, long = np.quantile(steps, [0.5, 0.9], method="lower")
        before = np.flatnonzero(steps > max(_GAP_STEPS * usual, 2 * min(long, 2 * usual)))
    else:
        return np.empty((0, 2))
    return np.column_stack([times[before], times[before + 1]])


def span_without_strays(times: np.ndarray) -> tuple[float, float]:
    """The first and last stamp, without the few that lie further from the rest than the rest lasts."""
    if len(times) < _FEWEST_VALID + 2 * _MOST_STRAYS:
        return float(times[0]), float(times[-1])
    steps, lasts = np.diff(times), times[-1 - _MOST_STRAYS] - times[_MOST_STRAYS]
    early = np.flatnonzero(steps[:_MOST_STRAYS] > lasts)
    late = np.flatnonzero(steps[::-1][:_MOST_STRAYS] > lasts)
    return float(times[early.max(initial=-1) + 1]), float(times[-2 - late.max(initial=-1)])


def torn_stamps(times: np.ndarray) -> np.ndarray:
    """Marks each stamp that is far out of order while those around it are in order."""
    steps = np.diff(times)
    if len(times) < _FEWEST_VALID or not (steps > 0).any():
        return np.zeros(len(times), bool)
    far = _TORN_STEPS * np.median(steps[steps > 0])
    before, after = np.r_[-np.inf, times[:-1]], np.r_[times[1:], np.inf]
    is_out = (before <= after) & ((times < before - far) | (times > after + far))
    # Beside a torn stamp the file's first or last looks out of order too.
    is_out[[0, -1]] &= ~is_out[[1, -2]]
    return is_out


def out_of_order(times: np.ndarray) -> np.ndarray:
    """Marks the stamps that are missing, torn, or earlier than one before them."""
    rows = np.flatnonzero(np.isfinite(times))
    sound = times.copy()
    sound[rows[torn_stamps(times[rows])]] = np.nan
    return ~(sound >= np.fmax.accumulate(sound))


def burst_pauses(times: np.ndarray) -> np.ndarray:
    """Marks the steps between bursts, in a log whose pauses are many and take up much of its time."""
    steps = np.diff(times)
    if len(steps) > _FEWEST_BURSTS and steps.max() > 4 * steps.min():
        pauses = steps > 4 * np.quantile(steps, 0.4)
        many = pauses.sum() >= max(_FEWEST_BURSTS, len(steps) / _LONGEST_BURST)
        if many and np.median(steps[pauses]) * pauses.sum() > 0.5 * steps[~pauses].sum():
            return pauses
    return np.zeros(len(steps), bool)


def merge_repeats(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the samples that share a time stamp."""
    if (times[1:] > times[:-1]).all():
        return times, values
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf))
    return times[starts], np.add.reduceat(values, starts) / np.diff(starts, append=len(times))


def spread_repeats(times: np.ndarray) -> np.ndarray:
    """Times for samples taken faster than their clock ticks, evenly paced between the gaps."""
    ticks = np.flatnonzero(np.diff(times, prepend=-np.inf))
    tick = np.median(np.diff(times[ticks]))
    step = tick / np.mean(np.diff(ticks)[len(ticks) > 2 :])
    pieces = []
    for piece in np.split(times, np.flatnonzero(np.diff(times) > 1.5 * tick) + 1):
        rows = np.arange(len(piece))
        starts = np.flatnonzero(np.diff(piece)) + 1
        if len(starts) < 2:
            pieces.append(piece[0] + rows * min(step, (piece[-1] - piece[0] + tick) / len(piece)))
            continue
        line = np.polyval(np.polyfit(starts, piece[starts], 1), rows)
        if np.abs(line - piece)[starts].max() > tick:  # the pace varies, so follow the ticks
            outside = np.minimum(rows - starts[0], 0) + np.maximum(rows - starts[-1], 0)
            line = np.interp(rows, starts, piece[starts]) + step * outside
        pieces.append(line)
    return np.maximum.accumulate(np.concatenate(pieces))


def within(times: np.ndarray, opens: float, closes: float) -> np.ndarray:
    slack = 1e-9  # s, so that a sample on the window's edge is inside it
    return (times >= opens - slack) & (times <= closes + slack)
