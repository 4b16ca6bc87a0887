"""The primitive and its rules. Every hook of JAX's that may change between releases is in this module."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.interpreters import partial_eval as pe

from . import plain
from .call import Call, restricted, transposed, with_batch_axis, with_tangents, written_outputs
from .choice import runs_natively

each_p = Primitive("each")
each_p.multiple_results = True
_barrier = jax.jit(lax.optimization_barrier)


def _bind(*operands: Array, call: Call) -> Sequence[Array]:
    return each_p.bind(*operands, call=call)


def run(call: Call, operands: Sequence[Any], wanted: Iterable[int], bind: Callable = _bind) -> dict[int, Any]:
    """Some outputs of a call, by number, from no more inputs than they need."""
    if not (kept := tuple(wanted)):
        return {}
    part, used = restricted(call, kept)
    return dict(zip(kept, bind(*(operands[number] for number in used), call=part), strict=True))


def _varying(value: Any) -> frozenset:
    return jax.typeof(value).manual_axis_type.varying


def varying_alike(tree: Any, others: Any = ()) -> Any:
    """Inside `shard_map`, marks each array as differing between devices wherever any of them does."""
    axes = frozenset[Any]().union(*map(_varying, jax.tree.leaves((tree, others))))
    return (
        jax.tree.map(lambda x: lax.pcast(x, tuple(axes - _varying(x)), to="varying"), tree) if axes else tree
    )


def _abstract(*operands: Any, call: Call) -> list[Any]:
    like = operands[0] if operands else jax.core.ShapedArray((), call.dtype)
    sharding = like.sharding.update(spec=jax.P())
    return [like.update(shape=call.shape(one), weak_type=False, sharding=sharding) for one in call.outputs]


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, call: Call) -> tuple[list, list]:
    """Values and tangents in one pass. Reverse mode parts them again, by the two rules below."""
    moving = tuple(number for number, tangent in enumerate(tangents) if type(tangent) is not ad.Zero)
    both, count = with_tangents(call, moving), len(call.outputs)
    wanted = sorted({*range(count), *written_outputs(both)})
    found = run(both, [*primals, *(tangents[number] for number in moving)], wanted)
    values = [found[number] for number in range(count)]
    return values, [
        found.get(count + n, ad.Zero(jax.typeof(x).to_tangent_aval())) for n, x in enumerate(values)
    ]


def _split(call: Call, unknown: Sequence[bool]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The outputs that known inputs settle, and the others."""
    waits = [any(unknown[number] for number in sources) for sources in call.sources]
    return tuple(n for n, x in enumerate(waits) if not x), tuple(n for n, x in enumerate(waits) if x)


def _partial_eval(trace: Any, *tracers: Any, call: Call) -> list[Any]:
    def staged(*operands: Any, call: Call) -> Any:
        return trace.default_process_primitive(each_p, operands, {"call": call})

    now, later = _split(call, [not tracer.is_known() for tracer in tracers])
    found = run(call, tracers, now, staged) | run(call, tracers, later, staged)
    return [found[number] for number in range(len(call.outputs))]


