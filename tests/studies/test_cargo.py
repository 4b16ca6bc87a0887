"""Keys that follow a stated cargo, from Python and in a study."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from specimens import law, parts, upright

import fitting
import jaxbeam
from jaxbeam import InputError

STRAP = {
    "beamType": "|BOUNDED", "beamSpring": 0, "beamDamp": 0, "boundZone": 0.05, "cargoGroup": "RoofbarTank1",
    "beamLongBound": 0.01, "beamLimitSpring": 5000, "beamLimitDamp": 0,
    "beamLongBoundFunction": "=0.2*(1-$load/1000)", "beamShortBoundFunction": "=0.1*(1-$load/500)",
    "beamLimitSpringFunction": "=$load^2/10+50000", "beamLimitDampFunction": "=max(100, 2*$load)",
}  # fmt: skip
TRAVEL = np.linspace(-0.3, 0.3, 31)
RUN = """
[[experiment]]
name = "{name}"
rig = "dyno"
data = "{name}.csv"
{cargo}
input = [{{ kind = "motion", nodes = "strap", axis = "z", column = "x" }}]
sensor = [{{ name = "force", kind = "force", beams = "strap", column = "F" }}]
"""


def loaded(cargo, **keys):
    source = parts(upright("strap", 0, **STRAP | keys), upright("other", 1, **STRAP | {"cargoGroup": "Bed"}))
    return jaxbeam.load(source, cargo=cargo, settings=jaxbeam.Settings(smoothing=0))


def tension(load, travel, rate=0.0, zone=0.05):
    past = np.maximum(travel - max(0.2 * (1 - load / 1000), 0), -travel - max(0.1 * (1 - load / 500), 0))
    return np.clip(past / zone, 0, 1) * ((load**2 / 10 + 5e4) * travel + max(100, 2 * load) * rate)


@pytest.mark.parametrize("load", [0, 300, 800])
def test_the_four_functions_follow_the_load_of_their_own_group(load):
    model = loaded({"RoofbarTank1": load})
    for rate in (-0.5, 0.5):
        assert_allclose(law(model, "strap", TRAVEL, rate), tension(load, TRAVEL, rate), atol=1e-6)
    assert_allclose(law(model, "other", [-0.3, 0.3]), [0, 1500])
    assert_allclose(model.params.nodes.mass, loaded(None).params.nodes.mass)


def test_a_range_overrides_a_function():
    assert_allclose(law(loaded({"RoofbarTank1": 0}, longBoundRange=0.01), "strap", 0.1), 5000)


@pytest.mark.parametrize(
    ("load", "keys", "words"),
    [
        (-1, {}, "0 or more, not -1"),
        (np.nan, {}, "0 or more"),
        ("300", {}, "a number of kg"),
        (1, {"cargoGroup": "RoofbarTank"}, 'no cargoGroup "RoofbarTank1". Did you mean "RoofbarTank"'),
        (1, {"beamLimitDampFunction": "=2*$lod"}, r"only \$load, not \$lod"),
        (1, {"beamLimitDampFunction": "=2*("}, "beamLimitDampFunction .* not valid Lua"),
        (0, {"beamLimitSpringFunction": "=1/$load"}, "comes to inf at 0 kg"),
        (9, {"beamLimitSpringFunction": "=5-$load"}, "comes to -4 at 9 kg"),
    ],
)
def test_a_bad_load_or_function_is_refused(load, keys, words):
    with pytest.raises(InputError, match=words):
        loaded({"RoofbarTank1": load}, **keys)


def test_a_load_that_is_not_simulated_in_full_gets_a_warning():
    tank = {"cargoGroup": "Tank", "nodeWeightFunction": "=$load"}
    with pytest.warns(UserWarning, match="cargo") as caught:
        jaxbeam.load(parts(upright("strap", 0, tank)), cargo={"Tank": 5})
    first, second = (str(one.message) for one in caught)
    assert "changes nothing" in first
    assert "adds no mass" in second


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Two synthetic runs, at 100 kg and 400 kg, of a strap whose zone is really 0.08 m."""
    monkeypatch.chdir(tmp_path)
    Path("strap.jbeam").write_text(json.dumps(parts(upright("strap", 0, **STRAP)), indent=1))
    time = np.arange(400) / 200
    travel, rate = 0.25 * np.sin(np.pi * time), 0.25 * np.pi * np.cos(np.pi * time)
    for name, load in (("light", 100), ("heavy", 400)):
        force = tension(load, travel, rate, 0.08) + np.random.default_rng(load).normal(0, 5, len(time))
        np.savetxt(
            f"{name}.csv", np.c_[time, travel, force], "%.9g", ",", header="t [s],x [m],F [N]", comments=""
        )

    def write(key, model="cargo = { RoofbarTank1 = 100 }", heavy="cargo = { RoofbarTank1 = 400 }"):
        runs = RUN.format(name="light", cargo="") + RUN.format(name="heavy", cargo=heavy)
        parameter = f'[[parameter]]\nname = "it"\nbeams = "strap"\nkey = "{key}"\n'
        Path("study.toml").write_text(f'[model]\npath = "strap.jbeam"\n{model}\n{runs}\n{parameter}')
        return "study.toml"

    return write


def test_each_run_has_its_cargo_and_the_written_model_keeps_the_functions(study):
    problem = fitting.problem(study("boundZone"))
    for name, predicted in problem.predict({"it": 0.08}).items():
        assert np.std(predicted["force"] - problem.measured[name]["force"]) < 6
    problem.write({"it": 0.08}, "tuned")
    (written,) = Path("tuned").rglob("*.jbeam")
    assert written.read_text() == Path("strap.jbeam").read_text().replace("0.05", "0.08")


def test_fitting_a_key_that_a_function_replaces_is_not_silent(study):
    with pytest.raises(InputError, match="beamLimitSpringFunction sets beamLimitSpring from the cargo"):
        fitting.problem(study("beamLimitSpring"))
    problem = fitting.problem(study("beamLimitSpring", model=""))
    assert any("no effect in those beams and runs" in text for text in problem.messages.warnings)


@pytest.mark.parametrize(("table", "line"), [("model", 3), ("heavy", 17)])
def test_an_unknown_group_is_refused_at_its_line(study, table, line):
    with pytest.raises(InputError, match=f'study.toml:{line}.*Did you mean "RoofbarTank1"'):
        fitting.problem(study("boundZone", **{table: "cargo = { RoofTank1 = 5 }"}))
