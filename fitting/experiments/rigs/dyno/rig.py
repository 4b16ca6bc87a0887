"""The dyno's force, with no stepping.

Where the sensed beams join only fixed and driven nodes, nothing has to be integrated, and the simulator's
beam law is evaluated at the logged samples.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.build import Assembly, Settings, assemble
from jaxbeam.errors import InputError
from jaxbeam.formula import evaluator, variables_of
from jaxbeam.jbeam import Row, Vehicle, applies, beam_type, value_of
from jaxbeam.keys import POSITION_KEYS
from jaxbeam.model import Model
from jaxbeam.sensors import beam_tension

from ....result import Review
from ....solvers.space import Unknown
from ....study.schema import Sensor
from ....study.selectors import label, select
from ....telemetry.timing import within
from ...strokes import Stroke, loop_size, stroke_of, unexcited_parameters
from ..rig import Rig, Setup, one_lane
from ..stepping import build_stepping
from .drive import MOTIONS, drive_at, driven_nodes, sample_times, with_displacements
from .hysteresis import dahl_friction, filtered_rate, maxwell_speed

HYSTERESIS = ("gas_spring", "series_stiffness", "seal_friction")
_SPLITS = ("beamDampVelocitySplit", "beamDampVelocitySplitRebound")
_LONGEST_STEP = 0.005  # s, for a damper with hysteresis or a filter
_FASTEST = 1e3  # m/s; stands for a split that is not set
_NEGATIVE_GAS = (
    "gas_spring is negative, which no gas is. The fuller model may predict the force well, but its terms "
    "stand in for something that it lacks, so don't read them as parts of the damper."
)
_SAMPLE_SECONDS, _STATE_SECONDS = 8e-8, 2.5e-7

_tensions = jax.jit(jax.vmap(beam_tension, (None, 0, 0)))  # traced once for all its uses


def build_dyno(setup: Setup) -> Rig:
    experiment, vehicle = setup.experiment, setup.vehicle
    if vehicle is None:
        raise InputError("the dyno rig needs a model. Add [model] with its path, or use jaxbeam dyno.")
    driven = driven_nodes(setup, vehicle)
    if not experiment.inputs or not experiment.sensors:
        raise InputError('the dyno rig needs a sensor, and an input such as kind = "motion".')
    sensed = {}
    for sensor in experiment.sensors:
        if sensor.kind in ("force", "length", "rate"):
            if sensor.beams is None:
                raise InputError(f'sensor "{sensor.name}" of kind "{sensor.kind}" needs beams.')
            sensed[sensor.name] = select(vehicle, "beams", sensor.beams)
    held = {name for names in driven.values() for name in names}
    held |= {node.values["id"] for node in vehicle.nodes if node.values.get("fixed")}
    beams = [vehicle.beams[index] for indices in sensed.values() for index in indices]
    if (
        len(sensed) == len(experiment.sensors)
        and all(drive.kind in MOTIONS for drive in experiment.inputs)
        and all(held.issuperset(_ends(beam)) and beam_type(beam) != "LBEAM" for beam in beams)
    ):
        return DynoRig(setup, vehicle, driven, sensed)
    if experiment.table:
        raise InputError(
            "a table needs force, length or rate sensors on beams between fixed or driven nodes."
        )
    return build_stepping(with_displacements(setup), gravity=0.0, ground=False)


def _ends(beam: Row) -> tuple[str, str]:
    return beam.values["id1"], beam.values["id2"]


def only_beams(vehicle: Vehicle, indices: list[int]) -> Vehicle:
    """Those beams alone, undamaged and between fixed nodes, so that the rest of a car costs nothing."""
    intact = {"beamDeform": np.inf, "beamStrength": np.inf}
    beams = tuple(
        replace(beam, values={**beam.values, **intact}) for beam in map(vehicle.beams.__getitem__, indices)
    )
    ends = {end for beam in beams for end in _ends(beam)}
    nodes = [node for node in vehicle.nodes if node.values["id"] in ends]
    fixed = tuple(replace(node, values={**node.values, "fixed": True}) for node in nodes)
    return Vehicle(nodes=fixed, beams=beams, variables=vehicle.variables, defaults=vehicle.defaults)


class DynoRig(Rig):
    reviews_residual = True
    # The one sensor's signal, where a program that other rigs share gives it.
    precompiled_force: Callable[[Mapping[str, float]], np.ndarray] | None = None

    def __init__(
        self, setup: Setup, vehicle: Vehicle, driven: dict[int, list[str]], sensed: dict[str, list[int]]
    ) -> None:
        self._setup, self._driven, self._table = setup, driven, setup.experiment.table
        used = sorted({index for indices in sensed.values() for index in indices})
        self._vehicle = only_beams(vehicle, used)
        self._rows = {name: np.searchsorted(used, indices) for name, indices in sensed.items()}
        self._forces = [sensor for sensor in setup.experiment.sensors if sensor.kind == "force"]
        self._filters = not self._table and any(
            cutoff > 0 or variables_of(cutoff) for cutoff in self._numbers("dampCutoffHz", 0.0)
        )
        self._series = "series_stiffness" in setup.start and bool(self._forces) and not self._table
        has_state = not self._table and (self._filters or self._series or "seal_friction" in setup.start)
        self.has_state = has_state
        self.times = sample_times(setup, _LONGEST_STEP if has_state else None)
        self.cost = len(self.times) * len(used) * (_SAMPLE_SECONDS + has_state * _STATE_SECONDS)
        self.constants = self._constants() if self._forces else ()
        for sensor in self._forces:
            pairs = {frozenset(_ends(self._vehicle.beams[row])) for row in self._rows[sensor.name]}
            if len(pairs) > 1 and (named := [key for key in HYSTERESIS if key in setup.start]):
                raise InputError(
                    f'{named[0]} belongs to one damper, but the beams of sensor "{sensor.name}" join '
                    f"{len(pairs)} pairs of nodes. Give each pair its own sensor."
                )

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        placed, length, rate = self._geometry(values)
        model, damped = self._assembly.bind(values), self._damped_rate(placed, rate, values)
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values.values()))
        shape = (*length.shape[:2], *lanes)
        tension = _tensions(model, jnp.broadcast_to(length, shape), jnp.broadcast_to(damped, shape))
        signals = {}
        for sensor in self._setup.experiment.sensors:
            rows = self._rows[sensor.name]
            if sensor.kind == "force":
                signal = tension[:, rows].sum(1)
                signal += self._rig_force((length - placed)[:, rows[0]], rate[:, rows[0]], values)
            else:
                signal = (length if sensor.kind == "length" else rate)[:, rows].mean(1)
            signals[sensor.name] = jnp.broadcast_to(signal, (len(self.times), *lanes))
        return signals

    def sensed_motion(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The first beam's placed length, and its length and rate at `times`, at the starting values."""
        placed, length, rate = map(np.asarray, self._geometry({}))
        return float(placed[0, 0]), length[:, 0, 0], rate[:, 0, 0]

    def force_at(self, values: Mapping[str, Array], placed: float, length: Array, rate: Array) -> Array:
        """For a rig of one beam, one lane and no state: the force at any (samples,) lengths and rates."""
        tension = _tensions(self._assembly.bind(values), length[:, None, None], rate[:, None, None])[:, 0]
        return (tension + self._rig_force(length[:, None] - placed, rate[:, None], values))[:, 0]

    def compile_review(self, values: Mapping[str, float]) -> None:
        if self.precompiled_force is None:
            self._inspect.lower(one_lane(values)).compile()

    def review(self, values: Mapping[str, float]) -> Review:
        (placed, length, rate, damped), signals = jax.device_get(self._inspect(one_lane(values)))
        placed, travel, rate = placed[:, 0], (length - placed)[..., 0], rate[..., 0]
        opens, closes = self._setup.experiment.window or (0.0, np.inf)
        rows = within(self.times, opens, min(closes, self._setup.duration))
        strokes: dict[str, Stroke] = {}
        bounded = self._assembly.on_host({**self._setup.start, **values}).params.beams.bounded
        for row, beam in enumerate(self._vehicle.beams):
            if bounded is not None and beam_type(beam) == "BOUNDED":
                name = label("beams", beam)
                name = f"{name} #{row + 1}" if name in strokes else name
                motion = placed[row], travel[rows, row], damped[rows, row, 0]
                strokes[name] = stroke_of(self._vehicle, beam, bounded, len(strokes), *motion)
        axes = {}
        for sensor in self._forces:
            row = self._rows[sensor.name][0]
            position = {} if self._table else {"position": (travel[:, row], "m")}
            axes[sensor.name] = {"velocity": (rate[:, row], "m/s"), **position}
        loops = (
            self._loop(sensor, signals, axes[sensor.name]["velocity"][0]) for sensor in self._loop_sensors
        )
        warnings = [text for text in loops if text]
        if self._series and values.get("gas_spring", 0.0) * np.ptp(travel) < -0.02 * self.constants[0].scale:
            warnings.append(_NEGATIVE_GAS)
        return Review(
            warnings=warnings,
            reasons=unexcited_parameters(list(strokes.values())),
            damper_speeds={name: stroke.rate for name, stroke in strokes.items()},
            damper_splits={name: stroke.splits for name, stroke in strokes.items()},
            axes=axes,
        )

    def damper_velocities(self, values: Mapping[str, float]) -> dict[str, np.ndarray]:
        axes = {} if self._table else self.review(values).axes
        return {sensor: own["velocity"][0] for sensor, own in axes.items()}

    @cached_property
    def _assembly(self) -> Assembly:
        simulation = self._setup.simulation
        # The series spring's exact solution needs straight segments, and it rounds the knees off by itself.
        smoothing = 0.0 if self._series else simulation.smoothing
        settings = Settings(
            step=simulation.step, smoothing=smoothing, rules=simulation.rules, ground=None, fire=False
        )
        return assemble(self._vehicle, settings, free=tuple(self._setup.start))

    @cached_property
    def _strokes(self) -> tuple[np.ndarray, np.ndarray]:
        """How each beam's second node moves against its first: offset and velocity, (times, beams, 3, 1)."""
        drive, still = drive_at(self._setup, self._driven, self.times), np.zeros((len(self.times), 3))
        ends = [_ends(beam) for beam in self._vehicle.beams]
        offset, velocity = (
            np.stack([motion.get(second, still) - motion.get(first, still) for first, second in ends], 1)
            for motion in (drive.displacement, drive.velocity)
        )
        return offset[..., None], velocity[..., None]

    @cached_property
    def _inspect(self) -> Any:
        def inspect(values: Mapping[str, Array]) -> tuple:
            placed, length, rate = self._geometry(values)
            motion = placed, length, rate, self._damped_rate(placed, rate, values)
            return motion, signals(values) if self._loop_sensors else {}

        def signals(values: Mapping[str, Array]) -> Mapping[str, Any]:
            if self.precompiled_force is None:
                return self.simulate(values)
            force = self.precompiled_force({name: float(lane[0]) for name, lane in values.items()})
            return {self._forces[0].name: force[:, None]}

        return jax.jit(inspect) if self.precompiled_force is None else inspect

    def _numbers(self, key: str, unset: float) -> list[float]:
        """A key's value in force for each beam."""
        found = (
            value_of(self._vehicle, "beams", beam, key) if applies("beams", beam, key) else None
            for beam in self._vehicle.beams
        )
        return [unset if value is None else value for value in found]

    def _evaluate(self, numbers: list[float], values: Mapping[str, Array]) -> Any:
        """(numbers, lanes), and a NumPy array where none of them is fitted."""
        if not any(variables_of(number) & values.keys() for number in numbers):
            return np.array(numbers, float)[:, None]
        return evaluator(numbers, list(values))(values)

    def _geometry(self, values: Mapping[str, Array]) -> tuple[Array, Array, Array]:
        """The placed length (beams, lanes), and length and extension rate (times, beams, lanes)."""
        nodes = {node.values["id"]: node.values for node in self._vehicle.nodes}
        ends = [_ends(beam) for beam in self._vehicle.beams]
        spans = [nodes[second][key] - nodes[first][key] for first, second in ends for key in POSITION_KEYS]
        span = self._evaluate(spans, values).reshape(len(ends), 3, -1)
        offset, velocity = self._strokes
        placed, length = (((vector**2).sum(-2) + 1e-18) ** 0.5 for vector in (span, span + offset))
        rate = ((span + offset) * velocity).sum(-2) / length
        return jnp.asarray(placed, float), jnp.asarray(length, float), jnp.asarray(rate, float)

    def _damped_rate(self, placed: Array, rate: Array, values: Mapping[str, Array]) -> Array:
        """The speed that each beam's damping acts on."""
        if self._filters:
            cutoff = self._evaluate(self._numbers("dampCutoffHz", 0.0), values)
            rate = filtered_rate(rate, cutoff, self.times, self._setup.simulation.step)
        if self._series:
            rate = self._less_series_springs(self._assembly.bind(values), placed, rate, values)
        return rate

    def _less_series_springs(
        self, model: Model, placed: Array, rate: Array, values: Mapping[str, Array]
    ) -> Array:
        """Each beam's rate, less what goes into the spring in series with its sensor's damper."""
        stiffness = values["series_stiffness"]
        given = [jnp.zeros((len(self.times), len(stiffness)))] * rate.shape[1]
        for sensor in self._forces:
            rows = self._rows[sensor.name]
            knots = self._knots(rows, values)
            shape = (len(knots), *jnp.broadcast_shapes(placed.shape, stiffness.shape))
            pair = jnp.broadcast_to(placed, shape), jnp.broadcast_to(knots[:, None], shape)
            forces = _tensions(model, *pair)[:, rows].sum(1)
            together = rate[:, rows].mean(1)
            own = maxwell_speed(knots, forces, together, stiffness, self.times)
            for row in rows:
                given[row] = together - own
        return rate - jnp.stack(given, 1)

    def _knots(self, rows: np.ndarray, values: Mapping[str, Array]) -> Array:
        """The rising speeds at which the beams' summed curve bends, with one more at each end."""
        sides = [[self._numbers(key, np.inf)[row] for row in rows] for key in _SPLITS]
        bump, rebound = (
            [split for split in side if split < _FASTEST or variables_of(split)] for side in sides
        )
        inner = self._evaluate([*(-split for split in bump), 0.0, *rebound], values)
        inner = jnp.sort(inner, axis=0) if len(bump) > 1 or len(rebound) > 1 else jnp.asarray(inner, float)
        return jnp.concatenate([inner[:1] - 1, inner, inner[-1:] + 1])

    def _rig_force(self, travel: Array, rate: Array, values: Mapping[str, Array]) -> Array:
        """As a tension, so the gas, which pushes the rod out, counts against it."""
        force = values.get("gas_spring", 0.0) * travel - values.get("gas_force", 0.0)
        if "seal_friction" in values:
            turn = values.get("seal_travel", self._setup.experiment.seal_travel)
            force += values["seal_friction"] * (
                jnp.sign(rate) if self._table else dahl_friction(travel, turn)
            )
        return force

    def _constants(self) -> tuple[Unknown, ...]:
        """Sized by the logged force, and neutral without one."""
        sensor = next((one for one in self._forces if one.name in self._setup.measured), None)
        level, size = 0.0, 1000.0
        if sensor is not None:
            logged = self._setup.measured[sensor.name].values
            size = float(logged.std()) or size
            if sensor.gain != "fit" and not isinstance(sensor.offset, str):
                level = -(float(np.median(logged)) - sensor.offset) / sensor.gain
                size /= abs(sensor.gain)
        return (
            Unknown("gas_force", level, -np.inf, np.inf, size, unit="N"),
            Unknown("gas_spring", 0.0, -np.inf, np.inf, 10 * size, unit="N/m"),
            Unknown("series_stiffness", 2e3 * size, 10 * size, 1e6 * size, 2e3 * size, unit="N/m"),
            Unknown("seal_friction", 0.02 * size, 0.0, 3 * size, 0.1 * size, unit="N"),
            Unknown("seal_travel", self._setup.experiment.seal_travel, 1e-6, 1e-2, 1e-4, unit="m"),
        )

    @cached_property
    def _loop_sensors(self) -> list[Sensor]:
        setup = self._setup
        if self._table or setup.experiment.role != "fit" or setup.start.keys() & HYSTERESIS:
            return []
        return [sensor for sensor in self._forces if sensor.name in setup.measured and not sensor.delay]

    def _loop(self, sensor: Sensor, signals: Mapping[str, np.ndarray], rate: np.ndarray) -> str:
        logged = self._setup.measured[sensor.name]
        force, speed = (np.interp(logged.time, self.times, x) for x in (signals[sensor.name][:, 0], rate))
        if not (size := loop_size(logged.values, force, speed)):
            return ""
        return (
            f'The residual of "{self._setup.experiment.name}" is a loop: at one speed, the force differs by '
            f"{size:.3g} N RMS as the damper speeds up or slows down, which no damper curve can follow. "
            "That is hysteresis, or a delay between the channels. "
            f"--hysteresis fits {', '.join(HYSTERESIS)}."
        )
