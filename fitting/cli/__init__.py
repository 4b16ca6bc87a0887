"""The `jaxbeam` command. Its modules import JAX and the file readers only when a command runs."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from jaxbeam.errors import InputError, SimulationError

from .apply import apply
from .car import car
from .demo import demo
from .files import init, inspect
from .interrupts import persistent_ctrl_c
from .lap import lap
from .logs import coastdown, dyno
from .options import EachFlagOnce
from .studies import fit, optimize, simulate

_INTERRUPTED = 130  # the status that typer gives to Ctrl-C
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Python's 700 suits no program that imports and traces this much

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (demo, dyno, apply, coastdown, car, lap, fit, optimize, simulate, inspect, init):
    app.command(cls=EachFlagOnce)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from ..output.provenance import version

        typer.echo(f"jaxbeam {version('jaxbeam')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fit JBeam models to measurements and optimize their designs. Start with: jaxbeam demo"""


def _collect_less() -> None:
    """Imports and traces make objects that last. Searching them for garbage takes a fifth of a small fit."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 when done, 1 when the run failed and 2 for bad input."""
    if arguments is None:  # the process is ours
        _collect_less()
    from .terminal import show_error, showing_messages

    try:
        with showing_messages(), persistent_ctrl_c():
            app(arguments, prog_name="jaxbeam")
    except (InputError, OSError) as error:
        show_error(str(error))
        sys.exit(2)
    except SimulationError as error:
        show_error(str(error))
        sys.exit(1)
    except SystemExit as stop:
        if stop.code != _INTERRUPTED:
            raise
        show_error("Stopped before there was a result to keep.")
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        show_error("Out of memory. Try a shorter window, fewer starts or --precision float32.")
        sys.exit(1)
