"""Finds the settings in the files of `dyno --settings`, and keeps a plain `dyno` from blending them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from jaxbeam.errors import InputError

from ... import telemetry
from ...messages import Messages
from ...study.schema import Experiment
from ...telemetry.damper_settings import (
    Columns,
    Pair,
    Points,
    Rows,
    are_curves,
    differ,
    points,
    row_groups,
    side_by_side,
    unheard,
    with_rows,
)
from ...telemetry.lookup import best_for
from ...telemetry.names import side
from ..logs import Logs, check_above_zero
from .logs import Channels, DynoRun, is_timed, table_run, timed_run

MOST_SETTINGS = 200
_MOST_LISTED = 6


@dataclass(frozen=True)
class _Curve:
    """One setting in a force-velocity table."""

    name: str
    points: Points
    source: str  # its columns and rows, in words


def read_runs(logs: Logs, channels: Channels, messages: Messages) -> list[DynoRun]:
    """The runs of one damper at one setting."""
    check_above_zero("--lowpass", channels.lowpass)
    runs = []
    for experiment, log in logs.runs("dyno", messages, channels.default_units()):
        if not is_timed(log, logs, channels):
            runs.append(table_run(experiment, log, channels, _only_curve(log, channels)))
        else:
            _refuse_several(log, [name for name, _, _ in _timed_settings(log, logs, channels, strict=True)])
            runs.append(timed_run(experiment, log, logs, channels))
        if logs.sheet is None and len(log.table.sheets) > 1:
            log.note("if each sheet holds a setting, --settings fits them all")
    tables = [
        (run.rate, run.tension) for run in runs if run.experiment.table and run.experiment.role == "fit"
    ]
    if len(tables) > 1 and differ(tables):
        messages.warn(
            "The files give different forces at the same speeds, yet are fitted as one damper. "
            "If each is a setting, add --settings."
        )
    return runs


def read_settings(logs: Logs, channels: Channels, messages: Messages) -> list[DynoRun]:
    """One run for each setting, in the order of the files, with its experiment named after it."""
    check_above_zero("--lowpass", channels.lowpass)
    runs: dict[str, DynoRun] = {}
    for experiment, log in logs.runs("dyno", messages, channels.default_units()):
        found = list(_in_workbook(experiment, log, logs, channels, messages))
        for label, run in found:
            parts = [experiment.name] if len(logs.files) > 1 or not label else []
            stem = " ".join([*parts, label] if len(found) > 1 or not parts else parts)
            name = next(one for n in count(1) if (one := f"{stem}-{n}" if n > 1 else stem) not in runs)
            runs[name] = replace(run, experiment=run.experiment.model_copy(update={"name": name}))
        if len(runs) > MOST_SETTINGS:
            raise InputError(f"over the limit of {MOST_SETTINGS} settings. Fit fewer at a time", log.path)
    if len(runs) == 1:
        messages.warn("Only one setting was found. Give a file, a sheet, columns or labelled rows for each.")
    return list(runs.values())


def _in_workbook(
    experiment: Experiment, first: telemetry.Log, logs: Logs, channels: Channels, messages: Messages
) -> Iterator[tuple[str, DynoRun]]:
    """Sheets that are named after the two directions hold halves of the same settings."""
    if logs.sheet is not None or len(first.table.sheets) < 2:
        yield from _in_sheet(experiment, first, logs, channels)
        return
    first.warnings.clear()  # they advise choosing a sheet, and the rest come again below
    found: dict[str, list[tuple[str, DynoRun]]] = {}
    faults: dict[str, InputError] = {}
    for sheet in first.table.sheets:
        one = replace(logs, files=[experiment.data], sheet=sheet)  # type: ignore[list-item]
        try:
            for opened, log in one.runs("dyno", messages, channels.default_units()):
                found[sheet] = _in_sheet(opened, log, one, channels)
        except InputError as error:
            faults[sheet] = error
    if not found:
        raise faults[first.table.sheet or first.table.sheets[0]]
    for sheet, fault in faults.items():
        say = messages.note if fault.message.startswith("no rows of numbers") else messages.warn
        say(f"Sheet '{sheet}' is left out: {fault}")
    if sorted(map(side, found)) == [-1, 1] and all(_is_half(run) for own in found.values() for _, run in own):
        yield from _joined_halves(list(found.values()))
        return
    for sheet, own in found.items():
        for label, run in own:
            yield (label or sheet) if len(found) == 1 else f"{sheet} {label}" if len(own) > 1 else sheet, run


def _is_half(run: DynoRun) -> bool:
    return run.experiment.table and (bool((run.rate >= 0).all()) or bool((run.rate <= 0).all()))


def _joined_halves(sheets: Sequence[list[tuple[str, DynoRun]]]) -> Iterator[tuple[str, DynoRun]]:
    halves: dict[str, list[DynoRun]] = {}
    for label, run in (one for sheet in sheets for one in sheet):
        halves.setdefault(label, []).append(run)
    for label, runs in halves.items():
        rate, tension = (np.concatenate([getattr(run, key) for run in runs]) for key in ("rate", "tension"))
        order = np.argsort(-rate, kind="stable")
        time, still = np.arange(len(rate), dtype=float), np.zeros(len(rate))
        yield label, DynoRun(runs[0].experiment, time, still, rate[order], tension[order])


def _in_sheet(
    experiment: Experiment, log: telemetry.Log, logs: Logs, channels: Channels
) -> list[tuple[str, DynoRun]]:
    runs = []
    if is_timed(log, logs, channels):
        for name, columns, rows in _timed_settings(log, logs, channels, strict=False):
            own = experiment if rows is None else experiment.model_copy(update={"where": rows.where})
            part = log if rows is None else with_rows(log, telemetry.read(own.data, own.sheet, own.where))
            runs.append((name, timed_run(own, part, logs, columns)))
        return runs
    for curve in _curves(log, channels, _columns(log, channels), any_groups=True):
        log.note(f"{curve.name or 'the curve'} is {curve.source}")
        try:
            runs.append((curve.name, table_run(experiment, log, channels, curve.points)))
        except InputError as error:
            raise InputError(f"in {curve.source}, {error.message}", log.path) from None
    return runs or [("", table_run(experiment, log, channels))]


def _columns(log: telemetry.Log, channels: Channels) -> list[Columns]:
    return side_by_side(log, channels.velocities, channels.forces)


def _numbered(settings: Sequence[Columns]) -> list[Columns]:
    several = len(settings) > 1
    return [replace(one, name=one.name or str(n) * several) for n, one in enumerate(settings, 1)]


def _curves(
    log: telemetry.Log, channels: Channels, settings: list[Columns], any_groups: bool
) -> list[_Curve]:
    """Unless `any_groups`, rows that the header doesn't call settings must show it by their forces."""
    sheet_side = side(log.table.sheet or "") if any_groups else 0
    direction = 1 if channels.positive == "bump" else -1
    used = [choice[0] for one in settings for pair in one.pairs for choice in (pair.motion, pair.force)]
    curves = []
    for columns in _numbered(settings):
        first, *others = columns.pairs
        if others and not first.side:
            log.warn("the sheet doesn't say which columns are bump; if they are swapped, change --positive")
        whole = points(log, columns, direction)
        if sheet_side and not others and not first.side and whole[0].min() * whole[0].max() >= 0:
            columns = replace(columns, pairs=[replace(first, side=sheet_side)])
            whole = points(log, columns, direction)
        source = ", ".join(
            f"columns '{pair.motion[0].label}' and '{pair.force[0].label}'"
            + ("", " (bump)", " (rebound)")[pair.side]
            for pair in columns.pairs
        )
        for groups, is_stated in row_groups(log, used):
            tables = [points(log, columns, direction, rows.kept) for rows in groups]
            if is_stated or (are_curves(tables) and (any_groups or differ(tables))):
                prefix = f"{columns.name} " * (len(settings) > 1)
                curves += [
                    _Curve(prefix + rows.name, table, f"the rows of {rows.name} in {source}")
                    for rows, table in zip(groups, tables, strict=True)
                ]
                break
        else:
            curves.append(_Curve(columns.name, whole, source))
    return curves


