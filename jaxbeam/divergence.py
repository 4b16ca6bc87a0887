"""Notices a run that blows up, and says when, where and why."""

from collections.abc import Callable

import numpy as np

from .errors import SimulationError
from .model import Model, State
from .stability import stability
from .stepper import Loads

# Takes a state, the steps already done in this stretch, and the steps to do.
Stretch = Callable[[State, int, int], tuple[State, Loads]]

FASTEST = 2000.0  # m/s between two nodes of one scene
CHATTER = 0.05  # m/s gained in one step, by a model that is past the stability limit


class Watchdog:
    def __init__(self, model: Model, phase: str = "", held: np.ndarray | None = None) -> None:
        self.names, self.step, self.phase = model.structure.node_names, float(model.params.world.step), phase
        self.limit, self.held = stability(model, held=held), held
        self.beam_ends = model.structure.edge_nodes[: len(model.structure.beam_names)]

    def _tore_apart(self, state: State) -> bool:
        """Whether a beam broke at a node past the stability limit, which leaves no chatter to see."""
        if self.limit.number <= 1 or state.beams.intact is None:
            return False
        broken = (np.asarray(state.beams.intact) == 0).any(axis=1)
        return self.names.index(self.limit.node) in self.beam_ends[broken]

    def _culprit(self, state: State, loads: Loads) -> int | None:
        speed = np.abs(np.asarray(state.relative_velocity)).max(axis=(0, 2))
        kick = self.step * np.abs(np.asarray(loads.acceleration)).max(axis=2).T
        kick = (kick if self.held is None else np.where(self.held, 0, kick)).max(axis=1)
        # Yielding caps every force, so an unstable model may only chatter and never overflow.
        chatters = self.limit.number > 1 and kick[self.names.index(self.limit.node)] > CHATTER
        if chatters or not (speed < FASTEST).all():
            return int(np.nan_to_num(kick, nan=np.inf).argmax())
        return self.names.index(self.limit.node) if self._tore_apart(state) else None

    def run(self, stretch: Stretch, state: State, time: float, count: int) -> tuple[State, Loads]:
        """Runs `count` steps from `time`. If they go wrong, bisects for the first step that does."""
        end = stretch(state, 0, count)
        if (node := self._culprit(*end)) is None:
            return end
        done = 0
        while count > 1:
            half = stretch(state, done, count // 2)
            if (found := self._culprit(*half)) is None:
                state, done, count = half[0], done + count // 2, count - count // 2
            else:
                node, count = found, count // 2
        when = time + (done + 1) * self.step
        raise SimulationError(
            f"the run diverged at {when:.4f} s{self.phase}, at node {self.names[node]}. {self._cause()}"
        )

    def _cause(self) -> str:
        if self.limit.number > 1:
            return (
                f"The stability number is {self.limit.number:.3g}, and must be below 1: the beams at node "
                f"{self.limit.node} are too stiff or too damped for its mass at a step of {self.step:g} s. "
                "Raise its nodeWeight, or lower their beamSpring or beamDamp."
            )
        return (
            f"The model is stable as placed (stability number {self.limit.number:.3g}), so the likely cause "
            "acts only in motion: a beamLimitSpring, beamLimitDamp or pressure too high for that node's "
            "mass, or an input far too large. Check those, and the inputs' units."
        )
