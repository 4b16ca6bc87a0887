"""What a fit, a design study or a simulation found. Numbers are SI, temperatures °C."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from pathlib import Path

    from jaxbeam.export.replay import Replay
    from jaxbeam.jbeam.write_back import WrittenModel

Interval = tuple[float, float]
Status = Literal["converged", "not_converged", "interrupted", "infeasible", "simulated"]


@dataclass(frozen=True)
class Estimate:
    """One fitted number. The interval is 95%: None where the data gives none, infinite at an open end."""

    value: float
    unit: str = ""
    interval: Interval | None = None
    status: Literal["ok", "at_bound", "not_determined", "unfinished"] = "ok"
    start: float | None = None  # None for a derived figure
    bounds: Interval | None = None
    reason: str = ""  # why the status is not "ok"
    target: str = ""  # what it sets, such as "beamDamp of 2 beams"

    def same_as(self, other: Estimate | None) -> bool:
        return other is not None and bool(np.isclose(self.value, other.value, rtol=1e-6, atol=0))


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
    axes: dict[str, tuple[np.ndarray, str]] = field(
        default_factory=dict
    )  # further x-axes, each with its unit
    left_out: tuple[np.ndarray, np.ndarray] | None = None  # times and logged values that were screened out
    rms_in_windows: float | None = None  # of the windows that a fit by multiple shooting ended in

    @property
    def explained(self) -> float | None:
        """The share of the measured variance that the fit explains; below 0 if the mean would do better."""
        known = np.empty(0) if self.measured is None else self.measured[np.isfinite(self.measured)]
        return (
            1 - self.rms**2 / float(known.var())
            if self.rms is not None and len(known) and known.var()
            else None
        )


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


@dataclass(frozen=True)
class Run:
    """One experiment's outcome."""

    role: Literal["fit", "validate"]
    rig: str
    traces: dict[str, Trace]  # by sensor name
    chi_square: float | None = None  # per sample, over all its sensors
    unknowns: dict[str, Estimate] = field(
        default_factory=dict
    )  # its own initial state, offsets, gains, delays
    review: Review | None = None  # damper speeds and splits, the replay

    @property
    def rms(self) -> dict[str, float]:
        return {name: trace.rms for name, trace in self.traces.items() if trace.rms is not None}

    @property
    def explained(self) -> dict[str, float | None]:
        return {name: self.traces[name].explained for name in self.rms}


@dataclass(frozen=True)
class Profile:
    """The best chi-square that the other parameters can reach while one is held."""

    values: np.ndarray
    rise: np.ndarray  # of chi-square above the optimum; 3.84 marks the 95% interval


@dataclass(frozen=True)
class Result:
    """Everything that result.json, the report and the terminal show."""

    status: Status
    kind: Literal["fit", "optimize", "simulate"] = "fit"
    title: str = ""
    parameters: dict[str, Estimate] = field(default_factory=dict)
    derived: dict[str, Estimate] = field(default_factory=dict)
    experiments: dict[str, Run] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # choices made for the user, such as a column or a sign
    method: str = ""
    history: list[tuple[str, float]] = field(default_factory=list)  # stage and best loss, by iteration
    correlation: np.ndarray | None = None  # in the order of `parameters`; NaN where not determined
    profiles: dict[str, Profile] = field(default_factory=dict)
    model: WrittenModel | None = field(default=None, repr=False)  # with the new values; it goes in model/
    diff: str = ""  # unified, from the user's model to the written one
    paste: str = ""  # JBeam text ready to paste
    provenance: dict[str, Any] = field(
        default_factory=dict
    )  # versions, seed, inputs (hashes), device, precision
    design: Any = None  # a design study's own findings
    extra: dict[str, Any] = field(default_factory=dict)  # further top-level entries of result.json
    folder: Path | None = None  # where it was written

    @property
    def values(self) -> dict[str, float]:
        """Each parameter's final value, by name."""
        return {name: estimate.value for name, estimate in self.parameters.items()}

    @property
    def further_figures(self) -> dict[str, Estimate]:
        """The derived figures, less those that are parameters themselves."""
        return {name: one for name, one in self.derived.items() if not one.same_as(self.parameters.get(name))}
