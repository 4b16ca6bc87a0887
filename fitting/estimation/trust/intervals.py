"""How far each fitted value can be trusted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...devices import padded_batches
from ...result.records import Interval, ParameterStatus
from ...solvers.gradients import Gradients
from ...solvers.identifiability import correlation_of, invert, silent_columns, trade_offs
from ...solvers.likelihood import weights_and_bends
from ...solvers.noise import rms
from ...solvers.records import Block, LeastSquares
from ...solvers.search import Solution
from .ends import WIDEST, End, EndCheck, Spread
from .residuals import BlockFit, judge, score_covariance

_LOST = "its effect is lost in the noise or can be made up by other parameters"
_NOT_RUN = "there were too many intervals to test, and one about as wide did not hold"
_ALIKE = 4.0  # the ratio within which intervals are about as wide
# So many values absorb the noise at just the frequencies that they act on. The residuals' spectrum then
# understates it there, so no interval may be narrower than for white noise.
_DENTS_THE_SPECTRUM = 24
_WIDEST_FACTOR = float(np.exp(WIDEST))


class Verdict(NamedTuple):
    """An end that nothing limits is infinite."""

    status: ParameterStatus
    interval: Interval | None
    reason: str = ""  # why the status is not "ok"


_ENDED = "it ended on its"
_UNFINISHED = Verdict("unfinished", None, "the search stopped early")
_UNCHECKED = Verdict(
    "unchecked",
    None,
    'intervals need a Jacobian, which is too large here; method = "gauss-newton" forms it anyway',
)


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
    unlimited: frozenset[int] = frozenset()  # values whose interval the model's runs did not bear out

    def derived(self, function: Callable[[Sequence[Any]], Any]) -> Verdict:
        """Judges a figure that `function` computes from a list of (lanes,) values."""
        if self.spread is None or not len(self.spread.space):
            return next(
                (Verdict(status, None, self.reasons[name]) for name, status in self.status.items()),
                Verdict("ok", None),
            )
        spread, space, count = self.spread, self.spread.space, len(self.spread.space)

        @np.errstate(all="ignore")  # a figure may have no value on a bound
        def figures(moves: np.ndarray) -> np.ndarray:
            """Always as many lanes, so that a compiled function is compiled once."""
            lanes = padded_batches(moves.shape[1], 2 * count + 1)[0]
            scaled = space.clip(spread.scaled[:, None] + moves[:, lanes])
            return np.broadcast_to(np.asarray(function(list(space.to_values(scaled))), float), 2 * count + 1)

        moves = 1e-2 * np.concatenate([np.eye(count), -np.eye(count), np.zeros((count, 1))], 1)
        near, steps = figures(moves), space.clip(spread.scaled[:, None] + moves)
        widths = np.maximum(np.diag(steps[:, :count] - steps[:, count:-1]), 1e-300)
        gradient, value = (near[:count] - near[count:-1]) / widths, float(near[-1])
        used = np.flatnonzero(gradient)
        if len(used) == 1:  # the same quantity in other units, so it has the same ends
            name, axis = space.names[used[0]], np.eye(count)[used[0]]
            if (interval := self.intervals[name]) is None:
                return Verdict(self.status[name], None, f"it follows {name}")
            ends = np.where(np.isfinite(interval), interval, space.to_values(spread.scaled)[used[0]])
            offsets = space.to_scaled(np.outer(np.ones(count), ends))[used[0]] - spread.scaled[used[0]]
            mapped = figures(np.outer(axis, offsets))[:2]
            low, high = np.sort(
                np.where(np.isfinite(interval), mapped, np.sign(gradient[used[0]]) * np.array(interval))
            )
            reason = f"it follows {name}" if name in self.reasons else ""
            return Verdict(self.status[name], (float(low), float(high)), reason)
        # A figure may be known though its ingredients are not, as a ratio is when both can scale together.
        sigma = np.sqrt(max(gradient @ spread.covariance @ gradient, 0))
        reach = spread.quantiles[used].max(initial=0.0) * sigma
        if not spread.inverse.sees(gradient) or not np.isfinite(reach) or self.unlimited.intersection(used):
            return Verdict("not_determined", None, "the data doesn't set the values that it follows")
        low, high = figures(np.outer(np.sign(gradient), [-2 * WIDEST, 2 * WIDEST]))[:2]
        interval = float(np.fmax(value - reach, low)), float(np.fmin(value + reach, high))
        if len(used) and (value - reach < low or high < value + reach):
            return Verdict("at_bound", interval, "the data allows the bounds of the values that it follows")
        return Verdict("ok", interval)


def _spread(problem: LeastSquares, solution: Solution) -> Spread:
    """The sandwich estimate: the curvature's inverse on both sides of the covariance of the gradient."""
    likelihood, point = solution.optimum(problem)
    jacobian = point.columns.T
    silent = silent_columns(problem, jacobian)
    freedom = len(jacobian) - int((~silent).sum()) + sum(bool(one.prior) for one in problem.space.dimensions)
    absorbed = len(jacobian) / max(freedom, 1)
    curvature = np.diag(likelihood.prior(point.scaled)[1] ** 2)
    scores, if_white = curvature.copy(), curvature.copy()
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
        if_white += (absorbed * rms(pulls) ** 2 + missing) * gram / variance**2
    inverse = invert(curvature, silent)
    covariance = inverse.matrix @ scores @ inverse.matrix
    if len(problem.space) >= _DENTS_THE_SPECTRUM:
        least, found = np.diag(inverse.matrix @ if_white @ inverse.matrix), np.diag(covariance)
        narrow = (found > 0) & (found < least)
        widening = np.sqrt(np.divide(least, found, out=np.ones_like(least), where=narrow))
        covariance *= np.outer(widening, widening)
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


