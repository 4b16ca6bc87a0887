"""What the commands that run a study have in common."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib import import_module
from inspect import unwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from ..study.schema import Study


def open_with(study: Study | Path, precision: str | None = None, method: str | None = None) -> Study:
    """A checked study, with the command line's choices in place of its own."""
    from ..experiments.loading import open_study

    study = open_study(study)
    simulation = study.simulation.model_copy(update={"precision": precision} if precision else {})
    options = study.fit.model_copy(update={"method": method or study.fit.method})
    return study.model_copy(update={"simulation": simulation, "fit": options})


def run_study(
    command: str, study: Study, out: Path | None, device: str | None, name: str = "", **options: Any
) -> None:
    from ..output.provenance import title_of

    _run(command, [study], study, device, out, name or title_of(study), **options)


def run_on_logs(
    command: str, files: list[Path], out: Path | None, device: str | None, **options: Any
) -> None:
    """The command's options are its function's keywords."""
    # These fits multiply matrices of few columns, between which further threads only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..study.schema import Simulation, Study

    study = Study(simulation=Simulation(precision=options["precision"])) if options["precision"] else Study()
    options |= options.pop("sources", {})
    given = {name: value for name, value in options.items() if value is not None}
    subjects = [given.pop("model"), files] if command == "lap" else [files]
    _run(command, subjects, study, device, out, files[0].stem.strip() or "run", **given)


def _run(
    command: str,
    subjects: list[Any],
    study: Study,
    device: str | None,
    out: Path | None,
    name: str,
    truth: Mapping[str, float] | None = None,
    **options: Any,
) -> None:
    """Calls the public function of that name and prints its result. One that fell short exits with 1."""
    from ..output.folder import file_stems
    from .backend import start_backend
    from .summary import show_result
    from .terminal import progress_bar, show_error

    options["out"] = out or Path("jaxbeam-out", file_stems([name])[name])
    start_backend(device, study)
    workflow = unwrap(getattr(import_module("..", __package__), command))  # its errors name flags
    label = "Simulating" if command == "simulate" else "Preparing"
    with progress_bar(label, "objective" if command == "optimize" else "error") as advance:
        result = workflow(*subjects, **options, **({} if command == "simulate" else {"on_progress": advance}))
    show_result(result, truth or {})
    if result.status not in ("converged", "simulated"):
        show_error(f"The run ended as {result.status.replace('_', ' ')}. These are the best values it found.")
        raise typer.Exit(1)
