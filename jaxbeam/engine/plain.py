"""The plain lowering: ordinary array operations, with padded gathers and every batch axis last.

Values are (x, y and z or 1, elements, batch axes..., lanes), with a size of 1 wherever they don't vary.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .call import Call, Column, Operand, Sweep, Table
from .schedule import Schedule, Step
from .sparse import rows_of, sum_by_row

Keep = Callable[[Array], Array]  # has a value worked out once and kept in memory


def _spread(value: Any, shape: Sequence[int]) -> Array:
    return lax.broadcast_in_dim(value, shape, range(np.ndim(value)))


def _alike(values: Sequence[Any], rank: int = 0) -> list[Array]:
    shape = np.broadcast_shapes((1,) * rank, *map(np.shape, values))
    return [_spread(value, shape) for value in values]


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": lax.add, "sub": lax.sub, "mul": lax.mul, "div": lax.div, "neg": lax.neg, "abs": lax.abs,
    "sqrt": lax.sqrt, "exp": lax.exp, "log": lax.log, "sin": lax.sin, "cos": lax.cos, "atan2": lax.atan2,
    "lt": lax.lt, "le": lax.le, "gt": lax.gt, "ge": lax.ge, "eq": lax.eq, "ne": lax.ne, "floor": lax.floor,
    "and": lax.bitwise_and, "or": lax.bitwise_or, "not": lax.bitwise_not, "held": lambda x: x,
    "select": lambda *x: lax.select(*_alike(x)),
}  # fmt: skip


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


def _vectors(
    columns: Iterable[tuple[Column | None, Any]], operands: Sequence[Operand]
) -> list[tuple[Column, list[Any]]]:
    """What goes with each column, in threes under the column of x wherever an array holds vectors."""
    found, seen = dict[tuple[Column, int], list[Any]](), Counter[Column]()
    for column, item in columns:
        if column:
            width = 1 if operands[column.array].size // column.extent % 3 else 3
            component = column.offset // column.extent % width
            first = column._replace(offset=column.offset - component * column.extent)
            found.setdefault((first, seen[column]), [None] * width)[component] = item
            seen[column] += 1
    return [(first, items) for (first, _), items in found.items()]


def _held_rows(arrays: Sequence[Array], column: Column) -> Array:
    assert isinstance(column.rows, Column)
    return jnp.clip(_read(arrays, column.rows)[0].astype(jnp.int32), 0, column.extent - 1)


def _read(arrays: Sequence[Array], column: Column, width: int = 1) -> Array:
    array, rows = arrays[column.array], column.rows
    array = lax.slice_in_dim(array, column.offset, column.offset + width * column.extent)
    array = lax.reshape(array, (width, column.extent, *array.shape[1:]))
    if isinstance(rows, Column):
        return jnp.take_along_axis(array, _held_rows(arrays, column)[None], 1, mode="promise_in_bounds")
    if isinstance(rows, Table):
        return rows_of(array, rows.rows)
    first, last = (rows, rows + 1) if isinstance(rows, int) else (rows.start, rows.stop)
    return lax.slice_in_dim(array, first, last, axis=1)


def _by_vmap(call: Call, sweep: Sweep, arrays: Sequence[Array]) -> list[_Part]:
    """For a law with an operation that is not listed."""
    shape, zero = (1, sweep.count, *call.batch), np.zeros((), call.dtype)
    given = [_spread(_read(arrays, one) if one else zero, shape).ravel() for one in sweep.reads]
    with jax.enable_x64(call.dtype == np.float64):
        found = jax.vmap(sweep.law.function)(*given)
    parts = []
    for column, values in _vectors(zip(sweep.writes, found, strict=True), call.outputs):
        whole = jnp.concatenate([_spread(zero, shape) if x is None else x.reshape(shape) for x in values])
        sizes = (*whole.shape[:2], *_sizes(call, call.outputs[column.array]))
        parts.append(_Part(column, whole[tuple(map(slice, sizes))], 1))
    return parts


def _inputs(call: Call, sweep: Sweep, nodes: dict[int, int]) -> Iterable[tuple[Step, list[int]]]:
    """`nodes` has the graph's node for each place among the reads that is needed."""
    for column, members in _vectors(((sweep.reads[place], n) for place, n in nodes.items()), call.inputs):
        op = "gather" if isinstance(column.rows, Table | Column) else "read"
        axes = frozenset(
            axis for one in column.arrays() for axis, has in enumerate(call.inputs[one].batched) if has
        )
        if len(members) == 3 and None not in members:
            yield Step(op, (), (column, 3), axes | {"xyz"}), members
            continue
        for component, member in enumerate(members):
            if member is not None:
                own = column._replace(offset=column.offset + component * column.extent)
                yield Step(op, (), (own, 1), axes), [member]


