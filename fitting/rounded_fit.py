"""Makes a fit's errors those of the values as they are written, which have fewer digits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .outcome import Solved
from .parameters import as_written
from .solvers.noise import rms, robust_sigma
from .targets import Free

_SLIGHT = 1e-3  # of a sensor's error; a change this small is given exactly enough by the Jacobian


def with_written_errors(solved: Solved, free: Sequence[Free]) -> Solved:
    """The model is run again only where the rounding matters, as on a log with no noise."""
    problem, solution, space = solved.problem, solved.solution, solved.problem.space
    if solution.jacobian is None:
        return solved
    values = solved.values
    for one in free:
        if (one.rows or (one.alias or "").startswith("$")) and not np.isclose(
            values[one.name], one.start, 1e-12, 0
        ):
            values[one.name] = as_written(one.factor * values[one.name]) / one.factor
    scaled = space.to_scaled(np.array(list(values.values())))
    change = solution.jacobian @ (scaled - space.to_scaled(solution.values))
    residuals, before = solution.residuals + change, problem.split(solution.residuals)
    slight = all(
        rms(new) <= _SLIGHT * rms(old) for new, old in zip(problem.split(change), before, strict=True)
    )
    if not slight and solution.linearizer is not None:
        residuals = solution.linearizer.at(scaled).residuals[: len(residuals)]
    if not np.isfinite(residuals).all():  # the review of the run names the cause
        return solved
    size = rms if solution.loss == "squares" else robust_sigma
    blocks = [
        replace(fit, rms=rms(after), chi_square=fit.chi_square * (size(after) / size(old)) ** 2)
        if size(old)
        else fit
        for fit, after, old in zip(solved.trust.blocks, problem.split(residuals), before, strict=True)
    ]
    return replace(
        solved, solution=replace(solution, residuals=residuals), trust=replace(solved.trust, blocks=blocks)
    )
