"""Finds the rows of a vehicle that a study's selector means."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import permutations
from operator import contains
from typing import Any

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Row, Vehicle, rows_of
from jaxbeam.suggestions import suggest

from .schema import Selector

# The first of these keys that matches any row is what a plain name means.
_NAME_KEYS = {"nodes": ("id", "group"), "beams": ("name", "tag"), "triangles": ("name", "group")}
_LINKS = ("id1", "id2", "id3", "id4")
_TYPE_KEYS = {"beams": "beamType", "triangles": "triangleType"}


def select(vehicle: Vehicle, section: str, selector: Selector) -> list[int]:
    """Rising indices into `vehicle.nodes`, `.beams`, `.triangles`, `.wheels` or `.torsion_bars`.

    Rows are matched by their values in the user's model, whatever a start or a run's variables make of them.
    """
    rows = [replace(row, values=row.original) if row.original else row for row in rows_of(vehicle, section)]
    if not rows:
        raise InputError(f"{section} = {spell(selector)} matches nothing: the model has no {section}.")
    if isinstance(selector, Mapping):
        return _filter(rows, section, selector)
    patterns = [selector] if isinstance(selector, str) else selector
    if not patterns:
        raise InputError(f'{section} = [] selects nothing. Give a name, or "*" for all.')
    return sorted({index for pattern in patterns for index in _named(rows, section, pattern)})


def nodes_under(vehicle: Vehicle, wheel: str | None, nodes: Selector | None) -> list[int]:
    """A wheel's nodes, or those that a selector picks."""
    if wheel is None and nodes is not None:
        return select(vehicle, "nodes", nodes)
    if wheel is None or nodes is not None:
        raise InputError('a post or a load sensor needs either wheel, such as "FL", or nodes.')
    wheels = {one.name: one for one in vehicle.wheels}
    if wheel not in wheels:
        hint = suggest(wheel, wheels) or " It has no pressureWheels; give nodes instead."
        raise InputError(f'the model has no wheel "{wheel}".{hint}')
    names = {*wheels[wheel].tyre_nodes, *wheels[wheel].hub_nodes, *wheels[wheel].axle}
    return [number for number, row in enumerate(vehicle.nodes) if row.values["id"] in names]


def label(section: str, row: Row) -> str:
    """How a row is called in messages and in the names of per-row parameters."""
    name = row.values.get("id" if section == "nodes" else "name")
    return str(name) if name else "-".join(_ends(row))


def spell(selector: Any) -> str:
    """A selector as it is written in a study file."""
    if isinstance(selector, Mapping):
        return "{ " + ", ".join(f"{key} = {spell(value)}" for key, value in selector.items()) + " }"
    return json.dumps(selector, ensure_ascii=False, default=str)


def _named(rows: Sequence[Row], section: str, pattern: str) -> list[int]:
    if pattern == "*":
        return list(range(len(rows)))
    keys = _NAME_KEYS.get(section, ("name",))
    for key in keys:
        if found := [index for index, row in enumerate(rows) if _matches(row.values.get(key), pattern)]:
            return found
    names = [name for key in keys for row in rows for name in _texts(row.values.get(key))]
    hint = suggest(pattern, names) or f" The model's {section} have no names."
    if section in _TYPE_KEYS:
        hint += ' A table selects by key, part or nodes, such as { between = ["a", "b"] }.'
    raise InputError(f"{section} = {spell(pattern)} matches nothing.{hint}")


def _filter(rows: Sequence[Row], section: str, table: Mapping[str, Any]) -> list[int]:
    kept = list(range(len(rows)))
    for key, wanted in table.items():
        if key == "between":
            if not isinstance(wanted, list | tuple) or len(wanted) not in (2, 3):
                raise InputError(f'between takes a pair of nodes, such as ["a", "b"], not {spell(wanted)}.')
            narrowed = _joining({index: _ends(rows[index]) for index in kept}, wanted)
        else:
            if key == _TYPE_KEYS.get(section):
                wanted = [str(name).strip("| ").upper() for name in _listed(wanted)]
            narrowed = [index for index in kept if _matches(_value(rows[index], section, key), wanted)]
        if not narrowed:
            hint = _filter_hint(rows, [rows[index] for index in kept], section, key, wanted)
            raise InputError(f"{section} = {spell(table)} matches nothing.{hint}")
        kept = narrowed
    return kept


def _filter_hint(rows: Sequence[Row], left: Sequence[Row], section: str, key: str, wanted: Any) -> str:
    if key == "between":
        nodes = dict.fromkeys(end for row in rows for end in _ends(row))
        for end in wanted:
            if not _matches(tuple(nodes), end):
                return f" None ends at {spell(end)}.{suggest(str(end), nodes)}"
        return " None joins those nodes."
    keys = dict.fromkeys(["part", "between", "wheel", *(name for row in rows for name in row.values)])
    if key not in keys and key != _TYPE_KEYS.get(section):
        return f' None has the key "{key}".{suggest(key, keys)}'
    present = [text for row in left for text in _texts(_value(row, section, key))]
    return f" None has that {key}.{suggest(' '.join(_texts(wanted)), present)}"


def _value(row: Row, section: str, key: str) -> Any:
    if key in ("part", "wheel") and getattr(row, key):
        return getattr(row, key)
    return row.values.get(key.removesuffix(":"), "NORMAL" if key == _TYPE_KEYS.get(section) else None)


def _ends(row: Row) -> list[str]:
    return [str(row.values[link]) for link in _LINKS if link in row.values]


def _joining(ends: Mapping[int, list[str]], wanted: Sequence[Any]) -> list[int]:
    names = set().union(*ends.values())
    allowed = [{name for name in names if _matches(name, want)} for want in wanted]
    return [
        index
        for index, own in ends.items()
        if any(all(map(contains, allowed, order)) for order in permutations(own, len(wanted)))
    ]


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _texts(value: Any) -> list[str]:
    return [
        f"{item:g}" if isinstance(item, float) else str(item) for item in _listed(value) if item is not None
    ]


def _matches(value: Any, wanted: Any) -> bool:
    """Whether any of a row's values, such as its groups, is one of those wanted."""
    return any(_equal(have, want) for have in _listed(value) for want in _listed(wanted))


def _equal(have: Any, want: Any) -> bool:
    if isinstance(want, bool):
        return bool(have) is want
    if isinstance(want, str):
        return have is not None and any(text == want or fnmatchcase(text, want) for text in _texts(have))
    numbers = isinstance(have, int | float) and isinstance(want, int | float)
    return numbers and math.isclose(have, want, rel_tol=1e-9)
