"""Drafts a study from what a model and a log hold. Every guess is written down with a comment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError
from jaxbeam.formula import variables_of
from jaxbeam.jbeam import Vehicle, game_folder, on_disk, refuse_inside

from ... import telemetry
from ...experiments.dampers.finding import SLOPES, SPLITS, Dampers, find_dampers, selector_for, sliders_for
from ...experiments.models import vehicle_of
from ...study.file import FORMAT, inline, relative_path
from ...study.schema import ModelFile
from ...telemetry import plausibility
from ...telemetry.game_log import GROUND_SPEED, is_game_log
from ...telemetry.lookup import named
from ...telemetry.names import likeness, split_unit, trailing_unit, words
from ...telemetry.units import quantities_of
from ..coastdown.spinning import rotating_mass_of
from .coasts import coasting_keys

_MOST_UNUSED = 40
_USUAL_SPEED = 0.1  # m/s, of a suspension damper
_POST_WORDS = {"post", "pad", "actuator", "platen", "shaker", "road", "input"}
_TRAVEL_WORDS = {"susp", "suspension", "damper", "shock", "travel", "pot", "stroke"}
# A speed of these is one of turning, and not the road's.
_SHAFT_WORDS = {
    "motor",
    "mot",
    "rpm",
    "erpm",
    "rotor",
    "crank",
    "fan",
    "pump",
    "turbo",
    "inverter",
    "spindle",
}
_SIDES = {"front": "f", "rear": "r", "left": "l", "right": "r"}
_CORNERS = {"fl": "FL", "lf": "FL", "fr": "FR", "rf": "FR", "rl": "RL", "lr": "RL", "rr": "RR"}
_BEAM_SENSORS = {"length": "length", "speed": "rate", "force": "force"}
_NODE_SENSORS = {"length": "position", "speed": "velocity", "acceleration": "acceleration"}
_SLOPE_NAMES = dict(zip(SLOPES, ("slow bump", "fast bump", "slow rebound", "fast rebound"), strict=True))

Entry = tuple[str, dict[str, Any], str]  # a table's heading, its keys and the comment above it


@dataclass(frozen=True)
class _Channel:
    name: str
    column: str
    quantity: telemetry.Quantity | None
    words: frozenset[str]
    corner: str | None


def write_draft(
    model: ModelFile, data: Path, sheet: str | None, target: Path, units: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """Saves a new study as `target`. Returns its text, and what the user still has to fill in."""
    for path in (on_disk(model.path), data):
        if not path.exists():
            raise InputError("There is no such file or folder.", path)
    refuse_inside(game_folder(model.path, model.game), target)
    if target.exists() and target.stat().st_size:
        raise InputError("This study exists already. Choose another --out, or remove it.", target)
    folder = target.parent
    vehicle, log = vehicle_of(model), telemetry.read(data, sheet)
    _state_units(log, units)
    clock = log.find("time") if log.has_time() else None
    channels = [
        _describe(channel) for channel in log.channels if channel.label != clock and channel.text is None
    ]
    dampers = _main_dampers(vehicle)
    # The game's log has no suspension travel, so it can only be a coast-down.
    from_game = is_game_log(log.table) and bool(vehicle.triangles)
    logged = {one.name for one in log.channels if np.isfinite(one.values).any()}  # it leaves the rest blank
    ground_speed = [one for one in channels if from_game and one.name in logged & {GROUND_SPEED}]
    rig, entries = _experiment(vehicle, dampers, ground_speed or channels)
    used = {keys.get("column") for _, keys, _ in entries}
    _check_units(log, rig, [channel for channel in channels if channel.column in used])
    has_travel = any(map(_is_damper_travel, channels))
    parameters = (
        list(_parameters(vehicle, dampers, rig, from_game))
        if dampers or rig != "free" or not has_travel
        else []
    )
    located = {
        "path": relative_path(model.path, folder).as_posix(),
        "config": model.config,
        "game": model.game and relative_path(model.game, folder).as_posix(),
        "common": [relative_path(path, folder).as_posix() for path in model.common_paths] or None,
        "stand_in_wheels": model.stand_in_wheels or None,
    }
    run: dict[str, Any] = {
        "name": data.stem,
        "rig": rig,
        "data": relative_path(data, folder).as_posix(),
        "sheet": sheet,
        "time": clock,
    }
    coasts = coasting_keys(data, sheet, entries[0][1]["column"]) if rig == "coastdown" else {}
    run |= coasts or {}
    if from_game:
        run["rotating_mass"] = round(rotating_mass_of(vehicle), 1)
    lines = [
        "# Paths are relative to this file. Numbers are SI; columns are converted from their own units.",
        f"format = {FORMAT}",
        *_table(("[model]", located, "")),
        *_table(("[[experiment]]", run, "")),
        *([] if log.has_time() else ["# rate = 100  # Hz. The log has no time column, so this is needed."]),
        *(
            []
            if run.get("window")
            else ["# window = [0, 10]  # compare only these seconds after the first sample"]
        ),
        *(line for entry in [*entries, *parameters] for line in _table(entry)),
        *_unused([channel for channel in channels if channel.column not in used]),
    ]
    gaps = {
        "The log has no time column: fill in rate.": not log.has_time(),
        "No column was recognised as a sensor: fill one in.": not any(
            "sensor" in entry[0] for entry in entries
        ),
        "The log has damper travel, but no input to drive the model: add an [[experiment.input]], such as "
        "a post under each wheel.": rig == "free" and has_travel,
        "No coast was found in the log: set window to a stretch of free rolling.": coasts is None,
        "No damper was found to fit: add a [[parameter]].": not parameters,
    }
    text = "\n".join(lines) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8")
    return text, [gap for gap, present in gaps.items() if present]


def _state_units(log: telemetry.Log, specs: Sequence[str]) -> None:
    for spec in specs:
        channel, unit = named(log.path, log.channels, spec)[0], split_unit(spec)[1]
        if unit is None:
            raise InputError(f'--unit takes a column with its unit, as in --unit "{channel.name} [mm]".')
        channel.unit = unit


def _check_units(log: telemetry.Log, rig: str, channels: Sequence[_Channel]) -> None:
    """In a study a bare column is SI, so a draft must not leave one that nobody has vouched for."""
    log.require_units(dict.fromkeys(telemetry.SI_UNITS, "--unit"))
    for channel in channels:
        if channel.quantity:
            log.column(channel.column, channel.quantity)
    if rig in ("dyno", "shaker") and log.has_time():
        plausibility.check_clock(log, np.unique(log.times_of(log.used["length"].channel)))


def _main_dampers(vehicle: Vehicle) -> list[Dampers]:
    """Leaves out the much weaker ones, such as those of the steering."""
    dampers = [one for one in find_dampers(vehicle) if one.selector is not None]
    dampers = [one for one in dampers if one.staged] or dampers
    strongest = max((one.force(_USUAL_SPEED) for one in dampers), default=0.0)
    return [one for one in dampers if one.force(_USUAL_SPEED) >= 0.2 * strongest]


def _describe(channel: Any) -> _Channel:
    parts = words(channel.name)
    measures = quantities_of(channel.unit or trailing_unit(channel.name) or "") or []
    kinds: list[telemetry.Quantity] = ["length", "speed", "acceleration", "force"]
    by_name = [kind for kind in kinds if likeness(channel.name, kind) > 0 and not channel.unit]
    if _SHAFT_WORDS.intersection(parts):
        by_name = [kind for kind in by_name if kind != "speed"]
    quantity = next(iter([kind for kind in kinds if kind in measures] or by_name), None)
    return _Channel(channel.name, channel.label, quantity, frozenset(parts), _corner(channel.name))


def _corner(name: str) -> str | None:
    """FL, FR, RL or RR, from a name such as "Susp Pos LF" or "damper_front_left"."""
    parts = words(name)
    axle, side = (
        [_SIDES[word] for word in parts if word in pair] for pair in (("front", "rear"), ("left", "right"))
    )
    return next((_CORNERS[word] for word in [*parts, "".join(axle + side)] if word in _CORNERS), None)


def _experiment(
    vehicle: Vehicle, dampers: Sequence[Dampers], channels: Sequence[_Channel]
) -> tuple[str, list[Entry]]:
    """The rig that the log seems to come from, with its inputs and sensors."""
    entries = [entry for channel in channels if (entry := _by_name(vehicle, dampers, channel))]
    entries.sort(key=lambda entry: entry[0])
    if any(keys["kind"] == "post" for _, keys, _ in entries):
        return "shaker", entries
    first = {channel.quantity: channel for channel in reversed(channels) if not channel.corner}
    if "length" in first and "force" in first and dampers and len(entries) < 2:
        return "dyno", _dyno(vehicle, dampers[0].indices[0], first["length"], first["force"])
    speeds = [one for one in channels if one.quantity == "speed" and _may_be_road_speed(one)]
    if speeds and vehicle.triangles and not entries:
        road = max(speeds, key=lambda one: likeness(one.name, "speed"))
        speed = {"name": "speed", "kind": "velocity", "column": road.column}
        return "coastdown", [
            ("[[experiment.sensor]]", speed, "Only free rolling may be compared: see window or coasts above.")
        ]
    if "length" in first and not entries:
        height = {"name": first["length"].name, "kind": "position", "nodes": "*", "axis": "z"}
        entries = [_sensor(height, first["length"], "Taken as the height of the whole body.")]
    return "free", entries


def _is_damper_travel(channel: _Channel) -> bool:
    return bool(channel.corner and channel.words & _TRAVEL_WORDS)


def _may_be_road_speed(channel: _Channel) -> bool:
    of_a_part = channel.corner or channel.words & (_SHAFT_WORDS | _TRAVEL_WORDS)
    return not of_a_part and likeness(channel.name, "speed") >= 0


def _dyno(vehicle: Vehicle, beam: int, motion: _Channel, force: _Channel) -> list[Entry]:
    """Strokes one end of the damper along the axis nearest to it, and holds the other."""
    places, ends = _places(vehicle), vehicle.beams[beam].values
    span = places[ends["id2"]] - places[ends["id1"]]
    index = int(np.abs(span).argmax())
    # Dividing by the direction cosine gives a slanted damper the logged stroke.
    gain = -float(f"{np.linalg.norm(span) / (span[index] or 1.0):.4g}")
    ram = {
        "kind": "motion",
        "nodes": ends["id2"],
        "axis": "xyz"[index],
        "column": motion.column,
        "gain": gain,
    }
    mount = {"kind": "motion", "nodes": ends["id1"], "axis": "xyz"[index], "value": 0}
    cell = {"name": "force", "kind": "force", "beams": selector_for(vehicle, [beam]), "gain": -1}
    return [
        ("[[experiment.input]]", ram, "Taken to rise in bump. If it rises in rebound, flip the gain's sign."),
        ("[[experiment.input]]", mount, "The other end is held."),
        _sensor(cell, force, "Taken to read compression as positive. If it reads tension, remove the gain."),
    ]


def _by_name(vehicle: Vehicle, dampers: Sequence[Dampers], channel: _Channel) -> Entry | None:
    """A column that names a wheel, a corner's damper, a beam or a node."""
    wheel = next(
        (one for one in vehicle.wheels if channel.corner and _corner(one.name) == channel.corner), None
    )
    name, quantity = channel.name, channel.quantity or ""
    if wheel and quantity == "length" and channel.words & _POST_WORDS:
        post = {"kind": "post", "wheel": wheel.name, "column": channel.column}
        return "[[experiment.input]]", post, "The height of the ground under this wheel."
    if wheel and quantity == "force" and not channel.words & _TRAVEL_WORDS:
        return _sensor(
            {"name": name, "kind": "load", "wheel": wheel.name}, channel, "The tyre's vertical load."
        )
    beam = next(
        (row.values["name"] for row in vehicle.beams if _mentions(name, row.values.get("name"))), None
    )
    if wheel and not beam and dampers and channel.words & _TRAVEL_WORDS:
        beam = selector_for(vehicle, [_nearest(vehicle, dampers, wheel.axle[0])])
    if beam and quantity in _BEAM_SENSORS:
        comment = "Extension and tension are positive. Add gain = -1 if this column rises in bump."
        return _sensor({"name": name, "kind": _BEAM_SENSORS[quantity], "beams": beam}, channel, comment)
    node = next((row.values["id"] for row in vehicle.nodes if _mentions(name, row.values["id"])), None)
    if node and quantity in _NODE_SENSORS:
        axis = next((axis for axis in "xy" if axis in channel.words), "z")
        keys = {"name": name, "kind": _NODE_SENSORS[quantity], "nodes": node, "axis": axis}
        return _sensor(keys, channel, "Check the axis.")
    return None


