"""Nodes against the ground. Contact acts on the predicted velocity, so it needs no smaller step."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine import Loop, Sum, Vec, at, each, shared
from ..records import leaf, record
from .friction import (
    NodeFriction,
    SurfaceFriction,
    friction_coefficient,
    impact_energy,
    rigid_rebuff,
    slip_removed,
)
from .geometry import at_least, clip, dot, least, norm, raised, ramp
from .world import Frame, World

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


@record
class Grid:
    """A height map, as one point sees it."""

    corner: Any
    axes: Any
    last: Any  # the highest index along each axis
    cell: list[Array] | None = None  # the first index of the point's cell along each axis
    heights: list[Array] | None = None  # at that cell's four corners


@record
class Terrain:
    slope: list[Array] | None
    grid: Grid | None


@record
class Footing:
    """The ground under one node."""

    collides: Array
    mass: Array
    friction: NodeFriction
    surface: SurfaceFriction
    stiffness: Array | None
    terrain: Terrain
    lifted: Array | None  # m, as by a post
    rising: Array | None  # m/s


def _grid_place(grid: Grid, point: Vec) -> list[Array]:
    """In grid steps along each axis."""
    return [(point.x - grid.corner[0]) * x + (point.y - grid.corner[1]) * y for x, y in grid.axes]


def find_cell(position: Vec, frame: Frame | None, grid: Grid) -> list[Array]:
    """A point's cell, then where its four heights are in the flattened map."""
    places = _grid_place(grid, frame.in_world(position) if frame else position)
    i, j = (at_least(least(jnp.floor(x), last - 1), 0) for x, last in zip(places, grid.last, strict=True))
    rows, columns = (i, least(i + 1, grid.last[0])), (j, least(j + 1, grid.last[1]))
    return [i, j, *(row * (grid.last[1] + 1) + column for row in rows for column in columns)]


def _bilinear(grid: Grid, point: Vec) -> tuple[Array, Array, Array]:
    """The height, dz/dx and dz/dy."""
    assert grid.heights is not None and grid.cell is not None
    (a, b, c, d), (i, j), (u, v) = grid.heights, grid.cell, _grid_place(grid, point)
    s, t = clip(u - i, 0, 1), clip(v - j, 0, 1)
    near, far = a + t * (b - a), c + t * (d - c)
    along = jnp.where((u >= 0) & (u <= grid.last[0]), far - near, 0)
    across = jnp.where((v >= 0) & (v <= grid.last[1]), b - a + s * (d - c - b + a), 0)
    dx, dy = (along * grid.axes[0][axis] + across * grid.axes[1][axis] for axis in (0, 1))
    return near + s * (far - near), dx, dy


def shape_under(point: Vec, terrain: Terrain) -> tuple[Any, Vec | None]:
    """The ground's height under a point, and its unit normal there; None for level ground."""
    if terrain.grid is None and terrain.slope is None:
        return 0.0, None
    height, dx, dy = _bilinear(terrain.grid, point) if terrain.grid else (0.0, 0.0, 0.0)
    if (slope := terrain.slope) is not None:
        height, dx, dy = height + slope[0] * point.x + slope[1] * point.y, dx + slope[0], dy + slope[1]
    normal = Vec(-dx, -dy, 1.0)
    return height, normal / norm(normal)


def ground_law(
    position: Vec, before: Vec, predicted: Vec, under: Footing, world: World
) -> tuple[Vec, Array, Array]:
    """For a node's world position and velocities: its change of velocity, its normal load in N, and the
    energy in J that the contact takes."""
    step, smoothing = world.step, world.smoothing
    height, normal = shape_under(position, under.terrain)
    gap = position.z - height if under.lifted is None else position.z - height - under.lifted
    gap = gap if normal is None else gap * normal.z
    if under.rising is not None:
        before, predicted = raised(before, -under.rising), raised(predicted, -under.rising)

    def split(velocity: Vec) -> tuple[Array, Vec]:
        """The speed along the normal, and the velocity across it."""
        if normal is None:
            return velocity.z, replace(velocity, z=0.0)
        return dot(velocity, normal), velocity - dot(velocity, normal) * normal

    separating, slip = split(predicted)
    if under.stiffness is None:
        rebuff = rigid_rebuff(gap, separating, step, smoothing)
    else:
        ratio = under.stiffness * step**2 / under.mass
        rebuff = ratio / (1 + ratio) / step * ramp(-gap - step * separating, COMPLIANT_WIDTH * smoothing)

    def touching() -> tuple[Vec, Array, Array]:
        was_separating, old_slip = split(before)
        slipping, was_slipping, load = norm(slip), norm(old_slip), under.mass * rebuff / step
        # The slip of the last step sets the friction: a light node's predicted slip is large even at rest.
        most = friction_coefficient(under.friction, under.surface, was_slipping, load) * rebuff
        removed = slip_removed(slipping, most, smoothing)
        change = raised(-removed * slip, rebuff) if normal is None else rebuff * normal - removed * slip
        work = under.mass * (removed * slipping * was_slipping + impact_energy(rebuff, was_separating))
        return change, load, work

    return lax.cond((rebuff > 0) & (under.collides > 0), touching, lambda: (Vec(0.0, 0.0, 0.0), 0.0, 0.0))


class Ground:
    def __init__(self, params: GroundParams, elements: int = 1) -> None:
        self.params, self.elements, self.grid = params, elements, None
        if (grid := params.height_map) is not None:
            rows, columns, _ = grid.heights.shape
            self.heights = grid.heights.reshape(rows * columns, -1)
            self.grid = shared(Grid(grid.corner, grid.axes, np.array([[rows - 1], [columns - 1]])))

    def cell_loop(self, position: Array, frame: Frame | None) -> tuple[Loop, list[Sum]]:
        cells = [Sum(position.shape[1]) for _ in range(6)]
        return Loop(find_cell, (at(position), frame, self.grid), at(cells)), cells

    def terrain(self, cells: list[Array] | None) -> Terrain:
        grid = None
        if self.grid and cells:
            heights = [at(self.heights, at(corner)) for corner in cells[2:]]
            grid = replace(self.grid, cell=at(cells[:2]), heights=heights)
        return Terrain(shared(self.params.slope), grid)

    def shape(self, position: Array) -> tuple[Array, Array | None]:
        """`shape_under` for each of some world positions."""
        count = position.shape[1]
        if self.grid is None and self.params.slope is None:
            return jnp.zeros_like(position[0]), None
        cells = None
        if self.grid:
            loop, sums = self.cell_loop(position, None)
            cells = each([loop], sums, self.elements)
        shape = Sum(count), Sum(3, count)
        return each([Loop(shape_under, (at(position), self.terrain(cells)), at(shape))], shape, self.elements)
