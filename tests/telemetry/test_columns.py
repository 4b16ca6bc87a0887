import subprocess
import sys

import numpy as np
import pint
import pytest
from numpy.testing import assert_allclose

from fitting.telemetry import SI_UNITS, summarize
from fitting.telemetry.units import _KNOWN, conversion
from jaxbeam.errors import InputError


@pytest.mark.parametrize(
    ("unit", "quantity", "two_in_si"),
    [
        ("mm", "length", 0.002),
        ("in", "length", 0.0508),
        ("yard", "length", 1.8288),
        ("0.1 mm", "length", 0.0002),
        ("in/s", "speed", 0.0508),
        ("IPS", "speed", 0.0508),
        ("KM/H", "speed", 0.5555556),
        ("mph", "speed", 0.89408),
        ("G", "acceleration", 19.6133),
        ("m/s²", "acceleration", 2),
        ("g", "mass", 0.002),
        ("lbs", "force", 8.896443),
        ("lbs", "mass", 0.9071847),
        ("kgf", "force", 19.6133),
        ("kN", "force", 2000),
        ("mN", "force", 0.002),
        ("psi", "pressure", 13789.51),
        ("bar(g)", "pressure", 301325),
        ("°F", "temperature", -16.666667),
        ("K", "temperature", -271.15),
        ("°/s", "angular rate", 0.03490659),
        ("rpm", "angular rate", 0.2094395),
        ("L", "volume", 0.002),
        ("%", "dimensionless", 0.02),
    ],
)
def test_units(log_of, unit, quantity, two_in_si):
    assert_allclose(log_of(f"t,a [{unit}]\n0,2\n").column("a", quantity).values, two_in_si, rtol=1e-6)


def test_si_units_convert_to_themselves():
    assert {conversion(unit, quantity) for quantity, unit in SI_UNITS.items()} == {(1, 0)}


@pytest.mark.parametrize("header", ["a [mm]", "a (V)", "a [Nm]", "a [blorp]", "a [9**9**9]", "force_volts"])
def test_a_wrong_unit_matters_only_in_a_used_column(log_of, header):
    log = log_of(f"t,{header},b\n0,1,2\n")
    assert log.column("b", "force").values == [2]
    assert "taken as N" in log.notes[0]
    with pytest.raises(InputError, match="unit"):
        log.column(2, "force")


def test_the_users_unit_overrides_the_header(log_of):
    log = log_of("t,Force (N)\n0,2\n")
    assert log.column("force [newton]", "force").values == [2]
    assert not log.warnings
    assert log.column("force [kN]", "force").values == [2000]
    assert "file says N" in log.warnings[0]


@pytest.mark.parametrize("spec", ["Susp Pos FL", " susp  pos fl [mm]", "SUSP_POS_FL (mm)", 2, "2", "2 [mm]"])
def test_spellings_of_a_column(log_of, spec):
    assert log_of("Time,Susp Pos FL [mm]\n0,5\n").column(spec, "length").values == [0.005]


def test_a_missing_column_suggests_the_nearest(log_of):
    log = log_of("Time,Force\n0,5\n")
    with pytest.raises(InputError, match='Did you mean "Force"'):
        log.column("Froce [N]", "force")
    with pytest.raises(InputError, match="from 1 to 2"):
        log.column(0, "force")


def test_finding_columns(log_of):
    log = log_of("Lap Time (s),Time (s),Speed (rpm),Shaft Vel (mm/s),Load A,Load B\n1,2,3,4,5,6\n")
    assert (log.find("time"), log.find("speed"), log.find("length")) == ("Time [s]", "Shaft Vel [mm/s]", None)
    with pytest.raises(InputError, match="'Load A', 'Load B'"):
        log.find("force")


