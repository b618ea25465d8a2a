"""Runs the tests on the oldest or the newest versions: versions.py WHICH [PYTEST'S ARGUMENTS...]

oldest  the oldest Python, with every floor of setup.cfg pinned
newest  the newest Python, with the newest packages
cuda    the newest Python for numba-cuda, on the tests that compile for a GPU
short   the newest Python and core packages, on one training in place of the tests
"""

import sys
import tempfile
from pathlib import Path

from environments import BUILD, fresh_python, run
from requirements import CORE, EXTRAS, NEWEST_PYTHON_FOR_CUDA, OLDEST_PYTHON, floors

IN_PARALLEL = "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"


def install(python: Path, *requirements: str) -> None:
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
    run(python, "--version")
    run(python, "-m", "pip", "freeze", "--exclude-editable")


def test(python: Path, *arguments: str) -> None:
    run(python, "-m", "pytest", *IN_PARALLEL, *arguments)


def oldest(*arguments: str) -> None:
    python = fresh_python("oldest", f"python={OLDEST_PYTHON}", "pip")
    install(python, "--editable=.[dev]", *floors(CORE + EXTRAS["dev"]))
    test(python, *arguments)


def newest(*arguments: str) -> None:
    python = fresh_python("newest", "python", "pip")
    install(python, "--editable=.[dev]")
    test(python, *arguments)


def cuda(*arguments: str) -> None:
    if sys.platform == "darwin":
        print("There is no numba-cuda for a Mac.")
        return
    python = fresh_python("cuda", f"python={NEWEST_PYTHON_FOR_CUDA}", "pip")
    install(python, "--editable=.[dev]")
    test(python, "tests/kernels/test_cuda_compiles.py", *arguments)


def short() -> None:
    python = fresh_python("short", "python", "pip")
    install(python, "--editable=.")
    with tempfile.TemporaryDirectory() as folder:
        train = "train", "penguins", "--num-passes=1", "--save-dir", folder
        run(python, "-m", "oarlock", *train, OARLOCK_CACHE_DIR=str(BUILD / "short" / "cache"))


if __name__ == "__main__":
    checks = {"oldest": oldest, "newest": newest, "cuda": cuda, "short": short}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    checks[sys.argv[1]](*sys.argv[2:])
