"""The fitted values to try, and the 95% interval of a figure from what it is at those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...result import Estimate
from ...solvers.space import Space, Unknown

_Z = 1.959964  # standard deviations to each end of an interval
_OPEN_FACTOR = 4.0  # how far a value is tried on a side where the data sets no limit
_RETRIES = 3  # at half the distance each time, for a run that blows up
_DRAWS = 40_000  # which place an end to about 1% of the width
# A value with no limit matters if moving it that far changes a figure by this share of the figure's size.
_MATTERS = 0.02


@dataclass(frozen=True)
class Spread:
    """Of one figure, about its value at the fit."""

    below: float  # infinite on a side that a value with no limit can move it to
    above: float
    largest: int | None  # the fitted value that contributes most
    unlimited: list[int]  # those with no limit that matter, the largest effect first


class Probes:
    """Two sets of values for each fitted one.

    For values with an interval, they are at the ends of the axes of their joint 95% region, so that values
    that trade off are moved together. Any other value goes alone to its limit, or far where it has none.
    """

    def __init__(self, estimates: Sequence[Estimate], correlation: np.ndarray) -> None:
        bounds = [one.bounds or (-np.inf, np.inf) for one in estimates]
        self._space = space = Space(
            [Unknown("", one.start or 0.0, *ends) for one, ends in zip(estimates, bounds, strict=True)]
        )
        self._values = np.array([one.value for one in estimates])
        self._centre = space.to_scaled(self._values)
        ends = np.array([_limits(one) for one in estimates])
        self._open = np.isinf(ends)  # (values, low and high)
        self._limited = ~self._open.any(axis=1)
        sides = np.abs(
            space.to_scaled(np.where(self._open, self._values[:, None], ends)) - self._centre[:, None]
        )
        self._sides = np.where(self._open, np.log(_OPEN_FACTOR), sides)
        known = np.outer(self._limited, self._limited) & np.isfinite(correlation)
        self._correlation = np.where(known, correlation, np.eye(len(estimates)))
        sizes, axes = np.linalg.eigh(self._correlation)
        self._root = (axes * np.sqrt(np.maximum(sizes, 0.0))) @ axes.T

    def effects(self, figures: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """How `figures`, (..., lanes) of values (values, lanes), change: (..., low and high, values)."""
        steps = np.hstack([-self._root, self._root])
        steps = steps * np.where(steps < 0, self._sides[:, :1], self._sides[:, 1:])

        def changes(lanes: np.ndarray) -> np.ndarray:
            tried = self._space.to_values(self._centre[:, None] + lanes)
            tried = np.where(np.abs(lanes) > 1e-12, tried, self._values[:, None])
            found = figures(np.column_stack([self._values, tried]))
            return found[..., 1:] - found[..., :1]

        effects = changes(steps)
        for share in 0.5 ** np.arange(1, _RETRIES + 1):
            if (failed := ~np.isfinite(effects).reshape(-1, steps.shape[1]).all(axis=0)).any():
                effects[..., failed] = changes(share * steps[:, failed]) / share
        return effects.reshape(*effects.shape[:-1], 2, -1)

    def spread(self, effects: np.ndarray, size: float) -> Spread:
        """`effects` are one figure's. A change matters in relation to `size`."""
        failed = ~np.isfinite(effects)
        effects = np.where(failed, 0.0, effects)
        reach = np.abs(effects).max(axis=0)
        loose = failed | (self._open.T & (np.abs(effects) > _MATTERS * size))
        # With no limit either way, it tells nothing which way the figure happened to move.
        lost = (failed.any(axis=0) | (loose.any(axis=0) & self._open.all(axis=1))).any()
        below, above = _percentiles(*effects[:, self._limited])
        others = effects[:, ~self._limited]  # these have no distribution, so their worst cases add up
        below += np.maximum(-others, 0.0).max(axis=0).sum()
        above += np.maximum(others, 0.0).max(axis=0).sum()
        unlimited = sorted(np.flatnonzero(loose.any(axis=0)).tolist(), key=lambda index: -reach[index])
        along = (effects[1] - effects[0]) / 2
        slopes = np.linalg.pinv(self._root, 1e-4, hermitian=True) @ along
        shares = slopes * (self._root @ along) + effects.mean(axis=0) ** 2
        return Spread(
            np.inf if lost or (effects[loose] < 0).any() else float(below),
            np.inf if lost or (effects[loose] > 0).any() else float(above),
            unlimited[0] if unlimited else int(np.argmax(shares)) if reach.any() else None,
            unlimited,
        )


def _limits(estimate: Estimate) -> tuple[float, float]:
    """What the data allows. The bound that an undetermined value runs to is the user's, not the data's."""
    if estimate.interval is None:
        return -np.inf, np.inf
    low, high = estimate.interval
    if estimate.status == "not_determined" and estimate.bounds:
        return -np.inf if low <= estimate.bounds[0] else low, np.inf if high >= estimate.bounds[1] else high
    return low, high


def _percentiles(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Of the sum of a parabola along each axis: near its optimum, a figure is far from linear."""
    slope, bend = np.linalg.norm(high - low) / (2 * _Z), (high + low) / (2 * _Z**2)
    generator, changes = np.random.default_rng(0), np.zeros(_DRAWS)
    if np.abs(bend).sum() <= 1e-3 * slope:
        return float(_Z * slope), float(_Z * slope)
    for linear, square in zip((high - low) / (2 * _Z), bend, strict=True):
        draws = generator.standard_normal(_DRAWS)
        changes += draws * (linear + square * draws)
    ends = np.quantile(changes, [0.025, 0.975])
    return max(-float(ends[0]), 0.0), max(float(ends[1]), 0.0)
