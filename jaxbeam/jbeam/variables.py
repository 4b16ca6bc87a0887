"""Collects the `$variables` of the fitted parts and gives each its value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..errors import InputError
from .configs import Config
from .lua_library import LuaError, is_number, number
from .notes import Notes
from .parts import Fitted
from .syntax import Array, place
from .tables import Entry, Table
from .vehicle import Variable


@dataclass(frozen=True)
class Variables:
    values: dict[str, Variable]
    declarations: dict[str, Entry]


def with_dollars(values: Mapping[str, float] | None) -> dict[str, float]:
    """Values that a user gave, checked and keyed as in JBeam."""
    for name, value in (values or {}).items():
        if isinstance(value, bool | str) or not math.isfinite(value):
            raise InputError(f'The variable "{name}" needs a finite number, not {value!r}.')
    return {"$" + name.removeprefix("$"): float(value) for name, value in (values or {}).items()}


def collect_variables(
    parts: Iterable[Fitted], config: Config, overrides: Mapping[str, float], notes: Notes
) -> Variables:
    """An override beats the config, which beats the default. The result is clamped to the declared range."""
    declarations = {}
    for fitted in parts:
        if isinstance(rows := fitted.part.get("variables"), Array):
            table = Table("variables", notes, {}, None)
            table.add(rows, fitted.name, {})
            declarations.update(
                {str(e.values.get("name")): e for e in table.enabled() if _is_range(e, notes)}
            )
    chosen = {**_numbers_in(config, notes), **overrides}
    values = {name: Variable(name, value, -math.inf, math.inf) for name, value in chosen.items()}
    for name, entry in declarations.items():
        low, high = sorted(float(entry.values[key]) for key in ("min", "max"))
        wanted = chosen.get(name, float(entry.values["default"]))
        value = min(max(wanted, low), high)
        if value != wanted:
            notes.warn(f"{name} = {wanted:g} is clamped to its range, {low:g} to {high:g}.", entry.place())
        unit, title = (str(entry.values.get(key, "")) for key in ("unit", "title"))
        values[name] = Variable(name, value, low, high, unit, title)
    return Variables(values, declarations)


def _is_range(entry: Entry, notes: Notes) -> bool:
    values = entry.values
    if values.get("type") == "range" and all(is_number(values.get(key)) for key in ("default", "min", "max")):
        return True
    message = (
        f'{values.get("name")} is skipped: it needs the type "range" and numbers for default, min and max.'
    )
    notes.warn(message, entry.place())
    return False


def _numbers_in(config: Config, notes: Notes) -> dict[str, float]:
    numbers = {}
    for name, value in config.variables.items():
        try:
            numbers[name] = number(value)
        except LuaError:
            notes.warn(f"{name} is skipped: its value is not a number.", place(config.variables, name))
    return numbers
