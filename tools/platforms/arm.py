"""Runs the kernels' tests on two emulated ARM processors: arm.py [PYTEST'S ARGUMENTS...]"""

import sys
from pathlib import Path
from typing import NamedTuple

from environments import BUILD, ROOT, fresh_python, require_program, run
from requirements import CORE

PYTHON = "3.11"
# Emulation is some twenty times slower, so this is one case of each kernel, and then what
# depends on the processor. No test may start a process, which the emulator would not follow.
PACKED = "tests/kernels/test_packed_weights.py"
INT8 = [PACKED, "-k", "int8 or packed_table"]
EVERY_KERNEL = [
    PACKED,
    "tests/kernels/test_cases_on_the_cpu.py",
    "tests/kernels/test_runtime.py::test_every_task_runs_once",
    "tests/kernels/test_runtime.py::test_denormals_are_flushed_inside_kernels_only",
]


class Processor(NamedTuple):
    """One of qemu's processors, and what the kernels must make of it."""

    name: str
    part: str
    features: str
    dot: str  # the DotInstruction
    tests: list[str]


PROCESSORS = [
    Processor("cortex-a72", "0xd08", "fp asimd crc32", "PLAIN", INT8),
    Processor("neoverse-n1", "0xd0c", "fp asimd crc32 atomics asimddp", "NEON", EVERY_KERNEL),
]


def arm_python() -> Path:
    """An interpreter for ARM, with a C library beside it and the packages that the tests need."""
    packages = f"python={PYTHON}", "sysroot_linux-aarch64=2.28"
    pretended = {"CONDA_SUBDIR": "linux-aarch64", "CONDA_OVERRIDE_GLIBC": "2.28"}
    python = fresh_python("arm", *packages, **pretended)
    site = python.parents[1] / "lib" / f"python{PYTHON}" / "site-packages"
    run(
        *(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", site),
        *(f"--python-version={PYTHON}", "--only-binary=:all:"),
        *("--platform=manylinux2014_aarch64", "--platform=manylinux_2_28_aarch64"),
        *(*CORE, "hypothesis", "pytest"),
    )
    (site / "oarlock").symlink_to(ROOT)
    return python


def test_on(processor: Processor, qemu: str, python: Path, arguments: list[str]) -> None:
    # LLVM reads /proc/cpuinfo, and an older qemu shows it the host's unless the root has one.
    root = BUILD / "arm" / "aarch64-conda-linux-gnu" / "sysroot"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text(
        f"processor : 0\nFeatures : {processor.features}\n"
        f"CPU implementer : 0x41\nCPU part : {processor.part}\n"
    )
    emulated = qemu, "-cpu", processor.name, "-L", root, python
    check = f"""
from oarlock.kernels.cpu.target import CPU_NAME, DOT
print("== The kernels are for", CPU_NAME, "and use", DOT.value)
assert DOT.name == {processor.dot!r}
"""
    run(*emulated, "-c", check)
    run(*emulated, "-m", "pytest", *(arguments or processor.tests))


if __name__ == "__main__":
    qemu = require_program(
        ["qemu-aarch64-static", "qemu-aarch64"], "On Debian, install qemu-user-static."
    )
    python = arm_python()
    for each in PROCESSORS:
        test_on(each, qemu, python, sys.argv[1:])
