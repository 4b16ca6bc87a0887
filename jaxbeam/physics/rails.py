"""Slide nodes: an undamped spring to the nearest point of a rail, whose two ends share the reaction."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..records import leaf, record
from .geometry import SHORTEST, clip, dot, join, norm, positive


@record
class SlideParams:
    spring: Array = leaf("spring")
    tolerance: Array = leaf("tolerance")
    strength: Array = leaf("strength")


@dataclass(frozen=True)
class SlideLayout:
    """Each slide node has the same number of segments; a shorter rail repeats its last one."""

    segments: int
    reach: np.ndarray  # (2, slide nodes * segments): the range along a segment; an uncapped end has no limit


def slide_pulls(layout: SlideLayout, params: SlideParams, span: Array, intact: Array) -> tuple[Array, Array]:
    """The pulls on the edges from each segment's start to the node, then to the segment's end."""
    to_node, segment = jnp.split(span, 2, axis=1)
    lowest, highest = layout.reach[..., None].astype(span.dtype)
    along = dot(to_node, segment) / (dot(segment, segment) + SHORTEST**2)
    on_rail = to_node - clip(along, 0, 1) * segment
    along = clip(along, lowest, highest)
    miss = to_node - along * segment
    by_node = (-1, layout.segments, span.shape[-1])
    nearest = jnp.argmin(dot(on_rail, on_rail).reshape(by_node), axis=1, keepdims=True)
    distance = norm(miss).reshape(by_node)
    slack = params.tolerance[:, None]
    stiffness = params.spring[:, None] * jnp.where(slack > 0, positive(1 - slack / distance), 1)
    stiffness = jnp.where(nearest == jnp.arange(layout.segments)[:, None], stiffness, 0)
    intact = jnp.where((stiffness * distance > params.strength[:, None]).any(axis=1), 0, intact)
    pull = (stiffness * intact[:, None]).reshape(len(along), -1) * miss
    return join([pull, -along * pull]), intact
