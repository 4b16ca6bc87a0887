"""Permanent set, and what else fails when a beam breaks."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..kernels import stored
from ..records import leaf, record
from .geometry import HUGE, SHORTEST, TINY, clip, finite, ramp

YIELD_WIDTH = 0.01  # of the yield force


@record
class YieldParams:
    force: Array = leaf("beamDeform")
    hardest: Array = leaf("deformLimitStress")
    shortening_limit: Array = leaf("deformLimit")
    lengthening_limit: Array = leaf("deformLimitExpansion")


def plastic_flow(force: Array, threshold: Array, width: Array, stiffness: Array) -> Array:
    """The change of rest length (or angle) that brings a spring's force back to its threshold."""
    excess = ramp(jnp.abs(force) - threshold, width)
    return jnp.where(force < 0, -excess, excess) * stored(1 / (stiffness + TINY))


def plastic_set(params: YieldParams, rest: Array, smoothing: Array) -> Callable[[Array, Array, Array], Array]:
    """The function from a beam's set, stiffness and stretch to its set one step later."""

    def shrink(limit: Array) -> Array:
        """A limit may be written as 1.1 or as 1/1.1."""
        limit = clip(limit, 1e-6, 1e6)
        return jnp.where(limit > 1, 1 / limit, limit)

    lowest = rest * (shrink(params.shortening_limit) - 1)
    highest = rest * (1 / shrink(params.lengthening_limit) - 1)
    force = finite(params.force)
    hardening = jnp.where(force < HUGE, force, 0) / jnp.maximum(rest, 1e6 * SHORTEST)
    hardest = jnp.where(params.hardest < force, force, finite(params.hardest))
    width = YIELD_WIDTH * jnp.minimum(smoothing, 50) * force

    def advance(present: Array, stiffness: Array, stretch: Array) -> Array:
        threshold = force + hardening * jnp.abs(present)
        threshold = jnp.where(threshold > hardest, hardest, threshold)
        return clip(present + plastic_flow(stiffness * stretch, threshold, width, stiffness), lowest, highest)

    return advance


@dataclass(frozen=True)
class Watch:
    """For each of `size` things, the others whose failure concerns it, as (thing, other) pairs."""

    size: int
    pairs: np.ndarray

    def failures(self, intact: Array) -> Array:
        """How many watched others have failed, (size, lanes). It runs rarely, so a scatter will do."""
        total = jnp.zeros((self.size, intact.shape[-1]), intact.dtype)
        return total.at[self.pairs[:, 0]].add(1 - intact[self.pairs[:, 1]]) if len(self.pairs) else total


@dataclass(frozen=True)
class BreakLayout:
    group_triggers: Watch  # beams that take their break groups with them
    beam_groups: Watch
    triangle_groups: Watch
    triangle_edges: Watch
    triangle_tolerance: np.ndarray  # broken edge beams that a triangle survives
    volume_beams: Watch
    volume_triangles: Watch
    torsion_beams: Watch
    slide_beams: Watch


@record
class Intact:
    """1 or 0 for each thing that can follow a beam in breaking."""

    triangles: Array
    volumes: Array
    torsion_bars: Array
    slide_nodes: Array


def spread_breakage(layout: BreakLayout, beams: Array, others: Intact) -> tuple[Array, Intact]:
    def surviving(present: Array, failures: Array) -> Array:
        return jnp.where(failures > 0, 0, present)

    groups = surviving(jnp.ones((), beams.dtype), layout.group_triggers.failures(beams))
    beams = surviving(beams, layout.beam_groups.failures(groups))
    torn = layout.triangle_edges.failures(beams) - layout.triangle_tolerance[:, None].astype(beams.dtype)
    triangles = surviving(surviving(others.triangles, torn), layout.triangle_groups.failures(groups))
    leaks = layout.volume_beams.failures(beams) + layout.volume_triangles.failures(triangles)
    return beams, Intact(
        triangles=triangles,
        volumes=surviving(others.volumes, leaks),
        torsion_bars=surviving(others.torsion_bars, layout.torsion_beams.failures(beams)),
        slide_nodes=surviving(others.slide_nodes, layout.slide_beams.failures(beams)),
    )
