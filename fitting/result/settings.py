"""The result of `dyno --settings`: a whole fit for each setting of a damper."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..notation import digits_for, readable, with_unit
from ..table import Badge, Cell, Table
from .records import Estimate
from .result import Result, strict
from .tables import DOUBTED, OK
from .verdict import Verdict, of_settings

_OWN_ENTRIES = (
    "status",
    "parameters",
    "experiments",
    "warnings",
    "notes",
    "method",
    "correlation",
    "profiles",
    "paste",
)
_SHORT_NAMES = {  # side by side, the JBeam keys are wider than a page
    "beamDamp": "Bump",
    "beamDampFast": "Fast bump",
    "beamDampVelocitySplit": "Bump split",
    "beamDampRebound": "Rebound",
    "beamDampReboundFast": "Fast rebound",
    "beamDampVelocitySplitRebound": "Rebound split",
}
_MARKS = {"not_determined": "?", "at_bound": "!", "unfinished": "~", "unchecked": "~"}
_MEANINGS = {"?": "not determined by the data", "!": "at a bound", "~": "unfinished or unchecked"}


@dataclass(frozen=True, repr=False)
class SettingsResult(Result):
    """It has no `parameters` of its own, since no values hold for all the settings."""

    settings: dict[str, Result] = field(default_factory=dict)

    def tables(self, truth: Mapping[str, float] | None = None) -> list[Table]:
        return [self.values_table(), *super().tables(truth)]

    @property
    def verdict(self) -> Verdict:
        return of_settings(
            self.status, {name: one.verdict for name, one in self.settings.items()}, self.warnings
        )

    def values_table(self) -> Table:
        first = next(iter(self.settings.values())).parameters
        header = [with_unit(_SHORT_NAMES.get(name, name), estimate.unit) for name, estimate in first.items()]
        rows: list[list[Cell]] = []
        for name, one in self.settings.items():
            marks = dict.fromkeys(_MARKS[e.status] for e in one.parameters.values() if e.status in _MARKS)
            remark = ", ".join(f"{mark} {_MEANINGS[mark]}" for mark in marks)
            status = Badge(remark, "warning") if remark else DOUBTED if one.verdict.doubts_all else OK
            rows.append([name, *(_marked(one.parameters[key]) for key in first), status])
        return Table(["Setting", *header, "Status"], rows, "Values against setting", header)

    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """By setting: rising velocity (m/s), and the fitted and measured force (N). Rebound is positive."""
        curves = {}
        for name, one in self.settings.items():
            trace = one.experiments[name].traces["force"]
            if "velocity" in trace.axes and trace.measured is not None:  # a stopped fit has no axes
                velocity = trace.axes["velocity"][0]
                order, sign = np.argsort(velocity), np.sign(np.cov(velocity, trace.after)[0, 1]) or 1.0
                curves[name] = velocity[order], sign * trace.after[order], sign * trace.measured[order]
        return curves

    def as_json(self) -> dict[str, Any]:
        entries = {
            name: {key: getattr(one, key) for key in _OWN_ENTRIES} | one.extra
            for name, one in self.settings.items()
        }
        return super().as_json() | {"settings": strict(entries)}


def _marked(estimate: Estimate) -> str:
    return readable(estimate.value, digits_for(estimate.value, estimate.interval)) + _MARKS.get(
        estimate.status, ""
    )
