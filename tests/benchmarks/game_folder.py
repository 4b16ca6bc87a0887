"""An add-on over a small and a large game folder: python tests/benchmarks/game_folder.py [PARTS]

The large one adds synthetic parts, textures and 1 GB of meshes. The add-on's wheels are the last parts that
the search reaches, so that every .jbeam file is read.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from made_up_game import ADD_ON, write_game, write_zip

TEXTURES, MESHES, MESH_BYTES = 40_000, 16, 64 << 20
LOAD = """
import json, resource, sys, time
from jaxbeam.jbeam import load_vehicle, write_back
start = time.process_time()
vehicle = load_vehicle(sys.argv[1], "sport.pc", game=sys.argv[2])
seconds = time.process_time() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([len(vehicle.nodes), seconds, peak]))
"""


def part_body(random):
    """60 nodes and 200 beams in 16 kB, with modifiers, inline keys and comments."""
    nodes = (
        f'["n{n}", {x:.3f}, {y:.3f}, {z:.3f}],' for n, (x, y, z) in enumerate(random.normal(size=(60, 3)))
    )
    beams = (
        f'// brace\n{{"beamSpring":{a}01000, "beamDamp":{b}}},\n["n{a}", "n{b}", {{"breakGroup":"g{a}"}}],'
        if n % 2
        else f'["n{a}", "n{b}"],'
        for n, (a, b) in enumerate(random.integers(60, size=(200, 2)))
    )
    rows = ['"nodes":[["id", "posX", "posY", "posZ"],', *nodes, '],"beams":[["id1:", "id2:"],', *beams, "]"]
    return "\n        ".join(rows)


def add_unrelated(path, parts):
    random = np.random.default_rng(0)
    bodies = [part_body(random) for _ in range(50)]
    mesh = os.urandom(MESH_BYTES)
    with zipfile.ZipFile(path, "a") as archive:
        for n in range(parts):
            text = f'{{"part_{n}": {{"slotType": "slot_{n}",\n{bodies[n % len(bodies)]}}}}}'
            archive.writestr(f"vehicles/common/parts/{n}.jbeam", text, zipfile.ZIP_DEFLATED, 1)
        for n in range(TEXTURES):
            archive.writestr(f"vehicles/common/textures/{n}.dds", mesh[n : n + 200])
        for n in range(MESHES):
            archive.writestr(f"vehicles/common/meshes/{n}.dae", mesh)
        return sum(entry.file_size for entry in archive.infolist() if entry.filename.endswith(".jbeam"))


def main(parts):
    with tempfile.TemporaryDirectory() as scratch:
        mod = write_zip(Path(scratch, "strut.zip"), ADD_ON)
        small, large = (write_game(Path(scratch, name)) for name in ("small", "large"))
        common = large / "content/vehicles/common.zip"
        text = add_unrelated(common, parts)
        print(
            f"{parts:,} unrelated parts, {text / 1e6:.0f} MB of text, in {common.stat().st_size / 1e9:.1f} GB"
        )
        taken = []
        for game in (small, large):
            output = subprocess.check_output([sys.executable, "-c", LOAD, mod, game])
            nodes, seconds, peak = json.loads(output)
            taken.append(seconds)
            print(f"{game.name:6}{nodes} nodes {seconds:6.2f} s of CPU {peak / 1e6:6.0f} MB at most")
        print(f"{taken[1] - taken[0]:.2f} s more, {taken[1] / taken[0]:.0f} times as long")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
