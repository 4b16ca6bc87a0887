"""A mass that rings on a spring, solved in closed form: a rig that costs nothing, to test all around it."""

import json

import jax.numpy as jnp
import numpy as np

from fitting.experiments.rigs.rig import Rig
from fitting.result import Review
from fitting.solvers.space import Unknown
from jaxbeam.formula import evaluator
from jaxbeam.jbeam.values import value_of

MODEL = """{
"rig": {
    "slotType": "main",
    "variables": [
        ["name", "type", "unit", "category", "default", "min", "max", "title"],
        ["$spring", "range", "N/m", "Suspension", 2000, 500, 9000, "Spring"],
        ["$load", "range", "kg", "Load", 10, 5, 40, "Load"],
    ],
    "nodes": [
        ["id", "posX", "posY", "posZ"],
        {"group": "frame"},
        ["top", 0, 0, 2, {"fixed": true}],
        ["side", 1, 0, 2, {"fixed": true}],
        {"group": "load"},
        ["mass", 0, 0, 1, {"nodeWeight": "$load"}],
    ],
    "beams": [
        ["id1:", "id2:"],
        {"beamSpring": "$spring", "beamDamp": 0},
        ["top", "mass", {"name": "spring"}],
        {"beamType": "|BOUNDED", "beamSpring": 0, "beamDamp": 20}, // the damper
        ["top", "mass", {"name": "shock_main"}],
        ["top", "side", {"name": "shock_idle", "beamDamp": 50}],
    ],
}}
"""
STUDY = """format = 1

[model]
path = "rig.jbeam"

[[experiment]]
name = "ring"
data = "log.csv"
settle = false
{experiment}

[[experiment.sensor]]
name = "height"
kind = "position"
nodes = "mass"
axis = "z"
column = "z [mm]"
{sensor}

[[parameter]]
name = "damping"
beams = "shock_main"
key = "beamDamp"
{parameter}

[fit]
starts = 1
{rest}
"""


def ring(time, damping=30.0, spring=2000.0, mass=10.0, xp=np):
    decay = damping / (2 * mass)
    pace = xp.sqrt(spring / mass - decay**2)
    return 0.05 * xp.exp(-decay * time) * xp.cos(pace * time)


class RingingRig(Rig):
    constants = (Unknown("sag", 0.0, -1.0, 1.0, 0.01, unit="m"),)
    cost = 1e-3

    def __init__(self, setup):
        self.setup, vehicle = setup, setup.vehicle
        self.times = np.arange(np.ceil(setup.duration * setup.rate) + 1) / setup.rate
        wanted = [("beams", 1, "beamDamp"), ("beams", 0, "beamSpring"), ("nodes", 2, "nodeWeight")]
        recipes = [value_of(vehicle, kind, getattr(vehicle, kind)[row], key) for kind, row, key in wanted]
        self.values = evaluator(recipes, setup.start)

    def simulate(self, values, horizon=np.inf):
        height = ring(self.times[:, None], *self.values(values), xp=jnp) + values.get("sag", 0.0)
        return dict.fromkeys((sensor.name for sensor in self.setup.experiment.sensors), height)

    def derived(self, values):
        damping, spring, mass = self.values(values)
        return {"damping_ratio": (damping / (2 * jnp.sqrt(spring * mass)), "")}

    def review(self, values):
        return Review(reasons={"idle": "that damper never moves"})


def write_log(path, time=None, height=None, noise=1e-4, **columns):
    """Synthetic: the closed form with seeded noise, in mm."""
    time = np.arange(401) / 200 if time is None else time
    height = (ring(time) if height is None else height) + np.random.default_rng(0).normal(0, noise, len(time))
    table = np.column_stack([time, 1000 * height, *columns.values()])
    np.savetxt(path, table, "%.9g", ",", header=",".join(["t [s]", "z [mm]", *columns]), comments="")


def write_study(folder, experiment="", sensor="", parameter="", rest=""):
    (folder / "rig.jbeam").write_text(MODEL)
    if not (folder / "log.csv").exists():
        write_log(folder / "log.csv")
    path = folder / "study.toml"
    path.write_text(STUDY.format(experiment=experiment, sensor=sensor, parameter=parameter, rest=rest))
    return path


def table(heading, **keys):
    return "\n".join([f"[[{heading}]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), ""])
