"""Says which values the stability limit held back, what the data asks for, and what would allow that."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..experiments.step_limit import StepLimit, ceiling_from
from ..solvers.records import LeastSquares, Options
from ..solvers.solve import solve
from ..solvers.space import Space
from .solved import Solved

_BEYOND = 1.005  # the least ratio between a wanted value and the one held that is worth naming


def with_margin(problem: LeastSquares) -> LeastSquares:
    """The problem with its limit a little below 1, so that the rounded values are stable in any pose."""
    if (number := problem.stability) is None:
        return problem
    ceiling = ceiling_from(number(problem.space.start))
    return replace(problem, stability=lambda values: number(values) / ceiling)


def _wanted(solved: Solved) -> np.ndarray:
    """The best values with no regard to stability."""
    problem, solution, space = solved.problem, solved.solution, solved.problem.space
    if not any(part.integrates for part in problem.parts):
        pairs = zip(space.dimensions, solution.values, strict=True)
        here = Space([replace(one, start=float(value)) for one, value in pairs])
        unlimited = replace(problem, space=here, stability=None)
        return solve(unlimited, Options(loss=solution.loss, starts=1)).values
    if solution.jacobian is None:
        return solution.values
    # A run can't be stepped past the limit, so one Gauss-Newton step has to do.
    pieces = problem.split(solution.residuals)
    weights = np.concatenate([np.full(len(one), 1 / (np.sqrt(np.mean(one**2)) or 1.0)) for one in pieces])
    step = np.linalg.lstsq(solution.jacobian * weights[:, None], -solution.residuals * weights, rcond=1e-6)[0]
    return space.to_values(space.to_scaled(solution.values) + step)


def held_back_warnings(solved: Solved, limit: StepLimit | None) -> Iterator[str]:
    solution, space, held = solved.solution, solved.problem.space, solved.values
    if limit is None or not solution.held_by_stability:
        return
    wanted = space.by_name(best := _wanted(solved))
    names = [
        name
        for name in solution.held_by_stability
        if not np.isclose(wanted[name], held[name], rtol=_BEYOND - 1, atol=0)
    ]
    if not names:
        return
    values = "; ".join(
        f'"{name}" is held back at {held[name]:.5g}, where the data asks for about {wanted[name]:.5g}'
        for name in names
    )
    ceiling = ceiling_from(limit.number(space.by_name(space.start)))
    if limit.number(wanted) < ceiling:
        if (number := solved.problem.stability) and number(best) >= 1:
            yield f"For stability at the study's step, {values}. A shorter step would allow that."
        return
    cure = limit.cure(wanted, held, ceiling)
    advice = f"To allow that, set {cure}, and fit again." if cure else "Only heavier nodes would allow that."
    yield f"For stability at {limit.step_in_words}, {values}. {advice}"
