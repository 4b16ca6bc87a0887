"""Fit JBeam models to measurements and optimize their designs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .design.optimize_study import optimize as optimize
    from .fit_study import fit as fit
    from .result import Result as Result
    from .simulation import simulate as simulate
    from .study import Constraint as Constraint
    from .study import DesignOptions as DesignOptions
    from .study import Experiment as Experiment
    from .study import FitOptions as FitOptions
    from .study import Initial as Initial
    from .study import Input as Input
    from .study import ModelFile as ModelFile
    from .study import Objective as Objective
    from .study import Parameter as Parameter
    from .study import SceneObject as SceneObject
    from .study import Sensor as Sensor
    from .study import Signal as Signal
    from .study import Simulation as Simulation
    from .study import Study as Study
    from .study import Terrain as Terrain
    from .study_file import load_study as load_study

# Imported on first use, so that the command line answers --help without loading JAX.
_MODULES = {
    "fit": "fit_study",
    "optimize": "design.optimize_study",
    "simulate": "simulation",
    "load_study": "study_file",
    "Result": "result",
    **dict.fromkeys(("Study", "ModelFile", "SceneObject", "Simulation", "Parameter", "FitOptions"), "study"),
    **dict.fromkeys(("Experiment", "Input", "Sensor", "Initial", "Signal", "Terrain"), "study"),
    **dict.fromkeys(("Objective", "Constraint", "DesignOptions"), "study"),
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
