"""A coast as a speed over time."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError

from ....solvers.space import Unknown
from ...resampling import hermite
from ..rig import Rig, Series, Setup
from .bins import BinsRig
from .road_load import USUAL_AREA, RoadLoadRig
from .wind import with_headwind

_STEP = 1.0  # s, for fourth-order Runge-Kutta
_STEP_COUNTS = (64, 4096)


def build_coastdown(setup: Setup) -> Rig:
    experiment, setup = setup.experiment, with_headwind(setup)
    if experiment.bin_width is not None:
        return BinsRig(setup)
    if experiment.inputs:
        raise InputError("a coast-down takes no input. Give its grade and headwind as numbers.")
    if not experiment.sensors or any(sensor.kind != "velocity" for sensor in experiment.sensors):
        raise InputError('a coast-down needs a sensor, and has only kind = "velocity": the forward speed.')
    return CoastdownRig(setup)


class CoastdownRig(RoadLoadRig):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        logged = next(iter(setup.measured.values()), None)
        self.times = self._sample_times()
        # Each coast of a log goes on from a speed of its own. The stretches are integrated side by side.
        self._opens = np.array([0.0, *(logged.restarts if logged else ())])
        lasts = np.searchsorted(self.times, [*self._opens[1:], np.inf]) - 1
        self._lengths = np.maximum(self.times[lasts] - self._opens, 1e-9)
        self._steps = int(np.clip(self._lengths.max() / _STEP, *_STEP_COUNTS))
        self.cost = 3e-7 * self._steps + 2e-8 * len(self.times)
        (speed, *resumed), area, rolling = self._guess(logged)
        self._start_speed = self._given_speed()
        if self._start_speed is None:
            if logged is None:
                raise InputError(
                    "a coast-down with no logged speed needs velocity = [0, -30, 0] to start at."
                )
            self.unknowns = (Unknown("start speed", speed, -np.inf, np.inf, 0.05 * speed + 0.01, unit="m/s"),)
        self._resumed = tuple(
            Unknown(f"start speed {number}", guess, -np.inf, np.inf, 0.05 * speed + 0.01, unit="m/s")
            for number, guess in enumerate(resumed, 2)
        )
        self.unknowns += self._resumed
        self.constants = self._constants(area, rolling, speed)

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        experiment = self._setup.experiment
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values.values()))
        acceleration, steps = self.acceleration(values), self._lengths / self._steps
        step = jnp.asarray(steps[:, None], float)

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
        stretch = np.searchsorted(self._opens[1:], self.times, "right")
        taken = (self.times - self._opens[stretch]) / steps[stretch]
        index = np.minimum(taken.astype(int), self._steps - 1)
        share = (taken - index)[:, None]
        leaving, chord = step * acceleration(knots), jnp.diff(knots, axis=0)[index, stretch]
        rise = hermite(share, chord, leaving[index, stretch], leaving[index + 1, stretch])
        speed = knots[index, stretch] + rise
        # The smooth curve runs on through zero, so that a stop between two steps is exact.
        return {sensor.name: jnp.where(speed < 0, 0.0, speed) for sensor in experiment.sensors}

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

    def _guess(self, logged: Series | None) -> tuple[list[float], float, float]:
        """Each stretch's start speed, drag area and rolling force. The law's integral is linear in them."""
        experiment = self.experiment
        if logged is None:
            return [0.0], USUAL_AREA, self._usual_rolling
        gain = next(sensor.gain for sensor in experiment.sensors if sensor.name in self._setup.measured)
        speed = logged.values / (1.0 if gain == "fit" else gain)
        if np.median(speed[: max(len(speed) // 20, 1)]) <= 0:
            raise InputError(
                "the logged speed doesn't start above zero. Choose a window in which the car coasts."
            )
        moving = speed > 0.05 * np.quantile(speed, 0.99)
        pressure, stretch = self._pressure(speed), np.searchsorted(logged.restarts, logged.time, "right")
        steps = np.r_[0.0, np.diff(logged.time) * (np.diff(stretch) == 0)]
        integrals = [-np.cumsum(pressure * steps), -np.cumsum(steps)]
        basis = np.column_stack([np.eye(stretch[-1] + 1)[stretch], *integrals])[moving]
        lost = experiment.f1 / self._inertia * np.cumsum(speed * steps)
        found = np.linalg.lstsq(basis, (speed + lost)[moving])[0]
        area, rolling = self._starts(found[-2] * self._inertia, found[-1] * self._inertia, pressure[moving])
        resumed = speed[np.searchsorted(logged.time, logged.restarts)].tolist()
        return [float(max(found[0], 0.5 * speed[0])), *resumed], area, rolling
