"""`jaxbeam car`: the sheet reads back, the car is linear, and impossible numbers are refused."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from command_line import command

import fitting
from jaxbeam.analysis import body, linkage, stance, suspension
from jaxbeam.analysis.stability import stability
from jaxbeam.build import assemble
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle, write_back

SHEET = {
    "mass": 1100,
    "front": 0.45,
    "wheelbase": 2.6,
    "track": 1.55,
    "cg_height": 0.45,
    "spring": (6e4, 3e4),
}


def random_sheet(seed):
    between = np.random.default_rng(seed).uniform
    size = seed / 5
    mass, track, wheelbase = 150 * (3500 / 150) ** size, 1.2 + 0.55 * size, 1.55 + 2 * size
    ratio, rate = between(0.5, 1.4, 2), mass / 4 * (2 * np.pi * between(1.2, 4, 2)) ** 2
    return {
        "mass": mass,
        "front": between(0.38, 0.62),
        "wheelbase": wheelbase,
        "track": track,
        "cg_height": between(0.25, 0.3 + 0.7 * size),
        "spring": rate / ratio**2,
        "motion_ratio": ratio,
        "anti_roll": rate * between(0.2, 1, 2),
        "unsprung": mass * between(0.03, 0.05),
        "tyre": between(1e5, 2e5) * (1 + size),
        "inertia": mass * (np.array([track, wheelbase]) * between(0.27, 0.42, 2)) ** 2,
        "downforce": between(-1, 5, 2),
        "drag_area": between(0, 1.5),
    }


@pytest.mark.parametrize("seed", range(6))
def test_the_sheet_reads_back(seed, tmp_path):
    sheet = random_sheet(seed)
    vehicle = load_vehicle(fitting.car(**sheet, out=tmp_path / "car").folder / "mod.zip")
    car = suspension(vehicle)
    whole, (front, rear) = car.body, (car.corners[name] for name in ("FR", "RL"))
    read = {
        "mass": 2 * (front.load + rear.load) / 9.81,
        "front": whole.front_share,
        "wheelbase": whole.wheelbase,
        "track": whole.track_rear,
        "cg_height": whole.cg_height,
        "spring": [one.wheel_rate / one.motion_ratio**2 for one in (front, rear)],
        "motion_ratio": [front.motion_ratio, rear.motion_ratio],
        "anti_roll": [front.anti_roll_rate, rear.anti_roll_rate],
        "unsprung": front.unsprung_mass,
        "tyre": rear.tyre_rate,
        "inertia": [whole.roll_inertia, whole.pitch_inertia],
        "downforce": [whole.downforce_area_front, whole.downforce_area_rear],
    }
    for name, value in read.items():
        assert value == pytest.approx(sheet[name], rel=0.01), name
    assert not vehicle.warnings
    assert stability(assemble(vehicle, cap_dampers=False).on_host({})).number < 0.95


def test_the_rates_hold_when_the_car_is_pressed_down(tmp_path):
    made = fitting.car(**SHEET, motion_ratio=(0.85, 1.2), out=tmp_path)
    vehicle, rest = load_vehicle(tmp_path), made.suspension
    with jax.enable_x64(True):
        model = assemble(vehicle, rest.settings).model
        world = replace(model.params.world, gravity=2 * model.params.world.gravity)
        model = replace(model, params=replace(model.params, world=world))
        links = linkage(model, pose := stance(vehicle, model))
        track = float(body(model, links, pose).track_front)
    links, before = jax.device_get(links), rest.linkage
    shock = [row.values.get("name") for row in vehicle.beams].index("shock_RL")
    travel = 9.81 * made.sheet.sprung_mass[1] / made.sheet.wheel_rate[1]  # 60 mm
    assert before.beam_lengths[shock] - links.beam_lengths[shock] == pytest.approx(1.2 * travel, rel=0.01)
    assert links.beam_ratios[shock].sum() == pytest.approx(1.2, rel=0.01)
    assert links.wheel_rates.sum(1) == pytest.approx(before.wheel_rates.sum(1), rel=0.03)
    assert links.tyre_rate == pytest.approx(before.tyre_rate, rel=0.02)
    assert track == pytest.approx(1.55, abs=0.001)


@pytest.fixture(scope="module")
def stiff(tmp_path_factory):
    sheet = SHEET | {"mass": 700, "spring": (4e5, 3e5), "motion_ratio": (0.8, 0.9), "tyre": 3.5e5}
    return fitting.car(**sheet, out=tmp_path_factory.mktemp("stiff"))


def test_a_stiff_car_rides_as_its_sheet_says_and_is_not_called_locked(stiff):
    sheet, vehicle = stiff.sheet, load_vehicle(stiff.folder)
    rate = 1 / (1 / sheet.wheel_rate + 1 / sheet.tyre)
    shocks = [
        next(row.values for row in vehicle.beams if row.values.get("name") == f"shock_{end}L") for end in "FR"
    ]
    slope = np.array([one["beamDamp"] + one["beamDampRebound"] for one in shocks]) / 2
    damping = slope * (sheet.motion_ratio * rate / sheet.wheel_rate) ** 2  # the tyre takes part of the motion
    corners = [stiff.suspension.corners[name] for name in ("FL", "RL")]
    frequency = np.sqrt(rate / sheet.sprung_mass) / (2 * np.pi)
    assert [one.ride_frequency for one in corners] == pytest.approx(frequency, rel=0.01)
    ratio = damping / (2 * np.sqrt(rate * sheet.sprung_mass))
    assert [one.damping_ratio for one in corners] == pytest.approx(ratio, rel=0.02)
    assert frequency.min() > 4
    assert not stiff.suspension.warnings


def test_a_changed_car_does_not_carry_the_old_zip(stiff):
    assert (stiff.folder / "mod.zip").exists()
    assert not [name for name in write_back(load_vehicle(stiff.folder)).names if "zip" in name]


@pytest.mark.parametrize("name", ["info.json", "mod.zip", "mine.jbeam"])
def test_a_users_file_is_not_replaced(tmp_path, name):
    (folder := tmp_path / "mine").mkdir()
    (folder / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        fitting.car(**SHEET, out=folder)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [(name, "{}")]


def test_the_command_says_its_defaults_and_keeps_an_earlier_car(tmp_path, capsys):
    (earlier := tmp_path / f"{tmp_path.name}.jbeam").write_text(edited := "// Made by jaxbeam car. Edited")
    flags = [
        word for name, value in SHEET.items() for word in (f"--{name.replace('_', '-')}", *np.ravel(value))
    ]
    status, out, err = command(capsys, "car", *flags, "--out", tmp_path)
    assert status == 0
    assert "Assumed: --unsprung 38.5" in out
    assert f"Warning: The file that was at {earlier} is now" in err
    assert earlier.with_suffix(".jbeam.earlier-1").read_text() == edited
    assert json.loads(command(capsys, "inspect", tmp_path, "--json")[1])["wheelbase"] == pytest.approx(
        2.6, 1e-3
    )
    assert "2.600 m" in command(capsys, "inspect", tmp_path)[1]


@pytest.mark.parametrize(
    "wrong",
    [
        {"front": 45},
        {"spring": (60, 30)},
        {"unsprung": 300},
        {"inertia": (4, 15)},
        {"mass": np.nan},
        {"tyre": -2e5},
    ],
)
def test_impossible_numbers_name_their_option(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))}"):
        fitting.car(**SHEET | wrong)
