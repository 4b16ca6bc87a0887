"""The state that a run starts from: placed or settled, then dropped, thrown or set rolling."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbeam.analysis import STILL_MOVING, Rest, come_to_rest, lowered, rested, run_steps, without_creep
from jaxbeam.build import Assembly, Settings
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle
from jaxbeam.model import Inputs, Model, State
from jaxbeam.physics import cross, dot, norm, transposed, upwards
from jaxbeam.stepper import Loads, Stepper

from ....solvers.space import Unknown
from ....study.selectors import select
from ...instant import Instant
from ..rig import Setup
from .drives import Drives
from .surroundings import placed_positions

SLOW_REACH = 5.0  # m/s, how far a fitted starting speed may plausibly be from its first guess
_MOST_ENTANGLED = 16  # values; one with a derivative is enough, and hundreds take long to compile

_SHAKER_RIM = 6  # nodes; a rim of three rays only stands


@jax.jit
def run_driven(
    model: Model, state: State, drives: Drives, first: int, count: int, viscosity: float
) -> tuple[State, Loads]:
    """Steps from number `first`, or with the inputs held there while there is viscosity.

    One compilation serves both settling and the review of a run.
    """
    moving = jnp.where(viscosity > 0, 0, 1)

    def inputs(number: Array) -> Inputs:
        return replace(drives.at(first + moving * number, moving=moving), viscosity=jnp.asarray(viscosity))

    return run_steps(model, state, count, inputs)


def _held_inputs(drives: Drives, scenario: Array | None) -> Inputs:
    return drives.at(0, scenario, moving=0)


@partial(jax.jit, static_argnames="on_ground")
def _placed_state(model: Model, drives: Drives, scenario: Array | None, on_ground: bool) -> State:
    stepper, inputs = Stepper(model), _held_inputs(drives, scenario)
    position = stepper.placed
    if inputs.displacement is not None:
        position = position + transposed(inputs.displacement)
    elif on_ground:
        position = lowered(stepper, position, 0.0 if inputs.ground_height is None else inputs.ground_height)
    return stepper.initial_state(position, jnp.zeros_like(position))


def entangled(state: State, values: Mapping[str, Array]) -> State:
    """The same state, but formally dependent on the values wherever it soon will be.

    JAX traces a loop's body again each time a derivative reaches one more part of its state, and nested loops
    multiply that.
    """
    if not values:
        return state
    some = list(values.values())[:_MOST_ENTANGLED]
    nothing = 0 * jnp.stack(jnp.broadcast_arrays(*some)).sum(axis=0).astype(state.frame.dtype)
    moving = state.relative_position, state.relative_velocity, state.torsion_set
    memory = state.beams.filtered_rate, state.beams.plastic_set
    (position, velocity, twist), (rate, stretch) = jax.tree.map(lambda x: x + nothing, (moving, memory))
    beams = replace(state.beams, filtered_rate=rate, plastic_set=stretch)
    return replace(
        state, relative_position=position, relative_velocity=velocity, torsion_set=twist, beams=beams
    )


def _moves_the_rest(assembly: Assembly) -> bool:
    """Whether a free variable can change the pose at rest. Dampers, drag and fire can't."""
    varying = assembly.varying
    beams = replace(varying.beams, damp=False, cutoff=False)  # type: ignore[arg-type]
    if beams.bounded is not None:
        dampers = ("damp_rebound", "damp_fast", "damp_rebound_fast", "split", "split_rebound")
        idle = dict.fromkeys((*dampers, "limit_damp", "limit_damp_rebound"), False)
        beams = replace(beams, bounded=replace(beams.bounded, **idle))  # type: ignore[arg-type]
    if beams.expansion is not None:
        beams = replace(beams, expansion=replace(beams.expansion, damp=False))  # type: ignore[arg-type]
    world = replace(varying.world, plate_coefficient=False)  # type: ignore[arg-type]
    return any(jax.tree.leaves(replace(varying, world=world, beams=beams, aero=None, fire=None)))


