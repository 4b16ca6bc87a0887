"""The loads that air, gas and water put on triangles, shared among their corners."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..engine import Loop, Sum, Vec, at, each, shared
from ..keys import ATMOSPHERE
from ..records import record
from .aero import AeroParams, Plate, fluid_force, plate_of
from .damage import Intact
from .geometry import at_least, cross, dot, norm
from .water import WAVE_SPEED, submersion
from .world import Moment, Node, Surroundings, World

SMALLEST_VOLUME = 1e-3  # of the placed one; a crushed volume keeps a finite pressure


@dataclass(frozen=True)
class SurfaceRows:
    """Triangles that feel air or hold gas. Those of a closed volume are wound to face outwards."""

    rows: np.ndarray  # each one's position among the vehicle's triangles
    corners: np.ndarray  # (triangles, 3) nodes
    volumes: np.ndarray  # the closed volume that each one bounds, or -1
    volume_names: tuple[str, ...]


@record
class Gas:
    """A closed volume."""

    fill_pressure: Array  # Pa, absolute
    placed_volume: Array
    volume: Array
    sealed: Array | None  # 1 or 0


def _area(a: Vec, b: Vec, c: Vec) -> Vec:
    """The area times the normal."""
    return 0.5 * cross(b - a, c - a)


def _volume(a: Vec, b: Vec, c: Vec) -> Array:
    """Of the cone from the origin to a triangle."""
    return dot(a, cross(b - a, c - a)) / 6


def gas_pressure(gas: Gas) -> Array:
    """Absolute, in Pa: pressure times volume stays constant until the volume is vented."""
    pressure = (
        gas.fill_pressure * gas.placed_volume / at_least(gas.volume, SMALLEST_VOLUME * gas.placed_volume)
    )
    return pressure if gas.sealed is None else jnp.where(gas.sealed > 0, pressure, ATMOSPHERE)


def triangle_law(
    corners: list[Node], plate: Plate | None, intact: Array | None, gas: Gas | None, around: Surroundings
) -> tuple[list[Vec], Vec]:
    """The forces on a triangle's corners, and the part of their sum that is drag and lift."""
    world, frame, (a, b, c) = around.world, around.frame, corners
    area = _area(a.position, b.position, c.position)
    velocity = (a.velocity + b.velocity + c.velocity) / 3 + frame.drift
    wet, depths = jnp.zeros_like(area.x), None
    if world.water_level is not None:
        wet, depths = submersion([world.water_level - frame.in_world(one.position).z for one in corners])
    drag = Vec(0.0, 0.0, 0.0)
    if plate is not None:
        drag = fluid_force(plate, area, world.wind - velocity, world.air_density * (1 - wet))
        if depths is not None:
            density = world.water_density * wet * (1 + WAVE_SPEED / norm(velocity))
            drag = drag + fluid_force(plate, area, -velocity, density)
        drag = drag if intact is None else intact * drag
    share = (drag if gas is None else drag + (gas_pressure(gas) - ATMOSPHERE) * area) / 3
    if gas is None or depths is None:
        return [share] * 3, drag
    weight = world.water_density * world.gravity * (1 if gas.sealed is None else gas.sealed)
    return [share - weight * depth * area for depth in depths], drag


def _drag_area(a: Vec, b: Vec, c: Vec, plate: Plate, flow: Vec) -> Array:
    """At 1 m/s and a density of 2 the dynamic pressure is 1 Pa."""
    return dot(fluid_force(plate, _area(a, b, c), flow, 2.0), flow)


class Surfaces:
    def __init__(
        self,
        rows: SurfaceRows,
        aero: AeroParams | None,
        fill: Array | None,
        world: World,
        placed: Array,
        elements: int,
    ) -> None:
        self.rows, self.fill, self.placed, self.elements = rows, fill, placed, elements
        self.plates = aero and plate_of(aero, world.plate_coefficient, world.smoothing)
        self.open, self.closed = np.flatnonzero(rows.volumes < 0), np.flatnonzero(rows.volumes >= 0)
        if fill is not None:
            self.placed_volume = self.volumes(placed - placed[:, :1])

    def volume_loop(self, position: Array, volumes: Sum) -> Loop:
        corners = tuple(at(position, column) for column in self.rows.corners[self.closed].T)
        return Loop(_volume, corners, at(volumes, self.rows.volumes[self.closed]))

    def volumes(self, position: Array) -> Array:
        volumes = Sum(len(self.rows.volume_names))
        return each([self.volume_loop(position, volumes)], volumes, self.elements)

    def _gas(self, volumes: Array, intact: Intact | None) -> Gas:
        assert self.fill is not None
        return Gas(self.fill, self.placed_volume, volumes, intact.volumes if intact else None)

    def pressures(self, volumes: Array, intact: Intact | None) -> Array:
        return gas_pressure(self._gas(volumes, intact))

    def loops(
        self,
        now: Moment,
        volumes: Array | None,
        intact: Intact | None,
        force: Sum | None,
        drag: Sum | None = None,
    ) -> list[Loop]:
        """`drag` takes the drag and lift of all the triangles together."""
        gas = None if volumes is None else at(self._gas(volumes, intact), self.rows.volumes[self.closed])
        loops = []
        for chosen, held in ((self.open, None), (self.closed, gas)):
            corners, whole = (
                self.rows.corners[chosen],
                at(intact and intact.triangles, self.rows.rows[chosen]),
            )
            reads = now.nodes_at(corners), at(self.plates, chosen), whole, held, now.around
            loops.append(
                Loop(triangle_law, reads, ([at(force, column) for column in corners.T], shared(drag)))
            )
        return loops

    def drag_area(self, flow: Array) -> Array:
        """CdA in m² of the shape as placed, in air that moves along a unit vector."""
        total, corners = Sum(), (at(self.placed, column) for column in self.rows.corners.T)
        loop = Loop(_drag_area, (*corners, at(self.plates), shared(flow)), shared(total))
        return each([loop], total, self.elements)
