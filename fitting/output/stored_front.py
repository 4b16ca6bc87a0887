"""Reads back the front of an earlier run, so that writing another of its points takes no search."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import numpy as np

from ..study.schema import Study
from .folder import OutputFolder
from .ownership import RESULT


def study_hash(study: Study, inputs: Mapping[str, str]) -> str:
    """Of all that shapes the front. Empty if that includes Python functions, which can't be compared."""
    if any(table.function for table in (*study.objectives, *study.constraints)):
        return ""
    text = study.model_dump_json(exclude={"optimize"}) + "".join(sorted(inputs.values()))
    return hashlib.sha256(text.encode()).hexdigest()


def stored_front(folder: OutputFolder | None, identity: str, names: Sequence[str]) -> np.ndarray | None:
    """The points' values, (parameters, points), if the folder holds a finished front of this very study."""
    if folder is None or not identity:
        return None
    try:
        earlier = json.loads((folder.path / RESULT).read_bytes())
        if earlier["study_hash"] != identity or earlier["status"] != "converged" or not earlier["front"]:
            return None
        return np.array([[point["parameters"][name] for point in earlier["front"]] for name in names], float)
    except (OSError, ValueError, KeyError, TypeError):
        return None
