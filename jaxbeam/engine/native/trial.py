"""Run as a program: checks XLA's call frame, then a small known answer from native code."""

import ctypes
import sys
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .. import Loop, Sum, at, each
from . import frame
from .check import PASSED
from .compiler import Handler
from .lowering import evaluate

_ROWS, _ELEMENTS, _LANES = 9, 37, 3


def _frame_fault() -> str:
    faults = []

    def look(address: int) -> None:
        seen = ctypes.cast(address, ctypes.POINTER(frame.Frame)).contents
        if not frame.answer_version(seen):
            faults.append(frame.mismatch(seen, _ROWS))

    handler = Handler(look)
    jax.ffi.register_ffi_target("jaxbeam_trial", jax.ffi.pycapsule(handler), platform="cpu")
    vector = np.zeros(_ROWS, np.float32)
    jax.ffi.ffi_call("jaxbeam_trial", vector)(vector).block_until_ready()
    return faults[0] if faults else "XLA did not call the handler"


def _curve(xp: Any, x: Any, y: Any) -> Any:
    """Every operation that needs the system's mathematics library."""
    return xp.arctan2(xp.exp(x) * xp.sin(y), xp.log(y + 2) * xp.cos(x)) + xp.sqrt(y)


def _law(point: Any, factor: Array) -> Any:
    return point * lax.cond(point.x > 0.5, lambda: _curve(jnp, point.x, point.y), lambda: point.z) * factor


def _is_right(dtype: Any) -> bool:
    random = np.random.default_rng(0)
    points, factors = (random.random(shape).astype(dtype) for shape in ((3, _ROWS, 1), (_ELEMENTS, _LANES)))
    sources, targets = random.integers(_ROWS, size=(2, _ELEMENTS))
    x, y, z = gathered = points[:, sources]
    adding = np.arange(_ROWS)[:, None] == targets
    expected = adding @ (gathered * np.where(x > 0.5, _curve(np, x, y), z) * factors)

    def described(points: Array, factors: Array) -> Array:
        total = Sum(3, _ROWS)
        return each([Loop(_law, (at(points, sources), at(factors)), at(total, targets))], total)

    (equation,) = jax.make_jaxpr(described)(points, factors).eqns
    (found,) = jax.jit(partial(evaluate, equation.params["call"]))(points, factors)
    return np.allclose(found, expected, rtol=100 * np.finfo(dtype).eps, atol=0)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    if fault := _frame_fault():
        sys.exit(fault)
    if not all(_is_right(dtype) for dtype in (np.float32, np.float64)):
        sys.exit("they gave a wrong answer in their trial")
    print(PASSED)
