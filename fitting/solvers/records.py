"""What the solvers are given and what they report. They know nothing of files or models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from jax import Array

from .space import Space

if TYPE_CHECKING:
    import optax

Residuals = Callable[[Sequence[Array], Array], Array]
Method = Literal["auto", "adam", "lbfgs", "gauss-newton"]
Status = Literal["converged", "not_converged", "interrupted"]

WINDOWS = "multiple shooting"  # the method of a fit that ends in windows


@dataclass(frozen=True)
class Block:
    """The rows of one sensor in one experiment, in the order they were logged."""

    experiment: str
    sensor: str
    times: np.ndarray  # (rows,) s, on the clock of `horizon`
    measured: np.ndarray  # (rows,) with no gaps; noise is estimated from it
    noise: float | None = None  # 1 sigma, if stated
    unfiltered: np.ndarray | None = None  # `measured` before the sensor's low-pass filter, if it has one


@dataclass(frozen=True)
class Part:
    """One experiment.

    `residuals(values, horizon)` is pure. `values[i]` is the (lanes,) array of the space's dimension i; take
    them one by one, since stacking them would send direct ones through the simulation. `horizon` is a
    traced scalar in seconds, often infinite. It returns simulated minus measured, unweighted, (rows, lanes),
    the blocks' rows one after another. Rows later than the horizon may hold anything: the solvers mask them.
    """

    residuals: Residuals
    blocks: Sequence[Block]
    uses: Sequence[int] | None = None  # the dimensions that it depends on; None for all
    cost: float = 0.0  # rough seconds for one lane on one core
    integrates: bool = False  # errors build up over time, so a growing horizon helps


@dataclass(frozen=True)
class LeastSquares:
    """Least squares over a bounded space."""

    space: Space
    parts: Sequence[Part]
    stability: Callable[[np.ndarray], float] | None = None  # of (parameters,) values; below 1 is stable

    @property
    def blocks(self) -> list[Block]:
        return [block for part in self.parts for block in part.blocks]

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts)

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """Views of an array's rows, one for each block."""
        return np.split(rows, np.cumsum([len(block.times) for block in self.blocks])[:-1])


@dataclass(frozen=True)
class Progress:
    """Sent after each iteration, and during one over many starts.

    `checkpoint` is plain JSON; pass it back as `Options.resume`.
    """

    stage: str
    loss: float  # for a fit, the RMS residual as a share of the signals' spread
    fraction: float  # a guess at how much is done, 0 to 1
    values: np.ndarray  # the best so far
    checkpoint: dict[str, Any]


@dataclass(frozen=True)
class Identifiability:
    """What the data can't tell, by dimension name."""

    undetermined: dict[str, str] = field(default_factory=dict)  # with the reason
    trade_offs: list[tuple[str, str, float]] = field(default_factory=list)  # with their correlation


@dataclass(frozen=True)
class Options:
    method: Method = "auto"
    optimizer: optax.GradientTransformation | None = None  # overrides `method`
    starts: int | None = None  # None chooses from the problem's cost
    loss: str = "squares"  # or huber, soft_l1, cauchy
    seed: int = 0
    iterations: int | None = None  # the most that an Optax optimizer takes
    resume: dict[str, Any] | None = None
    on_start: Callable[[Identifiability], None] | None = None  # once, from the Jacobian at the start
    on_progress: Callable[[Progress], None] | None = None

    @property
    def by_optax(self) -> bool:
        return self.optimizer is not None or self.method in ("adam", "lbfgs")
