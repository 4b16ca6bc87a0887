"""Spells a new value as the old expression, scaled or shifted, so that a mod's sliders keep working."""

import json
import math
import re

from ..formula import Formula
from ..keys import POSITION_KEYS
from .edit import spelt, written_text
from .rows import as_number
from .tables import Entry

# These have no natural zero, so a slider should move them as far as it did before.
_SHIFTED = (*POSITION_KEYS, "x", "y", "z", "precompressionRange")
_PRODUCT = re.compile(r"[\w$.]+(\s*[*/]\s*[\w$.]+)*")
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "mod": "%", "power": "^"}
_FUNCTIONS = {"negative": "-", "minimum": "min", "maximum": "max", "abs": "abs", "sqrt": "sqrt"}
_DEEPEST = 12  # a recipe's text can double with each level


def keeping_expression(entry: Entry, key: str, value: float, followed: float | None) -> float | str:
    """What to write for `value`. `followed` is the value that the key falls back on where it is unset."""
    old = as_number(entry.values.get(key, ""))
    if old is None:
        old, expression = followed, _from_recipe(followed) if isinstance(followed, Formula) else None
    else:
        expression = _from_file(entry, key) or (_from_recipe(old) if isinstance(old, Formula) else None)
    if old is None or expression is None or not math.isfinite(value - old):
        return value
    old = float(old)
    if _is_shifted(key, value, old):
        return f"$={_grouped(expression)}{value - old:+.13g}"
    factor = float(f"{value / old:.6g}")
    # A ratio of the two values is exact, and shows where it came from.
    exact = math.isclose(factor * old, value, rel_tol=1e-13)
    return f"$={_grouped(expression)}*{spelt(factor) if exact else f'{abs(value):.13g}/{abs(old):.13g}'}"


def following(key: str, value: float, old: float, moved: float) -> float:
    """What a `value` that is written over `old` becomes, under variables that made `old` into `moved`."""
    if moved == old or not math.isfinite(moved - old):
        return value
    return value + (moved - old) if _is_shifted(key, value, old) else value * (moved / old)


def _is_shifted(key: str, value: float, old: float) -> bool:
    return key in _SHIFTED or old == 0 or float(value) / old < 0


def _grouped(expression: str) -> str:
    return expression if _PRODUCT.fullmatch(expression) else f"({expression})"


def _from_file(entry: Entry, key: str) -> str | None:
    holder = entry.holder(key)
    try:
        text = json.loads((written_text(*holder) if holder else None) or "")
    except ValueError:
        return None
    # Lua's comment would swallow what is added after it.
    if not isinstance(text, str) or not re.match(r"\$[=\w]", text) or "--" in text:
        return None
    return text.removeprefix("$=").strip()


def _from_recipe(value: float, depth: int = 0) -> str | None:
    """For a value with no text in its table: a fall-back, a slot's option, a component or a part's value."""
    if not isinstance(value, Formula):
        return spelt(float(value)) if math.isfinite(value) else None
    if value.operation is None:
        return min(value.variables)
    if depth > _DEEPEST:
        return None
    texts = [text for argument in value.arguments if (text := _from_recipe(argument, depth + 1))]
    if len(texts) < len(value.arguments):
        return None
    if value.operation in _OPERATORS:
        atoms = (text if re.fullmatch(r"[\w$.]+", text) else f"({text})" for text in texts)
        return _OPERATORS[value.operation].join(atoms)
    return f"{_FUNCTIONS[value.operation]}({', '.join(texts)})" if value.operation in _FUNCTIONS else None
