"""`coastdown --two-way` and `--bins` on synthetic tests, against SciPy's integrals of the law."""

from itertools import pairwise

import numpy as np
import pytest
from made_up_coasts import save_coast
from made_up_dampers import command, values_of
from scipy.integrate import quad, solve_ivp

import fitting
from fitting.study.schema import Experiment
from fitting.telemetry.grid import read_cells
from fitting.telemetry.speed_bins import Bins, read_bin_sheet
from fitting.workflows.coastdown.linear import Regression, bin_rows
from jaxbeam.errors import InputError

MASS, AREA, ROLLING = 1450, 0.66, 165


def slowing(speed, way=1, wind=0.0, grade=0.0):
    air = speed + way * wind
    return (1.225 / 2 * AREA * air * abs(air) + ROLLING) / MASS + 9.81 * np.sin(np.arctan(way * grade))


def coast(time, start, **road):
    law = solve_ivp(lambda _, speed: -slowing(speed, **road), time[[0, -1]], [start], t_eval=time, rtol=1e-9)
    return law.y[0]


def seconds(bins, **road):
    edges = Bins.parse(bins).edges * Bins.parse(bins).scale
    return np.abs([quad(lambda v: 1 / slowing(v, **road), *pair)[0] for pair in pairwise(edges)])


def both_ways(folder, time, start, noise, **road):
    return [
        save_coast(folder / f"{name}.csv", time, coast(time, start, way=way, **road), noise, seed=way + 1)
        for name, way in (("north", 1), ("south", -1))
    ]


def test_opposite_runs_give_the_slope_and_the_wind(tmp_path):
    files = both_ways(tmp_path, np.arange(0, 80, 0.2), 34, 0.03, wind=2.5, grade=-0.006)
    result = command("coastdown", *files, "--mass", MASS, "--two-way", out=tmp_path / "out")
    true = {"drag_area": AREA, "rolling_force": ROLLING, "grade": -0.006, "headwind": 2.5}
    assert values_of(result) == pytest.approx(true, rel=0.02)
    assert result["warnings"] == []
    assert "N/(km/h)²" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert fitting.fit(tmp_path / "out" / "study.toml").values == pytest.approx(values_of(result), rel=1e-3)


def test_a_wind_that_short_runs_cannot_tell_is_held_and_its_effect_is_stated(tmp_path):
    time = np.arange(0, 30.0)
    result = fitting.coastdown(both_ways(tmp_path, time, 25, 0.1, grade=0.01), mass=MASS, two_way=True)
    assert "headwind" not in result.values
    assert result.parameters["grade"].interval[0] < 0.01 < result.parameters["grade"].interval[1]
    (note,) = (note for note in result.notes if "headwind is held at 0" in note)
    stated = float(note.split("grade by ")[1].split(". ")[0])
    windy = fitting.coastdown(tmp_path / "north.csv", tmp_path / "south.csv", mass=MASS, two_way=True, wind=2)
    assert windy.values["grade"] - result.values["grade"] == pytest.approx(stated, rel=0.1)


def test_two_way_needs_both_directions(tmp_path):
    north, _ = both_ways(tmp_path, np.arange(0, 40.0), 30, 0.03)
    with pytest.raises(InputError, match="a run in each direction"):
        fitting.coastdown(north, mass=MASS, two_way=True)


def test_wide_bins_both_ways_give_the_road_load_in_both_units(tmp_path):
    spellings, files = ["130:70:20 km/h", "10:40:10 mph"], [tmp_path / "fast.csv", tmp_path / "slow.csv"]
    for path, bins in zip(files, spellings, strict=True):
        runs = [seconds(bins, way=(-1) ** run, wind=2, grade=0.004) for run in range(6)]
        path.write_text(
            "".join(f"Run {n},{','.join(map(str, run.round(3)))}\n" for n, run in enumerate(runs, 1))
        )
    result = fitting.coastdown(files, mass=MASS, bins=spellings, two_way=True, out=tmp_path / "out")
    true = {"drag_area": AREA, "rolling_force": ROLLING, "grade": 0.004, "headwind": 2}
    assert result.values == pytest.approx(true, rel=2e-3)
    assert result.derived["f2"].value == pytest.approx(1.225 / 2 * AREA, rel=2e-3)
    assert result.road_load["f2"].value * 100**2 == pytest.approx(
        1.225 / 2 * AREA * (100 / 3.6) ** 2, rel=2e-3
    )
    assert fitting.fit(tmp_path / "out" / "study.toml").values == pytest.approx(result.values, rel=1e-3)


