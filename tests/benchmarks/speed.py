"""Times jaxbeam, its last release and its peers in turn, and prints each ratio beside its target.

    python tests/benchmarks/speed.py [ROW ...] [--repeats N] [--release CHECKOUT] [--quick]

The peers come with the `bench` extra. Run it on an idle machine. The exit status is 1 if a row failed or two
sides disagreed; a missed target is only printed.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib import import_module, metadata
from pathlib import Path

from speed_sides import RELEASE, ROOT, install, release_from_git
from speed_timing import Bench, Skipped, cores

# Each row's module, function and title.
USUAL = {
    "charger": ("speed_steps", "charger", "The Charger with every term, float64, against the release"),
    "charger-fit": ("speed_fits", "charger_fit", "Its eight dampers, against the release and SciPy"),
    "lattice": ("speed_steps", "one_lane", "The lattice, one lane, against Warp"),
    "lanes": ("speed_steps", "many_lanes", "The lattice, 16 lanes, against Warp"),
    "plain": ("speed_steps", "plain_lowering", "The plain lowering on a CPU, against the release"),
    "two-mass": ("speed_fits", "two_mass", "The two-mass fit, whole process, against the release and MuJoCo"),
    "apply": ("speed_fits", "apply_and_inspect", "apply and inspect, against the release's 2 s simulate"),
    "scaling": ("speed_steps", "ten_times", "Ten times the beams, or the steps"),
    "gpu": ("speed_lattice", "on_gpu", "GPU, lattice, 1 and 1,024 lanes"),
}
ON_REQUEST = {
    "compile": ("speed_car", "compile_time", "Compile time of a Jacobian"),
    "memory": ("speed_car", "long_gradient", "Memory of a gradient over a long run of the Charger"),
    "collision": ("speed_collision", "more_nodes", "Time per step with collision, by number of nodes"),
}
ROWS = USUAL | ON_REQUEST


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


def run_here(row, bench):
    import jaxbeam

    jaxbeam.tune_cpu()
    module, function, _ = ROWS[row]
    began = time.perf_counter()
    try:
        getattr(import_module(module), function)(bench)
    except Skipped as reason:
        print(f"  SKIPPED, not measured: {reason}")
    else:
        print(f"  The row took {time.perf_counter() - began:.0f} s.")


def run_apart(row, bench):
    """In a process of its own, so that precision, compiled code and peak memory don't carry over."""
    print(f"\n[{row}] {ROWS[row][2]}", flush=True)
    environment = {name: text for name, text in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment["PYTHONPATH"] = str(bench.scratch / "current")
    if row != "gpu":
        environment["JAX_PLATFORMS"] = "cpu"
    options = ["--here", bench.scratch, "--repeats", str(bench.repeats), *["--quick"] * bench.quick]
    command = [sys.executable, "-u", __file__, row, *options]
    return subprocess.run(command, env=environment).returncode == 0


def main():
    listing = "rows:\n" + "\n".join(f"  {row:13}{title}" for row, (*_, title) in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"if left out, all but {', '.join(ON_REQUEST)}")
    add("--repeats", type=int, metavar="N", help="processes for each side: 3, or 1 with --quick")
    add("--release", type=Path, metavar="CHECKOUT", help=f"commit {RELEASE}; taken from git if left out")
    add("--quick", action="store_true", help="small sizes, only to see that the rows run")
    add("--here", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    quick, checkout = arguments.quick, arguments.release
    repeats = (1 if quick else 3) if arguments.repeats is None else arguments.repeats
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(sorted(unknown))}. Choose from {', '.join(ROWS)}.")
    if repeats < 1:
        parser.error("--repeats must be at least 1.")
    if checkout and not (checkout / "jaxbeam" / "__init__.py").is_file():
        parser.error(f"{checkout} is no checkout of jaxbeam.")
    if arguments.here:
        return run_here(*arguments.rows, Bench(quick, repeats, arguments.here))
    describe_machine()
    if quick:
        print("Quick sizes: the figures say nothing about the targets.")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(quick, repeats, Path(name))
        install(ROOT, bench.scratch / "current")
        if checkout := checkout or release_from_git(bench.scratch / "archive"):
            install(checkout, bench.scratch / "release")
        failed = [row for row in arguments.rows or USUAL if not run_apart(row, bench)]
    return f"\nFAILED: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
