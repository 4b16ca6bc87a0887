"""The speed benchmark's rows on a lattice of plain beams, in float32."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from speed_models import Lattice
from speed_timing import Skipped, check, check_same, compiled, require, show, timed

import jaxbeam

STANDARD = Lattice((15, 8, 5))  # 600 nodes, 4,281 beams
TENFOLD = Lattice((145, 8, 5))  # 42,891 beams
PER_LANE = "µs a step and lane"


def with_beams(model, **changes):
    return replace(model, params=replace(model.params, beams=replace(model.params.beams, **changes)))


def spring_factors(lanes):
    return np.linspace(1, 1.2, lanes, dtype=np.float32)


class OurLattice:
    """Each lane has its own spring and damping for every beam."""

    def __init__(self, lattice, lanes, steps):
        self.steps, self.model = steps, lattice.load()
        self.state = jaxbeam.initial_state(self.model, velocity=lattice.wobble)
        self.law = self.model.params.beams.spring, self.model.params.beams.damp
        if lanes > 1:
            self.law = jnp.outer(self.law[0], spring_factors(lanes)), jnp.outer(self.law[1], jnp.ones(lanes))
        self.label = f"{len(self.law[0]):,} beams x {lanes:,} x {steps:,} steps"

    def _velocity(self, law, model, state):
        end, _ = jaxbeam.rollout(with_beams(model, spring=law[0], damp=law[1]), state, self.steps)
        return jnp.atleast_3d(end.velocity)

    def forward(self):
        return compiled(f"rollout, {self.label}", self._velocity, self.law, self.model, self.state)

    def gradient(self):
        def loss(law, model, state):
            return (self._velocity(law, model, state) * state.velocity[..., None]).sum()

        return compiled(f"gradient, {self.label}", jax.grad(loss), self.law, self.model, self.state)


def _check_velocities(ours, theirs):
    """The fall that all nodes share is left out, since it would hide a difference in the beams."""
    ours, theirs = (np.asarray(velocity) - np.mean(velocity, axis=0) for velocity in (ours, theirs))
    check_same("final velocities", ours, theirs, 0.01)


def _check_gradients(ours, theirs):
    for name, one, other in zip(("spring", "damping"), ours, theirs, strict=True):
        check_same(f"gradients by each beam's {name}", np.reshape(one, np.shape(other)), other, 0.01)


def _warp(work, lattice, lanes, steps):
    def captured():
        from speed_warp import WarpLattice

        return getattr(WarpLattice(lattice, spring_factors(lanes), steps), work)()

    timing, run = timed(captured)
    show(f"Warp: load and capture {work}, {lanes} lane(s)", timing)
    return run


def one_rollout(bench):
    require("warp")
    steps = bench.size(2000, 100)
    ours, theirs = OurLattice(STANDARD, 1, steps).forward(), _warp("forward", STANDARD, 1, steps)
    _check_velocities(ours(), theirs())
    ours, theirs = bench.in_turn([ours, theirs], rounds=9)
    show("jaxbeam", ours.per(steps), "µs a step")
    show("Warp, one graph", theirs.per(steps), "µs a step")
    bench.figure("our time over Warp's", ours.wall / theirs.wall, at_most=1.25)
    bench.figure("the same in CPU time", ours.cpu / theirs.cpu)


def many_lanes(bench):
    require("warp")
    lanes, steps = 16, bench.size(400, 40)
    lattice = OurLattice(STANDARD, lanes, steps)
    for work, compare, target in (("forward", _check_velocities, 2.5), ("gradient", _check_gradients, 1.5)):
        runs = getattr(lattice, work)(), _warp(work, STANDARD, lanes, steps), _warp(work, STANDARD, 1, steps)
        compare(runs[0](), runs[1]())
        ours, together, alone = bench.in_turn(runs, rounds=5)
        ours, theirs = ours.per(lanes), min(together.per(lanes), alone)
        show(f"jaxbeam, {work}", ours.per(steps), PER_LANE)
        show(f"Warp, {work}, lanes together or singly", theirs.per(steps), PER_LANE)
        bench.figure(f"our throughput over Warp's, {work}", theirs.wall / ours.wall, at_least=target)
        bench.figure("the same in CPU time (Warp runs on one core)", theirs.cpu / ours.cpu)


def ten_times(bench):
    steps = bench.size(500, 20)
    sizes = (STANDARD, steps), (TENFOLD, steps), (STANDARD, 10 * steps)
    lattices = [OurLattice(lattice, 1, count) for lattice, count in sizes]
    for work in ("forward", "gradient"):
        runs = [getattr(lattice, work)() for lattice in lattices]
        check("results are finite", all(np.isfinite(run()).all() for run in runs))
        timings = bench.in_turn(runs, rounds=3)
        for lattice, timing in zip(lattices, timings, strict=True):
            show(f"{work}, {lattice.label}", timing.per(lattice.steps), "µs a step")
        for name, timing in zip(("beams", "steps"), timings[1:], strict=True):
            bench.figure(f"time for ten times the {name}, {work}", timing.wall / timings[0].wall, at_most=12)


def on_gpu(bench):
    if jax.default_backend() != "gpu":
        raise Skipped("JAX finds no GPU here. On a machine with one, install the cuda extra.")
    print(f"  On {jax.devices()[0].device_kind}; the targets are for an H100 or H200.")
    lanes, steps = bench.size((1024, 1000), (4, 40))
    one, many = OurLattice(STANDARD, 1, steps), OurLattice(STANDARD, lanes, steps)
    runs = one.forward(), many.forward(), many.gradient()
    with jax.default_device(jax.devices("cpu")[0]):
        print("  For reference, on the CPU:")
        reference = OurLattice(STANDARD, 1, steps)
        velocity, gradients = reference.forward()(), reference.gradient()()
    _check_velocities(runs[0](), velocity)
    _check_velocities(runs[1]()[..., :1], velocity)
    _check_gradients([gradient[:, 0] for gradient in runs[2]()], gradients)
    single, forward, gradient = bench.in_turn(runs, rounds=5)
    billions = len(STANDARD.beams) * lanes * steps / 1e9
    bench.figure(f"beam updates, {lanes:,} lanes", billions / forward.wall, "1e9/s", at_least=50)
    bench.figure("the same with gradients", billions / gradient.wall, "1e9/s", at_least=10)
    bench.figure("a step of one lane", 1e6 * single.wall / steps, "µs", at_most=5)
    if memory := jax.devices()[0].memory_stats():
        bench.figure("peak memory of the GPU", memory["peak_bytes_in_use"] / 1e9, "GB")
