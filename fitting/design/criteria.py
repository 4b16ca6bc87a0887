"""A study's objectives and constraints, and the runs that each is measured on."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError

from ..experiments.measurements import unit_of
from ..experiments.sensors import SENSORS
from ..experiments.trials import Trial
from ..study.schema import EXTREMES, Constraint, Experiment, Objective, Sensor, Study
from .measures import measure, soft_extreme
from .peaks import read_at_every_step
from .targets import Gauge, Wanted

_ACCELERATIONS = [name for name, kind in SENSORS.items() if kind.quantity == "acceleration"]


@dataclass(frozen=True)
class Criterion:
    """An objective or a constraint. A target is a constraint that is read at rest, and on no run."""

    table: Objective | Constraint
    name: str
    unit: str
    experiments: tuple[str, ...]  # those it is optimized on
    sensors: frozenset[str]  # what another experiment must record to be measured alike
    target: Wanted | None = None
    gauge: Gauge | None = None  # reads all the targets

    @property
    def worst(self) -> bool:
        """Whether the worst experiment counts, rather than the mean of them."""
        return (self.table.over or ("mean" if isinstance(self.table, Objective) else "worst")) == "worst"

    @property
    def sign(self) -> float:
        """1 where less is better, -1 where more is."""
        if isinstance(self.table, Objective):
            return 1.0 if self.table.goal == "min" else -1.0
        return 1.0 if self.table.max is not None else -1.0

    def applies_to(self, experiment: Experiment) -> bool:
        if experiment.role == "fit" or self.target:
            return experiment.name in self.experiments
        return self.sensors <= {sensor.name for sensor in experiment.sensors}

    def of(
        self, trial: Trial, read: Callable[[Trial], Mapping[str, Array]], softness: Array
    ) -> tuple[Array, Array]:
        """Its smooth stand-in and its exact value in one run, each (lanes,). `read` samples that run."""
        sensors = {sensor.name: sensor for sensor in trial.experiment.sensors}
        if self.table.function is not None:
            value = self._of_function(trial, read(trial), sensors)
            return value, value
        sensor, kind = sensors[self.table.sensor or ""], self.table.measure or ""
        if kind in EXTREMES:
            trial = read_at_every_step(trial, sensor)
        signal = read(trial)[sensor.name]
        value = measure(kind, trial.times(sensor), signal)
        return soft_extreme(kind, signal, softness) if kind in EXTREMES else value, value

    def over(self, values: np.ndarray) -> float:
        """One figure for its values in several runs."""
        if not self.worst:
            return float(np.mean(values))
        if isinstance(self.table, Constraint) and self.table.min is not None and self.table.max is not None:
            return float(values[np.argmax(np.abs(values - (self.table.min + self.table.max) / 2))])
        return self.sign * float(np.max(self.sign * values))

    def _of_function(
        self, trial: Trial, signals: Mapping[str, Array], sensors: Mapping[str, Sensor]
    ) -> Array:
        function, time = self.table.function, trial.measurements.times + trial.measurements.origin
        assert function is not None
        if any(len(trial.times(sensor)) != len(time) for sensor in sensors.values()):
            raise InputError(f'"{self.name}" needs every sensor at the same times. Remove their columns.')
        value = jax.vmap(lambda lane: jnp.asarray(function(time, lane), float), -1)(dict(signals))
        if value.ndim != 1:
            raise InputError(
                f'"{self.name}" must return one number, not an array of shape {value.shape[1:]}.'
            )
        return value


def criteria_of(study: Study) -> list[Criterion]:
    """The objectives, then the constraints, each with a name of its own."""
    if not study.objectives and not study.targets:
        raise study.source.error("There is nothing to optimize. Add an [[objective]] or a [[target]].")
    if study.objectives and not any(objective.weight for objective in study.objectives):
        raise study.source.error("Every objective has a weight of 0. Give one a weight.", "objective", 0)
    return measures_of(study)


def measures_of(study: Study) -> list[Criterion]:
    """`criteria_of`, whether or not there is anything to optimize."""
    return _criteria(study, "objective", study.objectives) + _criteria(study, "constraint", study.constraints)


def target_criteria(gauge: Gauge) -> Iterator[Criterion]:
    for one in gauge.wanted:
        band = Constraint(experiment=[], min=one.value - one.tolerance, max=one.value + one.tolerance)
        yield Criterion(band, one.name, one.unit, (), frozenset(), one, gauge)


def _criteria(study: Study, heading: str, tables: Sequence[Objective | Constraint]) -> list[Criterion]:
    found = []
    for index, table in enumerate(tables):
        with study.source.at(heading, index):
            found.append(_criterion(study, table))
    return _named_apart(found)


def _criterion(study: Study, table: Objective | Constraint) -> Criterion:
    names = tuple(
        dict.fromkeys([table.experiment] if isinstance(table.experiment, str) else table.experiment)
    )
    experiments = [experiment for experiment in study.experiments if experiment.name in names]
    if held := [experiment.name for experiment in experiments if experiment.role == "validate"]:
        raise InputError(
            f'"{held[0]}" has role = "validate", so it can\'t be optimized on. Leave it out here: '
            "the final design is measured on it anyway."
        )
    if table.function is not None:
        recorded = frozenset(sensor.name for sensor in experiments[0].sensors)
        name = table.name or getattr(table.function, "__name__", "function")
        return Criterion(table, name, "", names, recorded)
    kinds = {sensor.kind for run in experiments for sensor in run.sensors if sensor.name == table.sensor}
    if table.measure == "comfort" and (others := sorted(kinds.difference(_ACCELERATIONS))):
        raise InputError(f'comfort weights an acceleration, and "{table.sensor}" is of kind "{others[0]}".')
    if len(units := {unit_of(kind) for kind in kinds}) > 1:
        raise InputError(
            f'"{table.sensor}" has other units in these experiments, so they can\'t be combined.'
        )
    name = table.name or f"{table.measure} of {table.sensor}"
    return Criterion(table, name, units.pop(), names, frozenset([table.sensor or ""]))


def _named_apart(criteria: Sequence[Criterion]) -> list[Criterion]:
    counts = Counter(one.name for one in criteria)
    named: dict[str, Criterion] = {}
    for one in criteria:
        name = one.name if counts[one.name] == 1 else f"{one.name} in {', '.join(one.experiments)}"
        if name in named:
            name = f"{name} #{len(named) + 1}"
        named[name] = replace(one, name=name)
    return list(named.values())
