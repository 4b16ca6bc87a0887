"""A study that fits the Charger's eight damper values to a four-post sweep.

    python tests/benchmarks/speed_charger_study.py FOLDER [SECONDS]

The log is synthetic. No other solver can run this car, so it is jaxbeam's own run of the mod as shipped,
plus noise: it measures the speed of a fit, not how true the model is.
"""

import sys
from pathlib import Path

import numpy as np
import tomli_w
from speed_timing import Skipped

import fitting
import jaxbeam

CHARGER = Path(__file__).resolve().parents[3] / "shared" / "vehicles" / "automation-charger"
RATE = 200  # Hz
NOISE = 0.02  # of each channel's standard deviation
DAMPERS = {"FL": ["fh1l", "fs1l"], "FR": ["fh1r", "fs1r"], "RL": ["rh3l", "rs1l"], "RR": ["rh3r", "rs1r"]}
IS_DAMPER = {"beamType": "BOUNDED", "beamDampVelocitySplit": 0.15}
AXLES = {"front": "F", "rear": "R"}
# Each setting's key, its value in the mod (the same on both axles), and its start as a multiple of that.
SETTINGS = {
    "bump": ("beamDamp", 4608.0, {"front": 2.0, "rear": 0.5}),
    "rebound": ("beamDampRebound", 4608.0, {"front": 0.5, "rear": 2.0}),
    "fast bump": ("beamDampFast", 1536.0, {"front": 0.5, "rear": 2.0}),
    "fast rebound": ("beamDampReboundFast", 2304.0, {"front": 2.0, "rear": 0.5}),
}
TRUTH = {f"{axle} {name}": value for axle in AXLES for name, (_, value, _) in SETTINGS.items()}


def require_charger():
    if not CHARGER.is_dir():
        raise Skipped("the Charger is a third-party mod, and it is not in ../shared/vehicles.")


def _parameters():
    return [
        {
            "name": f"{axle} {name}",
            "beams": {"part": f"Camso_coilover_{letter}_*", **IS_DAMPER},
            "key": key,
            "start": value * factors[axle],
            "bounds": [200, 20000],
        }
        for axle, letter in AXLES.items()
        for name, (key, value, factors) in SETTINGS.items()
    ]


def _posts(seconds):
    """A sweep whose peak speed, 0.38 m/s, is well past the dampers' split. The rear follows the front."""
    sweep = {"kind": "sweep", "amplitude": 0.02, "frequency": [1, 15], "duration": seconds, "falloff": 3}
    return [
        {"kind": "post", "wheel": wheel, "signal": sweep | {"delay": 0.05 * wheel.startswith("R")}}
        for wheel in DAMPERS
    ]


def _sensors():
    travels = [
        {"name": f"travel {wheel}", "kind": "length", "beams": {"between": ends, **IS_DAMPER}}
        for wheel, ends in DAMPERS.items()
    ]
    body = [
        {"name": f"body {axle}", "kind": "acceleration", "nodes": f"{axle[0]}s1?", "axis": "z"}
        for axle in AXLES
    ]
    return travels + body


def write_study(folder, seconds=2.0, seed=1):
    """Writes study.toml, sweep.csv and truth.toml into the folder, and returns the study's path."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    model, sensors = {"path": str(CHARGER)}, _sensors()
    sweep = {"name": "sweep", "rig": "shaker", "input": _posts(seconds), "sensor": sensors}
    unmeasured = fitting.Study(model=model, experiment=[sweep | {"duration": seconds, "rate": RATE}])
    traces = fitting.simulate(unmeasured).experiments["sweep"].traces

    random, columns = np.random.default_rng(seed), {"time [s]": traces[sensors[0]["name"]].time}
    for sensor in sensors:
        trace = traces[sensor["name"]]
        sensor |= {"column": f"{sensor['name']} [{trace.unit}]", "noise": float(NOISE * trace.after.std())}
        columns[sensor["column"]] = random.normal(trace.after, sensor["noise"])
    rows = np.column_stack(list(columns.values()))
    np.savetxt(folder / "sweep.csv", rows, "%.9g", ",", header=",".join(columns), comments="")

    study = {"model": model, "experiment": [sweep | {"data": "sweep.csv"}], "parameter": _parameters()}
    (folder / "truth.toml").write_text(tomli_w.dumps(TRUTH))
    (folder / "study.toml").write_text(tomli_w.dumps({"format": 1} | study))
    return folder / "study.toml"


if __name__ == "__main__":
    jaxbeam.tune_cpu()
    print(write_study(sys.argv[1], *map(float, sys.argv[2:])))
