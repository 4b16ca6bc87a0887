"""From a design that lies between measured settings to the best real ones.

A file's order need not mean anything, so every setting is run, not only the neighbours. The other values are
then searched again for the most promising ones.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..solvers.records import Options, Progress
from ..solvers.space import Space
from .front import undominated
from .matching import searches
from .merit import Aim
from .plan import Plan
from .rounding import PLAIN_DIGITS, Rounded, rounded
from .search import Search

# Runs of the search between settings, which only has to come near: with no other values, and with some.
_RUNS_BETWEEN = (6, 40)
# In a rig's rough seconds. Every combination is run if that takes no longer, and a search takes many runs.
_SECONDS, _RUNS_IN_A_SEARCH = 20.0, 40
_MOST_COMBINATIONS, _LEAST_SEARCHES, _MOST_SEARCHES = 4096, 2, 32
_MOST_CROSSED = 32  # combinations of each parameter's best few, where not all are run
_SECOND_LOOKS = 2
_SOFTNESS = 1e-3  # of a worst case, in ranking designs
_STAGE = "real settings"

Combination = tuple[int, ...]  # a position for each choice, from 1


@dataclass(frozen=True, eq=False)
class Design:
    """One that could be written as it stands."""

    combination: Combination
    values: np.ndarray
    table: np.ndarray  # (criteria, scenarios)
    searched: bool = False  # its other values were searched for these settings
    done: bool = True


class _Held(Space):
    """Some rows stay on the whole numbers that their lanes start at, as nothing has a slope by them."""

    def __init__(self, space: Space, rows: Sequence[int], positions: np.ndarray) -> None:
        super().__init__(space.dimensions)
        self._held = np.isin(np.arange(len(space)), rows)
        self.lower[rows], self.upper[rows] = positions.min(axis=1), positions.max(axis=1)
        self.scaled_lower, self.scaled_upper = self.to_scaled(self.lower), self.to_scaled(self.upper)

    def to_values(self, scaled: np.ndarray) -> np.ndarray:
        across = super().to_values(scaled).T
        return np.where(self._held, np.round(across), across).T

    def traced_values(self, scaled: Array) -> Array:
        across = super().traced_values(scaled).T
        return jnp.where(self._held, jnp.round(across), across).T

    def derivatives(self, scaled: np.ndarray) -> np.ndarray:
        return (super().derivatives(scaled).T * ~self._held).T


class SettingSearch:
    """Stands in for the `Checker` at the end of a search that was free to go between settings."""

    def __init__(self, plan: Plan, options: Options) -> None:
        self._plan, self._options = plan, options
        self._bench, self._merit, self._space = (
            plan.checker.bench,
            plan.checker.merit,
            plan.checker.bench.space,
        )
        choices = plan.parameters.choices
        self._rows = [self._space.names.index(one.name) for one in choices]
        self._positions = [range(1, len(one.settings) + 1) for one in choices]
        self._has_others = len(choices) < len(self._space)
        used = zip(self._bench.scenarios, self._bench.counted_runs, strict=False)
        cost = sum(run.trial.rig.cost for run, counts in used if counts)
        cost += self._bench.gauge.cost if self._bench.gauge else 0.0
        self._runs = min(_SECONDS / cost, _MOST_COMBINATIONS) if cost else _MOST_COMBINATIONS
        self._designs: dict[bytes, Design] = {}

    @property
    def options_between(self) -> Options:
        most = _RUNS_BETWEEN[self._has_others]
        return replace(self._options, iterations=min(self._options.iterations or most, most))

    def settle(self, search: Search, *, may_continue: bool) -> Rounded:
        """The study's own design, then the front. `search` is told whether they are final."""
        self._between = search
        self._ends = rounded(self._space.to_values(search.best), self._space, PLAIN_DIGITS)
        violation, objective = search.standing(search.best_table)
        lanes = (
            range(self._ends.shape[1]) if self._plan.front else [int(np.lexsort([objective, violation])[0])]
        )
        for values in (self._space.start, self._ends[:, lanes[0]]):
            self._run(values, [self._nearest(values)])
        if may_continue:
            ranked = [self._ranked(self._ends[:, lane], lane, self._runs / len(lanes)) for lane in lanes]
            if self._has_others:
                self._search_others(ranked, lanes[0])
        chosen = [self.best(), *self._front()]
        search.done[:] = all(one.done for one in chosen)
        search.history.append((_STAGE, self._objective(chosen[0])))
        return self._plan.checker.measured(np.stack([one.values for one in chosen], axis=1))

    def best(self) -> Design:
        ordered = self._in_order(self._candidates(), 0)
        return next(self._stable(ordered), ordered[0])

    def best_with_each(self, choice: int) -> list[Design | None]:
        """For each setting of one choice; None if it is unstable. Empty if not all were run."""
        ordered = self._in_order(self._candidates(), 0)
        groups = [[one for one in ordered if one.combination[choice] == at] for at in self._positions[choice]]
        return [next(self._stable(group), None) for group in groups] if all(groups) else []

    def _ranked(self, values: np.ndarray, lane: int, runs: float) -> list[Design]:
        """Real settings with these other values, the most promising for that lane first."""
        order = self._by_promise if self._has_others else self._in_order
        if math.prod(map(len, self._positions)) <= runs:
            return order(self._run(values, itertools.product(*self._positions)), lane)
        found, here, visited = [], self._nearest(values), set()
        few = max(int(_MOST_CROSSED ** (1 / len(here))), 1)
        while here not in visited:
            visited.add(here)
            leaders = []
            for axis, positions in enumerate(self._positions):
                line = self._run(values, [(*here[:axis], at, *here[axis + 1 :]) for at in positions])
                leading = itertools.islice(self._stable(self._by_promise(line, lane)), min(few, 3))
                leaders.append([one.combination[axis] for one in leading])
                found += line
            # One end's gain may need the other to give way, as under a limit that both share.
            found = order(list(dict.fromkeys(found + self._run(values, itertools.product(*leaders)))), lane)
            here = next(self._stable(found), found[0]).combination
        return found

    def _search_others(self, ranked: Sequence[Sequence[Design]], lane: int) -> None:
        weights = self._plan.weights()
        if self._plan.front:
            self._search([next(self._stable(designs), designs[0]) for designs in ranked], weights)
        count = int(np.clip(self._runs / _RUNS_IN_A_SEARCH, _LEAST_SEARCHES, _MOST_SEARCHES))
        starts, width = list(itertools.islice(self._stable(ranked[0]), count)), self._bench.lanes
        tried: set[Combination] = set()
        for _ in range(1 + _SECOND_LOOKS):
            for group in (starts[first : first + width] for first in range(0, len(starts), width)):
                self._search(group, weights[:, :1].repeat(len(group), axis=1))
            tried |= {one.combination for one in starts}
            self._ranked(self.best().values, lane, self._runs)  # the new values may suit another setting
            if (best := self.best()).combination in tried:
                return
            starts = [best]

    def _search(self, starts: Sequence[Design], weights: np.ndarray) -> None:
        checker, values = self._plan.checker, np.stack([one.values for one in starts], axis=1)
        bench = copy(self._bench)  # shares the compiled runs
        bench.space = _Held(self._space, self._rows, values[self._rows])
        held = replace(checker, bench=bench, sharp=bench if checker.sharp is self._bench else checker.sharp)
        options = replace(self._options, on_progress=self._reporter())
        scaled = self._space.to_scaled(values)
        for search in searches(bench, self._merit, checker.guard, scaled, weights, options):
            search.run()
        found = held.settle(search, may_continue=True)
        for lane, point in enumerate(found.values.T):
            design = Design(
                self._nearest(point), point, found.table[..., lane], True, bool(search.done[lane])
            )
            self._designs[point.tobytes()] = design

    def _run(self, values: np.ndarray, combinations: Iterable[Combination]) -> list[Design]:
        """Each of these settings, with the other values as given."""
        wanted = {}
        for combination in combinations:
            point = values.copy()
            point[self._rows] = combination
            wanted[point.tobytes()] = combination, point
        if new := {key: one for key, one in wanted.items() if key not in self._designs}:
            points = np.stack([point for _, point in new.values()], axis=1)
            tables = self._bench.measure(self._space.to_scaled(points))[1]
            for lane, (key, one) in enumerate(new.items()):
                self._designs[key] = Design(*one, tables[..., lane])
        return [self._designs[key] for key in wanted]

    def _nearest(self, values: np.ndarray) -> Combination:
        return tuple(round(position) for position in values[self._rows].tolist())

    def _candidates(self) -> list[Design]:
        """A search keeps its limits under the sharp laws too, so its design stands for those settings."""
        searched = {one.combination for one in self._designs.values() if one.searched}
        return [one for one in self._designs.values() if one.searched or one.combination not in searched]

    def _stable(self, designs: Iterable[Design]) -> Iterator[Design]:
        """Lazily, since the stability number of a whole car costs about as much as a run."""
        allows = self._plan.checker.guard.allows
        return (
            one
            for one in designs
            if np.isfinite(one.table).all() and allows(self._space.to_scaled(one.values))
        )

    def _in_order(self, designs: Sequence[Design], lane: int) -> list[Design]:
        """Those that meet the limits, by that lane's objective; then the rest, nearest first."""
        table = _tables(designs)
        passed = np.where(self._merit.broken(table), self._merit.excess(table), 0.0)
        figures = np.stack([self._merit.exact(table, self._aim(lane)), np.linalg.norm(passed, axis=0)])
        return [designs[at] for at in np.lexsort(np.where(np.isfinite(figures).all(axis=0), figures, np.inf))]

    def _by_promise(self, designs: Sequence[Design], lane: int) -> list[Design]:
        """By the Lagrangian, which prices a passed limit at what other values would pay to restore it."""
        merit = np.asarray(self._merit.value(_tables(designs), self._aim(lane)))
        return [designs[at] for at in np.argsort(merit, kind="stable")]

    def _aim(self, lane: int) -> Aim:
        aim = jax.tree.map(lambda leaf: leaf[..., [lane]], self._between.aim)
        return replace(aim, offsets=np.zeros_like(aim.offsets), softness=np.full(1, _SOFTNESS))

    def _front(self) -> list[Design]:
        """At most as many points as were asked for, evenly spread."""
        if not self._plan.front:
            return []
        designs, scales = self._candidates(), self._merit.scales[:2]
        objectives = self._merit.signed(table := _tables(designs))
        sound = np.isfinite(objectives).all(axis=0) & ~self._merit.broken(table).any(axis=0)
        while True:
            lanes = undominated(objectives, np.flatnonzero(sound), scales)
            if not (unstable := [lane for lane in lanes if not any(self._stable([designs[lane]]))]):
                break
            sound[unstable] = False
        if len(lanes) > self._plan.front:
            along = np.array([1, -1]) @ (objectives[:, lanes] / np.ptp(objectives[:, lanes], axis=1)[:, None])
            while len(lanes) > self._plan.front:
                crowded = 1 + int(np.argmin(along[2:] - along[:-2]))
                along = np.delete(along, crowded)
                del lanes[crowded]
        return [designs[lane] for lane in lanes]

    def _objective(self, design: Design) -> float:
        return float(self._plan.weights()[:, 0] @ self._merit.signed(design.table[..., None])[:, 0])

    def _reporter(self) -> Callable[[Progress], None] | None:
        """What is shown and saved stays the best real design, whichever is being searched."""
        if (listener := self._options.on_progress) is None:
            return None
        best = self.best()
        objective, state = self._objective(best), {"values": self._space.by_name(best.values)}
        return lambda progress: listener(Progress(_STAGE, objective, progress.fraction, best.values, state))


def _tables(designs: Sequence[Design]) -> np.ndarray:
    return np.stack([one.table for one in designs], axis=-1)
