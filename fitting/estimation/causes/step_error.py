"""How far the time step moves the fitted values from those of continuous motion."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from ...devices import precise
from ...experiments.least_squares import differences
from ...experiments.rigs.rig import one_lane
from ...experiments.suspects import Channel
from ...experiments.trials import Trial
from ...result import Estimate
from .score_test import Column, ScoreTest

_SLOW_STEP = 3e-5  # s of one core for each step: a model of 500 rows, which takes seconds to compile
_QUICK_RUN = 0.1  # s of one core; such a run is repeated at an eighth of the step, and a slower one at half


def step_bounds(
    test: ScoreTest, channels: Sequence[Channel], estimates: Mapping[str, Estimate]
) -> dict[str, float]:
    """From the traces alone: the share by which the step may move each value, if past its interval.

    The integrator's velocities are half a step behind. That shifts a trace by up to half a step. It also
    makes dampers late, which changes a value by the phase that passes in that time, times twice the damping
    ratio. A lightly damped motion shows in how sharply the trace depends on some value.
    """
    stepped = [one for one in channels if one.trial.rig.integrates and one.timed and np.ptp(one.trace.after)]
    if not stepped:
        return {}
    shifts = {one.index: one.trial.setup.simulation.step / 2 * one.slope(one.trace.after) for one in stepped}
    phase = max(np.std(shifts[one.index]) / np.std(one.trace.after) for one in stepped)
    effects = (test.effects(one.index)[: len(estimates)] / np.std(one.trace.after) for one in stepped)
    share = phase / max(effect.max(initial=1.0) for effect in effects) + phase**2 / 3
    bounds = {}
    for (name, one), move in zip(estimates.items(), test.response(shifts), strict=False):
        reach = abs(move) + share * abs(one.value)
        if one.status == "ok" and one.interval and one.value and reach > np.ptp(one.interval) / 2:
            bounds[name] = float(reach / abs(one.value))
    return bounds


def is_slow_to_compile(trial: Trial) -> bool:
    rig, setup = trial.rig, trial.setup
    return rig.integrates and rig.cost / setup.duration * setup.simulation.step > _SLOW_STEP


def step_column(channels: Sequence[Channel], values: Mapping[str, float]) -> Column | None:
    """What the residuals would gain if the step shrank to nothing; None if a finer run diverges."""
    column = {}
    stepped = {id(one.trial): one.trial for one in channels if one.trial.rig.integrates}
    for trial in stepped.values():
        parts, finer = _parts(trial), np.asarray(_finer_run(trial)(one_lane(values)), float)[:, 0]
        if not np.isfinite(finer).all():
            return None
        for one in (channel for channel in channels if channel.trial is trial):
            own, finer = np.split(finer, [len(one.trace.time)])
            # Richardson's extrapolation, for a method of first order.
            column[one.index] = (own - (one.trace.after - one.trace.measured)) * parts / (parts - 1)
    return column


def compile_finer_run(trial: Trial, values: Mapping[str, float]) -> None:
    """Readies what `step_column` will run, if that costs little."""
    if trial.rig.integrates and trial.rig.cost < _QUICK_RUN and not is_slow_to_compile(trial):
        _finer_run(trial).lower(one_lane(values)).compile()


def _parts(trial: Trial) -> int:
    return 8 if trial.rig.cost < _QUICK_RUN else 2


def _finer_run(trial: Trial) -> jax.stages.Wrapped:
    """From values to residuals, with each step cut into parts."""
    if "finer run" not in trial.programs:
        step = trial.setup.simulation.step / _parts(trial)
        finer = trial.rebuilt(simulation=trial.setup.simulation.model_copy(update={"step": step}))
        trial.programs["finer run"] = jax.jit(
            precise(lambda lanes: differences(finer, finer.readings(lanes), np.inf, (1,)))
        )
    return trial.programs["finer run"]
