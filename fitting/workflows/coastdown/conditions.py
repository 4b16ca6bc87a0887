"""What the user states of a coast-down test: masses, air, wind and slope."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import TypeVar

from jaxbeam.errors import InputError

from ...study.schema import Experiment
from ..logs import check_above_zero

_STEEPEST = 0.15  # beyond it a bare number is more likely a percentage
Value = TypeVar("Value")


@dataclass(frozen=True)
class Conditions:
    """Wind and grade hold one value, one for each file, or none if they are not stated."""

    mass: float | None
    rotating_mass: float
    air_density: float
    winds: Sequence[float]
    grades: Sequence[str]
    f1: str = "0"  # N*s/m, or "fit"
    two_way: bool = False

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
        shared = {"mass": self.mass, "rotating_mass": self.rotating_mass, "air_density": self.air_density}
        shared["f1"] = 0.0 if self.fits_f1 else _speed_loss(self.f1)
        winds = each_file("--wind", self.winds or [0.0], count)
        grades = each_file("--grade", self.grades or ["0"], count)
        return [
            {**shared, "headwind": wind, "grade": _slope(grade)}
            for wind, grade in zip(winds, grades, strict=True)
        ]

    def directed(self, run: Experiment, reverse: bool, file_starts_reversed: bool) -> Experiment:
        """A value given once is the first direction's. One given for each file is that of its first run."""
        update: dict[str, float] = {"reverse": reverse}
        for key, given in (("headwind", self.winds), ("grade", self.grades)):
            if reverse != (len(given) > 1 and file_starts_reversed):
                update[key] = 0.0 - getattr(run, key)
        return run.model_copy(update=update)


def each_file(option: str, values: Sequence[Value], count: int) -> list[Value]:
    if len(values) not in (1, count):
        raise InputError(
            f"{option} is given {len(values)} times for {count} file(s). Give it once, or once for each."
        )
    return [values[index % len(values)] for index in range(count)]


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
