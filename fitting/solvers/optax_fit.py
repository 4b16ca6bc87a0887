"""Runs an Optax optimizer on a fit. The optimizer takes every step; curvature only sets its axes."""

from dataclasses import replace

import numpy as np

from .effort import affords_jacobian
from .first_order import Descent, Frame
from .gauss_newton import Lane
from .gradients import Gradients
from .jacobians import Linearizer, Point
from .likelihood import Quadratic
from .search import ROUGH, Search, distinct, places

_ITERATIONS, _ROUND, _ROUGH_ROUND = 2000, 60, 20
_LEAST_GAIN = 0.005  # in log-likelihood: a tenth of a standard error
_SHRINK, _LEAST_REACH = 8, 1e-3  # of the axes, after a round that gained nothing
_BEFORE_JACOBIAN = 1000  # iterations; a search that needs more is ill-conditioned enough to pay for one
_SAME_JACOBIAN = 0.1  # scaled units within which a Jacobian still serves


class OptaxFit:
    def __init__(self, search: Search) -> None:
        self.search, self.space = search, search.space
        self.descent = Descent(lambda *args: search.likelihood.traced(*args)[0], search.space, search.options)

    def _round(
        self, frame: Frame, starts: list[Quadratic], horizon: float, iterations: int
    ) -> list[Quadratic]:
        search, best = self.search, list(starts)

        def evaluate(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = search.evaluate(scaled, horizon)
            best[:] = [min(pair, key=lambda one: one.value) for pair in zip(best, found, strict=True)]
            search.report(self.descent.name, horizon, places(best))
            return np.array([one.value for one in found]), np.stack([one.gradient for one in found], -1)

        self.descent.round(frame, search.likelihood.arguments(horizon, len(starts)), iterations, evaluate)
        return best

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
        """Axes in which the objective is a round bowl with its bottom about one unit away, and its depth.

        A curvature that is only a diagonal gives only the axes' lengths.
        """
        bounds, free = self.descent.bounds, ~self.search.limited
        norms = np.where(self.space.logarithmic, 1.0, 1e-2)  # linear dimensions may go much further
        derivative = bounds(origin[:, None])[1][:, 0] * free
        turning = np.where(derivative < 1, np.abs(here.gradient) / (2 * bounds.margin[:, 0]), 0.0) / norms**2
        pulls, scales = here.gradient * derivative / norms, derivative / norms
        if here.curvature.ndim == 1:
            strengths, directions = here.curvature * scales**2 + turning, free / norms
        else:
            strengths, directions = np.linalg.eigh(
                here.curvature * np.outer(scales, scales) + np.diag(turning)
            )
            pulls, directions = directions.T @ pulls, directions * (free / norms)[:, None]
        strengths = np.maximum(strengths, 0) + np.abs(pulls) / reach + 1e-6
        depth = max(float(pulls**2 @ (1 / strengths)) * self._step_share(reach), 1e-12)
        # No axis is longer than the reach, however flat the objective is along it.
        return directions * np.minimum(np.sqrt(depth / strengths), 2 * reach), depth

    def _step_share(self, reach: float) -> float:
        return 1.0

    def refine(
        self, starts: list[Quadratic], horizon: float, iterations: int, reach: float
    ) -> list[Quadratic]:
        origin = self.descent.bounds.undo(places(starts))
        shapes = [self._axes(one, column, reach) for one, column in zip(starts, origin.T, strict=True)]
        axes, depths = zip(*shapes, strict=True)
        floor = np.array([one.value for one in starts]) - np.array(depths)
        frame = Frame(origin, np.stack(axes, -1), 1 / np.array(depths), floor)
        return self._round(frame, starts, horizon, iterations)

    def descend(self, starts: list[Quadratic], horizon: float) -> list[Quadratic]:
        """As `Search.descend`, in two rounds."""
        for _ in range(2):
            if max(Lane(self.space, one).promise() for one in starts) < ROUGH.gain:
                break
            starts = distinct(self.refine(starts, horizon, _ROUGH_ROUND, 1.0), max(2, len(starts) // 2))
        return starts

    def _best(self) -> Quadratic:
        return self.search.lead_with(self.search.leader()[0])

    def _gains(self, here: Quadratic, iterations: int, reach: float) -> float:
        """One round from the best point, to a stable one. Returns the gain in log-likelihood."""
        search, walls = self.search, (self.space.scaled_lower, self.space.scaled_upper)
        self.refine([here], np.inf, iterations, reach)
        if not search.guard.allows(reached := search.leader()[1].scaled):
            search.limited |= search.guard.fence(here.scaled, reached, walls)[1]
            search.make_stable([here])
        return (here.value - search.leader()[1].value) / here.excess

    def finish(self, gain: float, last: int | None = None) -> bool:
        """Rounds until no worthwhile gain is left, or iteration `last`. Returns whether it converged."""
        search, reach, gain = self.search, 1.0, max(gain, _LEAST_GAIN)
        last = last or len(search.history) + (search.options.iterations or _ITERATIONS)
        while True:
            lane = Lane(self.space, here := self._best(), held=search.limited)
            if np.isfinite(here.value) and (lane.promise() < gain or here.misfit < 1e-6):
                return True
            if len(search.history) >= last or not np.isfinite(here.value):
                return False
            if self._gains(here, min(_ROUND, last - len(search.history)), reach) < gain:
                reach /= _SHRINK
                if reach < _LEAST_REACH:
                    return lane.nearly_optimal()


class ReverseFit(OptaxFit):
    """Searches on gradients alone, along axes scaled by an estimate of the curvature's diagonal.

    A Jacobian at the end, where affordable, shows whether that was the minimum. If not, it sets the axes.
    """

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._gradients: Gradients = search.linearizer  # type: ignore[assignment]
        self._jacobians = Linearizer(search.problem)
        self._linearized: tuple[Point, float] | None = None  # with its objective

    def _step_share(self, reach: float) -> float:
        """A learning rate moves every coordinate at once, so each gets its share of the way."""
        return 1.0 if self.descent.name == "lbfgs" else reach / len(self.space)

    def _afresh(self, horizon: float = np.inf) -> Quadratic:
        """The best point, with a robust loss's knees set by it and the gradient that goes with those."""
        point = self.search.leader(horizon)[0]
        self.search.likelihood.rescale(point)
        stale = self.search.options.loss != "squares"
        return self.search.lead_with(self._gradients.at(point.scaled, horizon) if stale else point)

    def descend(self, starts: list[Quadratic], horizon: float) -> list[Quadratic]:
        diagonal = self._gradients.diagonal(self.search.leader(horizon)[0])
        if not np.isfinite(diagonal).all():
            return starts
        return self.refine([replace(one, curvature=diagonal) for one in starts], horizon, _ROUND, 1.0)

    def _settles(self, gain: float, last: int) -> bool:
        """Rounds until one gains nothing, at a point where no value alone could gain much."""
        search, reach, gained = self.search, 1.0, np.inf
        while (left := last - len(search.history)) > 0 and reach > _LEAST_REACH:
            here = self._afresh()
            if gained > len(self.space) / 2:  # within the confidence region the curvature stays as it is
                diagonal = self._gradients.diagonal(search.leader()[0])
            if not np.isfinite(here.value + diagonal.sum()):
                return False
            if (gained := self._gains(replace(here, curvature=diagonal), left, reach)) < gain:
                best = search.leader()[1]
                step = self.space.clip(best.scaled - best.gradient / (diagonal + 1)) - best.scaled
                if (
                    -best.gradient @ (step * ~search.limited) / 2 < ROUGH.gain * best.excess
                    or best.misfit < 1e-6
                ):
                    return True
                reach /= _SHRINK
        return False

    def _best(self) -> Quadratic:
        here = self._afresh()
        if self._linearized:
            point, value = self._linearized
            in_confidence_region = value - here.value < len(self.space) / 2 * here.excess
            if in_confidence_region and np.abs(here.scaled - point.scaled).max() < _SAME_JACOBIAN:
                return self.search.lead_with(replace(self.search.leader()[0], columns=point.columns))
        here = self.search.lead_with(point := self._jacobians.at(here.scaled))
        self._linearized = point, here.value
        return here

    def finish(self, gain: float, last: int | None = None) -> bool:
        search, affordable = self.search, affords_jacobian(self.search.problem)
        first, last = len(search.history), len(search.history) + (search.options.iterations or _ITERATIONS)
        settled = self._settles(
            max(gain, _LEAST_GAIN), min(last, first + _BEFORE_JACOBIAN) if affordable else last
        )
        if not affordable or not (settled or len(search.history) < last):
            return settled
        return super().finish(gain, last) and bool(np.isfinite(self._best().value))
