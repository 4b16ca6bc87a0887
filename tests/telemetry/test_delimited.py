import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fitting.telemetry import describe, read, summarize, write_csv
from jaxbeam.errors import InputError

HEADER, ROWS = "Time (s),Force (N)\n", "0,-12.5\n0.5,1234.5\n1,7\n"
SAME_DATA = {
    "plain": HEADER + ROWS,
    "semicolons, decimal commas": "Time (s);Force (N)\n0;-12,5\n0,5;1234,5\n1;7\n",
    "thousands points": "Time (s);Force (N)\n0;-12,5\n0,5;1.234,5\n1;7\n",
    "thousands spaces": "Time (s);Force (N)\n0;−12,5\n0,5;1\u00a0234,5\n1;7\n",
    "quoted thousands": HEADER + '0,-12.5\n0.5,"1,234.5"\n1,7\n',
    "quoted decimal commas": HEADER + '"0","-12,5"\n"0,5","1234,5"\n"1","7"\n',
    "tabs": (HEADER + ROWS).replace(",", "\t"),
    "spaces": "# Time (s) Force (N)\n  0   -12.5\n0.5  1234.5\n  1       7\n",
    "padding": (HEADER + ROWS).replace(",", " , "),
    "trailing separators": (HEADER + ROWS).replace("\n", ",\r\n"),
    "old line ends": (HEADER + ROWS).replace("\n", "\r"),
    "title block": 'Dyno run 3\nDate,2024-03-01\nStroke,50\nNote,"cold, 2 clicks"\n\n' + HEADER + ROWS,
    "units row": "Time,Force\ns,N\n\n" + ROWS,
    "empty units row": HEADER + "-,-\n" + ROWS,
    "units above": "s,N\nTime,Force\n" + ROWS,
    "units in names": "time_ms,force_kN\n0,-0.0125\n500,1.2345\n1000,0.007\n",
    "units in cells": "Time,Force\n0 s,-12.5 N\n0.5 s,1234.5 N\n1 s,7 N\n",
    "blank rows": HEADER + "\n0,-12.5\n,\n0.5,1234.5\n  \n1,7\n\n",
    "repeated header": HEADER + "0,-12.5\n" + HEADER + "0.5,1234.5\n1,7\n",
    "remarks": HEADER + "0,-12.5\n# paused\n0.5,1234.5\n1,7\nTotal,1229\nEnd of data\n",
    "second table": HEADER + ROWS + "\nSpeed,Peak\n2,5\n3,6\n",
    "missing cells": HEADER + "0,-12.5\n0.25,nil\n0.5,1234.5\n0.75,\n0.8,ERR\n1,7\n",
    "bad first cell": HEADER + "ERR,3\n" + ROWS,
    "index and text": ",Run,Time (s),Force (N)\n0,a b,0,-12.5\n1,a;b,0.5,1234.5\n2,c,1,7\n",
    "repeated rows": HEADER + "".join(2 * row for row in ROWS.splitlines(True)),
    "MoTeC": '"Format","MoTeC CSV File",,,"Workbook",""\n"Sample Rate","2.000","Hz",,"End Time","1.000","s"\n'
    '"Beacon Markers","0.3 0.9"\n\n\n"Time","Distance","Force"\n"s","m","N"\n\n\n'
    '"0.000","0","-12.5"\n"0.500","4","1234.5"\n"1.000","9","7.0"\n',
    "Race Studio 2": '"Format","AIM CSV File"\n"Sample Rate","2"\n\n"Time","Distance","RPM","Force"\n'
    '"Time","Distance","RPM","Force"\n"sec","km","rpm","N"\n"","1","2","3"\n\n'
    "0,0,900,-12.5\n0.5,0.1,950,1234.5\n1,0.2,990,7\n",
    "stated rate": "Sample rate: 2 Hz\nForce (N)\n-12.5\n1234.5\n7\n",
}


