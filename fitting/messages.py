"""What a run has to tell the user: notes, warnings, which are logged as they arise, and its progress."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

logger = logging.getLogger("fitting")
INTERVAL = 5.0  # s between lines, and before the first

# A search runs the model many times and reports its iterations, so there a single run stays silent.
single_runs_report: ContextVar[bool] = ContextVar("single_runs_report", default=False)


@dataclass
class Messages:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # choices made for the user

    def warn(self, *texts: str) -> None:
        for text in texts:
            if text not in self.warnings:
                self.warnings.append(text)
                logger.warning("%s", text)

    def warn_first(self, *texts: str) -> None:
        """For a cause that explains the other warnings."""
        self.warn(*texts)
        self.warnings.sort(key=lambda text: text not in texts)

    def note(self, *texts: str) -> None:
        self.notes.extend(text for text in dict.fromkeys(texts) if text not in self.notes)


class Unheard(Messages):
    """Keeps warnings without logging them, for work that the user may never see."""

    def warn(self, *texts: str) -> None:
        self.warnings.extend(text for text in dict.fromkeys(texts) if text not in self.warnings)


@contextmanager
def reporting_single_runs() -> Iterator[None]:
    token = single_runs_report.set(True)
    try:
        yield
    finally:
        single_runs_report.reset(token)


class Ticker:
    """Is called with the simulated seconds so far, as often as is handy."""

    def __init__(self, label: str, duration: float) -> None:
        self._label, self._duration, self._due = label, duration, time.monotonic() + INTERVAL

    def __call__(self, seconds: float) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + INTERVAL
            logger.info("%s: %.6g of %g s", self._label, min(float(seconds), self._duration), self._duration)
