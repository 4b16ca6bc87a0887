"""Fits each setting of a damper on its own, and gathers the fits into one result and one folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from jaxbeam.staging import Content

from ...messages import Messages, logger
from ...output.folder import OutputFolder, file_stems
from ...output.ownership import STUDY
from ...output.provenance import input_hashes, input_paths
from ...result import Result
from ...result.settings import SettingsResult
from ...study.schema import Study
from .logs import DynoRun

# From a setting's run and its folder: its result, and the files for that folder.
FitOne = Callable[[DynoRun, Path | None], tuple[Result, dict[str, Content]]]
_WORST_FIRST = ("interrupted", "not_converged", "converged")


def fit_settings(
    runs: Sequence[DynoRun],
    fit_one: FitOne,
    given: Study,
    command: str,
    out: str | Path | None,
    messages: Messages,
) -> SettingsResult:
    """`given` names the user's own files. `command` tells this run from others on the same files."""
    places = {
        name: f"settings/{stem}" for name, stem in file_stems(run.experiment.name for run in runs).items()
    }
    folder = None
    if out is not None:
        whole = given.model_copy(update={"experiments": [run.experiment for run in runs]})
        further = [f"{place}/{STUDY}" for place in places.values()]
        folder = OutputFolder(out, whole, command, further=further, given=input_paths(given))
    fits: dict[str, Result] = {}
    files: dict[str, Content] = {}
    for run, (name, place) in zip(runs, places.items(), strict=True):
        try:
            with _unlogged():
                fit, own = fit_one(run, None if out is None else Path(out, place))
        except KeyboardInterrupt:
            if not fits:
                raise
            break
        if fit.model is not None:
            own |= {f"model/{file}": fit.model.read(file) for file in fit.model.names}
        files |= {f"{place}/{file}": content for file, content in own.items()}
        speeds = {"bump": max(0.0, -run.rate.min()), "rebound": max(0.0, run.rate.max())}
        fits[name] = replace(fit, extra={**fit.extra, "top_speed": speeds})
        if fit.status == "interrupted":
            break
    result = _gathered(fits, [name for name in places if name not in fits], messages)
    inputs = input_hashes(given) | result.inputs
    title = f"{len(places)} setting{'s' * (len(places) > 1)}"
    result = replace(result, title=title, provenance={**result.provenance, "inputs": inputs})
    return result if folder is None else folder.write(result, files=files)  # type: ignore[return-value]


@contextmanager
def _unlogged() -> Iterator[None]:
    """A fit's own warnings don't say which setting they are about."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _gathered(fits: dict[str, Result], unreached: list[str], messages: Messages) -> SettingsResult:
    warned: dict[str, list[str]] = {}
    for name, fit in fits.items():
        for text in fit.warnings:
            warned.setdefault(text.removesuffix(" --resume continues it."), []).append(name)
    of_files = list(messages.warnings)
    messages.warn(
        *(f"Setting{'s' * (len(names) > 1)} {', '.join(names)}: {text}" for text, names in warned.items())
    )
    if unreached:
        messages.warn(f"The run was stopped before these settings: {', '.join(unreached)}.")
    last = list(fits.values())[-1]
    inputs = {name: digest for fit in fits.values() for name, digest in fit.inputs.items()}
    statuses = [fit.status for fit in fits.values()]
    return SettingsResult(
        "interrupted" if unreached else min(statuses, key=_WORST_FIRST.index),
        experiments={name: run for fit in fits.values() for name, run in fit.experiments.items()},
        warnings=messages.warnings,
        notes=messages.notes,
        method=last.method,
        # A name may hold a line break, which would end the comment.
        paste="\n".join(
            f"// Setting {' '.join(name.split())}\n{fit.paste}" for name, fit in fits.items() if fit.paste
        ),
        provenance={**last.provenance, "inputs": inputs},
        settings={name: replace(fit, warnings=[*of_files, *fit.warnings]) for name, fit in fits.items()},
    )
