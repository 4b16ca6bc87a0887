"""The loads that air, gas and water put on triangles, shared among their corners."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..kernels import spread, stored
from ..keys import ATMOSPHERE
from ..sparse import SparseMap
from .aero import Aero, AeroParams
from .damage import Intact
from .geometry import cross, dot, join, norm
from .water import WAVE_SPEED, submersion
from .world import World

SMALLEST_VOLUME = 1e-3  # of the placed one; a crushed volume keeps a finite pressure


@dataclass(frozen=True)
class SurfaceLayout:
    """Triangles that feel air or hold gas. Those of a closed volume are wound to face outwards."""

    rows: np.ndarray  # each one's position among the vehicle's triangles
    corners: np.ndarray  # (triangles, 3) nodes
    corner_sums: SparseMap
    volume_sums: SparseMap  # from triangles to their closed volumes
    volume_names: tuple[str, ...]


def areas(corners: list[Array]) -> Array:
    """Each triangle's area times its normal."""
    return stored(0.5 * cross(corners[1] - corners[0], corners[2] - corners[0]))


class Surfaces:
    def __init__(
        self, layout: SurfaceLayout, aero: AeroParams | None, fill: Array | None, world: World, placed: Array
    ) -> None:
        self.layout, self.world, self.fill = layout, world, fill
        self.aero = None if aero is None else Aero(aero, world.plate_coefficient, world.smoothing)
        count, nodes = len(layout.corners), placed.shape[1]
        self.each_corner = SparseMap(np.arange(3 * count), layout.corners.T.ravel(), 1, (3 * count, nodes))
        if fill is not None:
            self.placed_volume = self.volumes(placed - placed[:, :1])

    def corners(self, position: Array) -> list[Array]:
        return jnp.split(self.each_corner(position), 3, axis=1)

    def volumes(self, position: Array) -> Array:
        corners = self.corners(position)
        return self._volumes(corners, areas(corners))

    def _volumes(self, corners: list[Array], area: Array) -> Array:
        return self.layout.volume_sums(dot(corners[0], area)) / 3

    def pressures(self, volume: Array, intact: Intact | None) -> Array:
        """Absolute, in Pa: pressure times volume stays constant until the volume is vented."""
        assert self.fill is not None
        squeezed = jnp.where(
            volume > SMALLEST_VOLUME * self.placed_volume, volume, SMALLEST_VOLUME * self.placed_volume
        )
        pressure = self.fill * self.placed_volume / squeezed
        return pressure if intact is None else jnp.where(intact.volumes > 0, pressure, ATMOSPHERE)

    def __call__(
        self, position: Array, motion: Array, origin: Array, drift: Array, intact: Intact | None
    ) -> tuple[Array, Array]:
        """The forces on the nodes, and the part of each triangle's force that is drag and lift."""
        layout, world = self.layout, self.world
        corners = self.corners(position)
        area, velocity = areas(corners), layout.corner_sums(motion) / 3 + drift[:, None]
        if world.water_level is not None:
            wet, corner_depths = submersion([world.water_level - origin[2] - corner[2] for corner in corners])
        drag = jnp.zeros_like(area)
        if self.aero is not None:
            if world.water_level is None:
                drag = self.aero(area, world.wind[:, None] - velocity, world.air_density)
            else:
                drag = self.aero(area, world.wind[:, None] - velocity, world.air_density * (1 - wet))
                density = world.water_density * wet * (1 + WAVE_SPEED / norm(velocity))
                drag = drag + self.aero(area, -velocity, density)
            if intact is not None:
                drag = spread(intact.triangles[layout.rows]) * drag
        force = drag
        if self.fill is not None:
            gauge = self.pressures(self._volumes(corners, area), intact) - ATMOSPHERE
            force = force + spread(layout.volume_sums.transposed(gauge)) * area
        on_nodes = layout.corner_sums.transposed(force / 3)
        if self.fill is not None and world.water_level is not None:
            sealed = jnp.ones_like(self.fill) if intact is None else intact.volumes
            hull = world.water_density * world.gravity * layout.volume_sums.transposed(sealed) * area
            on_nodes = on_nodes - self.each_corner.transposed(corner_depths * join([hull] * 3))
        return on_nodes, drag
