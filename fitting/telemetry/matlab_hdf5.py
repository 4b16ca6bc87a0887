"""Version 7.3 MAT files, which are HDF5, through the optional h5py."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from .matlab import table_of_variables
from .refusals import damaged, refusing_damage
from .table import MAX_FILE_BYTES, Table

_KIND = "a version 7.3 MAT file"
_BEST_COMPRESSION = 1100  # deflate reaches 1,032 to 1
_NUMERIC = ("double", "single", "logical", "int", "uint")


def read_matlab_hdf5(path: Path) -> Table:
    import h5py

    seen = set()
    stored = unpacked = 0

    def value_of(node: Any) -> Any:
        """As SciPy gives it for an older file. None for what holds no plain numbers, such as an object."""
        nonlocal stored, unpacked
        if node in seen or "MATLAB_sparse" in node.attrs or node.attrs.get("MATLAB_empty"):
            return None
        seen.add(node)
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()
        if isinstance(node, h5py.Group):
            # Any other kind of link, like external or virtual storage, could lead to another file.
            names = [name for name in node if isinstance(node.get(name, getlink=True), h5py.HardLink)]
            fields = [name for name in names if not name.startswith("#")] if kind in ("", "struct") else []
            return {name: value_of(node[name]) for name in fields}
        if node.external or node.is_virtual:
            return None
        stored, unpacked = stored + node.nbytes, unpacked + 8 * node.size
        if stored > _BEST_COMPRESSION * path.stat().st_size:
            raise damaged(path, _KIND, "its arrays are larger than the file can hold")
        if unpacked > MAX_FILE_BYTES:
            message = f"unpacked, this is over the limit of {MAX_FILE_BYTES >> 30} GiB. Save fewer variables"
            raise InputError(message, path)
        if h5py.check_ref_dtype(node.dtype):  # a cell array, or a field of a struct array
            return [value_of(node.file[reference]) for reference in node[()].ravel()]
        if kind == "char":
            return node[()].astype("<u2").tobytes().decode("utf-16-le", errors="replace")
        return np.squeeze(node[()].T) if not kind or kind.startswith(_NUMERIC) else None

    with refusing_damage(path, _KIND), path.open("rb") as file, h5py.File(file, "r") as root:
        return table_of_variables(path, value_of(root))
