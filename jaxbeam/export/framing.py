"""Where a replay's camera looks, and how much it takes in."""

from dataclasses import dataclass

import numpy as np

# In sizes of the model.
FOLLOWED_TRAVEL = 0.5  # less is watched from a fixed place, so that heave or a short drop stays visible
LOOSE_DRIFT = 1.5  # a loose part that drifts further from the model is let go, so that the model stays large
ATTACHED_DRIFT = 50.0  # no spring stretches further: such a node is diverging
LEAST_MOVEMENT = 1e-4  # above rounding; a piece that moves less is scenery


@dataclass(frozen=True)
class Framing:
    focus: np.ndarray  # (frames, 3) m
    box: np.ndarray  # (3,) m: half the sides of a box about the focus that holds the model in every frame
    framed: np.ndarray  # (nodes,) whether each is kept in that box
    size: float  # m


def _size(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _main_piece(positions: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """Which nodes make up the largest piece that moves."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = positions.shape[1]
    _, pieces = connected_components(coo_array((np.ones(len(beams)), beams.T), (count, count)), False)
    moves = np.ptp(positions, axis=0).max(axis=1) > LEAST_MOVEMENT * _size(positions[0])
    return pieces == np.argmax(np.bincount(pieces) + count * (np.bincount(pieces, moves) > 0))


def framing(positions: np.ndarray, whole_beams: np.ndarray) -> Framing:
    """The camera follows the main piece along each axis on which all of that piece travels."""
    main = _main_piece(positions, whole_beams)
    size = _size(positions[0, main]) or _size(positions[0]) or 1.0
    moved = positions - positions[0]
    follows = np.ptp(moved[:, main], axis=0).min(axis=0) > FOLLOWED_TRAVEL * size
    track = np.where(follows, np.median(moved[:, main], axis=1), 0)
    drift = np.linalg.norm(moved - track[:, None], axis=2).max(axis=0)
    framed = drift <= size * np.where(main, ATTACHED_DRIFT, LOOSE_DRIFT)
    seen = np.concatenate([positions[0, main], (positions[:, framed] - track[:, None]).reshape(-1, 3)])
    low, high = seen.min(axis=0), seen.max(axis=0)
    return Framing(track + (low + high) / 2, np.maximum((high - low) / 2, size / 20), framed, size)
