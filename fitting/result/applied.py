"""The result of `apply`: each beam's new curve, and the car's corners before and after."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..notation import readable
from ..table import Cell, Table
from .result import Result

_BEAM_COLUMNS = {
    "Bump, N·s/m": "beamDamp",
    "Fast": "beamDampFast",
    "Split, m/s": "beamDampVelocitySplit",
    "Rebound, N·s/m": "beamDampRebound",
    "Rebound fast": "beamDampReboundFast",
    "Rebound split": "beamDampVelocitySplitRebound",
}
_CORNER_COLUMNS = {
    "Load, N": "load",
    "Wheel rate, N/m": "wheel_rate",
    "Motion ratio": "motion_ratio",
    "Ride frequency, Hz": "ride_frequency",
}


@dataclass(frozen=True, repr=False)
class AppliedResult(Result):
    def tables(self, truth: Mapping[str, float] | None = None) -> list[Table]:
        return [table for table in (self._beams(), self._corners(), self._stability()) if table.rows]

    def _beams(self) -> Table:
        rows: list[list[Cell]] = [
            [
                *(beam[key] for key in ("name", "corner", "motion_ratio", "real_motion_ratio")),
                *(beam["after"][key] for key in _BEAM_COLUMNS.values()),
            ]
            for beam in self.beams
        ]
        return Table(
            ["Beam", "Corner", "Motion ratio", "Real car's", *_BEAM_COLUMNS], rows, "What each beam gets"
        ).filled()

    def _corners(self) -> Table:
        rows: list[list[Cell]] = [
            [
                name,
                *(after[key] for key in _CORNER_COLUMNS.values()),
                *(round(one["damping_ratio"], 3) for one in (self.corners_before[name], after)),
            ]
            for name, after in self.corners.items()
        ]
        return Table(["Corner", *_CORNER_COLUMNS, "Damping ratio before", "After"], rows, "The car's corners")

    def _stability(self) -> Table:
        numbers = [readable(self.stability[key]) for key in ("before", "number")]
        return Table(
            ["Stability number before", "After", "At node"],
            [[*numbers, self.stability["node"]]],
            "Stability at the game's step: below 1 is stable",
        )
