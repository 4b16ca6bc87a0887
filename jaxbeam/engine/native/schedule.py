"""Has each operation of a law run as seldom as it can.

That is once for the whole loop, once for a block of elements in one vector, or for each element along the
batch axis. So a Jacobian's values are worked out once for all its columns, as are its tangents' factors.
"""

from collections import Counter, defaultdict
from enum import IntEnum
from itertools import count
from typing import NamedTuple

import numpy as np

from ..call import Column, Sweep
from ..graph import Node, needed
from .storage import Storage

_LONGEST_CHAIN = 3  # of additions that wait for each other; longer sums are added in parts


class Varies(IntEnum):
    NEVER = 0
    BY_ELEMENT = 1
    BY_BATCH = 2


class End(NamedTuple):
    column: Column
    node: int
    negated: bool


class _Factor(NamedTuple):
    node: int | None  # None is 1
    negated: bool = False


_Terms = dict[int, _Factor]  # a sum of tangents, each times a factor that the batch shares


class Schedule:
    def __init__(self, sweep: Sweep, storage: Storage) -> None:
        graph = sweep.law.graph
        assert graph is not None
        self.sweep, self.storage = sweep, storage
        self.nodes: dict[int, Node] = {}  # in the order of evaluation
        self.varies: dict[int, Varies] = {}
        self._numbers, self._made = count(len(graph.nodes)), dict[Node, int]()
        results = [(column, end) for column, end in zip(sweep.writes, graph.outputs, strict=True) if column]
        order = needed(graph.nodes, (end for _, end in results))
        self._uses = Counter(other for number in order for other in set(graph.nodes[number].args))
        self._uses.update({end for _, end in results})
        self._tangents: dict[int, _Terms] = {}
        for number in order:
            self._add(number, graph.nodes[number])
        self.ends: dict[Varies, list[End]] = defaultdict(list)
        for column, end in results:
            wide, negated = storage.is_wide(storage.first_output + column.array), graph.nodes[end].op == "neg"
            level = Varies.BY_BATCH if wide else Varies.BY_ELEMENT
            self.ends[level].append(End(column, graph.nodes[end].args[0] if negated else end, negated))
        live = set(needed(self.nodes, (end.node for ends in self.ends.values() for end in ends)))
        self.nodes = {number: node for number, node in self.nodes.items() if number in live}

    def column(self, node: Node) -> Column:
        column = self.sweep.reads[node.value]
        assert column is not None, "the law needs an input that was thought dead"
        return column

    def computed(self, level: Varies) -> list[int]:
        return [number for number, node in self.nodes.items() if node.args and self.varies[number] == level]

    def _level(self, node: Node) -> Varies:
        if node.op != "input":
            return max((self.varies[other] for other in node.args), default=Varies.NEVER)
        column = self.column(node)
        return (
            Varies.BY_BATCH
            if self.storage.is_wide(column.array)
            else Varies(not isinstance(column.rows, int))
        )

    def _place(self, number: int, node: Node) -> None:
        level = self.varies[number] = self._level(node)
        # A flag that differs along the batch can't skip what the batch shares.
        guard = tuple(flag for flag in node.guard if self.varies[flag] <= level) if level else ()
        self.nodes[number] = node._replace(guard=guard)

    def _make(self, op: str, *args: int, guard: tuple[int, ...] = ()) -> int:
        node = Node(op, args, value=None if args else 1.0, guard=guard)
        if node not in self._made:
            self._made[node] = next(self._numbers)
            self._place(self._made[node], node)
        return self._made[node]

    def _add(self, number: int, node: Node) -> None:
        if node.op == "div" and self.varies[divisor := node.args[1]] < self._level(node):
            # One division then serves all the elements, or all of the batch.
            reciprocal = self._make("div", self._make("constant"), divisor, guard=self.nodes[divisor].guard)
            node = node._replace(op="mul", args=(node.args[0], reciprocal))
        if self._is_tangent(node):
            terms = self._terms(node)
            self._tangents[number] = terms or {number: _Factor(None)}
            node = self._summed(terms, node.guard) if terms else node
        self._place(number, node)

    def _is_tangent(self, node: Node) -> bool:
        """In float32 a product of factors could overflow where no tangent does, so there none is formed."""
        if node.op != "input":
            return any(other in self._tangents for other in node.args)
        derived, exact = self.sweep.law.tangent_of, self.storage.call.dtype == np.float64
        return bool(
            derived and exact and node.value >= derived[0].inputs and self._level(node) == Varies.BY_BATCH
        )

    def _terms(self, node: Node) -> _Terms:
        """A node's value in terms of earlier tangents; empty unless it scales or adds them."""
        parts = [
            self._tangents[other]
            if self._uses[other] == 1 or len(self._tangents[other]) == 1
            else {other: _Factor(None)}
            for other in node.args
            if other in self._tangents
        ]
        shared = [other for other in node.args if self.varies[other] < Varies.BY_BATCH]
        if node.op == "mul" and shared:
            return {
                base: one._replace(
                    node=shared[0]
                    if one.node is None
                    else self._make("mul", one.node, shared[0], guard=node.guard)
                )
                for base, one in parts[0].items()
            }
        if node.op not in ("add", "sub", "neg") or len(parts) < len(node.args):
            return {}
        terms = dict(parts[0]) if len(parts) == 2 else {}
        for base, one in parts[-1].items():
            one = one._replace(negated=one.negated != (node.op != "add"))
            if base in terms:
                both = (self._make("constant") if x.node is None else x.node for x in (terms[base], one))
                joined = self._make(
                    "add" if terms[base].negated == one.negated else "sub", *both, guard=node.guard
                )
                one = terms[base]._replace(node=joined)
            terms[base] = one
        return terms

    def _summed(self, terms: _Terms, guard: tuple[int, ...]) -> Node:
        products = [
            (base if one.node is None else self._make("mul", base, one.node, guard=guard), one.negated)
            for base, one in sorted(terms.items(), key=lambda term: (term[1].negated, term[0]))
        ]

        def added(parts: list[tuple[int, bool]]) -> tuple[int, bool]:
            (total, negated), *others = parts
            for part, subtracted in others:
                total = self._make("add" if subtracted == negated else "sub", total, part, guard=guard)
            return total, negated

        total, negated = added(
            [added(products[n : n + _LONGEST_CHAIN]) for n in range(0, len(products), _LONGEST_CHAIN)]
        )
        return Node("neg" if negated else "held", (total,), guard=guard)
