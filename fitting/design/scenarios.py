"""Measures designs on every run of a study. Designs and like runs are lanes, spread over the devices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbeam.errors import InputError

from ..devices import over_lanes
from ..experiments.rigs.stepping.rig import SCENARIO, build_scenarios
from ..experiments.trials import Trial
from ..solvers.space import Space
from ..study.schema import EXTREMES, Experiment, Input, Terrain
from .criteria import Criterion
from .peaks import keeping_every_step

_MOST_LANES = 256  # in one pass, which bounds the memory of a gradient
_EXPENSIVE = 0.1  # a whole car's run takes over this share of real time
_OTHER_SEED = 1_000_003


@dataclass(frozen=True)
class Scenario:
    trial: Trial
    name: str
    unseen: bool  # only the final design is measured on it


def scenarios_of(trials: Sequence[Trial], criteria: Sequence[Criterion]) -> list[Scenario]:
    """The study's experiments, then each one that was optimized on a random road again, on another."""
    peaks = [one for one in criteria if one.table.measure in EXTREMES]
    trials = [
        keeping_every_step(trial) if any(one.applies_to(trial.experiment) for one in peaks) else trial
        for trial in trials
    ]
    scenarios = [Scenario(one, one.experiment.name, one.experiment.role == "validate") for one in trials]
    for trial in trials:
        optimized_on = any(trial.experiment.name in criterion.experiments for criterion in criteria)
        if optimized_on and (other := _on_another_road(trial.experiment)) != trial.experiment:
            scenarios.append(Scenario(trial.rebuilt(experiment=other), f"{other.name}, another road", True))
    return scenarios


def is_expensive(scenarios: Sequence[Scenario], share: float = _EXPENSIVE) -> bool:
    return any(run.trial.rig.cost > share * max(run.trial.setup.duration, 1.0) for run in scenarios)


def with_sharp_laws(scenario: Scenario) -> Scenario:
    sharp = scenario.trial.setup.simulation.model_copy(update={"smoothing": 0.0})
    return replace(scenario, trial=scenario.trial.rebuilt(simulation=sharp))


def _on_another_road(experiment: Experiment) -> Experiment:
    def reseeded(owner: Input | Terrain | None) -> Any:
        if owner is None or owner.signal is None or owner.signal.kind != "road":
            return owner
        signal = owner.signal.model_copy(update={"seed": owner.signal.seed + _OTHER_SEED})
        return owner.model_copy(update={"signal": signal})

    inputs = [reseeded(drive) for drive in experiment.inputs]
    return experiment.model_copy(update={"inputs": inputs, "terrain": reseeded(experiment.terrain)})


