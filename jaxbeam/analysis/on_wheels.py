"""A car at rest, and which of its nodes stand at which corner."""

from typing import Any

import jax
import numpy as np

from ..errors import InputError, SimulationError
from ..jbeam.vehicle import Vehicle
from ..model import Model, State
from ..physics.geometry import SHORTEST
from ..records import record
from ..sensors import DEFAULT_FORWARD
from .statics import set_down

CORNERS = ("FL", "FR", "RL", "RR")
MOST_NODES = 2500  # the stiffness matrix is dense: 450 MB at this size. Stock cars have under 1,500
LEAST_ON_WHEELS = 0.98  # of the weight; with less, the body or a skid stands on the ground
FASTEST = 0.05  # m/s, RMS. A car that creeps or sways a little still has figures
NARROWEST_TRACK = 0.2  # m; wheels closer than this to the centre line are those of a bike


@record
class Stance:
    """Each mask is (corners, nodes)."""

    state: State  # with one lane
    quarters: Any  # mask of all that lies in a corner's quarter of the car
    wheels: Any  # mask of the rims and tyres
    pads: Any  # mask of those that touch the ground
    hubs: Any  # weights that give the middle of the axle


def no_corners(reason: str) -> InputError:
    return InputError(f"There are no corner figures, since {reason}.")


def _quarters(model: Model, axles: np.ndarray) -> np.ndarray:
    """The corner that each node is nearest to, as placed. `axles` are the weights of each wheel's middle."""
    placed, axes = np.asarray(model.params.nodes.position, float), model.structure.body_axes
    forward = (placed[axes[0]] - placed[axes[1]] if axes else np.array(DEFAULT_FORWARD)) * [1, 1, 0]
    plan = np.array([forward, np.cross([0, 0, 1], forward)]).T / max(np.linalg.norm(forward), SHORTEST)
    along, across = np.sum([np.ptp(placed[axle > 0] @ plan, axis=0) for axle in axles], axis=0)
    if along >= across:
        raise no_corners("the wheels don't roll the way that refNodes says is forward")
    wheels = axles @ placed @ plan
    if np.ptp(wheels, axis=0).min() < NARROWEST_TRACK:
        raise no_corners("the model has no wheel at each of four corners")
    ahead, left = (placed @ plan - (wheels.min(axis=0) + wheels.max(axis=0)) / 2).T
    return 2 * (ahead < 0) + (left < 0)


def stance(vehicle: Vehicle, model: Model) -> Stance:
    """Sets the car down, on the host. Twin wheels and tandem axles share a corner."""
    names = model.structure.node_names
    if len(vehicle.wheels) < len(CORNERS) or model.structure.fixed.any():
        raise no_corners("the model doesn't stand on four wheels")
    if len(names) > MOST_NODES:
        raise no_corners(f"the model has more than {MOST_NODES:,} nodes")
    rims = np.array([np.isin(names, [*wheel.hub_nodes, *wheel.tyre_nodes]) for wheel in vehicle.wheels])
    axles = np.array([np.isin(names, wheel.axle) / 2 for wheel in vehicle.wheels])
    try:
        rest = set_down(model)
    except SimulationError as error:
        raise no_corners(str(error).rstrip(".")) from None
    if rest.speed > FASTEST:
        raise no_corners(f"the car doesn't come to rest, but keeps moving at {rest.speed:.2g} m/s")
    loads = rims @ rest.ground_load
    if loads.sum() < LEAST_ON_WHEELS * rest.ground_load.sum() or not loads.any():
        node = names[np.argmax(rest.ground_load * ~rims.any(axis=0))]
        raise no_corners(f"the car rests on node {node} and not on its wheels alone")
    rims, axles = rims[loads > 0], axles[loads > 0]  # a spare wheel carries nothing
    quarters = _quarters(model, axles) == np.c_[: len(CORNERS)]
    members = quarters[:, axles.argmax(axis=1)].astype(float)
    for corner in np.array(CORNERS)[~members.any(axis=1)]:
        raise no_corners(f"no wheel touches the ground at corner {corner}")
    hubs = members @ axles / members.sum(axis=1, keepdims=True)
    wheels = members @ rims > 0
    return Stance(jax.device_get(rest.state), quarters, wheels, wheels & (rest.ground_load > 0), hubs)
