"""A design study made ready to search: its lanes, its scales, and how far stability lets it go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from jaxbeam.errors import SimulationError

from ..experiments.least_squares import worst_stability
from ..experiments.parameters import Parameters
from ..experiments.problem import Problem
from ..experiments.runs import review
from ..experiments.trials import Trial
from ..messages import Messages
from ..solvers.space import Space
from ..solvers.stability import Guard
from ..study.schema import Study
from .criteria import Criterion, criteria_of, target_criteria
from .front import front_weights
from .linearized import LinearizingBench, is_worth_linearizing
from .merit import Merit
from .rounding import Checker
from .scenarios import Bench, scenarios_of, with_sharp_laws
from .sensitivity import Sensitivity, scales_of, sensitivity
from .targets import Gauge

FRONT_POINTS = 7
_STABILITY_CEILING = 0.98


@dataclass(frozen=True)
class Plan:
    study: Study
    parameters: Parameters
    checker: Checker
    start: Sensitivity
    start_table: np.ndarray  # (criteria, scenarios), with the unseen ones
    start_signals: dict[int, dict[str, np.ndarray]]
    stability: Callable[[np.ndarray], float]  # of (parameters,) values
    ceiling: float  # the stability number that the search stays under
    front: int  # points, or 0

    def starts(self, first: np.ndarray) -> np.ndarray:
        """Scaled, (parameters, lanes). On a front all begin at `first`; otherwise the rest are scattered."""
        space, lanes, guard = self.checker.bench.space, self.checker.bench.lanes, self.checker.guard
        if self.front:
            return np.repeat(first[:, None], lanes, axis=1)
        others = space.scatter(lanes - 1, self.study.fit.seed).T
        inside = [point if guard.allows(point) else guard.last_allowed(first, point) for point in others]
        return np.stack([first, *inside], axis=1)

    def weights(self) -> np.ndarray:
        """(objectives, lanes)."""
        own = np.array([objective.weight for objective in self.study.objectives])
        for index, objective in enumerate(self.study.objectives):
            if objective.relative and self.start.values[index] == 0:
                message = "This objective starts at 0, so it can't count as a share of that. Remove relative."
                raise self.study.source.error(message, "objective", index, "relative")
            own[index] /= abs(self.start.values[index]) if objective.relative else 1.0
        if self.front:
            return np.column_stack([own, front_weights(self.front, self.checker.merit.scales[:2])])
        return np.repeat(own[:, None], self.checker.bench.lanes, axis=1)


def make_plan(study: Study, messages: Messages, *, needs_front: bool) -> Plan:
    """Refuses bad input, then runs the starting design."""
    criteria, front = criteria_of(study), _front_points(study, needs_front)
    if not study.parameters:
        raise study.source.error("There is nothing to change. Add a [[parameter]], or use jaxbeam simulate.")
    if study.experiments and not criteria:
        messages.note("Targets need no experiment, so none is run.")
        study = study.model_copy(update={"experiments": []})
    problem = Problem(study, messages)
    parameters, trials = problem.parameters, problem.trials
    _check_samples(study, trials, criteria)
    if any(one.prior for one in parameters.free):
        messages.note("Priors belong to a fit, and a design study leaves them out.")
    if len(study.objectives) == 2 and not front:
        messages.note(f"To see how the two objectives trade off, add --front {FRONT_POINTS}.")
    if study.targets:
        criteria += target_criteria(Gauge(study, parameters))
    space = Space(parameters.free)
    lanes = 1 + front if front else study.fit.starts or 1
    scenarios = scenarios_of(trials, criteria)
    linearizes = study.fit.method == "auto" and not front and is_worth_linearizing(scenarios, space)
    bench = (LinearizingBench if linearizes else Bench)(scenarios, criteria, space, lanes)
    sharp = bench
    if study.simulation.smoothing and trials:
        scenarios = [
            with_sharp_laws(run) if used else run
            for run, used in zip(bench.scenarios, bench.counted_runs, strict=True)
        ]
        sharp = Bench(scenarios, criteria, space, bench.lanes)
    table, signals = bench.record(space.scaled_start[:, None])
    _check_start(bench, table[..., 0])
    start = sensitivity(bench, space.scaled_start, table[..., 0])
    for one, gradient in zip(criteria, start.jacobian.T, strict=True):
        if not np.isfinite(gradient).all():
            raise SimulationError(f'"{one.name}" has no finite slope at the start. Try a shorter run.')
    stability = worst_stability(trials, space) if trials else partial(_stability_at_rest, problem, space)
    ceiling = min(max(_STABILITY_CEILING, (1 + stability(space.start)) / 2), 1.0)
    guard = Guard(space, lambda values: stability(values) / ceiling)
    checker = Checker(bench, sharp, Merit(criteria, bench.counts, scales_of(bench, start)), guard)
    return Plan(study, parameters, checker, start, table[..., 0], signals, stability, ceiling, front)


def _stability_at_rest(problem: Problem, space: Space, values: np.ndarray) -> float:
    return problem.limit.number(space.by_name(values)) if problem.limit else 0.0


def _front_points(study: Study, needed: bool) -> int:
    asked = study.optimize.front
    if (asked or needed) and len(study.objectives) != 2:
        message = f"A front is between two objectives, and the study has {len(study.objectives)}."
        raise study.source.error(message, "optimize", "front")
    if asked in (1, 2) or (asked == 0 and needed):
        raise study.source.error("A front needs at least 3 points.", "optimize", "front")
    if asked and (study.fit.starts or 1) > 1:
        raise study.source.error("Give front or starts, not both: each takes the lanes.", "fit", "starts")
    return asked or (FRONT_POINTS if needed else 0)


def _check_samples(study: Study, trials: Sequence[Trial], criteria: Sequence[Criterion]) -> None:
    for index, trial in enumerate(trials):
        measured = any(one.applies_to(trial.experiment) for one in criteria)
        if measured and any(len(trial.times(sensor)) < 2 for sensor in trial.experiment.sensors):
            message = (
                f'Experiment "{trial.experiment.name}" has under two samples to measure. Raise its rate.'
            )
            raise study.source.error(message, "experiment", index)


def _check_start(bench: Bench, table: np.ndarray) -> None:
    for row, column in np.argwhere(bench.counts & ~np.isfinite(table)):
        run = bench.scenarios[column]
        review(run.trial, bench.space.by_name(bench.space.start))  # names the time and node, if it diverged
        raise SimulationError(f'"{bench.criteria[row].name}" is not a number at the start, in "{run.name}".')
