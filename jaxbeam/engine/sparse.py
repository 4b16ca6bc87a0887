"""Sums over fixed lists of rows, by padded gathers. Nothing scatters, so results repeat on every back end."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from jax import Array, lax

WIDEST = 20  # entries of a row that one stage adds up; compile time grows with it
STAGE_COST = 500  # what a further stage costs, in gathered entries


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


def rows_of(x: Array, rows: np.ndarray) -> Array:
    """x[:, rows], for rows that are known to be in range."""
    numbers = lax.GatherDimensionNumbers((0, *range(2, x.ndim)), (1,), (1,))
    return lax.gather(x, rows[:, None], numbers, (len(x), 1, *x.shape[2:]), mode="promise_in_bounds")


def _padded_sum(index: np.ndarray, weight: np.ndarray, x: Array) -> Array:
    shape = (1, -1) + (1,) * (x.ndim - 2)
    terms = (
        lax.mul(rows_of(x, columns), w[0] if np.all(w == w[0]) else w.reshape(shape))
        for columns, w in zip(index, weight, strict=True)
    )
    return reduce(lax.add, terms)


def sum_by_row(
    x: Array, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, count: int, keep: Callable
) -> Array:
    """y[:, row] = sum of weight * x[:, column], for `count` rows. `keep` stores each stage."""
    order = np.argsort(rows, kind="stable")
    rows, degrees = rows[order], np.bincount(rows, minlength=count)
    slot, width = np.arange(len(rows)) - (np.cumsum(degrees) - degrees)[rows], _best_width(degrees)
    pieces = _pieces(degrees, width)
    last = pieces.max() == 1 and width * count <= width * pieces.sum() + STAGE_COST + count
    pieces = np.ones(count, int) if last else pieces
    place = slot % width, (np.cumsum(pieces) - pieces)[rows] + slot // width
    index, weight = np.zeros((width, pieces.sum()), np.int32), np.zeros((width, pieces.sum()), x.dtype)
    index[place], weight[place] = columns[order], weights[order]
    sums = keep(_padded_sum(index, weight, x))
    if last:
        return sums
    owners = np.repeat(np.arange(count), pieces)
    return sum_by_row(sums, owners, np.arange(len(owners)), np.ones(len(owners)), count, keep)
