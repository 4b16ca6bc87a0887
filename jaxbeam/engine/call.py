"""One call of the primitive: which laws read and write which rows. And how JAX's transforms change that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from .law import Law, adjoint_law, bits, tangent_law

_MOST_KEPT = 256  # calls of each kind


class Table:
    """A fixed row for each element. Tables compare by content."""

    def __init__(self, rows: np.ndarray) -> None:
        self._content = np.ascontiguousarray(rows, np.int32).tobytes()
        self.rows = np.frombuffer(self._content, np.int32)

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._content == other._content


class Column(NamedTuple):
    """One number for each element, out of the `extent` entries of an array that begin at `offset`."""

    array: int
    offset: int
    extent: int
    rows: int | range | Table | Column  # one for all, consecutive, listed, or held by another column

    def arrays(self) -> tuple[int, ...]:
        return (self.array, self.rows.array) if isinstance(self.rows, Column) else (self.array,)

    def moved(self, array: int, inputs: Mapping[int, int] | None = None) -> Column:
        """The same entries of another array. `inputs` renumbers the input that holds the rows."""
        rows = self.rows
        if isinstance(rows, Column) and inputs is not None:
            rows = rows.moved(inputs[rows.array])
        return Column(array, self.offset, self.extent, rows)


class Sweep(NamedTuple):
    """A law over `count` elements. Its results are added to the outputs; None marks what isn't needed."""

    law: Law
    count: int  # type: ignore[assignment]
    reads: tuple[Column | None, ...]
    writes: tuple[Column | None, ...]

    def columns_behind(self, number: int) -> list[Column]:
        """The columns of the inputs that one result needs."""
        needed = [self.reads[place] for place in bits(self.law.sources[number])]
        written = self.writes[number]
        rows = [written.rows] if written and isinstance(written.rows, Column) else []
        return [column for column in needed if column] + rows


class Operand(NamedTuple):
    """An array's shape is the batch axes of `vmap` that it has, then `core`, then lanes or 1."""

    core: tuple[int, ...]
    batched: tuple[bool, ...]  # by batch axis, the outermost first and lanes last

    @property
    def size(self) -> int:
        return prod(self.core)


@dataclass(frozen=True, repr=False)
class Call:
    sweeps: tuple[Sweep, ...]
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    batch: tuple[int, ...]  # the size of each batch axis
    dtype: np.dtype
    elements: int  # of the whole model, by which the lowering is chosen

    def __repr__(self) -> str:
        return ", ".join(f"{sweep.law.name}×{sweep.count}" for sweep in self.sweeps)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.sweeps, self.inputs, self.outputs, self.batch))

    def shape(self, operand: Operand) -> tuple[int, ...]:
        *outer, lanes = zip(self.batch, operand.batched, strict=True)
        return (*(size for size, has in outer if has), *operand.core, lanes[0] if lanes[1] else 1)

    @cached_property
    def sources(self) -> list[set[int]]:
        """The inputs that each output depends on."""
        found: list[set[int]] = [set() for _ in self.outputs]
        for sweep in self.sweeps:
            for number, written in enumerate(sweep.writes):
                if written:
                    found[written.array].update(*(one.arrays() for one in sweep.columns_behind(number)))
        return found


