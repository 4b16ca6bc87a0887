"""Writes the study behind `jaxbeam coastdown`, and runs it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from ...experiments.models import load_model
from ...experiments.rigs.rig import Series
from ...messages import Messages
from ...result import Result
from ...solvers.noise import robust_sigma
from ...solvers.records import Progress
from ...study.schema import Experiment, ModelFile, Parameter, Selector, Study
from ..generated_study import FitArguments, GeneratedStudy, given_files
from ..logs import Files, Logs, check_above_zero, chosen_loss, naming_keywords, sources_in, spikes
from .logs import read_coasts as coasts_in

_STEEPEST = 0.15  # beyond it a bare number is more likely a percentage
_LEAST_NOISE = 1e-3  # m/s
_DISAGREEING = 9.0  # chi-square per sample


@dataclass(frozen=True)
class Conditions:
    """The arguments that describe the test. Wind and grade hold one value, or one for each file."""

    mass: float | None
    rotating_mass: float
    air_density: float
    winds: Sequence[float]
    grades: Sequence[str]
    f1: str = "0"  # N*s/m, or "fit"

    @property
    def fits_f1(self) -> bool:
        return self.f1.strip().lower() == "fit"

    def for_each(self, count: int) -> list[dict[str, float | None]]:
        """Each file's experiment keys."""
        check_above_zero("--mass", self.mass)
        check_above_zero("--air-density", self.air_density)
        check_above_zero("--rotating-mass", self.rotating_mass or None)
        if not all(map(isfinite, self.winds)):
            raise InputError("--wind must be a number, in m/s.")
        for option, values in (("--wind", self.winds), ("--grade", self.grades)):
            if len(values) not in (1, count):
                raise InputError(
                    f"{option} is given {len(values)} times for {count} file(s). "
                    "Give it once, or once for each."
                )
        shared = {"mass": self.mass, "rotating_mass": self.rotating_mass, "air_density": self.air_density}
        shared["f1"] = 0.0 if self.fits_f1 else _speed_loss(self.f1)
        winds, grades = self.winds, [_slope(text) for text in self.grades]
        return [
            {**shared, "headwind": winds[index % len(winds)], "grade": grades[index % len(grades)]}
            for index in range(count)
        ]


@naming_keywords
def coastdown(
    *files: Files,
    mass: float | None = None,
    speed: str | None = None,
    wheel_radius: float | None = None,
    air_density: float = 1.225,
    wind: float | Sequence[float] = 0.0,
    grade: float | str | Sequence[float | str] = 0,
    rotating_mass: float = 0.0,
    f1: float | str = "0",
    model: str | Path | None = None,
    triangles: str | Sequence[str] = (),
    config: str | None = None,
    common: str | Path | None = None,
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

    Each keyword is the option of `jaxbeam coastdown` of that name. `wind` and `grade` are one value, or one
    for each file. Nothing is written unless `out` names a folder.
    """
    if model is None and (triangles or config or common):
        raise InputError("--triangles, --config and --common belong to a vehicle. Add --model.")
    logs = Logs(sources_in(*files), sources_in(validate), time, rate, window, sheet)
    arguments = FitArguments(out, method, precision, resume, profile, on_progress)
    if mass is None and model is None:
        raise InputError("Give --mass KG: the vehicle as tested, with its driver.")
    stock = Path(common) if common else None
    vehicle = None if model is None else ModelFile(path=Path(model), config=config, common=stock)
    winds, grades = np.ravel(wind).tolist(), np.ravel(grade).astype(str).tolist()
    conditions = Conditions(mass, rotating_mass, air_density, winds, grades, str(f1))
    messages = Messages()
    experiments, coasts = read_coasts(logs, conditions, speed, messages, wheel_radius)
    residuals = [_off_trend(coast) for coast in coasts[: len(logs.files)]]
    misses = np.concatenate([spikes(one) for one in residuals])
    loss = chosen_loss(loss, misses, np.concatenate(residuals), messages)
    several = len(residuals) > 1
    if several:
        experiments = _counting_alike(experiments, robust_sigma(np.concatenate(residuals)))
    drag = Parameter(name="drag_area", key="drag_area")
    if vehicle is not None:
        selector = _selector(vehicle, np.ravel(triangles).tolist())
        drag = Parameter(name="dragCoef scale", key="dragCoef", triangles=selector, scale=True)
    losses = ["rolling_force", *["f1"] * conditions.fits_f1]
    parameters = [drag, *(Parameter(name=key, key=key) for key in losses)]
    generated = GeneratedStudy(arguments, given_files(experiments, logs.sources, model=vehicle))
    study = generated.study(loss, model=vehicle, experiment=experiments, parameter=parameters)

    def conclude(result: Result) -> tuple[Result, dict]:
        misfits = [run.chi_square or 0.0 for run in result.experiments.values() if run.role == "fit"]
        if several and result.status == "converged" and max(misfits) > _DISAGREEING:
            messages.warn(
                "No one drag and rolling force fits all the runs. Wind and slope are the usual causes, above "
                "all between opposite directions: give each run its --wind and --grade."
            )
        return result, {}

    return generated.run(study, messages, conclude)


def read_coasts(
    logs: Logs,
    conditions: Conditions,
    speed: str | None,
    messages: Messages,
    wheel_radius: float | None = None,
) -> tuple[list[Experiment], list[Series]]:
    coasts = coasts_in(logs, conditions.for_each(len(logs.sources)), speed, messages, wheel_radius)
    return [coast.experiment for coast in coasts], [coast.series for coast in coasts]


def _counting_alike(experiments: list[Experiment], noise: float) -> list[Experiment]:
    """Weighted by its own misfit, one of two runs that disagree would be matched and the other ignored."""
    stated = {"noise": float(f"{max(noise, _LEAST_NOISE):.2g}")}
    return [
        run.model_copy(update={"sensors": [sensor.model_copy(update=stated) for sensor in run.sensors]})
        for run in experiments
    ]


def _slope(text: str) -> float:
    number = text.strip().removesuffix("%")
    percent = number != text.strip()
    try:
        slope = float(number.replace(",", ".")) / (100 if percent else 1)
    except ValueError:
        raise InputError(f'--grade is rise over run, such as 0.01 or 1%, not "{text}".') from None
    if not abs(slope) <= (0.5 if percent else _STEEPEST):
        fix = "" if percent else f" It is rise over run: for {number} percent, write {number}%."
        raise InputError(f"--grade {text} is a slope of {100 * slope:g}%, too steep for a coast-down.{fix}")
    return slope


def _speed_loss(text: str) -> float:
    with suppress(ValueError):
        if isfinite(loss := float(text.replace(",", "."))):
            return loss
    raise InputError(f'--f1 is a number in N·s/m, or fit, not "{text}".')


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
