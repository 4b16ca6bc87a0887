"""An experiment's sensors, as functions of the state at one instant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jax import Array

from jaxbeam import sensors
from jaxbeam.build import Assembly
from jaxbeam.errors import InputError
from jaxbeam.jbeam.vehicle import Vehicle
from jaxbeam.model import State, Structure, in_world
from jaxbeam.physics.geometry import dot, norm
from jaxbeam.stepper import Loads, Stepper

from ....study.schema import Sensor
from ....study.selectors import select
from ....suggestions import suggest
from .drives import nodes_under

# The loads that each kind of sensor reads.
NEEDS = {
    **dict.fromkeys(("velocity", "acceleration", "rate", "accelerometer", "gyro"), "acceleration"),
    "force": "tension",
    "load": "ground_load",
}


@dataclass(frozen=True)
class Instant:
    """A state, with the loads of the step that starts from it."""

    stepper: Stepper
    state: State
    loads: Loads

    @property
    def mass(self) -> Array:
        return self.stepper.params.nodes.mass

    @cached_property
    def velocity(self) -> Array:
        """Relative to the origin. The integrator's own is half a step behind the positions."""
        return self.state.relative_velocity + 0.5 * self.stepper.world.step * self.loads.acceleration


Instrument = Callable[[Instant], Array]  # gives (lanes,)


def _total(values: Array) -> Array:
    return values[0] if len(values) == 1 else values.sum(axis=0)


def _motion(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    nodes, axis = select(vehicle, "nodes", sensor.nodes or "*"), "xyz".index(sensor.axis or "z")

    def read(now: Instant) -> Array:
        if sensor.kind == "position":
            return sensors.centre(in_world(now.state)[0], now.mass, nodes)[axis]
        if sensor.kind == "velocity":
            return sensors.centre(now.velocity, now.mass, nodes)[axis] + now.state.frame[2, axis]
        return sensors.centre(now.loads.acceleration, now.mass, nodes)[axis]

    return read


def _body(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    if not structure.body_axes:
        raise InputError(f'sensor "{sensor.name}" reads in body axes, so the model needs refNodes.')
    nodes = [] if sensor.nodes is None else select(vehicle, "nodes", sensor.nodes)
    axis = "xyz".index(sensor.axis or "z")

    def read(now: Instant) -> Array:
        position = now.state.relative_position
        direction = sensors.body_axes(position, structure.body_axes)[axis]
        if sensor.kind == "gyro":
            # Fewer nodes can't show a rotation about every axis.
            body = nodes if len(nodes) >= 3 else sorted({*structure.body_axes, *nodes})
            return dot(direction, sensors.angular_velocity(position, now.velocity, now.mass, body))
        acceleration = sensors.centre(now.loads.acceleration, now.mass, nodes or structure.body_axes[:1])
        return dot(direction, acceleration) + now.stepper.world.gravity * direction[2]

    return read


def _beam(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    rows = np.argsort(structure.beams.order)[select(vehicle, "beams", sensor.beams or "*")]
    first, second = structure.edge_nodes[rows].T

    def read(now: Instant) -> Array:
        if sensor.kind == "force":
            return _total(now.loads.tension[rows])
        span = now.state.relative_position[:, second] - now.state.relative_position[:, first]
        if sensor.kind == "length":
            return _total(norm(span)) / len(rows)
        return _total(dot(span, now.velocity[:, second] - now.velocity[:, first]) / norm(span)) / len(rows)

    return read


def _fire(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    burnable = np.zeros(0, int) if structure.fire is None else structure.fire.nodes
    rows = np.flatnonzero(np.isin(burnable, select(vehicle, "nodes", sensor.nodes or "*")))
    if not len(rows):
        raise InputError(
            f'none of the nodes of sensor "{sensor.name}" takes part in fire. Give one a flashPoint.'
        )

    def read(now: Instant) -> Array:
        fire, heat, intact = now.stepper.fire, now.state.fire, now.state.beams.intact
        assert fire is not None and heat is not None
        if sensor.kind == "fuel":
            return _total(heat.fuel[rows])
        if sensor.kind == "flame":
            return _total(fire.flame(heat, now.state.position[burnable, 2], intact)[rows])
        return _total(
            (heat.temperature if sensor.kind == "temperature" else fire.smoke(heat, intact))[rows]
        ) / len(rows)

    return read


def _volume(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    names = () if structure.surfaces is None else structure.surfaces.volume_names
    found = [names.index(name) for name in (sensor.group, f"{sensor.group}_tyre") if name in names]
    if not found:
        raise InputError(
            f'the model has no closed pressureGroup "{sensor.group}".{suggest(sensor.group or "", names)}'
        )

    def read(now: Instant) -> Array:
        surfaces = now.stepper.surfaces
        assert surfaces is not None
        volumes = surfaces.volumes(now.state.relative_position)
        return (volumes if sensor.kind == "volume" else surfaces.pressures(volumes, now.state.intact))[
            found[0]
        ]

    return read


def _aero(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    return lambda now: sensors.aero_force(now.stepper, now.state)["xyz".index(sensor.axis or "z")]


def _load(sensor: Sensor, vehicle: Vehicle, structure: Structure) -> Instrument:
    nodes = np.array(nodes_under(vehicle, sensor.wheel, sensor.nodes))
    return lambda now: _total(now.loads.ground_load[nodes])


_MAKERS = {
    **dict.fromkeys(("position", "velocity", "acceleration"), _motion),
    **dict.fromkeys(("accelerometer", "gyro"), _body),
    **dict.fromkeys(("length", "rate", "force"), _beam),
    **dict.fromkeys(("temperature", "fuel", "smoke", "flame"), _fire),
    **dict.fromkeys(("pressure", "volume"), _volume),
    "aero": _aero,
    "load": _load,
}


def build_instrument(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Instrument:
    if sensor.group is not None:
        for fault in assembly.warnings:
            if f"pressureGroup '{sensor.group}' " in fault:
                raise InputError(f'sensor "{sensor.name}" has nothing to read. {fault}')
    return _MAKERS[sensor.kind](sensor, vehicle, assembly.structure)
