import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from fitting.telemetry import force_velocity, is_telemetry, read, summarize
from jaxbeam.errors import InputError


def test_workbook_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    for name, speed in (("North run", 36), ("South run", "72,0")):
        sheet = book.create_sheet(name)
        for row in (["Coast-down"], [], [None, "Time", "Speed (km/h)"]):
            sheet.append(row)
        sheet.append([None, datetime.time(23, 59, 59, 500000), speed])
        sheet.append([None, datetime.time(0, 0, 1), 18])
    path = tmp_path / "really_xlsx.xls"
    book.save(path)
    assert "South run" in read(path).warnings[0]
    assert_allclose(read(path).series(None, "speed").values, [10, 5])
    south = read(path, sheet="south RUN").series(None, "speed")
    assert_allclose([south.times, south.values], [[0, 1.5], [20, 5]])
    with pytest.raises(InputError, match='Did you mean "North run"'):
        read(path, sheet="Nort run")


def test_open_document_sheet(tmp_path):
    pd.DataFrame({"t": [0, 1], "F [kN]": [1.5, 2]}).to_excel(tmp_path / "a.ods", index=False)
    assert_allclose(read(tmp_path / "a.ods").series(None, "force").values, [1500, 2000])


def test_matlab_vectors_structs_and_scalars(tmp_path):
    path = tmp_path / "a.mat"
    signal = {"Time": [5.5, 6.5], "Value": [1, 2], "Units": "kN"}
    variables = {"t": [5, 6, 7], "T": 3.5, "rig": {"xy": [[1, 4], [2, 5], [3, 6]], "mass": 9}, "note": "hi"}
    savemat(path, variables | {"Load": signal, "Oil": {"Time": [5.0, 9.0], "Value": [1, 2]}})
    log = read(path)
    assert summarize(log)["constants"] == {"T": 3.5, "rig.mass": 9}
    assert_allclose(log.series("rig.xy.2 [mm]", "length").values, [0.004, 0.005, 0.006])
    load = log.series(None, "force")
    assert_allclose([load.times, load.values], [[0.5, 1.5], [1000, 2000]])


def test_mdf_groups_keep_their_rates(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF() as recording:
        recording.append([asammdf.Signal(np.arange(4.0), np.arange(4) / 10, name="Travel", unit="mm")])
        recording.append([asammdf.Signal(np.array([36, 72]), np.array([0.1, 1.1]), name="v", unit="km/h")])
        recording.save(tmp_path / "a.mf4")
    log = read(tmp_path / "a.mf4")
    speed = log.series(None, "speed")
    assert_allclose([speed.times, speed.values], [[0.1, 1.1], [10, 20]])
    assert_allclose(log.series("Travel", "length").times, [0, 0.1, 0.2, 0.3])


def test_vbox_across_midnight(log_of):
    log = log_of(
        "File created on 01/03/2024\n\n[header]\nsatellites\ntime\nvelocity kmh\nOil\n\n"
        "[channel units]\n°F\n\n"
        "[column names]\nsats time velocity Oil\n\n[data]\n"
        "008 235959.90 036.000 +2.12E+02 \n008 000000.00 018.000 +3.20E+01 \n",
        name="a.vbo",
        encoding="cp1252",
    )
    speed = log.series(None, "speed")
    assert_allclose([speed.times, speed.values], [[0, 0.1], [10, 5]])
    assert_allclose(log.column("Oil", "temperature").values, [100, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.ld", b"@\0\0\0", "MoTeC log.*CSV"),
        ("a.XRK", b"<h", "Race Studio.*CSV"),
        ("a.xlsx", b"PK\x03\x04 cut off", "workbook"),
        ("a.mat", b"MATLAB 5.0 MAT-file\0", "MAT file"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "7.3"),
        ("a.bin", bytes(range(256)) * 4, "CSV"),
    ],
)
def test_unreadable_files_say_what_to_do(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=advice):
        read(tmp_path / name)


def test_paths(tmp_path):
    assert [is_telemetry(path) for path in (tmp_path, "car.JBEAM", "run.csv")] == [False, False, True]
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")


def test_every_measured_file_opens(shared):
    paths = [p for p in shared.glob("measured/*/*") if p.suffix.lower() in (".csv", ".mat", ".xls", ".vbo")]
    assert len(paths) >= 11
    for path in paths:
        summary = json.loads(json.dumps(summarize(read(path)), allow_nan=False))
        assert all(channel["samples"] > 50 for channel in summary["channels"]), path


def test_measured_values(shared):
    measured = shared / "measured"
    kart = read(measured / "aim/racestudio3-aim.csv").series(None, "speed")
    assert_allclose([kart.values[0], kart.times[-1]], [49.0581 / 3.6, 25.1])
    car = read(measured / "vbox/Example_File.VBO")
    assert_allclose(car.series("Z_Accel", "acceleration").values.mean(), 9.81, rtol=0.03)
    drop = read(measured / "falling-balls/Ball_drops_data.xls", "Tennis Ball", {"Drop #": 2})
    assert_allclose(drop.series(None, "length").values[-1], 11.38882)
    velocity, force = force_velocity(
        read(measured / "home-built-dyno/DynoResults.xls"), "1 [in/s]", "2 [lbf]"
    )
    assert ((velocity > 0).sum(), (velocity < 0).sum()) == (167, 194)
    assert_allclose([velocity[167], force[167]], [-3.24 * 0.0254, -11.73 * 4.448222], rtol=1e-6)


@pytest.mark.parametrize(
    ("start", "mebibytes"), [(b'[{"t": 0}', 150), (b"<gpx>", 100), (b"\x0e\x10\0\0\0\0\0\0.FIT", 50)]
)
def test_a_format_that_fills_memory_is_refused_past_its_own_limit(tmp_path, start, mebibytes):
    path = tmp_path / "log.dat"
    with path.open("wb") as file:
        file.write(start)
        file.truncate(mebibytes * 2**20 + 1)
    with pytest.raises(InputError, match=f"limit of {mebibytes} MiB.*CSV"):
        read(path)


def test_a_column_named_after_its_unit_needs_no_note_on_that(tmp_path):
    (tmp_path / "log.csv").write_text("SECONDS,Speed [m/s]\n0,9\n1,8\n2,7\n")
    log = read(tmp_path / "log.csv")
    assert list(log.series(None, "speed").times) == [0, 1, 2]
    assert not [note for note in log.notes if "taken as" in note]
