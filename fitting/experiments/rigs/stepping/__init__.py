"""The rigs that step a whole model through time: `free` and `shaker`."""

from .rig import build_scenarios, build_stepping

__all__ = ["build_scenarios", "build_stepping"]