def _widest(spread: Spread, index: int) -> float:
    """The scaled distance to an end beyond which an interval says nothing."""
    if spread.space.logarithmic[index]:
        return WIDEST
    return _WIDEST_FACTOR * max(1.0, abs(spread.scaled[index]))


def _reach(spread: Spread, index: int) -> float:
    """The curvature's guess at the scaled distance to each end."""
    space, reach = spread.space, float(spread.reach[index])
    # Zero has no logarithm: from beside it the effect grows in step with the value, and so does the interval.
    beside_zero = space.shift[index] > 0 and spread.scaled[index] - space.scaled_lower[index] < 0.1 * reach
    return float(np.log1p(reach)) if beside_zero else reach


def _between(spread: Spread, index: int, below: float, above: float) -> Interval:
    low, value, high = spread.space.to_values(spread.scaled[:, None] + np.array([-below, 0.0, above]))[index]
    return float(min(low, value)), float(max(high, value))


def _from_curvature(spread: Spread, index: int, held: bool) -> Verdict:
    space, one, reach = spread.space, spread.space.dimensions[index], _reach(spread, index)
    below = spread.scaled[index] - space.scaled_lower[index]
    above = space.scaled_upper[index] - spread.scaled[index]
    interval = _between(spread, index, reach, reach)
    side, bound = ("lower", one.lower) if below < above else ("upper", one.upper)
    ended = f"{_ENDED} {side} bound, {bound:g}" if min(below, above) <= min(1e-4, 0.05 * reach) else ""
    if reach >= max(below, above):
        return Verdict("not_determined", None, ended or "the data allows any value between its bounds")
    if held:
        return Verdict("at_bound", interval, "a better fit lies beyond the stability limit of the time step")
    if ended:
        return Verdict("at_bound", interval, ended)
    if reach > _widest(spread, index):
        return Verdict("not_determined", None, _LOST)
    return Verdict("ok", interval)


def _from_runs(spread: Spread, index: int, claim: Verdict, below: End, above: End) -> Verdict:
    """What is left of the curvature's verdict once the model has been run on both sides."""
    one, (low, high) = spread.space.dimensions[index], _between(spread, index, below.distance, above.distance)
    cause = f"{claim.reason}; " if claim.status == "not_determined" else ""
    if above.kind == "open" and below.kind == "rises":
        return Verdict("not_determined", (low, np.inf), f"{cause}the data gives only a lower limit")
    if below.kind == "open" and above.kind == "rises":
        return Verdict("not_determined", (one.lower, high), f"{cause}the data gives only an upper limit")
    if claim.status == "not_determined":
        return claim
    if "open" in (below.kind, above.kind) or "rises" not in (below.kind, above.kind):
        return Verdict("not_determined", None, "the error doesn't rise on either side of it")
    if claim.status == "at_bound":
        return claim._replace(interval=(low, high))
    if max(below.distance, above.distance) > _widest(spread, index):
        return Verdict("not_determined", None, _LOST)
    if "bound" in (below.kind, above.kind):
        side, bound = ("lower", one.lower) if below.kind == "bound" else ("upper", one.upper)
        return Verdict("at_bound", (low, high), f"the data allows its {side} bound, {bound:g}")
    return Verdict("ok", (low, high))


