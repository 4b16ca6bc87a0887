"""A differentiable node-beam simulator that reads JBeam."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, SimulationError

if TYPE_CHECKING:
    from . import jbeam
    from .analysis import stability
    from .analysis.statics import settle
    from .build import Settings
    from .custom_forces import element_forces
    from .loading import load
    from .model import Inputs, Model, Params, State, Structure
    from .physics.ground import HeightMap
    from .rollouts import rollout
    from .stepper import initial_state, step
    from .tuning import tune_cpu

# Imported on first use, so that reading a file or asking for --help does not start JAX.
_HOMES = {
    "Settings": "build",
    "element_forces": "custom_forces",
    "load": "loading",
    **dict.fromkeys(("Inputs", "Model", "Params", "State", "Structure"), "model"),
    "HeightMap": "physics.ground",
    "rollout": "rollouts",
    "settle": "analysis.statics",
    **dict.fromkeys(("initial_state", "step"), "stepper"),
    "tune_cpu": "tuning",
}
_NAMESPACES = {"jbeam": "jbeam", "stability": "analysis.stability"}
__all__ = [
    "HeightMap",
    "InputError",
    "Inputs",
    "Model",
    "Params",
    "Settings",
    "SimulationError",
    "State",
    "Structure",
    "element_forces",
    "initial_state",
    "jbeam",
    "load",
    "rollout",
    "settle",
    "stability",
    "step",
    "tune_cpu",
]


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f".{_NAMESPACES[name]}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxbeam' has no attribute '{name}'")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
