"""Travel about rest: a sensor's zero follows the settled pose, and extremes keep their sign."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from design_cases import write_model

import fitting
from fitting.design.measures import measure, soft_extreme
from fitting.design.plan import make_plan
from fitting.estimation.shooting.windows import RestartedRig
from fitting.experiments.problem import Problem
from fitting.messages import Messages
from jaxbeam.errors import InputError

MASS, SPRING, GRAVITY, SPEED = 10.0, 4000.0, 9.81, 0.4
TRAVEL = {"name": "travel", "kind": "length", "beams": "spring", "offset": "rest"}


def hung_mass(folder, sensors=(TRAVEL,), fixed=True, run=None, **tables):
    nodes = [["base", 0, 0, 0, {"fixed": fixed}], ["mass", 0, 0, 1, {"nodeWeight": MASS}]]
    beams = [["base", "mass", {"name": "spring", "beamSpring": SPRING, "beamDamp": 0}]]
    common = {"name": "run", "duration": 0.6, "rate": 20, "ground": False, "gravity": GRAVITY}
    return fitting.Study(
        model={"path": write_model(folder, nodes, beams)},
        simulation={"step": 0.001, "smoothing": 0},
        experiments=[common | {"sensor": list(sensors)} | (run or {})],
        parameters=[{"name": "spring", "beams": "spring", "key": "beamSpring", "bounds": (1000, 20_000)}],
        **tables,
    )


def of_travel(kind, **keys):
    return {"experiment": "run", "sensor": "travel", "measure": kind, **keys}


def test_an_unsettled_run_swings_by_the_sag_of_each_spring_about_its_own_rest(tmp_path):
    """Let go as placed on a driven node, the mass starts mg/k above its rest and swings as far below."""
    held = {"kind": "motion", "nodes": "base", "axis": "z", "value": 0}
    objectives = [of_travel(kind) for kind in ("max", "min", "range")]
    study = hung_mass(tmp_path, fixed=False, run={"settle": False, "input": [held]}, objectives=objectives)
    plan = make_plan(study, Messages(), needs_front=False)
    bench, sag = plan.checker.bench, MASS * GRAVITY / SPRING
    assert plan.start.values == pytest.approx([sag, -sag, 2 * sag], rel=1e-3)
    start = bench.space.scaled_start[:, None]
    assert bench.measure(start + np.log(2))[1].ravel() == pytest.approx([sag / 2, -sag / 2, sag], rel=1e-3)
    above, below = (bench.measure(start + step, 0.02)[0].ravel() for step in (1e-4, -1e-4))
    assert plan.start.jacobian[0] == pytest.approx((above - below) / 2e-4, rel=1e-3)


def test_the_zero_comes_before_shifts_and_gain_also_in_windows(tmp_path):
    sensors = [
        TRAVEL | {"gain": -2},
        {"name": "force", "kind": "force", "beams": "spring", "offset": "rest"},
        {"name": "length", "kind": "length", "beams": "spring"},
    ]
    trial = Problem(hung_mass(tmp_path, sensors, run={"drop": 0.01}), Messages()).trials[0]
    values = {"spring": np.array([SPRING, 3 * SPRING])}
    read = jax.jit(trial.readings)(values)
    assert read["travel"][0] == pytest.approx([-0.02, -0.02], rel=1e-3)
    assert read["force"][0] == pytest.approx(0.01 * values["spring"], rel=1e-3)
    assert read["length"][0] == pytest.approx(1.01 - MASS * GRAVITY / values["spring"], abs=1e-5)
    windows = jax.jit(RestartedRig(trial.rig, 4).simulate)(trial.rig_lanes(values))
    np.testing.assert_allclose(trial.logged(windows, values)["travel"], read["travel"], atol=1e-9)


def test_a_lower_limit_on_the_min_gives_the_softest_spring_that_keeps_it(tmp_path):
    """Thrown from rest, the mass swings by v√(m/k), while the sag is no part of its travel."""
    limit, force = 0.015, {"name": "force", "kind": "force", "beams": "spring", "offset": "rest"}
    study = hung_mass(
        tmp_path,
        [TRAVEL, force],
        run={"velocity": (0, 0, -SPEED)},
        objectives=[{"experiment": "run", "sensor": "force", "measure": "range"}],
        constraints=[of_travel("min", min=-limit)],
    )
    result = fitting.optimize(study)
    assert result.values["spring"] == pytest.approx(MASS * (SPEED / limit) ** 2, rel=0.01)
    assert result.design.constraints["min of travel"].status == "active"


@pytest.mark.parametrize("kind", ["max", "min", "range"])
def test_a_blended_extreme_tends_to_the_exact_one(kind):
    signal = jnp.asarray(np.random.default_rng(0).normal(5, 1, (200, 2)))
    exact = {"max": np.max, "min": np.min, "range": np.ptp}[kind](np.asarray(signal), axis=0)
    assert measure(kind, np.arange(200), signal) == pytest.approx(exact)
    assert soft_extreme(kind, signal, jnp.full(2, 1e-4)) == pytest.approx(exact, abs=2e-3)


def test_rest_is_refused_where_there_is_none(tmp_path):
    with pytest.raises(InputError, match="nothing holds the model up"):
        Problem(hung_mass(tmp_path, fixed=False), Messages())
    speed = {"name": "speed", "kind": "velocity", "offset": "rest"}
    with pytest.raises(InputError, match="settles no model"):
        fitting.simulate(hung_mass(tmp_path, [speed], run={"rig": "coastdown"}))


def test_a_fit_reads_a_log_that_was_zeroed_at_rest(tmp_path):
    """Dropped by 10 mm, the mass swings about its rest at √(k/m), while the sag changes with each k."""
    time, spring = np.arange(0, 0.3, 0.01), 1.2 * SPRING
    log = {"time": time, "pot": 0.01 * np.cos(np.sqrt(spring / MASS) * time)}
    run = {"drop": 0.01, "data": log, "duration": None, "rate": None}
    targets = [{"quantity": "mass", "value": 50}]
    result = fitting.fit(hung_mass(tmp_path, [TRAVEL | {"column": "pot"}], run=run, targets=targets))
    assert any("heeds no target" in note for note in result.notes)
    assert result.values["spring"] == pytest.approx(spring, rel=0.01)