def _sensor(keys: dict[str, Any], channel: _Channel, comment: str) -> Entry:
    return "[[experiment.sensor]]", {**keys, "column": channel.column, "offset": "fit"}, comment


def _mentions(column: str, name: Any) -> bool:
    pattern = rf"(?<![^\W_]){re.escape(str(name))}(?![^\W_])"
    return bool(name) and len(str(name)) > 1 and re.search(pattern, column, re.IGNORECASE) is not None


def _places(vehicle: Vehicle) -> dict[str, np.ndarray]:
    return {
        row.values["id"]: np.array([row.values[f"pos{axis}"] for axis in "XYZ"], float)
        for row in vehicle.nodes
    }


def _nearest(vehicle: Vehicle, dampers: Sequence[Dampers], node: str) -> int:
    places = _places(vehicle)

    def distance(index: int) -> float:
        ends = vehicle.beams[index].values
        return float(np.linalg.norm((places[ends["id1"]] + places[ends["id2"]]) / 2 - places[node]))

    return min((index for one in dampers for index in one.indices), key=distance)


def _parameters(vehicle: Vehicle, dampers: Sequence[Dampers], rig: str, from_game: bool) -> Iterator[Entry]:
    if rig == "coastdown" or (not dampers and vehicle.triangles):
        drag = {"name": "drag", "triangles": "*", "key": "dragCoef", "scale": True, "bounds": [0.1, 10]}
        if from_game:
            plate = dict.fromkeys(("name", "key"), "plate_coefficient")
            yield (
                "[[parameter]]",
                plate,
                "The log is the game's, so it tells what drag the game gives a dragCoef.",
            )
        else:
            yield "[[parameter]]", drag, "One factor on every triangle's present value."
        if rig == "coastdown":
            yield "[[parameter]]", {"name": "rolling_force", "key": "rolling_force"}, ""
        return
    drafts = list(_damper_keys(dampers, rig))
    sliders = sliders_for(vehicle, ((one.indices, keys["key"]) for one, keys, _ in drafts))
    for name in sliders:
        comment = f"Now {vehicle.variables[name].value:g}. A slider of the mod, fitted within its range."
        yield "[[parameter]]", {"name": name.removeprefix("$"), "variable": name}, comment
    for one, keys, comment in drafts:
        values = (vehicle.beams[index].values.get(keys["key"]) for index in one.indices)
        if all(variables_of(value).isdisjoint(sliders) for value in values):
            yield "[[parameter]]", keys, comment