class Start:
    def __init__(
        self, setup: Setup, vehicle: Vehicle, settings: Settings, assembly: Assembly, drives: Drives
    ) -> None:
        experiment, structure, model = setup.experiment, assembly.structure, assembly.model
        self.experiment, self._step = experiment, settings.step
        self.warnings: list[str] = []
        self._launch = jax.jit(self.launched)
        self.held: np.ndarray = (
            np.zeros((len(vehicle.nodes), 3), bool)
            if drives.motion is None
            else np.asarray(drives.motion).sum(axis=0) > 0
        )
        self._movable = ~structure.fixed[:, None] & ~self.held
        self._moves_the_rest, self._on_ground = _moves_the_rest(assembly), settings.gravity > 0
        self._shifts = self._read_shifts(setup, vehicle)
        self.unknowns = tuple(size for *_, size in self._shifts if isinstance(size, Unknown))
        held_up = structure.fixed.any() or self.held[:, 2].any() or settings.water_level is not None
        can_rest = held_up or structure.touches_ground.any() or not settings.gravity
        settles = (can_rest and settings.gravity != 0) if experiment.settle is None else experiment.settle
        if settles and not can_rest:
            self.warnings.append("nothing holds the model up, so it can't settle and starts as placed.")
        zeroed = [sensor.name for sensor in experiment.sensors if sensor.offset == "rest"]
        if zeroed and not can_rest:
            raise InputError(
                f'sensor "{zeroed[0]}" has offset = "rest", but nothing holds the model up, so it has no '
                "pose at rest. Give the offset as a number."
            )
        self._pushes_away = self._scenarios_differ = False
        # The pose at rest is also needed by a run that starts as placed, if it is a sensor's zero.
        self._pose: Rest | None = None
        if (settles or zeroed) and can_rest and self._movable.any():
            self._pose = self._come_to_rest(model, drives)
            if self._pose.speed > STILL_MOVING and drives.force is not None:
                self._pushes_away = True
                self._pose = self._come_to_rest(model, drives)
            if self._pose.speed > STILL_MOVING:
                remedy = f'give "{zeroed[0]}" its offset as a number' if zeroed else "set settle = false"
                self.warnings.append(
                    f"the model was still moving at {self._pose.speed:.2g} m/s after settling, so it may be "
                    f"falling over, rolling or sliding. Hold it, or {remedy}."
                )
        self.rest = self._pose if settles else None  # what the run starts from
        if self.rest is None and settings.ground and not experiment.terrain:
            lifts = [mask[:, 2] * size for mask, _, size in self._shifts if not isinstance(size, Unknown)]
            if (sum(lifts, placed_positions(vehicle)[:, 2])[structure.touches_ground] < -0.01).any():
                self.warnings.append(
                    "some nodes start below the ground and are pushed out. "
                    "Set ground = false or settle = true."
                )
        index = {name: number for number, name in enumerate(structure.node_names)}
        rolling = vehicle.wheels if self.rest is not None and settings.ground else ()
        if any(experiment.velocity[:2]) and any(len(w.hub_nodes) <= _SHAKER_RIM for w in rolling):
            self.warnings.append("the wheels have too few rays to roll. Give the road to posts instead.")
        self._wheels = [
            [
                np.array([index[name] for name in names])
                for names in (w.axle, w.tyre_nodes or w.hub_nodes, w.tyre_nodes + w.hub_nodes)
            ]
            for w in rolling
        ]

    def _read_shifts(self, setup: Setup, vehicle: Vehicle) -> list[tuple[np.ndarray, bool, float | Unknown]]:
        """Each as its (nodes, 6) mask, whether the wheels roll with it, and its size."""
        experiment, everything = self.experiment, list(range(len(vehicle.nodes)))
        velocity = _seen_velocity(setup) if experiment.velocity == "fit" else experiment.velocity
        wanted: list[tuple] = [(everything, "z", "position", experiment.drop, "")]
        wanted += [
            (everything, axis, "velocity", size, f"velocity {axis}")
            for axis, size in zip("xyz", velocity, strict=True)
        ]
        for number, one in enumerate(experiment.initial, start=1):
            nodes = select(vehicle, "nodes", one.nodes)
            wanted += [
                (nodes, one.axis, kind, getattr(one, kind), f"initial {kind} {number}")
                for kind in ("position", "velocity")
            ]
        shifts = []
        for nodes, axis, kind, size, name in wanted:
            mask = np.zeros((len(everything), 6), bool)
            mask[nodes, "xyz".index(axis) + 3 * (kind == "velocity")] = True
            if size:
                amount = _unknown(setup, name, kind, axis, nodes is everything) if size == "fit" else size
                shifts.append((mask & np.tile(self._movable, 2), name.startswith("velocity"), amount))
        return shifts

    def shared(self, scenarios_differ: bool) -> "Start":
        """For a rig whose lanes are several runs. Those that begin alike need only one settling."""
        start = copy(self)
        start._scenarios_differ = scenarios_differ
        return start

    def states(
        self, model: Model, values: Mapping[str, Array], drives: Drives, scenario: Array | None, lanes: int
    ) -> tuple[State, State]:
        """The state that the run starts from, and the one at rest if the run or a sensor needs it."""
        stepper = Stepper(model)

        def placed(on_ground: bool) -> State:
            return stepper.widened(_placed_state(model, drives, scenario, on_ground=on_ground), lanes)

        if self._pose is None:
            pose = placed(False)
        elif self._moves_the_rest or self._scenarios_differ:
            held = _held_inputs(self._while_settling(drives), scenario)
            pose = rested(model, entangled(placed(self._on_ground), values), held, self._step)
        else:
            pose = replace(stepper.widened(self._pose.state, lanes), fire=placed(False).fire)
        return self.launched(placed(False) if self.rest is None else pose, values, drives, scenario), pose

    def at_rest(self, model: Model, pose: State, drives: Drives, scenario: Array | None) -> Instant:
        """What the sensors see at the pose, in the still air that the model settled in."""
        stepper = Stepper(without_creep(model))
        loads = stepper.advance(pose, _held_inputs(self._while_settling(drives), scenario))[1]
        return Instant(stepper, pose, loads)

    def state_on_host(self, model: Model, values: Mapping[str, Array], drives: Drives) -> State:
        """The starting state for one set of values, with no further loop to compile."""
        state = _placed_state(model, drives, None, on_ground=False)
        if self.rest is not None:
            settled = self._come_to_rest(model, drives) if self._moves_the_rest else self.rest
            state = replace(settled.state, fire=state.fire)
        return self._launch(state, values, drives, None)

    def compile_for_host(self, model: Model, values: Mapping[str, Array], drives: Drives) -> None:
        """Compiles `state_on_host` and a run from it, without settling or stepping."""
        state = _placed_state(model, drives, None, on_ground=False)
        run_driven(model, self._launch(state, values, drives, None), drives, 0, 0, 0.0)

    def _while_settling(self, drives: Drives) -> Drives:
        """A force that leaves the model no rest, as one that overcomes friction, begins with the run."""
        if drives.force is None or not self._pushes_away:
            return drives
        return replace(drives, force=jnp.zeros_like(drives.force))

    def _come_to_rest(self, model: Model, drives: Drives) -> Rest:
        drives = self._while_settling(drives)

        def run(calm: Model, state: State, count: int, viscosity: float) -> tuple[State, Loads]:
            return run_driven(calm, state, drives, 0, count, viscosity)

        placed = _placed_state(model, drives, None, on_ground=self._on_ground)
        return come_to_rest(model, placed, run, self.held)

    @property
    def resettling(self) -> float:
        """Roughly the seconds that each run spends on settling with its own values."""
        return self._pose.seconds if self._pose is not None and self._moves_the_rest else 0.0

    def launched(
        self, state: State, values: Mapping[str, Array], drives: Drives, scenario: Array | None
    ) -> State:
        position, velocity = state.relative_position, state.relative_velocity
        rolling = jnp.zeros_like(velocity[:, :1])
        for mask, rolls, size in self._shifts:
            amount = values[size.name].astype(position.dtype) if isinstance(size, Unknown) else size
            places, speeds = np.split(mask.T[..., None].astype(position.dtype), 2)
            position, velocity = position + places * amount, velocity + speeds * amount
            rolling = rolling + rolls * speeds.max(axis=1, keepdims=True) * amount
        if any(rolls for _, rolls, _ in self._shifts):
            for axle, rim, spinning in self._wheels:
                velocity = velocity.at[:, spinning].add(_spin(position, axle, rim, spinning, rolling))
        if drives.motion is not None:  # driven nodes arrive at the start already moving
            now, before = (drives.at(number, scenario).displacement for number in (-1, -2))
            velocity = velocity + transposed(now - before) / drives.step  # type: ignore[operator]
        return replace(state, relative_position=position, relative_velocity=velocity)


