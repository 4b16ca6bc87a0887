"""MoTeC, FIT, TDMS, MAT 7.3 and MDF, on synthetic files."""

import random
import struct
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from fitting.telemetry import read, summarize
from jaxbeam.errors import InputError

FIRST_RECORD, RECORD_BYTES = 64, 124


def ld_channel(name, samples, unit="", rate=10, short="", scaling=(0, 1, 1, 0)):
    kind = 7 if samples.dtype.kind == "f" else 3
    texts = (text.encode("cp1252") for text in (name, short, unit))
    return samples, struct.pack("<4H4h32s8s12s40x", 0, kind, samples.itemsize, rate, *scaling, *texts)


def write_ld(path, channels=None):
    channels = channels or [
        ld_channel("Ground Speed", np.array([350, 170, -10, -10], "<i2"), "km/h", 2, scaling=(1, 2, 1, 1)),
        ld_channel("Travel", np.arange(20, dtype="<f4"), short="mm"),
        ld_channel("Lap Number", np.array([1, 2], "<i4"), rate=1),
    ]
    records, data = b"", b""
    for number, (samples, rest) in enumerate(channels, 1):
        following = FIRST_RECORD + RECORD_BYTES * number if number < len(channels) else 0
        start = FIRST_RECORD + RECORD_BYTES * len(channels) + len(data)
        records += struct.pack("<4I", 0, following, start, len(samples)) + rest
        data += samples.tobytes()
    path.write_bytes(struct.pack("<I4xI52x", 64, FIRST_RECORD) + records + data)
    return path


def write_fit(path):
    crc = pytest.importorskip("fitdecode.utils").compute_crc
    # The number, size and type of timestamp, position_lat, altitude, speed and enhanced_speed.
    fields = [253, 4, 0x86, 0, 4, 0x85, 2, 2, 0x84, 6, 2, 0x84, 73, 4, 0x86]
    body = struct.pack("<BBBHB", 0x40, 0, 0, 20, 5) + bytes(fields)
    for second, speed in enumerate([70_000, 60_000, 50_000]):
        body += struct.pack("<BIiHHI", 0, 10**9 + second, 2**29, 3000, min(speed, 65534), speed)
    data = struct.pack("<BBHI4s", 12, 16, 2100, len(body), b".FIT") + body
    path.write_bytes(data + struct.pack("<H", crc(data)))
    return path


def write_tdms(path):
    nptdms = pytest.importorskip("nptdms")
    start = np.datetime64("2025-06-11T10:00:00", "us")
    force = {"unit_string": "kN", "wf_increment": 0.1, "wf_start_time": start}
    travel = {"unit_string": "mm", "wf_increment": 0.5, "wf_start_time": start + np.timedelta64(1, "s")}
    with nptdms.TdmsWriter(str(path)) as writer:
        for part in ([1.0, 2.0], [3.0, 4.0]):
            writer.write_segment([nptdms.ChannelObject("Rig", "Force", np.array(part), force)])
        writer.write_segment(
            [
                nptdms.ChannelObject("Rig", "Travel", np.array([5, 6], "i2"), travel),
                nptdms.ChannelObject("Oil", "Time", np.array([0.0, 7.0])),
                nptdms.ChannelObject("Oil", "Temp", np.array([20.0, 21.0]), {"wf_increment": 1.0}),
            ]
        )
    return path


