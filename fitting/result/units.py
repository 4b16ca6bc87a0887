"""The units that a result is shown in. What it stores is SI."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Unit:
    """A unit to show numbers in: SI value = shown value * scale + offset."""

    name: str
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def handy(cls, si_unit: str, values: np.ndarray) -> Unit:
        """Millimetres for suspension-sized lengths, otherwise SI."""
        return cls("mm", 1e-3) if si_unit == "m" and not np.any(np.abs(values) >= 1) else cls(si_unit)

    def from_si(self, values: np.ndarray) -> np.ndarray:
        return (np.asarray(values, float) - self.offset) / self.scale
