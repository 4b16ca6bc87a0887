import json
import runpy
import tomllib

import jax
import numpy as np
import pytest
from command_line import command
from jbeam_parts import zipped
from small_cars import GRAVITY, on_rig, quarter_cars, recorded, sensor, study

from fitting.experiments.loading import load_study
from fitting.experiments.parameters import Parameters
from fitting.messages import Messages
from jaxbeam.jbeam.loading import load_vehicle

WHEELS = ("FL", "FR", "RL", "RR")
MASS = 850.2


@pytest.fixture
def case(datasets):
    return datasets / "demo-car"


@pytest.fixture
def truth(case):
    return tomllib.loads((case / "truth.toml").read_text())


def test_the_whole_car_follows_a_separate_integrator_and_its_log(case, truth):
    trial = on_rig(load_study(case / "study.toml"))
    signals = jax.jit(trial.readings)(truth)
    ours = np.hstack([signals[one.name] for one in trial.experiment.sensors])
    script = runpy.run_path(str(case / "make_data.py"))
    rest = np.asarray(trial.rig.start.rest.state.position)[..., 0]
    theirs = script["four_post_run"](script["Car"](truth), rest, duration=0.7)[:, 5:]
    assert ((ours[: len(theirs)] - theirs).std(axis=0) < 3e-3 * theirs.std(axis=0)).all()
    assert ours[0] == pytest.approx(theirs[0], rel=1e-4)

    logged = np.loadtxt(case / "sweep.csv", delimiter=",", skiprows=1)[:, 5:]
    logged *= [*[1e-3] * 4, *[1] * 4, 9.80665]
    # The log's car settled by itself, so its tyres gripped the posts up to 1 mm away, which is worth 2%.
    allowed = np.hypot([one.noise for one in trial.experiment.sensors], 0.025 * logged.std(axis=0))
    assert ((ours - logged).std(axis=0) < allowed).all()


def test_the_car_rolls_off_with_spinning_wheels_meets_a_bump_and_steers(case):
    steering = {"kind": "step", "amplitude": 0.1, "duration": 0.1, "delay": 0.9}
    plan = study(
        case / "car",
        velocity=[0, -15, 0],
        duration=1.4,
        terrain={"signal": {"kind": "bump", "amplitude": 0.05, "length": 1.5, "distance": 4}},
        input=[{"kind": "control", "channel": "steering", "signal": steering}],
        sensor=[
            sensor("velocity", nodes="*", axis="y"),
            *(sensor("position", end, nodes=f"{end}w1l", axis="z") for end in "fr"),
            *(sensor("load", wheel, wheel=wheel) for wheel in WHEELS),
            *(sensor(kind, group="FL") for kind in ("pressure", "volume")),
            sensor("aero", axis="y"),
            sensor("gyro", nodes="chassis", axis="z"),
            sensor("temperature", nodes="fueltank"),
        ],
    )
    times, signals = recorded(plan)
    level, turning = times < 0.3, times > 1.25
    # Wheels that had to be spun up by the road would take 0.5 m/s.
    assert signals["velocity"][level] == pytest.approx(-15, abs=0.2)
    front, rear = (times[signals[end].argmax()] for end in "fr")
    assert front == pytest.approx((0.75 + 4 + 0.75) / 15, abs=0.025)
    assert rear - front == pytest.approx(2.5 / 15, abs=0.015)
    assert sum(signals[wheel] for wheel in WHEELS).mean() == pytest.approx(MASS * GRAVITY, rel=0.05)
    assert signals["aero"][level].mean() == pytest.approx(0.5 * 1.225 * 0.5275 * 15**2, rel=0.15)
    gas = signals["pressure"] * signals["volume"]
    assert gas == pytest.approx(gas[0]) and 2.2e5 < signals["pressure"][0] < 2.9e5
    # To the right, and slower than the 0.036 rad of lock would turn it with no slip.
    assert -15 * 0.04 / 2.5 < signals["gyro"][turning].mean() < -0.08
    assert signals["temperature"] == pytest.approx(20)


def test_only_damper_lines_differ_in_the_written_mod(case, truth, tmp_path):
    written = Parameters(load_study(case / "study.toml"), Messages()).written(truth)
    written.write_to(tmp_path)
    differing = [
        (old, new)
        for file in sorted((case / "car").iterdir())
        for old, new in zip(
            *(path.read_bytes().split(b"\n") for path in (file, tmp_path / file.name)), strict=True
        )
        if old != new
    ]
    assert len(differing) == 4 and all(new.lstrip().startswith(b'{"beamDamp') for _, new in differing)
    before, after = (load_vehicle(path).beams for path in (case / "car", tmp_path))
    changed = {
        new.values["name"]: new.values
        for old, new in zip(before, after, strict=True)
        if old.values != new.values
    }
    assert set(changed) == {f"shock_{wheel}" for wheel in WHEELS}
    assert changed["shock_RR"]["beamDampReboundFast"] == truth["rear fast rebound"]


def test_inspect_reads_the_same_car_from_a_folder_and_from_a_zip(case, tmp_path, capsys):
    archive = zipped(case / "car", tmp_path / "clubman.zip", "vehicles/clubman/")
    folder, packed = (
        json.loads(command(capsys, "inspect", path, "--json")[1]) for path in (case / "car", archive)
    )
    for facts in (folder, packed):
        assert (facts["nodes"], facts["beams"], facts["triangles"], facts["warnings"]) == (232, 1023, 382, [])
        assert facts["mass"] == pytest.approx(MASS)
    assert folder["centre_of_gravity"] == packed["centre_of_gravity"]


def test_the_road_config_drops_the_wing_and_fills_the_tank(case):
    road = load_vehicle(case / "car", "road.pc")
    assert sum(node.values["nodeWeight"] for node in road.nodes) == pytest.approx(MASS - 4 * 1.5 + 10 * 0.74)
    assert not road.warnings


def test_simulate_sets_a_zipped_model_on_the_ground(tmp_path, capsys):
    (tmp_path / "mod").mkdir()
    archive = zipped(quarter_cars(tmp_path / "mod").parent, tmp_path / "quarter.zip", "vehicles/quarter/")
    assert command(capsys, "simulate", archive, "--duration", 5, "--out", tmp_path / "out")[0] == 0
    time, height, speed = np.loadtxt(tmp_path / "out" / "quarter.csv", delimiter=",", skiprows=1).T
    tyre, spring = 340 * GRAVITY / 200000, 300 * GRAVITY / 22000
    assert (time[-1], height[0]) == pytest.approx((5, 312 / 341))
    assert (height[-1], speed[-1]) == pytest.approx(((312 - 340 * tyre - 300 * spring) / 341, 0), abs=2e-4)
    assert (tmp_path / "out" / "replay.html").is_file()
