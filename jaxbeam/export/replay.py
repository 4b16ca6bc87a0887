"""A run recorded frame by frame, for looking at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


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
    ground: bool = False  # whether the plane z = 0 is solid
    warnings: Sequence[str] = ()  # shown above the picture
