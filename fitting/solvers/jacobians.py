"""Residuals with their exact Jacobian, from programs compiled once for a whole fit.

Each experiment is compiled for a team of devices. A device takes one batch of lanes and one group of Jacobian
columns at a time, so experiments, starts and columns all spread without a second compilation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..devices import Team, from_all_hosts

if TYPE_CHECKING:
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


def _shares(problem: LeastSquares) -> list[_Share]:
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


def jacobian_seconds(problem: LeastSquares) -> float:
    """Rough time for one Jacobian on one core. Never measured, so a search doesn't depend on the machine."""
    return _CALL_SECONDS + sum(share.seconds(1) for share in _shares(problem))


def _members(shares: list[_Share], devices: int) -> list[range]:
    """Each part's devices: its own, or all in turn, whichever has one Jacobian done sooner."""
    wanted = [devices if share.seconds(1) > _WORTH_SHARING else 1 for share in shares]
    sizes, loads = [1] * len(shares), np.zeros(devices)
    for _ in range(devices - len(shares)):
        slowest = max(range(len(shares)), key=lambda index: shares[index].seconds(sizes[index]))
        sizes[slowest] = min(sizes[slowest] + 1, wanted[slowest])
    apart = []
    for share, size in zip(shares, sizes, strict=True):
        first = int(np.argmin(loads))
        apart.append(range(first, first + size))
        loads[apart[-1]] += share.seconds(size)
    in_turn = sum(share.seconds(size) for share, size in zip(shares, wanted, strict=True))
    return apart if _WORTH_SHARING < in_turn > loads.max() else [range(size) for size in wanted]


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


class _Crew:
    """The devices that work on one part, and how its columns and lanes are dealt out to them."""

    def __init__(self, space: Space, share: _Share, members: range, starts: int) -> None:
        self.space, self.share, self.dtype = space, share, jnp.result_type(float)
        fewest = -(-len(share.dear) // _MOST_COLUMNS)
        self.lanes, groups = (
            1,
            max(len(members), fewest),
        )  # on a CPU the columns already fill the vector units
        if jax.default_backend() != "cpu" and starts >= len(members):
            room = _ACCELERATOR_ENTRIES // ((share.rows.stop - share.rows.start) * (1 + len(space)))
            self.lanes, groups = max(1, min(-(-starts // len(members)), room)), max(1, fewest)
        self.groups, self.width = share.groups(groups), share.width(groups)
        self.team = Team(
            partial(_differentiate, share), members[: len(self.groups) * -(-starts // self.lanes)]
        )
        self.stride = self.lanes * -(-self.team.size // len(self.groups))  # lanes that keep every device busy

    def task(self, group: list[int], scaled: np.ndarray, horizon: float) -> tuple:
        """The compiled program's arguments for some columns. Too few lanes are repeated."""
        scaled = scaled[:, np.arange(self.lanes) % scaled.shape[1]]
        tangents = np.zeros((self.width, *scaled.shape), self.dtype)
        tangents[range(len(group)), group] = self.space.slopes(scaled)[group]
        return self.space.to_values(scaled).astype(self.dtype), tangents, np.asarray(horizon, self.dtype)

    def start(self, scaled: np.ndarray, horizon: float) -> Callable[[np.ndarray], None]:
        """Sets the devices going. The returned function fills (lanes, 1 + parameters, rows) tables."""
        jobs = [(group, first) for first in range(0, scaled.shape[1], self.lanes) for group in self.groups]
        waves, size = [], self.team.size
        for wave in (jobs[begin : begin + size] for begin in range(0, len(jobs), size)):
            tasks = [self.task(group, scaled[:, first:], horizon) for group, first in wave]
            waves.append((wave, self.team.start(tasks + tasks[:1] * (size - len(wave)))))

        def collect(tables: np.ndarray) -> None:
            for wave, wait in waves:
                for slot, result in zip(self.team.local, wait(), strict=True):
                    if slot < len(wave):
                        group, first = wave[slot]
                        self._store(tables[first : first + self.lanes, :, self.share.rows], group, result)

        return collect

    def _store(self, tables: np.ndarray, group: list[int], result: np.ndarray) -> None:
        shared = [-1, *self.share.cheap]  # every group computes these, and the first one's are kept
        for position, index in enumerate(shared + group):
            if position >= len(shared) or group is self.groups[0]:
                tables[:, 1 + index] = result[position].T[: len(tables)]


class Linearizer:
    """Evaluates a problem and its Jacobian at any number of points."""

    def __init__(self, problem: LeastSquares, starts: int = 1) -> None:
        self.space, self.evaluations = problem.space, 0
        shares = _shares(problem)
        self.crews = [
            _Crew(problem.space, share, members, starts)
            for share, members in zip(shares, _members(shares, jax.device_count()), strict=True)
        ]

    def at(self, scaled: np.ndarray, horizon: float = np.inf) -> Point:
        return next(self(scaled[:, None], horizon))

    def __call__(self, scaled: np.ndarray, horizon: float = np.inf) -> Iterator[Point]:
        """The points for (parameters, lanes) coordinates, in order, a few at a time to save memory."""
        if not self.evaluations and len(self.crews) > 1 and scaled.shape[1]:
            examples = [crew.task([], scaled, horizon) for crew in self.crews]
            Team.compile_together([crew.team for crew in self.crews], examples)
        stride = max(crew.stride for crew in self.crews)
        for first in range(0, scaled.shape[1], stride):
            yield from self._evaluate(scaled[:, first : first + stride], horizon)

    def _evaluate(self, scaled: np.ndarray, horizon: float) -> list[Point]:
        self.evaluations += scaled.shape[1]
        running = [crew.start(scaled, horizon) for crew in self.crews]
        tables = np.zeros((scaled.shape[1], 1 + len(scaled), self.crews[-1].share.rows.stop))
        for collect in running:
            collect(tables)
        if jax.process_count() > 1:  # each host has left zeros where another one's results belong
            tables = from_all_hosts(tables).sum(0, float)
        points = []
        for column, table in zip(scaled.T, tables, strict=True):
            table[1:][self.space.cheap] *= self.space.slopes(column)[self.space.cheap, None]
            points.append(Point(column.copy(), horizon, table[0], table[1:]))
        return points
