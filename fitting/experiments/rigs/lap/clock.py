"""Puts the driven parts of a log end to end on one even clock, and cuts signals on it into bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft, interpolate, ndimage

from ....telemetry import Series

RATE = 200.0  # Hz; the harmonics that a damper adds to wheel hop don't alias much at this rate
FAST_STRIDES = (6, 8, 10, 12, 16)  # samples from one row of a fast band to the next
SLOW_STRIDE = 160  # passes 0.6 Hz: what the driver does, and little of the body's bounce
_STRIDES_FIT = 480  # every stride divides it
_FADE = 0.4  # s over which signals fade at a join or a dropout, so that no filter sees a jump
_ROLL_OFF = 0.4  # of a band's edge, on each side
_LEAD = 1.0  # s of samples beyond a span, to settle the smoothing
_SPLINE = 5  # a cubic would lose 0.2% of wheel hop in a 100 Hz log
_STEEPNESS = 12  # of the smoothing, which must be flat over the compared band


class Clock:
    def __init__(self, spans: Sequence[tuple[float, float]], needed: Sequence[Series]) -> None:
        """No row is taken near the end of a span, or where one of the `needed` channels is unknown."""
        self._pieces = [np.arange(np.ceil(start * RATE), end * RATE) / RATE for start, end in spans]
        self.times = np.concatenate(self._pieces)  # s after the log's first sample
        self.size = _STRIDES_FIT * fft.next_fast_len(len(self.times) // _STRIDES_FIT + 1, real=True)
        self.known = np.logical_and.reduce([series.covers(self.times) for series in needed])
        self.known[np.cumsum([len(piece) for piece in self._pieces]) - 1] = self.known[0] = False
        half = round(_FADE * RATE / 2)
        self.fade = 1.0 * self.clear(_FADE / 2 + 0.05)
        for _ in range(2):
            self.fade = ndimage.uniform_filter1d(self.fade, half | 1)

    def clear(self, seconds: float) -> np.ndarray:
        """The samples that have none unknown within this time."""
        return ndimage.minimum_filter1d(self.known, 2 * round(seconds * RATE) + 1)

    def sampled(
        self, series: Series, rate: float, cutoff: float = 0.4 * RATE, orders: Sequence[int] = (0,)
    ) -> np.ndarray:
        """A channel of that `rate`, smoothed at `cutoff` Hz: a row for each order: 0, or 1 for its rate."""
        return np.concatenate([_sampled(series, rate, cutoff, orders, piece) for piece in self._pieces], 1)

    def spectrum(self, signals: Any, xp: Any = np) -> Any:
        """Of (..., samples) signals, in NumPy or JAX."""
        return xp.fft.rfft(signals * self.fade.astype(signals.dtype), self.size)


def _sampled(
    series: Series, rate: float, cutoff: float, orders: Sequence[int], piece: np.ndarray
) -> np.ndarray:
    first, last = np.searchsorted(series.times, [piece[0] - _LEAD, piece[-1] + _LEAD])
    rows = slice(max(first - _SPLINE, 0), last + _SPLINE + 1)
    times, values = series.times[rows], series.values[rows]
    even = np.linspace(times[0], times[-1], max(round((times[-1] - times[0]) * rate), _SPLINE) + 1)
    if len(even) != len(times) or np.abs(even - times).max() > 1e-3 / rate:
        values = interpolate.CubicSpline(times, values)(even).clip(values.min(), values.max())
    count, step = fft.next_fast_len(len(even), real=True), even[1] - even[0]
    frequencies = np.arange(count) / (2 * count * step)
    cosines = fft.dct(np.pad(values, (0, count - len(even)), "edge")) / (
        1 + (frequencies / cutoff) ** _STEEPNESS
    )
    smooth = [
        fft.idst(np.roll(-2 * np.pi * frequencies * cosines, -1)) if order else fft.idct(cosines)
        for order in orders
    ]
    places = ((piece - even[0]) / step).clip(0, len(even) - 1)
    if np.abs(places - places.round()).max() < 1e-3:
        return np.array(smooth)[:, places.round().astype(int)]
    return np.array([ndimage.map_coordinates(one, [places], order=_SPLINE, mode="nearest") for one in smooth])


@dataclass(frozen=True)
class Band:
    """A filter, and one row every `stride` samples. Its roll-off leaves white noise white in those rows."""

    clock: Clock
    stride: int
    lowest: float = 0.0  # Hz, where a high-pass sets in

    @cached_property
    def frequencies(self) -> np.ndarray:
        return np.arange(self.clock.size // self.stride + 1) * RATE / self.clock.size

    @cached_property
    def gain(self) -> np.ndarray:
        past = (self.frequencies * 2 * self.stride / RATE - 1) / _ROLL_OFF
        gain = np.cos(np.pi / 4 * (1 + past.clip(-1, 1)))
        return gain * self.frequencies**4 / (self.frequencies**4 + self.lowest**4) if self.lowest else gain

    @cached_property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.clock.clear(_FADE + self.stride / RATE)[:: self.stride])

    @property
    def times(self) -> np.ndarray:
        return self.clock.times[self.kept * self.stride]

    def cut(self, spectrum: Any) -> Any:
        return spectrum[..., : len(self.frequencies)]

    def rows(self, spectrum: Any, xp: Any = np) -> Any:
        """(..., rows), from a spectrum of the clock or its `cut`."""
        shaped = self.cut(spectrum) * (self.gain * 2 / self.stride).astype(spectrum.real.dtype)
        return xp.fft.irfft(shaped, 2 * self.clock.size // self.stride)[..., 2 * self.kept]
