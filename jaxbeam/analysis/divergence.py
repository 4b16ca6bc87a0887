"""Notices a run that blows up, and says when, where and why."""

from collections.abc import Callable

import numpy as np

from ..errors import SimulationError
from ..model import Model, State
from ..stepper import Loads
from .stability import stability

# Takes a state, the steps already done in this stretch, and the steps to do.
Stretch = Callable[[State, int, int], tuple[State, Loads]]

FASTEST = 2000.0  # m/s between two nodes of one scene
CHATTER = 0.05  # m/s gained in one step, by a model that is past the stability limit
JOLT_STEPS = 200  # in which the jolt from a preload or a landing dies away, and chatter doesn't
CHATTER_STEPS = 8


class Watchdog:
    def __init__(self, model: Model, phase: str = "", held: np.ndarray | None = None) -> None:
        self.names, self.step, self.phase = model.structure.node_names, float(model.params.world.step), phase
        self.limit, self.held = stability(model, held=held), held
        self.beam_ends = model.structure.beam_nodes
        self._calm_until = -np.inf  # s

    def _tore_apart(self, state: State) -> bool:
        """Whether a beam broke at a node past the stability limit, which leaves no chatter to see."""
        if self.limit.number <= 1 or state.beams.intact is None:
            return False
        broken = (np.asarray(state.beams.intact) == 0).any(axis=1)
        return self.names.index(self.limit.node) in self.beam_ends[broken]

    def _kicks(self, loads: Loads) -> np.ndarray:
        """The speed gained in one step, (nodes, 3, lanes), where the motion is not prescribed."""
        kicks = self.step * np.asarray(loads.acceleration).transpose(1, 0, 2)
        return kicks if self.held is None else np.where(self.held[..., None], 0, kicks)

    def _culprit(self, state: State, loads: Loads, kicks_count: bool = True) -> int | None:
        speed = np.abs(np.asarray(state.relative_velocity)).max(axis=(0, 2))
        kick = np.abs(self._kicks(loads)).max(axis=(1, 2))
        # Yielding caps every force, so an unstable model may only chatter and never overflow.
        kicked = kicks_count and self.limit.number > 1 and kick[self.names.index(self.limit.node)] > CHATTER
        if kicked or not (speed < FASTEST).all():
            return int(np.nan_to_num(kick, nan=np.inf).argmax())
        return self.names.index(self.limit.node) if self._tore_apart(state) else None

    def _chatters(self, stretch: Stretch, state: State, done: int, time: float) -> bool:
        """Runs on from a kick, to see whether the kicks last and reverse from step to step."""
        if time < self._calm_until:
            return False
        state, kicks = stretch(state, done, JOLT_STEPS)[0], []
        for number in range(CHATTER_STEPS):
            state, loads = stretch(state, done + JOLT_STEPS + number, 1)
            kicks.append(self._kicks(loads)[self.names.index(self.limit.node)])
        change = np.diff(kicks, axis=0) / 2
        reverses = (change[1:] * change[:-1]).sum(axis=0) < 0
        lasts = np.abs(change).mean(axis=0) > CHATTER
        if (reverses & lasts).any() or self._culprit(state, loads, kicks_count=False) is not None:
            return True
        self._calm_until = time + JOLT_STEPS * self.step
        return False

    def run(
        self, stretch: Stretch, state: State, time: float, count: int, end: tuple[State, Loads] | None = None
    ) -> tuple[State, Loads]:
        """Runs `count` steps from `time`, unless given their `end`, and bisects for any that goes wrong."""
        end = end or stretch(state, 0, count)
        if (node := self._culprit(*end)) is None:
            return end
        only_kicked = self._culprit(*end, kicks_count=False) is None
        if only_kicked and not self._chatters(stretch, end[0], count, time + count * self.step):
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
