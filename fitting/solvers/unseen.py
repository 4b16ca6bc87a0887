"""What to do with values and directions that the data doesn't see from where the search has ended."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .gauss_newton import Lane, Tolerance
from .identifiability import invert, silent_columns

if TYPE_CHECKING:
    from .search import Search
    from .space import Space

# Scaled units, the most telling first: a threshold that is never reached usually has to come down.
_RUNGS = np.array([-1.0, 1.0, -2.0, -0.5, 2.0, -0.2, 0.5, -4.0, 4.0, 0.2])
_SAME_FIT = 0.01  # in log-likelihood: a seventh of a standard error
_STRIDE = 1.0  # scaled units along a valley before returning to its floor
_ARRIVED = 2e-3  # scaled units
_MOST_STRIDES = 8
_NEAR_ZERO = 1e-3  # of a value's start; it keeps the logarithm of a value at zero finite


def without_effect(search: Search) -> np.ndarray:
    """The values of which a whole scaled unit changes the best fit by less than a standard error."""
    best = search.leader()[1]
    return (np.diag(best.curvature) < best.excess) & ~search.space.direct


def other_starts(space: Space, centre: np.ndarray, idle: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` points that differ from the centre in its idle values: all at once, then one at a time."""
    groups = [idle, *(np.eye(len(space), dtype=bool)[idle] if idle.sum() > 1 else ())]
    low, high = space.scaled_lower, space.scaled_upper
    bounded = np.isfinite(low) & np.isfinite(high)
    moved = [centre + rung for rung in _RUNGS]
    for share in (0.5, 0.25, 0.75):
        across = (1 - share) * np.where(bounded, low, centre) + share * np.where(bounded, high, centre)
        moved.append(across)
    points = [space.clip(np.where(group, place, centre)) for group in groups for place in moved]
    apart = {point.tobytes(): point for point in points if not np.allclose(point, centre)}
    return np.array(list(apart.values())[:most]).reshape(-1, len(space)).T


def return_idle_values(search: Search, home: np.ndarray) -> None:
    """Puts values that have no effect back at their start, since the user's model will receive them."""
    point, best = search.leader()
    silent = silent_columns(search.problem, point.columns.T)
    idle = np.flatnonzero((silent | without_effect(search)) & (point.scaled != home))
    for chosen in [idle, *idle[:, None]] if len(idle) > 1 else idle[:, None]:
        scaled = point.scaled.copy()
        scaled[chosen] = home[chosen]
        if (scaled != point.scaled).any() and search.guard.allows(scaled):
            trial = search.linearizer.at(scaled)
            if search.likelihood(trial).value < best.value + _SAME_FIT:
                point, best = trial, search.lead_with(trial)


def _way_home(search: Search, home: np.ndarray) -> np.ndarray:
    """The move within the unseen directions that leaves the values nearest their starts, by ratio."""
    space, (point, best) = search.space, search.leader()
    valley = invert(best.curvature, silent_columns(search.problem, point.columns.T)).valley
    values, starts = space.to_values(point.scaled), space.to_values(home)
    floor = np.where(space.logarithmic, _NEAR_ZERO * starts, 1.0)
    sizes, wanted = (np.where(space.logarithmic, one + floor, 1.0) for one in (values, starts))
    away = np.where(space.logarithmic, np.log(wanted / sizes), home - point.scaled)
    by_ratio = np.where(space.logarithmic, space.derivatives(point.scaled) / sizes, 1.0)
    # A sensor's offset, gain and delay are not written to the model, so they give way first.
    weights = np.where(space.direct, 0.01, 1.0)
    move = valley @ np.linalg.lstsq((weights * by_ratio)[:, None] * valley, weights * away, rcond=None)[0]
    walls = np.where(move > 0, space.scaled_upper, space.scaled_lower) - point.scaled
    room = np.divide(walls, move, out=np.ones_like(move), where=np.abs(move) > _ARRIVED)
    return move * min(1.0, room.min(), _STRIDE / max(np.abs(move).max(), _ARRIVED))


def slide_home(search: Search, home: np.ndarray) -> None:
    """Follows the combinations of values that have no effect, to the equal fit that is nearest the start."""
    ceiling, share = search.leader()[1].value + _SAME_FIT * search.leader()[1].excess, 1.0
    for _ in range(_MOST_STRIDES):
        move = share * _way_home(search, home)
        if np.abs(move).max() <= _ARRIVED:
            return
        point = search.linearizer.at(search.space.clip(search.leader()[0].scaled + move))
        lane = Lane(search.space, search.likelihood(point))
        for _ in range(6):  # a valley bends, so a straight stride leaves its floor
            if lane.here.value <= ceiling or (step := lane.propose(Tolerance(1e-4, 1e-9))) is None:
                break
            trial = search.linearizer.at(step)
            lane.consider(found := search.likelihood(trial))
            point = trial if lane.here is found else point
        if lane.here.value <= ceiling and search.guard.allows(point.scaled):
            search.lead_with(point)
        elif (share := share / 3) < 0.1:
            return
