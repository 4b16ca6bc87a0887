"""Runs `jaxbeam` in this process."""

from fitting.cli import main


def command(capsys, *arguments):
    """The exit status, stdout and stderr of the command line."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code, *capsys.readouterr()
    return 0, *capsys.readouterr()
