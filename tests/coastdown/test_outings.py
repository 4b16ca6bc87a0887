"""Coasts in longer logs, and speeds from positions or a wheel's turns. All the logs are synthetic."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from made_up_coasts import coast
from made_up_dampers import command

import fitting
from fitting.messages import Messages
from fitting.workflows.coastdown.logs import read_coasts
from fitting.workflows.logs import Logs, sources_in
from jaxbeam.errors import InputError

CAR = {"mass": 1300, "area": 0.7, "rolling": 180}
BICYCLE = {"mass": 85, "area": 0.4, "rolling": 4.5}
# What the driver does, and until which speed; for "cruise" and "wait", for how many seconds.
OUTING = [
    ("wait", 10), ("drive", 22), ("cruise", 20), ("gear", 12), ("drive", 32), ("cruise", 15), ("coast", 14),
    ("brake", 0), ("wait", 15), ("drive", 28), ("drag", 16), ("cruise", 25), ("drive", 30), ("coast", 8),
    ("drive", 20), ("brake", 0), ("wait", 5),
]  # fmt: skip
NO_COAST = [("gear", end) if action == "coast" else (action, end) for action, end in OUTING]
FURTHER = {"coast": 0.0, "gear": 0.45, "drag": 0.25, "brake": 2.5}  # m/s^2 of slowing


def drive(plan, rate=5, noise=0.03, start=0.0, vehicle=CAR, seed=0):
    """A log with every control, and when the vehicle truly coasts."""
    speeds, actions, speed = [], [], start
    for action, end in plan:
        if action in FURTHER:
            losses = vehicle | {"rolling": vehicle["rolling"] + FURTHER[action] * vehicle["mass"]}
            part = coast(np.arange(400 * rate) / rate, speed, **losses)
            part, speed = part[part > end], end
        elif action == "drive":
            part, speed = np.arange(speed, end, 1.2 / rate), end
        else:
            part = np.full(end * rate, speed)
        speeds += list(part)
        actions += [action] * len(part)
    true, doing = np.array(speeds), np.array(actions)
    idle = np.isin(doing, ["coast", "wait"])
    driven = np.isin(doing, ["drive", "cruise"])
    return pd.DataFrame(
        {
            "Time [s]": np.arange(len(true)) / rate,
            "Speed [m/s]": true + np.random.default_rng(seed).normal(0, noise, len(true)),
            "Throttle [%]": 14.0 + 25 * driven,
            "Brake Pressure [bar]": 0.2 + 3 * (doing == "drag") + 25 * (doing == "brake"),
            "Gear": np.where(idle, 0, 3),
            "Clutch": 1.0 * idle,
            "Engine RPM": np.where(idle, 800, np.maximum(110 * true, 800)),
            "Power [W]": 200.0 * driven,
            "Cadence [rpm]": 90.0 * driven,
        }
    ), doing == "coast"


def only(log, *columns):
    return log[["Time [s]", "Speed [m/s]", *columns]]


def found(data, window=None, speed=None, **options):
    logs, messages = Logs(sources_in(data), [], None, None, window, None), Messages()
    return read_coasts(logs, [{"mass": 1300}], speed, messages, **options), messages


def assert_only_coasts(log, coasting, count):
    (run,), messages = found(log)
    used = np.isin(log["Time [s]"], run.series.time)
    assert len(run.experiment.coasts) == count
    assert (used & ~coasting).sum() <= 1
    assert used.sum() > 0.7 * coasting.sum()
    return messages


@pytest.mark.parametrize(
    "columns",
    [("Throttle [%]", "Brake Pressure [bar]", "Gear"), ("Throttle [%]",), ("Clutch",), ("Engine RPM",), ()],
)
@pytest.mark.parametrize(("rate", "noise"), [(1, 0.08), (10, 0.03), (50, 0.1)])
def test_only_the_coasts_of_an_outing_are_used(columns, rate, noise):
    log, coasting = drive(OUTING, rate, noise)
    messages = assert_only_coasts(only(log, *columns), coasting, 2)
    assert any("found 2 coasts" in note and all(one in note for one in columns) for note in messages.notes)
    assert not (messages.warnings and "Gear" in columns)


def test_a_gear_in_words_and_a_clutch_of_either_sense_are_understood():
    log, coasting = drive(OUTING)
    log["Current gear"] = ["N" if gear == 0 else gear for gear in log["Gear"]]
    log["Gear"], log["Clutch"] = np.where(log["Gear"], "D", "N"), 1 - log["Clutch"]
    for column in ("Gear", "Current gear", "Clutch"):
        assert assert_only_coasts(only(log, column), coasting, 2).warnings == []


@pytest.mark.parametrize("columns", [("Power [W]",), ("Cadence [rpm]",), ()])
def test_a_bicycle_coasts_when_it_is_not_pedalled(columns):
    plan = [("drive", 11), ("cruise", 20), ("coast", 4), ("drive", 10), ("coast", 3), ("brake", 0)]
    log, coasting = drive(plan, 2, vehicle=BICYCLE)
    assert_only_coasts(only(log, *columns), coasting, 2)


@pytest.mark.parametrize(
    "plan",
    [
        [("cruise", 20), ("coast", 8)],
        [("coast", 22), ("cruise", 20), ("coast", 8)],
        [("gear", 22), ("coast", 8)],
        [("coast", 16), ("drag", 5)],
    ],
)
def test_cruising_or_gentle_braking_beside_a_coast_is_left_out(plan):
    log, coasting = drive(plan, start=32)
    assert_only_coasts(only(log), coasting, sum(action == "coast" for action, _ in plan))


@pytest.mark.parametrize("seed", range(20))
def test_a_clean_coast_is_used_whole_and_without_a_word(seed):
    random = np.random.default_rng(seed)
    vehicle, start = [(CAR, 35), (BICYCLE, 12)][seed % 2]
    rate, noise = int(random.choice([1, 5, 50])), random.choice([0, 0.01, 0.05, 0.15])
    log, _ = drive([("coast", start * random.uniform(0.1, 0.7))], rate, noise, start, vehicle, seed)
    (run,), messages = found(log if seed % 3 else only(log))
    assert (run.experiment.coasts, run.experiment.window, messages.warnings) == ([], None, [])


@pytest.mark.parametrize(
    ("plan", "columns", "reason"),
    [
        (NO_COAST, ("Gear",), "'Gear' 9.%"),
        (NO_COAST, ("Engine RPM",), "in gear"),
        ([one for one in NO_COAST if one[0] != "drag"], (), "too hard"),
        ([("drive", 25), ("cruise", 60), ("brake", 0)], (), "too hard|doesn't fall"),
    ],
)
def test_a_log_with_no_coast_is_refused(plan, columns, reason):
    with pytest.raises(InputError, match=f"no coast was found.*({reason}).*--window"):
        found(only(drive(plan)[0], *columns))


def test_a_wheels_rpm_and_an_idle_draw_of_power_rule_nothing_out():
    log = only(drive([("coast", 8)], start=30)[0])
    (run,), messages = found(log.assign(RPM=32 * log["Speed [m/s]"], Power=40.0))
    assert (run.experiment.coasts, messages.warnings) == ([], [])


def test_a_whole_log_in_gear_is_never_fitted_silently():
    log, _ = drive([("gear", 8)], start=30)
    assert "in gear" in found(only(log))[1].warnings[0]
    with pytest.raises(InputError, match="no coast"):
        found(only(log, "Gear"))
    assert "all the same" in found(only(log, "Gear"), window=(0, 20))[1].warnings[0]


def test_with_two_ways_the_coasts_of_a_file_alternate():
    ways = [
        drive([("drive", 28), ("coast", 10)], start=10, vehicle=CAR | {"grade": g})[0] for g in (0.01, -0.01)
    ]
    log = pd.concat(ways * 2, ignore_index=True).assign(**{"Time [s]": lambda one: one.index / 5})
    runs, _ = found(only(log), two_way=True)
    assert [(run.experiment.name, len(run.experiment.coasts)) for run in runs] == [
        ("run-out", 2),
        ("run-back", 2),
    ]


def test_an_outing_is_fitted_and_its_study_and_report_show_the_parts(tmp_path):
    only(drive(OUTING)[0]).to_csv(tmp_path / "outing.csv", index=False)
    result = command("coastdown", tmp_path / "outing.csv", "--mass", 1300, out=tmp_path / "out")
    values = {name: one["value"] for name, one in result["parameters"].items()}
    assert values == pytest.approx({"drag_area": 0.7, "rolling_force": 180}, rel=0.01)
    (run,) = tomllib.loads((tmp_path / "out/study.toml").read_text(encoding="utf-8"))["experiment"]
    assert len(run["coasts"]) == 2
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert '"left out"' in report
    assert "found 2 coasts" in report
    assert fitting.fit(tmp_path / "out/study.toml").values == pytest.approx(values, rel=1e-4)


def test_two_coasts_joined_end_to_end_give_the_drag_area():
    time = np.arange(1200) / 10
    speed = coast(time % 60, 30, **CAR) + np.random.default_rng(0).normal(0, 0.03, len(time))
    result = fitting.coastdown({"time [s]": time, "speed [m/s]": speed}, mass=1300)
    assert result.values == pytest.approx({"drag_area": 0.7, "rolling_force": 180}, rel=0.02)
    assert result.warnings == []


def test_coasts_out_of_order_are_refused():
    run = {"name": "run", "rig": "coastdown", "data": {"t": [0, 1]}, "mass": 1, "coasts": [(5, 9), (2, 4)]}
    with pytest.raises(InputError, match="in order and apart"):
        fitting.fit(fitting.Study(experiment=[run], parameter=[{"name": "a", "key": "drag_area"}]))


TIME = np.arange(900) / 10
BY_AIR = 1.225 / 2 * 0.7 / 1300
ANGLE = np.arctan(30 / np.sqrt(180 / 1300 / BY_AIR))
COVERED = np.log(np.cos(ANGLE - np.sqrt(BY_AIR * 180 / 1300) * TIME) / np.cos(ANGLE)) / BY_AIR
SPEED = coast(TIME, 30, **CAR)
# At 60° north a degree is 111,412 m of latitude and 55,800 m of longitude.
NORTH, EAST = 60 + 0.6 * COVERED / 111412, (179.99 + 0.8 * COVERED / 55800 + 180) % 360 - 180


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Latitude": NORTH, "Longitude": EAST, "Lat Acc [g]": 0 * TIME}, {}),
        ({"GPS lat [deg]": np.repeat(NORTH[::10], 10), "GPS lon [deg]": np.repeat(EAST[::10], 10)}, {}),
        (
            {
                "position_lat [semicircles]": NORTH * 2**31 / 180,
                "position_long [semicircles]": EAST * 2**31 / 180,
            },
            {},
        ),
        ({"Distance [km]": COVERED / 1000}, {}),
        ({"Lap distance [m]": COVERED % 700}, {}),
        ({"s [ft]": COVERED / 0.3048}, {"speed": "s"}),
        ({"Wheel [rpm]": SPEED / 0.3 * 30 / np.pi, "Engine RPM": 800 + 0 * TIME}, {"wheel_radius": 0.3}),
        ({"Wheel speed [Hz]": SPEED / 0.6 / np.pi}, {"wheel_radius": 0.3}),
        ({"Revolutions": COVERED / 0.6 / np.pi}, {"wheel_radius": 0.3}),
    ],
)
def test_speed_is_worked_out(columns, options):
    (run,), messages = found({"time [s]": TIME, **columns}, **options)
    np.testing.assert_allclose(run.series.values, coast(run.series.time, 30, **CAR), rtol=1e-3)
    assert np.ptp(run.series.time) > 85
    assert messages.warnings == []


def test_a_fit_from_positions_can_be_run_again_from_its_study(tmp_path):
    log = {"time [s]": TIME[::10], "lat": NORTH[::10].round(7), "lon": EAST[::10].round(7)}
    result = fitting.coastdown(log, mass=1300, out=tmp_path)
    assert result.values == pytest.approx({"drag_area": 0.7, "rolling_force": 180}, rel=0.01)
    assert not [note for note in result.notes if "has samples in" in note]
    assert fitting.fit(tmp_path / "study.toml").values == pytest.approx(result.values, rel=1e-4)


def test_a_wheels_turns_are_fitted_once_its_radius_is_given():
    log = {"time [s]": TIME, "Wheel speed [rpm]": (SPEED / 0.3 * 30 / np.pi).round()}
    for options, words in (({}, "`wheel_radius` 0.3"), ({"wheel_radius": 300}, "in metres")):
        with pytest.raises(InputError, match=words):
            fitting.coastdown(log, mass=1300, **options)
    result = fitting.coastdown(log, mass=1300, wheel_radius=0.3)
    assert result.values == pytest.approx({"drag_area": 0.7, "rolling_force": 180}, rel=0.01)
