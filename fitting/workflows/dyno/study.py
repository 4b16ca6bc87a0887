"""Writes the model and the study behind `jaxbeam dyno`, and runs them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from jaxbeam.build import GAME_STEP
from jaxbeam.errors import InputError
from jaxbeam.staging import Content

from ...experiments.rigs.dyno.rig import HYSTERESIS
from ...experiments.shared_law import SharedLaw
from ...experiments.strokes import BUMP_KEYS, REBOUND_KEYS
from ...messages import Messages, logger
from ...notation import as_written
from ...output.folder import file_stems
from ...result import Result
from ...solvers.records import Progress
from ...study.schema import Experiment, ModelFile, Parameter, Study
from ..fit import fit
from ..generated_study import Conclusion, FitArguments, GeneratedStudy, given_files, with_fitted_constants
from ..logs import Files, Logs, chosen_loss, naming_keywords, sources_in, spikes
from .hysteresis_start import fuller_curve
from .logs import BEAM, MOVING_NODE, Channels, DynoRun, table_text
from .settings import fit_settings
from .sheets import read_runs, read_settings
from .start import Curve, plain_curve

_SIDES = (BUMP_KEYS, REBOUND_KEYS)
_KEYS = tuple(side[index] for index in range(3) for side in _SIDES)
# A load cell that was zeroed at rest may be off by this many N, or this share of the force's deviation.
_SLIGHT_PULL, _SLIGHT_SHARE = 15.0, 0.02
_FILE = "damper.jbeam"
_PLAIN_STUDY, _FULLER_MODEL = "plain.toml", f"fuller-model/{_FILE}"
_CAVEATS = {
    "unfinished": "Unfinished, as the search stopped early",
    "unchecked": "Unchecked",
    "not_determined": "Not determined by the data",
    "at_bound": "At a bound",
}
_MODEL = """\
{{
"damper": {{
    "information": {{"name": "A damper on a dyno"}},
    "slotType": "main",
    "nodes": [
        ["id", "posX", "posY", "posZ"],
        ["bottom", 0, 0, 0, {{"fixed":true}}],
        ["{node}", 0, 0, {length}, {{"nodeWeight":{weight}}}],
    ],
    "beams": [
        ["id1:", "id2:"],
        {row}
    ],
}},
}}
"""
_PLAIN_BEAM = (
    '"beamType":"|BOUNDED", "beamSpring":0, "beamLimitSpring":0, "beamLimitDamp":0, '
    '"beamLongBound":1, "beamShortBound":1'
)


@naming_keywords
def dyno(
    *files: Files,
    displacement: str | None = None,
    velocity: str | Sequence[str] | None = None,
    force: str | Sequence[str] | None = None,
    units: tuple[str, str] | None = None,
    positive: Literal["bump", "rebound"] = "bump",
    lowpass: float | None = None,
    hysteresis: bool = False,
    settings: bool = False,
    time: str | None = None,
    rate: float | None = None,
    window: tuple[float, float] | None = None,
    validate: Files = (),
    sheet: str | None = None,
    loss: str | None = None,
    out: str | Path | None = None,
    method: str = "auto",
    precision: str | None = None,
    resume: bool = False,
    profile: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Fits one damper to its dyno runs or force-velocity tables. `result.paste` is its JBeam row.

    With `settings`, each setting is fitted on its own, and `result.settings` holds their results by name.
    Each keyword is the option of `jaxbeam dyno` of that name. Nothing is written unless `out` names a folder.
    """
    if positive not in ("bump", "rebound"):
        raise InputError(f'positive is "bump" or "rebound", not {positive!r}.')
    logs = Logs(sources_in(*files), sources_in(validate), time, rate, window, sheet)
    arguments = FitArguments(out, method, precision, resume, profile, on_progress)
    messages = Messages()
    channels = Channels(displacement, _listed(velocity), _listed(force), positive, lowpass, units)
    if settings and (logs.validate or resume):
        raise InputError(
            f"--settings fits each setting on its own, and takes no --{'resume' if resume else 'validate'}"
        )
    runs = (read_settings if settings else read_runs)(logs, channels, messages)
    tables = [run.experiment.table for run in runs if run.experiment.role == "fit"]
    if hysteresis and (any(tables) if settings else all(tables)):
        raise InputError("--hysteresis needs a run logged against time: a force-velocity table has no loop.")
    if not settings:
        generated = GeneratedStudy(arguments, given_files([run.experiment for run in runs], logs.sources))
        study, conclude = _planned(runs, generated, messages, loss, hysteresis, positive)
        return generated.run(study, messages, conclude, (_PLAIN_STUDY, _FULLER_MODEL) if hysteresis else ())
    given = Study(experiment=[Experiment(name=f"file {n}", data=data) for n, data in enumerate(logs.files)])
    law = SharedLaw()

    def fit_one(run: DynoRun, folder: Path | None) -> tuple[Result, dict[str, Content]]:
        own = given.model_copy(update={"experiments": [run.experiment]})
        generated, said = GeneratedStudy(replace(arguments, out=folder), own), Messages()
        study, conclude = _planned([run], generated, said, loss, hysteresis, positive)
        return generated.fitted(study, said, conclude, adapt=law.adopt)

    return fit_settings(
        runs, fit_one, given, f"dyno {settings=} {hysteresis=} {loss=} {method=}", out, messages
    )


