"""A traced law as a flat list of scalar operations, which both lowerings read.

Only the operations listed here get in, and the tests compare each with XLA's own on edge values.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

ARITHMETIC = ("add", "sub", "mul", "div", "neg", "abs", "sqrt", "exp", "log", "sin", "cos", "atan2")
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
LOGIC = ("and", "or", "not")
_UNCHANGED = ("copy", "broadcast_in_dim", "reshape", "squeeze", "reshard")  # of a scalar to a scalar


class Unlisted(Exception):
    """The law uses an operation or a type that is not listed."""


class Node(NamedTuple):
    op: str  # a listed name, "floor", "select", "held" (no derivative), "input" or "constant"
    args: tuple[int, ...]
    is_flag: bool = False
    value: Any = None  # an input's number, or the constant
    guard: tuple[int, ...] = ()  # flags that all hold wherever this value is used


def needed(nodes: Sequence[Node] | Mapping[int, Node], roots: Iterable[int]) -> list[int]:
    """The nodes that these depend on, guards included, by rising number."""
    seen, pending = set[int](), list(roots)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            pending += nodes[number].args + nodes[number].guard
    return sorted(seen)


class Graph:
    """Nodes in the order of evaluation. A branch becomes guarded nodes and a `select`."""

    def __init__(self, traced: Any, dtype: np.dtype) -> None:
        if dtype not in (np.float32, np.float64):
            raise Unlisted(str(dtype))
        self.dtype, self.nodes, self._guard = dtype, list[Node](), tuple[int, ...]()
        self._known: dict[tuple, list[int]] = {}
        inputs = [self._node("input", value=number) for number in range(len(traced.in_avals))]
        self.outputs = self._inline(traced, inputs)

    def needed(self, roots: Iterable[int]) -> list[int]:
        return needed(self.nodes, roots)

    def sources(self, smooth: bool) -> list[int]:
        """For each output, a bit for each input that it follows; if `smooth`, that it has a derivative by."""
        masks: list[int] = []
        for node in self.nodes:
            mask = 1 << node.value if node.op == "input" else 0
            if not (smooth and (node.is_flag or node.op == "held")):
                for other in node.args + (() if smooth else node.guard):
                    mask |= masks[other]
            masks.append(mask)
        return [masks[output] for output in self.outputs]

    def is_constant(self, number: int, value: float) -> bool:
        return self.nodes[number].op == "constant" and self.nodes[number].value == value

    def _node(self, op: str, *args: int, is_flag: bool = False, value: Any = None) -> int:
        same = self._known.setdefault((op, args, repr(value)), [])
        for number in same:
            guard = self.nodes[number].guard
            if guard == self._guard[: len(guard)]:
                return number
        same.append(len(self.nodes))
        self.nodes.append(Node(op, args, is_flag, value, self._guard if args else ()))
        return same[-1]

    def _constant(self, value: Any, is_flag: bool = False) -> int:
        number = bool(value) if is_flag else float(self.dtype.type(value))
        return self._node("constant", is_flag=is_flag, value=number)

    def _is_flag(self, variable: Any) -> bool:
        """An int32 is let in only as a flag that `cond` has converted."""
        if variable.aval.shape or variable.aval.dtype not in (self.dtype, np.bool_, np.int32):
            raise Unlisted(str(variable.aval))
        return variable.aval.dtype != self.dtype

    def _inline(self, traced: Any, inputs: Sequence[int]) -> list[int]:
        jaxpr = traced.jaxpr
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, traced.consts, strict=True):
            known[variable] = self._literal(variable, value)

        def read(variable: Any) -> int:
            if isinstance(variable, Literal):
                return self._literal(variable, variable.val)
            node = self.nodes[known[variable]]
            taken = node.op == "select" and node.args[0] in self._guard
            return node.args[1] if taken else known[variable]

        for equation in jaxpr.eqns:
            results = self._equation(equation, [read(variable) for variable in equation.invars])
            known.update(zip(equation.outvars, results, strict=True))
        return [read(variable) for variable in jaxpr.outvars]

    def _literal(self, variable: Any, value: Any) -> int:
        if variable.aval.dtype.kind == "i" and not variable.aval.shape:
            return self._constant(value)  # good only for converting to a float
        return self._constant(value, self._is_flag(variable))

    def _equation(self, equation: Any, args: list[int]) -> list[int]:
        name, params = equation.primitive.name, equation.params
        flags = [self._is_flag(variable) for variable in equation.outvars]
        if name == "jit":
            return self._inline(params["jaxpr"], args)
        if name == "cond" and len(params["branches"]) == 2 and self.nodes[args[0]].is_flag:
            return self._branch(args[0], params["branches"], args[1:])
        if name in ("empty", "empty2"):  # what one branch gives for a value that only the other saves
            return [self._constant(0, flags[0])]
        if name == "convert_element_type":
            return [self._converted(args[0], flags[0], equation.outvars[0].aval.dtype)]
        if any(variable.aval.dtype.kind == "i" for variable in equation.invars):
            raise Unlisted(f"{name} of integers")
        return [self._operation(name, args, params)]

    def _branch(self, flag: int, branches: Sequence[Any], args: list[int]) -> list[int]:
        outer, sides = self._guard, []
        for side, branch in zip((self._node("not", flag, is_flag=True), flag), branches, strict=True):
            self._guard = (*outer, side)
            sides.append(self._inline(branch, args))
        self._guard = outer
        return [self._select(flag, yes, no) for no, yes in zip(*sides, strict=True)]

    def _converted(self, number: int, to_flag: bool, dtype: np.dtype) -> int:
        if self.nodes[number].is_flag:
            return number if to_flag else self._select(number, self._constant(1), self._constant(0))
        if dtype.kind == "i":
            raise Unlisted("conversion to an integer")
        return self._node("ne", number, self._constant(0), is_flag=True) if to_flag else number

    def _select(self, flag: int, yes: int, no: int) -> int:
        if yes == no or self.nodes[flag].op == "constant":
            return yes if yes == no or self.nodes[flag].value else no
        return self._node("select", flag, yes, no, is_flag=self.nodes[yes].is_flag)

    def _operation(self, name: str, args: list[int], params: dict[str, Any]) -> int:
        name = "add" if name == "add_any" else name
        if name in _UNCHANGED:
            return args[0]
        if name == "stop_gradient":
            return self._node("held", *args, is_flag=self.nodes[args[0]].is_flag)
        if name == "floor":
            return self._node("held", self._node("floor", *args))
        if name == "select_n" and len(args) == 3:
            return self._select(args[0], args[2], args[1])
        if any(self.nodes[number].is_flag != (name in LOGIC) for number in args):
            raise Unlisted(f"{name} of these types")
        if name in COMPARISONS + LOGIC:
            return self._node(name, *args, is_flag=True)
        if name in ("max", "min"):  # NaN on either side gives NaN
            wins = self._node("gt" if name == "max" else "lt", *args, is_flag=True)
            unordered = self._node("ne", args[0], args[0], is_flag=True)
            return self._select(self._node("or", wins, unordered, is_flag=True), *args)
        if name in ("square", "integer_pow"):
            return self._power(args[0], params.get("y", 2))
        if name == "rsqrt":
            return self._power(self._node("sqrt", *args), -1)
        if name not in ARITHMETIC:
            raise Unlisted(name)
        if name in ("add", "mul"):
            args, neutral = sorted(args), float(name == "mul")
            for one, other in (args, args[::-1]):
                if self.is_constant(one, neutral):
                    return other
        if name == "neg" and self.nodes[args[0]].op == "neg":
            return self.nodes[args[0]].args[0]
        return self._node(name, *args)

    def _power(self, base: int, exponent: int) -> int:
        if exponent < 0:
            return self._power(self._node("div", self._constant(1), base), -exponent)
        if exponent < 2:
            return base if exponent else self._constant(1)
        half = self._power(base, exponent // 2)
        square = self._node("mul", half, half)
        return self._node("mul", square, base) if exponent % 2 else square
