"""Resolves one [[parameter]] into the numbers to find: what each sets, its start and its bounds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, cast

import numpy as np

from jaxbeam import keys
from jaxbeam.errors import InputError
from jaxbeam.jbeam import Change, Section, Vehicle, beam_type, rows_of, value_of
from jaxbeam.suggestions import suggest

from ..messages import Messages
from ..solvers.space import Unknown
from ..study.checks import SECTIONS
from ..study.schema import Parameter
from ..study.selectors import label, select

_OPEN_FACTOR = 100.0  # with no bounds given, a positive value may move this far either way
# Keys for which a ratio means little may move this far either way instead.
_OPEN_SHIFTS = {"posX": 0.5, "posY": 0.5, "posZ": 0.5, "precompressionRange": 0.5, "beamPrecompression": 0.5}
# The size of a change that matters, by unit, for a value that starts at zero.
_TYPICAL = {"N*s/m": 500.0, "N/m": 20_000.0, "N": 1000.0, "m": 0.05, "%": 50.0, "psi": 10.0, "Pa": 50_000.0}


@dataclass(frozen=True)
class Free(Unknown):
    """An unknown that a [[parameter]] frees: rows of the model, a `$variable` or a rig's constant."""

    target: str = ""  # in words
    rows: tuple[Change, ...] = ()  # each row's value is this number times the change's value
    alias: str | None = None  # the variable or constant, which is this number times `factor`
    factor: float = 1.0
    family: str = ""  # the [[parameter]]'s name, if that frees each row on its own

    def in_words(self, value: float) -> str:
        return f"{value:.4g}"

    def bounds_times(self, factor: float) -> tuple[float, float]:
        ends = (factor * self.lower, factor * self.upper)
        return min(ends), max(ends)


