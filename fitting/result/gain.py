"""A design's gains and limits under the uncertainty of the fit that its model came from."""

from dataclasses import dataclass
from typing import Literal

GainStatus = Literal["established", "loss", "within_uncertainty", "not_established"]


@dataclass(frozen=True)
class Gain:
    """How much better an objective is than at the start, in its unit."""

    value: float
    interval: tuple[float, float] | None  # 95%: infinite at an open end, and None if both are open
    status: GainStatus
    largest: str | None  # the fitted value that contributes most; None if none moves it
    undetermined: list[str]  # the fitted values that matter and that the data doesn't limit


@dataclass(frozen=True)
class Leeway:
    """A constraint's value in the new design."""

    interval: tuple[float, float] | None
    could_be_passed: bool
    largest: str | None
