"""Boundaries between compiled kernels, for XLA's CPU back end.

Left alone, it copies a cheap producer into each of its consumers, so that a whole force law is worked out
again for every gather that reads it. A call that it may not inline stops that. Other back ends are untouched.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def _in_own_kernel(function: Callable[[Array], Array], x: Array) -> Array:
    """For lowering rules only: the marker on the call does not survive differentiation."""
    return set_xla_metadata(jax.jit(function)(x), inlineable="false")


def linear_primitive(name: str, function: Callable, shape: Callable, transpose: Callable) -> Primitive:
    """A linear operation that keeps its form through both modes of differentiation and through vmap.

    vmap's batch becomes a further last axis, where Jacobian columns fill the vector units as lanes do.
    `function` is also told, as `kernel`, how to run a part of itself apart from its neighbours.
    """
    primitive = Primitive(name)

    def batched(arguments: Sequence[Array], axes: Sequence[int | None], **params: Any) -> tuple[Array, int]:
        size = next(x.shape[axis] for x, axis in zip(arguments, axes, strict=True) if axis is not None)
        moved = [
            jnp.broadcast_to(x[..., None], (*x.shape, size)) if axis is None else jnp.moveaxis(x, axis, -1)
            for x, axis in zip(arguments, axes, strict=True)
        ]
        result = primitive.bind(*moved, **params)
        return result, result.ndim - 1

    plain, on_cpu = (partial(function, kernel=kernel) for kernel in (lambda part, x: part(x), _in_own_kernel))
    primitive.def_impl(plain)
    primitive.def_abstract_eval(lambda x, *others, **params: x.update(shape=shape(x.shape, **params)))
    ad.deflinear2(primitive, transpose)
    batching.primitive_batchers[primitive] = batched
    mlir.register_lowering(primitive, mlir.lower_fun(plain, multiple_results=False))
    mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=False), platform="cpu")
    return primitive


def _kept(x: Array, *, kernel: Callable) -> Array:
    return kernel(lax.optimization_barrier, x) if kernel is _in_own_kernel else x


def stored(x: Array) -> Array:
    """The same values, worked out once and kept in memory. So are their tangents and cotangents."""
    return _stored_p.bind(x)


def splice(whole: Array, first: int, part: Array) -> Array:
    """Overwrites rows from `first` on. Done in place, which is far quicker than joining long arrays."""
    if part.shape[-2] == whole.shape[-2]:
        return part
    lanes = max(whole.shape[-1], part.shape[-1])
    whole, part = (jnp.broadcast_to(x, (*x.shape[:-1], lanes)) for x in (whole, part))
    return _splice_p.bind(whole, part, first=first, count=part.shape[-2], axis=whole.ndim - 2)


def component_sum(vectors: Array) -> Array:
    """Adds up a first axis of three. It and `spread` are each other's transpose."""
    return _sum_p.bind(vectors)


def spread(scalars: Array) -> Array:
    """The same value for each of three components.

    Plain broadcasting would do, but its transpose is a reduction, which costs reverse mode half its time.
    """
    return _spread_p.bind(scalars)


def _overwritten(whole: Array, part: Array, *, first: int, count: int, axis: int, kernel: Callable) -> Array:
    kept = partial(_kept, kernel=kernel)
    return kept(lax.dynamic_update_slice_in_dim(kept(whole), kept(part), first, axis))


def _split(cotangent: Array, *inputs: Any, first: int, count: int, axis: int) -> list[Array | None]:
    part = _stored_p.bind(lax.slice_in_dim(cotangent, first, first + count, axis=axis))
    rest = _splice_p.bind(cotangent, jnp.zeros_like(part), first=first, count=count, axis=axis)
    return [own if ad.is_undefined_primal(x) else None for x, own in zip(inputs, (rest, part), strict=True)]


_stored_p: Primitive = linear_primitive(
    "stored", _kept, lambda shape: shape, lambda y, _: [_stored_p.bind(y)]
)

_splice_p = linear_primitive("splice", _overwritten, lambda shape, **_: shape, _split)
_sum_p = linear_primitive(
    "component_sum", lambda x, kernel: x[0] + x[1] + x[2], lambda shape: shape[1:], lambda y, _: [spread(y)]
)
_spread_p = linear_primitive(
    "spread",
    lambda x, kernel: lax.broadcast(x, (3,)),
    lambda shape: (3, *shape),
    lambda y, _: [component_sum(y)],
)
