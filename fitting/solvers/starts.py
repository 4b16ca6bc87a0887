"""Where a search tries to begin. Points are scaled, (parameters, lanes)."""

import numpy as np

from .space import Space

_NEAR = 1.5  # scaled units either way
# Scaled units. For a spring or a pressure these are factors of 1.4, 2 and 4, which move a resonance
# by about its own width, and then by twice and four times that.
_RUNGS, _FEWEST_RUNGS = (-0.35, 0.35, -0.7, 0.7, -1.4, 1.4), 4
# The most telling first: a threshold that is never reached usually has to come down.
_IDLE_RUNGS = (-1.0, 1.0, -2.0, -0.5, 2.0, -0.2, 0.5, -4.0, 4.0, 0.2)


class Starts:
    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._generator = space, np.random.default_rng(seed)
        self._bounded = np.isfinite(space.lower) & np.isfinite(space.upper)
        # Offsets, delays and initial states start near their answers, and a random one would only mislead.
        self.varied = (space.logarithmic | self._bounded) & ~space.direct

    def _scattered(self, count: int) -> np.ndarray:
        return self._space.scatter(count, int(self._generator.integers(2**32)))

    def around(self, centre: np.ndarray, count: int) -> np.ndarray:
        """The centre and random points, half of them near the centre."""
        start, scattered = centre[:, None], self._scattered((count - 1) * bool(self.varied.any()))
        near = self._space.clip(start + self._generator.uniform(-_NEAR, _NEAR, scattered.shape))
        scattered[:, ::2] = near[:, ::2]
        return np.concatenate([start, np.where(self.varied[:, None], scattered, start)], -1)

    def hops(self, centre: np.ndarray, count: int) -> np.ndarray:
        """The centre, then points with a few of its coordinates drawn again."""
        order = self._generator.permutation(np.flatnonzero(self.varied))
        redrawn = self._generator.random((len(centre), count)) < 1 / len(order)
        redrawn[np.resize(order, count), range(count)] = True
        redrawn[:, 0] &= count == 1
        return np.where(redrawn & self.varied[:, None], self._scattered(count), centre[:, None])

    def ladder(self, centre: np.ndarray, most: int) -> np.ndarray:
        """Up to `most` points, on both sides of the centre along each varied value."""
        axes = np.eye(len(centre))[self.varied]
        rungs = _RUNGS[: most // max(len(axes), 1) // 2 * 2]
        if len(rungs) < _FEWEST_RUNGS or not len(axes):
            return np.zeros((len(centre), 0))
        points = centre + np.concatenate([rung * axes for rung in rungs])
        return np.unique(self._space.clip(points.T), axis=1)

    def for_idle(self, centre: np.ndarray, idle: np.ndarray, most: int) -> np.ndarray:
        """Up to `most` points that differ from the centre in its idle values: all at once, then singly."""
        space = self._space
        groups = [idle, *(np.eye(len(space), dtype=bool)[idle] if idle.sum() > 1 else ())]
        low, high = (
            np.where(self._bounded, wall, centre) for wall in (space.scaled_lower, space.scaled_upper)
        )
        moved = [centre + rung for rung in _IDLE_RUNGS]
        moved += [(1 - share) * low + share * high for share in (0.5, 0.25, 0.75)]
        points = [space.clip(np.where(group, place, centre)) for group in groups for place in moved]
        apart = {point.tobytes(): point for point in points if not np.allclose(point, centre)}
        return np.array(list(apart.values())[:most]).reshape(-1, len(space)).T
