"""Runs a user's own force law over some elements, for `rollout`'s `force`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .engine import Loop, Sum, Vec, at, each
from .model import State
from .physics.geometry import transposed
from .physics.world import Node


def element_forces(law: Callable[..., Sequence[Vec]], state: State, nodes: ArrayLike, *values: Any) -> Array:
    """The forces, (nodes, 3) in N, that `law(its_nodes, *its_values)` puts on each element's nodes.

    `nodes` has a row of node numbers for each element. Each value is one number for all, or one for each.
    """
    table, dtype = np.atleast_2d(nodes), state.frame.dtype
    moving = Node(*(transposed(jnp.atleast_3d(x)) for x in (state.position, state.velocity)))

    def per_element(value: ArrayLike) -> Any:
        array = jnp.asarray(value, dtype)
        return at(array if array.ndim == 2 else array.reshape(-1, 1), slice(None) if array.ndim else 0)

    total = Sum(*moving.position.shape[:2])
    reads = [at(moving, column) for column in table.T], *jax.tree.map(per_element, values)
    loop = Loop(law, reads, [at(total, column) for column in table.T])
    force = transposed(each([loop], total, len(table) + total.shape[1]))
    return force[..., 0] if state.frame.ndim == 2 and force.shape[-1] == 1 else force
