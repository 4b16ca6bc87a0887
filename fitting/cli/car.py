"""The command that writes a car from a set-up sheet."""

from pathlib import Path
from typing import Annotated, Any

import typer

Pair = tuple[float, float]


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, show_default=False)


def car(
    mass: Annotated[float, _option("KG", "The whole car, as it runs.")],
    front: Annotated[float, _option("SHARE", "The front axle's share of the weight, such as 0.45.")],
    wheelbase: Annotated[float, _option("M", "From axle to axle.")],
    track: Annotated[float, _option("M", "The mean of front and rear.")],
    cg_height: Annotated[float, _option("M", "The whole car's, above the ground.")],
    spring: Annotated[Pair, _option("F R", "N/m at the spring, front and rear.")],
    motion_ratio: Annotated[
        Pair | None, _option("F R", "Damper and spring travel over wheel travel.  [default: 1 1]")
    ] = None,
    anti_roll: Annotated[Pair | None, _option("F R", "N/m at the wheel, in roll.  [default: 0 0]")] = None,
    unsprung: Annotated[float | None, _option("KG", "At one corner.  [default: from the mass]")] = None,
    tyre: Annotated[float | None, _option("N/M", "A tyre's rate.  [default: from the mass]")] = None,
    inertia: Annotated[
        Pair | None, _option("ROLL PITCH", "Of the sprung mass, kg·m².  [default: from its size]")
    ] = None,
    downforce: Annotated[Pair | None, _option("F R", "CzA in m² on each axle.  [default: 0.1 0.1]")] = None,
    drag_area: Annotated[float | None, _option("M2", "CdA in m².  [default: 0]")] = None,
    out: Annotated[Path, _option("DIR", "The car's folder, and its name.  [default: car]")] = Path("car"),
) -> None:
    """Write a JBeam car from a set-up sheet."""
    given = dict(locals())

    import numpy as np

    from ..result import MOD
    from ..study.schema import Study
    from ..workflows.car import command
    from ..workflows.car.sheet import flag
    from ..workflows.inspect import corner_facts
    from .backend import start_backend
    from .model_facts import body_lines, corner_table, show_overview
    from .terminal import show, show_table

    start_backend("cpu", Study())  # one car settles sooner than a GPU starts
    made = command.car(**given)
    for name in (name for name, value in given.items() if value is None):
        numbers = " ".join(f"{number:.10g}" for number in np.ravel(getattr(made.sheet, name)))
        show(f"Assumed: {flag(name)} {numbers}", "dim")
    show("The dampers are a guess. Fit them with jaxbeam lap, or put yours in with jaxbeam apply.", "dim")
    show()
    show_overview(body_lines(vars(made.suspension.body)))
    show()
    show_table(corner_table(corner_facts(made.suspension)))
    show()
    show(f"For the game's mods folder: {out / MOD}")
    show(f"Model: {out}", "bold")
