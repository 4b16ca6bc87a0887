import difflib
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jbeam_parts import BEAMS, NODES, SLOTS, column, declared, load, main_part, wheel_table, zipped

from jaxbeam.errors import InputError
from jaxbeam.formula import variable
from jaxbeam.jbeam.changes import Change, rows_of, with_changes
from jaxbeam.jbeam.loading import load_vehicle
from jaxbeam.jbeam.syntax import Source
from jaxbeam.jbeam.write_model import check_writable, write_back
from jaxbeam.jbeam.written import unified_diff

BODY = b"""\xef\xbb\xbf{"car": {"slotType": "main", "scalebeamSpring": 1.5, // 30\xb0\r
"variables": [["name" "type" "unit" "category" "default" "min" "max"] ["$k" "range" "" "" 100 1 900]]\r
"slots": [["arm" "arm" "" {"nodeOffset": {x: 0.2 y: 1 z: 0} "nodeRotate": {x: 5 y: 10 z: 20 pz: 1}}]]
"nodes": [["id" "posX" "posY" "posZ"] {"nodeWeight": 2, "posZ": 0.25}
  ["a" 0 0 0] ["b"1-2] ["c" 1 1 0 {}] ["d" 0 1 "$=$k/200" {"nodeWeight": 3, "scalenodeWeight": 2}]]
"beams": [["id1:" "id2:"]
  {"beamDamp": 10, "beamSpring": "$k"},
  ["a" "b"],
  ["b" "c" /* tie */ ],
  {"beamDamp": 20},
  ["c" "d" {"beamDampRebound": "$=$k*2",}],
]
"quads": [["id1:" "id2:" "id3:" "id4:"] ["a" "b" "c" "d"]]
"torsionbars": [["id1:" "id2:" "id3:" "id4:"] {"spring": 5} ["a" "b" "c" "d"]]
"pressureWheels": [["name" "hubGroup" "group" "node1:" "node2:" "nodeS" "nodeArm:" "wheelDir"]
  {"numRays": 3, "radius": 0.3, "pressurePSI": 30, "wheelDir": 1} ["W" "" "" "a" "c"] ["V" "" "" "b" "d"]]
}} trailing text"""
ARM = b"""arm: {slotType: "arm"
nodes: [["id" "posX" "posY" "posZ"] ["e" 1 0 0] ["f" -1 0 0 ""]]
beams: [["id1:" "id2:"] ["e" "f"] ["e" "a" {"beamSpring": false}]]}"""
FILES = {"body.jbeam": BODY, "parts/arm.jbeam": ARM, "art/skin.dds": bytes(range(256))}


def reloaded(written, folder, **options):
    written.write_to(folder)
    return load_vehicle(Path(folder) / written.path, **options)


def assert_same_rows(got, wanted):
    for section in ("nodes", "beams", "triangles", "torsion_bars"):
        for row, expected in zip(rows_of(got, section), rows_of(wanted, section), strict=True):
            assert numbers(row) == pytest.approx(numbers(expected), rel=1e-12, abs=1e-11)


def numbers(row):
    return {key: float(value) for key, value in row.values.items() if isinstance(value, float)}


def added_lines(written):
    return [line[1:].strip() for line in written.diff.splitlines() if line[0] == "+" and line[:3] != "+++"]


@pytest.fixture
def car(make_files):
    return load_vehicle(make_files(FILES))


def test_changing_nothing_gives_the_same_bytes(car):
    written = write_back(car, [Change("beams", 0, "beamSpring", 150)], {"$k": 100})
    assert ({name: written.read(name) for name in written.names}, written.diff) == (FILES, "")


def test_a_modifier_is_edited_when_all_its_rows_get_the_value(car):
    written = write_back(car, [Change("beams", index, "beamDamp", 12.5) for index in (0, 1)])
    assert written.read("body.jbeam") == BODY.replace(b'"beamDamp": 10', b'"beamDamp": 12.5')
    assert written.changed == ("body.jbeam",)


def test_a_modifier_that_leaks_into_another_part_is_left_alone(car):
    written = write_back(car, [Change("beams", 2, "beamDamp", 7)])
    assert added_lines(written) == ['["c" "d" {"beamDampRebound": "$=$k*2", "beamDamp":7,}],']


def test_a_modifier_that_reaches_a_row_of_another_config_is_left_alone(make_files):
    beams = [BEAMS, {"beamDamp": 1}, ["a", "b"], ["a", "spoiler", {"optional": True}]]
    vehicle = load_vehicle(make_files({"a.jbeam": {"car": main_part(beams=beams)}}))
    assert added_lines(write_back(vehicle, [Change("beams", 0, "beamDamp", 2)])) == ['"b", {"beamDamp":2}']


