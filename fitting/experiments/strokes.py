"""What a damper's stroke can't show, and what its residual says, in the user's terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jaxbeam.formula import variables_of
from jaxbeam.jbeam import Row, Vehicle, value_of
from jaxbeam.physics import HUGE, BoundedParams

from .steady_speeds import as_driven

BUMP_KEYS = ("beamDamp", "beamDampFast", "beamDampVelocitySplit")
REBOUND_KEYS = ("beamDampRebound", "beamDampReboundFast", "beamDampVelocitySplitRebound")
_PAST_BOUND = (
    "beamLimitSpring", "beamLimitDamp", "beamLimitDampRebound", "boundZone",
    "beamLongBound", "beamShortBound", "longBoundRange", "shortBoundRange",
)  # fmt: skip
DAMPER_KEYS = (*BUMP_KEYS, *REBOUND_KEYS, *_PAST_BOUND)

_SPEED_BINS = 12
_LOOP_SHARE = 0.25  # of the residual's variance
_LOOP_SIZE = 0.01  # of the force's deviation


@dataclass(frozen=True)
class Stroke:
    """One BOUNDED beam through one run."""

    splits: tuple[float, float]  # m/s, in bump and in rebound
    owners: Mapping[str, frozenset[str]]  # the parameters that each key follows
    free_travel: tuple[float, float]  # m from the placed length to the long bound, and to the short one
    travel: np.ndarray  # m from the placed length
    rate: np.ndarray  # m/s, extension positive

    def unexcited_keys(self) -> dict[str, str]:
        """The keys that this motion never excites, with the reason."""
        idle: dict[str, str] = {}
        rate = as_driven(self.rate)
        sides = ("bump", BUMP_KEYS, -rate), ("rebound", REBOUND_KEYS, rate)
        for (side, keys, speeds), split in zip(sides, self.splits, strict=True):
            top = float(speeds.max())
            if top <= 0:
                idle |= {key: f"the damper never moves in {side}, so {key} has no effect" for key in keys}
            elif top <= split:
                seen = f"the fastest in {side} is {top:.3g} m/s"
                idle |= {
                    key: f"no sample is faster than the split, so {key} has no effect ({seen})"
                    for key in keys[1:]
                }
            elif speeds[speeds > 0].min() > split:
                why = f"no {side} sample is slower than the split, so only the force at the split is known"
                idle |= dict.fromkeys((keys[0], keys[2]), why)
        long, short = self.free_travel
        if -short < self.travel.min() and self.travel.max() < long:
            idle |= {key: f"the stroke never reaches a bound, so {key} has no effect" for key in _PAST_BOUND}
        return idle


def stroke_of(
    vehicle: Vehicle,
    beam: Row,
    bounded: BoundedParams,
    row: int,
    placed: float,
    travel: np.ndarray,
    rate: np.ndarray,
) -> Stroke:
    """`row` is the beam's place in `bounded`, which has the values that were simulated."""
    bump, rebound = (
        float(split[row]) if split[row] < HUGE else np.inf for split in (bounded.split, bounded.split_rebound)
    )
    long, short = (float(side[row]) for side in bounded.free_travel(placed))
    owners = {key: variables_of(value_of(vehicle, "beams", beam, key)) for key in DAMPER_KEYS}
    return Stroke((bump, rebound), owners, (long, short), travel, rate)


def unexcited_parameters(strokes: Sequence[Stroke]) -> dict[str, str]:
    """The parameters whose every key is idle, with the reason."""
    reasons: dict[str, list[str]] = defaultdict(list)
    for stroke in strokes:
        idle = stroke.unexcited_keys()
        for key, owners in stroke.owners.items():
            for name in owners:
                reasons[name].append(idle.get(key, ""))
    return {name: texts[0] for name, texts in reasons.items() if all(texts)}


def loop_size(measured: np.ndarray, simulated: np.ndarray, rate: np.ndarray) -> float:
    """The RMS part of the residual by which speeding up and slowing down differ at one speed; 0 if slight."""
    if len(rate) < 20 * _SPEED_BINS or not np.ptp(simulated):
        return 0.0
    residual = measured - np.polyval(
        np.polyfit(simulated - simulated.mean(), measured, 1), simulated - simulated.mean()
    )
    residual = np.clip(residual, *np.quantile(residual, [0.01, 0.99]))
    turn = np.sign(np.gradient(rate))
    bins = np.argsort(np.argsort(rate)) * _SPEED_BINS // len(rate)
    loop = 0.0
    for index in range(_SPEED_BINS):
        side = turn[bins == index] - turn[bins == index].mean()
        loop += (side @ residual[bins == index]) ** 2 / max(side @ side, 1.0) / len(rate)
    clear = loop > _LOOP_SHARE * residual.var() and loop > (_LOOP_SIZE * measured.std()) ** 2
    return float(np.sqrt(loop)) if clear else 0.0
