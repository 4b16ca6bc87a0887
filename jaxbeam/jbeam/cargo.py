"""Cargo: the keys of a beam that follow the load of its `cargoGroup`."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real

from ..errors import InputError
from ..suggestions import suggest
from .expressions import TooComplexError, evaluate
from .lua_library import LuaError, number
from .schema import CARGO_FUNCTIONS
from .values import applies
from .vehicle import Row, Vehicle


def _group(row: Row) -> str:
    return name if isinstance(name := row.values.get("cargoGroup"), str) else ""


def set_by_cargo(row: Row, groups: Collection[str]) -> list[str]:
    """The keys of a beam that give way to their functions when these groups have a load."""
    if _group(row) not in groups:
        return []
    return [key for key, name in CARGO_FUNCTIONS.items() if name in row.values and applies("beams", row, key)]


def with_cargo(vehicle: Vehicle, cargo: Mapping[str, float]) -> Vehicle:
    """`cargo` is in kg, by group. The beams of any other group keep their plain keys."""
    if not cargo:
        return vehicle
    groups = dict.fromkeys(filter(None, map(_group, (*vehicle.beams, *vehicle.nodes))))
    for name, load in cargo.items():
        if name not in groups:
            hint = suggest(str(name), groups) or " None of its fitted parts has one."
            raise InputError(f'the model has no cargoGroup "{name}".{hint}')
        if isinstance(load, bool) or not isinstance(load, Real) or not 0 <= float(load) < math.inf:
            raise InputError(f'the cargo of "{name}" must be a number of kg, 0 or more, not {load!r}.')
    acting = {_group(row) for row in vehicle.beams if set_by_cargo(row, cargo)}
    weighing = {_group(row) for row in vehicle.nodes if row.values.get("nodeWeightFunction")}
    warnings = [
        f'The cargo of "{name}" changes nothing: no BOUNDED beam of that group has a function of $load.'
        for name in cargo
        if name not in acting
    ] + [
        f'The cargo of "{name}" adds no mass: nodeWeightFunction is not simulated. Raise nodeWeight instead.'
        for name in cargo
        if name in weighing
    ]
    beams = tuple(_loaded(row, cargo) for row in vehicle.beams)
    return replace(vehicle, beams=beams, warnings=(*warnings, *vehicle.warnings))


def _loaded(row: Row, cargo: Mapping[str, float]) -> Row:
    values = {key: _evaluated(row, key, float(cargo[_group(row)])) for key in set_by_cargo(row, cargo)}
    return (
        replace(row, values={**row.values, **values}, original=row.original or row.values) if values else row
    )


def _evaluated(row: Row, key: str, load: float) -> float:
    def variable(name: str) -> float:
        if name != "$load":
            raise LuaError(f"it can use only $load, not {name}")
        return load

    function = CARGO_FUNCTIONS[key]
    text = str(row.values[function])
    where = row.origin.place(function) if row.origin else (row.file, row.line)
    named = f'{function} "{text[:80]}"'
    try:
        value = number(evaluate(text.strip().removeprefix("="), variable))
    except LuaError as error:
        raise InputError(f"{named} has no value, because {error}.", *where) from None
    except TooComplexError as error:
        raise InputError(f"{named} {error}.", *where) from None
    # A negative bound counts as 0, as a plain one does. A negative spring or damper would feed energy in.
    if not math.isfinite(value) or (value < 0 and key.startswith("beamLimit")):
        raise InputError(f"{named} comes to {value:g} at {load:g} kg. Change it, or the cargo.", *where)
    return value
