"""The sides that the speed benchmark compares, each in processes of its own. Run as a script, it is one."""

import compileall
import io
import pickle
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from speed_timing import Skipped, best, timed, whole_process

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "f7313d2"
PACKAGES = "jaxbeam", "fitting"
CALLS = 3  # of each work in one process; the first also warms it up


def install(checkout, folder):
    """Copies the packages and compiles them as pip does, so that neither side parses source while timed."""
    for package in PACKAGES:
        shutil.copytree(checkout / package, folder / package, copy_function=shutil.copyfile)
    for path in folder.rglob("*"):
        path.chmod(0o700)  # a read-only checkout's folders are copied read-only
    compileall.compile_dir(folder, quiet=2)


def release_from_git(folder):
    """The release's packages from this repository's history, or None where it has none."""
    command = ["git", "-C", ROOT, "archive", RELEASE, *PACKAGES]
    if not shutil.which("git") or (archive := subprocess.run(command, capture_output=True)).returncode:
        return None
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@dataclass(frozen=True)
class Side:
    label: str
    packages: Path
    environment: dict = field(default_factory=dict)

    def python(self, *arguments, **environment):
        """The timing of a whole process, and what it printed."""
        variables = {"PYTHONPATH": self.packages} | self.environment | environment
        return whole_process(*arguments, folder=self.packages, **variables)

    def measure(self, works, *arguments):
        """The timing and result of each call that `works(*arguments)` returns, from one new process.

        Compiling is not timed, so later processes take their programs from a cache.
        """
        scratch = self.packages.parent
        exchange = scratch / "exchange.pickle"
        exchange.write_bytes(pickle.dumps((works, arguments)))
        self.python(__file__, exchange, JAX_COMPILATION_CACHE_DIR=scratch / "programs")
        return pickle.loads(exchange.read_bytes())


def current(bench):
    return Side("jaxbeam", bench.scratch / "current")


def plain(bench):
    return Side("the plain lowering", bench.scratch / "current", {"JAXBEAM_ENGINE": "plain"})


def release(bench):
    if not (bench.scratch / "release").is_dir():
        raise Skipped(f"git finds no commit {RELEASE} here. Give a checkout of it with --release.")
    return Side("the release", bench.scratch / "release")


def in_processes(bench, *jobs):
    """For each (side, "module.function", arguments...): the best timings and the results, both by work.

    One process can be twice as slow as the next. They alternate, so that a slow spell hits every side.
    """
    rounds = [[side.measure(*job) for side, *job in jobs] for _ in range(bench.repeats)]
    return [
        ({work: best(timings[work] for timings, _ in runs) for work in runs[0][0]}, runs[0][1])
        for runs in zip(*rounds, strict=True)
    ]


def _measure_here(exchange):
    import numpy as np

    import jaxbeam

    jaxbeam.tune_cpu()
    name, arguments = pickle.loads(exchange.read_bytes())
    module, function = name.split(".")
    timings, results = {}, {}
    for work, call in getattr(import_module(module), function)(*arguments).items():
        runs = [timed(call) for _ in range(CALLS)]
        timings[work], results[work] = best(timing for timing, _ in runs), np.array(runs[-1][1])
    exchange.write_bytes(pickle.dumps((timings, results)))


if __name__ == "__main__":
    _measure_here(Path(sys.argv[1]))
