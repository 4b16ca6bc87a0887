"""The ground, and which nodes and triangles can collide."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..collision_search import BRANCHES, SKIN, CollisionLayout, find_pairs
from ..errors import InputError
from ..physics.friction import GROUND_MODELS, SurfaceFriction
from ..physics.ground import GroundParams
from ..suggestions import suggest
from .columns import Reader, column, names_in, place
from .settings import Settings
from .surfaces import collidable

STIFFNESS_PER_MASS = 280.0  # 1/s²; a compliant ground then lets a car's tyres sink about 5 mm
MOST_TOP_PAIRS = 2048  # the search tests all pairs of its coarsest clusters
_BIAS = {"out": 1, "onewayout": 1, "in": -1, "onewayin": -1}


def _unknown_ground(name: str) -> str:
    return f"'{name}' is not a known ground model.{suggest(name, map(str.lower, GROUND_MODELS))}"


def _friction(names: list[str]) -> SurfaceFriction:
    return SurfaceFriction(*column([GROUND_MODELS[name.upper()] for name in names]).T)


def build_ground(reader: Reader, settings: Settings) -> tuple[np.ndarray, GroundParams | None]:
    """Which nodes touch the ground, and its parameters."""
    touches = reader.flags("collision", True) & reader.flags("staticCollision", True) & ~reader.fixed
    if settings.ground and settings.ground.upper() not in GROUND_MODELS:
        raise InputError(_unknown_ground(settings.ground))
    if not settings.ground or not touches.any():
        return np.zeros_like(touches), None
    stiffness = (
        settings.contact_stiffness or STIFFNESS_PER_MASS * reader.mass.astype(float)[~reader.fixed].sum()
    )
    return touches, GroundParams(
        surface=_friction([settings.ground]),
        stiffness=column(stiffness) if settings.contact == "compliant" else None,
        slope=column(settings.slope) if settings.slope and any(settings.slope) else None,
        height_map=settings.height_map,
    )


def _clustered(items: np.ndarray, centres: np.ndarray, size: int) -> list[int]:
    """Orders items so that every aligned run of a power of two is compact, with runs of at most `size`."""
    if len(items) <= 1:
        return items.tolist()
    half = 1 << (len(items) - 1).bit_length() - 1
    if len(items) > size:
        half = size * (-(-len(items) // size) // 2)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    return [
        item for side in (order[:half], order[half:]) for item in _clustered(items[side], centres[side], size)
    ]


def _tree_order(items: np.ndarray, centres: np.ndarray, objects: np.ndarray, size: int) -> np.ndarray:
    """Each object fills whole clusters of its own, since objects move apart."""
    order: list[int] = []
    for number in np.unique(objects):
        order += _clustered(items[objects == number], centres[objects == number], size)
        order += [-1] * (-len(order) % size)
    return np.array(order, np.int32)


def _triangle_friction(reader: Reader) -> SurfaceFriction:
    names = []
    unknown: dict[str, str] = {}
    for row in reader.vehicle.triangles:
        name = (*names_in(row, "groundModel"), "asphalt")[0]
        if name.upper() not in GROUND_MODELS:
            unknown.setdefault(name, f"{place(row)}groundModel {_unknown_ground(name)} Asphalt is used.")
        names.append("asphalt" if name in unknown else name)
    reader.warnings.extend(unknown.values())
    return _friction(names)


def build_collision(
    reader: Reader, settings: Settings
) -> tuple[CollisionLayout | None, SurfaceFriction | None]:
    rows, placed, objects = reader.vehicle.triangles, reader.placed, reader.objects
    self_collides = reader.flags("selfCollision", False) & settings.self_collision
    triangles = np.flatnonzero([collidable(row) for row in rows])
    corners = reader.links(rows, "id1", "id2", "id3")
    solid = np.unique(objects[corners[triangles, 0]])
    meets = (self_collides & np.isin(objects, solid)) | (objects[:, None] != solid).any(axis=1)
    nodes = np.flatnonzero(reader.flags("collision", True) & ~reader.fixed & meets)
    if not len(nodes):
        return None, None
    levels = 1
    while len(nodes) * len(triangles) > MOST_TOP_PAIRS * BRANCHES ** (2 * levels - 2):
        levels += 1
    size = BRANCHES ** (levels - 1)
    nodes = _tree_order(nodes, placed[nodes], objects[nodes], size)
    triangles = _tree_order(
        triangles, placed[corners[triangles]].mean(axis=1), objects[corners[triangles, 0]], size
    )
    first_groups = [(*names_in(row, "group"), None)[0] for row in reader.vehicle.nodes]
    numbers: dict[Any, int] = {None: -1}
    bias = [
        _BIAS.get(str(rows[number].values.get("externalCollisionBias")).lower(), 0) for number in triangles
    ]
    layout = CollisionLayout(
        nodes=nodes,
        triangles=triangles,
        corners=corners[np.where(triangles >= 0, triangles, triangles[0])],
        bias=np.array(bias, np.int32),
        node_object=objects,
        node_group=np.array([numbers.setdefault(group, len(numbers)) for group in first_groups], np.int32),
        self_collides=self_collides,
        capacities=(0,) * levels,
    )
    return replace(
        layout, capacities=_capacities(layout, placed, settings.collision_capacity)
    ), _triangle_friction(reader)


def _capacities(layout: CollisionLayout, placed: np.ndarray, scale: float) -> tuple[int, ...]:
    """Room for what is near as placed, and for a crash that brings much more together."""
    counts = find_pairs(np, layout, placed.T, np.full(len(placed), SKIN), placed.T)[2]
    capacities = []
    for height, count in zip(reversed(range(len(counts))), counts, strict=True):
        nodes, triangles = (len(items) // BRANCHES**height for items in (layout.nodes, layout.triangles))
        spare = (256 if height or layout.node_object.any() else 64) + (
            4 * (nodes + triangles) if height else nodes // 2
        )
        capacities.append(min(nodes * triangles, max(1, int(scale * (1.5 * count + spare)))))
    return tuple(capacities)
