"""Makes sure that Ctrl-C is heard."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY = 0.02  # s


@contextmanager
def persistent_ctrl_c() -> Iterator[None]:
    """Sends an interrupt again if it lands in JAX's garbage-collection callback, where Python drops it."""
    previous = sys.unraisablehook

    def resend(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY, _thread.interrupt_main).start()
        else:
            previous(dropped)

    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = previous
