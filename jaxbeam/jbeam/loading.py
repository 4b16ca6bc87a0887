"""From a .jbeam file, a vehicle folder or a mod's zip to a `Vehicle`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..suggestions import suggest
from .add_ons import refuse_add_on_alone, warn_if_unfitted
from .configs import Config, config_from, find_config
from .library import Library
from .loaded import Loaded
from .lost_wheels import wheel_parts
from .merging import merge_parts
from .mod import Mod
from .notes import Notes
from .opening import open_mod
from .parts import fit_parts
from .sections import vehicle_from_tables
from .stand_in_wheels import mend_wheels
from .syntax import as_parsed, place
from .variables import collect_variables, with_dollars
from .vehicle import Vehicle

PathName = str | PathLike[str]


def load_vehicle(
    path: PathName,
    config: PathName | None = None,
    common: PathName | Sequence[PathName] | None = None,
    variables: Mapping[str, float] | None = None,
    *,
    game: PathName | None = None,
    stand_in_wheels: bool = False,
) -> Vehicle:
    """Loads a .jbeam file, a vehicle folder or a zip; a .pc file stands for its folder with that config.

    `game` is the game's folder, over whose files the mod is laid. `common` is one or more folders or zips
    of further parts. `variables` override the config's.
    """
    notes, model = Notes(), Path(path)
    if model.suffix.lower() == ".pc" and model.is_file():
        model, config = model.parent, config or model.name
    wanted = None if config is None else fspath(config)
    further = [common] if isinstance(common, str | PathLike) else common or []
    mod = open_mod(model, wanted, [Path(one) for one in further], None if game is None else Path(game), notes)
    mod = replace(mod, stand_in_wheels=stand_in_wheels)
    return load_mod(mod, find_config(mod, wanted, notes), with_dollars(variables), notes)


def load_mod(mod: Mod, config: str | None, overrides: Mapping[str, float], notes: Notes) -> Vehicle:
    """`config` is the name of a file in the mod."""
    choices = config_from(mod.root(config)) if config else Config()
    if config and not mod.root(config):
        notes.warn("The config is empty, so each slot has its default.", choices.where)
    return _load(Library(notes, mod), choices, config, overrides, notes)


def vehicle_from_parts(
    parts: Mapping[str, Any],
    config: Mapping[str, Any] | None = None,
    variables: Mapping[str, float] | None = None,
) -> Vehicle:
    """Loads what a .jbeam file would hold, and optionally a .pc file, from dicts and lists."""
    notes = Notes()
    library = Library(notes)
    library.add(as_parsed(parts))
    return _load(library, config_from(as_parsed(config or {})), None, with_dollars(variables), notes)


def _load(
    library: Library, config: Config, config_name: str | None, overrides: Mapping[str, float], notes: Notes
) -> Vehicle:
    mod = library.mod
    refuse_add_on_alone(library, config)
    parts, vacant = fit_parts(library, config, notes)
    vacant = wheel_parts(vacant)
    variables = collect_variables([*parts, *vacant], config, overrides, notes, mod.included if mod else None)
    merged = merge_parts([*parts, *vacant], variables.scopes, notes)
    of_wheels = mend_wheels(merged, vacant, config.parts, stand_in=bool(mod and mod.stand_in_wheels))
    vehicle = vehicle_from_tables(merged, notes)
    in_use = variables.in_use()
    for name in overrides:
        if name not in in_use:
            message = f'No fitted part uses the variable "{name}".{suggest(name, in_use)}'
            raise InputError(message, mod.path if mod else None)
    files = frozenset(place(fitted.part).file for fitted in parts)
    warn_if_unfitted(library, files)
    return replace(
        vehicle,
        variables=in_use,
        parts=tuple(fitted.name for fitted in parts),
        ignored=tuple(notes.ignored),
        warnings=(*of_wheels, *notes.warnings),
        source=Loaded(mod, config_name, overrides, variables.declarations, files, tuple(notes.losses))
        if mod
        else None,
    )
