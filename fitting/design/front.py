"""The trade-off between two objectives, as lanes of the same batch as the study's own design.

Lane 0 is that design. Lanes 1 and -1 each minimize one objective. Those between start as weighted sums, and
once the ends are known each keeps to its own ray, which spaces them evenly and reaches hollows in the front.
"""

import numpy as np

from .merit import Aim

_OTHER_SHARE = 1e-3  # of the other objective at an end, so that an end is not needlessly bad at it
_BLEND = 0.04  # of the front's extent
_SAME = 2e-4  # of an objective's scale


def front_weights(points: int, scales: np.ndarray) -> np.ndarray:
    shares = np.linspace(_OTHER_SHARE, 1 - _OTHER_SHARE, points)
    return np.stack([1 - shares, shares]) / scales[:, None]


def space_evenly(aim: Aim, objectives: np.ndarray, scales: np.ndarray) -> bool:
    """Aims the inner lanes between the ends, whose signed `objectives` are given. True if it changed them."""
    ends = objectives[:, [1, -1]]
    best, extent = np.diag(ends), np.diag(ends[:, ::-1]) - np.diag(ends)
    if not (extent > 10 * _SAME * scales).all():
        return False
    size = float(np.mean(extent / scales))
    shares = np.linspace(0, 1, objectives.shape[1] - 1)[1:-1]
    front_weights = np.repeat((size / extent)[:, None], len(shares), axis=1)
    levels = front_weights * best[:, None] + size * np.stack([shares, 1 - shares])
    inner = np.s_[..., 2:-1]
    if aim.front_weights[0, 2] != 0:
        before = (aim.front_weights[inner][:, :1] * ends - aim.levels[inner][:, :1]) / aim.blend[2]
        now = (front_weights[:, :1] * ends - levels[:, :1]) / (_BLEND * size)
        if np.abs(now - before).max() < 2:
            return False
    aim.weights[inner], aim.front_weights[inner] = 0, front_weights
    aim.levels[inner], aim.blend[inner] = levels, _BLEND * size
    return True


def undominated(objectives: np.ndarray, candidates: np.ndarray, scales: np.ndarray) -> list[int]:
    """The lanes among `candidates` that no other matches in both objectives, best in the first one first."""
    kept: list[int] = []
    for lane in sorted(candidates, key=lambda lane: tuple(objectives[:, lane])):
        if not kept or objectives[1, lane] < objectives[1, kept[-1]] - _SAME * scales[1]:
            kept.append(int(lane))
    return kept
