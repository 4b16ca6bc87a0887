"""Turns table entries into `Row`s: typed values, resets removed, links checked, scale keys applied."""

import math
import re
from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_
from typing import Any

from ..errors import InputError
from .lua_library import LuaError, is_number, joined, number
from .notes import Notes
from .schema import SCHEMAS
from .tables import Entry
from .vehicle import Row

_INFINITIES = {"FLT_MAX": math.inf, "MINUS_FLT_MAX": -math.inf}
_BEAM_TYPES = {0: "NORMAL", 1: "ANISOTROPIC", 2: "BOUNDED", 3: "PRESSURED", 4: "LBEAM", 7: "SUPPORT"}
_CODES = {name: code for code, name in _BEAM_TYPES.items()} | {"TIRESIDE": 1, "HYDRO": 6}
_GROUP_KEYS = ("group", "hubGroup", "breakGroup")
_LOOSE_LINKS = re.compile(r"nodeArm|torqueArm2?|(torque|node)Coupl(e|ing)|broken")


def row_from(entry: Entry, values: Mapping[str, Any]) -> Row:
    where = entry.place()
    return Row(values, entry.part, where.file, where.line, origin=entry)


def scaled(values: dict[str, Any]) -> dict[str, Any]:
    """Applies each `scaleX` to the number `X`."""
    for key in [key for key in values if key.startswith("scale")]:
        if is_number(values[key]) and is_number(values.get(key[5:])):
            values[key[5:]] = values[key[5:]] * values[key]
    return values


def typed_values(entry: Entry, notes: Notes) -> dict[str, Any]:
    """An entry's values as `Row` describes them, before placing and scaling."""
    schema = SCHEMAS[entry.table.name]
    values: dict[str, Any] = {}
    for written, value in entry.values.items():
        key = written.partition(":")[0]
        if value == "":
            continue
        if key in schema.numbers or (key.startswith("scale") and key[5:] in schema.numbers):
            if value is not False:
                values[key] = (
                    value if isinstance(value, float) and value == value else _number(entry, written)
                )
        elif key in schema.flags:
            values[key] = value not in (False, "false")
        elif key == "beamType":
            values[key] = _beam_type(entry, notes)
        elif key == "triangleType":
            collides = value != 2 and "NONCOLLIDABLE" not in str(value)
            values[key] = "NORMAL" if collides else "NONCOLLIDABLE"
        elif key in _GROUP_KEYS:
            values[key] = names_in(value)
        elif key in schema.texts or key in schema.links or key != written:
            if isinstance(value, dict) and value:
                message = f'This object lands in the column "{key}". Fill in every column before it.'
                notes.warn(message, entry.place(written))
            elif names := names_in(value):
                values[key] = names if isinstance(value, list) else names[0]
        else:
            values[key] = _INFINITIES.get(value, value) if isinstance(value, str) else _unknown(value)
    return values


def _unknown(value: Any) -> Any:
    return number(value) if is_number(value) else value


def names_in(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(
        item if isinstance(item, str) else joined([item])
        for item in items
        if is_number(item) or (isinstance(item, str) and item)
    )


def as_number(value: Any) -> float | None:
    """A number, a quoted number or FLT_MAX as a float; None for anything else."""
    try:
        result = _INFINITIES[value] if isinstance(value, str) and value in _INFINITIES else number(value)
    except LuaError:
        return None
    return None if math.isnan(result) else result


def _number(entry: Entry, key: str) -> float | str:
    value = entry.values[key]
    if key == "baseTemp" and value == "thermals":
        return "thermals"
    if (result := as_number(value)) is not None:
        return result
    hint = " Fill in every column before an inline object." if isinstance(value, dict) else ""
    found = "true" if value is True else f"{value!r:.60}"
    raise InputError(f'"{key}" must be a number, not {found}.{hint}', *entry.place(key))


def _beam_type(entry: Entry, notes: Notes) -> str:
    value = entry.values["beamType"]
    if not isinstance(value, str):
        return next((name for code, name in _BEAM_TYPES.items() if code == value), "NORMAL")
    before, *names = (name.strip() for name in value.split("|"))
    if before not in ("", "NORMAL") or not all(name in _CODES for name in names):
        message = f'The beamType "{value}" gives a NORMAL beam. Write a pipe and capitals, as in "|BOUNDED".'
        notes.warn(message, entry.place("beamType"))
    return _BEAM_TYPES.get(reduce(or_, (_CODES.get(name, 0) for name in names), 0), "NORMAL")


def is_linked(entry: Entry, values: Mapping[str, Any], nodes: Collection[str], notes: Notes) -> bool:
    """Whether every node that a row names exists. If not the row is dropped, silently if it is optional."""
    section = entry.table.name
    required = SCHEMAS[section].links
    marked = [
        key.partition(":")[0] for key in entry.values if key.endswith((":", ":nodes")) and key[0] != "["
    ]
    for key in (*required, *marked):
        if key in required and not isinstance(values.get(key), str):
            notes.warn(f'A row of {section} is dropped: it needs one node as "{key}".', entry.place())
            return False
        for name in names_in(values.get(key)):
            if name not in nodes and not _LOOSE_LINKS.fullmatch(key):
                if entry.values.get("optional") is not True:
                    notes.warn(f'A row of {section} is dropped: there is no node "{name}".', entry.place())
                return False
    return True
