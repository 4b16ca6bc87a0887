"""Fits a study's parameters to its measurements."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import jax

from jaxbeam.errors import InputError, SimulationError
from jaxbeam.jbeam import WrittenModel

from ..design.gain.places import places_of
from ..estimation.ahead import compiling_ahead
from ..estimation.causes.diagnosis import name_causes
from ..estimation.held_back import held_back_warnings, with_margin
from ..estimation.laps.conclusion import conclude_laps
from ..estimation.rounded_fit import with_written_errors
from ..estimation.shooting.plan import solve_long_runs
from ..estimation.solved import Solved, compared_run, held_run, solve_trials
from ..estimation.trust.profile import profile as profile_likelihood
from ..experiments.loading import open_study
from ..experiments.parameters import Parameters
from ..experiments.plate import plate_notes
from ..experiments.problem import Problem
from ..experiments.rigs import rig_kinds
from ..experiments.rigs.lap.reading import sharing_logs
from ..experiments.runs import derived_estimates, review, reviewed_run
from ..experiments.trials import Trial, with_precision
from ..experiments.unit_checks import check_against_model
from ..messages import Messages, logger
from ..output.checkpoint import Checkpoint
from ..output.folder import OutputFolder
from ..output.provenance import input_hashes, provenance, title_of
from ..result import Estimate, Profile, Result, Review, Run
from ..solvers.records import Identifiability, LeastSquares, Options, Progress
from ..study.schema import Study

if TYPE_CHECKING:
    import optax

Adaptation = Callable[[list[Trial], LeastSquares], LeastSquares]  # to the same problem, but quicker
_MOST_DOUBTS = 12  # warnings about single parameters; the tables have them all
_FEWEST_TOGETHER = 5  # with one cause, that share a warning
_STOPPED_EARLY = (
    "The optimizer stopped early, before it had converged, so no value is final and the misfit says nothing "
    "of the model. Try other starting values, more starts or, with Optax, more iterations or another "
    "learning rate."
)


def fit(
    study: Study | str | Path,
    *,
    optimizer: optax.GradientTransformation | None = None,
    out: str | Path | None = None,
    iterations: int | None = None,
    resume: bool = False,
    profile: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Fits a study, given as a file or built in code. Nothing is written unless `out` names a folder.

    `optimizer` is any Optax optimizer, run for at most `iterations`; it replaces the study's method.
    `resume` continues the stopped fit in `out`. `profile` adds each parameter's profile likelihood.
    Ctrl-C returns the best values so far, with the status "interrupted".
    """
    study = open_study(study)
    folder = None if out is None else OutputFolder(out, study)
    options = Options(optimizer=optimizer, iterations=iterations, on_progress=on_progress)
    result = fit_study(study, options, folder, resume=resume, profile=profile)
    return result if folder is None else folder.write(result)


def fit_study(
    study: Study,
    options: Options,
    folder: OutputFolder | None,
    *,
    resume: bool = False,
    profile: bool = False,
    adapt: Adaptation | None = None,
) -> Result:
    """`fit` without the final writing: `folder` only receives checkpoints."""
    study = with_precision(study)
    with jax.enable_x64(study.simulation.precision == "float64"), sharing_logs():
        problem = Problem(study, Messages())
        _check_fittable(problem)
        if study.targets or study.objectives or study.constraints:
            problem.messages.note("A fit heeds no target, objective or constraint. Those are for optimize.")
        inputs = input_hashes(study)
        fitted, squares = problem.fitted, with_margin(problem.least_squares)
        squares = adapt(fitted, squares) if adapt else squares
        checkpoint = Checkpoint(folder, squares.space.names, inputs)
        options = replace(
            options,
            method=study.fit.method,
            starts=study.fit.starts,
            loss=study.fit.loss,
            seed=study.fit.seed,
            resume=checkpoint.load(problem.messages) if resume else None,
            on_start=partial(_announce, fitted, problem.start),
            on_progress=partial(checkpoint.advance, options.on_progress),
        )
        try:
            with study.source.at("fit"), compiling_ahead(fitted, squares.space.by_name(squares.space.start)):
                solver = partial(solve_long_runs, fitted, study.fit.shooting_window)
                solved = solve_trials(fitted, squares, options, {}, solver)
        finally:
            checkpoint.flush()
        result = _conclude(problem, solved, profile)
    return replace(result, title=title_of(study), provenance=provenance(study, inputs))


