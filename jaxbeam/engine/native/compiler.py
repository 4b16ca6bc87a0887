"""Turns a module's text into machine code that XLA can call. Only this module needs llvmlite."""

import ctypes
import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import llvmlite.binding as llvm

from .program import ENTRY

Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
_DIGEST = 32  # bytes of SHA-256 that open a cached object file

_lock = threading.Lock()
_engines: dict[
    str, Any
] = {}  # by target. XLA can't forget a target, so its code lives as long as the process


@cache
def processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    name, features = processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=2, jit=True)


def _cache_file(target: str) -> Path | None:
    """Beside JAX's compiled programs, if it keeps them in a local folder."""
    folder = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    if not folder or not Path(folder).is_dir():
        return None
    maker = hashlib.sha256(repr((processor(), llvm.llvm_version_info, llvm.get_process_triple())).encode())
    return Path(folder, f"{target}-{maker.hexdigest()[:16]}.o")


def _object_code(text: str, file: Path | None) -> bytes:
    with suppress(OSError):
        saved = file.read_bytes() if file else b""
        if hashlib.sha256(saved[_DIGEST:]).digest() == saved[:_DIGEST]:
            return saved[_DIGEST:]
    # The graph is already simplified and vectorized, so LLVM only selects and schedules instructions.
    module = llvm.parse_assembly(text)
    module.triple = llvm.get_process_triple()
    module.verify()
    code = _machine().emit_object(module)
    if file:
        with suppress(OSError):
            partial = file.with_suffix(f".{os.getpid()}.partial")
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(file)
    return code


def register(text: str) -> str:
    """Returns the name of the target. It follows from the code, so that JAX's own cache stays valid."""
    target = "jaxbeam_" + hashlib.sha256(text.encode()).hexdigest()[:24]
    with _lock:
        if target not in _engines:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(text, _cache_file(target))))
            engine.finalize_object()
            handler = Handler(engine.get_function_address(ENTRY))
            jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(handler), platform="cpu")
            _engines[target] = engine
    return target
