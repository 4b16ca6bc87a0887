"""A car's corner figures, measured as on a kinematics rig: the body is held and each tyre's pad is raised."""

from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..model import Model
from ..physics.geometry import SHORTEST
from ..records import record
from ..stepper import Stepper
from .compliance import GRIP, Compliance, weights
from .on_wheels import Stance

# A damper's slope is taken between these speeds: past dry friction, and below any real knee.
SLOW_SPEEDS = (0.005, 0.015)  # m/s
BODY_FLEX = 0.1  # of the sag under its own weight; a node that strays further from the rest is not the body's
BODY_ROUNDS = 4
PAD_TIE = 0.1  # N/m and N·m/rad; a pad under one or two nodes could otherwise turn with nothing to stop it
LIFT_OFF = 3e-4  # m of tilt that unloads a tyre's node, so that one which barely touches barely counts
LOOSE_SAG = 2.0  # m; a car that sagged so far would ride at 0.35 Hz, so such a node hangs by nothing
SHARED_PENALTY = 4  # a heave damper, half this corner's, then counts a sixteenth
LEAST_SLOPE = 1.0  # N·s/m; where nothing damps, the beam that moves most stands for the damper
ROLL = np.array([[1, -1, 0, 0], [-1, 1, 0, 0], [0, 0, 1, -1], [0, 0, -1, 1]])  # each corner's axle, rolled

Number = TypeVar("Number")


@record
class Linkage:
    """All that doesn't depend on the dampers. Matrices have a column for each corner that is moved."""

    load: Array  # N
    sprung_mass: Array  # kg
    ride_height: Array  # m, of the body's lowest node in that quarter
    wheel_rates: Array  # N/m, (corners, corners), with the bars
    tyre_rate: Array  # N/m
    ride_rate: Array  # N/m of the pad in heave, with the tyres' grip against scrub
    ride_ratios: Array  # (beams, corners), shortening for each metre of a pad, likewise
    beam_ratios: Array  # (beams, corners), shortening for each metre of a hub's bump travel
    beam_lengths: Array  # m, at rest
    body: Array  # (nodes,), from 1 for the body's nodes to 0 for the suspension's
    position: Array  # (nodes, 3) in m, at rest


@record
class Figures(Generic[Number]):
    """In SI: of one corner, or arrays of the four."""

    load: Number
    wheel_rate: Number  # at the hub, with both wheels of the axle moving alike
    motion_ratio: Number  # damper travel over wheel travel
    ride_frequency: Number  # Hz, undamped, standing on spring and tyre in series
    damping_ratio: Number  # of that motion, from the mean of the slow slopes
    bump_damping_ratio: Number
    rebound_damping_ratio: Number
    anti_roll_rate: Number  # what the wheel rate gains in roll
    tyre_rate: Number
    sprung_mass: Number
    unsprung_mass: Number
    ride_height: Number  # of the body's lowest node in that quarter
    damper: Any  # the corner's own beam that damps most, by its place among the vehicle's beams


def _rigid_motions(position: Array, shares: Array) -> Array:
    """(6, 3, nodes): along z, x and y, then about each, through the centre that the nodes' `shares` give."""
    axes = np.eye(3)[[2, 0, 1], :, None]
    arms = position - jnp.average(position, axis=1, weights=shares, keepdims=True)
    turns = jnp.cross(axes, arms, axisa=1, axisb=0, axisc=1)
    return jnp.concatenate([jnp.broadcast_to(axes, turns.shape), turns])


def _work(loads: Array, shapes: Array) -> Array:
    return jnp.einsum("ixn,jxn->ij", loads, shapes)


def _body(sag: Array, rigid: Array, mass: Array, hubs: Array) -> Array:
    """The body is the heavy part that sags as one. This is a rigid fit that sheds the nodes that don't."""
    size = (sag**2).sum(axis=0)
    attached = ~hubs & (size < LOOSE_SAG**2)
    scale = BODY_FLEX**2 * jnp.average(size, weights=mass * (size < LOOSE_SAG**2))

    def refit(share: Array, _: None) -> tuple[Array, None]:
        inertia = rigid * mass * share
        motion = jnp.linalg.solve(_work(inertia, rigid), _work(inertia, sag[None]))[:, 0]
        stray = ((sag - jnp.tensordot(motion, rigid, 1)) ** 2).sum(axis=0)
        return attached / (1 + (stray / scale) ** 2), None

    return jax.lax.scan(refit, 1.0 * attached, length=BODY_ROUNDS)[0]


def _following(rates: Array, ties: Array) -> Array:
    """All the pads' motions as each one is raised, with springs of `ties` on their slides and turns."""
    held = rates[4:, 4:] + jnp.diag(ties + PAD_TIE)
    return jnp.concatenate([np.eye(4), -jnp.linalg.solve(held, rates[4:, :4])])


