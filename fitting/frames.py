"""Data given in memory, in place of a file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from jaxbeam.errors import InputError


@dataclass(frozen=True)
class Frame:
    """A copy of the user's table, so that a later change to theirs changes no study."""

    path: Path  # stands for it in messages and in a result's `inputs`
    sha256: str
    table: Any = field(compare=False, repr=False)  # a DataFrame, with any meaningful index as a column


def as_source(data: Any, name: str) -> Path | Frame:
    """A path, or a DataFrame or dict of arrays that messages will call `name`."""
    if isinstance(data, str | PathLike):
        return Path(data)
    path = Path(f"<{name.replace('/', ' ')}>")
    if isinstance(data, Frame):
        return replace(data, path=path)
    import pandas as pd

    if not isinstance(data, pd.DataFrame | Mapping):
        raise InputError(f"give a path, a DataFrame or a dict of arrays, not {type(data).__name__}", path)
    try:
        table = pd.DataFrame({key: _column(data[key]) for key in data} if isinstance(data, Mapping) else data)
    except (ValueError, TypeError) as error:
        raise InputError(f"each column must be one array, all of one length: {error}", path) from None
    if table.index.names != [None] or table.index.dtype.kind not in "iu":  # else it only counts the rows
        table = table.reset_index(allow_duplicates=True)
    table = table.copy()
    digest = hashlib.sha256(repr([(str(name), kind.kind) for name, kind in table.dtypes.items()]).encode())
    for _, column in table.items():
        digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return Frame(path, digest.hexdigest(), table)


def _column(values: Any) -> Any:
    if hasattr(values, "to") and (hasattr(values, "units") or hasattr(values, "unit")):  # Pint, Astropy
        raise ValueError('a quantity would lose its unit. Give plain numbers under a name like "Force [kN]"')
    return values.__array__() if hasattr(values, "devices") else values  # pandas doesn't know JAX's arrays
