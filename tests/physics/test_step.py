"""The step and the rollout as JAX functions: purity, tracing, precision, and gradients on the switches."""

import re
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from specimens import FIXED, GRAVITY, STEP, box, in_space, on_earth, parts, per_node, plate, upright

import jaxbeam
from jaxbeam import rollouts

ELASTIC = {"beamDeform": "FLT_MAX"}


def spring(stiffness=4e4, **keys):
    return in_space(
        parts(upright("m", 0, beamSpring=stiffness, beamDamp=100, **ELASTIC, **keys)), gravity=GRAVITY
    )


def height(_, state):
    return state.position[1, 2]


def test_the_step_is_semi_implicit_euler_and_the_rollout_repeats_it():
    model, position, speed, expected = spring(), 1.0, 0.0, []
    start = state = jaxbeam.initial_state(model)
    for _ in range(23):
        speed += STEP * (-(4e4 * (position - 1) + 100 * speed) / 100 - GRAVITY)
        position += STEP * speed
        expected.append(position)
        state = jaxbeam.step(model, state)
    end, samples = jaxbeam.rollout(model, start, 23, height, every=5)
    assert_allclose(state.position, [[0, 0, 0], [0, 0, position]], rtol=1e-13)
    assert_allclose(end.velocity, [[0, 0, 0], [0, 0, speed]], rtol=1e-10)
    assert_allclose(samples, expected[4::5], rtol=1e-13)
    assert start.position[1, 2] == 1


def test_new_values_and_a_model_loaded_again_are_not_traced_again():
    traces = []

    def observe(model, state):
        traces.append(model)
        return height(model, state)

    def sag(model):
        return 1 - jaxbeam.rollout(model, jaxbeam.initial_state(model), 400, observe)[1].min()

    first, count = sag(spring()), len(traces)
    assert sag(spring(8e4, beamPrecompression=1.001)) < 0.6 * first
    assert len(traces) == count


def test_checkpoints_change_neither_samples_nor_gradient(monkeypatch):
    def sag(steps):
        model = spring()
        state = jaxbeam.initial_state(model)

        def total(model):
            # A new `observe` makes the rollout trace again.
            return jaxbeam.rollout(model, state, steps, lambda *now: height(*now) - 1)[1].sum()

        return ravel_pytree(jax.jit(jax.value_and_grad(total))(model))[0]

    stored = sag(101)
    monkeypatch.setattr(rollouts, "STORED_BYTES", 0)
    assert_allclose(sag(101), stored, rtol=1e-9)


def operations(model):
    """The names of the operations in one step, as an accelerator would get it."""
    traced = jaxbeam.step.trace(model, jax.eval_shape(jaxbeam.initial_state, model))
    return re.findall(r"stablehlo\.(\w+)", traced.lower(lowering_platforms=("cuda",)).as_text())


def test_unused_terms_are_absent_from_the_trace():
    model = spring()
    bare = operations(model)
    assert not {"case", "exponential", "log", "atan2", "sine", "scatter"} & set(bare)
    unused = {name for name, term in vars(model.params).items() if term is None}
    assert unused == set(vars(model.params)) - {"world", "nodes", "beams"}
    # Terms that are written in the file, but switched off, cost nothing either.
    idle = upright(
        "m", 0, {"chemEnergy": 100, "flashPoint": False}, **ELASTIC, dampCutoffHz=0, beamDampFast=1
    )
    still = plate("p", (0, 0, 0), dragCoef=0)
    unwritten = parts(upright("m", 0, **ELASTIC), nodes=still["nodes"])
    assert operations(in_space(parts(idle, still))) == operations(in_space(unwritten))
    for keys in ({"dampCutoffHz": 50}, {"beamType": "|BOUNDED"}, {"beamStrength": 1e5}):
        assert len(operations(spring(**keys))) > len(bare)


