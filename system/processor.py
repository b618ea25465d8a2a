"""What the processor can do, where LLVM does not find it out."""

from __future__ import annotations

import ctypes
import platform
import sys

_AT_HWCAP = 16  # the entry of Linux's auxiliary vector that has a bit for each feature
_HWCAP_ASIMDDP = 1 << 20


def has_arm_dot_product() -> bool:
    """Whether it is an ARM processor with `sdot`, under Linux."""
    is_arm_linux = sys.platform == "linux" and platform.machine() == "aarch64"
    return is_arm_linux and bool(_hardware_bits() & _HWCAP_ASIMDDP)


def _hardware_bits() -> int:
    return int(ctypes.CDLL(None).getauxval(ctypes.c_ulong(_AT_HWCAP)))
