"""Bounces a car in the simulator, and reads each axle's frequency and damping off the body's motion."""

from dataclasses import replace

import jax
import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

import jaxbeam
from jaxbeam.analysis import standing
from jaxbeam.build import assemble
from jaxbeam.stepper import without_lanes

PUSH = 0.05  # m/s downwards
EVERY = 20  # steps


def with_even_dampers(model, share):
    """One slope in bump and rebound, so that the decay is that of a linear system."""
    beams, rows = model.params.beams, model.structure.beams.rows("bounded")
    mean = share * (beams.damp[rows] + beams.bounded.damp_rebound) / 2
    bounded = replace(beams.bounded, damp_rebound=mean)
    beams = replace(beams, damp=beams.damp.at[rows].set(mean), bounded=bounded)
    return replace(model, params=replace(model.params, beams=beams))


def bounced(vehicle, car, share=1.0):
    """The model that was bounced, then the front and rear frequencies and damping ratios that it showed.

    The axles move each other through the body, so a body on two springs and dampers is fitted to both.
    """
    model = with_even_dampers(assemble(vehicle, standing()).model, share)
    mass, along = np.asarray(model.params.nodes.mass), car.linkage.position[:, 1]
    front, rear = (car.stance.hubs @ along).reshape(2, 2).mean(axis=1)
    levers = np.array([along - rear, front - along]) / (front - rear)
    weighted = levers * mass * car.linkage.body
    inertia = weighted @ levers.T
    heights = np.linalg.solve(inertia, weighted)
    sprung = car.linkage.sprung_mass.reshape(2, 2).sum(axis=1)
    inertia += np.diag(sprung - inertia.sum(axis=1))  # the sprung share of the links

    state = without_lanes(jax.device_put(car.stance.state))
    state = replace(state, relative_velocity=state.relative_velocity.at[2].add(-PUSH * car.linkage.body))
    seen = jaxbeam.rollout(model, state, 3000, _heights, every=EVERY)[1] @ heights.T
    seen = np.asarray(seen - heights @ car.linkage.position[:, 2])[5:]  # once the wheels' hop has died

    def misfit(values):
        angular, ratio, start = 2 * np.pi * values[:2], values[2:4], values[4:]
        forces = np.c_[np.diag(sprung * angular**2), np.diag(2 * sprung * ratio * angular)]
        tick = expm(EVERY * 0.0005 * np.r_[np.eye(4)[2:], -np.linalg.solve(inertia, forces)])
        states = [np.linalg.matrix_power(tick, number) @ start for number in range(len(seen))]
        return (np.array(states)[:, :2] - 1e3 * seen).ravel()

    found = least_squares(misfit, [2, 2, 0.3, 0.3, -1, -1, 0, 0]).x
    return model, found[:2], found[2:4]


def _heights(model, state):
    return state.position[:, 2]
