"""The report in a browser: on paper, on a phone, by touch, by key and in dark mode."""

import time
from dataclasses import replace

import numpy as np
import pytest
from browser import PHONE, opened, touch
from made_up_results import dyno_result

from fitting.output.report import render_report
from fitting.output.report.blocks import Correlation, Curve, Figure, Section, Strip, Strips, Tabs
from fitting.output.report.sizes import strongest_pairs, with_widths
from fitting.table import Badge, Table

LAPS = ("Lap one", "Lap two")
MANY_COLUMNS = Table([f"column{i}" for i in range(16)], [[831.2 + i for i in range(16)]])
MANY_ROWS = Table(["Beam", "Length"], [[f"beam{i:03}", 0.5] for i in range(90)])
WARNINGS = [f"Warning {i}: " + "the load cell is clipped, " * 6 + f"end {i}." for i in range(5)]
MARGIN = 12 / 25.4 * 72  # pt
RANGE = "chart => chart.layout.xaxis.range"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    x = np.linspace(0, 7000, 71)
    ramp = Figure("Ramp", "distance [m]", "height [m]", [Curve("ramp", x, x / 1000)], wide=True)
    strips = [Strip("speed", "m/s", [Curve("after", x / 100, np.sin(x), "after")])]
    tabs = Tabs([(lap, Badge("fitted"), Strips(lap, f"time in {lap}", "s", strips)) for lap in LAPS])
    path = tmp_path_factory.mktemp("layout") / "report.html"
    result = replace(dyno_result(), experiments={}, warnings=WARNINGS)
    sections = [Section("Charts", [ramp, tabs]), Section("Tables", [MANY_COLUMNS, MANY_ROWS])]
    path.write_text(render_report(result, sections), "utf-8")
    return path


@pytest.fixture(scope="module")
def phone(browser, report):
    with opened(browser, report, PHONE) as page:
        yield page


@pytest.fixture(scope="module")
def dark_desktop(browser, report):
    with opened(browser, report, color_scheme="dark") as page:
        yield page


@pytest.fixture(scope="module")
def sheets(dark_desktop):
    return list(pytest.importorskip("pypdfium2").PdfDocument(dark_desktop.pdf(format="A4")))


def ramp_in_view(page):
    """The chart, and the middle of its plot on the screen, which its line crosses."""
    chart = page.get_by_label("Chart: Ramp")
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    chart.locator(".nsewdrag").wait_for(state="attached")
    box = chart.locator(".nsewdrag").bounding_box()
    return chart, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def words(sheet):
    return " ".join(sheet.get_textpage().get_text_bounded().split())


def test_print_has_every_cell_and_every_chart_even_one_never_shown(sheets):
    text = " ".join(map(words, sheets))
    cells = [*(f"{value:.1f}" for value in MANY_COLUMNS.rows[0]), *(name for name, _ in MANY_ROWS.rows)]
    axes = ["7000", *(f"time in {lap}" for lap in LAPS), "iteration"]
    assert [wanted for wanted in [*cells, *axes, "not determined", "3f" * 8] if wanted not in text] == []


def test_a_long_table_repeats_its_heading_on_each_sheet(sheets):
    holding = [text for text in map(words, sheets) if "beam0" in text]
    assert len(holding) > 1
    assert all("BeamLength" in text.replace(" ", "") for text in holding)


def test_printed_words_keep_inside_the_margins_and_apart(sheets):
    for sheet in sheets:
        text = sheet.get_textpage()
        left, bottom, right, top = np.array([text.get_rect(i) for i in range(text.count_rects())]).T
        assert left.min() > MARGIN - 1 and right.max() < sheet.get_width() - MARGIN + 1
        across = np.minimum.outer(right, right) - np.maximum.outer(left, left)
        down = np.minimum.outer(top, top) - np.maximum.outer(bottom, bottom)
        assert not np.triu((across > 2) & (down > 2), 1).any()


def test_print_is_light_in_dark_mode(sheets):
    for sheet in sheets:
        assert sheet.render(scale=0.3).to_numpy().mean() > 225


def test_a_phone_shows_every_cell_without_sideways_scroll(phone):
    cut_off = """cells => cells.filter(cell => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        return text.getBoundingClientRect().right > cell.closest(".card").getBoundingClientRect().right;
    }).map(cell => cell.textContent)"""
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert phone.locator("td").evaluate_all(cut_off) == []
    row = phone.locator("tr", has_text="beamDampFast").first.inner_text()
    assert all(part in row for part in ("900", "N·s/m", "to 912", "at bound"))


