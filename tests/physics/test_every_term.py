"""One model with every term at once: gradients, recovery from noisy data, lanes, vmap and other back ends."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from specimens import (
    ATMOSPHERE,
    FIXED,
    GRAVITY,
    PSI,
    STEP,
    box,
    corners,
    friction,
    parts,
    per_node,
    plate,
    rows_of,
    upright,
)

import jaxbeam
from jaxbeam.build import assemble
from jaxbeam.jbeam.loading import vehicle_from_parts

TRUE = {
    "$rebound": 900.0, "$deform": 600.0, "$lift": 90.0, "$psi": 3.0, "$weight": 2.0, "$grip": 0.7,
    "$rub": 1.2, "$burn": 0.6,
}  # fmt: skip
STEPS, EVERY, WIND, WATER = 400, 10, 12.0, 0.3
TIME = STEP * EVERY * np.arange(1, STEPS // EVERY + 1)
FUEL = {"chemEnergy": 2, "burnRate": "$burn", "flashPoint": 200, "smokePoint": 150, "specHeat": 0.01}
SHOCK = {"beamType": "|BOUNDED", "beamSpring": 2e4, "beamDamp": 300, "beamDampRebound": "$rebound"}
SHOCK |= {"beamDampVelocitySplit": 0.2, "beamDampFast": 100}


def separate_specimens():
    """One for each fitted value, simple enough for SciPy."""
    tent = [[f"tent{i}", 12 + x, y, 5, FIXED] for i, (x, y) in enumerate([(0, 0), (0.3, 0), (0, 0.2)])]
    gas = {"pressureGroup": "tent", "pressurePSI": "$psi", "dragCoef": 0, "triangleType": "NONCOLLIDABLE"}
    hull = {"pressureGroup": "raft", "dragCoef": 0, "triangleType": "NONCOLLIDABLE"}
    return [
        upright("shock", 0, None, 5, **SHOCK),
        upright("crushed", 3, None, 5, beamSpring=1e5, beamDamp=0, beamDeform="$deform", deformLimitStress=1),
        plate("wing", (6, 0, 5), 0.3, {"nodeWeight": 1}, dragCoef=30, liftCoef="$lift"),
        {
            "nodes": [*tent, ["tent3", 12, 0, 6, {"nodeWeight": 2}]],
            "triangles": [[*corners("tent", 4)[:i], *corners("tent", 4)[i + 1 :], gas] for i in range(4)],
        },
        box("raft", (15, 0, WATER + 0.05), (0.5, 0.5, 0.4), {"nodeWeight": "$weight"}, skin=hull),
        {"nodes": [["puck", 18, 0, 0, {"frictionCoef": "$grip"}]]},
        plate("table", (21, 0, 5), dragCoef=0, groundModel="wood"),
        {"nodes": [["cup", 21, 0, 5.025, {"frictionCoef": "$rub", "selfCollision": True}]]},
        {"nodes": [["wick", 500, 0, 5, {**FIXED, **FUEL, "nodeWeight": 1, "baseTemp": 300}]]},
    ]


def wreck():
    """A burning, pressurised crate that lands askew in shallow water, with one of each joint on it."""
    node = {**FUEL, "frictionCoef": "$grip", "selfIgnitionCoef": 0.3, "nodeWeight": "$weight"}
    skin = {
        "pressureGroup": "crate",
        "pressurePSI": "$psi",
        "dragCoef": 5,
        "liftCoef": "$lift",
        "skinDragCoef": 1,
    }
    crate = box("crate", (-5, 0, 0.22), (0.4, 0.4, 0.4), node, {"beamDeform": "$=0.8*$deform"}, skin)
    crate["nodes"][7][4] = {**node, "baseTemp": 400, "conductionRadius": 0.5}
    stop = {"shortBoundRange": 0.005, "boundZone": 0.02, "beamLimitSpring": 1e5, "dampCutoffHz": 200}
    soft = {"beamSpring": 2000, "beamDamp": 20}
    load = {"nodeWeight": 3, "selfCollision": True, "frictionCoef": "$rub"}
    return crate, {
        "nodes": [["mast", -5, 0, 0.8, load], ["cargo", -4.95, 0.02, 0.46, load], ["ring", -5, 0.2, 0.42]],
        "beams": [
            ["crate1", "mast", {**SHOCK, **stop}],
            ["crate3", "mast", {**soft, "beamType": "|SUPPORT", "beamPrecompression": 1.1}],
            [
                "crate5",
                "mast",
                {**soft, "beamType": "|ANISOTROPIC", "springExpansion": 9000, "transitionZone": 0.1},
            ],
            ["crate7", "mast", {**soft, "beamType": "|PRESSURED", "surface": 0.001, "pressurePSI": "$psi"}],
            ["crate0", "mast", {**soft, "beamType": "|LBEAM", "id3:": "crate1"}],
            ["crate2", "mast", {**soft, "beamPrecompression": 0.5, "beamStrength": 1, "breakGroup": "tie"}],
        ],
        "hydros": [["crate4", "mast", {**soft, "factor": 0.1}]],
        "thrusters": [["crate6", "mast", {"control": "steering", "factor": 50}]],
        "torsionbars": [["crate0", "crate1", "crate3", "mast", {"spring": 100, "damp": 1}]],
        "rails": {"edge": {"links:": ["crate3", "crate7"], "capped": True}},
        "slidenodes": [["ring", "edge", {"spring": 1e4}]],
    }


def assembled(dtype=None):
    variables = [[name, "range", "", "", value, 0, 1e6, "", ""] for name, value in TRUE.items()]
    vehicle = vehicle_from_parts(parts(*separate_specimens(), *wreck(), variables=variables))
    return assemble(vehicle, jaxbeam.Settings(wind=(0, WIND, 0), water_level=WATER), free=TRUE, dtype=dtype)


@pytest.fixture(scope="module")
def assembly():
    return assembled()


def observe(model, state):
    """One signal for each separate specimen, in the order of `TRUE`, then three of the wreck."""
    picks = [("shock", 2), ("crushed", 2), ("wing0", 2), ("tent3", 2), ("raft0", 2), ("puck", 1), ("cup", 1)]
    places = [state.position[rows_of(model, name)[0], axis] for name, axis in picks]
    heat = dict(zip(model.structure.fire.nodes, state.fire.temperature, strict=True))
    wick, corner, mast, cargo = rows_of(model, "wick", "crate5", "mast", "cargo")
    return jnp.stack(
        [*places, heat[wick], state.position[mast].sum(0), state.position[cargo].sum(0), heat[corner] / 100]
    )


def steer(number):
    return jaxbeam.Inputs(controls=jnp.sin(0.02 * number)[None])


def signals(assembly, logs):
    """(samples, signals, lanes) for the logarithms, (values, lanes), of the values over the true ones."""
    model = assembly.bind(
        {name: value * jnp.exp(log) for (name, value), log in zip(TRUE.items(), logs, strict=True)}
    )
    thrown = {name: (0.5 * (i % 2), 1, -1 - 0.2 * i) for i, name in enumerate(corners("crate"))}
    thrown |= {"shock": (0, 0, 3), "puck": (0, 3, 0), "cup": (0, -3, 0), "cargo": (0, 0, -2)}
    state = jaxbeam.initial_state(model, velocity=per_node(model, thrown)[..., None])
    return jaxbeam.rollout(model, state, STEPS, observe, inputs=steer)[1][EVERY - 1 :: EVERY]


@pytest.fixture(scope="module")
def misfit(assembly):
    """From logarithms, data and weights to (loss, signals) and the gradient."""

    def loss(logs, data, weights):
        simulated = signals(assembly, logs[:, None])[..., 0]
        return ((weights * (simulated - data)) ** 2).mean(), simulated

    return jax.jit(jax.value_and_grad(loss, has_aux=True))


@pytest.fixture(scope="module")
def simulate(misfit):
    return lambda logs: np.asarray(misfit(logs, np.zeros((len(TIME), 11)), np.ones(11))[0][1])


def solved_by_scipy():
    rebound, deform, lift, psi, weight, grip, rub, burn = TRUE.values()

    def path(acceleration, start, speed=0):
        return first(lambda s: (s[1], acceleration(*s)), (start, speed))

    def first(change, start):
        return solve_ivp(lambda _, s: change(s), (0, TIME[-1]), start, t_eval=TIME, rtol=1e-8, atol=1e-10).y[
            0
        ]

    def damper(rate):
        return rebound * rate if rate > 0 else 300 * max(rate, -0.2) + 100 * min(rate + 0.2, 0)

    def wing(state):
        flow = np.array([WIND, 0]) - state[1:]
        attack, pressure = 0.3 + np.arctan2(flow[1], flow[0]), 0.5 * 1.225 * 1.2 * 2 * np.linalg.norm(flow)
        along, across = 0.3 * abs(np.sin(attack)), lift / 100 * np.sin(attack) * np.cos(attack)
        force = pressure * (along * flow + across * np.array([-flow[1], flow[0]]))
        return state[2], force[0] / 3, force[1] / 3 - GRAVITY

    def wick(state):
        intensity = min(state[1], 1) * state[0] / 1950 * burn
        return (100 * intensity - 0.0006 * (25 + 0.2 * WIND) * (state[0] - 300)) / 0.01, -3 * intensity

    return np.transpose(
        [
            path(lambda z, v: -(2e4 * (z - 6) + damper(v)) / 100 - GRAVITY, 6, 3),
            path(lambda z, _: min(1e5 * (6 - z), deform) / 100 - GRAVITY, 6),
            first(wing, (5 - 2 / 3 * np.sin(0.3), 0, 0)),
            path(lambda z, _: 0.01 * ((ATMOSPHERE + psi * PSI) / (z - 5) - ATMOSPHERE) / 2 - GRAVITY, 6),
            path(lambda z, _: 250 * GRAVITY * (WATER - z) / (8 * weight) - GRAVITY, WATER - 0.15),
            path(lambda _, v: -GRAVITY * grip * friction(v), 0, 3),
            path(lambda _, v: GRAVITY * rub * friction(v, 0.95, 0.7, 3), 0, -3),
            first(wick, (300, 2)),
        ]
    )


def test_every_term_is_in_the_model(assembly):
    params = assembly.model.params
    assert all(assembly.structure.beams.counts[i] for i in (0, 2, 3, 4, 5, 6))
    assert all(term is not None for term in vars(params).values())
    assert not assembly.warnings


def test_optax_recovers_one_value_of_each_term_from_noisy_scipy_data(misfit):
    clean = solved_by_scipy()
    noise = 0.002 * np.ptp(clean, axis=0)
    data = np.pad(clean + noise * np.random.default_rng(0).normal(size=clean.shape), ((0, 0), (0, 3)))
    weights, logs = np.pad(1 / noise, (0, 3)), np.log([2, 0.6, 0.6, 1.5, 1.5, 1.5, 0.6, 0.6])
    optimizer = optax.adam(optax.cosine_decay_schedule(0.08, 70), b1=0.6, b2=0.9)
    state, update = optimizer.init(logs), jax.jit(optimizer.update)
    for _ in range(70):
        change, state = update(misfit(logs, data, weights)[1], state)
        logs = logs + np.asarray(change)
    assert dict(zip(TRUE, np.exp(logs), strict=True)) == pytest.approx(dict.fromkeys(TRUE, 1), rel=0.03)


POINT = np.linspace(-0.1, 0.1, len(TRUE))
OTHERS = np.random.default_rng(0).uniform(-0.3, 0.3, (len(TRUE), len(TRUE)))


@pytest.fixture(scope="module")
def differences(simulate):
    """(samples, signals, values)"""
    return np.stack(
        [(simulate(POINT + step) - simulate(POINT - step)) / 2e-7 for step in 1e-7 * np.eye(len(TRUE))], -1
    )


@pytest.fixture(scope="module")
def batched(assembly):
    """Signals and tangents, vmapped over `POINT` and `OTHERS`. Each lane's tangent is along one value."""

    def with_tangents(logs):
        return jax.jvp(lambda own: signals(assembly, own), (logs,), (np.eye(len(TRUE)),))

    return jax.jit(jax.vmap(with_tangents))(np.stack([np.tile(POINT[:, None], len(TRUE)), OTHERS]))


