"""Brings a model to rest, by stepping it with a viscosity that follows its slowest sway."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..model import Inputs, Model, State, in_world
from ..physics.bounded import FRICTION_SPLIT
from ..physics.geometry import upwards
from ..records import record
from ..rollouts import repeat
from ..stepper import Loads, Stepper, without_lanes
from .divergence import Watchdog

# Takes the model, the state, a count of steps and the viscosity.
Runner = Callable[[Model, State, int, float], tuple[State, Loads]]

CHECK_INTERVAL = 0.05  # s
AT_REST = 2e-5  # m/s, RMS by mass
STILL_MOVING = 5e-3  # m/s
SLOWEST_SWAY, FASTEST_SWAY = 1.0, 8.0  # rad/s; the viscosity is twice the sway, which is critical damping
CALM_CHECKS = 3  # in a row, so that the turning point of a sway isn't taken for rest
FIRST_SWAY = 5.0  # rad/s
MOST_DECAYS = 35.0  # time constants, after which what still moves is rolling or sliding away
LONGEST_CREEP = 0.002  # s, damping over spring


@dataclass(frozen=True)
class Rest:
    state: State
    seconds: float  # that the settling took
    speed: float  # m/s, RMS, when the settling ended
    ground_load: np.ndarray  # N on each node


def without_creep(model: Model) -> Model:
    """The model with its dampers all but removed. They don't move the point of rest, only delay it."""
    beams, world = model.params.beams, model.params.world

    def lanes(value: Array) -> Array:
        return value if value.ndim == 2 else value[:, None]

    damp = jnp.minimum(lanes(beams.damp), LONGEST_CREEP * lanes(beams.spring))
    layout, bounded = model.structure.beams, beams.bounded
    if bounded is not None:  # as a plain damper, the steep slope of dry friction would be unstable
        rows = np.arange(len(damp))[layout.rows("bounded")]
        friction = (lanes(bounded.split)[:, 0] <= FRICTION_SPLIT) | np.isin(rows, layout.widened_friction)
        damp = damp.at[layout.rows("bounded")].multiply(~friction[:, None])
    damp = damp if max(beams.damp.ndim, beams.spring.ndim) == 2 else damp[:, 0]
    if bounded is not None:
        own = damp[layout.rows("bounded")]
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
    structure, ground = stepper.structure, stepper.ground
    if ground is None or structure.fixed.any() or stepper.world.water_level is not None:
        return position
    gap = position[2] - ground.shape(position)[0] - ground_height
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


@record
class _Settling:
    """How far each lane has come. It holds NumPy arrays on the host and JAX ones in a compiled program."""

    sway: Any  # rad/s, the slowest
    decays: Any  # time constants so far
    calm_checks: Any
    speed: Any  # m/s, RMS by mass
    position: Any  # (3, nodes, lanes), at the last check
    pull: Any  # the acceleration there, without that of the viscosity

    @classmethod
    def of(cls, state: State, xp: ModuleType) -> "_Settling":
        nothing = xp.zeros_like(state.relative_position)
        zero = nothing[0, 0]
        return cls(zero + FIRST_SWAY, zero, zero, zero, nothing, nothing)

    @property
    def goes_on(self) -> Any:
        return (self.decays < MOST_DECAYS) & (self.calm_checks < CALM_CHECKS)

    def viscosity(self, step: float, xp: ModuleType) -> Any:
        return xp.minimum(2 * self.sway, 0.5 / step)

    def checked(self, state: State, acceleration: Any, mass: Any, step: float, xp: ModuleType) -> "_Settling":
        """After one more stretch of steps, which ended in `state` with that acceleration."""
        position, velocity = in_world(state)
        pull, shift = acceleration + self.viscosity(step, xp) * velocity, position - self.position
        # Rolling and sliding have no stiffness and would hide the sway, so height counts for most.
        weight = mass * np.array([0.01, 0.01, 1], position.dtype)[:, None, None]
        moved = (weight * shift**2).sum(axis=(0, 1))
        seen = (self.decays > 0) & (moved > 0)
        stiffness = -(weight * (pull - self.pull) * shift).sum(axis=(0, 1)) / xp.where(seen, moved, 1)
        estimate = xp.clip(xp.sqrt(xp.maximum(stiffness, 0)), 0.8 * self.sway, 1.25 * self.sway)
        sway = xp.where(seen, xp.clip(estimate, SLOWEST_SWAY, FASTEST_SWAY), self.sway)
        speed = xp.sqrt((mass * velocity**2).sum(axis=(0, 1)) / mass.sum(axis=0))
        calm_checks = xp.where(speed < AT_REST, self.calm_checks + 1, 0)
        return _Settling(sway, self.decays + sway * _stretch(step) * step, calm_checks, speed, position, pull)


