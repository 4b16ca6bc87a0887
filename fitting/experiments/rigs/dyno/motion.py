"""Displacement and velocity of a dyno's ram, from a noisy log of either.

Noise in a velocity flattens every slope fitted to it, and a fixed filter that removes it at low speed also
flattens the quick strokes. So the signal is split into octaves, and each is kept only where it stands above
the sensor's noise. A clean log passes unchanged.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ....telemetry.noise import count_size, level_spacings, local_deviation, noise_of, roughness
from ..rig import Series

_GAP = 4.0  # usual steps; nothing is smoothed or differentiated across a longer pause
_FEWEST = 32  # samples from which noise can be told from motion
_NOISE_SPAN = 128  # samples over which the noise is taken as steady
_ABOVE_NOISE = (4.0, 7.0)  # an octave fades in between these multiples of its noise power
_SPAN = 32  # samples over which the highest octave's power is averaged; it doubles with each octave
_OCTAVES = 8


def from_displacement(log: Series) -> tuple[Series, Series]:
    """Displacement and velocity at the logged times."""
    position, velocity = np.array(log.values, float), np.zeros(len(log.time))
    for rows, times, curve in _smooth_stretches(log):
        position[rows], velocity[rows] = curve(times), curve(times, 1)
    return Series(log.time, position), Series(log.time, velocity)


def from_velocity(log: Series) -> tuple[Series, Series]:
    """Displacement from the first sample, and velocity. The ram stands still in a gap."""
    travel, velocity = np.zeros(len(log.time)), np.array(log.values, float)
    for rows, times, curve in _smooth_stretches(log):
        travel[rows], velocity[rows] = np.diff(curve.antiderivative()(times), prepend=0.0), curve(times)
    return Series(log.time, np.cumsum(travel)), Series(log.time, velocity)


def _smooth_stretches(log: Series) -> Iterator[tuple[slice, np.ndarray, CubicSpline]]:
    steps = np.diff(log.time)
    if not len(steps):
        return
    edges = [0, *(np.flatnonzero(steps > _GAP * np.quantile(steps, 0.75)) + 1), len(log.time)]
    resolution = _resolution(log.values)
    for rows in map(slice, edges, edges[1:]):
        times, values = log.time[rows], log.values[rows]
        if len(times) >= _FEWEST:
            grid = np.linspace(times[0], times[-1], len(times))
            if _evenly_paced(times, values, grid):
                times = grid
            noise = noise_of(values) if times is grid else _noise_on_uneven(times, values)
            even = values if times is grid else _onto(grid, times, values, noise)
            yield rows, times, CubicSpline(grid, _without_noise(even, noise, resolution))
        elif len(times) > 1:
            yield rows, times, CubicSpline(times, values)


def _evenly_paced(times: np.ndarray, values: np.ndarray, grid: np.ndarray) -> bool:
    """Stamps that are rounded or arrive late look uneven, but the motion is then smoother without them."""
    jitter = np.abs(times - grid).max() / (grid[1] - grid[0])
    return bool(jitter < 1e-3 or (jitter < 3 and noise_of(values) <= _noise_on_uneven(times, values)))


def _noise_on_uneven(times: np.ndarray, values: np.ndarray) -> float:
    """From how far each sample lies off the cubic through its four neighbours."""
    offsets = [np.roll(times, -shift)[2:-2] - times[2:-2] for shift in (-2, -1, 1, 2)]
    weights = np.array([np.prod([b / (b - a) for b in offsets if b is not a], axis=0) for a in offsets])
    neighbours = np.array([np.roll(values, -shift)[2:-2] for shift in (-2, -1, 1, 2)])
    residuals = np.abs(values[2:-2] - (weights * neighbours).sum(0)) / np.sqrt(1 + (weights**2).sum(0))
    return float(np.quantile(residuals, 0.8) / 1.2816)


def _onto(grid: np.ndarray, times: np.ndarray, values: np.ndarray, noise: float) -> np.ndarray:
    """A spline through two noisy samples that nearly share a time swings wildly, so one is left out."""
    apart = np.diff(times, prepend=-np.inf) > (0.4 * np.median(np.diff(times)) if noise else 0)
    return CubicSpline(times[apart], values[apart])(grid)


def _resolution(values: np.ndarray) -> float:
    """The step of a sensor that counts in whole steps, or 0."""
    jumps = level_spacings(values)
    if len(jumps) < 8:
        return 0.0
    step = count_size(values)
    return step if np.mean(np.abs(jumps / step - np.round(jumps / step)) < 0.05) > 0.95 else 0.0


def _start_of(values: np.ndarray, noise: float) -> tuple[float, float]:
    """Value and second derivative by sample, from the longest opening that a polynomial fits to the noise."""
    found, width = (float(values[0]), 0.0), 8
    while width <= min(len(values), _SPAN * 2**_OCTAVES):
        curve = np.polynomial.Polynomial.fit(np.arange(width), values[:width], 5)
        left = np.sum((curve(np.arange(width)) - values[:width]) ** 2) / (width - 6)
        if left <= noise**2 * (1.1 + 3 * np.sqrt(2 / (width - 6))):
            found = float(curve(0)), float(curve.deriv(2)(0))
        width = width * 3 // 2
    return found


def _without_noise(values: np.ndarray, noise: float, resolution: float) -> np.ndarray:
    count, scatter = len(values), max(noise, resolution / np.sqrt(12))
    # A sine transform mirrors the signal through its ends. Less this cubic, it has no jump or bend there.
    (first, first_bend), (last, last_bend) = _start_of(values, scatter), _start_of(values[::-1], scatter)
    bends = [(2, first_bend)], [(2, last_bend)]
    trend = make_interp_spline([0, count - 1], [first, last], bc_type=bends)(np.arange(count))
    spectrum = fft.dst((values - trend)[1:-1], 1)
    frequency = np.arange(1, count - 1) / (count - 1)  # as a share of half the sampling rate
    kept, above, smooth = np.zeros(count - 2), np.ones(count - 2), np.r_[first, values[1:-1], last]
    # A worn track is noisier while the wiper moves. A rise under a half is only the estimate's own scatter.
    nearby = np.pad(local_deviation(roughness(values), _NOISE_SPAN), 2, "edge")
    noises = np.where(nearby > 1.5 * noise, nearby, noise)
    for octave in range(min(_OCTAVES, int(np.log2(count / 16)))):
        below = 1 / (1 + (frequency * 2 ** (octave + 1)) ** 8)
        band = fft.idst(spectrum * (above - below), 1)
        # The staircase of a slow, coarsely counted signal can put all of its power in any one octave.
        floor = np.maximum(noises**2 * np.mean((above - below) ** 2), max(resolution**2 / 36, 1e-300))
        width = _SPAN * 2**octave + 1
        power = maximum_filter1d(uniform_filter1d(band**2, width), width // 4 * 2 + 1)
        with np.errstate(over="ignore"):
            share = uniform_filter1d(np.interp(power / floor, _ABOVE_NOISE, (0.0, 1.0)), width // 4 * 2 + 1)
        kept = np.maximum(kept, share)
        smooth[1:-1] -= (1 - kept) * band
        above = below
    return smooth
