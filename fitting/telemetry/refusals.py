"""One refusal for a file that is cut off or damaged, whichever reader finds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxbeam.errors import InputError

from .table import MAX_CHANNELS

_LONGEST_CAUSE = 120  # characters; a library may quote a whole block of the file


def damaged(path: Path, kind: str, cause: str) -> InputError:
    cause = "".join(filter(str.isprintable, cause[:_LONGEST_CAUSE]))
    return InputError(f"can't read this as {kind} ({cause}). Copy or save it again, or export CSV", path)


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Around the calls of a library, since none has a single type of error for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise damaged(path, kind, str(error) or type(error).__name__) from None


def check_channel_count(path: Path, count: int) -> None:
    if count > MAX_CHANNELS:
        raise InputError(f"over the limit of {MAX_CHANNELS} channels. Save only those needed", path)
