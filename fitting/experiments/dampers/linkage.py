"""Which wheel each beam works on, and which beams make up one damper."""

import shlex
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from jaxbeam.analysis import Suspension
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Vehicle, beam_type

from ...messages import Messages
from ...study.schema import Selector
from ...study.selectors import label, select, spell
from ...table import Cell, Table
from .curve import Curve, curve_of
from .finding import find_dampers, is_damper, selector_for

_LEAST_RATIO = 0.05  # a beam that moves less with the wheel only flexes
_MINOR_RATIO = 0.25  # of a corner's largest: below it a damper is there for something else, such as steering
_BOTH_WHEELS = 0.9  # of a beam's largest ratio: a heave damper moves as much with a second wheel
_SAME_RATIO = 0.01  # left and right settle this far apart, and should get the same numbers
_NOTICEABLE = 0.1  # of a damper's force
_MOST_NAMED = 6
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Beam:
    index: int  # in the vehicle
    name: str
    ends: frozenset[str]
    corner: str  # empty if it moves with no wheel
    ratio: float  # its shortening per metre of bump, with the wheels moving alike; 1 with no corner
    at_wheel: Curve
    is_damper: bool  # by its name or its keys, as against a spring or a link that damps a little

    @property
    def corners(self) -> set[str]:
        return set(self.corner.split("+"))

    @property
    def damps(self) -> bool:
        return any(self.at_wheel.forces) and not self.at_wheel.is_dry_friction


class Linkage:
    """A vehicle's beams, less its wheels' own, as the wheels feel them."""

    def __init__(self, vehicle: Vehicle, standing: Suspension | None) -> None:
        self._vehicle, ratios = vehicle, standing.beam_ratios if standing else {}
        self.beams = {
            index: self._beam(index, {corner: float(of[index]) for corner, of in ratios.items()})
            for index, row in enumerate(vehicle.beams)
            if row.wheel is None
        }

    def _beam(self, index: int, ratios: Mapping[str, float]) -> Beam:
        row = self._vehicle.beams[index]
        ratio, largest = sum(ratios.values()), max(map(abs, ratios.values()), default=0.0)
        corner = "+".join(name for name, one in ratios.items() if abs(one) >= _BOTH_WHEELS * largest)
        if abs(ratio) < _LEAST_RATIO:
            corner, ratio = "", 1.0
        ends, curve = frozenset([row.values["id1"], row.values["id2"]]), curve_of(self._vehicle, row)
        return Beam(index, label("beams", row), ends, corner, ratio, curve.through(ratio), is_damper(row))

    def dampers(self, selected: Sequence[int], messages: Messages) -> list[list[Beam]]:
        """One for each corner. Off the wheels, one for each pair of nodes."""
        beams = [self.beams[index] for index in selected if index in self.beams]
        if not beams:
            raise InputError("--beams selects only a wheel's own beams. Leave it out to list the dampers.")
        dampers = _grouped(beams)
        for damper in dampers:
            self._check(damper)
            if len(damper) > 1:
                messages.note(f"{_place(damper)}{named(damper)} make one damper, and each keeps its share.")
        used = {beam.index for damper in dampers for beam in damper}
        if left := [beam for beam in beams if beam.index not in used]:
            messages.note(f"Selected, but no part of a wheel's damper, so left as they are: {named(left)}.")
        ratios = [self.beams[index].ratio for index in sorted(used)]
        dampers.sort(key=lambda damper: damper[0].corner)
        return [[_evened(beam, ratios) for beam in damper] for damper in dampers]

    def beside(self, damper: Sequence[Beam], forces: Sequence[float]) -> list[Beam]:
        """The other beams of that corner whose damping is noticeable beside these bump and rebound forces."""
        first, own = damper[0], {beam.index for beam in damper}
        return [
            beam
            for beam in self.beams.values()
            if beam.corners >= first.corners and beam.index not in own and beam.damps
            if first.corner or beam.ends == first.ends
            if any(np.array(beam.at_wheel.forces) > _NOTICEABLE * np.array(forces))
        ]

    def _check(self, damper: Sequence[Beam]) -> None:
        for beam in damper:
            if (kind := beam_type(row := self._vehicle.beams[beam.index])) not in ("NORMAL", "BOUNDED"):
                message = f"{beam.name} is a {kind} beam, which can't hold a damper's curve. Select another."
                raise InputError(message, row.file, row.line)
        forces, ends = _forces(damper), {beam.ends for beam in damper}
        others = [
            beam for beam in self.beside(damper, forces) if beam.is_damper and beam.corner == damper[0].corner
        ]
        missing = [
            beam for beam in others if beam.ends in ends or (beam.at_wheel.is_one_way and not all(forces))
        ] or ([] if any(forces) else others)
        if missing:
            whole = [beam for beam in (*damper, *missing) if beam.damps]
            raise InputError(
                f"{_place(damper)}--beams leaves out {named(missing)}, so the wheel would feel that on top "
                f"of the measured damper. Select the whole damper with: {self.option(whole)}"
            )

    def option(self, beams: Iterable[Beam]) -> str:
        """The words that select these beams, for any shell."""
        indices = sorted(beam.index for beam in beams)
        together = selector_for(self._vehicle, indices) or self._wider_selector(indices)
        each = (
            selector_for(self._vehicle, [index]) or {"between": sorted(self.beams[index].ends)}
            for index in indices
        )
        selectors = [together] if together else each
        return " ".join(dict.fromkeys(f"--beams {_quoted(selector)}" for selector in selectors))

    def _wider_selector(self, indices: list[int]) -> Selector | None:
        """One that comes to these beams, once those that are no part of a damper are left out."""
        part, ends = self._vehicle.beams[indices[0]].part, [self.beams[index].ends for index in indices]
        shared = sorted(frozenset.intersection(*ends))
        wider: list[Selector] = [{"part": part}, {"part": part, "between": [*shared, "*", "*"][:2]}]
        for selector in wider:
            beams = [self.beams[i] for i in select(self._vehicle, "beams", selector) if i in self.beams]
            if sorted(beam.index for damper in _grouped(beams) for beam in damper) == indices:
                return selector
        return None

    def choices(self) -> Table:
        """The dampers at each corner, then those of each axle together. Slopes are at the wheel."""
        kinds: dict[frozenset[str], object] = {}
        found: dict[tuple[str, object], list[Beam]] = defaultdict(list)
        for number, alike in enumerate(find_dampers(self._vehicle)):
            for beam in (self.beams[index] for index in alike.indices):
                if beam.damps:
                    kind = kinds.setdefault(beam.ends, alike.part if beam.at_wheel.is_one_way else number)
                    found[beam.corner, kind].append(beam)
        keys = _preferring(sorted(found, key=lambda key: key[0]), sorted(corner for corner, _ in found))
        rows: list[list[Cell]] = []
        axles: dict[tuple[str, object], list[Beam]] = defaultdict(list)
        for corner, kind in keys:
            beams = found[corner, kind]
            slopes = [sum(beam.at_wheel.strokes[side].slow for beam in beams) for side in (0, 1)]
            ratio = round(lever(beams), 3) if corner else None
            rows.append(
                [corner, named(beams), ratio, *(slopes if corner else [None] * 2), self.option(beams)]
            )
            if len(beams[0].corners) == 1:
                axles[corner[:1], kind] += beams
        for (axle, _), beams in axles.items():
            if len({beam.corner for beam in beams}) > 1:
                name = "Front" if axle == "F" else "Rear"
                rows.append([name, f"{len(beams)} beams", None, None, None, self.option(beams)])
        header = ["Corner", "Beams", "Motion ratio", "Bump at the wheel, N·s/m", "Rebound", "Select with"]
        return Table(header, rows).filled()


