"""Chooses the coasts in the log of a whole outing, and says why."""

from collections.abc import Sequence

import numpy as np

from ... import telemetry
from ...experiments.rigs.rig import Series
from ...telemetry.units import GRAVITY
from .controls import Controls
from .stretches import Slowing, alike, shared_law, slowings, steady_stretches

Span = tuple[float, float]
# Rolling loss as a share of the weight: more than most tyres have on a road, and more than any has.
_HIGH_ROLLING, _TOO_HIGH_ROLLING = 0.025, 0.04
_WIDE_FALL = 0.25  # of the top speed; with no other evidence, a log must coast through this much
_WORTH_NAMING = 0.2  # of the most telling coast's weight
_MOST_COASTS = 100  # each adds a start speed to the fit
_MOST_LISTED = 12


class NoCoastError(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(f"no coast was found: {reason}")


def coasts_in_outing(
    log: telemetry.Log, speed: Series, controls: Controls, grade: float, both_ways: bool
) -> list[Span]:
    free = controls.free(len(speed.time))
    steady = [one for part in slowings(speed, free) for one in steady_stretches(part)]
    found = [one for one in steady if not controls.in_gear(speed, _rows(speed, one))]
    if not found:
        raise NoCoastError(_why_none(controls, bool(steady)))
    kept = alike(found, both_ways)
    rolling = min(shared_law([one])[0] for one in _telling(kept)) / GRAVITY - grade
    proven = controls.declutched or controls.engine is not None
    widest = max(1 - one.speed[-1] / one.speed[0] for one in kept)
    if not proven and (rolling > _TOO_HIGH_ROLLING or (widest < _WIDE_FALL and not controls.acting)):
        how = "too hard, as under braking or in gear" if rolling > _TOO_HIGH_ROLLING else "only briefly"
        raise NoCoastError(f"the vehicle slows {how}")
    most = max(one.weight for one in kept)
    chosen = {one.span for one in kept}
    if others := [one.span for one in found if one.span not in chosen and one.weight > _WORTH_NAMING * most]:
        log.warn(
            f"the vehicle slows unlike the coasts {_listed(others)}, as under braking, in gear or on a "
            "slope. That is left out. For a sloping road driven both ways, use --two-way"
        )
    if len(kept) > _MOST_COASTS:
        log.note(f"only the {_MOST_COASTS} most telling of {len(kept)} coasts are used")
    spans = sorted(one.span for one in sorted(kept, key=lambda one: -one.weight)[:_MOST_COASTS])
    columns = [*controls.acting, *(controls.engine or ())[:1]]
    evidence = " and ".join(["the speed", *(f"'{name}'" for name in columns)])
    said = f"found {len(spans)} coast{'s' * (len(spans) > 1)} by {evidence}: {_listed(spans)}"
    if proven or (len(spans) > 1 and rolling < _HIGH_ROLLING):
        log.note(said)
    else:
        log.warn(f"{said}. Nothing logged shows that it was out of gear there; if not, use --window")
    return spans


def excess_loss(coast: Series, grade: float) -> float | None:
    """The rolling loss over the weight, if too high: steady braking looks like a coast but for its size."""
    if len(coast.time) < 4 or np.ptp(coast.values) < _WIDE_FALL * coast.values.max():
        return None
    parts = list(slowings(coast, np.ones(len(coast.time), bool)))
    if not parts:
        return None
    whole = max(parts, key=lambda one: one.weight)
    rolling = min(shared_law([whole])[0], float(np.median(whole.rate))) / GRAVITY - grade
    return rolling if rolling > _TOO_HIGH_ROLLING else None


def _listed(spans: Sequence[Span]) -> str:
    more = f" and {len(spans) - _MOST_LISTED} more" if len(spans) > _MOST_LISTED else ""
    return "from " + ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in spans[:_MOST_LISTED]) + more


def _rows(speed: Series, stretch: Slowing) -> slice:
    return slice(*np.searchsorted(speed.time, stretch.span))


def _telling(stretches: Sequence[Slowing]) -> list[Slowing]:
    """Those wide enough for their own law to mean something."""
    widest = max(np.ptp(one.speed) for one in stretches)
    return [one for one in stretches if np.ptp(one.speed) > 0.7 * widest]


def _why_none(controls: Controls, slows: bool) -> str:
    if slows and controls.engine:
        return f"'{controls.engine[0]}' falls in step with the speed, so the vehicle is in gear"
    shares = [f"'{name}' {one.mean():.0%}" for name, one in controls.acting.items() if one.any()]
    ruled_out = f" while it rolls freely. Of the log, these rule out: {', '.join(shares)}" if shares else ""
    return f"the speed doesn't fall steadily for long{ruled_out}"
