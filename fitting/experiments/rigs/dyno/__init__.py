"""The shock dyno: prescribed motion, and the force of the beams that it strokes."""

from ....telemetry.plausibility import check_clock, check_ram
from ...unit_checks import LoggedColumn
from ..rig import Rig, RigKind, Setup
from .suspects import damper_suspects


def _build(setup: Setup) -> Rig:
    from .rig import build_dyno

    return build_dyno(setup)


def _check_column(column: LoggedColumn) -> None:
    if not column.experiment.table:
        check_clock(column.log, column.times)
    if column.is_driving_motion:
        check_ram(column.log, column.quantity, *column.stroke_and_top_speed())


RIG = RigKind(
    _build,
    strokes_damper=True,
    own_keys=("table", "seal_travel"),
    check_column=_check_column,
    suspects=damper_suspects,
)
