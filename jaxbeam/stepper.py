"""One time step: add up the forces, predict velocities, resolve contacts, move (semi-implicit Euler)."""

from dataclasses import fields, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from .collision_search import no_candidates, refreshed, strays
from .engine import Loop, Sum, at, each, shared, sums_like, varying_alike
from .model import Inputs, Model, State
from .physics.beams import Beams
from .physics.collision import Body, resolve_collisions
from .physics.damage import Intact, spread_breakage
from .physics.fire import Fire
from .physics.geometry import transposed
from .physics.ground import Footing, Ground
from .physics.motion import Drive, Push, moved_frame, node_law, predicted_velocity
from .physics.rails import Slides
from .physics.surfaces import Surfaces
from .physics.thrusters import thruster_loop
from .physics.torsion import TorsionBars
from .physics.world import Frame, Moment, Node, Surroundings
from .records import record, with_lane_axis


@record
class Loads:
    """By-products of a step, which hold at the time that it starts from."""

    acceleration: Array  # (3, nodes, lanes)
    tension: Array  # (beams, lanes)
    ground_load: Array  # (nodes, lanes), along the ground's normal


@record
class _Measured:
    """What some laws need that is gathered over other elements."""

    volumes: Any
    rail_distances: Any
    ground_cells: Any
    anchor_velocity: Any


def _unchanged(value: Any) -> Any:
    return value


def _prediction(
    node: Node, push: Push, centre: Any, radius: Array, around: Surroundings
) -> tuple[Any, Array]:
    predicted = predicted_velocity(node, push, around)
    return predicted, strays(node.position, predicted, centre, radius, around.world.step)


