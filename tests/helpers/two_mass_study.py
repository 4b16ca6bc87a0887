"""Writes a synthetic study of two masses ringing on springs: the exact solution from SciPy, with noise."""

import json

import numpy as np
import tomli_w
from scipy import linalg

MASSES = (20.0, 10.0)
TRUTH = {"k1": 4000.0, "c1": 3.0, "k2": 1500.0, "c2": 1.5}
_SPEED = 0.3  # m/s, of the outer mass at the start


def _log(seed, duration, rate):
    k1, c1, k2, c2 = TRUTH.values()
    forces = np.array([[-k1 - k2, k2, -c1 - c2, c2], [k2, -k2, c2, -c2]])
    advance = linalg.expm(np.vstack([np.eye(4)[2:], forces / np.array(MASSES)[:, None]]) / rate)
    states = [np.array([0, 0, 0, _SPEED])]
    for _ in range(round(duration * rate)):
        states.append(advance @ states[-1])
    positions = (
        np.array(states)[:, :2] + [1, 2] + 1e-4 * np.random.default_rng(seed).normal(size=(len(states), 2))
    )
    return np.column_stack([np.arange(len(states)) / rate, positions])


def write_study(folder, seed=0, duration=30.0, rate=500, **fit):
    """Every value starts five times too high or too low, as the seed decides. Returns the study's path."""
    factors = 5.0 ** np.random.default_rng(seed).choice([-1, 1], 4)
    start = {
        name: float(value * factor) for (name, value), factor in zip(TRUTH.items(), factors, strict=True)
    }
    nodes = [["id", "posX", "posY", "posZ"], ["wall", 0, 0, 0, {"fixed": True}]]
    nodes += [[f"m{i}", i, 0, 0, {"nodeWeight": MASSES[i - 1]}] for i in (1, 2)]
    beams = [["id1:", "id2:"]] + [
        [inner, f"m{i}", {"name": f"b{i}", "beamSpring": start[f"k{i}"], "beamDamp": start[f"c{i}"]}]
        for i, inner in ((1, "wall"), (2, "m1"))
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rig.jbeam").write_text(
        json.dumps({"rig": {"slotType": "main", "nodes": nodes, "beams": beams}})
    )
    header = "time [s],x1 [m],x2 [m]"
    np.savetxt(folder / "ring.csv", _log(seed, duration, rate), "%.7f", ",", header=header, comments="")
    experiment = {"name": "ring", "data": "ring.csv", "gravity": 0.0, "ground": False, "settle": False}
    experiment["initial"] = [{"nodes": "m2", "axis": "x", "velocity": _SPEED}]
    experiment["sensor"] = [
        {"name": f"x{i}", "kind": "position", "nodes": f"m{i}", "axis": "x", "column": f"x{i} [m]"}
        for i in (1, 2)
    ]
    parameters = [
        {
            "name": name,
            "beams": f"b{name[1]}",
            "key": "beamSpring" if name[0] == "k" else "beamDamp",
            "bounds": [value / 30, value * 30],
        }
        for name, value in start.items()
    ]
    study = {"format": 1, "model": {"path": "rig.jbeam"}, "experiment": [experiment], "parameter": parameters}
    (folder / "study.toml").write_text(tomli_w.dumps(study | {"fit": {"seed": seed, **fit}}))
    return folder / "study.toml"
