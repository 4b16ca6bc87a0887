"""Names the held values that would explain a fit's residual, and says how far each would move the answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...experiments.parameters import Parameters
from ...experiments.rigs import rig_kinds
from ...experiments.suspects import Channel, Suspect, quantity, sensor_suspects
from ...experiments.trials import Trial
from ...messages import Messages
from ...notation import digits_for, readable
from ...result import Estimate, Run
from ...study.schema import Study
from ..solved import Solved
from ..trust.residuals import has_structure
from .model_suspects import model_suspects
from .score_test import Column, Score, ScoreTest
from .step_error import is_slow_to_compile, step_bounds, step_column

_FALSE_ALARMS = 0.01  # the share of clean logs in which some suspect passes the test
_MATTERS = 0.01  # of a value; a smaller move changes nobody's decision
_MUCH_OF_A_MISFIT = 0.25  # of the squared residual
_AS_GOOD, _ALIKE = 0.6, 0.98  # of the best suspect's gain
_MOST_CAUSES = _MOST_MOVES = 3
_MOST_PROBES = 12
_PLAIN_MISFIT = 1.5  # chi-square per sample that is worth compiling a car again
_LARGE_STEP_ERROR = 0.05  # of a value; beyond it the note is a warning, and worth compiling a car again


@dataclass(frozen=True)
class _Cause:
    suspect: Suspect
    score: Score
    moves: dict[str, float]  # the new values of those that would move much, the farthest first


class _Diagnosis:
    """Score tests of one converged fit."""

    def __init__(
        self,
        trials: Sequence[Trial],
        solved: Solved,
        runs: Mapping[str, Run],
        estimates: Mapping[str, Estimate],
    ) -> None:
        self._solved, self._estimates, self._values = solved, estimates, solved.values
        self._fits = solved.trust.blocks
        by_name = {trial.experiment.name: trial for trial in trials}
        self._channels = []
        for index, block in enumerate(solved.problem.blocks):
            trial = by_name[block.experiment]
            sensor = next(one for one in trial.experiment.sensors if one.name == block.sensor)
            self._channels.append(Channel(index, trial, sensor, runs[block.experiment].traces[block.sensor]))
        pinned = np.array([solved.trust.status[name] == "at_bound" for name in solved.problem.space.names])
        self._test = ScoreTest(solved.problem, solved.solution, pinned)
        # Where derivatives blow up within the run, a further run says nothing about this one.
        self._may_run = solved.solution.useful_horizon is None

    def step_error(self, messages: Messages) -> dict[str, float]:
        """The values at a vanishing step, of those that it would take out of their intervals."""
        if not (self._may_run and (bounds := step_bounds(self._test, self._channels, self._estimates))):
            return {}
        step, most = self._channels[0].trial.setup.simulation.step, max(bounds.values())
        if most < _LARGE_STEP_ERROR and any(is_slow_to_compile(one.trial) for one in self._channels):
            messages.note(
                f"The time step of {1e3 * step:g} ms may move a value by up to about {most:.1%}, which is "
                f"more than its interval. To see how far, fit with step = {step / 4:g} in [simulation]."
            )
            return {}
        if (column := step_column(self._channels, self._values)) is None:
            return {}
        shares = self._test.allow_for(column)
        for block, fit, share in zip(self._solved.problem.blocks, self._fits, shares, strict=True):
            if fit.model_limited and share > _MUCH_OF_A_MISFIT:
                messages.warn(
                    f"The time step explains {share:.0%} of the squared residual of {block.sensor} in "
                    f"{block.experiment}. To remove that, set step = {step / 10:g} in [simulation]."
                )
        if moves := self._moves(column, 1.0):
            say = messages.warn if self._largest(moves) > _LARGE_STEP_ERROR else messages.note
            say(
                f"The time step of {1e3 * step:g} ms moves the answer by more than its interval. A vanishing "
                f"step would move {self._in_words(moves)}. A simulation at this step, as in the game, needs "
                f"the fitted values. For the physical ones, set step = {step / 10:g} in [simulation]."
            )
        return moves

    def causes(
        self, study: Study, parameters: Parameters, derived: Mapping[str, Estimate], messages: Messages
    ) -> list[dict[str, Any]]:
        """Warns of the best few, and gives them as result.json holds them."""
        channels, values = self._channels, self._values
        suspects: list[Suspect] = []
        for name, rig in rig_kinds().items():
            on_rig = [one for one in channels if one.trial.experiment.rig == name]
            suspects += rig.suspects(on_rig, values, derived)
        suspects += (one for channel in channels for one in sensor_suspects(channel, values))
        if self._may_run and self._model_is_in_doubt():
            suspects += model_suspects(study, parameters, channels, values)
        found = list(self._tested(suspects))
        most = max((one.score.gain for one in found), default=0.0)
        # Those that the data can't tell apart keep their order, which has the usual suspect first.
        found.sort(key=lambda one: -min(one.score.gain, _ALIKE * most))
        best = [one for one in found if one.score.gain >= _AS_GOOD * most][:_MOST_CAUSES]
        best = best if any(map(self._matters, best)) else []
        if best:
            messages.warn(self._warning(best))
        messages.note(*(self._assumed_f1(one) for one in suspects if one.name == "f1"))
        return [
            {
                "name": one.suspect.name,
                "finding": one.suspect.finding(one.score.change),
                "explained": one.score.explained,
                "moves": one.moves,
                "study": one.suspect.lines(one.score.change),
            }
            for one in best
        ]

    def _tested(self, suspects: Sequence[Suspect]) -> Iterator[_Cause]:
        # A misfit is known to be there, and what a suspect leaves of it counts as noise, so less is asked.
        misfit = any(fit.model_limited for fit in self._fits)
        for suspect in suspects:
            score = self._test.score(suspect.column, _FALSE_ALARMS / (1 if misfit else len(suspects)))
            if score and score.gain > 0 and suspect.changes[0] < score.change < suspect.changes[1]:
                yield _Cause(suspect, score, self._moves(suspect.column, score.change, _MATTERS))

    def _matters(self, cause: _Cause) -> bool:
        misfit = self._fits[cause.score.block].model_limited
        beyond = self._moves(cause.suspect.column, cause.score.change)
        return self._largest(beyond) > _MATTERS or (misfit and cause.score.explained > _MUCH_OF_A_MISFIT)

    def _model_is_in_doubt(self) -> bool:
        """Whether the residual is worth a compilation.

        A held spring or mass acts as a fitted damper does, but a quarter of a cycle earlier or later. So the
        rates of the Jacobian's columns show a misfit that is too small to raise chi-square.
        """
        problem, solution = self._solved.problem, self._solved.solution
        assert solution.jacobian is not None
        if any(is_slow_to_compile(one.trial) for one in self._channels):
            # The step's error is still in such a residual, and would pass for structure.
            return any(fit.chi_square > _PLAIN_MISFIT for fit in self._fits)
        pairs = zip(problem.blocks, self._test.residuals, strict=True)
        if any(has_structure(block, residuals, solution.loss) for block, residuals in pairs):
            return True
        stepped = [one for one in self._channels if one.trial.rig.integrates and one.timed]
        jacobians, count = problem.split(solution.jacobian), min(len(self._estimates), _MOST_PROBES)
        probes = (
            {one.index: one.slope(jacobians[one.index][:, column]) for one in stepped}
            for column in range(count)
        )
        return bool(stepped) and any(self._test.score(probe, _FALSE_ALARMS / count) for probe in probes)

    def _moves(self, column: Column, change: float, or_by: float = np.inf) -> dict[str, float]:
        """The new values of those that would leave their intervals, or move by the share `or_by`."""
        refitted = self._solved.problem.space.by_name(self._test.refitted(column, change))
        shares = {name: abs(self._share(name, refitted[name])) for name in self._estimates}
        outside = [
            name
            for name, one in self._estimates.items()
            if one.status == "ok" and one.interval
            if not one.interval[0] <= refitted[name] <= one.interval[1] or shares[name] > or_by
        ]
        return {name: refitted[name] for name in sorted(outside, key=lambda name: -shares[name])}

    def _share(self, name: str, value: float) -> float:
        """A move, against the value or, for one near zero, the width of its interval."""
        one = self._estimates[name]
        return (value - one.value) / max(abs(one.value), float(np.ptp(one.interval or (0.0,))), 1e-300)

    def _largest(self, moves: Mapping[str, float]) -> float:
        return max((abs(self._share(*move)) for move in moves.items()), default=0.0)

    def _in_words(self, moves: Mapping[str, float]) -> str:
        def words(name: str, value: float) -> str:
            one = self._estimates[name]
            digits = digits_for(value, (min(value, one.value), max(value, one.value)))
            text = f'"{name}" from {readable(one.value, digits)} to about {quantity(value, one.unit, digits)}'
            if value * one.value <= 0:
                return text
            return f"{text} ({'+' * (value / one.value > 1)}{readable(100 * (value / one.value - 1), 2)}%)"

        listed = ", ".join(words(*move) for move in list(moves.items())[:_MOST_MOVES])
        return listed + (f" and {len(moves) - _MOST_MOVES} more" if len(moves) > _MOST_MOVES else "")

    def _warning(self, causes: Sequence[_Cause]) -> str:
        block = self._solved.problem.blocks[causes[0].score.block]
        lead = "Any one of these could be the cause" if len(causes) > 1 else "The likely cause"
        lines = [f"The residual of {block.sensor} in {block.experiment} is more than noise. {lead}:"]
        for cause in causes:
            suspect, change = cause.suspect, cause.score.change
            moved = self._in_words(cause.moves) or "no value by much"
            lines.append(
                f"- {suspect.finding(change)}. That explains {readable(100 * cause.score.explained, 2)}% "
                f"of the squared residual, and would move {moved}. {suspect.advice}"
            )
            lines += [f"    {line}" for line in suspect.lines(change).splitlines()]
        return "\n".join(lines)

    def _assumed_f1(self, suspect: Suspect) -> str:
        """Said of every coast-down, since a log that is too short to show f1 is moved by it all the same."""
        response = self._solved.problem.space.by_name(self._test.response(suspect.column))
        moves = ", ".join(
            f'"{name}" by {response[name] / one.value:+.1%}'
            for name, one in self._estimates.items()
            if one.value
            and abs(response[name]) > 1e-3 * abs(one.value)
            and not (one.interval and one.interval[0] < 0 < one.interval[1])  # a share of about nothing
        )
        held = self._channels[next(iter(suspect.column))].trial.experiment.f1
        return (
            f"f1, the loss in proportion to speed, is taken as {held:g} N·s/m. Each 1 N·s/m more would move "
            f'{moves or "no value"}. --f1 gives or fits it, as does a parameter with key = "f1".'
        )


def name_causes(
    study: Study,
    parameters: Parameters,
    trials: Sequence[Trial],
    solved: Solved,
    runs: Mapping[str, Run],
    estimates: Mapping[str, Estimate],
    derived: Mapping[str, Estimate],
    messages: Messages,
) -> dict[str, Any]:
    """The further entries of result.json. The step comes first, so that nothing else is blamed for it."""
    solution = solved.solution
    if solution.status != "converged" or solution.jacobian is None or solution.held_by_stability:
        return {}  # the search was cut short, so the model is not to blame
    diagnosis = _Diagnosis(trials, solved, runs, estimates)
    moves = diagnosis.step_error(messages)
    return {"vanishing_step": moves, "causes": diagnosis.causes(study, parameters, derived, messages)}
