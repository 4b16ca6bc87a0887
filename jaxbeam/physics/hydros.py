"""Hydros: a beam's rest length, or a torsion bar's rest angle, that follows a control input."""

import jax.numpy as jnp
from jax import Array

from ..records import leaf, record
from .geometry import TINY, clip


@record
class Actuation:
    """An input's range, and the settings at its ends: ratios of the rest length, or angles in rad."""

    input_in: Array = leaf("inputInLimit")
    input_out: Array = leaf("inputOutLimit")
    input_centre: Array = leaf("inputCenter")
    at_in: Array = leaf()
    at_out: Array = leaf()


@record
class HydroParams:
    actuation: Actuation = leaf()
    in_rate: Array = leaf("inRate")
    out_rate: Array = leaf("outRate")


def commanded(actuation: Actuation, command: Array | None, neutral: float) -> Array:
    """Two straight lines, from the ends of the input's range to a knee at its centre. No command is 0.

    The knee lies on the line from `neutral`, at the middle of the range, to the nearer end.
    """
    middle = (actuation.input_out + actuation.input_in) / 2
    half = (actuation.input_out - actuation.input_in) / 2 + TINY
    knee = clip((actuation.input_centre - middle) / half, -1, 1)
    past = clip(((0.0 if command is None else command) - middle) / half, -1, 1) - knee
    at_knee = neutral + knee * jnp.where(knee >= 0, actuation.at_out - neutral, neutral - actuation.at_in)
    outwards = (past >= 0) & (knee < 1)
    rise = jnp.where(outwards, actuation.at_out - at_knee, at_knee - actuation.at_in)
    return at_knee + past * rise / jnp.where(outwards, 1 - knee, 1 + knee)


def hydro_ratio(params: HydroParams, ratio: Array, command: Array | None, step: Array) -> Array:
    """The rest-length ratio one step later."""
    target = commanded(params.actuation, command, neutral=1.0)
    return clip(target, ratio - params.in_rate * step, ratio + params.out_rate * step)
