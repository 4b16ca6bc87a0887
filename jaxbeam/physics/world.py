"""What any law may read besides its own element: its nodes, the surroundings and the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from ..engine import Vec, at
from ..records import leaf, record


@record
class World:
    step: Array = leaf(rank=0)  # s
    smoothing: Array = leaf(rank=0)  # a factor on all blending widths; at 0 each switch is sharp
    gravity: Array = leaf(rank=0)  # m/s², downwards
    air_density: Array = leaf(rank=0)
    wind: Array = leaf()  # m/s, world axes
    plate_coefficient: Array = leaf(rank=0)  # the drag coefficient of a plate with dragCoef 100
    ambient_temperature: Array = leaf(rank=0)  # °C
    water_level: Array | None = leaf(rank=0)
    water_density: Array = leaf(rank=0)


@record
class Node:
    """Relative to the moving origin."""

    position: Any
    velocity: Any


@record
class Frame:
    """The moving origin."""

    origin: Vec
    error: Vec  # of rounding, in the origin
    drift: Vec  # its velocity

    def in_world(self, position: Vec) -> Vec:
        return self.origin + (position - self.error)


@record
class Surroundings:
    world: World
    frame: Frame
    steps_taken: Array

    @property
    def time(self) -> Array:
        return self.steps_taken * self.world.step


@dataclass(frozen=True)
class Moment:
    """The start of a step, as the terms' loops read it."""

    nodes: Node  # all of them
    controls: Array | None
    around: Surroundings

    def nodes_at(self, table: np.ndarray) -> list[Node]:
        """From a row of nodes for each element."""
        return [at(self.nodes, column) for column in table.T]

    def controls_at(self, channels: Sequence[int] | np.ndarray) -> Any:
        return at(self.controls, channels) if self.controls is not None and len(self.controls) else None
