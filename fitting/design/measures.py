"""Turns a recorded signal, (times, lanes), into one number for each lane."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp

from ..experiments.resampling import sample_at


def measure(kind: str, times: np.ndarray, signal: Array) -> Array:
    match kind:
        case "rms":
            return _root(jnp.mean(signal**2, axis=0))
        case "std":
            return _root(jnp.var(signal, axis=0))
        case "mean":
            return jnp.mean(signal, axis=0)
        case "peak":
            return jnp.max(jnp.abs(signal), axis=0)
        case "max":
            return jnp.max(signal, axis=0)
        case "min":
            return jnp.min(signal, axis=0)
        case "range":
            return jnp.ptp(signal, axis=0)
        case "final":
            return signal[-1]
        case _:
            return _comfort(times, signal)


def soft_extreme(kind: str, signal: Array, softness: Array) -> Array:
    """An extreme whose slope also sees the samples near it: within `softness` standard deviations."""
    match kind:
        case "max":
            return _soft_max(signal, softness)
        case "min":
            return -_soft_max(-signal, softness)
        case "range":
            return _soft_max(signal, softness) + _soft_max(-signal, softness)
        case _:
            return _soft_max(jnp.abs(signal), softness)


def _soft_max(size: Array, softness: Array) -> Array:
    top = jnp.max(size, axis=0)
    spread = _root(jnp.var(size, axis=0))
    width = softness * spread
    shares = jnp.where(width > 0, (size - top) / jnp.where(width > 0, width, 1.0), 0.0)
    return top + width * (logsumexp(shares, axis=0) - float(np.log(len(size))))


def comfort_gain(frequencies: np.ndarray) -> np.ndarray:
    """The gain of ISO 2631-1's weighting Wk, for vertical acceleration, at frequencies in Hz."""
    s = 1j * np.asarray(frequencies, float)

    def second_order(corner: float, quality: float) -> np.ndarray:
        return s**2 + s * corner / quality + corner**2

    band = s**2 / second_order(0.4, 0.5**0.5) * 100.0**2 / second_order(100.0, 0.5**0.5)
    transition = (1 + s / 12.5) * 12.5**2 / second_order(12.5, 0.63)
    upward_step = second_order(2.37, 0.91) / second_order(3.35, 0.91)
    return np.abs(band * transition * upward_step)


def _comfort(times: np.ndarray, signal: Array) -> Array:
    """Weighted RMS from the spectrum, so that no filter has to start up, and gravity drops out."""
    even = np.linspace(times[0], times[-1], len(times))
    spectrum = jnp.fft.fft(sample_at(times, signal, even), axis=0) / len(even)
    gain = comfort_gain(np.fft.fftfreq(len(even), even[1] - even[0])).astype(signal.dtype)
    return _root(jnp.sum(gain[:, None] ** 2 * (spectrum.real**2 + spectrum.imag**2), axis=0))


def _root(square: Array) -> Array:
    """With a slope of zero at zero. NaN stays NaN."""
    return jnp.where(square == 0, 0.0, jnp.sqrt(jnp.where(square == 0, 1.0, square)))
