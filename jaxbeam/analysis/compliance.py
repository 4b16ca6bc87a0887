"""How a car at rest gives way to small loads: its stiffness matrix, from the derivative of the step's forces.

Shapes and loads are (cases, 3, nodes). Results have exact first derivatives by the model's parameters.
"""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import lu_factor, lu_solve

from ..model import Model, State
from ..stepper import Stepper

GRIP = 1e11  # N/m; holds a node to the ground, and is far stiffer than any tyre
SLACK = 1e-4  # 1/s²; ties every node to its place, so that a loose part leaves the matrix regular
COLUMNS = 32  # of the matrix, in one pass


def weights(model: Model) -> Array:
    """(3, nodes) in N."""
    return -model.params.world.gravity * model.params.nodes.mass * np.c_[[0, 0, 1]]


def _resistance(model: Model, state: State, shapes: Array) -> Array:
    """The loads that would hold the model in these shapes, if it were off the ground."""
    stepper = Stepper(model)

    def force(position: Array) -> Array:
        return stepper.force(replace(state, relative_position=position))

    def against(shape: Array) -> Array:
        return -jax.jvp(force, (state.relative_position,), (shape[..., None],))[1][..., 0]

    return jax.vmap(against)(shapes)


@jax.custom_jvp
def _stiffening(model: Model, state: State, shapes: Array) -> Array:
    """Zeros that have the derivative of `_resistance`, which is so traced only where that is asked for."""
    return jnp.zeros_like(shapes)


@_stiffening.defjvp
def _stiffening_slope(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    *moving, shapes = primals
    return jnp.zeros_like(shapes), jax.jvp(partial(_resistance, shapes=shapes), moving, list(tangents[:2]))[1]


def _stiffness(model: Model, state: State) -> Array:
    """A row for each coordinate that is moved."""
    size = state.relative_position.size

    def rows(first: Array) -> Array:
        moved = jax.nn.one_hot(first + np.arange(COLUMNS), size, dtype=state.frame.dtype)
        return _resistance(model, state, moved.reshape(COLUMNS, 3, -1))

    return lax.map(rows, np.arange(0, size, COLUMNS)).reshape(-1, size)[:size]


class Compliance:
    """`state` is the model at rest, with the nodes that are `grounded` stuck where they are."""

    def __init__(self, model: Model, state: State, grounded: Array) -> None:
        self.model = model
        held, state = lax.stop_gradient((model, state))
        ties = jnp.tile(GRIP * grounded + SLACK * held.params.nodes.mass, 3)
        self._factors = lu_factor(_stiffness(held, state) + jnp.diag(ties))
        # One Newton step takes the last tremor out of the loads, and has the derivative of the resting pose.
        shift = self._solved((Stepper(model).force(state)[..., 0] + weights(model))[None])[0]
        self.ground_load = -GRIP * grounded * shift[2]
        moved = (shift - lax.stop_gradient(shift))[..., None]
        self.state = replace(state, relative_position=state.relative_position + moved)

    def _solved(self, loads: Array) -> Array:
        return lu_solve(self._factors, loads.reshape(len(loads), -1).T, trans=1).T.reshape(loads.shape)

    def shapes(self, loads: Array) -> Array:
        """How far each node moves, in m, under loads in N."""
        shapes = lax.stop_gradient(self._solved(loads))
        return self._solved(loads - _stiffening(self.model, self.state, shapes))
