"""Makes a fit's errors those of the written model: its values have fewer digits, and it runs in one piece."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..experiments.targets import Free
from ..notation import as_written
from ..result import Run
from ..solvers.noise import error_size, rms
from .solved import Solved, chi_square_of

_SLIGHT = 1e-3  # of a sensor's error; a change this small is given exactly enough by the Jacobian


def with_written_errors(runs: dict[str, Run], solved: Solved, free: Sequence[Free]) -> dict[str, Run]:
    """The runs, with the written model's curves and errors for the sensors that were fitted."""
    problem, solution, runs = solved.problem, solved.solution, dict(runs)
    residuals = _written_residuals(solved, free)
    if not np.isfinite(residuals).all():  # the review of the run names the cause
        return runs
    pairs = zip(problem.split(solution.residuals), problem.split(residuals), strict=True)
    for block, fit, (old, new) in zip(problem.blocks, solved.trust.blocks, pairs, strict=True):
        run, size = runs[block.experiment], error_size(old, solution.loss)
        trace = replace(
            run.traces[block.sensor],
            after=block.measured + new,
            rms=rms(new),
            chi_square=fit.chi_square * ((error_size(new, solution.loss) / size) ** 2 if size else 1.0),
            rms_in_windows=rms(old) if solution.in_windows else None,
        )
        traces = run.traces | {block.sensor: trace}
        runs[block.experiment] = replace(run, traces=traces, chi_square=chi_square_of(traces))
    return runs


def _written_residuals(solved: Solved, free: Sequence[Free]) -> np.ndarray:
    """The model is run again only after windows, or where the rounding matters, as on a log with no noise."""
    problem, solution, space = solved.problem, solved.solution, solved.problem.space
    values = solved.values
    for one in free:
        in_model = one.rows or (one.alias or "").startswith("$")
        if in_model and not np.isclose(values[one.name], one.start, 1e-12, 0):
            values[one.name] = as_written(one.factor * values[one.name]) / one.factor
    scaled = space.to_scaled(np.array(list(values.values())))
    if solution.single_run is not None:
        return solution.single_run.at(scaled).residuals
    if solution.jacobian is None:
        return solution.residuals
    change = solution.jacobian @ (scaled - space.to_scaled(solution.values))
    pairs = zip(problem.split(change), problem.split(solution.residuals), strict=True)
    if solution.linearizer is None or all(rms(new) <= _SLIGHT * rms(old) for new, old in pairs):
        return solution.residuals + change
    return solution.linearizer.at(scaled).residuals
