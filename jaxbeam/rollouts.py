"""Many steps in one compiled loop, with sampling and with checkpoints for reverse mode."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from .model import Inputs, Model, State
from .stepper import Stepper, input_lanes, without_lanes

Carry = TypeVar("Carry")
Body = Callable[[Carry, Array], tuple[Carry, Any]]
STORED_BYTES = 256e6  # reverse mode keeps every step's state while they fit in this


def tree_bytes(tree: Any) -> int:
    return sum(value.size * value.dtype.itemsize for value in jax.tree.leaves(tree))


def unrolling() -> int:
    """Accelerators pay for each trip round a loop; on a CPU unrolling only costs compile time."""
    return 1 if jax.default_backend() == "cpu" else 10


def repeat(
    body: Body[Carry], carry: Carry, count: int, stride: int = 1, unroll: int = 1
) -> tuple[Carry, Any]:
    """Scans `body` over 0..count-1. Reverse mode's memory grows as the square root of a long run.

    Each call of `body` takes `stride` steps.
    """

    def scan(carry: Carry, first: Array | int, length: int) -> tuple[Carry, Any]:
        return lax.scan(body, carry, first + jnp.arange(length), unroll=unroll)

    if count * stride * tree_bytes(carry) <= STORED_BYTES or count < 2:
        return scan(carry, 0, count)
    ideal = max(1, isqrt(count // stride))
    # A divisor near the ideal saves compiling the body a second time for a remainder.
    size = next((size for size in range(ideal, ideal // 3, -1) if count % size == 0), ideal)
    whole = count - count % size
    chunk = jax.checkpoint(partial(scan, length=size), prevent_cse=False)
    carry, outputs = lax.scan(chunk, carry, jnp.arange(0, whole, size))
    outputs = jax.tree.map(lambda x: x.reshape(whole, *x.shape[2:]), outputs)
    if whole < count:
        carry, rest = scan(carry, whole, count - whole)
        outputs = jax.tree.map(lambda *parts: jnp.concatenate(parts), outputs, rest)
    return carry, outputs


@partial(jax.jit, static_argnames=("steps", "observe", "every", "inputs", "force"))
def rollout(
    model: Model,
    state: State,
    steps: int,
    observe: Callable[[Model, State], Any] | None = None,
    *,
    every: int = 1,
    inputs: Callable[[Array], Inputs] | None = None,
    force: Callable[[Model, State], Array] | None = None,
) -> tuple[State, Any]:
    """The state after `steps` steps, and `observe(model, state)` after every `every` of them, stacked.

    `inputs` is called with the number of each step, counted from 0. Without `observe` the samples are None.
    `force(model, state)` adds (nodes, 3) in N at every step. It may close over traced values.
    """
    if steps < 0 or every < 1:
        raise ValueError(f"steps must not be negative and every must be at least 1, not {steps} and {every}")
    stepper, bare = Stepper(model), state.frame.ndim == 2
    every = every if observe else 1

    def acting(present: State, number: Array) -> Inputs:
        given = inputs(number) if inputs else Inputs()
        if force is None:
            return given
        added = jnp.asarray(force(model, without_lanes(present, bare)))
        if added.shape[:2] != (shape := (len(model.structure.node_names), 3)) or added.ndim > 3:
            raise ValueError(f"force must return the shape {shape}, or that with lanes, not {added.shape}")
        return replace(
            given, force=added if given.force is None else jnp.atleast_3d(given.force) + jnp.atleast_3d(added)
        )

    @partial(jax.checkpoint, prevent_cse=False)
    def advance(present: State, number: Array) -> tuple[State, None]:
        return stepper.advance(present, acting(present, number))[0], None

    def run(present: State, first: Array | int, count: int) -> State:
        if count == 1:
            return advance(present, jnp.asarray(first))[0]
        return repeat(lambda now, number: advance(now, first + number), present, count, unroll=unrolling())[0]

    def sample(present: State, number: Array) -> tuple[State, Any]:
        present = run(present, number * every, every)
        return present, observe(model, without_lanes(present, bare)) if observe else None

    start = stepper.widened(state)
    if inputs or force:
        start = stepper.widened(start, input_lanes(jax.eval_shape(acting, start, 0)))
    end, samples = repeat(sample, start, steps // every, every, unrolling() if every == 1 else 1)
    if steps % every:
        end = run(end, steps - steps % every, steps % every)
    return without_lanes(end, bare), samples
