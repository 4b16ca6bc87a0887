"""How close a model is to the step's stability limit, worked out on the host from the placed pose."""

from dataclasses import dataclass

import jax
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from .model import Model, Params, Structure
from .physics.geometry import HUGE

SMALLEST_SPARSE = 150  # degrees of freedom; below it a dense eigenvalue solve is quicker


@dataclass(frozen=True)
class Stability:
    number: float  # the step is stable below 1
    node: str  # the node that moves most in the least stable mode


def _beam_rates(structure: Structure, params: Params, placed: np.ndarray, step: float) -> np.ndarray:
    """h²k + 2hc for each beam, with the share of the damping that its filter lets through."""
    layout, beams = structure.beams, params.beams
    spring, damp = np.array(beams.spring, float), np.array(beams.damp, float)
    stretch = placed * (1 - beams.precompression) - beams.precompression_range
    if (expansion := beams.expansion) is not None:
        rows = layout.rows("lbeam", "one_sided")
        share = np.clip(stretch[rows] / (expansion.transition * placed[rows] + 1e-9), 0, 1)
        spring[rows] += share * (expansion.spring - spring[rows])
        damp[rows] += share * (expansion.damp - damp[rows])
    if (bounded := beams.bounded) is not None:
        rows = layout.rows("bounded")
        bump_fast = np.where(bounded.split < HUGE, bounded.damp_fast, 0)
        rebound_fast = np.where(bounded.split_rebound < HUGE, bounded.damp_rebound_fast, 0)
        damp[rows] = np.maximum(
            np.maximum(damp[rows], bounded.damp_rebound), np.maximum(bump_fast, rebound_fast)
        )
    if beams.cutoff is not None:
        angle = 2 * np.pi * step * np.minimum(beams.cutoff, HUGE)
        damp[layout.rows("filtered", "lbeam")] *= np.where(angle > 0, angle / (2 + angle), 1)
    return step**2 * spring + 2 * step * damp


def _elements(
    structure: Structure, params: Params, step: float
) -> list[tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]]:
    """Each kind of element as its rates, and its stretch's gradient by the edges that it spans."""
    position = np.asarray(params.nodes.position, float)
    span = position[structure.edge_nodes[:, 1]] - position[structure.edge_nodes[:, 0]]
    length = np.linalg.norm(span, axis=1) + 1e-12
    unit, edges, count = span / length[:, None], np.arange(len(span)), len(structure.beam_names)
    rates, corner = _beam_rates(structure, params, length[:count], step), structure.beams.rows("lbeam")
    straight = np.delete(edges[:count], corner)
    first, second = np.split(edges[count : structure.beams.edge_count], 2)
    a, b, cosine = length[first], length[second], (unit[first] * unit[second]).sum(axis=1)
    levers = [
        (arm, -((own - other * cosine) / length[corner])[:, None] * unit[arm])
        for arm, own, other in ((first, a, b), (second, b, a))
    ]
    elements = [
        (rates[straight], [(straight, unit[straight])]),
        (rates[corner], [(edges[corner], unit[corner]), *levers]),
    ]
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
        rate = step**2 * np.maximum(bars.spring, bars.reverse_spring) + 2 * step * np.maximum(
            bars.damp, bars.reverse_damp
        )
        elements.append((rate, [(lever, near), (far_lever, far), (axis, -along[0] * near - along[1] * far)]))
    if structure.slides is not None and params.slide_nodes is not None:
        to_node, segment = (half.reshape(-1, structure.slides.segments) for half in np.split(rest, 2))
        share = np.clip((span[to_node] * unit[segment]).sum(axis=2) / length[segment], 0, 1)
        miss = np.linalg.norm(span[to_node] - share[..., None] * span[segment], axis=2)
        to_node, segment, share = (
            x[np.arange(len(x)), miss.argmin(axis=1)] for x in (to_node, segment, share)
        )
        for across in np.linalg.svd(unit[segment][:, None])[2][:, 1:].transpose(1, 0, 2):
            rate = step**2 * np.asarray(params.slide_nodes.spring)
            elements.append((rate, [(to_node, across), (segment, -share[:, None] * across)]))
    return elements


def stability(model: Model, step: float | None = None, held: np.ndarray | None = None) -> Stability:
    """The largest eigenvalue of M⁻¹(h²K + 2hC)/4. `held` marks (nodes, 3) whose motion is prescribed.

    It is approximate: bump stops, contacts and gas pressure are left out.
    """
    structure, params = model.structure, jax.device_get(model.params)
    moves = ~structure.fixed[:, None] & (np.ones((1, 3), bool) if held is None else ~held)
    scale = (moves / np.sqrt(np.asarray(params.nodes.mass, float))[:, None]).ravel()
    matrix = sparse.csr_array((len(scale), len(scale)))
    for rates, parts in _elements(structure, params, step or float(params.world.step)):
        gradient = sparse.csr_array((len(rates), len(scale)))
        for edges, vectors in parts:
            for end, sign in ((0, -1), (1, 1)):
                columns = (3 * structure.edge_nodes[edges, end, None] + np.arange(3)).ravel()
                entries = (
                    sign * vectors.ravel() * scale[columns],
                    (np.repeat(np.arange(len(rates)), 3), columns),
                )
                gradient = gradient + sparse.csr_array(entries, shape=gradient.shape)
        matrix = matrix + gradient.T @ gradient.multiply(rates[:, None] / 4)
    if not np.isfinite(matrix.data).all():
        return Stability(np.inf, structure.node_names[0])
    if not matrix.count_nonzero():
        return Stability(0.0, structure.node_names[0])
    if len(scale) < SMALLEST_SPARSE:
        values, modes = np.linalg.eigh(matrix.toarray())
    else:
        values, modes = eigsh(
            matrix, k=1, which="LA", tol=1e-6, v0=np.random.default_rng(0).normal(size=len(scale))
        )
    shaking = np.linalg.norm(modes[:, -1].reshape(-1, 3), axis=1)
    return Stability(float(values[-1]), structure.node_names[shaking.argmax()])
