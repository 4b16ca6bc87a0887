"""A law as a function of flat scalars, and the tangent and adjoint laws that JAX derives from it.

A tangent law is traced only when it is lowered. JAX differentiates a loop's body many times over while it
finds which of the loop's values have derivatives, and until then it needs only what depends on what.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any

import jax
import numpy as np

from .graph import Graph, Unlisted

MOST_KEPT = 1024  # laws of each kind, so that a program that makes new ones for ever stays bounded


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _mask(numbers: Any) -> int:
    return sum(1 << number for number in numbers)


class Law:
    """`sources` has, for each output, a bit for each input that it needs; `smooth`, that moves it."""

    sources: Sequence[int]
    smooth: Sequence[int]
    tangent_of: tuple[Law, tuple[int, ...]] | None = None  # and the inputs that move

    def __init__(
        self, name: str, function: Callable[..., Sequence[Any]], inputs: int, dtype: np.dtype
    ) -> None:
        self.name, self.function, self.inputs, self.dtype = name, function, inputs, dtype

    def trace(self) -> Any:
        # Without jit, each small jax.numpy function is inlined, which halves the time to differentiate it.
        with jax.disable_jit(), jax.enable_x64(self.dtype == np.float64):
            return jax.make_jaxpr(self.function)(*[jax.ShapeDtypeStruct((), self.dtype)] * self.inputs)

    @cached_property
    def graph(self) -> Graph | None:
        """None if the law uses an operation that is not listed."""
        return _graph(self.trace(), self.dtype)


def _graph(traced: Any, dtype: np.dtype) -> Graph | None:
    try:
        return Graph(traced, dtype)
    except Unlisted:
        return None


@lru_cache(MOST_KEPT)
def flat_law(function: Callable[..., Any], reads: Any, writes: Any, dtype: np.dtype) -> Law:
    """`reads` and `writes` are the tree structures of the arguments and of the results that are kept."""

    def flat(*scalars: Any) -> list[Any]:
        results = function(*jax.tree.unflatten(reads, scalars))
        wanted = jax.tree.unflatten(writes, [True] * writes.num_leaves)
        kept = jax.tree.map(
            lambda keep, result: result if keep else None, wanted, results, is_leaf=lambda x: x is None
        )
        return [jax.numpy.asarray(result, dtype) for result in jax.tree.leaves(kept)]

    law = Law(getattr(function, "__name__", "law"), flat, reads.num_leaves, dtype)
    traced = law.trace()
    if any(isinstance(value, jax.core.Tracer) for value in traced.consts):
        raise TypeError(f"the law {law.name} closes over a traced value. Pass it as one of the loop's reads.")
    law.graph = graph = _graph(traced, dtype)
    everything = [_mask(range(law.inputs))] * writes.num_leaves
    law.sources, law.smooth = (graph.sources(False), graph.sources(True)) if graph else (everything,) * 2
    return law


def _of_some(law: Law, given: Sequence[Any], places: Sequence[int]) -> Callable[..., Sequence[Any]]:
    def partly(*free: Any) -> Sequence[Any]:
        changed = dict(zip(places, free, strict=True))
        return law.function(*(changed.get(place, value) for place, value in enumerate(given)))

    return partly


@lru_cache(MOST_KEPT)
def tangent_law(law: Law, moving: tuple[int, ...]) -> Law:
    """From the inputs and then the tangents of those `moving`, to the outputs and then their tangents."""

    def with_tangents(*scalars: Any) -> list[Any]:
        given, tangents = scalars[: law.inputs], list(scalars[law.inputs :])
        values, changes = jax.jvp(_of_some(law, given, moving), [given[i] for i in moving], tangents)
        return [*values, *changes]

    derived = Law(f"{law.name}_tangent", with_tangents, law.inputs + len(moving), law.dtype)
    derived.tangent_of = law, moving
    driving = [_mask(law.inputs + n for n, i in enumerate(moving) if mask >> i & 1) for mask in law.smooth]
    derived.sources, derived.smooth = (
        [*masks, *(mask | more if more else 0 for mask, more in zip(masks, driving, strict=True))]
        for masks in (law.sources, law.smooth)
    )
    return derived


@lru_cache(MOST_KEPT)
def adjoint_law(law: Law, linear: tuple[int, ...], live: tuple[int, ...]) -> Law:
    """From the inputs and then the cotangents of the `live` outputs, to those of the `linear` inputs."""

    inner, places, outputs = law, linear, live
    if law.tangent_of and min(linear) >= law.tangent_of[0].inputs and min(live) >= len(law.sources) // 2:
        # The transpose of a tangent is reverse mode on the law itself, which is quicker to trace.
        inner, moving = law.tangent_of
        places = tuple(moving[place - inner.inputs] for place in linear)
        outputs = tuple(output - len(inner.sources) for output in live)

    def backwards(*scalars: Any) -> Sequence[Any]:
        partly, zero = _of_some(inner, scalars[: inner.inputs], places), law.dtype.type(0)

        def chosen(*free: Any) -> list[Any]:
            results = partly(*free)
            return [results[output] for output in outputs]

        about = [zero if inner is law else scalars[place] for place in places]
        return jax.vjp(chosen, *about)[1](list(scalars[law.inputs :]))

    def reached(masks: Sequence[int], place: int) -> int:
        fed = (n for n, output in enumerate(live) if law.smooth[output] >> place & 1)
        return reduce(or_, (masks[live[n]] | 1 << law.inputs + n for n in fed), 0) & ~_mask(linear)

    derived = Law(f"{law.name}_adjoint", backwards, law.inputs + len(live), law.dtype)
    graph, masks = derived.graph, (law.sources, law.smooth)
    # The exact sources often spare the backward pass from repeating a call whose results act linearly.
    derived.sources, derived.smooth = (
        graph.sources(smooth) if graph else [reached(masks[smooth], place) for place in linear]
        for smooth in (False, True)
    )
    return derived
