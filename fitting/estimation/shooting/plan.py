"""Decides when a fit needs multiple shooting, how long its windows are, and which answer to give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from jaxbeam.errors import InputError

from ...experiments.trials import Trial
from ...solvers.effort import uses_reverse_mode
from ...solvers.records import Block, LeastSquares, Options, Part
from ...solvers.search import Solution
from ...solvers.solve import solve
from .search import WindowedFit, slipped

if TYPE_CHECKING:
    from ...experiments.rigs.stepping.rig import SteppingRig

_MANY_SWINGS = 16
_FEWEST_SAMPLES = 6  # in a window
_ATTEMPTS, _SHORTENING = 3, 4.0


def solve_long_runs(
    trials: Sequence[Trial], window: float | Literal["auto", "off"], problem: LeastSquares, options: Options
) -> Solution:
    """`solve`, in windows if they are asked for or if the plain fit shows that it needs them."""
    if not isinstance(window, str):
        if options.by_optax:
            raise InputError("windows are fitted by Gauss-Newton. Remove shooting_window, or the method.")
        return _in_windows(trials, [window] * len(trials), problem, options, None)
    plain = solve(problem, options)
    by_gradients = options.by_optax or uses_reverse_mode(problem, options)
    if window == "off" or by_gradients or plain.status == "interrupted":
        return plain
    if plain.useful_horizon is None and not slipped(problem, plain.residuals, options.loss):
        return plain
    lengths = [
        _suitable_window(*pair, plain.useful_horizon) for pair in zip(trials, problem.parts, strict=True)
    ]
    return _in_windows(trials, lengths, problem, options, plain)


def _swing(block: Block) -> float:
    """Half a typical cycle, in seconds: a sine's autocorrelation halves in a third of that."""
    centred = block.measured - block.measured.mean()
    alike = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[1 : len(centred)]
    if len(alike) < 2 or alike[0] <= 0.2 * centred @ centred:  # constant, or only noise
        return np.inf
    return 3 * float(np.median(np.diff(block.times)) * (1 + np.argmax(alike < alike[0] / 2)))


def _stepping_rig(trial: Trial) -> SteppingRig | None:
    if not trial.kind.steps:
        return None
    from ...experiments.rigs.stepping.rig import SteppingRig

    return trial.rig if isinstance(trial.rig, SteppingRig) else None


def _suitable_window(trial: Trial, part: Part, useful_horizon: float | None) -> float:
    """In seconds; infinite where windows would not help."""
    if (rig := _stepping_rig(trial)) is None:
        return np.inf
    from .windows import can_join

    if not can_join(rig):  # restarts tame derivatives, but they can't bring a slipped run back to its data
        return (useful_horizon or np.inf) / 2
    swing = min(map(_swing, part.blocks))
    if useful_horizon is None:
        return swing / 2 if _MANY_SWINGS * swing < trial.setup.duration else np.inf
    return min(swing / 2, useful_horizon / 8)


def _samples(trial: Trial, seconds: float) -> int:
    """A window in samples of the rig, long enough to hold some data; 0 if the run would stay in one piece."""
    if (rig := _stepping_rig(trial)) is None or seconds >= trial.setup.duration:
        return 0
    # A filter must not reach across a whole window.
    filters = [1.5 / sensor.lowpass for sensor in trial.experiment.sensors if sensor.lowpass]
    samples = round(max(seconds, _FEWEST_SAMPLES / trial.setup.rate, *filters) / float(rig.times[1]))
    return samples if samples < len(rig.times) - 1 else 0


def _in_windows(
    trials: Sequence[Trial],
    lengths: Sequence[float],
    problem: LeastSquares,
    options: Options,
    plain: Solution | None,
) -> Solution:
    plans = (
        tuple(
            _samples(trial, length) and _samples(trial, length / _SHORTENING**attempt)
            for trial, length in zip(trials, lengths, strict=True)
        )
        for attempt in range(_ATTEMPTS)
    )
    distinct = [plan for plan in dict.fromkeys(plans) if any(plan)]
    if distinct:
        return WindowedFit(trials, problem, options, plain).run(distinct)
    if plain is not None:
        return plain
    solution = solve(problem, options)
    unused = "shooting_window has no effect: no run on the free or shaker rig is longer than it."
    return replace(solution, warnings=[*solution.warnings, unused])
