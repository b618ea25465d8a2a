"""Finding the packages, the driver and the GPU, or saying what is missing."""

from __future__ import annotations

from typing import Any

from oarlock.errors import Error
from oarlock.kernels.cuda.libraries import load_cuda_12
from oarlock.system.extras import import_extra

_PURPOSE = "the device cuda"
_NO_DEVICE = 100  # cudaErrorNoDevice
_OLDEST_DRIVER = 12_000  # CUDA 12.0, which came with release 525


def import_cupy() -> Any:
    load_cuda_12()
    # numba has a `cuda` of its own, so importing that would not show that numba-cuda is there.
    import_extra("numba_cuda", "cuda", _PURPOSE)
    return import_extra("cupy", "cuda", _PURPOSE)


def count_gpus() -> int:
    """The number of GPUs. To find none is an error."""
    runtime = import_cupy().cuda.runtime
    try:
        _require_driver(runtime.driverGetVersion())
        count: int = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        if error.status != _NO_DEVICE:
            raise Error(
                f"the NVIDIA driver does not start ({error}). Check that `nvidia-smi` works, and "
                "restart the machine if the driver has just been updated."
            ) from None
        count = 0
    if not count:
        raise Error(
            "the NVIDIA driver finds no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use "
            "the device cpu."
        )
    return count


def _require_driver(version: int) -> None:
    if not version:
        raise Error(
            f"{_PURPOSE} needs an NVIDIA driver, and none was found. Install release 525 or later "
            "(in a container, pass `--gpus all`), or use the device cpu."
        )
    if version < _OLDEST_DRIVER:
        raise Error(
            f"the NVIDIA driver supports CUDA {version // 1000}.{version % 1000 // 10}, and "
            f"{_PURPOSE} needs 12.0. Update the driver to release 525 or later."
        )


def require_gpu(index: int) -> None:
    if not 0 <= index < (count := count_gpus()):
        choices = "cuda:0" if count == 1 else f"cuda:0 to cuda:{count - 1}"
        found = "1 GPU" if count == 1 else f"{count} GPUs"
        raise Error(f"there is no device cuda:{index}: the driver finds {found}. Use {choices}.")
