"""Samples that leap off a signal and straight back. A step doesn't come back, and a corner doesn't leap."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d

from ...telemetry.noise import count_size, local_deviation, runs_of

_WIDEST = 3  # samples; anything longer may be real
_FEWEST = 32  # samples from which a spike can be told from the signal
_CLEAR = 2.5  # deviations of the second difference, which makes 6 deviations of white noise
_LEAST_COUNTS = 3.5
_EDGE_CLEAR = 5.0  # times as fast as the signal nearby
_PASSES = 4  # where spikes cluster, the large ones hide the small
_IMPULSE_RESPONSE = np.array([1, -4, 6, -4, 1])  # of the fourth differences
_CLUSTER = 65, 0.1  # samples, and the share of them that are spikes
_CLUSTER_CLEAR = 3.0  # deviations from a smooth curve, in a cluster
_PENALTIES = 10.0 ** np.arange(0, 9, 1.5)  # these smooth over 6 to 110 samples


def spikes(times: np.ndarray, values: np.ndarray, smallest: float, thorough: bool = False) -> np.ndarray:
    """Marks the spikes that are over `smallest`, a share of the signal's range.

    Once a channel is known to spike, `thorough` also looks for small spikes and those that come in clusters.
    """
    marked = np.zeros(len(values), bool)
    if len(values) < _FEWEST:
        return marked
    span = np.ptp(np.quantile(values, [0.01, 0.99])) or np.ptp(values)
    counts = _LEAST_COUNTS * count_size(values)
    least = max(smallest * span, counts)
    marked[_isolated(times, values, least)] = True
    for _ in range(_PASSES):
        rows = np.flatnonzero(~marked)
        found = _leaps(times[rows], values[rows], least)
        if not found.any():
            break
        marked[rows[found]] = True
    for rows in (np.flatnonzero(~marked)[:_FEWEST], np.flatnonzero(~marked)[::-1][:_FEWEST]):
        marked[rows[:2]] = _at_edge(times[rows], values[rows], least)
    steps = np.diff(times)
    if thorough and marked.sum() > 1 and steps.max() < 2.5 * steps.min():
        marked |= _clustered(values, marked, max(smallest * span / 10, counts))
    return marked


def _at_edge(times: np.ndarray, values: np.ndarray, least: float) -> np.ndarray:
    """Whether the outer two samples are spikes. Seen from one side, they must outrun the signal by far."""
    slope = np.quantile(np.abs(np.diff(values[2:]) / np.diff(times[2:])), 0.9, method="higher")
    reach = _EDGE_CLEAR * slope * np.abs(times[:2] - times[2])
    outer, inner = leaps = values[:2] - values[2]
    settles = 0.1 * outer**2 < inner * outer < 0.9 * outer**2  # as a log that opens on a quick rise does
    return (np.abs(leaps) > np.maximum(reach, least)) & (not settles)


def _clustered(values: np.ndarray, known: np.ndarray, least: float) -> np.ndarray:
    """Where spikes are too many for a median of a few samples, they show against a robust smooth curve."""
    spare = np.arange(len(values)) % 5 == 2
    tried = (_smoothing_residuals(values, ~known & ~spare, one)[spare] for one in _PENALTIES)
    scores = np.array([np.sqrt(np.abs(residuals) + least).mean() for residuals in tried])
    penalty = _PENALTIES[scores < 1.01 * scores.min()][-1]  # a light penalty follows a cluster
    residuals = _smoothing_residuals(values, ~known, penalty)
    limit = np.maximum(_CLUSTER_CLEAR * local_deviation(residuals, 48), least)
    # A curve that cuts a corner misses many samples in a row by much the same.
    leaps = np.minimum(
        np.abs(residuals),
        np.abs(residuals - median_filter(np.where(known, 0.0, residuals), 11, mode="nearest")),
    )
    cluster = uniform_filter1d(((leaps > limit) | known).astype(float), _CLUSTER[0]) > _CLUSTER[1]
    return leaps > np.where(maximum_filter1d(cluster, 2 * _CLUSTER[0]), limit, 2 * limit)


def _smoothing_residuals(values: np.ndarray, used: np.ndarray, penalty: float) -> np.ndarray:
    """From Whittaker's smoother on third differences, reweighted so that large residuals hardly count."""
    third, count = np.array([1.0, -3.0, 3.0, -1.0]), len(values)
    bands = np.zeros((4, count))
    for lag in range(4):
        bands[lag, : count - lag] = penalty * np.convolve(np.ones(count - 3), third[lag:] * third[: 4 - lag])
    weights, values = used.astype(float), values - np.median(values)
    for _ in range(_PASSES):
        residuals = values - solveh_banded(
            np.vstack([bands[0] + weights, bands[1:]]), weights * values, lower=True
        )
        scale = np.maximum(2 * local_deviation(residuals, 48), 1e-9 * np.ptp(values))
        weights = used / (1 + (residuals / scale) ** 2)
    return residuals


