import json
from types import SimpleNamespace

import numpy as np
import pytest
from design_cases import SPRUNG, quarter_car

import fitting
from fitting.design.conflicts import _Obstacles
from fitting.study.schema import ModelFile, Study, Target
from fitting.workflows.inspect import model_facts
from jaxbeam.errors import InputError


def test_the_written_mod_has_the_figures_and_its_dampers_keep_their_proportions(datasets, tmp_path):
    study = fitting.load_study(datasets / "demo-car/targets.toml")
    beyond = Target(quantity="mass", value=900)
    result = fitting.optimize(study.model_copy(update={"targets": [*study.targets, beyond]}), out="tuned")
    corners = model_facts(ModelFile(path=result.mod, config="track.pc"))["corners"]
    for name, frequency in {"FL": 2.2, "FR": 2.2, "RL": 2.4, "RR": 2.4}.items():
        assert corners[name]["ride_frequency"] == pytest.approx(frequency, rel=0.01)
        assert corners[name]["damping_ratio"] == pytest.approx(0.45, rel=0.01)
    assert result.values["rear bump"] / result.values["rear rebound"] == pytest.approx(0.6, rel=2e-3)
    assert len(result.history) <= 6
    stored = json.loads((tmp_path / "tuned/result.json").read_text())["targets"]
    read = (corners["RL"]["ride_frequency"] + corners["RR"]["ride_frequency"]) / 2
    assert stored["rear ride_frequency"]["value"] == pytest.approx(read, rel=1e-5)
    assert [one["status"] for one in stored.values()] == ["met"] * 4 + ["missed"]
    assert result.status == "infeasible" and stored["mass"]["reason"] == "no parameter moves it"
    assert "rear damping_ratio" in (tmp_path / "tuned/report.html").read_text(encoding="utf-8")


def bob(folder, *targets, bounds=(0.001, 50)):
    """1 kg held still, and a free mass on a spring of 1e6 N/m: unstable below 1/16 kg."""
    nodes = [["id", "posX", "posY", "posZ"], ["top", 0, 0, 1, {"fixed": True, "nodeWeight": 1}]]
    nodes.append(["bob", 0, 0, 0.5, {"nodeWeight": 10}])
    beams = [["id1:", "id2:"], ["top", "bob", {"beamSpring": 1e6, "beamDamp": 0}]]
    (folder / "bob.jbeam").write_text(
        json.dumps({"bob": {"slotType": "main", "nodes": nodes, "beams": beams}})
    )
    return Study(
        model={"path": folder / "bob.jbeam"},
        parameters=[{"name": "weight", "nodes": "bob", "key": "nodeWeight", "bounds": bounds}],
        targets=targets,
    )


@pytest.mark.parametrize(
    ("masses", "weight", "reason"),
    [
        ([31], 30, ""),
        ([80], 50, '"weight" is at its upper bound of 50'),
        ([1.02], 0.0625 / 0.98, "going further is unstable"),
        ([21, 31], None, 'it conflicts with "mass'),
    ],
)
def test_a_miss_names_its_cause(tmp_path, masses, weight, reason):
    result = fitting.optimize(bob(tmp_path, *({"quantity": "mass", "value": mass} for mass in masses)))
    missed = [one for one in result.design.targets.values() if one.status == "missed"]
    assert (result.status, bool(missed)) == (("infeasible", True) if reason else ("converged", False))
    assert all(reason in one.reason and one.reason in " ".join(result.warnings) for one in missed)
    assert result.values["weight"] == pytest.approx(weight or 25, rel=0.01 if weight else 0.21)


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ({"quantity": "front_weight", "value": 45}, "For 45%, write 0.45"),
        ({"quantity": "ride_frequency", "value": 96}, "write 1.6"),
        ({"quantity": "ride_height", "value": 120}, "For 120 mm, write 0.12"),
        ({"quantity": "drag_area", "axle": "rear", "value": 1}, "Remove axle"),
        ({"quantity": "mass", "value": 0}, "above 0"),
        ({"quantity": "ride_frequency", "value": 1.5}, "doesn't stand on four wheels"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused(tmp_path, target, advice):
    with pytest.raises(InputError, match=advice):
        fitting.optimize(bob(tmp_path, target))


def test_every_point_of_a_front_holds_the_target(tmp_path):
    study = quarter_car(tmp_path, duration=4)
    rest = model_facts(study.model)["mass"] - SPRUNG
    weight = fitting.Parameter(name="body", nodes="upper", key="nodeWeight", bounds=(100, 900))
    targets = [Target(quantity="mass", value=rest + 400, tolerance=1)]
    study = study.model_copy(update={"parameters": [*study.parameters, weight], "targets": targets})
    result = fitting.optimize(study)
    assert result.status == "converged" and len(result.design.front) == 3
    assert [point.parameters["body"] for point in result.design.front] == pytest.approx([400] * 3, abs=1)
    assert result.design.targets["mass"].value == pytest.approx(rest + result.values["body"])
    assert not result.design.constraints


@pytest.mark.parametrize(
    ("damping", "click", "others", "reason"),
    [
        ([-0.7, 3.0], 3, {"frequency": [0.5, 0]}, 'it conflicts with "frequency", and no measured setting'),
        ([0, 3.0], 6, {"frequency": [0.5, 0]}, "no measured setting comes closer"),
        ([0, 3.0], 6, {"softer": [0, 3.0]}, 'it conflicts with "softer"'),
    ],
)
def test_a_miss_beside_measured_settings_names_its_conflict_and_no_bound(damping, click, others, reason):
    """Slopes are by a spring, then by the count of six settings."""
    walls = {"scaled_lower": np.array([-1.0, 1.0]), "scaled_upper": np.array([1.0, 6.0])}
    space = SimpleNamespace(**walls, lower=[1, 1], upper=[9, 6], names=["spring", "clicks"])
    held = {name: np.array(slopes) for name, slopes in (others | {"damping": damping}).items()}
    obstacles = _Obstacles(space, np.array([0.0, click]), held, False, np.array([False, True]))
    assert obstacles.explain("damping", 1, held["damping"])[1].startswith(reason)
