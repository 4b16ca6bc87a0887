"""What a clean channel looks like from sample to sample: its noise, its resolution and its runs."""

from math import comb

import numpy as np

_ORDER = 6  # of the differences that the noise is judged from
_MEDIAN_TO_SIGMA = 1.4826
_MOST_SAMPLES = 100_000  # for finding levels; more add nothing but time


def roughness(values: np.ndarray) -> np.ndarray:
    """High differences, in which a smooth signal vanishes and white noise keeps its deviation."""
    return np.diff(values, _ORDER) / np.sqrt(comb(2 * _ORDER, _ORDER))


def noise_of(values: np.ndarray) -> float:
    """The deviation of the white noise on a smooth signal, leaving out corners and spikes."""
    if len(values) <= _ORDER:
        return 0.0
    rough = np.abs(roughness(values))
    usual = rough[rough <= 3 * np.quantile(rough, 0.8)]
    return float(np.sqrt(np.mean(usual**2)))


def deviation(residuals: np.ndarray) -> float:
    """The standard deviation about zero, from the median absolute value."""
    return _MEDIAN_TO_SIGMA * float(np.median(np.abs(residuals))) if len(residuals) else 0.0


def local_deviation(residuals: np.ndarray, width: int) -> np.ndarray:
    """For each sample, `deviation` in its block of `width` samples or a neighbouring one, if greater."""
    width = min(width, len(residuals))
    blocks = np.pad(np.abs(residuals), (0, -len(residuals) % width), "reflect").reshape(-1, width)
    middle = np.pad(np.partition(blocks, width // 2)[:, width // 2], 1, "edge")
    greatest = np.maximum.reduce([middle[:-2], middle[1:-1], middle[2:]])
    return _MEDIAN_TO_SIGMA * np.repeat(greatest, width)[: len(residuals)]


def level_spacings(values: np.ndarray) -> np.ndarray:
    """The distances between neighbouring values that a channel takes."""
    return np.diff(np.unique(values[:: len(values) // _MOST_SAMPLES + 1]))


def count_size(values: np.ndarray) -> float:
    """One count of a sensor that counts in steps. It is next to nothing for one that doesn't."""
    spacings = level_spacings(values)
    return float(np.quantile(spacings, 0.1)) if len(spacings) else 0.0


def runs_of(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of marked samples starts, and where the sample after it is."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return edges[::2], edges[1::2]
