"""Starting values for a damper with hysteresis.

Its force can turn at a reversal in two ways, and each is a hollow of its own for the fit: steep slow slopes
behind a stiff spring, or seal friction beside a soft one. Both are estimated, and the closer one is taken.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from ...experiments.rigs.dyno.motion import from_displacement
from ...experiments.rigs.rig import Series
from .logs import DynoRun
from .start import Curve, Side, joined, regress, some_rows, split_range

_SEARCH_SAMPLES = 4000
_SEAL_TRAVELS = (1.25e-5, 2.5e-5, 5e-5, 1e-4, 2e-4, 4e-4)  # m


def fuller_curve(runs: Sequence[DynoRun], robust: bool) -> Curve:
    logged = [run for run in runs if not run.experiment.table]
    curves = chain([_with_knees(logged, robust)], _with_friction(logged))
    return min(curves, key=lambda curve: np.abs(curve.residuals).mean())


def _with_knees(runs: Sequence[DynoRun], robust: bool) -> Curve:
    """For each series stiffness, the logged force says how much of the speed went into that spring."""
    rate, tension, travel = (joined(runs, key) for key in ("rate", "tension", "travel"))
    loading = np.concatenate([from_displacement(Series(run.time, run.tension))[1].values for run in runs])
    few = some_rows(len(rate), _SEARCH_SAMPLES)

    def miss(stiffness: float) -> float:
        curve = regress((rate - loading / stiffness)[few], tension[few], travel[few], robust=False)
        return float(np.abs(curve.residuals).mean())

    stiffness = min(tension.std() / max(travel.std(), 1e-6) * np.geomspace(2, 2000, 13), key=miss)
    curve = regress(rate - loading / stiffness, tension, travel, robust)
    return replace(curve, series_stiffness=float(stiffness), seal_friction=0.02 * float(tension.std()))


def _with_friction(runs: Sequence[DynoRun]) -> Iterator[Curve]:
    """A damper with no knees behind a spring is close to a first-order lag, and then the rest is linear."""
    rate, tension, travel = (joined(runs, key) for key in ("rate", "tension", "travel"))
    moves = [np.diff(run.travel, prepend=run.travel[0]) for run in runs]
    seals = {
        turn: np.concatenate([_following(np.sign(move), np.abs(move) / turn) for move in moves])
        for turn in _SEAL_TRAVELS
    }
    for lag in travel.std() / rate.std() * np.geomspace(0.01, 1, 9):
        own = np.concatenate([_following(run.rate, np.diff(run.time, prepend=-np.inf) / lag) for run in runs])
        for turn, seal in seals.items():
            basis = np.stack([np.minimum(own, 0), np.maximum(own, 0), seal, travel, np.ones(len(rate))], 1)
            bump, rebound, friction, spring, level = values = np.linalg.lstsq(basis, tension)[0]
            if min(bump, rebound, friction) > 0:
                sides = _slight_knee(-own, bump), _slight_knee(own, rebound)
                stiffness = (bump + rebound) / 2 / lag
                yield Curve(*sides, -level, spring, tension - basis @ values, stiffness, friction, turn)


def _slight_knee(speeds: np.ndarray, slope: float) -> Side:
    """With equal slopes the split would have no gradient to follow."""
    lowest, highest = split_range(speeds)
    split = (lowest + highest) / 2 or np.inf
    return Side(1.05 * slope, 0.95 * slope, split, (lowest, highest), max(float(speeds.max()), 0.0))


def _following(target: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A first-order lag of `target`, where each sample lasts `lengths` time constants."""
    steps = zip(target.tolist(), np.exp(-lengths).tolist(), strict=True)
    states = accumulate(steps, lambda state, step: step[0] + step[1] * (state - step[0]), initial=0.0)
    return np.fromiter(states, float)[1:]
