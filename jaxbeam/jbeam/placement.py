"""Places a node by its `nodeOffset`, `nodeMove` and `nodeRotate`, and undoes that for write-back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..formula import apply
from .rows import as_number

TRANSFORM_KEY = re.compile(r"node(Offset|Move|Rotate)([0-9]{0,2})")
Vector = tuple[float, ...]


def transform_vector(transform: Any, keys: Sequence[str] = "xyz") -> Vector | None:
    """None unless the transform has a number for every key."""
    numbers = [as_number(transform.get(key)) if isinstance(transform, dict) else None for key in keys]
    return None if None in numbers else tuple(number for number in numbers if number is not None)


def placed(position: Vector, values: Mapping[str, Any]) -> Vector:
    return _transformed(position, values, None)


def unplaced(position: Vector, values: Mapping[str, Any]) -> Vector | None:
    """The position to write so that the node lands on `position`; None if a mirrored offset jumps over it."""
    for side in (0.0, 1.0, -1.0):
        shift = np.array(_transformed((0.0, 0.0, 0.0), values, side))
        turn = np.array([_transformed(tuple(axis), values, side) for axis in np.eye(3)]) - shift
        written = tuple(float(x) for x in np.round(turn @ (np.array(position) - shift), 13))
        if np.allclose(placed(written, values), position, rtol=0, atol=1e-11):
            return written
    return None


def _transformed(position: Vector, values: Mapping[str, Any], side: float | None) -> Vector:
    stages: dict[int, dict[str, Any]] = {}
    for key, transform in values.items():
        if isinstance(transform, dict) and (match := TRANSFORM_KEY.fullmatch(key)):
            stages.setdefault(int(match[2] or 0), {})[match[1]] = transform
    if stages and side is None:
        side = apply("sign", position[0])
    for _, stage in sorted(stages.items(), reverse=True):
        if offset := transform_vector(stage.get("Offset")):
            position = _moved(position, ((side or 0.0) * offset[0], *offset[1:]))
        if move := transform_vector(stage.get("Move")):
            position = _moved(position, move)
        if angles := transform_vector(stage.get("Rotate")):
            given = (as_number(stage["Rotate"].get(key)) for key in ("px", "py", "pz"))
            position = _rotated(position, angles, tuple(0.0 if x is None else x for x in given))
    return position


def _moved(position: Vector, shift: Vector) -> Vector:
    return tuple(x + dx for x, dx in zip(position, shift, strict=True))


def _rotated(position: Vector, degrees: Vector, pivot: Vector) -> Vector:
    point = [x - centre for x, centre in zip(position, pivot, strict=True)]
    for axis in (2, 0, 1):  # Ry·Rx·Rz
        angle = apply("radians", degrees[axis])
        cos, sin = apply("cos", angle), apply("sin", angle)
        i, j = (axis + 1) % 3, (axis + 2) % 3
        point[i], point[j] = cos * point[i] - sin * point[j], sin * point[i] + cos * point[j]
    return _moved(tuple(point), pivot)
