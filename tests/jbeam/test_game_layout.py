import zipfile
from pathlib import Path

import pytest

from jaxbeam.jbeam.loading import load_vehicle
from jaxbeam.jbeam.write_model import write_back

MAIN = """{"kart": {"slotType": "main", "slots": [["type", "default", "description"], ["seat", "seat", ""]],
"nodes": [["id", "posX", "posY", "posZ"], ["a", 0, 0, 0]]}}"""
SEAT = '{"seat": {"slotType": "seat", "nodes": [["id", "posX", "posY", "posZ"], ["s", 0, 0, 1]]}}'
OWN = ["vehicles/kart/main.jbeam", "vehicles/kart/parts/seat.jbeam"]
WITH_COMMON = ["vehicles/common/seat.jbeam", "vehicles/kart/main.jbeam"]


@pytest.mark.parametrize(
    ("main", "seat", "given", "expected"),
    [
        ("kart/main.jbeam", "kart/parts/seat.jbeam", "kart", OWN),
        ("mod/kart/main.jbeam", "mod/kart/parts/seat.jbeam", "mod", OWN),
        ("mod/vehicles/kart/main.jbeam", "mod/vehicles/common/seat.jbeam", "mod", WITH_COMMON),
        ("mod/v2/vehicles/kart/main.jbeam", "mod/v2/vehicles/common/seat.jbeam", "mod", WITH_COMMON),
        ("vehicles/kart/main.jbeam", "vehicles/common/seat.jbeam", "vehicles", WITH_COMMON),
        (
            "mod/buggy/main.jbeam",
            "mod/common/seat.jbeam",
            "mod",
            ["vehicles/buggy/main.jbeam", WITH_COMMON[0]],
        ),
        ("kart.jbeam", "seat.jbeam", "kart.jbeam", ["vehicles/kart/kart.jbeam"]),
        ("vehicles/kart/main.jbeam", "seat.jbeam", "vehicles/kart/main.jbeam", OWN[:1]),
    ],
)
def test_a_mod_has_its_vehicle_where_the_game_looks(main, seat, given, expected):
    for path, text in ((Path(main), MAIN), (Path(seat), SEAT)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    vehicle = load_vehicle(Path(given))
    write_back(vehicle).as_mod().write_zip("out.zip")
    assert sorted(zipfile.ZipFile("out.zip").namelist()) == sorted(expected)
    assert len(load_vehicle(Path("out.zip")).nodes) == len(vehicle.nodes)
