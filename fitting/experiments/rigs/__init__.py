"""Rigs turn an experiment into a pure function from parameter values to sensor signals."""

from .rig import Rig, Setup


def build_rig(setup: Setup) -> Rig:
    """Imports only the rig that is asked for, to keep the quick commands quick."""
    if setup.experiment.rig == "dyno":
        from .dyno.rig import build_dyno

        return build_dyno(setup)
    if setup.experiment.rig == "coastdown":
        from .coastdown.rig import build_coastdown

        return build_coastdown(setup)
    from .stepping import build_stepping

    return build_stepping(setup)
