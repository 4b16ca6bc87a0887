"""One time step: add up the forces, predict velocities, resolve contacts, move (semi-implicit Euler)."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from .kernels import splice, stored
from .model import Inputs, Model, State, in_world
from .physics.beams import Beams
from .physics.collision import Collision
from .physics.damage import Intact, spread_breakage
from .physics.fire import Fire
from .physics.geometry import clip, norm, transposed, upwards
from .physics.ground import Ground
from .physics.rails import slide_pulls
from .physics.surfaces import Surfaces
from .physics.torsion import TorsionBars
from .records import record, with_lane_axis
from .sparse import SparseMap


@record
class Loads:
    """By-products of a step, which hold at the time that it starts from."""

    acceleration: Array  # (3, nodes, lanes)
    tension: Array  # (beams, lanes)
    ground_load: Array  # (nodes, lanes), along the ground's normal


class Stepper:
    """A model's laws, with their constants worked out once. Its states always have a lane axis."""

    def __init__(self, model: Model) -> None:
        self.dtype = jnp.result_type(model.params.world.step)
        structure, params = model.structure, with_lane_axis(model.params, self.dtype)
        self.structure, self.params, self.world = structure, params, params.world
        self.lanes = max(value.shape[-1] for value in jax.tree.leaves(params))
        self.free = ~structure.fixed[:, None]
        mass, placed, world = params.nodes.mass, transposed(params.nodes.position), params.world
        self.placed = placed
        self.per_mass = jnp.where(self.free, 1 / mass, 0)
        spans = structure.edges(placed)
        first = structure.beams.edge_count
        self.torsion_edges = slice(first, first + 3 * len(structure.torsion_channels))
        self.beams = Beams(structure.beams, params.beams, spans, world.step, world.smoothing)
        self.torsion = self.surfaces = self.ground = self.collision = self.fire = None
        if params.torsion_bars is not None:
            levers = spans[:, self.torsion_edges]
            self.torsion = TorsionBars(
                structure.torsion_channels, params.torsion_bars, levers, world.smoothing
            )
        if structure.surfaces is not None:
            self.surfaces = Surfaces(structure.surfaces, params.aero, params.fill_pressure, world, placed)
        if params.ground is not None and params.friction is not None:
            self.ground = Ground(structure.touches_ground, params.ground, params.friction, mass, world)
        if (
            structure.collision is not None
            and params.triangle_friction is not None
            and params.friction is not None
        ):
            frictions = params.triangle_friction, params.friction
            self.collision = Collision(structure.collision, *frictions, placed, self.per_mass, world)
        if structure.fire is not None and params.fire is not None:
            self.fire = Fire(structure.fire, params.fire, mass, world)

    def initial_state(self, position: Array, velocity: Array, lanes: int = 1) -> State:
        """An undamaged, cold state from world positions and velocities, each (3, nodes, lanes)."""
        structure, dtype = self.structure, self.dtype
        lanes = max(lanes, self.lanes, position.shape[-1], velocity.shape[-1])
        shape = (3, len(self.free), lanes)
        position, velocity = (
            jnp.broadcast_to(x, shape).astype(dtype) for x in (position, jnp.where(self.free, velocity, 0))
        )
        follows = structure.anchor is not None
        origin, drift = (
            lax.stop_gradient(x[:, structure.anchor or 0] * follows) for x in (position, velocity)
        )

        def filled(rows: int, value: float) -> Array:
            return jnp.full((rows, lanes), value, dtype)

        intact = None
        if (breakage := structure.breakage) is not None:
            watches = (
                breakage.triangle_edges,
                breakage.volume_beams,
                breakage.torsion_beams,
                breakage.slide_beams,
            )
            intact = Intact(*(filled(watch.size, 1) for watch in watches))
        return State(
            steps_taken=jnp.zeros((), dtype),
            frame=jnp.stack([origin, filled(3, 0), drift]),
            relative_position=position - origin[:, None],
            relative_velocity=velocity - drift[:, None],
            beams=self.beams.initial_state(lanes),
            torsion_set=filled(len(structure.torsion_channels), 0) if self.torsion else None,
            intact=intact,
            candidates=self.collision.initial_state(lanes) if self.collision else None,
            fire=self.fire.initial_state(lanes) if self.fire else None,
        )

    def advance(self, state: State, inputs: Inputs | None = None) -> tuple[State, Loads]:
        inputs = with_lane_axis(inputs or Inputs(), self.dtype)
        step, before, drift = self.world.step, state.relative_velocity, state.frame[2, :, None]
        force, tension, state = self._forces(state, inputs)
        velocity = before + step * (self.per_mass * force - self.world.gravity * (upwards(force) * self.free))
        if inputs.viscosity is not None:
            velocity = velocity - (velocity + drift) * (step * inputs.viscosity)
        velocity, ground_load, state = self._contacts(state, velocity, inputs)
        if inputs.driven is not None and inputs.displacement is not None:
            wanted = (self.placed - in_world(state)[0] + transposed(inputs.displacement)) / step
            velocity = jnp.where(transposed(inputs.driven), wanted - drift, velocity)
        velocity = stored(velocity)
        loads = Loads((velocity - before) / step, tension, ground_load)
        return self._slow_update(self._moved(state, velocity)), loads

    def _forces(self, state: State, inputs: Inputs) -> tuple[Array, Array, State]:
        structure, params, intact = self.structure, self.params, state.intact
        time, position, velocity = (
            state.steps_taken * self.world.step,
            state.relative_position,
            state.relative_velocity,
        )
        span, motion, torsion_set = structure.edges(position), structure.edges(velocity), state.torsion_set
        pulls, tension, beams = self.beams(span, motion, state.beams, time, inputs.controls)
        if self.torsion is not None and intact is not None and torsion_set is not None:
            bars = span[:, self.torsion_edges], motion[:, self.torsion_edges]
            pull, torsion_set, whole = self.torsion(
                *bars, torsion_set, intact.torsion_bars, time, inputs.controls
            )
            pulls, intact = splice(pulls, self.torsion_edges.start, pull), replace(intact, torsion_bars=whole)
        if structure.slides is not None and params.slide_nodes is not None and intact is not None:
            first = self.torsion_edges.stop
            pull, whole = slide_pulls(
                structure.slides, params.slide_nodes, span[:, first:], intact.slide_nodes
            )
            pulls, intact = splice(pulls, first, pull), replace(intact, slide_nodes=whole)
        force = -structure.edges.transposed(pulls)
        if self.surfaces is not None:
            force = force + self.surface_forces(state)[0]
        if params.thrusters is not None and inputs.controls is not None:
            ends, limit = structure.thruster_nodes, params.thrusters.limit
            line = position[:, ends[:, 0]] - position[:, ends[:, 1]]
            thrust = clip(
                inputs.controls[structure.thruster_channels] * params.thrusters.factor, -limit, limit
            )
            force = force + SparseMap.sums(ends[:, 1:].tolist(), len(self.free)).transposed(
                thrust / norm(line) * line
            )
        if inputs.force is not None:
            force = force + transposed(inputs.force)
        return force, tension, replace(state, beams=beams, torsion_set=torsion_set, intact=intact)

    def surface_forces(self, state: State) -> tuple[Array, Array]:
        """The triangles' forces on the nodes, and each triangle's drag and lift."""
        assert self.surfaces is not None
        origin, error, drift = state.frame
        return self.surfaces(
            state.relative_position, state.relative_velocity, origin - error, drift, state.intact
        )

    def _contacts(self, state: State, velocity: Array, inputs: Inputs) -> tuple[Array, Array, State]:
        work = load = jnp.zeros_like(velocity[0])
        if self.collision is not None and state.candidates is not None:
            position, before, velocity = state.relative_position, state.relative_velocity, stored(velocity)
            candidates = self.collision.refreshed(state.candidates, position, velocity)
            whole = None if state.intact is None else state.intact.triangles
            change, work = self.collision(candidates, position, before, velocity, whole)
            velocity, state = velocity + change, replace(state, candidates=candidates)
        if self.ground is not None:
            velocity = stored(velocity)
            moving = *in_world(state), velocity + state.frame[2, :, None]
            change, load, rubbing = self.ground(*moving, inputs.ground_height, inputs.ground_speed)
            velocity, work = velocity + change, work + rubbing
        if self.fire is not None and state.fire is not None:
            work = state.fire.contact_work + work[self.fire.layout.nodes]
            state = replace(state, fire=replace(state.fire, contact_work=work))
        return velocity, load, state

    def _moved(self, state: State, velocity: Array) -> State:
        step, (origin, error, drift) = self.world.step, state.frame
        travel, frame = step * velocity, state.frame
        if (anchor := self.structure.anchor) is not None:
            # Where the origin goes is a free choice, so the part taken from the nodes needs no derivative.
            gain = lax.stop_gradient(velocity[:, anchor])
            shift = lax.stop_gradient(step) * gain
            move = step * drift + shift - error
            moved, faster = origin + move, drift + gain
            frame = jnp.stack([moved, (moved - origin) - move, faster])
            travel, velocity = travel - shift[:, None], velocity - (faster - drift)[:, None]
        position = state.relative_position + travel
        return replace(
            state,
            steps_taken=state.steps_taken + 1,
            frame=frame,
            relative_position=position,
            relative_velocity=velocity,
        )

    def _slow_update(self, state: State) -> State:
        """Fire, and what follows a broken beam. The game also runs these less often than the beams."""
        period, breakage, whole = self.structure.slow_period, self.structure.breakage, state.beams.intact
        due = state.steps_taken % period == 0
        if breakage is not None and whole is not None and state.intact is not None:
            flags = lax.stop_gradient((whole, state.intact))

            def follow() -> tuple[Array, Intact]:
                return lax.cond(
                    (flags[0] == 0).any(), lambda: spread_breakage(breakage, *flags), lambda: flags
                )

            whole, intact = lax.cond(due, follow, lambda: flags)
            state = replace(state, beams=replace(state.beams, intact=whole), intact=intact)
        if (fire := self.fire) is not None and (heat := state.fire) is not None:
            position, velocity = (vectors[:, fire.layout.nodes] for vectors in in_world(state))
            interval = period * self.world.step
            later = lax.cond(due, lambda: fire(heat, position, velocity, whole, interval), lambda: heat)
            state = replace(state, fire=later)
        return state

    def widened(self, state: State, lanes: int = 1) -> State:
        """A caller's state, with a lane axis as wide as the parameters need."""
        bare = state.frame.ndim == 2
        lanes = max(lanes, self.lanes, 1 if bare else state.frame.shape[-1])

        def widen(value: Array) -> Array:
            value = value[..., None] if bare else value
            return jnp.broadcast_to(value, (*value.shape[:-1], lanes))

        return replace(jax.tree.map(widen, replace(state, steps_taken=None)), steps_taken=state.steps_taken)  # type: ignore[arg-type]