def _equation_for(equation: Any, kept: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    if not kept:
        return None, ()
    part, used = restricted(equation.params["call"], kept)
    inputs, outputs = [equation.invars[n] for n in used], [equation.outvars[n] for n in kept]
    return equation.replace(invars=inputs, outvars=outputs, params={"call": part}), used


def _partial_eval_in_checkpoint(
    policy: Any, unknown: Sequence[bool], ready: Sequence[bool], equation: Any
) -> tuple:
    """Nothing is saved: the backward pass repeats the call, and drops the outputs that it doesn't use."""
    now, later = _split(equation.params["call"], unknown)
    saved = [variable for variable, has in zip(equation.invars, ready, strict=True) if not has]
    count = len(equation.outvars)
    return (
        _equation_for(equation, now)[0],
        equation,
        [n in later for n in range(count)],
        [True] * count,
        saved,
    )


def _without_dead_outputs(live: list[bool], *others: Any) -> tuple[list[bool], Any]:
    equation = others[-1]  # newer JAX releases pass the live inputs before it
    kept, used = _equation_for(equation, tuple(number for number, is_live in enumerate(live) if is_live))
    return [number in used for number in range(len(equation.invars))], kept


def _transpose(cotangents: Sequence[Any], *operands: Any, call: Call) -> list[Array | None]:
    linear = tuple(number for number, x in enumerate(operands) if ad.is_undefined_primal(x))
    live = tuple(number for number, x in enumerate(cotangents) if type(x) is not ad.Zero)
    if not live:
        return [None] * len(operands)
    back = transposed(call, linear, live)
    given = []
    for number, wide in zip(live, back.inputs[len(operands) :], strict=True):
        # A result that a whole batch shares counts once, so the rest of that batch gets zeros.
        shape, x = back.shape(wide), cotangents[number]
        x = lax.expand_dims(x, _lacking(call.outputs[number].batched, wide.batched))
        given.append(
            x if x.shape == shape else jnp.pad(x, [(0, n - m) for n, m in zip(shape, x.shape, strict=True)])
        )
    results: list[Array | None] = [None] * len(operands)
    for number, x in run(back, [*operands, *given], written_outputs(back)).items():
        own, wide = call.inputs[linear[number]], back.outputs[number]
        x = x.sum(axes) if (axes := _lacking(own.batched, wide.batched)) else x
        results[linear[number]] = x.sum(-1, keepdims=True) if own.batched[-1] != wide.batched[-1] else x
    return results


def _lacking(narrow: Sequence[bool], wide: Sequence[bool]) -> tuple[int, ...]:
    """The positions of `vmap`'s axes in the wide array that the narrow one lacks."""
    present = [own for own, has in zip(narrow[:-1], wide[:-1], strict=True) if has]
    return tuple(axis for axis, own in enumerate(present) if not own)


def _batch(operands: Sequence[Array], axes: Sequence[int | None], *, call: Call) -> tuple[Sequence, list]:
    """The axis stays first, as `scan` wants it. The lowerings decide how it lies in memory."""
    moved = [x if not axis else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes, strict=True)]
    size = next(len(x) for x, axis in zip(moved, axes, strict=True) if axis is not None)
    wider = with_batch_axis(call, size, tuple(axis is not None for axis in axes))
    return _bind(*moved, call=wider), [0 if output.batched[0] else None for output in wider.outputs]


def _kept(value: Array) -> Array:
    """XLA's CPU back end copies a producer into each of its consumers, unless a call like this is between."""
    return set_xla_metadata(_barrier(value), inlineable="false")


def _plainly_on_cpu(call: Call, *operands: Array) -> list[Array]:
    """A branch is cheap here, so a law that no element needs, such as a contact's, is skipped."""
    if (busy := plain.has_work(call, *operands)) is None:
        return plain.evaluate(call, _kept, *operands)
    return lax.cond(
        busy,
        lambda: varying_alike(plain.evaluate(call, _kept, *operands), operands),
        lambda: varying_alike([jnp.zeros(call.shape(one), call.dtype) for one in call.outputs], operands),
    )


def _lower_plainly(context: Any, *operands: Any, call: Call) -> Any:
    rule = mlir.lower_fun(partial(plain.evaluate, call, lambda value: value), multiple_results=True)
    return rule(context, *operands)


def _lower_for_cpu(context: Any, *operands: Any, call: Call) -> Any:
    module = context.module_context
    if module.lowering_parameters.for_export:  # another process would not find the native code
        return _lower_plainly(context, *operands, call=call)
    # XLA can't divide a native call among devices; inside `shard_map` it is divided already.
    divided = getattr(module.axis_context, "num_devices", 1) > 1
    if divided or 0 in call.batch or not runs_natively(call):  # a native loop runs at least once
        return mlir.lower_fun(partial(_plainly_on_cpu, call), multiple_results=True)(context, *operands)
    from .native.lowering import evaluate

    return mlir.lower_fun(partial(evaluate, call), multiple_results=True)(context, *operands)


each_p.def_impl(jax.jit(_bind, static_argnames="call"))
each_p.def_abstract_eval(_abstract)
ad.primitive_jvps[each_p] = _jvp
ad.primitive_transposes[each_p] = _transpose
batching.primitive_batchers[each_p] = _batch
pe.custom_partial_eval_rules[each_p] = _partial_eval
pe.partial_eval_jaxpr_custom_rules[each_p] = _partial_eval_in_checkpoint
pe.dce_rules[each_p] = _without_dead_outputs
mlir.register_lowering(each_p, _lower_plainly)
mlir.register_lowering(each_p, _lower_for_cpu, platform="cpu")
