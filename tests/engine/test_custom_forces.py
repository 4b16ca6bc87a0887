"""A user's own force, and the example in docs/engine.md."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import GRAVITY, in_space, parts, upright

import jaxbeam


def test_the_manuals_friction_law_takes_its_work_from_the_swing(engine):
    page, names = (Path(__file__).parents[2] / "docs" / "engine.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    # Weight less friction does the spring's work: the drop is 2 (m g - F) / k.
    assert names["height"] == pytest.approx(0.5 - 2 * (25 * GRAVITY - 50) / 2e4, abs=2e-5)
    assert names["slope"] == pytest.approx(2 / 2e4, rel=0.02)


def test_a_force_adds_to_the_inputs_and_may_have_lanes():
    model = in_space(parts(upright("m", 0, beamSpring=0, beamDamp=0)))
    start, push = jaxbeam.initial_state(model), np.array([[0, 0, 0], [0, 0, 100.0]])

    def speed(drag):
        def force(model, state):
            return -jax.numpy.atleast_3d(state.velocity) * drag

        end, _ = jaxbeam.rollout(model, start, 2000, inputs=lambda _: jaxbeam.Inputs(force=push), force=force)
        return end.velocity[1, 2]

    drags = np.array([50.0, 100, 400])
    assert_allclose(speed(drags), 100 / drags * (1 - np.exp(-drags / 100)), rtol=1e-3)


def test_a_force_of_the_wrong_shape_is_refused():
    model = in_space(parts(upright("m", 0)))
    with pytest.raises(ValueError, match=r"force must return the shape \(2, 3\)"):
        jaxbeam.rollout(model, jaxbeam.initial_state(model), 1, force=lambda model, state: np.zeros(3))
