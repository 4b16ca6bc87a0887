"""Turns the chosen design into a result: its measures before and after, its runs, and what to warn of."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from jaxbeam.errors import SimulationError

from ..experiments.measurements import unit_of
from ..experiments.runs import derived_estimates, reviewed_run
from ..messages import Messages
from ..notation import printed_unit, readable
from ..result import Estimate, Result, Run, Status, Trace
from ..result.findings import Change, ConstraintOutcome, Findings, ObjectiveOutcome
from ..result.records import SPARE
from ..study.schema import Constraint, Objective
from .conflicts import with_targets
from .merit import MARGIN
from .plan import Plan
from .rounding import Rounded
from .sensitivity import Sensitivity, sensitivity

_ACTIVE = 5 * MARGIN
_SHARP_TOLERANCE = 0.02


def conclude(plan: Plan, designs: Rounded, lane: int, status: Status, messages: Messages) -> Result:
    bench, values = plan.checker.bench, designs.values[:, lane]
    scaled, named = bench.space.to_scaled(values), bench.space.by_name(values)
    table, signals = bench.record(scaled[:, None])
    end = sensitivity(bench, scaled, table[..., 0])
    findings = _findings(plan, scaled, table[..., 0], designs.sharp[..., lane], end)
    findings = with_targets(plan, scaled, end, findings, status, messages)
    messages.warn(*_limit_warnings(findings, status), *_transfer_warnings(plan, findings))
    messages.warn(*_stability_warnings(plan, values))
    model = plan.parameters.written(named)
    trials = [run.trial for run in bench.scenarios if not run.unseen]
    return Result(
        status,
        kind="optimize",
        parameters=_estimates(plan, values, end),
        derived=derived_estimates(trials, named),
        experiments=_runs(plan, named, signals, messages),
        warnings=messages.warnings,
        notes=messages.notes,
        model=model,
        diff=model.diff if model else "",
        design=findings,
    )


def _findings(
    plan: Plan, scaled: np.ndarray, table: np.ndarray, sharp: np.ndarray, end: Sensitivity
) -> Findings:
    bench, merit, space = plan.checker.bench, plan.checker.merit, plan.checker.bench.space
    excess = np.fmax(merit.excess(table[..., None]), merit.excess(sharp[..., None]))
    broken, owners = merit.broken(table[..., None]), np.array([limit.criterion for limit in merit.limits])
    broken_at_start, findings = merit.broken(plan.start_table[..., None]), Findings({}, {})

    def changes(row: int, mask: np.ndarray) -> dict[str, Change]:
        return {
            bench.scenarios[run].name: Change(float(plan.start_table[row, run]), float(table[row, run]))
            for run in np.flatnonzero(mask).tolist()
        }

    for row, one in enumerate(bench.criteria):
        if one.target:
            continue
        facts: dict[str, Any] = {
            "value": float(end.values[row]),
            "start": float(plan.start.values[row]),
            "sharp": one.over(sharp[row, bench.counts[row]]),
            "unit": one.unit,
            "experiments": changes(row, bench.counts[row]),
            "unseen": changes(row, bench.applies[row] & ~bench.counts[row]),
            "slopes_at_start": space.by_name(
                plan.start.jacobian[:, row] / space.derivatives(space.scaled_start)
            ),
            "slopes": space.by_name(end.jacobian[:, row] / space.derivatives(scaled)),
        }
        if isinstance(one.table, Objective):
            findings.objectives[one.name] = ObjectiveOutcome(
                **facts, goal=one.table.goal, weight=one.table.weight
            )
        elif isinstance(one.table, Constraint):
            active = excess[owners == row].max() > -_ACTIVE
            findings.constraints[one.name] = ConstraintOutcome(
                **facts,
                min=one.table.min,
                max=one.table.max,
                status="violated" if broken[owners == row].any() else "active" if active else "inactive",
                broken_at_start=bool(broken_at_start[owners == row].any()),
            )
    return findings


def _estimates(plan: Plan, values: np.ndarray, end: Sensitivity) -> dict[str, Estimate]:
    estimates, free = {}, plan.parameters.free
    felt = [plan.start.jacobian[index].any() or end.jacobian[index].any() for index in range(len(free))]
    families = {one.family for one in compress(free, felt) if one.family}
    for index, one in enumerate(free):
        value, bounds = float(values[index]), (one.lower, one.upper)
        estimate = Estimate(value, one.unit, start=one.start, bounds=bounds, target=one.target)
        if not felt[index] and one.family in families:
            estimate = replace(estimate, status="not_determined", reason=SPARE)
        elif not felt[index]:
            estimate = replace(
                estimate,
                status="not_determined",
                reason=f"no {'target, ' * bool(plan.study.targets)}objective or constraint responds to it",
            )
        elif value in bounds:
            estimate = replace(estimate, status="at_bound", reason="wider bounds may give a better design")
        estimates[one.name] = estimate
    return estimates


def _runs(
    plan: Plan,
    values: Mapping[str, float],
    signals: Mapping[int, Mapping[str, np.ndarray]],
    messages: Messages,
) -> dict[str, Run]:
    """The study's own experiments. A review is a further run, so like ones share that of the first."""
    bench, runs = plan.checker.bench, {}
    reviewed = {int(batch.members[0]) for batch in bench.batches}
    for index, scenario in enumerate(bench.scenarios[: len(plan.study.experiments)]):
        trial, before = scenario.trial, plan.start_signals[index]
        traces = {
            sensor.name: Trace(
                unit_of(sensor.kind),
                trial.times(sensor) + trial.measurements.origin,
                after=signals[index][sensor.name][:, 0],
                before=before[sensor.name][:, 0] if np.isfinite(before[sensor.name]).all() else None,
            )
            for sensor in trial.experiment.sensors
        }
        run = Run(trial.experiment.role, trial.experiment.rig, traces)
        diverged = not all(np.isfinite(trace.after).all() for trace in traces.values())
        try:
            if index in reviewed or diverged:
                run = reviewed_run(trial, run, values, messages)
            runs[scenario.name] = run
        except SimulationError as error:
            if bench.counts[:, index].any():
                raise
            messages.warn(f"{error} It is left out of the results.")
    return runs


