"""Design studies on the simulator."""

import json

import numpy as np
import pytest
from command_line import command
from design_cases import AT_REST, quarter_car, tuned_mass_damper, write_model

import fitting
from fitting.design.plan import make_plan
from fitting.messages import Messages


def test_a_quarter_car_finds_both_optima_of_the_lyapunov_equation(tmp_path):
    result = fitting.optimize(quarter_car(tmp_path, duration=120, step=0.002))
    comfortable, *_, gripping = result.design.front
    assert result.status == "converged"
    assert comfortable.parameters["damping"] == pytest.approx(907, rel=0.03)
    assert gripping.parameters["damping"] == pytest.approx(2345, rel=0.03)
    body = result.design.objectives["rms of body"]
    other = body.unseen["road, another road"]
    assert other.value != body.value and other.value == pytest.approx(body.value, rel=0.05)


def test_a_tuned_mass_damper_has_den_hartogs_values(tmp_path):
    study, expected = tuned_mass_damper(tmp_path)
    result = fitting.optimize(study)
    assert result.status == "converged"
    assert result.values["spring"] == pytest.approx(expected["spring"], rel=0.01)
    assert result.values["damping"] == pytest.approx(expected["damping"], rel=0.05)


def test_slopes_by_geometry_agree_with_differences_for_each_load(tmp_path):
    """A mass hangs between two anchors. One is placed by a variable, and the mass itself by a node's key."""
    header = ["name", "type", "unit", "category", "default", "min", "max", "title", "description"]
    variables = [
        header,
        ["$span", "range", "m", "", 1, 0.5, 2, "", ""],
        ["$load", "range", "kg", "", 10, 1, 50, "", ""],
    ]
    nodes = [
        ["left", -1, 0, 1, {"fixed": True}],
        ["right", "$span", 0, 1, {"fixed": True}],
        ["mass", 0, 0, 0.5, {"nodeWeight": "$load"}],
    ]
    beams = [{"beamSpring": 20_000, "beamDamp": 300}, ["left", "mass", {"name": "stay"}], ["right", "mass"]]
    run = AT_REST | {
        "gravity": 9.81,
        "duration": 0.5,
        "sensor": [{"name": "pull", "kind": "force", "beams": "stay"}],
    }
    study = fitting.Study(
        model={"path": write_model(tmp_path, nodes, beams, variables=variables)},
        experiments=[run | {"name": "light"}, run | {"name": "heavy", "variables": {"$load": 20}}],
        parameters=[
            {"name": "span", "variable": "$span"},
            {"name": "height", "nodes": "mass", "key": "posZ"},
        ],
        objectives=[{"experiment": ["light", "heavy"], "sensor": "pull", "measure": "final"}],
    )
    plan = make_plan(study, Messages(), needs_front=False)
    bench = plan.checker.bench
    assert len(bench.batches) == 1
    assert plan.start_table[0] == pytest.approx(
        np.array([10, 20]) * 9.81 / 2 * np.hypot(1, 0.5) / 0.5, rel=0.05
    )
    up, down = (
        bench.measure(bench.space.scaled_start[:, None] + h * np.eye(2))[1][0].mean(0) for h in (1e-6, -1e-6)
    )
    np.testing.assert_allclose(plan.start.jacobian[:, 0], (up - down) / 2e-6, rtol=1e-5)


STUDY = """
[model]
path = "model.jbeam"

[[experiment]]
name = "kerb"
data = "log.csv"
gravity = 0
ground = false
settle = false
input = [{ kind = "motion", nodes = "base", axis = "z", column = "road [mm]" }]
sensor = [
    { name = "body", kind = "acceleration", nodes = "mass", axis = "z" },
    { name = "travel", kind = "length", beams = "*", offset = -1 },
]

[[parameter]]
name = "damping"
beams = "*"
key = "beamDamp"
bounds = [100, 2000]

[[objective]]
experiment = "kerb"
sensor = "body"
measure = "rms"

[[constraint]]
experiment = "kerb"
sensor = "travel"
measure = "peak"
max = 0.0001
"""


def test_an_infeasible_study_on_a_logged_road_exits_1_and_names_the_constraint(tmp_path, capsys):
    nodes = [["base", 0, 0, 0, {"fixed": True}], ["mass", 0, 0, 1, {"nodeWeight": 100}]]
    write_model(tmp_path, nodes, [["base", "mass", {"beamSpring": 10_000, "beamDamp": 500}]])
    times = np.arange(0, 0.5, 0.005)
    log = np.column_stack([times, 20 * np.sin(2 * np.pi * times) ** 2])
    np.savetxt(tmp_path / "log.csv", log, delimiter=",", header="time [s],road [mm]", comments="")
    (tmp_path / "study.toml").write_text(STUDY)
    status, printed, warned = command(capsys, "optimize", tmp_path / "study.toml", "--out", tmp_path / "out")
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert status == 1 and '"peak of travel" can\'t be met' in warned and "violated" in printed
    assert result["status"] == "infeasible" and result["parameters"]["damping"]["status"] == "at_bound"
    assert '"beamDamp": 2000' in (tmp_path / "out/model/model.jbeam").read_text()
    travel = np.loadtxt(tmp_path / "out/kerb.csv", delimiter=",", skiprows=1)[:, 2]
    peak = result["constraints"]["peak of travel"]["value"]
    assert np.abs(travel).max() <= peak < 1.001 * np.abs(travel).max()  # it may lie between two samples
