"""What a design study found, beyond its parameters. It is `Result.design`, and part of result.json."""

from dataclasses import dataclass, field
from typing import Literal

from .gain import Gain, Leeway


@dataclass(frozen=True)
class Change:
    start: float
    value: float


@dataclass(frozen=True)
class Outcome:
    """One objective or constraint, for the rounded design."""

    value: float
    start: float
    sharp: float  # with the sharp laws
    unit: str
    experiments: dict[str, Change]  # those it was optimized on
    unseen: dict[str, Change]  # those it was not
    slopes_at_start: dict[str, float]  # its derivative by each parameter's value
    slopes: dict[str, float]


@dataclass(frozen=True)
class ObjectiveOutcome(Outcome):
    goal: Literal["min", "max"]
    weight: float
    gain: Gain | None = None  # if the model is from a fit


@dataclass(frozen=True)
class ConstraintOutcome(Outcome):
    min: float | None
    max: float | None
    status: Literal["active", "inactive", "violated"]
    broken_at_start: bool = False
    leeway: Leeway | None = None  # if the model is from a fit


@dataclass(frozen=True)
class TargetOutcome:
    value: float
    start: float
    wanted: float
    tolerance: float
    unit: str
    status: Literal["met", "missed"]
    conflicts: list[str] = field(default_factory=list)  # the targets and constraints that keep it missed
    reason: str = ""  # why it is missed


@dataclass(frozen=True)
class ComparedSetting:
    """The best design that was found with one measured setting."""

    setting: str
    status: Literal["feasible", "infeasible", "unstable"]
    objectives: dict[str, float]
    constraints: dict[str, float]  # with the targets


@dataclass(frozen=True)
class ChosenSetting:
    setting: str
    start: str
    curve: dict[str, float]  # by JBeam key, as the dyno measured it
    start_curve: dict[str, float]
    compared: list[ComparedSetting]


@dataclass(frozen=True)
class Point:
    """One design on the front."""

    objectives: dict[str, float]
    parameters: dict[str, float]
    settings: dict[str, str] = field(default_factory=dict)  # for the parameters that choose one


@dataclass(frozen=True)
class Findings:
    objectives: dict[str, ObjectiveOutcome]
    constraints: dict[str, ConstraintOutcome]
    front: list[Point] = field(default_factory=list)  # counted from 1
    point: int | None = None  # the one that was written, if not the study's own design
    study_hash: str = ""  # says which study a stored front belongs to
    targets: dict[str, TargetOutcome] = field(default_factory=dict)
    clicks: dict[str, ChosenSetting] = field(default_factory=dict)  # by parameter
    fit: str | None = None  # the result.json whose uncertainty the gains carry