def _checked(
    problem: LeastSquares, solution: Solution, spread: Spread, claims: list[Verdict]
) -> list[Verdict]:
    """Windows have rows and unknowns of their own, so a fit that ends in them keeps the curvature's word."""
    if solution.linearizer is None or solution.in_windows:
        return claims
    check, space = EndCheck(problem, solution, spread, solution.linearizer), problem.space
    columns = check.optimum.columns
    # A sensor's offset acts linearly, and the model can't be run beyond the stability limit.
    rising = {
        index: _reach(spread, index)
        for index, claim in enumerate(claims)
        if claim.interval
        and spread.reach[index] > 0
        and space.names[index] not in solution.held_by_stability
        and not (space.direct[index] and np.ptp(columns[index][columns[index] != 0]) == 0)
    }
    unknown = [i for i, claim in enumerate(claims) if not claim.interval and not spread.inverse.tangled[i]]
    found = check.ends(rising) | check.limits(unknown)
    verdicts = [
        _from_runs(spread, index, claim, *found[index]) if index in found else claim
        for index, claim in enumerate(claims)
    ]
    if isinstance(solution.linearizer, Gradients):  # only the widest were run
        failed = [reach for index, reach in rising.items() if verdicts[index].status == "not_determined"]
        for index in rising.keys() - found.keys():
            if claims[index].status == "ok" and rising[index] > min(failed, default=np.inf) / _ALIKE:
                verdicts[index] = Verdict("unchecked", claims[index].interval, _NOT_RUN)
    return verdicts


def _model_warning(block: Block, fit: BlockFit, bounded: list[str]) -> str:
    cause = f'The bound of "{bounded[0]}", or else the model,' if bounded else "The model, not noise,"
    text = (
        f"{cause} limits the fit of {block.sensor} in {block.experiment}: the residual is "
        f"{np.sqrt(fit.chi_square):.3g} times the {'stated' if block.noise else 'estimated'} noise "
        f"(chi-square {fit.chi_square:.3g} per sample). Values may be further off than their intervals say."
    )
    return text if block.noise else f"{text} If the logger filters this channel, state its noise."


def assess(problem: LeastSquares, solution: Solution, informative: np.ndarray | None = None) -> Trust:
    """Intervals from the fit's last Jacobian, checked by running the model at their ends, and chi-square.

    `informative` is the Jacobian without what a rig knows to be artefacts. It judges what the data can see.
    """
    names = problem.space.names
    pieces = zip(problem.blocks, problem.split(solution.residuals), strict=True)
    blocks = [judge(block, residuals, solution.loss) for block, residuals in pieces]
    finished = solution.status == "converged"
    limited = [pair for pair in zip(problem.blocks, blocks, strict=True) if pair[1].model_limited]
    spread, pairs, unlimited = None, [], frozenset[int]()
    correlation = np.full((len(names), len(names)), np.nan)
    verdicts = [_UNCHECKED if finished else _UNFINISHED] * len(names)
    if finished and names and solution.jacobian is not None:
        seen = solution if informative is None else replace(solution, jacobian=informative)
        spread = _spread(problem, seen)
        unseen = spread.inverse.reasons(names)
        claims = [
            Verdict("not_determined", None, unseen[name])
            if name in unseen
            else _from_curvature(spread, index, name in solution.held_by_stability)
            for index, name in enumerate(names)
        ]
        verdicts = _checked(problem, solution, spread, claims)
        unknown = np.array([verdict.status == "not_determined" for verdict in verdicts])
        unlimited = frozenset(i for i, claim in enumerate(claims) if claim.interval and unknown[i])
        correlation = correlation_of(spread.covariance, unknown)
        pairs = trade_offs(names, spread.inverse, spread.covariance)
    by_name = dict(zip(names, verdicts, strict=True))
    bounded = [name for name, verdict in by_name.items() if verdict.reason.startswith(_ENDED)]
    blamed = limited if finished and not solution.held_by_stability else []
    warnings = [_model_warning(*pair, bounded) for pair in blamed]
    return Trust(
        {name: verdict.interval for name, verdict in by_name.items()},
        {name: verdict.status for name, verdict in by_name.items()},
        {name: verdict.reason for name, verdict in by_name.items() if verdict.reason},
        pairs,
        correlation,
        blocks,
        warnings,
        spread,
        unlimited,
    )
