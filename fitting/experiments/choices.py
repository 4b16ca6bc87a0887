"""A [[parameter]] that chooses among a damper's measured settings: one position that all six keys follow."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np

from jaxbeam.analysis import Suspension, suspension
from jaxbeam.errors import InputError
from jaxbeam.formula import apply
from jaxbeam.jbeam import Change, Vehicle
from jaxbeam.suggestions import suggest

from ..messages import Messages
from ..notation import as_written
from ..study.schema import Parameter
from ..study.selectors import select
from .dampers.conversion import converted
from .dampers.curve import BRISK, KEYS, Curve, curve_of
from .dampers.edits import all_changes
from .dampers.linkage import Linkage
from .dampers.measured import measured_settings
from .step_limit import CEILING, StepLimit
from .targets import Free

_SPEEDS = BRISK * np.array([0.1, 0.3, 1.0, 2.0])  # m/s at which two curves are compared


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    measured: Curve
    on_beams: Mapping[int, Curve]  # by the beam's index in the vehicle
    remarks: Messages  # what the dyno left in doubt, to be passed on if it is chosen


@dataclass(frozen=True)
class Choice(Free):
    """Its value counts the settings from 1, in the file's order. Between two, each key is interpolated."""

    settings: tuple[Setting, ...] = field(default=(), repr=False)
    selected: tuple[int, ...] = ()  # the beams that its selector matches

    @property
    def shift(self) -> None:
        return None

    def nearest(self, position: float) -> Setting:
        return self.settings[round(position) - 1]

    def in_words(self, value: float) -> str:
        return f'"{self.nearest(value).name}"'

    def value_at(self, row: Change, position: float) -> float:
        """Of one of its `rows`. A formula, if `position` is one."""
        values = [as_written(one.on_beams[row.index].as_keys()[row.key]) for one in self.settings]
        return _interpolated(values, position, 0, len(values) - 1)

    def written(self, vehicle: Vehicle, position: float) -> list[Change]:
        keys: dict[int, dict[str, float]] = defaultdict(dict)
        for row in self.rows:
            keys[row.index][row.key] = self.value_at(row, position)
        return all_changes(vehicle, {index: Curve.from_keys(values) for index, values in keys.items()})

    def new_types(self, vehicle: Vehicle) -> list[Change]:
        """What its NORMAL beams need before they can take a curve."""
        return [change for change in self.written(vehicle, self.start) if change.key not in KEYS]


def choice_for(parameter: Parameter, vehicle: Vehicle, linkage: Linkage, messages: Messages) -> Choice:
    assert parameter.settings is not None and parameter.beams is not None
    measured, selected = measured_settings(parameter.settings), select(vehicle, "beams", parameter.beams)
    try:
        dampers = linkage.dampers(selected, messages)
        convert = partial(converted, dampers=dampers, motion_ratio=parameter.motion_ratio, linkage=linkage)
        settings = [
            Setting(name, curve, convert(curve, messages=remarks)[0], remarks)
            for name, (curve, remarks) in measured.items()
        ]
    except InputError as error:
        raise InputError(_as_keys(error.message), error.file, error.line) from None
    for one in settings:
        one.remarks.notes[:] = map(_as_keys, one.remarks.notes)
    beams = list(settings[0].on_beams)
    return Choice(
        parameter.name,
        start=1.0 + _start(parameter, vehicle, settings, messages),
        lower=1.0,
        upper=float(len(settings)),
        target=f"one of {len(settings)} measured settings, on {len(beams)} beam{'s' * (len(beams) > 1)}",
        rows=tuple(Change("beams", index, key, 1.0) for index in beams for key in KEYS),
        settings=tuple(settings),
        selected=tuple(selected),
    )


def linkage_of(vehicle: Vehicle, messages: Messages) -> Linkage:
    """A rig such as a quarter car has no wheels to stand on, and its beams take a curve as measured."""
    standing: Suspension | None = None
    with jax.enable_x64(True):
        try:
            standing = suspension(vehicle)
            messages.warn(*standing.warnings)
        except InputError:
            messages.note("The model has no four wheels to stand on, so the settings go in as measured.")
        return Linkage(vehicle, standing)


def stable_settings(limit: StepLimit, free: Sequence[Free]) -> dict[str, float]:
    """New starts, if the start is unstable: ever softer settings, until it isn't. Empty if none would do."""
    choices = [one for one in free if isinstance(one, Choice)]
    if not choices or limit.number({}) < 1:
        return {}
    here = {one.name: one.start for one in choices}
    softest = {one.name: _by_steepness(one)[0] for one in choices}
    if not limit.number(softest) < 1:
        return {}
    for one in choices:  # the others are soft meanwhile, so that only this one is judged
        order = _by_steepness(one)
        softer = reversed(order[: order.index(one.start) + 1])
        stable = (position for position in softer if limit.number(softest | {one.name: position}) < CEILING)
        here[one.name] = softest[one.name] = next(stable, order[0])
    return {one.name: here[one.name] for one in choices if here[one.name] != one.start}


def _by_steepness(choice: Choice) -> list[float]:
    slopes = [max(max(s.slow, s.fast) for s in one.measured.strokes) for one in choice.settings]
    return (1.0 + np.argsort(slopes, kind="stable")).tolist()


def _start(parameter: Parameter, vehicle: Vehicle, settings: Sequence[Setting], messages: Messages) -> int:
    names = [one.name for one in settings]
    if (wanted := parameter.start_setting) is not None:
        if wanted not in names:
            hint = suggest(wanted, names) or f" It has {', '.join(names)}."
            raise InputError(f'start names a setting, and the result has no "{wanted}".{hint}')
        return names.index(wanted)

    def forces(curves: Mapping[int, Curve]) -> np.ndarray:
        return np.array([s.force(speed) for one in curves.values() for s in one.strokes for speed in _SPEEDS])

    own = forces({index: curve_of(vehicle, vehicle.beams[index]) for index in settings[0].on_beams})
    nearest = int(np.argmin([math.dist(forces(one.on_beams), own) for one in settings]))
    messages.note(f'"{parameter.name}" starts at "{names[nearest]}", the nearest to the damper in the model.')
    return nearest


def _interpolated(values: Sequence[float], position: float, first: int, last: int) -> float:
    """Found by halving, as a formula compiles to one operation for each level of its depth."""
    if last - first == 1:
        return (last + 1 - position) * values[first] + (position - first - 1) * values[last]
    middle = (first + last) // 2
    halves = (_interpolated(values, position, *ends) for ends in ((first, middle), (middle, last)))
    return apply("where", apply("less", position, middle + 1), *halves)


def _as_keys(text: str) -> str:
    """A message about the options of `jaxbeam apply`, for a study's keys."""
    for option, key in (("with: --beams", "with: beams ="), ("--beams", "beams"), ("--motion-", "motion_")):
        text = text.replace(option, key)
    return text.replace("Leave it out to list", "jaxbeam inspect lists")
