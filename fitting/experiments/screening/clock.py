"""Samples that come in bursts, or whose stamps do."""

import numpy as np
import scipy  # loads a subpackage on first use

_DEGREE = 5
_MOST_CHANGE = 1.0  # mean square across a pause, over the variance: a sine turns by a sixth of a cycle


def stamped_on_arrival(values: np.ndarray, pauses: np.ndarray) -> bool:
    """Whether a signal that clearly moves goes no further in a pause than from one sample to the next."""
    changes, burst = np.abs(np.diff(values)), max(round(len(pauses) / pauses.sum()), 8)
    within = changes[~pauses].mean()
    moves = np.abs(values[burst:] - values[:-burst]).mean() > 2 * within
    return bool(moves and changes[pauses].mean() < 1.3 * within)


def can_bridge(times: np.ndarray, values: np.ndarray, pauses: np.ndarray) -> bool:
    """Whether the longer pauses are short beside the signal's swings."""
    steps = np.diff(times)
    longer = pauses & (steps >= np.quantile(steps[pauses], 0.75))
    return bool(np.mean(np.diff(values)[longer] ** 2) <= _MOST_CHANGE * np.var(values))


def through_bursts(times: np.ndarray, values: np.ndarray, pauses: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """A least-squares spline at `grid`. Its knots are on the bursts, as many as cross-validation picks."""
    starts = np.r_[0, np.flatnonzero(pauses) + 1]
    centres = np.add.reduceat(times, starts) / np.diff(starts, append=len(times))
    best, least = None, np.inf
    for stride in 2 ** np.arange(int(np.log2(len(centres) / _DEGREE))):
        knots = np.r_[[times[0]] * (_DEGREE + 1), centres[3:-3:stride], [times[-1]] * (_DEGREE + 1)]
        curve = scipy.interpolate.make_lsq_spline(times, values, knots, _DEGREE)
        score = np.sum((curve(times) - values) ** 2) / (len(times) - len(curve.c)) ** 2
        if score >= least:
            break
        best, least = curve, score
    assert best is not None
    return best(grid)
