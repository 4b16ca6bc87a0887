"""What write-back needs to know of a load."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import InputError
from .mod import Mod
from .tables import Entry


@dataclass(frozen=True, eq=False, repr=False)
class Loaded:
    """How a vehicle came from its files, so that it can be written back."""

    mod: Mod
    config: str | None
    overrides: Mapping[str, float]
    declarations: Mapping[str, Entry]
    part_files: frozenset[str | None]
    losses: tuple[InputError, ...]  # faults in files that cost the vehicle a part or its config
