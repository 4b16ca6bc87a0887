"""What a write does beyond the config that was fitted: to other configs, and to sliders."""

from contextlib import suppress
from typing import Protocol

from ..errors import InputError
from ..formula import variables_of
from .changes import SECTIONS, rows_of
from .configs import config_from, configs_in
from .edit import written_text
from .library import Library
from .mod import Mod
from .notes import Notes
from .parts import fit_parts
from .vehicle import Vehicle


class Listener(Protocol):
    def note(self, *texts: str) -> None: ...
    def warn(self, *texts: str) -> None: ...


def tell_side_effects(before: Vehicle, after: Vehicle, listener: Listener) -> None:
    """The vehicles are two loads of one config, with the same rows."""
    if before.source is None or after.source is None:
        return
    if others := _other_configs(before.source.mod, after.source.mod, before.source.config):
        listener.note(
            f"The new values are in parts that other configs use, so these change too: {', '.join(others)}. "
            "To change one config alone, fit a variable, whose value is written into that config."
        )
    cut: dict[str, set[str]] = {}
    for section in SECTIONS:
        for old, new in zip(rows_of(before, section), rows_of(after, section), strict=True):
            for key, value in old.values.items():
                for name in variables_of(value) - variables_of(new.values.get(key)):
                    cut.setdefault(name, set()).add(key)
    for name, keys in sorted(cut.items()):
        listener.warn(
            f"In the written model, {name} no longer moves the fitted {', '.join(sorted(keys))}: its "
            f'expression could not be scaled. To keep the slider, fit variable = "{name}" instead.'
        )


def _other_configs(mod: Mod, edited: Mod, config: str | None) -> list[str]:
    changed = set()
    for file, source in list(mod.sources.items()):
        if file.lower().endswith(".jbeam") and edited.source(file) is not source:
            old, new = mod.root(file), edited.root(file)
            changed |= {part for part in old if written_text(old, part) != written_text(new, part)}
    library, others = Library(Notes(), mod), []
    for name in configs_in(mod):
        with suppress(InputError):  # a config that doesn't load has nothing to lose
            parts, _ = fit_parts(library, config_from(mod.root(name)), Notes())
            if name != config and any(fitted.name in changed for fitted in parts):
                others.append(name.removeprefix(mod.folder))
    return others
