"""The forces that a car's suspension puts on its body, for prescribed travel, from its own beam laws."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import ref

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.analysis import CORNERS, Suspension, suspension
from jaxbeam.build import Settings, assemble
from jaxbeam.formula import variables_of
from jaxbeam.jbeam import Row, Vehicle, beam_type, node_mass, value_of
from jaxbeam.sensors import beam_tension

from ....devices import padded_batches, precise
from ....study.schema import Simulation
from ..dyno.rig import only_beams
from ..rig import Setup

_LEAST_RATIO = 0.02  # a beam that moves less with a wheel only flexes
_LEAST_DAMPING = 5.0  # N·s/m at the wheel, a thousandth of a damper
_LEAST_BLUR = 0.008  # m/s; less shifts no slope by 1%, and is not worth a second pass of the law
_FASTEST = 1e3  # m/s; stands for a split that is not set
_UNFELT = 1e-3  # a ratio
_BATCH = 4096  # samples at once, which stay in the cache with all their derivatives
_NUDGE = 1e-4  # m, for a beam's stiffness at rest


_tension = jax.jit(beam_tension)
_last_standing: list[tuple[ref[Vehicle], Settings, Suspension]] = []


def standing_of(vehicle: Vehicle, simulation: Simulation) -> Suspension:
    """The car at rest. A study's experiments share their car, so the last one is kept."""
    settings = Settings(step=simulation.step, smoothing=simulation.smoothing, rules=simulation.rules)
    if not any(car() is vehicle and used == settings for car, used, _ in _last_standing):
        with jax.core.eval_context():
            _last_standing[:] = [(ref(vehicle), settings, suspension(vehicle, settings))]
    return _last_standing[0][2]


class Body:
    """The sprung mass, and where the wheels are from its centre."""

    def __init__(self, vehicle: Vehicle, standing: Suspension) -> None:
        position = np.asarray(standing.linkage.position)
        hubs = np.asarray(standing.stance.hubs) @ position
        forward, left = (hubs[:2] - hubs[2:]).sum(0), (hubs[::2] - hubs[1::2]).sum(0)
        axes = np.array([forward / np.linalg.norm(forward), left / np.linalg.norm(left), [0, 0, 1]]).T
        sprung = np.asarray(standing.linkage.sprung_mass)
        self.mass, centre = float(sprung.sum()), sprung @ hubs / sprung.sum()
        self.ahead, self.left, _ = ((hubs - centre) @ axes).T
        weights = (
            np.array([float(node_mass(vehicle, node)) for node in vehicle.nodes]) * standing.linkage.body
        )
        spread = weights @ ((position - np.average(position, 0, weights)) @ axes) ** 2
        self.pitch_inertia, self.roll_inertia = (float(spread[axis] + spread[2]) for axis in (0, 1))
        self.motion_ratios = np.array([standing.corners[name].motion_ratio for name in CORNERS])


