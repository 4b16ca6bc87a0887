"""How callers describe loops: what each element's law reads, and where its results are added.

An array is (rows, lanes) for one number in each row, or (3, rows, lanes) for a `Vec`. Lanes may be 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import InputError
from .call import Call, Column, Operand, Sweep, Table, with_batch_axis
from .law import flat_law
from .primitive import run, varying_alike
from .vec import Vec


class Sum:
    """A result to be, of this shape plus lanes. It starts at zero, and every write adds to it."""

    def __init__(self, *core: int) -> None:
        self.shape = (*core, 1)


def sums_like(tree: Any) -> Any:
    return jax.tree.map(lambda array: Sum(*array.shape[:-1]), tree)


@dataclass(frozen=True, eq=False)
class Entry:
    """One number for each element; see `Column`."""

    array: Any
    offset: int
    extent: int
    rows: Any


@dataclass(frozen=True)
class Loop:
    """`law(*reads)` for each element, added to `writes`, which has its result's shape; None drops."""

    law: Callable[..., Any]
    reads: tuple
    writes: Any


def _checked(rows: Any, extent: int) -> Any:
    """Native code trusts these rows. Those held in an array are clipped when it runs."""
    if isinstance(rows, Entry):
        if isinstance(rows.rows, Entry):
            raise IndexError("rows that an array holds can't themselves be picked by held rows.")
        return rows
    if isinstance(rows, slice):
        return range(extent)[rows] if rows.step in (None, 1) else _checked(np.arange(extent)[rows], extent)
    index = np.asarray(rows)
    if index.ndim > 1 or (
        index.size and (index.dtype.kind not in "iu" or not 0 <= index.min() <= index.max() < extent)
    ):
        raise IndexError(f"rows must be a whole number, or a list of them, from 0 to {extent - 1}.")
    if index.ndim == 0:
        return int(index)
    first = int(index[0]) if index.size else 0
    return range(first, first + len(index)) if (np.diff(index) == 1).all() else Table(index)


def at(tree: Any, rows: Any = slice(None)) -> Any:
    """Each element's row of some arrays or sums: a slice, a list, one for all, or `at` an array of rows."""
    known: dict[int, Any] = {}

    def entries(array: Any) -> Any:
        *components, extent, _ = array.shape
        if components not in ([], [3]):
            raise ValueError(f"expected (rows, lanes) or (3, rows, lanes), not {array.shape}.")
        if extent not in known:
            known[extent] = _checked(rows, extent)
        found = [Entry(array, axis * extent, extent, known[extent]) for axis in range(3 if components else 1)]
        return Vec(*found) if components else found[0]

    return jax.tree.map(entries, tree)


def shared(tree: Any) -> Any:
    """What is the same for all elements: (lanes,) as a number, (3, lanes) as a `Vec`, more as a list."""

    def entries(array: Any, core: tuple[int, ...], first: int) -> Any:
        if not core:
            return Entry(array, first, 1, 0)
        found = [entries(array, core[1:], first + n * int(np.prod(core[1:]))) for n in range(core[0])]
        return Vec(*found) if core == (3,) else found

    return jax.tree.map(lambda array: entries(array, array.shape[:-1], 0), tree)


def _count(rows: Any) -> int | None:
    if isinstance(rows, Entry):
        return _count(rows.rows)
    return None if isinstance(rows, int) else len(rows.rows if isinstance(rows, Table) else rows)


def each(loops: Sequence[Loop], results: Any, elements: int | None = None) -> Any:
    """Runs the loops, and returns `results` with an array in place of each `Sum`.

    `elements` counts those of the whole model, so that all the calls of its step are lowered alike.
    """
    leaves, tree = jax.tree.flatten(results)
    sums = [leaf for leaf in leaves if isinstance(leaf, Sum)]
    outputs = {id(one): number for number, one in enumerate(sums)}
    arrays = list({id(entry.array): entry.array for entry in _read_entries(loops)}.values())
    inputs = {id(array): number for number, array in enumerate(arrays)}
    dtype = jnp.result_type(*(array for array in arrays if jnp.issubdtype(array.dtype, jnp.floating)), float)

    def column(entry: Entry, numbers: dict[int, int]) -> Column:
        rows = entry.rows
        if isinstance(rows, Entry):
            if entry.extent > (most := 2 ** (jnp.finfo(dtype).nmant + 1)):  # held rows are floats
                raise InputError(
                    f"{dtype} can pick among {most:,} entries, such as a height map's points, but not "
                    f"{entry.extent:,}. Use fewer, or float64."
                )
            rows = column(rows, inputs)
        return Column(numbers[id(entry.array)], entry.offset, entry.extent, rows)

    sweeps = []
    for loop in loops:
        (reads, read_tree), (writes, write_tree) = jax.tree.flatten(loop.reads), jax.tree.flatten(loop.writes)
        counts = {_count(entry.rows) for entry in reads + writes} - {None} or {1}
        if len(counts) > 1:
            raise ValueError(f"the reads and writes of one loop differ in their number of rows: {counts}.")
        if count := counts.pop():
            law = flat_law(loop.law, read_tree, write_tree, dtype)
            columns = (
                tuple(column(one, inputs) for one in reads),
                tuple(column(one, outputs) for one in writes),
            )
            sweeps.append(Sweep(law, count, *columns))
    taken, given = (tuple(Operand(one.shape[:-1], ()) for one in group) for group in (arrays, sums))
    call = Call(tuple(sweeps), taken, given, (), dtype, elements or sum(sweep.count for sweep in sweeps))
    (lanes,) = jnp.broadcast_shapes((1,), *(array.shape[-1:] for array in arrays))
    call = with_batch_axis(call, lanes, tuple(array.shape[-1] != 1 for array in arrays))
    typed = [x if isinstance(x, jax.Array) and x.dtype == dtype else jnp.asarray(x, dtype) for x in arrays]
    found = run(call, varying_alike(typed), range(len(sums)))
    return jax.tree.unflatten(tree, [found[outputs[id(x)]] if isinstance(x, Sum) else x for x in leaves])


def _read_entries(loops: Sequence[Loop]) -> list[Entry]:
    everything = jax.tree.leaves([(loop.reads, loop.writes) for loop in loops])
    rows = [entry.rows for entry in everything if isinstance(entry.rows, Entry)]
    return jax.tree.leaves([loop.reads for loop in loops]) + rows
