from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pint
import pytest

from fitting import telemetry
from fitting.frames import as_source
from jaxbeam import InputError

TIMES = np.arange(40) / 8
FORCE = np.round(np.sin(TIMES), 3)
PLAIN = pd.DataFrame({"Time [ms]": 1e3 * TIMES, "Force [kN]": FORCE})
LOST = np.arange(40) == 7
DATES = pd.Timestamp("2024-03-31 00:59:58", tz="UTC").tz_convert("Europe/London") + pd.to_timedelta(
    TIMES, "s"
)


@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        PLAIN.set_index("Time [ms]"),
        PLAIN.set_axis(np.arange(40) * 3 + 5),
        PLAIN.astype(str),
        PLAIN.convert_dtypes(),
        PLAIN.set_axis(pd.MultiIndex.from_tuples([("Time", "ms"), ("Force", "kN")]), axis=1),
        PLAIN.assign(driver="A"),
        {"time_s": list(TIMES), "force_kN": jnp.asarray(FORCE)},
        {"Time": pd.to_timedelta(TIMES, "s"), "Force (kN)": FORCE},
        pd.DataFrame({"Force [kN]": FORCE}, index=DATES),
    ],
)
def test_a_table_in_memory_reads_in_si(data):
    series = telemetry.read(data).series(None, "force")
    np.testing.assert_allclose(series.times, TIMES, atol=1e-9)
    np.testing.assert_allclose(series.values, 1e3 * FORCE)


@pytest.mark.parametrize(
    "column",
    [
        np.where(LOST, np.nan, FORCE),
        np.ma.masked_array(FORCE, LOST),
        pd.Series(FORCE, dtype="Float64").mask(LOST),
        [None if lost else str(value) for value, lost in zip(FORCE, LOST, strict=True)],
    ],
)
def test_a_missing_sample_keeps_its_place_in_time(column):
    series = telemetry.read({"Force [N]": column}).series("Force", "force", rate=8.0)
    np.testing.assert_allclose([series.times, series.values], [TIMES[~LOST], FORCE[~LOST]])


def test_unnamed_columns_count_from_one():
    log = telemetry.read(pd.DataFrame(PLAIN.to_numpy()))
    np.testing.assert_allclose(log.series("2 [kN]", "force", "1 [ms]").values, 1e3 * FORCE)


def test_where_picks_rows():
    both = pd.concat([PLAIN.assign(run="a"), (2 * PLAIN).assign(run="b")])
    np.testing.assert_allclose(
        telemetry.read(both, where={"run": "b"}).column(None, "force").values, 2e3 * FORCE
    )


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"t": TIMES, "Force [N]": FORCE[1:]}, "one length"),
        ({"t": TIMES, "Force [N]": np.ones((40, 2))}, "one array"),
        ({"t": TIMES, "Force": pint.Quantity(FORCE, "kN")}, "lose its unit"),
        ({"t": TIMES, "Force [N]": FORCE + 1j}, "Force"),
        ({"t": TIMES[::-1], "Force [N]": FORCE}, "backwards"),
        (PLAIN.to_numpy(), "not ndarray"),
        ({}, "no samples"),
        (PLAIN[:0], "no samples"),
    ],
)
def test_bad_tables_are_refused(data, complaint):
    with pytest.raises(InputError, match=complaint):
        telemetry.read(data).series("Force", "force")


def test_the_hash_follows_values_and_units_and_the_copy_is_its_own():
    mine = PLAIN.copy()
    frame = as_source(mine, "a/b")
    assert frame == as_source({name: PLAIN[name].to_numpy() for name in PLAIN}, "a/b")
    assert frame.path == Path("<a b>")
    mine.iloc[3, 1] += 1e-9
    renamed = PLAIN.rename(columns={"Force [kN]": "Force [N]"})
    assert len({frame.sha256, as_source(mine, "").sha256, as_source(renamed, "").sha256}) == 3
    np.testing.assert_array_equal(frame.table, PLAIN)
