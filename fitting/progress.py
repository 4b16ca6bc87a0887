"""Says now and then how far a long run has come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .messages import logger

INTERVAL = 5.0  # s between lines, and before the first

# A search runs the model many times and reports its iterations, so there a single run stays silent.
single_runs_report: ContextVar[bool] = ContextVar("single_runs_report", default=False)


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