def _value(call: Call, step: Step, args: list[Any], arrays: Sequence[Array]) -> Any:
    match step.op:
        case "constant":
            return step.value
        case "read" | "gather":
            return _read(arrays, *step.value)
        case "pick":
            return lax.slice_in_dim(args[0], step.value, step.value + 1)
        case "stack":
            return lax.concatenate(_alike(args, 2 + len(call.batch)), 0)
    return _FUNCTIONS[step.op](*args)


def _worked_out(
    call: Call, sweep: Sweep, wanted: list[list[Any]], arrays: Sequence[Array], keep: Keep
) -> tuple[list[tuple[int, int]], dict[int, Any]]:
    """The step and the sign for each of the `wanted` nodes or threes of nodes, and each step's value."""
    graph = sweep.law.graph
    assert graph is not None
    needed = graph.needed(node for nodes in wanted for node in nodes if node is not None)
    places = {graph.nodes[number].value: number for number in needed if graph.nodes[number].op == "input"}
    schedule = Schedule(graph, needed, _inputs(call, sweep, places))
    ends = [schedule.result(nodes, call.dtype.type(0)) for nodes in wanted]
    (order, kept), values = schedule.passes({end for end, _ in ends}), dict[int, Any]()
    for number in order:
        step = schedule.steps[number]
        value = _value(call, step, [values[other] for other in step.args], arrays)
        values[number] = keep(value) if number in kept and np.ndim(value) else value
    return ends, values


def _results(call: Call, sweep: Sweep, arrays: Sequence[Array], keep: Keep) -> list[_Part]:
    if (graph := sweep.law.graph) is None:
        return _by_vmap(call, sweep, arrays)
    writes = _vectors(zip(sweep.writes, graph.outputs, strict=True), call.outputs)
    ends, values = _worked_out(call, sweep, [nodes for _, nodes in writes], arrays, keep)
    parts, filled = [], dict[tuple, Array]()
    for (column, nodes), (end, sign) in zip(writes, ends, strict=True):
        shape = (len(nodes), sweep.count, *_sizes(call, call.outputs[column.array]))
        parts.append(_Part(column, filled.setdefault((end, shape), _spread(values[end], shape)), sign))
    return parts


def _signed(part: _Part) -> Array:
    return part.value if part.sign > 0 else lax.neg(part.value)


def _end_to_end(pieces: list[Array], axis: int, keep: Keep) -> Array:
    """Alone, joining is a quick copy. Fused with anything else, it branches for every number."""
    return keep(lax.concatenate(pieces, axis)) if len(pieces) > 1 else pieces[0]


def _joined(pieces: Iterable[tuple[int, Array]], size: int, axis: int, keep: Keep) -> list[Array]:
    """Arrays of this size along the axis, whose sum has each piece at its start."""
    layers, ends = list[list[Array]](), list[int]()

    def gap(like: Array, length: int) -> list[Array]:
        return (
            [lax.full((*like.shape[:axis], length, *like.shape[axis + 1 :]), 0, like.dtype)] if length else []
        )

    for start, piece in sorted(pieces, key=lambda pair: pair[0]):
        if (free := next((n for n, end in enumerate(ends) if end <= start), None)) is None:
            free, layers, ends = len(ends), [*layers, []], [*ends, 0]
        layers[free] += [*gap(piece, start - ends[free]), piece]
        ends[free] = start + piece.shape[axis]
    return [_end_to_end(x + gap(x[0], size - end), axis, keep) for x, end in zip(layers, ends, strict=True)]


def _gathered(parts: list[_Part], keep: Keep) -> Array:
    """The sum of writes to listed rows."""
    values, starts, entries = {id(part.value): part.value for part in parts}, dict[int, int](), []
    for key in values:
        starts[key] = sum(values[earlier].shape[1] for earlier in starts)
    for column, value, sign in parts:
        assert isinstance(column.rows, Table)
        count = value.shape[1]
        entries.append((column.rows.rows, starts[id(value)] + np.arange(count), np.full(count, sign)))
    rows, columns, signs = map(np.concatenate, zip(*entries, strict=True))
    flat = _end_to_end(list(values.values()), 1, keep)
    return sum_by_row(flat, rows, columns, signs, parts[0].column.extent, keep)


