"""What a sensor's residuals say: how they are correlated in time, and whether they are more than noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, linalg, special

from ...solvers.noise import error_size, rms, robust_sigma, spread, white_noise
from ...solvers.records import Block

_MOST_LAGS = 40
_FEWEST_FOR_A_LAG = 100  # samples; with fewer, the test can't tell a misfit from lagging noise
_FEWEST_MEMORIES = 4  # times that the lag fits into the run; what is slower is a drift
_JOLT = 4.0  # deviations; noise goes so far once in 16,000 samples
_BAND = 24  # frequencies on each side, at least, over which the periodogram is averaged
_MOST_AT_ONCE = 2**20  # entries of a Jacobian in one transform
_NEGLIGIBLE_MISFIT = 1e-3  # of the signal


@dataclass(frozen=True)
class BlockFit:
    """How well one sensor of one experiment is matched."""

    noise: float  # 1 sigma, stated or estimated apart from the misfit
    rms: float
    chi_square: float  # per sample
    model_limited: bool  # the residual is clearly more than noise


def _autocovariance(series: np.ndarray, lags: int) -> np.ndarray:
    return np.array([series[lag:] @ series[: len(series) - lag] for lag in range(lags + 1)]) / len(series)


def _lagging_deviation(residuals: np.ndarray) -> float:
    """The deviation of residuals that are white noise behind a first-order lag (Ljung-Box), or else 0.

    A misfit is smoother. A few jolts, as where a ram changes pace, have no say and don't count as noise.
    """
    count = len(residuals)
    lags = min(count // 10, 20)
    variance, next_one = _autocovariance(residuals, 1) if count >= _FEWEST_FOR_A_LAG else (0.0, 0.0)
    if variance == 0 or (1 - next_one / variance) * count < _FEWEST_MEMORIES:
        return 0.0
    fresh = residuals[1:] - next_one / variance * residuals[:-1]
    calm = np.abs(fresh) <= _JOLT * robust_sigma(fresh)
    before, after = calm * residuals[:-1], calm * residuals[1:]
    left = _autocovariance(after - before * (before @ after) / max(before @ before, 1e-300), lags)
    if not left[0] or special.chdtrc(lags - 1, count * np.sum((left[1:] / left[0]) ** 2)) <= 1e-3:
        return 0.0
    return rms(residuals[np.r_[True, calm]])


def judge(block: Block, residuals: np.ndarray, loss: str = "squares") -> BlockFit:
    """Chi-square against noise that was not taken from the misfit, so that a wrong model shows."""
    size, noise = error_size(residuals, loss), white_noise(block, residuals)
    if block.noise is None and size > 1.05 * noise:
        noise = max(noise, min(size, _lagging_deviation(residuals)))
    chi_square = (size / noise) ** 2
    # Estimated noise is itself uncertain, and few samples scatter widely.
    limit = (2.0 if block.noise else 3.0) + 5 * np.sqrt(2 / max(len(residuals), 1))
    matters = block.noise is not None or size > _NEGLIGIBLE_MISFIT * spread(block)
    return BlockFit(noise, rms(residuals), chi_square, bool(chi_square > limit and matters))


def has_structure(block: Block, residuals: np.ndarray, loss: str = "squares") -> bool:
    """Whether any of the residual is smoother than noise, though it may be too little to limit the fit."""
    chi_square = judge(replace(block, noise=None), residuals, loss).chi_square
    # On white noise, chi-square scatters by about 1.6 / sqrt(samples).
    clear = chi_square > 1.05 + 5 / np.sqrt(max(len(residuals), 1))
    return bool(clear and rms(residuals) > _NEGLIGIBLE_MISFIT * spread(block))


def _autoregression(series: np.ndarray) -> tuple[np.ndarray, float]:
    """The whitening filter of the order that Akaike's criterion picks, and the variance it leaves."""
    count = len(series)
    covariance = _autocovariance(series, min(_MOST_LAGS, count // 10))
    covariance[0] *= 1 + 1e-9
    best, least = (np.ones(1), float(covariance[0])), count * np.log(covariance[0])
    for order in range(1, len(covariance)):
        weights = linalg.solve_toeplitz(covariance[:order], covariance[1 : order + 1])
        left = float(covariance[0] - weights @ covariance[1 : order + 1])
        if left > 0 and (score := count * np.log(left) + 2 * order) < least:
            best, least = (np.concatenate([[1.0], -weights]), left), score
    return best


def _spectrum(series: np.ndarray, size: int) -> np.ndarray:
    """Power by frequency: an autoregression, raised where the periodogram shows more, as with a drift."""
    whitening, variance = _autoregression(series)
    power = variance / np.maximum(np.abs(fft.rfft(whitening, size)) ** 2, 1e-300)
    total = np.concatenate([[0.0], np.cumsum(np.abs(fft.rfft(series, size)) ** 2 / len(series) / power)])
    bins = np.arange(len(power))
    reach = np.maximum(_BAND, bins // 10)
    low, high = np.maximum(bins - reach, 0), np.minimum(bins + reach + 1, len(power))
    return power * np.maximum((total[high] - total[low]) / (high - low), 1.0)


def score_covariance(columns: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The covariance of `columns @ noise`, for noise that is correlated in time as the residuals are."""
    if len(residuals) < 20 or not residuals.any():
        return columns @ columns.T * rms(residuals) ** 2
    size = fft.next_fast_len(len(residuals) + min(len(residuals) // 4, 1000), real=True)
    power = _spectrum(residuals, size)
    covariance = np.zeros((len(columns), len(columns)))
    felt, at_once = np.flatnonzero(columns.any(1)), max(1, _MOST_AT_ONCE // size)
    for some in np.split(felt, range(at_once, len(felt), at_once)):
        filtered = fft.irfft(power * fft.rfft(columns[some], size), size)[:, : len(residuals)]
        covariance[some] = filtered @ columns.T
    return (covariance + covariance.T) / 2
