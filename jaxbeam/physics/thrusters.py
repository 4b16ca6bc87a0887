"""Thrusters: a force that follows a control input."""

import numpy as np
from jax import Array

from ..engine import Loop, Sum, Vec, at
from ..records import leaf, record
from .geometry import clip, norm
from .world import Moment, Node


@record
class ThrusterParams:
    factor: Array = leaf("factor")
    limit: Array = leaf("thrustLimit")


def thruster_law(nodes: list[Node], thruster: ThrusterParams, command: Array) -> Vec:
    """The force on the second node, towards the first."""
    line = nodes[0].position - nodes[1].position
    return clip(command * thruster.factor, -thruster.limit, thruster.limit) / norm(line) * line


def thruster_loop(
    nodes: np.ndarray, channels: np.ndarray, params: ThrusterParams, now: Moment, force: Sum
) -> Loop:
    return Loop(
        thruster_law, (now.nodes_at(nodes), at(params), now.controls_at(channels)), at(force, nodes[:, 1])
    )