@jax.jit
def linkage(model: Model, stance: Stance) -> Linkage:
    """Needs float64 and no lanes. Derivatives by the model take in the change of the resting pose."""
    mass, pads = model.params.nodes.mass, stance.pads
    car = Compliance(model, stance.state, pads.any(axis=0))
    position = car.state.position[..., 0].T
    # Each pad raised, then each slid, then each turned about its centre of pressure
    moves = jax.vmap(lambda pad: pad * _rigid_motions(position, pad * car.ground_load), out_axes=1)(pads)
    moves = moves.reshape(-1, *position.shape)
    on_hubs = np.c_[[0, 0, 1]] * stance.hubs.sum(axis=0)  # 1 N each
    shapes = car.shapes(jnp.concatenate([jnp.stack([weights(model), on_hubs]), GRIP * moves]))
    sag, on_tyres, shapes = shapes[0], shapes[1], shapes[2:]
    rigid = _rigid_motions(position, mass)
    body = _body(sag, rigid, mass, (stance.wheels | (stance.hubs > 0)).any(axis=0))
    clamps = rigid * mass * body
    clamped = car.shapes(clamps)
    shapes = shapes - jnp.tensordot(
        jnp.linalg.solve(_work(clamps, clamped), _work(clamps, shapes)).T, clamped, 1
    )
    rates = GRIP * _work(moves, moves - shapes)
    # For the wheel's rate and ratios the pads float and tilt: a rolling tyre holds no side force from scrub,
    # and a polygon that rocks on its corners has moments that no round tyre has.
    floating = _following(rates, jnp.zeros(len(rates) - 4))
    # In a bounce they grip, and resist tilting as far as the load is spread over the tread.
    spread = (moves[12:] ** 2).sum(axis=1) @ car.ground_load / LIFT_OFF
    gripping = _following(rates, jnp.concatenate([np.full(8, GRIP), spread]))
    travel = stance.hubs @ shapes[:, 2].T @ floating
    per_hub = floating @ jnp.linalg.inv(travel)
    first, second = model.structure.beam_nodes[np.argsort(model.structure.beams.order)].T
    span = position[:, second] - position[:, first]
    length = jnp.sqrt((span**2).sum(axis=0) + SHORTEST**2)
    shortening = jnp.einsum("xb,cxb->bc", span / length, shapes[..., first] - shapes[..., second])
    if (intact := stance.state.beams.intact) is not None:
        shortening = shortening * intact[np.argsort(model.structure.beams.order)]
    load = pads @ car.ground_load
    unsprung = shapes[:, 2] @ (mass * (1 - body)) @ per_hub
    underside = stance.quarters & (body > 0.5) & model.structure.touches_ground
    return Linkage(
        load=load,
        sprung_mass=load / model.params.world.gravity - unsprung,
        ride_height=jnp.where(underside, position[2], np.inf).min(axis=1),
        wheel_rates=rates[:4] @ per_hub,
        tyre_rate=1 / (stance.hubs @ on_tyres[2]),
        ride_rate=(rates[:4] @ gripping).sum(axis=1),
        ride_ratios=shortening @ gripping,
        beam_ratios=shortening @ per_hub,
        beam_lengths=length,
        body=body,
        position=position.T,
    )


def _shared(at_pads: Array, at_hubs: Array) -> Array:
    """Each axle's total at its pads, split as at its hubs. Which nodes one tyre stands on is mere chance."""
    return at_hubs * (np.abs(ROLL) @ at_pads) / (np.abs(ROLL) @ at_hubs)


@jax.jit
def figures(model: Model, links: Linkage, stance: Stance) -> Figures[Array]:
    """The model may have other dampers than the one that `links` is from."""
    stepper, order = Stepper(model), np.array(model.structure.beams.order)
    speeds = np.r_[np.negative(SLOW_SPEEDS), SLOW_SPEEDS]
    tension = stepper.beams.tension(
        links.beam_lengths[order, None], jnp.tile(speeds, (len(order), 1)), stepper.world.smoothing
    )
    shortening, lengthening = ((tension[:, 1::2] - tension[:, ::2]) / np.diff(speeds)[::2])[
        np.argsort(order)
    ].T
    per_pad = links.ride_ratios
    heave = per_pad.sum(axis=1)
    bump, rebound = jnp.where(
        heave > 0, jnp.stack([shortening, lengthening]), jnp.stack([lengthening, shortening])
    )
    wheel_rate = links.wheel_rates.sum(axis=1)
    critical = 2 * jnp.sqrt(_shared(links.ride_rate, wheel_rate) * links.sprung_mass)
    bump_ratio, rebound_ratio = (
        _shared((slope * heave) @ per_pad, jnp.abs(slope) @ links.beam_ratios**2 + LEAST_SLOPE) / critical
        for slope in (bump, rebound)
    )
    of_wheels = stance.wheels.any(axis=0)[model.structure.beam_nodes[np.argsort(order)]].any(axis=1)
    own = per_pad**2 / ((per_pad**2).sum(axis=1, keepdims=True) + SHORTEST**2)
    damping = ((bump + rebound + LEAST_SLOPE) * ~of_wheels)[:, None] * per_pad**2
    damper = jnp.argmax(damping * own**SHARED_PENALTY, axis=0)
    return Figures(
        load=links.load,
        wheel_rate=wheel_rate,
        motion_ratio=jnp.abs(links.beam_ratios.sum(axis=1)[damper]),
        ride_frequency=critical / (4 * np.pi * links.sprung_mass),
        damping_ratio=(bump_ratio + rebound_ratio) / 2,
        bump_damping_ratio=bump_ratio,
        rebound_damping_ratio=rebound_ratio,
        anti_roll_rate=(links.wheel_rates * ROLL).sum(axis=1) - wheel_rate,
        tyre_rate=links.tyre_rate,
        sprung_mass=links.sprung_mass,
        unsprung_mass=links.load / model.params.world.gravity - links.sprung_mass,
        ride_height=links.ride_height,
        damper=damper,
    )
