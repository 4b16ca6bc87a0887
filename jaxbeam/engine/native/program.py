"""A whole call as an LLVM module: clear the sums, copy into records, run each loop, copy the records back."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ..call import Column
from .access import BlockAccess, Write
from .assembler import Assembler, Value, constant
from .frame import buffer_addresses
from .storage import RECORD, Records, Storage, blocks
from .sweep import SweepWriter

Buffers = Callable[[int], Value]
ENTRY = "handler"


def _clear(code: Assembler, storage: Storage, start: Value, numbers: int) -> None:
    size = constant(numbers * storage.call.dtype.itemsize)
    code.lines.append(
        code.call("llvm.memset.p0.i64", "void", start, constant(0, "i8"), size, constant(0, "i1"))
    )


def _record_tables(storage: Storage, of_outputs: bool) -> list[Records]:
    tables = dict.fromkeys(storage.records.values())
    return [one for one in tables if (one.stretches[0][0] >= storage.first_output) == of_outputs]


def _before(code: Assembler, storage: Storage, buffers: Buffers) -> None:
    for buffer in range(storage.first_output, storage.scratch_buffer):
        if buffer not in storage.filled:
            _clear(code, storage, buffers(buffer), storage.size(buffer))
    for records in _record_tables(storage, of_outputs=True):
        start = code.offset(buffers(storage.scratch_buffer), storage.real, records.start)
        _clear(code, storage, start, RECORD * records.extent)
    for records in _record_tables(storage, of_outputs=False):
        columns = [Column(*stretch, records.extent, range(records.extent)) for stretch in records.stretches]
        with blocks(code, records.extent, storage.width) as block:
            access = BlockAccess(code, storage, buffers, block)
            rows = access.as_records([access.read(column) for column in columns])
            for row, place in zip(rows, access.record_places(records, columns[0]), strict=True):
                code.store(row, place)


def _after(code: Assembler, storage: Storage, buffers: Buffers) -> None:
    for records in _record_tables(storage, of_outputs=True):
        rows = records.extent, range(records.extent)
        columns = [
            Column(buffer - storage.first_output, offset, *rows) for buffer, offset in records.stretches
        ]
        with blocks(code, records.extent, storage.width) as block:
            access = BlockAccess(code, storage, buffers, block)
            values = access.read_records(records, columns[0])
            access.write(
                [Write(column, value, False) for column, value in zip(columns, values, strict=False)]
            )


def _function(name: str, storage: Storage, body: Callable[..., None], declarations: set[str]) -> str:
    """It takes the list of the buffers' addresses."""
    code, used = Assembler(), dict[int, None]()

    def buffers(number: int) -> Value:
        used[number] = None
        return Value(f"%buffer{number}", "ptr")

    body(code, storage, buffers)
    declarations |= code.declarations
    loads = [
        f"%at{n} = getelementptr ptr, ptr %buffers, i64 {n}\n%buffer{n} = load ptr, ptr %at{n}" for n in used
    ]
    lines = [code.lines[0], *loads, *code.lines[1:], "ret void"]
    return f"define internal void @{name}(ptr %buffers) noinline nounwind {{\n" + "\n".join(lines) + "\n}"


def _sweep(code: Assembler, storage: Storage, buffers: Buffers, number: int) -> None:
    SweepWriter(code, storage, buffers, storage.call.sweeps[number]).write()


def module_text(storage: Storage) -> str:
    """Also settles the storage's row tables and scratch size."""
    call, code = storage.call, Assembler()
    loops = {f"loop.{number}": partial(_sweep, number=number) for number in range(len(call.sweeps))}
    bodies: dict[str, Callable[..., None]] = {"before": _before, **loops, "after": _after}
    functions = [_function(name, storage, body, code.declarations) for name, body in bodies.items()]

    listing = code.emit(f"alloca ptr, i64 {storage.scratch_buffer + 1}", "ptr")
    addresses = buffer_addresses(code, Value("%frame", "ptr"), storage.first_output, len(call.outputs) + 1)
    with ExitStack() as repeats:
        for axis in storage.repeated_axes():
            index = repeats.enter_context(code.loop(0, call.batch[axis]))
            for buffer, address in enumerate(addresses):
                if stride := storage.stride(buffer, axis):
                    addresses[buffer] = code.offset(address, storage.real, code.binary("mul", index, stride))
        for buffer, address in enumerate(addresses):
            code.store(address, code.offset(listing, "ptr", buffer))
        code.lines += [f"call void @{name}({listing})" for name in bodies]
    handler = f"define ptr @{ENTRY}(ptr %frame) nounwind {{\n" + "\n".join(code.lines) + "\nret ptr null\n}"
    return "\n".join([*sorted(code.declarations), *functions, handler])
