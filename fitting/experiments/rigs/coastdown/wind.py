"""A coast-down's wind and slope."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle

from ....study.schema import Experiment
from ..rig import Setup

_CROSSWIND = 0.05  # of the headwind; allows for refNodes that are not quite in line


def as_met(experiment: Experiment, key: str, values: Mapping[str, Any]) -> Any:
    """This run's headwind or grade. A fitted one is the road's, which a run the other way meets reversed."""
    if key not in values:
        return getattr(experiment, key)
    return -values[key] if experiment.reverse else values[key]


def with_headwind(setup: Setup) -> Setup:
    """The same run, with a wind in world axes as the headwind that it is."""
    experiment = setup.experiment
    if not any(experiment.wind):
        return setup
    from ..stepping.surroundings import heading

    if experiment.headwind:
        raise InputError("give wind or headwind, not both.")
    forward = heading(setup.vehicle or Vehicle(), experiment)
    headwind = -float(forward @ experiment.wind)
    if np.linalg.norm(experiment.wind + headwind * forward) > _CROSSWIND * abs(headwind):
        along = ", ".join(f"{part + 0.0:.2g}" for part in forward)
        raise InputError(
            f"a coast-down has no crosswind. Give a wind along its travel, [{along}], or headwind (m/s)."
        )
    return replace(setup, experiment=experiment.model_copy(update={"headwind": headwind}))
