"""How far each fitted value can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from ..solvers.identifiability import Inverse, correlation_of, invert, silent_columns, trade_offs
from ..solvers.jacobians import Point
from ..solvers.likelihood import Likelihood, weights_and_bends
from ..solvers.noise import rms
from ..solvers.records import Block, Problem, Solution
from ..solvers.space import Space
from .residuals import BlockFit, judge, score_covariance

Interval = tuple[float, float]
ParameterStatus = Literal["ok", "at_bound", "not_determined"]

_WIDEST_FACTOR = 10.0  # either way; a wider interval says nothing


@dataclass(frozen=True)
class Spread:
    """The fit's uncertainty in scaled coordinates."""

    space: Space
    scaled: np.ndarray
    inverse: Inverse
    covariance: np.ndarray
    quantiles: np.ndarray  # sigmas to each end of a 95% interval

    @property
    def reach(self) -> np.ndarray:
        return self.quantiles * np.sqrt(np.maximum(np.diag(self.covariance), 0.0))


@dataclass(frozen=True)
class Trust:
    """Intervals are 95%. Dictionaries are by dimension name."""

    intervals: dict[str, Interval | None]
    status: dict[str, ParameterStatus]
    reasons: dict[str, str]  # why a status is not "ok"
    trade_offs: list[tuple[str, str, float]]  # with their correlation
    correlation: np.ndarray  # in the space's order; NaN where not determined
    blocks: list[BlockFit]  # in the problem's order
    warnings: list[str]
    spread: Spread | None = None

    def derived_interval(self, function: Callable[[Sequence[Any]], Any]) -> Interval | None:
        """The interval of a figure that `function` computes from a list of (lanes,) values."""
        if self.spread is None or not len(self.spread.space):
            return None
        space, inverse, count = self.spread.space, self.spread.inverse, len(self.spread.space)
        moves = 1e-2 * np.concatenate([np.eye(count), -np.eye(count), np.zeros((count, 1))], 1)
        scaled = space.clip(self.spread.scaled[:, None] + moves)
        figures = np.broadcast_to(np.asarray(function(list(space.to_values(scaled))), float), 2 * count + 1)
        widths = np.maximum(np.diag(scaled[:, :count] - scaled[:, count:-1]), 1e-300)
        slopes = (figures[:count] - figures[count:-1]) / widths
        # A figure may be known though its ingredients are not, as a ratio is when both can scale together.
        unit = slopes / inverse.norms
        if slopes[inverse.silent].any() or np.linalg.norm(unit @ inverse.blind) > 1e-2 * np.linalg.norm(unit):
            return None
        quantile = self.spread.quantiles[slopes != 0].max(initial=0.0)
        reach = quantile * np.sqrt(max(slopes @ self.spread.covariance @ slopes, 0.0))
        return (float(figures[-1] - reach), float(figures[-1] + reach)) if np.isfinite(reach) else None


def _spread(problem: Problem, solution: Solution, jacobian: np.ndarray) -> Spread:
    """The sandwich estimate: the curvature's inverse on both sides of the covariance of the gradient."""
    likelihood = Likelihood(problem, solution.loss)
    point = Point(problem.space.to_scaled(solution.values), np.inf, solution.residuals, jacobian.T)
    likelihood.rescale(point)
    silent = silent_columns(problem, jacobian)
    freedom = len(jacobian) - int((~silent).sum()) + sum(bool(one.prior) for one in problem.space.dimensions)
    absorbed = len(jacobian) / max(freedom, 1)
    curvature = np.diag(likelihood.prior(point.scaled)[1] ** 2)
    scores = curvature.copy()
    for index, rows in likelihood.rows(np.inf):
        columns, pulls, bend = point.columns[:, rows], point.residuals[rows], 1.0
        variance = likelihood.variance(index, pulls)
        if solution.loss != "squares":
            weights, bends = weights_and_bends(solution.loss, pulls, likelihood.knees[index])
            pulls, bend = pulls * weights, max(float(bends.mean()), 0.1)
        gram = columns @ columns.T
        curvature += bend * gram / variance
        # Residuals are smaller than the noise by what the fit absorbed, and stated noise is a floor.
        stated = likelihood.noises[index] ** 2 * bend if likelihood.blocks[index].noise else 0.0
        missing = max(stated - absorbed * rms(pulls) ** 2, 0.0)
        scores += (absorbed * score_covariance(columns, pulls) + missing * gram) / variance**2
    inverse = invert(curvature, silent)
    covariance = inverse.matrix @ scores @ inverse.matrix
    plain = np.diag(inverse.matrix) * absorbed
    inflation = np.divide(np.diag(covariance), plain, out=np.ones_like(plain), where=plain > 0)
    # Correlated samples count as fewer. Noise that is not stated needs at least one spare sample.
    counts = np.maximum(freedom / np.maximum(inflation, 1.0) / np.where(inflation > 2, 2, 1), min(freedom, 4))
    quantiles = special.stdtrit(np.maximum(counts, 1e-9), 0.975)
    if all(block.noise for block in likelihood.blocks):
        quantiles = np.where(inflation > 2, quantiles, 1.96)
    elif freedom < 1:
        quantiles = np.full_like(plain, 1e150)
    return Spread(problem.space, point.scaled, inverse, covariance, quantiles)