def _only_curve(log: telemetry.Log, channels: Channels) -> Points | None:
    """The one setting that the user's columns pick from several; None for a table of one setting."""
    settings = _columns(log, channels)
    if len(channels.forces) == 2 == len(settings) and not any(one.pairs[0].side for one in settings):
        settings = [Columns("", [pair for one in settings for pair in one.pairs])]
    unnamed = [one for one in settings if not one.name]
    # Beside a plain `Force`, others are such as its deviation. Two unnamed pairs are bump and rebound.
    if len(unnamed) == 1 or (len(unnamed) == len(settings) == 2 and _are_halves(settings)):
        settings = unnamed[:1]
    elif len(channels.forces) == 1:
        settings = settings[:1]
    _refuse_several(log, [one.name for one in _numbered(settings)])
    # A look at the rows must leave no notes, and its refusals come again from the reading itself.
    try:
        curves = _curves(unheard(log), channels, settings, any_groups=False)
    except InputError:
        curves = []
    _refuse_several(log, [curve.name for curve in curves])
    if len(channels.forces) > 1 or (settings and _is_abbreviated(settings[0])):
        curve = _curves(log, channels, settings, any_groups=False)[0]
        log.note(f"the curve is {curve.source}")
        return curve.points
    return None


def _are_halves(settings: Sequence[Columns]) -> bool:
    motions = [one.pairs[0].motion[0] for one in settings if len(one.pairs) == 1]
    is_unsigned = all(np.nanquantile(motion.values, 0.1) >= 0 for motion in motions)
    return len({motion.name for motion in motions}) == 2 and is_unsigned