def write_mat(path, more=lambda root: None):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as root:
        for name, value, kind in [
            ("t", [[0.0, 1.0, 2.0]], "double"),
            ("xy", [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "double"),
            ("mass", [[9.0]], "double"),
            ("Load/Time", [[0.0], [0.5]], "double"),
            ("Load/Value", [[1.0], [2.0]], "double"),
            ("Load/Units", np.array([[ord("k")], [ord("N")]], "u2"), "char"),
            ("#refs#/a", [[7.0, 8.0, 9.0]], "double"),
            ("results", np.ones((1, 6), "u4"), "table"),
        ]:
            root.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_(kind)
        root.create_dataset("runs", data=[[root["#refs#/a"].ref]], dtype=h5py.ref_dtype)
        more(root)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


WRITERS = {"a.ld": write_ld, "a.fit": write_fit, "a.tdms": write_tdms, "a.mat": write_mat}


def test_motec_channels_keep_their_rates(tmp_path):
    log = read(write_ld(tmp_path / "renamed.bin"))
    speed, travel = log.series(None, "speed"), log.series("Travel", "length")
    assert_allclose([speed.times, speed.values], [[0, 0.5, 1, 1.5], [20, 10, 0, 0]])
    assert_allclose([travel.times, travel.values], [np.arange(20) / 10, np.arange(20) / 1000])


def test_where_picks_the_same_time_at_every_rate(tmp_path):
    log = read(write_ld(tmp_path / "a.ld"), where={"Lap Number": 2})
    assert_allclose(log.series("Travel", "length").values, np.arange(10, 20) / 1000)
    assert_allclose(log.series(None, "speed").times, [1, 1.5])


@pytest.mark.parametrize(("peak", "expected"), [(1.5, 1.5 * 9.80665), (15, 15)])
def test_motec_g_labelled_as_metres(tmp_path, peak, expected):
    path = write_ld(tmp_path / "a.ld", [ld_channel("G_LAT", np.array([0, peak], "<f4"), short="m/s2")])
    assert_allclose(read(path).series("G_LAT", "acceleration").values, [0, expected])


def test_measured_motec_log(shared):
    log = read(shared / "measured/motec/Sample1.ld")
    found = {one["name"]: (one["unit"], one["rate"], one["samples"]) for one in summarize(log)["channels"]}
    assert len(found) == 78
    assert found["Susp Pos FL"] == ("mm", 100, 45400)
    assert found["G Force Vert"] == ("G", 2, 908)
    speed = log.series(None, "speed")
    assert speed.label == "Ground Speed [km/h]"
    lap = (speed.times >= 225) & (speed.times < 290)
    distance = log.series("Lap Distance", "length").values[225:290].max()
    assert_allclose(speed.values[lap].sum() / 10, distance, rtol=0.03)


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [(4, FIRST_RECORD, "circle"), (4, 2**31, "list of channels"), (12, 2**32 - 1, "before its samples")],
)
def test_motec_with_a_wrong_offset_or_count(tmp_path, place, value, cause):
    data = bytearray(write_ld(tmp_path / "a.ld").read_bytes())
    struct.pack_into("<I", data, FIRST_RECORD + place, value)
    (tmp_path / "a.ld").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.ld")


def test_motec_with_random_damage_is_read_or_refused(tmp_path):
    path, chance, opened = tmp_path / "a.ld", random.Random(0), 0
    whole = write_ld(path).read_bytes()
    for _ in range(400):
        data = bytearray(whole)
        for _ in range(4):
            place = FIRST_RECORD + RECORD_BYTES * chance.randrange(3) + chance.randrange(40)
            data[place] = chance.choice([0, 1, 7, 8, 128, 255, chance.randrange(256)])
        path.write_bytes(data)
        try:
            channels = summarize(read(path))["channels"]
        except InputError:
            continue
        opened += 1
        assert sum(channel["samples"] for channel in channels) <= len(whole)
    assert 50 < opened < 350


def test_fit_records(tmp_path):
    log = read(write_fit(tmp_path / "a.fit"))
    speed = log.series(None, "speed")
    assert_allclose([speed.times, speed.values], [[0, 1, 2], [70, 60, 50]])
    assert_allclose(log.column("latitude", "angle").values, np.pi / 4)
    assert_allclose(log.column("elevation", "length").values, 100)


def test_tdms_waveforms_and_time_channels(tmp_path):
    log = read(write_tdms(tmp_path / "a.tdms"))
    force, travel = log.series(None, "force"), log.series("Rig.Travel", "length")
    assert_allclose([force.times, force.values], [[0, 0.1, 0.2, 0.3], [1000, 2000, 3000, 4000]])
    assert_allclose([travel.times, travel.values], [[1, 1.5], [0.005, 0.006]])
    assert_allclose(log.series("Oil.Temp", "temperature").times, [0, 7])