def _scattered(parts: list[_Part], arrays: Sequence[Array], keep: Keep) -> Array:
    """The sum of writes to rows that are known only at run time."""
    value = _end_to_end([_signed(part) for part in parts], 1, keep)
    rows = [_held_rows(arrays, part.column) for part in parts]
    sizes = np.broadcast_shapes(*(x.shape[1:] for x in rows))
    rows = [_spread(x, (part.value.shape[1], *sizes)) for x, part in zip(rows, parts, strict=True)]
    # Only an axis along which the rows differ is indexed, so that the others are added as whole slices.
    own = [axis + 2 for axis, size in enumerate(sizes) if size != 1]
    moved, front = [1, *own], range(1 + len(own))
    value = jnp.moveaxis(value, moved, front)
    index = lax.concatenate(rows, 0).reshape(value.shape[: len(moved)])
    places = (index, *np.indices(index.shape, sparse=True)[1:])
    total = jnp.zeros((parts[0].column.extent, *value.shape[1:]), value.dtype)
    return jnp.moveaxis(total.at[places].add(value, mode="promise_in_bounds"), front, moved)


def _stretch(parts: list[_Part], arrays: Sequence[Array], keep: Keep) -> Array:
    """The sum of all writes to one stretch of an output, as (entries, batch axes..., lanes)."""
    pieces, listed, held = [], list[_Part](), list[_Part]()
    for part in parts:
        if isinstance(rows := part.column.rows, int):
            pieces.append((rows, _signed(part).sum(1, keepdims=True)))
        elif isinstance(rows, range):
            pieces.append((rows.start, _signed(part)))
        else:
            (listed if isinstance(rows, Table) else held).append(part)
    terms = _joined(pieces, parts[0].column.extent, 1, keep)
    terms += [_gathered(listed, keep)] if listed else []
    terms += [_scattered(held, arrays, keep)] if held else []
    return lax.collapse(keep(reduce(lax.add, terms)) if len(terms) > 1 else terms[0], 0, 2)


def _output(call: Call, operand: Operand, parts: list[_Part], arrays: Sequence[Array], keep: Keep) -> Array:
    if not parts:
        return lax.full(call.shape(operand), 0, call.dtype)
    stretches = defaultdict[tuple[int, int], list[_Part]](list)
    for part in parts:
        stretches[part.column.offset, part.column.extent].append(part)
    pieces = [(offset, _stretch(own, arrays, keep)) for (offset, _), own in stretches.items()]
    whole = reduce(lax.add, _joined(pieces, operand.size, 0, keep))
    return jnp.moveaxis(whole, 0, -2).reshape(call.shape(operand))


def evaluate(call: Call, keep: Keep, *operands: Array) -> list[Array]:
    arrays = [_rows_first(call, operand, x) for operand, x in zip(call.inputs, operands, strict=True)]
    written: list[list[_Part]] = [[] for _ in call.outputs]
    for sweep in call.sweeps:
        for part in _results(call, sweep, arrays, keep):
            written[part.column.array].append(part)
    return [_output(call, *pair, arrays, keep) for pair in zip(call.outputs, written, strict=True)]


def has_work(call: Call, *operands: Array) -> Array | None:
    """For one law that gives only zeros unless a flag holds: whether it holds anywhere. Else None."""
    if len(call.sweeps) != 1 or (graph := (sweep := call.sweeps[0]).law.graph) is None:
        return None
    ends = [graph.nodes[end] for column, end in zip(sweep.writes, graph.outputs, strict=True) if column]
    flags = {
        end.args[0] if end.op == "select" and graph.is_constant(end.args[2], 0) else None for end in ends
    }
    if len(flags) != 1 or None in flags or not any(flags & {*node.guard} for node in graph.nodes):
        return None
    arrays = [_rows_first(call, operand, x) for operand, x in zip(call.inputs, operands, strict=True)]
    ((end, _),), values = _worked_out(call, sweep, [[*flags]], arrays, lambda value: value)
    return jnp.any(values[end])
