"""What the plain lowering does for speed, and that it changes no number."""

import jax
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from jaxbeam.engine import Loop, Sum, Vec, at, each

FIRST, SECOND = np.array([[3, 0, 2, 2], [1, 4, 0, 3]])
POSITION = np.random.default_rng(0).normal(size=(3, 5, 2))


@pytest.fixture(autouse=True)
def plain(monkeypatch):
    monkeypatch.setenv("JAXBEAM_ENGINE", "plain")


def over_pairs(law, position):
    result = Sum(3, len(FIRST))
    return each([Loop(law, (at(position, FIRST), at(position, SECOND)), at(result))], result)


def test_a_vector_is_gathered_once_for_all_three_components():
    span = jax.jit(lambda position: over_pairs(lambda a, b: b - a, position))
    assert span.lower(POSITION).as_text().count('"stablehlo.gather"(') == 2
    assert_allclose(span(POSITION), POSITION[:, SECOND] - POSITION[:, FIRST])


def test_components_that_are_swapped_or_treated_apart_keep_their_places():
    def law(a, b):
        span = b - a
        return Vec(span.y * a.x, span.x * a.x, 2 * span.z) + span * b.z

    a, b = POSITION[:, FIRST], POSITION[:, SECOND]
    x, y, z = b - a
    assert_allclose(over_pairs(law, POSITION), np.array([y * a[0], x * a[0], 2 * z]) + (b - a) * b[2])


def cable(a, b):
    span = b - a
    return lax.cond(span @ span > 100, lambda: span * (span @ span), lambda: Vec(0.0, 0.0, 0.0))


@pytest.mark.parametrize("pulled", [0, 20], ids=["all slack", "one taut in one lane"])
def test_a_law_is_skipped_only_while_no_element_needs_it(pulled):
    def directly(position):
        span = position[:, SECOND] - position[:, FIRST]
        squared = (span * span).sum(0)
        return (squared > 100) * squared * span

    def with_derivatives(function):
        return jax.jit(lambda x: (function(x), jax.jacfwd(function)(x), jax.jacrev(function)(x)))

    position = POSITION.copy()
    position[0, 4, 1] += pulled
    ours = with_derivatives(lambda x: over_pairs(cable, x))
    assert "stablehlo.case" in ours.lower(position).as_text()
    for found, wanted in zip(ours(position), with_derivatives(directly)(position), strict=True):
        assert_allclose(found, wanted, atol=1e-9)
        assert np.any(found) == bool(pulled)
