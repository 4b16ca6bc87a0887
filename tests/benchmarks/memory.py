"""Estimated over measured peak memory, on Linux: python tests/benchmarks/memory.py [CASE SECONDS]"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "helpers"))

from small_cars import quarter_cars, sensor, write_log

import fitting
from fitting.experiments import memory

SECONDS = {"simulate": (2000, 8000), "shake": (1000, 4000), "fit": (250, 1000), "optimize": (15, 60)}


def run(case, seconds, folder):
    height = sensor("position", nodes="body", axis="z")
    experiment = {"name": "run", "duration": seconds, "settle": False, "sensor": [height]}
    study = {"model": {"path": quarter_cars(folder)}, "experiments": [experiment]}
    free = [{"name": key, "beams": "strut", "key": key} for key in ("beamDamp", "beamSpring")]
    if case == "shake":
        sine = {"kind": "sine", "amplitude": 0.01, "frequency": 2}
        experiment["input"] = [{"kind": "post", "nodes": "foot", "signal": sine}]
    if case == "fit":
        time = np.arange(1000 * seconds) / 1000
        noise = np.random.default_rng(0).normal(0.85, 0.01, len(time))
        experiment["data"] = write_log(folder / "synthetic.csv", time=("s", time), z=("m", noise))
        height["column"] = "z"
        study |= {"parameters": free, "fit": {"starts": 1, "shooting_window": "off"}}
        fitting.fit(fitting.Study(**study), out=folder / "out", on_progress=stop)
    elif case == "optimize":
        peak = {"experiment": "run", "sensor": "position", "measure": "peak"}
        study |= {"parameters": free, "objectives": [peak], "fit": {"starts": 64}}
        fitting.optimize(fitting.Study(**study), out=folder / "out", iterations=1)
    else:
        fitting.simulate(fitting.Study(**study), out=folder / "out", vtk=True)


def stop(_):
    raise KeyboardInterrupt


def compare(case, seconds):
    estimates, needs = [], memory.memory_needs
    memory.memory_needs = lambda *given: estimates.append(needs(*given)) or estimates[-1]
    with tempfile.TemporaryDirectory() as folder:
        run(case, seconds, Path(folder))
    estimate = sum(size for size, _ in estimates[-1])
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{case}, {seconds} s: {estimate / 1e6:.0f} MB over {peak / 1e6:.0f} MB = {estimate / peak:.2f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        compare(sys.argv[1], int(sys.argv[2]))
    else:
        for case, lengths in SECONDS.items():
            for seconds in lengths:
                subprocess.run([sys.executable, __file__, case, str(seconds)], check=True)
