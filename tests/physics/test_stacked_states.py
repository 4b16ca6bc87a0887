"""States that vmap or sampling has stacked still give positions and velocities."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_cars import NODES, write_model

import jaxbeam


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    """Three nodes, so that a mix-up of axes would raise no error."""
    nodes = [NODES, ["a", 0, 0, 5], ["b", 1, 0, 6], ["c", 0, 2, 7]]
    return jaxbeam.load(write_model(tmp_path_factory.mktemp("points") / "points.jbeam", nodes=nodes))


def test_states_from_vmap_read_like_each_one_alone(points):
    def thrown(velocity):
        return jaxbeam.step(points, jaxbeam.initial_state(points, velocity=velocity))

    velocities = np.arange(9.0).reshape(3, 3)
    states, alone = jax.vmap(thrown)(velocities), [thrown(velocity) for velocity in velocities]
    assert_allclose(states.position, [state.position for state in alone], atol=1e-6)
    assert_allclose(states.velocity, [state.velocity for state in alone], atol=1e-6)


def test_observed_states_read_like_observed_positions(points):
    start = jaxbeam.initial_state(points, velocity=np.array([1.0, 2, 3]))
    states, positions = jaxbeam.rollout(points, start, 5, lambda _, state: (state, state.position))[1]
    assert_allclose(states.position, positions, atol=1e-6)
