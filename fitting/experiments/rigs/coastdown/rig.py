"""The coast-down's equation of motion.

    (mass + rotating_mass) dv/dt = -rho/2 CdA u |u| - f1 v - rolling_force - mass g sin(slope)

where u = v + headwind. Its wheels and suspension are not stepped: their ripple would swamp the gradient,
and their rolling loss is the mesh's and not the tyre's.
"""

from collections.abc import Mapping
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
from jaxbeam.jbeam import Vehicle, value_of
from jaxbeam.sensors import drag_area

from ....solvers.space import Unknown
from ...resampling import hermite
from ..rig import Rig, Series, Setup
from .wind import with_headwind

_STEP = 1.0  # s, for fourth-order Runge-Kutta
_STEP_COUNTS = (64, 4096)
_USUAL_AREA = 0.7  # m^2
_USUAL_ROLLING = 0.012  # of the weight


def build_coastdown(setup: Setup) -> Rig:
    experiment = setup.experiment
    if experiment.inputs:
        raise InputError("a coast-down takes no input. Give its grade and headwind as numbers.")
    setup = with_headwind(setup)
    if not experiment.sensors or any(sensor.kind != "velocity" for sensor in experiment.sensors):
        raise InputError('a coast-down needs a sensor, and has only kind = "velocity": the forward speed.')
    if experiment.mass is None and setup.vehicle is None:
        raise InputError("a coast-down needs mass (kg), or a [model] to take it from.")
    return CoastdownRig(setup)


