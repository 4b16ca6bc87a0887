"""Which of a car's values a lap log is asked for."""

from collections.abc import Iterator, Sequence
from math import isfinite

from jaxbeam.analysis import Suspension
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle, beam_type, value_of

from ...experiments.dampers.finding import SLOPES, SPLITS, find_dampers, selector_for
from ...experiments.dampers.linkage import Beam, Linkage, named, read_selector
from ...experiments.rigs.lap.downforce import AREAS
from ...experiments.rigs.lap.driving import AXLES
from ...messages import Messages
from ...study.schema import Parameter, Selector
from ...study.selectors import select

_SPLIT_BOUNDS, _USUAL_SPLIT = (0.015, 0.5), 0.1  # m/s at the damper
_SLIDERS = ("$downforce_F", "$downforce_R")  # as `jaxbeam car` names them
_LIFT_REACH = 100.0  # times the start, either way, since a body may as well lift


def damper_parameters(vehicle: Vehicle, standing: Suspension, messages: Messages) -> Iterator[Parameter]:
    linkage, found = Linkage(vehicle, standing), [i for one in find_dampers(vehicle) for i in one.indices]
    dampers = linkage.dampers(found, Messages()) if found else []
    for axle in AXLES:
        own = [
            damper for damper in dampers if damper[0].corner in (f"{axle[0].upper()}{side}" for side in "LR")
        ]
        if not own:
            raise InputError(
                f"The car has no damper at its {axle} wheels. jaxbeam inspect lists a model's dampers, and "
                "jaxbeam car makes a car that has them."
            )
        beams = [beam for damper in own for beam in damper]
        messages.note(f"The {axle} dampers are {named(beams)}.")
        yield from _axle_parameters(vehicle, axle, beams, messages)


def _axle_parameters(
    vehicle: Vehicle, axle: str, beams: Sequence[Beam], messages: Messages
) -> Iterator[Parameter]:
    """Beams that differ keep their ratios, so a bump beam stays a bump beam."""
    rows, selector = [vehicle.beams[beam.index] for beam in beams], _selector(vehicle, beams)
    staged = [row for row in rows if beam_type(row) == "BOUNDED"]

    def present(key: str) -> set[float]:
        return {
            float(value_of(vehicle, "beams", row, key) or 0) for row in (rows if key == SLOPES[0] else staged)
        }

    splits = present(SPLITS[0])
    has_knee = len(splits) == 1 or any(map(isfinite, splits))
    if not staged:
        messages.note(f"The {axle} dampers are not BOUNDED beams, so they have one slope and not four.")
    for key in SLOPES if has_knee else SLOPES[::2]:
        if any(values := present(key)):
            if len(values) > 1:
                messages.note(f'"{axle} {key}" is a factor on the values that these beams have now.')
            yield Parameter(name=f"{axle} {key}", key=key, beams=selector, scale=len(values) > 1)
    for key in SPLITS:
        if len(values := present(key)) == 1 and (
            key == SPLITS[0] or any(key in row.values for row in staged)
        ):
            (split,) = values
            start = None if isfinite(split) and split > 0 else _USUAL_SPLIT
            bounds = min(_SPLIT_BOUNDS[0], (start or split) / 2), max(_SPLIT_BOUNDS[1], 2 * (start or split))
            yield Parameter(name=f"{axle} {key}", key=key, beams=selector, start=start, bounds=bounds)


def with_rebound_splits(parameters: Sequence[Parameter], axles: Sequence[str]) -> list[Parameter]:
    found, taken = [], {one.name for one in parameters}
    for one in parameters:
        found.append(one)
        name = f"{one.name}Rebound"
        if one.key == SPLITS[0] and one.name.split()[0] in axles and name not in taken:
            found.append(one.model_copy(update={"name": name, "key": SPLITS[1]}))
    return found


def _selector(vehicle: Vehicle, beams: Sequence[Beam]) -> Selector:
    indices = sorted(beam.index for beam in beams)
    if (usual := selector_for(vehicle, indices)) is not None:
        return usual
    rows = [vehicle.beams[index] for index in indices]
    table: dict[str, object] = {
        "between": [sorted({row.values[end] for row in rows}) for end in ("id1", "id2")]
    }
    for key in ("", "part", "beamType", "beamSpring", *SLOPES):
        values = [{"part": row.part, **row.values, "beamType": beam_type(row)}.get(key) for row in rows]
        if None not in values:
            table[key] = sorted({one if isinstance(one, str) else float(one or 0) for one in values}, key=str)
        if select(vehicle, "beams", table) == indices:
            return table
    raise InputError(f'No selector tells the dampers {named(beams)} from other beams. Give them a "name".')


def downforce_parameters(vehicle: Vehicle, wings: Sequence[str], messages: Messages) -> Iterator[Parameter]:
    if not wings and vehicle.variables.keys() >= set(_SLIDERS):
        yield from (
            Parameter(name=f"{axle} downforce", variable=name)
            for axle, name in zip(AXLES, _SLIDERS, strict=True)
        )
    elif not wings:
        messages.note(
            "Downforce is measured, but not written into the car. To write it, name the triangles of each "
            "axle's wing: --wings FRONT REAR."
        )
        yield from (Parameter(name=key, key=key) for key in AREAS)
    for axle, selector in zip(AXLES, map(read_selector, wings), strict=False):
        rows = [vehicle.triangles[index] for index in select(vehicle, "triangles", selector)]
        lifts = {float(value_of(vehicle, "triangles", row, "liftCoef") or 0) for row in rows}
        reach = _LIFT_REACH * (1.0 if len(lifts) > 1 else max(*map(abs, lifts), 100.0))
        yield Parameter(
            name=f"{axle} liftCoef",
            key="liftCoef",
            triangles=selector,
            scale=len(lifts) > 1,
            bounds=(-reach, reach),
        )
