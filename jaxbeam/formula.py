"""Numbers that remember how they follow from named variables.

Loading is ordinary Python on floats. A `Formula` is a float that also records its recipe, so a fitted
value keeps its gradient through expressions, fall-backs, scale keys and wheel building.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from jax import Array


class Formula(float):
    """A float with its recipe. `operation` names a function that NumPy and jax.numpy both have."""

    __slots__ = ("arguments", "operation", "variables")
    operation: str | None  # None for a variable
    arguments: tuple[float, ...]
    variables: frozenset[str]
    # Makes NumPy scalars defer to the reflected operators below, instead of dropping the recipe.
    __array_priority__ = 100.0

    def __add__(self, other: float) -> float:
        return _operator("add", self, other)

    def __radd__(self, other: float) -> float:
        return _operator("add", other, self)

    def __sub__(self, other: float) -> float:
        return _operator("subtract", self, other)

    def __rsub__(self, other: float) -> float:
        return _operator("subtract", other, self)

    def __mul__(self, other: float) -> float:
        return _operator("multiply", self, other)

    def __rmul__(self, other: float) -> float:
        return _operator("multiply", other, self)

    def __truediv__(self, other: float) -> float:
        return _operator("divide", self, other)

    def __rtruediv__(self, other: float) -> float:
        return _operator("divide", other, self)

    def __mod__(self, other: float) -> float:
        return _operator("mod", self, other)

    def __rmod__(self, other: float) -> float:
        return _operator("mod", other, self)

    def __pow__(self, other: float) -> float:  # type: ignore[override]
        return _operator("power", self, other)

    def __rpow__(self, other: float) -> float:  # type: ignore[override]
        return _operator("power", other, self)

    def __neg__(self) -> float:
        return apply("negative", self)

    def __pos__(self) -> float:
        return self

    def __abs__(self) -> float:
        return apply("abs", self)

    def __deepcopy__(self, memo: Any) -> Formula:
        return self


def variable(name: str, value: float) -> Formula:
    """A named input, with its present value."""
    result = Formula(value)
    result.operation, result.arguments, result.variables = None, (), frozenset([name])
    return result


def variables_of(value: object) -> frozenset[str]:
    """The names that a value depends on; none for anything but a `Formula`."""
    return value.variables if isinstance(value, Formula) else frozenset()


def apply(operation: str, *arguments: float) -> float:
    """Calls a NumPy function such as "sin", "minimum", "less" or "where", keeping the recipe."""
    with np.errstate(all="ignore"):
        value = float(getattr(np, operation)(*(float(argument) for argument in arguments)))
    names = frozenset().union(*(variables_of(argument) for argument in arguments))
    if not names:
        return value
    result = Formula(value)
    result.operation, result.arguments, result.variables = operation, arguments, names
    return result


def _operator(operation: str, left: Any, right: Any) -> float:
    if not all(isinstance(side, int | float | np.number) for side in (left, right)):
        return NotImplemented
    return apply(operation, left, right)


def _levels(formulas: Iterable[float], free: Collection[str]) -> list[list[float]]:
    """Every distinct value in the recipes, grouped so that a group needs only earlier groups."""
    depth: dict[int, int] = {}
    groups: dict[tuple[int, str], list[float]] = defaultdict(list)
    pending = list(formulas)
    while pending:  # no recursion: a long expression makes a deep recipe
        value = pending[-1]
        if id(value) in depth:
            pending.pop()
        elif not isinstance(value, Formula) or value.variables.isdisjoint(free):
            depth[id(value)] = -1
            groups[-1, ""].append(value)
        elif missing := [argument for argument in value.arguments if id(argument) not in depth]:
            pending.extend(missing)
        else:
            depth[id(value)] = 1 + max((depth[id(a)] for a in value.arguments), default=-1)
            groups[depth[id(value)], value.operation or ""].append(value)
    return [groups[key] for key in sorted(groups)]


def evaluator(
    formulas: Sequence[float], free: Collection[str], numpy: Any = None
) -> Callable[[Mapping[str, Any]], Array]:
    """Turns recipes into one JAX function from the `free` variables, each (lanes,), to (formulas, lanes).

    Like operations at one depth run as one array operation, so a whole car's recipes compile quickly.
    With NumPy as `numpy`, it runs on the host.
    """
    jnp = numpy or import_module("jax.numpy")
    levels = _levels(formulas, free)
    slot = {id(value): index for index, value in enumerate(value for level in levels for value in level)}

    def evaluate(values: Mapping[str, Array]) -> Array:
        lanes = jnp.broadcast_shapes((1,), *(jnp.shape(value) for value in values.values()))
        known = jnp.zeros((0, *lanes), jnp.result_type(float, *values.values()))
        for level in levels:
            first = level[0]
            if not isinstance(first, Formula) or first.variables.isdisjoint(free):
                new = jnp.asarray([[float(value)] for value in level])
            elif first.operation is None:
                # Stacked in the caller's order, hundreds of slices fold away instead of being compiled.
                order = {name: number for number, name in enumerate(values)}
                given = jnp.stack([jnp.broadcast_to(value, lanes) for value in values.values()])
                new = given[np.array([order[min(variables_of(value))] for value in level])]
            else:
                slots = np.array(
                    [[slot[id(a)] for a in v.arguments] for v in level if isinstance(v, Formula)]
                )
                new = getattr(jnp, first.operation)(*(known[column] for column in slots.T))
            known = jnp.concatenate([known, jnp.broadcast_to(new, (len(level), *lanes)).astype(known.dtype)])
        return known[np.array([slot[id(formula)] for formula in formulas], dtype=int)]

    return evaluate
