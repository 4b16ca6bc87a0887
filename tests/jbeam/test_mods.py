import zipfile

import numpy as np
import pytest
from jbeam_parts import BEAMS, NODES, SLOTS, VARIABLES, column, declared, main_part, positions, zipped

from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import load_vehicle, vehicle_from_parts

CAR = {"car": main_part(slots=[SLOTS, ["wing", "small", ""]], variables=declared(k=5))}
WINGS = {"small": {"slotType": "wing"}, "large": {"slotType": "wing"}, "seat": {"slotType": "seat"}}


@pytest.mark.parametrize(
    ("name", "config", "counts", "mass", "centre"),
    [
        ("automation-charger", None, (504, 2761, 730), 1070.63, (0.0034, -0.2493, 1.0018)),
        ("supercar", "config.pc", (520, 2732, 892), 1960.0, (0.9779, 0.0008, 0.8133)),
        ("bicycle", None, (108, 413, 5), 63.6, (0, -0.5611, 0.4645)),
        ("square-donut", "normal.pc", (32, 132, 68), 800.0, (0, 0, 0)),
    ],
)
def test_real_mods_agree_with_a_separate_loader(shared, name, config, counts, mass, centre):
    vehicle = load_vehicle(shared / "vehicles" / name, config)
    weights = np.array([node.values.get("nodeWeight", 25) for node in vehicle.nodes])
    assert (len(vehicle.nodes), len(vehicle.beams), len(vehicle.triangles)) == counts
    assert weights.sum() == pytest.approx(mass, abs=0.005)
    assert np.average(list(positions(vehicle).values()), 0, weights) == pytest.approx(centre, abs=1e-4)


@pytest.mark.parametrize(
    ("config", "parts"),
    [
        ({"format": 2}, ("car", "small")),
        ({"wing": "large"}, ("car", "large")),
        ({"format": 2, "parts": {"wing": "large"}}, ("car", "large")),
        ({"format": 2, "parts": {"/wing/": "large"}}, ("car", "large")),
        ({"format": 2, "partsTree": {"children": {"wing": {"chosenPartName": "large"}}}}, ("car", "large")),
        ({"wing": ""}, ("car",)),
        ({"wing": "none"}, ("car",)),
        ({"wing": "seat"}, ("car", "small")),
        ({"wing": "absent"}, ("car", "small")),
        ({"format": 2, "mainPartName": "seat"}, ("seat",)),
        ({"format": 2, "mainPartName": "renamed"}, ("car", "small")),
    ],
)
def test_configs(config, parts):
    assert vehicle_from_parts(CAR | WINGS, config).parts == parts


def test_slots2_allow_and_deny():
    header = ["name", "allowTypes", "denyTypes", "default", "description"]
    rows = [["one", ["wing"], ["heavy"], "light", ""], ["two", ["wing"], ["heavy"], "lead", ""]]
    parts = {"light": {"slotType": ["wing"]}, "lead": {"slotType": ["wing", "heavy"]}}
    assert vehicle_from_parts({"car": main_part(slots2=[header, *rows]), **parts}).parts == ("car", "light")


def test_modifiers_leak_into_later_parts_depth_first():
    def part(name, *rows, **more):
        return {name: {"slotType": name, "beams": [BEAMS, *rows], **more}}

    parts = {
        "car": main_part(slots=[SLOTS, ["x", "x", ""], ["z", "z", ""]], beams=[BEAMS, {"beamDamp": 1}]),
        **part("x", ["a", "b"], slots=[SLOTS, ["y", "y", ""]]),
        **part("y", {"beamDamp": 2}),
        **part("z", ["a", "c"]),
    }
    assert [(b.part, b.values["beamDamp"]) for b in vehicle_from_parts(parts).beams] == [("x", 1), ("z", 2)]


def test_slot_options_are_inherited_or_replaced_and_then_reset():
    def lifted(name, z):
        return [name, name, "", {"nodeMove": {"x": 0, "y": 0, "z": z}} if z else {}]

    def part(name, *slots):
        return {name: {"slotType": name, "nodes": [NODES, [name, 0, 0, 0]], "slots": [SLOTS, *slots]}}

    parts = part("main", lifted("up", 1), lifted("after", 0)) | part(
        "up", lifted("heir", 0), lifted("own", 5)
    )
    vehicle = vehicle_from_parts(parts | part("heir") | part("own") | part("after"))
    assert column(vehicle.nodes, "posZ") == [0, 1, 1, 5, 0]


def test_one_part_in_two_slots_with_their_own_variables():
    slots = [
        ["leg", "leg", "", {"name": name, "variables": {"$prefix": name, "$x": x}}]
        for name, x in (("left", "$=$k"), ("right", "$=-$k"))
    ]
    leg = {"slotType": "leg", "nodes": [NODES, ["$._foot", "$x", 0, 0]]}
    vehicle = vehicle_from_parts({"car": main_part(slots=slots, variables=declared(k=5)), "leg": leg})
    assert [(n.values["id"], n.values["posX"]) for n in vehicle.nodes[4:]] == [
        ("left_foot", 5),
        ("right_foot", -5),
    ]


def test_variables_by_default_config_and_override():
    child = {"slotType": "wing", "variables": [VARIABLES, ["$k", "range", "N", "", 7, 10, 1, "Rate", ""]]}
    parts, config = CAR | {"small": child}, {"format": 2, "vars": {"$k": 8, "$unused": 1}}

    def value(*arguments):
        return vehicle_from_parts(parts, *arguments).variables["$k"].value

    assert [value(), value(config), value(config, {"k": 9}), value(None, {"$k": 99})] == [7, 8, 9, 10]
    with pytest.raises(InputError, match=r'"\$kk". Did you mean "\$k"'):
        value(None, {"$kk": 1})


