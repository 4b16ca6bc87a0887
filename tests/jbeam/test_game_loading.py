"""Variables, components and slots come out as in the game's own loader."""

from itertools import permutations

import numpy as np
import pytest
from jbeam_parts import BEAMS, NODES, SLOTS, VARIABLES, column, declared, load, main_part, positions

from jaxbeam.build.assembly import assemble
from jaxbeam.errors import InputError
from jaxbeam.formula import evaluator
from jaxbeam.jbeam.changes import Change
from jaxbeam.jbeam.loading import load_vehicle, vehicle_from_parts
from jaxbeam.jbeam.write_model import write_back

SPRING = [BEAMS, ["a", "b", {"beamSpring": "$k"}]]


def slots(*names, **options):
    return [SLOTS, *([name, name, "", options] for name in names)]


def family(**parts):
    return {name: {"slotType": name, **part} for name, part in parts.items()}


def ranges(*rows):
    return [VARIABLES, *([name, "range", "$", "", *numbers, "", ""] for name, *numbers in rows)]


def rewritten(vehicle, folder, changes=(), variables=None):
    write_back(vehicle, changes, variables).write_to(folder.with_name("out"))
    return load_vehicle(folder.with_name("out") / "car.jbeam")


@pytest.mark.parametrize("silent", range(5))
def test_a_child_beats_its_parent_and_an_earlier_slot_a_later_one(silent):
    parts = {"car": main_part(slots=slots("first", "second"), beams=SPRING)}
    parts |= family(first={"slots": slots("inner")}, inner={}, second={"slots": slots("last")}, last={})
    for rank, name in list(enumerate(["inner", "first", "last", "second", "car"]))[silent:]:
        parts[name]["variables"] = declared(k=100 + rank)
    assert column(vehicle_from_parts(parts).beams, "beamSpring") == [100 + silent]


def test_a_variable_is_written_to_the_declaration_that_wins(make_files):
    parts = {"car": main_part(slots=slots("first", "second"), beams=SPRING, variables=declared(k=1))}
    parts |= family(first={"variables": ranges(["$k", "$=1+1", 0, 9])}, second={"variables": declared(k=3)})
    folder = make_files({"car.jbeam": parts})
    again = rewritten(load_vehicle(folder / "car.jbeam"), folder, variables={"$k": 7})
    assert column(again.beams, "beamSpring") == [7]
    written = again.source.mod.root("car.jbeam")
    assert [part["variables"][1][4] for part in written.values()] == [1, 7, 3]


def in_slot(variables):
    car = main_part(slots=slots("kit", variables=variables), variables=declared(outer=3))
    return vehicle_from_parts({"car": car, **family(kit={"beams": SPRING})})


@pytest.mark.parametrize(
    "items", list(permutations([("$a", 5), ("$outer", "$=$outer*$a"), ("$k", "$=$outer+$a")])), ids=str
)
def test_slot_variables_use_each_other_in_any_order(items):
    vehicle = in_slot(dict(items))
    spring = vehicle.beams[0].values["beamSpring"]
    assert (spring, vehicle.warnings) == (20, ())
    assert evaluator([spring], ["$outer"], np)({"$outer": np.array([4.0])}).item() == 25


def test_a_cycle_of_variables_is_named():
    cycle = {"$k": "$=$b+1", "$b": "$=$k*2"}
    table = ranges(*([name, text, 0, 9] for name, text in cycle.items()))
    for vehicle in (in_slot(cycle), load(variables=table, beams=SPRING)):
        assert column(vehicle.beams, "beamSpring") == [None]
        assert any("cycle: $k > $b > $k" in text for text in vehicle.warnings)
    with pytest.raises(InputError, match=r"limit|too deeply"):
        in_slot({f"$v{i}": f"$v{i + 1}" for i in range(2000)})


