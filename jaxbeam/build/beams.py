"""Beam rows to the arrays of each beam feature."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, pi
from typing import Any

import numpy as np

from ..errors import InputError
from ..jbeam.values import applies, beam_type
from ..jbeam.vehicle import Row
from ..physics.beams import FAMILIES, BeamParams, BeamRows, ExpansionParams, PressuredParams
from ..physics.bounded import FRICTION_SPLIT
from ..physics.damage import YieldParams
from .bounds import build_bounded, disputed_onsets
from .columns import Reader, column, place
from .hydros import build_hydros
from .settings import Settings

_FAMILY = {
    "LBEAM": "lbeam",
    "BOUNDED": "bounded",
    "SUPPORT": "one_sided",
    "ANISOTROPIC": "one_sided",
    "HYDRO": "hydro",
    "PRESSURED": "pressured",
}
# Damping times step over reduced mass: above the first a damper overshoots without end, whatever its spring.
UNSTABLE_DAMPING, CAPPED_DAMPING = 2.0, 0.5
_SPLITS = {"beamDamp": "beamDampVelocitySplit", "beamDampRebound": "beamDampVelocitySplitRebound"}


def beam_name(row: Row) -> str:
    return str(row.values.get("name") or f"{row.values['id1']}-{row.values['id2']}")


def _family(reader: Reader, row: Row) -> str:
    family = _FAMILY.get(beam_type(row), "plain")
    if family == "lbeam" and row.values.get("id3") not in reader.index:
        family = "plain"
    return (
        "filtered"
        if family == "plain" and reader.used([reader.value("beams", row, "dampCutoffHz")])
        else family
    )


def _ratio_or_range(
    reader: Reader, rows: Sequence[Row], ratio: str, span: str, unused: float = 0
) -> tuple[Any, Any]:
    """Two columns, where a range in metres overrides the ratio."""
    ratios, spans = reader.read("beams", rows, ratio), reader.read("beams", rows, span)
    return (
        column([value if metres is None else unused for value, metres in zip(ratios, spans, strict=True)]),
        column([0.0 if metres is None else metres for metres in spans]),
    )


def _capped(reader: Reader, row: Row, step: float) -> Row:
    """Lowers a damper that would blow up on its own. Real mods hold a few, and the game survives them."""
    ends = [reader.index[row.values[key]] for key in ("id1", "id2")]
    per_mass = sum(1 / float(reader.mass[end]) for end in ends if not reader.fixed[end])
    angle = (
        2 * pi * step * reader.value("beams", row, "dampCutoffHz")
        if applies("beams", row, "dampCutoffHz")
        else 0
    )
    per_damping = step * per_mass * (float(angle / (2 + angle)) if 0 < angle < inf else 1)
    keys = [*_SPLITS, "beamDampFast", "beamDampReboundFast"] if beam_type(row) == "BOUNDED" else ["beamDamp"]
    changes = {}
    for key in keys:
        damping = reader.value("beams", row, key)
        if damping * per_damping > UNSTABLE_DAMPING and not reader.is_free(damping):
            changes[key] = CAPPED_DAMPING / per_damping
    if not changes:
        return row
    key = next(iter(changes))
    reader.warnings.append(
        f"{place(row)}beam {beam_name(row)}: {key} {reader.value('beams', row, key):g} is unstable between "
        f"nodes this light, so it is simulated as {changes[key]:.4g}. Lower it, or set dampCutoffHz."
    )
    for key in changes.keys() & _SPLITS if len(keys) > 1 else ():
        # A steep slow slope is dry friction: a wider split keeps its force.
        wider = reader.value("beams", row, key) / changes[key]
        changes |= {
            split: reader.value("beams", row, split) for split in _SPLITS.values() if split not in changes
        }
        changes[_SPLITS[key]] = reader.value("beams", row, _SPLITS[key]) * wider
    return replace(row, values={**row.values, **changes})


def _is_dry_friction(reader: Reader, row: Row) -> bool:
    return all(reader.value("beams", row, split) <= FRICTION_SPLIT for split in _SPLITS.values())


def _pressured(reader: Reader, rows: Sequence[Row]) -> PressuredParams:
    def ceiling(row: Row, key: str) -> float:
        given = row.values.get(key, row.values.get(f"{key}PSI", inf))
        return inf if given < 0 else reader.pressure("beams", row, key)

    return reader.group(
        PressuredParams,
        "beams",
        rows,
        pressure=column([reader.pressure("beams", row, "pressure") for row in rows]),
        burst_pressure=column([ceiling(row, "maxPressure") for row in rows]),
        pressure_limit=column([ceiling(row, "pressureLimit") for row in rows]),
    )


def _note_disputed_bounds(reader: Reader, rows: Sequence[Row]) -> None:
    if disputed := [(row, onsets) for row in rows if (onsets := disputed_onsets(reader, row))]:
        row, (documented, game) = disputed[0]
        more = f" and {len(disputed) - 1} more" if len(disputed) > 1 else ""
        reader.warnings.append(
            f"{place(row)}beam {beam_name(row)}{more}: the bounds count from the placed length, as "
            f"documented, which puts this one at a length of {documented:.3f} m. The game seems to count "
            f'from the precompressed length, which gives {game:.3f} m. For that, set rules = "game".'
        )


def _expansion(reader: Reader, rows: Sequence[Row]) -> ExpansionParams:
    def read(key: str) -> Any:
        """A SUPPORT beam has nothing in extension."""
        return column(
            [reader.value("beams", row, key) if applies("beams", row, key) else 0.0 for row in rows]
        )

    return ExpansionParams(read("springExpansion"), read("dampExpansion"), read("transitionZone"))


def build_beams(reader: Reader, settings: Settings, cap: bool) -> tuple[BeamRows, BeamParams, np.ndarray]:
    """The layout, the parameters, and the nodes of the beams' edges."""
    beams = reader.vehicle.beams
    for row in beams:
        for key in ("beamSpring", "beamDamp"):
            if abs(reader.value("beams", row, key)) == inf:
                raise InputError(
                    f"beam {beam_name(row)}: {key} is infinite. Give it a number.", row.file, row.line
                )
    families = [FAMILIES.index(_family(reader, row)) for row in beams]
    order = tuple(np.argsort(families, kind="stable").tolist())
    rows = [_capped(reader, beams[number], settings.step) if cap else beams[number] for number in order]
    counts = tuple(families.count(number) for number in range(len(FAMILIES)))
    widened = tuple(
        index
        for index, (row, number) in enumerate(zip(rows, order, strict=True))
        if row is not beams[number] and _is_dry_friction(reader, beams[number])
    )
    layout = BeamRows(counts, order, (), widened)
    of = {family: rows[layout.rows(family)] for family in FAMILIES}
    layout = replace(
        layout, hydro_channels=tuple(reader.channel(row.values.get("inputSource")) for row in of["hydro"])
    )
    if settings.rules == "documented":
        _note_disputed_bounds(reader, of["bounded"])

    ratio, span = _ratio_or_range(reader, rows, "beamPrecompression", "precompressionRange", unused=1.0)
    snap_ratio, snap_range = _ratio_or_range(reader, of["one_sided"], "beamLongBound", "beamLongExtent")
    durations, strength = (
        reader.read("beams", rows, "beamPrecompressionTime"),
        reader.read("beams", rows, "beamStrength"),
    )
    cutoff = reader.read("beams", rows[layout.rows("filtered", "lbeam")], "dampCutoffHz")
    snaps = reader.used(snap_ratio, off=inf)
    yields = reader.used(reader.read("beams", rows, "beamDeform"), off=inf)
    params = reader.group(
        BeamParams,
        "beams",
        rows,
        precompression=ratio,
        precompression_range=span,
        precompression_time=durations if reader.used(durations) else None,
        cutoff=cutoff if reader.used(cutoff) else None,
        strength=strength if snaps or of["pressured"] or reader.used(strength, off=inf) else None,
        snap_ratio=snap_ratio if snaps else None,
        snap_range=snap_range if snaps else None,
        yielding=reader.group(YieldParams, "beams", rows) if yields else None,
        bounded=build_bounded(reader, of["bounded"], settings.rules) if of["bounded"] else None,
        expansion=_expansion(reader, two_way) if (two_way := of["lbeam"] + of["one_sided"]) else None,
        hydro=build_hydros(reader, of["hydro"]) if of["hydro"] else None,
        pressured=_pressured(reader, of["pressured"]) if of["pressured"] else None,
    )
    arms = [reader.links(of["lbeam"], "id3", end) for end in ("id1", "id2")]
    return layout, params, np.concatenate([reader.links(rows, "id1", "id2"), *arms])
