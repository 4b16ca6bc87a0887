"""What there is to measure at one instant of a run. Lanes are the last axis of every array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jax import Array

from jaxbeam import sensors
from jaxbeam.model import State, in_world
from jaxbeam.physics import FireState, dot, norm
from jaxbeam.stepper import Loads, Stepper


@dataclass(frozen=True)
class Instant:
    """A state, with the loads of the step that starts from it. `nodes` and `beams` are indices."""

    stepper: Stepper
    state: State
    loads: Loads

    @cached_property
    def position(self) -> Array:
        return in_world(self.state)[0]

    @cached_property
    def relative_velocity(self) -> Array:
        """Relative to the origin. The integrator's own is half a step behind the positions."""
        return self.state.relative_velocity + 0.5 * self.stepper.world.step * self.loads.acceleration

    def centre(self, vectors: Array, nodes: np.ndarray) -> Array:
        """The mass-weighted mean, (3, lanes)."""
        return sensors.centre(vectors, self.stepper.params.nodes.mass, nodes.tolist())

    def specific_force(self, nodes: np.ndarray, axis: int) -> Array:
        """What an accelerometer feels along a body axis: at the nodes, or else at the reference node."""
        direction, at = self._body_axis(axis), nodes if len(nodes) else np.array(self._references[:1])
        acceleration = dot(direction, self.centre(self.loads.acceleration, at))
        return acceleration + self.stepper.world.gravity * direction[2]

    def angular_rate(self, nodes: np.ndarray, axis: int) -> Array:
        """About a body axis. Under three nodes can't show every rotation, so the refNodes join them."""
        body = nodes.tolist() if len(nodes) >= 3 else sorted({*self._references, *nodes.tolist()})
        position, mass = self.state.relative_position, self.stepper.params.nodes.mass
        spin = sensors.angular_velocity(position, self.relative_velocity, mass, body)
        return dot(self._body_axis(axis), spin)

    def length(self, beams: np.ndarray) -> Array:
        return norm(self._across(self.state.relative_position, beams))

    def extension_rate(self, beams: np.ndarray) -> Array:
        span = self._across(self.state.relative_position, beams)
        return dot(span, self._across(self.relative_velocity, beams)) / norm(span)

    def aero_force(self) -> Array:
        return sensors.aero_force(self.stepper, self.state)

    def volumes(self) -> Array:
        assert self.stepper.surfaces is not None
        return self.stepper.surfaces.volumes(self.state.relative_position)

    def pressures(self) -> Array:
        assert self.stepper.surfaces is not None
        return self.stepper.surfaces.pressures(self.volumes(), self.state.intact)

    @property
    def heat(self) -> FireState:
        """Like smoke and flames, it has a row for each node that takes part in fire."""
        assert self.state.fire is not None
        return self.state.fire

    def smoke(self) -> Array:
        assert self.stepper.fire is not None
        return self.stepper.fire.smoke(self.heat, self.state.beams.intact)

    def flames(self) -> Array:
        assert self.stepper.fire is not None and self.stepper.structure.fire is not None
        heights = self.state.position[self.stepper.structure.fire.nodes, 2]
        return self.stepper.fire.flame(self.heat, heights, self.state.beams.intact)

    @property
    def _references(self) -> tuple[int, ...]:
        return self.stepper.structure.body_axes

    def _body_axis(self, axis: int) -> Array:
        return sensors.body_axes(self.state.relative_position, self._references)[axis]

    def _across(self, vectors: Array, beams: np.ndarray) -> Array:
        first, second = self.stepper.structure.edge_nodes[beams].T
        return vectors[:, second] - vectors[:, first]
