import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitting.solvers.first_order import BoundTransform, Descent, Frame
from fitting.solvers.records import Options
from fitting.solvers.space import Space, Unknown
from jaxbeam.errors import InputError

SPACE = Space([Unknown("a", 1.0, 0.1, 5.0), Unknown("b", 0.0)])
STARTS = np.array([[1.0, 1.0, 5.0], [0.0, 0.0, 1.0]])
TARGETS = np.array([2.0, 9.0, 0.5])


def bowl(values, target):
    a, b = values
    return 1 + jnp.log(a / target) ** 2 + 3 * (b - 0.2 * a) ** 2


def descend(descent, starts, targets):
    """The values that rounds in ever smaller frames lead to."""
    scaled = SPACE.clip(SPACE.to_scaled(starts))

    @jax.jit
    def evaluate(scaled):
        value, pull_back = jax.vjp(
            lambda point: bowl(SPACE.traced_values(point), targets), jnp.asarray(scaled)
        )
        return value, pull_back(jnp.ones_like(value))[0]

    for size in np.repeat(0.25 ** np.arange(5), 2):
        frame = Frame.upright(descent.bounds.undo(scaled), size, np.full(len(targets), 0.25 / size))
        scaled = descent.round(frame, (targets,), 120, lambda x: jax.device_get(evaluate(x))).scaled
    return SPACE.to_values(scaled)


@given(st.floats(-50, 50))
def test_a_transformed_coordinate_stays_in_bounds_and_has_the_slope_it_claims(free):
    transform, free = BoundTransform(SPACE), np.full((2, 1), free)
    scaled, slope = transform(free)
    assert (SPACE.clip(scaled) == scaled).all()
    np.testing.assert_allclose(
        slope, (transform(free + 1e-7)[0] - transform(free - 1e-7)[0]) / 2e-7, atol=1e-5
    )
    np.testing.assert_allclose(transform(transform.undo(scaled))[0], scaled, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [Options("adam"), Options("lbfgs"), Options(optimizer=optax.adam(0.05))],
    ids=["adam", "lbfgs", "own"],
)
def test_each_lane_finds_its_own_minimum_within_bounds(options):
    found = descend(Descent(bowl, SPACE, options), STARTS, TARGETS)
    np.testing.assert_allclose(found, [[2.0, 5.0, 0.5], [0.4, 1.0, 0.1]], rtol=3e-3)


def test_new_arguments_do_not_trace_again():
    traces = []
    descent = Descent(lambda *args: traces.append(1) or bowl(*args), SPACE, Options(optimizer=optax.lbfgs()))
    counts = []
    for target in (2.0, 3.0):
        assert descend(descent, STARTS[:, :1], np.array([target]))[0, 0] == pytest.approx(target, rel=3e-3)
        counts.append(len(traces))
    assert counts[0] == counts[1] > 0


def test_something_that_is_no_optimizer_is_refused():
    with pytest.raises(InputError, match=r"optax\.adam\(0\.05\)"):
        Descent(bowl, SPACE, Options(optimizer=optax.adam))
