"""What each lane minimizes: its objectives plus the augmented Lagrangian of the constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp

from ..study.schema import Constraint
from .criteria import Criterion

# Limits are aimed at from this far inside, as a share of the constraint's scale, so that rounding keeps them.
MARGIN = 1e-3
_SHARP = 1e-7  # a softness at which a blended worst case is the plain one


@jax.tree_util.register_dataclass
@dataclass
class Aim:
    """What each lane is after. Lanes are the last axis, and objectives are signed so that less is better."""

    weights: np.ndarray  # (objectives, lanes) of a plain sum
    # A lane on a front minimizes Tchebycheff's max(front_weights * objectives - levels), smoothed by `blend`.
    front_weights: np.ndarray
    levels: np.ndarray
    blend: np.ndarray
    multipliers: np.ndarray  # (limits, lanes)
    margins: np.ndarray  # (limits, lanes)
    penalty: np.ndarray
    softness: np.ndarray  # of peaks and worst cases
    offsets: np.ndarray  # (criteria, scenarios, lanes), from the smooth table to the exact one


@dataclass(frozen=True)
class Limit:
    """One side of one constraint, on one run or on the mean of several."""

    criterion: int
    runs: tuple[int, ...]
    sign: float
    value: float
    scale: float
    equality: bool  # min and max are too close to aim between them


class Merit:
    """`counts` is the (criteria, scenarios) mask of what is optimized; `scales` is each criterion's reach."""

    def __init__(self, criteria: Sequence[Criterion], counts: np.ndarray, scales: np.ndarray) -> None:
        self.criteria, self.scales, self._counts = criteria, scales, counts
        self.objective_count = sum(not isinstance(one.table, Constraint) for one in criteria)
        self.limits = list(self._limits())
        self.allowance = np.array([MARGIN * one.equality for one in self.limits])[:, None]
        self.value = jax.jit(self.of)
        self.weights = jax.jit(jax.grad(lambda table, aim: jnp.sum(self.of(table, aim))))
        self.exact = jax.jit(lambda table, aim: self._goal(self._objectives(table, _SHARP), aim))
        self._signed = jax.jit(lambda table: self._objectives(table, _SHARP))

    def of(self, table: Array, aim: Aim) -> Array:
        """(lanes,) from the smooth table."""
        table = table + aim.offsets
        pushed = jnp.maximum(aim.multipliers + aim.penalty * (self.excess(table) + aim.margins), 0.0)
        lagrangian = jnp.sum(pushed**2 - aim.multipliers**2, axis=0) / (2 * aim.penalty)
        return self._goal(self._objectives(table, aim.softness), aim) + lagrangian

    def signed(self, table: np.ndarray) -> np.ndarray:
        """(objectives, lanes) from the exact table."""
        return np.asarray(self._signed(table), float)

    def _objectives(self, table: Array, softness: Any) -> Array:
        rows = []
        for row, one in enumerate(self.criteria[: self.objective_count]):
            values, width = one.sign * table[row, self._counts[row]], softness * float(self.scales[row]) / 4
            rows.append(width * logsumexp(values / width, axis=0) if one.worst else values.mean(axis=0))
        return jnp.stack(rows) if rows else table[:0, 0]

    def excess(self, table: Any) -> Any:
        """(limits, lanes): how far each limit is passed, in its scale. NumPy in gives NumPy out."""
        xp = np if isinstance(table, np.ndarray) else jnp
        rows = [
            one.sign * (table[one.criterion, np.array(one.runs)].mean(axis=0) - one.value) / one.scale
            for one in self.limits
        ]
        return xp.stack(rows) if rows else xp.zeros((0, table.shape[-1]))

    def broken(self, table: np.ndarray) -> np.ndarray:
        """(limits, lanes): which limits the exact table does not meet."""
        return ~(self.excess(table) <= self.allowance + 1e-12)

    def _goal(self, objectives: Array, aim: Aim) -> Array:
        larger = aim.blend * logsumexp((aim.front_weights * objectives - aim.levels) / aim.blend, axis=0)
        return jnp.sum(aim.weights * objectives, axis=0) + jnp.where(
            aim.front_weights.any(axis=0), larger, 0.0
        )

    def _limits(self) -> Iterator[Limit]:
        for row, one in enumerate(self.criteria):
            if isinstance(table := one.table, Constraint):
                runs, scale = tuple(np.flatnonzero(self._counts[row]).tolist()), float(self.scales[row])
                width = np.inf if table.min is None or table.max is None else table.max - table.min
                for sign, value in ((1.0, table.max), (-1.0, table.min)):
                    for group in [(run,) for run in runs] if one.worst else [runs]:
                        if value is not None:
                            yield Limit(row, group, sign, value, scale, width < 3 * MARGIN * scale)
