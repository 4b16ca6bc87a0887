"""Force laws, each a function of one beam, triangle or node."""

from .bounded import FRICTION_SPLIT, BoundedParams
from .fire import FireState
from .geometry import HUGE, TINY, cross, dot, norm, transposed, upwards
from .ground import HeightMap

__all__ = [
    "FRICTION_SPLIT",
    "HUGE",
    "TINY",
    "BoundedParams",
    "FireState",
    "HeightMap",
    "cross",
    "dot",
    "norm",
    "transposed",
    "upwards",
]
