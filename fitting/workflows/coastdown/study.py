"""Writes the study behind `jaxbeam coastdown`, and runs it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.jbeam import node_mass

from ...experiments.models import load_model
from ...experiments.plate import PLATE
from ...experiments.rigs.rig import Series
from ...messages import Messages
from ...result import Result
from ...solvers.noise import robust_sigma
from ...solvers.records import Progress
from ...study.schema import Experiment, ModelFile, Parameter, Selector, Study
from ..generated_study import FitArguments, GeneratedStudy, given_files
from ..logs import Files, Logs, chosen_loss, naming_keywords, sources_in, spikes
from .bins import as_tables, bin_noise, read_bins
from .conditions import Conditions
from .linear import coast_rows
from .logs import Coast, read_coasts
from .spinning import rotating_mass_of
from .two_way import by_turns, road_unknowns

_LEAST_NOISE = 1e-3  # m/s
_DISAGREEING = 9.0  # chi-square per sample


@naming_keywords
def coastdown(
    *files: Files,
    mass: float | None = None,
    speed: str | None = None,
    wheel_radius: float | None = None,
    air_density: float = 1.225,
    wind: float | Sequence[float] = (),
    grade: float | str | Sequence[float | str] = (),
    two_way: bool = False,
    bins: str | Sequence[str] = (),
    rotating_mass: float = 0.0,
    f1: float | str = "0",
    model: str | Path | None = None,
    triangles: str | Sequence[str] = (),
    plate_coefficient: float | str | None = None,
    config: str | None = None,
    game: str | Path | None = None,
    common: str | Path | Sequence[str | Path] | None = None,
    stand_in_wheels: bool = False,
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
    """Fits drag area and rolling force to logs of a vehicle coasting.

    Each keyword is the option of `jaxbeam coastdown` of that name. `wind`, `grade` and `bins` are one value,
    or one for each file. Nothing is written unless `out` names a folder.
    """
    parts = {"config": config, "game": game, "common": common, "stand_in_wheels": stand_in_wheels}
    if model is None and (triangles or any(parts.values())):
        raise InputError(
            "--triangles, --config, --game, --common and --stand-in-wheels belong to a vehicle. Add --model."
        )
    logs = Logs(sources_in(*files), sources_in(validate), time, rate, window, sheet)
    arguments = FitArguments(out, method, precision, resume, profile, on_progress)
    if mass is None and model is None:
        raise InputError("Give --mass KG: the vehicle as tested, with its driver.")
    vehicle = None if model is None else ModelFile.model_validate({"path": model, **parts})
    plate = _plate(plate_coefficient, vehicle, bool(triangles))
    messages = Messages()
    if vehicle is not None and plate == "fit" and not rotating_mass:  # the log is of this very model
        rotating_mass = round(rotating_mass_of(load_model(Study(), vehicle, {})), 1)
        messages.note(f"The model's wheels add {rotating_mass:g} kg of inertia; see --rotating-mass.")
    winds, grades = np.ravel(wind).tolist(), np.ravel(grade).astype(str).tolist()
    conditions = Conditions(mass, rotating_mass, air_density, winds, grades, str(f1), two_way)
    losses = ["drag_area", "rolling_force", *["f1"] * conditions.fits_f1]
    if spellings := np.ravel(bins).astype(str).tolist():
        if speed or wheel_radius or time or rate or window:
            raise InputError(
                "--speed, --wheel-radius, --time, --rate and --window belong to a log over time. "
                "Leave them out with --bins."
            )
        sheets = read_bins(logs, spellings, conditions, messages)
        experiments, sources = [one.experiment for one in sheets], [one.source for one in sheets]
        generated = GeneratedStudy(arguments, given_files(experiments, sources, model=vehicle))
        fitted, weight = [run for run in experiments if run.role == "fit"], mass or _mass_of(vehicle)
        rows = [row for one in sheets if one.experiment.role == "fit" for row in one.rows(weight)]
        road = road_unknowns(fitted, rows, conditions, losses, messages) if two_way else []
        experiments = as_tables(sheets, bin_noise(rows, losses + road, len(fitted), messages), generated)
        loss = loss or "squares"
    else:
        keys = conditions.for_each(len(logs.sources))
        coasts, road = read_coasts(logs, keys, speed, messages, wheel_radius, two_way), []
        if two_way:
            coasts, weight = by_turns(coasts, conditions), mass or _mass_of(vehicle)
            used = [one for one in coasts if one.experiment.role == "fit"]
            rows = [coast_rows(one.experiment, one.series, weight) for one in used]
            road = road_unknowns([one.experiment for one in used], rows, conditions, losses, messages)
        experiments, loss = _weighted(coasts, loss, messages)
        sources = [logs.sources[coast.file] for coast in coasts]
        generated = GeneratedStudy(arguments, given_files(experiments, sources, model=vehicle))
    drag = Parameter(name="drag_area", key="drag_area")
    if plate == "fit":
        drag = Parameter(name=PLATE, key=PLATE)
    elif vehicle is not None:
        selector = _selector(vehicle, np.ravel(triangles).tolist())
        drag = Parameter(name="dragCoef scale", key="dragCoef", triangles=selector, scale=True)
    parameters = [drag, *(Parameter(name=key, key=key) for key in losses[1:] + road)]
    study = generated.study(loss, model=vehicle, experiment=experiments, parameter=parameters)
    if isinstance(plate, float):
        study = study.model_copy(update={"simulation": study.simulation.model_copy(update={PLATE: plate})})

    def conclude(result: Result) -> tuple[Result, dict]:
        misfits = [run.chi_square or 0.0 for run in result.experiments.values() if run.role == "fit"]
        if len(misfits) > 1 and result.status == "converged" and max(misfits) > _DISAGREEING:
            fix = "add --two-way, or give each run its --wind and --grade"
            messages.warn(
                "No one drag and rolling force fits all the runs. Wind and slope are the usual causes, above "
                f"all between opposite directions: {'check that the runs alternate' if two_way else fix}."
            )
        return result, {}

    return generated.run(study, messages, conclude)


def _plate(given: float | str | None, model: ModelFile | None, has_triangles: bool) -> float | str | None:
    """A number, "fit", or None for the simulator's own."""
    if given is None:
        return None
    if model is None:
        raise InputError("--plate-coefficient turns a vehicle's dragCoef into drag. Add --model.")
    if (text := str(given).strip().lower()) == "fit":
        if has_triangles:
            raise InputError("The plate coefficient is that of all triangles. Leave out --triangles.")
        return text
    with suppress(ValueError):
        if 0 < (value := float(text.replace(",", "."))) < np.inf:
            return value
    raise InputError(f'--plate-coefficient is a number above zero, or fit, not "{given}".')


