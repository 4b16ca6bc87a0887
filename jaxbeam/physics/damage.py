"""Permanent set, and what else fails when a beam breaks."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine import Loop, Sum, at, each
from ..records import leaf, record
from .geometry import HUGE, SHORTEST, TINY, clip, finite, least, ramp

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
    return jnp.where(force < 0, -excess, excess) / (stiffness + TINY)


@record
class YieldLimits:
    onset: Array  # N; below it nothing yields
    force: Array
    hardening: Array  # N for each metre of set
    hardest: Array
    width: Array
    lowest: Array  # m of set
    highest: Array


def yield_limits(params: YieldParams, rest: Array, smoothing: Array) -> YieldLimits:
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
    return YieldLimits(force - width, force, hardening, hardest, width, lowest, highest)


def plastic_set(limits: YieldLimits, present: Array, stiffness: Array, stretch: Array) -> Array:
    """A beam's set one step later, in m."""

    def yielded() -> Array:
        threshold = least(limits.force + limits.hardening * jnp.abs(present), limits.hardest)
        flow = plastic_flow(stiffness * stretch, threshold, limits.width, stiffness)
        return clip(present + flow, limits.lowest, limits.highest)

    return lax.cond(jnp.abs(stiffness * stretch) > limits.onset, yielded, lambda: present)


def _failed(intact: Array) -> Array:
    return 1 - intact


@dataclass(frozen=True)
class Watch:
    """For each of `size` things, the others whose failure concerns it, as (thing, other) pairs."""

    size: int
    pairs: np.ndarray

    def failures(self, intact: Array, elements: int) -> Array:
        """How many watched others have failed. `elements` counts the whole model's."""
        if not len(self.pairs):
            return jnp.zeros((self.size, 1), intact.dtype)
        things, others, total = *self.pairs.T, Sum(self.size)
        return each([Loop(_failed, (at(intact, others),), at(total, things))], total, elements)


@dataclass(frozen=True)
class Dependencies:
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


def spread_breakage(
    watches: Dependencies, beams: Array, others: Intact, elements: int
) -> tuple[Array, Intact]:
    def surviving(present: Array, failures: Array) -> Array:
        return jnp.where(failures > 0, 0, present)

    groups = surviving(jnp.ones((), beams.dtype), watches.group_triggers.failures(beams, elements))
    beams = surviving(beams, watches.beam_groups.failures(groups, elements))
    torn = watches.triangle_edges.failures(beams, elements) - watches.triangle_tolerance[:, None].astype(
        beams.dtype
    )
    triangles = surviving(
        surviving(others.triangles, torn), watches.triangle_groups.failures(groups, elements)
    )
    leaks = watches.volume_beams.failures(beams, elements) + watches.volume_triangles.failures(
        triangles, elements
    )
    return beams, Intact(
        triangles=triangles,
        volumes=surviving(others.volumes, leaks),
        torsion_bars=surviving(others.torsion_bars, watches.torsion_beams.failures(beams, elements)),
        slide_nodes=surviving(others.slide_nodes, watches.slide_beams.failures(beams, elements)),
    )