def lever(damper: Sequence[Beam]) -> float:
    """A damper's motion ratio. That of several beams is their RMS, weighted by their slopes."""
    slopes = [sum(one.slow + one.fast for one in beam.at_wheel.strokes) / beam.ratio**2 for beam in damper]
    return float(
        np.average([beam.ratio**2 for beam in damper], weights=slopes if any(slopes) else None) ** 0.5
    )


def _evened(beam: Beam, ratios: Sequence[float]) -> Beam:
    """With the mean of those ratios that are nearly its own."""
    ratio = float(np.mean([one for one in ratios if abs(one / beam.ratio - 1) < _SAME_RATIO]))
    return replace(beam, ratio=ratio, at_wheel=beam.at_wheel.through(ratio / beam.ratio))


def named(beams: Sequence[Beam]) -> str:
    more = [f"{len(beams) - _MOST_NAMED} more"] if len(beams) > _MOST_NAMED else []
    return ", ".join([*(beam.name for beam in beams[:_MOST_NAMED]), *more])


def read_selector(text: str) -> Selector:
    """A name, or a selector as a study file spells it and `inspect` prints it."""
    head, equals, tail = text.partition("=")
    value = (tail if equals and head.strip() == "beams" else text).strip()
    if not value.startswith(("{", "[", '"', "'")):
        return value
    try:
        selector: Selector = tomllib.loads(f"beams = {value}")["beams"]
    except tomllib.TOMLDecodeError:
        raise InputError(
            f'--beams can\'t read {text}. Give a name, such as "shock_F*", or a table with its texts in '
            "quotes, such as \"{ between = ['a', 'b'] }\"."
        ) from None
    return [str(name) for name in selector] if isinstance(selector, list) else selector


def _quoted(selector: Selector) -> str:
    """Single quotes inside double ones pass through every shell, unless the names hold its own signs."""
    text = spell(selector)
    if not set(text).isdisjoint("'$`\\!%"):
        return shlex.quote(text)
    return text if isinstance(selector, str) else '"' + text.replace('"', "'") + '"'


def _grouped(beams: Sequence[Beam]) -> list[list[Beam]]:
    places: dict[object, list[Beam]] = defaultdict(list)
    for beam in _preferring(beams, [beam.corner for beam in beams]):
        places[beam.corner or beam.ends].append(beam)
    dampers = [_working_beams(group) for group in places.values()]
    dampers = _preferring(dampers, [any(beam.damps for beam in damper) for damper in dampers])
    # A heave damper that took the curve too would give it to the wheels twice.
    return [one for one in dampers if not any(other[0].corners < one[0].corners for other in dampers)]


def _working_beams(beams: Sequence[Beam]) -> list[Beam]:
    """Less the springs, stops and friction that a wide selector catches too."""
    beams = _preferring(beams, [beam.damps for beam in beams])
    beams = _preferring(beams, [beam.is_damper for beam in beams])
    largest = max(abs(beam.ratio) for beam in beams)
    return [beam for beam in beams if abs(beam.ratio) >= _MINOR_RATIO * largest]


def _preferring(items: Sequence[_Item], marks: Sequence[object]) -> list[_Item]:
    """The marked ones, or all if none is."""
    return [item for item, mark in zip(items, marks, strict=True) if mark] or list(items)


def _forces(damper: Sequence[Beam]) -> list[float]:
    return [sum(beam.at_wheel.forces[side] for beam in damper if beam.damps) for side in (0, 1)]


def _place(damper: Sequence[Beam]) -> str:
    return f"{damper[0].corner}: " if damper[0].corner else ""