def _weighted(coasts: Sequence[Coast], loss: str | None, messages: Messages) -> tuple[list[Experiment], str]:
    """The experiments and their loss. Several runs get one noise.

    Weighted by its own misfit, one of two runs that disagree would be matched and the other ignored.
    """
    experiments = [coast.experiment for coast in coasts]
    residuals = [_off_trend(coast.series) for coast in coasts if coast.experiment.role == "fit"]
    misses = np.concatenate([spikes(one) for one in residuals])
    loss = chosen_loss(loss, misses, np.concatenate(residuals), messages)
    if len(residuals) == 1:
        return experiments, loss
    stated = {"noise": float(f"{max(robust_sigma(np.concatenate(residuals)), _LEAST_NOISE):.2g}")}
    return [
        run.model_copy(update={"sensors": [sensor.model_copy(update=stated) for sensor in run.sensors]})
        for run in experiments
    ], loss


def _mass_of(model: ModelFile | None) -> float:
    assert model is not None
    vehicle = load_model(Study(), model, {})
    return float(sum(node_mass(vehicle, node) for node in vehicle.nodes))


def _off_trend(coast: Series) -> np.ndarray:
    misses, cuts = [], np.searchsorted(coast.time, coast.restarts)
    for time, speed in zip(np.split(coast.time, cuts), np.split(coast.values, cuts), strict=True):
        misses.append(speed - np.polynomial.Polynomial.fit(time, speed, min(6, len(time) // 4))(time))
    return np.concatenate(misses)


def _selector(model: ModelFile, names: Sequence[str]) -> Selector:
    """Few mods name their triangles, so a part's name also serves."""
    vehicle = load_model(Study(), model, {})
    if not vehicle.triangles:
        raise InputError(
            "This model has no triangles, so it has no drag to fit. Leave out --model.", model.path
        )
    if not names:
        return {"wheel": False} if any(row.wheel for row in vehicle.triangles) else "*"
    if {row.part for row in vehicle.triangles}.issuperset(names):
        return {"part": list(names)}
    return list(names)
