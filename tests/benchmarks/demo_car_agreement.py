"""The whole-car step against the demo car's own NumPy integrator, with no noise and exact post motion."""

import runpy
import tempfile
import tomllib
from pathlib import Path

import jax
import numpy as np

import fitting
import jaxbeam
from fitting.experiments.loading import load_study
from fitting.experiments.problem import Problem
from fitting.messages import Messages

CASE = Path(__file__).resolve().parents[2] / "datasets" / "demo-car"
TRUTH = tomllib.loads((CASE / "truth.toml").read_text())


def simulated(log, smoothing):
    """The pose at rest, and (samples, sensors) for the demo study with the posts in `log`."""
    study = load_study(CASE / "study.toml")
    sweep = study.experiments[0]
    sensors = [one.model_copy(update={"column": None, "offset": 0, "noise": None}) for one in sweep.sensors]
    changes = {
        "experiments": [sweep.model_copy(update={"data": log, "sensors": sensors})],
        "simulation": fitting.Simulation(smoothing=smoothing),
    }
    trial = Problem(study.model_copy(update=changes), Messages()).trials[0]
    signals = np.column_stack([trace.after for trace in trial.record(TRUTH).values()])
    return np.asarray(trial.rig.start.rest.state.position)[..., 0], signals


def main():
    jaxbeam.tune_cpu()
    jax.config.update("jax_enable_x64", True)
    script = runpy.run_path(str(CASE / "make_data.py"))
    car = script["Car"](TRUTH)
    times = script["STEP"] * np.arange(round(script["DURATION"] / script["STEP"]) + 1)
    header = ",".join(["Time [s]", *(f"Post {wheel} [mm]" for wheel in script["WHEELS"])])
    rows = np.column_stack([times, 1000 * script["post_heights"](times[:, None])])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "posts.csv"
        np.savetxt(log, rows, delimiter=",", header=header, comments="")
        sharp, smooth = simulated(log, 0.0), simulated(log, 1.0)
    print("RMS difference over each signal's deviation, for the worst wheel")
    for label, start, ours in (
        ("sharp laws, the same pose at rest", *sharp),
        ("default smoothing, the same pose at rest", *smooth),
        ("default smoothing, each settled by itself", script["settled"](car), smooth[1]),
    ):
        reference = script["four_post_run"](car, start)[:, 5:]
        difference = ours[:: round(1 / (script["RATE"] * script["STEP"]))] - reference
        share = np.sqrt(np.mean(difference**2, axis=0)) / reference.std(axis=0)
        travel, load, felt = share[:4].max(), share[4:8].max(), share[8]
        print(f"{label}: travel {travel:.0e}, load {load:.0e}, accelerometer {felt:.0e}", flush=True)


if __name__ == "__main__":
    main()
