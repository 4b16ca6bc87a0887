"""A call as one call of native code."""

from collections.abc import Sequence
from functools import lru_cache

import jax
import numpy as np
from jax import Array

from ..call import Call
from .compiler import register
from .program import module_text
from .storage import Storage


@lru_cache(256)
def _compiled(call: Call) -> tuple[str, Storage]:
    storage = Storage(call)
    return register(module_text(storage)), storage


def evaluate(call: Call, *operands: Array) -> Sequence[Array]:
    target, storage = _compiled(call)
    tables = np.concatenate([*(table.rows for table in storage.tables), np.zeros(1, np.int32)])
    shapes = [*map(call.shape, call.outputs), (storage.scratch_size + 1,)]
    return jax.ffi.ffi_call(
        target,
        [jax.ShapeDtypeStruct(shape, call.dtype) for shape in shapes],
        input_layouts=[*map(storage.layout, call.inputs), None],
        output_layouts=[*map(storage.layout, call.outputs), None],
        input_output_aliases=storage.in_place(),
    )(*operands, tables)[:-1]
