"""Changes several files of a folder as one step: all of them, or none."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from .errors import InputError

_PREFIX = ".writing-"
_JOURNAL = "moves"
_PATIENCE = 120.0  # s to wait for another run, far more than writing a result takes
_RETRY = 0.05  # s

Content = str | bytes | Callable[[Path], object]  # a function writes the file that it is given
Move = tuple[Path, Path]


class Staging:
    """A temporary folder inside `folder`, where files wait until all are ready."""

    def __init__(self, folder: Path, path: Path) -> None:
        self._folder, self._path, self._numbers = folder, path, count()

    def slot(self) -> Path:
        """An unused path. What is there at the end is deleted."""
        return self._path / str(next(self._numbers))

    def add(self, content: Content) -> Path:
        write_file(path := self.slot(), content)
        return path

    def commit(self, moves: Sequence[Move]) -> None:
        """Makes the moves in order, never onto a file. A journal lets them be undone, even after a crash."""
        refuse_held(source for source, _ in moves if source.parent != self._path)
        listed = [[os.path.relpath(path, self._folder) for path in move] for move in moves]
        self.add(json.dumps(listed)).replace(self._path / _JOURNAL)
        for source, target in moves:
            if os.path.lexists(target):
                raise InputError(
                    "Another file has this name, if only in other letter case. Nothing was changed.",
                    target,
                )
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
            except PermissionError as error:
                raise _held(target if source.parent == self._path else source, error) from None
        (self._path / _JOURNAL).unlink()
        for source, _ in moves:
            _prune(source, self._folder)


def write_file(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """Has the folder to itself until the end, and then undoes a commit that did not finish."""
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder):
        path = folder / Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder)).name
        try:
            yield Staging(folder, path)
        finally:
            with suppress(OSError):  # the journal stays, for the next run
                _clear(path)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Waits for any other writer. A temporary folder that is there after that is a dead run's."""
    deadline = time.monotonic() + _PATIENCE
    with ExitStack() as stack:
        while not _lock(folder, stack):
            if time.monotonic() > deadline:
                raise InputError("Another run is writing to this folder. Choose another one.", folder)
            time.sleep(_RETRY)
        for leftover in folder.glob(f"{_PREFIX}*"):
            if leftover.is_dir() and not leftover.is_symlink():
                _clear(leftover)
        yield


def refuse_held(paths: Iterable[Path]) -> None:
    """Windows won't rename a file that Excel has open, even to its own name. Elsewhere this does nothing."""
    for path in paths:
        try:
            path.replace(path)
        except PermissionError as error:
            raise _held(path, error) from None


def _held(path: Path, error: OSError) -> InputError:
    return InputError(
        f"This file can't be replaced ({error.strerror}), so nothing was changed. "
        "Close it in the program that has it open, such as Excel, and run again.",
        path,
    )


def _lock(folder: Path, stack: ExitStack) -> bool:
    """The system ends either kind of lock with its process, and neither leaves a file behind."""
    if sys.platform == "win32":
        create = partial(os.open, folder / ".jaxbeam-lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        try:
            try:
                handle = create()
            except PermissionError:  # for a moment while the last one is deleted, or else for good
                time.sleep(_RETRY)
                handle = create()
        except FileExistsError:
            return False
    else:
        import fcntl

        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(handle)
            return False
        except OSError:
            pass  # some cluster file systems have no locks
    stack.callback(os.close, handle)
    return True


def _clear(path: Path) -> None:
    """Deletes a temporary folder, after undoing the moves of its journal."""
    folder, journal = path.parent, path / _JOURNAL
    if journal.is_file():
        for names in reversed(json.loads(journal.read_bytes())):
            source, target = (folder / name for name in names)
            if not all(is_inside(name, folder) for name in names):
                continue
            if os.path.lexists(target) and not os.path.lexists(source):
                source.parent.mkdir(parents=True, exist_ok=True)
                target.replace(source)
            _prune(target, folder)
        journal.unlink()
    shutil.rmtree(path, ignore_errors=True)


def is_inside(name: str, folder: Path) -> bool:
    """Whether a stored name is a place in the folder, with no link or `..` leading out."""
    relative = Path(name)
    plain = not relative.anchor and ".." not in relative.parts and "\0" not in name
    return plain and (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _prune(gone: Path, folder: Path) -> None:
    """Removes the folders that a file left empty."""
    with suppress(OSError):
        for parent in gone.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
