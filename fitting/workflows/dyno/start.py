"""Starting values for a damper, from a search over both splits.

With the splits held, the force is linear in everything else. So every pair on a grid is solved exactly, and
the fit begins beside its best optimum instead of in whichever hollow is nearest to a guess.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .logs import DynoRun

_GRID = 20  # splits spaced by ratio, and as many again by the share of samples
_MOST_SAMPLES = 20_000
_SLOWEST_SPLIT = 1 / 2000  # of the top speed
_KNEE_EVIDENCE = 14.0  # in chi-square; noise alone gives a straight line this much about one time in 100
_SURE_KNEE = 0.01  # of the squared residual; a knee that explains as much stands, whatever misfit is left
_BLOCK = 32  # samples over which residuals may be alike
_CAUCHY_KNEE = 2.385 * 1.4826  # times the median miss


@dataclass(frozen=True)
class Side:
    """Bump or rebound. Speeds are m/s, and `split` is infinite where the data shows no knee."""

    slow: float
    fast: float
    split: float
    splits: tuple[float, float]  # the range in which samples lie on both sides of a split
    top: float


@dataclass(frozen=True)
class Curve:
    bump: Side
    rebound: Side
    gas_force: float
    gas_spring: float
    residuals: np.ndarray
    series_stiffness: float = np.inf
    seal_friction: float = 0.0
    seal_travel: float | None = None  # only where the friction is large enough to show it


def plain_curve(runs: Sequence[DynoRun], robust: bool) -> Curve:
    rate, tension = joined(runs, "rate"), joined(runs, "tension")
    return regress(rate, tension, np.zeros(len(rate)), robust)


def joined(runs: Sequence[DynoRun], key: str) -> np.ndarray:
    return np.concatenate([getattr(run, key) for run in runs])


def split_range(speeds: np.ndarray) -> tuple[float, float]:
    """Where one side's split can lie with samples on both sides of it."""
    present = np.unique(np.round(speeds[speeds > 0], 9))
    if len(present) < 2:
        return (0.0, 0.0)
    highest = min(present[-2], np.quantile(speeds[speeds > 0], 0.995))
    return float(min(max(present[0], _SLOWEST_SPLIT * present[-1]), highest)), float(highest)


def some_rows(count: int, most: int) -> np.ndarray:
    """Random rows, since every nth one could fall on the same phase of each stroke."""
    return np.random.default_rng(0).permutation(count)[:most]


def regress(rate: np.ndarray, tension: np.ndarray, travel: np.ndarray, robust: bool) -> Curve:
    ranges = [split_range(sign * rate) for sign in (-1, 1)]
    rows = some_rows(len(rate), _MOST_SAMPLES)
    centre, level = travel.mean(), tension.mean()
    speed, force, shift = rate[rows], tension[rows] - level, travel[rows] - centre
    weights = np.ones(len(rows))
    coarse = [_grid(sign * speed, *ends) for sign, ends in zip((-1, 1), ranges, strict=True)]
    on_coarse = _columns(speed, shift, coarse)
    splits, weighed = _best(on_coarse, force, weights, coarse, _KNEE_EVIDENCE)
    price = _knee_price(tension - level - _columns(rate, travel - centre, splits) @ weighed, len(rows))
    for _ in range(5 if robust else 0):
        splits, weighed = _best(on_coarse, force, weights, coarse, price)
        misses = force - _columns(speed, shift, splits) @ weighed
        weights = 1 / (1 + (misses / max(_CAUCHY_KNEE * np.median(np.abs(misses)), 1e-6 * force.std())) ** 2)
    grids = coarse
    for widen in (False, False, True, False, False):
        splits, weighed = _best(_columns(speed, shift, grids), force, weights, grids, price)
        grids = [_around(split[0], grid) for split, grid in zip(splits, grids, strict=True)]
        if widen:  # a rough split on a steep side may have misled the other
            grids = [np.union1d(*pair) for pair in zip(grids, coarse, strict=True)]
    residuals = tension - level - _columns(rate, travel - centre, splits) @ weighed
    sides = [
        Side(
            weighed[2 * index],
            weighed[2 * index + 1],
            splits[index][0],
            ranges[index],
            max((sign * rate).max(), 0.0),
        )
        for index, sign in enumerate((-1, 1))
    ]
    return Curve(sides[0], sides[1], -(level + weighed[4] - weighed[5] * centre), weighed[5], residuals)