class Stepper:
    """A model's laws, with their constants worked out once. Its states always have a lane axis."""

    def __init__(self, model: Model, moving_beams: np.ndarray | None = None) -> None:
        """If given, `moving_beams` marks the only beams whose parameters need derivatives."""
        self.dtype = jnp.result_type(model.params.world.step)
        structure, params = model.structure, with_lane_axis(model.params, self.dtype)
        self.structure, self.params, self.world = structure, params, params.world
        self.lanes = max(value.shape[-1] for value in jax.tree.leaves(params))
        self.free = ~structure.fixed[:, None]
        mass, placed, world, size = (
            params.nodes.mass,
            transposed(params.nodes.position),
            params.world,
            structure.elements,
        )
        self.placed, self.per_mass = placed, jnp.where(self.free, 1 / mass, 0)
        self.beams = Beams(structure.beams, structure.edge_nodes, params.beams, placed, world, size)
        if moving_beams is not None:
            self.beams.hold(moving_beams)
        self.torsion = self.slides = self.surfaces = self.ground = self.fire = None
        if (bars := params.torsion_bars) is not None:
            self.torsion = TorsionBars(
                structure.torsion_nodes, structure.torsion_channels, bars, placed, size
            )
        if structure.slides is not None and params.slide_nodes is not None:
            self.slides = Slides(structure.slide_nodes, structure.slides, params.slide_nodes)
        if structure.surfaces is not None:
            self.surfaces = Surfaces(
                structure.surfaces, params.aero, params.fill_pressure, world, placed, size
            )
        if params.ground is not None:
            self.ground = Ground(params.ground, size)
        if structure.fire is not None and params.fire is not None:
            self.fire = Fire(structure.fire, params.fire, mass, world, size)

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
            return jnp.full((rows, 1), value, dtype)

        intact = None
        if (breakage := structure.breakage) is not None:
            watches = (
                breakage.triangle_edges,
                breakage.volume_beams,
                breakage.torsion_beams,
                breakage.slide_beams,
            )
            intact = Intact(*(filled(watch.size, 1) for watch in watches))
        state = State(
            steps_taken=jnp.zeros((), dtype),
            frame=jnp.stack([origin, jnp.zeros_like(origin), drift]),
            relative_position=position - origin[:, None],
            relative_velocity=velocity - drift[:, None],
            beams=self.beams.initial_state(),
            torsion_set=filled(len(structure.torsion_channels), 0) if self.torsion else None,
            intact=intact,
            candidates=no_candidates(structure.collision, dtype) if structure.collision else None,
            fire=self.fire.initial_state() if self.fire else None,
        )
        return self.widened(state, lanes)

    def moment(self, state: State, controls: Array | None = None) -> Moment:
        around = Surroundings(
            shared(self.world), Frame(*shared(state.frame)), shared(state.steps_taken[None])
        )
        return Moment(Node(state.relative_position, state.relative_velocity), controls, around)

    def advance(self, state: State, inputs: Inputs | None = None) -> tuple[State, Loads]:
        inputs = with_lane_axis(inputs or Inputs(), self.dtype)
        now = self.moment(state, inputs.controls)
        measured = self._measure(now)
        force, tension, state = self._forces(now, state, measured, inputs)
        push = Push(at(force), at(self.per_mass), shared(inputs.viscosity))
        collided, work, state = self._collisions(now, state, push)
        acceleration, load, state = self._move(now, state, push, collided, work, measured, inputs)
        return self._slow_update(state), Loads(acceleration, tension, load)

    def force(self, state: State) -> Array:
        """On each node, (3, nodes, lanes) in N, from all but gravity and contact."""
        now = self.moment(state)
        return self._forces(now, state, self._measure(now), Inputs())[0]

    def _each(self, loops: list[Loop], results: Any) -> Any:
        return each(loops, results, self.structure.elements)

    def _measure(self, now: Moment) -> _Measured:
        loops, volumes, distances, cells, anchor = [], None, None, None, None
        if self.surfaces and self.surfaces.fill is not None:
            volumes = sums_like(self.surfaces.fill)
            loops.append(self.surfaces.volume_loop(now.nodes.position, volumes))
        if self.slides and self.slides.rails.segments > 1:
            distances = Sum(len(self.slides.nodes))
            loops.append(self.slides.distance_loop(now, distances))
        if self.ground and self.ground.grid:
            loop, cells = self.ground.cell_loop(now.nodes.position, now.around.frame)
            loops.append(loop)
        if self.structure.anchor is not None:  # apart, so that the velocities can be updated in place
            anchor = Sum(3)
            loops.append(
                Loop(lax.stop_gradient, (at(now.nodes.velocity, self.structure.anchor),), shared(anchor))
            )
        return self._each(loops, _Measured(volumes, distances, cells, anchor))

    def _forces(
        self, now: Moment, state: State, measured: _Measured, inputs: Inputs
    ) -> tuple[Array, Array, State]:
        structure, intact = self.structure, state.intact
        force, tension = sums_like((self.placed, self.params.beams.spring))
        beams, twist, whole = sums_like(state.beams), sums_like(state.torsion_set), intact
        loops = self.beams.loops(now, state.beams, force, tension, beams)
        if self.torsion and intact and whole:
            whole = replace(whole, torsion_bars=sums_like(intact.torsion_bars))
            loops.append(
                self.torsion.loop(
                    now, (state.torsion_set, intact.torsion_bars), force, (twist, whole.torsion_bars)
                )
            )
        if self.slides and intact and whole:
            whole = replace(whole, slide_nodes=sums_like(intact.slide_nodes))
            loops.append(
                self.slides.loop(now, measured.rail_distances, intact.slide_nodes, force, whole.slide_nodes)
            )
        if self.surfaces:
            loops += self.surfaces.loops(now, measured.volumes, intact, force)
        if (thrusters := self.params.thrusters) and inputs.controls is not None:
            loops.append(
                thruster_loop(structure.thruster_nodes, structure.thruster_channels, thrusters, now, force)
            )
        if inputs.force is not None:
            loops.append(Loop(_unchanged, (at(transposed(inputs.force)),), at(force)))
        return self._each(
            loops, (force, tension, replace(state, beams=beams, torsion_set=twist, intact=whole))
        )

    def _collisions(self, now: Moment, state: State, push: Push) -> tuple[Array | None, Array | None, State]:
        layout, candidates, params = self.structure.collision, state.candidates, self.params
        if not (layout and candidates and params.friction and params.triangle_friction):
            return None, None, state
        predicted, stale = sums_like(self.placed), Sum()
        reads = at(now.nodes), push, at(candidates.centre), at(candidates.radius), now.around
        predicted, stale = self._each(
            [Loop(_prediction, reads, (at(predicted), shared(stale)))], (predicted, stale)
        )
        candidates = refreshed(
            layout, candidates, stale, now.nodes.position, predicted, self.placed, self.world.step
        )
        bodies = Body(now.nodes.position, now.nodes.velocity, predicted, self.per_mass)
        frictions, whole = (
            (params.friction, params.triangle_friction),
            state.intact.triangles if state.intact else None,
        )
        change, work = resolve_collisions(
            candidates.pairs, bodies, whole, *frictions, now.around.world, self.structure.elements
        )
        return change, work, replace(state, candidates=candidates)

    def _footing(self, measured: _Measured, inputs: Inputs) -> Footing | None:
        if self.ground is None:
            return None
        return Footing(
            collides=at(self.structure.touches_ground[:, None]),
            mass=at(self.params.nodes.mass),
            friction=at(self.params.friction),
            surface=at(self.ground.params.surface, 0),
            stiffness=shared(self.ground.params.stiffness),
            terrain=self.ground.terrain(measured.ground_cells),
            lifted=at(inputs.ground_height),
            rising=at(inputs.ground_speed),
        )

    def _move(
        self,
        now: Moment,
        state: State,
        push: Push,
        collided: Array | None,
        work: Array | None,
        measured: _Measured,
        inputs: Inputs,
    ) -> tuple[Array, Array, State]:
        drive = anchor = None
        if inputs.driven is not None and inputs.displacement is not None:
            drive = at(Drive(transposed(inputs.driven), self.placed, transposed(inputs.displacement)))
        nodes, acceleration, frame = sums_like(now.nodes), sums_like(self.placed), state.frame
        load = self.ground and sums_like(self.per_mass)
        fire = state.fire and replace(state.fire, contact_work=sums_like(state.fire.contact_work))
        works = jax.tree.leaves([state.fire.contact_work, work]) if state.fire else []
        loops = []
        if self.structure.anchor is not None:
            anchor, frame = shared(measured.anchor_velocity), sums_like(frame)
            loops.append(Loop(moved_frame, (anchor, now.around), shared(frame)))
        reads = (
            at(now.nodes),
            push,
            at(collided),
            self._footing(measured, inputs),
            drive,
            anchor,
            at(works),
            now.around,
        )
        loops.append(Loop(node_law, reads, at((nodes, acceleration, load, fire and fire.contact_work))))
        moved = replace(
            state, frame=frame, relative_position=nodes.position, relative_velocity=nodes.velocity, fire=fire
        )
        # The state comes first, so that each of its arrays is the one to reuse its predecessor's memory.
        moved, acceleration, load = self._each(loops, (moved, acceleration, load))
        load = jnp.zeros_like(acceleration[0]) if load is None else load
        return acceleration, load, replace(moved, steps_taken=state.steps_taken + 1)

    def _slow_update(self, state: State) -> State:
        """Fire, and what follows a broken beam. The game also runs these less often than the beams."""
        period, breakage, size = self.structure.slow_period, self.structure.breakage, self.structure.elements
        before = state.beams.intact, state.intact, state.fire
        if not (self.fire or (breakage and state.beams.intact is not None)):
            return state

        def update() -> tuple:
            whole, intact, heat = before
            if breakage and whole is not None and intact:
                flags = lax.stop_gradient((whole, intact))
                whole, intact = lax.cond(
                    (whole == 0).any(), lambda: spread_breakage(breakage, *flags, size), lambda: flags
                )
            if self.fire and heat:
                heat = self.fire.later(self.moment(state), heat, whole, period * self.world.step)
            return whole, intact, heat

        whole, intact, heat = lax.cond(state.steps_taken % period == 0, update, lambda: before)
        return replace(state, beams=replace(state.beams, intact=whole), intact=intact, fire=heat)

    def widened(self, state: State, lanes: int = 1) -> State:
        """A caller's state, with a lane axis as wide as the parameters need."""
        bare = state.frame.ndim == 2
        lanes = max(lanes, self.lanes, 1 if bare else state.frame.shape[-1])

        def widen(value: Array) -> Array:
            value = value[..., None] if bare else value
            return jnp.broadcast_to(value, (*value.shape[:-1], lanes))

        wide = jax.tree.map(widen, replace(state, steps_taken=None))  # type: ignore[arg-type]
        return varying_alike(replace(wide, steps_taken=state.steps_taken), self.params)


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
    given = [(getattr(inputs, one.name, None), one.metadata["rank"]) for one in fields(Inputs)]
    return max((jnp.shape(x)[-1] for x, rank in given if x is not None and jnp.ndim(x) > rank), default=1)
