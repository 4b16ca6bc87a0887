"""The free rig: the model moves as it will, on the ground, in the air or afloat."""

from functools import partial

from ...telemetry.plausibility import check_clock
from ..sensors import kind_of
from ..unit_checks import LoggedColumn
from .rig import RigKind
from .stepping import build_stepping

_LONGEST_SWING = 500.0  # s: half a second, in milliseconds


def _check_column(column: LoggedColumn) -> None:
    if not kind_of(column.user).slow and column.times[-1] > _LONGEST_SWING:
        check_clock(column.log, column.times)


RIG = RigKind(partial(build_stepping, self_collision=True), steps=True, check_column=_check_column)