def _knee_price(residuals: np.ndarray, used: int) -> float:
    """The chi-square that a knee must gain. Residuals that are alike in time feign more than white ones."""
    blocks = residuals[: len(residuals) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    alike = _BLOCK * blocks.mean(1).var() / blocks.var() if blocks.size and blocks.var() else 1.0
    return max(_KNEE_EVIDENCE, min(_KNEE_EVIDENCE * float(alike), _SURE_KNEE * used))


def _grid(speeds: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """Rising splits to try. The last is infinite, and stands for a straight line."""
    if highest <= 0:
        return np.array([np.inf])
    by_share = np.quantile(np.r_[speeds[speeds > 0], lowest], np.linspace(0, 1, _GRID))
    return np.unique([*np.clip([*np.geomspace(lowest, highest, _GRID), *by_share], lowest, highest), np.inf])


def _around(split: float, grid: np.ndarray) -> np.ndarray:
    if np.isinf(split):
        return grid
    place = int(np.searchsorted(grid, split))
    ends = grid[max(place - 2, 0)], grid[min(place + 2, len(grid) - 2)]
    return np.unique([*np.linspace(*ends, 13), split, np.inf])


def _columns(rate: np.ndarray, travel: np.ndarray, grids: Sequence[np.ndarray]) -> np.ndarray:
    """Tension per unit of: each bump split's slow and fast slope, the same for rebound, a level, a spring."""
    parts = []
    for sign, grid in zip((-1, 1), grids, strict=True):
        speed = np.maximum(sign * rate, 0.0)[:, None]
        slow = np.minimum(speed, grid)
        parts += [sign * slow, sign * (speed - slow)]
    return np.hstack([*parts, np.ones((len(rate), 1)), travel[:, None]])


def _best(
    columns: np.ndarray, force: np.ndarray, weights: np.ndarray, grids: Sequence[np.ndarray], price: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """The best pair of splits, and the six values that go with it. A knee has to earn its place."""
    bump, rebound = np.indices([len(grid) for grid in grids])
    first, second = len(grids[0]), len(grids[1])
    shared = [np.full_like(bump, columns.shape[1] - back) for back in (2, 1)]
    picks = np.stack([bump, bump + first, rebound + 2 * first, rebound + 2 * first + second, *shared], -1)
    weighted = columns * weights[:, None]
    gram, moments = (weighted.T @ columns)[picks[..., None], picks[..., None, :]], (weighted.T @ force)[picks]
    size = np.einsum("...ii->...i", gram)
    brakes = 1e-11 * size + (size == 0)
    for _ in range(3):  # holds at zero the slopes that come out negative
        values = np.linalg.solve(gram + brakes[..., None] * np.eye(6), moments[..., None])[..., 0]
        brakes = brakes + 1e9 * size * ((values < 0) & (np.arange(6) < 4))
    values[..., :4] = np.maximum(values[..., :4], 0.0)
    total = weights @ force**2
    squares = total + np.einsum(
        "...i,...i->...", values, np.einsum("...ij,...j->...i", gram, values) - 2 * moments
    )
    knees = np.isfinite(grids[0])[bump] * 1 + np.isfinite(grids[1])[rebound]
    # A handful of points is a curve read off a chart, where each one counts.
    price = min(price, 0.3 * len(force))
    scores = len(force) * np.log(np.maximum(squares, 0.0) + 1e-8 * total) + price * knees
    best = np.unravel_index(np.argmin(scores), scores.shape)
    return [grid[[index]] for grid, index in zip(grids, best, strict=True)], values[best]
