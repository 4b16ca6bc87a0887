"""Replaces `$name`, `$=...`, `$.text` and `$>>components...` strings with their values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from . import limits
from .expressions import TooComplexError, evaluate
from .lua_library import FUNCTIONS, LuaError, joined
from .notes import Notes
from .syntax import Array, Object, Place, as_parsed, place
from .tables import Include, csv_rows


class ScopedText(str):
    """An expression in a component, with the scope of the part that declares it."""

    __slots__ = ("scope",)
    scope: Scope


@dataclass(frozen=True, eq=False)
class Scope:
    """The variables that one part sees."""

    variables: Mapping[str, Any]
    components: Object
    notes: Notes
    include: Include | None
    used: set[str] = field(default_factory=set)

    def substitute(self, value: Any, where: Place, depth: int = 0) -> Any:
        """A copy that keeps the spans of the original. Nil is None in a list, and absent in an object."""
        if isinstance(value, str):
            return self._text(value, where, depth) if value.startswith("$") else value
        if not isinstance(value, Object | Array):
            return value
        if depth > limits.NESTING:
            raise InputError(f"Components are nested deeper than the limit of {limits.NESTING}.", *where)
        # Below a row's inline object the smaller limit holds, since components can multiply there.
        self.notes.spend("substitutions" if depth > 2 else "values", len(value), where)
        copy = type(value)(value.source, value.start)
        copy.spans = value.spans  # type: ignore[assignment]
        for key, item in value.items() if isinstance(value, Object) else enumerate(value):
            if isinstance(item, Object | Array):
                item = self.substitute(item, where, depth + 1)
            elif isinstance(item, str) and item.startswith("$"):
                item = self._text(item, place(value, key) if value.source else where, depth + 1)
            if isinstance(copy, Array):
                copy.append(item)
            elif item is not None:
                copy[self._key(str(key), where, depth)] = item
        return copy

    def _key(self, key: str, where: Place, depth: int) -> str:
        if not key.startswith(("$=", "$.")) and not isinstance(self.variables.get(key), str):
            return key
        return name if isinstance(name := self._text(key, where, depth), str) else key

    def _variable(self, name: str) -> Any:
        self.used.add(name)
        return self.components if name == "$components" else self.variables.get(name)

    def _text(self, text: str, where: Place, depth: int) -> Any:
        if isinstance(text, ScopedText):
            return text.scope._text(str(text), where, depth)
        self.notes.spend("substitutions", 1 + len(text) // 4, where)
        if depth > limits.NESTING:
            raise InputError(f"{text[:60]} refers to itself, or is nested past the limit.", *where)
        try:
            if text.startswith("$="):
                return self._expression(text, where, depth)
            if text.startswith("$."):
                return joined([self._variable("$prefix") or "", text[2:], self._variable("$suffix") or ""])
            value = self._component(text[3:]) if text.startswith("$>>") else self._variable(text)
            if value is None:
                raise LuaError("it is not defined")
        except LuaError as error:
            self.notes.warn(f'"{text[:80]}" has no value, because {error}.', where)
            return None
        return self.substitute(value, where, depth + 3) if text.startswith("$>>") else value

    def _component(self, path: str) -> Any:
        value: Any = {"components": self.components}
        for key in path.strip().split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _expression(self, text: str, where: Place, depth: int) -> Any:
        def resolve(value: Any) -> Any:
            return self.substitute(value, where, depth + 3) if isinstance(value, str) else value

        def include(name: Any, delimiter: Any = ",") -> Array:
            if self.include is None:
                raise LuaError("there is no folder to include from")
            self.notes.spend("includes", 1, where)
            rows = Array()
            rows.extend(csv_rows(self.include(str(name), where), delimiter, where))
            self.notes.spend("rows", len(rows), where)
            return rows

        try:
            value = evaluate(text[2:], self._variable, resolve, {**FUNCTIONS, "include": include})
        except TooComplexError as error:
            raise InputError(f"The expression {error}.", *where) from error
        except RecursionError:
            raise InputError("Expressions and components are nested too deeply.", *where) from None
        if not isinstance(value, dict | list):
            return value
        return self.substitute(
            value if isinstance(value, Object | Array) else as_parsed(value), where, depth + 3
        )
