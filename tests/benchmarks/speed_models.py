"""The speed benchmark's made-up models, written as JBeam text and loaded like any other."""

import json
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from speed_timing import check_same

import jaxbeam

MASS, SPRING, DAMP = 1.0, 2e5, 20.0  # kg, N/m, N·s/m


@dataclass(frozen=True)
class Lattice:
    """A grid of nodes, each tied to its edge and face-diagonal neighbours by plain beams."""

    shape: tuple[int, int, int]
    spacing: float = 0.2  # m

    @property
    def cells(self):
        return np.indices(self.shape).reshape(3, -1).T

    @property
    def position(self):
        return self.spacing * (self.cells - self.cells.mean(axis=0))

    @property
    def beams(self):
        cells, pairs = self.cells, []
        for offset in product((-1, 0, 1), repeat=3):
            if offset > (0, 0, 0) and 0 in offset:
                inside = ((cells + offset >= 0) & (cells + offset < self.shape)).all(axis=1)
                others = np.ravel_multi_index((cells[inside] + offset).T, self.shape)
                pairs += zip(np.flatnonzero(inside).tolist(), others.tolist(), strict=True)
        return np.array(sorted(pairs))

    @property
    def wobble(self):
        """Starting velocities, m/s, that bend and stretch it and have no mean."""
        return np.sin(2 * self.position[:, [1, 2, 0]]) + 0.5 * np.sin(self.position)

    @property
    def top_triangles(self):
        top = np.arange(len(self.cells)).reshape(self.shape)[:, :, -1]
        a, b, c, d = (corner.ravel() for corner in (top[:-1, :-1], top[1:, :-1], top[1:, 1:], top[:-1, 1:]))
        return np.concatenate([np.column_stack([a, b, c]), np.column_stack([a, c, d])])

    def write(self, path, *, skin=False, **node_keys):
        def rows(links):
            return [[f"n{node}" for node in link] for link in links]

        nodes = [[f"n{number}", *place] for number, place in enumerate(self.position.tolist())]
        law = {"beamSpring": SPRING, "beamDamp": DAMP, "beamDeform": "FLT_MAX", "beamStrength": "FLT_MAX"}
        part = {
            "slotType": "main",
            "nodes": [["id", "posX", "posY", "posZ"], {"nodeWeight": MASS, **node_keys}, *nodes],
            "beams": [["id1:", "id2:"], law, *rows(self.beams)],
        }
        if skin:
            part["triangles"] = [["id1:", "id2:", "id3:"], {"dragCoef": 0}, *rows(self.top_triangles)]
        path.write_text(json.dumps({path.stem: part}))
        return path

    def load(self):
        """In free fall, in float32."""
        with tempfile.TemporaryDirectory() as folder:
            path = self.write(Path(folder, "lattice.jbeam"))
            return jaxbeam.load(path, settings=jaxbeam.Settings(ground=None), dtype="float32")


STANDARD = Lattice((15, 8, 5))  # 600 nodes, 4,281 beams
TENFOLD = Lattice((145, 8, 5))  # 42,891 beams


def spring_factors(lanes):
    return np.linspace(1, 1.2, lanes, dtype=np.float32)


def check_velocities(ours, theirs):
    """The fall that all nodes share is left out, since it would hide a difference in the beams."""
    ours, theirs = (np.asarray(velocity) - np.mean(velocity, axis=0) for velocity in (ours, theirs))
    check_same("final velocities", ours, theirs, 0.01)


def check_gradients(ours, theirs):
    for name, one, other in zip(("spring", "damping"), ours, theirs, strict=True):
        check_same(f"gradients by each beam's {name}", np.reshape(one, np.shape(other)), other, 0.01)


def sheet_on_floor(side):
    """A square sheet of `side` by `side` nodes just above a fixed, wider one with as many."""
    with tempfile.TemporaryDirectory() as folder:
        floor = Lattice((side, side, 1), 0.25).write(Path(folder, "floor.jbeam"), skin=True, fixed=True)
        sheet = Lattice((side, side, 1)).write(Path(folder, "sheet.jbeam"), skin=True, selfCollision=True)
        objects = {"sheet": (sheet, (0.0, 0.0, 0.03))}
        return jaxbeam.load(floor, objects=objects, settings=jaxbeam.Settings(ground=None))
