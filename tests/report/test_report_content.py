"""What a report says: its verdict, its units, and which charts it draws."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jbeam_parts import SLOTS, main_part
from made_up_results import dyno_result, dyno_run
from report_page import Page

import fitting
from fitting.cli.summary import show_result
from fitting.experiments.dampers.curve import KEYS
from fitting.notation import limits
from fitting.output.report.blocks import Curve, Figure, Ranking
from fitting.output.report.charts import chart
from fitting.output.report.damper_curves import applied_figures
from fitting.result import Estimate, Result, Run, Trace
from fitting.result.agreement import errors_table, own_values
from fitting.result.applied import AppliedResult
from fitting.result.findings import Findings, ObjectiveOutcome, Point, TargetOutcome
from fitting.result.records import SPARE
from fitting.result.settings import SettingsResult
from fitting.result.units import Unit
from fitting.table import Badge
from jaxbeam.jbeam.loading import vehicle_from_parts

KNOWN = Estimate(2.0, "N", (1.9, 2.1), start=1.0)
OPEN = Estimate(5.0, "N", None, "not_determined", reason="it has no effect")
ABOUT_OPEN = '"b" is not determined by the data: it has no effect.'
NEVER_YIELDS = replace(OPEN, reason=SPARE)
MISSED = Findings({}, {}, targets={"mass": TargetOutcome(9, 8, 10, 0.1, "kg", "missed")})


def green_badges(page):
    return sum(attributes.get("class") == "badge good" for _, attributes in page.tags)


@pytest.mark.parametrize(
    ("result", "headline", "green"),
    [
        (Result("converged", parameters={"a": KNOWN}), "Ready to use", 2),
        (Result("converged", parameters={"a": KNOWN}, warnings=["It is clipped."]), "Check before use", 0),
        (
            Result("converged", parameters={"a": KNOWN, "b": OPEN}, warnings=[ABOUT_OPEN]),
            "Check before use",
            1,
        ),
        (dyno_result(100), "Check before use", 0),
        (Result("not_converged", parameters={"a": KNOWN}), "Do not use", 0),
        (Result("interrupted", "optimize", parameters={"a": KNOWN}), "Do not use", 0),
        (Result("infeasible", "optimize", parameters={"a": KNOWN}, design=MISSED), "Do not use", 0),
        (Result("converged", "optimize", parameters={"a": KNOWN, "b": OPEN}), "Check before use", 1),
        (Result("converged", "optimize", parameters={"a": KNOWN, "b": NEVER_YIELDS}), "Ready to use", 2),
        (Result("simulated", "simulate", design=MISSED), "Check before use", 0),
        (Result("simulated", "simulate"), "Simulated", 1),
        (Result("applied", "apply", warnings=["It is near its limit."]), "Check before use", 0),
        (Result("infeasible", "apply", warnings=["Lower the cutoff."]), "Do not use", 0),
    ],
)
def test_one_verdict_in_the_report_its_badges_and_the_terminal(result, headline, green, capsys):
    page, verdict = Page(result), str(result.verdict)
    assert verdict.startswith(f"{headline}. ") and green_badges(page) == green
    assert page.texts.index(headline) < page.texts.index(verdict)
    assert all(page.texts.index(verdict) < page.texts.index(warning) for warning in result.warnings)
    show_result(result, {})
    assert verdict in capsys.readouterr().out.splitlines()[-2:]
    assert headline in repr(result)


@pytest.mark.parametrize(
    ("slots", "doubted"),
    [(["soundscape_horn", "paint_design"], False), (["soundscape_horn", "wing"], True), (["horn"], True)],
)
def test_missing_parts_cast_doubt_unless_all_are_sound_or_paint(slots, doubted):
    car = main_part(slots=[SLOTS, *([slot, f"{slot}_6", ""] for slot in slots)])
    (warning,) = vehicle_from_parts({"car": car}).warnings
    result = Result("converged", parameters={"a": KNOWN}, warnings=[warning])
    assert result.verdict.doubts_all == doubted
    assert result.verdict.badge.text == ("Check before use" if doubted else "Ready to use")
    assert warning in Page(result).texts
    assert replace(result, warnings=[warning, "It is clipped."]).verdict.doubts_all


def test_a_warning_about_one_setting_leaves_the_others_ok():
    clean = Result("converged", parameters={"a": KNOWN})
    settings = {"soft": clean, "hard": replace(clean, warnings=["It fades."])}
    result = SettingsResult("converged", settings=settings, warnings=["Setting hard: It fades."])
    assert [row[-1].text for row in result.values_table().rows] == ["ok", "ok, see warnings"]
    assert str(result.verdict).startswith("Check before use. Every fit converged, but 1 of 2 settings")


def matched(unit, size, error, chi_square):
    wave = size * np.tile([-1.0, 1.0], 5)
    return Trace(unit, np.arange(10.0), wave + error, measured=wave, rms=error, chi_square=chi_square)


@pytest.mark.parametrize(
    ("chi_square", "worst", "lead"), [(1.1, "travel", "Explained"), (9, "load", "χ²/sample")]
)
def test_the_worst_fit_is_marked_whatever_the_units(chi_square, worst, lead):
    traces = {"load": matched("N", 1000, 10, chi_square), "travel": matched("m", 0.01, 0.002, 1.0)}
    table = errors_table({("run", "fit", name): trace for name, trace in traces.items()})
    assert [row[2] for row in table.rows if isinstance(row[-1], Badge)] == [worst]
    assert table.lead == lead


def test_errors_offsets_and_charts_are_in_the_logs_units_and_the_json_is_si():
    fahrenheit = Unit("°F", 5 / 9, -160 / 9)
    trace = replace(matched("°C", 100, 5, 1), logged_unit=fahrenheit)
    run = Run("fit", "free", {"oil": trace}, unknowns={"oil offset": Estimate(10, "°C", (5, 15))})
    result = Result("converged", experiments={"run": run})
    page, offset = Page(result), own_values(run)["oil offset"]
    assert (offset.value, *offset.interval, offset.unit) == pytest.approx((18, 9, 27, "°F"))
    assert page.row("oil", 3) == ["oil", "9", "°F"] and page.row("oil offset", 3)[1:] == ["18", "°F"]
    assert page.curve("oil", "measured")[1][:2] == pytest.approx([-148, 212])
    stored = result.as_json()["experiments"]["run"]
    assert (stored["rms"]["oil"], stored["unknowns"]["oil offset"]["value"]) == (5, 10)


def test_a_fit_keeps_the_unit_of_its_log():
    time = np.arange(0, 40, 0.2)
    speed = 30 / (1 + 0.01 * time) + np.random.default_rng(0).normal(0, 0.02, len(time))
    sensor = fitting.Sensor(name="speed", kind="velocity", column="Speed [mph]")
    data = {"Time [s]": time, "Speed [mph]": speed / 0.44704}
    run = fitting.Experiment(name="run", rig="coastdown", mass=1200, data=data, sensors=[sensor])
    area = fitting.Parameter(name="drag_area", key="drag_area")
    found = fitting.fit(fitting.Study(experiments=[run], parameters=[area], fit={"starts": 1}))
    start = own_values(found.experiments["run"])["start speed"]
    assert (start.value, start.unit) == (pytest.approx(30 / 0.44704, rel=1e-3), "mph")
    assert found.experiments["run"].rms["speed"] == pytest.approx(0.02, rel=0.15)
    assert float(Page(found).row("speed", 3)[2]) == pytest.approx(0.02 / 0.44704, rel=0.15)


@given(st.floats(-1e9, 1e9).filter(lambda value: abs(value) > 1e-9), st.floats(-12, 0))
def test_an_intervals_ends_read_differently(value, exponent):
    low, high = limits((value, value + abs(value) * 10**exponent)).split(" to ")
    assert low != high


def test_a_fit_that_began_at_its_answer_draws_nothing_empty():
    run = dyno_run(200)
    trace = run.traces["force"]
    run = replace(run, traces={"force": replace(trace, before=trace.after + 0.1, rms_before=trace.rms)})
    unknown = np.full((2, 2), np.nan)
    result = Result(
        "converged", parameters={"a": OPEN, "b": OPEN}, experiments={"run": run}, correlation=unknown
    )
    for history in ([("gauss-newton", 1.0)], [("gauss-newton", 1.0), *[("gauss-newton", 0.999)] * 5]):
        page = Page(replace(result, history=history))
        names = {curve["name"] for curve in page.charts["force against time"]["data"]}
        assert names == {"measured", "simulated", "measured − simulated"}
        assert not {"Convergence", "Correlation of the parameters", "RMS before"} & set(page.texts)


def test_every_tooltip_has_names_and_units():
    charts = Page(dyno_result(200)).charts
    assert all("hovertemplate" in curve for one in charts.values() for curve in one["data"])
    force = charts["force against time"]
    assert force["data"][0]["hovertemplate"].startswith("measured<br>time [s]: %{x}<br>force [N]: %{y}")
    assert "residual [N]: %{y}" in force["data"][-1]["hovertemplate"]
    assert force["layout"]["yaxis2"]["title"]["text"] == "residual [N]"
    assert "change [%]: %{x" in chart(Ranking("", ["a"], [1], "change [%]"), 10)["data"][0]["hovertemplate"]


@pytest.mark.parametrize("count", [8, 9, 40])
def test_no_two_settings_share_a_colour(count):
    figure = Figure("", "x", "y", [Curve(str(number), [0, 1], [0, number]) for number in range(count)])
    assert len({curve["line"]["color"] for curve in chart(figure, 10)["data"]}) == count


@pytest.mark.parametrize(
    ("point", "first"), [(None, ["start", "written", "1", "2"]), (2, ["start", "1", "2 (written)"])]
)
def test_the_written_design_and_the_start_stand_out_on_the_front(point, first):
    def objective(start, value):
        return ObjectiveOutcome(value, start, value, "N", {}, {}, {"k": 1.0}, {"k": 0.0}, "min", 1.0)

    front = [Point({"a": 1.0, "b": 9.0}, {"k": 3.0}), Point({"a": 4.0, "b": 6.0}, {"k": 2.0})]
    findings = Findings({"a": objective(5, 4), "b": objective(8, 6)}, {}, front, point)
    result = Result("converged", "optimize", parameters={"k": KNOWN}, design=findings)
    (table,) = (table for table in result.tables() if table.header[0] == "Point")
    rows = {getattr(row[0], "text", row[0]): row[1:] for row in table.rows}
    assert list(rows) == first and table.header[-1] == "k [N]"
    assert rows["start"] == [5, 8, 1] and rows["2 (written)" if point else "written"] == [4, 6, 2]
    page = Page(result)
    markers = [curve["marker"] for curve in page.charts["Pareto front"]["data"]]
    assert all(len({marker[key] for marker in markers}) == 3 for key in ("color", "symbol", "size"))
    assert "a, at the start" in page.charts and "a, in the new design" not in page.charts
    assert "a -20.0% (better), b -25.0% (better)" in result.verdict.reason


def test_a_long_name_wraps_on_the_upright_axis_and_keeps_its_unit():
    figure = Figure("", "time [s]", "front left damper <pot> travel, second logger [mm]", [])
    lines = chart(figure, 100)["layout"]["yaxis"]["title"]["text"].split("<br>")
    assert lines == ["front left damper &lt;pot&gt;", "travel, second logger [mm]"]


def test_a_damper_curve_keeps_its_knee_however_the_samples_fall():
    velocity, force = Page(dyno_result(200)).curve("force against velocity", "after")
    assert (np.diff(velocity) >= 0).all()
    np.testing.assert_allclose(force, 900 * velocity + 2800 * np.clip(velocity, -0.03, 0.05), atol=1e-3)


def test_an_applied_damper_is_drawn_before_and_after():
    def keys(slope):
        return {key: 0.1 if "Split" in key else slope for key in KEYS}

    beams = [{"name": name, "before": keys(1000), "after": keys(3000)} for name in ("left", "right")]
    (figure,) = applied_figures(AppliedResult("applied", "apply", extra={"beams": beams}))
    assert figure.title == "left, right"
    for curve, slope in zip(figure.curves, (1000, 3000), strict=True):
        np.testing.assert_allclose(curve.y, slope * curve.x)


def test_a_dyno_table_keeps_the_unit_of_its_force():
    speed = np.linspace(-12, 12, 25)
    pounds = 10 * speed + 20 * np.clip(speed, -3, 4) + np.random.default_rng(0).normal(0, 1, len(speed))
    found = fitting.dyno({"Velocity [in/s]": speed, "Force [lbf]": pounds})
    page = Page(found)
    assert "force [lbf]" in str(page.charts["force against velocity"]["layout"]["yaxis"])
    assert sorted(page.curve("force against velocity", "measured")[1]) == pytest.approx(
        sorted(pounds), rel=1e-5
    )