def test_a_phone_folds_long_warnings_until_a_tap_or_a_print(phone, dark_desktop):
    last, summary = phone.get_by_text(WARNINGS[-1]), phone.get_by_text("Read the 5 warnings")
    assert (
        phone.locator("td.lead").first.evaluate("cell => cell.getBoundingClientRect().bottom + scrollY") < 844
    )
    assert not last.is_visible() and dark_desktop.get_by_text(WARNINGS[-1]).is_visible()
    summary.tap()
    assert last.is_visible()
    summary.tap()
    first_sheet = pytest.importorskip("pypdfium2").PdfDocument(phone.pdf(format="A4", page_ranges="1"))[0]
    assert all(warning in words(first_sheet) for warning in WARNINGS)


def test_a_phone_shows_the_correlations_with_their_numbers_and_whole_names(phone):
    row = phone.locator(".matrix tr", has_text="beamDampVelocitySplit")
    assert row.inner_text().split() == ["3", "beamDampVelocitySplit", "-0.90", "0.20", "1.00"]


def test_a_tap_names_a_point(phone):
    chart, x, y = ramp_in_view(phone)
    phone.touchscreen.tap(x, y)
    assert "distance [m]: 3500" in chart.locator(".hovertext").text_content().replace(",", "")


def test_a_pinch_zooms_the_chart_and_a_double_tap_resets_it(phone):
    chart, x, y = ramp_in_view(phone)
    whole = np.array(chart.evaluate(RANGE))
    touch(phone, ((x - 40, y), (x - 80, y)), ((x + 40, y), (x + 80, y)))
    phone.evaluate("new Promise(requestAnimationFrame)")
    assert chart.evaluate(RANGE) == pytest.approx(3500 + (whole - 3500) / 2, abs=30)
    assert phone.evaluate("visualViewport.scale") == 1
    session, now = phone.context.new_cdp_session(phone), time.time()
    for kind in ("touchStart", "touchEnd") * 2:  # stamped, so that a slow machine still taps quickly
        points = [{"x": x, "y": y}] * (kind == "touchStart")
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": now})
    assert chart.evaluate(RANGE) == pytest.approx(whole)


def test_a_swipe_on_a_chart_scrolls_the_page(phone):
    chart, x, y = ramp_in_view(phone)
    scrolled, shown = phone.evaluate("scrollY"), chart.evaluate(RANGE)
    touch(phone, ((x, y + 80), (x + 20, y - 80)))
    phone.wait_for_function("start => scrollY > start + 100", arg=scrolled)
    assert chart.evaluate(RANGE) == shown


def test_keys_reach_zoom_pan_and_reset_a_chart(dark_desktop):
    chart, _, _ = ramp_in_view(dark_desktop)
    dark_desktop.locator(".copy").focus()
    dark_desktop.keyboard.press("Tab")
    assert chart.evaluate("chart => getComputedStyle(chart).outlineStyle") == "solid"
    whole = chart.evaluate(RANGE)
    for key, sixths in (("+", [1, 5]), ("ArrowRight", [1.8, 5.8]), ("Escape", [0, 6])):
        dark_desktop.keyboard.press(key)
        assert chart.evaluate(RANGE) == pytest.approx(np.interp(sixths, [0, 6], whole))


def test_a_lap_is_drawn_when_its_button_is_pressed(dark_desktop):
    dark_desktop.get_by_role("button", name="Lap two").press("Enter")
    assert dark_desktop.get_by_label("Chart: Lap two").locator(".xtitle").text_content() == "time in Lap two"
    assert not dark_desktop.get_by_label("Chart: Lap one").is_visible()


def test_the_page_and_its_charts_follow_dark_mode(dark_desktop):
    def lightness(element, part):
        colour = element.evaluate("(element, part) => getComputedStyle(element)[part]", part)
        return np.mean([int(channel) for channel in colour.removeprefix("rgb(")[:-1].split(",")])

    chart, _, _ = ramp_in_view(dark_desktop)
    assert lightness(dark_desktop.locator("body"), "backgroundColor") < 40
    assert lightness(chart.locator(".main-svg").first, "backgroundColor") < 40
    assert lightness(chart.locator(".xtitle"), "fill") > 150


def test_a_chart_alone_in_its_row_fills_it():
    half = Figure("", "", "", [])
    blocks = [half, half, half, MANY_ROWS, half, replace(half, wide=True)]
    assert [width for _, width in with_widths(blocks)] == ["half", "half", *["wide"] * 4]


def test_a_large_matrix_lists_its_strongest_pairs():
    matrix = np.eye(12)
    matrix[1, 5], matrix[2, 3], matrix[0, 7] = -0.9, 0.5, np.nan
    pairs = strongest_pairs(Correlation("", list("abcdefghijkl"), matrix))
    assert pairs[:2] == [("b", "f", -0.9), ("c", "d", 0.5)]
