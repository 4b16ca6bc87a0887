import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_game import ADD_ON, CONFIG, DEMO_CAR, STRUT, write_game, write_zip

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Change, limits, load_vehicle, write_back
from jaxbeam.jbeam.files import File
from jaxbeam.jbeam.part_index import PartIndex

STOCK_ZIP, COMMON_ZIP = "content/vehicles/clubman.zip", "content/vehicles/common.zip"
OVERRIDE = STRUT.replace("sport_strut_F", "clubman_coilover_F")


@pytest.fixture
def game(tmp_path):
    return write_game(tmp_path / "game")


@pytest.fixture
def add_on(tmp_path):
    return write_zip(tmp_path / "strut.zip", ADD_ON)


def row_of(vehicle, name):
    return next(number for number, beam in enumerate(vehicle.beams) if beam.values.get("name") == name)


def damping(vehicle, name="shock_FL"):
    return vehicle.beams[row_of(vehicle, name)].values["beamDamp"]


def zipped_again(written):
    written.as_mod().write_zip("out.zip")
    return sorted(zipfile.ZipFile("out.zip").namelist())


@pytest.mark.parametrize("within", ["", "content", "content/vehicles"])
def test_an_add_on_is_laid_over_its_stock_car(game, add_on, within):
    vehicle = load_vehicle(add_on, "sport.pc", game=game / within)
    assert (vehicle.parts[0], len(vehicle.wheels), damping(vehicle)) == ("clubman", 4, 1234)
    assert vehicle.warnings == ()


def test_an_add_on_has_its_only_config_by_default_and_the_stock_ones_by_name(game, add_on):
    assert damping(load_vehicle(add_on, game=game)) == 1234
    assert damping(load_vehicle(add_on, "road", game=game)) == 1500


@pytest.mark.parametrize(
    ("files", "model"),
    [
        ({"Vehicles/Clubman/Strut.JBEAM": STRUT, "Vehicles/Clubman/Sport.PC": CONFIG}, ""),
        ({"strut.jbeam": STRUT, "sport.pc": CONFIG}, ""),
        ({"strut.jbeam": STRUT, "sport.pc": CONFIG}, "sport.pc"),
        ({"strut.jbeam": STRUT, "sport.pc": CONFIG}, "strut.jbeam"),
        (ADD_ON, "vehicles/clubman"),
        (ADD_ON | {"vehicles/van/strut.jbeam": STRUT, "vehicles/van/sport.pc": "{}"}, ""),
        ({"vehicles/common/strut.jbeam": STRUT, "vehicles/clubman/sport.pc": CONFIG}, ""),
        ({"vehicles/common/strut.jbeam": STRUT, "vehicles/clubman/sport.pc": CONFIG}, "vehicles/clubman"),
    ],
)
def test_an_add_on_in_any_layout_comes_back_and_loads_again(game, make_files, files, model):
    vehicle = load_vehicle(make_files(files, "my mod") / model, "sport.pc", game=game)
    written = write_back(vehicle, [Change("beams", row_of(vehicle, "shock_FL"), "beamDamp", 900)])
    written.write_to("out")
    zipped_again(written)
    for path in (Path("out", written.path), "out.zip"):
        assert damping(load_vehicle(path, written.config, game=game)) == 900


def test_common_parts_alone_are_told_their_car(game, tmp_path):
    write_zip(game / "content/vehicles/van.zip", {"vehicles/van/van.jbeam": "{}"})
    mod = write_zip(tmp_path / "struts.zip", {"vehicles/common/strut.jbeam": STRUT})
    Path("sport.pc").write_text(CONFIG)
    with pytest.raises(InputError, match="fit any car"):
        load_vehicle(mod, game=game)
    assert damping(load_vehicle(mod, "sport.pc", game=game)) == 1234
    assert damping(load_vehicle(mod / "vehicles/clubman", game=game)) == 1500
    assert damping(load_vehicle(game / STOCK_ZIP, "sport.pc", mod)) == 1234


@pytest.mark.parametrize("files", [ADD_ON, {"strut.jbeam": STRUT}, {"vehicles/clubman/a.pc": CONFIG}])
def test_an_add_on_alone_asks_for_the_game(tmp_path, files):
    with pytest.raises(InputError, match="--game"):
        load_vehicle(write_zip(tmp_path / "mod.zip", files))


def test_a_part_alone_names_the_slot_that_it_is_for(make_files):
    with pytest.raises(InputError, match=r"slot for clubman_coilover_F\. Load the vehicle's whole folder"):
        load_vehicle(make_files({"strut.jbeam": STRUT}) / "strut.jbeam")


@pytest.mark.parametrize("end", ["b", "of the car"])
def test_a_single_file_loads_from_its_zip_unless_it_hangs_on_a_car(make_files, end):
    nodes = [["id", "posX", "posY", "posZ"], ["a", 0, 0, 0], ["b", 0, 0, 1]]
    part = {"slotType": "rig", "nodes": nodes, "beams": [["id1:", "id2:"], ["a", "b"], ["a", end]]}
    vehicle = load_vehicle(make_files({"rig.jbeam": json.dumps({"rig": part})}) / "rig.jbeam")
    zipped_again(write_back(vehicle, [Change("beams", 0, "beamDamp", 9)]))
    if end == "b":
        assert load_vehicle("out.zip").beams[0].values["beamDamp"] == 9
    else:
        with pytest.raises(InputError, match="--game"):
            load_vehicle("out.zip")


