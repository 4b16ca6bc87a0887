"""Fit JBeam models to measurements and optimize their designs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .experiments.loading import load_study as load_study
    from .experiments.problem import Problem as Problem
    from .experiments.problem import problem as problem
    from .result import Result as Result
    from .study.schema import *  # noqa: F403
    from .telemetry.channels import read_log as read_log
    from .workflows.apply.command import apply as apply
    from .workflows.car.command import car as car
    from .workflows.coastdown.study import coastdown as coastdown
    from .workflows.dyno.study import dyno as dyno
    from .workflows.fit import fit as fit
    from .workflows.lap.study import lap as lap
    from .workflows.optimize import optimize as optimize
    from .workflows.simulate import simulate as simulate

# Imported on first use, so that the command line answers --help without loading JAX.
_MODULES = {
    "fit": "workflows.fit",
    "optimize": "workflows.optimize",
    "simulate": "workflows.simulate",
    "dyno": "workflows.dyno.study",
    "apply": "workflows.apply.command",
    "car": "workflows.car.command",
    "coastdown": "workflows.coastdown.study",
    "lap": "workflows.lap.study",
    "read_log": "telemetry.channels",
    "load_study": "experiments.loading",
    **dict.fromkeys(("problem", "Problem"), "experiments.problem"),
    "Result": "result",
    **dict.fromkeys(
        ("Study", "ModelFile", "SceneObject", "Simulation", "Parameter", "FitOptions"), "study.schema"
    ),
    **dict.fromkeys(("Experiment", "Input", "Sensor", "Initial", "Signal", "Terrain"), "study.schema"),
    "LapChannel": "study.schema",
    **dict.fromkeys(("Objective", "Constraint", "Target", "DesignOptions"), "study.schema"),
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
