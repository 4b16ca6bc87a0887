"""Residuals with their exact Jacobian, from programs compiled once for a whole fit.

Each experiment is compiled for some devices. A device takes one batch of lanes and one group of Jacobian
columns at a time, so experiments, starts and columns all spread without a second compilation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import DeviceGroup, from_all_hosts, padded_batches
from .records import LeastSquares, Part
from .space import Space

_COLUMN_COST = 1.2  # of one forward-mode column, in simulations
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
    columns: np.ndarray  # (parameters, rows), by scaled coordinate; (0, rows) from reverse mode
    gradient: np.ndarray | None = None  # the objective's, from reverse mode


@dataclass(frozen=True)
class PrecompiledPart(Part):
    """Brings its own Jacobian: from (parameters,) values, the residuals and then a row for each value."""

    linearized: Callable[[np.ndarray], np.ndarray] = field(kw_only=True)


@dataclass(frozen=True)
class _Layout:
    """One part's rows and the dimensions that it depends on."""

    part: Part
    rows: slice
    simulated: list[int]
    direct: list[int]

    def width(self, groups: int) -> int:
        return -(-len(self.simulated) // groups)

    def groups(self, groups: int) -> list[list[int]]:
        width, columns = self.width(groups) or 1, self.simulated
        return [columns[first : first + width] for first in range(0, len(columns), width)] or [[]]

    def seconds(self, groups: int) -> float:
        entries = (self.rows.stop - self.rows.start) * (1 + self.width(groups) + len(self.direct))
        return self.part.cost * (1 + _COLUMN_COST * self.width(groups)) + _ROW_SECONDS * entries


def _layouts(problem: LeastSquares) -> list[_Layout]:
    layouts, first = [], 0
    for part in problem.parts:
        last = first + sum(len(block.times) for block in part.blocks)
        uses = sorted(set(range(len(problem.space)) if part.uses is None else part.uses))
        direct = [index for index in uses if problem.space.direct[index]]
        layouts.append(
            _Layout(part, slice(first, last), [index for index in uses if index not in direct], direct)
        )
        first = last
    return layouts


def jacobian_seconds(problem: LeastSquares) -> float:
    """Rough time for one Jacobian on one core. Never measured, so a search doesn't depend on the machine."""
    return _CALL_SECONDS + sum(layout.seconds(1) for layout in _layouts(problem))


def _members(layouts: list[_Layout], devices: int) -> list[range]:
    """Each part's devices: its own, or all in turn, whichever has one Jacobian done sooner."""
    wanted = [devices if layout.seconds(1) > _WORTH_SHARING else 1 for layout in layouts]
    sizes, loads = [1] * len(layouts), np.zeros(devices)
    for _ in range(devices - len(layouts)):
        slowest = max(range(len(layouts)), key=lambda index: layouts[index].seconds(sizes[index]))
        sizes[slowest] = min(sizes[slowest] + 1, wanted[slowest])
    apart = []
    for layout, size in zip(layouts, sizes, strict=True):
        first = int(np.argmin(loads))
        apart.append(range(first, first + size))
        loads[apart[-1]] += layout.seconds(size)
    in_turn = sum(layout.seconds(size) for layout, size in zip(layouts, wanted, strict=True))
    return apart if _WORTH_SHARING < in_turn > loads.max() else [range(size) for size in wanted]


def _differentiate(layout: _Layout, values: Array, tangents: Array, horizon: Array) -> Array:
    """Residuals, the direct columns by value, and a column for each tangent: (1 + columns, rows, lanes)."""

    def residuals(simulated: list[Array], direct: list[Array]) -> Array:
        given = dict(zip(layout.simulated + layout.direct, simulated + direct, strict=True))
        result = layout.part.residuals([given.get(i, values[i]) for i in range(len(values))], horizon)
        return jnp.broadcast_to(result, (len(result), values.shape[1])).astype(values.dtype)

    def along(function: Callable, indices: list[int], directions: Array) -> tuple:
        return jax.vmap(
            lambda direction: jax.jvp(function, ([values[i] for i in indices],), (list(direction),), True),
            out_axes=(None, 0, None),
        )(directions)

    def with_simulated_columns(direct: list[Array]) -> tuple[Array, Array]:
        if not layout.simulated:
            rows = residuals([], direct)
            return rows, jnp.zeros((0, *rows.shape), rows.dtype)
        directions = tangents[:, np.array(layout.simulated)]
        return along(lambda simulated: (residuals(simulated, direct), ()), layout.simulated, directions)[:2]

    if not layout.direct:
        rows, columns = with_simulated_columns([])
        return jnp.concatenate([rows[None], columns])
    # Differentiated on their own, the direct dimensions send no tangents through the simulation.
    units = jnp.eye(len(layout.direct), dtype=values.dtype)[..., None] * jnp.ones_like(values[0])
    rows, direct_columns, columns = along(with_simulated_columns, layout.direct, units)
    return jnp.concatenate([rows[None], direct_columns, columns])


class _Program:
    """One part's compiled Jacobian, with its columns and lanes distributed over some devices."""

    def __init__(self, space: Space, layout: _Layout, members: range, starts: int) -> None:
        self.space, self.layout, self.dtype = space, layout, jnp.result_type(float)
        fewest = -(-len(layout.simulated) // _MOST_COLUMNS)
        # On a CPU the columns already fill the vector units.
        self.lanes, groups = 1, max(len(members), fewest)
        if jax.default_backend() != "cpu" and starts >= len(members):
            room = _ACCELERATOR_ENTRIES // ((layout.rows.stop - layout.rows.start) * (1 + len(space)))
            self.lanes, groups = max(1, min(-(-starts // len(members)), room)), max(1, fewest)
        self.groups, self.width = layout.groups(groups), layout.width(groups)
        self.devices = DeviceGroup(
            partial(_differentiate, layout), members[: len(self.groups) * -(-starts // self.lanes)]
        )
        # The lanes that keep every device busy.
        self.stride = self.lanes * -(-self.devices.size // len(self.groups))

    def task(self, group: list[int], scaled: np.ndarray, horizon: float) -> tuple:
        """The compiled program's arguments for some columns. Too few lanes are repeated."""
        scaled = scaled[:, padded_batches(scaled.shape[1], self.lanes)[0]]
        tangents = np.zeros((self.width, *scaled.shape), self.dtype)
        tangents[range(len(group)), group] = self.space.derivatives(scaled)[group]
        return self.space.to_values(scaled).astype(self.dtype), tangents, np.asarray(horizon, self.dtype)

    def start(self, scaled: np.ndarray, horizon: float) -> Callable[[np.ndarray], None]:
        """Sets the devices going. The returned function fills (lanes, 1 + parameters, rows) tables."""
        jobs = [(group, first) for first in range(0, scaled.shape[1], self.lanes) for group in self.groups]
        waves, size = [], self.devices.size
        for wave in (jobs[begin : begin + size] for begin in range(0, len(jobs), size)):
            tasks = [self.task(group, scaled[:, first:], horizon) for group, first in wave]
            waves.append((wave, self.devices.start(tasks + tasks[:1] * (size - len(wave)))))

        def collect(tables: np.ndarray) -> None:
            while waves:  # each result is freed as the tables fill
                wave, wait = waves.pop(0)
                for slot, result in zip(self.devices.local, wait(), strict=True):
                    if slot < len(wave):
                        group, first = wave[slot]
                        self._store(tables[first : first + self.lanes, :, self.layout.rows], group, result)

        return collect

    def _store(self, tables: np.ndarray, group: list[int], result: np.ndarray) -> None:
        shared = [-1, *self.layout.direct]  # every group computes these, and the first one's are kept
        for position, index in enumerate(shared + group):
            if position >= len(shared) or group is self.groups[0]:
                tables[:, 1 + index] = result[position].T[: len(tables)]


class _Precompiled:
    """Stands in for a `_Program`."""

    stride = 1

    def __init__(self, space: Space, layout: _Layout, part: PrecompiledPart) -> None:
        self.space, self.layout, self._linearized = space, layout, part.linearized

    def start(self, scaled: np.ndarray, horizon: float) -> Callable[[np.ndarray], None]:
        def collect(tables: np.ndarray) -> None:
            for table, column in zip(tables, scaled.T, strict=True):
                factors = np.r_[1.0, np.where(self.space.direct, 1.0, self.space.derivatives(column))]
                table[:, self.layout.rows] = factors[:, None] * self._linearized(self.space.to_values(column))

        return collect


class Linearizer:
    """Evaluates a problem and its Jacobian at any number of points."""

    def __init__(self, problem: LeastSquares, starts: int = 1) -> None:
        self.space, self.evaluations = problem.space, 0
        layouts = _layouts(problem)
        self.programs = [
            _Precompiled(problem.space, layout, layout.part)
            if isinstance(layout.part, PrecompiledPart)
            else _Program(problem.space, layout, members, starts)
            for layout, members in zip(layouts, _members(layouts, jax.device_count()), strict=True)
        ]

    def at(self, scaled: np.ndarray, horizon: float = np.inf) -> Point:
        return next(self(scaled[:, None], horizon))

    def __call__(self, scaled: np.ndarray, horizon: float = np.inf) -> Iterator[Point]:
        """The points for (parameters, lanes) coordinates, in order, a few at a time to save memory."""
        if not self.evaluations and len(self.programs) > 1 and scaled.shape[1]:
            own = [program for program in self.programs if isinstance(program, _Program)]
            examples = [program.task([], scaled, horizon) for program in own]
            DeviceGroup.compile_together([program.devices for program in own], examples)
        stride = max(program.stride for program in self.programs)
        for first in range(0, scaled.shape[1], stride):
            yield from self._evaluate(scaled[:, first : first + stride], horizon)

    def _evaluate(self, scaled: np.ndarray, horizon: float) -> list[Point]:
        self.evaluations += scaled.shape[1]
        running = [program.start(scaled, horizon) for program in self.programs]
        tables = np.zeros((scaled.shape[1], 1 + len(scaled), self.programs[-1].layout.rows.stop))
        for collect in running:
            collect(tables)
        if jax.process_count() > 1:  # each host has left zeros where another one's results belong
            tables = from_all_hosts(tables).sum(0, float)
        points = []
        for column, table in zip(scaled.T, tables, strict=True):
            table[1:][self.space.direct] *= self.space.derivatives(column)[self.space.direct, None]
            points.append(Point(column.copy(), horizon, table[0], table[1:]))
        return points