def _listed(columns: str | Sequence[str] | None) -> list[str]:
    return [] if columns is None else list(columns) if isinstance(columns, list | tuple) else [str(columns)]


def _planned(
    runs: Sequence[DynoRun],
    generated: GeneratedStudy,
    messages: Messages,
    loss: str | None,
    hysteresis: bool,
    positive: str,
) -> tuple[Study, Conclusion]:
    """The study of one damper, and what makes its fit a row to paste."""
    fitted = [run for run in runs if run.experiment.role == "fit"]
    runs = _with_saved_tables(runs, generated)
    curve, loss = curve_and_loss(fitted, loss, messages)

    def study_of(curve: Curve, folder: str) -> Study:
        starts, parameters = parameters_for(curve)
        model = generated.save(f"{folder}/{_FILE}", _model_text(starts, runs))
        seal = {} if curve.seal_travel is None else {"seal_travel": curve.seal_travel}
        return generated.study(
            loss,
            model=ModelFile(path=model),
            experiment=[run.experiment.model_copy(update=seal) for run in runs],
            parameter=parameters,
        )

    plain = study_of(curve, "start")

    def conclude(result: Result) -> tuple[Result, dict[str, Content]]:
        messages.warn(*_pulling_gas(result, fitted, positive))
        result = _in_the_tables_units(result, runs)
        return _with_plain_curve(generated, plain, result) if hysteresis else (_with_row(result, result), {})

    if hysteresis:
        return study_of(fuller_curve(fitted, robust=loss != "squares"), "start-fuller"), conclude
    return plain, conclude


def _pulling_gas(result: Result, runs: Sequence[DynoRun], positive: str) -> list[str]:
    """With the motion's sign wrong, the fit is as good, but bump and rebound swap and the gas pulls."""
    gas = result.parameters["gas_force"]
    slight = min(_SLIGHT_PULL, _SLIGHT_SHARE * max(float(run.tension.std()) for run in runs))
    if gas.status != "ok" or gas.interval is None or gas.interval[1] > -slight:
        return []
    other = "rebound" if positive == "bump" else "bump"
    return [
        f"gas_force is {gas.value:.3g} N, but gas can only push. If the motion rises in {other}, then bump "
        f"and rebound are swapped here: run again with --positive {other}. Otherwise the load cell's zero is "
        "off, which harms no other value."
    ]


def curve_and_loss(runs: Sequence[DynoRun], loss: str | None, messages: Messages) -> tuple[Curve, str]:
    """Outliers show only against a curve that they have not pulled."""
    curve = plain_curve(runs, robust=True)
    loss = chosen_loss(loss, _misses(runs, curve), curve.residuals, messages)
    return (plain_curve(runs, robust=False) if loss == "squares" else curve), loss


def _with_saved_tables(runs: Sequence[DynoRun], generated: GeneratedStudy) -> list[DynoRun]:
    stems, saved = file_stems(run.experiment.name for run in runs), []
    for run in runs:
        if run.experiment.table:
            path = generated.save(f"tables/{stems[run.experiment.name]}.csv", table_text(run))
            run = replace(run, experiment=run.experiment.model_copy(update={"data": path}))
        saved.append(run)
    return saved


def _in_the_tables_units(result: Result, runs: Sequence[DynoRun]) -> Result:
    outcomes = dict(result.experiments)
    for run in runs:
        if run.experiment.table and (outcome := outcomes.get(run.experiment.name)):
            force = replace(outcome.traces["force"], logged_unit=run.force_unit)
            outcomes[run.experiment.name] = replace(outcome, traces=outcome.traces | {"force": force})
    return replace(result, experiments=outcomes)


def _misses(runs: Sequence[DynoRun], curve: Curve) -> np.ndarray:
    """A table's points are separate measurements, while in a log a slow miss is the model's."""
    pieces = np.split(curve.residuals, np.cumsum([len(run.rate) for run in runs])[:-1])
    return np.concatenate(
        [piece if run.experiment.table else spikes(piece) for run, piece in zip(runs, pieces, strict=True)]
    )


