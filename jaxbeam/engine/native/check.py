"""Has another process try native code before this one relies on it, so that even a crash is survived.

A pass is remembered for each combination of machine, libraries and engine.
"""

import hashlib
import logging
import os
import platform
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from threading import Lock, Thread

import jax
from platformdirs import user_cache_path

PASSED = "native loops work"
_PATIENCE = 120  # s
_TRIAL = ("-m", "jaxbeam.engine.native.trial")

_lock = Lock()
_faults: list[Future[str]] = []  # one at most; its text is empty after a pass


def _marker() -> Path:
    from .compiler import processor

    sources = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    versions = jax.__version__, metadata.version("jaxlib"), metadata.version("llvmlite"), sys.version
    facts = versions, platform.system(), platform.release(), sys.executable, processor(), sources
    return user_cache_path("jaxbeam") / f"native-{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}"


def _find_fault() -> str:
    marker = _marker()
    if marker.exists():
        return ""
    settings = {"JAX_PLATFORMS": "cpu", "JAX_COMPILATION_CACHE_DIR": "", "PYTHONSAFEPATH": "1"}
    environment = (
        os.environ
        | settings
        | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[3]), *filter(None, sys.path)])}
    )
    ended = subprocess.run(
        [sys.executable, *_TRIAL], env=environment, stdin=subprocess.DEVNULL, capture_output=True,
        text=True, errors="replace", timeout=_PATIENCE, check=False,
    )  # fmt: skip
    if ended.returncode or PASSED not in ended.stdout:
        said = ended.stderr.strip().splitlines()[-1:] if ended.returncode == 1 else []
        return said[0] if said else f"their trial ended with status {ended.returncode}"
    with suppress(OSError):  # a read-only home only costs time
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return ""


def _check(fault: Future[str]) -> None:
    try:
        fault.set_result(_find_fault())
    except Exception as error:  # any doubt at all rules native code out
        fault.set_result(str(error) or type(error).__name__)


def start() -> None:
    with _lock:
        if not _faults:
            _faults.append(Future())
            Thread(target=_check, args=(_faults[0],), daemon=True).start()


@cache
def passed() -> bool:
    """Waits for the check. A failure is logged, once."""
    start()
    if fault := _faults[0].result():
        logging.getLogger("jaxbeam").warning(
            "Native loops are off, so runs are slower: %s.", fault.rstrip(".")
        )
    return not fault


def failed() -> bool:
    return bool(_faults) and not passed()