class _Beams:
    """What some beams add to the wheel rates: their damping, their stops and any change of their springs."""

    def __init__(self, setup: Setup, vehicle: Vehicle, standing: Suspension, indices: Sequence[int]) -> None:
        simulation = setup.simulation
        settings = Settings(
            step=simulation.step,
            smoothing=simulation.smoothing,
            rules=simulation.rules,
            ground=None,
            fire=False,
        )
        self._assembly = assemble(only_beams(vehicle, list(indices)), settings, free=tuple(setup.start))
        self.names = sorted(self._assembly.variables)
        ratios = np.asarray(standing.linkage.beam_ratios)[list(indices)]
        self._ratios = np.where(abs(ratios) > _UNFELT, ratios, 0.0)
        self._lengths = np.asarray(standing.linkage.beam_lengths)[list(indices), None]
        ends = self._lengths + np.array([-_NUDGE, 0, _NUDGE])
        shorter, self._preload, longer = self._tension_now(setup.start, ends, 0 * ends).T[..., None]
        self._stiffness = (longer - shorter) / (2 * _NUDGE)

    def force(self, values: Mapping[str, Array], travel: Array, speed: Array) -> Array:
        """(corners, samples) in N up on the body, for one lane of values and the wheels' motion in bump."""
        shortening, closing = (through(self._ratios, one) for one in (travel, speed))
        tension = _tension(self._assembly.bind(values), self._lengths - shortening, -closing)
        return through(self._ratios.T, self._preload - self._stiffness * shortening - tension)

    def force_now(self, values: Mapping[str, float], travel: np.ndarray, speed: np.ndarray) -> np.ndarray:
        """The same in NumPy, with one compiled law for any number of samples."""
        forces = []
        for first in range(0, travel.shape[1], _BATCH):
            shortening, closing = (self._ratios @ one[:, first : first + _BATCH] for one in (travel, speed))
            tension = self._tension_now(values, self._lengths - shortening, -closing)
            forces.append(self._ratios.T @ (self._preload - self._stiffness * shortening - tension))
        return np.hstack(forces)

    def _tension_now(self, values: Mapping[str, float], length: np.ndarray, rate: np.ndarray) -> np.ndarray:
        (batch,) = padded_batches(length.shape[1], _BATCH)
        with jax.core.eval_context():  # the caller may be tracing
            tension = _tension(self._assembly.on_host(values), length[:, batch], rate[:, batch])
        return np.asarray(tension, float)[:, : length.shape[1]]

    def splits(self, values: Mapping[str, float]) -> dict[int, tuple[float, float]]:
        rows, law = self._assembly.structure.beams, self._assembly.on_host(values).params.beams.bounded
        if law is None:
            return {}
        ratios, found = self._ratios[list(rows.order[rows.rows("bounded")])], {}
        pairs = np.column_stack([law.split, law.split_rebound])
        for corner, ratio in enumerate(ratios.T):
            best = np.argmax(ratio**2 * (1 + law.damp_fast + law.damp_rebound_fast))
            if abs(ratio[best]) > _LEAST_RATIO and pairs[best].max() < _FASTEST:
                bump, rebound = pairs[best, :: 1 if ratio[best] > 0 else -1] / abs(ratio[best])
                found[corner] = float(bump), float(rebound)
        return found


def through(ratios: np.ndarray, signals: Array) -> Array:
    """A matrix product as sums, which fuse with the law and skip the wheels that a beam doesn't feel."""
    felt = ([float(row[at]) * signals[at] for at in np.flatnonzero(row)] for row in ratios)
    return jnp.stack([sum(terms[1:], terms[0]) if terms else jnp.zeros_like(signals[0]) for terms in felt])


