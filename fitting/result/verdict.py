"""Whether a result can be used, in a sentence or two. The report, the terminal and a notebook all show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..notation import change, counted
from ..table import Badge
from .findings import Findings
from .records import SPARE, Estimate

_READY, _CHECK = Badge("Ready to use", "good"), Badge("Check before use", "warning")
_SIMULATED, _UNUSABLE = Badge("Simulated", "good"), Badge("Do not use", "bad")
_STOPPED = {
    "not_converged": "The search did not converge, so no value is final.",
    "interrupted": "The search was interrupted, so these are only the best values so far.",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    badge: Badge
    reason: str
    doubts_all: bool = False  # even the values with the status ok may be off

    def __str__(self) -> str:
        return f"{self.badge.text}. {self.reason}"


def of_fit(status: str, estimates: Sequence[Estimate], warnings: Sequence[str]) -> Verdict:
    if status in _STOPPED:
        return Verdict(_UNUSABLE, _STOPPED[status], True)
    flagged = [one for one in estimates if one.status != "ok"]
    if flagged and len(flagged) == len(estimates):
        return Verdict(_CHECK, "The fit converged, but no value has the status ok.", True)
    faults = [f"{len(flagged)} of {len(estimates)} values can't be relied on: see their status"] * bool(
        flagged
    )
    if _beyond(flagged, warnings):
        faults.append(f"{'the others' if flagged else 'its values'} may be off: {_read(warnings)}")
        return Verdict(_CHECK, f"The fit converged, but {'. Also, '.join(faults)}.", True)
    if faults:
        return Verdict(_CHECK, f"The fit converged, but {faults[0]}.")
    return Verdict(_READY, "The fit converged, and the data determines every value.")


def of_settings(status: str, settings: Mapping[str, Verdict], warnings: Sequence[str]) -> Verdict:
    if status in _STOPPED:
        return Verdict(_UNUSABLE, _STOPPED[status], True)
    if doubtful := [name for name, one in settings.items() if one.badge != _READY]:
        which = f"{len(doubtful)} of {counted(len(settings), 'setting')} may be off ({_first_few(doubtful)})"
        return Verdict(_CHECK, f"Every fit converged, but {which}: {_read(warnings)}.", True)
    return of_fit(status, [], warnings)


def of_design(
    status: str, findings: Findings | None, estimates: Sequence[Estimate], warnings: Sequence[str]
) -> Verdict:
    findings = findings or Findings({}, {})
    if status in _STOPPED:
        return Verdict(_UNUSABLE, _STOPPED[status], True)
    if unmet := _unmet(findings):
        return Verdict(_UNUSABLE, f"No feasible design was found. The nearest one misses {unmet}.", True)
    if status == "infeasible":
        return Verdict(_UNUSABLE, "No feasible design was found.", True)
    reason = " ".join(["The search converged.", *_changes(findings), *_all_met(findings)])
    if warnings:
        # A limit that the start breaks has one warning, which says nothing against the new design.
        about_start = sum(one.broken_at_start for one in findings.constraints.values())
        return Verdict(_CHECK, f"{reason} But {_read(warnings)}.", len(warnings) > about_start)
    idle = [one for one in estimates if one.status == "not_determined"]
    how_many = f"{len(idle)} of {counted(len(estimates), 'value')} had no effect."
    if any(one.reason != SPARE for one in idle):
        return Verdict(_CHECK, f"{reason} But {how_many}")
    return Verdict(_READY, f"{reason} {how_many}" if idle else reason)


def of_simulation(status: str, findings: Findings | None, warnings: Sequence[str]) -> Verdict:
    findings = findings or Findings({}, {})
    if status in _STOPPED:
        return Verdict(_UNUSABLE, "The run was stopped before its end.")
    if unmet := _unmet(findings):
        return Verdict(_CHECK, f"The model was simulated as it is, and misses {unmet}.")
    reason = " ".join(["The model ran as it is, and no value was changed.", *_all_met(findings)])
    return Verdict(_CHECK, f"{reason} But {_read(warnings)}.") if warnings else Verdict(_SIMULATED, reason)


def of_applied(status: str, warnings: Sequence[str]) -> Verdict:
    if status == "infeasible":
        return Verdict(_UNUSABLE, f"The damper is too stiff for this model: {_read(warnings)}.")
    reason = "The measured damper was applied to the model"
    return Verdict(_CHECK, f"{reason}, but {_read(warnings)}.") if warnings else Verdict(_READY, f"{reason}.")


def _beyond(flagged: Sequence[Estimate], warnings: Sequence[str]) -> bool:
    """Whether any warning says more than why a value is not ok."""
    reasons = tuple({f": {one.reason.rstrip('.')}." for one in flagged})
    return not all(warning.endswith(reasons) for warning in warnings)


def _read(warnings: Sequence[str]) -> str:
    return "read the warning" if len(warnings) == 1 else "read the warnings"


def _changes(findings: Findings) -> Iterator[str]:
    moved = [
        f"{name} {text} ({'better' if (one.value < one.start) == (one.goal == 'min') else 'worse'})"
        for name, one in findings.objectives.items()
        if one.value != one.start and (text := change(one.start, one.value))
    ]
    if moved:
        yield f"Against the start: {_first_few(moved)}."


def _all_met(findings: Findings) -> Iterator[str]:
    groups: Mapping[str, Mapping] = {"target": findings.targets, "limit": findings.constraints}
    if kinds := [kind for kind, group in groups.items() if group]:
        yield f"Every {' and '.join(kinds)} is met."


def _unmet(findings: Findings) -> str:
    targets = [f'the target "{name}"' for name, one in findings.targets.items() if one.status == "missed"]
    limits = [f'the limit "{name}"' for name, one in findings.constraints.items() if one.status == "violated"]
    return _first_few([*targets, *limits])


def _first_few(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
