"""Models small enough to solve by hand, and short ways to put them on a rig."""

import json
from itertools import combinations

import jax
import numpy as np

import fitting
from fitting.experiments.problem import Problem
from fitting.messages import Messages

GRAVITY = 9.81
NODES, BEAMS = ["id", "posX", "posY", "posZ"], ["id1:", "id2:"]
BODY, WHEEL, FOOT = 300.0, 40.0, 1.0  # kg
SPRING, DAMPER, TYRE = 22000.0, 1500.0, 200000.0
ELASTIC = {"beamDeform": "FLT_MAX"}


def write_model(path, **sections):
    path.write_text(json.dumps({path.stem: {"slotType": "main", **sections}}, indent=1))
    return path


def write_log(path, **columns):
    header = ",".join(f"{name} [{unit}]" for name, (unit, _) in columns.items())
    rows = np.column_stack([values for _, values in columns.values()])
    np.savetxt(path, rows, delimiter=",", header=header, comments="")
    return path


def quarter_cars(folder, spring=SPRING, damper=DAMPER, **places):
    """A body over a wheel over a foot at each y, placed above the ground. They face -Y."""
    nodes, beams = [NODES], [BEAMS, ELASTIC]
    for end, y in (places or {"": 0}).items():
        for name, z, mass in (("foot", 0.2, FOOT), ("wheel", 0.5, WHEEL), ("body", 1.2, BODY)):
            nodes.append([name + end, 0, y, z, {"nodeWeight": mass}])
        beams += [
            [f"foot{end}", f"wheel{end}", {"beamSpring": TYRE, "beamDamp": 0}],
            [f"wheel{end}", f"body{end}", {"name": f"strut{end}", "beamSpring": spring, "beamDamp": damper}],
        ]
    return write_model(folder / "quarter.jbeam", nodes=nodes, beams=beams)


def rigid(names):
    return [BEAMS, {"beamSpring": 4e6, "beamDamp": 1000, **ELASTIC}, *map(list, combinations(names, 2))]


def sensor(kind, name=None, **keys):
    return {"name": name or kind, "kind": kind, **keys}


def study(model, parameters=(), objects=(), **experiment):
    experiments = [{"name": "run", **experiment}]
    return fitting.Study(model={"path": model}, experiment=experiments, parameter=parameters, object=objects)


def on_rig(plan):
    return Problem(plan, Messages()).trials[0]


def recorded(plan, values=None):
    """The times and each sensor's signal, with no review, so that less is compiled."""
    trial = on_rig(plan)
    signals = jax.jit(trial.readings)(values or {})
    return trial.times(trial.experiment.sensors[0]), {k: np.asarray(x)[:, 0] for k, x in signals.items()}
