"""Boundaries between compiled kernels, for XLA's CPU back end.

Left alone, it copies a cheap producer into each of its consumers, so that a whole force law is worked out
again for every gather that reads it. A call that it may not inline stops that. Other back ends are untouched.
"""

from collections.abc import Callable

import jax
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

SMALLEST_KERNEL = 64  # entries; less than this is better fused with its neighbours


def in_own_kernel(function: Callable[[Array], Array], x: Array) -> Array:
    """For lowering rules only: the marker on the call does not survive differentiation."""

    def apart(x: Array) -> Array:
        return set_xla_metadata(jax.jit(function)(x), inlineable="false")

    return lax.platform_dependent(x, cpu=apart, default=function)


def stored(x: Array, worth: int = 0) -> Array:
    """The same values, worked out once and kept in memory. So are their tangents and cotangents.

    Small arrays are left to the compiler, unless they feed one of `worth` entries.
    """
    return x if max(x.size, worth) < SMALLEST_KERNEL else _stored_p.bind(x)


_stored_p = Primitive("stored")
_stored_p.def_impl(lambda x: x)
_stored_p.def_abstract_eval(lambda x: x)
ad.deflinear(_stored_p, lambda cotangent: [_stored_p.bind(cotangent)])
batching.primitive_batchers[_stored_p] = lambda arguments, axes: (_stored_p.bind(arguments[0]), axes[0])
mlir.register_lowering(_stored_p, lambda _, x: [x])
mlir.register_lowering(
    _stored_p,
    mlir.lower_fun(lambda x: in_own_kernel(lax.optimization_barrier, x), multiple_results=False),
    platform="cpu",
)
