"""A mass between two compressed springs that snaps to and fro chaotically. Synthetic, made with SciPy."""

import numpy as np
from scipy.integrate import solve_ivp

import fitting
from fitting.study.schema import Initial

TRUTH = {"spring": 2000.0, "damper": 2.2}
REACH, PRELOAD, PUSH, PACE, START = 0.5, 1.02, 3.0, 1.6, 0.1  # m, of the rest length, N, Hz, m
NOISE = 1e-3  # m
MODEL = f"""{{"snap": {{
    "slotType": "main",
    "nodes": [
        ["id", "posX", "posY", "posZ"],
        ["left", {-REACH}, 0, 0, {{"fixed": true}}], ["right", {REACH}, 0, 0, {{"fixed": true}}],
        ["base", 0, 0, -1, {{"fixed": true}}], ["mass", 0, 0, 0, {{"nodeWeight": 1}}],
    ],
    "beams": [
        ["id1:", "id2:"],
        {{"name": "spring", "beamSpring": 2000, "beamDamp": 0, "beamPrecompression": {PRELOAD}}},
        ["left", "mass"], ["right", "mass"],
        ["base", "mass", {{"name": "damper", "beamSpring": 0, "beamDamp": 2.2, "beamPrecompression": 1}}],
    ],
}}}}"""


def push(time):
    return PUSH * np.sin(2 * np.pi * PACE * time)


def heights(time):
    def slopes(now, state):
        height, speed = state
        spring = 2 * TRUTH["spring"] * (1 - PRELOAD * REACH / np.hypot(REACH, height)) * height
        return speed, push(now) - spring - TRUTH["damper"] * speed

    return solve_ivp(slopes, (0, time[-1]), [START, 0], "DOP853", time, rtol=1e-10, atol=1e-12).y[0]


def study(folder, seconds=30, off=(2.0, 0.5), seed=0, sensor=None, **fit):
    """`off` is each starting value over its true one."""
    time = np.arange(100 * seconds + 1) / 100
    logged = heights(time) + np.random.default_rng(seed).normal(0, NOISE, len(time))
    table = np.column_stack([time, push(time), logged])
    np.savetxt(folder / "log.csv", table, "%.8g", ",", header="t [s],push [N],z [m]", comments="")
    (folder / "snap.jbeam").write_text(MODEL)
    mass = {"nodes": "mass", "axis": "z"}
    experiment = fitting.Experiment(
        name="snap",
        data=folder / "log.csv",
        gravity=0,
        ground=False,
        initial=[{"position": START, **mass}],
        inputs=[fitting.Input(kind="force", column="push", **mass)],
        sensors=[fitting.Sensor(name="height", kind="position", column="z", **mass, **(sensor or {}))],
    )
    parameters = [
        fitting.Parameter(name=name, beams=name, key=key, start=TRUTH[name] * factor)
        for name, key, factor in zip(TRUTH, ("beamSpring", "beamDamp"), off, strict=True)
    ]
    model = fitting.ModelFile(path=folder / "snap.jbeam")
    tables = {
        "experiments": [experiment],
        "parameters": parameters,
        "simulation": {"step": 0.002},
        "fit": fit,
    }
    return fitting.Study(model=model, **tables)


def coasting_study(folder):
    """The same mass rattles beside a cart of 1 t that slows down. Their common speed is logged."""
    snap, time = study(folder, seconds=20), np.arange(2001) / 100
    speed = (1000 * 10 * np.exp(-50 * time / 1000) + np.gradient(heights(time), time)) / 1001
    table = np.column_stack([time, push(time), speed + np.random.default_rng(0).normal(0, 0.01, len(time))])
    np.savetxt(folder / "log.csv", table, "%.8g", ",", header="t [s],push [N],v [m/s]", comments="")
    cart = '["cart", 0, 0, 1, {"nodeWeight": 1000}], ["base", 0, 0, -1'
    brake = '["base", "cart", {"name": "damper", "beamSpring": 0, "beamDamp": 50}], ["left", "mass"]'
    (folder / "snap.jbeam").write_text(
        MODEL.replace('["base", 0, 0, -1', cart).replace('["left", "mass"]', brake)
    )
    (run,) = snap.experiments
    changes = {
        "initial": [*run.initial, Initial(nodes="cart", axis="z", velocity=10)],
        "sensors": [
            fitting.Sensor(name="speed", kind="velocity", nodes=["cart", "mass"], axis="z", column="v")
        ],
    }
    return fitting.Study(
        model=snap.model,
        simulation=snap.simulation,
        experiments=[run.model_copy(update=changes)],
        parameters=[fitting.Parameter(name="dampers", beams="damper", key="beamDamp", scale=True, start=0.7)],
        fit={"starts": 1},
    )
