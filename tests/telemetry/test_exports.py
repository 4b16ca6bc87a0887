"""Synthetic files in the shapes that phone apps, serial links and working spreadsheets give them."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitting.telemetry import read
from fitting.telemetry.channels import read_log
from fitting.telemetry.units import conversion
from jaxbeam.errors import InputError

ROWS = np.arange(60)
SAMPLES = [f"{1000 + 10 * n},{200.5 + n},{n / 4}" for n in ROWS]
HEADER = "Time [ms],Force [N],Position [mm]"
NOTES = ["Settings,", "Name,Value", "max,4", "Oil,850", "Force,3", ",", "Targets,", "Speed,0.3", "Total,7"]


def text(*lines):
    return "\n".join(lines) + "\n"


def assert_forces(log, rows=ROWS):
    force = log.series(None, "force")
    assert_allclose([force.times, force.values], [0.01 * (rows - rows[0]), 200.5 + rows], atol=1e-9)


@pytest.mark.parametrize("on_left", [True, False])
@pytest.mark.parametrize("lower", [0, 3])
@pytest.mark.parametrize("count", [6, 60])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_beside_notes(tmp_path, on_left, lower, count, suffix):
    table = [",,"] * lower + [HEADER, *SAMPLES[:count]] + [",,"] * 9
    pairs = zip(NOTES + [","] * 70, table, strict=False)
    lines = [",,".join(pair if on_left else pair[::-1]) for pair in pairs]
    path = tmp_path / f"sheet.{suffix}"
    path.write_text(text(*lines))
    if suffix == "xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for line in lines:
            book.active.append([float(c) if c[:1].isdigit() else c or None for c in line.split(",")])
        book.save(path)
    log = read(path)
    assert_forces(log, ROWS[:count])
    assert log.column(5 if on_left else 2, "force").label == "Force [N]"


def test_a_shorter_table_beside_another_is_not_notes(log_of):
    rows = (f"{n},{n},," + (f"{n},{-n}" if n < 4 else ",") for n in range(30))
    log = log_of(text("v,Bump,,v,Rebound", *rows))
    assert_allclose(log.column("Rebound", "force").values[:4], [0, -1, -2, -3])


@pytest.mark.parametrize(
    "row",
    [
        "1300,Dial moved from 3 to 4,",
        "1300,23",
        "0.5,7.5",
        "00,230.5,7.5",
        "1301300,230.5,7.5",
        "1300,230.5,7.1310,231.5,7.75",
        "1300,23-0.5.,7.5",
        "1300,2\x81\xff0.5,7.5",
        "1300,turned it,230.5,7.5",
        "Paused, then went on",
        "Clicks changed to,4,",
        "3 more clicks",
    ],
)
@pytest.mark.parametrize("head_rows", [25, 1000])
def test_a_remark_or_a_tear_costs_only_its_row(log_of, monkeypatch, row, head_rows):
    monkeypatch.setattr("fitting.telemetry.delimited.HEAD_ROWS", head_rows)
    log = log_of(text(HEADER, *SAMPLES[:30], row, *SAMPLES[31:]), encoding="latin-1")
    assert_forces(log, np.delete(ROWS, 30))
    assert any("line 32" in message for message in log.warnings + log.notes)


@pytest.mark.parametrize("head_rows", [25, 1000])
def test_a_remark_after_a_whole_sample_costs_nothing(log_of, monkeypatch, head_rows):
    monkeypatch.setattr("fitting.telemetry.delimited.HEAD_ROWS", head_rows)
    assert_forces(log_of(text(HEADER, *SAMPLES[:30], SAMPLES[30] + ",valve 2 open, 3", *SAMPLES[31:])))


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_link_that_drops_a_separator_never_gives_a_wrong_sample(log_of, separator):
    chance, whole = random.Random(0), text(HEADER, *SAMPLES)
    places = [place for place, letter in enumerate(whole) if letter == "," and 150 < place < len(whole) - 50]
    for place in chance.sample(places, 25):
        torn = whole[: place - chance.randint(0, 2)] + whole[place + chance.randint(1, 3) :]
        force = log_of(torn.replace(",", separator)).series(None, "force")
        assert len(force.times) == 59
        assert_allclose(force.values, 200.5 + 100 * force.times)


def test_peaks_with_unquoted_thousands_are_not_taken_for_tears(log_of):
    peaks = [f"{1300 + 10 * n},1,00{n}.5,7" for n in range(3)]
    with pytest.raises(InputError, match="more cells"):
        log_of(text(HEADER, *SAMPLES[:30], *peaks, *SAMPLES[33:]))


@pytest.mark.parametrize(
    "rows",
    [
        ["unix time,,s,m/s,G,m/s", ",,,100: gps,calc,200: obd"],
        ["unix time,,s,m/s,G,m/s", "gps,app,app,gps,calc,obd", "raw,raw,raw,mean,mean,raw"],
        [",,,gps,,obd", "unix time,,s,m/s,G,m/s"],
        ["unix time,laps,s,m/s,G,m/s", ",,,gps,calc,obd"],
    ],
)
def test_several_header_rows(log_of, rows):
    names = "timestamp,lap_number,elapsed_time,speed,lateral_acc,speed"
    samples = (f"{1700000000 + n / 5},,{n / 5},{30 - n / 4},0.1,{30 - n // 4}" for n in ROWS)
    log = log_of(text("Made by an app", "Format,3", "", names, *rows, *samples))
    for time in (None, "timestamp"):
        speed = log.series(None, "speed", time)
        assert_allclose([speed.times, speed.values], [ROWS / 5, 30 - ROWS / 4])


@pytest.mark.parametrize("heading", ["Speed|km/h", "Speed |km/h|", '"Speed"|"km/h"|0|250|10'])
def test_a_unit_between_bars(log_of, heading):
    assert_allclose(log_of(text(f"Time|s|,{heading}", "0,36", "1,72")).series(None, "speed").values, [10, 20])


def readings(order=list):
    rows = []
    for n in ROWS:
        rows += [(500.25 + n, "Vehicle speed", 108 - n, "km/h"), (500 + n, "Engine RPM", 800, "rpm")]
        rows += [(500.5 + n, "Fault code", "P0420", "")] * int(n % 4 == 0)
    return text("SECONDS;PID;VALUE;UNITS;LATITUDE;", *("{};{};{};{};48.1;".format(*r) for r in order(rows)))


@pytest.mark.parametrize("order", [list, sorted, lambda rows: sorted(rows, key=lambda row: row[1])])
def test_one_reading_a_row(log_of, order):
    log = log_of(readings(order))
    for time in (None, "SECONDS"):
        speed = log.series(None, "speed", time)
        assert_allclose([speed.times, speed.values], [ROWS + 0.25, (108 - ROWS) / 3.6])
    assert not log.warnings
    assert_allclose(read_log(log.path)["Engine RPM"].time, ROWS)


def test_where_still_picks_one_reading(log_of):
    log = log_of(readings().replace("P0420", "0"), where={"PID": "Vehicle speed"})
    assert_allclose(log.series("VALUE [km/h]", "speed").values, (108 - ROWS) / 3.6)


@pytest.mark.parametrize(
    ("names", "other"),
    [
        ("Time,Timestamp [ms]", lambda n: f"10:00:{n // 10:02}"),
        ("Time [s],Timestamp [ms]", lambda n: n % 25 / 10),
        ("Time [s],Timestamp [ms]", lambda n: 0),
        ("Injection time [ms],Logger time [ms]", lambda n: 2 + n % 3),
        ("Time [s],Elapsed time [ms]", lambda n: 50000 + n / 10 + n % 2 / 50),
        ("GPS Time,Device Time [ms]", lambda n: f"Tue Jun 10 14:26:{n // 10:02} GMT+02:00 2025"),
    ],
)
def test_the_time_is_the_column_that_rises_steadily(log_of, names, other):
    log = log_of(text(f"{names},Speed [m/s]", *(f"{other(n)},{100 * n},{n}" for n in ROWS)))
    assert_allclose(log.series(None, "speed").times, ROWS / 10)


def test_a_counter_with_no_unit_does_not_displace_a_coarse_clock(log_of):
    log = log_of(text("Time,Clock,v", *(f"10:00:{n // 10:02},{7 * n},{n}" for n in ROWS)))
    assert_allclose(log.series("v", "speed").times, ROWS / 10, atol=1e-6)


def test_steady_clocks_that_disagree_are_a_tie(log_of):
    with pytest.raises(InputError, match="time could be any of"):
        log_of(text("Time A,Time B,v", *(f"{n},{3 * n},1" for n in ROWS))).series("v", "speed")


@pytest.mark.parametrize("lag", [0, 2.5])
def test_time_is_judged_by_each_channels_own_samples(log_of, lag):
    log = log_of(text("Time,Speed [m/s],Load [N]", *(f"{n + lag},{n},\n{n},,{n}" for n in ROWS)))
    assert_allclose(log.series(None, "speed").times, ROWS + lag)
    assert_allclose(read_log(log.path)["Load"].time, ROWS)
    assert not log.warnings


def test_one_speed_in_two_units_is_no_tie(log_of):
    log = log_of(text("TIME,SPEED_KPH,SPEED_MPH", *(f"{n},{90 - n},{(90 - n) / 1.609:.1f}" for n in ROWS)))
    assert_allclose(log.series(None, "speed").values, (90 - ROWS) / 3.6)


@pytest.mark.parametrize(("separator", "empty"), [(",", ",,"), (";", ";;"), (",", '"","",""'), (" ", "")])
def test_any_number_of_empty_rows_may_end_a_file(log_of, separator, empty):
    assert_forces(log_of(text(HEADER, *SAMPLES).replace(",", separator) + f"{empty}\n" * 5000))


def test_a_visible_sheet_comes_before_a_hidden_one(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for sheet, force in ((book.active, 1), (book.create_sheet("Run"), 2)):
        for row in (["Time", "Force"], [0, force], [1, force]):
            sheet.append(row)
    book.active = 1
    book.worksheets[0].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").column(None, "force").values[0] == 2
    assert read(tmp_path / "a.xlsx", sheet=1).column(None, "force").values[0] == 1


def test_a_byte_that_the_encoding_lacks(log_of):
    log = log_of(text("Rig \x81\x9d", "t,Oil [°F]", "0,32", "1,\x9640"), encoding="latin-1")
    assert_allclose(log.series("Oil", "temperature").values, [0, -40], atol=1e-12)


def test_random_bytes_are_not_text(tmp_path):
    (tmp_path / "a.csv").write_bytes(random.Random(0).randbytes(5000))
    with pytest.raises(InputError, match="not a text file"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("lb-ft", 1.355818), ("ft-lbs", 1.355818), ("in-lb", 0.1129848), ("N-m", 1), ("kNm", 1e3)],
)
def test_torque_units(unit, scale):
    assert conversion(unit, "torque").scale == pytest.approx(scale)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "t_ms:{1},Force_N:{2}"),
        ("", "Time: {1} ms\tForce: {2} N"),
        ("", "millis={1} Load [N] = {2}"),
        ("", "{0} -> Load cell: {2} N"),
        ("10:00:00.000 -> Time [ms],Force [N]", "{0} -> {1},{2}"),
    ],
)
def test_a_serial_monitor(log_of, header, form):
    lines = [form.format(f"10:00:01.{10 * n:03}", 1000 + 10 * n, 200.5 + n) for n in ROWS]
    lines[30:32] = [lines[30][:-3] + lines[31][5:], "Tare done"]
    assert_forces(log_of(text("HX711 rev 2", header, *lines)), np.delete(ROWS, [30, 31]))


@pytest.mark.parametrize("row", ["Paused, then went on", '1010,"201.5,0.25'])
def test_a_flaw_among_the_first_rows(log_of, row):
    assert_forces(log_of(text(HEADER, SAMPLES[0], row, *SAMPLES[2:])), np.delete(ROWS, 1))


def test_rows_left_from_the_last_run_before_the_header(log_of):
    log = log_of(text(*SAMPLES[40:50], "Starting", HEADER, *SAMPLES))
    assert_forces(log)
    assert "10 row(s) of numbers above the header" in log.warnings[0]


def test_a_note_that_reads_like_a_total_costs_no_sample(log_of):
    rows = (f"{'max,7' if n == 2 else ','},{row}" for n, row in enumerate(SAMPLES))
    assert_forces(log_of(text(f"Item,Setting,{HEADER}", *rows)))


def test_names_above_a_row_of_sources(log_of):
    log = log_of(text("Time,Force,Position", "Logger,Cell,Pot", "ms,N,mm", *SAMPLES))
    assert [channel.label for channel in log.channels] == HEADER.split(",")


def test_a_log_of_one_named_reading(log_of):
    log = log_of(text("SECONDS;PID;VALUE;UNITS", *(f"{n};Vehicle speed;{108 - n};km/h" for n in ROWS)))
    assert_allclose(log.series(None, "speed").values, (108 - ROWS) / 3.6)


def test_sensors_that_take_turns_are_never_mixed(log_of):
    log = log_of(text("time,sensor,speed [m/s],x", *(f"{n},front,{n},1\n{n}.5,rear,3,1" for n in ROWS)))
    assert_allclose(log.series("front speed", "speed").values, ROWS)
    with pytest.raises(InputError, match="could be any of"):
        log.series(None, "speed")


def test_a_total_labelled_among_the_notes_is_no_sample(log_of):
    rows = (f"{note},,{row}" for note, row in zip(NOTES + [","] * 60, [HEADER, *SAMPLES], strict=False))
    assert_forces(log_of(text(*rows, "Total,,,77700,13800,442.5")))


def test_a_tear_among_rows_that_end_in_a_separator(log_of):
    rows = [HEADER, *SAMPLES[:30], "1300,2307.5", *SAMPLES[31:]]
    assert_forces(log_of(text(*(f"{row}," for row in rows))), np.delete(ROWS, 30))


def test_a_readings_name_may_vary_in_spaces_and_case(log_of):
    log = log_of(readings().replace("Vehicle speed;108;km/h", "vehicle  speed ;108;KM/H"))
    assert_allclose(log.series(None, "speed").values, (108 - ROWS) / 3.6)
