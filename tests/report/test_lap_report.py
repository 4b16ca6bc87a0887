import json
from dataclasses import replace

import numpy as np
import pytest
from report_page import Page, unpacked

from fitting.result import Estimate, Result, Review, Run, Trace
from fitting.result.laps import ChosenChannel, DamperCurve, LapReview, LapTimes, RideHeight

LAP = 72.0  # s
CORNERS = ("FL", "FR", "RL", "RR")
CHANNELS = {
    "travel_RL": ChosenChannel("Susp Pos RL", "m", 200.0, -1.0, 0.0312, 0.01, "it falls under acceleration"),
    "lateral": ChosenChannel("G Lat", "m/s^2", 20.0, 1 / 9.81, 0.0, 0.0),
}


def lap_run(role, numbers, log="stint.ld"):
    """Each sensor is a sine of size 1, and is missed by a tenth of the lap's number."""
    time = np.arange(25 * LAP * numbers[0], 25 * LAP * (numbers[-1] + 1)) / 25
    wave, error = np.sin(2 * np.pi * time / 6), time // LAP / 10
    units = {"vertical acceleration": "m/s^2", "pitch rate": "rad/s", "roll rate": "rad/s"}
    traces = {name: Trace(unit, time, wave - error, measured=wave, rms=0.1) for name, unit in units.items()}
    for corner in CORNERS:
        traces[f"travel {corner}"] = Trace("m", time, wave / 100, measured=wave / 100, rms=0.0)
    speed, velocity = 40 + 20 * wave, np.linspace(-0.1, 0.1, 101) * (1 + len(numbers))
    laps = LapReview(
        log,
        tuple(LapTimes(number, LAP * number, LAP * (number + 1)) for number in numbers),
        CHANNELS,
        speed,
        {
            "front": RideHeight(-4e-6 * speed**2, -5e-6 * speed**2, -6e-6 * speed**2),
            "rear": RideHeight(0 * speed, 0 * speed),
        },
        {"front": DamperCurve(velocity, 2000 * velocity, 3000 * velocity)},
        time,
    )
    speeds = np.repeat([-0.305, -0.055, 0.055, 0.205], [100, 200, 300, 400] if role == "fit" else 250)
    review = Review(
        damper_speeds=dict.fromkeys(CORNERS, speeds) | {"RR": np.append(speeds / 2, 3.0)},
        damper_splits=dict.fromkeys(CORNERS, (0.08, 0.1)),
        laps=laps,
    )
    return Run(role, "lap", traces, unknowns={"sprung mass": Estimate(940.0, "kg")}, review=review)


def lap_result(count=3):
    unknown = Estimate(1.0, "m^2", status="not_determined", reason="log a faster circuit")
    return Result(
        "converged",
        parameters={"front beamDamp": Estimate(3000.0, "N*s/m", (2900.0, 3100.0))},
        derived={"downforce_area_front": unknown, "downforce_area_rear": unknown},
        experiments={"held": lap_run("validate", [count]), "fitted": lap_run("fit", range(1, count))},
    )


@pytest.fixture(scope="module")
def page():
    return Page(lap_result())


def test_each_lap_is_drawn_and_the_held_back_one_is_open(page):
    titles = [title for title in page.charts if title.startswith("Lap")]
    assert titles == ["Lap 1, fitted", "Lap 2, fitted", "Lap 3, held back"]
    assert ["hidden" in attrs for tag, attrs in page.tags if tag == "figure"][:3] == [True, True, False]
    speed, measured, fitted = page.charts["Lap 2, fitted"]["data"][:3]
    time, values = unpacked(fitted)
    assert (time[0], time[-1]) == pytest.approx((0, LAP - 0.04))
    np.testing.assert_allclose(values, np.sin(2 * np.pi * time / 6) - 0.2, atol=1e-4)
    assert unpacked(speed)[1].max() == pytest.approx(216, rel=1e-3)
    assert measured["hovertemplate"].startswith("vertical acceleration, measured: %{y:.4~g} m/s²")


