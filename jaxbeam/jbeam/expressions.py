"""Evaluates `$=` expressions by Lua's rules. They are interpreted here, never run as code."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from ..formula import Formula, apply
from . import limits
from .lua_library import CONSTANTS, FUNCTIONS, LuaError, case, is_number, joined, number, truthy

_GRAMMAR = r"""
?start: either
?either: both ("or" both)*
?both: comparison ("and" comparison)*
?comparison: join (COMPARE join)*
?join: sum (".." sum)*
?sum: product ((PLUS | MINUS) product)* -> arithmetic
?product: unary (TIMES unary)* -> arithmetic
?unary: (MINUS | NOT | LENGTH) unary -> prefixed | power
?power: postfix ("^" unary)?
?postfix: atom | postfix "[" either "]" -> index | postfix "." NAME -> member
?atom: NUMBER -> number | STRING -> string | VARIABLE -> variable | NAME -> constant | "(" either ")"
    | NAME "(" (either ("," either)*)? ")" -> call
    | "{" (field ("," field)* ","?)? "}" -> table
?field: either | NAME "=" either -> pair
COMPARE: "==" | "~=" | "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/" | "%"
NOT: "not"
LENGTH: "#"
NUMBER: /0[xX][0-9a-fA-F]{1,16}|([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?/
STRING: /'[^']*'|"[^"]*"/
VARIABLE: /\$[A-Za-z0-9_]+/
NAME: /[A-Za-z_][A-Za-z0-9_]*/
%ignore /\s+/
%ignore /--[^\n]*/
"""
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "mod"}
_COMPARISONS = {
    "==": ("equal", operator.eq),
    "~=": ("not_equal", operator.ne),
    "<": ("less", operator.lt),
    "<=": ("less_equal", operator.le),
    ">": ("greater", operator.gt),
    ">=": ("greater_equal", operator.ge),
}


class TooComplexError(Exception):
    """An expression past a limit. Unlike a `LuaError`, this stops the load."""


@dataclass(frozen=True)
class _Maybe:
    """`value` where a test on a variable holds, else false. This lets `test and a or b` follow a fit."""

    test: float
    value: Any = True


def _settled(value: Any) -> Any:
    return (value.value if value.test else False) if isinstance(value, _Maybe) else value


def _finite(*values: Any) -> bool:
    return all(is_number(value) and math.isfinite(value) for value in values)


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


@lru_cache(maxsize=4096)
def _tree(text: str) -> Any:
    from lark import LarkError

    try:
        return _parser().parse(text)
    except LarkError as error:
        hint = " (a test for equality is ==)" if str(getattr(error, "token", "")) == "=" else ""
        raise LuaError(f"it is not valid Lua{hint}") from error


def evaluate(
    text: str,
    variable: Callable[[str], Any],
    resolve: Callable[[Any], Any] = lambda value: value,
    functions: Mapping[str, Callable[..., Any]] = FUNCTIONS,
) -> Any:
    """`variable` looks up a `$name`, and `resolve` finishes a value that was taken out of a table."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise TooComplexError(f"is longer than the limit of {limits.EXPRESSION_LENGTH:,} characters")
    return _Evaluation(variable, resolve, functions).value(_tree(text))


@dataclass
class _Evaluation:
    """Has a method for each rule of the grammar."""

    look_up: Callable[[str], Any]
    resolve: Callable[[Any], Any]
    functions: Mapping[str, Callable[..., Any]]
    depth: int = 0

    def unsettled(self, node: Any) -> Any:
        while node.data == "arithmetic" and len(node.children) == 1:
            node = node.children[0]
        if self.depth >= limits.NESTING:
            raise TooComplexError(f"is nested deeper than the limit of {limits.NESTING}")
        self.depth += 1
        try:
            return getattr(self, node.data)(*node.children)
        finally:
            self.depth -= 1

    def value(self, node: Any) -> Any:
        return _settled(self.unsettled(node))

    def other_branch(self, left: _Maybe, node: Any, taken: bool) -> Any:
        """The right side of `and` or `or`. It may fail unnoticed if Lua would not have reached it."""
        try:
            return self.unsettled(node)
        except LuaError:
            if bool(left.test) == taken:
                raise
            return None

    def both(self, first: Any, *rest: Any) -> Any:
        left = self.unsettled(first)
        for node in rest:
            if not isinstance(left, _Maybe):
                left = self.unsettled(node) if truthy(left) else left
            elif isinstance(right := self.other_branch(left, node, True), _Maybe):
                left = _Maybe(left.test * right.test, right.value)
            else:
                left = _Maybe(left.test, right) if truthy(right) else bool(left.test) and right
        return left

    def either(self, first: Any, *rest: Any) -> Any:
        left = self.unsettled(first)
        for node in rest:
            if isinstance(left, _Maybe):
                left = _otherwise(left, self.other_branch(left, node, False))
            elif not truthy(left):
                left = self.unsettled(node)
        return left

    def comparison(self, first: Any, *rest: Any) -> Any:
        left = self.value(first)
        for symbol, node in zip(rest[::2], rest[1::2], strict=True):
            left = _compare(symbol, _settled(left), self.value(node))
        return left

    def join(self, *nodes: Any) -> str:
        return joined([self.value(node) for node in nodes])

    def arithmetic(self, first: Any, *rest: Any) -> float:
        left = number(self.value(first))
        for symbol, node in zip(rest[::2], rest[1::2], strict=True):
            left = apply(_ARITHMETIC[symbol], left, number(self.value(node)))
        return left

    def power(self, base: Any, exponent: Any) -> float:
        return apply("power", number(self.value(base)), number(self.value(exponent)))

    def prefixed(self, symbol: str, node: Any) -> Any:
        operand = self.unsettled(node)
        if symbol == "not":
            return _Maybe(1 - operand.test) if isinstance(operand, _Maybe) else not truthy(operand)
        if symbol == "-":
            return -number(_settled(operand))
        if not isinstance(operand, str | list | dict):
            raise LuaError("it takes the length of something that is neither text nor a table")
        return 0.0 if isinstance(operand, dict) else float(len(operand))

    def index(self, table: Any, key: Any) -> Any:
        return self.item(self.value(table), self.value(key))

    def member(self, table: Any, name: str) -> Any:
        return self.item(self.value(table), str(name))

    def item(self, table: Any, key: Any) -> Any:
        if isinstance(table, dict):
            return self.resolve(table.get(key)) if isinstance(key, str) else None
        if not isinstance(table, list):
            raise LuaError("it looks inside something that is not a table")
        present = is_number(key) and 1 <= key <= len(table) and key == int(key)
        return self.resolve(table[int(key) - 1]) if present else None

    def number(self, token: str) -> float:
        return float(int(token, 16)) if token[:2] in ("0x", "0X") else float(token)

    def string(self, token: str) -> str:
        return str(token[1:-1])

    def variable(self, name: str) -> Any:
        return self.look_up(str(name))

    def constant(self, name: str) -> Any:
        return CONSTANTS.get(name)

    def table(self, *fields: Any) -> Any:
        named = {str(f.children[0]): self.value(f.children[1]) for f in fields if f.data == "pair"}
        return named or [self.value(field) for field in fields]

    def call(self, name: str, *nodes: Any) -> Any:
        if name not in self.functions:
            raise LuaError(f'there is no function "{name}"')
        arguments = [self.unsettled(node) for node in nodes]
        settled = [_settled(argument) for argument in arguments]
        if name == "case" and len(arguments) > 2 and _is_test(arguments[0]):
            options = case(True, *settled[1:]), case(False, *settled[1:])
            if _finite(*options):
                return apply("where", arguments[0].test, *options)
        try:
            return self.functions[name](*settled)
        except TypeError as error:
            raise LuaError(f"{name}() has the wrong arguments") from error


def _is_test(value: Any) -> bool:
    return isinstance(value, _Maybe) and value.value is True


def _otherwise(left: _Maybe, right: Any) -> Any:
    """`left or right`."""
    if _finite(left.value, right):
        return apply("where", left.test, left.value, right)
    if isinstance(right, _Maybe) and _finite(left.value, right.value):
        value = apply("where", left.test, left.value, right.value)
        return _Maybe(apply("maximum", left.test, right.test), value)
    if _is_test(left) and _is_test(right):
        return _Maybe(apply("maximum", left.test, right.test))
    if right is False:
        return left
    return left.value if left.test else right


def _compare(symbol: str, left: Any, right: Any) -> Any:
    operation, compare = _COMPARISONS[symbol]
    if is_number(left) and is_number(right):
        result = apply(operation, left, right)
        return _Maybe(result) if isinstance(result, Formula) else bool(result)
    if isinstance(left, str) and isinstance(right, str):
        return compare(left, right)
    if symbol not in ("==", "~="):
        raise LuaError("it compares values that are not both numbers or both text")
    return (left is right) == (symbol == "==")
