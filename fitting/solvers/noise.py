"""A sensor's noise, judged from sample-to-sample scatter, which a smooth misfit does not touch."""

import numpy as np

from .records import Block

_MEDIAN_TO_SIGMA = 1.4826
_MOST_SAMPLES = 50_000  # for a median or a quantile; more add nothing but time


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: (len(values) // _MOST_SAMPLES) | 1]


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1)))


def spread(block: Block) -> float:
    """The size of a signal: its deviation, or its level if it never moves."""
    if not len(block.measured):
        return 1.0
    level, deviation = float(np.abs(block.measured).max()), float(np.std(block.measured))
    return deviation if deviation > 1e-12 * level else level or 1.0


def robust_sigma(residuals: np.ndarray) -> float:
    """The deviation of the bulk of the residuals, whatever the outliers do."""
    return _MEDIAN_TO_SIGMA * float(np.median(np.abs(_thinned(residuals)))) if len(residuals) else 0.0


def error_size(residuals: np.ndarray, loss: str) -> float:
    return rms(residuals) if loss == "squares" else robust_sigma(residuals)


def scatter(values: np.ndarray) -> float:
    """The deviation of the white noise in a series, from third differences with jumps and spikes left out."""
    if len(values) < 8:
        return rms(values - values.mean()) if len(values) else 0.0
    differences = np.abs(_thinned(np.diff(values, 3))) / np.sqrt(20.0)
    rough = np.quantile(differences, 0.8) / 1.2816
    # A coarsely quantized signal is mostly flat, and its steps are the noise.
    return rms(differences[differences <= 4 * rough] if rough > 0 else differences)


def passed_share(block: Block) -> float:
    """The share of white noise's deviation that the sensor's low-pass filter lets through."""
    if block.unfiltered is None or len(block.measured) < 16:
        return 1.0
    window = np.hanning(len(block.measured) - 1)
    before, after = (
        np.abs(np.fft.rfft(np.diff(x) * window)) ** 2 for x in (block.unfiltered, block.measured)
    )
    gains = np.divide(after, before, out=np.zeros_like(after), where=before > 0)
    return float(np.sqrt(np.minimum(gains, 1.0).mean())) or 1.0


def white_noise(block: Block, residuals: np.ndarray | None = None) -> float:
    """One sigma of the noise in the compared signal, as stated or else estimated."""
    if block.noise is not None:
        return block.noise * passed_share(block)
    if block.unfiltered is not None:
        estimate = scatter(block.unfiltered) * passed_share(block)
    elif residuals is None:
        estimate = scatter(block.measured)
    else:  # the residuals are free of a fast signal, the measurements of a rough simulation
        estimate = min(scatter(block.measured), scatter(residuals))
    return max(estimate, 1e-6 * spread(block))
