"""Force laws, each a function of one beam, triangle or node."""

from .fire import FireState
from .geometry import HUGE, TINY, cross, dot, norm, transposed, upwards
from .ground import HeightMap

__all__ = ["HUGE", "TINY", "FireState", "HeightMap", "cross", "dot", "norm", "transposed", "upwards"]
