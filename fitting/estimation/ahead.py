"""Compiles the checks that follow a fit on a spare core, while the fit's own program compiles and runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any

import jax

from ..experiments.trials import Trial
from .causes.step_error import compile_finer_run

# JAX's notice that a program goes to the compiler. Tracing holds Python's lock, so starting sooner than that
# would only delay the fit.
_LOWERED = "/jax/core/compile/jaxpr_to_mlir_module_duration"


@contextmanager
def compiling_ahead(trials: Sequence[Trial], start: Mapping[str, float]) -> Iterator[None]:
    """It only saves time: what fails or is not reached here is done again where it is needed."""
    tasks = [partial(trial.rig.compile_review, trial.rig_values(start)) for trial in trials]
    tasks.append(partial(compile_finer_run, trials[0], start))  # only one, since it may go unused
    begin, finished, x64 = Event(), Event(), jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def listen(event: str, *_: Any, **__: Any) -> None:
        if event == _LOWERED:
            begin.set()

    def run(task: Callable[[], None]) -> None:
        begin.wait()
        if not finished.is_set():
            with jax.enable_x64(x64):  # each thread has its own setting
                task()

    jax.monitoring.register_event_duration_secs_listener(listen)
    with ThreadPoolExecutor(1) as spare:
        try:
            for task in tasks:
                spare.submit(run, task)
            yield
        finally:
            finished.set()
            begin.set()
            jax.monitoring.unregister_event_duration_listener(listen)
