"""Chooses the main part and fills its slots."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..suggestions import suggest
from . import limits
from .configs import Config
from .edit import written_text
from .library import Library, is_main
from .notes import Notes
from .rows import as_number
from .syntax import Array, Object, Place, place
from .tables import Entry, Table

_HEADERS = {
    "slots": ("type", "default", "description"),
    "slots2": ("name", "allowTypes", "denyTypes", "default", "description"),
}
_NOT_OPTIONS = {*_HEADERS["slots"], *_HEADERS["slots2"], "coreSlot", "variables", "disable", "maxRecursion"}
# The game's slots for a sound or a texture. A part in any other slot may have mass or beams.
_SOUND_OR_PAINT = ("soundscape_", "licenseplate_design_", "paint_design")
_HARMLESS = "They only add sound or paint, so no figure depends on them."


@dataclass(frozen=True, eq=False)
class Fitted:
    """A part in its slot."""

    name: str
    part: Object
    parent: Fitted | None = None
    slot: Entry | None = None
    path: str = "/"

    @property
    def ancestry(self) -> list[str]:
        return [*(self.parent.ancestry if self.parent else ()), self.name]


def slot_options(slot: Entry) -> dict[str, Any]:
    """The keys of a slot that act as a modifier on its part's tables."""
    return {key: value for key, value in slot.values.items() if key not in _NOT_OPTIONS}


def fit_parts(library: Library, config: Config, notes: Notes) -> tuple[list[Fitted], list[Fitted]]:
    """Every fitted part, depth first. Then an empty part for each slot that a missing one leaves vacant."""
    main = _main_part(library, config, notes)
    fitted: list[Fitted] = []
    vacant: list[Fitted] = []
    missing: dict[str, Place] = {}
    lacking: list[str] = []  # the slots that they are for

    def fill(parent: Fitted, depth: int) -> None:
        notes.spend("parts", 1, place(parent.part))
        fitted.append(parent)
        library.note_fitted(parent.name)
        _warn_of_repeats(parent, notes)
        for slot in _slots(parent.name, parent.part, notes):
            if _recursion_ends(parent, slot):
                continue
            absent: dict[str, Place] = {}
            child = _occupant(parent, slot, library, config, absent)
            missing.update({name: missing.get(name, where) for name, where in absent.items()})
            if absent:
                lacking.append(_slot_name(slot))
            if absent and not child:
                vacant.append(Fitted(next(iter(absent)), Object(), parent, slot))
            if child:
                if depth >= limits.SLOT_DEPTH:
                    raise _too_deep(child.ancestry, slot)
                fill(child, depth + 1)

    fill(main, 0)
    if missing:
        _warn_of_missing(missing, lacking, library)
    return fitted, vacant


def bearing_on_figures(warnings: Iterable[str]) -> list[str]:
    """All the warnings but those that surely change nothing that is simulated."""
    return [text for text in warnings if not text.endswith(_HARMLESS)]


def _warn_of_missing(missing: dict[str, Place], slots: list[str], library: Library) -> None:
    remedy = "copy their .jbeam files into the vehicle's folder"
    if library.mod and library.mod.single:
        remedy = "load the vehicle's whole folder"
    stock = "For stock parts, give the game's folder with --game."
    if library.mod and library.mod.game:
        stock = "The game has no such parts."
    harmless = f" {_HARMLESS}" if all(slot.startswith(_SOUND_OR_PAINT) for slot in slots) else ""
    library.notes.warn(
        f"Missing parts: {', '.join(missing)}. {stock} To supply others, {remedy}, or set common to a "
        f"folder or zip that holds them.{harmless}",
        next(iter(missing.values())),
    )


def _warn_of_repeats(fitted: Fitted, notes: Notes) -> None:
    part = fitted.part
    if part.source is None:
        return
    for key, (start, end) in part.overwritten or ():
        if part.source.text[start] in "[{" or part.source.text[start:end] != written_text(part, key):
            first, last = part.source.place(start), place(part, key)
            notes.warn(
                f'"{key}" is given twice in "{fitted.name}", on lines {first.line} and {last.line}. '
                "As in the game, only the last counts. Join them, or delete one.",
                first,
            )


def _slot_name(slot: Entry) -> str:
    return str(slot.values.get("name") or slot.values.get("type"))


