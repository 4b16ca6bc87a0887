"""Where a whole car's gradients follow the trend: each against a ±2% central difference, on the demo car."""

from pathlib import Path

import jax
import numpy as np

import fitting
import jaxbeam
from fitting.experiments.problem import Problem
from fitting.messages import Messages

CAR = Path(__file__).resolve().parents[2] / "datasets" / "demo-car" / "car"
SWEEP = {"kind": "sweep", "amplitude": 0.02, "frequency": [1, 12], "duration": 2, "falloff": 1.5, "speed": 20}
ROAD = {"velocity": [0, -20, 0], "terrain": {"signal": {"kind": "road", "class": "B"}}}
POSTS = [{"kind": "post", "wheel": wheel, "signal": SWEEP} for wheel in ("FL", "FR", "RL", "RR")]
CASES = {
    "Shaker": {"rig": "shaker", "input": POSTS},
    "10 cm drop": {"drop": 0.1},
    "Rolling, compliant": ROAD,
    "Rolling, rigid": {**ROAD, "contact": "rigid"},
}
SENSORS = [
    {"name": "travel", "kind": "length", "beams": "shock_FL"},
    {"name": "accelerometer", "kind": "accelerometer", "axis": "z"},
]
DAMPER = {"name": "bump", "beams": "shock_*", "key": "beamDamp", "scale": True}


def errors(keys):
    """For each sensor, the gradient's relative error over the first 0.5 s and over 2 s."""
    experiment = {"name": "run", "duration": 2, "sensor": SENSORS, **keys}
    study = fitting.Study(model={"path": CAR}, experiment=[experiment], parameter=[DAMPER])
    trial = Problem(study, Messages()).trials[0]
    both = jax.jit(lambda x: jax.jvp(lambda y: trial.readings({"bump": y}), (x,), (np.ones(1),)))
    (_, slopes), (low, _), (high, _) = (both(np.array([factor])) for factor in (1.0, 0.98, 1.02))
    for name in ("travel", "accelerometer"):
        trend, slope = np.asarray(high[name] - low[name]) / 0.04, np.asarray(slopes[name])
        yield [np.linalg.norm((slope - trend)[:end]) / np.linalg.norm(trend[:end]) for end in (101, None)]


if __name__ == "__main__":
    jaxbeam.tune_cpu()
    jax.config.update("jax_enable_x64", True)
    print("| Run | Damper travel, 0.5 s / 2 s | Accelerometer, 0.5 s / 2 s |")
    for label, keys in CASES.items():
        cells = [f"{short:.1g} / {long:.1g}" for short, long in errors(keys)]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
