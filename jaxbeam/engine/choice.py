"""Which lowering a call gets on a CPU."""

import os
from math import prod

import jax

from ..errors import InputError
from .call import Call
from .native import check

SETTING = "JAXBEAM_ENGINE"
# Elements times lanes. Below it XLA makes a whole rollout one kernel, which beats a call at every step.
SMALLEST_NATIVE = 64


def _forced() -> str:
    name = os.environ.get(SETTING, "").lower()
    if name not in ("", "native", "plain"):
        raise InputError(f"{SETTING} is {name!r}. Set it to plain or native, or unset it.")
    return name


def _wanted(work: int) -> bool:
    return _forced() == "native" or (not _forced() and work >= SMALLEST_NATIVE)


def prepare_engine(elements: int) -> None:
    """Starts the check of native code now, if a model this large will need it, so that nobody waits."""
    if _wanted(elements) and jax.default_backend() == "cpu":
        check.start()


def runs_natively(call: Call) -> bool:
    wanted = _wanted(call.elements * prod(call.batch)) and all(x.size for x in call.inputs + call.outputs)
    return wanted and all(sweep.law.graph for sweep in call.sweeps) and check.passed()


def engine_name() -> str:
    """ "plain" where native loops are ruled out: by the device, by the setting, or by their failed check."""
    return "plain" if _forced() == "plain" or jax.default_backend() != "cpu" or check.failed() else "native"
