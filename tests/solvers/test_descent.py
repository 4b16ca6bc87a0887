import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitting.solvers.first_order import Descent, Fold, minimize
from fitting.solvers.records import Options
from fitting.solvers.space import Dimension, Space
from jaxbeam.errors import InputError

SPACE = Space([Dimension("a", 1.0, 0.1, 5.0), Dimension("b", 0.0)])
STARTS = np.array([[1.0, 1.0, 5.0], [0.0, 0.0, 1.0]])
TARGETS = np.array([2.0, 9.0, 0.5])


def bowl(values, target):
    a, b = values
    return 1 + jnp.log(a / target) ** 2 + 3 * (b - 0.2 * a) ** 2


@given(st.floats(-50, 50))
def test_a_folded_coordinate_stays_in_bounds_and_has_the_slope_it_claims(free):
    fold, free = Fold(SPACE), np.full((2, 1), free)
    scaled, slope = fold(free)
    assert (SPACE.clip(scaled) == scaled).all()
    np.testing.assert_allclose(slope, (fold(free + 1e-7)[0] - fold(free - 1e-7)[0]) / 2e-7, atol=1e-5)
    np.testing.assert_allclose(fold(fold.undo(scaled))[0], scaled, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [Options("adam"), Options("lbfgs"), Options(optimizer=optax.adam(0.05))],
    ids=["adam", "lbfgs", "own"],
)
def test_each_lane_finds_its_own_minimum_within_bounds(options):
    found = minimize(bowl, SPACE, STARTS, options, (TARGETS,))
    assert found.status == "converged"
    np.testing.assert_allclose(found.lane_values, [[2.0, 5.0, 0.5], [0.4, 1.0, 0.1]], rtol=3e-3)
    assert found.history == sorted(found.history, reverse=True)


def test_new_arguments_do_not_trace_again():
    traces = []
    descent = Descent(lambda *args: traces.append(1) or bowl(*args), SPACE, Options())
    found = [descent.run(STARTS[:, :1], (np.array([target]),)).values[0] for target in (2.0, 3.0)]
    assert found == pytest.approx([2.0, 3.0], rel=3e-3) and len(traces) == 1


def test_the_minimum_stays_stable():
    found = minimize(bowl, SPACE, STARTS[:, :1], Options(), (TARGETS[:1],), lambda values: values[0] / 1.5)
    assert found.values[0] < 1.5 and found.values == pytest.approx([1.5, 0.3], rel=0.01)


def test_an_interrupt_returns_the_best_so_far():
    def interrupt(progress):
        if progress.loss < 1.2:
            raise KeyboardInterrupt

    found = minimize(bowl, SPACE, STARTS[:, :1], Options(on_progress=interrupt), (TARGETS[:1],))
    assert found.status == "interrupted" and 1 < found.objective < 1.2


def test_something_that_is_no_optimizer_is_refused():
    with pytest.raises(InputError, match=r"optax\.adam\(0\.05\)"):
        Descent(bowl, SPACE, Options(optimizer=optax.adam))
