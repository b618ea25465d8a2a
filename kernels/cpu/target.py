"""The host's vector width, and the one table of tile and block sizes that follows from it."""

from __future__ import annotations

import os
import platform

import llvmlite.binding as llvm

CPU_NAME: str = llvm.get_host_cpu_name()
try:
    CPU_FEATURES: str = llvm.get_host_cpu_features().flatten()
except RuntimeError:  # LLVM cannot list them on every system
    CPU_FEATURES = ""
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")

# Lanes -> ({vectors across a tile: its rows}, depth block). A tile of sums and one row of the
# right-hand matrix fill the vector registers: 16 of them with AVX2, 32 with NEON and AVX-512.
# Each row also takes a general register, which caps the rows at 9. A depth block of the widest
# panel fits the L1 cache.
_SIZES = {
    4: ({4: 6, 2: 8, 1: 9}, 320),
    8: ({2: 6, 1: 9}, 320),
    16: ({4: 6, 2: 8, 1: 9}, 128),
}


def lanes_for(features: str) -> int:
    present = features.split(",")
    return 16 if "+avx512f" in present else 8 if "+avx" in present else 4


def _chosen_lanes() -> int:
    # LLVM splits or widens vectors as it must, so any width runs, and is tested, on any host.
    wanted = os.environ.get("OARLOCK_VECTOR_LANES", "")
    return int(wanted) if wanted in map(str, _SIZES) else lanes_for(CPU_FEATURES)


LANES = _chosen_lanes()
TILE_ROWS, DEPTH_BLOCK = _SIZES[LANES]
WIDEST_TILE = max(TILE_ROWS)
ROW_BLOCK = 216  # a multiple of every tile's rows; this many rows of A stay in the L2 cache
COLUMN_BLOCK = 64  # columns of B that a matrix product packs at a time


def whole_vectors(count: int) -> int:
    """`count` floats, rounded up to fill their last vector."""
    return -(-count // LANES) * LANES
