"""A law's operations, arranged for XLA: x, y and z as one array, and which values to keep in memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .graph import Graph

_COMMUTING = ("add", "mul", "and", "or")
_FREE = ("constant", "pick")
_COSTLY = ("gather", "div", "sqrt", "exp", "log", "sin", "cos", "atan2")  # XLA won't repeat these
_PASS_COST = 6  # of a further pass over the elements, in additions or loads


class Step(NamedTuple):
    op: str  # one of a graph's, or "read", "gather", "pick" or "stack"
    args: tuple[int, ...]
    value: Any  # what to read, the constant, or the component to pick
    axes: frozenset  # those that it varies along, elements aside: "xyz" and batch axes


class Schedule:
    """Steps in the order of evaluation. Three like operations on x, y and z are one step."""

    def __init__(self, graph: Graph, needed: Iterable[int], inputs: Iterable[tuple[Step, list[int]]]) -> None:
        """Each of `inputs` is a step and the one or three nodes of the graph that it gives."""
        self.steps, self._numbers = list[Step](), dict[Step, int]()
        self._places: dict[int, tuple[int, int | None]] = {}  # by node, a step and a component
        for step, nodes in inputs:
            self._place(nodes, self._numbered(step))
        depths, levels = dict[int, int](), defaultdict[int, list[int]](list)
        for number in needed:
            depths[number] = 1 + max((depths[other] for other in graph.nodes[number].args), default=0)
            if number not in self._places:
                levels[depths[number]].append(number)
        for depth in sorted(levels):
            self._add_level(graph, levels[depth])

    def _numbered(self, step: Step) -> int:
        if step.op == "constant" or step not in self._numbers:  # 0.0 equals -0.0 and False
            self._numbers[step] = len(self.steps)
            self.steps.append(step)
        return self._numbers[step]

    def _step(self, op: str, args: Sequence[int], value: Any = None) -> int:
        axes = frozenset(["xyz"] if op == "stack" else []).union(*(self.steps[other].axes for other in args))
        return self._numbered(Step(op, tuple(args), value, axes - {"xyz"} if op == "pick" else axes))

    def _place(self, nodes: Sequence[int], step: int) -> None:
        self._places |= {node: (step, k if len(nodes) == 3 else None) for k, node in enumerate(nodes)}

    def _scalar(self, node: int) -> int:
        step, component = self._places[node]
        return step if component is None else self._step("pick", [step], component)

    def _add_level(self, graph: Graph, numbers: list[int]) -> None:
        alike = defaultdict[tuple, dict[int, int]](dict)
        for number in numbers:
            node = graph.nodes[number]
            places = [self._places[other] for other in node.args]
            if len(components := {k for _, k in places if k is not None}) == 1:
                args = [step for step, _ in places]
                alike[node.op, *(sorted(args) if node.op in _COMMUTING else args)][components.pop()] = number
        for (op, *args), members in alike.items():
            if len(members) == 3:
                self._place([members[k] for k in range(3)], self._step(op, args))
        for number in numbers:
            if number not in self._places:
                node = graph.nodes[number]
                value = node.value if node.is_flag or node.args else graph.dtype.type(node.value)
                self._place([number], self._step(node.op, [*map(self._scalar, node.args)], value))

    def result(self, nodes: Sequence[int | None], zero: Any) -> tuple[int, int]:
        """The step and the sign that give one node, or three as x, y and z. None is zero."""
        places = [None if node is None else self._places[node] for node in nodes]
        if places[0] and places == [(places[0][0], k) for k in range(3)]:
            number = places[0][0]
        else:
            parts = [self._step("constant", [], zero) if x is None else self._scalar(x) for x in nodes]
            number = parts[0] if len(parts) == 1 else self._step("stack", parts)
        return (self.steps[number].args[0], -1) if self.steps[number].op == "neg" else (number, 1)

    def passes(self, results: set[int]) -> tuple[list[int], set[int]]:
        """The steps that these need, and those among them that are worth a pass and a place in memory."""
        steps, readers = self.steps, defaultdict[int, set[int]](set)
        work: dict[int, set[int]] = {}  # by pass, the steps that it works out or loads
        needed = []

        def merge(number: int) -> None:
            inner = work.pop(number)
            for other in inner - {number}:
                if number in readers[other]:
                    readers[other] = readers[other] - {number} | readers[number]
            for reader in readers.pop(number):
                work[reader] |= inner

        for number in reversed(range(len(steps))):
            if number in results or readers[number]:
                needed.append(number)
                work[number] = {number, *steps[number].args}
                for other in steps[number].args:
                    readers[other].add(number)
                alone = [steps[reader].axes for reader in readers[number]] == [steps[number].axes]
                # A square stays with its sum, so that a length rounds as the rest length did.
                square = steps[number].op == "mul" and len(set(steps[number].args)) == 1
                if number not in results and (alone or square or steps[number].op in (*_FREE, "read")):
                    merge(number)
        for number in sorted(work.keys() - results):
            own = [steps[other].op for other in work[number] if other == number or other not in work]
            if not set(own).isdisjoint(_COSTLY):
                continue
            counted = {other for other in work[number] if steps[other].op not in _FREE}
            repeated = sum(
                len(counted - work[reader]) * (3 if steps[reader].axes - steps[number].axes else 1)
                for reader in readers[number]
            )
            if repeated <= len(counted) + _PASS_COST:
                merge(number)
        return needed[::-1], set(work)
