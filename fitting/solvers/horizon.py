"""How much of a log to fit at first, and how much of it gives usable gradients."""

import numpy as np

from .jacobians import Point
from .noise import spread
from .records import Block, LeastSquares

_GROWTH = 4.0
_FEWEST_SAMPLES = 8


def _integrated(problem: LeastSquares) -> list[Block]:
    return [block for part in problem.parts if part.integrates for block in part.blocks if len(block.times)]


def duration(problem: LeastSquares) -> float:
    """The longest time over which errors build up, in seconds."""
    return max((float(block.times.max()) for block in _integrated(problem)), default=0.0)


def _first_swings(block: Block) -> list[float]:
    """When a signal has gone through about 1/4, 1/2 and 3/2 of a cycle, after any quiet beginning."""
    centred = block.measured - block.measured.mean()
    loud = np.flatnonzero(np.abs(centred) > 0.5 * spread(block))
    turns = loud[1:][np.diff(np.sign(centred[loud])) != 0]
    if len(turns) < 4:
        return [np.inf] * 3
    onset = max(turns[0] - (turns[3] - turns[1]) // 2, 0)
    ends = onset + np.maximum(
        (turns[2] - onset) * np.array([0.2, 0.45, 1.0]), _FEWEST_SAMPLES * np.array([1, 2, 4])
    )
    return block.times[np.minimum(ends.astype(int), len(block.times) - 1)].tolist()


def growing_horizons(problem: LeastSquares) -> list[float]:
    """Rising horizons short of the whole log. Over the first, a wrong frequency can't yet slip a cycle."""
    whole = duration(problem)
    horizons = min(map(_first_swings, _integrated(problem)), key=max, default=[np.inf])
    while 0 < horizons[-1] < whole:
        horizons.append(horizons[-1] * _GROWTH)
    return [horizon for horizon in horizons if 0 < horizon < whole / 2]


def _blow_up(block: Block, columns: np.ndarray) -> float | None:
    """A drift's sensitivity grows as t² at most, and an oscillation's as t. Faster than t³ is no trend."""
    size = np.zeros(len(block.times))
    for column in columns:
        np.maximum(size, np.nan_to_num(np.abs(column), nan=np.inf, posinf=np.inf), out=size)
    envelope = np.maximum.accumulate(size) / spread(block)
    quarter, half, end = envelope[[len(size) // 4, len(size) // 2, -1]]
    if np.isinf(end) or (end > 20 and end > 10 * half and half > max(0.1, 2 * quarter)):
        return float(
            block.times[np.argmax(envelope > min(end / 10, max(10.0, 3 * envelope[len(size) // 16])))]
        )
    return None


def useful_horizon(problem: LeastSquares, point: Point) -> float | None:
    """The time after which the Jacobian blows up, or None if it never does."""
    blocks = [(part, block) for part in problem.parts for block in part.blocks]
    times = [
        _blow_up(block, rows.T[~problem.space.direct])
        for (part, block), rows in zip(blocks, problem.split(point.columns.T), strict=True)
        if part.integrates and len(block.times)
    ]
    return min((time for time in times if time is not None), default=None)
