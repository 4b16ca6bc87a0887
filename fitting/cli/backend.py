"""The process-wide JAX settings, which only the command line makes."""

import logging
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ..messages import logger
from ..study.schema import Study

_CACHE_BYTES = 1_000_000_000
# JAX's programs, the engine's object code (whole, or cut off while being written) and its passed checks.
_CACHED = ("*-cache", "jaxbeam_*", "native-*")
_WORTH_CACHING = 0.02  # s of compiling
_UNREADABLE = r"Error reading persistent compilation cache entry for '([\w.-]+)'"


def start_cache() -> None:
    """Keeps compiled programs for the next run."""
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # a read-only home only costs time
            folder = user_cache_path("jaxbeam", ensure_exists=True)
            _trim(folder)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_CACHING)
    if cache := jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        _clear_when_damaged(Path(cache))


def start_backend(device: str | None, study: Study) -> None:
    """Chooses the devices, turns on the compilation cache and says where the run is."""
    from .. import devices
    from ..experiments.trials import with_precision
    from .terminal import stdout

    devices.prepare(device)
    start_cache()
    stdout.quiet = not devices.is_writer()
    if stdout.quiet:
        logger.setLevel(logging.ERROR)
    logger.info("Running on %s in %s", devices.describe(), with_precision(study).simulation.precision)


def _clear_when_damaged(folder: Path) -> None:
    """JAX warns of an entry that it can't read, and never replaces it. Deleted, it is written afresh."""
    show = warnings.showwarning

    def clear_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (found := re.match(_UNREADABLE, str(message))):
            return show(message, *details, **more)
        for entry in folder.glob(f"{found[1]}-*-cache"):  # the warning names only the function
            with suppress(OSError):
                entry.unlink()

    warnings.filterwarnings("always", _UNREADABLE)
    warnings.showwarning = clear_or_show  # type: ignore[assignment]


def _trim(folder: Path) -> None:
    """Drops the oldest compiled programs. Each holds its run's data, so the cache would grow without end.

    JAX's own limit needs filelock, and fails on every entry that was written without that limit.
    """
    files = {file for pattern in _CACHED for file in folder.glob(pattern)}
    entries = sorted(((file.stat(), file) for file in files), key=lambda entry: -entry[0].st_mtime)
    total = 0
    for status, file in entries:
        total += status.st_size
        if total > _CACHE_BYTES:
            file.unlink()