def passed(limit: ConstraintOutcome, value: float) -> str | None:
    """The limit in words, if `value` is beyond it."""
    unit = f" {printed_unit(limit.unit)}".rstrip()
    for word, bound, sign in (("max", limit.max, 1), ("min", limit.min, -1)):
        if bound is not None and sign * (value - bound) > 0:
            return f"{readable(value)}{unit} against a {word} of {readable(bound)}{unit}"
    return None


def _limit_warnings(findings: Findings, status: Status) -> Iterator[str]:
    violated = [name for name, limit in findings.constraints.items() if limit.status == "violated"]
    for name, limit in findings.constraints.items():
        if limit.broken_at_start:
            yield (
                f'The start breaks the limit on "{name}": {passed(limit, limit.start)}. A change from the '
                "start includes the price of meeting it, so it is no gain or loss against an allowed design."
            )
        if name in violated:
            # Where targets fail by themselves, the search never turns to the constraints.
            missed = [one for one in findings.targets.values() if one.status == "missed"]
            hopeless = status == "infeasible" and all(name in one.conflicts for one in missed)
            verdict = "can't be met within the bounds" if hopeless else "is not met"
            if hopeless and len(violated) > 1:
                verdict += " together with the other constraints"
            runs = ", ".join(
                f'"{run}"' for run, seen in limit.experiments.items() if passed(limit, seen.value)
            )
            nearest = f"in {runs} the nearest design gives {passed(limit, limit.value)}"
            yield f'The constraint "{name}" {verdict}: {nearest}.'
        elif limit.min != limit.max:
            if beyond := passed(limit, limit.sharp):
                yield f'With the sharp laws, "{name}" is {beyond}. Lower smoothing, or tighten the limit.'
            for run, seen in limit.unseen.items():
                if beyond := passed(limit, seen.value):
                    yield f'In "{run}", which it was not optimized for, "{name}" is {beyond}.'


def _transfer_warnings(plan: Plan, findings: Findings) -> Iterator[str]:
    """Whether the gains hold with the sharp laws and on other roads."""
    scales = plan.checker.merit.scales
    for (name, outcome), scale in zip(findings.objectives.items(), scales, strict=False):
        sign = 1 if outcome.goal == "min" else -1
        if not abs(outcome.sharp - outcome.value) <= _SHARP_TOLERANCE * max(abs(outcome.value), 0.1 * scale):
            yield (
                f'With the sharp laws, "{name}" is {readable(outcome.sharp)}, not {readable(outcome.value)}. '
                "The design leans on the smoothing: lower it and run again."
            )
        for run, seen in outcome.unseen.items():
            if sign * outcome.value < sign * outcome.start and not sign * seen.value <= sign * seen.start:
                yield (
                    f'In "{run}", which it was not optimized for, "{name}" gets worse: '
                    f"{readable(seen.start)} to {readable(seen.value)}. Optimize on longer or more runs."
                )


def _stability_warnings(plan: Plan, values: np.ndarray) -> Iterator[str]:
    number = plan.stability(values)
    if number >= 1:
        yield (f"Like its start, this design is unstable at the game's step (stability number {number:.3g}).")
    elif number > max(plan.ceiling - 0.002, plan.stability(plan.checker.bench.space.start) + 1e-4):
        yield (
            f"The design is held back by stability at the game's step (stability number {number:.3f}). "
            "Heavier nodes would let it go further."
        )
