"""One time step: add up the forces, predict velocities, resolve contacts, move (semi-implicit Euler)."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from .model import Inputs, Model, State
from .physics.beams import Beams
from .physics.collision import Collision
from .physics.damage import Intact, spread_breakage
from .physics.fire import Fire
from .physics.geometry import clip, join, norm, scaled
from .physics.ground import Ground
from .physics.rails import slide_pulls
from .physics.surfaces import Surfaces
from .physics.torsion import TorsionBars
from .records import record, with_lane_axis
from .sparse import SparseMap


@record
class Loads:
    """By-products of a step, which hold at the time that it starts from."""

    acceleration: Array  # (nodes, 3, lanes)
    tension: Array  # (beams, lanes)
    ground_load: Array  # (nodes, lanes), along the ground's normal


class Stepper:
    """A model's laws, with their constants worked out once. Its states always have a lane axis."""

    def __init__(self, model: Model) -> None:
        structure, params = model.structure, with_lane_axis(model.params)
        self.structure, self.params, self.world = structure, params, params.world
        self.lanes = max(value.shape[-1] for value in jax.tree.leaves(params))
        self.free = ~structure.fixed[:, None]
        mass, placed, world = params.nodes.mass, params.nodes.position, params.world
        self.per_mass = jnp.where(self.free, 1 / mass, 0)
        spans = structure.edges(placed)
        self.beam_edges = slice(0, structure.beams.edge_count)
        self.torsion_edges = slice(
            self.beam_edges.stop, self.beam_edges.stop + 3 * len(structure.torsion_channels)
        )
        self.beams = Beams(structure.beams, params.beams, spans[self.beam_edges], world.step, world.smoothing)
        self.torsion = self.surfaces = self.ground = self.collision = self.fire = None
        if params.torsion_bars is not None:
            levers = spans[self.torsion_edges]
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
        """An undamaged, cold state from world positions and velocities, each (nodes, 3, lanes)."""
        structure, dtype = self.structure, self.per_mass.dtype
        lanes = max(lanes, self.lanes, position.shape[-1], velocity.shape[-1])
        shape = (len(self.free), 3, lanes)
        velocity = jnp.where(self.free[:, None], velocity, 0)
        motion = jnp.concatenate(
            [jnp.broadcast_to(x, shape).astype(dtype) for x in (position, velocity)], axis=1
        )
        frame = lax.stop_gradient(motion[structure.anchor or 0] * (structure.anchor is not None))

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
            frame=jnp.stack([frame[:3], filled(3, 0), frame[3:]]),
            motion=motion - frame,
            beams=self.beams.initial_state(lanes),
            torsion_set=self.torsion and filled(len(structure.torsion_channels), 0),
            intact=intact,
            candidates=self.collision and self.collision.initial_state(lanes),
            fire=self.fire and self.fire.initial_state(lanes),
        )

    def advance(self, state: State, inputs: Inputs | None = None) -> tuple[State, Loads]:
        inputs = with_lane_axis(inputs or Inputs())
        step, before = self.world.step, state.motion[:, 3:]
        force, tension, state = self._forces(state, inputs)
        gravity = self.world.gravity * np.array([0, 0, -1], force.dtype)[None, :, None] * self.free[:, None]
        velocity = before + step * (scaled(self.per_mass, force) + gravity)
        if inputs.viscosity is not None:
            velocity = velocity - (velocity + state.frame[2]) * (step * inputs.viscosity)
        velocity, ground_load, state = self._contacts(state, velocity, inputs)
        if inputs.driven is not None and inputs.displacement is not None:
            wanted = (self.params.nodes.position - state.position + inputs.displacement) / step
            velocity = jnp.where(inputs.driven, wanted - state.frame[2], velocity)
        return self._slow_update(self._moved(state, velocity)), Loads(
            (velocity - before) / step, tension, ground_load
        )

    def _forces(self, state: State, inputs: Inputs) -> tuple[Array, Array, State]:
        structure, params, intact = self.structure, self.params, state.intact
        time = state.steps_taken * self.world.step
        edges = structure.edges(state.motion)
        pull, tension, beams = self.beams(edges[self.beam_edges], state.beams, time, inputs.controls)
        pulls, torsion_set = [pull], state.torsion_set
        if self.torsion is not None and intact is not None and torsion_set is not None:
            bars = edges[self.torsion_edges]
            pull, torsion_set, whole = self.torsion(
                bars, torsion_set, intact.torsion_bars, time, inputs.controls
            )
            pulls, intact = [*pulls, pull], replace(intact, torsion_bars=whole)
        if structure.slides is not None and params.slide_nodes is not None and intact is not None:
            rails = edges[self.torsion_edges.stop :, :3]
            pull, whole = slide_pulls(structure.slides, params.slide_nodes, rails, intact.slide_nodes)
            pulls, intact = [*pulls, pull], replace(intact, slide_nodes=whole)
        force = -structure.edges.transposed(join(pulls))
        if self.surfaces is not None:
            force = (
                force
                + self.surfaces(state.motion, state.frame[0] - state.frame[1], state.frame[2], intact)[0]
            )
        if params.thrusters is not None and inputs.controls is not None:
            ends, limit = structure.thruster_nodes, params.thrusters.limit
            line = state.motion[ends[:, 0], :3] - state.motion[ends[:, 1], :3]
            thrust = clip(
                inputs.controls[structure.thruster_channels] * params.thrusters.factor, -limit, limit
            )
            force = force + SparseMap.sums(ends[:, 1:], len(force)).transposed(
                scaled(thrust / norm(line), line)
            )
        if inputs.force is not None:
            force = force + inputs.force
        return force, tension, replace(state, beams=beams, torsion_set=torsion_set, intact=intact)

    def _contacts(self, state: State, velocity: Array, inputs: Inputs) -> tuple[Array, Array, State]:
        work = load = jnp.zeros_like(velocity[:, 0])
        if self.collision is not None and state.candidates is not None:
            position, before = state.motion[:, :3], state.motion[:, 3:]
            candidates = self.collision.refreshed(state.candidates, position, velocity)
            whole = None if state.intact is None else state.intact.triangles
            change, work = self.collision(candidates, position, before, velocity, whole)
            velocity, state = velocity + change, replace(state, candidates=candidates)
        if self.ground is not None:
            moving = state.velocity, velocity + state.frame[2]
            change, load, rubbing = self.ground(
                state.position, *moving, inputs.ground_height, inputs.ground_speed
            )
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
            shift, gain = lax.stop_gradient((travel[anchor], velocity[anchor]))
            move = step * drift + shift - error
            moved, faster = origin + move, drift + gain
            frame = jnp.stack([moved, (moved - origin) - move, faster])
            travel, velocity = travel - shift, velocity - (faster - drift)
        motion = jnp.concatenate([state.motion[:, :3] + travel, velocity], axis=1)
        return replace(state, steps_taken=state.steps_taken + 1, frame=frame, motion=motion)

    def _slow_update(self, state: State) -> State:
        """Fire, and what follows a broken beam. The game also runs these less often than the beams."""
        period, breakage, whole = self.structure.slow_period, self.structure.breakage, state.beams.intact
        due = state.steps_taken % period == 0
        if breakage is not None and whole is not None:
            flags = lax.stop_gradient((whole, state.intact))
            whole, intact = lax.cond(
                due & (whole == 0).any(), lambda: spread_breakage(breakage, *flags), lambda: flags
            )
            state = replace(state, beams=replace(state.beams, intact=whole), intact=intact)
        if (fire := self.fire) is not None and (heat := state.fire) is not None:
            places = state.position[fire.layout.nodes], state.velocity[fire.layout.nodes]
            heat = lax.cond(due, lambda: fire(heat, *places, whole, period * self.world.step), lambda: heat)
            state = replace(state, fire=heat)
        return state

    def widened(self, state: State, lanes: int = 1) -> State:
        """A caller's state, with a lane axis as wide as the parameters need."""
        bare = state.motion.ndim == 2
        lanes = max(lanes, self.lanes, 1 if bare else state.motion.shape[-1])

        def widen(value: Array) -> Array:
            value = value[..., None] if bare else value
            return jnp.broadcast_to(value, (*value.shape[:-1], lanes))

        return replace(jax.tree.map(widen, replace(state, steps_taken=None)), steps_taken=state.steps_taken)  # type: ignore[arg-type]