def _leaps(times: np.ndarray, values: np.ndarray, least: float) -> np.ndarray:
    """Medians keep steps and corners, so the spikes are what they leave of the slope and then the level."""
    steps = np.diff(times)
    slopes, usual = np.diff(values) / steps, np.median(steps)
    bends = np.pad(np.diff(slopes) * np.minimum(steps[1:], steps[:-1]), 1, "edge")
    limit = np.maximum(_CLEAR * local_deviation(bends, 48), least)
    if not (np.abs(bends) > limit / 2).any():
        return np.zeros(len(values), bool)
    excess = (slopes - median_filter(slopes, 2 * _WIDEST + 1, mode="mirror")) * steps
    level = np.r_[0.0, np.cumsum(np.where(steps > (_WIDEST + 1.5) * usual, 0.0, excess))]
    leap = level - median_filter(level, 2 * _WIDEST + 1, mode="mirror")
    # The ringing after an impact is rough all through, however short it is.
    limit = np.maximum(limit, 2 * median_filter(np.abs(bends), 4 * _WIDEST + 3, mode="mirror"))
    marked = np.zeros(len(values), bool)
    for sign in (1, -1):
        side = sign * leap
        starts, ends = runs_of(side > limit)
        inner = (starts > 1) & (ends < len(values) - 1) & (ends - starts <= _WIDEST)
        starts, ends = starts[inner], ends[inner]
        # A short bump has flanks, while a spike is all there at once.
        top = np.maximum.reduce([side[np.minimum(starts + row, ends - 1)] for row in range(_WIDEST)])
        rise, fall = side[starts] - side[starts - 1], side[ends - 1] - side[ends]
        turn = np.minimum(sign * bends[starts - 1], sign * bends[ends])
        flank = np.minimum(np.abs(bends[starts - 2]), np.abs(bends[ends + 1]))
        abrupt = (np.minimum.reduce([rise, fall, turn]) > 0.6 * top) & (flank < 0.3 * turn)
        for row in range(_WIDEST):
            marked[np.minimum(starts + row, ends - 1)[abrupt]] = True
    return marked


def _isolated(times: np.ndarray, values: np.ndarray, least: float) -> np.ndarray:
    """The rows of single spikes, which show here even if a quick signal bends by more in each sample."""
    fourth = np.diff(values, 4)
    size = np.abs(fourth)
    limit = 6 * np.maximum(2 * local_deviation(fourth, 24), least)
    rows = np.flatnonzero(((size > limit) & (size == maximum_filter1d(size, 5)))[2:-2]) + 2
    around = rows[:, None] + np.arange(-2, 3)
    alike = np.abs(6 * fourth[around] / fourth[rows, None] - _IMPULSE_RESPONSE).max(1) < 0.5
    # A sample that was taken early or late is off by as much as the signal moves meanwhile.
    slopes = (values[rows + 4] - values[rows]) / (times[rows + 4] - times[rows])
    return rows[alike & (size[rows] > 2 * np.abs(slopes * (times[around + 2] @ _IMPULSE_RESPONSE)))] + 2
