"""Brings a model to rest, by stepping it with a viscosity that follows its slowest sway."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .divergence import Watchdog
from .model import Inputs, Model, State
from .physics.geometry import upwards
from .physics.ground import ground_shape
from .stepper import Loads, Stepper, without_lanes

# Takes the model, the state, a count of steps and the viscosity.
Runner = Callable[[Model, State, int, float], tuple[State, Loads]]

CHECK_INTERVAL = 0.05  # s
AT_REST = 2e-5  # m/s, RMS by mass
STILL_MOVING = 5e-3  # m/s
SLOWEST_SWAY, FASTEST_SWAY = 1.0, 8.0  # rad/s; the viscosity is twice the sway, which is critical damping
MOST_DECAYS = 35.0  # time constants, after which what still moves is rolling or sliding away
LONGEST_CREEP = 0.002  # s, damping over spring


@dataclass(frozen=True)
class Rest:
    state: State
    sway: float  # rad/s
    speed: float  # m/s, RMS, when the settling ended


def without_creep(model: Model) -> Model:
    """The model with its dampers all but removed. They don't move the point of rest, only delay it."""
    beams, world = model.params.beams, model.params.world

    def lanes(value: Array) -> Array:
        return value if value.ndim == 2 else value[:, None]

    damp = jnp.minimum(lanes(beams.damp), LONGEST_CREEP * lanes(beams.spring))
    damp = damp if max(beams.damp.ndim, beams.spring.ndim) == 2 else damp[:, 0]
    bounded = beams.bounded
    if bounded is not None:
        own = damp[model.structure.beams.rows("bounded")]
        bounded = replace(bounded, damp_rebound=own, damp_fast=own, damp_rebound_fast=own)
    params = replace(model.params, beams=replace(beams, damp=damp, bounded=bounded))
    return replace(model, params=replace(params, world=replace(world, wind=jnp.zeros_like(world.wind))))


def run_steps(
    model: Model, state: State, count: Array | int, inputs: Callable[[Array], Inputs]
) -> tuple[State, Loads]:
    """Any number of steps from one compilation, with the last one's loads. Not for reverse mode."""
    stepper = Stepper(model)
    rows = len(model.structure.beam_names)
    per_node = jnp.zeros_like(state.relative_position[0])
    none = Loads(
        jnp.zeros_like(state.relative_position),
        jnp.zeros((rows, per_node.shape[1]), per_node.dtype),
        per_node,
    )
    return lax.fori_loop(0, count, lambda number, now: stepper.advance(now[0], inputs(number)), (state, none))


@jax.jit
def _run_free(model: Model, state: State, count: int, viscosity: float) -> tuple[State, Loads]:
    return run_steps(model, state, count, lambda _: Inputs(viscosity=jnp.asarray(viscosity)))


def lowered(stepper: Stepper, position: Array, ground_height: Array | float = 0.0) -> Array:
    """The positions moved up or down until the lowest node just touches the ground."""
    structure, ground = stepper.structure, stepper.params.ground
    if ground is None or structure.fixed.any() or stepper.world.water_level is not None:
        return position
    gap = position[2] - ground_shape(ground, position[0], position[1])[0] - ground_height
    return position - gap[structure.touches_ground].min(axis=0) * upwards(position)


def halted(state: State, fresh: State) -> State:
    """A settled state with no speed left, and as cold as the `fresh` one."""
    beams = replace(state.beams, filtered_rate=fresh.beams.filtered_rate)
    return replace(
        state,
        frame=state.frame.at[2].set(0),
        relative_velocity=jnp.zeros_like(state.relative_velocity),
        beams=beams,
        fire=fresh.fire,
    )


def come_to_rest(model: Model, state: State, run: Runner = _run_free, held: np.ndarray | None = None) -> Rest:
    """Settles a state that has one lane. Raises `SimulationError` if the model is unstable."""
    step, mass = float(model.params.world.step), np.asarray(model.params.nodes.mass, float)[:, None]
    calm, count = jax.jit(without_creep)(model), max(1, round(CHECK_INTERVAL / step))
    watchdog, fresh = Watchdog(calm, " while settling", held), state

    def stretch(viscosity: float, now: State, done: int, steps: int) -> tuple[State, Loads]:
        return run(calm, now, steps, viscosity)

    # Rolling and sliding have no stiffness and would hide the sway, so height counts for most.
    weight = mass * np.array([0.01, 0.01, 1])
    sway, decays, elapsed, calm_checks, before = 5.0, 0.0, 0.0, 0, None
    while decays < MOST_DECAYS and calm_checks < 3:
        viscosity = min(2 * sway, 0.5 / step)
        state, loads = watchdog.run(partial(stretch, viscosity), state, elapsed, count)
        seen = jax.device_get(state)
        position, velocity = seen.position[..., 0], seen.velocity[..., 0]
        pull = np.asarray(loads.acceleration)[..., 0].T + viscosity * velocity
        if before is not None and (moved := (weight * (position - before[0]) ** 2).sum()) > 0:
            stiffness = -(weight * (pull - before[1]) * (position - before[0])).sum() / moved
            estimate = np.clip(np.sqrt(max(stiffness, 0)), 0.8 * sway, 1.25 * sway)
            sway = float(np.clip(estimate, SLOWEST_SWAY, FASTEST_SWAY))
        before, decays, elapsed = (position, pull), decays + sway * count * step, elapsed + count * step
        speed = float(np.sqrt((mass * velocity**2).sum() / mass.sum()))
        calm_checks = calm_checks + 1 if speed < AT_REST else 0
    return Rest(jax.jit(halted)(state, fresh), sway, speed)


@jax.jit
def _on_the_ground(model: Model) -> State:
    stepper = Stepper(model)
    return stepper.initial_state(lowered(stepper, stepper.placed), jnp.zeros_like(stepper.placed))


def settle(model: Model) -> State:
    """The model set on the ground and brought to rest. It runs on the host: not for jit or grad."""
    return without_lanes(come_to_rest(model, _on_the_ground(model)).state)
