"""Where a call's numbers lie in memory, and how a loop reaches them.

One batch axis lies innermost and fills the vector units; the whole call is repeated along the others. Arrays
without that axis that are gathered often are first copied into records of four numbers to a row, so that one
load or addition serves four.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np

from ..call import Call, Column, Operand, Table
from .assembler import Assembler, Value, constant, vector_of

VECTOR_BYTES = 32
RECORD = 4  # numbers
_WORTH_COPYING = 2  # times that each row is gathered, on average

Stretch = tuple[int, int]  # a buffer and an offset in it


class Records(NamedTuple):
    """A table in scratch memory, with a row of these stretches' entries for each of `extent` rows."""

    start: int
    extent: int
    stretches: tuple[Stretch, ...]


def _vector_axis(call: Call) -> int | None:
    """The batch axis that the fewest arrays have, as Jacobian columns: what lacks it is worked out once."""
    columns = [one for sweep in call.sweeps for one in sweep.reads + sweep.writes if one]
    held = [call.inputs[one.rows.array] for one in columns if isinstance(one.rows, Column)]
    uses = {axis: sum(one.batched[axis] for one in call.inputs) for axis in range(len(call.batch))}
    axes = [
        a for a, size in enumerate(call.batch) if size > 1 and uses[a] and not any(x.batched[a] for x in held)
    ]
    return min(axes, key=lambda axis: (call.batch[axis] < RECORD, uses[axis]), default=None)


class Storage:
    """Buffers are numbered: the inputs, the row tables, the outputs, then scratch memory."""

    def __init__(self, call: Call) -> None:
        self.call, self.axis = call, _vector_axis(call)
        self.real, self.integer = ("double", "i64") if call.dtype == np.float64 else ("float", "i32")
        self.width = VECTOR_BYTES // call.dtype.itemsize
        self.depth = 1 if self.axis is None else call.batch[self.axis]
        self.tables_buffer, self.first_output = len(call.inputs), len(call.inputs) + 1
        self.scratch_buffer = self.first_output + len(call.outputs)
        self.operands = dict(enumerate(call.inputs)) | dict(enumerate(call.outputs, self.first_output))
        self.scratch_size, self.tables, self.table_size = 0, dict[Table, int](), 0
        self.records: dict[Stretch, Records] = {}
        self._place_records()
        self.overwritten, self.filled = self._written_once()

    def is_wide(self, buffer: int) -> bool:
        return self.axis is not None and self.operands[buffer].batched[self.axis]

    def size(self, buffer: int) -> int:
        """Numbers in one repetition of the call."""
        return self.operands[buffer].size * (self.depth if self.is_wide(buffer) else 1)

    def repeated_axes(self, operand: Operand | None = None) -> list[int]:
        axes = [axis for axis, size in enumerate(self.call.batch) if size > 1 and axis != self.axis]
        return [axis for axis in axes if operand is None or operand.batched[axis]]

    def stride(self, buffer: int, axis: int) -> int:
        axes = self.repeated_axes(self.operands[buffer]) if buffer in self.operands else []
        return self.size(buffer) * prod(self.call.batch[a] for a in axes if a > axis) if axis in axes else 0

    def layout(self, operand: Operand) -> tuple[int, ...]:
        """The array's axes, from the outermost in memory to the innermost."""
        lanes = len(self.call.batch) - 1
        names = [*(a for a in range(lanes) if operand.batched[a]), *[-1] * len(operand.core), lanes]
        repeated = self.repeated_axes(operand)
        ranks = [0 if name in repeated else 2 if name == self.axis else 1 for name in names]
        return tuple(sorted(range(len(names)), key=ranks.__getitem__))

    def reserve(self, size: int) -> int:
        start, self.scratch_size = self.scratch_size, self.scratch_size + size + -size % self.width
        return start

    def table(self, table: Table) -> int:
        if table not in self.tables:
            self.tables[table], self.table_size = self.table_size, self.table_size + len(table.rows)
        return self.tables[table]

    def _place_records(self) -> None:
        gathers: Counter[tuple[int, int, int]] = Counter()
        for sweep in self.call.sweeps:
            for first, columns in ((0, sweep.reads), (self.first_output, sweep.writes)):
                for one in columns:
                    if one and isinstance(one.rows, Table) and not self.is_wide(first + one.array):
                        gathers[one.extent, first + one.array, one.offset] += sweep.count
        groups = defaultdict(list)
        for (extent, buffer, offset), count in sorted(gathers.items()):
            if extent >= self.width and count >= _WORTH_COPYING * extent:
                groups[extent, buffer < self.first_output].append((buffer, offset))
        for (extent, _), stretches in groups.items():
            for first in range(0, len(stretches) - 1, RECORD):  # one on its own gains nothing
                records = Records(
                    self.reserve(RECORD * extent), extent, tuple(stretches[first : first + RECORD])
                )
                self.records |= dict.fromkeys(records.stretches, records)

    def in_place(self) -> dict[int, int]:
        """By input, the output that may take its memory: each entry is read only to work out its successor.

        That holds along the batch, where an element's reads all come before its writes and none is repeated.
        """
        pairs, sweeps = dict[int, int](), self.call.sweeps

        def uses(side: str, array: int) -> list[set[Column]]:
            columns = (filter(None, getattr(sweep, side)) for sweep in sweeps)
            return [
                {one.moved(0) for one in own if array in one.arrays()[: 1 + (side == "reads")]}
                for own in columns
            ]

        for output, operand in enumerate(self.call.outputs):
            buffer = self.first_output + output
            if (
                buffer in self.filled
                and self.is_wide(buffer)
                and self.repeated_axes(operand) == self.repeated_axes()
            ):
                written = uses("writes", output)
                alike = [
                    n for n in self.call.sources[output] if self.call.inputs[n] == operand and n not in pairs
                ]
                if found := [n for n in sorted(alike) if uses("reads", n) == written]:
                    pairs[found[0]] = output
        return pairs

    def _written_once(self) -> tuple[set[int], set[int]]:
        """The outputs that no two writes share an entry of, and those of them that need no clearing."""
        hits = {
            buffer: np.zeros(one.size, int) for buffer, one in enumerate(self.call.outputs, self.first_output)
        }
        for sweep in self.call.sweeps:
            for one in filter(None, sweep.writes):
                rows = (
                    range(one.rows, one.rows + 1)
                    if isinstance(one.rows, int) and sweep.count == 1
                    else one.rows
                )
                own = hits[self.first_output + one.array][one.offset : one.offset + one.extent]
                if isinstance(rows, range):
                    own[rows.start : rows.stop] += 1
                else:
                    own += 2
        once = {buffer for buffer, counts in hits.items() if counts.max() <= 1}
        return once, {buffer for buffer in once if hits[buffer].min() == 1}


