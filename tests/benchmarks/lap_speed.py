"""Time and memory of `jaxbeam lap` against its log's length, on Linux.

    python tests/benchmarks/lap_speed.py [MINUTES ...]

The logs are synthetic, with twelve channels at 200 Hz. Each figure is of the whole process, from its start
to the written report, with nothing cached.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

FORMATS = (".ld", ".csv")


def write_inputs(folder, lengths):
    from made_up_laps import Car, Logger, drive, miswired, record, save, write_car

    write_car(Car(), folder / "car")
    for minutes in lengths:
        channels = record(drive(Car(), 60 * minutes), miswired(Logger()))
        for suffix in FORMATS:
            save(channels, folder / f"{minutes}min{suffix}")


def measure(folder, log):
    """Wall seconds, CPU seconds and peak MB."""
    line = [sys.executable, "-m", "fitting", "lap", folder / "car", log, "--out", f"{log}-out"]
    start = time.perf_counter()
    process = subprocess.Popen(
        line, stdout=subprocess.DEVNULL, env=os.environ | {"XDG_CACHE_HOME": f"{log}-cache"}
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(lengths):
    print(f"{'Log':12}{'Wall, s':>9}{'Ratio':>7}{'CPU, s':>9}{'Ratio':>7}{'Peak, MB':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak counts its parent's, so the parent stays small.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_inputs, (folder, lengths))
        for suffix in FORMATS:
            first = None
            for log in (folder / f"{minutes}min{suffix}" for minutes in lengths):
                wall, cpu, peak = measure(folder, log)
                first = first or (wall, cpu)
                times = f"{wall:9.1f}{wall / first[0]:7.1f}{cpu:9.1f}{cpu / first[1]:7.1f}"
                print(f"{log.name:12}{times}{peak:10.0f}")


if __name__ == "__main__":
    main([int(minutes) for minutes in sys.argv[1:]] or [3, 30])
