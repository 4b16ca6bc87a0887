"""Laps: logged travel drives the car's own beams, and its body must accelerate as logged."""

from collections.abc import Iterator

from ....messages import Messages
from ....study.checks import Fault
from ....study.schema import Experiment
from ..rig import Prepared, Rig, RigKind, Setup

_FOREIGN_KEYS = ("inputs", "sensors", "initial", "window", "duration", "drop", "terrain")


def _build(setup: Setup) -> Rig:
    from .rig import LapRig
    from .slopes import Slopes

    rig = LapRig(setup)
    rig.linearized = Slopes(rig)
    return rig


def _prepare(experiment: Experiment, messages: Messages) -> Prepared:
    from .reading import driving_of

    return driving_of(experiment, messages).prepared()


def _faults(experiment: Experiment) -> Iterator[Fault]:
    if experiment.data is None:
        yield "the lap rig needs data: a log with damper travel, speed and accelerations.", ()
    for key in _FOREIGN_KEYS:
        if getattr(experiment, key):
            spelled = Experiment.model_fields[key].alias or key
            yield (
                f"the lap rig takes no {spelled}. It finds its own channels; see laps and channels.",
                (spelled,),
            )


RIG = RigKind(_build, own_keys=("laps", "channels"), faults=_faults, prepare=_prepare)
