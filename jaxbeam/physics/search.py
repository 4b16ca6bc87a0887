"""Finds the node-triangle pairs that may touch, by descending two fixed trees of bounding boxes.

Written for NumPy or JAX (`xp`), since loading runs it once on the host to size the lists.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

THICKNESS = 0.025  # m on each side of a triangle
SKIN = 0.015  # m that a node may stray from its predicted path before the search is run again
LOOKAHEAD = 10  # steps of motion that one search covers
BRANCHES = 4
FAR = 1e9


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


def project(xp: Any, point: Any, corners: Any) -> tuple[Any, Any, Any, Any]:
    """For points (n, 3) and triangles (n, 3, 3): the signed height above the plane, the unit normal, the
    barycentric weights (n, 3), and how far the point lies outside the edges."""

    def dot(a: Any, b: Any) -> Any:
        return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]

    following = corners[:, [1, 2, 0]]
    opposite = corners[:, [2, 0, 1]] - following
    normal = xp.cross(opposite[:, 0], opposite[:, 1])
    size = xp.sqrt(dot(normal, normal) + 1e-18)[:, None]
    normal = normal / size
    inside = dot(xp.cross(opposite, point[:, None] - following), normal[:, None])
    outside = -inside / xp.sqrt(dot(opposite, opposite) + 1e-18)
    outside = xp.maximum(xp.maximum(outside[:, 0], outside[:, 1]), outside[:, 2])
    return (
        dot(point - corners[:, 0], normal),
        normal,
        inside / size,
        xp.where(size[:, 0] > 1e-7, outside, FAR),
    )


def _boxes(xp: Any, low: Any, high: Any, used: np.ndarray, levels: int) -> list[tuple[Any, Any]]:
    tree = [(xp.where(used[:, None], low, FAR), xp.where(used[:, None], high, -FAR))]
    for _ in range(levels - 1):
        low, high = (bound.reshape(-1, BRANCHES, 3) for bound in tree[0])
        tree.insert(0, (low.min(axis=1), high.max(axis=1)))
    return tree


def _may_touch(
    xp: Any, layout: CollisionLayout, centre: Any, radius: Any, placed: Any, i: Any, j: Any
) -> Any:
    node, corners = xp.asarray(layout.nodes)[i], xp.asarray(layout.corners)[j]
    objects, groups = xp.asarray(layout.node_object), xp.asarray(layout.node_group)

    def distance(position: Any) -> Any:
        height, _, _, outside = project(xp, position[node], position[corners])
        return xp.maximum(xp.abs(height), outside)

    own_group = (groups[node] >= 0) & (groups[corners] == groups[node][:, None]).all(axis=1)
    # What was built within reach of a triangle, its own corners included, is meant to be there.
    allowed = xp.asarray(layout.self_collides)[node] & ~own_group & (distance(placed) > THICKNESS)
    allowed = allowed | (objects[node] != objects[corners[:, 0]])
    return allowed & (distance(centre) < THICKNESS + radius[node] + radius[corners].max(axis=1))


def find_pairs(
    xp: Any, layout: CollisionLayout, centre: Any, radius: Any, placed: Any
) -> tuple[Any, Any, list[Any]]:
    """The pairs that can touch while each node stays within `radius` of `centre`.

    Returns positions in `layout.nodes` and `layout.triangles`, and the number of pairs at each level. With
    JAX the lists have their fixed capacities, and entries past the count are padding.
    """
    levels = len(layout.capacities)
    low, high = centre - radius[:, None], centre + radius[:, None]
    nodes = _boxes(
        xp, low[layout.nodes] - THICKNESS, high[layout.nodes] + THICKNESS, layout.nodes >= 0, levels
    )
    low, high = low[layout.corners].min(axis=1), high[layout.corners].max(axis=1)
    triangles = _boxes(xp, low, high, layout.triangles >= 0, levels)

    def keep(wanted: Any, capacity: int) -> tuple[Any, Any]:
        chosen = np.flatnonzero(wanted) if xp is np else xp.flatnonzero(wanted, size=capacity)
        counts.append(wanted.sum())
        return chosen, xp.arange(len(chosen)) < counts[-1]

    counts: list[Any] = []
    i, j = (
        xp.asarray(index.ravel()) for index in np.indices((len(nodes[0][0]), len(triangles[0][0])), np.int32)
    )
    valid = xp.ones(len(i), bool)
    for level, ((node_low, node_high), (low, high)) in enumerate(zip(nodes, triangles, strict=True)):
        if level:
            left, right = np.indices((BRANCHES, BRANCHES), np.int32).reshape(2, -1)
            i, j = (BRANCHES * i[:, None] + left).ravel(), (BRANCHES * j[:, None] + right).ravel()
            valid = xp.repeat(valid, BRANCHES**2)
        valid = valid & ((node_low[i] <= high[j]) & (low[j] <= node_high[i])).all(axis=1)
        if level == levels - 1:
            valid = valid & _may_touch(xp, layout, centre, radius, placed, i, j)
        chosen, valid = keep(valid, layout.capacities[level])
        i, j = i[chosen], j[chosen]
    return i, j, counts
