"""Residuals with their exact Jacobian, from one compiled program that serves a whole fit.

A task is one experiment, one batch of lanes and one group of Jacobian columns. Each device takes a task at a
time, so starts, experiments and columns all spread over the devices without a second compilation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import Workers, worker_count

if TYPE_CHECKING:
    from .records import Part, Problem

_COLUMN_COST = 0.7  # of one forward-mode column, in simulations
_ROW_SECONDS = 8e-9  # to compare, copy and weigh one entry of the Jacobian
_CALL_SECONDS = 5e-4
_WORTH_SHARING = 2e-3  # s; quicker work is done before a second device has woken
_MOST_COLUMNS = 32  # at once on one device, which bounds memory
_ACCELERATOR_ENTRIES = 2**27  # of the Jacobians in one batch of lanes


@dataclass(frozen=True)
class Point:
    """The problem linearized at one place. Rows later than `horizon` hold anything."""

    scaled: np.ndarray  # (parameters,)
    horizon: float
    residuals: np.ndarray  # (rows,)
    columns: np.ndarray  # (parameters, rows), by scaled coordinate


@dataclass(frozen=True)
class _Share:
    """One part's rows and the dimensions that it depends on."""

    part: Part
    rows: slice
    dear: list[int]
    cheap: list[int]

    def width(self, groups: int) -> int:
        return -(-len(self.dear) // groups)

    def groups(self, groups: int) -> list[list[int]]:
        width = self.width(groups) or 1
        return [self.dear[first : first + width] for first in range(0, len(self.dear), width)] or [[]]

    def seconds(self, groups: int) -> float:
        entries = (self.rows.stop - self.rows.start) * (1 + self.width(groups) + len(self.cheap))
        return self.part.cost * (1 + _COLUMN_COST * self.width(groups)) + _ROW_SECONDS * entries


def _shares(problem: Problem) -> list[_Share]:
    shares, first = [], 0
    for part in problem.parts:
        last = first + sum(len(block.times) for block in part.blocks)
        uses = sorted(set(range(len(problem.space)) if part.uses is None else part.uses))
        cheap = [index for index in uses if problem.space.cheap[index]]
        shares.append(
            _Share(part, slice(first, last), [index for index in uses if index not in cheap], cheap)
        )
        first = last
    return shares


def jacobian_seconds(problem: Problem) -> float:
    """Rough time for one Jacobian on one core. Never measured, so a search doesn't depend on the machine."""
    return _CALL_SECONDS + sum(share.seconds(1) for share in _shares(problem))


def _group_count(shares: list[_Share], devices: int) -> int:
    """Into how many groups to split the columns, so that one Jacobian is done soonest."""
    fewest = max(1, *(-(-len(share.dear) // _MOST_COLUMNS) for share in shares))

    def makespan(groups: int) -> float:
        tasks = [share.seconds(groups) for share in shares for _ in share.groups(groups)]
        return sum(max(tasks[first : first + devices]) for first in range(0, len(tasks), devices))

    return min(range(fewest, fewest + devices), key=makespan)


def _differentiate(share: _Share, values: Array, tangents: Array, horizon: Array) -> Array:
    """Residuals, the cheap columns by value, and a column for each tangent: (1 + columns, rows, lanes)."""

    def residuals(dear: list[Array], cheap: list[Array]) -> Array:
        given = dict(zip(share.dear + share.cheap, dear + cheap, strict=True))
        result = share.part.residuals([given.get(i, values[i]) for i in range(len(values))], horizon)
        return jnp.broadcast_to(result, (len(result), values.shape[1])).astype(values.dtype)

    def along(function: Callable, indices: list[int], directions: Array) -> tuple:
        return jax.vmap(
            lambda direction: jax.jvp(function, ([values[i] for i in indices],), (list(direction),), True),
            out_axes=(None, 0, None),
        )(directions)

    def with_dear_columns(cheap: list[Array]) -> tuple[Array, Array]:
        if not share.dear:
            rows = residuals([], cheap)
            return rows, jnp.zeros((0, *rows.shape), rows.dtype)
        directions = tangents[:, np.array(share.dear)]
        return along(lambda dear: (residuals(dear, cheap), ()), share.dear, directions)[:2]

    if not share.cheap:
        rows, columns = with_dear_columns([])
        return jnp.concatenate([rows[None], columns])
    # Differentiated on their own, the cheap dimensions send no tangents through the simulation.
    units = jnp.eye(len(share.cheap), dtype=values.dtype)[..., None] * jnp.ones_like(values[0])
    rows, cheap_columns, columns = along(with_dear_columns, share.cheap, units)
    return jnp.concatenate([rows[None], cheap_columns, columns])


class Linearizer:
    """Evaluates a problem and its Jacobian at any number of points."""

    def __init__(self, problem: Problem, starts: int = 1) -> None:
        self.space, self.dtype = problem.space, jnp.result_type(float)
        self.evaluations = 0
        self._shares = _shares(problem)
        self._rows = self._shares[-1].rows.stop
        alone = jacobian_seconds(problem) < _WORTH_SHARING and jax.process_count() == 1
        self._groups = _group_count(self._shares, 1 if alone else jax.device_count())
        self._lanes = 1  # on a CPU the columns already fill the vector units
        if jax.default_backend() != "cpu":
            if starts >= jax.device_count():
                self._groups = _group_count(self._shares, 1)
            room = _ACCELERATOR_ENTRIES // max(1, self._rows * (1 + len(self.space)))
            self._lanes = max(1, min(-(-starts // jax.device_count()), room))
        self._width = max(share.width(self._groups) for share in self._shares)
        self._plan = [
            (index, group) for index, share in enumerate(self._shares) for group in share.groups(self._groups)
        ]
        count = 1 if alone else worker_count(len(self._plan) * -(-starts // self._lanes))
        self.workers = Workers(self._program(idle=count > 1), count)

    def _program(self, idle: bool) -> Callable[..., Array]:
        depth = max(1 + len(share.cheap) + share.width(self._groups) for share in self._shares)
        length = max(share.rows.stop - share.rows.start for share in self._shares)

        def branch(share: _Share) -> Callable[..., Array]:
            def run(values: Array, tangents: Array, horizon: Array) -> Array:
                table = _differentiate(share, values, tangents[: share.width(self._groups)], horizon)
                return jnp.pad(table, ((0, depth - len(table)), (0, length - table.shape[1]), (0, 0)))

            return run

        branches = [branch(share) for share in self._shares]
        if idle:
            branches.append(lambda values, *_: jnp.zeros((depth, length, values.shape[1]), values.dtype))
        return lambda part, *args: jax.lax.switch(part, branches, *args)

    def task(self, part: int, group: list[int], scaled: np.ndarray, horizon: float) -> tuple:
        """The compiled program's arguments for some columns of one part."""
        tangents = np.zeros((self._width, *scaled.shape), self.dtype)
        tangents[range(len(group)), group] = self.space.slopes(scaled)[group]
        values = self.space.to_values(scaled).astype(self.dtype)
        return np.int32(part), values, tangents, np.asarray(horizon, self.dtype)

    def at(self, scaled: np.ndarray, horizon: float = np.inf) -> Point:
        return next(self(scaled[:, None], horizon))

    def __call__(self, scaled: np.ndarray, horizon: float = np.inf) -> Iterator[Point]:
        """The points for (parameters, lanes) coordinates, in order, a few at a time to save memory."""
        stride = self._lanes * self.workers.count
        for first in range(0, scaled.shape[1], stride):
            yield from self._evaluate(scaled[:, first : first + stride], horizon)

    def _evaluate(self, scaled: np.ndarray, horizon: float) -> list[Point]:
        lanes, count = scaled.shape[1], self.workers.count
        self.evaluations += lanes
        points = [
            Point(column.copy(), horizon, np.empty(self._rows), np.zeros((len(scaled), self._rows)))
            for column in scaled.T
        ]
        jobs = [(part, group, first) for part, group in self._plan for first in range(0, lanes, self._lanes)]
        for begin in range(0, len(jobs), count):
            wave = jobs[begin : begin + count]
            tasks = [
                self.task(part, group, scaled[:, (first + np.arange(self._lanes)) % lanes], horizon)
                for part, group, first in wave
            ]
            tasks += [(np.int32(len(self._shares)), *tasks[0][1:])] * (count - len(wave))
            for (part, group, first), table in zip(wave, self.workers(tasks), strict=False):
                for lane, point in enumerate(points[first : first + self._lanes]):
                    self._store(point, self._shares[part], group, table[..., lane])
        return points

    def _store(self, point: Point, share: _Share, group: list[int], table: np.ndarray) -> None:
        table = table[:, : share.rows.stop - share.rows.start]
        point.residuals[share.rows] = table[0]
        slopes = self.space.slopes(point.scaled)
        for index, column in zip(share.cheap + group, table[1:], strict=False):
            point.columns[index, share.rows] = column * slopes[index] if index in share.cheap else column
