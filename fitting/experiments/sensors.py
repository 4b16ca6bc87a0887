"""Every kind of sensor and input, each declared once. Checking a study reads this, so it imports no JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from ..study.schema import Input, Sensor
from ..study.selectors import nodes_under, select

if TYPE_CHECKING:
    from jax import Array

    from jaxbeam.build import Assembly
    from jaxbeam.jbeam import Vehicle

    from ..telemetry import Quantity
    from .instant import Instant

Indices = Sequence[int] | np.ndarray


class Site(NamedTuple):
    """Where one sensor sits: indices of its nodes, beams or volume, and of its axis."""

    rows: np.ndarray
    axis: int


@dataclass(frozen=True)
class Mounting:
    """The study keys that place a sensor or an input, and how they become indices."""

    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()  # optional
    find: Callable[[Sensor, Vehicle, Assembly], Indices] = lambda *_: ()


@dataclass(frozen=True)
class InputKind:
    quantity: Quantity
    mounting: Mounting
    slow: bool = False  # may well be logged seconds apart


@dataclass(frozen=True)
class SensorKind:
    quantity: Quantity
    mounting: Mounting
    read: Callable[[Instant, Site], Array]  # gives (lanes,)
    load: str | None = None  # the field of the step's `Loads` that `read` uses
    slow: bool = False


def _nodes(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Indices:
    return select(vehicle, "nodes", sensor.nodes or "*")


def _beams(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Indices:
    return np.argsort(assembly.structure.beams.order)[select(vehicle, "beams", sensor.beams or "*")]


def _body_nodes(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Indices:
    if not assembly.structure.body_axes:
        raise InputError(f'sensor "{sensor.name}" reads in body axes, so the model needs refNodes.')
    return [] if sensor.nodes is None else select(vehicle, "nodes", sensor.nodes)


def _burnable_nodes(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Indices:
    fire = assembly.structure.fire
    rows = np.flatnonzero(np.isin([] if fire is None else fire.nodes, _nodes(sensor, vehicle, assembly)))
    if not len(rows):
        raise InputError(
            f'none of the nodes of sensor "{sensor.name}" takes part in fire. Give one a flashPoint.'
        )
    return rows


def _volume(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Indices:
    group, surfaces = sensor.group or "", assembly.structure.surfaces
    for fault in assembly.warnings:
        if f"pressureGroup '{group}' " in fault:
            raise InputError(f'sensor "{sensor.name}" has nothing to read. {fault}')
    names = () if surfaces is None else surfaces.volume_names
    if not (found := [names.index(name) for name in (group, f"{group}_tyre") if name in names]):
        raise InputError(f'the model has no closed pressureGroup "{group}".{suggest(group, names)}')
    return found[:1]


def _sum(values: Array) -> Array:
    return values[0] if len(values) == 1 else values.sum(axis=0)


def _mean(values: Array) -> Array:
    return _sum(values) / len(values)


NODES = Mounting(("nodes", "axis"), find=_nodes)
BEAMS = Mounting(("beams",), find=_beams)
BODY = Mounting(("axis",), ("nodes",), _body_nodes)
FIRE = Mounting(("nodes",), find=_burnable_nodes)
VOLUME = Mounting(("group",), find=_volume)
CONTACT = Mounting((), ("wheel", "nodes"), lambda one, model, _: nodes_under(model, one.wheel, one.nodes))

SENSORS = {
    "position": SensorKind("length", NODES, lambda now, at: now.centre(now.position, at.rows)[at.axis]),
    "velocity": SensorKind(
        "speed",
        NODES,
        lambda now, at: now.centre(now.relative_velocity, at.rows)[at.axis] + now.state.frame[2, at.axis],
        "acceleration",
    ),
    "acceleration": SensorKind(
        "acceleration",
        NODES,
        lambda now, at: now.centre(now.loads.acceleration, at.rows)[at.axis],
        "acceleration",
    ),
    "accelerometer": SensorKind(
        "acceleration", BODY, lambda now, at: now.specific_force(*at), "acceleration"
    ),
    "gyro": SensorKind("angular rate", BODY, lambda now, at: now.angular_rate(*at), "acceleration"),
    "length": SensorKind("length", BEAMS, lambda now, at: _mean(now.length(at.rows))),
    "rate": SensorKind("speed", BEAMS, lambda now, at: _mean(now.extension_rate(at.rows)), "acceleration"),
    "force": SensorKind("force", BEAMS, lambda now, at: _sum(now.loads.tension[at.rows]), "tension"),
    "load": SensorKind("force", CONTACT, lambda now, at: _sum(now.loads.ground_load[at.rows]), "ground_load"),
    "aero": SensorKind("force", Mounting(("axis",)), lambda now, at: now.aero_force()[at.axis], slow=True),
    "pressure": SensorKind("pressure", VOLUME, lambda now, at: now.pressures()[at.rows[0]], slow=True),
    "volume": SensorKind("volume", VOLUME, lambda now, at: now.volumes()[at.rows[0]], slow=True),
    "temperature": SensorKind(
        "temperature", FIRE, lambda now, at: _mean(now.heat.temperature[at.rows]), slow=True
    ),
    "fuel": SensorKind("energy", FIRE, lambda now, at: _sum(now.heat.fuel[at.rows]), slow=True),
    "smoke": SensorKind("dimensionless", FIRE, lambda now, at: _mean(now.smoke()[at.rows]), slow=True),
    "flame": SensorKind("dimensionless", FIRE, lambda now, at: _sum(now.flames()[at.rows]), slow=True),
}
INPUTS = {
    "post": InputKind("length", CONTACT),
    "motion": InputKind("length", NODES),
    "velocity": InputKind("speed", NODES),
    "force": InputKind("force", NODES),
    "control": InputKind("dimensionless", Mounting(("channel",)), slow=True),
}


def kind_of(table: Sensor | Input) -> SensorKind | InputKind:
    return SENSORS[table.kind] if isinstance(table, Sensor) else INPUTS[table.kind]


def build_instrument(sensor: Sensor, vehicle: Vehicle, assembly: Assembly) -> Callable[[Instant], Array]:
    kind = SENSORS[sensor.kind]
    rows = np.array(kind.mounting.find(sensor, vehicle, assembly), int)
    return lambda now: kind.read(now, Site(rows, "xyz".index(sensor.axis or "z")))