def with_aliases(free: Sequence[Free], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values under every name that a model knows them by. Whatever is missing is at its start."""
    given = {one.name: values.get(one.name, one.start) for one in free}
    return given | {one.alias: one.factor * given[one.name] for one in free if one.alias}


def for_rows(parameter: Parameter, vehicle: Vehicle, messages: Messages) -> list[Free]:
    """One number for all the selected rows or, with `each`, one for each."""
    section = cast(Section, next(key for key in SECTIONS if getattr(parameter, key) is not None))
    key, rows = _known_key(section, parameter.key or ""), rows_of(vehicle, section)
    selected = select(vehicle, section, getattr(parameter, section))
    types = keys.KEYS[section][key].types
    indices = [index for index in selected if not types or beam_type(rows[index]) in types]
    if not indices:
        kinds = " and ".join(sorted({beam_type(rows[index]) for index in selected}))
        raise InputError(
            f"{key} acts only on {' and '.join(types)} beams, and the selected ones are {kinds}."
        )
    if skipped := len(selected) - len(indices):
        messages.note(
            f'"{parameter.name}" leaves out {skipped} of its {section}, on which {key} has no effect.'
        )
    in_force = {index: value_of(vehicle, section, rows[index], key) for index in indices}
    present = {index: np.inf if value is None else float(value) for index, value in in_force.items()}
    if not parameter.each:
        return [_tie(parameter, parameter.name, section, key, present, messages)]
    names = _distinct([f"{parameter.name} {label(section, rows[index])}" for index in indices])
    return [
        replace(_tie(parameter, name, section, key, {index: present[index]}, messages), family=parameter.name)
        for name, index in zip(names, indices, strict=True)
    ]


def for_variable(parameter: Parameter, vehicle: Vehicle, messages: Messages) -> Free:
    name = "$" + (parameter.variable or "").removeprefix("$")
    if name not in vehicle.variables:
        raise InputError(f'the model has no variable "{name}".{suggest(name, vehicle.variables)}')
    declared = vehicle.variables[name]
    allowed, factor = (declared.minimum, declared.maximum), declared.value if parameter.scale else 1.0
    if factor == 0:
        raise InputError(f"{name} is 0, so a scale can't change it. Remove scale.")
    lower, upper = sorted(end / factor for end in allowed)
    if lower == upper:
        raise InputError(f"{name} is declared with the same min and max, so it can't move. Widen its range.")
    unit = "" if parameter.scale else declared.unit
    natural = Free(parameter.name, declared.value / factor, lower, upper, unit=unit)
    free = _bounded(parameter, natural, f"the declared range of {name}", messages, open_ended=np.isinf(upper))
    return replace(free, target=f"a factor on {name}" if parameter.scale else name, alias=name, factor=factor)


def for_constant(parameter: Parameter, offered: Sequence[Unknown]) -> Free:
    """`offered` holds the constants of every rig in the study."""
    matches = [constant for constant in offered if constant.name == parameter.key]
    if not matches:
        key = parameter.key or ""
        sections = [section for section in SECTIONS if key in keys.KEYS.get(section, ())]
        if key == "plate_coefficient":
            raise InputError(
                f"{key} needs a [model] with triangles, in an experiment that moves it through air."
            )
        if sections or not offered:
            rows = f'{(sections or ["beams"])[0]} = "*"'
            raise InputError(f"say which rows {key} belongs to, such as {rows}.")
        raise InputError(f'no rig here has a constant "{key}".{suggest(key, [one.name for one in offered])}')
    first = matches[0]
    lower, upper = parameter.bounds or (min(one.lower for one in matches), max(one.upper for one in matches))
    if parameter.start is not None:
        lower, upper = min(lower, parameter.start), max(upper, parameter.start)
    natural = Free(parameter.name, first.start, lower, upper, first.typical, unit=first.unit)
    free = _bounded(parameter, natural, "its range", Messages(), open_ended=False)
    return replace(free, target=f"the rig's {first.name}", alias=first.name)


def _known_key(section: str, key: str) -> str:
    if key in keys.KEYS[section]:
        return key
    homes = [other for other in SECTIONS if key in keys.KEYS.get(other, ())]
    hint = f" It is a key of {' and '.join(homes)}." if homes else suggest(key, keys.KEYS[section])
    raise InputError(f'"{key}" is not a key of {section} that can be fitted.{hint}')


def _tie(
    parameter: Parameter, name: str, section: Section, key: str, present: dict[int, float], messages: Messages
) -> Free:
    values, facts = list(present.values()), keys.KEYS[section][key]
    target = f"{key} of {len(values)} {section if len(values) > 1 else section.removesuffix('s')}"
    if parameter.scale:
        if not any(values) or not np.isfinite(values).all():
            state = "unset" if any(values) else "0"
            raise InputError(f"{key} is {state} there, so a scale can't change it. Remove scale.")
        upper = facts.upper / max(values) if max(values) > 0 else np.inf
        lower = (
            max(facts.lower / min(value for value in values if value), 0.0) if facts.lower >= 0 else -np.inf
        )
        natural = Free(name, 1.0, lower, upper, target=f"a factor on {target}")
        free = _bounded(parameter, natural, f"the range of {key}", messages, open_ended=True)
        return replace(
            free, rows=tuple(Change(section, index, key, value) for index, value in present.items())
        )
    if not np.isclose(min(values), max(values), rtol=1e-6, atol=0):
        messages.warn(
            f'"{name}" gives one {key} to {section} that now have {min(values):g} to {max(values):g}. '
            "To keep their ratios, add scale = true."
        )
    natural = Free(name, median(values), facts.lower, facts.upper, unit=facts.unit, target=target)
    if parameter.start is None and not parameter.bounds and not np.isfinite(natural.start):
        raise InputError(f"the model sets no {key} there. Give a start.")
    start = natural.start if parameter.start is None else parameter.start
    if key in _OPEN_SHIFTS and not parameter.bounds:
        natural = replace(
            natural, lower=max(facts.lower, start - _OPEN_SHIFTS[key]), upper=start + _OPEN_SHIFTS[key]
        )
    elif start == 0 and not parameter.bounds:
        natural = replace(natural, typical=_TYPICAL.get(facts.unit))
    free = _bounded(parameter, natural, f"the range of {key}", messages, open_ended=key not in _OPEN_SHIFTS)
    return replace(free, rows=tuple(Change(section, index, key, 1.0) for index in present))


def _bounded(parameter: Parameter, natural: Free, limit: str, messages: Messages, open_ended: bool) -> Free:
    """Applies the study's start, bounds and prior. `natural` has the model's value and the allowed range."""
    lower, upper, start = natural.lower, natural.upper, parameter.start
    allowed = f"{limit}, {lower:g} to {upper:g}"
    if parameter.bounds:
        lower, upper = max(lower, parameter.bounds[0]), min(upper, parameter.bounds[1])
        if lower >= upper:
            raise InputError(f"its bounds lie outside {allowed}.")
        if (lower, upper) != parameter.bounds:
            messages.warn(f'The bounds of "{parameter.name}" are narrowed to {allowed}.')
    if start is None:
        start = natural.start
        if not lower <= start <= upper:
            start = _middle(lower, upper)
            messages.note(
                f'"{natural.name}" starts at {start:g}, as the model has no value within its bounds.'
            )
    elif not lower <= start <= upper:
        raise InputError(f"start = {start:g} is outside {allowed}.")
    ratio_scale = natural.unit != "degC" and (lower >= 0 or parameter.scale)
    if open_ended and not parameter.bounds and start > 0 and ratio_scale:
        lower, upper = max(lower, start / _OPEN_FACTOR), min(upper, start * _OPEN_FACTOR)
    return replace(natural, start=float(start), lower=float(lower), upper=float(upper), prior=parameter.prior)


def _middle(lower: float, upper: float) -> float:
    if not np.isfinite(upper - lower):
        return lower if np.isfinite(lower) else upper
    return float(np.sqrt(lower * upper)) if lower > 0 else (lower + upper) / 2


def _distinct(names: list[str]) -> list[str]:
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if totals[name] > 1 else name)
    return numbered
