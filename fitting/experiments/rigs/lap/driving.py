"""What some laps of a log give the rig: the travel that drives it, and the signals to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage, optimize

from jaxbeam.errors import InputError

from ....study.schema import Sensor
from ...lap_log import TRAVELS, Lap, LapChannel, LapLog
from ..rig import Prepared, Series
from .clock import FAST_STRIDES, RATE, SLOW_STRIDE, Band, Clock

AXLES = ("front", "rear")
# By a channel's role, its sensor's name and kind.
BODY_SENSORS = {
    "vertical": ("vertical acceleration", "acceleration"),
    "pitch_rate": ("pitch rate", "gyro"),
    "roll_rate": ("roll rate", "gyro"),
}
SLOWEST_BODY_CHANNEL, SLOWEST_TRAVEL = 20.0, 50.0  # Hz; below them the damper's speed is aliased
_ROUNDING = 0.98  # of a rate that is measured from time stamps
_BODY_SAMPLES, _TRAVEL_SAMPLES = 1.55, 2.5  # that a channel needs for each row of a band
# Hz; below these, banking and load transfer outweigh the dampers.
_ABOVE_THE_DRIVER = {"vertical": 0.8, "pitch_rate": 1.0, "roll_rate": 2.0}
_GYRO_KNEE = 5.0  # Hz; a gyro is compared as an acceleration below it, and as a rate above, for even noise
_DELAYS = np.linspace(-0.04, 0.04, 9).tolist()  # s
_SMOOTHING = (40.0, 80.0)  # Hz, the range of travel's cutoff
_SHORTEST_SPAN = 3.0  # s
_FEWEST_SLOW_ROWS = 20  # about 16 s, and twice the terms of a slow balance


@dataclass(frozen=True)
class Compared:
    band: Band
    measured: np.ndarray
    response: np.ndarray | float = 1.0  # from the body's acceleration to this signal, by frequency

    def of(self, acceleration: Any, delay: Any, xp: Any = np) -> Any:
        """The signal for the spectrum of an acceleration that is logged `delay` seconds late."""
        late = xp.exp(-2j * np.pi * self.band.frequencies * delay)
        return self.band.rows(self.band.cut(acceleration) * late * self.response, xp)

    def first_gain(self, accelerations: np.ndarray) -> float:
        """The factor on the first of these spectra in a linear fit of them all, at the best delay."""

        def fit(delay: float) -> tuple[float, float]:
            terms = self.of(accelerations, delay).T
            factors = np.linalg.lstsq(terms, self.measured)[0]
            return float(np.sum((terms @ factors - self.measured) ** 2)), float(factors[0])

        rough = min(_DELAYS, key=fit)
        return fit(
            optimize.minimize_scalar(
                lambda one: fit(one)[0], bounds=(rough - 0.01, rough + 0.01), options={"xatol": 1e-4}
            ).x
        )[1]


class Driving:
    def __init__(self, log: LapLog, laps: Sequence[Lap]) -> None:
        self.log, channels = log, log.channels
        spans = _joined(sorted(span for lap in laps for span in lap.driven))
        self.laps = [lap for lap in laps if any(start < lap.end and lap.start < end for start, end in spans)]
        self.travel_rate = min(channels[role].rate for role in TRAVELS)
        seen = self.travel_rate >= _ROUNDING * SLOWEST_TRAVEL
        self.fast_roles = [
            role
            for role in BODY_SENSORS
            if seen and role in channels and channels[role].rate >= _ROUNDING * SLOWEST_BODY_CHANNEL
        ]
        needed = [*TRAVELS, "speed", "longitudinal", "lateral", *self.fast_roles]
        if not spans:
            raise InputError("the car isn't driven in these laps. Choose others.")
        self.clock = clock = Clock(spans, [channels[role].series for role in needed])
        self.slow = Band(clock, SLOW_STRIDE)
        if len(self.slow.kept) < _FEWEST_SLOW_ROWS:
            raise InputError(
                f"these laps have only {len(self.slow.kept) * SLOW_STRIDE / RATE:.0f} s of driving with all "
                f"channels logged, and need {_FEWEST_SLOW_ROWS * SLOW_STRIDE / RATE:.0f} s. Add laps."
            )
        pots = [channels[role] for role in TRAVELS]
        cutoffs, blurs = zip(*(_smoothing(one, spans) for one in pots), strict=True)
        self.blur = np.array(blurs)  # m/s, by corner
        motion = [
            clock.sampled(one.series, one.rate, at, (0, 1)) for one, at in zip(pots, cutoffs, strict=True)
        ]
        self.travel, self.travel_speed = np.stack(motion, 1)  # (corners, samples) at the damper, in bump
        self.speed, self.longitudinal, self.lateral = map(self._sampled, needed[4:7])
        # The body's own accelerations: upward, nose down and right side down.
        self.body = {
            role: self._sampled(role, order=role != "vertical") for role in BODY_SENSORS if role in channels
        }

    @cached_property
    def fast(self) -> dict[str, Compared]:
        """By role."""
        found = {}
        for role in self.fast_roles:
            per_row = max(_BODY_SAMPLES / self.log.channels[role].rate, _TRAVEL_SAMPLES / self.travel_rate)
            stride = next(
                (one for one in FAST_STRIDES if one >= _ROUNDING * per_row * RATE), FAST_STRIDES[-1]
            )
            band = Band(self.clock, stride, _ABOVE_THE_DRIVER[role])
            response = 1.0 if role == "vertical" else 1 / (2 * np.pi * (_GYRO_KNEE + 1j * band.frequencies))
            measured = band.rows(band.cut(self.clock.spectrum(self.body[role])) * response)
            found[role] = Compared(band, measured, response)
        return found

    @cached_property
    def axle_travel(self) -> np.ndarray:
        """(axles, slow rows)."""
        return self.slow.rows(self.clock.spectrum(self.travel.reshape(2, 2, -1).mean(1)))

    def prepared(self) -> Prepared:
        sensors = [Sensor(name=BODY_SENSORS[role][0], kind=BODY_SENSORS[role][1]) for role in self.fast]
        sensors += [Sensor(name=f"{axle} travel", kind="length") for axle in AXLES]
        series = [Series(one.band.times, one.measured) for one in self.fast.values()]
        series += [Series(self.slow.times, travel) for travel in self.axle_travel]
        names, roles = [one.name for one in sensors], [*self.fast, *TRAVELS[::2]]
        units = {name: self.log.channels[role].logged_unit for name, role in zip(names, roles, strict=True)}
        return Prepared(sensors, dict(zip(names, series, strict=True)), self, units)

    def _sampled(self, role: str, order: int = 0) -> np.ndarray:
        channel = self.log.channels[role]
        return self.clock.sampled(channel.series, channel.rate, orders=(int(order),))[0]


def _joined(pieces: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for start, end in pieces:
        if spans and start <= spans[-1][1] + 1 / RATE:
            start = spans.pop()[0]
        spans.append((start, end))
    return [(start, end) for start, end in spans if end - start >= _SHORTEST_SPAN]


def _smoothing(travel: LapChannel, spans: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The cutoff in Hz at which travel sinks into its noise, and the RMS error that its speed then has.

    The noise of a speed rises as f² up to the cutoff, and a wheel's true speed falls as 1/f⁴ beyond it.
    Either way, the part that is wrong has a third of the density at the cutoff, times the cutoff.
    """
    rows = slice(*np.searchsorted(travel.series.times, max(spans, key=np.ptp)))
    values, highest = travel.series.values[rows], min(0.45 * travel.rate, _SMOOTHING[1])
    if travel.rate < _ROUNDING * SLOWEST_TRAVEL or len(values) < travel.rate:
        return highest, 0.0
    frequencies, power = _density(np.diff(values), travel.rate)
    power = ndimage.uniform_filter1d(power / (2 * np.sin(np.pi * frequencies / travel.rate)) ** 2, 3)
    sunk = frequencies[np.argmax(power < 2 * np.median(power[-len(power) // 6 :]))]
    cutoff = float(min(max(sunk, _SMOOTHING[0]), highest))
    return cutoff, float(2 * np.pi * cutoff * np.sqrt(np.interp(cutoff, frequencies, power) * cutoff / 3))


def _density(values: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Welch's, over half seconds and without its end bins. Importing scipy.signal takes most of a second."""
    length = round(rate / 2)
    segments = np.lib.stride_tricks.sliding_window_view(values, length)[:: length - length // 2]
    window = np.hanning(length + 1)[:-1]
    spectra = np.fft.rfft((segments - segments.mean(1, keepdims=True)) * window)
    power = 2 * np.mean(np.abs(spectra) ** 2, 0) / (rate * window @ window)
    return np.fft.rfftfreq(length, 1 / rate)[1:-1], power[1:-1]
