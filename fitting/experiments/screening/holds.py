"""Readings that a logger repeats because it writes faster than its sensor measures."""

import numpy as np

from ...telemetry.noise import level_spacings

_FEWEST_READINGS = 20
_FEWEST_LEVELS = 10  # a channel with fewer is a switch
_SLOWEST = 1.1  # s between readings; a GPS may give only one a second
_REGULAR = 0.9  # the share of holds that must last a whole number of periods
_UNLIKE_COUNTS = 0.2  # the share of changes that must skip a count or turn back
_LARGEST_CHANGE = 0.25  # of the range; steps that are usually larger were meant as steps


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
