"""A study's parameters: variables in its model during a run, and written into its files after."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

from jaxbeam.errors import InputError
from jaxbeam.formula import variable, variables_of
from jaxbeam.jbeam import (
    Change,
    Vehicle,
    WrittenModel,
    check_writable,
    following,
    remembering,
    rows_of,
    value_of,
    with_cargo,
    with_changes,
    with_dollars,
    write_back,
)

from ..messages import Messages
from ..notation import as_written
from ..solvers.space import Unknown
from ..study.checks import MAX_PARAMETERS, SECTIONS
from ..study.schema import Parameter, Study
from ..study.selectors import label, select
from .cargo import cargo_of, check_in_force
from .choices import Choice, choice_for, linkage_of, stable_settings
from .dampers.linkage import Linkage
from .dampers.measured import measured_settings
from .models import load_model, load_objects, pass_on_warnings
from .step_limit import StepLimit, judged_step
from .targets import Free, for_constant, for_rows, for_variable


class Parameters:
    """With `constants_only`, the model keeps its own values and only the rigs' constants are set."""

    def __init__(self, study: Study, messages: Messages, constants_only: bool = False) -> None:
        self._study, self._messages = study, messages
        self._whole = not constants_only
        self._model = load_model(study, study.model, {}, "model", whole=self._whole) if study.model else None
        if self._model:
            pass_on_warnings(self._model, messages)
            with study.source.at("model", "cargo"):
                self._with_cargo(self._model, cargo_of(study, None))
        self._objects = load_objects(study, messages, self._whole)
        self._scenes: dict[tuple[frozenset[tuple[str, float]], ...], Vehicle | None] = {}
        self._free: dict[int, list[Free]] = {}  # by the parameter's position in the study
        for index, parameter in enumerate(study.parameters):
            if not _is_constant(parameter):
                with self._about(index):
                    self._free[index] = self._resolve(parameter, Messages() if constants_only else messages)
        if constants_only:
            self._free.clear()
        self._check_claims()
        self._check_writable()

    @property
    def model(self) -> Vehicle | None:
        """As it was loaded, with no value freed."""
        return self._model

    @property
    def free(self) -> list[Free]:
        """The numbers to find, in the study's order."""
        return [one for index in sorted(self._free) for one in self._free[index]]

    @property
    def choices(self) -> list[Choice]:
        """Those that choose among measured settings."""
        return [one for one in self.free if isinstance(one, Choice)]

    @property
    def needs_constants(self) -> bool:
        return any(_is_constant(parameter) for parameter in self._study.parameters)

    def add_constants(self, offered: Sequence[Unknown]) -> None:
        """Resolves the parameters that name a constant, from those that the study's rigs offer."""
        for index, parameter in enumerate(self._study.parameters):
            if _is_constant(parameter):
                with self._about(index):
                    self._free[index] = [for_constant(parameter, offered)]
        self._check_claims()

    def check_names(self, taken: Collection[str]) -> None:
        """A rig would take a parameter that has the name of one of its own numbers for that number."""
        for index, found in self._free.items():
            if any(one.name in taken and one.name != one.alias for one in found):
                with self._about(index):
                    raise InputError("the rig has a value of that name. Choose another.")

    def start_stable(self) -> StepLimit:
        """Moves the starts that make the model unstable, and says so ahead of any other warning."""
        # The model is written with its own variables, which no experiment need use.
        scenes = [self.vehicle(index) for index in range(len(self._study.experiments))]
        if all(run.variables for run in self._study.experiments):
            scenes.append(self._with_variables({}))
        distinct = {id(scene): scene for scene in scenes if scene is not None}
        limit = StepLimit(list(distinct.values()), self.free, judged_step(self._study))
        moved = stable_settings(limit, self.free) or limit.stable_start()
        moved |= {one.name: float(round(moved[one.name])) for one in self.choices if one.name in moved}
        self._messages.warn_first(*limit.start_warnings(moved))
        if moved:
            for found in self._free.values():
                found[:] = [replace(one, start=moved.get(one.name, one.start)) for one in found]
            self._scenes.clear()
        return limit

    def vehicle(self, experiment: int | None) -> Vehicle | None:
        """That experiment's scene, or the model's own, with each fitted value a variable at its start."""
        own = {} if experiment is None else with_dollars(self._study.experiments[experiment].variables)
        cargo = cargo_of(self._study, experiment)
        if (key := (frozenset(own.items()), frozenset(cargo.items()))) not in self._scenes:
            table: tuple[str | int, ...] = ("model",) if experiment is None else ("experiment", experiment)
            with self._study.source.at(*(() if experiment is None else (*table, "variables"))):
                vehicle = self._with_variables(own)
            with self._study.source.at(*table, "cargo"):
                vehicle = self._with_cargo(vehicle, cargo)
            if self._objects:
                from jaxbeam.scene import combine

                vehicle = combine(vehicle or Vehicle(), self._objects)
            self._scenes[key] = vehicle
        return self._scenes[key]

    def written(self, values: Mapping[str, float]) -> WrittenModel | None:
        """The user's model with these values, rounded; None if the study has no model."""
        if self._model is None:
            return None

        def number(one: Free, factor: float) -> float:
            # A value that never moved keeps all its digits, and so its line stays as it is.
            if math.isclose(values[one.name], one.start, rel_tol=1e-12):
                return factor * one.start
            return as_written(factor * values[one.name])

        plain = [one for one in self.free if not isinstance(one, Choice)]
        changes = [replace(row, value=number(one, row.value)) for one in plain for row in one.rows]
        changes += [change for one in self.choices for change in one.written(self._model, values[one.name])]
        variables = {name: number(one, one.factor) for name, one in self._variables().items()}
        return write_back(self._model, changes, variables, self._messages)

    def _resolve(self, parameter: Parameter, messages: Messages) -> list[Free]:
        if self._model is None:
            raise InputError("only values of the [model] can be fitted, not those of an [[object]].")
        if parameter.variable is not None:
            return [for_variable(parameter, self._model, messages)]
        if parameter.settings is None:
            found = for_rows(parameter, self._model, messages)
        elif self._whole:
            found = [choice_for(parameter, self._model, self._linkage, messages)]
        else:
            measured_settings(parameter.settings)
            self._messages.note(f'The model runs with its own damper, not a setting of "{parameter.name}".')
            return []
        if self._whole:
            check_in_force(self._study, self._model, found, messages)
        return found

    @cached_property
    def _linkage(self) -> Linkage:
        assert self._model is not None
        return linkage_of(with_cargo(self._model, cargo_of(self._study, None)), self._messages)

    def _with_cargo(self, vehicle: Vehicle | None, cargo: Mapping[str, float]) -> Vehicle | None:
        if vehicle is None:
            if cargo:
                raise InputError("cargo belongs to a model, and the study has no [model].")
            return None
        loaded = with_cargo(vehicle, cargo)
        self._messages.warn(*(text for text in loaded.warnings if text not in vehicle.warnings))
        return loaded

    def _variables(self) -> dict[str, Free]:
        return {one.alias: one for one in self.free if one.alias and one.alias.startswith("$")}

    def _with_variables(self, own: Mapping[str, float]) -> Vehicle | None:
        if self._model is None or self._study.model is None:
            if own:
                raise InputError("variables belong to a model, and the study has no [model].")
            return None
        fitted = self._variables()
        if clash := sorted(own.keys() & fitted.keys()):
            raise InputError(f'{clash[0]} is set here but also fitted, by "{fitted[clash[0]].name}".')
        starts = {name: one.start * one.factor for name, one in fitted.items()}
        declared = self._model.variables
        overrides = {
            name: value
            for name, value in starts.items()
            if value != declared[name].value or declared[name].follows_others
        }
        vehicle = self._model
        if overrides or own:
            vehicle = load_model(
                self._study, self._study.model, overrides | dict(own), "model", whole=self._whole
            )
            vehicle = remembering(vehicle, self._model)
            self._messages.warn(*(text for text in vehicle.warnings if text not in self._model.warnings))
        changes = [change for index in self._free for change in self._changes(index, vehicle)]
        return remembering(with_changes(vehicle, changes), self._model) if changes else vehicle

    def _changes(self, index: int, vehicle: Vehicle) -> Iterator[Change]:
        """Another set of variables can give other present values to scale, and can switch rows on or off."""
        found = self._free[index]
        if isinstance(found[0], Choice):
            yield from self._setting_changes(self._study.parameters[index], found[0], vehicle)
            return
        if vehicle is not self._model and found[0].rows:
            again = for_rows(self._study.parameters[index], vehicle, Messages())
            if [one.name for one in again] != [one.name for one in found]:
                raise InputError(
                    f'these variables change which rows "{self._study.parameters[index].name}" selects.'
                )
            found = [replace(one, rows=other.rows) for one, other in zip(found, again, strict=True)]
        for one in found:
            number = variable(one.name, one.start)
            for row in one.rows:
                yield replace(
                    row, value=self._value(row, number, self._study.parameters[index].scale, vehicle)
                )

    def _setting_changes(self, parameter: Parameter, choice: Choice, vehicle: Vehicle) -> Iterator[Change]:
        if tuple(select(vehicle, "beams", parameter.beams or [])) != choice.selected:
            raise InputError(f'these variables change which rows "{choice.name}" selects.')
        yield from choice.new_types(vehicle)
        position = variable(choice.name, choice.start)
        for row in choice.rows:
            yield replace(row, value=self._value(row, choice.value_at(row, position), False, vehicle))

    def _value(self, change: Change, number: float, scale: bool, vehicle: Vehicle) -> float:
        """A fitted key follows a run's own variables, as it will in the written model."""
        row = rows_of(vehicle, change.section)[change.index]
        if self._model is None or row.original is None:
            return number if change.value == 1 else number * change.value
        old = value_of(self._model, change.section, replace(row, values=row.original), change.key)
        moved = value_of(vehicle, change.section, row, change.key)
        value = number * float(old) if scale and old is not None else number
        if old is None or moved is None or not variables_of(old).isdisjoint(self._variables()):
            return value
        return following(change.key, value, float(old), float(moved))

    def _check_claims(self) -> None:
        """Every value has one owner, and every name means one thing."""
        if len(self.free) > MAX_PARAMETERS:
            raise self._study.source.error(
                f"{len(self.free):,} values is past the limit of {MAX_PARAMETERS:,}.", "parameter"
            )
        owners: dict[object, str] = {}
        variables = self._variables()
        for index, one in ((index, one) for index, found in self._free.items() for one in found):
            with self._about(index):
                for claim, words in self._claims(one, variables):
                    if claim in owners:
                        raise InputError(
                            f'{words} already belongs to "{owners[claim]}". A value can have one parameter.'
                        )
                    owners[claim] = one.name

    def _claims(self, one: Free, variables: Mapping[str, Free]) -> Iterator[tuple[object, str]]:
        yield from ((name, f'the name "{name}"') for name in dict.fromkeys([one.name, one.alias]) if name)
        if self._model is None:
            return
        if one.name in self._model.variables and (one.name != one.alias or one.factor != 1):
            raise InputError("that is the name of one of the model's variables. Choose another.")
        for change in one.rows:
            row = rows_of(self._model, change.section)[change.index]
            words = f"{change.key} of {label(change.section, row)}"
            if shared := sorted(variables_of(row.values.get(change.key)) & variables.keys()):
                raise InputError(f'{words} follows {shared[0]}, which "{variables[shared[0]].name}" fits.')
            yield (change.section, change.index, change.key), words

    def _check_writable(self) -> None:
        if self._model is not None and self._free:
            changes = [change for index in self._free for change in self._changes(index, self._model)]
            with self._study.source.at("parameter"):
                check_writable(self._model, changes, variables=list(self._variables()))

    def _about(self, index: int) -> AbstractContextManager[None]:
        return self._study.source.at(
            "parameter", index, about=f'Parameter "{self._study.parameters[index].name}"'
        )


def _is_constant(parameter: Parameter) -> bool:
    return all(getattr(parameter, key) is None for key in (*SECTIONS, "variable"))
