"""The balance of a car's body over some laps. The road never enters it.

Fast band: the corners' forces give the body's vertical, pitch and roll acceleration, which tells the dampers.
Slow band: each axle's springs carry its downforce and its share of the load transfer.

Load transfer goes partly through the links, at levers that no sheet states well. So the log gives
them. Such free terms act linearly and are solved for exactly, by projecting them out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError

from ....result import Review
from ....solvers.space import Unknown
from ....study.schema import Sensor
from ..rig import Rig, Setup
from .clock import Band
from .corners import Body, Corners, standing_of
from .downforce import AREAS, Downforce
from .driving import AXLES, BODY_SENSORS, Driving
from .review import lap_review

_BY_AXLE = np.array([[1.0, 1, 0, 0], [0, 0, 1, 1]])
_SAMPLE_SECONDS = 2e-7
_DRIVER = 6.0  # Hz; above it the rate of a horizontal acceleration is mostly noise
_LONGEST_DELAY = 0.06  # s, that the reader may have left between travel and the body's sensors
# One sigma of what is stated or assumed. The log sets each of these far better, unless it lacks a channel.
_MASS_DOUBT, _INERTIA_DOUBT = 0.1, 0.4  # shares
_CENTRE_DOUBT, _MOUNTING_DOUBT = 0.03, 0.4  # m
_LEAST_STOP = 1.0  # N


@dataclass(frozen=True)
class Balance:
    """One sensor's rows, and an orthonormal basis of its free terms."""

    measured: np.ndarray
    free: np.ndarray  # (terms, rows)

    @classmethod
    def of(cls, measured: np.ndarray, terms: np.ndarray) -> "Balance":
        sizes = np.linalg.norm(terms, axis=1, keepdims=True)
        _, weights, basis = np.linalg.svd(terms / np.where(sizes > 0, sizes, 1), full_matrices=False)
        return cls(measured, basis[weights > 1e-7 * weights[0]])

    def left_of(self, error: Any) -> Any:
        """Once the free terms have taken what they can."""
        free = self.free.astype(error.dtype)
        return error - (error @ free.T) @ free

    def reading(self, error: Array) -> Array:
        return self.measured.astype(error.dtype) + self.left_of(error)


