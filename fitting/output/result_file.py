"""The stored forms of a result: result.json and each experiment's CSV."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..result import Estimate, Result, Run
from ..telemetry import write_csv

FORMAT = 1


def result_json(result: Result, files: Sequence[str] = ()) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    document = {
        "format": FORMAT,
        "status": result.status,
        "kind": result.kind,
        "parameters": _estimates(result.parameters),
        "derived": _estimates(result.derived),
        "experiments": {name: _run(run) for name, run in result.experiments.items()},
        "warnings": result.warnings,
        "notes": result.notes,
        "method": result.method,
        "correlation": result.correlation,
        "profiles": {name: asdict(profile) for name, profile in result.profiles.items()},
        "paste": result.paste,
        **result.extra,
        **result.provenance,
        "files": list(files),
    }
    return json.dumps(strict(document), indent=2, allow_nan=False) + "\n"


def write_run(run: Run, path: Path) -> None:
    """A CSV of time and every simulated sensor, with NaN where a sensor has no sample at that time."""
    time = np.unique(np.concatenate([trace.time for trace in run.traces.values()]))
    channels = {}
    for name, trace in run.traces.items():
        column = np.full(len(time), np.nan)
        column[np.searchsorted(time, trace.time)] = trace.after
        channels[name] = (trace.unit, column)
    write_csv(path, time, channels)


def _estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    always = ("value", "unit", "interval", "status")
    return {
        name: {
            key: value for key, value in asdict(estimate).items() if key in always or value not in (None, "")
        }
        for name, estimate in estimates.items()
    }


def _run(run: Run) -> dict[str, Any]:
    compared = {name: trace for name, trace in run.traces.items() if trace.rms is not None}
    windows = {name: one.rms_in_windows for name, one in compared.items() if one.rms_in_windows is not None}
    return {
        "role": run.role,
        "rms": run.rms,
        **({"rms_in_windows": windows} if windows else {}),
        "chi_square": run.chi_square,
        "explained": run.explained,
        "rms_before": {name: trace.rms_before for name, trace in compared.items()},
        "noise": {name: trace.noise for name, trace in compared.items()},
        "samples": {name: len(trace.time) for name, trace in compared.items()},
        "unknowns": _estimates(run.unknowns),
    }


def strict(value: Any) -> Any:
    """Plain lists, dicts and numbers, with None for a number that JSON has no spelling for."""
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