def test_forward_mode_matches_finite_differences(batched, differences):
    assert (np.abs(differences[:, 8:]).max(axis=(0, 1)) > 1e-4).all()  # the wreck feels every value
    assert_allclose(batched[1][0], differences, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("signal", range(11))
def test_reverse_mode_matches_finite_differences(misfit, simulate, differences, signal):
    # With residuals of 1, the loss has the signal's summed derivative for its gradient.
    gradient = misfit(POINT, simulate(POINT) - 1, np.eye(11)[signal])[1] * 11 / 2
    assert_allclose(gradient, differences[:, signal].mean(axis=0), rtol=1e-4, atol=1e-6)


def test_lanes_and_vmap_equal_separate_runs(batched, simulate):
    assert_allclose(batched[0][0, ..., 0], simulate(POINT), rtol=1e-8, atol=1e-8)
    assert_allclose(batched[0][1], np.stack([simulate(lane) for lane in OTHERS.T], -1), rtol=1e-8, atol=1e-8)


def test_the_step_and_its_gradient_lower_for_accelerators_in_float32():
    model = assembled(np.float32).model

    def height(model, state):
        after = jaxbeam.step(model, state, jaxbeam.Inputs(controls=np.ones(1, np.float32)))
        return after.position.sum() + after.fire.temperature.sum()

    def flat(*leaves):
        value, gradient = jax.value_and_grad(height, (0, 1))(*jax.tree.unflatten(tree, leaves))
        return value, jax.tree.leaves(gradient)

    with jax.enable_x64(False):
        leaves, tree = jax.tree.flatten((model, jax.eval_shape(jaxbeam.initial_state, model)))
        exported = jax.export.export(jax.jit(flat), platforms=["cuda", "tpu"])(*leaves)
    text = exported.mlir_module()
    assert exported.platforms == ("cuda", "tpu")
    assert len(exported.out_avals) == 1 + len(leaves)
    # A matrix product would run at reduced precision there, and a TPU has no float64.
    assert not [word for word in ("dot_general", "xf64", "callback") if word in text]
