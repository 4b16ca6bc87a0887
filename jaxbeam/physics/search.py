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


def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def project(xp: Any, point: Any, corners: list[Any]) -> tuple[Any, Any, list[Any], Any]:
    """For points and three corners, each (3, n): the signed height above the plane, the unit normal, the
    three barycentric weights, and how far the point lies outside the edges."""
    first, second, to_point = corners[1] - corners[0], corners[2] - corners[0], point - corners[0]
    normal = xp.stack([first[j] * second[k] - first[k] * second[j] for j, k in ((1, 2), (2, 0), (0, 1))])
    squared = _dot(normal, normal) + 1e-18
    a, b, both = _dot(first, first), _dot(second, second), _dot(first, second)
    along_first, along_second = _dot(to_point, first), _dot(to_point, second)
    u, v = (
        (b * along_first - both * along_second) / squared,
        (a * along_second - both * along_first) / squared,
    )
    shares = [1 - u - v, u, v]
    # A weight times the height over its opposite edge is the distance inside that edge.
    beyond = [
        -share * xp.sqrt(squared / (xp.abs(edge) + 1e-18))
        for share, edge in zip(shares, (a + b - 2 * both, b, a), strict=True)
    ]
    outside = xp.where(squared > 1e-14, xp.maximum(xp.maximum(beyond[0], beyond[1]), beyond[2]), FAR)
    normal = normal / xp.sqrt(squared)
    return _dot(to_point, normal), normal, shares, outside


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
    height, _, _, outside = project(xp, poses[:, :, node], [poses[:, :, corner] for corner in corners])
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
