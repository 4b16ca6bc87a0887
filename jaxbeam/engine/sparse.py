"""Sums over fixed lists of rows, by padded gathers. Nothing scatters, so results repeat on every back end."""

from collections.abc import Callable

import numpy as np
from jax import Array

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


def _padded_sum(index: np.ndarray, weight: np.ndarray, x: Array) -> Array:
    after = (1,) * (x.ndim - 2)
    terms = [
        x.at[:, columns].get(mode="promise_in_bounds")
        * (w[0] if np.all(w == w[0]) else w.reshape(-1, *after))
        for columns, w in zip(index, weight, strict=True)
    ]
    return sum(terms[1:], terms[0])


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
