"""The stretches of a speed log that slow as a coast does: by a + b v^2, and all alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...experiments.rigs.rig import Series
from ...telemetry.noise import deviation, noise_of, runs_of

_BLOCK = 0.5  # s of samples that are averaged into one
_PAUSE = 10.0  # s without samples, in which anything may have happened
_MOVING = 0.03  # of the top speed
_SLOPE_NOISE = 0.02  # m/s^2 that smoothing aims at, a sixth of a car's rolling loss
_SMOOTHING = 2.0, 15.0  # s
_LEAST_SLOWING = 0.015  # m/s^2, below the best tyres' rolling loss
# A departure from the law, as a share of it, in m/s^2 and in deviations; it must pass all three.
_DOUBTFUL, _CLEAR = (0.25, 0.04, 3.0), (0.6, 0.1, 5.0)
_SHORTEST = 6.0  # s
_LEAST_FALL = 0.1  # of a stretch's first speed; over less, a coast can't be told from easing off
_KNOTS = 10  # pairs of which give the laws to try
_ALIKE = 0.25  # of the slowing: what wind and road change from one coast to the next
_BOTH_WAYS = 0.4  # m/s^2 between the two directions on a slope of 2%
_SUBSTANTIAL = 0.5  # of the most telling stretch's weight


@dataclass(frozen=True)
class Slowing:
    """A speed log in blocks, with its smoothed deceleration."""

    time: np.ndarray
    speed: np.ndarray
    rate: np.ndarray  # m/s^2, slowing positive
    noise: float  # of the rate
    reach: int  # blocks on either side that a rate is taken from

    def __getitem__(self, rows: slice) -> "Slowing":
        return replace(self, time=self.time[rows], speed=self.speed[rows], rate=self.rate[rows])

    @property
    def span(self) -> tuple[float, float]:
        return float(self.time[0]), float(self.time[-1])

    @property
    def weight(self) -> float:
        """How much it tells. Easing off loses little speed, and braking is soon over."""
        return float(np.ptp(self.time) * np.ptp(self.speed))

    def departs(self, law: np.ndarray, limits: tuple[float, float, float]) -> np.ndarray:
        share, least, deviations = limits
        return np.abs(self.rate - law) > np.maximum(share * law, max(least, deviations * self.noise))


def slowings(speed: Series, free: np.ndarray) -> Iterator[Slowing]:
    """One for each part of the log that is `free` and has no pause."""
    step = max(min(_BLOCK, np.ptp(speed.time) / 100), float(np.median(np.diff(speed.time))))
    moving = free & (speed.values > _MOVING * speed.values.max())
    noise = noise_of(_blocks(speed.time[moving], speed.values[moving], step)[1]) if moving.any() else 0.0
    seconds = np.clip((12 * step * (noise / _SLOPE_NOISE) ** 2) ** (1 / 3), *_SMOOTHING)
    reach = max(round(seconds / step / 2), 1)
    for start, end in zip(*runs_of(moving), strict=True):
        pauses = np.flatnonzero(np.diff(speed.time[start:end]) > max(_PAUSE, 3 * step)) + 1
        for rows in np.split(np.arange(start, end), pauses):
            time, values = _blocks(speed.time[rows], speed.values[rows], step)
            if len(time) > 2 * reach + 1:
                near, seen = (sliding_window_view(one, 2 * reach + 1) for one in (time, values))
                near = near - near.mean(1, keepdims=True)
                spread = (near**2).sum(1)
                rate = np.pad(-(near * seen).sum(1) / spread, reach, "edge")
                yield Slowing(time, values, rate, noise / np.sqrt(np.median(spread)), reach)


def _blocks(time: np.ndarray, values: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.diff(np.floor((time - time[0]) / step + 0.25), prepend=-1))
    counts = np.diff(starts, append=len(time))
    return np.add.reduceat(time, starts) / counts, np.add.reduceat(values, starts) / counts


def is_one_coast(part: Slowing) -> bool:
    """Whether nothing but a brief braking, which screening cuts out, clearly departs from one law."""
    law = _commonest_law(part)
    if law is None:
        return True
    step = np.median(np.diff(part.time))
    lag = max(round(_SHORTEST / step), 2 * part.reach)
    # Gusts and the road's undulation go on throughout, where a driver changes the slowing once.
    wander = deviation(np.diff((part.rate - law)[::lag])) / np.sqrt(2) if len(law) > 6 * lag else 0.0
    starts, ends = runs_of(replace(part, noise=max(part.noise, wander)).departs(law, _CLEAR))
    seconds, blur, middles = step * (ends - starts), 2 * part.reach * step, (starts + ends) // 2
    is_driven = part.rate[middles] < law[middles]
    return not (seconds > np.where(is_driven, max(blur + step, _SHORTEST / 2), blur + _SHORTEST)).any()


def steady_stretches(part: Slowing) -> list[Slowing]:
    """Each stretch that follows a law of its own, be it a coast's or a brake's."""
    gaining = part.rate < -max(_CLEAR[1], _CLEAR[2] * part.noise)
    waiting, found = [slice(*ends) for ends in zip(*runs_of(~gaining), strict=True)], []
    while waiting:
        rows = waiting.pop()
        leg = part[rows]
        if np.ptp(leg.time) < _SHORTEST or (law := _commonest_law(leg)) is None:
            continue
        follows = _following(leg, law)
        if not follows.any():
            continue
        for start, end in zip(*runs_of(follows), strict=True):
            # Smoothing blurs where a stretch ends, unless the part ends there too.
            first, last = rows.start + start, rows.start + end
            stretch = part[
                first + part.reach * (first > 0) : max(last - part.reach * (last < len(part.time)), 0)
            ]
            if len(stretch.time) > 3 and np.ptp(stretch.time) >= _SHORTEST:
                found += [stretch] * bool(stretch.speed[-1] < (1 - _LEAST_FALL) * stretch.speed[0])
        waiting += [slice(rows.start + a, rows.start + b) for a, b in zip(*runs_of(~follows), strict=True)]
    return sorted(found, key=lambda one: one.span)


def _commonest_law(leg: Slowing) -> np.ndarray | None:
    """At each block, the a + b v^2 that the most blocks follow closely. None if the leg hardly slows."""
    slows = np.flatnonzero(leg.rate > max(_LEAST_SLOWING, 2 * leg.noise))
    if len(slows) < 4:
        return None
    groups = np.array_split(slows, min(_KNOTS, len(slows)))
    square, rate = (np.array([np.median(one[rows]) for rows in groups]) for one in (leg.speed**2, leg.rate))
    one, other = np.triu_indices(len(groups), 1)
    apart = square[one] - square[other]
    by_air = np.maximum((rate[one] - rate[other]) / np.where(apart == 0, np.inf, apart), 0.0)
    laws = rate[one, None] + by_air[:, None] * (leg.speed**2 - square[one, None])
    # Half the usual tolerance, so that no law wins by passing between a coast and a braking.
    misses = np.abs(leg.rate - laws) / np.maximum(_DOUBTFUL[0] / 2 * laws, max(_LEAST_SLOWING, 2 * leg.noise))
    return laws[np.argmax(np.maximum(1 - misses[:, slows] ** 2, 0).sum(1))]


def _following(leg: Slowing, law: np.ndarray) -> np.ndarray:
    """A doubtful passage inside a coast is the road's undulation, unless it turns clear or lasts."""
    follows = ~leg.departs(law, _DOUBTFUL) & (law > _LEAST_SLOWING)
    clear = leg.departs(law, _CLEAR)
    for start, end in zip(*runs_of(~follows), strict=True):
        brief = leg.time[end - 1] - leg.time[start] < _SHORTEST
        follows[start:end] = start > 0 and end < len(follows) and brief and not clear[start:end].any()
    return follows