def _check_fittable(problem: Problem) -> None:
    study = problem.study
    for index, parameter in enumerate(study.parameters):
        if parameter.settings is not None:
            message = (
                f'"{parameter.name}" chooses among measured settings, which is for jaxbeam optimize. To fit '
                "with one of them in the car, put it in with jaxbeam apply --setting."
            )
            raise study.source.error(message, "parameter", index, "settings")
    if not problem.fitted:
        hint = " For a design study, use jaxbeam optimize." if study.objectives or study.targets else ""
        message = 'There is nothing to fit to: no experiment with role = "fit" has a sensor with a column.'
        raise study.source.error(message + hint, "experiment")
    if not len(problem.least_squares.space):
        raise study.source.error("There is nothing to fit. Add a [[parameter]], or use jaxbeam simulate.")


def _announce(trials: Sequence[Trial], start: Mapping[str, float], found: Identifiability) -> None:
    """Says what the data can't tell while there is still time to stop. It may change as the values move."""
    if any(trial.kind.prepare for trial in trials):  # the end is seconds away, and has the better reasons
        return
    # A review is a whole further run, so it is asked for only when there is something to explain.
    reasons = _reasons(trials, [review(trial, start) for trial in trials]) if found.undetermined else {}
    doubts = [
        f'At the start, the data can\'t determine "{name}": {reasons.get(name, reason).rstrip(".")}.'
        for name, reason in found.undetermined.items()
    ]
    for doubt in _first_few(doubts):
        logger.warning("%s", doubt)


def _reasons(trials: Sequence[Trial], reviews: Sequence[Review | None]) -> dict[str, str]:
    pairs = [(trial, seen) for trial, seen in zip(trials, reviews, strict=True) if seen is not None]
    return {
        trial.sources.get(name, (name,))[0]: why
        for trial, seen in pairs
        for name, why in seen.reasons.items()
    }


def _conclude(problem: Problem, solved: Solved, profile: bool) -> Result:
    study, parameters, fitted, messages = problem.study, problem.parameters, problem.fitted, problem.messages
    names, solution = [one.name for one in parameters.free], solved.solution
    runs = {trial.experiment.name: compared_run(trial, solved, with_before=True) for trial in fitted}
    profiles: dict[str, Profile] = {}
    status = solution.status
    try:
        if status != "interrupted":
            messages.warn(*held_back_warnings(solved, problem.limit))
            _finish_runs(study, problem.trials, solved, names, runs, messages)
            check_against_model(study, runs, status == "converged", messages)
            for name in names if profile and status == "converged" else ():
                logger.info('Profiling "%s"', name)
                profiles[name] = Profile(*profile_likelihood(solved.problem, solution, solved.trust, name))
    except KeyboardInterrupt:
        status = "interrupted"
    reasons = _reasons(fitted, [runs[trial.experiment.name].review for trial in fitted])
    estimates = {
        one.name: solved.estimate(one.name, one.unit, one.target, reasons.get(one.name, ""))
        for one in parameters.free
    }
    derived = derived_estimates(fitted, solved.values, solved.derived)
    findings = {}
    if status == "converged":
        findings = conclude_laps(problem.trials, solved, estimates, derived, runs, messages)
    if solution.status != "interrupted":
        messages.warn(*solution.warnings, *solved.trust.warnings, *_doubts(estimates))
        messages.note(*_trade_offs(solved))
        messages.note(*plate_notes(study, solved.values, [n for n in names if estimates[n].status == "ok"]))
    if status == "not_converged":
        messages.warn(_STOPPED_EARLY)
    if status == "interrupted":
        messages.warn(
            "The fit was stopped early, so these are only the best values so far. --resume continues it."
        )
    if status == "converged":
        for name, rig in rig_kinds().items():
            messages.warn(
                *rig.fit_warnings([one.setup for one in fitted if one.experiment.rig == name], derived)
            )
        try:
            if not any(trial.kind.prepare for trial in fitted):  # such a rig has freed the usual suspects
                findings = name_causes(study, parameters, fitted, solved, runs, estimates, derived, messages)
        except KeyboardInterrupt:
            messages.warn(
                "The search for what else would explain the residual was stopped. The fit is whole."
            )
    model = _written(parameters, {name: one.value for name, one in estimates.items()}, messages)
    runs = with_written_errors(runs, solved, parameters.free)
    return Result(
        status,
        parameters=estimates,
        derived=derived,
        experiments={run.name: runs[run.name] for run in study.experiments if run.name in runs},
        warnings=messages.warnings,
        notes=messages.notes,
        method=solution.method,
        history=solution.history,
        correlation=solved.trust.correlation[: len(names), : len(names)],
        profiles=profiles,
        model=model,
        diff=model.diff if model else "",
        extra=findings | {"places": places_of(parameters, estimates)},
    )


