"""A study made ready to run: its parameters, and each experiment on its rig."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import precise
from ..result import Review, Trace
from ..solvers.space import Unknown
from ..study.schema import Experiment, Sensor, Study
from . import rigs
from .measurements import Measurements, unit_of
from .parameters import Parameters
from .resampling import lowpass, sample_at
from .rigs.rig import Rig, RigKind, Setup
from .step_limit import StepLimit

Value = TypeVar("Value")
_GAIN_RANGE = 100.0


@dataclass(frozen=True)
class Trial:
    """One experiment on its rig. `values` hold the study's parameters by name, and any of `unknowns`."""

    setup: Setup
    rig: Rig
    measurements: Measurements
    sources: Mapping[str, tuple[str, float]]  # by the rig's name for a value: its parameter, and a factor
    limit: StepLimit | None = None  # one for the whole study, if it has values to find
    programs: dict[str, jax.stages.Wrapped] = field(default_factory=dict, init=False)  # kept to compile once

    @property
    def experiment(self) -> Experiment:
        return self.setup.experiment

    @property
    def kind(self) -> RigKind:
        return rigs.rig_kinds()[self.experiment.rig]

    @cached_property
    def unknowns(self) -> dict[str, Unknown]:
        """What this run alone has to fit, by a name that is unique in the study."""
        own = [
            *self.rig.unknowns,
            *(one for sensor in self.experiment.sensors for one in self._corrections(sensor)),
        ]
        return {self._own_name(unknown.name): unknown for unknown in own}

    def rebuilt(self, **changes: Any) -> "Trial":
        """On a new rig, with some fields of its setup changed."""
        setup = replace(self.setup, **changes)
        return replace(self, setup=setup, rig=rigs.build_rig(setup))

    def times(self, sensor: Sensor) -> np.ndarray:
        """When a sensor is read, in seconds from the start of the run."""
        measured = self.measurements.measured.get(sensor.name)
        return self.measurements.times if measured is None else measured.time

    def rig_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values under the names that the rig knows. Whatever is missing is at its start."""
        chosen = dict(self.setup.start)
        for name, (source, factor) in self.sources.items():
            if source in values:
                chosen[name] = values[source] if factor == 1 else factor * values[source]
        return chosen | {
            one.name: values.get(self._own_name(one.name), one.start) for one in self.rig.unknowns
        }

    def rig_lanes(self, values: Mapping[str, Array | float]) -> dict[str, Array]:
        """`rig_values` as arrays that all have the same lanes."""
        arrays = {name: jnp.asarray(value, float) for name, value in self.rig_values(values).items()}
        lanes = jnp.broadcast_shapes((1,), *(array.shape for array in arrays.values()))
        return {name: jnp.broadcast_to(array, lanes) for name, array in arrays.items()}

    def readings(
        self, values: Mapping[str, Array | float], horizon: Array | float = np.inf
    ) -> dict[str, Array]:
        """What each sensor would log, (its times, lanes): with gain, offset and delay, before its filter."""
        return self.logged(self.rig.simulate(self.rig_lanes(values), horizon), values)

    def logged(self, true: Mapping[str, Array], values: Mapping[str, Array | float]) -> dict[str, Array]:
        """`readings` for signals that the rig has already given."""
        return {
            sensor.name: self._reading(sensor, true[sensor.name], values)
            for sensor in self.experiment.sensors
        }

    def signals(self, values: Mapping[str, Array | float]) -> dict[str, Array]:
        """`readings` after each sensor's filter."""
        readings = self.readings(values)
        return {
            sensor.name: self.filtered(sensor, readings[sensor.name]) for sensor in self.experiment.sensors
        }

    def filtered(self, sensor: Sensor, signal: Value) -> Value:
        return lowpass(self.times(sensor), sensor.lowpass)(signal) if sensor.lowpass else signal

    def stability(self, values: Mapping[str, float]) -> float:
        """The larger of the whole model's stability number at the game's step and this run's own."""
        whole = 0.0 if self.limit is None else self.limit.number(values)
        return max(whole, self.rig.stability(self.rig_values(values)))

    def review(self, values: Mapping[str, float]) -> Review:
        return self.rig.review(self.rig_values(values))

    def record(
        self, after: Mapping[str, float], before: Mapping[str, float] | None = None
    ) -> dict[str, Trace]:
        """Every sensor's trace, with no data beside it. Both sets of values run as lanes."""
        lanes = [after] if before is None else [after, before]
        values = {name: np.array([lane.get(name, after[name]) for lane in lanes]) for name in after}
        signals = jax.device_get(jax.jit(precise(self.signals))(values))
        return {
            sensor.name: Trace(
                unit_of(sensor.kind),
                self.times(sensor) + self.measurements.origin,
                after=signals[sensor.name][:, 0],
                before=None if before is None else signals[sensor.name][:, -1],
            )
            for sensor in self.experiment.sensors
        }

    def _reading(self, sensor: Sensor, true: Array, values: Mapping[str, Array | float]) -> Array:
        delay = self.setting(sensor, "delay", values)
        delayed = sample_at(self.rig.times_of(sensor), true, self.times(sensor), delay)
        gain, offset = (self.setting(sensor, key, values) for key in ("gain", "offset"))
        if sensor.gain_drift or sensor.offset_drift:
            elapsed = (self.times(sensor) - self.times(sensor)[0])[:, None].astype(delayed.dtype)
            gain = gain * (1 + self.setting(sensor, "gain_drift", values) * elapsed)
            offset = offset + self.setting(sensor, "offset_drift", values) * elapsed
        return gain * delayed + offset

    def setting(self, sensor: Sensor, key: str, values: Mapping[str, Any]) -> Any:
        """A sensor's gain, offset, delay or drift, as given or as fitted."""
        given, neutral = getattr(sensor, key), 1.0 if key == "gain" else 0.0
        if given == "rest":  # the rig has taken it off, ahead of the gain
            return neutral
        return values.get(self._own_name(f"{sensor.name} {key}"), neutral) if given == "fit" else given

    def _corrections(self, sensor: Sensor) -> list[Unknown]:
        measured = self.measurements.measured.get(sensor.name)
        if measured is None:
            return []
        size = float(np.std(measured.values)) or float(np.abs(measured.values).max()) or 1.0
        reach, span = self.measurements.delay_reach, float(np.ptp(measured.time)) or 1.0
        candidates = {
            "offset": (unit_of(sensor.kind), 0.0, -np.inf, np.inf, size),
            "gain": ("", 1.0, -_GAIN_RANGE, _GAIN_RANGE, 0.5),
            "delay": ("s", 0.0, -reach, reach, min(reach, 4 / self.measurements.rate)),
            "gain_drift": ("1/s", 0.0, -np.inf, np.inf, 0.5 / span),
            "offset_drift": (f"{unit_of(sensor.kind) or 1}/s", 0.0, -np.inf, np.inf, size / span),
        }
        return [
            Unknown(f"{sensor.name} {key}", start, lower, upper, typical, direct=True, unit=unit)
            for key, (unit, start, lower, upper, typical) in candidates.items()
            if getattr(sensor, key) == "fit"
        ]

    def _own_name(self, name: str) -> str:
        return f"{name} ({self.experiment.name})"


