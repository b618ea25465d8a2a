"""How many threads the kernels and NumPy's BLAS get."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, run

from oarlock.kernels.devices import open_device
from oarlock.system import blas, cores, resources, windows


def blas_threads():
    return max(each["num_threads"] for each in blas._libraries().info())


@pytest.fixture(autouse=True)
def no_request(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.fixture
def four_blas_threads():
    if sys.platform == "darwin" and not blas._libraries().info():
        pytest.skip("NumPy uses Apple's Accelerate, which has no count of threads")
    with blas._libraries().limit(limits=4):
        yield


@pytest.mark.parametrize(
    ("value", "threads"), [("1", 1), ("12", 12), ("3,2", 3), ("", 8), ("0", 8), ("all", 8)]
)
def test_omp_num_threads_is_the_default(value, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.setattr(resources, "usable_cores", lambda: frozenset(range(8)))
    monkeypatch.setattr(resources, "_quota", lambda: 99)
    assert open_device().threads == threads
    assert open_device(threads=2).threads == 2


@pytest.mark.parametrize(
    ("bound", "found"), [({0, 1, 2, 3, 4}, {0, 2, 4}), ({1, 3}, {0, 2}), ({9}, {9})]
)
def test_the_hardware_threads_of_a_core_count_once(bound, found, monkeypatch):
    for number, siblings in enumerate(["0-1", "0-1", "2,3", "2,3", "4"]):
        Path(f"cpu{number}/topology").mkdir(parents=True)
        Path(f"cpu{number}/topology/thread_siblings_list").write_text(f"{siblings}\n")
    monkeypatch.setattr(windows, "IS_WINDOWS", False)
    monkeypatch.setattr(cores, "_PROCESSORS", Path())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: bound, raising=False)
    assert cores.usable_cores() == found


@pytest.mark.parametrize(("performance", "count"), [(6, 6), (0, 10)])
def test_a_mac_s_efficiency_cores_do_not_count(performance, count, monkeypatch):
    numbers = {"hw.perflevel0.physicalcpu": performance, "hw.physicalcpu": 10}
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(windows, "IS_WINDOWS", False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(cores, "_sysctl", numbers.get)
    assert len(cores.usable_cores()) == count


@pytest.mark.usefixtures("four_blas_threads")
def test_a_command_holds_blas_to_the_container_s_quota(project, monkeypatch):
    monkeypatch.setattr(resources, "_quota", lambda: 1)
    assert run("train", project, "--num-passes=1", "--device=reference").status == 0
    assert blas_threads() == 1


@pytest.mark.usefixtures("four_blas_threads")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("threads", "within"), [(2, 2), (7, 4)])
def test_from_python_blas_is_held_only_while_a_program_runs(device, threads, within):
    kernels = open_device(device, threads)
    seen = np.zeros(1)
    with kernels.record() as steps:
        kernels.compute(lambda: seen.fill(blas_threads()))
    kernels.link(steps)()
    assert (seen[0], blas_threads()) == (within, 4)


@pytest.mark.usefixtures("four_blas_threads")
def test_limits_that_overlap_in_two_threads_leave_none_behind():
    entered = threading.Event()
    released = threading.Event()

    def outlast_the_first():
        with blas.blas_within(1):
            entered.set()
            assert released.wait(60)

    with ThreadPoolExecutor(1) as pool:
        with blas.blas_within(2):
            second = pool.submit(outlast_the_first)
            assert entered.wait(60)
        released.set()
        second.result()
    assert blas_threads() == 4
