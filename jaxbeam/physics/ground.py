"""Nodes against the ground. Contact acts on the predicted velocity, so it needs no smaller step."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..kernels import spread, stored
from ..records import leaf, record
from .friction import (
    NodeFriction,
    SurfaceFriction,
    friction_coefficient,
    impact_energy,
    rigid_rebuff,
    slip_removed,
)
from .geometry import SHORTEST, clip, dot, norm, ramp, upwards
from .world import World

COMPLIANT_WIDTH = 2e-3  # m; narrower, and gradients of a rolling car follow the tread's ripple


@record
class HeightMap:
    """Heights on a grid, level beyond its edges. A road profile is a grid one point wide."""

    heights: Array = leaf(rank=2)  # m
    corner: Array = leaf()  # x and y of the first point
    axes: Array = leaf(rank=2)  # grid steps per metre: rows are the grid's axes, columns x and y


@record
class GroundParams:
    surface: SurfaceFriction = leaf()
    stiffness: Array | None = leaf(rank=0)  # N/m for each node; None is rigid
    slope: Array | None = leaf()  # dz/dx and dz/dy
    height_map: HeightMap | None = leaf()


def _sample(grid: HeightMap, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Bilinear height, dz/dx and dz/dy."""
    cells, shares, inside = [], [], []
    for axis, size in zip(grid.axes, grid.heights.shape[:2], strict=True):
        place = (x - grid.corner[0]) * axis[0] + (y - grid.corner[1]) * axis[1]
        low = jnp.clip(jnp.floor(place), 0, max(size - 2, 0))
        cells.append((low.astype(jnp.int32), jnp.minimum(low + 1, size - 1).astype(jnp.int32)))
        shares.append(clip(place - low, 0, 1))
        inside.append((place >= 0) & (place <= size - 1))
    lane = np.arange(grid.heights.shape[-1])
    (a, b), (c, d) = ([grid.heights[i, j, lane] for j in cells[1]] for i in cells[0])
    near, far = a + shares[1] * (b - a), c + shares[1] * (d - c)
    along = jnp.where(inside[0], far - near, 0)
    across = jnp.where(inside[1], b - a + shares[0] * (d - c - b + a), 0)
    dx, dy = (along * grid.axes[0, i] + across * grid.axes[1, i] for i in (0, 1))
    return near + shares[0] * (far - near), dx, dy


def ground_shape(params: GroundParams, x: Array, y: Array) -> tuple[Array, Array | None]:
    """The height under each point, and the unit normal there; None for level ground."""
    height = dx = dy = jnp.zeros_like(x)
    if params.height_map is None and params.slope is None:
        return height, None
    if params.height_map is not None:
        height, dx, dy = _sample(params.height_map, x, y)
    if params.slope is not None:
        height, dx, dy = (
            height + params.slope[0] * x + params.slope[1] * y,
            dx + params.slope[0],
            dy + params.slope[1],
        )
    normal = jnp.stack([-dx, -dy, jnp.ones_like(dx)])
    return height, normal / norm(normal)


class Ground:
    def __init__(
        self, collides: np.ndarray, params: GroundParams, friction: NodeFriction, mass: Array, world: World
    ) -> None:
        self.collides, self.params, self.friction = collides[:, None], params, friction
        self.mass, self.step, self.smoothing = mass, world.step, world.smoothing
        if params.stiffness is not None:
            ratio = params.stiffness * world.step**2 / mass
            self.compliance = ratio / (1 + ratio) / world.step

    def __call__(
        self, position: Array, before: Array, predicted: Array, raised: Array | None, rising: Array | None
    ) -> tuple[Array, Array, Array]:
        """For world positions and velocities, and ground `raised` by some metres at a `rising` speed:
        each node's change of velocity, its normal load in N, and the energy in J that the contact takes."""
        height, normal = ground_shape(self.params, position[0], position[1])
        gap = position[2] - height if raised is None else position[2] - height - raised
        up = upwards(position)
        if rising is not None:
            before, predicted = before - rising * up, predicted - rising * up

        def split(velocity: Array) -> tuple[Array, Array, Array]:
            """The speed along the normal, the velocity across it, and that velocity's size."""
            if normal is None:
                size = jnp.sqrt(velocity[0] ** 2 + velocity[1] ** 2 + SHORTEST**2)
                return velocity[2], velocity * (1 - up), size
            across = velocity - dot(velocity, normal) * normal
            return dot(velocity, normal), across, norm(across)

        gap = gap if normal is None else gap * normal[2]
        (was_separating, _, was_slipping), (separating, slip, slipping) = split(before), split(predicted)
        if self.params.stiffness is None:
            rebuff = rigid_rebuff(gap, separating, self.step, self.smoothing)
        else:
            rebuff = self.compliance * ramp(-gap - self.step * separating, COMPLIANT_WIDTH * self.smoothing)
        rebuff = stored(jnp.where(self.collides, rebuff, 0))
        load = self.mass * rebuff / self.step
        # The slip of the last step sets the friction: a light node's predicted slip is large even at rest.
        most = friction_coefficient(self.friction, self.params.surface, was_slipping, load) * rebuff
        removed = stored(jnp.where(rebuff > 0, slip_removed(slipping, most, self.smoothing), 0))
        change = spread(rebuff) * (up if normal is None else normal) - spread(removed) * slip
        work = self.mass * (removed * slipping * was_slipping + impact_energy(rebuff, was_separating))
        return change, load, work
