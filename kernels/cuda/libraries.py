"""Loading the CUDA 12 libraries that the extra brought, before anything looks for its own.

NVIDIA's loader keeps to a library that is already loaded, and otherwise prefers CUDA 13's. PyTorch
installs those, and they need a newer driver than we ask for.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.metadata

# Each after those that it needs, by its names on Linux and on Windows.
_WHEELS = {
    "nvidia-nvjitlink-cu12": ["libnvJitLink.so.*", "nvJitLink_*.dll"],
    "nvidia-cuda-nvrtc-cu12": [
        *("libnvrtc-builtins.so.*", "nvrtc-builtins64_*.dll"),
        *("libnvrtc.so.*", "nvrtc64_*_0.dll"),
    ],
    "nvidia-cuda-runtime-cu12": ["libcudart.so.*", "cudart64_*.dll"],
    "nvidia-cublas-cu12": [
        *("libcublasLt.so.*", "cublasLt64_*.dll"),
        *("libcublas.so.*", "cublas64_*.dll"),
    ],
}


@functools.cache
def load_cuda_12() -> None:
    """What is not there is left to the loader, which may find a toolkit, or else says so."""
    for wheel, patterns in _WHEELS.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError, OSError):
            files = importlib.metadata.files(wheel) or []
            for file in (each for pattern in patterns for each in files if each.match(pattern)):
                ctypes.CDLL(str(file.locate()))
