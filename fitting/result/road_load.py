"""Road-load coefficients in the units that test reports use."""

from collections.abc import Mapping
from dataclasses import replace

from .records import Estimate

_KMH = 3.6  # in 1 m/s
_TRADE_UNITS = {"f0": ("N", 1.0), "f1": ("N/(km/h)", 1 / _KMH), "f2": ("N/(km/h)^2", 1 / _KMH**2)}


def in_trade_units(derived: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Empty unless the figures are a coast-down's."""
    return {
        name: replace(
            one,
            value=factor * one.value,
            unit=unit,
            interval=one.interval and (factor * one.interval[0], factor * one.interval[1]),
        )
        for key, (unit, factor) in _TRADE_UNITS.items()
        for name, one in derived.items()
        if name.partition(" ")[0] == key
    }
