"""The coast-down: a vehicle of frozen shape, slowed by air, rolling loss and the grade."""

from collections.abc import Iterator

import numpy as np

from ....study.checks import Fault
from ....study.schema import Experiment
from ....telemetry.plausibility import check_coast, check_road_speed
from ...unit_checks import LoggedColumn
from ..rig import Rig, RigKind, Setup
from .separation import separation_warnings
from .suspects import coast_suspects


def _build(setup: Setup) -> Rig:
    from .rig import build_coastdown

    return build_coastdown(setup)


def _faults(experiment: Experiment) -> Iterator[Fault]:
    for key in ("drop", "terrain", "initial"):
        if getattr(experiment, key):
            yield f"a coast-down has no {key}. Use grade and velocity, or the free rig.", (key,)
    if experiment.table and experiment.bin_width is None:
        yield "a coast-down's table is one of speed bins. Give their bin_width (m/s).", ("table",)
    edges = np.ravel(experiment.coasts)
    if len(edges) and not (edges[0] >= 0 and (np.diff(edges) > 0).all() and experiment.data is not None):
        yield "coasts is a list of [from, to] in seconds of the data, in order and apart.", ("coasts",)


def _check_column(column: LoggedColumn) -> None:
    if column.quantity == "speed" and not column.experiment.table:
        check_road_speed(column.log, float(np.quantile(column.values, 0.9)))
        check_coast(column.log, column.times, column.values)


RIG = RigKind(
    _build,
    coasts=True,
    own_keys=("mass", "rotating_mass", "f1", "headwind", "grade", "reverse", "table", "bin_width", "coasts"),
    faults=_faults,
    check_column=_check_column,
    fit_warnings=separation_warnings,
    suspects=coast_suspects,
)
