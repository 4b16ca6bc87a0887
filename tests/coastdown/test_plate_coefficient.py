"""The plate coefficient is fitted like a rig's constant, from the game's own log too."""

from pathlib import Path

import jax
import numpy as np
import pytest
from small_cars import NODES, rigid, sensor, study, write_log, write_model

import fitting
from fitting.study.schema import ModelFile
from fitting.workflows.coastdown.spinning import rotating_mass_of
from fitting.workflows.init.draft import write_draft
from jaxbeam.errors import InputError
from jaxbeam.jbeam import load_vehicle
from jaxbeam.sensors import drag_area

HEADER = (
    "time,vehicle x-position,vehicle y-position,vehicle z-position,velocity (m/s),revolutions per minute,"
    "velocity (m/s),throttle,brake,clutch,airspeed,airflow speed,reverse,throttle,"
)
PLATE, MASS, ROLLING = 1.65, 1200.0, 150.0
AREA = PLATE * 0.25 * 2.0  # dragCoef 25 on 2 m^2, square to the flow
FITTED = {"name": "C", "key": "plate_coefficient"}


@pytest.fixture
def sail(tmp_path):
    places = {"a": (0, 0, 0), "b": (2, 0, 0), "c": (0, 0, 2)}
    return write_model(
        tmp_path / "sail.jbeam",
        nodes=[NODES, {"nodeWeight": MASS / 3}, *([name, *at] for name, at in places.items())],
        beams=rigid(places),
        triangles=[["id1:", "id2:", "id3:"], ["a", "b", "c", {"dragCoef": 25}]],
    )


def game_log(period=5.0, in_gear=False):
    """Synthetic: a wait, a run-up, a coast and a stop, with a row on the first frame after each period."""
    random, lines = np.random.default_rng(0), [HEADER]
    time, speed, stage, due = 0.0, 0.0, 0, period
    while stage < 3 or speed > 0:
        time += (frame := random.uniform(0.01, 0.02))
        stage += [time > 8, speed > 45, speed < 12, False][stage]
        push = [ROLLING, 4500, -300 * in_gear, -7000][stage]
        speed = max(speed + frame * (push - ROLLING - 1.225 / 2 * AREA * speed**2) / MASS, 0.0)
        if time >= due:
            due, gas, logged = time + period, int(stage == 1), speed + random.normal(0, 0.003)
            rpm = 800 + 100 * speed * (gas or in_gear)
            cells = [time, 0, "nil", 0, 1.02 * speed, rpm, 1.02 * speed, gas, int(stage == 3), 0]
            lines.append(",".join(map(str, [*cells, logged, logged, "false", gas, ""])))
    Path("General.csv").write_text("\n".join(lines) + "\n")
    return "General.csv"


def test_the_games_log_gives_the_coefficient_and_later_fits_take_it(sail):
    given = {"model": sail, "speed": "airspeed"}
    result = fitting.coastdown(game_log(), plate_coefficient="fit", out="out", **given)
    assert result.values == pytest.approx({"plate_coefficient": PLATE, "rolling_force": ROLLING}, rel=5e-3)
    assert result.derived["drag_area"].value == pytest.approx(AREA, rel=5e-3)
    held = [row for table in result.tables() for row in table.rows if row[0] == "f1"]
    assert held and all("held" in row and "0 to 0" not in row for row in held)
    assert not result.diff and any("plate_coefficient = 1.6" in note for note in result.notes)
    assert fitting.problem("out/study.toml").start["plate_coefficient"] == pytest.approx(PLATE, rel=5e-3)
    later = fitting.coastdown("General.csv", plate_coefficient=PLATE, out="later", **given)
    assert later.values["dragCoef scale"] == pytest.approx(1, rel=5e-3)
    assert fitting.load_study("later/study.toml").simulation.plate_coefficient == PLATE


def test_init_drafts_the_calibration_without_the_run_up_and_the_stop(sail):
    assert not write_draft(ModelFile(path=sail), Path(game_log()), None, Path("study.toml"))[1]
    drafted = fitting.load_study("study.toml")
    assert [one.key for one in drafted.parameters] == ["plate_coefficient", "rolling_force"]
    speed = fitting.problem(drafted).measured["General"]["speed"]
    assert len(speed) > 12 and (np.diff(speed) < 0).all() and speed.min() > 12


def test_a_coast_in_gear_is_refused(sail):
    with pytest.raises(InputError, match="revolutions per minute"):
        fitting.coastdown(game_log(in_gear=True), model=sail, speed="airspeed", plate_coefficient="fit")


def flight(sail, *parameters):
    time = np.linspace(0, 0.5, 26)
    speed = 40 / (1 + 1.225 / 2 * AREA / MASS * 40 * time)
    log = write_log(Path("flight.csv"), time=("s", time), speed=("m/s", -speed))
    reading = sensor("velocity", nodes="*", axis="y", column="speed", noise=1e-3)
    keys = {"data": log, "ground": False, "gravity": 0, "velocity": [0, -40, 0], "sensor": [reading]}
    return study(sail, parameters, **keys)


def test_a_stepped_run_fits_it_with_exact_gradients(sail):
    problem = fitting.problem(flight(sail, FITTED))
    slope = jax.grad(problem.log_likelihood)({"C": 1.3})["C"]
    ahead, behind = (problem.log_likelihood({"C": 1.3 + step}) for step in (1e-4, -1e-4))
    assert float(slope) == pytest.approx(float(ahead - behind) / 2e-4, rel=1e-5)
    assert drag_area(problem.model({"C": PLATE})).item() == pytest.approx(AREA)
    below, at, above = (problem.log_likelihood({"C": PLATE * share}) for share in (0.995, 1.0, 1.005))
    assert below < at > above


def test_it_cannot_be_told_from_a_factor_on_drag(sail):
    factor = {"name": "factor", "triangles": "*", "key": "dragCoef", "scale": True}
    speed = sensor("velocity", column="airspeed")
    parameters = [FITTED, factor, {"name": "rolling", "key": "rolling_force"}]
    result = fitting.fit(
        study(sail, parameters, rig="coastdown", data=game_log(), window=[25, 80], sensor=[speed])
    )
    assert result.parameters["C"].status == "not_determined" and "factor" in result.parameters["C"].reason
    assert result.derived["drag_area"].value == pytest.approx(AREA, rel=5e-3)
    assert not any("[simulation]" in note for note in result.notes)


def test_a_wheels_inertia_is_that_of_its_two_rings(tmp_path):
    sizes = {"radius": 0.4, "hubRadius": 0.2, "numRays": 8, "nodeWeight": 0.5, "hubNodeWeight": 1}
    wheel = ["w", "hub", "tyre", "a", "b", sizes | {"pressurePSI": 30, "tireWidth": 0.2, "hubWidth": 0.2}]
    model = write_model(
        tmp_path / "wheel.jbeam",
        nodes=[NODES, ["a", 0, 0, 1], ["b", 0.2, 0, 1]],
        pressureWheels=[["name", "hubGroup", "group", "node1:", "node2:"], wheel],
    )
    assert rotating_mass_of(load_vehicle(Path(model))) == pytest.approx(16 * 0.5 + 16 * 1 / 4)
