"""Runs laws of one element over all elements. It knows nothing of beams; docs/engine.md explains it."""

from .choice import engine_name, prepare_engine
from .loops import Loop, Sum, at, each, shared, sums_like
from .primitive import varying_alike
from .vec import Vec

__all__ = [
    "Loop",
    "Sum",
    "Vec",
    "at",
    "each",
    "engine_name",
    "prepare_engine",
    "shared",
    "sums_like",
    "varying_alike",
]
