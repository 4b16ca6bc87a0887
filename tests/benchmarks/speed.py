"""Times jaxbeam and its peers in turn, and prints each ratio beside its target.

    python tests/benchmarks/speed.py [ROW ...] [--quick]

The peers come with the `bench` extra. Run it on an idle machine. The exit status is 1 if a row failed or the
two sides disagreed; a missed target is only printed.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from importlib import import_module, metadata
from pathlib import Path

from speed_timing import Bench, Skipped, cores, peak_memory

# Each row's module, function and title.
ROWS = {
    "lattice": ("speed_lattice", "one_rollout", "CPU, lattice, one rollout, against Warp"),
    "lanes": ("speed_lattice", "many_lanes", "CPU, lattice, 16 lanes, against Warp"),
    "charger": ("speed_car", "real_time", "CPU, the Charger with every term, float64"),
    "charger-fit": ("speed_fits", "charger_fit", "The Charger's eight dampers, against finite differences"),
    "two-mass": ("speed_fits", "two_mass", "Two-mass rig, four values, whole process, against MuJoCo"),
    "compile": ("speed_car", "compile_time", "Compile time of a Jacobian"),
    "cache": ("speed_fits", "second_run", "A second run of a command"),
    "scaling": ("speed_lattice", "ten_times", "Ten times the beams, or the steps"),
    "memory": ("speed_car", "long_gradient", "Memory of a gradient over a long run of the Charger"),
    "collision": ("speed_collision", "more_nodes", "Time per step with collision, by number of nodes"),
    "gpu": ("speed_lattice", "on_gpu", "GPU, lattice, 1 and 1,024 lanes"),
}


def describe_machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    print(f"{cpu}, {cores()} cores, {memory:.0f} GB, {platform.system()}, load {os.getloadavg()[0]:.1f}")
    installed = {one.name: one.version for one in metadata.distributions()}
    versions = [f"{name} {installed.get(name, 'absent')}" for name in ("jax", "warp-lang", "mujoco", "scipy")]
    print(f"Python {platform.python_version()}, {', '.join(versions)}")
    print("Times are the best of the runs. Cores are CPU time over wall time.")


def run_here(row, quick):
    import jaxbeam

    jaxbeam.tune_cpu()
    module, function, _ = ROWS[row]
    began = time.perf_counter()
    try:
        getattr(import_module(module), function)(Bench(quick))
    except Skipped as reason:
        print(f"  SKIPPED, not measured: {reason}")
    else:
        print(f"  The row took {time.perf_counter() - began:.0f} s and peaked at {peak_memory():.2f} GB.")


def run_apart(row, quick):
    """In a process of its own, so that precision, compiled code and peak memory don't carry over."""
    print(f"\n[{row}] {ROWS[row][2]}", flush=True)
    environment = {name: text for name, text in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    if row != "gpu":
        environment["JAX_PLATFORMS"] = "cpu"
    command = [sys.executable, "-u", __file__, "--here", row, *["--quick"] * quick]
    return subprocess.run(command, env=environment).returncode == 0


def main():
    listing = "rows:\n" + "\n".join(f"  {row:13}{title}" for row, (*_, title) in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them if left out")
    parser.add_argument("--quick", action="store_true", help="small sizes, only to see that the rows run")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(sorted(unknown))}. Choose from {', '.join(ROWS)}.")
    if arguments.here:
        return run_here(arguments.here, arguments.quick)
    describe_machine()
    if arguments.quick:
        print("Quick sizes: the figures say nothing about the targets.")
    failed = [row for row in arguments.rows or ROWS if not run_apart(row, arguments.quick)]
    return f"\nFAILED: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
