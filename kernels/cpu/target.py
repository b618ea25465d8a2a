"""The host's vector width, and the one table of tile and block sizes that follows from it."""

from __future__ import annotations

import enum
import os
import platform

import llvmlite.binding as llvm

from oarlock.kernels.weights import BLOCK
from oarlock.system.processor import has_arm_dot_product


def host_features() -> str:
    """What the processor can do, as LLVM writes it: "+avx2,-avx512f"."""
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every system
        features = llvm.FeatureMap()
    if has_arm_dot_product():  # LLVM's list for Linux leaves it out
        features["dotprod"] = True
    return str(features.flatten())


CPU_NAME: str = llvm.get_host_cpu_name()
CPU_FEATURES = host_features()
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")

# Lanes -> ({vectors across a tile: the heights that it comes in}, depth block, packed depth). The
# tallest tile and one row of the right-hand matrix fill the vector registers: 16 of them with AVX2,
# 32 with NEON and AVX-512. Each row also takes a general register, which caps the rows at 8. The
# shorter tiles take the last rows. A depth block of the widest panel fits the L1 cache. The packed
# depth of COLUMN_BLOCK columns fills at most half of the L2 cache.
_SIZES: dict[int, tuple[dict[int, tuple[int, ...]], int, int]] = {
    4: ({4: (2, 4, 6), 3: (4, 8), 2: (4, 8), 1: (8,)}, 320, 256),
    8: ({2: (2, 4, 6), 1: (8,)}, 320, 256),
    16: ({4: (2, 4, 6), 3: (4, 8), 2: (4, 8), 1: (8,)}, 128, 384),
}


def lanes_for(features: str) -> int:
    present = features.split(",")
    if "+avx512f" in present:
        return 16
    return 8 if "+avx" in present else 4


class DotInstruction(enum.Enum):
    """The instructions that multiply bytes, and add four neighbouring products."""

    VNNI = "vpdpbusd"
    PAIRS = "pmaddubsw"  # and then pmaddwd: SSSE3, AVX2 and AVX-512 without VNNI
    NEON = "sdot"
    PLAIN = "what LLVM makes of 16-bit products"

    @property
    def has_unsigned_weights(self) -> bool:
        return self in (DotInstruction.VNNI, DotInstruction.PAIRS)


def dot_for(name: str, features: str, lanes: int) -> DotInstruction:
    """LLVM aborts on an instruction that the processor lacks, so it is never guessed."""
    present = set(features.split(","))
    has_wide_vnni = {"+avx512vnni", "+avx512vl"} <= present
    if has_wide_vnni or ("+avxvnni" in present and lanes < 16):
        return DotInstruction.VNNI
    if {4: "+ssse3", 8: "+avx2", 16: "+avx512bw"}[lanes] in present:
        return DotInstruction.PAIRS
    is_apple_m = name.startswith(("apple-m", "apple-a14", "apple-a15", "apple-a16"))
    return (
        DotInstruction.NEON
        if lanes == 4 and ("+dotprod" in present or is_apple_m)
        else DotInstruction.PLAIN
    )


def _chosen_lanes() -> int:
    # LLVM splits or widens vectors as it must, so any width runs, and is tested, on any host.
    wanted = os.environ.get("OARLOCK_VECTOR_LANES", "")
    return int(wanted) if wanted in map(str, _SIZES) else lanes_for(CPU_FEATURES)


LANES = _chosen_lanes()
TILE_HEIGHTS, DEPTH_BLOCK, PACKED_DEPTH = _SIZES[LANES]
PANEL = max(TILE_HEIGHTS) * LANES  # the columns of the widest tile
HAS_MASKED_STORES = LANES == 16  # NEON has none, and AVX2's are microcoded on AMD processors
# A block of C, and a depth block of A and B for it, stay in the L2 cache.
ROW_BLOCK = 216  # a multiple of every tile's rows
COLUMN_BLOCK = 256
LINE = 16  # floats in a cache line
STRIP = 48  # rows of A that go past a packed block together: whole tiles, and whole lines
STRIP_GROUP = 8  # rows that lie side by side in a packed strip
FEWEST_ROWS = 24  # of a product, that repay a task for bringing B into its cache
DOT = dot_for(CPU_NAME, CPU_FEATURES, LANES)
WORD = 4  # int8 values
BLOCK_WORDS = BLOCK // WORD
RECORD = BLOCK_WORDS + 2  # the words of a quantized block of a row; see native/int8_tile.py
INT8_TILE_ROWS = (
    6 if DOT in (DotInstruction.VNNI, DotInstruction.NEON) else 4
)  # the others need registers to work in


def whole_vectors(count: int) -> int:
    """`count` floats, rounded up to fill their last vector."""
    return -(-count // LANES) * LANES