def test_common_units_need_neither_pint_nor_jax():
    code = (
        "import sys; from fitting.telemetry.units import conversion; conversion('km/h', 'speed');"
        "print('pint' in sys.modules, 'jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False\n"


@pytest.mark.parametrize(
    "stamps",
    [
        "23:59:59.5|00:00:00.0|00:00:01.5",
        "11:59:59,500 PM|12:00:00,000 AM|12:00:01,500 AM",
        "9:59:59:500|10:00:00:000|10:00:01:500",
        "59:59.5|00:00.0|00:01.5",
        "2024-03-31T01:59:59.5+01:00|2024-03-31T03:00:00+02:00|2024-03-31T03:00:01.5+02:00",
        "01/02/2024 23:59:59.5|02/02/2024 00:00:00|02/02/2024 00:00:01.5",
        "02/01/2024 23:59:59.5|02/02/2024 00:00:00|02/02/2024 00:00:01.5",
        "31.12.24 23:59:59,5|01.01.25 00:00:00|01.01.25 00:00:01,5",
        "29-Feb-2024 23:59:59.5|01-Mar-2024 00:00:00|01-Mar-2024 00:00:01.5",
        "125959.5|130000.0|130001.5",
        "20240301235959.5|20240302000000|20240302000001.5",
        "0 days 00:00:59.500000|0 days 00:01:00|0 days 00:01:01.500000",
        "1709337599.5|1709337600|1709337601.5",
        "1709337599500|1709337600000|1709337601500",
        "45352.99999421296|45353|45353.00001736111",
    ],
)
def test_time_spellings(log_of, stamps):
    log = log_of("Time;Speed\n" + "".join(f"{stamp};1\n" for stamp in stamps.split("|")))
    assert_allclose(log.series(None, "speed").times, [0, 0.5, 2], atol=1e-5)


def test_gaps_are_masked(log_of):
    log = log_of("t,v\n" + "".join(f"{t},{'' if t in (14, 15) else 1}\n" for t in [*range(5), *range(9, 20)]))
    speed = log.series("v", "speed")
    assert_allclose(speed.gaps, [[4, 9], [13, 16]])
    assert speed.covers([-1, 0, 4, 4.1, 9, 15, 19, 20]).tolist() == [0, 1, 1, 0, 1, 0, 1, 0]
    assert "2 gap(s)" in log.warnings[0]


def test_uneven_steps_are_not_gaps(log_of):
    times = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.035, 300))
    assert not log_of("t,v\n" + "".join(f"{t},1\n" for t in times)).series("v", "speed").gaps.size


def test_channels_at_different_rates(log_of):
    log = log_of("t,x,F\n" + "".join(f"{n / 100},{n},{'' if n % 10 != 3 else n}\n" for n in range(50)))
    force = log.series("F", "force")
    assert_allclose(force.times, force.values / 100)
    assert not force.gaps.size
    assert [channel["rate"] for channel in summarize(log)["channels"]] == [100, 100, 10]


def test_a_stray_repeated_stamp_is_averaged(log_of):
    assert_allclose(log_of("t,v\n0,1\n1,2\n1,4\n2,5\n").series("v", "speed").values, [1, 3, 5])


@pytest.mark.parametrize("per_tick", [10, 1.5])
def test_samples_faster_than_their_clock_are_spread(log_of, per_tick):
    log = log_of("t,v\n" + "".join(f"{int((n + 3) / per_tick)},{n}\n" for n in range(95)))
    assert_allclose(log.series("v", "speed").times, np.arange(95) / per_tick, atol=0.05)
    assert "spread evenly" in log.warnings[0]


def test_picking_one_of_several_runs(log_of):
    text = "Run,t,v\n1,0,5\n1,1,6\n1,2,6\n2,0,7\n2,1,8\n"
    with pytest.raises(InputError, match=r'where = \{ "Run" = 1 \}'):
        log_of(text).series("v", "speed")
    assert_allclose(log_of(text, where={"run": 2}).series("v", "speed").values, [7, 8])
    with pytest.raises(InputError, match="holds 1, 2"):
        log_of(text, where={"Run": 3})


def test_clipping_is_told_from_a_rounded_peak(log_of):
    wave = 100 * np.sin(np.arange(2000) / 50)
    rows = (f"{n},{round(x)},{np.clip(x, -200, 90):.2f}\n" for n, x in enumerate(wave))
    channels = summarize(log_of("t,rounded,clipped\n" + "".join(rows)))["channels"]
    assert [channel["clipped"] for channel in channels] == [0, 0, (wave > 89.995).sum()]


def test_the_table_of_units_agrees_with_pint_wherever_pint_reads_a_spelling_alike():
    registry, compared = pint.UnitRegistry(), 0
    pints_own = {"kmph": "km/h", "mpa": "MPa"}  # it reads the first as a thousand mph
    for quantity in set(SI_UNITS) - {"temperature", "dimensionless"}:
        for spelling, (scale, offset) in _KNOWN[quantity].items():
            try:
                theirs = registry.Quantity(1.0, pints_own.get(spelling, spelling)).m_as(SI_UNITS[quantity])
            except Exception:  # pint's parser raises many kinds
                continue
            assert (scale, offset) == pytest.approx((theirs, 0), rel=1e-9), spelling
            compared += 1
    assert compared > 250