def _recursion_ends(parent: Fitted | None, slot: Entry) -> bool:
    """Whether slots of this name already stand inside each other `maxRecursion` times."""
    nested = [slot]
    while parent and parent.slot:
        if _slot_name(parent.slot) == _slot_name(slot):
            nested.append(parent.slot)
        parent = parent.parent
    given = (as_number(one.values.get("maxRecursion")) for one in nested)
    most = next((number for number in given if number is not None), None)
    return most is not None and len(nested) > max(most, 1)


def _too_deep(names: list[str], slot: Entry) -> InputError:
    for end, name in enumerate(names):
        if name in names[:end]:
            cycle = " > ".join(names[names.index(name) : end + 1])
            message = f"The slots form a cycle: {cycle}. Empty one of them, or give it a maxRecursion."
            return InputError(message, *slot.place())
    return InputError(f"Slots are nested deeper than the limit of {limits.SLOT_DEPTH}.", *slot.place())


def _names(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _slots(name: str, part: Object, notes: Notes) -> list[Entry]:
    section = "slots" if "slots" in part else "slots2"
    if section == "slots" and "slots2" in part:
        message = f'"{name}" has both slots and slots2. As in the game\'s version 0.33, only slots is read.'
        notes.warn(message, place(part, "slots2"))
    if not isinstance(rows := part.get(section), Array) or not rows:
        return []
    table, header = Table(section, notes, {}, None), _HEADERS[section]
    has_header = isinstance(rows[0], Array) and header[0] in rows[0] and "default" in rows[0]
    table.set_header(rows[0] if has_header else header)
    table.add_rows(rows[has_header:], name)
    return table.enabled()


def _occupant(
    parent: Fitted, slot: Entry, library: Library, config: Config, missing: dict[str, Place]
) -> Fitted | None:
    name = _slot_name(slot)
    path = f"{parent.path}{name}/"
    choices = [config.parts.get(name), config.parts.get(path)]
    chosen = [(choice, config.where) for choice in _names(choices)[:1]]
    for choice, where in (*chosen, (slot.values.get("default"), slot.place())):
        if not isinstance(choice, str) or choice in ("", "none"):
            return None
        if (part := library.find(choice)) is None:
            missing.setdefault(choice, where)
        elif _fits(part, slot):
            return Fitted(choice, part, parent, slot, path)
        else:
            library.notes.warn(f'The slotType of "{choice}" does not fit slot "{name}".', place(part))
    return None


def _fits(part: Object, slot: Entry) -> bool:
    types = set(_names(part.get("slotType")))
    allowed = _names(slot.values.get("allowTypes" if slot.table.name == "slots2" else "type"))
    denied = _names(slot.values.get("denyTypes")) if isinstance(part.get("slotType"), list) else []
    return not types.isdisjoint(allowed) and types.isdisjoint(denied)


def _main_part(library: Library, config: Config, notes: Notes) -> Fitted:
    mains = [name for name, part in library.own.items() if is_main(part)]
    if config.main and (part := library.find(config.main)) is not None:
        return Fitted(config.main, part)
    if library.broken and not mains:
        raise next(iter(library.broken.values()))
    if config.main:
        if not mains:
            hint = suggest(config.main, library.own)
            raise InputError(f'The main part "{config.main}" is missing.{hint}', *config.where)
        notes.warn(f'The main part "{config.main}" is missing, so "{mains[0]}" is used.', config.where)
    roots = mains or _unslotted(library)
    path = library.mod.path if library.mod else None
    if not roots:
        raise InputError('There is no part here. A part reads "name": { "nodes": [...], ... }.', path)
    if len(roots) > 1:
        if not mains and library.mod and len(library.mod.own) > 1:
            message = 'No part has "slotType": "main". Add that, or name one as a config\'s mainPartName.'
            raise InputError(message, path)
        others = ", ".join(roots[1:13])
        notes.warn(f'"{roots[0]}" is the main part. A config\'s mainPartName can choose another: {others}.')
    return Fitted(roots[0], library.own[roots[0]])


def _unslotted(library: Library) -> list[str]:
    """Parts that are no slot's default, those with nodes first."""
    scratch = Notes()
    slots = (slot for name, part in library.own.items() for slot in _slots(name, part, scratch))
    defaults = {str(slot.values.get("default")) for slot in slots}
    roots = [name for name in library.own if name not in defaults] or list(library.own)
    return sorted(roots, key=lambda name: "nodes" not in library.own[name])
