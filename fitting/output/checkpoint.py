"""What a later run takes up from the folder: a stopped search's progress, or a finished front."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxbeam.errors import InputError

from ..devices import is_writer
from ..messages import Messages, logger
from ..result import RESULT
from ..solvers.records import Progress
from ..study.identity import unused_later_keys
from ..study.schema import Study
from .folder import OutputFolder
from .ownership import CHECKPOINT

FORMAT = 1
_INTERVAL = 2.0  # s between saves


class Checkpoint:
    """`names` and the hashes of the model and data say which fit a saved state belongs to."""

    def __init__(self, folder: OutputFolder | None, names: Sequence[str], hashes: Mapping[str, str]) -> None:
        self._folder = folder
        inputs = sorted(digest for name, digest in hashes.items() if not name.endswith(".toml"))
        self._identity = {"format": FORMAT, "unknowns": list(names), "inputs": inputs}
        if folder is not None:
            folder.fit = self._identity
        self._unsaved: dict[str, Any] | None = None
        self._due = 0.0
        self._warned = False

    def load(self, messages: Messages) -> dict[str, Any] | None:
        if self._folder is None:
            raise InputError("Resuming needs the output folder of the stopped fit: give out.")
        path = self._folder.path / CHECKPOINT
        if not path.is_file():
            messages.warn(
                f"There is no stopped fit in {self._folder.path}, so this one starts from the beginning."
            )
            return None
        try:
            saved = json.loads(path.read_bytes())
            state, identity = saved["state"], {key: saved[key] for key in self._identity}
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError("This checkpoint is damaged. Run without --resume.", path) from None
        if identity != self._identity:
            raise InputError("The parameters, model or data have changed since. Run without --resume.", path)
        messages.note("Resumed from a checkpoint.")
        return dict(state)

    def update(self, state: dict[str, Any]) -> None:
        self._unsaved = state
        if time.monotonic() >= self._due:
            self.flush()

    def advance(self, listener: Callable[[Progress], None] | None, progress: Progress) -> None:
        self.update(progress.checkpoint)
        if listener is not None:
            listener(progress)

    def flush(self) -> None:
        if self._folder is not None and self._unsaved is not None and is_writer():
            try:
                self._folder.save_checkpoint(self._unsaved)
            except InputError as error:
                if not self._warned:
                    logger.warning("The fit goes on, but its checkpoint can't be saved. %s", error)
                self._warned = True
        self._unsaved, self._due = None, time.monotonic() + _INTERVAL


def study_hash(study: Study, inputs: Mapping[str, str]) -> str:
    """Of all that shapes the front. Empty if that includes Python functions, which can't be compared."""
    if any(table.function for table in (*study.objectives, *study.constraints)):
        return ""
    left_out = {**unused_later_keys(study), "optimize": True}
    text = study.model_dump_json(exclude=left_out) + "".join(sorted(inputs.values()))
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
