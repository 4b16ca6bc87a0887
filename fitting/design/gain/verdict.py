"""Whether each gain is larger than the fit's uncertainty, and whether each limit holds within it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import isclose

import numpy as np

from jaxbeam.jbeam import Vehicle, with_dollars

from ...messages import Messages, logger
from ...notation import limits, printed_unit, readable
from ...result import Result
from ...result.findings import ConstraintOutcome, Findings, ObjectiveOutcome
from ...result.gain import Gain, GainStatus, Leeway
from ...study.schema import Study
from ..plan import Plan
from .places import AS_WRITTEN, Place, located, row_names
from .spread import Probes, Spread
from .stored_fit import StoredFit
from .varied import Varied

_MOST_PROBED = 24  # fitted values, at up to four runs each. Beyond that, slopes stand in for the runs
_AS_GOOD_AS_ZERO = 0.01  # of an interval's width: a gain over the best value has zero as its least
_LEAST_SIZE = 0.01  # of an objective, for judging what matters to a gain of next to nothing
_MISFIT = 3.0  # χ² per sample, above which a fit says that its model limits it
_MOST_NAMED = 4


def with_uncertainty(result: Result, plan: Plan, fit: StoredFit, messages: Messages) -> Result:
    """The design is whole without its intervals, so Ctrl-C keeps it."""
    try:
        return _assessed(result, plan, fit, messages)
    except KeyboardInterrupt:
        messages.warn("The runs that carry the fit's uncertainty were stopped, so the gain has no interval.")
        return result


def _assessed(result: Result, plan: Plan, fit: StoredFit, messages: Messages) -> Result:
    findings, study, model = result.design, plan.study, plan.parameters.model
    assert findings is not None and study.model is not None and model is not None
    places = located(fit, model, study.model)
    absent = [name for name, place in places.items() if place and not _in_force(place, model, study)]
    if absent:
        messages.note(f"This study's config or variables override the fitted {_listed(absent)}.")
    lost = [name for name, place in places.items() if name not in absent and not _can_vary(place, study)]
    fitted = {
        name: (fit.estimates[name], place) for name, place in places.items() if place and name not in absent
    }
    if lost:
        messages.warn(
            f"The gain has no interval: the fitted {_listed(lost)} can't be followed into this study. "
            "Fit again with this version, and let no experiment set a fitted variable that others leave."
        )
    if lost or not fitted:
        return result
    logger.info("Carrying the fit's uncertainty into the gain")
    names, order = list(fitted), [list(fit.estimates).index(name) for name in fitted]
    probes = Probes([fit.estimates[name] for name in names], fit.correlation[np.ix_(order, order)])
    varied, design = Varied(plan.checker.bench, plan.parameters, fitted), np.array([*result.values.values()])
    start, end = probes.effects(partial(varied.figures, design=design, by_slopes=len(names) > _MOST_PROBED))
    objectives, constraints = dict(findings.objectives), dict(findings.constraints)
    for row, (name, one) in enumerate(objectives.items()):
        sign = 1 if one.goal == "min" else -1
        gain = sign * (one.start - one.value)
        spread = probes.spread(sign * (start[row] - end[row]), max(abs(gain), _LEAST_SIZE * abs(one.start)))
        objectives[name] = replace(one, gain=_gain(gain, spread, names))
    for row, (name, limit) in enumerate(constraints.items(), len(objectives)):
        spread = probes.spread(end[row], float(plan.checker.merit.scales[row]))
        constraints[name] = replace(limit, leeway=_leeway(limit, spread, names))
    findings = replace(findings, objectives=objectives, constraints=constraints, fit=str(fit.path))
    messages.note(f"The model is that of the fit in {fit.path.parent}, whose uncertainty the gain carries.")
    if apart := varied.starts_apart():
        messages.warn(
            f"The start of {_listed(apart)} is not the fitted value, so the gain is over that start and not "
            "over the fitted model. jaxbeam simulate gives the fitted model's figures."
        )
    messages.warn(*_warnings(findings))
    if fit.chi_square > _MISFIT:
        messages.warn(
            f"The fit left a misfit (χ² of {readable(fit.chi_square, 2)} per sample), which the gain's "
            "interval doesn't cover."
        )
    return replace(result, design=findings)


def _in_force(place: Place, model: Vehicle, study: Study) -> bool:
    if not place.variable:
        return not set(place.rows).isdisjoint(row_names(model, place.section))
    if place.variable not in model.variables or all(_setting(place, study)):
        return False
    if place.value is None:
        return study.model is not None and place.variable not in with_dollars(study.model.variables)
    return isclose(model.variables[place.variable].value, place.value, rel_tol=AS_WRITTEN)


def _can_vary(place: Place | None, study: Study) -> bool:
    return place is not None and not any(_setting(place, study))


def _setting(place: Place, study: Study) -> list[bool]:
    """Whether each experiment that is optimized on gives the variable a value of its own."""
    return [place.variable in with_dollars(run.variables) for run in study.experiments if run.role == "fit"]


def _interval(value: float, spread: Spread) -> tuple[float, float] | None:
    return None if spread.below == spread.above == np.inf else (value - spread.below, value + spread.above)


def _gain(gain: float, spread: Spread, names: list[str]) -> Gain:
    status: GainStatus = "not_established"
    if not spread.unlimited:
        room = abs(gain) - (spread.below if gain > 0 else spread.above)
        clear = room > _AS_GOOD_AS_ZERO * (spread.below + spread.above)
        status = "within_uncertainty" if not clear else "established" if gain > 0 else "loss"
    largest = None if spread.largest is None else names[spread.largest]
    return Gain(gain, _interval(gain, spread), status, largest, [names[at] for at in spread.unlimited])


def _leeway(limit: ConstraintOutcome, spread: Spread, names: list[str]) -> Leeway:
    over = limit.max is not None and spread.above > 0 and limit.value + spread.above > limit.max
    under = limit.min is not None and spread.below > 0 and limit.value - spread.below < limit.min
    largest = None if spread.largest is None else names[spread.largest]
    return Leeway(_interval(limit.value, spread), over or under, largest)


def _warnings(findings: Findings) -> Iterator[str]:
    for name, one in findings.objectives.items():
        assert one.gain is not None
        if one.gain.status == "not_established":
            yield (
                f'The gain in "{name}" is not established: it depends on {_listed(one.gain.undetermined)}, '
                "which the fit did not determine. Fit again with a run that tells."
            )
        elif one.gain.status == "within_uncertainty" and one.gain.largest:
            yield (
                f'The gain in "{name}" is within the fit\'s uncertainty: {readable(one.gain.value)}, '
                f"with a 95% interval of {_span(one, one.gain.interval)}. "
                f'"{one.gain.largest}" contributes most.'
            )
    for name, limit in findings.constraints.items():
        if limit.leeway and limit.leeway.could_be_passed and limit.status != "violated":
            found = limit.leeway.interval
            reach = f"its 95% interval is {_span(limit, found)}" if found else "nothing bounds it"
            yield (
                f'The limit on "{name}" could be broken within the fit\'s uncertainty: {reach}. '
                f'"{limit.leeway.largest}" contributes most. Tighten the limit, or fit that value better.'
            )


def _span(one: ObjectiveOutcome | ConstraintOutcome, interval: tuple[float, float] | None) -> str:
    return f"{limits(interval)} {printed_unit(one.unit)}".rstrip()


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f'"{name}"' for name in names[:_MOST_NAMED]) + more
