"""What a run of the lap rig shows beyond its sensors. It is `Review.laps`."""

from dataclasses import dataclass, field

import numpy as np

from .units import Unit


@dataclass(frozen=True)
class LapTimes:
    number: int  # the out-lap is 0
    start: float  # s after the log's first sample, as in `Trace.time`
    end: float
    whole: bool = True  # from the line to the line, at speed

    def holds(self, time: np.ndarray) -> np.ndarray:
        return (self.start <= time) & (time < self.end)


@dataclass(frozen=True)
class ChosenChannel:
    """logged(t) = gain * true(t - delay) + offset, in SI."""

    column: str
    unit: str
    rate: float  # Hz
    gain: float
    offset: float
    delay: float  # s
    reason: str = ""  # how the sign, scale and zero are known


@dataclass(frozen=True)
class RideHeight:
    """An axle's rise from rest in m, from the suspension alone, at each of `LapReview.speed`."""

    measured: np.ndarray
    fitted: np.ndarray  # where the fitted downforce and the load transfer hold it
    by_downforce: np.ndarray | None = None  # where downforce alone does, if the log determines it


@dataclass(frozen=True)
class DamperCurve:
    """The model's own law, over the speeds that the run covers. Extension and tension are positive."""

    velocity: np.ndarray  # m/s, rising
    before: np.ndarray  # N, with the starting values
    after: np.ndarray


@dataclass(frozen=True)
class LapReview:
    log: str  # its file's name
    laps: tuple[LapTimes, ...]  # those of this run
    channels: dict[str, ChosenChannel]  # by role
    speed: np.ndarray = field(default_factory=lambda: np.empty(0))  # m/s, evenly sampled over the laps
    ride_heights: dict[str, RideHeight] = field(default_factory=dict)  # by axle
    damper_curves: dict[str, DamperCurve] = field(default_factory=dict)  # by axle
    time: np.ndarray = field(default_factory=lambda: np.empty(0))  # s, of each `speed`
    units: dict[str, Unit | None] = field(default_factory=dict)  # of each role's column
