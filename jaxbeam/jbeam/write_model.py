"""Gives the user's mod back with new numbers, and proves by reloading it that nothing else moved."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from ..errors import InputError
from ..formula import Formula, apply, variables_of
from ..suggestions import suggest
from .add_ons import without_overridden
from .changes import SECTIONS, Change, rows_of, with_changes
from .files import File, is_jbeam
from .loaded import Loaded
from .loading import load_mod
from .lua_library import is_number
from .mod import Mod
from .notes import Notes
from .side_effects import Listener, tell_side_effects
from .variables import with_dollars
from .vehicle import STAND_IN_PART, Vehicle
from .write_rows import GENERATED_TOLERANCE, assignments, edit_rows, shared_row_error
from .write_variables import write_variables
from .written import WrittenModel, unified_diff

# The model as it was packed for the game before these changes, which a user could install by mistake
_PACKED = re.compile(r"(.*/)?mod\.zip(\.earlier-\d+)?")


def write_back(
    vehicle: Vehicle,
    changes: Iterable[Change] = (),
    variables: Mapping[str, float] | None = None,
    listener: Listener | None = None,
) -> WrittenModel:
    """`vehicle` is as it was loaded. Variables that were overridden on loading are written too.

    `listener` is told of side effects: other configs that change, and sliders that no longer act.
    """
    loaded = _source(vehicle)
    written = _written_model(loaded, *_rewritten(vehicle, list(changes), variables, listener))
    if listener and written.game:
        listener.note(f"The written model needs the game's files: load it with --game {written.game}.")
        if copies := [name for name in written.changed if name in loaded.mod.outside]:
            listener.note(
                f"Changed stock files come back as files of the mod, for this vehicle alone: "
                f"{', '.join(copies)}. While the mod is active, they hide the game's updates to those parts."
            )
    return written


def check_writable(vehicle: Vehicle, changes: Iterable[Change] = (), variables: Iterable[str] = ()) -> None:
    """Raises now what `write_back` would raise after a fit. `Formula` values show which rows are tied."""
    changes = list(changes)
    names = sorted({name for change in changes for name in variables_of(change.value)})
    steps = {name: 0.001 + 0.009 * (index * 0.618034 % 1) for index, name in enumerate(names)}
    trial = [replace(change, value=_nudged(change.value, steps)) for change in changes]
    present = {name: _declared(vehicle, name)[0] for name in with_dollars(dict.fromkeys(variables, 0.0))}
    loaded = _source(vehicle)
    _rewritten(
        replace(vehicle, source=replace(loaded, overrides={**loaded.overrides, **present})), trial, None
    )


def _nudged(value: float, steps: Mapping[str, float]) -> float:
    if not isinstance(value, Formula):
        return value
    if value.operation is None:
        return float(value) + steps[min(value.variables)] * (float(value) or 1.0)
    return apply(value.operation, *(_nudged(argument, steps) for argument in value.arguments))


def _source(vehicle: Vehicle) -> Loaded:
    if vehicle.source is None:
        raise InputError("The vehicle was built in code, so there are no files to write back to.")
    return vehicle.source


def _declared(vehicle: Vehicle, name: str) -> tuple[float, float, float]:
    if (declared := vehicle.variables.get(name)) is None:
        raise InputError(f'No fitted part uses the variable "{name}".{suggest(name, vehicle.variables)}')
    return declared.value, declared.minimum, declared.maximum


def _variables_to_write(vehicle: Vehicle, variables: Mapping[str, float] | None) -> dict[str, float]:
    values = {name: vehicle.variables[name].value for name in _source(vehicle).overrides}
    for name, value in with_dollars(variables).items():
        present, low, high = _declared(vehicle, name)
        clamped = min(max(value, low), high)
        if not math.isclose(value, clamped, rel_tol=1e-4):  # a value on its bound may have been rounded
            raise InputError(f"{name} = {value:g} would be clamped to {low:g} to {high:g}. Widen that range.")
        if clamped != present:
            values[name] = clamped
    return values


def _rewritten(
    vehicle: Vehicle,
    changes: Sequence[Change],
    variables: Mapping[str, float] | None,
    listener: Listener | None = None,
) -> tuple[Mod, str | None]:
    loaded = _source(vehicle)
    mod, config, before = loaded.mod, loaded.config, vehicle
    if values := _variables_to_write(vehicle, variables):
        mod, config = write_variables(loaded, vehicle.parts[0], values)
        before = load_mod(mod, config, {}, Notes())
        for name, value in values.items():
            if _declared(before, name)[0] != value:
                raise InputError(f"{name} can't be written here. Load the model with a config.", mod.path)
        if changes and not _has_same_rows(before, vehicle):
            raise InputError(
                "The new variables add or remove rows. Fit them apart from other values.", mod.path
            )
    after = with_changes(before, changes)
    if not (wanted := assignments(before, after, changes)):
        return mod, config
    errors = []
    # An expression may have another value in each slot, and a modifier may be a component of other tables.
    for keep_expressions, use_modifiers in product((True, False), repeat=2):
        edited = mod.edited(edit_rows(wanted, use_modifiers, keep_expressions))
        reloaded = load_mod(edited, config, {}, Notes())
        if (error := _difference(reloaded, after)) is None:
            if listener:
                tell_side_effects(before, reloaded, listener)
            return edited, config
        errors.append(error)
    raise errors[-1]


def _has_same_rows(first: Vehicle, second: Vehicle) -> bool:
    return all(len(rows_of(first, section)) == len(rows_of(second, section)) for section in SECTIONS)


def _difference(reloaded: Vehicle, wanted: Vehicle) -> InputError | None:
    if not _has_same_rows(reloaded, wanted):
        return InputError("Writing these values would add or remove rows. Fix the model's warnings first.")
    for section in SECTIONS:
        for got, row in zip(rows_of(reloaded, section), rows_of(wanted, section), strict=True):
            if row.part == STAND_IN_PART:  # sized anew on each load
                continue
            tolerance = GENERATED_TOLERANCE if row.wheel else 1e-10
            for key in () if got.values == row.values else sorted({*got.values, *row.values}):
                if not _is_close(got.values.get(key), row.values.get(key), tolerance):
                    return shared_row_error(row, key)
    return None


def _is_close(first: Any, second: Any, tolerance: float) -> bool:
    if is_number(first) and is_number(second):
        return math.isclose(first, second, rel_tol=tolerance, abs_tol=1e-10) or repr(first) == repr(second)
    return bool(first == second)


def _written_model(loaded: Loaded, edited: Mod, config: str | None) -> WrittenModel:
    mod = loaded.mod
    files: dict[str, File | bytes] = {
        name: file for name, file in mod.files.items() if not _PACKED.fullmatch(name)
    }
    for name in sorted(mod.companions & mod.sources.keys()):
        if not name.lower().endswith(".jbeam") or mod.sources[name].name in loaded.part_files:
            files[name] = mod.file(name)
    diff = ""
    for name, source in edited.sources.items():
        original = mod.source(name) if name in mod.files or name in mod.outside else None
        if original is None or original.text != source.text:
            if name in mod.outside and is_jbeam(name):
                source = without_overridden(mod, source)
            files[name] = source.text.encode("utf-8", errors="surrogateescape")
            diff += unified_diff(name, original, source)
    inputs = frozenset(file.path for file in (*mod.files.values(), *mod.outside.values()))
    alone = mod.single and sum(map(is_jbeam, files)) <= 1  # else a reload would miss the copies
    path = mod.own[0] if alone else mod.folder.rstrip("/") or "."
    name = mod.name if mod.stock else _name(edited, config)
    return WrittenModel(files, diff, path, config and config.removeprefix(mod.folder), inputs, name, mod.game)


def _name(mod: Mod, config: str | None) -> str:
    """The game finds a config's vehicle by its `model`, so that beats a folder that may have been renamed."""
    place = mod.path.resolve() / mod.folder
    folder = place.parent if mod.single else place
    if folder.parent.name.lower() == "vehicles":
        return folder.name
    if (
        config
        and isinstance(model := mod.root(config).get("model"), str)
        and re.fullmatch(r"\w[\w .-]*", model)
    ):
        return model
    return place.stem if place.is_file() else place.name