def test_scale_keys_are_undone(car):
    assert added_lines(write_back(car, [Change("beams", 1, "beamSpring", 0.3)])) == [
        '["b" "c", {"beamSpring":"$=$k*0.002"} /* tie */ ],'
    ]


@pytest.mark.parametrize("changed", [(0,), (2, 3), (1, 4), (0, 4, 9)])
def test_the_diff_is_a_unified_diff(changed):
    old = [f"row {line}" for line in range(10)]
    new = [text + "!" * (line in changed) for line, text in enumerate(old)]
    before, after = (Source("".join(f"{line}\r\n" for line in lines).encode(), "x") for lines in (old, new))
    expected = difflib.unified_diff(old, new, "a/x", "b/x", n=1, lineterm="")
    assert unified_diff("x", before, after).splitlines() == list(expected)


def test_a_new_variable_takes_a_line_like_its_neighbours(make_files):
    folder = make_files(FILES | {"race.pc": '{"format":2, "vars":{\r\n\t"$other":1\r\n}}'})
    written = write_back(load_vehicle(folder, "race.pc"), variables={"$k": 2})
    assert written.read("race.pc") == b'{"format":2, "vars":{\r\n\t"$other":1,\r\n\t"$k":2\r\n}}'


TARGETS = [
    *(("nodes", (i,), key) for i in range(6) for key in ("posX", "posY", "posZ", "nodeWeight")),
    *(("beams", (i,), key) for i in range(5) for key in ("beamDamp", "beamSpring", "beamDampRebound")),
    *(("beams", tuple(range(*ends)), "beamDamp") for ends in ((0, 2), (2, 5), (0, 5))),
    *(
        ("wheels", rows, key)
        for rows in ((0,), (1,), (0, 1))
        for key in ("radius", "hubBeamSpring", "pressurePSI")
    ),
    ("triangles", (0, 1), "dragCoef"),
    ("torsion_bars", (0,), "spring"),
]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(TARGETS), st.floats(2, 1e3)), min_size=1, max_size=8),
    st.none() | st.floats(1, 900),
)
def test_a_reload_gives_the_changed_values_and_no_others(picks, k):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "car")
        folder.mkdir()
        (folder / "body.jbeam").write_bytes(BODY)
        (folder / "arm.jbeam").write_bytes(ARM)
        changes = [Change(section, i, key, value) for (section, rows, key), value in picks for i in rows]
        variables = {} if k is None else {"$k": k}
        written = write_back(load_vehicle(folder), changes, variables)
        wanted = with_changes(load_vehicle(folder, variables=variables), changes)
        assert_same_rows(reloaded(written, Path(scratch, "out")), wanted)


def test_only_damper_lines_change_in_a_real_mod(shared, tmp_path):
    vehicle = load_vehicle(shared / "vehicles/automation-charger")
    dampers = [index for index, beam in enumerate(vehicle.beams) if beam.values.get("beamDampRebound")]
    changes = [Change("beams", i, key, 3000.5) for i in dampers for key in ("beamDamp", "beamDampFast")]
    written = write_back(vehicle, changes)
    assert ["3000.5" in line for line in added_lines(written)] == [True] * 6
    assert reloaded(written, tmp_path).beams == tuple(
        type(new)(new.values, new.part, str(tmp_path / Path(new.file).name), new.line, new.wheel)
        for new in with_changes(vehicle, changes).beams
    )


@pytest.mark.parametrize(
    "config",
    [
        '{"format":2,\r\n  "vars":{\r\n    "$other":1\r\n  }}',
        '{"format":2, "vars":{"$k":5}}',
        '{"format":2, "parts":{}}',
        '{"arm":"arm", // old form\n}',
        'arm = "arm"',
        "{}",
    ],
)
def test_variables_go_into_the_config(make_files, tmp_path, config):
    vehicle = load_vehicle(make_files(FILES | {"race.pc": config}), "race.pc")
    written = write_back(vehicle, variables={"$k": 250.25})
    again = reloaded(written, tmp_path / "out", config=written.config)
    assert (written.changed, again.parts, again.variables["$k"].value) == (
        ("race.pc",),
        ("car", "arm"),
        250.25,
    )


@pytest.mark.parametrize(
    "info", [{}, {"info.json": '{"Name":"Car"}'}, {"info.json": '{"default_pc":"lost"}'}]
)
def test_without_a_config_one_is_made_the_default(make_files, tmp_path, info):
    vehicle = load_vehicle(make_files(FILES | info | {"fitted.pc": '{"arm":""}'}), variables={"$k": 300})
    again = reloaded(write_back(vehicle), tmp_path / "out")
    assert (again.parts, again.variables["$k"].value) == (("car", "arm"), 300)


def test_a_single_file_gets_a_new_default(make_files):
    written = write_back(load_vehicle(make_files(FILES) / "body.jbeam"), variables={"$k": 42})
    assert (written.names, written.read("body.jbeam")) == (
        ("body.jbeam",),
        BODY.replace(b"100 1 9", b"42 1 9"),
    )


