"""The CPU back end's surroundings: vector widths, the kernel cache, and threads."""

import multiprocessing
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import guards
import numpy as np
import pytest
from helpers import ROOT, python

from oarlock.kernels.cpu import CpuKernels, target

ADD = """
import logging, sys
import numpy as np
from oarlock.kernels.cpu import CpuKernels
logging.basicConfig(level=logging.INFO)
y = np.ones(5, np.float32)
CpuKernels(1).matrix.add(np.full(5, 2, np.float32), y)
print(y.sum(), "numba" in sys.modules)
"""


def add_with_cache(folder, **environment):
    return python("-c", ADD, env=os.environ | {"OARLOCK_CACHE_DIR": str(folder)} | environment)


@pytest.mark.slow
@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {target.LANES}))
def test_kernels_match_the_reference_at_the_other_vector_widths(lanes):
    environment = os.environ | {"OARLOCK_VECTOR_LANES": str(lanes)}
    chosen = python(
        "-c", "from oarlock.kernels.cpu.target import LANES; print(LANES)", env=environment
    )
    assert chosen.out.strip() == str(lanes)
    names = (
        "test_cpu_matches_reference.py",
        "test_image_kernels.py",
        "test_attention_kernels.py",
        "test_row_kernels.py",
        "test_packed_weights.py",
    )
    tests = [Path(__file__).with_name(name) for name in names]
    pytest_script = "import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))"
    options = ["-qx", "-p", "no:cacheprovider"]
    if not os.environ.get("OARLOCK_ALL_WIDTHS"):  # compiling all the kernels takes minutes
        options += ["-k", "test_matrix_product or test_activations or int8_product"]
    result = python("-c", pytest_script, *options, *tests, env=environment)
    assert result.status == 0, result.out


@pytest.mark.parametrize(
    ("features", "lanes"),
    [("+avx,+avx2,+avx512f", 16), ("+avx,+avx2,-avx512f", 8), ("+neon,+fp-armv8", 4), ("-avx", 4)],
)
def test_the_width_follows_the_host(features, lanes):
    assert target.lanes_for(features) == lanes


def test_a_cold_cache_says_so_once_a_warm_one_needs_no_numba_and_a_damaged_one_is_rebuilt():
    cold = add_with_cache("cache")
    assert (cold.out, cold.err.count("Compiling")) == ("15.0 True\n", 1)
    assert add_with_cache("cache")[1:] == ("15.0 False\n", "")
    first, second = Path("cache").rglob("*.kernel")
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-9] + b"scribbled")
    assert add_with_cache("cache").out == "15.0 True\n"
    assert add_with_cache("cache").out == "15.0 False\n"


def test_a_cache_that_cannot_be_written_is_only_a_warning():
    Path("file").touch()
    result = add_with_cache("file/cache")
    assert (result.out, result.err.count("OARLOCK_CACHE_DIR")) == ("15.0 True\n", 1)


def test_a_changed_helper_in_another_file_is_recompiled():
    for package in ("kernels", "runtime", "system"):
        shutil.copytree(ROOT / package, f"copy/oarlock/{package}")
    for file in ROOT.glob("*.py"):
        shutil.copy(file, "copy/oarlock")
    assert add_with_cache("cache", PYTHONPATH="copy").out == "15.0 True\n"
    helper = Path("copy/oarlock/kernels/cpu/native/simd.py")
    helper.write_text(helper.read_text().replace("builder.fadd(a, b,", "builder.fsub(a, b,"))
    assert add_with_cache("cache", PYTHONPATH="copy").out == "-5.0 True\n"


def repeated_sums(threads):
    """Many small parallel kernels, where a task that is lost or run twice changes the result."""
    kernels, x, y = CpuKernels(threads), np.ones(60_000, np.float32), np.zeros(60_000, np.float32)
    with kernels.record() as steps:
        for _ in range(50):
            kernels.matrix.add(x, y)
    program = kernels.link(steps)
    for turn in range(40):
        program()
        time.sleep(0.005 * (turn % 3))  # sometimes long enough for the workers to fall asleep
    return set(y.tolist())


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_every_task_runs_once(threads):
    assert repeated_sums(threads) == {2000}


def test_python_threads_can_share_the_workers():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(repeated_sums, [2, 2, 2])) == [{2000}] * 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_can_compute():
    repeated_sums(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(repeated_sums, [2]).get(timeout=60) == {2000}


def test_denormals_are_flushed_inside_kernels_only():
    tiny, y = np.full(3, 1e-40, np.float32), np.zeros(3, np.float32)
    CpuKernels(1).matrix.add(tiny, y)
    assert not y.any()
    assert (tiny + tiny).all()


@pytest.mark.parametrize("x", [np.ones(4), np.ones(8, np.float32)[::2]])
def test_a_kernel_is_never_given_an_array_that_it_would_misread(x):
    with pytest.raises(TypeError, match="contiguous"):
        CpuKernels(1).matrix.add(x, np.ones(4, np.float32))


def test_the_guards_notice_a_kernel_that_writes_past_its_buffer():
    with pytest.MonkeyPatch.context() as patch:
        guards.install(patch)
        kernels = CpuKernels(1)
        x, y = kernels.zeros(8), kernels.zeros(7)
        with pytest.raises(AssertionError, match="out of bounds"):
            kernels.matrix.transpose(x.reshape(1, 2, 4), np.lib.stride_tricks.as_strided(y, (8,)))


def test_workers_use_no_processor_while_there_is_no_work():
    repeated_sums(3)
    time.sleep(0.2)
    workers = [each for each in threading.enumerate() if each.name == "oarlock"]
    waiting = (sys._current_frames()[each.ident].f_code.co_name == "wait" for each in workers)
    assert workers and all(waiting)
