"""Finds a model's dampers, and the variables that a modder has given them."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jaxbeam.formula import Formula, apply, variables_of
from jaxbeam.jbeam import SECTIONS, Row, Vehicle, beam_type, rows_of, value_of

from ...study.schema import Selector
from ...study.selectors import select

SLOPES = ("beamDamp", "beamDampFast", "beamDampRebound", "beamDampReboundFast")
SPLITS = ("beamDampVelocitySplit", "beamDampVelocitySplitRebound")
_MOST_SETS = 50  # each costs a search of all beams
_NUDGE = 1e-6  # small enough to stay on one side of a comparison


@dataclass(frozen=True)
class Dampers:
    """Beams of one part that share one curve."""

    indices: list[int]
    part: str
    staged: bool  # BOUNDED, so that it can have four slopes
    values: dict[str, float]  # the slopes and splits in force
    selector: Selector | None  # None if only node pairs tell these beams from others

    def force(self, speed: float) -> float:
        """The size of the force (N) at a speed in m/s, bump positive."""
        slow, fast, split = (*SLOPES[:2], SPLITS[0]) if speed > 0 else (*SLOPES[2:], SPLITS[1])
        below = min(abs(speed), self.values[split])
        return self.values[slow] * below + self.values[fast] * (abs(speed) - below)


def find_dampers(vehicle: Vehicle) -> list[Dampers]:
    """Multi-stage dampers first, then beams that damp and have no spring; the strongest first in each."""
    sets: dict[tuple[str, bool, tuple[float, ...]], list[int]] = defaultdict(list)
    for index, row in enumerate(vehicle.beams):
        if row.wheel is None and is_damper(row) and any(curve := _curve(vehicle, row)[:4]):
            sets[row.part, beam_type(row) == "BOUNDED", (*curve, *_curve(vehicle, row)[4:])].append(index)
    ranked = sorted(sets.items(), key=lambda item: (not item[0][1], -item[0][2][0]))[:_MOST_SETS]
    return [
        Dampers(
            indices,
            part,
            staged,
            dict(zip((*SLOPES, *SPLITS), curve, strict=True)),
            selector_for(vehicle, indices),
        )
        for (part, staged, curve), indices in ranked
    ]


def selector_for(vehicle: Vehicle, indices: Sequence[int]) -> Selector | None:
    """A selector that matches exactly these beams."""
    rows = [vehicle.beams[index] for index in indices]
    return next((one for one in _candidates(rows) if select(vehicle, "beams", one) == list(indices)), None)


def is_damper(row: Row) -> bool:
    values, kind = row.values, beam_type(row)
    named = any(word in str(values.get("name", "")).lower() for word in ("damp", "shock"))
    staged = kind == "BOUNDED" and any(key in values for key in SLOPES[1:])
    return kind in ("NORMAL", "BOUNDED") and (named or staged or values.get("beamSpring") == 0)


def _curve(vehicle: Vehicle, row: Row) -> tuple[float, ...]:
    if beam_type(row) != "BOUNDED":
        return (*[float(value_of(vehicle, "beams", row, "beamDamp") or 0)] * 4, math.inf, math.inf)
    return tuple(float(value_of(vehicle, "beams", row, key) or 0) for key in (*SLOPES, *SPLITS))


def _candidates(rows: Sequence[Row]) -> Iterator[Selector]:
    names = list(dict.fromkeys(str(row.values.get("name") or "") for row in rows))
    if all(names):
        if len(names) > 1 and (prefix := os.path.commonprefix(names)):  # noqa: RUF071
            yield f"{prefix}*"
        yield names[0] if len(names) == 1 else names
    first = rows[0].values
    table: dict[str, Any] = (
        {"between": [first["id1"], first["id2"]]} if len(rows) == 1 else {"part": rows[0].part}
    )
    yield dict(table)
    table["beamType"] = beam_type(rows[0])
    yield dict(table)
    for key in ("beamSpring", *SPLITS, *SLOPES):
        if isinstance(first.get(key), float) and all(row.values.get(key) == first[key] for row in rows):
            narrowing = {key: float(first[key])}
            yield table | narrowing
    yield table | {
        key: float(first[key])
        for key in ("beamSpring", *SLOPES)
        if all(row.values.get(key) == first.get(key, "") for row in rows)
    }


def sliders_for(vehicle: Vehicle, values: Iterable[tuple[Sequence[int], str]]) -> list[str]:
    """Variables that between them move these keys of these beams, and nothing but damping."""
    uses = Counter[str]()
    unfit = {one.name for one in vehicle.variables.values() if one.minimum == one.maximum}
    for row in (row for section in SECTIONS for row in rows_of(vehicle, section)):
        for key, value in row.values.items():
            uses.update(variables_of(value))
            unfit.update(() if "damp" in key.lower() else variables_of(value))
    chosen: list[str] = []
    for value in (vehicle.beams[index].values.get(key) for indices, key in values for index in indices):
        if isinstance(value, Formula) and value.variables.isdisjoint(chosen):
            moving = [name for name in sorted(value.variables - unfit) if _is_moved(value, name)]
            # Of two variables in a product the data sees only one, so take the more specific.
            chosen += sorted(moving, key=uses.__getitem__)[:1]
    return chosen


def _is_moved(value: Formula, name: str) -> bool:
    """A switch between two numbers has no slope to follow. Only the first nudge can flip it."""
    return _nudged(value, name, _NUDGE) != _nudged(value, name, 2 * _NUDGE)


def _nudged(value: float, name: str, step: float) -> float:
    if not isinstance(value, Formula) or name not in value.variables:
        return float(value)
    if value.operation is None:
        return float(value) + step * (abs(float(value)) or 1.0)
    return apply(value.operation, *(_nudged(argument, name, step) for argument in value.arguments))