def test_a_variable_outside_its_range_is_refused_unless_by_rounding(car):
    assert '"$k":900\n' in write_back(car, variables={"$k": 900.001}).diff
    with pytest.raises(InputError, match="clamped"):
        write_back(car, variables={"$k": 901})


def test_a_zip_comes_back_whole(make_files, tmp_path):
    archive = zipped(make_files(FILES), tmp_path / "mod.zip", "vehicles/car/")
    written = write_back(load_vehicle(archive), [Change("beams", 3, "beamDamp", 9)])
    written.write_zip(tmp_path / "new.zip")
    for again in (load_vehicle(tmp_path / "new.zip"), reloaded(written, tmp_path / "out")):
        assert column(again.beams[2:5], "beamDamp") == [20, 9, 20]
    assert (tmp_path / "out/vehicles/car/art/skin.dds").read_bytes() == FILES["art/skin.dds"]
    with pytest.raises(InputError, match="overwrite an input"):
        written.write_zip(archive)


def test_inputs_are_never_overwritten(car, tmp_path):
    with pytest.raises(InputError, match="overwrite an input"):
        write_back(car, [Change("beams", 0, "beamDamp", 1)]).write_to(tmp_path / "car")
    assert (tmp_path / "car/body.jbeam").read_bytes() == BODY


def test_a_changed_common_part_and_an_outside_config_travel_with_the_mod(make_files, tmp_path):
    common = make_files({"arm.jbeam": ARM, "my.pc": '{"format":2, "vars":{"$k":7}}'}, "stock")
    vehicle = load_vehicle(make_files({"body.jbeam": BODY}), common / "my.pc", common)
    written = write_back(vehicle, [Change("beams", 3, "beamDamp", 9)])
    again = reloaded(written, tmp_path / "out", config=written.config, common=common)
    assert (again.beams[3].values["beamDamp"], again.variables["$k"].value) == (9, 7)


def test_a_part_used_twice_takes_only_one_value(make_files):
    slots = [SLOTS, *(["leg", "leg", "", {"name": end, "variables": {"$end": end}}] for end in "bc")]
    parts = {"car": main_part(slots=slots), "leg": {"slotType": "leg", "beams": [BEAMS, ["a", "$end"]]}}
    vehicle, tied = load_vehicle(make_files({"a.jbeam": parts})), variable("tied", 5)
    check_writable(vehicle, [Change("beams", index, "beamDamp", tied) for index in (0, 1)])
    with pytest.raises(InputError, match=r"a\.jbeam:\d+: .*used twice"):
        check_writable(vehicle, [Change("beams", i, "beamDamp", variable(f"own {i}", 5)) for i in (0, 1)])


def test_a_row_is_writable_while_a_variable_that_other_rows_use_is_overridden(make_files):
    vehicle = load_vehicle(make_files(FILES), variables={"$k": 250})
    changes = [Change("beams", 0, "beamDamp", variable("damp", 5))]
    check_writable(vehicle, changes)
    assert "250" in write_back(vehicle, [Change("beams", 0, "beamDamp", 5)]).diff


def test_half_a_quad_is_refused(car):
    with pytest.raises(InputError, match="quad"):
        write_back(car, [Change("triangles", 1, "dragCoef", 3)])


def test_generated_rows_are_written_through_their_wheel_or_refused(car, tmp_path):
    changes = [
        Change("triangles", i, "dragCoef", t.values.get("dragCoef", 100) * 0.7)
        for i, t in enumerate(car.triangles)
    ]
    again = reloaded(write_back(car, changes), tmp_path / "out")
    assert_same_rows(again, with_changes(car, changes))
    assert column(rows_of(again, "wheels"), "dragCoef") == [70, 70]
    with pytest.raises(InputError, match='wheels = "W" and fit hubTreadBeamSpring'):
        check_writable(car, [Change("beams", 5, "beamSpring", variable("one", 5))])


def test_a_position_that_a_mirrored_offset_skips_is_refused(make_files):
    nodes = [NODES, ["n", 1, 0, 0, {"nodeOffset": {"x": 0.5, "y": 0, "z": 0}}]]
    vehicle = load_vehicle(make_files({"a.jbeam": {"car": main_part(nodes=nodes)}}))
    assert added_lines(write_back(vehicle, [Change("nodes", 0, "posX", -0.6)])) == ["-0.1,"]
    with pytest.raises(InputError, match="nodeOffset"):
        write_back(vehicle, [Change("nodes", 0, "posX", 0.3)])


def test_a_vehicle_built_in_code_has_no_files():
    with pytest.raises(InputError, match="built in code"):
        check_writable(load(variables=declared(k=1), pressureWheels=wheel_table()), variables=["$k"])
