import math

import numpy as np
import pytest
from jbeam_parts import BEAMS, CORNERS, NODES, column, load, main_part, positions
from scipy.spatial.transform import Rotation

from jaxbeam.errors import InputError
from jaxbeam.jbeam.loading import load_vehicle
from jaxbeam.jbeam.schema import SCHEMAS
from jaxbeam.keys import KEYS

PAIR = ["a", "b"]


def test_precedence_and_resets():
    vehicle = load(
        beamDamp=1,
        beams=[
            [*BEAMS, "beamDamp"],
            PAIR,
            {"beamDamp": 2},
            PAIR,
            [*PAIR, 4, {"beamDamp": 3}],
            {"beamDamp": None},
            PAIR,
            {"beamDamp": ""},
            PAIR,
            {"beamDamp": False},
            PAIR,
            {"beamDamp": "0"},
            PAIR,
        ],
    )
    assert column(vehicle.beams, "beamDamp") == [1, 2, 4, 2, None, None, 0]
    assert vehicle.defaults == {"beamDamp": 1}


def test_values_are_typed():
    keys = {"beamStrength": "FLT_MAX", "beamDeform": " 1e3", "breakGroup": "door", "containerBeam": False}
    node = ["n", "1.5", 0, 0, {"baseTemp": "thermals", "collision": False, "group": ["x", "y"]}]
    vehicle = load(nodes=[*CORNERS, node], beams=[BEAMS, [*PAIR, keys]])
    expected = {"id1": "a", "id2": "b", "beamStrength": math.inf, "beamDeform": 1000, "breakGroup": ("door",)}
    assert vehicle.beams[0].values == expected
    assert vehicle.nodes[-1].values == {
        **{"id": "n", "posX": 1.5, "posY": 0, "posZ": 0},
        **{"baseTemp": "thermals", "collision": False, "group": ("x", "y")},
    }


def test_every_key_that_the_simulator_reads_is_checked_as_a_number():
    sections = {"beams": "hydros", "torsion_bars": "torsionHydros", "slide_nodes": "slidenodes"}
    for section, keys in KEYS.items():
        name = "pressureWheels" if section == "wheels" else sections.get(section, section)
        assert set(keys) <= SCHEMAS[name].numbers


@pytest.mark.parametrize("value", ['"stiff"', '"nan"', '"1,5"', "true", "[1]"])
def test_text_in_a_numeric_key_names_the_line_of_its_modifier(make_files, value):
    text = f'car: {{nodes: [["id" "posX" "posY" "posZ"]\n{{"nodeWeight": {value}}}\n["a" 0 0 0]]}}'
    with pytest.raises(InputError, match=r'car\.jbeam:2:16: "nodeWeight" must be a number'):
        load_vehicle(make_files({"car.jbeam": text}) / "car.jbeam")


@pytest.mark.parametrize(
    ("written", "expected", "warns"),
    [
        ("|BOUNDED", "BOUNDED", False),
        ("| BOUNDED", "BOUNDED", False),
        ("|TIRESIDE", "ANISOTROPIC", False),
        ("|ANISOTROPIC|BOUNDED", "PRESSURED", False),
        (7, "SUPPORT", False),
        ("BOUNDED", "NORMAL", True),
        ("|bounded", "NORMAL", True),
        ("|LBEAM", "NORMAL", True),
    ],
)
def test_beam_types(written, expected, warns):
    vehicle = load(beams=[BEAMS, [*PAIR, {"beamType": written}]])
    assert (vehicle.beams[0].values["beamType"], bool(vehicle.warnings)) == (expected, warns)


@pytest.mark.parametrize("key", ["id3:", "id3"])
def test_the_third_node_of_an_l_beam(key):
    values = load(beams=[BEAMS, [*PAIR, {"beamType": "|LBEAM", key: "c"}]]).beams[0].values
    assert (values["beamType"], values["id3"]) == ("LBEAM", "c")


def test_rows_that_are_dropped():
    rows = [
        ["a", "ghost"],
        ["a", "maybe", {"optional": True}],
        [*PAIR, {}, {}],
        ["a"],
        {"disable": True},
        PAIR,
    ]
    vehicle = load(beams=[BEAMS, *rows, {"disable": ""}, ["c", "d"]], hydros=[{"disableSection": True}, PAIR])
    assert column(vehicle.beams, "id1") == ["c"]
    assert len(vehicle.warnings) == 3
    assert "ghost" in str(vehicle.warnings)
    assert "maybe" not in str(vehicle.warnings)


def test_a_table_without_a_header():
    with pytest.raises(InputError, match="header"):
        load(beams=[{"beamDamp": 1}, BEAMS, PAIR])
    assert "header" in load(triangles=[{"dragCoef": 1}]).warnings[0]


def test_a_flood_of_keys_is_refused():
    with pytest.raises(InputError, match="limit of 1,000 keys"):
        load(beams=[BEAMS, {f"key{index}": 1 for index in range(1001)}, PAIR])


def test_a_later_node_replaces_an_earlier_one():
    vehicle = load(nodes=[*CORNERS, ["b", 7, 0, 0]])
    assert column(vehicle.nodes, "posX") == [0, 7, 1, 0]