class LapRig(Rig):
    def __init__(self, setup: Setup) -> None:
        if setup.vehicle is None:
            raise InputError("the lap rig needs a car. Add [model] with its path; jaxbeam car makes one.")
        assert isinstance(setup.prepared, Driving)
        self.setup, self.driving = setup, setup.prepared
        standing, driving = standing_of(setup.vehicle, setup.simulation), self.driving
        self.body = Body(setup.vehicle, standing)
        self.travel, speed, blur = (
            one / self.body.motion_ratios[:, None]
            for one in (driving.travel, driving.travel_speed, driving.blur[:, None])
        )
        self.corners = Corners(setup, setup.vehicle, standing, (self.travel, speed), blur[:, 0])
        self.downforce = Downforce(setup, setup.vehicle, standing)
        # N for each metre of an axle's mean logged travel
        self.axle_rates = _BY_AXLE @ (
            np.asarray(standing.linkage.wheel_rates) @ (1 / self.body.motion_ratios)
        )
        self.sums = np.vstack([_BY_AXLE, self.body.left])  # front force, rear force and roll moment
        self.times, self.cost = driving.slow.times, _SAMPLE_SECONDS * len(driving.clock.times)
        self.constants, self.unknowns = self.downforce.constants, self._unknowns()

    def times_of(self, sensor: Sensor) -> np.ndarray:
        return self.setup.measured[sensor.name].time

    def simulate(self, values: Mapping[str, Array], horizon: Array | float = np.inf) -> dict[str, Array]:
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values.values()))
        given = {name: jnp.broadcast_to(value, lanes)[:, None] for name, value in values.items()}
        if lanes == (1,):
            lane = self._readings({name: value[0] for name, value in given.items()})
            return {name: rows[:, None] for name, rows in lane.items()}
        return {name: rows.T for name, rows in jax.lax.map(self._readings, given).items()}

    def derived(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, str]]:
        areas = self.downforce.areas_now(values)
        return {name: (area, "m^2") for name, area in zip(AREAS, areas, strict=True)}

    def review(self, values: Mapping[str, float]) -> Review:
        return lap_review(self.setup, self.driving, self.corners, self.body.motion_ratios, values)

    def _readings(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """Each value is (1,)."""
        driving, (held, pressure) = self.driving, self.held_spectra
        dtype = jnp.result_type(complex)
        sums, areas = jnp.asarray(held, dtype), self.downforce.areas(values)
        if driving.fast:
            fitted = self.corners.of_fitted_beams(values, self.sums)
            sums += driving.clock.spectrum(fitted, jnp)[:, : held.shape[1]]
        front, rear = sums[:2] - areas * jnp.asarray(pressure, dtype)
        errors = {
            f"{axle} travel": -driving.slow.rows(load, jnp) / float(rate)
            for axle, load, rate in zip(AXLES, (front, rear), self.axle_rates, strict=True)
        }
        transfer: Any = 0.0
        for role in driving.fast_roles[:1]:  # the horizontal accelerometers are taken to be as late as this
            early = jnp.exp(2j * np.pi * self.widest.frequencies * values[f"{BODY_SENSORS[role][0]} delay"])
            transfer = early * self.load_transfer
        for name, signal in self._fast_signals(
            values, self.motion(values, sums[0], sums[1], sums[2], jnp) - transfer, jnp
        ).items():
            errors[name] = signal - self.balances[name].measured.astype(signal.dtype)
        return {name: self.balances[name].reading(error) for name, error in errors.items()}

    def response(self, values: Mapping[str, float], forces: np.ndarray) -> dict[str, np.ndarray]:
        """What further (corners, samples) forces would add to each fast sensor."""
        signals = self._fast_signals(values, self.motion(values, *self.spectrum(self.sums @ forces)), np)
        return {name: self.balances[name].left_of(signal) for name, signal in signals.items()}

    def sensed(self, values: Mapping[str, Any], motion: Any) -> tuple[Any, Any, Any]:
        """The `motion` where the sensors are."""
        heave, pitch, roll = motion
        heave = (
            heave
            + values.get("accelerometer left", 0.0) * roll
            - values.get("accelerometer ahead", 0.0) * pitch
        )
        return heave, pitch, roll

    def _fast_signals(self, values: Mapping[str, Any], motion: Any, xp: ModuleType) -> dict[str, Any]:
        signals, sensed = {}, self.sensed(values, motion)
        for (role, (name, _)), acceleration in zip(BODY_SENSORS.items(), sensed, strict=True):
            if compared := self.driving.fast.get(role):
                signals[name] = compared.of(acceleration, values[f"{name} delay"], xp)
        return signals

    def motion(
        self, values: Mapping[str, Any], front: Any, rear: Any, rolling: Any, xp: ModuleType = np
    ) -> Any:
        """The body's accelerations in heave, pitch and roll."""
        body, ahead = self.body, (_BY_AXLE @ self.body.ahead / 2).tolist()
        pitching = (
            values.get("centre of mass ahead", 0.0) * (front + rear) - ahead[0] * front - ahead[1] * rear
        )
        heave = (front + rear) / values.get("sprung mass", body.mass)
        pitch = pitching / values.get("pitch inertia", body.pitch_inertia)
        return xp.stack([heave, pitch, rolling / values.get("roll inertia", body.roll_inertia)])

    def _unknowns(self) -> tuple[Unknown, ...]:
        """With the mass and inertias free, the springs alone set the scale of the forces."""

        def stated(name: str, value: float, doubt: float, unit: str) -> Unknown:
            prior = (value, doubt * value)
            return Unknown(name, value, value / 10, 10 * value, prior=prior, direct=True, unit=unit)

        def place(name: str, doubt: float) -> Unknown:
            return Unknown(name, 0.0, typical=doubt, prior=(0.0, doubt), direct=True, unit="m")

        body, roles = self.body, self.driving.fast_roles
        by_role = {
            "vertical": [
                stated("sprung mass", body.mass, _MASS_DOUBT, "kg"),
                place("accelerometer ahead", _MOUNTING_DOUBT),
                place("accelerometer left", _MOUNTING_DOUBT),
            ],
            "pitch_rate": [
                stated("pitch inertia", body.pitch_inertia, _INERTIA_DOUBT, "kg*m^2"),
                place("centre of mass ahead", _CENTRE_DOUBT),
            ],
            "roll_rate": [stated("roll inertia", body.roll_inertia, _INERTIA_DOUBT, "kg*m^2")],
        }
        delays = [
            Unknown(
                f"{BODY_SENSORS[role][0]} delay", 0.0, -_LONGEST_DELAY, _LONGEST_DELAY, 0.01, None, True, "s"
            )
            for role in roles
        ]
        return (*(one for role in roles for one in by_role[role]), *delays)

    @cached_property
    def widest(self) -> Band:
        bands = [self.driving.slow, *(one.band for one in self.driving.fast.values())]
        return min(bands, key=lambda band: band.stride)

    def spectrum(self, signals: np.ndarray) -> np.ndarray:
        return self.widest.cut(self.driving.clock.spectrum(signals)).copy()

    @cached_property
    def held_spectra(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the sums that no value changes, and of the dynamic pressure.

        With no fast channel, only a delay that nobody knows could tell the dampers, so they are held too.
        """
        held, fitted, _ = self.corners.at_start
        pressure = self.setup.experiment.air_density / 2 * self.driving.speed**2
        return self.spectrum(self.sums @ (held if self.driving.fast else held + fitted)), self.spectrum(
            pressure
        )

    @cached_property
    def load_transfer(self) -> np.ndarray:
        """The part of `motion` that only holds the body against its horizontal acceleration and the air.

        It carries the accelerometers' noise, so the fit would shrink any factor on it and bias the dampers.
        Hence the levers come from the slow band, and the inertias from a rough fit of their own.
        It spans the whole band, so that an accelerometer's height only changes the apparent inertias.
        """
        driving, (held, fitted, _) = self.driving, self.corners.at_start
        forward = driving.longitudinal
        drivers = self.spectrum(np.stack([forward, driving.lateral, abs(forward), driving.speed**2]))
        others = self.spectrum(np.stack([np.ones_like(forward), *driving.body.values()]))
        terms = driving.slow.rows(np.vstack([drivers, drivers[:2] * 1j * self.widest.frequencies, others]))
        sums = driving.slow.rows(self.spectrum(self.sums @ (held + fitted - self._stops)))
        terms = np.vstack([terms, driving.slow.rows(self.spectrum(self._stops))])
        sizes = np.linalg.norm(terms, axis=1, keepdims=True) + 1e-300
        levers = np.linalg.lstsq((terms / sizes).T, sums.T, rcond=1e-6)[0] / sizes
        transfer = self.motion({}, *(levers[: len(drivers)].T @ drivers))
        springs, dampers = (self.motion({}, *self.spectrum(self.sums @ one)) for one in (held, fitted))
        for at, role in enumerate(BODY_SENSORS):
            if compared := driving.fast.get(role):
                transfer[at] *= compared.first_gain(np.stack([springs[at], dampers[at], transfer[at]]))
        return transfer

    @cached_property
    def _stops(self) -> np.ndarray:
        """A stop's gap depends on the pots' zero, so the share of its force that acts is free."""
        stops = self.corners.at_start[2]
        return stops * (np.abs(stops).max(1, keepdims=True) > _LEAST_STOP)

    @cached_property
    def balances(self) -> dict[str, Balance]:
        driving, found = self.driving, {}
        turning = 2j * np.pi * self.widest.frequencies  # a derivative, which takes up a channel's delay
        steady = self.spectrum(np.stack([np.ones_like(driving.speed), driving.longitudinal, driving.lateral]))
        smooth = steady / (1 + (self.widest.frequencies / _DRIVER) ** 8)
        common = [steady[0], *(turning * smooth)]
        common.extend(self.spectrum(self._stops[self._stops.any(1)]))
        # Bars are known less well than springs, so they don't set the scale.
        twists = self.spectrum(self.travel[::2] - self.travel[1::2])
        for role, one in driving.fast.items():
            terms = (
                one.band.cut(np.array([*common, *(() if role == "pitch_rate" else twists)])) * one.response
            )
            found[BODY_SENSORS[role][0]] = Balance.of(one.measured, one.band.rows(terms))
        for index, axle in enumerate(AXLES):
            terms = np.vstack(list(self.slow_terms[index].values()))
            found[f"{axle} travel"] = Balance.of(driving.axle_travel[index], terms)
        return found

    @cached_property
    def slow_terms(self) -> list[dict[str, np.ndarray]]:
        """For each axle, what loads its springs beside downforce, each (terms, slow rows)."""
        driving = self.driving

        def rows(*signals: np.ndarray) -> np.ndarray:
            return driving.slow.rows(driving.clock.spectrum(np.array(signals)))

        forward, lateral = driving.longitudinal, driving.lateral
        body = [driving.body[role] for role in ("vertical", "pitch_rate") if role in driving.body]
        shared = {
            "load transfer": rows(np.ones_like(forward), forward, lateral, np.gradient(forward), *body),
            "anti-dive": rows(np.abs(forward)),
            "jacking and banking": rows(np.abs(lateral)),
        }
        return [shared | {"bump stops": rows(stops)} for stops in _BY_AXLE @ self._stops]
