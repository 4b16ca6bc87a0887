"""Hydros: beams whose rest length follows a control input at a limited rate."""

import jax.numpy as jnp
from jax import Array

from ..records import leaf, record
from .geometry import TINY, clip


@record
class HydroParams:
    input_factor: Array = leaf("inputFactor")
    input_in: Array = leaf("inputInLimit")
    input_out: Array = leaf("inputOutLimit")
    input_centre: Array = leaf("inputCenter")
    in_rate: Array = leaf("inRate")
    out_rate: Array = leaf("outRate")
    in_ratio: Array = leaf()  # of the rest length, at the lowest input
    out_ratio: Array = leaf()


def hydro_ratio(params: HydroParams, ratio: Array, command: Array, step: Array) -> Array:
    """The rest-length ratio one step later."""
    offset = clip(command * params.input_factor, params.input_in, params.input_out) - params.input_centre
    outwards = (params.out_ratio - 1) / (params.input_out - params.input_centre + TINY)
    inwards = (1 - params.in_ratio) / (params.input_centre - params.input_in + TINY)
    target = 1 + offset * jnp.where(offset >= 0, outwards, inwards)
    return clip(target, ratio - params.in_rate * step, ratio + params.out_rate * step)
