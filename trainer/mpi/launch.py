"""What mpiexec or srun says of this process, before any MPI library is loaded."""

from __future__ import annotations

import os
from typing import NamedTuple

# The variables with the count of ranks, this one's number, and its number on its host.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK"),
    ("PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"),  # MPICH and Intel MPI
    # Last, since mpiexec itself runs within a step. SLURM_NTASKS is set without srun too.
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"),
)


class Launch(NamedTuple):
    """The place of this process among the ranks, as the launcher's variables give it."""

    ranks: int
    number: int
    local_number: int
    is_open_mpi: bool = False


def launch() -> Launch | None:
    """How this process was launched, or None if it is on its own."""
    if os.environ.get("OARLOCK_MPI") == "0":
        return None
    for names in _LAUNCHERS:
        ranks, number, local = (os.environ.get(name, "") for name in names)
        if ranks.isdecimal() and number.isdecimal():
            local = local if local.isdecimal() else number
            found = Launch(int(ranks), int(number), int(local), names[0].startswith("OMPI"))
            return found if found.ranks > 1 else None
    return None
