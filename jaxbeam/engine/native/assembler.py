"""Writes one function of LLVM's intermediate representation, as text."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple


class Value(NamedTuple):
    name: str
    scalar: str  # float, double, i1, i32, i64 or ptr
    width: int = 1

    @property
    def type(self) -> str:
        return type_of(self.scalar, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def type_of(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"<{width} x {scalar}>"


def constant(number: float, scalar: str = "i64", width: int = 1) -> Value:
    text = str(int(number)) if scalar[0] == "i" else "0x" + struct.pack(">d", number).hex()
    return Value(text if width == 1 else f"splat ({scalar} {text})", scalar, width)


def vector_of(numbers: Sequence[int], scalar: str = "i32") -> Value:
    return Value(f"<{', '.join(f'{scalar} {number}' for number in numbers)}>", scalar, len(numbers))


class Assembler:
    def __init__(self) -> None:
        self.lines, self.declarations, self.block = ["start:"], set[str](), "start"

    def emit(self, instruction: str, scalar: str, width: int = 1) -> Value:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Value(f"%v{len(self.lines) - 1}", scalar, width)

    def binary(self, operation: str, left: Value, right: Value | int) -> Value:
        right = right if isinstance(right, Value) else constant(right, left.scalar, left.width)
        scalar = "i1" if operation[1:4] == "cmp" else left.scalar
        return self.emit(f"{operation} {left}, {right.name}", scalar, left.width)

    def select(self, flag: Value, yes: Value, no: Value) -> Value:
        return self.emit(f"select {flag}, {yes}, {no}", yes.scalar, yes.width)

    def convert(self, operation: str, value: Value, scalar: str) -> Value:
        return self.emit(f"{operation} {value} to {type_of(scalar, value.width)}", scalar, value.width)

    def call(self, function: str, result: str, *arguments: Value, flags: str = "") -> str:
        self.declarations.add(f"declare {result} @{function}({', '.join(x.type for x in arguments)})")
        return f"call {flags} {result} @{function}({', '.join(map(str, arguments))})"

    def offset(self, pointer: Value, scalar: str, index: Value | int) -> Value:
        index = index if isinstance(index, Value) else constant(index)
        return (
            pointer if index.name == "0" else self.emit(f"getelementptr {scalar}, {pointer}, {index}", "ptr")
        )

    def load(self, pointer: Value, scalar: str, width: int = 1) -> Value:
        return self.emit(f"load {type_of(scalar, width)}, {pointer}, align 4", scalar, width)

    def store(self, value: Value, pointer: Value) -> None:
        self.lines.append(f"store {value}, {pointer}, align 4")

    def add_to(self, pointer: Value, value: Value, operation: str = "fadd contract") -> None:
        self.store(self.binary(operation, self.load(pointer, value.scalar, value.width), value), pointer)

    def shuffle(self, first: Value, second: Value, order: Sequence[int]) -> Value:
        return self.emit(f"shufflevector {first}, {second}, {vector_of(order)}", first.scalar, len(order))

    def pack(self, scalars: Sequence[Value]) -> Value:
        vector = Value("poison", scalars[0].scalar, len(scalars))
        for place, scalar in enumerate(scalars if len(scalars) > 1 else ()):
            vector = self.emit(f"insertelement {vector}, {scalar}, i32 {place}", vector.scalar, vector.width)
        return vector if len(scalars) > 1 else scalars[0]

    def unpack(self, vector: Value) -> list[Value]:
        places = range(vector.width if vector.width > 1 else 0)
        return [self.emit(f"extractelement {vector}, i32 {n}", vector.scalar) for n in places] or [vector]

    def splat(self, value: Value, width: int) -> Value:
        if value.width == width:
            return value
        blank = Value("poison", value.scalar, width)
        first = self.emit(f"insertelement {blank}, {value}, i32 0", value.scalar, width)
        return self.shuffle(first, blank, [0] * width)

    def _begin(self, block: str, jump: str) -> None:
        self.lines += [jump, f"{block}:"]
        self.block = block

    @contextmanager
    def loop(self, start: Value | int, stop: int, step: int = 1) -> Iterator[Value]:
        """Runs at least once."""
        start = start if isinstance(start, Value) else constant(start)
        if start.name == "0" and stop <= step:
            yield start
            return
        before, name = self.block, f"loop{len(self.lines)}"
        self._begin(name, f"br label %{name}")
        line, counter = len(self.lines), self.emit("", "i64")
        yield counter
        following = self.binary("add", counter, step)
        self.lines[line] += f"phi i64 [{start.name}, %{before}], [{following.name}, %{self.block}]"
        again = self.binary("icmp slt", following, stop)
        self._begin(f"{name}.end", f"br {again}, label %{name}, label %{name}.end")

    def begin_if_any(self, flags: Value) -> tuple[str, str]:
        if flags.width > 1:
            packed = self.emit(f"bitcast {flags} to i{flags.width}", f"i{flags.width}")
            flags = self.binary("icmp ne", packed, 0)
        before, name = self.block, f"if{len(self.lines)}"
        self._begin(name, f"br {flags}, label %{name}, label %{name}.end")
        return before, name

    def end_if(self, begun: tuple[str, str], kept: Sequence[Value] = ()) -> list[Value]:
        """Returns the values to keep, which are zero where the block was skipped."""
        (before, name), inside = begun, self.block
        self._begin(f"{name}.end", f"br label %{name}.end")
        return [
            self.emit(f"phi {x.type} [{x.name}, %{inside}], [zeroinitializer, %{before}]", x.scalar, x.width)
            for x in kept
        ]
