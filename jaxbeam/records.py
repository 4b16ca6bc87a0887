"""Dataclasses as pytrees, and the lane axis that their leaves may carry."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

T = TypeVar("T")


def leaf(key: str | None = None, *, rank: int = 1) -> Any:
    """A parameter field. `key` is the JBeam key it is read from; `rank` counts its axes without lanes."""
    return dataclasses.field(metadata={"key": key, "rank": rank})


@dataclass_transform(frozen_default=True, field_specifiers=(leaf, dataclasses.field))
def record(cls: type[T]) -> type[T]:
    """A frozen dataclass that is a pytree. Change one with `dataclasses.replace`."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


def with_lane_axis(params: Any, dtype: DTypeLike = float) -> Any:
    """Gives each parameter that has no lanes a last axis of 1, and every number the same precision."""
    changes = {}
    for field in dataclasses.fields(params):
        value = getattr(params, field.name)
        if dataclasses.is_dataclass(value):
            changes[field.name] = with_lane_axis(value, dtype)
        elif value is not None:
            value = jnp.asarray(value)
            value = value if value.dtype == bool else value.astype(dtype)
            changes[field.name] = value[..., None] if value.ndim == field.metadata["rank"] else value
    return dataclasses.replace(params, **changes)