def test_mat_73_reads_as_an_older_file_does(tmp_path):
    log = read(write_mat(tmp_path / "a.mat"))
    assert {one.name for one in log.channels} == {"t", "xy.1", "xy.2", "Load", "Load.Time", "runs.1"}
    assert log.table.constants == {"mass": 9}
    assert_allclose(log.series("xy.2 [m]", "length").values, [4, 5, 6])
    load = log.series(None, "force")
    assert_allclose([load.times, load.values], [[0, 0.5], [1000, 2000]])


def test_mat_73_reads_no_other_file_and_no_circle(tmp_path):
    h5py = pytest.importorskip("h5py")
    other = str(write_mat(tmp_path / "other.mat"))

    def more(root):
        root["linked"] = h5py.ExternalLink(other, "t")
        root.create_dataset("outside", (8,), "u1", external=[(other, 0, 8)])
        root["Load/again"] = root["Load"]

    assert len(read(write_mat(tmp_path / "a.mat", more)).channels) == 6


def test_mat_73_with_a_huge_empty_array(tmp_path):
    path = write_mat(
        tmp_path / "a.mat", lambda root: root.create_dataset("x", (10**8,), "f8", chunks=(1000,))
    )
    with pytest.raises(InputError, match="larger than the file"):
        read(path)


@pytest.mark.parametrize(("default", "scale"), [({}, 1), ({"default_addr": {"a": 0.5, "b": 0}}, 0.5)])
def test_mdf_codes_with_names(tmp_path, default, scale):
    asammdf = pytest.importorskip("asammdf")
    times = np.arange(3.0)
    speeds = {"val_0": 255, "text_0": b"no signal"} | default
    gears = {"val_0": 0, "text_0": b"Neutral", "val_1": 1, "text_1": b"First", "val_2": 15, "text_2": b"SNA"}
    with asammdf.MDF() as recording:
        speed = asammdf.Signal(np.array([72, 255, 36], "u1"), times, "km/h", "Speed", conversion=speeds)
        recording.append(
            [speed, asammdf.Signal(np.array([1, 0, 15], "u1"), times, "", "Gear", conversion=gears)]
        )
        recording.save(tmp_path / "a.mf4")
    log = read(tmp_path / "a.mf4")
    assert_allclose(log.column(None, "speed").values, np.array([20, np.nan, 10]) * scale)
    assert_allclose(log.column("Gear", "dimensionless").values, [1, 0, np.nan])


@pytest.mark.parametrize(
    ("value", "place", "word"),
    [(np.arange(3.0), 176, 127), (np.array([1, "a"], object), 160, 2**27)],
    ids=["unknown type", "huge cell array"],
)
def test_mat_damage_that_scipy_does_not_survive(tmp_path, value, place, word):
    savemat(tmp_path / "a.mat", {"x": value})
    data = bytearray((tmp_path / "a.mat").read_bytes())
    struct.pack_into("<I", data, place, word)
    (tmp_path / "a.mat").write_bytes(data)
    with pytest.raises(InputError, match="can't read this as a MAT file"):
        read(tmp_path / "a.mat")


@pytest.mark.parametrize("name", WRITERS)
def test_cut_off_and_foreign_files_are_refused(tmp_path, name):
    whole = WRITERS[name](tmp_path / name).read_bytes()
    foreign = b"\x89PNG\0" + random.Random(0).randbytes(500)
    for data in (whole[:30], whole[: len(whole) // 2], whole[:-1], foreign):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(InputError, match=r"can't read this as .* Copy or save it again"):
            read(tmp_path / name)


@pytest.mark.parametrize(("extra", "library"), [("fit", "fitdecode"), ("tdms", "nptdms"), ("mat", "h5py")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, extra, library):
    path = WRITERS[f"a.{extra}"](tmp_path / f"a.{extra}")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        read(path)
