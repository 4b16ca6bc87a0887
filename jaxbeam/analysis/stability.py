"""How close a model is to the step's stability limit, and what would bring it back within it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10

import jax
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh, spsolve

from ..model import Model
from ..physics.beams import SLACK_WIDTH
from .linearized import Elements, linearize, passed_share

SMALLEST_SPARSE = 150  # degrees of freedom; below it a dense eigenvalue solve is quicker
NEGLIGIBLE = 1e-3  # of the number: supports that add less are not worth a search for the pose at rest
STANDING = 0.01  # m above the lowest node, within which a node carries a free body's weight
SLOWEST_SWAY = 2.0  # rad/s; a spring this soft on every node keeps a mechanism in place
CONTACT_ROUNDS = 4
LOWEST_CUTOFF, HIGHEST_CUTOFF = 20.0, 1e4  # Hz; a lower one would filter the wheel's own motion
WEIGHT_STEP, MOST_WEIGHT_STEPS = 1.1, 60


@dataclass(frozen=True)
class Stability:
    number: float  # the step is stable below 1
    node: str  # the node that moves most in the least stable mode


@dataclass(frozen=True)
class Remedies:
    """Either one is enough."""

    cutoff: float | None  # Hz, the highest dampCutoffHz; None if no filter would do
    node_weights: dict[str, float]  # kg, by node; empty if a few heavier nodes would not do


@dataclass(frozen=True)
class _System:
    elements: Elements
    mass: np.ndarray
    moves: np.ndarray  # (nodes, 3)
    step: float

    @property
    def rates(self) -> np.ndarray:
        """(h²k + 2hc)/4 of each element."""
        elements, step = self.elements, self.step
        return (
            step**2 * elements.spring + 2 * step * elements.damp * passed_share(elements.cutoff, step)
        ) / 4

    def scaled_gradient(self, moves: np.ndarray) -> sparse.csr_array:
        scale = (moves / np.sqrt(self.mass)[:, None]).ravel()
        return sparse.csr_array(self.elements.gradient.multiply(scale))

    def least_stable(self) -> tuple[float, int, np.ndarray]:
        """The number, the node that moves most in its mode, and each element's part of the number."""
        gradient, rates = self.scaled_gradient(self.moves), self.rates
        matrix = gradient.T @ gradient.multiply(rates[:, None])
        if not np.isfinite(matrix.data).all():
            return np.inf, 0, np.zeros_like(rates)
        if not matrix.count_nonzero():
            return 0.0, 0, np.zeros_like(rates)
        if self.moves.size < SMALLEST_SPARSE:
            values, modes = np.linalg.eigh(matrix.toarray())
        else:
            first = np.random.default_rng(0).normal(size=self.moves.size)
            values, modes = eigsh(matrix, k=1, which="LA", tol=1e-6, v0=first)
        shaking = np.linalg.norm(modes[:, -1].reshape(-1, 3), axis=1)
        return float(values[-1]), int(shaking.argmax()), rates * (gradient @ modes[:, -1]) ** 2

    def without_slack(self, height: np.ndarray, gravity: float) -> "_System":
        """Without the supports that lift off under the preloads and the weight, by linear statics."""
        elements, moves = self.elements, self.moves.copy()
        if moves[:, 2].all():
            moves[:, 2] = height > height.min() + STANDING
        gradient = self.scaled_gradient(moves)
        weight = (moves * np.sqrt(self.mass)[:, None] * [0, 0, -gravity]).ravel()
        slack = np.zeros_like(elements.supports)
        for _ in range(CONTACT_ROUNDS):
            spring = np.where(slack, 0, elements.spring)
            matrix = gradient.T @ gradient.multiply(spring[:, None])
            matrix = sparse.csc_array(matrix + SLOWEST_SWAY**2 * sparse.identity(moves.size))
            shift = spsolve(matrix, weight - gradient.T @ (spring * elements.stretch))
            stretch = elements.stretch + gradient @ shift
            before, slack = slack, elements.supports & (stretch > 0)
            if (slack == before).all():
                break
        acts = ~slack | (stretch <= SLACK_WIDTH)
        return replace(
            self, elements=replace(elements, spring=acts * elements.spring, damp=acts * elements.damp)
        )


def _judged(model: Model, step: float | None, held: np.ndarray | None) -> tuple[_System, float, int]:
    structure, params = model.structure, jax.device_get(model.params)
    step = step or float(params.world.step)
    moves = ~structure.fixed[:, None] & (np.ones((1, 3), bool) if held is None else ~held)
    system = _System(linearize(structure, params, step), np.asarray(params.nodes.mass, float), moves, step)
    number, node, parts = system.least_stable()
    if parts[system.elements.supports].sum() > NEGLIGIBLE * number:
        system = system.without_slack(np.asarray(params.nodes.position)[:, 2], float(params.world.gravity))
        number, node, _ = system.least_stable()
    return system, number, node


def stability(model: Model, step: float | None = None, held: np.ndarray | None = None) -> Stability:
    """The largest eigenvalue of M⁻¹(h²K + 2hC)/4. `held` marks (nodes, 3) whose motion is prescribed.

    It is approximate: bump stops, slack supports, dry friction, contacts and gas pressure are left out.
    """
    _, number, node = _judged(model, step, held)
    return Stability(number, model.structure.node_names[node])


def remedies(model: Model, dampers: Sequence[int] = (), ceiling: float = 1.0) -> Remedies:
    """What would bring the stability number under `ceiling`, to two digits and on the safe side.

    `dampers` are the rows, as in `structure.beam_names`, that may be given a dampCutoffHz.
    """
    system = _judged(model, None, None)[0]
    weights = _heavier_nodes(system, ceiling)
    return Remedies(
        _highest_cutoff(system, dampers, ceiling) if len(dampers) else None,
        {model.structure.node_names[node]: weight for node, weight in weights.items()},
    )


def _two_digits(value: float, up: bool) -> float:
    unit = 10.0 ** (floor(log10(value)) - 1)
    return float(f"{(ceil if up else floor)(value / unit) * unit:.2g}")


def _highest_cutoff(system: _System, dampers: Sequence[int], ceiling: float) -> float | None:
    def allows(frequency: float) -> bool:
        cutoff = system.elements.cutoff.copy()
        cutoff[list(dampers)] = frequency
        return replace(system, elements=replace(system.elements, cutoff=cutoff)).least_stable()[0] < ceiling

    low, high = LOWEST_CUTOFF, HIGHEST_CUTOFF
    if not allows(low):
        return None
    while high > 1.02 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if allows(middle) else (low, middle)
    return _two_digits(low, up=False)


def _heavier_nodes(system: _System, ceiling: float) -> dict[int, float]:
    """Adds mass to the node that shakes most, again and again. More mass never raises the number."""
    mass = system.mass.copy()
    for _ in range(MOST_WEIGHT_STEPS):
        number, node, _ = replace(system, mass=mass).least_stable()
        if number < ceiling:
            return {int(node): float(mass[node]) for node in np.flatnonzero(mass != system.mass)}
        if not np.isfinite(number):
            break
        mass[node] = _two_digits(mass[node] * max(number / ceiling, WEIGHT_STEP), up=True)
    return {}
