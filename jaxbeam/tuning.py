"""Compiler options that suit the step on a CPU. They change speed, not results."""

from collections.abc import Callable
from typing import Any

_CPU_OPTIONS = (
    "xla_cpu_disable_new_fusion_emitters",  # compiles three times faster
    "xla_cpu_disable_loop_unrolling",  # an unrolled loop over lanes is no longer vectorized
    "xla_cpu_small_while_loop_byte_threshold=65536",  # a small model's whole loop becomes one kernel
)
# XLA ignores options in this list that it doesn't know, whereas an unknown flag would end the process.
CPU_FLAGS = (f"--xla_backend_extra_options={','.join(_CPU_OPTIONS)}",)


def jit(function: Callable, **options: Any) -> Callable:
    """`jax.jit` with the CPU compiler tuned for rollouts. JAX allows that only on the outermost jit."""
    import jax

    tuned = {"xla_backend_extra_options": ",".join(_CPU_OPTIONS)} if jax.default_backend() == "cpu" else {}
    return jax.jit(function, compiler_options=tuned or None, **options)
