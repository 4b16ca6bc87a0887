"""Finds the variables that a modder has given a model's dampers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from jaxbeam.formula import Formula, apply, variables_of
from jaxbeam.jbeam import SECTIONS, Vehicle, rows_of

_NUDGE = 1e-6  # small enough to stay on one side of a comparison


def sliders_for(vehicle: Vehicle, values: Iterable[tuple[Sequence[int], str]]) -> list[str]:
    """Variables that between them move these keys of these beams, and nothing but damping."""
    uses, unfit = (
        Counter[str](),
        {one.name for one in vehicle.variables.values() if one.minimum == one.maximum},
    )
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
