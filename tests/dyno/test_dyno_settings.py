import jax
import numpy as np
import pandas as pd
import pytest
from made_up_dampers import KEYS, command, road_run, values_of
from made_up_settings import SPEEDS, clicked, forces, saved, side_by_side
from numpy.testing import assert_allclose

import fitting
from fitting.messages import Messages
from fitting.workflows.dyno.logs import Channels
from fitting.workflows.dyno.sheets import read_runs, read_settings
from fitting.workflows.logs import Logs
from jaxbeam.errors import InputError

V, SIGNED = 1000 * SPEEDS, 1000 * np.r_[-SPEEDS[::-1], SPEEDS]
B, R, F = ([forces(click, speeds / 1000) for click in (0, 3)] for speeds in (V, -V, SIGNED))
SHARED, OWN = [V, B[0], R[0], B[1], R[1]], [V, B[0], V, R[0], V, B[1], V, R[1]]
LONG = [np.tile(SIGNED, 2), np.r_[F[0], F[1]]]
SHEETS = {
    "signed": ("Velocity,Soft,Hard", [SIGNED, *F], ["Soft", "Hard"]),
    "numbers": ("Speed (mm/s),10,5", [SIGNED, *F], ["10", "5"]),
    "brackets": ("Velocity,Force (soft),Force (hard)", [SIGNED, *F], ["soft", "hard"]),
    "repeats": ("Velocity,Force,Velocity,Force", [SIGNED, F[0], SIGNED, F[1]], ["1", "2"]),
    "sides": ("Speed,Bump 1,Rebound 1,Bump 2,Rebound 2", SHARED, ["1", "2"]),
    "sides apart": ("Speed,Comp_a,Comp_b,Reb_a,Reb_b", [V, *B, -R[0], -R[1]], ["a", "b"]),
    "initials": ("Speed,R1 (N),R2 (N),C1 (N),C2 (N)", [V, -R[0], -R[1], *B], ["1", "2"]),
    "symbols": ("B vC,B FC,B vR,B FR,C vC,C FC,C vR,C FR", OWN, ["B", "C"]),
    "row above": (",Soft,,Hard,\nSpeed,Bump,Rebound,Bump,Rebound", SHARED, ["Soft", "Hard"]),
    "own speeds": (
        "Soft,,Hard,\nVelocity,Force,Velocity,Force\nmm/s,N,mm/s,N",
        [SIGNED, F[0], SIGNED, F[1]],
        ["Soft", "Hard"],
    ),
    "clicks column": ("Clicks,Velocity,Force", [np.repeat([8, 2], len(SIGNED)), *LONG], ["8", "2"]),
    "words column": ("Valve,Velocity,Force", [np.repeat(["up", "down"], len(SIGNED)), *LONG], ["up", "down"]),
}


def read(reader, *paths, velocities=(), columns=()):
    channels = Channels(None, velocities, columns, "bump", None, ("mm/s", "N"))
    return reader(Logs(paths, [], None, None, None, None), channels, Messages())


def assert_curves(runs, clicks):
    for run, click in zip(runs, clicks, strict=True):
        assert_allclose(np.sort(run.rate), SIGNED / 1000, rtol=1e-5)
        assert_allclose(-run.tension, forces(click, -run.rate), rtol=1e-4)


@pytest.mark.parametrize("layout", SHEETS)
def test_each_layout_gives_its_settings_and_is_never_blended(tmp_path, layout):
    header, columns, names = SHEETS[layout]
    path = saved(tmp_path / "sheet.csv", header, columns)
    runs = read(read_settings, path)
    assert [run.experiment.name for run in runs] == names
    assert_curves(runs, (0, 3))
    with pytest.raises(InputError, match="--settings"):
        read(read_runs, path)


def test_named_columns_pick_both_directions_of_one_setting(tmp_path):
    path = saved(tmp_path / "sheet.csv", *SHEETS["symbols"][:2])
    assert_curves(read(read_runs, path, velocities=["C vC", "C vR"], columns=["C FC", "C FR"]), [3])
    assert_curves(read(read_runs, path, velocities=["C vC"], columns=["C FC"]), [3])


