"""Fixed sparse linear maps, such as "difference across each beam", applied by padded gathers.

A map is a JAX primitive whose transpose is another such map, so neither mode of differentiation ever
scatters. Results are deterministic on every back end.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from jax import Array, lax

from .kernels import linear_primitive

WIDEST = 20  # entries of a row that one stage adds up; compile time grows with it
STAGE_COST = 500  # what a further stage costs, in gathered entries


class SparseMap:
    """y[row] = sum of weight * x[column], along the last axis of x but one."""

    def __init__(self, rows: Any, columns: Any, weights: Any, shape: tuple[int, int]) -> None:
        rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
        order = np.argsort(rows, kind="stable")
        self.rows, self.columns, self.shape = rows[order], columns[order], shape
        self.weights = np.broadcast_to(np.asarray(weights, float), rows.shape)[order]
        content = self.rows.tobytes() + self.columns.tobytes() + self.weights.tobytes()
        self.digest = hashlib.sha256(repr(shape).encode() + content).hexdigest()

    @classmethod
    def sums(cls, members: Sequence[Iterable[int]], columns: int) -> SparseMap:
        """Row i adds up the entries listed in members[i]."""
        pairs = np.array([(row, m) for row, group in enumerate(members) for m in group], int).reshape(-1, 2)
        return cls(pairs[:, 0], pairs[:, 1], 1.0, (len(members), columns))

    @classmethod
    def differences(cls, pairs: np.ndarray, columns: int) -> SparseMap:
        """Row i is x[pairs[i, 1]] - x[pairs[i, 0]]."""
        count = len(pairs)
        return cls(np.repeat(np.arange(count), 2), pairs.ravel(), np.tile([-1, 1], count), (count, columns))

    @cached_property
    def transposed(self) -> SparseMap:
        result = SparseMap(self.columns, self.rows, self.weights, (self.shape[1], self.shape[0]))
        result.__dict__["transposed"] = self
        return result

    def __call__(self, x: Array) -> Array:
        return _apply_p.bind(x, matrix=self, axis=x.ndim - 2)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SparseMap) and self.digest == other.digest

    def __repr__(self) -> str:
        return f"SparseMap({self.shape}, {self.digest[:16]})"


def _pieces(degrees: np.ndarray, width: int) -> np.ndarray:
    return -(-degrees // width)


def _best_width(degrees: np.ndarray) -> int:
    """The padded width that gathers least. Longer rows are cut into pieces, which a further stage adds up."""

    def cost(width: int) -> float:
        pieces = _pieces(degrees, width)
        staged = width * pieces.sum() + STAGE_COST + len(degrees) * min(pieces.max(), WIDEST)
        return min(staged, width * len(degrees)) if pieces.max() == 1 else staged

    longest = int(degrees.max())
    return min(range(min(2, longest), min(longest, WIDEST) + 1), key=cost)


def _padded_sum(index: np.ndarray, weight: np.ndarray, axis: int, x: Array) -> Array:
    before, after = (slice(None),) * axis, (1,) * (x.ndim - axis - 1)
    terms = [
        x.at[(*before, columns)].get(mode="promise_in_bounds")
        * (w[0] if np.all(w == w[0]) else w.reshape(-1, *after))
        for columns, w in zip(index, weight, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _shape(shape: tuple[int, ...], *, matrix: SparseMap, axis: int) -> tuple[int, ...]:
    return (*shape[:axis], matrix.shape[0], *shape[axis + 1 :])


def _apply(x: Array, *, matrix: SparseMap, axis: int, kernel: Callable) -> Array:
    count, rows = matrix.shape[0], matrix.rows
    if len(rows) == 0:
        return lax.full(_shape(x.shape, matrix=matrix, axis=axis), 0, x.dtype)
    degrees = np.bincount(rows, minlength=count)
    slot, width = np.arange(len(rows)) - (np.cumsum(degrees) - degrees)[rows], _best_width(degrees)
    pieces = _pieces(degrees, width)
    last = pieces.max() == 1 and width * count <= width * pieces.sum() + STAGE_COST + count
    pieces = np.ones(count, int) if last else pieces
    place = slot % width, (np.cumsum(pieces) - pieces)[rows] + slot // width
    index, weight = np.zeros((width, pieces.sum()), np.int32), np.zeros((width, pieces.sum()), x.dtype)
    index[place], weight[place] = matrix.columns, matrix.weights
    stage = partial(_padded_sum, index, weight, axis)
    sums = kernel(stage, x)
    if last:
        return sums
    owners = np.repeat(np.arange(count), pieces)
    return _apply(
        sums,
        matrix=SparseMap(owners, np.arange(len(owners)), 1, (count, len(owners))),
        axis=axis,
        kernel=kernel,
    )


def _transpose(cotangent: Array, _: Any, *, matrix: SparseMap, axis: int) -> list[Array]:
    return [_apply_p.bind(cotangent, matrix=matrix.transposed, axis=axis)]


_apply_p = linear_primitive("sparse_map", _apply, _shape, _transpose)
