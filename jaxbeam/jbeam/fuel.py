"""The mass of the fuel in each tank, shared among its nodes. It is kept apart from their `nodeWeight`."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite
from typing import Any

from ..errors import InputError
from ..formula import apply
from .notes import Notes
from .parts import Fitted
from .rows import as_number, names_in
from .scopes import Scopes
from .syntax import Object, Place, place
from .tables import Table
from .values import FUEL
from .vehicle import Row

DENSITIES = {"gasoline": 0.75, "diesel": 0.84}  # kg/L
# A key such as "$+fuelCapacity" changes what an earlier part set.
_COMBINATIONS: dict[str, Callable[[float, float], float]] = {
    "$+": operator.add,
    "$*": operator.mul,
    "$<": partial(apply, "minimum"),
    "$>": partial(apply, "maximum"),
}


@dataclass(frozen=True)
class Tank:
    """A row of `energyStorage`, overlaid with the sections that bear its name."""

    values: dict[str, Any]
    places: dict[str, Place]

    def amount(self, key: str) -> float | None:
        if (value := self.values.get(key, "")) == "" or value is False:
            return None
        if (number := as_number(value)) is None or not isfinite(number) or number < 0:
            raise InputError(f'"{key}" must be a number from 0 up, not {value!r:.60}.', *self.places[key])
        return number

    def overlay(self, section: Object) -> None:
        for key, value in section.items():
            if key[:2] not in _COMBINATIONS:
                self.values[key], self.places[key] = value, place(section, key)
                continue
            old, new = as_number(self.values.get(key[2:])), as_number(value)
            if old is not None and new is not None:
                self.values[key[2:]] = _COMBINATIONS[key[:2]](old, new)


def fuel_tanks(storage: Table, parts: Sequence[Fitted], scopes: Scopes) -> dict[str, Tank]:
    tanks = {
        str(entry.values.get("name")): Tank(dict(entry.values), {k: entry.place(k) for k in entry.values})
        for entry in storage.enabled()
        if entry.values.get("type") == "fuelTank"
    }
    for fitted in parts:
        for name in filter(tanks.__contains__, fitted.part):
            if isinstance(
                section := scopes[fitted].substitute(fitted.part[name], place(fitted.part)), Object
            ):
                tanks[name].overlay(section)
    return tanks


def with_fuel(nodes: Mapping[str, Row], tanks: Mapping[str, Tank], notes: Notes) -> dict[str, Row]:
    """As in the game, a tank with no fuel nodes weighs nothing. It stays listed as ignored."""
    filled = dict(nodes)
    for name, tank in tanks.items():
        links = dict(_links(tank.values.get("fuel")))
        notes.spend("values", len(nodes) * len(links))
        holders = [
            node
            for node, row in nodes.items()
            if any(not groups.isdisjoint(names_in(row.values.get(key))) for key, groups in links.items())
        ]
        if not holders:
            continue
        share = _litres(tank, notes) * _density(tank, notes) / len(holders)
        for node in holders:
            values = filled[node].values
            filled[node] = replace(filled[node], values={**values, FUEL: values.get(FUEL, 0.0) + share})
        for used in (name, *(f"nodes.{key}" for key in links)):
            notes.ignored.pop(used, None)
    return filled


def _links(fuel: Any) -> Iterator[tuple[str, frozenset[str]]]:
    """`{"[engineGroup]:": ["fuel"]}` stands for the nodes whose `engineGroup` holds "fuel"."""
    for link, groups in fuel.items() if isinstance(fuel, dict) else ():
        if link.startswith("[") and "]:" in link:
            yield link[1 : link.index("]:")], frozenset(names_in(groups))


def _litres(tank: Tank, notes: Notes) -> float:
    capacity, litres = tank.amount("fuelCapacity"), tank.amount("startingFuelCapacity")
    if litres is None:
        return 0.0 if capacity is None else capacity
    if capacity is None:
        return litres
    if litres > capacity:
        message = f"The tank holds {capacity:g} L, so it starts with that and not {litres:g} L."
        notes.warn(message, tank.places["startingFuelCapacity"])
    # A minimum would halve the slope at a full tank, which is where most cars start.
    return apply("where", apply("greater", litres, capacity), capacity, litres)


def _density(tank: Tank, notes: Notes) -> float:
    if (density := tank.amount("fuelLiquidDensity")) is not None:
        return density
    if (kind := str(tank.values.get("energyType") or "gasoline")) not in DENSITIES:
        message = f'The fuel "{kind:.40}" is weighed as petrol. Give the tank a fuelLiquidDensity, in kg/L.'
        notes.warn(message, tank.places["energyType"])
    return DENSITIES.get(kind, DENSITIES["gasoline"])
