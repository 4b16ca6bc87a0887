import base64
import json
import re
import zlib
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from made_up_results import lattice_replay

from jaxbeam.export.scene import MAX_FRAMES
from jaxbeam.export.viewer import replay_page
from jaxbeam.export.vtk import vtk_files


def scene_of(replay):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', replay_page(replay))[1])


def unpack(text, frames):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(4, -1)
    coded = np.ascontiguousarray(planes.T).view("<u4").astype(np.int64).reshape(frames, -1)
    return np.cumsum((coded >> 1) ^ -(coded & 1), axis=0)


def test_the_page_holds_positions_to_a_tenth_of_a_millimetre_far_from_the_origin():
    replay = lattice_replay((4, 16, 3), frames=20, speed=2000)
    scene = scene_of(replay)
    offsets = unpack(scene["positions"], 20).reshape(20, -1, 3) * scene["step"]
    np.testing.assert_allclose(
        offsets + np.array(scene["focus"])[:, None], replay.positions, atol=1e-4, rtol=0
    )
    heat = scene["temperature"]
    np.testing.assert_allclose(unpack(heat["values"], 20) * heat["step"], replay.temperature, atol=0.051)


def test_force_levels_keep_their_sign_and_ignore_one_extreme_beam():
    replay = lattice_replay((4, 4, 3), frames=2)
    force = np.zeros_like(replay.beam_force)
    force[1] = 400
    force[1, :4] = [1e9, -100, 0, np.nan]
    levels = scene_of(replace(replay, beam_force=force))["force"]
    assert levels["limit"] == 400
    assert unpack(levels["values"], 2)[1, :5].tolist() == [10, -5, 0, 0, 10]


def test_the_camera_follows_travel_but_not_heave_or_a_lost_node():
    replay = lattice_replay(frames=9, speed=30)
    replay.positions[4:, 0] += 500
    focus = np.array(scene_of(replay)["focus"])
    np.testing.assert_allclose(focus[:, 1] - focus[0, 1], -30 * replay.times, atol=1e-9)
    assert np.ptp(focus[:, 0]) == np.ptp(focus[:, 2]) == 0


@pytest.mark.parametrize(("turn", "blends"), [(0.1, True), (1.5, False)])
def test_frames_are_blended_unless_parts_spin_fast(turn, blends):
    replay = lattice_replay()
    plane = (replay.positions[..., 0] + 1j * replay.positions[..., 1]) * np.exp(1j * turn * np.c_[:6])
    replay.positions[..., 0], replay.positions[..., 1] = plane.real, plane.imag
    assert scene_of(replay)["blend"] is blends


def test_a_long_replay_is_thinned_and_keeps_both_ends():
    times = scene_of(lattice_replay(frames=5000))["times"]
    assert (len(times), times[0], times[-1]) == (MAX_FRAMES, 0, 2)


def test_a_diverged_replay_ends_at_its_last_finite_frame():
    replay = lattice_replay()
    replay.positions[4, 2] = np.nan
    assert scene_of(replay)["times"] == replay.times[:4].tolist()


def test_one_node_in_one_frame_offers_only_what_it_has():
    replay = lattice_replay((1, 1, 1), frames=1, hot=False)
    assert scene_of(replay)["reach"] > 0
    assert re.findall(r'<option value="([a-z]+)"', replay_page(replay)) == ["plain"]


def test_names_stay_text_and_the_page_needs_no_network():
    name = "</script><script>alert(1)</script><!--"
    replay = replace(lattice_replay(), node_names=[name] * 12)
    page = replay_page(replay, title=name)
    assert "<script>alert" not in page
    assert not re.search("https?:", page)
    assert scene_of(replay)["names"][0] == name


def vtk_arrays(content):
    arrays = {}
    for parent in ElementTree.fromstring(content).find("PolyData/Piece"):
        for element in parent:
            header = np.frombuffer(base64.b64decode(element.text[:24]), "<u4")
            block = base64.b64decode(element.text[24:])
            data = zlib.decompress(block)
            assert header.tolist() == [1, len(data), len(data), len(block)]
            kind = element.get("type").lower()
            arrays[parent.tag, element.get("Name")] = data if kind == "string" else np.frombuffer(data, kind)
    return arrays


def test_vtk_series_holds_every_frame():
    replay = replace(lattice_replay(speed=3), triangle_breaks=np.array([np.inf, 1.5, 1.7, np.inf]))
    files = dict(vtk_files(replay, "run <1>"))
    index = ElementTree.fromstring(files.pop("run <1>.pvd")).findall("Collection/DataSet")
    assert [entry.get("file") for entry in index] == list(files)
    assert [float(entry.get("timestep")) for entry in index] == replay.times.tolist()

    arrays = vtk_arrays(files["run <1>/frame_0004.vtp"])
    np.testing.assert_array_equal(arrays["Points", "position"], replay.positions[4].ravel())
    np.testing.assert_array_equal(arrays["Lines", "connectivity"], replay.beams.ravel())
    np.testing.assert_array_equal(arrays["Polys", "connectivity"], replay.triangles.ravel())
    assert arrays["Polys", "offsets"].tolist() == [3, 6, 9, 12]
    force, on_triangles = np.split(arrays["CellData", "force"], [len(replay.beams)])
    np.testing.assert_allclose(force, replay.beam_force[4], rtol=1e-6)
    assert len(on_triangles) == 4 and np.isnan(on_triangles).all()
    np.testing.assert_allclose(arrays["PointData", "temperature"], replay.temperature[4], rtol=1e-6)
    assert np.flatnonzero(arrays["CellData", "intact"] == 0).tolist() == [len(replay.beams) + 1]
    np.testing.assert_allclose(arrays["PointData", "displacement"][1::3], -3 * replay.times[4], rtol=1e-6)
    assert arrays["PointData", "name"].decode().split("\0")[:-1] == replay.node_names