def shared_law(stretches: Sequence[Slowing]) -> tuple[float, float]:
    """a and b, from the law's integral, which is linear in them. A slope can put a below zero."""
    parts = []
    for one in stretches:
        by_air = np.cumsum(np.diff(one.time) * one.speed[1:] * one.speed[:-1])
        columns = np.column_stack([one.time, np.r_[0.0, by_air], -one.speed])
        parts.append(columns - columns.mean(0))  # each has its own start speed
    time, squares, lost = np.concatenate(parts).T
    drag = max(float(np.linalg.lstsq(np.column_stack([time, squares]), lost)[0][1]), 0.0)
    return float(time @ (lost - drag * squares) / (time @ time)), drag


def alike(stretches: Sequence[Slowing], both_ways: bool) -> list[Slowing]:
    """Those that slow as the gentlest of the most telling ones does, since brakes and gears only add."""
    most = max(one.weight for one in stretches)
    telling = [one for one in stretches if one.weight >= _SUBSTANTIAL * most]
    leader = shared_law([max(telling, key=lambda one: one.weight)])
    kept = [min(telling, key=lambda one: _excess(one, leader)[0])]
    slope = _BOTH_WAYS if both_ways else 0.0
    for _ in range(1 if both_ways else 2):  # the second time about the middle of the group
        law, before = shared_law(kept), kept
        kept = [
            one
            for one in stretches
            for excess, usual in [_excess(one, law)]
            if -_ALIKE * usual <= excess <= _ALIKE * usual + slope * (one.weight > 0.1 * most)
        ] or before
    return kept


def _excess(stretch: Slowing, law: tuple[float, float]) -> tuple[float, float]:
    """How much harder than the law it slows, and the law's own mean there."""
    usual = law[0] + law[1] * float(np.mean(stretch.speed**2))
    return float(stretch.rate.mean()) - usual, usual
