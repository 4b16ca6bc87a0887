"""Lists the keys and sections that play no part, and warns of those that look misspelt."""

from collections.abc import Iterable

from ..suggestions import nearest
from . import limits
from .notes import Notes
from .placement import TRANSFORM_KEY
from .schema import SCHEMAS, UNSIMULATED_KEYS
from .syntax import Place
from .tables import Table

_CLOSE = 0.85  # high enough that nodeWeightFunction is not taken for nodeWeight
_ANY_SECTION = frozenset().union(*(schema.keys for schema in SCHEMAS.values()))
_LOADER_KEYS = ("disable", "optional", "disableSection")
_OLD_WHEELS = ("wheels", "monoHubWheels")


def _is_used(key: str, known: frozenset[str]) -> bool:
    return key.removeprefix("scale") in known or key in _LOADER_KEYS or bool(TRANSFORM_KEY.fullmatch(key))


def note_keys(table: Table, options: Iterable[str], notes: Notes) -> None:
    """`options` are the part-level keys, which reach every table and are checked once by `note_option`."""
    known, seen = SCHEMAS[table.name].keys, set(options)
    for entry in table.entries:
        for written in sorted(entry.values.keys() - seen):
            seen.add(written)
            if not _is_used(key := written.partition(":")[0], known):
                _ignore(f"{table.name}.{key}", key, known, entry.place(written), notes)


def note_option(key: str, where: Place, notes: Notes) -> None:
    if not _is_used(key, _ANY_SECTION):
        _ignore(key, key, _ANY_SECTION, where, notes)


def note_section(name: str, where: Place, notes: Notes) -> None:
    if name in _OLD_WHEELS:
        notes.warn(f'"{name}" are not built, so their mass is missing. Use "pressureWheels".', where)
    _ignore(name, name, frozenset([*SCHEMAS, "slots", "variables", "components"]), where, notes)


def _ignore(label: str, key: str, known: frozenset[str], where: Place, notes: Notes) -> None:
    if label in notes.ignored:
        return
    notes.ignored[label] = None
    if key in UNSIMULATED_KEYS or key in _ANY_SECTION or len(notes.ignored) > 2 * limits.WARNINGS:
        return
    prefix = "scale" if key.lower().startswith("scale") else ""
    # Another key's function of the load may be real, however like one of ours it is spelt.
    if key.endswith("Function") and key.removesuffix("Function") in _ANY_SECTION:
        return
    if match := nearest(key[len(prefix) :], sorted(known), _CLOSE):
        notes.warn(f'"{key}" is unknown and has no effect. Did you mean "{prefix}{match}"?', where)
