"""Small JBeam parts for the loader's tests."""

import zipfile

import numpy as np

from jaxbeam.jbeam.loading import vehicle_from_parts

NODES = ["id", "posX", "posY", "posZ"]
BEAMS = ["id1:", "id2:"]
SLOTS = ["type", "default", "description"]
VARIABLES = ["name", "type", "unit", "category", "default", "min", "max", "title", "description"]
WHEELS = ["name", "hubGroup", "group", "node1:", "node2:", "nodeS", "nodeArm:", "wheelDir"]
CORNERS = [NODES, ["a", 0, 0, 0], ["b", 1, 0, 0], ["c", 1, 1, 0], ["d", 0, 1, 0.5]]


def main_part(**sections):
    return {"slotType": "main", "nodes": CORNERS, **sections}


def load(**sections):
    return vehicle_from_parts({"car": main_part(**sections)})


def declared(**defaults):
    return [VARIABLES, *([f"${name}", "range", "", "", x, -1e6, 1e6, "", ""] for name, x in defaults.items())]


def wheel_table(**keys):
    keys = {"numRays": 8, "radius": 0.3, "hubRadius": 0.2, "tireWidth": 0.2, "pressurePSI": 30, **keys}
    return [WHEELS, keys, ["W", "rim", "tyre", "a", "b", 9999, "c", 1]]


def column(rows, key):
    return [row.values.get(key) for row in rows]


def positions(vehicle):
    return {n.values["id"]: np.array([n.values[f"pos{axis}"] for axis in "XYZ"]) for n in vehicle.nodes}


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path