def _verdict(spread: Spread, index: int, value: float, held: bool) -> tuple[ParameterStatus, str]:
    space, one, reach = spread.space, spread.space.dimensions[index], spread.reach[index]
    below = spread.scaled[index] - space.scaled_lower[index]
    above = space.scaled_upper[index] - spread.scaled[index]
    if reach >= max(below, above):
        return "not_determined", "the data allows any value between its bounds"
    if held:
        return "at_bound", "a better fit lies beyond the stability limit of the time step"
    if min(below, above) <= min(1e-4, 0.05 * reach):
        side, bound = ("lower", one.lower) if below < above else ("upper", one.upper)
        return "at_bound", f"it ended on its {side} bound, {bound:g}"
    widest = (
        np.log(_WIDEST_FACTOR) if space.logarithmic[index] else _WIDEST_FACTOR * max(1, abs(value) / one.unit)
    )
    if reach > widest:
        return "not_determined", "its effect is lost in the noise or can be made up by other parameters"
    return "ok", ""


def _model_warning(block: Block, fit: BlockFit) -> str:
    text = (
        f"The model, not noise, limits the fit of {block.sensor} in {block.experiment}: the residual is "
        f"{np.sqrt(fit.chi_square):.3g} times the {'stated' if block.noise else 'estimated'} noise "
        f"(chi-square {fit.chi_square:.3g} per sample). Values may be further off than their intervals say."
    )
    return text if block.noise else f"{text} If the logger filters this channel, state its noise."


def assess(problem: Problem, solution: Solution) -> Trust:
    """Intervals, statuses and chi-square from the fit's last Jacobian, with no further simulation."""
    space, names = problem.space, problem.space.names
    pieces = zip(problem.blocks, problem.split(solution.residuals), strict=True)
    blocks = [judge(block, residuals, solution.loss) for block, residuals in pieces]
    warnings = [
        _model_warning(*pair) for pair in zip(problem.blocks, blocks, strict=True) if pair[1].model_limited
    ]
    intervals: dict[str, Interval | None] = dict.fromkeys(names)
    status: dict[str, ParameterStatus] = dict.fromkeys(names, "not_determined")
    if solution.jacobian is None or not names:
        cause = (
            "the fit was interrupted" if solution.status == "interrupted" else "its gradient is not finite"
        )
        unknown = np.full((len(names), len(names)), np.nan)
        return Trust(intervals, status, dict.fromkeys(names, cause), [], unknown, blocks, warnings)
    spread = _spread(problem, solution, solution.jacobian)
    reasons = spread.inverse.reasons(names)
    ends = space.to_values(spread.scaled[:, None] + np.outer(spread.reach, [-1, 1]))
    for index, (name, value) in enumerate(zip(names, solution.values, strict=True)):
        if name not in reasons:
            status[name], reasons[name] = _verdict(spread, index, value, name in solution.held_by_stability)
        if status[name] != "not_determined":
            intervals[name] = float(min(ends[index, 0], value)), float(max(ends[index, 1], value))
    correlation = correlation_of(spread.covariance, np.array([intervals[name] is None for name in names]))
    pairs = trade_offs(names, spread.inverse, spread.covariance)
    reasons = {name: reason for name, reason in reasons.items() if reason}
    return Trust(intervals, status, reasons, pairs, correlation, blocks, warnings, spread)
