"""Looks past the nearest minimum, where a run is too dear to descend from many starts."""

import numpy as np

from .space import Space

# Scaled units. For a spring or a pressure these are factors of 1.4, 2 and 4, which move a resonance
# by about its own width, and then by twice and four times that.
_RUNGS = (-0.35, 0.35, -0.7, 0.7, -1.4, 1.4)
_FEWEST_RUNGS = 4


def ladder(space: Space, centre: np.ndarray, roaming: np.ndarray, most: int) -> np.ndarray:
    """Scaled points, (parameters, lanes), on both sides along each roaming value: `most` or fewer."""
    axes = np.eye(len(space))[roaming]
    rungs = _RUNGS[: most // max(len(axes), 1) // 2 * 2]
    if len(rungs) < _FEWEST_RUNGS or not len(axes):
        return np.zeros((len(space), 0))
    points = centre + np.concatenate([rung * axes for rung in rungs])
    return np.unique(space.clip(points.T), axis=1)