def test_expressions_in_a_variables_table():
    table = ranges(["$k", "$=$base*2", "$=10/2", "$=$components.most"], ["$base", "$=2*500", 0, 1e4])
    parts = {"car": main_part(variables=table, beams=SPRING, components={"most": 5000})}
    vehicle = vehicle_from_parts(parts)
    k = vehicle.variables["$k"]
    assert (k.value, k.minimum, k.maximum, k.unit, vehicle.warnings) == (2000, 5, 5000, "$", ())
    spring = column(vehicle.beams, "beamSpring")
    for name, value, expected in [("$base", 1500, 3000), ("$base", 4000, 5000), ("$k", 70, 70)]:
        assert vehicle_from_parts(parts, variables={name: value}).variables["$k"].value == expected
        assert evaluator(spring, [name], np)({name: np.array([float(value)])}).item() == expected


def test_lists_in_components_are_joined_with_the_variables_of_their_own_slots():
    def kit(end, k):
        return [end, "kit", "", {"variables": {"$end": end, "$k": k}}]

    car = main_part(
        slots=[SLOTS, kit("b", 10), kit("c", 20)],
        components={"frame": {"beams": [BEAMS]}},
        beams="$>>components.frame.beams",
    )
    rows = [["a", "$end", {"beamSpring": "$=$k*2", "beamDamp": "$=$components.damp"}]]
    part = {"slotType": ["b", "c"], "components": {"frame": {"beams": rows}, "damp": "$k"}}
    beams = vehicle_from_parts({"car": car, "kit": part}).beams
    assert [column(beams, key) for key in ("id2", "beamSpring", "beamDamp")] == [
        ["b", "c"],
        [20, 40],
        [20, 20],
    ]


@pytest.mark.parametrize("most", [1, 3])
def test_a_slot_stops_at_its_max_recursion(most):
    link = {"slots": slots("link", maxRecursion=most)}
    vehicle = vehicle_from_parts({"car": main_part(**link), **family(link=link)})
    assert (vehicle.parts, vehicle.warnings, vehicle.ignored) == (("car", *["link"] * most), (), ())


def test_slots2_is_not_read_beside_slots():
    car = main_part(slots=slots("old"), slots2=[["new", ["new"], [], "new", ""]])
    vehicle = vehicle_from_parts({"car": car, **family(old={}, new={})})
    assert vehicle.parts == ("car", "old")
    assert "only slots is read" in vehicle.warnings[0]


def test_a_camera_is_placed_like_a_node_and_written_back(make_files):
    shifts = {"nodeOffset": {"x": 0.25, "y": 0, "z": 0.5}, "nodeMove": {"x": 1, "y": 2, "z": 0}}
    cameras = [["type", "x", "y", "z", "id1:"], ["dash", -0.5, 0, 1, "a"]]
    parts = {"car": main_part(slots=slots("cab", **shifts)), **family(cab={"camerasInternal": cameras})}
    folder = make_files({"car.jbeam": parts})
    vehicle = load_vehicle(folder / "car.jbeam")
    assert list(positions(vehicle)["camera_dash"]) == [0.25, 2, 1.5]
    again = rewritten(vehicle, folder, [Change("nodes", 4, "posZ", 2.0)])
    assert again.nodes[4].origin.cells[1:4] == [-0.5, 0, 1.5]


def test_a_section_given_twice_is_reported_with_both_lines(make_files):
    header = str(NODES).replace("'", '"')
    text = f"""{{"car": {{"slotType": "main", "slotType": "main",
        "nodes": [{header}, ["a", 0, 0, 0]],

        "nodes": [{header}, ["b", 0, 0, 0]]}},
        "unused": {{"slotType": "x", "beams": [], "beams": []}}}}"""
    vehicle = load_vehicle(make_files({"car.jbeam": text}))
    assert column(vehicle.nodes, "id") == ["b"]
    (warning,) = vehicle.warnings
    assert '"nodes" is given twice in "car", on lines 2 and 4' in warning


def test_so_is_a_part_given_twice_in_a_file(make_files):
    vehicle = load_vehicle(make_files({"car.jbeam": '"car": {"slotType": "x"}\n"car": {"slotType": "main"}'}))
    (warning,) = vehicle.warnings
    assert '"car" is given on lines 1 and 2' in warning


def test_a_missing_part_is_named_when_it_leaves_no_nodes():
    with pytest.raises(InputError, match=r"no nodes(.|\n)*Missing parts: frame"):
        assemble(vehicle_from_parts({"car": {"slotType": "main", "slots": slots("frame")}}))
