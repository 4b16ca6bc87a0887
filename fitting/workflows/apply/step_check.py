"""Whether the game's step can take the new dampers, and what would let it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from jaxbeam.analysis.stability import Stability, remedies, stability
from jaxbeam.build import Settings, assemble
from jaxbeam.formula import variable, variables_of
from jaxbeam.jbeam import Change, Vehicle, value_of, with_changes
from jaxbeam.model import Model

from ...experiments.dampers.finding import SLOPES
from ...experiments.step_limit import ceiling_from, cure_in_words
from ...messages import Messages

# Hz. Such a filter still passes 94% of the damping at a wheel's own 12 Hz. A lower one is the user's choice.
HARMLESS_CUTOFF = 50.0
_ROOM_WHEN_UNSTABLE = 1.01  # as in a fit that starts above 1
_SHARE = "share of the damping"
_BARE = Settings(ground=None, self_collision=False, fire=False)


class _Judged:
    """A model in which the cap leaves these beams alone, as the game does: their slopes are made free."""

    def __init__(self, vehicle: Vehicle, beams: Sequence[int]) -> None:
        slopes = {
            (index, key): value_of(vehicle, "beams", vehicle.beams[index], key) or 0.0
            for index in beams
            for key in SLOPES
        }
        names = {name for slope in slopes.values() for name in variables_of(slope)}
        self.sliders = [vehicle.variables[name] for name in sorted(names & vehicle.variables.keys())]
        self._present = {_SHARE: 1.0} | {one.name: one.value for one in self.sliders}
        freed = [Change("beams", *place, slope * variable(_SHARE, 1.0)) for place, slope in slopes.items()]
        self._assembly = assemble(with_changes(vehicle, freed), _BARE, list(self._present))
        self.rows = [self._assembly.structure.beams.order.index(index) for index in beams]
        self.caps_others = bool(self._assembly.warnings)

    def model(self, values: Mapping[str, float] | None = None) -> Model:
        return self._assembly.on_host(self._present | dict(values or {}))


class StepCheck:
    def __init__(self, vehicle: Vehicle, beams: Sequence[int], messages: Messages) -> None:
        self._vehicle, self._beams, self._messages = vehicle, beams, messages
        judged = _Judged(vehicle, beams)
        self.before = stability(judged.model())
        start = self.before if self.before.number < 1 else stability(judged.model({_SHARE: 0.0}))
        self._ceiling = ceiling_from(start.number) if start.number < 1 else _ROOM_WHEN_UNSTABLE * start.number
        if start.number < 1 and judged.caps_others:
            start = stability(assemble(vehicle, _BARE, cap_dampers=False).on_host({}))
        if start.number >= 1:
            messages.warn(
                f"Other beams make this mod unstable as it is: the stability number is {start.number:.3g} at "
                f"node {start.node}, and should be below 1. jaxbeam inspect says more."
            )

    def passed(self, changes: list[Change], cutoff: float | None) -> tuple[list[Change] | None, Stability]:
        """The changes, with a filter if one is asked for, or is needed and harmless. None if too stiff."""
        judged = self._judged(changes := changes + self._filters(cutoff))
        limit = stability(judged.model())
        if limit.number >= self._ceiling:
            fault = (
                f"These values are too stiff for the game's step: the stability number would be "
                f"{limit.number:.3g} at node {limit.node}, and must stay below {self._ceiling:.4g}."
            )
            found = remedies(judged.model(), judged.rows, self._ceiling)
            cure = cure_in_words(judged.model(), judged.rows, found)
            fault += (
                f" They need {cure}." if cure else " No dampCutoffHz or nodeWeight nearby would allow them."
            )
            if cutoff is not None or found.cutoff is None or found.cutoff < HARMLESS_CUTOFF:
                accept = (
                    f" A filter that low softens the damper at the wheel's own frequency. To accept it, add "
                    f"--cutoff {found.cutoff:g}."
                    if found.cutoff and found.cutoff < HARMLESS_CUTOFF
                    else ""
                )
                self._messages.warn_first(f"{fault} No mod was written.{accept}")
                return None, limit
            self._messages.warn_first(f"{fault} So that dampCutoffHz is written too.")
            judged = self._judged(changes := changes + self._filters(found.cutoff))
            limit = stability(judged.model())
        elif cutoff is None:
            self._check_own_filters()
        self._check_sliders(judged)
        return changes, limit

    def _check_own_filters(self) -> None:
        rows = (self._vehicle.beams[index] for index in self._beams)
        cutoffs = (float(value_of(self._vehicle, "beams", row, "dampCutoffHz") or 0) for row in rows)
        if low := [cutoff for cutoff in cutoffs if 0 < cutoff < HARMLESS_CUTOFF]:
            self._messages.warn(
                f"The mod's own dampCutoffHz of {min(low):g} stays, and softens the measured damper at the "
                f"wheel's own frequency. Try --cutoff {HARMLESS_CUTOFF:g} or more."
            )

    def _filters(self, cutoff: float | None) -> list[Change]:
        return [Change("beams", index, "dampCutoffHz", cutoff) for index in self._beams if cutoff is not None]

    def _judged(self, changes: Sequence[Change]) -> _Judged:
        """Each value follows the sliders that the old one did, as it will once it is written."""
        return _Judged(with_changes(self._vehicle, map(self._following, changes)), self._beams)

    def _following(self, change: Change) -> Change:
        old = (
            value_of(self._vehicle, "beams", self._vehicle.beams[change.index], change.key)
            if change.key in SLOPES
            else None
        )
        if old is None or not variables_of(old):
            return change
        return replace(change, value=old * (change.value / float(old)) if old else old + change.value)

    def _check_sliders(self, judged: _Judged) -> None:
        sliders = [one for one in judged.sliders if one.minimum < one.maximum < float("inf")]
        if not sliders:
            return
        self._messages.note(
            f"Sliders keep their ranges and scale the new values. The measured damper is at "
            f"{', '.join(f'{one.name} = {one.value:g}' for one in sliders)}."
        )
        model = judged.model({one.name: one.maximum for one in sliders})
        if (number := stability(model).number) >= max(1, self._ceiling):
            cure = cure_in_words(model, judged.rows, remedies(model, judged.rows, self._ceiling))
            self._messages.warn(
                f"With {', '.join(one.name for one in sliders)} at the top of the range, the stability "
                f"number is {number:.3g}, so the car would blow up there."
                + (f" That needs {cure}." if cure else "")
            )
