"""The files of `dyno` and `coastdown`, each as the beginning of an experiment."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from itertools import count
from math import isfinite
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
from scipy.ndimage import median_filter

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from .. import telemetry
from ..experiments.rigs.rig import Series
from ..frames import Frame, as_source
from ..messages import Messages
from ..result import Result
from ..study.schema import Experiment, FitOptions
from ..telemetry.noise import deviation
from ..telemetry.timing import within

_FLAGS: dict[str, dict[telemetry.Quantity, str]] = {
    "dyno": {"time": "--time", "length": "--displacement", "speed": "--velocity", "force": "--force"},
    "coastdown": {"time": "--time", "speed": "--speed"},
}
ROBUST_LOSS = "cauchy"
_GROSS = 6.0  # robust deviations
_OUTLIER_SHARE = 0.3  # of the summed squares, from which outliers would steer a fit

_Arguments = ParamSpec("_Arguments")
Files = Any  # a path, a DataFrame or a dict of arrays, or several of them


def naming_keywords(function: Callable[_Arguments, Result]) -> Callable[_Arguments, Result]:
    """Makes its errors say `air_density` where the command's say --air-density."""
    flags = "|".join(name.replace("_", "-") for name in signature(function).parameters)
    flag = re.compile(rf"(?<!\S)--({flags})(?![\w-])")

    @wraps(function)
    def reworded(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> Result:
        try:
            return function(*args, **keywords)
        except InputError as error:
            message = flag.sub(lambda found: f"`{found[1].replace('-', '_')}`", error.message)
            raise InputError(message, error.file, error.line, error.column) from None

    return reworded


def sources_in(*given: Files) -> list[Path | Frame]:
    several = (one if isinstance(one, list | tuple | Set | Iterator) else [one] for one in given)
    return [as_source(data, "data") for one in several for data in one]


@dataclass(frozen=True)
class Logs:
    """The arguments that say which samples to use."""

    files: Sequence[Path | Frame]
    validate: Sequence[Path | Frame]
    time: str | None
    rate: float | None
    window: tuple[float, float] | None
    sheet: str | None

    def __post_init__(self) -> None:
        if not self.files:
            raise InputError("Give at least one file to fit.")
        check_above_zero("--rate", self.rate)
        if self.time is not None and self.rate is not None:
            raise InputError("Give --time (a column) or --rate (Hz), not both.")
        if self.window and not (0 <= self.window[0] < self.window[1] and isfinite(self.window[1])):
            raise InputError(
                "--window is FROM and TO in seconds after the first sample, with FROM before TO."
            )
        for path in self.sources:
            if isinstance(path, Path) and not path.exists():
                beside = [entry.name for entry in path.parent.glob("*")]
                raise InputError(f"there is no such file.{suggest(path.name, sorted(beside))}", path)

    @property
    def sources(self) -> list[Path | Frame]:
        return [*self.files, *self.validate]

    def runs(
        self, rig: str, messages: Messages, units: Mapping[telemetry.Quantity, str] | None = None
    ) -> Iterator[tuple[Experiment, telemetry.Log]]:
        """What the reader says about a file's columns is passed on once the caller has used them."""
        names: set[str] = set()
        for index, data in enumerate(self.sources):
            stem = (data.stem.strip() if isinstance(data, Path) else "") or "run"
            name = next(one for n in count(1) if (one := f"{stem}-{n}" if n > 1 else stem) not in names)
            names.add(name)
            role = "fit" if index < len(self.files) else "validate"
            keys = {"time": self.time, "rate": self.rate, "window": self.window, "sheet": self.sheet}
            run = Experiment.model_validate({"name": name, "rig": rig, "data": data, "role": role, **keys})
            log = telemetry.read(run.data, self.sheet)
            log.require_units(_FLAGS[rig], units)
            yield run, log
            messages.note(*log.notes)
            messages.warn(*log.warnings)

    def within(self, series: telemetry.Series, path: Path) -> Series:
        """The samples in the window."""
        opens, closes = self.window or (0.0, np.inf)
        kept = within(series.times, opens, closes)
        if kept.sum() < 4:
            where = f" from {opens:g} to {closes:g} s; the log lasts {series.times[-1]:g} s"
            raise InputError(f"'{series.label}' has under four samples{where if self.window else ''}", path)
        return Series(series.times[kept], series.values[kept])


def check_above_zero(option: str, value: float | None) -> None:
    if value is not None and not (value > 0 and isfinite(value)):
        raise InputError(f"{option} must be a number above 0, not {value:g}.")


def spikes(residuals: np.ndarray) -> np.ndarray:
    """The part of each residual that its neighbours in time don't share, as they would a wrong model's."""
    return residuals - median_filter(residuals, 5)


def chosen_loss(loss: str | None, misses: np.ndarray, residuals: np.ndarray, messages: Messages) -> str:
    """The user's loss, or a robust one if a few gross `misses` make up much of the residuals."""
    loss = loss and FitOptions.model_validate({"loss": loss}).loss
    gross = np.abs(misses) > _GROSS * max(deviation(residuals), 1e-12)
    if len(misses) < 20 or np.sum(misses[gross] ** 2) <= _OUTLIER_SHARE * np.sum(residuals**2):
        return loss or "squares"
    found = f"{gross.sum()} of {len(gross)} samples are gross outliers"
    if loss is None:
        messages.warn(f"{found}, so the fit uses --loss {ROBUST_LOSS}. They still count in the RMS error.")
    elif loss == "squares":
        messages.warn(f"{found}, and they pull the fit. Try --loss {ROBUST_LOSS}.")
    return loss or ROBUST_LOSS
