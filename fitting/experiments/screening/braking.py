"""Stretches of a coast-down in which more than air and rolling loss slows the vehicle."""

import numpy as np

from ...telemetry.noise import deviation, runs_of

_BLOCKS = 40  # over which the coast's own slowing is measured
_FEWEST = 30  # samples
_MOST_SAMPLES = 4000  # a longer log is averaged down to this
_MOVING = 0.05  # of the top speed
_SPANS = 0.5, 1.0, 2.0, 4.0  # s; a stab shows over a short one, and a gentle press over a long one
_CLEAR = 6.0  # deviations
_LEAST = 0.1, 0.5  # m/s^2, and as a share of the coast's own slowing; less may be a road's undulation


def braking(times: np.ndarray, speeds: np.ndarray) -> list[tuple[float, float]]:
    """When each braking starts and ends."""
    moving = np.flatnonzero(speeds > _MOVING * max(speeds.max(initial=0.0), 0.0))
    if len(moving) < _FEWEST:
        return []
    stopped = moving[-1] < len(times) - 1
    last = float(times[-1])
    times, speeds = (_averaged(one[: moving[-1] + 1], _MOST_SAMPLES) for one in (times, speeds))
    coasting = _coasting(times, speeds)
    lost = speeds[0] - speeds - np.r_[0.0, np.cumsum(coasting[1:] * np.diff(times))]
    step, marked = np.median(np.diff(times)), np.zeros(len(times), bool)
    for width in {int(np.clip(span / step, 1, len(times) // 12)) for span in _SPANS}:
        means = [np.convolve(one, np.ones(width) / width, "valid") for one in (lost, times)]
        gained, taken = (mean[width:] - mean[:-width] for mean in means)
        excess = gained / taken
        least = np.maximum(_LEAST[0], _LEAST[1] * coasting[width : width + len(excess)])
        found = excess > np.maximum(_CLEAR * deviation(excess), least)
        marked |= np.convolve(found, np.ones(2 * width)) > 0
    spans = [span for rows in map(slice, *runs_of(marked)) for span in _ramp(times[rows], lost[rows])]
    return [(start, last if stopped and end >= times[-2] else end) for start, end in spans]


def _averaged(values: np.ndarray, most: int) -> np.ndarray:
    starts = np.arange(0, len(values), -(-len(values) // most))
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))


def _coasting(times: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """The deceleration a + b v^2 at each sample, by repeated medians, which are robust to braking."""
    when, speed = _averaged(times, _BLOCKS), _averaged(speeds, _BLOCKS)
    slowing, square = -np.diff(speed) / np.diff(when), speed[1:] * speed[:-1]
    apart = square[:, None] - square
    slopes = (slowing[:, None] - slowing) / np.where(apart == 0, np.inf, apart)
    by_air = max(float(np.median(np.median(slopes, axis=1))), 0.0)
    return np.median(slowing - by_air * square) + by_air * speeds**2


def _ramp(times: np.ndarray, lost: np.ndarray) -> list[tuple[float, float]]:
    """The ends of the one ramp that best describes the speed lost, if any stays lost."""
    corners = times[np.unique(np.linspace(0, len(times) - 1, 60).astype(int))]
    starts, ends = (corners[rows] for rows in np.triu_indices(len(corners), 1))
    times, lost = _averaged(times, 200), _averaged(lost, 200)
    shapes = np.clip((times - starts[:, None]) / (ends - starts)[:, None], 0, 1)
    shapes -= shapes.mean(1, keepdims=True)
    explained = shapes @ lost / np.maximum(np.linalg.norm(shapes, axis=1), 1e-12)
    best = int(np.argmax(explained))
    return [(float(starts[best]), float(ends[best]))] if explained[best] > 0 else []
