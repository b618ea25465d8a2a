"""Finds a kernel's machine code in the cache, or has it compiled, and loads it.

numba's own cache is not used. It misses a changed helper in another file, fails on a damaged or
unwritable cache, and needs numba imported, which is most of a short command's time.
"""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import threading
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from oarlock.files import cache_root, write_atomically
from oarlock.kernels.cpu import target

_log = logging.getLogger(__name__)
_lock = threading.Lock()
_DIGEST_SIZE = hashlib.sha256().digest_size


class Kernel(NamedTuple):
    address: int
    parameters: dict[str, str]  # name -> annotation, in order


@functools.cache
def load(name: str) -> Kernel:
    """The kernel `module.function` of the native package."""
    with _lock:  # two threads may both miss the outer cache
        return _load(name)


@functools.cache
def _load(name: str) -> Kernel:
    symbol = "oarlock_" + name.replace(".", "_")
    path = cache_folder() / f"{name}.kernel"
    parameters, code = _read(path) or _compile(name, symbol, path)
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Kernel(engine.get_function_address(symbol), parameters)


@functools.cache
def cache_folder() -> Path:
    """A folder of its own for each version of the kernels' source and each kind of processor."""
    key = hashlib.sha256(
        f"{llvmlite.__version__} {llvm.get_process_triple()} "
        f"{target.CPU_NAME} {target.CPU_FEATURES} {target.LANES}".encode()
    )
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        key.update(source.read_bytes())
    return cache_root() / f"kernels-{key.hexdigest()[:16]}"


def _read(path: Path) -> tuple[dict[str, str], bytes] | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
    if hashlib.sha256(content).digest() != digest:
        return None
    header, code = content.split(b"\n", 1)
    return json.loads(header), code


def _compile(name: str, symbol: str, path: Path) -> tuple[dict[str, str], bytes]:
    _say_once(logging.INFO, "Compiling kernels for this processor. They are kept for later runs.")
    from oarlock.kernels.cpu.native.compiler import compile_kernel

    parameters, code = compile_kernel(name, symbol, _machine())
    content = json.dumps(parameters).encode() + b"\n" + code
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"cannot keep kernels in {path.parent}: {error.strerror}. "
            "Set OARLOCK_CACHE_DIR to a folder that you can write to.",
        )
    return parameters, code


@functools.cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target.CPU_NAME, features=target.CPU_FEATURES, opt=3, jit=True
    )


@functools.cache
def _engine() -> Any:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    # Workers may still be spinning in this code while the interpreter shuts down.
    engine._dispose = lambda: None
    return engine
