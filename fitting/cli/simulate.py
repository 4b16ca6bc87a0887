from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxbeam.errors import InputError

from .options import Common, Config, Device, Out, Precision
from .running import run_simulation

if TYPE_CHECKING:
    from ..study import Study

_DURATION = 2.0  # s


def simulate(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY.toml|MODEL", help="A study, or a .jbeam file, vehicle folder or mod zip."
        ),
    ],
    out: Out = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help=f"How long a model runs.  [default: {_DURATION:g}]"),
    ] = None,
    config: Config = None,
    common: Common = None,
    vtk: Annotated[bool, typer.Option("--vtk", help="Also write VTK files for ParaView.")] = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Run a study's experiments, or set a model on the ground."""
    if path.suffix.lower() != ".toml":
        study = _on_the_ground(path, config, common, _DURATION if duration is None else duration)
        run_simulation(study, out, name=path.resolve().stem, device=device, precision=precision, vtk=vtk)
    elif (duration, config, common) != (None, None, None):
        raise InputError("--duration, --config and --common go with a model. A study states its own.", path)
    else:
        run_simulation(path, out, device=device, precision=precision, vtk=vtk)


def _on_the_ground(model: Path, config: str | None, common: Path | None, duration: float) -> Study:
    from ..study import Experiment, ModelFile, Sensor, Study

    if not model.exists():
        raise InputError("There is no such study or model.", model)
    if not 0 < duration < math.inf:
        raise InputError(f"--duration must be above 0 seconds, not {duration:g}.")
    sensors = [
        Sensor(name="height", kind="position", nodes="*", axis="z"),
        Sensor(name="vertical speed", kind="velocity", nodes="*", axis="z"),
    ]
    experiment = Experiment(name="ground", duration=duration, settle=False, sensor=sensors)
    return Study(model=ModelFile(path=model, config=config, common=common), experiment=[experiment])