def test_scale_keys_skip_defaults():
    vehicle = load(scalebeamSpring=2, beams=[BEAMS, PAIR, [*PAIR, {"beamSpring": 10}]])
    assert column(vehicle.beams, "beamSpring") == [None, 20]


def test_related_sections():
    four = ["id1:", "id2:", "id3:", "id4:"]
    vehicle = load(
        hydros=[BEAMS, [*PAIR, {"factor": 0.1, "beamType": "|BOUNDED"}]],
        quads=[four, [*"abcd", {"dragCoef": 5, "triangleType": "NONCOLLIDABLE"}]],
        torsionbars=[four, [*"abcd"]],
        torsionHydros=[four, [*"abcd"]],
        rails={"rack": {"links:": PAIR, "capped": True}, "lost": {"links:": ["a", "ghost"]}},
        slidenodes=[["id:", "railName", "attached"], ["c", "rack", True], ["d", "lost"]],
        thrusters=[[*BEAMS, "factor"], [*PAIR, 5]],
        camerasInternal=[
            ["type", *"xyz", *BEAMS],
            {"nodeWeight": 2, "beamSpring": 9},
            ["dash", 1, 2, 3, *PAIR],
        ],
        refNodes=[["ref:", "back:", "left:", "up:"], [*"abcd"], [*"dcba"]],
    )
    assert column(vehicle.beams, "beamType") == ["HYDRO", "NORMAL", "NORMAL"]
    assert column(vehicle.beams, "beamSpring") == [None, 9, 9]
    assert vehicle.nodes[-1].values == {"id": "camera_dash", "posX": 1, "posY": 2, "posZ": 3, "nodeWeight": 2}
    assert ["".join(t.values[f"id{i}"] for i in "123") for t in vehicle.triangles] == ["abc", "cda"]
    assert column(vehicle.triangles, "triangleType") == ["NONCOLLIDABLE"] * 2
    assert column(vehicle.torsion_bars, "hydro") == [None, True]
    assert {name: rail.values["links"] for name, rail in vehicle.rails.items()} == {"rack": ("a", "b")}
    assert (column(vehicle.slide_nodes, "id"), column(vehicle.thrusters, "factor")) == (["c"], [5])
    assert vehicle.ref_nodes == {"ref": "a", "back": "b", "left": "c", "up": "d"}


def test_ignored_and_misspelt_keys():
    keys = {
        "beamLimitDampReboundFunction": "=$load",
        "deformGroup": "roof",
        "beamDampRebond": 5,
        "BeamSpring": 1,
    }
    vehicle = load(beams=[BEAMS, [*PAIR, keys]], flexbodies=[["mesh"], ["$=nonsense("]], Triangles=[])
    assert {"flexbodies", "beams.beamLimitDampReboundFunction", "beams.deformGroup"} <= set(vehicle.ignored)
    suggested = sorted(warning.split("Did you mean ")[1] for warning in vehicle.warnings)
    assert suggested == ['"beamDampRebound"?', '"beamSpring"?', '"triangles"?']


def xyz(x, y, z):
    return {"x": x, "y": y, "z": z}


def test_an_offset_is_mirrored_and_a_move_is_not():
    rows = [["l", 1, 0, 0], ["m", 0, 0, 0], ["r", -1, 0, 0]]
    vehicle = load(nodes=[NODES, {"nodeOffset": xyz(0.25, 1, 0), "nodeMove": xyz(2, 0, 3)}, *rows])
    np.testing.assert_allclose(list(positions(vehicle).values()), [[3.25, 1, 3], [2, 1, 3], [0.75, 1, 3]])


def test_rotations_chain_from_the_highest_number():
    turn = {**xyz(10, 20, 30), "px": 1, "pz": 2}
    keys = {
        "nodeRotate": turn,
        "nodeMove": xyz(0, 1, 0),
        "nodeRotate2": xyz(0, 0, 90),
        "nodeMove1": xyz(0, 0, 5),
    }
    rotation, pivot = Rotation.from_euler("zxy", [30, 10, 20], degrees=True), np.array([1, 0, 2])
    expected = pivot + rotation.apply(np.array([0, 2, 5]) - pivot)
    np.testing.assert_allclose(positions(load(nodes=[NODES, ["n", 1, 0, 0, keys]]))["n"], expected)


def test_an_incomplete_transform_is_reported():
    vehicle = load(nodes=[NODES, ["n", 1, 0, 0, {"nodeMove": {"x": 1}}]])
    assert (column(vehicle.nodes, "posX"), len(vehicle.warnings)) == ([1], 1)


@pytest.mark.parametrize("name", ["data/rows.csv", "/vehicles/car/data/Rows.csv"])
def test_included_rows(make_files, name):
    part = main_part(nodes=[NODES, {"include": name, "delimiter": ";", "nodeWeight": 3}])
    rows = "\ufeffid;posX;posY;posZ\r\n\r\nn;1.5;2;3\r\n"
    folder = make_files({"car.jbeam": {"car": part}, "data/rows.csv": rows})
    node = load_vehicle(folder).nodes[0]
    assert (node.values["posX"], node.values["nodeWeight"], node.line) == (1.5, 3, 3)