@pytest.mark.parametrize("text", SAME_DATA.values(), ids=SAME_DATA)
def test_every_dialect_gives_the_same_samples(log_of, text):
    force = log_of(text).series(None, "force")
    assert_allclose(force.times, [0, 0.5, 1])
    assert_allclose(force.values, [-12.5, 1234.5, 7])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(log_of, encoding):
    log = log_of("Zeit [s];Öl [°F]\r\n0;32,0\r\n1;212,0\r\n", encoding=encoding)
    assert_allclose(log.series("öl", "temperature").values, [0, 100], atol=1e-12)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("Time;Force\n0;980\n1;1,234\n", 3, "'1,234'.*thousands"),
        ("Time;Force\n0;980\n1;1.234\n", 3, "'1.234'.*thousands"),
        ('Time,Force\n0,980\n1,"1,234"\n', 3, "'1,234'.*thousands"),
        ("Time,Force\n0,980\n1,1,234.5\n2,5\n", 3, "more cells"),
        ("Time,Force\n0,980\n1,12..5\n2,5\n", 3, "'12..5'.*not a number"),
        ("Time,Force\n0,980\n1,5\nabout 2,5\n3,4\n", 4, "'about 2'.*not a number"),
        ("Time,Force\n0,9 N\n1,5 lbf\n", 3, "one unit"),
        ("Time Stroke Force\n0 1 2\n1 3\n2 5 6\n", 3, "2 cells, not 3"),
        ("Title\nTime,Force\n0,1\n2,1\n\n1,1\n", 6, "backwards"),
        ("Time,Force\n,stone\n0,1\n1,2\n", None, "'stone'.*not a known unit"),
        ("Time,Force\n", None, "no rows of numbers"),
        ("", None, "empty"),
    ],
)
def test_doubtful_files_stop_with_line_and_cause(log_of, text, line, cause):
    with pytest.raises(InputError, match=cause) as error:
        log_of(text).series("Force", "force")
    assert error.value.line == line


def test_other_cells_settle_an_ambiguous_number(log_of):
    assert log_of("t;F\n0,5;980\n1;1,234\n").column("F", "force").values[1] == 1.234
    assert log_of("t;F\n0,5;980\n1;1.234\n").column("F", "force").values[1] == 1234
    assert log_of('t,F\n0.5,980\n1,"1,234"\n').column("F", "force").values[1] == 1234


def test_decimals_that_first_show_deep_in_the_file(log_of):
    rest = "".join(f"{second};0;0\n" for second in range(1500))
    log = log_of("t;x;F\n" + rest + "1500;0,5;1,234\n")
    assert log.column("F", "force").values[-1] == 1.234


@pytest.mark.parametrize(
    "text", ["36.5\n36\n35.5\n", "36,5\n36\n35,5\n", "36,5\n36,0\n35,5\n", "v\n36,5\n36,0\n35,5"]
)
def test_one_column(log_of, text):
    speed = log_of(text).series("1 [km/h]", "speed", rate=2)
    assert_allclose(speed.times, [0, 0.5, 1])
    assert_allclose(speed.values * 3.6, [36.5, 36, 35.5])


@pytest.mark.parametrize("title", ["Mass: 1500 kg", "Speed, km/h"])
def test_a_line_above_one_column(log_of, title):
    log = log_of(f"{title}\n36,5\n18,1\n")
    assert_allclose(log.series("1 [km/h]", "speed", rate=1).values * 3.6, [36.5, 18.1])
    assert not log.warnings


def test_two_headerless_columns_of_whole_numbers(log_of):
    assert_allclose(log_of("0,45\n1,44\n2,42\n").series(2, "speed", time=1).values, [45, 44, 42])


def test_a_lost_sample_keeps_its_place_in_time(log_of):
    assert_allclose(log_of("nil\n5.5\nnil\nERR\n4.5\n").series(None, "speed", rate=1).times, [1, 4])


def test_a_cut_off_last_line_is_left_out(log_of):
    log = log_of("t,F,x\n" + "".join(f"{second},1250,1\n" for second in range(30)) + "30,12")
    assert set(log.series("F", "force").values) == {1250}
    assert "line 32" in log.warnings[0]


