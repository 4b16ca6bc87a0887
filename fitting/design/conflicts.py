"""Says what keeps a target from being met, from the slopes at the nearest design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..messages import Messages
from ..notation import printed_unit, readable
from ..result import Status
from ..result.findings import Findings, TargetOutcome
from ..solvers.space import Space
from ..study.schema import Constraint
from .plan import Plan
from .sensitivity import Sensitivity

_PART = 0.1  # of a target's slope; what takes away less is not to blame
_STILL = 1e-4  # the share by which a figure changes for a large change in a value, if that doesn't move it
_FAINT = 0.02  # likewise, if that hardly does
_ON_BOUND = 2e-3  # scaled units
_MOST_NAMED = 4
_AT_THE_LIMIT = 0.002  # in stability number


def with_targets(
    plan: Plan, scaled: np.ndarray, end: Sensitivity, findings: Findings, status: Status, messages: Messages
) -> Findings:
    """Adds the targets, and warns of misses. A miss has a cause only where the search could get no nearer."""
    if not plan.study.targets:
        return findings
    bench, scales = plan.checker.bench, plan.checker.merit.scales
    binding = [name for name, one in findings.constraints.items() if one.status != "inactive"]
    held = {
        one.name: end.jacobian[:, row] / scales[row]
        for row, one in enumerate(bench.criteria)
        if one.target or (isinstance(one.table, Constraint) and one.name in binding)
    }
    unstable = plan.stability(bench.space.to_values(scaled)) > plan.ceiling - _AT_THE_LIMIT
    clicks = np.isin(bench.space.names, [one.name for one in plan.parameters.choices])
    obstacles, outcomes = _Obstacles(bench.space, scaled, held, unstable, clicks), {}
    for row, one in enumerate(bench.criteria):
        if one.target:
            outcome = one.target.outcome(plan.start.values[row], end.values[row])
            if outcome.status == "missed" and status == "infeasible":
                first = plan.start.jacobian[:, row] / scales[row]
                conflicts, reason = obstacles.explain(one.name, outcome.wanted - outcome.value, first)
                outcome = replace(outcome, conflicts=conflicts, reason=reason)
            outcomes[one.name] = outcome
    messages.warn(*_misses(outcomes))
    for name, limit in findings.constraints.items():
        if limit.status == "violated" and all(one.status == "met" for one in outcomes.values()):
            too_high = limit.max is not None and limit.value > limit.max
            rivals = obstacles.explain(name, -1 if too_high else 1, held[name])[0]
            if status == "infeasible" and (targets := [f'"{one}"' for one in rivals if one in outcomes]):
                messages.warn(f'The constraint "{name}" conflicts with the target {_listed(targets)}.')
    return replace(findings, targets=outcomes)


def _misses(targets: Mapping[str, TargetOutcome]) -> Iterator[str]:
    for name, one in targets.items():
        if one.status == "missed":
            unit = f" {printed_unit(one.unit)}".rstrip()
            gives = f"design gives {readable(one.value)}{unit}, not {readable(one.wanted)}{unit}"
            verdict = f"can't be met: {one.reason}. The nearest" if one.reason else "is not met. The"
            yield f'The target "{name}" {verdict} {gives}.'


@dataclass(frozen=True)
class _Obstacles:
    """At one design. Slopes are by scaled coordinate, and in shares of each figure's size."""

    space: Space
    point: np.ndarray
    held: Mapping[str, np.ndarray]  # the slopes of every target, and of each constraint that is not slack
    unstable: bool  # whether the design is at the stability limit
    clicks: np.ndarray  # mask of the coordinates that count measured settings

    def explain(self, name: str, shortfall: float, ever: np.ndarray) -> tuple[list[str], str]:
        """The names that a missed target conflicts with, and why it is missed. `ever` is its first slope."""
        wish = np.sign(shortfall) * self.held[name]
        if max(np.abs(wish).max(), np.abs(ever).max()) < _STILL:
            return [], "no parameter moves it"
        # Nothing lies between two settings, so their slopes count only where no other value moves the figure.
        by_clicks = np.abs(wish[~self.clicks]).max(initial=0.0) < _FAINT
        used = ~self.clicks | by_clicks
        faint, wish = np.abs(wish).max() < _FAINT, wish * used
        walls = np.where(wish > 0, self.space.scaled_upper, self.space.scaled_lower)
        size, blocked = np.linalg.norm(wish), np.abs(walls - self.point) < _ON_BOUND
        room = np.minimum(self.point - self.space.scaled_lower, self.space.scaled_upper - self.point)
        free = (room > _ON_BOUND) | self.clicks  # the ends of a file's order are no bounds
        rivals, left = [], wish
        if others := [other for other in self.held if other != name]:
            slopes = np.array([self.held[other] * used for other in others])
            # What the others take back of each step towards this target, with the values that may move.
            moving = free | (~blocked & (np.abs(wish) > _PART * size))
            shares = np.linalg.lstsq(slopes[:, moving].T, wish[moving], rcond=1e-3)[0]
            parts = np.abs(shares) * np.linalg.norm(slopes[:, moving], axis=1)
            left = wish - shares @ slopes
            if np.linalg.norm(left[moving]) < np.linalg.norm(wish[moving]) / 2:
                rivals = [other for other, part in zip(others, parts, strict=True) if part > _PART * size]
            else:
                left = wish
        quoted = [f'"{other}"' for other in rivals]
        causes = [f"it conflicts with {_listed(quoted)}"] if rivals else []
        if bounds := self._bounds(left * ~free, float(size)):
            causes.append(_listed(bounds))
        if self.unstable and np.linalg.norm(left[free]) > _PART * size:
            causes.append("going further is unstable at the game's step")
        if faint:
            causes.append("the parameters hardly move it")
        involved = np.array([self.held[one] for one in (name, *rivals)])
        if (np.abs(involved[:, self.clicks]) > _FAINT).any() and not (by_clicks and rivals):
            causes.append(
                "no measured setting " + ("was found to resolve that" if rivals else "comes closer")
            )
        return rivals, ", and ".join(causes) or (
            "no design nearby comes closer, as when the car meets a bump stop or the ground. "
            "A spring that changes may need its preload freed too"
        )

    def _bounds(self, pushes: np.ndarray, size: float) -> list[str]:
        found = []
        for at in np.argsort(-np.abs(pushes)):
            side, wall, value = (
                ("upper", self.space.scaled_upper[at], self.space.upper[at])
                if pushes[at] > 0
                else ("lower", self.space.scaled_lower[at], self.space.lower[at])
            )
            strong = (
                abs(pushes[at]) > _PART * min(size, np.abs(pushes).max())
                and np.linalg.norm(pushes) > _PART * size
            )
            if strong and abs(wall - self.point[at]) < _ON_BOUND:
                found.append(f'"{self.space.names[at]}" is at its {side} bound of {readable(value)}')
        return found


def _listed(words: Sequence[str]) -> str:
    return ", ".join(
        [*words[:_MOST_NAMED], *[f"{len(words) - _MOST_NAMED} more"] * (len(words) > _MOST_NAMED)]
    )
