"""A damper's curve, and how it is shared between beams so that the wheel feels all of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxbeam.jbeam import Row, Vehicle, beam_type, value_of
from jaxbeam.physics import FRICTION_SPLIT

from ..strokes import BUMP_KEYS, REBOUND_KEYS

KEYS = (*BUMP_KEYS, *REBOUND_KEYS)  # each after the key that it falls back on
BRISK = 0.3  # m/s at the wheel: past most knees, so both slopes count where dampers are compared


@dataclass(frozen=True)
class Stroke:
    """One direction of a curve."""

    slow: float  # N·s/m
    fast: float
    split: float  # m/s

    def force(self, speed: float) -> float:
        below = min(speed, self.split)
        return self.slow * below + self.fast * (speed - below)


@dataclass(frozen=True)
class Curve:
    bump: Stroke
    rebound: Stroke

    @classmethod
    def from_keys(cls, values: Mapping[str, float]) -> "Curve":
        return cls(*(Stroke(*(values[key] for key in keys)) for keys in (BUMP_KEYS, REBOUND_KEYS)))

    @property
    def strokes(self) -> tuple[Stroke, Stroke]:
        return self.bump, self.rebound

    @property
    def forces(self) -> tuple[float, float]:
        return self.bump.force(BRISK), self.rebound.force(BRISK)

    @property
    def is_one_way(self) -> bool:
        return any(self.forces) and not all(self.forces)

    @property
    def is_dry_friction(self) -> bool:
        return any(self.forces) and all(
            not one.force(BRISK) or (one.split <= FRICTION_SPLIT and not one.fast) for one in self.strokes
        )

    def as_keys(self) -> dict[str, float]:
        return dict(zip(KEYS, (value for one in self.strokes for value in vars(one).values()), strict=True))

    def through(self, ratio: float) -> "Curve":
        """As felt at a lever's end, where the damper shortens by `ratio` per metre. Below 0 it lengthens."""
        strokes = self.strokes if ratio > 0 else self.strokes[::-1]
        return Curve(*(Stroke(s.slow * ratio**2, s.fast * ratio**2, s.split / abs(ratio)) for s in strokes))


def curve_of(vehicle: Vehicle, row: Row) -> Curve:
    """A beam's own. A slope that never acts, for want of a split, is given the value of the one that does."""
    values = {key: float(value_of(vehicle, "beams", row, key) or 0) for key in KEYS}
    if beam_type(row) != "BOUNDED":
        slope = 0.0 if beam_type(row) == "SUPPORT" else values["beamDamp"]  # a stop is slack until it is hit
        return Curve(*[Stroke(slope, slope, math.inf)] * 2)
    return Curve(
        *(
            Stroke(s.slow if s.split > 0 else s.fast, s.fast if s.split < math.inf else s.slow, s.split)
            for s in Curve.from_keys(values).strokes
        )
    )


def shared_out(whole: Curve, parts: Sequence[Curve]) -> list[Curve]:
    """Curves that add up to `whole`. Each keeps the share of each slope that it has among `parts`.

    So a bump beam stays a bump beam, and a beam for high speeds stays that.
    """
    columns = []
    for side, stroke in enumerate(whole.strokes):
        slow, fast = ([getattr(part.strokes[side], stage) for part in parts] for stage in ("slow", "fast"))
        either = [sum(part.forces) for part in parts]
        shares = zip(_shares(slow, fast, either), _shares(fast, slow, either), strict=True)
        columns.append(
            [Stroke(stroke.slow * one, stroke.fast * other, stroke.split) for one, other in shares]
        )
    return [Curve(*strokes) for strokes in zip(*columns, strict=True)]


def _shares(*choices: Sequence[float]) -> list[float]:
    """By the first weights that are not all 0."""
    weights = next((one for one in choices if sum(one) > 0), [1.0] * len(choices[0]))
    return [weight / sum(weights) for weight in weights]
