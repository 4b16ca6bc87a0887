"""`jaxbeam apply`: the wheel must feel the measured damper, however the mod spells its own."""

import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from hypothesis import given
from hypothesis import strategies as st
from small_cars import BEAMS, NODES, write_model

import fitting
from fitting.experiments.dampers.curve import Curve, Stroke, shared_out
from fitting.workflows.apply import command as applying
from jaxbeam import InputError
from jaxbeam.analysis import summarize
from jaxbeam.jbeam import beam_type, load_vehicle, value_of

MEASURED = {
    "beamDamp": 3000.0,
    "beamDampFast": 1000.0,
    "beamDampVelocitySplit": 0.1,
    "beamDampRebound": 5000.0,
    "beamDampReboundFast": 2000.0,
    "beamDampVelocitySplitRebound": 0.05,
}
SPEEDS = (-0.9, -0.2, -0.03, 0.02, 0.14, 0.7)  # m/s, bump positive
DAMPER = {"beamType": "|BOUNDED", "beamSpring": 0, "beamLimitSpring": 0, "beamLimitDamp": 0}
BUMP = {**DAMPER, "name": "bump", "beamDamp": 1500, "beamDampRebound": 0}
REBOUND = {**DAMPER, "name": "rebound", "beamDamp": 0, "beamDampRebound": 2500}


def entry(values, **more):
    parameters = {key: {"value": value, "status": "ok"} for key, value in values.items()}
    return {"format": 1, "status": "converged", "parameters": parameters, "warnings": [], **more}


def stored(document=None, stiffer=1):
    values = {key: value * (1 if "Split" in key else stiffer) for key, value in MEASURED.items()}
    Path("dyno").mkdir(exist_ok=True)
    Path("dyno/result.json").write_text(json.dumps(document or entry(values)))
    return "dyno"


def force(read, speed):
    """Against a beam's shortening, from its keys alone."""
    slow, fast, split = map(read, list(MEASURED)[:3] if speed > 0 else list(MEASURED)[3:])
    return np.sign(speed) * (slow * min(abs(speed), split) + fast * max(abs(speed) - split, 0))


def at_wheel(vehicle, ratios):
    def of(row, ratio, speed):
        if beam_type(row) == "NORMAL":
            return ratio**2 * speed * value_of(vehicle, "beams", row, "beamDamp")
        return ratio * force(lambda key: value_of(vehicle, "beams", row, key), ratio * speed)

    return [sum(of(vehicle.beams[i], ratio, speed) for i, ratio in ratios.items()) for speed in SPEEDS]


def real_wheel(ratio):
    return pytest.approx([ratio * force(MEASURED.get, ratio * speed) for speed in SPEEDS], rel=1e-4)


def rig(*beams, weight=20, **sections):
    """Beams from a fixed top to a hub, or to the node that `to` names."""
    nodes = [
        NODES,
        {"nodeWeight": weight},
        ["top", 0, 0, 1, {"fixed": True}],
        ["hub", 0, 0, 0],
        ["arm", 1, 0, 0],
    ]
    rows = [["top", one.get("to", "hub"), {k: v for k, v in one.items() if k != "to"}] for one in beams]
    return write_model(Path("rig.jbeam"), nodes=nodes, beams=[BEAMS, *rows], **sections)


@pytest.fixture
def levers(monkeypatch):
    """Gives a rig's beams these motion ratios, with no car to settle."""

    class Stated:
        def __init__(self, ratios):
            self.beam_ratios, self.corners, self.warnings = ratios, {}, []

        def with_dampers(self, vehicle):
            return self

    def state(*ratios, **others):
        monkeypatch.setattr(applying, "suspension", lambda vehicle: Stated({"FL": ratios, **others}))

    return state


def written(**variables):
    return load_vehicle("out/model/rig.jbeam", variables=variables)


@pytest.mark.parametrize(
    ("beams", "ratios"),
    [
        ([{**DAMPER, "beamDamp": 1500}], [0.6]),
        ([{**DAMPER, "beamDamp": 1500}], [-0.6]),
        ([{**DAMPER, "beamDamp": 0}], [1.2]),
        ([BUMP, REBOUND], [0.7, 0.7]),
        ([BUMP, {**REBOUND, "to": "arm"}], [0.7, 0.5]),
        ([BUMP, {**BUMP, "to": "arm"}], [0.7, -0.5]),
        ([{**DAMPER, "beamDamp": 900}, {"beamSpring": 0, "beamDamp": 300, "to": "arm"}], [0.9, 0.4]),
        ([{"beamSpring": 30000, "beamDamp": 900, "beamDampFast": 7, "shortBoundRange": 0.01}], [0.8]),
    ],
)
def test_the_wheel_feels_the_real_cars_damper(levers, beams, ratios):
    levers(*ratios)
    result = fitting.apply(stored(), rig(*beams), beams="*", motion_ratio=0.75, out="out")
    assert result.status == "applied"
    assert at_wheel(written(), dict(enumerate(ratios))) == real_wheel(0.75)
    assert all(row.values.get("shortBoundRange", 1) == 1 for row in written().beams)


