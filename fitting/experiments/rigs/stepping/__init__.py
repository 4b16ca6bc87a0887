"""What the rigs that step a whole model through time have in common."""

from dataclasses import replace

from ..rig import Rig, Setup


def build_stepping(setup: Setup, **defaults: float | bool) -> Rig:
    """`defaults` are the rig's own, for keys that the experiment leaves out."""
    from .rig import SteppingRig

    unset = {key: value for key, value in defaults.items() if getattr(setup.experiment, key) is None}
    return SteppingRig(replace(setup, experiment=setup.experiment.model_copy(update=unset)))
