"""How a model does on a design study as it stands: measured as `optimize` measures it, with no gradient."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..experiments.problem import Problem
from ..messages import Messages
from ..result.findings import Change, ConstraintOutcome, Findings, ObjectiveOutcome
from ..solvers.space import Space
from ..study.schema import Constraint, Objective
from .conclusion import passed
from .criteria import measures_of
from .scenarios import Bench, scenarios_of
from .targets import read_targets

_EQUAL = 2e-3  # of the value that a min and a max together ask for: the most that a search allows


def standing(problem: Problem, messages: Messages) -> Findings | None:
    """None if the study is not a design study. Each `start` is the same as its `value`."""
    study = problem.study
    if not (study.objectives or study.constraints or study.targets):
        return None
    findings = Findings({}, {}, targets=read_targets(study, problem.parameters))
    try:
        if study.objectives or study.constraints:
            _measure(problem, findings)
    except InputError as error:  # the runs themselves are sound, and worth keeping
        messages.warn(f"The objectives and constraints can't be measured. {error}")
    for name, limit in findings.constraints.items():
        if limit.status == "violated":
            messages.warn(f'This model breaks the limit on "{name}": {passed(limit, limit.value)}.')
    if any(one.start is not None for one in study.parameters):
        messages.note("These figures are for the model's own values. optimize begins at each given start.")
    return findings


def _measure(problem: Problem, findings: Findings) -> None:
    criteria = measures_of(problem.study)
    runs = [run for run in scenarios_of(problem.trials, criteria) if not run.unseen]
    bench = Bench(runs, criteria, Space([]), 1)
    table, signals = bench.record(np.zeros((0, 1)))
    for row, one in enumerate(criteria):
        counted = np.flatnonzero(bench.counts[row]).tolist()
        value = one.over(table[row, counted, 0])
        each = {runs[run].name: Change(*[float(table[row, run, 0])] * 2) for run in counted}
        facts: dict[str, Any] = {"value": value, "start": value, "sharp": np.nan, "unit": one.unit}
        facts |= {"experiments": each, "unseen": {}, "slopes_at_start": {}, "slopes": {}}
        if isinstance(given := one.table, Objective):
            findings.objectives[one.name] = ObjectiveOutcome(**facts, goal=given.goal, weight=given.weight)
        else:
            broken = _breaks(given, value, signals[counted[0]])
            findings.constraints[one.name] = ConstraintOutcome(
                **facts,
                min=given.min,
                max=given.max,
                status="violated" if broken else "inactive",
                broken_at_start=broken,
            )


def _breaks(limit: Constraint, value: float, signals: Mapping[str, np.ndarray]) -> bool:
    low, high = -np.inf if limit.min is None else limit.min, np.inf if limit.max is None else limit.max
    size = min(abs(low), abs(high)) or float(np.abs(signals.get(limit.sensor or "", 0.0)).max())
    allowance = _EQUAL * size if high - low <= _EQUAL * size else 0.0
    return not low - allowance <= value <= high + allowance
