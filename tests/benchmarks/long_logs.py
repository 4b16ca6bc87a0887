"""A fit's time and memory against its log's length: python tests/benchmarks/long_logs.py [SECONDS ...]

The log is synthetic: two masses on springs, pushed at random, solved by SciPy and logged at 100 Hz. Each fit
has a process of its own. Times include compiling, which doesn't grow with the length.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
from scipy import signal

import fitting
import jaxbeam

CASE = Path(__file__).resolve().parents[2] / "datasets/two-mass"
TRUTH = tomllib.loads((CASE / "truth.toml").read_text())
WAYS = {"one piece": "off", "windows": 0.5}


def write_log(path, seconds):
    generator, clock = np.random.default_rng(0), np.arange(round(1000 * seconds) + 1) / 1000
    push = 20 * signal.sosfilt(signal.butter(4, 6, fs=1000, output="sos"), generator.normal(size=len(clock)))
    k1, k2, c1, c2 = TRUTH.values()
    forces = np.array([[-k1 - k2, k2, -c1 - c2, c2], [k2, -k2, c2, -c2]]) / [[2], [1]]
    rig = np.vstack([np.eye(4)[2:], forces]), np.eye(4)[:, 3:], np.eye(4)[:2], np.zeros((2, 1))
    travel = 1000 * signal.lsim(rig, push, clock, X0=[0, -0.02, 0, 0])[1]
    table = np.column_stack([clock, travel + generator.normal(0, 0.1, travel.shape), push])[::10]
    np.savetxt(path, table, "%.4f", ",", header="Time [s],Upper [mm],Lower [mm],Push [N]", comments="")


def fit_once(log, window):
    """CPU seconds, peak MB and the worst relative error."""
    jaxbeam.tune_cpu()
    table = tomllib.loads((CASE / "study.toml").read_text())
    table["model"]["path"] = CASE / table["model"]["path"]
    table["experiment"][0] |= {
        "data": log,
        "input": [{"kind": "force", "nodes": "lower", "axis": "z", "column": "Push"}],
    }
    for parameter, factor in zip(table["parameter"], (1.2, 0.8, 2, 0.5), strict=True):
        parameter["start"] = factor * TRUTH[parameter["name"]]
    study = fitting.Study(**table, fit={"shooting_window": window, "starts": 1})
    start = time.process_time()
    values = fitting.fit(study).values
    seconds = time.process_time() - start
    error = max(abs(values[name] / true - 1) for name, true in TRUTH.items())
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, error


def main(lengths):
    print(f"{'Way':10}{'Log, s':>8}{'CPU, s':>9}{'Ratio':>7}{'Peak, MB':>10}{'Worst error':>13}")
    with tempfile.TemporaryDirectory() as folder:
        logs = {seconds: Path(folder) / f"{seconds:g}.csv" for seconds in lengths}
        for seconds, log in logs.items():
            write_log(log, seconds)
        for way, window in WAYS.items():
            before = None
            for seconds, log in logs.items():
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    taken, peak, error = pool.apply(fit_once, (log, window))
                ratio, before = f"{taken / before:.1f}" if before else "", taken
                print(f"{way:10}{seconds:8g}{taken:9.1f}{ratio:>7}{peak:10.0f}{error:13.2%}", flush=True)


if __name__ == "__main__":
    main([float(seconds) for seconds in sys.argv[1:]] or [30, 300, 3000])
