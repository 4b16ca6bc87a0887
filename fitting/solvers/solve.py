"""Fits a problem, as a list of stages."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from jaxbeam.errors import SimulationError

from .horizon import useful_horizon
from .records import LeastSquares, Options, Status
from .search import Solution
from .stages import Fit, descent_by_gradients, first_descent, second_search, survey
from .unseen import return_idle_values, slide_home, undo_lucky_moves, wake_idle_values


def solve(problem: LeastSquares, options: Options | None = None) -> Solution:
    """The best values found. Ctrl-C ends the search early, with the status "interrupted"."""
    fit = Fit(problem, options or Options())
    try:
        for stage in _stages(fit):
            stage(fit)
    except KeyboardInterrupt:
        if jax.process_count() > 1:  # the other hosts would wait for this one's next evaluation
            raise
        fit.search.evaluate(fit.search.furthest()[:, None])
        fit.search.make_stable()
        return _solution(fit, "interrupted")
    return _solution(fit, "converged" if fit.converged else "not_converged")


def _stages(fit: Fit) -> list[Callable[[Fit], None]]:
    """Each returns at once where it has nothing to do."""
    if not len(fit.space):
        return []
    if fit.in_reverse_mode:
        return [descent_by_gradients]
    if fit.options.optimizer and not fit.optax.moves():
        fit.warnings.append("The optimizer's steps don't improve the fit. Check its learning rate.")
        return [return_idle_values]
    return [
        first_descent,
        survey,
        second_search,
        wake_idle_values,
        undo_lucky_moves,
        slide_home,
        return_idle_values,
    ]


def _solution(fit: Fit, status: Status) -> Solution:
    search, point = fit.search, fit.search.leader()[0]
    if not np.isfinite(point.residuals).all():
        raise SimulationError("the simulation diverged from every start. Try other starting values.")
    limit = useful_horizon(fit.problem, point) if len(point.columns) == len(fit.space) else None
    if limit is not None:
        fit.warnings.append(
            f"Gradients blow up after about {limit:.3g} s, so the values can't be trusted. "
            "Fit shorter windows, or use compliant contact."
        )
    used = dict.fromkeys(stage.partition(",")[0] for stage, _ in search.history)
    return replace(
        search.solution(status, fit.start_residuals),
        method=" + ".join(used) or fit.options.method,
        warnings=fit.warnings,
        useful_horizon=limit,
        start_effects=fit.start_effects,
        single_run=search.linearizer if fit.in_reverse_mode else None,
    )
