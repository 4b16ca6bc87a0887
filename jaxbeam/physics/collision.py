"""Nodes against triangles: impulses that keep momentum, on a candidate list of fixed capacity."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..kernels import stored
from ..records import record
from .friction import (
    NodeFriction,
    SurfaceFriction,
    friction_coefficient,
    impact_energy,
    rigid_rebuff,
    slip_removed,
)
from .geometry import TINY, dot, norm
from .search import LOOKAHEAD, SKIN, THICKNESS, CollisionLayout, find_pairs, project
from .world import World

EDGE_TOLERANCE = 0.005  # m beyond a triangle's edges, so that nothing slips between two neighbours


@record
class Candidates:
    """Indices are kept as floats, so that the whole state can be differentiated."""

    pairs: Array  # (2, capacity, lanes); -1 is padding
    spheres: Array  # (4, nodes, lanes): the list holds while each node stays within its centre and radius
    demand: Array  # the fullest that any list has been, as a share of its capacity; above 1 is overflow


class Collision:
    def __init__(
        self,
        layout: CollisionLayout,
        surfaces: SurfaceFriction,
        friction: NodeFriction,
        placed: Array,
        per_mass: Array,
        world: World,
    ) -> None:
        self.layout, self.surfaces, self.friction = layout, surfaces, friction
        self.placed, self.per_mass, self.step, self.smoothing = placed, per_mass, world.step, world.smoothing
        self.involved = np.isin(np.arange(len(per_mass)), np.r_[layout.nodes, layout.corners.ravel()])[
            :, None
        ]

    def initial_state(self, lanes: int) -> Candidates:
        """Empty spheres, so that the first step searches."""
        shapes = (2, self.layout.capacities[-1], lanes), (4, len(self.per_mass), lanes), (lanes,)
        pairs, spheres, demand = (jnp.zeros(shape, self.placed.dtype) for shape in shapes)
        return Candidates(pairs - 1, spheres, demand)

    def _search(self, position: Array, travel: Array, placed: Array) -> Candidates:
        """For one lane."""
        centre, radius = position + 0.5 * LOOKAHEAD * travel, 0.5 * LOOKAHEAD * norm(travel) + SKIN
        i, j, counts = find_pairs(jnp, self.layout, centre, radius, placed)
        pairs = jnp.where(jnp.arange(len(i)) < counts[-1], jnp.stack([i, j]), -1)
        demand = jnp.max(jnp.stack(counts) / np.array(self.layout.capacities))
        spheres = jnp.concatenate([centre, radius[None]])
        return Candidates(pairs.astype(centre.dtype), spheres, demand.astype(centre.dtype))

    def refreshed(self, candidates: Candidates, position: Array, predicted: Array) -> Candidates:
        position, travel, placed = lax.stop_gradient((position, self.step * predicted, self.placed))
        stray = position + travel - candidates.spheres[:3]

        def search() -> Candidates:
            lanes = jnp.broadcast_to(placed, position.shape)
            found = jax.vmap(self._search, in_axes=-1, out_axes=-1)(position, travel, lanes)
            return replace(found, demand=jnp.maximum(found.demand, candidates.demand))

        stale = self.involved & (dot(stray, stray) >= candidates.spheres[3] ** 2)
        return lax.stop_gradient(lax.cond(stale.any(), search, lambda: candidates))

    def __call__(
        self, candidates: Candidates, position: Array, before: Array, predicted: Array, intact: Array | None
    ) -> tuple[Array, Array]:
        """Each node's change of velocity, and the energy in J that its contacts take."""
        lanes = position.shape[-1]
        constants = self.surfaces, self.friction, self.per_mass, self.step, self.smoothing, intact
        constants = jax.tree.map(lambda x: jnp.broadcast_to(x, (*x.shape[:-1], lanes)), constants)
        resolve = jax.vmap(self._resolve, in_axes=-1, out_axes=-1)
        return resolve(candidates.pairs.astype(jnp.int32), position, before, predicted, *constants)

    def _resolve(
        self,
        pairs: Array,
        position: Array,
        before: Array,
        predicted: Array,
        surfaces: SurfaceFriction,
        friction: NodeFriction,
        per_mass: Array,
        step: Array,
        smoothing: Array,
        intact: Array | None,
    ) -> tuple[Array, Array]:
        """For one lane."""
        layout, row = self.layout, pairs[1]
        node, triangle = _pick(layout.nodes, pairs[0]), _pick(layout.triangles, row)
        members = jnp.concatenate([node[None], _pick(layout.corners.T, row)])
        places = stored(_pick(jnp.stack([position, before, predicted]), members))
        height, normal, shares, outside = project(jnp, places[0, :, 0], [places[0, :, k] for k in (1, 2, 3)])
        side = jnp.where(height < 0, -1, 1)
        if layout.bias.any():
            bias = _pick(layout.bias, row) * (
                _pick(layout.node_object, node) != _pick(layout.node_object, members[1])
            )
            side = jnp.where((bias != 0) & (jnp.abs(height) < 2 * THICKNESS), bias, side)
        near = (
            (row >= 0)
            & (outside < EDGE_TOLERANCE)
            & (True if intact is None else _pick(intact, triangle) > 0)
        )
        weights = stored(
            jnp.where(near, jnp.stack([jnp.ones_like(height), *(-share for share in shares)]), 0)
        )
        normal = stored(side * normal)
        # Index 0 of these is the last step's motion, and index 1 the predicted one.
        relative = stored(jnp.swapaxes(sum(weights[k] * places[1:, :, k] for k in range(4)), 0, 1))
        separating = dot(relative, normal[:, None])
        slip = relative - separating * normal[:, None]
        slipping = norm(slip)
        rebuff = stored(
            jnp.where(near, rigid_rebuff(side * height - THICKNESS, separating[1], step, smoothing), 0)
        )
        # All contacts act at once, so each gets only its share of the nodes' masses: alone, the whole.
        claims = jnp.where(rebuff > 0, jnp.abs(weights), 0)
        mobility = claims * _pick(jnp.zeros_like(per_mass).at[members].add(claims) * per_mass, members)
        mobility = mobility[0] + mobility[1] + mobility[2] + mobility[3]
        mass = jnp.where(rebuff > 0, 1 / jnp.where(mobility > TINY, mobility, 1), 0)
        at_node = jax.tree.map(lambda x: _pick(x, node), friction)
        at_surface = jax.tree.map(lambda x: _pick(x, triangle), surfaces)
        most = friction_coefficient(at_node, at_surface, slipping[0], mass * rebuff / step) * rebuff
        removed = stored(slip_removed(slipping[1], most, smoothing))
        impulse = stored(mass * (rebuff * normal - removed * slip[:, 1]))
        total = jnp.zeros_like(position).at[:, members].add(weights * impulse[:, None])
        work = mass * (removed * slipping[1] * slipping[0] + impact_energy(rebuff, separating[0]))
        return per_mass * total, jnp.zeros_like(per_mass).at[node].add(work)


def _pick(values: Array | np.ndarray, index: Array) -> Array:
    """Along the last axis. Padding, which is -1, picks the first entry."""
    return jnp.asarray(values).at[..., index].get(mode="clip", wrap_negative_indices=False)
