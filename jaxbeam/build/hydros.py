"""The keys of hydros and torsion hydros, to the settings at each end of their input's range."""

from collections.abc import Sequence

import numpy as np

from ..jbeam.vehicle import Row
from ..physics.hydros import Actuation, HydroParams
from .columns import Reader, column

_EXTENTS = {"factor": "extentFactor", "inLimit": "inExtent", "outLimit": "outExtent"}


def _ends(reader: Reader, section: str, row: Row, neutral: float, length: float) -> tuple[float, float]:
    """A factor overrides the limits and `inputFactor`. That scales the range too, so only its sign acts."""
    factor, low, high = (
        reader.value(section, row, key)
        if (size := reader.value(section, row, extent)) is None
        else size / length
        for key, extent in _EXTENTS.items()
    )
    if factor is not None:
        return neutral - factor, neutral + factor
    direction = reader.value(section, row, "inputFactor")
    return (low, high) if direction > 0 else (high, low) if direction < 0 else (neutral, neutral)


def _actuation(
    reader: Reader, section: str, rows: Sequence[Row], ends: list[tuple[float, float]]
) -> Actuation:
    return reader.group(Actuation, section, rows, at_in=column(ends)[:, 0], at_out=column(ends)[:, 1])


def build_hydros(reader: Reader, rows: Sequence[Row]) -> HydroParams:
    first, second = reader.links(rows, "id1", "id2").T
    lengths = np.linalg.norm(reader.placed[first] - reader.placed[second], axis=1) + 1e-9
    ends = [_ends(reader, "beams", row, 1.0, float(size)) for row, size in zip(rows, lengths, strict=True)]
    return reader.group(HydroParams, "beams", rows, actuation=_actuation(reader, "beams", rows, ends))


def build_torsion_hydros(reader: Reader, rows: Sequence[Row]) -> Actuation | None:
    """For all the torsion bars. One that is not a hydro stays at 0 rad."""
    driven = [row.values.get("hydro") for row in rows]
    ends = [
        _ends(reader, "torsion_bars", row, 0.0, 1.0) if on else (0.0, 0.0)
        for row, on in zip(rows, driven, strict=True)
    ]
    return _actuation(reader, "torsion_bars", rows, ends) if any(driven) else None
