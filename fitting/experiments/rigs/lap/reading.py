"""Reads an experiment's lap log. Several experiments often share one, so it is read once for them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from .... import telemetry
from ....frames import Frame
from ....messages import Messages
from ....study.schema import Experiment
from ...lap_log import ROLES, Choice, LapLog, read_lap_log
from .driving import Driving

_Read = tuple[Experiment, LapLog]
_already_read: ContextVar[list[_Read] | None] = ContextVar("lap_logs", default=None)
_READING_KEYS = ("sheet", "where", "time", "rate", "channels")


@contextmanager
def sharing_logs() -> Iterator[None]:
    """Within it, no file changes."""
    token = _already_read.set(_already_read.get() or [])
    try:
        yield
    finally:
        _already_read.reset(token)


def lap_log_of(run: Experiment, messages: Messages) -> LapLog:
    known = _already_read.get()
    for other, found in known or ():
        if _same_data(run, other) and all(getattr(run, key) == getattr(other, key) for key in _READING_KEYS):
            return found
    for role in run.channels.keys() - ROLES.keys():
        raise InputError(f'channels has no role "{role}".{suggest(role, ROLES)}')
    assert run.data is not None
    log = telemetry.read(run.data, run.sheet, run.where)
    given = {role: Choice(**dict(one)) for role, one in run.channels.items()}
    found = read_lap_log(log, given, run.time, run.rate)
    messages.note(*log.notes)
    messages.warn(*log.warnings)
    if known is not None:
        known.append((run, found))
    return found


def _same_data(run: Experiment, other: Experiment) -> bool:
    return run.data is other.data or (not isinstance(run.data, Frame) and run.data == other.data)


def driving_of(run: Experiment, messages: Messages) -> Driving:
    log = lap_log_of(run, messages)
    numbers = [lap.number for lap in log.laps]
    if missing := sorted(set(run.laps) - set(numbers)):
        raise InputError(f"the log has no lap {missing[0]}. Its laps are {', '.join(map(str, numbers))}.")
    laps = [lap for lap in log.laps if lap.number in (run.laps or numbers)]
    return Driving(log, laps)
