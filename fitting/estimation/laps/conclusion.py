"""Judges a fit of laps beyond what its residuals show, and holds the values that the log can't tell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...experiments.rigs.lap.driving import AXLES, SLOWEST_TRAVEL
from ...experiments.rigs.lap.rig import LapRig
from ...experiments.trials import Trial
from ...messages import Messages
from ...result import Estimate, Run
from ...result.laps import RideHeight
from ..solved import Solved
from .rebound_splits import axles_with_two_splits
from .slow_travel import SlowTravel, regression

# The method's own error, at 95%, which no residual shows: the corner figures are linear. A damper's is
# larger, since travel is smoothed before a law with knees, and more so where wheel hop is barely sampled.
_OWN_ERROR, _DAMPER_ERROR, _COARSE_DAMPER_ERROR = 0.025, 0.04, 0.06  # shares
_FULL_RATE = 150.0  # Hz, of travel
_WIDEST = 3.0  # an interval's upper end over its lower; a vaguer value is no better than the sheet's
_VAGUE_DOWNFORCE = 0.25  # half an interval, over the value
# A car with next to no downforce can be known to have none, but only if the balance of its axles holds.
_NO_DOWNFORCE, _BALANCED = 0.05, 0.97  # m²; a share of the travel's variance
_MASS_MISMATCH = 0.1


def conclude_laps(
    trials: Sequence[Trial],
    solved: Solved,
    estimates: dict[str, Estimate],
    derived: dict[str, Estimate],
    runs: dict[str, Run],
    messages: Messages,
) -> dict[str, Any]:
    """Updates the three dicts of a converged fit, and gives the further entries of result.json."""
    laps = {
        trial.rig: trial
        for trial in trials
        if isinstance(trial.rig, LapRig) and trial.experiment.name in runs
    }
    if not (fitted := [rig for rig, trial in laps.items() if trial.experiment.role == "fit"]):
        return {}
    slow, first = SlowTravel(list(laps)), laps[fitted[0]]
    is_coarse = min(rig.driving.travel_rate for rig in fitted) < _FULL_RATE
    damper_error = _COARSE_DAMPER_ERROR if is_coarse else _DAMPER_ERROR
    for index, axle in enumerate(AXLES):
        name = f"downforce_area_{axle}"
        derived[name] = _widened(_downforce(fitted, index, derived[name], runs), _OWN_ERROR)
    for rig, trial in laps.items():
        run = _with_ride_heights(rig, runs[trial.experiment.name], derived)
        runs[trial.experiment.name] = replace(run, traces=run.traces | slow.traces(rig))
    derived |= {name: _widened(one, _OWN_ERROR) for name, one in slow.roll_gradients().items()}
    # Where other rigs are fitted too, they may be what tells a value.
    if all(trial.rig in laps for trial in trials if trial.experiment.role == "fit"):
        wings = {first.sources[name][0]: axle for name, axle in fitted[0].downforce.axles_moved().items()}
        for name, one in estimates.items():
            if name not in wings:
                estimates[name] = _damper_value(fitted, _widened(one, damper_error))
            elif (area := derived[f"downforce_area_{wings[name]}"]).status == "not_determined":
                estimates[name] = _held(one, area.reason)
            else:
                estimates[name] = _widened(one, _reach(area) / max(abs(area.value), 1e-9), beside=False)
    _check_scale(fitted, runs, messages)
    messages.note(
        '"travel FL" to "travel RR" come from a regression on the accelerations and the speed, so they check '
        "the channels and not the model. The other sensors check the model."
    )
    axles = list(axles_with_two_splits([laps[rig] for rig in fitted], runs, solved, len(estimates)))
    messages.note(
        *(
            f"The {axle} dampers' rebound has its knee at another speed than their bump, and the slopes "
            'make up for that. To fit it, add a parameter with key = "beamDampVelocitySplitRebound".'
            for axle in axles
        )
    )
    return {"unfitted_rebound_splits": axles}


def _reach(estimate: Estimate) -> float:
    return np.inf if estimate.interval is None else (estimate.interval[1] - estimate.interval[0]) / 2


def _widened(estimate: Estimate, share: float, beside: bool = True) -> Estimate:
    """With an error of this share `beside` its own, or else in its place where it is the larger."""
    if estimate.interval is None or not np.isfinite(share):
        return estimate
    sides = np.abs(np.subtract(estimate.interval, estimate.value))
    below, above = (np.hypot if beside else np.maximum)(sides, share * abs(estimate.value))
    ends = np.clip([estimate.value - below, estimate.value + above], *(estimate.bounds or (-np.inf, np.inf)))
    return replace(estimate, interval=(float(ends[0]), float(ends[1])))


def _held(estimate: Estimate, reason: str) -> Estimate:
    assert estimate.start is not None
    reason = f"{reason}. It is left as it was"
    return replace(estimate, value=estimate.start, interval=None, status="not_determined", reason=reason)


def _damper_value(rigs: Sequence[LapRig], estimate: Estimate) -> Estimate:
    low, high = estimate.interval or (0.0, np.inf)
    if estimate.status == "unchecked" or (estimate.status == "ok" and (high < _WIDEST * low or high < 0)):
        return estimate
    best = max((rig.driving for rig in rigs), key=lambda one: len(one.fast_roles))
    if best.travel_rate < SLOWEST_TRAVEL and not best.fast_roles:
        return _held(estimate, f"travel is logged at {best.travel_rate:.3g} Hz. Log it at 100 Hz or more")
    if not best.fast_roles:
        vertical = best.log.channels.get("vertical")
        found = (
            f"vertical acceleration at only {vertical.rate:.3g} Hz"
            if vertical
            else "no fast motion of the body"
        )
        return _held(
            estimate, f"the log has {found}. Log vertical acceleration, pitch rate and roll rate at 100 Hz"
        )
    speed = np.quantile(np.abs(best.travel_speed), 0.95)
    channels = "" if len(best.fast_roles) == 3 else ", or vertical acceleration and both gyros at 100 Hz"
    cause = estimate.reason or f"the data allows {low:.3g} to {high:.3g}"
    return _held(
        estimate,
        f"{cause}. The dampers stay under {speed:.2g} m/s for 95% of the time. "
        f"More laps would help, or a rougher track or kerbs{channels}",
    )


def _downforce(rigs: Sequence[LapRig], axle: int, estimate: Estimate, runs: Mapping[str, Run]) -> Estimate:
    """Widened by how far it moves when terms that a real car may or may not need are left out."""
    rig = max(rigs, key=lambda one: len(one.times))
    trace, driving = runs[rig.setup.experiment.name].traces[f"{AXLES[axle]} travel"], rig.driving
    assert trace.measured is not None
    pressure = driving.slow.rows(
        driving.clock.spectrum(rig.setup.experiment.air_density / 2 * driving.speed**2)
    )
    # The springs' load, with the dampers and bump stops left in
    load, groups = rig.axle_rates[axle] * trace.measured, rig.slow_terms[axle]

    def area(without: str) -> float:
        terms = [pressure, *(term for name, own in groups.items() if name != without for term in own)]
        return float(regression(np.array(terms), load)[0][0])

    moves = {name: abs(area(name) - area("")) for name in ("jacking and banking", "anti-dive")}
    # Crests and dips that no channel shows come again on each lap, so more laps don't average them out.
    repeats = 1 if "vertical" in driving.fast_roles else max(sum(lap.whole for lap in driving.laps), 1)
    cause, own = max(moves, key=moves.__getitem__), _reach(estimate) * np.sqrt(repeats)
    reach, limit = np.hypot(own, moves[cause]), _VAGUE_DOWNFORCE * abs(estimate.value)
    limit = max(limit, _NO_DOWNFORCE * ((trace.explained or 0.0) > _BALANCED))
    if reach <= limit:
        return replace(estimate, interval=(float(estimate.value - reach), float(estimate.value + reach)))
    if not np.isfinite(reach):
        found = "the speed changes too little to tell it from the pots' zero"
    elif moves[cause] > own:
        found = f"allowing for {cause} moves it by {moves[cause]:.2g} m²"
    else:
        found = f"the axle's travel leaves it open by ±{reach:.2g} m²"
    vertical = "" if "vertical" in driving.fast_roles else ", with vertical acceleration at 20 Hz or more,"
    reason = f"{found}. Straight runs at several steady speeds{vertical} would tell"
    return replace(estimate, interval=None, status="not_determined", reason=reason)


def _with_ride_heights(rig: LapRig, run: Run, derived: Mapping[str, Estimate]) -> Run:
    if run.review is None or run.review.laps is None:
        return run
    heights, ratios = {}, rig.body.motion_ratios.reshape(2, 2).mean(1)
    pressure = rig.setup.experiment.air_density / 2 * run.review.laps.speed**2
    for axle, ratio, rate in zip(AXLES, ratios, rig.axle_rates, strict=True):
        trace, area = run.traces[f"{axle} travel"], derived[f"downforce_area_{axle}"]
        by_air = -area.value * pressure / rate / ratio if area.status == "ok" else None
        assert trace.measured is not None
        heights[axle] = RideHeight(-trace.measured / ratio, -trace.after / ratio, by_air)
    return replace(run, review=replace(run.review, laps=replace(run.review.laps, ride_heights=heights)))


def _check_scale(rigs: Sequence[LapRig], runs: Mapping[str, Run], messages: Messages) -> None:
    messages.note(
        "The model's springs and motion ratios set the scale: if its springs are 10% too stiff, the dampers "
        "and the downforce come out 10% too high. Downforce by axle includes what drag shifts to the rear."
    )
    for rig in rigs:
        found, stated = runs[rig.setup.experiment.name].unknowns.get("sprung mass"), rig.body.mass
        if (
            found
            and found.interval
            and abs(found.value - stated) > max(_MASS_MISMATCH * stated, _reach(found))
        ):
            messages.warn(
                f"The log contradicts the model: on these springs the body moves as {found.value:.0f} kg, "
                f"and its sprung mass is {stated:.0f} kg. Check its springs, motion ratios and mass, and "
                "that the log holds the dampers' travel. If the mass is right, the springs, dampers and "
                f"downforce are all about {stated / found.value:.2f} times what is given here."
            )
