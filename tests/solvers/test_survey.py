import jax.numpy as jnp
import numpy as np
import pytest

from fitting.solvers.records import Block, LeastSquares, Part
from fitting.solvers.solve import solve
from fitting.solvers.space import Space, Unknown


def test_an_expensive_fit_that_starts_across_a_resonance_still_finds_the_value():
    """A steady swing whose size peaks at a stiffness of 26, and falls to a false minimum beyond."""
    time = np.arange(200) / 200

    def swing(stiffness, xp):
        size = 1 + xp.exp(-(xp.log(stiffness / 26) ** 2) / 0.05) + 0.6 * xp.tanh(3 * xp.log(stiffness / 16))
        return size * np.sin(20 * time)[:, None]

    measured = swing(16.0, np)[:, 0] + np.random.default_rng(0).normal(0, 0.01, len(time))
    blocks = [Block("run", "swing", time, measured, 0.01)]
    part = Part(
        lambda values, _: swing(values[0], jnp) - measured[:, None], blocks, cost=0.8, integrates=True
    )
    solution = solve(LeastSquares(Space([Unknown("stiffness", 32.0, 4.0, 200.0)]), [part]))
    assert solution.values[0] == pytest.approx(16, rel=0.01)
