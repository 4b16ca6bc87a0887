"""Dyno runs that hold a few steady speeds, as a triangle wave does.

Such a run measures one force at each speed. Its other samples lie in the turns, where the speed is an
artefact of differentiating a corner, and they must not count as information on the curve between the speeds.
"""

import numpy as np

_WIDTH = 0.14  # of one speed's band, in the logarithm; a sine spends a third of its time in its widest
_STANDSTILL = 0.03  # of the top speed
_STEADY_SHARE = 0.8  # of the moving samples; a sine has 60% in as many bands as are allowed
_MOST_SPEEDS = 8
_FEWEST_SAMPLES = 10  # at one speed; fewer are the points of a table
_FOLLOWS_SPEED = 0.3  # a column's scatter between samples of like speed, over its size


def steady_speeds(rate: np.ndarray) -> np.ndarray:
    """The signed speeds that a run holds, with 0 if it pauses. Empty if it sweeps through its speeds."""
    top = np.quantile(np.abs(rate), 0.98) if len(rate) else 0.0
    left = np.sort(rate[np.abs(rate) > _STANDSTILL * top])
    moving, speeds = len(left), list[float]()
    while len(left) and len(speeds) < _MOST_SPEEDS:
        counts = np.searchsorted(left, left * np.exp(_WIDTH * np.sign(left)), "right") - np.arange(len(left))
        first = int(np.argmax(counts))
        if counts[first] < max(_FEWEST_SAMPLES, (1 - _STEADY_SHARE) / _MOST_SPEEDS * moving):
            break
        speeds.append(float(np.median(left[first : first + counts[first]])))
        left = left[np.abs(left / speeds[-1] - 1) > _WIDTH / 2]
        if len(left) < (1 - _STEADY_SHARE) * moving and not _holds_another(left, speeds):
            pauses = len(rate) - moving > max(_FEWEST_SAMPLES, 0.05 * len(rate))
            return np.sort([*speeds, *([0.0] if pauses else [])])
    return np.empty(0)


def _holds_another(left: np.ndarray, speeds: list[float]) -> bool:
    """Whether the samples left are mostly a further speed, as a quick one is, and not the turns."""
    if len(left) < 2 * _FEWEST_SAMPLES:
        return False
    middle = np.quantile(left, [0.25, 0.75], method="nearest")
    apart = [speed for speed in middle if np.abs(np.array(speeds) / speed - 1).min() > 2 * _WIDTH]
    return any(np.mean(np.abs(left / speed - 1) < _WIDTH / 2) > 0.35 for speed in apart)


def _nearest(rate: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    return np.searchsorted((speeds[1:] + speeds[:-1]) / 2, rate)


def as_driven(rate: np.ndarray) -> np.ndarray:
    """The rate with each sample at its steady speed, if the run has such."""
    speeds = steady_speeds(rate)
    return speeds[_nearest(rate, speeds)] if len(speeds) else rate


def flatten(jacobian: np.ndarray, rate: np.ndarray, speeds: np.ndarray) -> None:
    """Gives each column that follows the speed alone one entry for each steady speed, in place."""
    nearest = _nearest(rate, speeds)
    # Samples of one exact speed would keep their order in time, in which any column is smooth.
    order = np.random.default_rng(0).permutation(len(rate))
    order = order[np.argsort(rate[order], kind="stable")]
    scatter = np.linalg.norm(np.diff(jacobian[order], axis=0), axis=0)
    by_speed = scatter <= _FOLLOWS_SPEED * np.linalg.norm(jacobian, axis=0)
    for index, speed in enumerate(speeds):
        if len(rows := np.flatnonzero(nearest == index)):
            typical = jacobian[rows[np.argmin(np.abs(rate[rows] - speed))], by_speed]
            jacobian[np.ix_(rows, by_speed)] = typical


def few_speeds(speeds: list[float]) -> str:
    """Why values that trade off exactly do so, if there are steady speeds."""
    listed = ", ".join(dict.fromkeys(f"{abs(speed):.2g}" for speed in sorted(speeds, key=abs)))
    return (
        listed
        and f"the damper runs only at {listed} m/s, which many curves fit alike. Add runs at more speeds"
    )
