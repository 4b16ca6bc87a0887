import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import dyno_result, dyno_run, lattice_replay
from report_page import Page

from fitting.notation import digits_for, readable
from fitting.output.report import render_report
from fitting.output.report.blocks import Curve, Figure, Mark, Note, Ranking, Section
from fitting.output.report.spectrum import relative_spectrum
from fitting.output.report.thinning import cloud, envelope
from fitting.result import Estimate, Profile, Result, Review, Run, Trace
from fitting.table import Badge, Table


def one_trace(trace, **options):
    return Result("converged", experiments={"run": Run("fit", "free", {"travel": trace})}, **options)


@pytest.fixture(scope="module")
def page():
    return Page(dyno_result())


def test_it_opens_with_the_answer(page):
    result = dyno_result()
    assert page.row("beamDamp", 6) == [
        "beamDamp",
        "3,712",
        "N·s/m",
        "3,650 to 3,776",
        "1.7%",
        "ok, see warnings",
    ]
    assert page.row("gas_force", 6) == ["gas_force", "0", "N", "–", "–", "not determined"]
    order = [
        "Check before use",
        result.warnings[0],
        "at bound",
        "drag_area",
        result.paste,
        '+{"beamDamp": 3712},',
    ]
    places = [page.texts.index(text) for text in [*order, "force against velocity", "inputs: run 1.csv"]]
    assert places == sorted(places)


def test_dyno_figures_hold_the_data(page):
    trace = dyno_result().experiments["run 1"].traces["force"]
    x, y = page.curve("force against position", "before")
    np.testing.assert_allclose(x, 1000 * trace.axes["position"][0], atol=1e-4)
    np.testing.assert_allclose(y, trace.before, atol=1e-3)
    axis = page.charts["force against position"]["layout"]["xaxis"]
    assert axis["title"]["text"] == "position, extension positive [mm]"
    by_velocity = trace.after[np.argsort(trace.axes["velocity"][0])]
    np.testing.assert_allclose(page.curve("force against velocity", "after")[1], by_velocity, atol=1e-3)
    residual = page.curve("force against time", "measured − simulated")[1]
    np.testing.assert_allclose(residual, trace.measured - trace.after, atol=1e-4)
    assert "validation, not used to fit the parameters" in page.texts


def test_trust_figures(page):
    iterations, loss = page.curve("Convergence", "gauss-newton")
    np.testing.assert_allclose([iterations[:3], loss[:3]], [[40, 41, 42], [1.4, 1.01, 1]], rtol=1e-6)
    assert page.row("1.00", 5) == ["1.00", "-0.40", "-0.90", "2", "beamDampFast"]
    assert page.charts["Profile likelihood of beamDamp"]["layout"]["shapes"][0]["y0"] == 3.841
    assert page.curve("Residual spectrum", "force")[0].max() == pytest.approx(50)


def test_histogram_marks_the_splits_and_counts_each_zone():
    speeds = np.repeat([-0.3, -0.05, 0.15, 0.4], [10, 20, 30, 40])
    review = Review(
        damper_speeds={"front": speeds, "plain": speeds, "still": 0 * speeds},
        damper_splits={"front": (0.1, 0.2), "plain": (np.inf, np.inf)},
    )
    page = Page(Result("converged", experiments={"run": Run("fit", "shaker", {}, review=review)}))
    assert list(page.charts) == ["front", "plain"]
    assert [shape["x0"] for shape in page.charts["front"]["layout"]["shapes"]] == [-0.1, 0.2]
    assert page.charts["plain"]["layout"]["shapes"] == []
    assert page.curve("front", "bump")[1].sum() == pytest.approx(30)
    caption = "Bump: 20.0% slow, 10.0% fast (over 0.1 m/s). Rebound: 30.0% slow, 40.0% fast (over 0.2 m/s)."
    assert caption in page.texts


def test_it_needs_no_network(page):
    links = [value for _, attrs in page.tags for key, value in attrs.items() if key in ("src", "href")]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert any(attrs.get("content", "").startswith("default-src 'none'") for _, attrs in page.tags)
    assert sum("plotly.js v" in script[:100] for script in page.scripts) == 1


