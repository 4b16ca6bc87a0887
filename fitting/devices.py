"""Spreads independent work over every device, on one host or several."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbeam.errors import InputError, SimulationError

_AXIS = "workers"
_HOST_SETTINGS = ("JAXBEAM_COORDINATOR", "JAXBEAM_PROCESSES", "JAXBEAM_PROCESS_ID")
_PATIENCE = 20  # s without a sign of life before a process counts as lost
_MOST_CPU_DEVICES = 16  # each repeats the simulation for its own columns, so more gain little
_PLATFORMS = ("cpu", "gpu", "cuda", "tpu")


def prepare(device: str | None = None) -> None:
    """Picks the platform, makes a CPU device per core and joins other hosts. Call before JAX computes."""
    if device not in (None, *_PLATFORMS):
        raise InputError(f"unknown device {device!r}. Use cpu, gpu or tpu.")
    try:
        if jax.config.jax_num_cpu_devices < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):  # type: ignore[attr-defined]
            jax.config.update("jax_num_cpu_devices", min(_cores(), _MOST_CPU_DEVICES))
    except RuntimeError:
        pass  # the calling program has started JAX, so its devices stand
    platform = "cuda" if device == "gpu" else device
    if platform:
        jax.config.update("jax_platforms", platform)
    _join_hosts()
    try:
        jax.devices(platform)
    except (RuntimeError, AssertionError) as error:
        if platform is None:
            raise
        jax.config.update("jax_platforms", None)
        raise InputError(
            f'JAX finds no {device} here. Run pip install "jaxbeam[{platform}]", or use --device cpu.'
        ) from error


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _join_hosts() -> None:
    coordinator, count, index = (os.environ.get(name, "") for name in _HOST_SETTINGS)
    settings: dict[str, Any]
    if coordinator or count or index:
        host, _, port = coordinator.rpartition(":")
        if not (host and port.isdigit() and count.isdigit() and index.isdigit() and int(index) < int(count)):
            raise InputError(
                "to run on several hosts, set JAXBEAM_COORDINATOR to the first one's HOST:PORT, "
                "JAXBEAM_PROCESSES to their number and JAXBEAM_PROCESS_ID to this one's, counted from 0."
            )
        settings = {
            "coordinator_address": coordinator,
            "coordinator_bind_address": coordinator if host in ("localhost", "127.0.0.1") else None,
            "num_processes": int(count),
            "process_id": int(index),
            "cluster_detection_method": "deactivate",
        }
    elif int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        settings = {"cluster_detection_method": "slurm"}
    else:
        return
    if not jax.distributed.is_initialized():
        jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
        jax.distributed.initialize(heartbeat_timeout_seconds=_PATIENCE, **settings)


def is_writer() -> bool:
    """Whether this is the one process that prints and writes files."""
    return jax.process_index() == 0


def describe() -> str:
    """The devices in use, such as "4 x NVIDIA H100 on 2 hosts"."""
    count, hosts = jax.device_count(), jax.process_count()
    kind = jax.devices()[0].device_kind
    return (f"{count} x {kind}" if count > 1 else kind) + (f" on {hosts} hosts" if hosts > 1 else "")


def precise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps matrix products at full precision, which GPUs and TPUs would otherwise drop."""

    def at_full_precision(*args: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*args)

    return at_full_precision


class Workers:
    """One function compiled once for `count` devices, each of which runs it on its own arguments."""

    def __init__(self, function: Callable[..., Any], count: int) -> None:
        self.count = count
        self._across_hosts = count > 1 and jax.process_count() > 1
        if count == 1:
            self.compiled = jax.jit(precise(function))
            return
        mesh = Mesh(np.array(jax.devices()[:count]), (_AXIS,))
        self._sharding = NamedSharding(mesh, PartitionSpec(_AXIS))

        def on_one_device(*args: Any) -> Any:
            result = precise(function)(*jax.tree.map(lambda leaf: leaf[0], args))
            if self._across_hosts:  # every host gets every result, so all take the same decisions
                return jax.lax.all_gather(result, _AXIS)
            return jax.tree.map(lambda leaf: leaf[None], result)

        results = PartitionSpec() if self._across_hosts else PartitionSpec(_AXIS)
        self.compiled = jax.jit(
            jax.shard_map(
                on_one_device, mesh=mesh, in_specs=PartitionSpec(_AXIS), out_specs=results, check_vma=False
            )
        )

    def __call__(self, tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Takes one tuple of arguments for each device and returns their results as NumPy arrays."""
        if self.count == 1:
            return [jax.tree.map(np.asarray, self.compiled(*tasks[0]))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *tasks)
        if self._across_hosts:
            return self._run_across_hosts(stacked)
        leaves, tree = jax.tree.flatten(self.compiled(*stacked))
        pieces = [sorted(leaf.addressable_shards, key=lambda shard: shard.index[0].start) for leaf in leaves]
        return [tree.unflatten(np.asarray(leaf[i].data)[0] for leaf in pieces) for i in range(self.count)]

    def _run_across_hosts(self, stacked: Any) -> list[Any]:
        placed = jax.tree.map(
            lambda leaf: jax.make_array_from_callback(leaf.shape, self._sharding, leaf.__getitem__), stacked
        )
        self.compiled.trace(*placed)  # so that a fault in the function is not taken for a lost process
        try:
            leaves, tree = jax.tree.flatten(jax.block_until_ready(self.compiled(*placed)))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            atexit.register(os._exit, 1)  # JAX would wait at exit for the lost process, and then abort
            raise SimulationError(
                "a process of this run was lost or failed. Start all of them again with --resume. "
                f"JAX reported: {str(error).splitlines()[0]}"
            ) from error
        whole = [np.asarray(leaf.addressable_data(0)) for leaf in leaves]
        return [tree.unflatten(leaf[i] for leaf in whole) for i in range(self.count)]


def worker_count(tasks: int) -> int:
    """How many devices to give this many tasks. Over several hosts all must take part, or none."""
    if jax.process_count() > 1 and tasks > 1:
        return jax.device_count()
    return max(1, min(tasks, jax.device_count()))


def over_lanes(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a function of independent lanes, the last axis of every array, sharded over devices."""
    workers = cache(lambda count: Workers(function, count))

    def sharded(*args: Any) -> Any:
        leaves, tree = jax.tree.flatten(args)
        lanes = np.shape(leaves[0])[-1]
        count = worker_count(lanes)
        if count == 1:
            return workers(1)([args])[0]
        shares = (np.arange(count * -(-lanes // count)) % lanes).reshape(count, -1)
        tasks = [tree.unflatten(np.asarray(leaf)[..., share] for leaf in leaves) for share in shares]
        return jax.tree.map(lambda *pieces: np.concatenate(pieces, -1)[..., :lanes], *workers(count)(tasks))

    return sharded
