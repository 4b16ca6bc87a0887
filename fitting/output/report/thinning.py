"""Chooses the samples to draw, so that a long log looks the same and keeps every peak."""

import numpy as np


def envelope(y: np.ndarray, limit: int) -> np.ndarray:
    """Rising indices, about `limit` at most: both ends, and the lowest and highest of each short run.

    A run that holds NaN keeps one, so that the line still breaks at a gap.
    """
    if len(y) <= limit:
        return np.arange(len(y))
    width = -(-2 * len(y) // limit)
    runs = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    missing = np.isnan(runs)
    starts = width * np.arange(len(runs))
    chosen = [
        starts + np.where(missing, np.inf, runs).argmin(axis=1),
        starts + np.where(missing, -np.inf, runs).argmax(axis=1),
        (starts + missing.argmax(axis=1))[missing.any(axis=1)],
        np.array([0, len(y) - 1]),
    ]
    return np.unique(np.minimum(np.concatenate(chosen), len(y) - 1))


def cloud(x: np.ndarray, y: np.ndarray, limit: int) -> np.ndarray:
    """Rising indices, about `limit` at most, for dots.

    Half or more are a random draw, which shows where the samples are dense. The rest are the extremes and one
    from each occupied cell of a grid, which keep the outliers.
    """
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(known) <= limit:
        return known
    x, y = x[known], y[known]
    side = 512
    column, row = (((v - v.min()) * ((side - 1) / (np.ptp(v) or 1.0))).astype(np.int32) for v in (x, y))
    grid = np.full((side, side), -1)
    grid[column, row] = np.arange(len(known))
    while np.count_nonzero(grid >= 0) > limit // 2:
        side //= 2
        grid = grid.reshape(side, 2, side, 2).max(axis=(1, 3))
    extremes = np.array([x.argmin(), x.argmax(), y.argmin(), y.argmax()])
    drawn = np.random.default_rng(0).choice(len(known), limit - np.count_nonzero(grid >= 0), replace=False)
    return known[np.unique(np.concatenate([grid[grid >= 0], extremes, drawn]))]
