"""The back end for NVIDIA GPUs, in float32. It imports its extra only when a GPU is opened."""

from __future__ import annotations

import logging

from oarlock.kernels.cuda.discovery import count_gpus
from oarlock.kernels.reference import Kernels

_log = logging.getLogger(__name__)


def open_gpu(index: int | None, local_rank: int = 0) -> Kernels:
    """The back end of one GPU.

    With no index, the processes on a machine take its GPUs in turn.
    """
    count = count_gpus()
    from oarlock.kernels.cuda.backend import CudaKernels

    kernels = CudaKernels(local_rank % count if index is None else index)
    _log.warning(
        "the CUDA back end has not yet run on real hardware. To check it on yours, run "
        "`oarlock checkgrad CONFIG --device cuda`."
    )
    return kernels
