"""Takes a lap log through each step."""

from collections.abc import Mapping

from ...telemetry import Log, Series
from ...telemetry.table import Channel
from . import axes, laps, scales, signs
from .balances import Shaking, sign_body_motion
from .columns import read_columns
from .drive import Drive
from .names import known_role, meanings
from .records import ROLES, Choice, Lap, LapLog, override
from .zeros import set_zeros


def read_lap_log(
    log: Log,
    given: Mapping[str, Choice] | None = None,
    time: str | int | None = None,
    rate: float | None = None,
) -> LapLog:
    """Works out whatever isn't `given`. Remarks go to the log's notes and warnings."""
    given = {known_role(role): choice for role, choice in (given or {}).items()}
    channels, markers = read_columns(log, given, time, rate)
    drive = Drive(log, channels)
    scales.check_travel(drive)
    axes.assign_accelerations(drive)
    scales.check_speed(drive)
    scales.check_accelerations(drive)
    signs.align_accelerations(drive, signed=False)
    signs.sign_travel(drive, lambda: Shaking(drive).heave_signs())
    signs.align_accelerations(drive, signed=True)
    shaking = Shaking(drive)
    shaking.check_axles()
    axes.assign_rates(drive, shaking)
    if "yaw_rate" in channels and not signs.sign_yaw(drive) and not channels["yaw_rate"].is_signed:
        _leave_out(drive, "yaw_rate")
    for role in sign_body_motion(drive, shaking):
        _leave_out(drive, role)
    set_zeros(drive)
    found = _laps(drive, markers, "lap" in given)
    return LapLog({role: channels[role].finished() for role in ROLES if role in channels}, found)


def _leave_out(drive: Drive, role: str) -> None:
    name = drive.channels.pop(role).name
    drive.log.warn(
        f"'{name}' doesn't follow the other channels, so its sign can't be told and it is left out. "
        f"To use it, give its sign, as in {override(role, '+' + name)}"
    )


def _laps(drive: Drive, markers: list[tuple[Channel, Series]], named: bool) -> tuple[Lap, ...]:
    marks: laps.Marks = []
    for channel, series in markers:
        counts = not meanings(channel) & {"time", "distance"}
        if marks := laps.lap_marks(series, counts):
            drive.log.note(f"laps come from '{channel.name}'")
            break
    else:
        if named and markers:
            raise drive.error(
                f"'{markers[0][0].name}' marks no laps. Name another column, or {override('lap', 'none')}"
            )
        drive.log.note(
            f"nothing marks the laps, so the driving is cut into {laps.PARTS} equal parts, taken as laps"
        )
    on_track = laps.driven(drive.grid, drive.slow("speed"), drive.slow("lateral"))
    found = laps.split(drive.grid, on_track, marks)
    if not any(lap.driven for lap in found):
        raise drive.error("no lap has 2 s of driving outside the pits")
    return found
