"""What every rig is given and what it offers to fits and design studies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...result import Review
from ...result.units import Unit

if TYPE_CHECKING:
    from jax import Array

    from jaxbeam.jbeam import Vehicle

    from ...messages import Messages
    from ...result import Estimate
    from ...solvers.space import Unknown
    from ...study.checks import Fault
    from ...study.schema import Experiment, Sensor, Simulation
    from ..suspects import Channel, Suspect
    from ..unit_checks import LoggedColumn


@dataclass(frozen=True)
class Series:
    """One logged channel in SI, with no missing samples. Times are seconds from the start of the run."""

    time: np.ndarray
    values: np.ndarray
    restarts: tuple[float, ...] = ()  # when a coast goes on after braking, from a speed of its own


@dataclass(frozen=True)
class Prepared:
    """A log as a rig has read it for itself."""

    sensors: list[Sensor]  # in place of the experiment's
    measured: dict[str, Series]  # by sensor name, in seconds after the log's first sample
    rest: object  # whatever else the rig wants back, as `Setup.prepared`
    units: dict[str, Unit | None]  # of each sensor's column


@dataclass(frozen=True)
class Setup:
    """One experiment with its files read."""

    experiment: Experiment
    simulation: Simulation
    vehicle: Vehicle | None  # each fitted value is a `Formula` variable in its rows
    start: Mapping[str, float]  # every study parameter that `Rig.simulate` will be given, at its start
    bounds: Mapping[str, tuple[float, float]]
    duration: float  # s
    rate: float  # Hz, the finest that the output is needed at
    inputs: Mapping[int, Series]  # by position in `experiment.inputs`, for those with a column
    measured: Mapping[str, Series]  # by sensor name, for those with a column
    prepared: object = None


def one_lane(values: Mapping[str, float]) -> dict[str, Any]:
    """The values as a rig takes them, in NumPy arrays so that nothing is compiled."""
    return {name: np.array([value], float) for name, value in values.items()}


class Rig:
    """Runs one experiment. Lanes are the last axis of every array."""

    times: np.ndarray  # s, rising: when `simulate` samples its sensors
    constants: tuple[Unknown, ...] = ()  # shared by all runs, and fitted when a parameter names them
    unknowns: tuple[Unknown, ...] = ()  # this run's own initial state, always fitted
    cost: float = 0.0  # rough seconds for one lane on one core, to choose how widely to search
    integrates: bool = False  # errors build up over time, so a growing horizon helps
    reviews_residual: bool = False  # its warnings explain a misfit, so they wait for a finished fit
    # A quicker way to a Jacobian than compiling `simulate`, for a rig whose sensors need no correction.
    # From one set of values and some names: by sensor, its signal and then its slope by each name, in NumPy.
    linearized: Callable[[Mapping[str, float], Sequence[str]], dict[str, np.ndarray]] | None = None

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        """Each sensor's true signal, (times, lanes), before gain, offset, delay and filter.

        Pure and differentiable in both modes. `values` holds (lanes,) arrays for the names in `Setup.start`
        and in `unknowns`. Samples later than `horizon` seconds are finite but may be skipped. A lane that
        diverged holds NaN.
        """
        raise NotImplementedError

    def times_of(self, sensor: Sensor) -> np.ndarray:
        """For a rig that samples each sensor at times of its own."""
        return self.times

    def stability(self, values: Mapping[str, float]) -> float:
        """This run's stability number, if its step is longer than the game's; below 1 is stable."""
        return 0.0

    def derived(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
        """Figures that follow from the values, such as drag area, each as (lanes,) with its unit."""
        return {}

    def review(self, values: Mapping[str, float]) -> Review:
        """Looks closely at one run. Raises `SimulationError` with time, node and cause if it diverges."""
        return Review()

    def compile_review(self, values: Mapping[str, float]) -> None:
        """Readies what `review` will run. It is called from another thread."""

    def damper_velocities(self, values: Mapping[str, float]) -> dict[str, np.ndarray]:
        """By sensor, the prescribed velocity at `times` of which its force is a function."""
        return {}


@dataclass(frozen=True)
class RigKind:
    """All that the rest of the program knows of a rig. Only `build` is needed."""

    build: Callable[[Setup], Rig]
    steps: bool = False  # steps the whole model, on which its sensors and inputs are mounted
    strokes_damper: bool = False  # its force sensors read a damper, whose force is smooth
    coasts: bool = False  # its sensors read one smooth speed, which braking interrupts
    own_keys: tuple[str, ...] = ()  # of an experiment; the other rigs refuse them
    faults: Callable[[Experiment], Iterable[Fault]] = lambda _: ()
    check_column: Callable[[LoggedColumn], None] = lambda _: None  # refuses what only a wrong unit gives
    prepare: Callable[[Experiment, Messages], Prepared] | None = None  # for a rig that finds its own channels
    # The last two see all the fitted runs on this rig, with the fit's derived figures.
    fit_warnings: Callable[[Sequence[Setup], Mapping[str, Estimate]], Iterable[str]] = lambda *_: ()
    suspects: Callable[
        [Sequence[Channel], Mapping[str, float], Mapping[str, Estimate]], Iterable[Suspect]
    ] = lambda *_: ()