@pytest.mark.parametrize("gusts", [0.0, 0.7])
def test_the_noise_of_bins_gives_intervals_that_hold_when_whole_runs_differ(gusts):
    """The fit takes this noise as known, so its intervals are those of weighted least squares."""
    bins, random, held, widths, misses = Bins.parse("115:25:10 km/h"), np.random.default_rng(0), [], [], []
    run = Experiment(name="run", rig="coastdown", mass=MASS)
    basis = np.column_stack([1.225 / 2 * bins.middles**2, np.ones(len(bins))]) / MASS
    gain = np.sqrt(np.linalg.inv(6 * basis.T @ basis)[0, 0])
    for _ in range(200):
        runs = slowing(bins.middles, wind=random.normal(0, gusts, (6, 1))) * random.normal(
            1, 0.01, (6, len(bins))
        )
        found = Regression(
            [bin_rows(run, bins.middles, one, MASS) for one in runs], ["drag_area", "rolling_force"]
        )
        widths.append(1.96 * gain * found.equivalent_noise(1))
        misses.append(found.values["drag_area"] - AREA)
        held.append(abs(misses[-1]) < widths[-1])
    assert np.mean(held) >= 0.92
    assert np.median(widths) < 2 * 1.96 * np.std(misses)


RUNS = [[4.1, 4.62, 5.2], [4.2, 4.7, 5.31], [4.16, 4.61, 5.24]]
SHEETS = {
    "bare": "4.1,4.62,5.2\n4.2,4.7,5.31\n4.16,4.61,5.24\n",
    "numbered, with totals": "1,4.1,4.62,5.2,13.92\n2,4.2,4.7,5.31,14.21\n3,4.16,4.61,5.24,14.01\n",
    "ranges, slowest first": "Run;60-70 km/h;70-80 km/h;80-90 km/h\n"
    "A;5,2;4,62;4,1\nB;5,31;4,7;4,2\nC;5,24;4,61;4,16\n",
    "middles": "Mass,1450\n\nrun,85,75,65\n1,4.1,4.62,5.2\n2,4.2,4.7,5.31\n\n3,4.16,4.61,5.24\nMean,4,5,6\n",
    "slowest first": "t1,t2,t3,air\n5.2,4.62,4.1,12.5\n5.31,4.7,4.2,12.4\n5.24,4.61,4.16,12.9\n",
    "foreign mean": "Ajo,a,b,c\n1,4.1,4.62,5.2\n2,4.2,4.7,5.31\n3,4.16,4.61,5.24\nKeskiarvo,4.15,4.64,5.25\n",
    "logger": "Date: 1/2/2025\n\nRun,Time (s),Max Decel (g),,,,Notes\n1,13.92,0.06,4.1,4.62,5.2,\n"
    "2,14.21,0.06,4.2,4.7,5.31,max gust\n3,14.01,0.06,4.16,4.61,5.24,\nStd Dev,0.1,0,0.05,0.05,0.06,\n",
}


def read(tmp_path, text, bins="90:60:10 km/h"):
    (path := tmp_path / "sheet.csv").write_text(text)
    return read_bin_sheet(path, read_cells(path, None), Bins.parse(bins))


@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_gives_its_runs_however_it_is_laid_out(tmp_path, form):
    assert read(tmp_path, SHEETS[form]).seconds.tolist() == RUNS
    assert read(tmp_path, SHEETS[form], "60:90:10 km/h").seconds[:, ::-1].tolist() == RUNS


