"""Force-velocity tables, with bump and rebound signed in one pair of columns or set side by side."""

from typing import Literal

import numpy as np

from jaxbeam.errors import InputError

from .log import Log, Spec
from .lookup import listing, named, suitability
from .names import side, words
from .table import Channel
from .units import Quantity, quantities_of

Choice = tuple[Channel, str | None]  # a channel, and the unit that the user gave for it


def force_velocity(
    log: Log, velocity: Spec = None, force: Spec = None, positive: Literal["bump", "rebound"] = "bump"
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of velocity (m/s, positive in bump) and force (N).

    From separate bump and rebound columns the force is positive where it resists bump. From one signed
    pair it keeps the file's sign. `positive` is the direction of a positive velocity, or of the first
    pair of columns in a sheet that doesn't name the directions.
    """
    direction = 1 if positive == "bump" else -1
    given_speed, given_force = (
        None if spec is None else named(log.path, log.channels, spec) for spec in (velocity, force)
    )
    sides = _named_sides(log, given_speed, given_force) or _unnamed_sides(
        log, given_speed, given_force, direction
    )
    if sides:
        return _join(log, sides)
    speeds, forces = paired(log, log.column(velocity, "speed").values, log.column(force, "force").values)
    signs = direction_labels(log)
    if signs is not None and (speeds[np.isfinite(speeds)] >= 0).all():
        return stacked([(sign, speeds[signs == sign], forces[signs == sign]) for sign in (1, -1)])
    present = np.isfinite(speeds)
    return direction * speeds[present], forces[present]


def paired(log: Log, speeds: np.ndarray, forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both columns, with NaN for the speed of each row that lacks either."""
    if len(speeds) != len(forces) or not np.isfinite(speeds + forces).any():
        raise InputError("the velocity and force columns don't share their rows. Choose others", log.path)
    return np.where(np.isfinite(forces), speeds, np.nan), forces


def direction_labels(log: Log) -> np.ndarray | None:
    """Each row's direction, where a column of words gives it."""
    for channel in log.channels:
        if channel.text is not None and set(signs := [side(cell) for cell in channel.text]) == {1, -1}:
            return np.array(signs)
    return None


def _heading(channel: Channel) -> str:
    return f"{channel.name} {channel.unit or ''}"


def _named_sides(log: Log, speed: Choice | None, force: Choice | None) -> dict[int, tuple[Choice, Choice]]:
    speeds = [c for c in log.channels if suitability(c, "speed") > 0 or (speed and c is speed[0])]
    forces = [c for c in log.channels if c not in speeds and side(_heading(c)) and may_be_force(c)]
    if force and force[0] not in forces:
        forces = []
    if {side(_heading(channel)) for channel in forces} != {1, -1}:
        return {}
    sides = {}
    for sign in (1, -1):
        own = [channel for channel in forces if side(_heading(channel)) == sign]
        chosen = _one_force(log, own, force)
        beside = [c for c in speeds if side(_heading(c)) == sign] or [
            c for c in speeds if not side(_heading(c))
        ]
        if not beside:
            raise InputError(f"no velocity column for '{chosen.name}'. Name the column", log.path)
        if speed and speed[0] in beside and not any(c.repeats for c in beside):
            beside = [speed[0]]
        partner = nearest(log, beside, chosen, log.channels.index(speeds[0]) < log.channels.index(forces[0]))
        sides[sign] = (_like(partner, speed), _like(chosen, force))
    return sides


def nearest(log: Log, speeds: list[Channel], force: Channel, speed_comes_first: bool) -> Channel:
    """The speed column next to a force column, on the side where the sheet keeps its speeds."""

    def distance(speed: Channel) -> tuple[bool, int]:
        offset = log.channels.index(force) - log.channels.index(speed)
        return (offset > 0) != speed_comes_first, abs(offset)

    return min(speeds, key=distance)


def may_be_force(channel: Channel) -> bool:
    measures: list[Quantity] = quantities_of(channel.unit or "")
    return channel.text is None and (not measures or "force" in measures)


def _one_force(log: Log, candidates: list[Channel], given: Choice | None) -> Channel:
    """Of several runs on one sheet, the one that shares its name with the user's choice."""

    def run(channel: Channel) -> list[str]:
        digits = [letter for letter in channel.name if letter.isdigit()]
        return [word for word in words(channel.name) if not side(word)] + digits

    if given and len(candidates) > 1:
        candidates = [channel for channel in candidates if run(channel) == run(given[0])] or candidates
    if len(candidates) > 1:
        raise InputError(f"force could be any of {listing(candidates)}. Name the column", log.path)
    return candidates[0]


def _like(channel: Channel, given: Choice | None) -> Choice:
    """A unit given for one direction holds for the other, unless the header sets them apart."""
    return channel, given[1] if given and channel.unit in (None, given[0].unit) else None


def _unnamed_sides(
    log: Log, speed: Choice | None, force: Choice | None, direction: int
) -> dict[int, tuple[Choice, Choice]]:
    """Speed, force, speed, force, with no word on the directions and no speed below zero."""
    used = [channel for channel in log.channels if np.isfinite(channel.values).any()]
    if len(used) != 4 or (
        log.table.named and not (used[2].repeats is used[0] and used[3].repeats is used[1])
    ):
        return {}
    if (speed and speed[0] not in used[::2]) or (force and force[0] not in used[1::2]):
        return {}
    if any(np.nanquantile(channel.values, 0.1) < 0 for channel in used[::2]):
        return {}
    first = used[2:] if speed and speed[0] is used[2] else used[:2]
    second = [channel for channel in used if channel not in first]
    log.warn("the sheet doesn't say which pair of columns is bump; if they are swapped, change `positive`")
    pairs = {direction: first, -direction: second}
    return {sign: (_like(pairs[sign][0], speed), _like(pairs[sign][1], force)) for sign in (1, -1)}


def _join(log: Log, sides: dict[int, tuple[Choice, Choice]]) -> tuple[np.ndarray, np.ndarray]:
    parts = []
    for sign, (speed, force) in sides.items():
        name = "bump" if sign > 0 else "rebound"
        log.note(f"{name} is columns '{speed[0].label}' and '{force[0].label}'")
        parts.append((sign, *paired(log, log.in_si(*speed, "speed"), log.in_si(*force, "force"))))
    return stacked(parts)


def stacked(parts: list[tuple[int, np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """A direction's forces flip as a whole: gas force or an outlier may truly have the other sign."""
    velocities, forces = [], []
    for sign, speed, force in parts:
        speed, force = np.abs(speed[np.isfinite(speed)]), force[np.isfinite(speed)]
        resists = not len(speed) or np.median(force[speed >= np.median(speed)]) >= 0
        velocities.append(sign * speed)
        forces.append(force * (sign if resists else -sign))
    return np.concatenate(velocities), np.concatenate(forces)
