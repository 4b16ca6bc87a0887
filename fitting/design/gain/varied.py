"""A design study's runs with the fitted values free to vary, beneath the design's own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from math import isclose
from statistics import median
from typing import Any

import numpy as np

from jaxbeam.formula import variable, variables_of
from jaxbeam.jbeam import Change, Section, Vehicle, rows_of, value_of, with_changes

from ...experiments.parameters import Parameters
from ...experiments.targets import Free
from ...result import Estimate
from ...solvers.space import Space, Unknown
from ..scenarios import Bench, Scenario
from ..sensitivity import sensitivity
from .places import AS_WRITTEN, FACTOR, Place, row_names

_AT_START = "at the start?"  # 1 in the lanes of the starting design, and 0 in those of the new one
_POSITIONS = ("posX", "posY", "posZ", "precompressionRange")  # for which a ratio means little
_LANES = 8  # in one pass

RowKey = tuple[Section, str, str]  # section, row and key


class Varied:
    """A fitted value that the design leaves alone or scales moves both designs; a replaced one, the start.

    One that is the very value of a design variable needs only other lanes. Any other needs a new program.
    """

    def __init__(
        self, bench: Bench, parameters: Parameters, fitted: Mapping[str, tuple[Estimate, Place]]
    ) -> None:
        assert parameters.model is not None
        self._model, self._free = parameters.model, parameters.free
        self._estimates = [estimate for estimate, _ in fitted.values()]
        self._places = [place for _, place in fitted.values()]
        self.values = np.array([one.value for one in self._estimates])
        self._names = cache(lambda section: row_names(self._model, section))
        designed = [self._rows_of(one) for one in self._free]
        self._designer = {row: one for one, rows in zip(self._free, designed, strict=True) for row in rows}
        same = {
            rows or one.alias: at for at, (one, rows) in enumerate(zip(self._free, designed, strict=True))
        }
        # A design's key that the model leaves unset starts from another, which may be a fitted one.
        falls_back = any(
            at.key not in rows_of(self._model, at.section)[at.index].values
            for one in self._free
            for at in one.rows
        )
        self._twins = {
            index: same[key]
            for index, place in enumerate(self._places)
            if (key := place.variable or _rows_in(place)) in same and (place.variable or not falls_back)
        }
        self._others = [index for index in range(len(fitted)) if index not in self._twins]
        self._moves_both = np.array([not self._is_replaced(place) for place in self._places])
        # Unbounded and unscaled, since a fitted value may lie beyond the design's bounds.
        names = [one.name for one in self._free]
        if self._others:
            names += [*map(_name, self._others), _AT_START]
        self._space = Space([Unknown(name, 0.0, typical=1.0) for name in names])
        self._bench = copy(bench)  # its compiled programs take values, whatever the space
        self._bench.space = self._space
        criteria = [one for one in bench.criteria if not one.target]
        runs = [run for column, run in enumerate(bench.scenarios) if bench.counts[:, column].any()]
        if self._others:
            distinct = {id(run.trial.setup.vehicle): run.trial.setup.vehicle for run in runs}
            scenes = {key: self._scene(scene or self._model) for key, scene in distinct.items()}
            runs = [self._scenario(run, scenes[id(run.trial.setup.vehicle)]) for run in runs]
        if self._others or bench.gauge:
            self._bench = Bench(runs, criteria, self._space, _LANES)

    def starts_apart(self) -> list[str]:
        """The design's parameters that replace a fitted value and don't start from it."""
        rows, names = set().union(*map(_rows_in, self._places)), {place.variable for place in self._places}
        replacing = (one for one in self._free if one.alias in names or rows & self._rows_of(one))
        return [one.name for one in replacing if not _scales(one) and not self._starts_as_fitted(one)]

    def figures(self, fitted: np.ndarray, design: np.ndarray, by_slopes: bool) -> np.ndarray:
        """(start and design, criteria, lanes) for fitted values (values, lanes), the first lane their own.

        `by_slopes` extrapolates from that lane, at a cost that does not grow with the lanes.
        """
        start = np.array([one.start for one in self._free])
        moved = np.where(self._moves_both[:, None], fitted, self.values[:, None])
        points = self._points(fitted, start, True), self._points(moved, design, False)
        if by_slopes:
            return np.stack([self._extrapolated(lanes) for lanes in points])
        distinct, back = np.unique(np.hstack(points), axis=1, return_inverse=True)
        table, bench = self._bench.measure(distinct)[1], self._bench
        figures = [
            [one.over(lane) for lane in table[row, bench.counts[row]].T]
            for row, one in enumerate(bench.criteria)
        ]
        return np.stack(np.split(np.array(figures)[:, back.ravel()], 2, axis=1))

    def _extrapolated(self, points: np.ndarray) -> np.ndarray:
        found = sensitivity(self._bench, points[:, 0], self._bench.measure(points[:, :1])[1][..., 0])
        return found.values[:, None] + found.jacobian.T @ (points - points[:, :1])

    def _points(self, fitted: np.ndarray, design: np.ndarray, at_start: bool) -> np.ndarray:
        own = np.repeat(design[:, None], fitted.shape[1], axis=1)
        for index, at in self._twins.items():
            if _scales(self._free[at]) or (at_start and self._starts_as_fitted(self._free[at])):
                own[at] = self._moved(index, own[at], fitted[index])
        flag = np.full((1, fitted.shape[1]), float(at_start))
        return np.vstack([own, fitted[self._others], flag]) if self._others else own

    def _moved(self, index: int, present: Any, fitted: Any) -> Any:
        """What a number that stems from a fitted value becomes when that is `fitted` instead."""
        estimate = self._estimates[index]
        if estimate.value == 0 or (self._places[index].key in _POSITIONS and not _scales(estimate)):
            return present + (fitted - estimate.value)
        return present * (fitted / estimate.value)

    def _rows_of(self, one: Free) -> frozenset[RowKey]:
        return frozenset((row.section, self._names(row.section)[row.index], row.key) for row in one.rows)

    def _is_replaced(self, place: Place) -> bool:
        if place.variable:
            return any(one.alias == place.variable and not _scales(one) for one in self._free)
        return all(row in self._designer and not _scales(self._designer[row]) for row in _rows_in(place))

    def _starts_as_fitted(self, one: Free) -> bool:
        """A `start` of the study's own, or one moved into the bounds, owes nothing to the fit."""
        if not one.rows:
            return isclose(one.start, self._model.variables[one.alias or ""].value, rel_tol=AS_WRITTEN)
        rows = ((row, rows_of(self._model, row.section)[row.index]) for row in one.rows)
        present = [value_of(self._model, at.section, row, at.key) for at, row in rows]
        return isclose(one.start, median(np.inf if value is None else value for value in present))

    def _scene(self, scene: Vehicle) -> Vehicle:
        """With each row's value a formula of the fitted values too."""
        where = cache(lambda section: {name: at for at, name in enumerate(row_names(scene, section))})
        values: dict[RowKey, float] = {}
        as_fitted: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)  # the model's own, as formulas

        def in_scene(section: str, name: str, key: str) -> float | None:
            at = where(section).get(name)
            return None if at is None else value_of(scene, section, rows_of(scene, section)[at], key)

        in_model = cache(
            lambda section: dict(zip(self._names(section), rows_of(self._model, section), strict=True))
        )
        for index in self._others:
            number = variable(_name(index), self.values[index])
            for section, name, key in _rows_in(self._places[index]):
                if name in in_model(section) and (present := in_scene(section, name, key)) is not None:
                    values[section, name, key] = self._moved(index, present, number)
                    own = value_of(self._model, section, in_model(section)[name], key)
                    as_fitted[section, name][key] = self._moved(
                        index, present if own is None else own, number
                    )
        follows = {one.name for one in self._free if one.rows and self._starts_as_fitted(one)}
        for (section, name, key), one in self._designer.items():
            if (present := in_scene(section, name, key)) is None:
                continue
            row = in_model(section)[name]
            own = value_of(
                self._model, section, replace(row, values={**row.values, **as_fitted[section, name]}), key
            )
            if own and _scales(one):
                present = present * (own / float(own))
            elif own is not None and variables_of(own) and one.name in follows:
                present = present + variable(_AT_START, 0.0) * (own - float(own))
            values[section, name, key] = present
        changes = (
            Change(section, where(section)[name], key, value)
            for (section, name, key), value in values.items()
        )
        return with_changes(scene, changes)

    def _scenario(self, run: Scenario, scene: Vehicle) -> Scenario:
        given = dict(self._variables()) | {_AT_START: (_AT_START, 1.0, 0.0)}
        setup = run.trial.setup
        trial = run.trial.rebuilt(
            vehicle=scene,
            start={**setup.start, **{name: factor * value for name, (_, factor, value) in given.items()}},
            bounds={
                **setup.bounds,
                **{name: (factor * value,) * 2 for name, (_, factor, value) in given.items()},
            },
        )
        sources = {name: (source, factor) for name, (source, factor, _) in given.items()}
        return replace(run, trial=replace(trial, sources={**trial.sources, **sources}))

    def _variables(self) -> Iterator[tuple[str, tuple[str, float, float]]]:
        """By the rig's name for a fitted value: its name in the space, a factor, and the value."""
        for index in self._others:
            name, value = self._places[index].variable, float(self.values[index])
            factor = self._model.variables[name].value / value if name and value else 1.0
            yield name or _name(index), (_name(index), factor, value)


def _name(index: int) -> str:
    return f"fitted value #{index}"


def _rows_in(place: Place) -> frozenset[RowKey]:
    return frozenset((place.section, row, place.key) for row in place.rows)


def _scales(one: Free | Estimate) -> bool:
    return one.target.startswith(FACTOR)
