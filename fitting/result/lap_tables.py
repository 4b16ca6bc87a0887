"""The tables of a fit to laps: its channels, its laps, and what the log can't determine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..notation import printed_unit, readable
from ..table import Badge, Cell, Table
from .laps import LapReview, LapTimes
from .records import Estimate, Run
from .units import Unit

_ROLES = {"fit": Badge("fitted"), "validate": Badge("held back", "good")}


@dataclass(frozen=True)
class ShownLap:
    name: str  # with its log's, if there are several
    times: LapTimes
    run: Run  # cut to this lap

    @property
    def role(self) -> Badge:
        return _ROLES[self.run.role]


def laps_of(runs: Mapping[str, Run]) -> list[ShownLap]:
    """Log by log, in the order they were driven."""
    found = [(run.laps.log, lap, run) for run in runs.values() if run.laps for lap in run.laps.laps]
    logs = list(dict.fromkeys(log for log, _, _ in found))
    return [
        ShownLap(f"{log}, lap {lap.number}" if len(logs) > 1 else f"Lap {lap.number}", lap, run.during(lap))
        for log, lap, run in sorted(found, key=lambda one: (logs.index(one[0]), one[1].start))
    ]


def laps_table(laps: list[ShownLap]) -> Table:
    sensors = list(dict.fromkeys(sensor for lap in laps for sensor in lap.run.explained))
    rows: list[list[Cell]] = [
        [
            lap.name,
            lap.role,
            round(lap.times.start, 1),
            _lap_time(lap.times),
            *(None if (share := shares.get(sensor)) is None else f"{share:.1%}" for sensor in sensors),
        ]
        for lap in laps
        for shares in [lap.run.explained]
    ]
    title = "Laps, and the share of each channel that the fit explains"
    return Table(["Lap", "Use", "Start, s", "Lap time", *sensors], rows, title, {"Lap time", *sensors})


def _lap_time(lap: LapTimes) -> str:
    minutes, seconds = divmod(round(lap.end - lap.start, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}" if lap.whole else "part of a lap"


def channels_table(runs: Mapping[str, Run]) -> Table:
    logs: dict[str, LapReview] = {}
    for run in sorted(runs.values(), key=lambda run: run.role != "fit"):  # each run fits its own delays
        if run.laps:
            logs.setdefault(run.laps.log, run.laps)
    rows: list[list[Cell]] = []
    for log, review in logs.items():
        for role, one in review.channels.items():
            unit = review.units.get(role) or Unit.handy(one.unit, np.array(one.offset))
            rows.append(
                [
                    log if len(logs) > 1 else None,
                    role,
                    one.column,
                    float(f"{one.rate:.3g}"),
                    "reversed" if one.gain < 0 else "as logged",
                    None if abs(one.gain) == 1 else f"× {readable(1 / abs(one.gain), 3)}",
                    f"{readable(round(one.offset / unit.scale, 3), 3)} {printed_unit(unit.name)}",
                    round(1000 * one.delay, 1),
                    one.reason,
                ]
            )
    header = ["Log", "Channel", "Column", "Rate, Hz", "Sign", "Scale", "Zero", "Delay, ms", "Why"]
    return Table(header, rows, "Channels chosen", {"Scale", "Zero"}).filled()


def undetermined_table(estimates: Mapping[str, Estimate]) -> Table:
    by_reason: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        if estimate.status == "not_determined":
            # A figure goes with the parameter that sets it, whose reason says a little more.
            reason = next(
                (one for one in by_reason if one.startswith(f"{estimate.reason}.")), estimate.reason
            )
            by_reason.setdefault(reason, []).append(name)
    rows = [[", ".join(names), reason] for reason, names in by_reason.items()]
    return Table(["Values", "Why, and what would help"], rows, "What this log can't determine")
