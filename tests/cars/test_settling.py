"""A run with fitted values starts as the model with those values written into it would."""

import jax
import numpy as np
import pytest
from small_cars import (
    BEAMS,
    ELASTIC,
    GRAVITY,
    NODES,
    on_rig,
    quarter_cars,
    recorded,
    sensor,
    study,
    write_model,
)


def trestle(folder, spring):
    """Its feet slide apart until friction holds them, and stay there if the tie is then made stiffer."""
    nodes = [NODES, ["a", -1, 0, 0], ["b", 1, 0, 0], ["top", 0, 0, 0.4, {"nodeWeight": 100}]]
    legs = [[foot, "top", {"beamSpring": 4e5, "beamDamp": 500}] for foot in "ab"]
    tie = ["a", "b", {"name": "tie", "beamSpring": spring, "beamDamp": 50}]
    return write_model(folder / "trestle.jbeam", nodes=nodes, beams=[BEAMS, ELASTIC, *legs, tie])


def test_a_pose_that_friction_holds_does_not_depend_on_the_start_of_the_fit(tmp_path):
    run = {"duration": 0.05, "sensor": [sensor("length", beams="tie")]}
    free = [{"name": "tie", "beams": "tie", "key": "beamSpring"}]
    varied = recorded(study(trestle(tmp_path, 3e4), free, **run), {"tie": 2e5})[1]["length"]
    written = recorded(study(trestle(tmp_path, 2e5), **run))[1]["length"]
    assert written[0] > 2.001
    assert varied == pytest.approx(written, abs=1e-9)


def test_a_spring_far_softer_than_its_start_settles_all_the_way(tmp_path):
    free = [{"name": "spring", "beams": "strut", "key": "beamSpring", "bounds": (1e3, 1e6)}]
    plan = study(quarter_cars(tmp_path, 2e5), free, duration=0.05, sensor=[sensor("length", beams="strut")])
    length = recorded(plan, {"spring": 8000.0})[1]["length"]
    assert length[0] == pytest.approx(0.7 - 300 * GRAVITY / 8000, abs=1e-5)
    trial = on_rig(plan)
    slope = jax.jit(jax.grad(lambda spring: trial.readings({"spring": spring})["length"][0, 0]))(8000.0)
    assert slope == pytest.approx(300 * GRAVITY / 8000**2, rel=1e-3)


def test_a_total_force_is_shared_by_the_fitted_masses(tmp_path):
    nodes = [NODES, ["a", 0, 0, 1, {"nodeWeight": 10}], ["b", 1, 0, 1, {"nodeWeight": 10}]]
    plan = study(
        write_model(tmp_path / "pair.jbeam", nodes=nodes),
        [{"name": "mass", "nodes": "a", "key": "nodeWeight"}],
        duration=0.05,
        gravity=0,
        input=[{"kind": "force", "nodes": "*", "axis": "y", "value": 80}],
        sensor=[sensor("acceleration", name, nodes=name, axis="y") for name in "ab"],
    )
    np.testing.assert_allclose(list(recorded(plan, {"mass": 30.0})[1].values()), 2, rtol=1e-9)
