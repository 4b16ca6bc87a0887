"""Lua's values and the functions that a `$=` expression may call. All of them keep `Formula`s alive."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeGuard

from ..formula import apply
from . import limits


class LuaError(Exception):
    """What would be a run-time error in Lua. It makes the whole expression nil."""


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def truthy(value: Any) -> bool:
    return value is not None and value is not False


def number(value: Any) -> float:
    if is_number(value):
        return value if isinstance(value, float) else float(value)
    if isinstance(value, str) and value.strip().lstrip("+-.")[:1].isdigit() and "_" not in value:
        try:
            return float(value)
        except ValueError:
            pass
    raise LuaError(f"it does arithmetic on {'nil' if value is None else repr(value)[:40]}")


def joined(values: list[Any], separator: str = "") -> str:
    """Lua's `..`, which takes numbers too."""
    if not all(isinstance(value, str) or is_number(value) for value in values):
        raise LuaError("it joins something that is neither text nor a number")
    texts = [value if isinstance(value, str) else f"{value:.14g}" for value in values]
    if sum(len(text) + len(separator) for text in texts) > limits.EXPRESSION_LENGTH:
        raise LuaError(f"it makes text of over {limits.EXPRESSION_LENGTH:,} characters")
    return separator.join(texts)


def case(selector: Any, *options: Any) -> Any:
    index = 1 if selector is True else 2 if selector is False else selector if is_number(selector) else 0
    picked = options[int(index) - 1] if 1 <= index < len(options) + 1 else None
    return picked if truthy(picked) or not options else options[-1]


def _clamp(x: float, low: float, high: float) -> float:
    return apply("minimum", apply("maximum", x, low), high)


def _smoothstep(x: float) -> float:
    x = _clamp(x, 0, 1)
    return x * x * (3 - 2 * x)


def _smootherstep(x: float) -> float:
    x = _clamp(x, 0, 1)
    return x * x * x * (x * (6 * x - 15) + 10)


def _smoothmin(a: float, b: float, k: float = 0.1) -> float:
    h = _clamp(0.5 + apply("divide", b - a, k), 0, 1)
    return h * a + (1 - h) * (b - h * k / 2)


def _log(x: float, base: float = math.e) -> float:
    return apply("divide", apply("log", x), apply("log", base))


def _random(*ends: float) -> float:
    """The middle of the range, so that loading is repeatable."""
    return apply("floor", sum((1.0, *ends)[-2:]) / 2) if ends else 0.5


def _unary(operation: str) -> Callable[..., float]:
    return lambda x, *_: apply(operation, x)


def _on_numbers(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(number, arguments))


_SAME_NAME = ("abs", "floor", "ceil", "sqrt", "exp", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_NUMERIC: dict[str, Callable[..., Any]] = {
    **{name: _unary(name) for name in (*_SAME_NAME, "sign", "square")},
    **{f"a{name}": _unary(f"arc{name}") for name in ("sin", "cos", "tan")},
    "rad": _unary("radians"),
    "deg": _unary("degrees"),
    "modf": _unary("trunc"),
    "atan2": lambda y, x: apply("arctan2", y, x),
    "pow": lambda x, y: apply("power", x, y),
    "fmod": lambda x, y: apply("fmod", x, y),
    "ldexp": lambda x, y: x * apply("exp2", y),
    "frexp": lambda x: math.frexp(x)[0],
    "min": lambda *values: reduce(partial(apply, "minimum"), values),
    "max": lambda *values: reduce(partial(apply, "maximum"), values),
    "round": lambda x, *_: apply("floor", x + 0.5),
    "log": _log,
    "random": _random,
    "clamp": _clamp,
    "smoothstep": _smoothstep,
    "smootherstep": _smootherstep,
    "smoothmin": _smoothmin,
    "vec3": lambda x=0.0, y=0.0, z=0.0: {"x": x, "y": y, "z": z},
    "quat": lambda x=0.0, y=0.0, z=0.0, w=1.0: {"x": x, "y": y, "z": z, "w": w},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_on_numbers, function) for name, function in _NUMERIC.items()},
    "case": case,
    "concat": lambda items, separator="": joined(list(items), joined([separator])),
    "print": lambda value=None, *_: value,
}
CONSTANTS = {"pi": math.pi, "huge": math.inf, "true": True, "false": False, "nil": None}