def test_bump_and_rebound_beams_keep_their_jobs_and_other_beams_their_values(levers):
    spring = {"name": "spring", "beamSpring": 30000, "beamDamp": 0}
    friction = {**DAMPER, "beamDamp": 4e5, "beamDampFast": 0, "beamDampReboundFast": 0}
    mod = rig(BUMP, REBOUND, spring, friction | {"beamDampVelocitySplit": 1e-4})
    levers(0.7, 0.7, 0.7, 0.7)
    result = fitting.apply(stored(), mod, beams={"between": ["top", "hub"]}, out="out")
    bump, rebound, *others = (row.values for row in written().beams)
    assert [bump["beamDamp"], bump["beamDampRebound"]] == [3000, 0]
    assert [rebound["beamDamp"], rebound["beamDampRebound"]] == [0, 5000]
    assert others == [row.values for row in load_vehicle(mod).beams[2:]]
    assert any("goes in as measured" in note for note in result.notes)


@pytest.mark.parametrize(
    "other", [REBOUND, {**REBOUND, "to": "arm"}, {**DAMPER, "name": "b", "beamDamp": 900}]
)
def test_half_a_damper_is_refused_with_words_that_select_all_of_it(levers, capsys, other):
    levers(0.7, 0.7)
    arguments = ["apply", stored(), rig(BUMP, other), "--out", "out", "--motion-ratio", 1]
    status, _, error = command(capsys, *arguments, "--beams", "bump")
    assert status == 2
    assert not Path("out").exists()
    assert command(capsys, *arguments, *shlex.split(error.split("damper with:")[1]))[0] == 0
    assert at_wheel(written(), {0: 0.7, 1: 0.7}) == real_wheel(1)


def test_a_heave_damper_is_named_and_takes_the_curve_only_when_chosen_alone(levers, capsys):
    shock = {**DAMPER, "beamDamp": 1500}
    mod = rig(shock, {**shock, "to": "arm"}, {**shock, "name": "third"})
    levers(0.7, 0, 0.6, FR=(0, 0.7, 0.6))
    result = fitting.apply(stored(), mod, beams="*")
    assert [beam["corner"] for beam in result.beams] == ["FL", "FR"]
    assert any("also feels the damping of third" in warning for warning in result.warnings)
    assert [beam["corner"] for beam in fitting.apply("dyno", mod, beams="third").beams] == ["FL+FR"]
    assert re.search("Front +2 beams", command(capsys, "apply", "dyno", mod)[1])


strokes = st.builds(Stroke, *[st.sampled_from([0.0, 300.0, 4000.0])] * 2, st.sampled_from([0.01, 0.3]))


@given(st.lists(st.builds(Curve, strokes, strokes), min_size=1, max_size=4))
def test_shares_add_up_to_the_whole_curve(parts):
    whole = Curve.from_keys(MEASURED)
    for side, stroke in enumerate(whole.strokes):
        for speed in (0.02, 0.07, 1):
            total = sum(part.strokes[side].force(speed) for part in shared_out(whole, parts))
            assert total == pytest.approx(stroke.force(speed))


def test_sliders_keep_working_and_leave_the_other_beams_on_them_alone(levers):
    header = ["name", "type", "unit", "category", "default", "min", "max", "title", "description"]
    slider = ["$damp", "range", "N/m/s", "Suspension", 1500, 500, 30000, "Damping", ""]
    shock = {**DAMPER, "beamDamp": "$damp", "beamDampRebound": "$=$damp + 500"}
    mod = rig({**shock, "name": "shock"}, {**shock, "to": "arm"}, variables=[header, slider])
    levers(0.5, 0)
    result = fitting.apply(stored(), mod, beams="shock", motion_ratio=0.6, out="out")
    assert at_wheel(written(), {0: 0.5}) == real_wheel(0.6)
    own, other = (row.values for row in written(damp=3000).beams)
    assert [own["beamDamp"], own["beamDampFast"]] == pytest.approx([2 * 4320, 2 * 1440])
    assert own["beamDampRebound"] == pytest.approx(7200 * 3500 / 2000)
    assert [other["beamDamp"], other["beamDampRebound"]] == [3000, 3500]
    assert any("$damp at the top of the range" in warning for warning in result.warnings)


def test_a_harmless_filter_is_written_and_named():
    mod = rig({**DAMPER, "beamDamp": 500}, weight=2)
    result = fitting.apply(stored(stiffer=4), mod, beams="*", out="out")
    cutoff = written().beams[0].values["dampCutoffHz"]
    assert f'"dampCutoffHz":{cutoff:g}' in result.warnings[0]
    assert "nodeWeight" in result.warnings[0]
    angle = 2 * np.pi * cutoff / 2000
    assert 0.9 < 20000 / 2000 / 2 / 2 * angle / (2 + angle) < 1


@pytest.mark.parametrize(("own", "given", "warned"), [(8, None, True), (8, 200, False), (500, None, False)])
def test_a_filter_of_the_mods_that_would_hide_the_damper_is_named(own, given, warned):
    mod = rig({**DAMPER, "beamDamp": 500, "dampCutoffHz": own})
    result = fitting.apply(stored(), mod, beams="*", cutoff=given)
    assert any("own dampCutoffHz of 8" in warning for warning in result.warnings) == warned


