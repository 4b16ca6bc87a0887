"""Whether a damper's rebound has a split of its own.

One split for both strokes sets the fast slopes much better, so a second is freed only where the data asks.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxbeam.analysis import CORNERS

from ...experiments.rigs.lap.driving import AXLES
from ...experiments.rigs.lap.rig import LapRig
from ...experiments.trials import Trial
from ...result import Run
from ..causes.score_test import ScoreTest
from ..solved import Solved

_FALSE_ALARMS = 1e-3
_MATTERS = 0.02  # of a fitted value


def axles_with_two_splits(
    trials: Sequence[Trial], runs: dict[str, Run], solved: Solved, count: int
) -> Iterator[str]:
    """Of those that have one. The first `count` values of the fit are the study's parameters."""
    problem, values = solved.problem, solved.values
    if solved.solution.jacobian is None:
        return
    pinned = np.array([solved.trust.status[name] == "at_bound" for name in problem.space.names])
    test = ScoreTest(problem, solved.solution, pinned)
    blocks = {(block.experiment, block.sensor): index for index, block in enumerate(problem.blocks)}
    for axle in AXLES:
        column = {}
        for trial in trials:
            rig, review = trial.rig, runs[trial.experiment.name].review
            if not isinstance(rig, LapRig) or review is None:
                continue
            # Moving a split adds one force to all speeds beyond it.
            beyond = np.zeros_like(rig.travel)
            for at, corner in enumerate(CORNERS):
                bump, rebound = review.damper_splits.get(corner, (0.0, np.inf))
                if corner[0] == axle[0].upper() and bump == rebound:
                    beyond[at] = rig.driving.travel_speed[at] < -rebound
            for sensor, rows in rig.response(trial.rig_values(values), beyond).items():
                column[blocks[trial.experiment.name, sensor]] = rows
        if any(rows.any() for rows in column.values()) and (score := test.score(column, _FALSE_ALARMS)):
            moves = np.abs(score.change * test.response(column))[:count]
            if (moves > _MATTERS * np.abs(solved.solution.values[:count])).any():
                yield axle