def test_blanks_and_unused_runs_keep_their_places(tmp_path):
    text = "Use,Dir,90-80,80-70,70-60\n,,s,s,s\nOn,N,,4.62,5.2\nOff,S,9,9,9\nOn,S,4.16,4.61,0\n"
    sheet = read(tmp_path, text)
    np.testing.assert_equal(sheet.seconds, [[np.nan, 4.62, 5.2], [np.nan] * 3, [4.16, 4.61, np.nan]])
    assert sheet.directions == ["n", "s", "s"]


@pytest.mark.parametrize(
    ("text", "bins", "words"),
    [
        (SHEETS["bare"], "90:60:10", "FROM:TO:WIDTH and a unit"),
        (SHEETS["bare"], "90:60:7 km/h", "whole number of bins"),
        (SHEETS["bare"], "90:50:10 km/h", "4 bins, and this sheet has 3"),
        (SHEETS["ranges, slowest first"], "60:30:10 km/h", "not those of --bins"),
        (SHEETS["bare"].replace("4.7", "47"), "90:60:10 km/h", "4.2 and 47"),
        (SHEETS["bare"].replace("4.7", "-4.7"), "90:60:10 km/h", "spends -4.7 s"),
        ("4.1,8.72,13.92\n4.2,8.9,14.21\n", "90:60:10 km/h", "add up from the start"),
        ("\n", "90:60:10 km/h", "one run a row"),
    ],
)
def test_a_sheet_that_does_not_match_its_bins_is_refused(tmp_path, text, bins, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text, bins)


def test_one_spoiled_run_of_many_is_left_out_with_a_warning(tmp_path):
    sheet = read(tmp_path, SHEETS["bare"] + "4.1,4.6,0.4\n")
    np.testing.assert_equal(sheet.seconds, [*RUNS, [np.nan] * 3])
    assert "line 4 is left out" in sheet.warnings[0]


def test_compass_headings_give_the_directions_of_runs_that_do_not_alternate():
    runs = [seconds("100:20:10 km/h", way=way, grade=0.003) for way in (1, 1, -1, 1, -1, -1)]
    sheet = {
        "Heading": [358, 3, 181, 1, 177, 180],
        **{f"t{n}": one for n, one in enumerate(np.transpose(runs))},
    }
    result = fitting.coastdown(sheet, mass=MASS, bins="100:20:10 km/h", two_way=True, wind=0)
    assert result.values == pytest.approx(
        {"drag_area": AREA, "rolling_force": ROLLING, "grade": 0.003}, rel=1e-3
    )


def test_bins_given_in_the_wrong_order_of_files_are_refused():
    spellings = ["95:70:5 km/h", "50:25:5 km/h"]
    sheets = [{f"t{n}": [time] * 3 for n, time in enumerate(seconds(bins))} for bins in spellings]
    with pytest.raises(InputError, match="order of the files"):
        fitting.coastdown(sheets, mass=MASS, bins=spellings[::-1])


def test_no_jumble_of_cells_crashes_the_reader(tmp_path):
    random = np.random.default_rng(0)
    cells = ["4.1", "4.6", "5.2", "4.4", "", "0", "1", "Mean", "90-80", "x", "1e999", "10:00:00", "85"]
    for _ in range(300):
        rows = (random.choice(cells, random.integers(1, 6)) for _ in range(random.integers(1, 6)))
        try:
            found = read(tmp_path, "\n".join(map(",".join, rows))).seconds
        except InputError:
            continue
        assert found.shape[1] == 3
        assert np.nanmin(found) > 0


def test_a_sheet_of_bins_given_as_a_log_is_pointed_to_the_option(tmp_path):
    np.savetxt(tmp_path / "bins.csv", [seconds("95:70:5 km/h")] * 4, "%.2f", ",")
    with pytest.raises(InputError, match="seconds in speed bins"):
        fitting.coastdown(tmp_path / "bins.csv", mass=MASS)
