"""Opens the device and the model that a command's options name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.system.blas import lower_blas_threads
from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.resources import available_cores
from oarlock.trainer.mpi.consistency import open_together


def open_kernels(device: str, threads: int | None, ranks: Ranks = ALONE) -> Kernels:
    """The kernels of --device. Their count of threads then holds for the whole process."""
    threads = threads or ranks.cores
    kernels = open_device(device, threads, ranks.local_number)
    lower_blas_threads(threads or available_cores())
    return kernels


def open_model(
    model: str, overrides: Sequence[str], parameters: Path | None = None, ranks: Ranks = ALONE
) -> tuple[ResolvedConfig, Mapping[str, Array]]:
    """The config and the weights of MODEL. `parameters` names weights that are kept apart."""
    opened = open_together(ranks, model, overrides, parameters, models_first=True)
    weights = ranks.from_first(lambda: opened.required_weights(model, parameters))
    return opened.resolved, weights