def test_an_add_on_that_is_not_fitted_is_not_taken_for_its_car(game, tmp_path):
    vehicle = load_vehicle(write_zip(tmp_path / "mod.zip", {"vehicles/clubman/a.jbeam": STRUT}), game=game)
    assert damping(vehicle) == 1500
    assert "None of the add-on's parts is fitted" in vehicle.warnings[0]


def test_a_wrong_folder_and_a_car_that_the_game_lacks_are_named(game, add_on, make_files):
    with pytest.raises(InputError, match="content/vehicles"):
        load_vehicle(add_on, game=make_files({"notes.txt": ""}))
    with pytest.raises(InputError, match='no vehicle "van"'):
        load_vehicle(make_files({"vehicles/van/strut.jbeam": STRUT}, "mod"), game=game)


def test_a_file_replaces_by_path_and_a_part_by_name(game, tmp_path):
    files = {
        "vehicles/clubman/CLUBMAN_WING.jbeam": "{}",
        "vehicles/clubman/z.jbeam": OVERRIDE,
        "vehicles/common/Wheels/clubman.jbeam": "{}",
        "vehicles/common/a.jbeam": {"clubman_fueltank": {"slotType": "clubman_fueltank", "mark": 1}},
    }
    files = {name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    vehicle = load_vehicle(write_zip(tmp_path / "mod.zip", files), game=game)
    assert damping(vehicle) == 1234
    assert {"clubman_wing", "clubman_wheels_F"}.isdisjoint(vehicle.parts)
    assert not any("a.jbeam" in file for file in vehicle.source.part_files)  # the car's own folder wins


@pytest.mark.parametrize("is_given", [True, False])
def test_a_stock_car_comes_back_as_its_changes_alone(game, is_given):
    vehicle = load_vehicle(game / STOCK_ZIP, "road", game=game if is_given else None)
    assert [b.values for b in vehicle.beams] == [b.values for b in load_vehicle(DEMO_CAR, "road").beams]
    written = write_back(vehicle, variables={"$spring_F": 22000})
    assert zipped_again(written) == ["vehicles/clubman/road.pc"]
    assert load_vehicle("out.zip", "road", game=game).variables["$spring_F"].value == 22000
    with pytest.raises(InputError, match="game's folder"):
        written.write_zip(game / "mod.zip")


def test_a_changed_common_part_changes_this_car_alone(game, add_on):
    vehicle = load_vehicle(add_on, game=game)
    tread = [n for n, beam in enumerate(vehicle.beams) if beam.wheel and beam.values["beamSpring"] == 12000]
    names = zipped_again(write_back(vehicle, [Change("beams", n, "beamDamp", 77) for n in tread]))
    assert not any(name.startswith("vehicles/common/") for name in names)
    assert load_vehicle("out.zip", game=game).beams[tread[0]].values["beamDamp"] == pytest.approx(77)


def test_the_copy_of_a_stock_file_does_not_bring_back_an_overridden_part(game, tmp_path):
    vehicle = load_vehicle(write_zip(tmp_path / "mod.zip", {"vehicles/clubman/z.jbeam": OVERRIDE}), game=game)
    arm = next(n for n, beam in enumerate(vehicle.beams) if beam.part == "clubman_suspension_F")
    names = zipped_again(write_back(vehicle, [Change("beams", arm, "beamDamp", 99)]))
    assert names == ["vehicles/clubman/clubman_suspension_F.jbeam", "vehicles/clubman/z.jbeam"]
    again = load_vehicle("out.zip", game=game)
    assert (again.beams[arm].values["beamDamp"], damping(again), again.warnings) == (99, 1234, ())


def test_further_sources_may_be_several_or_a_folder_of_zips(game, add_on):
    for common in ([game / STOCK_ZIP, game / COMMON_ZIP], game):
        assert len(load_vehicle(add_on, common=common).wheels) == 4


def test_unrelated_files_are_not_parsed_and_may_be_broken(game, add_on):
    (game / "content/vehicles/van.zip").write_text("half a download")
    write_zip(game / STOCK_ZIP, {"vehicles/clubman/a.jbeam": '{"roof": [}'})
    with zipfile.ZipFile(game / COMMON_ZIP, "a") as archive:
        archive.writestr("vehicles/common/a.jbeam", '{"seat": {"slots": [["x", "clubman_wheels_F"}')
        archive.writestr("vehicles/common/b.jbeam", "its checksum")
    (game / COMMON_ZIP).write_bytes(
        (game / COMMON_ZIP).read_bytes().replace(b"its checksum", b"is now wrong")
    )
    vehicle = load_vehicle(add_on, "sport", game=game)
    assert (len(vehicle.wheels), vehicle.warnings, vehicle.source.losses) == (4, (), ())


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("../a.jbeam", 1, "leads out"), ("a.jbeam", limits.FILE_BYTES + 1, "over the limit")],
)
def test_the_limits_hold_for_the_games_zips(game, add_on, name, size, message):
    write_zip(game / COMMON_ZIP, {name: " " * size})
    with pytest.raises(InputError, match=message):
        load_vehicle(add_on, game=game)


@given(
    st.text('ab_.- :/é"\\', min_size=1, max_size=6),
    st.sampled_from([":", " = ", "", ": // why\n", " /* why */ :\r\n\t"]),
    st.booleans(),
)
def test_the_index_finds_a_part_however_it_is_spelt(name, between, escaped):
    path = Path("part.jbeam")
    path.write_bytes(f"{{{json.dumps(name, ensure_ascii=escaped)}{between}{{}}}}".encode())
    assert list(PartIndex([("it", File(path, 0))]).files_with(name)) == ["it"]
