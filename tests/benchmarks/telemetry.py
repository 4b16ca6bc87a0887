"""Loading a long log against a bare pandas.read_csv: python tests/benchmarks/telemetry.py [MINUTES]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fitting.telemetry import read

RATE, CHANNELS = 1000, 20


def write_log(path, minutes):
    """Synthetic noise, with one second's readings repeated so that writing stays quick."""
    readings = np.random.default_rng(0).normal(0, 100, (RATE, CHANNELS))
    rows = [",".join(f"{value:.3f}" for value in row) for row in readings]
    with path.open("w") as file:
        file.write("Time [s]," + ",".join(f"Travel {n} [mm]" for n in range(CHANNELS)) + "\n")
        for second in range(round(60 * minutes)):
            file.writelines(f"{second + n / RATE:.3f},{row}\n" for n, row in enumerate(rows))


def load_and_use(path):
    log = read(path)
    for channel in range(CHANNELS):
        log.series(f"Travel {channel}", "length")


def cpu_seconds(job, path):
    start = time.process_time()
    job(path)
    return time.process_time() - start


def main(minutes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        write_log(path, minutes)
        print(f"{minutes:g} min at {RATE} Hz, {CHANNELS} channels, {path.stat().st_size / 1e6:.0f} MB")
        jobs = {"pandas.read_csv": pd.read_csv, "read": read, "read, every channel in SI": load_and_use}
        # Taking turns spreads any other load on the machine over all three.
        rounds = [{name: cpu_seconds(job, path) for name, job in jobs.items()} for _ in range(3)]
    seconds = {name: min(each[name] for each in rounds) for name in jobs}
    for name, taken in seconds.items():
        print(f"{name:28}{taken:6.2f} s of CPU  {taken / seconds['pandas.read_csv']:.2f}x")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 60)