def _is_abbreviated(columns: Columns) -> bool:
    """Whether both directions are there, under headings such as FC and FR that no word gives away."""
    return len(columns.pairs) > 1 and all(one.side and not side(one.force[0].label) for one in columns.pairs)


def _timed_settings(
    log: telemetry.Log, logs: Logs, channels: Channels, strict: bool
) -> list[tuple[str, Channels, Rows | None]]:
    """A log's settings: by a column that names them, or a force column for each."""
    if len(channels.velocities) > 1 or (strict and len(channels.forces) > 1):
        raise InputError(
            "a log with time takes --velocity and --force once, or --force for each of --settings."
        )
    for groups, is_stated in row_groups(log):
        if is_stated:
            return [(rows.name, channels, rows) for rows in groups]
    by_speed = bool(channels.velocities) or not (channels.displacement or best_for(log.channels, "length"))
    motions = channels.velocities if by_speed else list(filter(None, [channels.displacement]))
    tied = best_for(log.channels, "force")
    if (
        not strict
        and len(channels.forces) != 1
        and len(forces := channels.forces or [c.name for c in tied]) > 0
    ):
        settings = side_by_side(log, motions, forces, "speed" if by_speed else "length")
        pairs = [(one.name, pair) for one in _numbered(settings) for pair in one.pairs]
        if len(pairs) > 1:
            return [(name, _narrowed(channels, pair, by_speed), None) for name, pair in pairs]
    if strict and not channels.forces and len(tied) > 1:
        return [(channel.label, channels, None) for channel in tied]
    return [("", channels, None)]


def _narrowed(channels: Channels, pair: Pair, by_speed: bool) -> Channels:
    motion, force = (f"{c.name} [{unit}]" if unit else c.name for c, unit in (pair.motion, pair.force))
    if by_speed:
        return replace(channels, velocities=[motion], forces=[force])
    return replace(channels, displacement=motion, forces=[force])


def _refuse_several(log: telemetry.Log, names: Sequence[str]) -> None:
    if len(names) > 1:
        listed = ", ".join(f"'{name}'" for name in names[:_MOST_LISTED]) + ", ..." * (
            len(names) > _MOST_LISTED
        )
        raise InputError(
            f"the force could be any of {len(names)} curves: {listed}. Add --settings to fit each, "
            "or give one alone: a column with --force, rows in a file of their own",
            log.path,
        )
