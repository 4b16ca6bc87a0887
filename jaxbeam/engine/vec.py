"""A vector as three numbers, so that a law is scalar arithmetic throughout."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..records import record


@record
class Vec:
    x: Any
    y: Any
    z: Any

    __array_ufunc__ = None  # makes a NumPy number on the left defer to the operators below

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y, self.z))

    def __getitem__(self, axis: int) -> Any:
        return (self.x, self.y, self.z)[axis]

    def __add__(self, other: Vec) -> Vec:
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec) -> Vec:
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> Vec:
        return Vec(-self.x, -self.y, -self.z)

    def __mul__(self, factor: Any) -> Vec:
        return Vec(self.x * factor, self.y * factor, self.z * factor)

    __rmul__ = __mul__

    def __matmul__(self, other: Vec) -> Any:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def __truediv__(self, divisor: Any) -> Vec:
        return self * (1 / divisor)
