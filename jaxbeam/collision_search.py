"""Finds the node-triangle pairs that may touch, by descending two fixed trees of bounding boxes.

Written for NumPy or JAX (`xp`), since loading runs it once on the host to size the lists.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .engine import Vec
from .physics.collision import FAR, THICKNESS, Pair, project
from .physics.geometry import dot, norm
from .records import record

SKIN = 0.015  # m that a node may stray from its predicted path before the search is run again
LOOKAHEAD = 10  # steps of motion that one search covers
BRANCHES = 4


@dataclass(frozen=True)
class CollisionLayout:
    """Nodes and triangles are sorted so that neighbours in space are neighbours here, and padded with -1."""

    nodes: np.ndarray
    triangles: np.ndarray  # positions among the vehicle's triangles
    corners: np.ndarray  # (triangles, 3)
    bias: np.ndarray  # the side that other objects' nodes are pushed to: 1 front, -1 back, 0 their own
    node_object: np.ndarray  # these three are for every node of the model
    node_group: np.ndarray  # -1 for none
    self_collides: np.ndarray
    capacities: tuple[int, ...]  # of the pair lists, from the coarsest level to the candidates


def _boxes(xp: Any, low: Any, high: Any, used: np.ndarray, levels: int) -> list[Any]:
    """From the coarsest level down, (6, boxes): the low corner, then the high corner negated."""
    tree = [xp.where(used, xp.concatenate([low, -high]), FAR)]
    for _ in range(levels - 1):
        tree.insert(0, tree[0].reshape(6, -1, BRANCHES).min(axis=2))
    return tree


def _may_touch(
    xp: Any, layout: CollisionLayout, centre: Any, radius: Any, placed: Any, i: Any, j: Any
) -> Any:
    node, corners = xp.asarray(layout.nodes)[i], [xp.asarray(corner)[j] for corner in layout.corners.T]
    objects, groups = layout.node_object[layout.corners[:, 0]], layout.node_group[layout.corners]
    groups = np.where((groups == groups[:, :1]).all(axis=1) & (groups[:, 0] >= 0), groups[:, 0], -2)
    # Both poses go through one projection, which keeps the compiled code short.
    poses = xp.stack([placed, centre], axis=1)
    height, _, _, outside = project(xp, Vec(*poses[:, :, node]), [Vec(*poses[:, :, one]) for one in corners])
    as_placed, now = xp.maximum(xp.abs(height), outside)
    # What was built within reach of a triangle, its own corners included, is meant to be there.
    allowed = xp.asarray(layout.self_collides)[node] & (as_placed > THICKNESS)
    allowed = allowed & (xp.asarray(layout.node_group)[node] != xp.asarray(groups)[j])
    allowed = allowed | (xp.asarray(layout.node_object)[node] != xp.asarray(objects)[j])
    return allowed & (now < THICKNESS + radius[node] + radius[layout.corners].max(axis=1)[j])


def find_pairs(
    xp: Any, layout: CollisionLayout, centre: Any, radius: Any, placed: Any
) -> tuple[Any, Any, list[Any]]:
    """The pairs that can touch while each node stays within `radius` of `centre`.

    Returns positions in `layout.nodes` and `layout.triangles`, and the number of pairs at each level. With
    JAX the lists have their fixed capacities, and entries past the count are padding.
    """
    levels = len(layout.capacities)
    low, high = centre - radius, centre + radius
    # Two boxes overlap when each one's low corner is below the other's high one.
    reach = low[:, layout.nodes] - THICKNESS, high[:, layout.nodes] + THICKNESS
    nodes = _boxes(xp, *reach, layout.nodes >= 0, levels)
    reach = low[:, layout.corners].min(axis=2), high[:, layout.corners].max(axis=2)
    triangles = [xp.roll(boxes, 3, axis=0) for boxes in _boxes(xp, *reach, layout.triangles >= 0, levels)]

    def keep(wanted: Any, capacity: int) -> tuple[Any, Any]:
        chosen = np.flatnonzero(wanted) if xp is np else xp.flatnonzero(wanted, size=capacity)
        counts.append(wanted.sum())
        return chosen, xp.arange(len(chosen)) < counts[-1]

    counts: list[Any] = []
    i, j = (
        xp.asarray(index.ravel())
        for index in np.indices((nodes[0].shape[1], triangles[0].shape[1]), np.int32)
    )
    valid = xp.ones(len(i), bool)
    for level, (node_boxes, boxes) in enumerate(zip(nodes, triangles, strict=True)):
        if level:
            left, right = np.indices((BRANCHES, BRANCHES), np.int32).reshape(2, -1)
            i, j = (BRANCHES * i[:, None] + left).ravel(), (BRANCHES * j[:, None] + right).ravel()
            valid = xp.repeat(valid, BRANCHES**2)
        valid = valid & (node_boxes[:, i] + boxes[:, j] <= 0).all(axis=0)
        if level == levels - 1:
            valid = valid & _may_touch(xp, layout, centre, radius, placed, i, j)
        chosen, valid = keep(valid, layout.capacities[level])
        i, j = i[chosen], j[chosen]
    return i, j, counts


@record
class Candidates:
    pairs: Pair  # a list of fixed capacity
    centre: Array  # the list holds while each node stays within its radius of its centre
    radius: Array
    demand: Array  # the fullest that any list has been, as a share of its capacity; above 1 is overflow


def no_candidates(layout: CollisionLayout, dtype: Any) -> Candidates:
    """Radii of zero, so that the first step searches."""
    unused, centre = (
        np.full((layout.capacities[-1], 1), -1, dtype),
        np.zeros((3, len(layout.node_object), 1), dtype),
    )
    pairs = Pair(unused, np.stack([unused] * 3), unused, 0 * unused)  # type: ignore[arg-type]
    return Candidates(pairs, centre, centre[0], centre[0, 0])  # type: ignore[arg-type]


def strays(position: Vec, predicted: Vec, centre: Vec, radius: Array, step: Array) -> Array:
    """1 if this step takes a node out of its sphere."""
    stray = position + step * predicted - centre
    return jnp.where(dot(stray, stray) >= radius * radius, 1.0, 0.0)


def _search(layout: CollisionLayout, position: Array, travel: Array, placed: Array) -> Candidates:
    """For one lane."""
    centre, radius = position + 0.5 * LOOKAHEAD * travel, 0.5 * LOOKAHEAD * norm(travel) + SKIN
    i, j, counts = find_pairs(jnp, layout, centre, radius, placed)
    node, corners = jnp.asarray(layout.nodes)[i], jnp.asarray(layout.corners.T)[:, j]
    objects = jnp.asarray(layout.node_object)
    triangle = jnp.where(jnp.arange(len(i)) < counts[-1], jnp.asarray(layout.triangles)[j], -1)
    pairs = Pair(
        node, corners, triangle, jnp.asarray(layout.bias)[j] * (objects[node] != objects[corners[0]])
    )
    involved = np.isin(np.arange(len(radius)), np.r_[layout.nodes, layout.corners.ravel()])
    demand = jnp.max(jnp.stack(counts) / np.array(layout.capacities))
    found = Candidates(pairs, centre, jnp.where(involved, radius, FAR), demand)
    return jax.tree.map(lambda x: x.astype(centre.dtype), found)


def refreshed(
    layout: CollisionLayout,
    candidates: Candidates,
    stale: Array,
    position: Array,
    predicted: Array,
    placed: Array,
    step: Array,
) -> Candidates:
    """Searches again in every lane, if the list of any is stale."""
    candidates, position, predicted, placed, step = lax.stop_gradient(
        (candidates, position, predicted, placed, step)
    )

    def search() -> Candidates:
        poses = jnp.broadcast_arrays(position, step * predicted, placed)
        found = jax.vmap(lambda *lane: _search(layout, *lane), in_axes=-1, out_axes=-1)(*poses)
        return replace(found, demand=jnp.maximum(found.demand, candidates.demand))

    return lax.cond(stale.any(), search, lambda: candidates)
