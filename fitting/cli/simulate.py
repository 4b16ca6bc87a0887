from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxbeam.errors import InputError

from .options import Common, Config, Device, Out, Precision
from .running import run_simulation

if TYPE_CHECKING:
    from ..study.schema import Study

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
        run_simulation(study, out, device=device, precision=precision, vtk=vtk)
    elif (duration, config, common) != (None, None, None):
        raise InputError("--duration, --config and --common go with a model. A study states its own.", path)
    else:
        run_simulation(path, out, device=device, precision=precision, vtk=vtk)


def _on_the_ground(model: Path, config: str | None, common: Path | None, duration: float) -> Study:
    """Lets the model down onto its lowest node. One with fixed nodes hangs from them where it is."""
    from jaxbeam.jbeam.loading import load_vehicle

    from ..study.schema import Experiment, Initial, ModelFile, Sensor, Study

    if not model.exists():
        raise InputError("There is no such study or model.", model)
    if not 0 < duration < math.inf:
        raise InputError(f"--duration must be above 0 seconds, not {duration:g}.")
    sensors = [
        Sensor(name="height", kind="position", nodes="*", axis="z"),
        Sensor(name="vertical speed", kind="velocity", nodes="*", axis="z"),
    ]
    nodes = [node.values for node in load_vehicle(model, config, common).nodes]
    lowest = float(min((node["posZ"] for node in nodes), default=0.0))
    anchored = any(node.get("fixed") for node in nodes)
    experiment = Experiment(
        name=model.resolve().stem,
        duration=duration,
        settle=False,
        ground=not anchored or lowest >= 0,
        initial=[] if anchored else [Initial(axis="z", position=-lowest)],
        sensor=sensors,
    )
    return Study(model=ModelFile(path=model, config=config, common=common), experiment=[experiment])