def _stretch(step: float) -> int:
    """Steps between checks."""
    return max(1, round(CHECK_INTERVAL / step))


def come_to_rest(model: Model, state: State, run: Runner = _run_free, held: np.ndarray | None = None) -> Rest:
    """Settles a state that has one lane. Raises `SimulationError` if the model is unstable."""
    step, mass = float(model.params.world.step), np.asarray(model.params.nodes.mass, float)[:, None]
    calm, count = jax.jit(without_creep)(model), _stretch(step)
    watchdog, fresh = Watchdog(calm, " while settling", held), state

    def stretch(viscosity: float, now: State, done: int, steps: int) -> tuple[State, Loads]:
        return run(calm, now, steps, viscosity)

    settling, elapsed = _Settling.of(jax.device_get(state), np), 0.0
    while settling.goes_on.all():
        viscosity = settling.viscosity(step, np).item()
        state, loads = watchdog.run(partial(stretch, viscosity), state, elapsed, count)
        settling = settling.checked(jax.device_get(state), np.asarray(loads.acceleration), mass, step, np)
        elapsed += count * step
    return Rest(
        jax.jit(halted)(state, fresh), elapsed, settling.speed.item(), np.asarray(loads.ground_load)[:, 0]
    )


def rested(model: Model, state: State, inputs: Inputs, step: float) -> State:
    """`come_to_rest` as a pure function, for lanes and derivatives. A lane that is unstable ends as NaN.

    Friction and yielding make the pose depend on the way there, so each lane takes the very same steps.
    """
    calm, count = Stepper(without_creep(model)), _stretch(step)
    Carry = tuple[State, _Settling]

    def stretch(carry: Carry) -> Carry:
        before, settling = carry
        slowed = replace(inputs, viscosity=settling.viscosity(step, jnp))

        @partial(jax.checkpoint, prevent_cse=False)
        def advance(now: tuple[State, Array], _: Array) -> tuple[tuple[State, Array], None]:
            after, loads = calm.advance(now[0], slowed)
            return (after, lax.stop_gradient(loads.acceleration)), None

        after, acceleration = repeat(advance, (before, jnp.zeros_like(settling.pull)), count)[0]
        seen, mass = lax.stop_gradient((after, calm.params.nodes.mass))
        later = after, settling.checked(seen, acceleration, mass, step, jnp)
        return jax.tree.map(
            lambda new, old: jnp.where(settling.goes_on, new, old) if new.ndim else new, later, carry
        )

    @partial(jax.checkpoint, prevent_cse=False)
    def check(carry: Carry, _: Array) -> tuple[Carry, None]:
        moving = carry[1].goes_on & jnp.isfinite(carry[1].speed)
        return lax.cond(moving.any(), stretch, lambda same: same, carry), None

    most = ceil(MOST_DECAYS / SLOWEST_SWAY / (count * step))
    return halted(repeat(check, (state, _Settling.of(state, jnp)), most)[0][0], state)


@jax.jit
def _on_the_ground(model: Model) -> State:
    stepper = Stepper(model)
    return stepper.initial_state(lowered(stepper, stepper.placed), jnp.zeros_like(stepper.placed))


def set_down(model: Model) -> Rest:
    return come_to_rest(model, _on_the_ground(model))


def settle(model: Model) -> State:
    """The model set on the ground and brought to rest. It runs on the host: not for jit or grad."""
    return without_lanes(set_down(model).state)
