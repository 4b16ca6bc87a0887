"""A run recorded frame by frame, for looking at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..physics import HeightMap


@dataclass(frozen=True)
class Post:
    """The ground under some nodes, lifted by a rig."""

    nodes: np.ndarray  # node indices
    heights: np.ndarray  # (frames,) m


@dataclass(frozen=True)
class Replay:
    """Frames in world axes with z up. A few hundred are enough, since the viewer blends between them."""

    times: np.ndarray  # (frames,) s, rising
    positions: np.ndarray  # (frames, nodes, 3) m
    beams: np.ndarray  # (beams, 2) node indices
    triangles: np.ndarray  # (triangles, 3) node indices
    node_names: Sequence[str]
    beam_force: np.ndarray  # (frames, beams) N, tension positive
    temperature: np.ndarray | None = None  # (frames, nodes) °C
    ground: bool = False  # whether there is one: the plane z = 0, plus the slope and the height map
    warnings: Sequence[str] = ()  # shown above the picture
    slope: np.ndarray | None = None  # dz/dx and dz/dy
    height_map: HeightMap | None = None
    posts: Sequence[Post] = ()
    beam_breaks: np.ndarray | None = None  # (beams,) s from which each is broken; infinite if it holds
    triangle_breaks: np.ndarray | None = None  # (triangles,) likewise

    def break_times(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the beams and of the triangles, also where none were recorded."""
        return (
            np.full(len(self.beams), np.inf) if self.beam_breaks is None else self.beam_breaks,
            np.full(len(self.triangles), np.inf) if self.triangle_breaks is None else self.triangle_breaks,
        )
