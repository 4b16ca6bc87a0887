"""A problem whose long runs are cut into windows, in the form that the solvers search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...experiments.least_squares import least_squares
from ...experiments.rigs.stepping.rig import SteppingRig
from ...experiments.trials import Trial
from ...solvers.jacobians import Linearizer, Point
from ...solvers.likelihood import Likelihood
from ...solvers.records import LeastSquares
from .joins import Joins
from .windows import RestartedRig, Windows, can_join

_RUNAWAY = 12.0  # growth of a derivative over a window's second half; t³ would give 8


class WindowedLinearizer(Linearizer):
    """Its points have the problem's rows, followed by the weighted jumps at the joins.

    `samples` is each trial's window in samples of its rig, or 0 to leave that trial whole.
    """

    def __init__(
        self, trials: Sequence[Trial], problem: LeastSquares, samples: Sequence[int], scaled: np.ndarray
    ) -> None:
        self.space, self.evaluations = problem.space, 0
        self._block_rows = problem.split(np.arange(sum(len(block.times) for block in problem.blocks)))
        self.joined: list[tuple[Joins, np.ndarray, np.ndarray]] = []  # with their dimensions and rows
        self.restarted: list[tuple[np.ndarray, np.ndarray]] = []  # rows, and their times in windows
        other_blocks: list[int] = []
        values, others, first = self.space.to_values(scaled), {}, 0
        for number, (trial, part, length) in enumerate(zip(trials, problem.parts, samples, strict=True)):
            blocks, uses = list(range(first, first := first + len(part.blocks))), np.array(part.uses, int)
            if length and isinstance(trial.rig, SteppingRig):
                rig = RestartedRig(trial.rig, length)
                if can_join(trial.rig):
                    named = {self.space.names[index]: values[index] for index in uses}
                    joins = Joins(Windows(trial, rig, named, self.space.direct[uses]), blocks, values[uses])
                    self.joined.append((joins, uses, self._rows_of(blocks)))
                    continue
                self.restarted += [
                    (self._block_rows[index], problem.blocks[index].times / rig.seconds) for index in blocks
                ]
                trial = replace(trial, rig=rig)
            others[number], other_blocks = trial, other_blocks + blocks
        self._others, self._other_rows = None, self._rows_of(other_blocks)
        if others:
            shared = self.space.dimensions[: len(self.space) - sum(len(trial.unknowns) for trial in trials)]
            parts = least_squares([others.get(*pair) for pair in enumerate(trials)], shared).parts
            self._others = Linearizer(LeastSquares(self.space, [parts[number] for number in others]))

    def _rows_of(self, blocks: Sequence[int]) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(self._block_rows[index] for index in blocks)])

    def aim(self, likelihood: Likelihood, scaled: np.ndarray) -> None:
        for joins, uses, _ in self.joined:
            joins.aim(likelihood, self.space.to_values(scaled)[uses])

    def tighten(self, likelihood: Likelihood, stiffness: float, scaled: np.ndarray) -> None:
        for joins, uses, _ in self.joined:
            joins.tighten(likelihood, stiffness, self.space.to_values(scaled)[uses])

    def __call__(self, scaled: np.ndarray, horizon: float = np.inf) -> Iterator[Point]:
        return map(self._point, scaled.T)

    def unjoined(self, scaled: np.ndarray) -> Point:
        """The rows of the runs that have no joins, as they are simulated; the others are zero."""
        count = sum(map(len, self._block_rows))
        point = Point(scaled.copy(), np.inf, np.zeros(count), np.zeros((len(scaled), count)))
        if self._others is not None:
            others = self._others.at(scaled)
            point.residuals[self._other_rows] = others.residuals
            point.columns[:, self._other_rows] = others.columns
        return point

    def _point(self, scaled: np.ndarray) -> Point:
        self.evaluations += 1
        point = self.unjoined(scaled)
        values, derivatives = self.space.to_values(scaled), self.space.derivatives(scaled)
        for rows, clock in self.restarted:
            # What earlier windows did to a restarted one has no derivative, so only its changes are compared.
            window = clock.astype(int)
            for table in (point.residuals, *point.columns):
                levels = np.bincount(window, table[rows]) / np.maximum(np.bincount(window), 1)
                table[rows] -= np.where(window > 0, levels[window], 0.0)
        residuals, columns = [point.residuals], [point.columns]
        for joins, uses, rows in self.joined:
            own, by_values = joins.linearize(values[uses])
            by_scaled = np.zeros((len(scaled), len(own)))
            by_scaled[uses] = by_values.T * derivatives[uses, None]
            point.residuals[rows], point.columns[:, rows] = own[: len(rows)], by_scaled[:, : len(rows)]
            residuals.append(own[len(rows) :])
            columns.append(by_scaled[:, len(rows) :])
        return replace(point, residuals=np.concatenate(residuals), columns=np.concatenate(columns, axis=1))

    def runs_away(self, scaled: np.ndarray) -> bool:
        """Whether derivatives blow up even within the restarted windows."""
        if not self.restarted:
            return False
        columns = self.unjoined(scaled).columns[~self.space.direct]
        for rows, clock in self.restarted:
            size, early = np.abs(columns[:, rows]).max(axis=0, initial=0.0), clock % 1 < 0.5
            if not size.max() <= _RUNAWAY * size[early].max(initial=0.0):
                return True
        return False