@lru_cache(_MOST_KEPT)
def restricted(call: Call, kept: tuple[int, ...]) -> tuple[Call, tuple[int, ...]]:
    """The call that gives only some outputs, and the inputs that it takes."""
    used = tuple(sorted(set[int]().union(*(call.sources[output] for output in kept))))
    inputs, outputs = ({old: new for new, old in enumerate(numbers)} for numbers in (used, kept))
    sweeps = []
    for sweep in call.sweeps:
        writes, needed = list[Column | None](), 0
        for column, sources in zip(sweep.writes, sweep.law.sources, strict=True):
            if column and column.array in outputs:
                writes.append(column.moved(outputs[column.array], inputs))
                needed |= sources
            else:
                writes.append(None)
        reads = [
            column.moved(inputs[column.array], inputs) if column and needed >> place & 1 else None
            for place, column in enumerate(sweep.reads)
        ]
        law = sweep.law
        while law.tangent_of and not any(writes[len(writes) // 2 :]):  # no tangent is left to trace
            law = law.tangent_of[0]
            reads, writes = reads[: law.inputs], writes[: len(law.sources)]
        if any(writes):
            sweeps.append(Sweep(law, sweep.count, tuple(reads), tuple(writes)))
    taken, given = tuple(call.inputs[n] for n in used), tuple(call.outputs[n] for n in kept)
    return replace(call, sweeps=tuple(sweeps), inputs=taken, outputs=given), used


def _places(columns: Sequence[Column | None], arrays: Mapping[int, int]) -> dict[int, Column]:
    """By place, the columns of some arrays, each moved to its partner."""
    pairs = enumerate(columns)
    return {place: one.moved(arrays[one.array]) for place, one in pairs if one and one.array in arrays}


def written_outputs(call: Call) -> tuple[int, ...]:
    return tuple(sorted({column.array for sweep in call.sweeps for column in sweep.writes if column}))


@lru_cache(_MOST_KEPT)
def with_tangents(call: Call, moving: tuple[int, ...]) -> Call:
    """Also takes the tangents of the `moving` inputs, and also gives those of the outputs."""
    partners, sweeps = {old: len(call.inputs) + new for new, old in enumerate(moving)}, []
    for sweep in call.sweeps:
        if tangents := _places(sweep.reads, partners):
            law = tangent_law(sweep.law, tuple(tangents))
            changes = tuple(
                column.moved(len(call.outputs) + column.array) if column and sources else None
                for column, sources in zip(sweep.writes, law.sources[len(sweep.writes) :], strict=True)
            )
            if any(changes):
                sweep = Sweep(
                    law, sweep.count, sweep.reads + tuple(tangents.values()), sweep.writes + changes
                )
        sweeps.append(sweep)
    inputs = call.inputs + tuple(call.inputs[number] for number in moving)
    return replace(call, sweeps=tuple(sweeps), inputs=inputs, outputs=call.outputs * 2)


@lru_cache(_MOST_KEPT)
def transposed(call: Call, linear: tuple[int, ...], live: tuple[int, ...]) -> Call:
    """Takes the cotangents of the `live` outputs after the inputs, and gives the `linear` inputs'.

    All of these cotangents have every batch axis that any live output has.
    """
    partners, sweeps = {old: len(call.inputs) + new for new, old in enumerate(live)}, []
    for sweep in call.sweeps:
        wanted = _places(sweep.reads, {old: new for new, old in enumerate(linear)})
        if wanted and (given := _places(sweep.writes, partners)):
            law = adjoint_law(sweep.law, tuple(wanted), tuple(given))
            writes = (one if mask else None for one, mask in zip(wanted.values(), law.sources, strict=True))
            sweeps.append(Sweep(law, sweep.count, sweep.reads + tuple(given.values()), tuple(writes)))
    batched = tuple(map(any, zip(*(call.outputs[number].batched for number in live), strict=True)))
    inputs = call.inputs + tuple(Operand(call.outputs[number].core, batched) for number in live)
    outputs = tuple(Operand(call.inputs[number].core, batched) for number in linear)
    return replace(call, sweeps=tuple(sweeps), inputs=inputs, outputs=outputs)


@lru_cache(_MOST_KEPT)
def with_batch_axis(call: Call, size: int, batched: tuple[bool, ...]) -> Call:
    """A further, first batch axis on some inputs, and on the outputs that depend on them."""
    reached = [any(batched[number] for number in sources) for sources in call.sources]
    inputs, outputs = (
        tuple(Operand(one.core, (has, *one.batched)) for one, has in zip(operands, flags, strict=True))
        for operands, flags in ((call.inputs, batched), (call.outputs, reached))
    )
    return replace(call, inputs=inputs, outputs=outputs, batch=(size, *call.batch))
