"""Spreads independent work over every device, on one host or several."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from jaxbeam.errors import InputError, SimulationError
from jaxbeam.tuning import tune_cpu

from .messages import logger

_AXIS = "workers"
_HOST_SETTINGS = ("JAXBEAM_COORDINATOR", "JAXBEAM_PROCESSES", "JAXBEAM_PROCESS_ID")
_PATIENCE = 20  # s without a sign of life before a process counts as lost
_JOINING = 300  # s for all the processes to start
_MOST_CPU_DEVICES = 16  # each repeats the simulation for its own columns, so more gain little
_PLATFORMS = ("cpu", "gpu", "cuda", "tpu")


def prepare(device: str | None = None) -> None:
    """Picks the platform, makes a CPU device per core and joins other hosts. Call before JAX computes."""
    if device not in (None, *_PLATFORMS):
        raise InputError(f"unknown device {device!r}. Use cpu, gpu or tpu.")
    tune_cpu()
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
        remedy = f'Run pip install ".[{platform}]" in a clone'
        if platform == "cuda" and sys.platform == "win32":
            remedy = "It has no GPU build for Windows itself. Install jaxbeam inside WSL2"
        raise InputError(f"JAX finds no {device} here. {remedy}, or use --device cpu.") from error
    from_all_hosts(np.zeros(1))  # connects the hosts now, before their compile times draw them apart


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _join_hosts() -> None:
    coordinator, count, index = (os.environ.get(name, "") for name in _HOST_SETTINGS)
    settings: dict[str, Any]
    if count == "1" and not coordinator:
        return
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
    elif (tasks := int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        settings = {"cluster_detection_method": "slurm", "num_processes": tasks, **_own_gpus()}
        if not jax.distributed.is_initialized():
            logger.info(
                "Waiting up to %d s for all %d tasks of this Slurm step to start jaxbeam. "
                "To run alone, set JAXBEAM_PROCESSES=1.",
                _JOINING,
                tasks,
            )
    else:
        return
    if not jax.distributed.is_initialized():
        jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
        jax.distributed.initialize(
            initialization_timeout=_JOINING, heartbeat_timeout_seconds=_PATIENCE, **settings
        )


def _own_gpus() -> dict[str, list[int]]:
    """JAX gives a host's task n its GPU n, but a task that Slurm has bound sees only its own, from 0."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    each = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # such as "1" or "h100:1"
    own = int(each) if each.isdecimal() else 1
    bound = len(visible) == own if visible else each.isdecimal()
    return (
        {"local_device_ids": list(range(own))} if bound and "JAX_LOCAL_DEVICE_IDS" not in os.environ else {}
    )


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


class DeviceGroup:
    """One function compiled once for some devices, each of which runs it on its own arguments.

    `members` are positions among all devices. Each host runs only its own members, so nothing is exchanged
    until `from_all_hosts`.
    """

    def __init__(self, function: Callable[..., Any], members: Sequence[int]) -> None:
        everyone = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
        chosen = [everyone[member] for member in members]
        self.size = len(chosen)
        self.local = [
            slot for slot, device in enumerate(chosen) if device.process_index == jax.process_index()
        ]
        self._devices = [chosen[slot] for slot in self.local]
        self._compiled: Callable[..., Any] | None = None
        if len(self.local) <= 1:
            self.program = jax.jit(precise(function))
            return

        def on_one_device(*args: Any) -> Any:
            result = precise(function)(*jax.tree.map(lambda leaf: leaf[0], args))
            return jax.tree.map(lambda leaf: leaf[None], result)

        mesh, split = Mesh(np.array(self._devices), (_AXIS,)), PartitionSpec(_AXIS)
        self.program = jax.jit(
            jax.shard_map(on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        )

    def _arguments(self, tasks: Sequence[tuple]) -> tuple:
        if len(self.local) > 1:
            return jax.tree.map(lambda *leaves: np.stack(leaves), *(tasks[slot] for slot in self.local))
        task, device = tasks[self.local[0]], self._devices[0]
        return task if device == jax.local_devices()[0] else jax.device_put(task, device)

    @staticmethod
    def compile_together(groups: Sequence[DeviceGroup], examples: Sequence[tuple]) -> None:
        """Compiles on all cores at once. Each group then takes only tasks shaped like its example."""
        pairs = [(group, task) for group, task in zip(groups, examples, strict=True) if group.local]
        with ThreadPoolExecutor(_cores()) as pool:
            programs = [
                pool.submit(group.program.lower(*group._arguments([task] * group.size)).compile)
                for group, task in pairs
            ]
            for (group, _), program in zip(pairs, programs, strict=True):
                group._compiled = program.result()

    def start(self, tasks: Sequence[tuple]) -> Callable[[], list[Any]]:
        """Takes each member's arguments. Returns a function that waits for this host's results."""
        if not self.local:
            return list
        result = (self._compiled or self.program)(*self._arguments(tasks))

        def wait() -> list[Any]:
            if len(self.local) == 1:
                return [jax.tree.map(np.asarray, result)]
            leaves, tree = jax.tree.flatten(result)
            held = [{shard.device: shard.data for shard in leaf.addressable_shards} for leaf in leaves]
            return [
                jax.tree.unflatten(tree, [np.asarray(leaf[device])[0] for leaf in held])
                for device in self._devices
            ]

        return wait


def from_all_hosts(arrays: Any) -> Any:
    """Every host's arrays, stacked on a new first axis. All hosts must call it together."""
    if jax.process_count() == 1:
        return jax.tree.map(lambda leaf: leaf[None], arrays)
    try:
        return multihost_utils.process_allgather(arrays)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        atexit.register(os._exit, 1)  # JAX would wait at exit for the lost process, and then abort
        raise SimulationError(
            "a process of this run was lost or failed. Start all of them again with --resume. "
            f"JAX reported: {str(error).splitlines()[0]}"
        ) from error


def padded_batches(lanes: int, width: int) -> np.ndarray:
    """Lane numbers as (batches, width). Repeats fill the last batch, so that all share one compilation."""
    return np.resize(np.arange(lanes), (-(-lanes // width), width))


def over_lanes(function: Callable[..., Any], width: int) -> Callable[..., Any]:
    """Compiles a function of independent lanes, the last axis of every array, sharded over devices.

    It takes any number of lanes, `width` at a time, and gives NumPy arrays.
    """
    # Results are exchanged in equal shares, so on several hosts every device takes part.
    count = jax.device_count() if jax.process_count() > 1 else min(jax.device_count(), width)
    group = DeviceGroup(function, range(count))

    def joined(pieces: Sequence[Any], lanes: int | None = None) -> Any:
        return jax.tree.map(lambda *leaves: np.concatenate(leaves, -1)[..., :lanes], *pieces)

    def share_of(args: tuple, lanes: np.ndarray) -> tuple:
        return jax.tree.map(
            lambda leaf: np.asarray(leaf)[..., lanes].astype(jax.numpy.result_type(float)), args
        )

    def one_pass(args: tuple, lanes: np.ndarray) -> Any:
        shares = lanes[padded_batches(width, count)].reshape(count, -1)
        own = joined(group.start([share_of(args, share) for share in shares])())
        return jax.tree.map(lambda leaf: np.concatenate(leaf, -1)[..., :width], from_all_hosts(own))

    def in_passes(*args: Any) -> Any:
        lanes = np.shape(jax.tree.leaves(args)[0])[-1]
        return joined([one_pass(args, batch) for batch in padded_batches(lanes, width)], lanes)

    return in_passes
