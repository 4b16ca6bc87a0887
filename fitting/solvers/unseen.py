"""What to do with values and directions that the data doesn't see from where the search has ended."""

import numpy as np

from .effort import WAKING
from .gauss_newton import Lane, Tolerance
from .identifiability import invert, silent_columns
from .search import Search, distinct
from .stages import Fit

_NEGLIGIBLE = 1e-3  # residual over signal
_NOISE_GAIN = 1.92  # in log-likelihood; what one free value stays below 95 times in 100
_CLEAR_GAIN = 7.0  # in log-likelihood; more than the best of many starts gains from noise alone
_TRIED_FOR_EACH = 30  # starts of idle values, for each that is followed downhill
_SAME_FIT = 0.01  # in log-likelihood: a seventh of a standard error
_STRIDE = 1.0  # scaled units along a valley before returning to its floor
_ARRIVED = 2e-3  # scaled units
_MOST_STRIDES = 8
_NEAR_ZERO = 1e-3  # of a value's start; it keeps the logarithm of a value at zero finite


def wake_idle_values(fit: Fit) -> None:
    """While the misfit is large, tries values with no effect elsewhere.

    No gradient leads such a value anywhere, as with a stall angle that starts beyond every angle logged.
    """
    search, count = fit.search, max(2, int(fit.effort.jacobians(WAKING)))
    for _ in range(len(fit.space)):
        if not fit.converged or fit.within(_NEGLIGIBLE) or not (idle := search.idle()).any():
            return
        point, best = search.leader()
        tried = search.evaluate(fit.starts.for_idle(point.scaled, idle, count))
        woken = [one for one in tried if best.excess < abs(one.value - best.value) < np.inf]
        lanes = fit.descend(distinct(woken, max(1, count // _TRIED_FOR_EACH))) if woken else []
        if best.value - search.leader()[1].value < _CLEAR_GAIN * best.excess * best.redundancy:
            search.lead_with(point)
            return
        fit.finish([*lanes, best])


def undo_lucky_moves(fit: Fit) -> None:
    """Puts back a value that had no effect at its start and has only found a dip in the noise since."""
    search, home, undone = fit.search, fit.home, False
    for index in np.flatnonzero(fit.idle_at_start & ~search.idle() & fit.converged):
        point, best = search.leader()
        scaled = np.where(np.arange(len(home)) == index, home, point.scaled)
        if point.scaled[index] != home[index] and search.guard.allows(scaled):
            there = search.likelihood(trial := search.linearizer.at(scaled))
            idle = there.curvature[index, index] < there.excess
            if idle and there.value - best.value < _NOISE_GAIN * best.excess:
                search.lead_with(trial)
                undone = True
    if undone:
        fit.finish([])


def return_idle_values(fit: Fit) -> None:
    """Puts values that have no effect back at their start, since the user's model will receive them."""
    search, home = fit.search, fit.home
    point, best = search.leader()
    silent = silent_columns(search.problem, point.columns.T)
    idle = np.flatnonzero((silent | search.idle()) & (point.scaled != home))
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


def slide_home(fit: Fit) -> None:
    """Follows the combinations of values that have no effect, to the equal fit that is nearest the start."""
    search = fit.search
    ceiling, share = search.leader()[1].value + _SAME_FIT * search.leader()[1].excess, 1.0
    for _ in range(_MOST_STRIDES if fit.converged else 0):
        move = share * _way_home(search, fit.home)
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
