"""Writes one law's loop: over blocks of elements, and within each block along the batch axis."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ..call import Sweep
from ..graph import Node
from .access import Access, BatchAccess, BlockAccess, Write
from .assembler import Assembler, Value, constant
from .schedule import Schedule, Varies
from .storage import Block, Storage, blocks

_BINARY = {
    "add": "fadd contract", "sub": "fsub contract", "mul": "fmul contract", "div": "fdiv",
    "lt": "fcmp olt", "le": "fcmp ole", "gt": "fcmp ogt", "ge": "fcmp oge", "eq": "fcmp oeq",
    "ne": "fcmp une", "and": "and", "or": "or",
}  # fmt: skip
_WORTH_A_BRANCH = 6  # operations


def _operation(code: Assembler, name: str, args: Sequence[Value]) -> Value:
    first = args[0]
    if name in _BINARY:
        return code.binary(_BINARY[name], first, args[1])
    if name == "select":
        return code.select(*args)
    if name == "held":
        return first
    if name == "not":
        return code.binary("xor", first, 1)
    suffix = (f"v{first.width}" if first.width > 1 else "") + ("f64" if first.scalar == "double" else "f32")
    function = f"llvm.{'fabs' if name == 'abs' else name}.{suffix}"
    return code.emit(f"fneg {first}" if name == "neg" else code.call(function, first.type, *args), *first[1:])


class SweepWriter:
    def __init__(
        self, code: Assembler, storage: Storage, buffers: Callable[[int], Value], sweep: Sweep
    ) -> None:
        self.code, self.storage, self.buffers, self.sweep = code, storage, buffers, sweep
        self.schedule = schedule = Schedule(sweep, storage)
        self.nodes, self.varies, self.ends = schedule.nodes, schedule.varies, schedule.ends
        self.uniform: dict[int, Value] = {}
        batch_needs = {end for _, end, _ in self.ends[Varies.BY_BATCH]}
        for number in self.schedule.computed(Varies.BY_BATCH):
            batch_needs.update(self.nodes[number].args, self.nodes[number].guard)
        passed = [number for number in self.schedule.computed(Varies.BY_ELEMENT) if number in batch_needs]
        self.passed = {number: storage.reserve(storage.width) for number in passed}

    def write(self) -> None:
        code, storage = self.code, self.storage
        scalars = Access(code, storage, self.buffers)
        for number, node in self.nodes.items():
            if node.op == "constant":
                self.uniform[number] = constant(node.value, "i1" if node.is_flag else storage.real)
            elif self.varies[number] == Varies.NEVER:
                args = [self.uniform[other] for other in node.args]
                found = (
                    _operation(code, node.op, args)
                    if args
                    else scalars.scalar(self.schedule.column(node), constant(0))
                )
                self.uniform[number] = found
        with blocks(code, self.sweep.count, storage.width) as block:
            self._run(BlockAccess(code, storage, self.buffers, block), Varies.BY_ELEMENT)
            if self.ends[Varies.BY_BATCH]:
                self._along_the_batch(block)

    def _along_the_batch(self, block: Block) -> None:
        code, (whole, rest) = self.code, divmod(self.storage.depth, self.storage.width)
        access, width = BatchAccess(code, self.storage, self.buffers), self.storage.width
        with code.loop(block.done, block.width) as self._slot:
            element = code.binary("add", block.first, self._slot)
            if whole:
                with code.loop(0, whole * width, width) as start, access.part(element, start, width):
                    self._run(access, Varies.BY_BATCH)
            if rest:
                with access.part(element, constant(whole * width), rest):
                    self._run(access, Varies.BY_BATCH)

    def _fetch(self, access: Access, number: int) -> Value:
        """A value from outside the level that is being written."""
        node, code, storage = self.nodes[number], self.code, self.storage
        if node.op == "constant":
            return constant(node.value, self.uniform[number].scalar, access.width)
        if number in self.uniform:
            return code.splat(self.uniform[number], access.width)
        if node.op == "input":
            return access.read(self.schedule.column(node))
        place = access.address(storage.scratch_buffer, self._slot, self.passed[number])
        value = code.splat(code.load(place, storage.integer if node.is_flag else storage.real), access.width)
        return code.binary("icmp slt", value, 0) if node.is_flag else value

    def _branches(self, numbers: list[int]) -> list[tuple[int, ...]]:
        """Each node's guard, less the flags that would skip too little to pay for a branch."""
        guards = [self.nodes[number].guard for number in numbers]
        start = 0
        for end in range(1, len(guards) + 1):
            if end == len(guards) or guards[end] != guards[start]:
                if end - start < _WORTH_A_BRANCH and len(guards[start]) == 1:
                    guards[start:end] = [()] * (end - start)
                start = end
        return guards

    def _run(self, access: Access, level: Varies) -> None:
        code, numbers, values = self.code, self.schedule.computed(level), dict[int, Value]()
        last_use = {
            other: at for at, n in enumerate(numbers) for other in self.nodes[n].args + self.nodes[n].guard
        }
        for _, end, _ in self.ends[level]:
            last_use |= dict.fromkeys((end, *self.nodes[end].args[:1]), len(numbers))
        opened: list[tuple[int, tuple[str, str], list[int]]] = []

        def value(number: int) -> Value:
            return values.get(number) or access.once(number, lambda: self._fetch(access, number))

        def guard_by(flags: tuple[int, ...], now: int) -> None:
            while tuple(flag for flag, _, _ in opened) != flags[: len(opened)]:
                _, begun, made = opened.pop()
                kept = [number for number in made if last_use.get(number, -1) >= now]
                values.update(zip(kept, code.end_if(begun, [values[number] for number in kept]), strict=True))
                access.leave()
            for flag in flags[len(opened) :]:
                opened.append((flag, code.begin_if_any(value(flag)), []))
                access.enter()

        for now, (number, guard) in enumerate(zip(numbers, self._branches(numbers), strict=True)):
            guard_by(guard, now)
            node = self.nodes[number]
            values[number] = _operation(code, node.op, [value(other) for other in node.args])
            for _, _, made in opened:
                made.append(number)
            if number in self.passed:
                kept = (
                    code.convert("sext", values[number], self.storage.integer)
                    if node.is_flag
                    else values[number]
                )
                code.store(
                    kept, access.address(self.storage.scratch_buffer, constant(0), self.passed[number])
                )
        guard_by((), len(numbers))
        for flags, ends in self._by_guard(level).items():
            guard_by(flags, len(numbers))
            access.write([Write(column, value(end), negated) for column, end, negated in ends])
        guard_by((), len(numbers))

    def _by_guard(self, level: Varies) -> dict[tuple[int, ...], list]:
        """What is zero outside a branch need not be added there."""
        groups = defaultdict(list)
        for column, end, negated in self.ends[level]:
            node, adds = (
                self.nodes[end],
                self.storage.first_output + column.array not in self.storage.overwritten,
            )
            rare = node.op == "select" and node.args[0] in self.nodes[node.args[1]].guard
            skips = (
                adds
                and rare
                and self.varies[end] == level
                and self.nodes[node.args[2]] == Node("constant", (), value=0.0)
            )
            groups[node.args[:1] if skips else ()].append((column, end, negated))
        return groups