def test_the_tables(page):
    assert page.row("Lap 2", 5) == ["Lap 2", "fitted", "144", "1:12.0", "92.0%"]  # 1 - 0.2² / 0.5
    assert page.row("travel_RL", 7) == ["travel_RL", "Susp Pos RL", "200", "reversed", "–", "31.2 mm", "10"]
    assert page.row("G Lat", 4) == ["G Lat", "20", "as logged", "× 9.81"]
    assert page.row("downforce_area_front, downforce_area_rear", 2)[1] == "log a faster circuit"
    assert page.row("sprung mass (held)", 3)[1:] == ["940", "kg"]
    assert "Susp Pos RL" in repr(lap_result())


def test_histograms_pool_the_laps_on_the_same_axes(page):
    caption = "Bump: 22.5% slow, 17.5% fast (over 0.08 m/s). Rebound: 27.5% slow, 32.5% fast (over 0.1 m/s)."
    assert page.texts.count(caption) == 3
    np.testing.assert_array_equal(page.curve("FL", "bump")[0], page.curve("RR", "bump")[0])
    assert page.charts["FL"]["layout"]["yaxis"]["range"] == page.charts["RR"]["layout"]["yaxis"]["range"]
    assert sum(page.curve("RR", side)[1].sum() for side in ("bump", "rebound")) == pytest.approx(100)
    assert page.curve("RR", "rebound")[1][-1] == pytest.approx(100 * 2 / 2002)


def test_ride_height_and_damper_curves(page):
    for name, sink in (("measured", 4e-3), ("fitted", 5e-3), ("downforce alone", 6e-3)):
        speed, rise = page.curve("Front ride height against speed", name)
        np.testing.assert_allclose(rise, -sink * (speed / 3.6) ** 2, atol=1e-3)
    assert len(page.charts["Rear ride height against speed"]["data"]) == 2
    velocity, force = page.curve("Front damper", "fitted")
    assert (velocity[-1], force[-1]) == pytest.approx((0.3, 900))
    assert [shape["x0"] for shape in page.charts["Front damper"]["layout"]["shapes"]] == [-0.08, 0.1]
    tooltip = page.charts["Front damper"]["data"][0]["hovertemplate"]
    assert "speed, extension positive [m/s]: %{x}<br>force, tension positive [N]: %{y}" in tooltip


def test_a_damper_that_the_log_does_not_determine_is_not_drawn_as_fitted():
    unknown = Estimate(1.0, status="not_determined", reason="log gyros")
    result = replace(
        lap_result(), parameters=dict.fromkeys(["front beamDamp", "front beamDampFast"], unknown)
    )
    page = Page(result)
    assert [curve["name"] for curve in page.charts["Front damper"]["data"]] == ["start"]
    assert page.texts.count("log gyros") == repr(result).count("log gyros") == 1
    partly = Page(replace(result, parameters=result.parameters | lap_result().parameters))
    assert "Not determined, so don't trust their part: front beamDampFast." in partly.texts


def test_result_json_has_the_laps_and_channels():
    run = json.loads(json.dumps(lap_result().as_json(), allow_nan=False))["experiments"]["fitted"]
    assert [(lap["number"], lap["start"]) for lap in run["laps"]] == [(1, 72), (2, 144)]
    assert run["laps"][0]["explained"]["pitch rate"] == pytest.approx(0.98)
    assert (run["log"], run["channels"]["travel_RL"]["gain"]) == ("stint.ld", -1)


def test_laps_of_several_logs_carry_their_log_s_name_as_text():
    name = "<b>%{x}</b>.ld"
    runs = {"a": lap_run("fit", [1]), "b": lap_run("fit", [1], name)}
    page = Page(replace(lap_result(), experiments=runs))
    assert {"stint.ld, lap 1, fitted", f"{name}, lap 1, fitted"} <= set(page.charts)
    assert "b" not in {tag for tag, _ in page.tags}


def test_half_an_hour_of_laps_stays_light(page):
    long = Page(lap_result(25))
    assert sum(title.startswith("Lap") for title in long.charts) == 25
    assert len(long.source) - len(page.source) < 3e6
