"""Compiler options that suit the step on a CPU. They change speed, not results."""

import os

# XLA ignores options in this list that it doesn't know, whereas an unknown flag would end the process.
_LIST = "--xla_backend_extra_options"
_OPTIONS = (
    "xla_cpu_disable_new_fusion_emitters",  # compiles three times faster
    "xla_cpu_disable_loop_unrolling",  # an unrolled loop over lanes is no longer vectorized
    # A small model's whole loop becomes one kernel. Far above this, XLA fails on loops that it also threads.
    "xla_cpu_small_while_loop_byte_threshold=65536",
)


def tune_cpu() -> None:
    """Tunes XLA's CPU compiler for rollouts, for this process. Call it before JAX first computes."""
    flags = os.environ.get("XLA_FLAGS", "")
    if _LIST not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_LIST}={','.join(_OPTIONS)}".strip()
