"""Reads and writes columns, for a block of elements or for part of one element's batch."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..call import Column, Table
from .assembler import Assembler, Value, constant
from .storage import RECORD, Block, Records, Storage, fresh_elements, to_columns, to_records


class Write(NamedTuple):
    column: Column
    value: Value
    negated: bool


class Access:
    """`buffers` gives each buffer's address. Loads are repeated only outside the branch that made them."""

    width: int

    def __init__(self, code: Assembler, storage: Storage, buffers: Callable[[int], Value]) -> None:
        self.code, self.storage, self.buffers, self.real = code, storage, buffers, storage.real
        self.known: ChainMap[Any, Any] = ChainMap()

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self.known:
            self.known[key] = make()
        return self.known[key]

    def enter(self) -> None:
        self.known = self.known.new_child()

    def leave(self) -> None:
        self.known = self.known.parents

    def address(self, buffer: int, index: Value, offset: int = 0, scalar: str | None = None) -> Value:
        scalar = scalar or self.real
        moved = self.once((buffer, index), lambda: self.code.offset(self.buffers(buffer), scalar, index))
        return self.code.offset(moved, scalar, offset)

    def row(self, column: Column, element: Value, later: int = 0) -> tuple[Value, int]:
        """The row of the element that is `later` than this one, as a variable part and a fixed one."""
        code, rows = self.code, column.rows
        if isinstance(rows, int | range):
            return (constant(0), rows) if isinstance(rows, int) else (element, rows.start + later)

        def listed() -> Value:
            assert isinstance(rows, Table)
            place = self.address(self.storage.tables_buffer, element, self.storage.table(rows) + later, "i32")
            return code.convert("zext", code.load(place, "i32"), "i64")

        def held() -> Value:
            assert isinstance(rows, Column)
            row, last = self.scalar(rows, element, later), constant(column.extent - 1, self.real)
            row = code.select(code.binary("fcmp ogt", row, 0), row, constant(0, self.real))  # also for NaN
            return code.convert("fptosi", code.select(code.binary("fcmp olt", row, last), row, last), "i64")

        return self.once(
            (rows, column.extent, element, later), listed if isinstance(rows, Table) else held
        ), 0

    def place(self, buffer: int, column: Column, element: Value, later: int = 0) -> Value:
        index, more = self.row(column, element, later)
        return self.address(buffer, index, column.offset + more)

    def scalar(self, column: Column, element: Value, later: int = 0) -> Value:
        return self.code.load(self.place(column.array, column, element, later), self.real)

    def read(self, column: Column) -> Value:
        raise NotImplementedError

    def write(self, writes: Sequence[Write]) -> None:
        raise NotImplementedError

    def _put(self, buffer: int, place: Value, value: Value, negated: bool) -> None:
        if buffer in self.storage.overwritten:
            self.code.store(self.code.emit(f"fneg {value}", *value[1:]) if negated else value, place)
        else:
            self.code.add_to(place, value, "fsub contract" if negated else "fadd contract")


class BlockAccess(Access):
    """A vector holds one number of each element of a block."""

    def __init__(
        self, code: Assembler, storage: Storage, buffers: Callable[[int], Value], block: Block
    ) -> None:
        super().__init__(code, storage, buffers)
        self.block, self.width = block, block.width

    def _records(self, buffer: int, column: Column) -> Records | None:
        in_full = isinstance(column.rows, Table) and self.width == self.storage.width
        return self.storage.records.get((buffer, column.offset)) if in_full else None

    def record_places(self, records: Records, column: Column) -> list[Value]:
        places = []
        for later in range(self.width):
            row, more = self.row(column, self.block.first, later)
            index = self.once(("record", row), lambda: self.code.binary("mul", row, RECORD))  # noqa: B023
            places.append(self.address(self.storage.scratch_buffer, index, records.start + RECORD * more))
        return places

    def read_records(self, records: Records, column: Column) -> list[Value]:
        loaded = [self.code.load(place, self.real, RECORD) for place in self.record_places(records, column)]
        return to_columns(self.code, loaded)

    def as_records(self, columns: Sequence[Value | None]) -> list[Value]:
        padded = [
            value or constant(0, self.real, self.width) for value in (*columns, *[None] * RECORD)[:RECORD]
        ]
        return self.once(tuple(padded), lambda: to_records(self.code, padded))

    def read(self, column: Column) -> Value:
        first = self.block.first
        if isinstance(column.rows, range):
            return self.code.load(self.place(column.array, column, first), self.real, self.width)
        if records := self._records(column.array, column):
            columns = self.once((records, column.rows), lambda: self.read_records(records, column))
            return columns[records.stretches.index((column.array, column.offset))]
        return self.code.pack([self.scalar(column, first, later) for later in range(self.width)])

    def _fresh(self, value: Value) -> Value:
        fresh = self.once("fresh", lambda: fresh_elements(self.code, self.block, self.storage.integer))
        zero = constant(0, self.real, self.width)
        return (
            value
            if fresh is None
            else self.once(("fresh", value), lambda: self.code.select(fresh, value, zero))
        )

    def write(self, writes: Sequence[Write]) -> None:
        code, first = self.code, self.block.first
        gathered: dict[tuple, list[Value | None]] = defaultdict(lambda: [None] * RECORD)
        for column, value, negated in writes:
            buffer = self.storage.first_output + column.array
            value = value if buffer in self.storage.overwritten else self._fresh(value)
            if records := self._records(buffer, column):
                group = gathered[records, column._replace(array=0, offset=0), negated]
                earlier = group[slot := records.stretches.index((buffer, column.offset))]
                group[slot] = code.binary("fadd", earlier, value) if earlier else value
            elif isinstance(column.rows, range):
                self._put(buffer, self.place(buffer, column, first), value, negated)
            elif isinstance(column.rows, int) and self.width > 1:
                name = f"llvm.vector.reduce.fadd.v{self.width}{'f64' if self.real == 'double' else 'f32'}"
                total = code.call(name, self.real, constant(-0.0, self.real), value, flags="reassoc")
                self._put(buffer, self.place(buffer, column, first), code.emit(total, self.real), negated)
            else:
                for later, one in enumerate(code.unpack(value)):
                    self._put(buffer, self.place(buffer, column, first, later), one, negated)
        for (records, column, negated), columns in gathered.items():
            for place, record in zip(
                self.record_places(records, column), self.as_records(columns), strict=True
            ):
                self._put(self.storage.scratch_buffer, place, record, negated)


class BatchAccess(Access):
    """A vector holds one element's numbers along the batch axis."""

    element: Value
    start: Value

    @contextmanager
    def part(self, element: Value, start: Value, width: int) -> Iterator[None]:
        self.element, self.start, self.width = element, start, width
        self.enter()
        yield
        self.leave()

    def _wide_place(self, buffer: int, column: Column) -> Value:
        (row, more), code, depth = self.row(column, self.element), self.code, self.storage.depth
        index = self.once(
            ("wide", row), lambda: code.binary("add", code.binary("mul", row, depth), self.start)
        )
        return self.address(buffer, index, (column.offset + more) * depth)

    def read(self, column: Column) -> Value:
        if self.storage.is_wide(column.array):
            return self.code.load(self._wide_place(column.array, column), self.real, self.width)
        return self.code.splat(self.scalar(column, self.element), self.width)

    def write(self, writes: Sequence[Write]) -> None:
        for column, value, negated in writes:
            buffer = self.storage.first_output + column.array
            self._put(buffer, self._wide_place(buffer, column), value, negated)
