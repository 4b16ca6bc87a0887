"""A model's springs and dampers, linearized about the placed pose on the host."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..model import Params, Structure
from ..physics.bounded import FRICTION_SPLIT
from ..physics.geometry import HUGE

# m/s gained in one step from a bounded force. Past it, the buzz that the force keeps up is no longer small.
FRICTION_BUZZ = 0.25


@dataclass(frozen=True)
class Elements:
    """One row for each beam, in the model's order, then the torsion bars and the slide nodes."""

    gradient: sparse.csr_array  # of each stretch, by the nodes' x, y and z
    spring: np.ndarray
    damp: np.ndarray  # the steepest slope that counts, before any filter
    cutoff: np.ndarray  # Hz; 0 is off
    stretch: np.ndarray  # m, as placed
    supports: np.ndarray  # True for a beam that only pushes


def passed_share(cutoff: np.ndarray, step: float) -> np.ndarray:
    """How much of a filtered damper acts on motion that reverses at every step."""
    angle = 2 * np.pi * step * np.minimum(cutoff, HUGE)
    return np.where(angle > 0, angle / (2 + angle), 1)


def _steepest_slopes(structure: Structure, params: Params, step: float) -> np.ndarray:
    """Of each BOUNDED beam. The slow slope of dry friction doesn't count: its force can't grow."""
    rows, bounded = structure.beams.rows("bounded"), params.beams.bounded
    assert bounded is not None
    slow = np.array([params.beams.damp[rows], bounded.damp_rebound], float)
    split = np.array([bounded.split, bounded.split_rebound], float)
    fast = np.where(split < HUGE, [bounded.damp_fast, bounded.damp_rebound_fast], slow)
    per_mass = (~structure.fixed / np.asarray(params.nodes.mass))[structure.edge_nodes[rows]].sum(axis=1)
    widened = np.isin(np.arange(rows.start, rows.stop), structure.beams.widened_friction)
    friction = (widened | (split <= FRICTION_SPLIT) | (fast == 0)) & (
        step * per_mass * slow * split <= FRICTION_BUZZ
    )
    return np.where(friction, fast, np.maximum(slow, fast)).max(axis=0)


def _beam_columns(structure: Structure, params: Params, placed: np.ndarray, step: float) -> np.ndarray:
    """The fields of `Elements` after its gradient, (5, beams)."""
    layout, beams = structure.beams, params.beams
    columns = np.zeros((5, len(placed)))
    spring, damp, cutoff, stretch, supports = columns
    spring[:], damp[:] = beams.spring, beams.damp
    stretch[:] = placed * (1 - beams.precompression) - beams.precompression_range
    if (expansion := beams.expansion) is not None:
        rows = layout.rows("lbeam", "one_sided")
        share = np.clip(stretch[rows] / (expansion.transition * placed[rows] + 1e-9), 0, 1)
        spring[rows] += share * (expansion.spring - spring[rows])
        damp[rows] += share * (expansion.damp - damp[rows])
        supports[rows] = (expansion.spring == 0) & (expansion.damp == 0)
    if beams.bounded is not None:
        damp[layout.rows("bounded")] = _steepest_slopes(structure, params, step)
    if beams.cutoff is not None:
        cutoff[layout.rows("filtered", "lbeam")] = beams.cutoff
    return columns


def linearize(structure: Structure, params: Params, step: float) -> Elements:
    position = np.asarray(params.nodes.position, float)
    span = position[structure.edge_nodes[:, 1]] - position[structure.edge_nodes[:, 0]]
    length = np.linalg.norm(span, axis=1) + 1e-12
    unit, edges, count = span / length[:, None], np.arange(len(span)), len(structure.beam_names)
    columns, corner = [_beam_columns(structure, params, length[:count], step)], structure.beams.rows("lbeam")
    first, second = np.split(edges[count : structure.beams.edge_count], 2)
    a, b, cosine = length[first], length[second], (unit[first] * unit[second]).sum(axis=1)
    # Each term is some elements' rows, an edge that each spans, and the stretch's gradient by that edge.
    terms = [(edges[:count], edges[:count], unit[:count])] + [
        (edges[corner], arm, -((own - other * cosine) / length[corner])[:, None] * unit[arm])
        for arm, own, other in ((first, a, b), (second, b, a))
    ]

    def add(spring: np.ndarray, damp: np.ndarray, *parts: tuple[np.ndarray, np.ndarray]) -> None:
        rows = sum(one.shape[1] for one in columns) + np.arange(len(spring))
        columns.append(np.vstack([spring, damp, np.zeros((3, len(spring)))]))
        terms.extend((rows, *part) for part in parts)

    rest = edges[structure.beams.edge_count :]
    if (bars := params.torsion_bars) is not None:
        (lever, axis, far_lever), rest = (
            np.split(rest[: 3 * len(bars.spring)], 3),
            rest[3 * len(bars.spring) :],
        )
        normals = [np.cross(span[lever], unit[axis]), np.cross(unit[axis], span[far_lever])]
        near, far = (normal / ((normal**2).sum(axis=1, keepdims=True) + 1e-18) for normal in normals)
        along = [
            (span[arm] * unit[axis]).sum(axis=1, keepdims=True) / length[axis, None]
            for arm in (lever, far_lever)
        ]
        spring, damp = np.maximum(bars.spring, bars.reverse_spring), np.maximum(bars.damp, bars.reverse_damp)
        add(spring, damp, (lever, near), (far_lever, far), (axis, -along[0] * near - along[1] * far))
    if structure.slides is not None and params.slide_nodes is not None:
        to_node, segment = (half.reshape(-1, structure.slides.segments) for half in np.split(rest, 2))
        share = np.clip((span[to_node] * unit[segment]).sum(axis=2) / length[segment], 0, 1)
        miss = np.linalg.norm(span[to_node] - share[..., None] * span[segment], axis=2)
        to_node, segment, share = (
            x[np.arange(len(x)), miss.argmin(axis=1)] for x in (to_node, segment, share)
        )
        spring = np.asarray(params.slide_nodes.spring)
        for across in np.linalg.svd(unit[segment][:, None])[2][:, 1:].transpose(1, 0, 2):
            add(spring, 0 * spring, (to_node, across), (segment, -share[:, None] * across))
    rows, spanned, vectors = (np.concatenate(part) for part in zip(*terms, strict=True))
    entries = vectors[:, None] * np.array([[-1], [1]])
    coordinates = 3 * structure.edge_nodes[spanned, :, None] + np.arange(3)
    spring, damp, cutoff, stretch, supports = np.hstack(columns)
    gradient = sparse.csr_array(
        (entries.ravel(), (np.repeat(rows, 6), coordinates.ravel())), shape=(len(spring), position.size)
    )
    return Elements(gradient, spring, damp, cutoff, stretch, supports > 0)