def without_lanes(state: State, like: State) -> State:
    """Drops a lane axis of 1 again, if the caller's state had none."""
    if like.motion.ndim == 3 or state.motion.shape[-1] > 1:
        return state
    return jax.tree.map(lambda value: value[..., 0] if value.ndim else value, state)


def initial_state(model: Model, *, position: ArrayLike | None = None, velocity: ArrayLike = 0.0) -> State:
    """The model at rest as placed, or with the given world positions and velocities.

    Both are (nodes, 3), with lanes as an optional last axis; one velocity (3,) serves all nodes.
    """
    stepper = Stepper(model)
    given = [
        jnp.asarray(model.params.nodes.position if position is None else position),
        jnp.asarray(velocity),
    ]
    state = stepper.initial_state(*(x if x.ndim == 3 else jnp.atleast_2d(x)[..., None] for x in given))
    bare = replace(state, motion=state.motion[..., 0])
    return state if any(x.ndim == 3 for x in given) else without_lanes(state, bare)


@jax.jit
def step(model: Model, state: State, inputs: Inputs | None = None) -> State:
    """The state one time step later. Pure: jit, vmap, grad and jvp all work on it."""
    stepper = Stepper(model)
    return without_lanes(stepper.advance(stepper.widened(state, input_lanes(inputs)), inputs)[0], state)


def input_lanes(inputs: Inputs | None) -> int:
    return max((value.shape[-1] for value in jax.tree.leaves(with_lane_axis(inputs or Inputs()))), default=1)
