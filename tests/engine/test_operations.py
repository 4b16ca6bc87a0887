"""Each operation that native code allows, against XLA's own on edge values."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from jaxbeam.engine import Loop, Sum, at, each, graph

EXACT = {
    "add": lax.add, "sub": lax.sub, "mul": lax.mul, "div": lax.div, "max": lax.max, "min": lax.min,
    "lt": lax.lt, "le": lax.le, "gt": lax.gt, "ge": lax.ge, "eq": lax.eq, "ne": lax.ne,
    "neg": lambda x, y: -x,
    "abs": lambda x, y: jnp.abs(x),
    "sqrt": lambda x, y: jnp.sqrt(x),
    "floor": lambda x, y: jnp.floor(x),
    "square": lambda x, y: jnp.square(x),
    "and": lambda x, y: (x > 0) & (y > 0),
    "or": lambda x, y: (x > 0) | (y > 0),
    "not": lambda x, y: ~(x > y),
    "select": lambda x, y: jnp.where(x > 0, x, y),
    "cond": lambda x, y: lax.cond(x < y, lambda: x, lambda: -y),
    "to a flag": lambda x, y: x.astype(bool),
    "held": lambda x, y: lax.stop_gradient(x),
    "zeroth power": lambda x, y: x**0,
    "constant power": lambda x, y: jnp.asarray(2.0, x.dtype) ** 3,
}  # fmt: skip
ROUNDED = {
    "exp": lambda x, y: jnp.exp(x),
    "log": lambda x, y: jnp.log(x),
    "sin": lambda x, y: jnp.sin(x),
    "cos": lambda x, y: jnp.cos(x),
    "atan2": lax.atan2,
    "rsqrt": lambda x, y: lax.rsqrt(x),
    **{f"power {n}": lambda x, y, n=n: x**n for n in (-3, -2, -1, 3, 4, 5)},
}
LISTED = EXACT | ROUNDED


def edge_pairs(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.tiny, 1e-5, 0.5, 1, 1 + limits.eps, 2, 3, 80, 1e6, limits.max, np.inf]
    return np.array(list(product([*sizes, *np.negative(sizes), np.nan], repeat=2)), dtype).T[..., None]


def over_elements(law, x, y):
    results = jax.tree.map(lambda _: Sum(len(x)), jax.eval_shape(law, x[0, 0], y[0, 0]))
    return each([Loop(law, (at(x), at(y)), at(results))], results)


def every_operation(x, y):
    return {name: operation(x, y) for name, operation in LISTED.items()}


def test_every_listed_operation_is_tried():
    assert {*graph.ARITHMETIC, *graph.COMPARISONS, *graph.LOGIC} <= LISTED.keys()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("as_lanes", [False, True])
def test_each_operation_gives_what_xla_gives(engine, dtype, as_lanes):
    x, y = edge_pairs(dtype)
    expected = jax.jit(jax.vmap(every_operation))(x[:, 0], y[:, 0])
    shape = (25, 25) if as_lanes else x.shape
    lowered = jax.jit(lambda *xy: over_elements(every_operation, *xy)).lower(
        x.reshape(shape), y.reshape(shape)
    )
    assert ("jaxbeam_" in lowered.as_text()) == (engine == "native")
    for name, found in lowered.compile()(x.reshape(shape), y.reshape(shape)).items():
        found = np.broadcast_to(found, shape).ravel()  # a constant has no lanes
        wanted = np.asarray(expected[name], dtype)
        if name in EXACT:
            assert_array_equal(found, wanted, name)
        else:
            assert_allclose(
                found, wanted, rtol=8 * np.finfo(dtype).eps, atol=np.finfo(dtype).tiny, err_msg=name
            )


UNLISTED = {
    "tanh": lambda x, y: jnp.tanh(x) * y,
    "a power that is no whole number": lambda x, y: x**y,
    "an array": lambda x, y: jnp.linalg.norm(jnp.stack([x, y])),
    "integers": lambda x, y: ((3 * x).astype(jnp.int32) + 1) * y,
    "a sum of flags": lambda x, y: ((x > 1).astype(jnp.int32) + (y > 1).astype(jnp.int32)) * x,
    "three branches": lambda x, y: lax.switch((x > 1).astype(jnp.int32) * 2, [jnp.sin, jnp.cos, jnp.exp], y),
    "its own derivative": lambda x, y: jax.nn.softplus(x - y),
}


@pytest.mark.parametrize("name", UNLISTED)
def test_a_law_with_any_other_operation_lowers_plainly(name, monkeypatch):
    monkeypatch.setenv("JAXBEAM_ENGINE", "native")
    law, (x, y) = UNLISTED[name], np.random.default_rng(0).uniform(0.5, 2, (2, 7, 1))

    def derivatives(function):
        def total(x):
            return (function(x) ** 2).sum()

        return jax.jit(lambda x: (function(x), jax.jacfwd(function)(x), jax.grad(total)(x)))

    ours = derivatives(lambda x: over_elements(law, x, y))
    assert "jaxbeam_" not in ours.lower(x).as_text()
    expected = derivatives(lambda x: jax.vmap(law)(x[:, 0], y[:, 0])[:, None])(x)
    for found, wanted in zip(ours(x), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-12)
