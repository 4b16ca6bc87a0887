"""Fits the spring of every beam of a lattice to a synthetic log, by reverse mode.

    python tests/benchmarks/many_values.py [VALUES] [METHOD]

The log is the simulator's own run of the true lattice, with noise. Times are CPU seconds.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from speed_models import DAMP, MASS, SPRING, Lattice
from speed_timing import peak_memory, timed

import fitting
from fitting.solvers.gradients import Gradients
from fitting.solvers.jacobians import Linearizer

SECONDS, RATE, NOISE = 0.5, 1000, 1e-3  # s, Hz, m/s
SCATTER = 0.1  # of the true springs about the start


def study(folder, lattice, springs, data=None):
    """The lattice rings freely after a random kick to each node. Every third node's velocity is logged."""
    nodes = [[f"n{number}", *place] for number, place in enumerate(lattice.position.tolist())]
    beams = [
        [f"n{one}", f"n{other}", {"name": f"b{row}", "beamSpring": spring}]
        for row, ((one, other), spring) in enumerate(zip(lattice.beams, springs, strict=True))
    ]
    law = {"beamDamp": DAMP, "beamDeform": "FLT_MAX", "beamStrength": "FLT_MAX"}
    part = {
        "slotType": "main",
        "nodes": [["id", "posX", "posY", "posZ"], {"nodeWeight": 4 * MASS}, *nodes],
        "beams": [["id1:", "id2:"], law, *beams],
    }
    (folder / "lattice.jbeam").write_text(json.dumps({"lattice": part}))
    kicks = np.random.default_rng(1).normal(0, 0.3, (len(nodes), 3))
    initial = [
        {"nodes": node[0], "axis": axis, "velocity": speed}
        for node, kick in zip(nodes, kicks.tolist(), strict=True)
        for axis, speed in zip("xyz", kick, strict=True)
    ]
    sensors = [
        {"name": node[0] + axis, "kind": "velocity", "nodes": node[0], "axis": axis}
        | ({"column": f"{node[0]}{axis} [m/s]"} if data else {})
        for node in nodes[::3]
        for axis in "xyz"
    ]
    run = {"name": "ring", "gravity": 0.0, "ground": False, "settle": False, "initial": initial}
    run |= {"sensors": sensors} | ({"data": data} if data else {"duration": SECONDS, "rate": RATE})
    return {"model": {"path": folder / "lattice.jbeam"}, "experiments": [run]}


def write_log(folder, lattice, truth):
    traces = fitting.simulate(fitting.Study(**study(folder, lattice, truth))).experiments["ring"].traces
    clean = np.column_stack([trace.after for trace in traces.values()])
    table = [np.arange(len(clean)) / RATE, clean + np.random.default_rng(2).normal(0, NOISE, clean.shape)]
    header = ",".join(["time [s]", *(f"{name} [m/s]" for name in traces)])
    np.savetxt(folder / "log.csv", np.column_stack(table), "%.7f", ",", header=header, comments="")
    return folder / "log.csv"


def spied(owner, name, calls):
    """Records the arguments of each call to a method, and when it began and ended."""
    method = getattr(owner, name)

    def spy(*args):
        began, result = time.process_time(), method(*args)
        calls.append((args, began, time.process_time()))
        return result

    return mock.patch.object(owner, name, spy)


def compiled_seconds(function, *args):
    program = jax.jit(function).lower(*args).compile()
    return np.median([timed(lambda: jax.block_until_ready(program(*args)))[0].cpu for _ in range(15)])


def main(count, method):
    lattice = next(one for n in range(2, 999) if len((one := Lattice((n, 4, 3))).beams) >= count)
    truth = np.full(len(lattice.beams), SPRING)
    truth[:count] *= np.exp(np.random.default_rng(0).normal(0, SCATTER, count))
    springs = {"name": "k", "beams": [f"b{row}" for row in range(count)], "key": "beamSpring", "each": True}
    ticks, jacobians, probes = [], [], []
    with tempfile.TemporaryDirectory() as name:
        tables = study(Path(name), lattice, 0 * truth + SPRING, log := write_log(Path(name), lattice, truth))
        tables |= {"parameters": [springs | {"bounds": [SPRING / 3, SPRING * 3]}], "fit": {"method": method}}
        samples = np.loadtxt(log, delimiter=",", skiprows=1)[:, 1:].size
        with spied(Linearizer, "_evaluate", jacobians), spied(Gradients, "diagonal", probes):
            whole, result = timed(
                lambda: fitting.fit(
                    fitting.Study(**tables), on_progress=lambda _: ticks.append(time.process_time())
                )
            )
    memory, estimates = peak_memory(), list(result.parameters.values())
    with jax.enable_x64():
        likelihood = probes[0][0][0]._likelihood
        space, args = likelihood.space, likelihood.arguments(np.inf, 1)

        def objective(scaled):
            return likelihood.traced(space.traced_values(scaled), *args)[0][0]

        run, gradient = (
            compiled_seconds(one, space.scaled_start[:, None])
            for one in (objective, jax.value_and_grad(objective))
        )
    in_jacobians = sum(end - began for _, began, end in jacobians if end < ticks[-1])
    iteration = (ticks[-1] - ticks[0] - in_jacobians) / (len(ticks) - 1)
    errors = np.array([one.value for one in estimates]) / truth[:count] - 1
    held = [
        one.interval and one.interval[0] <= true <= one.interval[1]
        for one, true in zip(estimates, truth, strict=False)
    ]
    differences, ok = (count + 1) * run, sum(one.status == "ok" for one in estimates)
    print(f"{count} springs of {len(truth)} beams, {samples:,} samples: {result.status} by {result.method}")
    print(f"  {len(ticks)} iterations and {len(jacobians)} Jacobian(s); the whole fit {whole.cpu:.1f} s")
    print(f"  a run {run:.4f} s, a gradient {gradient:.4f} s, an iteration {iteration:.4f} s")
    print(f"  the Jacobians, with compiling, {sum(end - began for _, began, end in jacobians):.1f} s")
    print(f"> an iteration costs {iteration / gradient:.2f} gradients (at most 1.5)")
    print(f"> peak memory {memory:.2f} GB (under 2)")
    print(f"  finite differences: {differences:.1f} s a gradient, {len(ticks) * differences:.0f} s in all")
    print(f"  errors: {np.sqrt(np.mean(errors**2)):.2%} RMS, from {SCATTER:.0%} at the start")
    print(f"  {ok} values are ok; {sum(map(bool, held))} intervals hold the truth")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500, sys.argv[2] if len(sys.argv) > 2 else "auto")
