"""Seeded random loops against the same arithmetic in ordinary JAX, in values and both derivative modes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from jaxbeam.engine import Loop, Sum, Vec, at, each, shared
from jaxbeam.errors import InputError


def law(a, b, own, picked, scale):
    span = b - a
    length = jnp.sqrt(span.x**2 + span.y**2 + span.z**2 + 0.1)

    def rare():
        deeper = lax.cond(picked > 0.5, lambda: jnp.exp(-picked * length) / (1 + own**2) + own, lambda: own)
        return jnp.sin(length * deeper) * jnp.log(length + 2) + scale / length

    extra = lax.cond(own > 0.7, rare, lambda: jnp.zeros_like(own))
    pull = span * ((own * length + extra) / scale)
    return pull, -pull, own * scale + lax.stop_gradient(picked), extra, length


class Case:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.nodes, self.count = [(1, 1), (3, 2), (9, 40), (13, 67), (8, 64), (30, 11)][seed % 6]
        self.first, self.second = random.integers(self.nodes, size=(2, self.count))
        lanes = [1, 2, 1, 9, 1, 4, 17][seed % 7]
        cores = (3, self.nodes), (self.count + 2,), (self.nodes,), (), (self.count,)
        *self.arrays, rows = (random.random((*core, random.choice([1, lanes]))) for core in cores)
        self.rows = np.floor((self.nodes + 4) * rows - 2)  # some lie outside, and are clipped
        self.arrays[3] += 0.5

    def by_engine(self, points, own, pool, scale):
        force, kept, pooled, total = results = Sum(3, self.nodes), Sum(self.count + 2), Sum(self.nodes), Sum()
        rows, middle = at(self.rows.astype(points.dtype)), slice(1, -1)
        reads = (
            at(points, self.first),
            at(points, self.second),
            at(own, middle),
            at(pool, rows),
            shared(scale),
        )
        writes = (
            at(force, self.first),
            at(force, self.second),
            at(kept, middle),
            at(pooled, rows),
            shared(total),
        )
        return each([Loop(law, reads, writes)], results)

    def by_jax(self, *arrays):
        def one_lane(points, own, pool, scale, rows):
            ends = Vec(*points[:, self.first]), Vec(*points[:, self.second])
            pull, push, kept, extra, length = jax.vmap(law, (0, 0, 0, 0, None))(
                *ends, own[1:-1], pool[rows], scale
            )
            force = jnp.zeros_like(points).at[:, self.first].add(jnp.stack([*pull]))
            force = force.at[:, self.second].add(jnp.stack([*push]))
            return force, jnp.pad(kept, 1), jnp.zeros_like(pool).at[rows].add(extra), length.sum()

        arrays = *arrays, self.rows.clip(0, self.nodes - 1).astype(int)
        return jax.vmap(one_lane, -1, -1)(*(self.widened(x) for x in arrays))

    def widened(self, x):
        return jnp.broadcast_to(x, (*x.shape[:-1], max(one.shape[-1] for one in (*self.arrays, self.rows))))


@pytest.mark.parametrize("seed", range(12))
def test_values_and_derivatives_match_ordinary_jax(engine, seed):
    case, dtype = Case(seed), np.float32 if seed % 4 == 3 else np.float64
    random, arrays = np.random.default_rng(seed), [x.astype(dtype) for x in case.arrays]
    directions = [random.normal(size=(1 + seed, *x.shape)).astype(dtype) for x in arrays]

    def everything(function):
        def flat(*arrays):
            return jnp.concatenate([case.widened(x).ravel() for x in function(*arrays)])

        def loss(*arrays):
            return jnp.sin(flat(*arrays)).sum()

        columns = jax.vmap(lambda *along: jax.jvp(flat, tuple(arrays), along), out_axes=(None, 0))(
            *directions
        )
        return columns, jax.grad(jax.checkpoint(loss) if seed % 2 else loss, (0, 1, 2, 3))(*arrays)

    found, expected = (jax.jit(lambda f=f: everything(f))() for f in (case.by_engine, case.by_jax))
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert one.dtype == dtype
        assert_allclose(one, other, rtol=0, atol=3000 * np.finfo(dtype).eps * max(1, np.abs(other).max()))


@pytest.mark.parametrize("seed", [2, 3])
def test_nested_batches_and_second_derivatives_match_ordinary_jax(engine, seed):
    case, random = Case(seed), np.random.default_rng(seed)
    points, own, pool, scale = case.arrays
    many_points, many_owns = points + random.random((2, *points.shape)), own * random.random((5, *own.shape))

    def everything(function):
        def loss(points, own, scale):
            return sum(jnp.sin(case.widened(x)).sum() for x in function(points, own, pool, scale))

        nested = jax.vmap(jax.vmap(loss, (None, 0, None)), (0, None, None))
        through = jax.grad(lambda *x: jnp.sin(nested(*x)).sum(), (0, 1, 2))(many_points, many_owns, scale)
        return through, jax.hessian(lambda x: loss(points * x[0], own * x[1], scale * x[2]))(jnp.ones(3))

    found, expected = (jax.jit(lambda f=f: everything(f))() for f in (case.by_engine, case.by_jax))
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_allclose(one, other, rtol=0, atol=1e-9 * np.abs(other).max())


def double(x):
    return 2 * x


@pytest.mark.parametrize("rows", [[0, 3], [-1], 3, [0.5], [[0]]])
def test_rows_outside_an_array_are_refused(rows):
    with pytest.raises(IndexError, match="from 0 to 2"):
        at(np.ones((3, 1)), rows)


def test_reads_and_writes_must_agree_in_length():
    result = Sum(4)
    with pytest.raises(ValueError, match="number of rows"):
        each([Loop(double, (at(np.ones((3, 1))),), at(result))], result)


def test_a_law_may_not_close_over_a_traced_value():
    def scaled(factor):
        result = Sum(3)
        return each([Loop(lambda x: factor * x, (at(np.ones((3, 1))),), at(result))], result)

    with pytest.raises(TypeError, match="closes over a traced value"):
        jax.jit(scaled)(2.0)


def rarely(x):
    return lax.cond(x > 0.5, lambda: jnp.sin(x), lambda: jnp.zeros_like(x))


def test_a_branch_without_lanes_adds_to_a_sum_with_lanes(engine):
    narrow, wide, total = np.linspace(0, 1, 11)[:, None], np.arange(33.0).reshape(11, 3), Sum(11)
    loops = [Loop(rarely, (at(narrow),), at(total)), Loop(double, (at(wide),), at(total))]
    found = jax.jit(lambda: each(loops, total))()
    assert_allclose(found, np.where(narrow > 0.5, np.sin(narrow), 0) + 2 * wide)


def doubled_by_engine(x):
    result = Sum(len(x))
    return each([Loop(double, (at(x),), at(result))], result)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_is_not_read_as_single(engine, dtype):
    x = jnp.arange(70, dtype=dtype)[:, None]
    assert (jax.jit(lambda x: doubled_by_engine(x))(x) == 2 * x).all()


def test_an_empty_batch_gives_an_empty_result(engine):
    run, x = jax.jit(jax.vmap(doubled_by_engine)), jnp.ones((0, 70, 1))
    assert "jaxbeam_" not in run.lower(x).as_text()  # a native loop runs at least once
    assert run(x).shape == x.shape


def test_held_rows_may_not_be_held_in_turn():
    rows = np.zeros((3, 1))
    with pytest.raises(IndexError, match="themselves"):
        at(np.ones((3, 1)), at(rows, at(rows)))


def test_more_held_rows_than_float32_can_count_are_refused():
    def picked(pool):
        result = Sum(3)
        return each([Loop(double, (at(pool, at(np.zeros((3, 1), np.float32))),), at(result))], result)

    assert jax.eval_shape(picked, jax.ShapeDtypeStruct((2**24, 1), np.float32)).shape == (3, 1)
    with pytest.raises(InputError, match="float64"):
        jax.eval_shape(picked, jax.ShapeDtypeStruct((2**24 + 2, 1), np.float32))