def test_game_stats_log(log_of):
    log = log_of(
        "time,vehicle x-position,velocity (m/s),roll (radians),velocity (m/s),clutch,airspeed,reverse,\n"
        "5.01,1,30,nil,30.5,,30,false,\n10.03,2,28,0.1,28.5,,28,true,\n"
    )
    assert_allclose(log.series(None, "speed").values, [30, 28])
    assert "velocity #2" in log.warnings[0]
    assert_allclose(log.column("velocity #2", "speed").values, [30.5, 28.5])
    assert_allclose(log.column("reverse", "dimensionless").values, [0, 1])
    assert [channel["samples"] for channel in summarize(log)["channels"]] == [2, 2, 2, 1, 2, 0, 2, 2]


@pytest.mark.parametrize(
    "header",
    [
        "Time - Plot 0\tStroke (mm)\tTime - Plot 1\tLoad (kN)\n",
        "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\nChannels\t2\t\t\t\n"
        "Samples\t3\t\t2\t\nY_Unit_Label\tmm\t\tkN\t\nX0\t0\t\t0\t\n***End_of_Header***\t\t\t\t\n"
        "X_Value\tStroke\tX_Value\tLoad\tComment\n",
    ],
)
def test_labview_channels_keep_their_own_times(log_of, header):
    log = log_of(header + "10.0\t1\t10.05\t4\n10.1\t2\t10.25\t5\n10.2\t3\t\t\n")
    for time in (None, 1):
        assert_allclose(log.series("Stroke", "length", time).times, [0, 0.1, 0.2])
        assert_allclose(log.series("Load", "force", time).times, [0.05, 0.25])
    assert_allclose(log.series(None, "force").values, [4000, 5000])


def test_too_many_columns_are_refused(log_of):
    with pytest.raises(InputError, match="limit of 5000"):
        log_of(",".join(["1.5"] * 5001) + "\n")


@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=8),
    dialect=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", " ."]),
    title=st.sampled_from(["", "Run 12\n", "Damper, front; 3 clicks\n\n"]),
    grouped=st.booleans(),
)
def test_written_numbers_read_back(tmp_path_factory, values, dialect, title, grouped):
    separator, mark = dialect
    swap = str.maketrans(".,", ",." if mark == "," else ".,")
    cells = [format(value / 100, ",.2f" if grouped else ".2f").translate(swap) for value in values]
    rows = [f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text(f"{title}Time{separator}Force\n{''.join(rows)}")
    assert_allclose(read(path).series("Force", "force").values, np.array(values) / 100)


CELLS = [
    "1",
    "2.5",
    "3,5",
    "1,234",
    "",
    "nil",
    "Time",
    "F (N)",
    "s",
    '"',
    "0:01",
    "1/2/24",
    "Total",
    "#",
    "()",
]


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=7),
    separator=st.sampled_from(",;\t "),
)
def test_any_table_is_read_or_refused_with_a_message(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(separator.join, rows)))
    with contextlib.suppress(InputError):
        log = read(path)
        assert describe(log)
        assert (np.diff(log.series(2, "force", time=1).times) > 0).all()


@pytest.mark.parametrize(
    "name", ["=1+1", "<script>", "-x", "'@a", 'a, "b"; =c', "travel (m) [FL]", "7", "time"]
)
def test_written_names_stay_text_and_read_back(tmp_path, name):
    path = tmp_path / "run.csv"
    write_csv(path, [0, 0.1, 0.2], {name: ("m/s^2", [1.125, -2, 3e-9]), "oil": ("°C", [20, 21, 22])})
    assert not any(cell.lstrip('"')[0] in "=+-@" for cell in path.read_text("utf-8").split(",")[:2])
    log = read(path)
    assert_allclose(log.series(f"{name} [m/s^2]", "acceleration").values, [1.125, -2, 3e-9])
    assert summarize(log)["channels"][1]["name"] in (name, "time #2")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("text", SAME_DATA.values(), ids=SAME_DATA)
def test_a_large_file_is_read_as_a_small_one(log_of, monkeypatch, text):
    small = summarize(log_of(text))
    monkeypatch.setattr("fitting.telemetry.delimited._SMALL_BYTES", 0)
    assert summarize(log_of(text)) == small