def _seen_velocity(setup: Setup) -> tuple[float | str, ...]:
    """A speed across all logged motion would only trade off against drag, so it stays zero."""
    logged = [sensor for sensor in setup.experiment.sensors if sensor.name in setup.measured]
    if not logged or any(sensor.kind not in ("position", "velocity") for sensor in logged):
        return ("fit",) * 3
    return tuple("fit" if any(sensor.axis == axis for sensor in logged) else 0.0 for axis in "xyz")


def _unknown(setup: Setup, name: str, kind: str, axis: str, whole: bool) -> Unknown:
    """Starts from what a sensor of that very motion first reads, where there is one."""
    logged = [
        (sensor, setup.measured[sensor.name])
        for sensor in setup.experiment.sensors
        if sensor.axis == axis and sensor.name in setup.measured
    ]
    if kind == "position":
        spread = next((float(series.values.std()) for sensor, series in logged if sensor.kind == kind), 0.0)
        return Unknown(name, 0.0, -np.inf, np.inf, spread or 0.01, unit="m")
    guesses = [
        series.values[0] for sensor, series in logged if whole and sensor.kind == kind and sensor.gain == 1
    ]
    return Unknown(
        name, float(guesses[0]) if guesses else 0.0, -np.inf, np.inf, SLOW_REACH if whole else 0.2, unit="m/s"
    )


def _spin(position: Array, axle: np.ndarray, rim: np.ndarray, spinning: np.ndarray, velocity: Array) -> Array:
    """The velocities that make a wheel roll at `velocity` over level ground."""
    axis = position[:, axle[1:]] - position[:, axle[:1]]
    axis = axis / norm(axis)
    centre = position[:, rim].mean(axis=1, keepdims=True)
    arm = position[:, rim] - centre
    free_radius = norm(arm - dot(arm, axis) * axis).mean(axis=0)
    # A tyre's rolling radius lies a third of the way from its free radius to its loaded one.
    radius = lax.stop_gradient((2 * free_radius - arm[2].min(axis=0)) / 3)
    rate = dot(cross(jnp.broadcast_to(upwards(axis), axis.shape), velocity), axis) / radius
    return cross(rate * axis, position[:, spinning] - centre)
