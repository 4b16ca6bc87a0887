"""The ground and the posts of a replay, cut down to what the camera sees."""

from typing import Any

import numpy as np

from ..physics import HeightMap
from .replay import Post


def seen_part(grid: HeightMap, path: np.ndarray, radius: float, most: int) -> dict[str, Any]:
    """The part of a height map within `radius` of the x and y in `path`, thinned to about `most` heights."""
    heights, corner, axes = (np.asarray(part, float) for part in (grid.heights, grid.corner, grid.axes))
    places, margin = (path - corner) @ axes.T, radius * np.linalg.norm(axes, axis=1)
    end = np.array(heights.shape) - 1
    first = np.clip(np.floor(places.min(axis=0) - margin), 0, end).astype(int)
    last = np.clip(np.ceil(places.max(axis=0) + margin), 0, end).astype(int)
    counts = last - first + 1
    stride = int(np.ceil((counts.prod() / most) ** (1 / max((counts > 1).sum(), 1))))
    heights = heights[first[0] : last[0] + 1 : stride, first[1] : last[1] + 1 : stride]
    rises = [np.abs(np.diff(heights, axis=axis)).max(initial=0) for axis in (0, 1)]
    return {
        "heights": heights,
        "shape": heights.shape,
        # A point's place in the grid is axes · (x, y) + origin.
        "axes": (axes / stride).tolist(),
        "origin": (-(axes @ corner + first) / stride).tolist(),
        "steepest": float((rises * np.linalg.norm(axes, axis=1)).max() / stride),
    }


def post_tops(post: Post, positions: np.ndarray) -> np.ndarray:
    """(frames, 3): the middle of its plate, which stays under its nodes, above the ground around it."""
    return np.c_[positions[:, post.nodes, :2].mean(axis=1), post.heights[: len(positions)]]