def _written(parameters: Parameters, values: Mapping[str, float], messages: Messages) -> WrittenModel | None:
    try:
        return parameters.written(values)
    except InputError as error:  # checked before the fit, but these values differ, and they are worth keeping
        messages.warn(f"The values could not be written into the model: {error}")
        return None


def _doubts(estimates: Mapping[str, Estimate]) -> list[str]:
    verdicts = {"not_determined": "is not determined by the data", "at_bound": "is at a bound"}
    alike = defaultdict(list)
    for name, estimate in estimates.items():
        if estimate.status in verdicts:
            alike[f"{verdicts[estimate.status]}: {estimate.reason.rstrip('.')}."].append(f'"{name}"')
    doubts = []
    for verdict, names in alike.items():
        together = _FEWEST_TOGETHER <= len(names) <= _MOST_DOUBTS
        doubts += [f"{name} {verdict}" for name in ([f"Each of {', '.join(names)}"] if together else names)]
    unchecked = Counter(one.reason for one in estimates.values() if one.status == "unchecked")
    return [
        f"Of the values, {count:,} are unchecked: {why}." for why, count in unchecked.items()
    ] + _first_few(doubts)


def _trade_offs(solved: Solved) -> list[str]:
    """No fault of the log: the intervals allow for them."""
    return _first_few(
        [
            f'"{first}" and "{second}" trade off (correlation {correlation:+.3f}): each offsets the other.'
            for first, second, correlation in solved.trust.trade_offs
        ]
    )


def _first_few(doubts: list[str]) -> list[str]:
    more = len(doubts) - _MOST_DOUBTS
    return doubts if more <= 0 else [*doubts[:_MOST_DOUBTS], f"And {more} more of the same kind."]


def _finish_runs(
    study: Study,
    trials: Sequence[Trial],
    solved: Solved,
    names: Collection[str],
    runs: dict[str, Run],
    messages: Messages,
) -> None:
    """Reviews the fitted runs and adds the others, one at a time so that Ctrl-C keeps what is done."""
    held = {name: solved.values[name] for name in names}
    options = Options(loss=study.fit.loss, seed=study.fit.seed)
    finished = solved.solution.status == "converged"
    for trial in trials:
        name = trial.experiment.name
        if name in runs:
            at_optimum = finished and not solved.solution.held_by_stability
            runs[name] = reviewed_run(trial, runs[name], solved.values, messages, at_optimum)
        else:
            try:
                runs[name] = held_run(trial, held, options, messages, finished)
            except SimulationError as error:
                messages.warn(f"{error} It is left out of the results.")