def test_repeated_runs_of_one_setting_are_fitted_together(tmp_path):
    columns = [np.repeat([1, 2], len(SIGNED)), LONG[0], np.r_[F[0], 1.02 * F[0]]]
    (run,) = read(read_runs, saved(tmp_path / "runs.csv", "Run,Velocity,Force", columns))
    assert len(run.rate) == 2 * len(SIGNED)


@pytest.mark.parametrize(
    "sheets",
    [
        {
            "Soft": {"Velocity": SIGNED, "Force": F[0]},
            "Notes": {"By": ["us"]},
            "Hard": {"Velocity": SIGNED, "Force": F[1]},
        },
        {
            "Rebound": {"Speed": V, "Soft": -R[0], "Hard": -R[1]},
            "Bump": {"Speed": V, "Soft": B[0], "Hard": B[1]},
        },
    ],
)
def test_a_workbook_has_a_sheet_for_each_setting_or_direction(tmp_path, sheets):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(book, sheet_name=name, index=False)
    runs = read(read_settings, tmp_path / "book.xlsx")
    assert [run.experiment.name for run in runs] == ["Soft", "Hard"]
    assert_curves(runs, (0, 3))


def test_a_log_with_a_settings_column_or_a_force_for_each(tmp_path):
    runs = [road_run(0, clicked(click), duration=2) for click in (0, 3)]
    time, travel = runs[0].time, -1000 * runs[0].extension
    long = [
        np.repeat([4, 9], len(time)),
        np.tile(time, 2),
        np.tile(travel, 2),
        np.r_[runs[0].force, runs[1].force],
    ]
    for header, columns in (
        ("Setting,Time [s],Position [mm],Force [N]", long),
        ("Time [s],Position [mm],Force 4 [N],Force 9 [N]", [time, travel, *(run.force for run in runs)]),
    ):
        found = read(read_settings, path := saved(tmp_path / "log.csv", header, columns))
        assert [run.experiment.name for run in found] == ["4", "9"]
        assert_allclose(found[1].tension, runs[1].force, atol=0.01)
        with pytest.raises(InputError, match="--settings"):
            read(read_runs, path)


def test_the_command_writes_each_setting_whole(tmp_path, capsys):
    out = tmp_path / "out"
    result = command("dyno", side_by_side(tmp_path / "sheet.csv", 3), "--settings", out=out)
    assert list(result["settings"]) == ["0 clicks", "1 clicks", "2 clicks"]
    shown, report = capsys.readouterr().out, (out / "report.html").read_text()
    for click, (name, setting) in enumerate(result["settings"].items()):
        assert_allclose([values_of(setting)[key] for key in KEYS], list(clicked(click).values()), rtol=0.03)
        assert {one["status"] for one in setting["parameters"].values()} == {"ok"}
        assert setting["paste"] in shown
        assert report.count(f">{name}</a>") == 1
    assert '"ticktext":["0 clicks","1 clicks","2 clicks"]' in report
    assert "a: 0 clicks" in shown
    assert "Fitted curves" in report
    again = fitting.fit(out / "settings/2 clicks/study.toml")
    assert_allclose(again.values["beamDamp"], values_of(setting)["beamDamp"], rtol=1e-3)


def test_settings_compile_once_and_come_out_as_they_would_alone(tmp_path):
    slow = clicked(4) | {"beamDampVelocitySplit": 2.0}  # no knee in bump
    paths = [
        road_run(n, values, duration=3 + n).save(tmp_path / f"{n}.csv")
        for n, values in enumerate([clicked(0), clicked(2), slow])
    ]
    compiled, counts = [], []

    def listen(event, *_, **__):
        compiled.append(event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        result = fitting.dyno(paths, settings=True, on_progress=lambda _: counts.append(sum(compiled)))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert sum(compiled) == counts[0]
    alone = fitting.dyno(paths[2])
    assert alone.parameters["beamDampFast"].status == "not_determined"
    for name, estimate in result.settings["2"].parameters.items():
        assert estimate.status == alone.parameters[name].status
        assert_allclose(estimate.value, alone.values[name], rtol=1e-6)
        if estimate.status == "ok":
            assert_allclose(estimate.interval, alone.parameters[name].interval, rtol=1e-6)
