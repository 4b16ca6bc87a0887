"""A synthetic game folder whose only stock car is the demo car, and an add-on for it."""

import json
import zipfile
from pathlib import Path

DEMO_CAR = Path(__file__).parents[2] / "datasets/demo-car/car"
STRUT = """{"sport_strut_F": {
    "slotType": "clubman_coilover_F",
    "beams": [
        ["id1:", "id2:"],
        {"beamType": "|NORMAL", "beamSpring": 30000, "beamDamp": 0},
        ["fh1l", "fsl"],
        ["fh1r", "fsr"],
        {"beamType": "|BOUNDED", "beamSpring": 0, "beamDamp": 1234},
        ["fh1l", "fsl", {"name": "shock_FL"}],
        ["fh1r", "fsr", {"name": "shock_FR"}],
        {"beamType": "|NORMAL"},
    ],
}}"""
CONFIG = json.dumps({"format": 2, "model": "clubman", "parts": {"clubman_coilover_F": "sport_strut_F"}})
ADD_ON = {"vehicles/clubman/sport_strut.jbeam": STRUT, "vehicles/clubman/sport.pc": CONFIG}


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_game(folder):
    """As in the game, the wheels are common parts."""
    own = {f"vehicles/clubman/{file.name}": file.read_bytes() for file in sorted(DEMO_CAR.iterdir())}
    wheels = {"vehicles/common/wheels/clubman.jbeam": own.pop("vehicles/clubman/clubman_wheels.jbeam")}
    write_zip(folder / "content/vehicles/clubman.zip", own | {"vehicles/clubman/body.dae": "a mesh"})
    write_zip(folder / "content/vehicles/common.zip", wheels)
    return folder
