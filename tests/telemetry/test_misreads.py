"""Files whose units, clocks or cells could be taken for something else."""

import random
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitting.decoding import decode
from fitting.experiments.loading import load_study
from fitting.telemetry import read
from fitting.telemetry.stray_cells import open_closed_up
from jaxbeam.errors import InputError


def test_valid_utf8_is_always_read_as_utf8():
    chance = random.Random(0)
    for _ in range(200):
        text = "name = " + "".join(chance.choices("aé à°µüÃ©ß²Ωж車¤§ ", k=chance.randint(1, 12)))
        assert decode(text.encode())[0] == text


@pytest.mark.parametrize("claim", ["# charset=cp1252", "# encoding: windows-1252", "# coding=utf-16"])
def test_utf8_that_names_another_charset_is_still_utf8(claim):
    text = f"{claim}\nT [°C],é\n" + "1,2\n" * 500
    assert decode(text.encode())[0] == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_keeps_its_accents(tmp_path, encoding):
    study = '[[experiment]]\nname = "déjà"\nrig = "coastdown"\ndata = "à.csv"\nmass = 90\n'
    sensor = 'sensor = [{ name = "v", kind = "velocity", column = 2 }]\n'
    (tmp_path / "study.toml").write_bytes((study + sensor).encode(encoding))
    assert load_study(tmp_path / "study.toml").experiments[0].name == "déjà"


def test_units_between_bars_with_the_interval_as_time(log_of):
    header = '"Interval"|"ms"|0|0|1,"Utc"|"ms"|0|0|1,"ElapsedTime"|"Min"|0|0|10,'
    header += '"Speed"|"kph"|0.0|150.0|5,"Sats"|""|0|20|1'
    rows = "".join(f"{900 + 200 * n},0,0,{36 + 3.6 * n},7\n" for n in range(6))
    log = log_of(f"{header}\n{rows}")
    speed = log.series(None, "speed")
    assert_allclose([speed.times, speed.values], [0.2 * np.arange(6), 10 + np.arange(6)])
    assert log.channels[-1].label == "Sats"


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ("90858 90859 90860 90901 90902", [0, 1, 2, 3, 4]),
        ("235959.5 235960.0 235960.5 1.0 1.5", [0, 0.5, 1, 1.5, 2]),
        ("90857 90858 90902 90903 90904", [0, 1, 5, 6, 7]),
        ("09:08:58 09:08:59 09:08:60 09:09:01 09:09:02", [0, 1, 2, 3, 4]),
        ("0 50 100 150 200", [0, 50, 100, 150, 200]),
    ],
)
def test_a_clock_at_the_turn_of_the_minute(log_of, stamps, times):
    log = log_of("Time,Speed [m/s]\n" + "".join(f"{stamp},{n}\n" for n, stamp in enumerate(stamps.split())))
    assert_allclose(log.series(None, "speed").times, times)


def vbo(header, names, *rows):
    return "[header]\n{}\n\n[column names]\n{}\n\n[data]\n{}\n".format(header, names, "\n".join(rows))


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("satellites\ntime\nvelocity", 1 / 3.6),
        ("time", 1 / 3.6),
        ("satellites\ntime\nvelocity mph", 0.44704),
        ("time\nVelocity Quality\nvelocity knots\nheading", 1852 / 3600),
    ],
)
def test_a_vbox_speed_is_kmh_unless_its_header_says_otherwise(log_of, header, scale):
    log = log_of(vbo(header, "sats time velocity", "8 101500.0 72", "8 101500.1 36", "8 1015"), name="a.vbo")
    assert_allclose(log.series(None, "speed").values, [72 * scale, 36 * scale])


@pytest.mark.parametrize(("row", "cells"), [("101500.1 36", 2), ("8 101500.1 36 5", 4)])
def test_vbox_rows_must_match_their_names(log_of, row, cells):
    with pytest.raises(InputError, match=f"3 names, but this row has {cells} cells") as refusal:
        log_of(vbo("time", "sats time velocity", "8 101500.0 72", row, "8 101500.2 30"), name="a.vbo")
    assert refusal.value.line == 9


@pytest.mark.parametrize("sync_type", [1, 3])
def test_an_mdf_master_in_metres_is_not_time(tmp_path, sync_type):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF() as recording:
        master = ("Distance", sync_type)
        recording.append([asammdf.Signal(np.ones(4), np.arange(4.0), "m/s", "v", master_metadata=master)])
        recording.groups[0].channels[0].unit = "m"
        recording.save(tmp_path / "a.mf4")
    log = read(tmp_path / "a.mf4")
    with pytest.raises(InputError, match=r"against 'Distance \[m\]', not time"):
        log.series("v", "speed")
    assert_allclose(log.series("v", "speed", rate=2).times, [0, 0.5, 1, 1.5])


@pytest.mark.parametrize(
    ("heading", "pascals"),
    [
        ("Tyre Pres FL [bar]", 301325),
        ("TPMS_RR [bar]", 301325),
        ("Tire pressure [bara]", 2e5),
        ("Tyre pressure abs [bar]", 2e5),
        ("Tyre pressure [Pa]", 2),
        ("Manifold [bar]", 2e5),
    ],
)
def test_a_tyre_pressure_is_gauge(log_of, heading, pascals):
    assert_allclose(log_of(f"Time [s],{heading}\n0,2\n1,2\n").column(2, "pressure").values, pascals)


def assert_reads_as_without_strays(path):
    tracemalloc.start()
    log = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [channel.label for channel in log.channels] == ["Time [s]", "Force [N]"]
    assert_allclose(log.series(None, "force").values, 2 * np.arange(50))
    assert "stray cell" in log.notes[0]
    assert peak < 50e6


@pytest.mark.parametrize("places", [["Z1048576"], ["XFD3"], ["B900000", "XFD1048576"]])
def test_stray_cells_in_xlsx(tmp_path, places):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Time [s]", "Force [N]"], *([n, 2 * n] for n in range(50))]:
        book.active.append(row)
    for place in places:
        book.active[place] = 7
    book.save(tmp_path / "a.xlsx")
    assert_reads_as_without_strays(tmp_path / "a.xlsx")
    with zipfile.ZipFile(open_closed_up(tmp_path / "a.xlsx")) as closed:
        assert f'r="{places[0]}"'.encode() not in closed.read("xl/worksheets/sheet1.xml")


def test_stray_cells_in_ods(tmp_path):
    pytest.importorskip("odf")
    from odf.opendocument import OpenDocumentSpreadsheet
    from odf.table import Table, TableCell, TableRow

    def add(cells, **keys):
        sheet.addElement(row := TableRow(**keys))
        for cell in cells:
            row.addElement(cell)

    book, sheet = OpenDocumentSpreadsheet(), Table(name="run")
    add(TableCell(valuetype="string", stringvalue=name) for name in ("Time [s]", "Force [N]"))
    for n in range(50):
        add(TableCell(valuetype="float", value=value) for value in (n, 2 * n))
    add([TableCell(numbercolumnsrepeated=1024)], numberrowsrepeated=1_000_000)
    add([TableCell(numbercolumnsrepeated=1000), TableCell(valuetype="float", value=7)])
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "a.ods")
    assert_reads_as_without_strays(tmp_path / "a.ods")
