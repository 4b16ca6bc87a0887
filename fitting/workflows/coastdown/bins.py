"""Sheets of times in speed bins, as the experiments of a study.

As the standard tests do, it fits the force in each bin and not the time. Opposite runs then cancel a slope.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxbeam.errors import InputError

from ...frames import Frame
from ...messages import Messages
from ...output.folder import file_stems
from ...study.schema import Experiment, Input, Sensor
from ...telemetry.grid import read_cells
from ...telemetry.speed_bins import Bins, BinSheet, read_bin_sheet
from ..generated_study import GeneratedStudy
from ..logs import Logs
from .conditions import Conditions, each_file
from .linear import Regression, Rows, bin_rows

_SPEED, _ACCELERATION = "speed [m/s]", "acceleration [m/s^2]"
_DEGREES = re.compile(r"\d+([.,]\d+)?")
_LEAST_NOISE = 1e-4  # of the slowing; finer than any sheet is timed
_DISAGREEING = 0.1  # of the slowing; the runs of a standard test agree to 3%


@dataclass(frozen=True)
class BinRuns:
    """A sheet's runs in one direction."""

    experiment: Experiment
    source: Path | Frame
    bins: Bins
    seconds: np.ndarray  # (runs, bins), NaN where left out

    def rows(self, mass: float) -> Iterator[Rows]:
        for times in self.seconds:
            if (kept := np.isfinite(times)).any():
                yield bin_rows(self.experiment, self.bins.middles[kept], self.bins.width / times[kept], mass)

    def table(self) -> str:
        """One row for each bin of each run."""
        speeds, width = self.bins.middles, self.bins.width
        lines = [
            f"{speeds[at]:.10g},{-width / time:.10g},{run + 1},{time:.10g}\n"
            for (run, at), time in np.ndenumerate(self.seconds)
            if np.isfinite(time)
        ]
        return "".join([f"{_SPEED},{_ACCELERATION},run,seconds in bin\n", *lines])


def read_bins(
    logs: Logs, spellings: Sequence[str], conditions: Conditions, messages: Messages
) -> list[BinRuns]:
    sources = logs.sources
    found: list[BinRuns] = []
    every_bins = [Bins.parse(text) for text in each_file("--bins", spellings, len(sources))]
    sheets = [
        read_bin_sheet(data.path if isinstance(data, Frame) else data, read_cells(data, logs.sheet), bins)
        for data, bins in zip(sources, every_bins, strict=True)
    ]
    reversals = (
        _reversals(sheets) if conditions.two_way else [np.zeros(len(one.seconds), bool) for one in sheets]
    )
    for index, keys in enumerate(conditions.for_each(len(sources))):
        data, bins, sheet, reverse = sources[index], every_bins[index], sheets[index], reversals[index]
        messages.note(*sheet.notes)
        messages.warn(*sheet.warnings)
        if not conditions.two_way and len(set(sheet.directions)) == 2:
            messages.note("The runs go both ways, so --two-way can fit the slope and the wind.")
        for way in dict.fromkeys(reverse.tolist()):
            if np.isfinite(seconds := sheet.seconds[reverse == way]).sum() < 2:
                continue
            stem = (data.stem.strip() if isinstance(data, Path) else "") or "run"
            name = stem if len(set(reverse)) == 1 else f"{stem}-{'back' if way else 'out'}"
            taken = {one.experiment.name for one in found}
            name = f"{name}-{index + 1}" if name in taken else name
            role = "fit" if index < len(logs.files) else "validate"
            run = Experiment.model_validate({"name": name, "rig": "coastdown", "role": role, **keys})
            found.append(BinRuns(conditions.directed(run, way, bool(reverse[0])), data, bins, seconds))
    return found


def _reversals(sheets: Sequence[BinSheet]) -> list[np.ndarray]:
    """Which runs go the other way: by two labels or by compass headings, and else by turns."""
    labels = list(dict.fromkeys(label for sheet in sheets for label in sheet.directions))
    if len(labels) == 2 and all(sheet.directions for sheet in sheets):
        return [np.array(sheet.directions) == labels[1] for sheet in sheets]
    if len(labels) > 2 and all(sheet.directions for sheet in sheets) and all(map(_DEGREES.fullmatch, labels)):
        angles = [np.radians([float(one.replace(",", ".")) for one in sheet.directions]) for sheet in sheets]
        return [np.cos(one - angles[0][0]) < 0 for one in angles]
    if all(len(sheet.seconds) == 1 for sheet in sheets):
        return [np.array([index % 2 == 1]) for index in range(len(sheets))]
    return [np.arange(len(sheet.seconds)) % 2 == 1 for sheet in sheets]


def bin_noise(rows: Sequence[Rows], unknowns: Sequence[str], kinds: int, messages: Messages) -> float:
    """In m/s^2. `kinds` counts the experiments that the runs belong to."""
    regression = Regression(rows, unknowns)
    if not np.isfinite(noise := regression.equivalent_noise(kinds)):
        raise InputError(f"These times are too few to fit {', '.join(unknowns)}. Add runs or bins.")
    if regression.values["drag_area"] <= 0 and "f1" not in unknowns:
        raise InputError(
            "These times show no drag: the faster bins are not the shorter. "
            "Check that each --bins is given in the order of the files."
        )
    if regression.misfit > _DISAGREEING:
        messages.warn(
            f"The times are {regression.misfit:.0%} off any one road load. Check that each file has its own "
            "--bins, and that --two-way is given for runs in both directions."
        )
    if not regression.has_repeats(kinds):
        messages.warn(
            "Too few runs repeat each other to show how they vary, so the intervals may be too narrow."
        )
    return float(f"{max(noise, _LEAST_NOISE * max(np.abs(one.response).max() for one in rows)):.3g}")


def as_tables(found: Sequence[BinRuns], noise: float, generated: GeneratedStudy) -> list[Experiment]:
    """Each with a table that goes into the output folder, in place of its sheet."""
    stems = file_stems(one.experiment.name for one in found)
    keys = {
        "table": True,
        "inputs": [Input(kind="velocity", column=_SPEED)],
        "sensors": [Sensor(name="acceleration", kind="acceleration", column=_ACCELERATION, noise=noise)],
    }
    experiments = []
    for one in found:
        data = generated.save(f"data/{stems[one.experiment.name]}-bins.csv", one.table())
        experiments.append(
            one.experiment.model_copy(update={"data": data, "bin_width": one.bins.width, **keys})
        )
    return experiments
