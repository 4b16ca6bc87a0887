"""Simulated channels as a CSV file that a spreadsheet opens safely and that reads back in as data."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..frames import Frame
from .reading import read


def write_csv(path: str | Path, times: ArrayLike, channels: Mapping[str, tuple[str, ArrayLike]]) -> None:
    """Write `time [s]` and each `name [unit]` from `{name: (unit, values)}`, whole or not at all."""
    path = Path(path)
    header = ["time [s]", *(f"{_as_text(name)} [{unit or '-'}]" for name, (unit, _) in channels.items())]
    rows = np.column_stack([times, *(values for _, values in channels.values())])
    # Quoting keeps a name in one cell in the spreadsheets that split at semicolons.
    quoting: Literal[0, 1] = csv.QUOTE_ALL if ";" in "".join(header) else csv.QUOTE_MINIMAL
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n", quoting=quoting).writerow(header)
            np.savetxt(file, rows, fmt="%.12g", delimiter=",")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_copy(frame: Frame, path: Path) -> None:
    """Data in memory as a file that reads back the same: its own units, every digit, and no words."""
    table = read(frame).table
    channels = table.channels
    with path.open("w", encoding="utf-8", newline="") as file:
        if table.named:
            header = (_as_text(channel.label) for channel in channels)
            csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(header)
        np.savetxt(file, np.column_stack([channel.values for channel in channels]), fmt="%s", delimiter=",")


def _as_text(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula; the reader drops it."""
    name = " ".join(name.split())
    return f"'{name}" if re.match(r"'*[=+\-@]", name) else name
