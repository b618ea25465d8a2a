"""The cases of tests/support/kernel_cases.py on the CUDA back end, against the float64 reference.

They run in numba's simulator or, with OARLOCK_TEST_GPU=1, on the first GPU.
"""

import contextlib
import os

import numpy as np
import pytest
import simulated_gpu
from kernel_cases import CASES, build
from kernel_checks import GUARD, GUARD_VALUE
from remote_kernels import families_of

from oarlock.kernels.cuda import conv, rows
from oarlock.kernels.cuda.backend import CudaKernels
from oarlock.kernels.reference import ReferenceKernels

ON_GPU = os.environ.get("OARLOCK_TEST_GPU") == "1"


def check(name, full_size=False, back_end=CudaKernels):
    operation, *arrays = build(name)
    wanted = [a.astype(np.float64) if a.dtype.kind == "f" else a.copy() for a in arrays]
    operation(ReferenceKernels(np.float64), *wanted)
    with contextlib.nullcontext() if ON_GPU else simulated_gpu.simulated_gpu(full_size=full_size):
        results = run(back_end(0), operation, arrays)
    for number, (whole, expected) in enumerate(zip(results, wanted, strict=True)):
        assert (whole[:GUARD] == GUARD_VALUE).all() and (whole[-GUARD:] == GUARD_VALUE).all()
        atol = 1e-5 * np.abs(expected[np.abs(expected) < 1e30]).max(initial=1)
        actual = whole[GUARD:-GUARD].reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, 1e-5, atol, err_msg=f"array {number}")


def run(kernels, operation, arrays):
    # Of the exact size, and full of NaN, as if an earlier operation had left them so.
    kernels.gpu.temporary = lambda name, size: spoiled(kernels, name, size)
    guarded = [np.pad(a.ravel(), GUARD, constant_values=GUARD_VALUE) for a in arrays]
    wholes = [kernels.zeros(each.size, each.dtype) for each in guarded]
    views = [w[GUARD:-GUARD].reshape(a.shape) for w, a in zip(wholes, arrays, strict=True)]
    with kernels.record() as steps:
        operation(kernels, *views)
    program = kernels.link(steps)
    for _ in range(4 if ON_GPU else 1):  # the last runs there are a graph's
        for whole, values in zip(wholes, guarded, strict=True):
            kernels.put(whole, values)
        program()
    return [kernels.fetch(whole) for whole in wholes]


def spoiled(kernels, name, size):
    """Temporaries of one name and size are still one array, so a clash of names shows."""
    made = vars(kernels).setdefault("temporaries", {})
    return made.setdefault((name, size), kernels.xp.full(size, np.nan, np.float32))


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that the cases take several chunks of samples, and several spans of ids."""
    monkeypatch.setattr(conv, "MOST_PATCH_VALUES", 400)
    monkeypatch.setattr(rows, "SPAN", 7)


@pytest.fixture(scope="module")
def passed():
    simulated_gpu.launched.clear()
    return set()


@pytest.mark.parametrize("name", CASES)
def test_an_operation_matches_the_reference(name, passed):
    check(name)
    passed.add(name)


@pytest.mark.parametrize("name", ["a_nan_survives-3", "broadcasts-1", "ids_are_moved_too-0"])
def test_with_blocks_of_their_real_size(name):
    check(name, full_size=True)


@pytest.mark.skipif(ON_GPU, reason="only the simulator notes which kernels ran")
def test_the_cases_run_every_kernel(passed):
    for name in CASES.keys() - passed:  # those that another process or a filter took
        check(name)
    assert simulated_gpu.launched == set(simulated_gpu.KERNELS)


def without_kernels(index):
    """The CUDA back end as it would be if it overrode nothing."""
    kernels = CudaKernels(index)
    for name, family in families_of(ReferenceKernels()).items():
        setattr(kernels, name, type(family)(kernels.recorder, kernels.xp))
    return kernels


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][1] != ("gelu",)])
def test_cupy_can_run_the_reference(name):
    """All but gelu, whose erfc is Python's."""
    check(name, back_end=without_kernels)