def test_writing_it_loads_neither_plotly_nor_scipy_signal():
    code = (
        "import sys; from made_up_results import dyno_result; "
        "from fitting.output.report import render_report;"
        "render_report(dyno_result()); print({'plotly', 'scipy.signal', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}; {code}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "set()"


def named_everywhere(name):
    run = dyno_run(100, sensor=name)
    replay = replace(lattice_replay(), node_names=[name] * 12)
    review = Review(damper_speeds={name: np.ones(3)}, replay=replay)
    estimate = Estimate(1.0, name, (0.5, 1.5), reason=name)
    result = Result(
        "converged",
        title=name,
        parameters={name: estimate, "other": estimate},
        experiments={name: replace(run, review=review)},
        warnings=[name],
        notes=[name],
        history=[(name, 2.0), (name, 1.0)],
        correlation=np.eye(2),
        profiles={name: Profile(np.arange(3.0), np.arange(3.0))},
        diff=f"+{name}",
        paste=name,
        provenance={name: name},
    )
    figure = Figure(
        name, name, name, [Curve(name, [1], [1], labels=[name])], [Mark("x", 1, name)], caption=name
    )
    blocks = [Note(name), Table([name], [[name], [Badge(name)]]), figure, Ranking("rank", [name], [1], name)]
    return Page(result, [Section(name, blocks, name)])


@pytest.mark.parametrize("name", ["<script>", '</script><!--<a href="x">y</a>', "=1+1 $a$ &lt; {{ 7 }}"])
def test_users_text_stays_text(name):
    harmless = re.sub(r"\S", "q", name)  # as wide, so that the layout is the same
    page, plain = named_everywhere(name), named_everywhere(harmless)
    assert page.tags == [
        (tag, {key: value and value.replace(harmless, name) for key, value in attrs.items()})
        for tag, attrs in plain.tags
    ]
    assert page.scripts == plain.scripts
    assert page.texts == [text.replace(harmless, name) for text in plain.texts]
    for chart in page.charts.values():
        if "layout" in chart:
            labels = json.dumps(chart).replace("<br>", "").replace("<extra></extra>", "")
            assert not set("<$") & set(labels)


def test_latin_1_bytes_in_a_diff_can_be_written():
    diff = b"+// r\xe9glage".decode("utf-8", "surrogateescape")
    assert b"+// r?glage" in render_report(Result("converged", diff=diff)).encode()


def test_a_million_samples_add_little_and_keep_a_single_spike():
    time = np.arange(1_000_000) / 1000
    after = np.sin(time)
    measured = after + 2
    measured[654_321] = 50
    page = Page(one_trace(Trace("N", time, after, 0 * after, measured)))
    x, y = page.curve("travel", "measured")
    assert (y.max(), x[y.argmax()]) == (50, pytest.approx(654.321))
    assert len(json.dumps(page.charts)) < 600_000
    x, y = page.curve("travel, close-up where the error is largest", "measured")
    assert y.max() == 50
    np.testing.assert_allclose(np.diff(x), 0.001, rtol=1e-6)


def test_a_gap_breaks_the_line_and_small_changes_on_a_large_value_survive():
    time = np.r_[0:1:0.01, 5:6:0.01]
    after = 1e6 + 1e-3 * time
    y = Page(one_trace(Trace("Pa", time, after))).curve("travel", "simulated")[1]
    np.testing.assert_array_equal(y, np.insert(after, 100, np.nan))


def test_a_start_far_off_does_not_flatten_the_fit():
    time = np.linspace(0, 1, 50)
    page = Page(one_trace(Trace("N", time, time, 1000 * time, time)))
    assert page.charts["travel"]["layout"]["yaxis"]["range"] == pytest.approx([-0.05, 1.5])


def test_a_force_velocity_table_has_no_time_axis():
    speed = np.array([0.3, -0.1, 0.1, -0.3])
    trace = Trace("N", np.arange(4.0), 10 * speed, None, 11 * speed, axes={"velocity": (speed, "m/s")})
    page = Page(one_trace(trace))
    assert list(page.charts) == ["travel against velocity"]
    np.testing.assert_allclose(page.curve("travel against velocity", "simulated")[1], [-3, -1, 1, 3])


def test_a_simulation_lists_its_sensors_and_embeds_the_replay():
    trace = Trace("m", np.arange(3.0), np.array([0.01, 0.03, 0.02]))
    run = Run("fit", "free", {"travel": trace}, review=Review(replay=lattice_replay()))
    page = Page(Result("simulated", "simulate", experiments={"drop": run}))
    assert page.row("travel", 7) == ["travel", "10", "30", "20", "8.165", "20", "mm"]
    assert "Parameter" not in page.texts
    assert [tag for tag, _ in page.tags].count("canvas") == 2  # the picture, and its still for printing


@pytest.mark.parametrize("samples", [0, 1, 200])
def test_a_failed_run_with_nothing_finite_still_gets_a_report(samples):
    lost = np.full(samples, np.nan)
    trace = Trace("m", np.arange(float(samples)), lost, lost + np.inf, np.ones(samples), np.nan)
    history = [("adam", np.inf), ("adam", np.nan)]
    result = one_trace(trace, parameters={"k": Estimate(np.nan, interval=(0, np.inf))}, history=history)
    assert "Do not use" in Page(replace(result, status="not_converged")).texts


def test_further_sections_come_right_under_the_answer():
    page = Page(dyno_result(), [Section("Design", [Ranking("Effects", ["a", "b", "c"], [1, -3, 2], "%")])])
    assert list(page.charts)[:2] == ["Effects", "force against velocity"]
    assert page.charts["Effects"]["layout"]["yaxis"]["ticktext"] == ["b", "c", "a"]


def test_spectrum_is_one_for_white_noise_with_gaps_and_finds_a_tone():
    time = np.arange(40_000) / 200
    time[30_000:] += 1e9
    noise = np.random.default_rng(0).normal(3, 2, len(time))
    noise[::7] = np.nan
    frequency, power = relative_spectrum(time, noise)
    assert power[frequency > 10].mean() == pytest.approx(1, abs=0.05)
    frequency, power = relative_spectrum(time, noise + np.sin(2 * np.pi * 13 * time))
    assert frequency[power.argmax()] == pytest.approx(13, rel=0.03)


@given(st.integers(0, 2**32), st.integers(2, 3000), st.integers(20, 200))
def test_thinning_keeps_extremes_and_gaps_within_its_limit(seed, count, limit):
    random = np.random.default_rng(seed)
    x, y = random.standard_cauchy((2, count))
    y[random.integers(count)] = np.nan
    extremes = {np.nanargmin(y), np.nanargmax(y)}
    line, dots = envelope(y, limit), cloud(x, y, limit)
    assert {0, count - 1} | extremes <= set(line) and np.isnan(y[line]).any()
    assert extremes <= set(dots) and np.isfinite(y[dots]).all()
    for kept in (line, dots):
        assert len(kept) <= limit + 4 and (np.diff(kept) > 0).all()


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_a_printed_number_reads_back(value):
    assert float(readable(value).replace(",", "")) == pytest.approx(value, rel=5.1e-4, abs=0)


def test_a_narrow_interval_gets_more_digits():
    interval = (1.000012, 1.000018)
    assert [readable(end, digits_for(1.000015, interval)) for end in interval] == ["1.000012", "1.000018"]
