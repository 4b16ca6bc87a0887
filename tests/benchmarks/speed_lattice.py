"""The speed benchmark's work on a lattice of plain beams, in float32, and its row for a GPU."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from speed_models import STANDARD, check_gradients, check_velocities, spring_factors
from speed_timing import Skipped, compiled

import jaxbeam


def with_beams(model, **changes):
    return replace(model, params=replace(model.params, beams=replace(model.params.beams, **changes)))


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


def works(lattice, lanes, steps):
    ours = OurLattice(lattice, lanes, steps)
    return {"rollout": ours.forward(), "gradient": ours.gradient()}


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
    check_velocities(runs[0](), velocity)
    check_velocities(runs[1]()[..., :1], velocity)
    check_gradients([gradient[:, 0] for gradient in runs[2]()], gradients)
    single, forward, gradient = bench.in_turn(runs, rounds=5)
    billions = len(STANDARD.beams) * lanes * steps / 1e9
    bench.figure(f"beam updates, {lanes:,} lanes", billions / forward.wall, "1e9/s", at_least=50)
    bench.figure("the same with gradients", billions / gradient.wall, "1e9/s", at_least=10)
    bench.figure("a step of one lane", 1e6 * single.wall / steps, "µs", at_most=5)
    if memory := jax.devices()[0].memory_stats():
        bench.figure("peak memory of the GPU", memory["peak_bytes_in_use"] / 1e9, "GB")
