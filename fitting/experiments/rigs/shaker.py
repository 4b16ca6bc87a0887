"""The shaker rig: the model stands on posts that move."""

from ...telemetry.plausibility import check_clock, check_post
from ..unit_checks import LoggedColumn
from .rig import RigKind
from .stepping import build_stepping


def _check_column(column: LoggedColumn) -> None:
    check_clock(column.log, column.times)
    if column.is_driving_motion:
        check_post(column.log, *column.stroke_and_top_speed())


RIG = RigKind(build_stepping, steps=True, check_column=_check_column)
