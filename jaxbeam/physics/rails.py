"""Slide nodes: an undamped spring to the nearest point of a rail, whose two ends share the reaction."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine import Loop, Sum, Vec, at
from ..records import leaf, record
from .geometry import SHORTEST, clip, dot, least, norm, positive
from .world import Moment, Node


@record
class SlideParams:
    spring: Array = leaf("spring")
    tolerance: Array = leaf("tolerance")
    strength: Array = leaf("strength")


@dataclass(frozen=True)
class Rails:
    """Each slide node has the same number of segments; a shorter rail repeats its last one."""

    segments: int
    open_ends: np.ndarray  # (2, slide nodes * segments): whether the rail runs on past a segment's start, end


def _projection(nodes: list[Node]) -> tuple[Vec, Vec, Array]:
    start, end, slider = (node.position for node in nodes)
    segment, to_slider = end - start, slider - start
    return segment, to_slider, dot(to_slider, segment) / (dot(segment, segment) + SHORTEST**2)


def squared_distance(nodes: list[Node]) -> Array:
    """From a slide node to one segment."""
    segment, to_slider, along = _projection(nodes)
    miss = to_slider - clip(along, 0, 1) * segment
    return lax.stop_gradient(dot(miss, miss))


def slide_law(
    nodes: list[Node],
    slide: SlideParams,
    intact: Array,
    open_ends: list[Array],
    place: Array,
    distances: list[Array],
) -> tuple[list[Vec], Array]:
    """The forces on a segment's ends and the slide node, and its intact flag: zero but for the nearest."""
    nearest = jnp.zeros_like(place)
    shortest = distances[0] if distances else nearest
    for number, distance in enumerate(distances[1:], start=1):
        nearest, shortest = jnp.where(distance < shortest, number, nearest), least(shortest, distance)
    segment, to_slider, along = _projection(nodes)
    along = jnp.where(
        (along < 0) & (open_ends[0] == 0), 0, jnp.where((along > 1) & (open_ends[1] == 0), 1, along)
    )
    miss = to_slider - along * segment
    distance = norm(miss)
    stiffness = slide.spring * jnp.where(slide.tolerance > 0, positive(1 - slide.tolerance / distance), 1)
    intact = jnp.where((place != nearest) | (stiffness * distance > slide.strength), 0, intact)
    pull = stiffness * intact * miss
    return [(1 - along) * pull, along * pull, -pull], intact


class Slides:
    """`nodes` has a row for each segment of each slide node: its start, its end and the slide node."""

    def __init__(self, nodes: np.ndarray, rails: Rails, params: SlideParams) -> None:
        self.nodes, self.rails, self.params = nodes, rails, params
        self.owners, self.places = np.divmod(np.arange(len(nodes)), rails.segments)

    def distance_loop(self, now: Moment, distances: Sum) -> Loop:
        return Loop(squared_distance, (now.nodes_at(self.nodes),), at(distances))

    def loop(self, now: Moment, distances: Array | None, intact: Array, force: Sum, later: Any) -> Loop:
        count = self.rails.segments
        rivals = [] if distances is None else [at(distances, count * self.owners + n) for n in range(count)]
        own = (
            *at((self.params, intact), self.owners),
            *at((list(self.rails.open_ends[..., None]), self.places[:, None])),
        )
        writes = [at(force, column) for column in self.nodes.T], at(later, self.owners)
        return Loop(slide_law, (now.nodes_at(self.nodes), *own, rivals), writes)
