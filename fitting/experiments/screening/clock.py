"""A logger's pace: samples or stamps that come in bursts, and readings that it repeats."""

import numpy as np
import scipy  # loads a subpackage on first use

from ...telemetry.noise import level_spacings

_DEGREE = 5
_MOST_CHANGE = 1.0  # mean square across a pause, over the variance: a sine turns by a sixth of a cycle
_FEWEST_READINGS = 20
_FEWEST_LEVELS = 10  # a channel with fewer is a switch
_SLOWEST = 1.1  # s between readings; a GPS may give only one a second
_REGULAR = 0.9  # the share of holds that must last a whole number of periods
_UNLIKE_COUNTS = 0.2  # the share of changes that must skip a count or turn back
_LARGEST_CHANGE = 0.25  # of the range; steps that are usually larger were meant as steps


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


def repeats(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Marks all but the first sample of each reading.

    A coarse sensor also repeats itself, but it goes on by single counts and at no fixed period.
    """
    marked = np.zeros(len(values), bool)
    changes = np.flatnonzero(np.diff(values)) + 1
    if not _FEWEST_READINGS <= len(changes) <= 0.55 * len(values):
        return marked
    lengths, jumps = np.diff(changes), np.diff(values[np.r_[0, changes]])
    shortest = np.quantile(lengths, 0.2, method="lower")
    period = lengths[(lengths > 0.5 * shortest) & (lengths <= 1.5 * shortest)].mean()
    periods = np.maximum(np.round(lengths / period), 1)
    regular = (lengths > 1) & (np.abs(lengths - periods * period) < max(1.0, 0.25 * period))
    spacings = level_spacings(values)
    if regular.mean() < _REGULAR or len(spacings) < _FEWEST_LEVELS - 1:
        return marked
    unlike_counts = (np.abs(jumps[1:]) > 1.5 * spacings.min()) | (jumps[1:] * jumps[:-1] < 0)
    if (
        unlike_counts.mean() < _UNLIKE_COUNTS
        or period * np.median(np.diff(times)) > _SLOWEST
        or np.median(np.abs(jumps)) > _LARGEST_CHANGE * np.ptp(values)
    ):
        return marked
    # A hold of several periods is as many readings that happen to agree.
    edges = np.r_[0, changes, len(values)]
    readings = np.r_[0, np.cumsum(np.maximum(np.round(np.diff(edges) / period), 1))]
    marked[:] = True
    marked[np.interp(np.arange(readings[-1]), readings, edges).round().astype(int)] = False
    return marked