def test_values_too_stiff_give_no_mod_and_either_cure_works(capsys):
    shock = {**DAMPER, "beamDamp": 500}
    arguments = ["apply", stored(stiffer=30), rig(shock, weight=2), "--beams", "*", "--out", "out"]
    status, _, error = command(capsys, *arguments)
    assert status == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["report.html", "result.json"]
    assert command(capsys, *arguments, "--cutoff", 500)[0] == 1
    assert command(capsys, *arguments, "--cutoff", re.search(r"--cutoff (\d+)", error)[1])[0] == 0
    assert summarize(written()).stability < 1
    rig(shock, weight=float(re.search(r"nodeWeight of ([\d.]+) on hub", error)[1]))
    assert command(capsys, *arguments)[0] == 0
    assert "dampCutoffHz" not in written().beams[0].values


def test_a_setting_is_chosen_by_name_and_hysteresis_gives_the_plain_curve():
    fuller = entry({**dict.fromkeys(MEASURED, 9.0), "seal_friction": 30.0})
    plain = fuller | {"plain_curve": {"parameters": MEASURED}, "paste": "// At a bound: beamDampFast. \n[]"}
    source, mod = stored(entry({}, settings={"Soft": fuller, "Hard": plain})), rig(DAMPER)
    for setting, cause in [(None, "Soft, Hard"), ("hard", "Hard"), ("Soft", "hysteresis")]:
        with pytest.raises(InputError, match=cause):
            fitting.apply(source, mod, beams="*", setting=setting)
    result = fitting.apply(source, mod, beams="*", setting="Hard", out="out")
    assert at_wheel(written(), {0: 1}) == real_wheel(1)
    assert any("seal_friction (30 N)" in note for note in result.notes)
    assert any("leave beamDampFast in doubt" in warning for warning in result.warnings)


def test_a_value_that_the_fit_held_comes_from_its_model():
    source = stored(entry({key: value for key, value in MEASURED.items() if key != "beamDampFast"}))
    Path("dyno/model").mkdir()
    shutil.move(rig({**DAMPER, **MEASURED}), "dyno/model/damper.jbeam")
    fitting.apply(source, rig(DAMPER), beams="*", out="out")
    assert at_wheel(written(), {0: 1}) == real_wheel(1)


@pytest.mark.parametrize(
    ("document", "options", "cause"),
    [
        (entry({"drag_area": 0.7}), [], "not a result of jaxbeam dyno"),
        ([1], [], "not a result of jaxbeam dyno"),
        (entry(MEASURED | {"beamDamp": -1}), [], "beamDamp is -1"),
        (None, ["--motion-ratio", 70], "damper travel over wheel travel"),
        (None, ["--motion-ratio", 0.7], "--stand-in-wheels"),
        (None, ["--setting", "Soft"], "Leave out --setting"),
        (None, ["--beams", "{ part = rig }"], "can't read"),
        (None, ["--out", "dyno"], "would be overwritten"),
    ],
)
def test_bad_input_is_refused(capsys, document, options, cause):
    status, _, error = command(capsys, "apply", stored(document), rig(DAMPER), "--beams", "*", *options)
    assert status == 2
    assert cause in error


def test_the_demo_car_lists_its_dampers_and_takes_one(capsys, datasets):
    car = datasets / "demo-car" / "car"
    status, listing, _ = command(capsys, "apply", stored(), car)
    lines = {line.split()[0]: line for line in listing.splitlines()}
    assert status == 0
    assert {"FL", "FR", "RL", "RR", "Front", "Rear"} <= lines.keys()
    selector = shlex.split(lines["Front"][lines["Front"].index("--beams") :])
    status, printed, _ = command(
        capsys, "apply", "dyno", car, *selector, "--motion-ratio", 0.6, "--out", "out"
    )
    assert status == 0
    assert "Damping ratio before" in printed
    assert '"beamDamp": 1500' in printed
    result, tuned = json.loads(Path("out/result.json").read_text()), load_vehicle("out/mod.zip")
    index = [row.values.get("name") for row in tuned.beams].index("shock_FL")
    before, after = result["corners_before"], result["corners"]
    assert at_wheel(tuned, {index: result["beams"][0]["motion_ratio"]}) == real_wheel(0.6)
    assert result["beams"][0]["motion_ratio"] == pytest.approx(before["FL"]["motion_ratio"], rel=0.01)
    slopes = 0.6**2 * (3000 + 5000) / (before["FL"]["motion_ratio"] ** 2 * (1500 + 2500))
    assert after["FL"]["damping_ratio"] / before["FL"]["damping_ratio"] == pytest.approx(slopes, rel=0.1)
    assert after["RL"]["damping_ratio"] == pytest.approx(before["RL"]["damping_ratio"], rel=0.02)
    assert all(name.startswith("vehicles/") for name in zipfile.ZipFile("out/mod.zip").namelist())
