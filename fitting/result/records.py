"""The parts of a result: its fitted numbers, and each experiment with its sensors."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .laps import LapReview, LapTimes
from .units import Unit

if TYPE_CHECKING:
    from jaxbeam.export import Replay

Interval = tuple[float, float]
ParameterStatus = Literal["ok", "at_bound", "not_determined", "unfinished", "unchecked"]
# The reason of a design value that is not determined, yet no fault: of a structure's beams, some never yield.
SPARE = "only other rows of its parameter matter"


@dataclass(frozen=True)
class Estimate:
    """One fitted number. The interval is 95%: None where the data gives none, infinite at an open end."""

    value: float
    unit: str = ""
    interval: Interval | None = None
    status: ParameterStatus = "ok"
    start: float | None = None  # None for a derived figure
    bounds: Interval | None = None
    reason: str = ""  # why the status is not "ok"
    target: str = ""  # what it sets, such as "beamDamp of 2 beams"
    setting: str = ""  # the name of the measured setting that `value` counts, from 1
    start_setting: str = ""

    def same_as(self, other: Estimate | None) -> bool:
        return other is not None and bool(np.isclose(self.value, other.value, rtol=1e-6, atol=0))

    def as_json(self) -> dict[str, Any]:
        always = ("value", "unit", "interval", "status")
        return {key: value for key, value in asdict(self).items() if key in always or value not in (None, "")}


@dataclass(frozen=True)
class Trace:
    """One sensor in one run. Every array is (samples,), after the sensor's gain, offset, delay and filter."""

    unit: str
    time: np.ndarray  # s after the log's first sample
    after: np.ndarray  # simulated with the final values
    before: np.ndarray | None = None  # simulated with the starting values
    measured: np.ndarray | None = None  # None if only recorded; NaN where a sample is masked
    rms: float | None = None  # of measured - after
    rms_before: float | None = None
    noise: float | None = None  # 1 sigma, stated or estimated
    chi_square: float | None = None  # per sample
    axes: dict[str, tuple[np.ndarray, str]] = field(default_factory=dict)  # further x-axes, with units
    left_out: tuple[np.ndarray, np.ndarray] | None = None  # times and logged values that were screened out
    rms_in_windows: float | None = None  # of the windows that a fit by multiple shooting ended in
    logged_unit: Unit | None = None  # of the log's column

    @property
    def shown_unit(self) -> Unit:
        values = self.after if self.measured is None else self.measured
        return self.logged_unit or Unit.handy(self.unit, values)

    @property
    def explained(self) -> float | None:
        """The share of the measured variance that the fit explains; below 0 if the mean would do better."""
        known = np.empty(0) if self.measured is None else self.measured[np.isfinite(self.measured)]
        variance = float(known.var()) if len(known) else 0.0
        return 1 - self.rms**2 / variance if self.rms is not None and variance else None

    def during(self, lap: LapTimes) -> Trace:
        inside = lap.holds(self.time)
        if self.measured is None:
            return Trace(self.unit, self.time[inside], self.after[inside])
        after, measured = self.after[inside], self.measured[inside]
        errors = (measured - after)[np.isfinite(measured)]
        rms = float(np.sqrt(np.mean(errors**2))) if len(errors) else None
        return Trace(
            self.unit, self.time[inside], after, measured=measured, rms=rms, logged_unit=self.logged_unit
        )

    def __repr__(self) -> str:
        return f"Trace({len(self.time)} samples in {self.unit}, rms={self.rms})"


@dataclass(frozen=True)
class Review:
    """What a rig has to say about one set of values."""

    warnings: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # why a parameter has no effect, by its name
    damper_speeds: dict[str, np.ndarray] = field(default_factory=dict)  # m/s, extension positive
    damper_splits: dict[str, tuple[float, float]] = field(default_factory=dict)  # bump, rebound
    replay: Replay | None = None
    # What to plot each sensor against: by label, the values at `Rig.times` and their unit.
    axes: dict[str, dict[str, tuple[np.ndarray, str]]] = field(default_factory=dict)
    laps: LapReview | None = None


@dataclass(frozen=True)
class Run:
    """One experiment's outcome."""

    role: Literal["fit", "validate"]
    rig: str
    traces: dict[str, Trace]  # by sensor name
    chi_square: float | None = None  # per sample, over all its sensors
    unknowns: dict[str, Estimate] = field(default_factory=dict)  # its initial state, offsets, gains, delays
    review: Review | None = field(default=None, repr=False)  # damper speeds and splits, the replay

    @property
    def laps(self) -> LapReview | None:
        return self.review.laps if self.review else None

    def during(self, lap: LapTimes) -> Run:
        return replace(
            self, chi_square=None, traces={name: one.during(lap) for name, one in self.traces.items()}
        )

    @property
    def rms(self) -> dict[str, float]:
        return {name: trace.rms for name, trace in self.traces.items() if trace.rms is not None}

    @property
    def explained(self) -> dict[str, float | None]:
        return {name: self.traces[name].explained for name in self.rms}

    @property
    def rms_before(self) -> dict[str, float | None]:
        return {name: self.traces[name].rms_before for name in self.rms}

    @property
    def rms_in_windows(self) -> dict[str, float]:
        return {name: rms for name in self.rms if (rms := self.traces[name].rms_in_windows) is not None}

    @property
    def noise(self) -> dict[str, float | None]:
        return {name: self.traces[name].noise for name in self.rms}

    @property
    def samples(self) -> dict[str, int]:
        return {name: len(self.traces[name].time) for name in self.rms}

    def as_json(self) -> dict[str, Any]:
        windows = ["rms_in_windows"] if self.rms_in_windows else []
        keys = ["role", "rms", *windows, "chi_square", "explained", "rms_before", "noise", "samples"]
        entries = {key: getattr(self, key) for key in (*keys, "unknowns")}
        if self.laps:
            laps = [asdict(lap) | {"explained": self.during(lap).explained} for lap in self.laps.laps]
            entries |= {"log": self.laps.log, "channels": self.laps.channels, "laps": laps}
        return entries


@dataclass(frozen=True)
class Profile:
    """The best chi-square that the other parameters can reach while one is held."""

    values: np.ndarray
    rise: np.ndarray  # of chi-square above the optimum; 3.84 marks the 95% interval