class Batch:
    """Runs that share one compiled rig. Each lane is one design on one of them."""

    def __init__(
        self,
        trial: Trial,
        members: Sequence[int],
        criteria: Sequence[Criterion | None],
        space: Space,
        width: int,
    ) -> None:
        self.trial, self.members, self.criteria, self._space = trial, np.array(members), criteria, space
        width = -(-width // -(-width // _MOST_LANES))  # passes of equal size
        self.forward, self.backward = over_lanes(self.run, width), over_lanes(self._pull_back, width)

    def run(self, design: Array, member: Array, softness: Array) -> tuple[Array, Array, dict[str, Array]]:
        """The smooth and the exact value of each criterion, (criteria, lanes), and the signals."""
        read = partial(self.read, self.simulate(design, member), len(member))
        unused = (jnp.zeros_like(softness),) * 2
        pairs = [one.of(self.trial, read, softness) if one else unused for one in self.criteria]
        soft, exact = map(jnp.stack, zip(*pairs, strict=True))
        return soft, exact, read(self.trial)

    def simulate(self, design: Array, member: Array) -> dict[str, Array]:
        values = dict(zip(self._space.names, design, strict=True)) | {SCENARIO: member}
        return self.trial.rig.simulate(self.trial.rig_lanes(values))

    @staticmethod
    def read(true: dict[str, Array], lanes: int, trial: Trial) -> dict[str, Array]:
        """What the trial's sensors make of the signals that the rig has given."""
        logged = trial.logged(true, {})
        signals = {one.name: trial.filtered(one, logged[one.name]) for one in trial.experiment.sensors}
        return {name: jnp.broadcast_to(one, (len(one), lanes)) for name, one in signals.items()}

    def _pull_back(self, design: Array, member: Array, softness: Array, weights: Array) -> Array:
        return jax.grad(lambda point: jnp.sum(weights * self.run(point, member, softness)[0]))(design)


class Bench:
    """Designs are scaled points, (parameters, lanes). A table is (criteria, scenarios, lanes).

    Targets are its last rows. They need no run, and stand in the first column, which is always there.

    The runs go forwards, then backwards with the weights that their results turn out to have. So no device
    waits for another within a pass, and a step that is turned down costs no gradient.
    """

    def __init__(
        self, scenarios: Sequence[Scenario], criteria: Sequence[Criterion], space: Space, lanes: int
    ) -> None:
        self.scenarios, self.criteria, self.space, self.lanes = scenarios, criteria, space, lanes
        self.applies = np.zeros((len(criteria), len(scenarios) or 1), bool)
        self.counts = self.applies.copy()  # in the optimization
        for column, run in enumerate(scenarios):
            self.applies[:, column] = [one.applies_to(run.trial.experiment) for one in criteria]
            self.counts[:, column] = self.applies[:, column] & (not run.unseen)
        self._used = np.asarray(self.counts.any(axis=0))
        self.batches = [
            Batch(
                trial,
                members,
                [one if self.applies[row, members].any() else None for row, one in enumerate(criteria)],
                space,
                lanes * max(int(self._used[members].sum()), 1),
            )
            for trial, members in _shared_rigs([run.trial for run in scenarios])
        ]
        self.gauge, self._targets = criteria[-1].gauge, np.array([one.target is not None for one in criteria])
        self.counts[self._targets, 0] = True
        self.counted_runs = np.asarray(self.counts.any(axis=0))

    def at_rest(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One design's targets, (criteria,), and their slopes, (criteria, parameters). Other rows are 0."""
        values, slopes = np.zeros(len(self.criteria)), np.zeros((len(self.criteria), len(scaled)))
        if self.gauge:
            reading = self.gauge.read(self.space.to_values(scaled))
            values[self._targets], slopes[self._targets] = reading.values, reading.slopes
        return values, slopes * self.space.derivatives(scaled)

    def measure(
        self, scaled: np.ndarray, softness: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The smooth and the exact table, for the runs that count; zero elsewhere."""
        soft, exact, _ = self._forward(scaled, softness, self._used)
        return np.where(self.counts[..., None], soft, 0.0), np.where(self.counts[..., None], exact, 0.0)

    def record(self, scaled: np.ndarray) -> tuple[np.ndarray, dict[int, dict[str, np.ndarray]]]:
        """The exact table for every run, and each run's signals, (times, lanes)."""
        return self._forward(scaled, 0.0, np.ones_like(self._used))[1:]

    def pull_back(self, scaled: np.ndarray, softness: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient of each lane's smooth table, summed with `weights`."""
        design, gradient = self.space.to_values(scaled), np.zeros(scaled.shape)
        for batch, member, lane in self._pairs((weights[~self._targets] != 0).any(axis=0)):
            shares = weights[:, batch.members[member], lane]
            np.add.at(gradient.T, lane, batch.backward(design[:, lane], member, softness[lane], shares).T)
        gradient *= self.space.derivatives(scaled)
        for one in np.flatnonzero(weights[self._targets, 0].any(axis=0)):
            gradient[:, one] += (
                weights[self._targets, 0, one] @ self.at_rest(scaled[:, one])[1][self._targets]
            )
        return gradient

    def traced(self, design: Array, softness: Array) -> Array:
        """The smooth table as a pure function of unscaled values, for optimizers with a line search."""
        if self.gauge:
            raise InputError("An optimizer with a line search can't hold targets. Use the default, or Adam.")
        table = jnp.zeros((*self.counts.shape, design.shape[1]), design.dtype)
        for batch, member, lane in self._pairs(np.repeat(self._used[:, None], design.shape[1], axis=1)):
            soft = batch.run(design[:, lane], jnp.asarray(member, float), softness[lane])[0]
            table = table.at[:, batch.members[member], lane].set(soft)
        return jnp.where(self.counts[..., None], table, 0.0)

    def _forward(self, scaled: np.ndarray, softness: np.ndarray | float, wanted: np.ndarray) -> tuple:
        design, lanes = self.space.to_values(scaled), scaled.shape[1]
        soft, exact = np.zeros((2, *self.counts.shape, lanes))
        recorded = {}
        for batch, member, lane in self._pairs(np.repeat(wanted[:, None], lanes, axis=1)):
            runs = batch.members[member]
            *tables, signals = batch.forward(design[:, lane], member, np.broadcast_to(softness, lanes)[lane])
            soft[:, runs, lane], exact[:, runs, lane] = tables
            for first in range(0, len(runs), lanes):
                recorded[int(runs[first])] = {
                    name: one[:, first : first + lanes] for name, one in signals.items()
                }
        at_rest = np.stack([self.at_rest(point)[0] for point in scaled.T], axis=1)
        soft[self._targets, 0] = exact[self._targets, 0] = at_rest[self._targets]
        return soft, exact, recorded

    def _pairs(self, wanted: np.ndarray) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
        """Each batch with the member and the lane of its entries in a (scenarios, lanes) mask."""
        for batch in self.batches:
            member, lane = np.nonzero(wanted[batch.members])
            if len(lane):
                yield batch, member, lane


def _shared_rigs(trials: Sequence[Trial]) -> Iterator[tuple[Trial, list[int]]]:
    groups: dict[tuple, list[int]] = {}
    for index, trial in enumerate(trials):
        groups.setdefault(_likeness(trial), []).append(index)
    for members in groups.values():
        first = trials[members[0]]
        if len(members) > 1 and (rig := build_scenarios([trials[index].rig for index in members])):
            yield replace(first, rig=rig, sources={**first.sources, SCENARIO: (SCENARIO, 1.0)}), members
        else:
            yield from ((trials[index], [index]) for index in members)


def _likeness(trial: Trial) -> tuple:
    """Equal for runs that are read alike, and set up alike but for what drives them and their variables."""
    own: dict[str, Any] = dict.fromkeys(("name", "role", "data", "variables"), True)
    own["inputs"] = {"__all__": {"signal", "value", "column", "gain"}}
    settings = trial.experiment.model_dump_json(exclude=own)
    clocks = [trial.times(sensor).tobytes() for sensor in trial.experiment.sensors]
    return settings, trial.setup.duration, trial.setup.rate, *clocks