class CoastdownRig(Rig):
    def __init__(self, setup: Setup) -> None:
        self._setup, experiment, vehicle = setup, setup.experiment, setup.vehicle
        self.experiment = experiment  # with any wind as a headwind
        self._has_shape = vehicle is not None and bool(vehicle.triangles)
        self._weights = [experiment.mass or 0.0]
        if experiment.mass is None and vehicle is not None:
            self._weights = [value_of(vehicle, "nodes", node, "nodeWeight") or 0.0 for node in vehicle.nodes]
        self.gravity = Settings.gravity if experiment.gravity is None else abs(experiment.gravity)
        self._climb = self.gravity * float(np.sin(np.arctan(experiment.grade)))
        logged = next(iter(setup.measured.values()), None)
        self.times = self._sample_times()
        # After braking the coast goes on from a speed of its own. The stretches are integrated side by side.
        restarts = logged.restarts if logged else ()
        self._edges = np.array([0.0, *restarts, self.times[-1]])
        self._steps = int(np.clip(self.times[-1] / _STEP, *_STEP_COUNTS))
        self.cost = 3e-7 * self._steps + 2e-8 * len(self.times)
        mass = float(np.sum(self._weights))
        (speed, *resumed), area, rolling = self._guess(logged, mass)
        self._start_speed = self._given_speed()
        if self._start_speed is None:
            if logged is None:
                raise InputError(
                    "a coast-down with no logged speed needs velocity = [0, -30, 0] to start at."
                )
            self.unknowns = (Unknown("start speed", speed, -np.inf, np.inf, 0.05 * speed + 0.01, unit="m/s"),)
        self._resumed = tuple(
            Unknown(f"speed after braking {number}", guess, -np.inf, np.inf, 0.05 * speed + 0.01, unit="m/s")
            for number, guess in enumerate(resumed, 1)
        )
        self.unknowns += self._resumed
        self.constants = (
            Unknown("rolling_force", rolling, 0.0, np.inf, rolling, unit="N"),
            Unknown("drag_area", area, 0.0, np.inf, area, unit="m^2"),
            # Published road-load curves have f1 of either sign.
            Unknown("f1", experiment.f1, -np.inf, np.inf, rolling / max(speed, 1.0), unit="N*s/m"),
        )

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        experiment = self._setup.experiment
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values.values()))
        mass = self.mass(values)
        inertia = mass + experiment.rotating_mass
        by_air = 0.5 * experiment.air_density * self._drag_area(values) / inertia
        steady = (values.get("rolling_force", 0.0) + mass * self._climb) / inertia
        by_speed = values.get("f1", experiment.f1) / inertia
        steps = np.diff(self._edges) / self._steps
        step = jnp.asarray(steps[:, None], float)

        def acceleration(speed: Array) -> Array:
            air = speed + experiment.headwind
            return -by_air * air * jnp.abs(air) - by_speed * speed - steady

        def advance(speed: Array, _: None) -> tuple[Array, Array]:
            first = acceleration(speed)
            second = acceleration(speed + step / 2 * first)
            third = acceleration(speed + step / 2 * second)
            fourth = acceleration(speed + step * third)
            return speed + step / 6 * (first + 2 * second + 2 * third + fourth), speed

        starts = [values.get("start speed", self._start_speed or 0.0)]
        starts += [values.get(one.name, one.start) for one in self._resumed]
        start = jnp.stack([jnp.zeros(lanes) + one for one in starts])
        knots = jax.lax.scan(advance, start, None, self._steps + 1)[1]
        stretch = np.searchsorted(self._edges[1:-1], self.times, "right")
        taken = (self.times - self._edges[stretch]) / steps[stretch]
        index = np.minimum(taken.astype(int), self._steps - 1)
        share = (taken - index)[:, None]
        leaving, chord = step * acceleration(knots), jnp.diff(knots, axis=0)[index, stretch]
        rise = hermite(share, chord, leaving[index, stretch], leaving[index + 1, stretch])
        speed = knots[index, stretch] + rise
        # The smooth curve runs on through zero, so that a stop between two steps is exact.
        return {sensor.name: jnp.where(speed < 0, 0.0, speed) for sensor in experiment.sensors}

    def derived(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
        """With the road load in still air, f0 + f1 v + f2 v^2."""
        experiment, area = self._setup.experiment, self._compiled_area(dict(values))
        zero: Any = np.zeros(np.shape(area))
        return {
            "drag_area": (area, "m^2"),
            "f0": (zero + np.asarray(values.get("rolling_force", 0.0)), "N"),
            "f1": (zero + np.asarray(values.get("f1", experiment.f1)), "N*s/m"),
            "f2": (zero + 0.5 * experiment.air_density * np.asarray(area), "N*s^2/m^2"),
        }

    @cached_property
    def _compiled_area(self) -> Any:
        return jax.jit(self._drag_area)

    @cached_property
    def _shape(self) -> Assembly:
        vehicle, plate = self._setup.vehicle, self._setup.simulation.plate_coefficient
        assert vehicle is not None
        settings = Settings(rules=self._setup.simulation.rules, ground=None, self_collision=False, fire=False)
        settings = settings if plate is None else replace(settings, plate_coefficient=plate)
        skin = Vehicle(nodes=vehicle.nodes, triangles=vehicle.triangles, ref_nodes=vehicle.ref_nodes)
        return assemble(skin, settings, free=tuple(self._setup.start))

    def _drag_area(self, values: Mapping[str, Array]) -> Array:
        """The rig's constant if a parameter names it, and otherwise the model's."""
        if "drag_area" in values:
            return values["drag_area"]
        if not self._has_shape:
            raise InputError(
                'a coast-down needs a model with triangles, or a parameter with key = "drag_area".'
            )
        return drag_area(self._shape.bind(values))

    def mass(self, values: Mapping[str, Array]) -> Array | float:
        if not any(variables_of(weight) & values.keys() for weight in self._weights):
            return float(np.sum(self._weights))
        return evaluator(self._weights, list(values))(values).sum(0)

    def _sample_times(self) -> np.ndarray:
        setup = self._setup
        clocks = [logged.time for logged in setup.measured.values()]
        if not clocks or any(sensor.delay for sensor in setup.experiment.sensors):
            clocks = [np.linspace(0.0, setup.duration, max(round(setup.duration * setup.rate), 1) + 1)]
        return np.unique(np.concatenate(clocks))

    def _given_speed(self) -> float | None:
        """The size of the experiment's `velocity`, if that is set to numbers."""
        velocity = self._setup.experiment.velocity
        if velocity == "fit" or "fit" in velocity or not any(velocity):
            return None
        return float(np.linalg.norm(np.array(velocity, float)))

    def _guess(self, logged: Series | None, mass: float) -> tuple[list[float], float, float]:
        """Each stretch's start speed, drag area and rolling force. The law's integral is linear in them."""
        experiment, usual = self._setup.experiment, _USUAL_ROLLING * mass * Settings.gravity
        if logged is None:
            return [0.0], _USUAL_AREA, usual
        gain = next(sensor.gain for sensor in experiment.sensors if sensor.name in self._setup.measured)
        speed = logged.values / (1.0 if gain == "fit" else gain)
        if np.median(speed[: max(len(speed) // 20, 1)]) <= 0:
            raise InputError(
                "the logged speed doesn't start above zero. Choose a window in which the car coasts."
            )
        moving = speed > 0.05 * np.quantile(speed, 0.99)
        air = speed + experiment.headwind
        pressure = 0.5 * max(experiment.air_density, 1e-3) * air * np.abs(air)
        impulse = np.cumsum(pressure * np.gradient(logged.time))
        stretch = np.searchsorted(logged.restarts, logged.time)
        basis = np.column_stack([np.eye(stretch[-1] + 1)[stretch], -impulse, -logged.time])[moving]
        inertia = mass + experiment.rotating_mass
        lost = experiment.f1 / inertia * np.cumsum(speed * np.gradient(logged.time))
        found = np.linalg.lstsq(basis, (speed + lost)[moving])[0]
        area, rolling = found[-2:] * inertia
        rolling -= mass * self._climb
        if area <= 0 or rolling <= 0:  # too narrow a range of speeds, so they share the loss
            total = max(area * pressure[moving].mean() + rolling, 0.01 * usual)
            area, rolling = total / 2 / np.abs(pressure[moving]).mean(), total / 2
        resumed = speed[np.searchsorted(logged.time, logged.restarts)].tolist()
        return [float(max(found[0], 0.5 * speed[0])), *resumed], float(area), float(rolling)
