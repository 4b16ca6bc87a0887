"""Fixed sparse linear maps, such as "difference across each beam", applied by padded gathers.

A map is a JAX primitive whose transpose is another such map, so neither mode of differentiation ever
scatters. Results are deterministic on every back end.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

WIDEST_UNROLLED = 24  # wider rows are summed by a reduction, to keep compile time flat
SMALLEST_KERNEL = 64  # entries; smaller maps are better fused with their neighbours
STAGE_COST = 400  # what a further stage costs, in gathered rows


class SparseMap:
    """y[row] = sum of weight * x[column], along the first axis of x."""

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
        return _apply_p.bind(x, matrix=self)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SparseMap) and self.digest == other.digest

    def __repr__(self) -> str:
        return f"SparseMap({self.shape}, {self.digest[:16]})"


def _take(x: Array, index: np.ndarray) -> Array:
    return x.at[index].get(mode="promise_in_bounds")


def _best_width(degrees: np.ndarray) -> int:
    """The padding that gathers fewest rows, when what overflows it goes to a further stage."""

    def cost(width: int) -> float:
        overflow = np.maximum(degrees - width, 0).sum()
        return len(degrees) * width + (STAGE_COST + len(degrees) + 1.5 * overflow if overflow else 0)

    # Each stage either finishes some rows or leaves them out, so that the stages come to an end.
    widths = range(int(degrees.min()), min(int(degrees.max()), WIDEST_UNROLLED) + 1)
    return min(widths, key=cost, default=int(degrees.max()))


def _padded_sum(matrix: SparseMap, x: Array) -> Array:
    """Applies the map to a 2-D array. The few rows with very many entries get stages of their own."""
    count = matrix.shape[0]
    if len(matrix.rows) == 0:
        return lax.full((count, x.shape[1]), 0, x.dtype)
    degrees = np.bincount(matrix.rows, minlength=count)
    slot = np.arange(len(matrix.rows)) - (np.cumsum(degrees) - degrees)[matrix.rows]
    width = _best_width(degrees)
    fits = slot < width
    index, weight = np.zeros((width, count), np.int32), np.zeros((width, count, 1), x.dtype)
    index[slot[fits], matrix.rows[fits]] = matrix.columns[fits]
    weight[slot[fits], matrix.rows[fits], 0] = matrix.weights[fits]
    if width > WIDEST_UNROLLED:
        return (_take(x, index) * weight).sum(axis=0)
    terms = [_take(x, i) * (w[0, 0] if np.all(w == w[0]) else w) for i, w in zip(index, weight, strict=True)]
    if not fits.all():
        crowded, rows = np.unique(matrix.rows[~fits], return_inverse=True)
        rest = SparseMap(rows, matrix.columns[~fits], matrix.weights[~fits], (len(crowded), len(x)))
        place = np.maximum(np.cumsum(degrees > width) - 1, 0).astype(np.int32)
        terms.append(_take(_kernel(rest, x), place) * (degrees > width)[:, None].astype(x.dtype))
    return sum(terms[1:], terms[0])


def _kernel(matrix: SparseMap, x: Array) -> Array:
    if len(matrix.rows) < SMALLEST_KERNEL:
        return _padded_sum(matrix, x)

    def apart(x: Array) -> Array:
        # Otherwise XLA's CPU back end copies the force law into every gather that reads its result.
        return set_xla_metadata(jax.jit(partial(_padded_sum, matrix))(x), inlineable="false")

    return lax.platform_dependent(x, cpu=apart, default=partial(_padded_sum, matrix))


def _apply(x: Array, *, matrix: SparseMap) -> Array:
    flat = x.reshape(len(x), int(np.prod(x.shape[1:])))
    return _kernel(matrix, flat).reshape(matrix.shape[0], *x.shape[1:])


def _batch(arguments: Sequence[Array], axes: Sequence[int], *, matrix: SparseMap) -> tuple[Array, int]:
    x = jax.numpy.moveaxis(arguments[0], axes[0], -1)
    return matrix(x), x.ndim - 1


_apply_p = Primitive("sparse_map")
_apply_p.def_impl(jax.jit(_apply, static_argnames="matrix"))
_apply_p.def_abstract_eval(lambda x, *, matrix: x.update(shape=(matrix.shape[0], *x.shape[1:])))
ad.deflinear2(_apply_p, lambda cotangent, _, *, matrix: [matrix.transposed(cotangent)])
batching.primitive_batchers[_apply_p] = _batch
mlir.register_lowering(_apply_p, mlir.lower_fun(_apply, multiple_results=False))
