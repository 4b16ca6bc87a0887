"""Runs an Optax optimizer on a fit. The optimizer takes every step; curvature only sets its axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .first_order import Descent, Frame
from .gauss_newton import Lane
from .search import distinct, places

if TYPE_CHECKING:
    from .likelihood import Quadratic
    from .search import Search

_ITERATIONS = 2000
_ROUND = 60
_REVERSE_FROM = 24  # parameters; with fewer, the compiled Jacobian gives gradients about as cheaply
_MOST_REVERSE_LANES = 64  # at once, since reverse mode stores the run of each


class OptaxFit:
    def __init__(self, search: Search) -> None:
        self.search, self.space = search, search.space
        self.descent = Descent(search.likelihood.traced, search.space, search.options)

    def _round(
        self, frame: Frame, starts: list[Quadratic], horizon: float, iterations: int
    ) -> list[Quadratic]:
        search, best = self.search, list(starts)
        forward = len(self.space) < _REVERSE_FROM
        if not forward and len(starts) > _MOST_REVERSE_LANES:
            return self._in_batches(frame, starts, horizon, iterations)

        def evaluate(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = search.evaluate(scaled, horizon)
            best[:] = [min(pair, key=lambda one: one.value) for pair in zip(best, found, strict=True)]
            return np.array([one.value for one in found]), np.stack([one.gradient for one in found], -1)

        reached = self.descent.round(
            frame,
            search.likelihood.arguments(horizon, len(starts)),
            iterations,
            evaluate if forward else None,
            lambda reached: search.report(self.descent.name, horizon, reached.scaled),
        )
        if not forward:
            evaluate(reached.scaled)
        return best

    def _in_batches(
        self, frame: Frame, starts: list[Quadratic], horizon: float, iterations: int
    ) -> list[Quadratic]:
        """The last batch is filled with repeats, so that all run one compiled program."""
        best: list[Quadratic] = []
        for first in range(0, len(starts), _MOST_REVERSE_LANES):
            lanes = np.minimum(first + np.arange(_MOST_REVERSE_LANES), len(starts) - 1)
            batch = Frame(frame.origin[:, lanes], frame.axes[..., lanes], frame.gain[lanes])
            best += self._round(batch, [starts[lane] for lane in lanes], horizon, iterations)
        return best[: len(starts)]

    def explore(self, starts: list[Quadratic], horizon: float, iterations: int) -> list[Quadratic]:
        """One round in the plain scaled coordinates, whose even steps stride over small kinks."""
        gain = np.array([1 / (max(one.rows, 1) * one.excess) for one in starts])
        frame = Frame.upright(self.descent.bounds.undo(places(starts)), 1.0, gain)
        return self._round(frame, starts, horizon, iterations)

    def moves(self) -> bool:
        """Whether the optimizer gets anywhere. If not, the luckiest start must not pass for its result."""
        here = self.search.leader()[1]
        if not np.isfinite(here.value) or Lane(self.space, here).nearly_optimal():
            return True
        return any(
            np.abs(self.refine([here], np.inf, iterations, reach)[0].scaled - here.scaled).max() > 1e-6
            for iterations, reach in ((2, 1.0), (15, 0.01))
        )

    def _axes(self, here: Quadratic, origin: np.ndarray, reach: float) -> tuple[np.ndarray, float]:
        """Axes in which the objective is a round bowl with its bottom about one unit away, and its depth."""
        slope = self.descent.bounds(origin[:, None])[1][:, 0] * ~self.search.limited
        gradient = here.gradient * slope
        turning = np.where(slope < 1, np.abs(here.gradient) / (2 * self.descent.bounds.margin[:, 0]), 0.0)
        curvature = here.curvature * np.outer(slope, slope) + np.diag(turning)
        norms = np.where(self.space.logarithmic, 1.0, 1e-2)  # linear dimensions may go much further
        strengths, directions = np.linalg.eigh(curvature / np.outer(norms, norms))
        pulls = directions.T @ (gradient / norms)
        strengths = np.maximum(strengths, 0) + np.abs(pulls) / reach + 1e-6
        depth = max(float(pulls**2 @ (1 / strengths)), 1e-12)
        # No axis is longer than the reach, however flat the objective is along it.
        lengths = np.minimum(np.sqrt(depth / strengths), 2 * reach)
        return directions * lengths * (~self.search.limited / norms)[:, None], depth

    def refine(
        self, starts: list[Quadratic], horizon: float, iterations: int, reach: float
    ) -> list[Quadratic]:
        origin = self.descent.bounds.undo(places(starts))
        shapes = [self._axes(one, column, reach) for one, column in zip(starts, origin.T, strict=True)]
        axes, depths = zip(*shapes, strict=True)
        return self._round(
            Frame(origin, np.stack(axes, -1), 1 / np.array(depths)), starts, horizon, iterations
        )

    def descend(
        self, starts: list[Quadratic], horizon: float, iterations: int, gain: float
    ) -> list[Quadratic]:
        """As `Search.descend`, in which each Gauss-Newton step stands for a few of the optimizer's."""
        for _ in range(max(1, iterations // 8)):
            if max(Lane(self.space, one).promise() for one in starts) < gain:
                break
            starts = distinct(self.refine(starts, horizon, 20, 1.0), max(2, len(starts) // 2))
        return starts

    def finish(self, gain: float) -> bool:
        """Rounds from the best point until no worthwhile gain is left. Returns whether it converged."""
        search, reach = self.search, 1.0
        last = len(search.history) + (search.options.iterations or _ITERATIONS)
        while True:
            here = search.lead_with(search.leader()[0])
            walls = (self.space.scaled_lower, self.space.scaled_upper)
            low, high = (np.where(search.limited, here.scaled, wall) for wall in walls)
            lane = Lane(self.space, here, (low, high))
            if lane.promise() < gain or here.misfit < 1e-6:
                return True
            if len(search.history) >= last or not np.isfinite(here.value):
                return False
            self.refine([here], np.inf, min(_ROUND, last - len(search.history)), reach)
            if not search.guard.allows(reached := search.leader()[1].scaled):
                search.limited |= search.guard.fence(here.scaled, reached, walls)[1]
                search.make_stable([here])
            if here.value - search.leader()[1].value < gain * here.excess:
                reach /= 8
                if reach < 1e-3:
                    return lane.nearly_optimal()
