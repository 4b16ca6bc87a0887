"""From files, or from parts written in code, to a model."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from .build import Settings, assemble
from .jbeam.cargo import with_cargo
from .jbeam.loading import PathName, load_vehicle, vehicle_from_parts
from .jbeam.vehicle import Vehicle
from .model import Model
from .scene import combine

Source = str | PathLike[str] | Mapping[str, Any]


def _vehicle(source: Source, config: Any = None, variables: Any = None, **sources: Any) -> Vehicle:
    if isinstance(source, Mapping):
        return vehicle_from_parts(dict(source), config=config, variables=variables)
    return load_vehicle(Path(source), config=config, variables=variables, **sources)


def load(
    source: Source,
    config: str | PathLike[str] | None = None,
    *,
    game: PathName | None = None,
    common: PathName | Sequence[PathName] | None = None,
    stand_in_wheels: bool = False,
    variables: Mapping[str, float] | None = None,
    cargo: Mapping[str, float] | None = None,
    objects: Mapping[str, tuple[Source, Sequence[float]]] | None = None,
    settings: Settings | None = None,
    dtype: DTypeLike | None = None,
) -> Model:
    """Loads a .jbeam file, a vehicle folder, a mod .zip, or a dict of parts laid out like a .jbeam file.

    `cargo` is the load in kg of each `cargoGroup`.
    `objects` adds further bodies to the scene, by name, each with the distance to move it by.
    """
    others = [(name, _vehicle(other), position) for name, (other, position) in (objects or {}).items()]
    own = _vehicle(source, config, variables, game=game, common=common, stand_in_wheels=stand_in_wheels)
    vehicle = combine(with_cargo(own, cargo or {}), others)
    assembly = assemble(vehicle, settings, dtype=dtype)
    for message in (*vehicle.warnings, *assembly.warnings):
        warnings.warn(message, stacklevel=2)
    return assembly.model
