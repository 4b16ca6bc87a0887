"""What the commands that run a study have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from jaxbeam.staging import Content

    from ..output.folder import OutputFolder
    from ..result import Result
    from ..study.schema import Study


def output_path(out: Path | None, name: str) -> Path:
    from ..output.folder import file_stems

    return out or Path("jaxbeam-out", file_stems([name])[name])


def open_with(study: Study | Path, precision: str | None = None, method: str | None = None) -> Study:
    """A checked study, with the command line's choices in place of its own."""
    from ..experiments.loading import open_study

    study = open_study(study)
    simulation = study.simulation.model_copy(update={"precision": precision} if precision else {})
    options = study.fit.model_copy(update={"method": method or study.fit.method})
    return study.model_copy(update={"simulation": simulation, "fit": options})


def run_fit(
    study: Study | Path,
    out: OutputFolder | Path | None,
    *,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    method: str | None = None,
    resume: bool = False,
    profile: bool = False,
    amend: Callable[[Result], Result] = lambda result: result,
    files: Mapping[str, Content] | None = None,
    truth: Mapping[str, float] | None = None,
) -> None:
    """Fits, writes the folder with any further `files`, prints the result and sets the exit status."""
    study = open_with(study, precision, method)

    from ..output.folder import OutputFolder
    from ..output.provenance import title_of
    from .backend import start_backend
    from .terminal import progress_bar

    folder = (
        out
        if isinstance(out, OutputFolder)
        else OutputFolder(output_path(out, name or title_of(study)), study)
    )
    start_backend(device, study)
    if files:
        folder.draft(files)

    from ..solvers.records import Options
    from ..workflows.fit import fit_study

    with progress_bar("Preparing") as advance:
        result = fit_study(study, Options(on_progress=advance), folder, resume=resume, profile=profile)
        result = folder.write(amend(result), files=files)
    finish(result, truth)


def run_simulation(
    study: Study | Path,
    out: Path | None,
    *,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    vtk: bool = False,
) -> None:
    study = open_with(study, precision)

    from ..output.provenance import title_of
    from .backend import start_backend
    from .terminal import progress_bar

    start_backend(device, study)

    from ..workflows.simulate import simulate

    with progress_bar("Simulating"):
        result = simulate(study, out=output_path(out, name or title_of(study)), vtk=vtk)
    finish(result)


def finish(result: Result, truth: Mapping[str, float] | None = None) -> None:
    """Prints a result. One that fell short ends the command with status 1."""
    from .summary import show_result
    from .terminal import show_error

    show_result(result, truth or {})
    if result.status not in ("converged", "simulated"):
        show_error(f"The run ended as {result.status.replace('_', ' ')}. These are the best values it found.")
        raise typer.Exit(1)