@pytest.mark.parametrize("prefix", ["", "car/", "vehicles/car/", "my-mod-1.2/vehicles/car/"])
def test_zips_and_the_default_config(make_files, tmp_path, prefix):
    files = {"a.jbeam": CAR, "parts/b.JBEAM": WINGS, "big.pc": {"wing": "large"}, "bare.pc": {"wing": ""}}
    archive = zipped(make_files(files | {"info.json": {"default_pc": "big"}}), tmp_path / "mod.zip", prefix)
    assert load_vehicle(archive).parts == ("car", "large")
    assert load_vehicle(archive, "bare").parts == load_vehicle(tmp_path / "car/bare.pc").parts == ("car",)
    with pytest.raises(InputError, match=r'Did you mean "bare\.pc"'):
        load_vehicle(archive, "bear.pc")


def test_a_mod_with_several_vehicles(make_files, tmp_path):
    files = {
        "car/a.jbeam": CAR,
        "van/a.jbeam": {"van": main_part()},
        "van/long.pc": {},
        "common/w.jbeam": WINGS,
    }
    archive = zipped(make_files(files, "vehicles"), tmp_path / "mod.zip", "vehicles/")
    with pytest.raises(InputError, match=r"mod\.zip/vehicles/car, .*mod\.zip/vehicles/van"):
        load_vehicle(archive)
    assert load_vehicle(archive, "long.pc").parts == ("van",)
    for path in (archive / "vehicles/car", tmp_path / "vehicles/car"):
        assert load_vehicle(path).parts == ("car", "small")


def test_missing_parts_are_named_and_common_supplies_them(make_files):
    car = make_files({"a.jbeam": CAR})
    common = make_files(
        {"wings/w.jbeam": WINGS | {"car": {"slotType": "main"}}, "unused.jbeam": "{"}, "stock"
    )
    (warning,) = load_vehicle(car).warnings
    assert "Missing parts: small" in warning
    assert "common" in warning
    vehicle = load_vehicle(car, common=common)
    assert (vehicle.parts, len(vehicle.nodes), vehicle.warnings) == (("car", "small"), 4, ())


def test_a_broken_file_stops_only_itself(make_files):
    folder = make_files({"a.jbeam": CAR | WINGS, "b.jbeam": '{\n"x": [}'})
    assert "b.jbeam:2:" in load_vehicle(folder).warnings[0]
    (folder / "a.jbeam").unlink()
    with pytest.raises(InputError, match=r"b\.jbeam:2:7"):
        load_vehicle(folder)


def test_an_empty_config_is_reported(make_files):
    vehicle = load_vehicle(make_files({"a.jbeam": CAR | WINGS, "race.pc": ""}), "race.pc")
    assert "race.pc: The config is empty" in vehicle.warnings[0]


def test_a_single_file_needs_no_main_part(make_files):
    parts = {
        "tip": {"slotType": "tip"},
        "arm": {"nodes": [NODES, ["n", 0, 0, 0]], "slots": [["tip", "tip", ""]]},
    }
    assert load_vehicle(make_files({"a.jbeam": parts}) / "a.jbeam").parts == ("arm", "tip")


def chain(count, width=1):
    def slots(index):
        return [[f"p{index + 1}", f"p{index + 1}", ""]] * width

    return {f"p{i}": {"slotType": f"p{i}" if i else "main", "slots": slots(i)} for i in range(count)}


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (chain(3) | {"p2": {"slotType": "p2", "slots": [["p1", "p1", ""]]}}, "cycle: p1 > p2 > p1"),
        (chain(60), "limit of 50"),
        (chain(40, 2), "limit of 5,000 parts"),
        ({}, "no part"),
    ],
)
def test_runaway_slots_are_refused(parts, cause):
    with pytest.raises(InputError, match=cause):
        vehicle_from_parts(parts)


@pytest.mark.parametrize("name", ["../evil.txt", "/evil.txt", "a\\..\\..\\evil.txt", "C:/evil.txt"])
def test_zip_entries_that_leave_the_mod_are_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "mod.zip", "w") as archive:
        archive.writestr(name, "")
    with pytest.raises(InputError, match="leads out"):
        load_vehicle(tmp_path / "mod.zip")


def test_zips_that_are_damaged_or_expand_hugely_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "mod.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("art.dds", bytes(65 << 20))
    with pytest.raises(InputError, match="expand to 65 MB"):
        load_vehicle(tmp_path / "mod.zip")
    (tmp_path / "mod.zip").write_text("<html>")
    with pytest.raises(InputError, match="Can't open the zip"):
        load_vehicle(tmp_path / "mod.zip")


@pytest.mark.parametrize("name", ["../rows.csv", "link.csv", "/vehicles/car/../../rows.csv", "ABSOLUTE"])
@pytest.mark.parametrize("inner", ["", "a.jbeam"])
def test_includes_that_leave_the_mod_are_refused(make_files, tmp_path, name, inner):
    (tmp_path / "rows.csv").write_text("id,posX,posY,posZ\nn,0,0,0\n")
    name = name.replace("ABSOLUTE", str(tmp_path / "rows.csv"))
    folder = make_files({"a.jbeam": {"car": main_part(nodes=[NODES, {"include": name}])}})
    (folder / "link.csv").symlink_to(tmp_path / "rows.csv")
    with pytest.raises(InputError, match=r"a\.jbeam:\d+:\d+: The include"):
        load_vehicle(folder / inner)
