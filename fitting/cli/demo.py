import tomllib
from pathlib import Path
from typing import Annotated

import typer

import jaxbeam
from jaxbeam.errors import InputError
from jaxbeam.suggestions import suggest

from .options import Device, Method, Out, Precision
from .running import open_with, run_study

DEFAULT_CASE = "damper-and-drag"


def demo(
    case: Annotated[str, typer.Argument(metavar="[CASE]", help="The case to run.")] = DEFAULT_CASE,
    list_cases: Annotated[bool, typer.Option("--list", help="Name the cases.")] = False,
    out: Out = None,
    method: Method = None,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Run one of the cases that come with jaxbeam."""
    from ..table import Table
    from .terminal import show, show_table

    cases = demo_cases()
    if list_cases:
        rows = [
            [name, _headline(folder) + " (default)" * (name == DEFAULT_CASE)]
            for name, folder in cases.items()
        ]
        show_table(Table(["Case", "Shows"], rows))
        return
    if case not in cases:
        raise InputError(f'There is no case "{case}".{suggest(case, cases)}')
    folder = cases[case]
    show(f"{_headline(folder)}\nStudy: {folder / 'study.toml'}")
    study = open_with(folder / "study.toml", precision, method)
    command = "optimize" if study.objectives else "fit" if study.parameters else "simulate"
    run_study(command, study, out, device, case, truth=_truth(folder / "truth.toml"))


def demo_cases() -> dict[str, Path]:
    """The wheel carries the cases inside the package; a checkout has them beside it."""
    package = Path(jaxbeam.__file__).parent
    root = package / "_datasets" if (package / "_datasets").is_dir() else package.parent / "datasets"
    folders = sorted(study.parent for study in root.glob("*/study.toml"))
    return {folder.name: folder for folder in folders if (folder / "README.md").is_file()}


def _headline(folder: Path) -> str:
    return (folder / "README.md").read_text(encoding="utf-8").partition("\n")[0].strip("# ")


def _truth(path: Path) -> dict[str, float]:
    table = tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    return {name: value for name, value in table.items() if isinstance(value, int | float)}
