"""Where each fitted value is in the written model: recorded by the fit, and found again by a design."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import isclose
from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError
from jaxbeam.jbeam import Section, Vehicle, rows_of, value_of

from ...experiments.models import vehicle_of
from ...experiments.parameters import Parameters
from ...result import Estimate
from ...study.schema import ModelFile
from .stored_fit import StoredFit

FACTOR = "a factor on "  # how the `target` of a scale begins
AS_WRITTEN = 2e-5  # relative: a model holds six digits


@dataclass(frozen=True)
class Place:
    """A `$variable`, or one key of some rows."""

    variable: str = ""
    value: float | None = None  # the variable's, as written
    section: Section = "beams"
    key: str = ""
    rows: tuple[str, ...] = ()


def row_names(vehicle: Vehicle, section: str) -> list[str]:
    """Unlike an index, such a name holds under another config."""
    names, seen = [], Counter[str]()
    for row in rows_of(vehicle, section):
        ends = [str(row.values[key]) for key in ("id", "id1", "id2", "id3", "id4") if key in row.values]
        name = f"{row.part}/{'-'.join(ends) or row.values.get('name')}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def places_of(parameters: Parameters, estimates: Mapping[str, Estimate]) -> dict[str, dict[str, Any]]:
    """The entry `places` of a fit's result.json. A rig's constants have none."""
    places: dict[str, dict[str, Any]] = {}
    names = cache(lambda section: row_names(parameters.model or Vehicle(), section))
    for one in parameters.free:
        if one.rows:
            rows = [names(row.section)[row.index] for row in one.rows]
            places[one.name] = {"section": one.rows[0].section, "key": one.rows[0].key, "rows": rows}
        elif one.alias and one.alias.startswith("$"):
            places[one.name] = {"variable": one.alias, "value": one.factor * estimates[one.name].value}
    return places


def located(fit: StoredFit, vehicle: Vehicle, model: ModelFile) -> dict[str, Place | None]:
    """The fitted values that are in the model. None is for one whose rows an older result doesn't tell."""
    if fit.places is not None:
        return {name: Place(**place) for name, place in fit.places.items() if name in fit.estimates}
    before = cache(lambda: _model_before(fit, model))
    places: dict[str, Place | None] = {}
    for name, estimate in fit.estimates.items():
        target, scale = estimate.target.removeprefix(FACTOR), estimate.target.startswith(FACTOR)
        if target.startswith("$"):
            places[name] = Place(variable=target, value=None if scale else estimate.value)
        elif words := re.fullmatch(r"(\w+) of (\d+) (\w+?)s?", target):
            key, count, section = words[1], int(words[2]), f"{words[3]}s"
            now = _values(vehicle, section, key)
            old = _values(before(), section, key) if scale else dict.fromkeys(now, 1.0)
            rows = [
                row
                for row, value in now.items()
                if row in old and isclose(value, estimate.value * old[row], rel_tol=AS_WRITTEN)
            ]
            if len(rows) > count:  # a factor also fits every zero, and a key every row that falls back on it
                given = _values(vehicle, section, key, given_only=True)
                rows = [row for row in rows if (now[row] if scale else row in given)]
            place = Place(section=section, key=key, rows=tuple(rows))  # type: ignore[arg-type]
            places[name] = place if len(rows) == count else None
    return places


def _values(vehicle: Vehicle, section: str, key: str, given_only: bool = False) -> dict[str, float]:
    return {
        name: float(value)
        for name, row in zip(row_names(vehicle, section), rows_of(vehicle, section), strict=True)
        if (key in row.values or not given_only)
        and (value := value_of(vehicle, section, row, key)) is not None
    }


def _model_before(fit: StoredFit, model: ModelFile) -> Vehicle:
    written, path = fit.path.resolve().with_name("model"), model.path.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in (fit.files_before() or {}).items():
            (file := Path(scratch, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        inside = path.relative_to(written) if path.is_relative_to(written) else ""
        own = model.config and (fit.path.with_name("model") / inside / model.config).is_file()
        copy = {"path": Path(scratch, inside), "config": model.config if own else None}
        try:
            return vehicle_of(model.model_copy(update=copy))
        except InputError:  # such as for a config that the fit itself added
            return Vehicle()