class Corners:
    """Arrays are (corners, samples), with forces in N up on the body, less those at rest."""

    def __init__(
        self,
        setup: Setup,
        vehicle: Vehicle,
        standing: Suspension,
        motion: Sequence[np.ndarray],
        blur: np.ndarray,
    ) -> None:
        """`motion` is the wheels' travel and speed in bump, and `blur` the RMS error of each one's speed."""
        self._motion, self._start = tuple(motion), setup.start
        # The true speed lies about the smoothed one, so the likeliest force has its knees rounded by as much.
        self._shifts = np.array([-blur, blur] if blur.max() > _LEAST_BLUR else [0 * blur])[..., None]
        self._rates = np.asarray(standing.linkage.wheel_rates)
        reach = np.abs(np.asarray(standing.linkage.beam_ratios)).max(1)
        moving = [i for i, row in enumerate(vehicle.beams) if reach[i] > _LEAST_RATIO and row.wheel is None]
        fitted = [index for index in moving if fitted_in(vehicle.beams[index], setup)]
        held = [
            i for i in moving if i not in fitted and _adds_to_the_rates(vehicle, vehicle.beams[i], reach[i])
        ]
        self._fitted, self._held = (
            _Beams(setup, vehicle, standing, indices) if indices else None for indices in (fitted, held)
        )
        self.names = self._fitted.names if self._fitted else []  # the values that the forces follow
        self._programs: dict[tuple[str, ...], jax.stages.Wrapped] = {}

    @cached_property
    def at_start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The force of all that is held, that of the fitted beams, and the stops' part of both."""
        travel, speed = self._motion
        held, fitted, *stops = (
            beams.force_now(self._start, travel, rate) if beams else 0 * travel
            for rate in (speed, 0 * speed)
            for beams in (self._held, self._fitted)
        )
        return held + self._rates @ travel, fitted, stops[0] + stops[1]

    def of_fitted_beams(self, values: Mapping[str, Array], sums: np.ndarray) -> Array:
        """(sums, samples), where each row of `sums` weighs the corners."""
        count = self._motion[0].shape[1]
        if not self._fitted:
            return jnp.zeros((len(sums), count))
        summed = partial(self._summed, values, sums, self._shifts)
        return (
            jax.lax.map(summed, jnp.asarray(self._batches, float))
            .swapaxes(0, 1)
            .reshape(len(sums), -1)[:, :count]
        )

    def with_slopes(self, values: Mapping[str, float], names: Sequence[str], sums: np.ndarray) -> np.ndarray:
        """`of_fitted_beams` in NumPy, then its slope by each of `names`: (1 + names, sums, samples)."""
        (travel, speed), beams = self._motion, self._fitted
        if not (beams and names):
            forces = [
                beams.force_now(values, travel, speed + shift) if beams else 0 * travel
                for shift in self._shifts
            ]
            return (sums @ np.mean(forces, 0))[None]
        if (key := tuple(names)) not in self._programs:
            self._programs[key] = jax.jit(precise(partial(self._summed_with_slopes, key, sums)))
        given = jax.device_put((np.array([values[name] for name in self.names], float), self._shifts))
        table = np.empty((1 + len(names), len(sums), len(self._batches), _BATCH))
        for at, batch in enumerate(self._batches):
            table[:, :, at] = self._programs[key](*given, batch)
        return table.reshape(*table.shape[:2], -1)[..., : travel.shape[1]]

    @cached_property
    def _batches(self) -> np.ndarray:
        """(batches, travel and speed, corners, samples)."""
        padded = np.pad(self._motion, ((0, 0), (0, 0), (0, -self._motion[0].shape[1] % _BATCH)))
        return np.moveaxis(padded.reshape(2, len(CORNERS), -1, _BATCH), 2, 0).copy()

    def _summed(self, values: Mapping[str, Array], sums: np.ndarray, shifts: Any, motion: Array) -> Array:
        assert self._fitted
        forces = [self._fitted.force(values, motion[0], motion[1] + shift) for shift in shifts]
        return through(sums, sum(forces[1:], forces[0]) / len(forces)).astype(motion.dtype)

    def _summed_with_slopes(
        self, names: Sequence[str], sums: np.ndarray, values: Array, shifts: Array, motion: Array
    ) -> Array:
        def summed(values: Array) -> Array:
            return self._summed(dict(zip(self.names, values[:, None], strict=True)), sums, shifts, motion)

        directions = np.eye(len(values), dtype=values.dtype)[[self.names.index(name) for name in names]]
        force, slopes = jax.vmap(lambda one: jax.jvp(summed, (values,), (one,)), out_axes=(None, 0))(
            directions
        )
        return jnp.concatenate([force[None], slopes])

    def damping(self, values: Mapping[str, float], speeds: np.ndarray) -> np.ndarray:
        """Of the fitted beams at rest length, for (corners, samples) speeds of the wheels."""
        return self._fitted.force_now(values, 0 * speeds, speeds) if self._fitted else 0 * speeds

    def splits(self, values: Mapping[str, float]) -> dict[int, tuple[float, float]]:
        """By corner, its strongest fitted damper's bump and rebound split, as speeds of the wheel."""
        return self._fitted.splits(values) if self._fitted else {}


def fitted_in(row: Row, setup: Setup) -> set[str]:
    return {name for value in row.values.values() for name in variables_of(value) if name in setup.start}


def _adds_to_the_rates(vehicle: Vehicle, row: Row, ratio: float) -> bool:
    if (kind := beam_type(row)) in ("NORMAL", "HYDRO"):
        return float(value_of(vehicle, "beams", row, "beamDamp") or 0) * ratio**2 > _LEAST_DAMPING
    return kind != "LBEAM"  # its law needs a third node
