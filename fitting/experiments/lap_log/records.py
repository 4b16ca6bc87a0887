"""A lap log once it is clean. Axes are ISO 8855's: x forward, y left, z up."""

from dataclasses import dataclass

from ...result.units import Unit
from ...telemetry import Quantity, Series

TRAVELS = ("travel_FL", "travel_FR", "travel_RL", "travel_RR")  # bump is positive, and rest is zero
ROLES: dict[str, Quantity] = {
    **dict.fromkeys(TRAVELS, "length"),
    "speed": "speed",
    "longitudinal": "acceleration",  # forward
    "lateral": "acceleration",  # to the left, so that the right side goes into bump
    "vertical": "acceleration",  # up, without gravity
    "roll_rate": "angular rate",  # right side down
    "pitch_rate": "angular rate",  # nose down
    "yaw_rate": "angular rate",  # nose to the left
    "lap": "dimensionless",  # a beacon, a lap number or a lap time
}
ACCELERATIONS = ("longitudinal", "lateral", "vertical")
RATES = ("roll_rate", "pitch_rate", "yaw_rate")
NEEDED = (*TRAVELS, "speed", "longitudinal", "lateral")

Span = tuple[float, float]  # s after the log's first sample


def override(role: str, column: str = "COLUMN") -> str:
    return f'--channel "{role}={column}"'


@dataclass(frozen=True)
class Choice:
    """How to read a channel: logged(t) = gain * true(t - delay) + offset, in SI. None is worked out."""

    column: str | None = None  # "none" leaves the channel out
    gain: float | None = None
    offset: float | None = None
    delay: float | None = None  # s


@dataclass(frozen=True)
class LapChannel:
    series: Series  # the true signal, at the channel's own rate, without its bad samples
    column: str
    gain: float
    offset: float
    delay: float
    reason: str = ""  # how the sign, scale and zero are known
    logged_unit: Unit | None = None

    @property
    def rate(self) -> float:
        """Hz."""
        times, gaps = self.series.times, self.series.gaps
        return (len(times) - 1 - len(gaps)) / float(times[-1] - times[0] - (gaps[:, 1] - gaps[:, 0]).sum())


@dataclass(frozen=True)
class Lap:
    number: int  # the out-lap is 0
    start: float
    end: float
    driven: tuple[Span, ...]  # without the pits, crawling and standing
    whole: bool = True  # from the line to the line, at speed


@dataclass(frozen=True)
class LapLog:
    channels: dict[str, LapChannel]  # by role, without "lap" and those that the log lacks
    laps: tuple[Lap, ...]

    def choices(self) -> dict[str, Choice]:
        """What reads the log in the same way again."""
        return {
            role: Choice(one.column, one.gain, one.offset, one.delay) for role, one in self.channels.items()
        }
