"""Merges the fitted parts' sections into one table each, with variables substituted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .fuel import Tank, fuel_tanks
from .notes import Notes
from .parts import Fitted, slot_options
from .rows import as_number
from .schema import SCHEMAS
from .scopes import Scopes
from .spelling import note_keys, note_option, note_section
from .substitution import Scope
from .syntax import Array, Object, place
from .tables import Table

_STRUCTURE = ("slotType", "slots", "slots2", "variables", "components", "information")
_DEFAULTS = ("beamSpring", "beamDamp", "beamDeform", "beamStrength", "nodeWeight")


@dataclass(frozen=True)
class Merged:
    tables: dict[str, Table]
    defaults: dict[str, float]
    tanks: dict[str, Tank]
    options: dict[Fitted | None, dict[str, Any]]  # the slot options that reach each part


def merge_parts(parts: Sequence[Fitted], scopes: Scopes, notes: Notes) -> Merged:
    inherited: dict[Fitted | None, dict[str, Any]] = {None: {}}
    for fitted in parts:
        scope, options = scopes[fitted], inherited[fitted.parent]
        if slot := fitted.slot:
            own = {key: scope.substitute(value, slot.place(key)) for key, value in slot_options(slot).items()}
            options = options | {key: value for key, value in own.items() if value is not None}
        inherited[fitted] = options
        notes.spend("values", len(options) + len(fitted.part))
    scalars: dict[str, Any] = {}
    for fitted in parts:
        scalars.update(_scalars(fitted.part, scopes[fitted], notes))
    tables = {name: Table(name, notes, scalars, scopes[None].include) for name in SCHEMAS}
    for fitted in parts:
        for name in filter(tables.__contains__, fitted.part):
            section = scopes[fitted].substitute(fitted.part[name], place(fitted.part, name))
            if name == "rails" and isinstance(section, Object):
                section = _rails_as_table(section)
            if isinstance(section, Array):
                tables[name].add(section, fitted.name, inherited[fitted])
            elif section:
                tables[name].reject("must be a table in square brackets", place(fitted.part, name))
    for table in tables.values():
        note_keys(table, scalars, notes)
    numbers = {key: as_number(scalars.get(key)) for key in _DEFAULTS}
    defaults = {key: value for key, value in numbers.items() if value is not None}
    return Merged(tables, defaults, fuel_tanks(tables["energyStorage"], parts, scopes), inherited)


def _scalars(part: Object, scope: Scope, notes: Notes) -> dict[str, Any]:
    """A part's options. Sections that are not simulated are noted on the way."""
    scalars = {}
    for key, written in part.items():
        if key in SCHEMAS or key in _STRUCTURE:
            continue
        where = place(part, key)
        value = written if isinstance(written, dict | list) else scope.substitute(written, where)
        if isinstance(value, dict | list):
            note_section(key, where, notes)
        elif value is not None:
            if key in _DEFAULTS and value not in ("", False) and as_number(value) is None:
                raise InputError(f'"{key}" must be a number, not {value!r:.60}.', *where)
            note_option(key, where, notes)
            scalars[key] = value
    return scalars


def _rails_as_table(rails: Object) -> Array:
    table = Array(rails.source, rails.start)
    table.append(Array())
    table[0].append("id")
    for name, rail in rails.items():
        if isinstance(rail, Object):
            table.append(Array(rail.source, rail.start))
            table[-1].extend([name, rail])
    return table
