"""Force laws. Scalars are (rows, lanes) and vectors (3, rows, lanes); a lane axis of 1 broadcasts."""

from .fire import FireState
from .geometry import HUGE, TINY, cross, dot, norm, transposed, upwards
from .ground import HeightMap

__all__ = ["HUGE", "TINY", "FireState", "HeightMap", "cross", "dot", "norm", "transposed", "upwards"]
