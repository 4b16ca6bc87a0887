"""How the speed benchmark measures and prints. JAX comes late, since a child inherits peak memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

_GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024  # in the unit of ru_maxrss


class Skipped(Exception):
    """The row can't run on this machine."""


@dataclass(frozen=True, order=True)
class Timing:
    wall: float  # s
    cpu: float  # s, summed over threads
    memory: float | None = None  # GB, the peak of a whole process

    def per(self, count):
        return Timing(self.wall / count, self.cpu / count, self.memory)


def best(timings):
    """The least wall time and the least CPU time, with the most memory."""
    walls, cpus, peaks = zip(*((one.wall, one.cpu, one.memory or 0) for one in timings), strict=True)
    return Timing(min(walls), min(cpus), max(peaks) or None)


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _GIGABYTE


def require(peer):
    if find_spec(peer) is None:
        raise Skipped(f'{peer} is not installed. Run pip install ".[bench]".')


def timed(work):
    """The timing of a call, and its result."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return Timing(time.perf_counter() - wall, time.process_time() - cpu), result


def compiled(label, function, *arguments):
    """Traces and compiles, and prints how long that took. Returns a call that waits for its result."""
    import jax

    timing, program = timed(lambda: jax.jit(function).lower(*arguments).compile())
    show(f"compile {label}", timing)
    return lambda *others: jax.block_until_ready(program(*(others or arguments)))


def whole_process(*arguments, folder=None, **environment):
    """The timing of Python with these arguments, from start to exit, and what it printed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
        variables = os.environ | {name: str(value) for name, value in environment.items()}
        child = subprocess.Popen(command, stdout=output, stderr=errors, env=variables, cwd=folder)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if child.returncode:
            sys.exit(f"  FAILED with status {child.returncode}: {' '.join(command)}\n{errors.read()[-2000:]}")
        return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _GIGABYTE), output.read()


def show(label, timing, unit="s"):
    value = timing.wall * (1e6 if unit.startswith("µs") else 1)
    memory = f", peak {timing.memory:.2f} GB" if timing.memory else ""
    print(f"  {label:60}{value:10.2f} {unit} on {timing.cpu / timing.wall:.2f} cores{memory}")


def check(claim, holds):
    """Ends the row unless it holds: a time means nothing if the work was not the same."""
    if not holds:
        sys.exit(f"  CHECK FAILED: {claim}")
    print(f"  checked: {claim}")


def check_same(label, ours, theirs, tolerance):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    difference = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    check(f"{label} differ by {difference:.1e} (limit {tolerance:g})", difference <= tolerance)


@dataclass(frozen=True)
class Bench:
    quick: bool
    repeats: int  # processes for each side
    scratch: Path  # holds each side's packages

    def size(self, full, quick):
        return quick if self.quick else full

    def in_turn(self, works, rounds):
        """Each work's best timing. They alternate, so that a slow spell of the machine hits all of them."""
        runs = [[timed(work)[0] for work in works] for _ in range(self.size(rounds, 1))]
        return [best(timings) for timings in zip(*runs, strict=True)]

    def figure(self, label, value, unit="x", *, at_most=None, at_least=None):
        line = f"> {label:60}{value:10.2f} {unit:6}"
        if at_most is not None or at_least is not None:
            met = value >= at_least if at_most is None else value <= at_most
            target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
            line += f" target {target}" + ("" if self.quick else ": met" if met else ": MISSED")
        print(line.rstrip())
