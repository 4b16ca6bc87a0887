"""Small design studies whose optima are known in closed form."""

import json

import numpy as np

import fitting

AT_REST = {"gravity": 0, "ground": False, "settle": False}
SPRUNG, UNSPRUNG, SPRING, TYRE = 300.0, 40.0, 22_000.0, 200_000.0


def write_model(folder, nodes, beams, **sections):
    part = {
        "slotType": "main",
        "nodes": [["id", "posX", "posY", "posZ"], *nodes],
        "beams": [["id1:", "id2:"], {"beamDeform": "FLT_MAX"}, *beams],
        **sections,
    }
    path = folder / "model.jbeam"
    path.write_text(json.dumps({"model": part}, indent=1))
    return path


def write_chain(folder, masses, springs, damping):
    """Two masses stacked on the fixed node "base". Only the upper beam is damped."""
    nodes = [
        ["base", 0, 0, 0, {"fixed": True}],
        ["lower", 0, 0, 1, {"nodeWeight": masses[0]}],
        ["upper", 0, 0, 2, {"nodeWeight": masses[1]}],
    ]
    beams = [
        ["base", "lower", {"name": "tyre", "beamSpring": springs[0], "beamDamp": 0}],
        ["lower", "upper", {"name": "strut", "beamSpring": springs[1], "beamDamp": damping}],
    ]
    return write_model(folder, nodes, beams)


def on_a_road(road, duration, rate, body, *sensors):
    return AT_REST | {
        "name": "road",
        "duration": duration,
        "rate": rate,
        "input": [{"kind": "motion", "nodes": "base", "axis": "z", "signal": road}],
        "sensor": [
            {"name": "body", "kind": "acceleration", "nodes": body, "axis": "z"},
            {"name": "tyre", "kind": "force", "beams": "tyre"},
            *sensors,
        ],
    }


def quarter_car(folder, duration, step=0.0005, seed=0):
    """Both objectives of the linear quarter car: the ends of their front are the two optima."""
    road = {"kind": "road", "class": "B", "speed": 20, "seed": seed}
    run = on_a_road(road, duration, 250, "upper")
    return fitting.Study(
        model={"path": write_chain(folder, (UNSPRUNG, SPRUNG), (TYRE, SPRING), 1500)},
        simulation={"step": step, "smoothing": 0},
        experiments=[run],
        parameters=[{"name": "damping", "beams": "strut", "key": "beamDamp", "bounds": (200, 8000)}],
        objectives=[
            {"experiment": "road", "sensor": "body", "measure": "rms", "relative": True},
            {"experiment": "road", "sensor": "tyre", "measure": "std", "relative": True},
        ],
        optimize={"front": 3},
    )


def tuned_mass_damper(folder, ratio=0.1, mass=100.0, frequency=4.0, tones=17):
    """Least worst-case amplitude over steady sine forces. Returns the study and Den Hartog's values."""
    natural = 2 * np.pi * frequency
    runs = [
        AT_REST
        | {
            "name": f"{tone:.3f} Hz",
            "duration": 5,
            "window": (3.5, 5),
            "rate": 500,
            "input": [
                {
                    "kind": "force",
                    "nodes": "lower",
                    "axis": "z",
                    "signal": {"kind": "sine", "amplitude": 100, "frequency": tone},
                }
            ],
            "sensor": [{"name": "sway", "kind": "position", "nodes": "lower", "axis": "z", "offset": -1}],
        }
        for tone in frequency * np.linspace(0.78, 1.12, tones)
    ]
    study = fitting.Study(
        model={"path": write_chain(folder, (mass, ratio * mass), (mass * natural**2, 8000), 40)},
        simulation={"step": 0.002, "smoothing": 0},
        experiments=runs,
        parameters=[
            {"name": "spring", "beams": "strut", "key": "beamSpring", "bounds": (1000, 20_000)},
            {"name": "damping", "beams": "strut", "key": "beamDamp", "bounds": (20, 500)},
        ],
        objectives=[
            {
                "experiment": [run["name"] for run in runs],
                "sensor": "sway",
                "measure": "peak",
                "over": "worst",
            }
        ],
    )
    return study, {
        "spring": ratio * mass * (natural / (1 + ratio)) ** 2,
        "damping": 2 * ratio * mass * natural * np.sqrt(3 * ratio / (8 * (1 + ratio) ** 3)),
    }
