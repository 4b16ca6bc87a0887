"""Gives each fitted part its scope: the variables of its slots, and the components of all parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .definitions import Definitions
from .parts import Fitted
from .substitution import Scope, ScopedText
from .syntax import Array, Object, place

Scopes = Mapping[Fitted | None, Scope]


def scopes_of(parts: Sequence[Fitted], root: Scope) -> Scopes:
    """Fills in `root.components`. Nothing is evaluated yet, since variables and components use each other."""
    scopes: dict[Fitted | None, Scope] = {None: root}
    for fitted in parts:
        own = fitted.slot.values.get("variables") if fitted.slot else None
        outer = scopes[fitted.parent]
        scopes[fitted] = _inside(outer, own) if isinstance(own, Object) else outer
        if isinstance(tree := fitted.part.get("components"), Object):
            _merge(root.components, tree, scopes[fitted])
    return scopes


def settle(scopes: Iterable[Scope]) -> None:
    for scope in dict.fromkeys(scopes):
        if isinstance(scope.variables, Definitions):
            scope.variables.settle()


def _inside(outer: Scope, own: Object) -> Scope:
    def define(name: str) -> Any:
        return scope.substitute(own[name], places[name])

    outer.notes.spend("values", len(own))
    places = {name: place(own, name) for name in own}
    scope = replace(outer, variables=Definitions(places, define, outer.variables, outer.notes))
    return scope


def _merge(target: Object, tree: Object, scope: Scope) -> None:
    """A deep merge. Lists are joined; of other values, the later wins."""
    scope.notes.spend("substitutions", len(tree))
    for key, value in tree.items():
        if isinstance(value, Object):
            if not isinstance(target.get(key), Object):
                target[key] = Object(value.source, value.start)
                target[key].spans = value.spans
            _merge(target[key], value, scope)
        elif isinstance(value, Array) and isinstance(target.get(key), Array):
            target[key].extend(_scoped(value, scope))
        else:
            target[key] = _scoped(value, scope)


def _scoped(value: Any, scope: Scope) -> Any:
    """A copy whose expressions keep this scope, whichever part uses them."""
    if isinstance(value, str) and value.startswith("$"):
        text = ScopedText(value)
        text.scope = scope
        return text
    if not isinstance(value, Object | Array):
        return value
    scope.notes.spend("substitutions", len(value), place(value))
    copy = type(value)(value.source, value.start)
    copy.spans = value.spans  # type: ignore[assignment]
    if isinstance(copy, Object) and isinstance(value, Object):
        copy.update((key, _scoped(item, scope)) for key, item in value.items())
    elif isinstance(copy, Array):
        copy.extend(_scoped(item, scope) for item in value)
    return copy
