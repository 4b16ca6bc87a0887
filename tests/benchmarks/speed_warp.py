"""The lattice in NVIDIA Warp: two kernels a step, and the whole rollout captured as one graph."""

from itertools import pairwise

import numpy as np
import warp as wp
from speed_models import DAMP, MASS, SPRING, spring_factors

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"fast_math": True, "optimization_level": 3})
STEP, GRAVITY = 0.0005, 9.81
Vectors, Numbers = wp.array(dtype=wp.vec3), wp.array(dtype=float)


@wp.kernel
def _pull(
    ends: wp.array(dtype=wp.vec2i),
    rest: Numbers,
    spring: Numbers,
    damp: Numbers,
    position: Vectors,
    velocity: Vectors,
    force: Vectors,
):
    beam = wp.tid()
    pair = ends[beam]
    span = position[pair[1]] - position[pair[0]]
    length = wp.length(span)
    along = span * (1.0 / length)
    rate = wp.dot(along, velocity[pair[1]] - velocity[pair[0]])
    pull = (spring[beam] * (length - rest[beam]) + damp[beam] * rate) * along
    wp.atomic_add(force, pair[0], pull)
    wp.atomic_sub(force, pair[1], pull)


@wp.func
def _accelerated(velocity: wp.vec3, force: wp.vec3, per_mass: float):
    return velocity + STEP * (per_mass * force - wp.vec3(0.0, 0.0, GRAVITY))


@wp.kernel(enable_backward=False)
def _move_in_place(per_mass: Numbers, force: Vectors, position: Vectors, velocity: Vectors):
    node = wp.tid()
    after = _accelerated(velocity[node], force[node], per_mass[node])
    velocity[node] = after
    position[node] = position[node] + STEP * after
    force[node] = wp.vec3(0.0)


@wp.kernel
def _move(
    per_mass: Numbers,
    force: Vectors,
    position: Vectors,
    velocity: Vectors,
    next_position: Vectors,
    next_velocity: Vectors,
):
    node = wp.tid()
    after = _accelerated(velocity[node], force[node], per_mass[node])
    next_velocity[node] = after
    next_position[node] = position[node] + STEP * after


def _array(values, dtype=float, **options):
    return wp.array(values, dtype=dtype, device="cpu", **options)


class WarpLattice:
    """One copy of the lattice for each factor on its springs. Results have lanes last, like ours."""

    def __init__(self, lattice, factors, steps):
        beams, position, self.lanes, self.steps = lattice.beams, lattice.position, len(factors), steps
        self.ends = _array(np.vstack([beams + lane * len(position) for lane in range(self.lanes)]), wp.vec2i)
        lengths = np.linalg.norm(position[beams[:, 1]] - position[beams[:, 0]], axis=1)
        self.rest = _array(np.tile(lengths, self.lanes))
        self.spring = _array(np.repeat(SPRING * factors, len(beams)), requires_grad=True)
        self.damp = _array(np.full(len(self.ends), DAMP), requires_grad=True)
        self.per_mass = _array(np.full(self.lanes * len(position), 1 / MASS))
        self.start = [_array(np.tile(x, (self.lanes, 1)), wp.vec3) for x in (position, lattice.wobble)]
        wp.load_module(device="cpu")

    def _pull(self, position, velocity, force):
        inputs = [self.ends, self.rest, self.spring, self.damp, position, velocity]
        wp.launch(_pull, len(self.ends), inputs, [force], device="cpu")

    def _lanes_last(self, array):
        return np.moveaxis(array.numpy().reshape(self.lanes, -1, *array.numpy().shape[1:]), 0, -1)

    def forward(self):
        """A call that gives the final velocities."""
        state = [wp.zeros_like(self.start[0]) for _ in range(3)]
        with wp.ScopedCapture(device="cpu") as capture:
            wp.copy(state[0], self.start[0])
            wp.copy(state[1], self.start[1])
            for _ in range(self.steps):
                self._pull(*state)
                inputs = [self.per_mass, state[2], *state[:2]]
                wp.launch(_move_in_place, len(self.per_mass), inputs, device="cpu")

        def run():
            wp.capture_launch(capture.graph)
            return self._lanes_last(state[1])

        return run

    def gradient(self):
        """A call that gives the gradients of final velocity · first velocity by every spring and damper."""
        shape = self.steps + 1, len(self.per_mass)
        stored = [wp.zeros(shape, dtype=wp.vec3, device="cpu", requires_grad=True) for _ in range(3)]
        states = [[array[number] for array in stored] for number in range(self.steps + 1)]
        wp.copy(states[0][0], self.start[0])
        wp.copy(states[0][1], self.start[1])
        with wp.ScopedCapture(device="cpu") as capture:
            for array in (stored[2], self.spring.grad, self.damp.grad, *(array.grad for array in stored)):
                array.zero_()
            with wp.Tape() as tape:
                for now, after in pairwise(states):
                    self._pull(*now)
                    inputs = [self.per_mass, now[2], *now[:2]]
                    wp.launch(_move, len(self.per_mass), inputs, after[:2], device="cpu")
            wp.copy(states[-1][1].grad, self.start[1])
            tape.backward()

        def run(_alive=stored):  # the graph holds only the addresses
            wp.capture_launch(capture.graph)
            return self._lanes_last(self.spring.grad), self._lanes_last(self.damp.grad)

        return run


def works(lattice, lanes, steps):
    theirs = WarpLattice(lattice, spring_factors(lanes), steps)
    return {"rollout": theirs.forward(), "gradient": theirs.gradient()}