def with_precision(study: Study) -> Study:
    """A study that names no precision runs in float32 on a TPU, whose FFT takes no complex128."""
    if "precision" in study.simulation.model_fields_set or jax.default_backend() != "tpu":
        return study
    return study.model_copy(
        update={"simulation": study.simulation.model_copy(update={"precision": "float32"})}
    )


def build_trials(
    study: Study, parameters: Parameters, measurements: Sequence[Measurements], limit: StepLimit | None = None
) -> list[Trial]:
    """Each experiment on its rig. The parameters that name a rig's constant are resolved here."""

    def trial(index: int) -> Trial:
        experiment, data = study.experiments[index], measurements[index]
        if data.prepared:
            experiment = experiment.model_copy(update={"sensors": data.prepared.sensors})
        given = {one.name: (one, 1.0) for one in parameters.free}
        given |= {one.alias: (one, one.factor) for one in parameters.free if one.alias}
        setup = Setup(
            experiment=experiment,
            simulation=study.simulation,
            vehicle=parameters.vehicle(index),
            start={name: factor * one.start for name, (one, factor) in given.items()},
            bounds={name: one.bounds_times(factor) for name, (one, factor) in given.items()},
            duration=data.duration,
            rate=data.rate,
            inputs=data.inputs,
            measured=data.measured,
            prepared=data.prepared and data.prepared.rest,
        )
        sources = {name: (one.name, factor) for name, (one, factor) in given.items()}
        with study.source.at("experiment", index, about=f'Experiment "{experiment.name}"'):
            return Trial(setup, rigs.build_rig(setup), data, sources, limit)

    indices = range(len(study.experiments))
    if parameters.needs_constants:
        # Only a built rig can say which constants it has, and where they start for its data.
        fitted_first = sorted(indices, key=lambda index: study.experiments[index].role != "fit")
        parameters.add_constants([one for index in fitted_first for one in trial(index).rig.constants])
    trials = [trial(index) for index in indices]
    parameters.check_names({one.name for made in trials for one in (*made.rig.constants, *made.rig.unknowns)})
    return trials