class Block(NamedTuple):
    """Consecutive elements that share a vector. The last block of a loop overlaps the one before."""

    first: Value
    width: int
    done: Value  # how many of them the block before has dealt with


@contextmanager
def blocks(code: Assembler, count: int, width: int) -> Iterator[Block]:
    width = min(width, count)
    with code.loop(0, count, width) as start:
        if count % width == 0:
            yield Block(start, width, constant(0))
        else:
            first = code.select(code.binary("icmp slt", start, count - width), start, constant(count - width))
            yield Block(first, width, code.binary("sub", start, first))


def fresh_elements(code: Assembler, block: Block, integer: str) -> Value | None:
    """Which of a block's elements have still to be added; None for all."""
    if block.done.name == "0":
        return None
    done = block.done if integer == "i64" else code.convert("trunc", block.done, integer)
    return code.binary("icmp sge", vector_of(range(block.width), integer), code.splat(done, block.width))


def _transposed(code: Assembler, vectors: list[Value]) -> list[Value]:
    """Transposes each 4 x 4 square of four vectors, by the shuffles that x86 and Arm have for its type."""

    def pair(first: Value, second: Value, orders: tuple[tuple[int, ...], ...]) -> list[Value]:
        squares = range(0, first.width, RECORD)
        places = [
            [s + n % RECORD + n // RECORD * first.width for s in squares for n in order] for order in orders
        ]
        return [code.shuffle(first, second, order) for order in places]

    doubles, halves = vectors[0].scalar == "double", ((0, 1, 4, 5), (2, 3, 6, 7))
    orders = ((0, 4, 2, 6), (1, 5, 3, 7)) if doubles else ((0, 4, 1, 5), (2, 6, 3, 7))
    (a, b), (c, d) = pair(vectors[0], vectors[1], orders), pair(vectors[2], vectors[3], orders)
    (e, f), (g, h) = pair(a, c, halves), pair(b, d, halves)
    return [e, g, f, h] if doubles else [e, f, g, h]


def to_columns(code: Assembler, records: list[Value]) -> list[Value]:
    if len(records) > RECORD:
        records = [code.shuffle(records[n], records[n + RECORD], range(2 * RECORD)) for n in range(RECORD)]
    return _transposed(code, records)


def to_records(code: Assembler, columns: list[Value]) -> list[Value]:
    vectors = _transposed(code, columns)
    if columns[0].width == RECORD:
        return vectors
    return [code.shuffle(x, x, range(first, first + RECORD)) for first in (0, RECORD) for x in vectors]
