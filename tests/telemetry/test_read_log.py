import numpy as np
import pytest

import fitting
from jaxbeam.errors import InputError

LOG = """\
Time [ms],Speed [km/h],Ax [g],Load [lb],Fuel [kg],Battery [V],raw,speed_ms,force_min,Driver
500,36,1,100,50,12.5,1,10,7,Ann
600,,0.5,200,49,12.4,2,11,8,Ann
700,72,0,300,48,12.3,3,12,9,Ann
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "run.csv").write_text(LOG)
    return fitting.read_log(tmp_path / "run.csv")


@pytest.mark.parametrize(
    ("name", "first", "unit"),
    [
        ("Speed", 10, "m/s"),
        ("Ax", 9.80665, "m/s^2"),
        ("Load", 444.822, "N"),
        ("Fuel", 50, "kg"),
        ("Battery", 12.5, "V"),
        ("raw", 1, ""),
        ("raw [mm]", 0.001, "m"),
        ("raw [35 N]", 35, "N"),
        ("speed_ms", 10, "m/s"),
        ("force_min", 7, ""),
        ("ax", 9.80665, "m/s^2"),
    ],
)
def test_a_channel_is_si_where_its_unit_is_known_and_says_its_unit(log, name, first, unit):
    assert (log[name].values[0], log[name].unit) == (pytest.approx(first), unit)


def test_each_channel_has_the_times_of_its_own_samples(log):
    assert log["Speed"].time.tolist() == [0, 0.2] and log["Ax"].time.tolist() == [0, 0.1, 0.2]


def test_words_and_wrong_names_are_no_channels(log):
    assert "Driver" not in log and "Driver" not in list(log)
    with pytest.raises(KeyError, match=r"Did you mean .Speed"):
        log["Sped"]
    with pytest.raises(InputError, match="not a known unit"):
        log["raw [blorps]"]


def test_a_table_has_no_time_unless_it_is_given_a_rate():
    table = {"<b> [mm]": [1.0, np.nan, 3.0], "force [N]": [4.0, 5.0, 6.0]}
    log = fitting.read_log(table)
    assert log["<b>"].time is None and len(log["<b>"].values) == 3
    assert "&lt;b&gt;" in log._repr_html_() and len(repr(log).splitlines()) == 3
    assert fitting.read_log(table, rate=10)["<b>"].time.tolist() == [0, 0.2]
