"""The plain lowering: ordinary array operations, with padded gathers and every batch axis last.

Values are (elements, batch axes..., lanes), with a size of 1 wherever they don't vary.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .call import Call, Column, Operand, Sweep, Table
from .graph import Graph
from .sparse import sum_by_row

Keep = Callable[[Array], Array]  # has a value worked out once and kept in memory

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": lax.add, "sub": lax.sub, "mul": lax.mul, "div": lax.div, "neg": lax.neg, "abs": lax.abs,
    "sqrt": lax.sqrt, "exp": lax.exp, "log": lax.log, "sin": lax.sin, "cos": lax.cos, "atan2": lax.atan2,
    "lt": lax.lt, "le": lax.le, "gt": lax.gt, "ge": lax.ge, "eq": lax.eq, "ne": lax.ne, "floor": lax.floor,
    "and": lax.bitwise_and, "or": lax.bitwise_or, "not": lax.bitwise_not, "held": lambda x: x,
    "select": lambda *x: lax.select(*jnp.broadcast_arrays(*x)),
}  # fmt: skip
_COSTS = {"input": 0, "constant": 0, "held": 0, "div": 5, "sqrt": 5} | dict.fromkeys(
    ("exp", "log", "sin", "cos", "atan2"), 30
)
_GATHER_COST = 4  # in additions
_WORTH_KEEPING = 12  # repeated work that costs as much as a further pass over memory


class _Part(NamedTuple):
    """One write. The sign is apart, so that a pull and its reaction are one array."""

    column: Column
    value: Array
    sign: int


def _sizes(call: Call, operand: Operand) -> tuple[int, ...]:
    return tuple(size if has else 1 for size, has in zip(call.batch, operand.batched, strict=True))


def _rows_first(call: Call, operand: Operand, array: Array) -> Array:
    *outer, lanes = _sizes(call, operand)
    return jnp.moveaxis(array.reshape(*outer, operand.size, lanes), -2, 0)


def _held_rows(arrays: Sequence[Array], column: Column) -> Array:
    assert isinstance(column.rows, Column)
    return jnp.clip(_read(arrays, column.rows).astype(jnp.int32), 0, column.extent - 1)


def _read(arrays: Sequence[Array], column: Column) -> Array:
    array, rows = arrays[column.array], column.rows
    if isinstance(rows, Column):
        return jnp.take_along_axis(
            array, column.offset + _held_rows(arrays, column), 0, mode="promise_in_bounds"
        )
    if isinstance(rows, Table):
        return array.at[column.offset + rows.rows].get(mode="promise_in_bounds")
    first, last = (rows, rows + 1) if isinstance(rows, int) else (rows.start, rows.stop)
    return lax.slice_in_dim(array, column.offset + first, column.offset + last)


def _worth_keeping(graph: Graph, sweep: Sweep, ends: set[int]) -> set[int]:
    """The values that several results share and that cost too much to repeat for each."""
    order, users, shared = graph.needed(ends), defaultdict[int, set[int]](set), dict[int, int]()
    for number in reversed(order):
        if number in ends or len(users[number]) > 1:
            shared[number], users[number] = len(users[number]) - (number not in ends), {number}
        for other in graph.nodes[number].args:
            users[other] |= users[number]
    kept, repeated = set[int](), dict[int, dict[int, int]]()
    for number in order:
        node = graph.nodes[number]
        column = sweep.reads[node.value] if node.op == "input" else None
        gathers = column and isinstance(column.rows, Table | Column)
        repeated[number] = work = {number: _GATHER_COST if gathers else _COSTS.get(node.op, 1)}
        for other in node.args:
            work |= {} if other in kept else repeated[other]
        if shared.get(number, 0) * sum(work.values()) >= _WORTH_KEEPING:
            kept.add(number)
    return kept


def _by_vmap(call: Call, sweep: Sweep, arrays: Sequence[Array]) -> list[_Part]:
    """For a law with an operation that is not listed."""
    shape, zero = (sweep.count, *call.batch), np.zeros((), call.dtype)
    given = [jnp.broadcast_to(_read(arrays, one) if one else zero, shape).ravel() for one in sweep.reads]
    with jax.enable_x64(call.dtype == np.float64):
        found = jax.vmap(sweep.law.function)(*given)
    return [
        _Part(
            column, x.reshape(shape)[(slice(None), *map(slice, _sizes(call, call.outputs[column.array])))], 1
        )
        for column, x in zip(sweep.writes, found, strict=True)
        if column
    ]


def _results(call: Call, sweep: Sweep, arrays: Sequence[Array], keep: Keep) -> list[_Part]:
    if (graph := sweep.law.graph) is None:
        return _by_vmap(call, sweep, arrays)
    ends = [
        (column, graph.nodes[end].args[0], -1) if graph.nodes[end].op == "neg" else (column, end, 1)
        for column, end in zip(sweep.writes, graph.outputs, strict=True)
        if column
    ]
    kept, values = _worth_keeping(graph, sweep, {end for _, end, _ in ends}), dict[int, Any]()
    for number in graph.needed(end for _, end, _ in ends):
        node = graph.nodes[number]
        if node.op == "input":
            value = _read(arrays, sweep.reads[node.value])  # type: ignore[arg-type]
        elif node.op == "constant":
            value = jnp.asarray(node.value, bool if node.is_flag else graph.dtype)
        else:
            value = _FUNCTIONS[node.op](*(values[other] for other in node.args))
        values[number] = keep(value) if number in kept else value
    shapes = [(end, (sweep.count, *_sizes(call, call.outputs[column.array]))) for column, end, _ in ends]
    filled = {(end, shape): jnp.broadcast_to(values[end], shape) for end, shape in set(shapes)}
    return [_Part(column, filled[key], sign) for (column, _, sign), key in zip(ends, shapes, strict=True)]


def _placed(part: _Part, arrays: Sequence[Array]) -> Array:
    """A write whose rows are not a fixed list, over its whole stretch of the output."""
    rows, extent, value = part.column.rows, part.column.extent, part.value if part.sign > 0 else -part.value
    if isinstance(rows, Column):
        places = (_held_rows(arrays, part.column), *np.indices(value.shape, sparse=True)[1:])
        return jnp.zeros((extent, *value.shape[1:]), value.dtype).at[places].add(value)
    assert not isinstance(rows, Table)
    first, value = (rows.start, value) if isinstance(rows, range) else (rows, value.sum(0, keepdims=True))
    return jnp.pad(value, [(first, extent - first - len(value)), *[(0, 0)] * (value.ndim - 1)])


def _gathered(stretches: dict[int, list[_Part]], keep: Keep) -> dict[int, Array]:
    """The sums of the writes to listed rows. Stretches written alike, as x, y and z are, share gathers."""
    alike: dict[tuple, dict[int, list[Array]]] = defaultdict(dict)
    for offset, parts in stretches.items():
        parts = [part for part in parts if isinstance(part.column.rows, Table)]
        values, starts = {id(part.value): part.value for part in parts}, dict[int, int]()
        for key in values:
            starts[key] = sum(len(values[earlier]) for earlier in starts)
        if parts:
            pattern = tuple((part.column.rows, starts[id(part.value)], part.sign) for part in parts)
            alike[pattern, parts[0].column.extent][offset] = list(values.values())
    sums: dict[int, Array] = {}
    for (pattern, extent), members in alike.items():
        flat = keep(jnp.concatenate([keep(value) for values in members.values() for value in values]))
        entries = [
            (t.rows, start + np.arange(len(t.rows)), np.full(len(t.rows), sign)) for t, start, sign in pattern
        ]
        rows, columns, signs = map(np.concatenate, zip(*entries, strict=True))
        found = sum_by_row(
            flat.reshape(len(members), -1, *flat.shape[1:]), rows, columns, signs, extent, keep
        )
        sums |= dict(zip(members, found, strict=True))
    return sums


def _output(
    call: Call, operand: Operand, stretches: dict[int, list[_Part]], arrays: Sequence[Array], keep: Keep
) -> Array:
    sizes, gathered, pieces, end = _sizes(call, operand), _gathered(stretches, keep), list[Array](), 0
    for offset, parts in sorted(stretches.items()):
        terms = [_placed(part, arrays) for part in parts if not isinstance(part.column.rows, Table)]
        terms += [gathered[offset]] if offset in gathered else []
        pieces += [jnp.zeros((offset - end, *sizes), call.dtype), sum(terms[1:], terms[0])]
        end = offset + len(pieces[-1])
    pieces.append(jnp.zeros((operand.size - end, *sizes), call.dtype))
    whole = keep(jnp.concatenate([piece for piece in pieces if len(piece)] or pieces))
    return jnp.moveaxis(whole, 0, -2).reshape(call.shape(operand))


def evaluate(call: Call, keep: Keep, *operands: Array) -> list[Array]:
    arrays = [_rows_first(call, operand, x) for operand, x in zip(call.inputs, operands, strict=True)]
    written: list[dict[int, list[_Part]]] = [defaultdict(list) for _ in call.outputs]
    for sweep in call.sweeps:
        for part in _results(call, sweep, arrays, keep):
            written[part.column.array][part.column.offset].append(part)
    return [_output(call, *pair, arrays, keep) for pair in zip(call.outputs, written, strict=True)]