def without_lanes(state: State, bare: bool = True) -> State:
    """Drops a lane axis of 1 again, if the caller's state was `bare` of one."""
    if not bare or state.frame.shape[-1] > 1:
        return state
    return jax.tree.map(lambda value: value[..., 0] if value.ndim else value, state)


@jax.jit
def initial_state(model: Model, *, position: ArrayLike | None = None, velocity: ArrayLike = 0.0) -> State:
    """The model at rest as placed, or with the given world positions and velocities.

    Both are (nodes, 3), with lanes as an optional last axis; one velocity (3,) serves all nodes.
    """
    stepper = Stepper(model)
    given = [
        jnp.asarray(model.params.nodes.position if position is None else position),
        jnp.asarray(velocity),
    ]
    place, speed = (transposed(x if x.ndim == 3 else jnp.atleast_2d(x)[..., None]) for x in given)
    state = stepper.initial_state(place, speed)
    return without_lanes(state, all(x.ndim < 3 for x in given))


@jax.jit
def step(model: Model, state: State, inputs: Inputs | None = None) -> State:
    """The state one time step later. It is pure, so it can be compiled, mapped and differentiated."""
    stepper = Stepper(model)
    return without_lanes(
        stepper.advance(stepper.widened(state, input_lanes(inputs)), inputs)[0], state.frame.ndim == 2
    )


def input_lanes(inputs: Inputs | None) -> int:
    return max((value.shape[-1] for value in jax.tree.leaves(with_lane_axis(inputs or Inputs()))), default=1)