def _rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def parameters_for(curve: Curve) -> tuple[dict[str, float], list[Parameter]]:
    """The start of each JBeam key, and the study's parameters."""
    starts, bounds = {}, {}
    steepest = max(curve.bump.slow, curve.bump.fast, curve.rebound.slow, curve.rebound.fast, 1.0)
    pairs = ((curve.bump, curve.rebound), (curve.rebound, curve.bump))
    for (slow, fast, split), (side, other) in zip(_SIDES, pairs, strict=True):
        side = side if side.top > 0 else other  # a direction that was not measured copies the other
        knee = np.isfinite(side.split)
        least = 1e-3 * max(side.slow, side.fast) or 1e-3 * steepest
        starts[slow], starts[fast] = (
            _rounded(max(one, least)) for one in (side.slow, (side.slow, side.fast)[int(knee)])
        )
        bounds[slow] = bounds[fast] = (0.0, _rounded(100 * steepest, 1))
        # With no knee in the data the split is held just above it, clear of the law's smoothing.
        lowest, highest = side.splits if knee else (1.02 * side.top, 1.04 * side.top)
        bounds[split] = (_rounded(0.998 * lowest), _rounded(1.002 * highest))
        starts[split] = _rounded(side.split if knee else 1.03 * side.top)
    parameters = [Parameter(name=key, key=key, beams=BEAM, bounds=bounds[key]) for key in _KEYS]
    constants = ("gas_force", *HYSTERESIS) if np.isfinite(curve.series_stiffness) else ("gas_force",)
    parameters += [Parameter(name=key, key=key, start=_rounded(getattr(curve, key))) for key in constants]
    return starts, parameters


def _row(ends: str, values: Mapping[str, float], name: str = "") -> str:
    numbers = ", ".join(f'"{key}":{as_written(values[key]):.12g}' for key in _KEYS)
    return f"[{ends}, {{{name}{_PLAIN_BEAM}, {numbers}}}],"


def _model_text(values: Mapping[str, float], runs: Sequence[DynoRun]) -> str:
    """The beam is long enough for the logged displacement to stay clear of its bounds.

    Its node is heavy enough for a hundred times the steepest slope, so that stability never limits the fit.
    """
    weight = int(np.ceil(100 * GAME_STEP * max(values[key] for side in _SIDES for key in side[:2])))
    length = int(np.ceil(max(1.0, *(2 * np.abs(run.travel).max() for run in runs))))
    row = _row(f'"bottom", "{MOVING_NODE}"', values, f'"name":"{BEAM}", ')
    return _MODEL.format(node=MOVING_NODE, length=length, weight=weight, row=row)


def _caveats(result: Result) -> str:
    """Names the row's values that are not ok, since the row travels without the table."""
    named = {
        caveat: ", ".join(key for key in _KEYS if result.parameters[key].status == status)
        for status, caveat in _CAVEATS.items()
    }
    return "".join(f"{caveat}: {keys}. " for caveat, keys in named.items() if keys)


def _with_row(result: Result, plain: Result, remark: str = "") -> Result:
    """The model is the command's own, so a diff of it would say nothing that the row doesn't."""
    row = _row('"NODE1", "NODE2"', plain.values)
    heading = f"// {_caveats(plain)}{remark}Paste into beams, with your own nodes. The game has no gas force."
    return replace(result, paste=f"{heading}\n{row}", diff="", model=plain.model)


def _with_plain_curve(
    generated: GeneratedStudy, study: Study, fuller: Result
) -> tuple[Result, dict[str, Content]]:
    """The game has none of the further terms, so the values for it come from a fit without them."""
    if fuller.status == "interrupted" or fuller.model is None:
        return replace(fuller, model=None, diff=""), {}
    level = logger.level
    logger.setLevel(logging.ERROR)  # the hysteresis warning was already given
    try:
        plain = fit(
            study.model_copy(update={"experiments": [e for e in study.experiments if e.role == "fit"]})
        )
    finally:
        logger.setLevel(level)
    errors = {name: run.rms for name, run in plain.experiments.items()}
    listed = ", ".join(f"{rms['force']:.4g} N on {name}" for name, rms in errors.items())
    note = (
        "The fitted values are those of the fuller model, which describes the damper (fuller-model/). "
        "The game has no such terms, so the row to paste and model/ hold the plain curve, "
        f"fitted on its own: RMS {listed}."
    )
    extra = {"plain_curve": {"status": plain.status, "parameters": plain.values, "rms": errors}}
    result = replace(fuller, notes=[*fuller.notes, note], extra={**fuller.extra, **extra})
    if plain.status != "converged":
        result = replace(result, status=plain.status)
    files: dict[str, Content] = {
        _FULLER_MODEL: fuller.model.read(_FILE),
        _PLAIN_STUDY: generated.text(
            with_fitted_constants(study, plain), "The plain curve, which is in model/."
        ),
    }
    return _with_row(result, plain, "The plain curve, not the fuller model above. "), files
