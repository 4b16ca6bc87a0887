"""Collects the `$variables` of the fitted parts and gives each its value."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..formula import apply, variable, variables_of
from .configs import Config
from .definitions import Definitions
from .lua_library import LuaError, is_number, number
from .notes import Notes
from .parts import Fitted
from .scopes import Scopes, scopes_of, settle
from .substitution import Scope
from .syntax import Array, Object, Place, place
from .tables import Entry, Include, Table
from .vehicle import Variable

_NUMBERS = ("default", "min", "max")


@dataclass(frozen=True)
class Variables:
    values: dict[str, Variable]
    declarations: dict[str, Entry]  # the one that wins
    scopes: Scopes

    def in_use(self) -> dict[str, Variable]:
        """Without those of the config that no part has declared or, so far, used."""
        used = self.scopes[None].used
        return {name: one for name, one in self.values.items() if name in self.declarations or name in used}


def with_dollars(values: Mapping[str, float] | None) -> dict[str, float]:
    """Values that a user gave, checked and keyed as in JBeam."""
    for name, value in (values or {}).items():
        if isinstance(value, bool | str) or not math.isfinite(value):
            raise InputError(f'The variable "{name}" needs a finite number, not {value!r}.')
    return {"$" + name.removeprefix("$"): float(value) for name, value in (values or {}).items()}


def collect_variables(
    parts: Sequence[Fitted],
    config: Config,
    overrides: Mapping[str, float],
    notes: Notes,
    include: Include | None,
) -> Variables:
    """An override beats the config, which beats the default. The result is clamped to the declared range."""
    candidates = _declarations(parts, notes)
    chosen = {**_numbers_in(config, notes), **overrides}
    values = {name: Variable(name, value, -math.inf, math.inf) for name, value in chosen.items()}
    undeclared = {name: variable(name, value) for name, value in chosen.items()}
    declarations: dict[str, Entry] = {}

    def define(name: str) -> float | None:
        for entry in candidates[name]:
            if cells := _range(entry, root):
                declarations[name] = entry
                values[name], formula = _in_force(name, cells, chosen.get(name), entry.place(), notes)
                return formula
        return undeclared.get(name)

    places = {name: entries[0].place() for name, entries in candidates.items()}
    root = Scope(Definitions(places, define, undeclared, notes), Object(), notes, include)
    scopes = scopes_of(parts, root)
    settle(scopes.values())
    return Variables(values, declarations, scopes)


def _declarations(parts: Sequence[Fitted], notes: Notes) -> dict[str, list[Entry]]:
    """By name, the strongest first: children, earlier slots and, within one table, later rows."""
    found: dict[str, list[Entry]] = {}
    entries: dict[Fitted | None, list[Entry]] = {}
    children: dict[Fitted | None, list[Fitted]] = defaultdict(list)
    for fitted in parts:
        children[fitted.parent].append(fitted)
        if isinstance(rows := fitted.part.get("variables"), Array):
            table = Table("variables", notes, {}, None)
            table.add(rows, fitted.name, {})
            entries[fitted] = table.enabled()
            found.update((str(entry.values.get("name")), []) for entry in entries[fitted])

    def visit(fitted: Fitted | None) -> None:
        for child in children[fitted]:
            visit(child)
        for entry in reversed(entries.get(fitted, ())):
            found[str(entry.values.get("name"))].append(entry)

    visit(None)
    return found


def _range(entry: Entry, scope: Scope) -> dict[str, Any] | None:
    """A declaration's cells, evaluated; None if the game would skip it."""
    cells = dict(entry.values)
    for key in (*_NUMBERS, "type", "unit", "title"):
        if key in _NUMBERS or str(cells.get(key)).startswith("$="):  # a unit may be a plain "$"
            cells[key] = scope.substitute(cells.get(key), entry.place(key))
    if cells.get("type") == "range" and all(is_number(cells[k]) and cells[k] == cells[k] for k in _NUMBERS):
        return cells
    message = (
        f'{cells.get("name")} is skipped: it needs the type "range" and numbers for default, min and max.'
    )
    scope.notes.warn(message, entry.place())
    return None


def _in_force(
    name: str, cells: Mapping[str, Any], chosen: float | None, where: Place, notes: Notes
) -> tuple[Variable, float]:
    """The variable, and the `Formula` that stands for it in expressions."""
    low, high = sorted(number(cells[key]) for key in ("min", "max"))
    wanted = number(cells["default"]) if chosen is None else chosen
    clamped = apply("where", apply("less", wanted, low), low, wanted)
    clamped = apply("where", apply("greater", wanted, high), high, clamped)
    value = float(clamped)
    if value != wanted:
        notes.warn(f"{name} = {wanted:g} is clamped to its range, {low:g} to {high:g}.", where)
    unit, title = (str(cells.get(key) or "") for key in ("unit", "title"))
    follows = bool(variables_of(wanted if value == wanted else clamped)) and math.isfinite(value)
    formula = clamped + (variable(name, value) - value) if follows else variable(name, value)
    return Variable(name, value, float(low), float(high), unit, title, follows), formula


def _numbers_in(config: Config, notes: Notes) -> dict[str, float]:
    numbers = {}
    for name, value in config.variables.items():
        try:
            numbers[name] = number(value)
        except LuaError:
            notes.warn(f"{name} is skipped: its value is not a number.", place(config.variables, name))
    return numbers