def _damper_keys(dampers: Sequence[Dampers], rig: str) -> Iterator[tuple[Dampers, dict[str, Any], str]]:
    for number, one in enumerate(dampers[: 1 if rig == "dyno" else 4], 1):
        unique = sum(other.part == one.part for other in dampers) == 1
        prefix = one.part if unique else f"{one.part} {number}"
        has_split = np.isfinite(one.values["beamDampVelocitySplit"])
        for key in (SLOPES if has_split else SLOPES[::2]) if one.staged else SLOPES[:1]:
            present = one.values[key] or max(one.values[slope] for slope in SLOPES)
            keys = {
                "name": f"{prefix} {_SLOPE_NAMES[key] if one.staged else 'damping'}",
                "beams": one.selector,
                "key": key,
            }
            bounds = [float(f"{present * factor:.2g}") for factor in (0.1, 10)]
            yield (
                one,
                {**keys, "bounds": bounds},
                f"Now {one.values[key]:g} N·s/m on {len(one.indices)} beam(s).",
            )
        for key, side in zip(SPLITS, ("bump", "rebound"), strict=True) if rig == "dyno" and has_split else ():
            split = {
                "name": f"{prefix} {side} split",
                "beams": one.selector,
                "key": key,
                "bounds": [0.002, 1],
            }
            yield one, split, "The speed at which the slow slope gives way to the fast one."


def _unused(channels: Sequence[_Channel]) -> Iterator[str]:
    if channels:
        yield from ("", "# Columns not used yet:")
        yield from (f"#   {inline(channel.column)}" for channel in channels[:_MOST_UNUSED])
        first = next((one for one in channels if one.quantity), channels[0])
        kind = "load" if first.quantity == "force" else _NODE_SENSORS.get(first.quantity or "", "position")
        keys = {"name": first.name, "kind": kind, "nodes": "*", "axis": None if kind == "load" else "z"}
        yield "# To use one, add a table like this under its experiment:"
        yield from (f"# {line}" for line in _table(_sensor(keys, first, "")) if line)


def _table(entry: Entry) -> Iterator[str]:
    heading, keys, comment = entry
    yield ""
    if comment:
        yield f"# {comment}"
    yield heading
    yield from (f"{key} = {inline(value)}" for key, value in keys.items() if value is not None)