def test_importing_changes_no_jax_setting():
    script = """
import os, jax
before = dict(jax.config.values), dict(os.environ)
import jaxbeam, fitting
[getattr(package, name) for package in (jaxbeam, fitting) for name in package.__all__]
after = jax.config.values, os.environ
print([key for old, new in zip(before, after) for key in new if key in old and old[key] != new[key]],
      [key for key in os.environ if key not in before[1]])
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "[] []\n"
    )


def test_float32_holds_after_a_kilometre():
    source = parts(
        box("b", (0.1, 0.2, 0.3), (1.1, 2.3, 0.7), {"nodeWeight": 25}, {"beamSpring": 4e6, "beamDamp": 580})
    )
    model, velocity = in_space(source, dtype=np.float32), np.array([10, -30, 0])
    end = jaxbeam.rollout(model, jaxbeam.initial_state(model, velocity=velocity), 80_000)[0]
    placed = np.asarray(model.params.nodes.position, float)
    assert {leaf.dtype for leaf in jax.tree.leaves(end)} == {np.dtype("float32")}
    assert_allclose(end.position, placed + 40 * velocity, atol=1e-3)
    shape = np.asarray(end.relative_position, float).T
    lengths = [np.linalg.norm(x[:, None] - x, axis=2) for x in (shape, placed)]
    assert 4e6 * np.abs(lengths[0] - lengths[1]).max() < 2  # N


@pytest.fixture(scope="module")
def on_switches():
    """Every specimen starts on a switch or a singularity of its law, exactly so in float32 too."""
    damper = {"beamType": "|BOUNDED", "beamDampRebound": 900, "beamDampFast": 100, "beamDampReboundFast": 200}
    damper |= {"beamDampVelocitySplit": 0.25, "beamSpring": 1e4, "beamLimitSpring": 1e5, "boundZone": 0.125}
    source = parts(
        upright("at rest", 0, None, 1, **damper),
        upright("on a split", 1, None, 1, **damper),
        upright("on a bound", 2, None, 1, **damper, longBoundRange=0.25),
        upright("no travel", 3, None, 1, **damper, beamLongBound=0, beamShortBound=0),
        upright("slack", 4, None, 1, beamType="|SUPPORT"),
        plate("still air", (0, 0, 3), 0, {}),
        nodes=[["a", 5, 0, 1], ["b", 5, 0, 1], ["c", 6, 0, 1, FIXED], ["touching", 7, 0, 0]],
        beams=[["a", "b"], ["a", "b", damper]],
        triangles=[["a", "b", "c"]],
    )

    def start(dtype):
        model = on_earth(source, dtype=dtype)
        position = np.asarray(model.params.nodes.position) + per_node(model, {"on a bound": (0, 0, 0.25)})
        velocity = per_node(model, {"on a split": (0, 0, -0.25)})
        return model, jaxbeam.initial_state(model, position=position, velocity=velocity)

    return start


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_gradients_are_finite_at_rest_on_a_split_on_a_bound_and_at_zero_length(on_switches, dtype):
    def both_modes(model, state):
        def after(model, state):
            return jaxbeam.step(model, state).velocity.sum()

        ones = jax.tree.map(jnp.ones_like, (model, state))
        return jax.jvp(after, (model, state), ones)[1], jax.grad(after, (0, 1))(model, state)

    (model, state), both_modes = on_switches(dtype), jax.jit(both_modes)
    for smoothing in (1, 0):
        world = replace(model.params.world, smoothing=jnp.asarray(smoothing, dtype))
        forward, reverse = both_modes(replace(model, params=replace(model.params, world=world)), state)
        leaves = jax.tree.leaves_with_path(reverse)
        assert not [jax.tree_util.keystr(path) for path, leaf in leaves if not np.isfinite(leaf).all()]
        assert np.isfinite(forward)
        assert np.abs(reverse[0].params.beams.spring).max() > 0


def test_a_derivative_along_all_parameters_at_once_is_finite(on_switches):
    model, state = on_switches(np.float64)

    def speed(params):
        return jaxbeam.step(replace(model, params=params), state).velocity.sum()

    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model.params))
    assert np.isfinite(jax.jvp(speed, (model.params,), (model.params,))[1])


def test_reverse_mode_stores_about_the_square_root_of_a_long_run(monkeypatch):
    monkeypatch.setattr("jaxbeam.rollouts.STORED_BYTES", 0)
    model = on_earth(parts(*(upright(f"mass {i}", i, None, 1) for i in range(20))))
    state = jaxbeam.initial_state(model)

    def stored(steps):
        def height(model):
            return jaxbeam.rollout(model, state, steps)[0].position.sum()

        # What the forward pass keeps for the backward one; no run is needed to count it.
        kept = jax.eval_shape(lambda model: jax.vjp(height, model)[1], model)
        return sum(leaf.size for leaf in jax.tree.leaves(kept))

    assert 5 < stored(1_000_000) / stored(10_000) <= 10
