"""Rigs turn an experiment into a pure function from parameter values to sensor signals.

Each module or package here that defines `RIG`, a `RigKind`, is the rig of its name. Checking a study imports
them all, so they import JAX only inside functions.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from .rig import Rig, RigKind, Setup


@cache
def rig_kinds() -> dict[str, RigKind]:
    modules = {found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)}
    return {name: module.RIG for name, module in modules.items() if hasattr(module, "RIG")}


def build_rig(setup: Setup) -> Rig:
    return rig_kinds()[setup.experiment.rig].build(setup)
