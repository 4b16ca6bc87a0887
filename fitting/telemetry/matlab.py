"""MAT files: vectors and the columns of matrices are channels, scalars are constants."""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .refusals import check_channel_count, damaged
from .table import Channel, Table


def read_matlab(path: Path) -> Table:
    # -P keeps this folder's modules from hiding the standard library's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("matlab_process.py")), str(path)]
    reader = subprocess.run(command, capture_output=True, check=False)
    variables = "the reader crashed on it" if reader.returncode else pickle.loads(reader.stdout)
    if isinstance(variables, str):
        raise damaged(path, "a MAT file", variables)
    return table_of_variables(path, variables)


def table_of_variables(path: Path, variables: dict[str, Any]) -> Table:
    table = Table([])
    for name, value in variables.items():
        if not name.startswith("__"):
            _collect(path, table, name, value)
    if not table.channels:
        message = "no numeric arrays. Save tables and timeseries as plain vectors or structs, or as CSV"
        raise InputError(message, path)
    return table


def _collect(path: Path, table: Table, name: str, value: Any) -> None:
    if isinstance(value, dict):
        _collect_struct(path, table, name, value)
    elif isinstance(value, list) or np.asarray(value).dtype == object:
        for index, item in enumerate(value if isinstance(value, list | np.ndarray) else ()):
            _collect(path, table, f"{name}.{index + 1}", item)
    elif (array := np.asarray(value)).dtype.kind in "fiub" and array.size and array.ndim <= 2:
        if array.ndim == 0:
            table.constants[name] = float(array)
            return
        columns = np.atleast_2d(array if array.shape[0] < array.shape[-1] else array.T).astype(float)
        check_channel_count(path, len(table.channels) + len(columns))
        for index, column in enumerate(columns):
            table.channels.append(Channel(f"{name}.{index + 1}" if array.ndim == 2 else name, None, column))


def _collect_struct(path: Path, table: Table, name: str, fields: dict[str, Any]) -> None:
    """MoTeC and Simulink save each signal as a struct of its values, unit and time."""
    lowered = {key.lower(): value for key, value in fields.items()}
    unit = lowered.get("units", lowered.get("unit"))
    start, clock = len(table.channels), None
    for key, value in fields.items():
        before = len(table.channels)
        is_signal = key.lower() in ("value", "values", "data") and not isinstance(value, dict)
        _collect(path, table, name if is_signal else f"{name}.{key}", value)
        added = table.channels[before:]
        if key.lower() in ("time", "t") and len(added) == 1:
            clock = added[0]
        for channel in added if is_signal and isinstance(unit, str) else ():
            channel.unit = str(unit).strip() or None
    for channel in table.channels[start:]:
        if clock and not channel.clock and len(channel.values) == len(clock.values):
            channel.clock = clock
