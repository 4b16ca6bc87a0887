"""Reads a simulated signal at the logged times, and filters it as the data is filtered."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

# Periods of the cutoff after which the filter has forgotten an edge or a gap, to 1 part in 500,000.
_MEMORY = 3.0


def sample_at(grid: np.ndarray, signal: Array, times: np.ndarray, delay: Array | float = 0.0) -> Array:
    """`signal`, (grid, lanes), at `times - delay`, as (times, lanes). It is held beyond the grid's ends.

    Cubic, so that a fitted delay has a smooth gradient and an uneven log loses no amplitude.
    """
    if len(grid) == 1:
        return jnp.broadcast_to(signal, (len(times), signal.shape[1]))
    if isinstance(delay, int | float):
        index, share = _locate(np, grid, times - delay)
        if np.abs(share - np.round(share)).max(initial=0.0) < 1e-6:
            return signal[index + np.round(share).astype(int)]
        index, share = index[:, None], share[:, None].astype(signal.dtype)
    else:
        index, share = _locate(
            jnp, jnp.asarray(grid, signal.dtype), times[:, None].astype(signal.dtype) - delay
        )
    widths = np.diff(grid)[:, None].astype(signal.dtype)
    chords = jnp.diff(signal, axis=0) / widths
    inner = (chords[:-1] * widths[1:] + chords[1:] * widths[:-1]) / (widths[1:] + widths[:-1])
    slopes = jnp.concatenate([chords[:1], inner, chords[-1:]])
    start, width, chord, leaving, arriving = (
        jnp.take_along_axis(jnp.asarray(table), index, axis=0)
        for table in (signal, widths, chords, slopes, slopes[1:])
    )
    return start + width * hermite(share, chord, leaving, arriving)


def hermite(share: Any, chord: Array, leaving: Array, arriving: Array) -> Array:
    """The rise of a cubic by `share` of a unit interval, from its whole rise and its slopes at both ends."""
    return share * (chord + (1 - share) * ((1 - share) * (leaving - chord) + share * (chord - arriving)))


def lowpass(times: np.ndarray, cutoff: float) -> Callable[[Any], Any]:
    """A zero-phase filter for (times, lanes) arrays of NumPy or JAX, with gain 1 / (1 + (f / cutoff)^4).

    That is a second-order Butterworth run forwards and backwards. The times may be uneven and have gaps.
    """
    if len(times) < 3:
        return lambda signal: signal
    steps = np.diff(times)
    step = float(np.median(steps))
    clock = np.concatenate([[0.0], np.cumsum(np.minimum(steps, max(_MEMORY / cutoff, step)))])
    count = min(round(clock[-1] / step) + 1, 4 * len(times))
    grid = np.linspace(0.0, clock[-1], count)
    pad = min(int(np.ceil(_MEMORY / cutoff / grid[1])), count - 1)
    length = 1 << (count + 2 * pad - 1).bit_length()
    gain = 1 / (1 + (np.fft.rfftfreq(length, grid[1])[:, None] / cutoff) ** 4)
    ramp = np.linspace(0.0, 1.0, count)[:, None]
    onto_grid, onto_times = _linear(clock, grid), _linear(grid, clock)

    def apply(signal: Any) -> Any:
        xp: ModuleType = np if isinstance(signal, np.ndarray) else jnp
        even = onto_grid(signal)
        trend = even[0] + (even[-1] - even[0]) * ramp.astype(signal.dtype)
        rest = even - trend  # zero at both ends, so mirroring it through them leaves no jump and no kink
        padded = xp.concatenate([-rest[1 : pad + 1][::-1], rest, -rest[-pad - 1 : -1][::-1]])
        spectrum = xp.fft.rfft(padded, length, axis=0) * gain.astype(signal.dtype)
        return onto_times(xp.fft.irfft(spectrum, length, axis=0)[pad : pad + count] + trend)

    return apply


def _locate(xp: ModuleType, grid: Any, times: Any) -> tuple[Any, Any]:
    """The interval that each time lies in, and how far along it, from 0 to 1."""
    index = xp.clip(xp.searchsorted(grid, times, side="right") - 1, 0, len(grid) - 2)
    share = (times - grid[index]) / (grid[index + 1] - grid[index])
    return index, xp.where(share < 0, 0, xp.where(share > 1, 1, share))


def _linear(grid: np.ndarray, times: np.ndarray) -> Callable[[Any], Any]:
    if len(grid) == len(times) and np.abs(grid - times).max() < 1e-6 * (grid[1] - grid[0]):
        return lambda signal: signal
    index, share = _locate(np, grid, times)
    return lambda signal: (
        signal[index] + share[:, None].astype(signal.dtype) * (signal[index + 1] - signal[index])
    )
