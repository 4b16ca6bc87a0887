"""A set-up sheet's numbers: which ones a car can have, and what stands in for those left out."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

GRAVITY = 9.81  # m/s²
AXLES = ("front", "rear")
UNSPRUNG_SHARE = 0.035  # of the mass, at each corner
TYRE_SAG = 0.015  # m, under the car's weight
SOFTEST_TYRE = 100e3  # N/m, of those that stand in
ROLL_GYRATION, PITCH_GYRATION = 0.35, 0.42  # of the track, and of the wheelbase
SOME_DOWNFORCE = 0.1  # m² on each axle; a fit can scale it, which it can't do to 0
HUB_HEIGHT = 0.19  # of the track
MOST_SPRING_SAG = 0.5  # m at the wheel, which is a ride frequency of 0.7 Hz
MOST_TYRE_SAG = 0.04  # of the track
LIGHTEST_BODY = 0.4  # of each axle's mass
GYRATION_RANGE = (0.15, 1.0)  # of the track or the wheelbase

# Each option's meaning and unit, and a range that holds any car and catches a wrong unit
_RANGES = {
    "mass": ("the whole car's, in kg", 50, 40e3),
    "front": ("the front axle's share of the weight, such as 0.45", 0.15, 0.85),
    "wheelbase": ("in m", 0.8, 8),
    "track": ("in m", 0.6, 3),
    "cg_height": ("in m above the ground", 0.1, 2.5),
    "spring": ("in N/m (1 N/mm is 1,000 N/m, and 1 lbf/in is 175.1)", 2e3, 5e6),
    "motion_ratio": ("damper travel over wheel travel", 0.25, 2),
    "anti_roll": ("in N/m at the wheel (1 N/mm is 1,000 N/m), or 0 for no bar", 500, 2e6),
    "unsprung": ("in kg at one corner", 1, 2e3),
    "tyre": ("in N/m (1 N/mm is 1,000 N/m)", 2e4, 5e6),
    "inertia": ("in kg·m²", 1, 1e6),
    "downforce": ("an area in m², CzA, which is negative for lift", -5, 10),
    "drag_area": ("in m², CdA", 0, 10),
}
_PAIRS = ("spring", "motion_ratio", "anti_roll", "inertia", "downforce")


@dataclass(frozen=True)
class Sheet:
    """In SI. Arrays are front and rear, but for `inertia`: roll and pitch."""

    mass: float
    front: float
    wheelbase: float
    track: float
    cg_height: float
    spring: np.ndarray
    motion_ratio: np.ndarray
    anti_roll: np.ndarray
    unsprung: float
    tyre: float
    inertia: np.ndarray
    downforce: np.ndarray
    drag_area: float

    @property
    def corner_mass(self) -> np.ndarray:
        return self.mass * np.array([self.front, 1 - self.front]) / 2

    @property
    def sprung_mass(self) -> np.ndarray:
        """At a corner."""
        return self.corner_mass - self.unsprung

    @property
    def wheel_rate(self) -> np.ndarray:
        return self.spring * self.motion_ratio**2

    @property
    def hub_height(self) -> float:
        return HUB_HEIGHT * self.track


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def sheet_of(**given: Any) -> Sheet:
    """Checks the numbers, and fills in those that are None."""
    known = {name: _checked(name, value) for name, value in given.items() if value is not None}
    defaults = {
        "motion_ratio": np.ones(2),
        "anti_roll": np.zeros(2),
        "unsprung": round(UNSPRUNG_SHARE * known["mass"], 1),
        "tyre": max(round(known["mass"] * GRAVITY / 4 / TYRE_SAG, -4), SOFTEST_TYRE),
        "inertia": np.zeros(2),
        "downforce": np.full(2, SOME_DOWNFORCE),
        "drag_area": 0.0,
    }
    sheet = Sheet(**defaults | known)
    _check_masses(sheet)
    if "inertia" not in known:
        radii = np.array([ROLL_GYRATION * sheet.track, PITCH_GYRATION * sheet.wheelbase])
        sheet = replace(sheet, inertia=np.round(2 * sheet.sprung_mass.sum() * radii**2, 1))
    _check_inertias(sheet)
    _check_sag(sheet)
    return sheet


def _checked(name: str, value: Any) -> Any:
    meaning, lowest, highest = _RANGES[name]
    shape = (2,) if name in _PAIRS else ()
    try:
        numbers = np.asarray(value, float).reshape(shape)
    except (TypeError, ValueError):
        raise InputError(
            f"{flag(name)} takes {'two numbers' if shape else 'a number'}, not {value!r}."
        ) from None
    for number in numbers.flat:
        if not lowest <= number <= highest and (name, number) != ("anti_roll", 0):
            raise InputError(
                f"{flag(name)} is {meaning}. It must be from {lowest:,.10g} to {highest:,.10g}, "
                f"not {number:,.10g}."
            )
    return numbers if shape else float(numbers)


def _check_masses(sheet: Sheet) -> None:
    if sheet.unsprung > (most := (1 - LIGHTEST_BODY) * sheet.corner_mass.min()):
        raise InputError(
            f"--unsprung is the mass at one corner, and {sheet.unsprung:g} kg leaves too little for the "
            f"body: the lightest corner weighs {sheet.corner_mass.min():.4g} kg. Give at most {most:.4g}."
        )
    if sheet.cg_height > sheet.track:
        raise InputError(
            f"--cg-height of {sheet.cg_height:g} m is more than the --track of {sheet.track:g} m, so the car "
            "would tip over. Give the height above the ground, and the whole track from wheel to wheel."
        )


def _check_inertias(sheet: Sheet) -> None:
    mass = 2 * sheet.sprung_mass.sum()
    for axis, inertia, span in zip(
        ("roll", "pitch"), sheet.inertia, (sheet.track, sheet.wheelbase), strict=True
    ):
        least, most = (mass * (share * span) ** 2 for share in GYRATION_RANGE)
        if not least <= inertia <= most:
            raise InputError(
                f"--inertia takes roll, then pitch, in kg·m². A body of {mass:.4g} kg and this size has "
                f"a {axis} inertia from {math.ceil(least):,} to {math.floor(most):,}, not {inertia:g}."
            )


def _check_sag(sheet: Sheet) -> None:
    for axle, sag in zip(AXLES, GRAVITY * sheet.sprung_mass / sheet.wheel_rate, strict=True):
        if sag > MOST_SPRING_SAG:
            raise InputError(
                f"The {axle} would sink {sag:.2g} m on its springs. Check that --spring is in N/m, and that "
                "--motion-ratio is damper travel over wheel travel."
            )
    if (sag := GRAVITY * sheet.corner_mass.max() / sheet.tyre) > MOST_TYRE_SAG * sheet.track:
        raise InputError(f"The car would sink {sag:.2g} m into its tyres. Check that --tyre is in N/m.")
