"""Optimizes a study's parameters against its objectives and constraints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxbeam.errors import InputError

from ..design.chosen_settings import with_settings
from ..design.conclusion import conclude
from ..design.front import undominated
from ..design.gain.stored_fit import fit_behind
from ..design.gain.verdict import with_uncertainty
from ..design.matching import searches
from ..design.plan import Plan, make_plan
from ..design.rounding import Rounded
from ..design.search import Search
from ..design.settings import SettingSearch
from ..experiments.loading import open_study
from ..experiments.trials import with_precision
from ..messages import Messages
from ..output.checkpoint import Checkpoint, stored_front, study_hash
from ..output.folder import OutputFolder
from ..output.provenance import input_hashes, provenance, title_of
from ..result import Result, Status
from ..result.findings import Point
from ..solvers.records import Options, Progress
from ..study.schema import Study

if TYPE_CHECKING:
    import optax

_CLEARLY_BETTER = 1e-4  # in merit, before a random start wins over the model's own


def optimize(
    study: Study | str | Path,
    *,
    optimizer: optax.GradientTransformation | None = None,
    out: str | Path | None = None,
    iterations: int | None = None,
    point: int | None = None,
    resume: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Optimizes a study, given as a file or built in code. Nothing is written unless `out` names a folder.

    `optimizer` is any Optax optimizer, run for at most `iterations`; it replaces the study's method.
    `point` returns that point of the front, counted from 1, instead of the study's own weighted design.
    `resume` starts from the best design of the stopped run in `out`. Ctrl-C returns the best design so far.
    `result.design` holds the objectives, the constraints and the front.
    """
    study = with_precision(open_study(study))
    folder = None if out is None else OutputFolder(out, study, "optimize")
    if point is not None and not 1 <= point <= (study.optimize.front or point):
        raise InputError(f"There is no point {point} on the front. Its points are counted from 1.")
    options = Options(
        method=study.fit.method,
        optimizer=optimizer,
        iterations=iterations or study.optimize.iterations,
        on_progress=on_progress,
    )
    messages = Messages()
    with jax.enable_x64(study.simulation.precision == "float64"):
        fit = fit_behind(study, messages) if study.objectives or study.constraints else None
        plan = make_plan(study, messages, needs_front=point is not None)
        inputs = input_hashes(study)
        identity = study_hash(study, inputs)
        names = plan.checker.bench.space.names
        if point is not None and (stored := stored_front(folder, identity, names)) is not None:
            messages.note("The front is that of the earlier run in this folder.")
            result = _from_front(plan, plan.checker.measured(stored), point, "converged", messages)
            result = with_settings(result, plan, None, messages)
        else:
            checkpoint = Checkpoint(folder, names, inputs)
            result = _search(plan, options, checkpoint, resume, point, messages)
        if fit is not None and result.status != "interrupted":
            result = with_uncertainty(result, plan, fit, messages)
    result = replace(result, title=title_of(study), provenance=provenance(study, inputs))
    result = _with_findings(result, study_hash=identity)
    return result if folder is None else folder.write(result)


def _with_findings(result: Result, **findings: Any) -> Result:
    return replace(result, design=result.design and replace(result.design, **findings))


def _search(
    plan: Plan, options: Options, checkpoint: Checkpoint, resume: bool, point: int | None, messages: Messages
) -> Result:
    checker, space = plan.checker, plan.checker.bench.space
    options = replace(options, on_progress=partial(checkpoint.advance, options.on_progress))
    first = space.scaled_start
    if resume and (saved := checkpoint.load(messages)):
        first = space.clip(space.to_scaled(np.array([saved["values"][name] for name in space.names])))
    settings = SettingSearch(plan, options) if plan.parameters.choices else None
    last, options = settings or checker, settings.options_between if settings else options
    stages = searches(
        checker.bench, checker.merit, checker.guard, plan.starts(first), plan.weights(), options
    )
    search, interrupted = next(stages), False
    try:
        search.run()
        for search in stages:
            search.run()
        _restore_idle(plan, search)
        designs = last.settle(search, may_continue=True)
    except KeyboardInterrupt:
        interrupted, designs = True, last.settle(search, may_continue=False)
        messages.warn(
            "The search was stopped early, so this is only the best design so far. --resume continues it."
        )
    finally:
        checkpoint.flush()
    lane = 0 if plan.front or settings else _best_lane(plan, search, designs)
    status: Status = "interrupted" if interrupted else "converged" if search.done[lane] else "not_converged"
    if status == "converged" and checker.merit.broken(designs.table)[:, lane].any():
        status = "infeasible"
    if status == "not_converged":
        messages.warn("The iterations ran out. Raise iterations in [optimize], or continue with --resume.")
    elif status == "converged" and plan.front and not search.done.all():
        messages.warn("The iterations ran out before every point of the front had settled.")
    front = _front(plan, designs, messages) if plan.front else []
    if point is not None and front:
        on_front = Rounded(*(one[..., front] for one in (designs.values, designs.table, designs.sharp)))
        result = _from_front(plan, on_front, point, status, messages)
    else:
        result = conclude(plan, designs, lane, status, messages)
        result = _with_findings(result, front=_points(plan, designs, front))
    result = with_settings(result, plan, settings, messages)
    return replace(result, method=search.method, history=search.history)


def _restore_idle(plan: Plan, search: Search) -> None:
    """A value that nothing responds to goes back to the model's own, wherever a random start had put it."""
    bench, idle = plan.checker.bench, np.abs(plan.start.jacobian).sum(axis=1) == 0
    restored = np.where(idle[:, None], bench.space.scaled_start[:, None], search.best)
    if not np.array_equal(restored, search.best):
        same = np.isclose(bench.measure(restored)[1], search.best_table, rtol=1e-9, atol=0).all(axis=(0, 1))
        same = same & np.array([plan.checker.guard.allows(point) for point in restored.T])
        search.best[:, same] = restored[:, same]


def _best_lane(plan: Plan, search: Search, designs: Rounded) -> int:
    violation, objective = search.standing(designs.table)
    violation = np.where(plan.checker.merit.broken(designs.table).any(axis=0), violation, 0.0)
    objective[0] -= _CLEARLY_BETTER
    return int(np.lexsort([objective - _CLEARLY_BETTER * search.done, violation, np.isinf(objective)])[0])


def _front(plan: Plan, designs: Rounded, messages: Messages) -> list[int]:
    """The lanes that are worth showing."""
    merit = plan.checker.merit
    objectives = merit.signed(designs.table)
    sound = np.isfinite(objectives).all(axis=0) & ~merit.broken(designs.table).any(axis=0)
    lanes = undominated(objectives, 1 + np.flatnonzero(sound[1:]), merit.scales)
    if len(lanes) == 1:
        messages.note("The two objectives don't trade off here: one design is best at both.")
    return lanes


def _from_front(plan: Plan, front: Rounded, point: int, status: Status, messages: Messages) -> Result:
    count = front.values.shape[1]
    if point > count:
        raise InputError(f"There is no point {point} on the front, which has {count}.")
    result = conclude(plan, front, point - 1, status, messages)
    return _with_findings(result, front=_points(plan, front, list(range(count))), point=point)


def _points(plan: Plan, designs: Rounded, lanes: list[int]) -> list[Point]:
    bench = plan.checker.bench
    return [
        Point(
            {
                one.name: one.over(designs.table[row, bench.counts[row], lane])
                for row, one in enumerate(bench.criteria[:2])
            },
            bench.space.by_name(designs.values[:, lane]),
        )
        for lane in lanes
    ]
