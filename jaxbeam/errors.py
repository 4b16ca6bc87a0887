"""The two ways a run can go wrong, which the command line maps to exit statuses 2 and 1."""

from pathlib import Path


class InputError(ValueError):
    """A file or argument that can't be used. The message names the cause and a fix."""

    def __init__(
        self,
        message: str,
        file: str | Path | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        self.message, self.file, self.line, self.column = message, file, line, column
        place = ":".join(str(part) for part in (file, line, column) if part is not None)
        super().__init__(f"{place}: {message}" if place else message)


class SimulationError(RuntimeError):
    """Valid input that gave no usable result, such as a run that diverged."""
