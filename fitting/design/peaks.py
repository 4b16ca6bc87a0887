"""Lets extremes see every step of a run, so that a search can't hide a spike between two samples."""

from dataclasses import replace

from ..experiments.rigs.stepping.rig import SteppingRig
from ..experiments.trials import Trial
from ..study.schema import Sensor

_SLACK = 1e-9  # s, so that a step on the window's edge is inside it


def keeping_every_step(trial: Trial) -> Trial:
    """The trial on a rig that skips no step. Its sensors are still read at their own times."""
    if not isinstance(trial.rig, SteppingRig) or trial.rig.stride == 1:
        return trial
    return trial.rebuilt(rate=1 / trial.setup.simulation.step)


def read_at_every_step(trial: Trial, sensor: Sensor) -> Trial:
    """The trial with its sensors read whenever the rig has a value, over the window of this one."""
    data, samples, steps = trial.measurements, trial.times(sensor), trial.rig.times
    opens, closes = (
        edge - data.origin for edge in trial.experiment.window or (0, data.origin + data.duration)
    )
    # A window may begin and end between two samples.
    first = max(opens, samples[0] - 1 / data.rate)
    last = min(closes, samples[-1] + 1 / data.rate, data.duration)
    inside = steps[(steps >= first - _SLACK) & (steps <= last + _SLACK)]
    if len(inside) < len(samples):
        return trial
    return replace(trial, measurements=replace(data, times=inside, measured={}))
