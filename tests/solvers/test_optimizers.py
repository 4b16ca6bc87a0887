"""Optax's optimizers either fit, say that they stopped early, or are refused with a reason."""

import numpy as np
import optax
import pytest
from optax import contrib
from solver_problems import DECAY_TRUTH, decay_problem

from fitting.solvers.records import Options
from fitting.solvers.solve import solve
from jaxbeam.errors import InputError

UNUSUAL = {
    "two sets of parameters": optax.lookahead(optax.adam(0.1), 5, 0.5),
    "second derivatives": contrib.sophia(0.05),
    "its own gradients": contrib.sam(optax.adam(0.1), optax.sgd(0.01), opaque_mode=True),
    "a minimum of zero": optax.polyak_sgd(),
}


@pytest.mark.parametrize("need", UNUSUAL)
def test_an_optimizer_is_given_what_it_needs(need):
    solution = solve(decay_problem(), Options(optimizer=UNUSUAL[need], starts=1))
    assert solution.status == "converged"
    np.testing.assert_allclose(solution.values, DECAY_TRUTH, atol=0.02)


@pytest.mark.parametrize(
    ("optimizer", "reason"),
    [
        (contrib.dpsgd(0.1, 1.0, 0.1, 0), "a gradient for each example"),
        (optax.partition({"a": optax.sgd(0.1)}, {"weights": "a"}), "one flat array"),
    ],
)
def test_an_optimizer_that_cannot_work_is_refused(optimizer, reason):
    with pytest.raises(InputError, match=reason):
        solve(decay_problem(), Options(optimizer=optimizer, starts=1))
