"""The CUDA back end's host code: graphs, copies, the choice of a GPU, and its messages."""

import gc
import sys
import threading

import numpy as np
import pytest
from fake_cuda import CUDADriverError, CUDARuntimeError
from fake_gpu import device
from simulated_gpu import simulated_gpu

from oarlock.errors import Error, RunError
from oarlock.kernels.cuda import blas, grids, staging
from oarlock.kernels.cuda.blas import load_library
from oarlock.kernels.devices import open_device
from oarlock.kernels.recording import Derived
from oarlock.kernels.types import Window


@pytest.fixture
def machine():
    with simulated_gpu() as machine:
        yield machine


@pytest.fixture
def kernels(machine):
    return open_device("cuda")


def array_of(kernels, values):
    array = kernels.zeros(np.size(values)).reshape(np.shape(values))
    kernels.put(array, values)
    return array


def two_stretches(kernels):
    """A program for y = 2 * |x @ w + bias| + bias, and a function that runs and checks it."""
    w, bias = np.arange(6).reshape(3, 2) - 2, np.array([1, -3])
    x, y = array_of(kernels, np.zeros((2, 3))), array_of(kernels, np.zeros((2, 2)))
    with kernels.record() as steps:
        kernels.matrix.multiply(x, array_of(kernels, w), y, array_of(kernels, bias))
        kernels.compute(lambda: kernels.put(y, abs(kernels.fetch(y))))
        kernels.matrix.add(y, y)
        kernels.matrix.add(array_of(kernels, bias), y)
    program = kernels.link(steps)
    del steps
    gc.collect()  # only the program now keeps the weights

    def run_on(seed):
        values = np.random.default_rng(seed).integers(-9, 9, (2, 3))
        kernels.put(x, values)
        program()
        np.testing.assert_array_equal(kernels.fetch(y), 2 * abs(values @ w + bias) + bias)

    return run_on


def test_a_program_becomes_graphs_on_its_third_run_and_they_see_new_values(machine, kernels):
    run_on = two_stretches(kernels)
    for seed, graphs in enumerate([0, 0, 2, 4, 6]):
        run_on(seed)
        assert machine.counts["graphLaunch"] == graphs
    assert [machine.counts[call] for call in ("endCapture", "sgemm", "launchKernel")] == [2, 3, 9]
    two_stretches(kernels)(0)  # cuBLAS is back on the default stream


def test_graphs_can_be_turned_off(machine, monkeypatch):
    monkeypatch.setenv("OARLOCK_CUDA_GRAPHS", "0")
    run_on = two_stretches(open_device("cuda"))
    for seed in range(4):
        run_on(seed)
    assert machine.counts["endCapture"] == 0


def test_a_capture_that_fails_is_reported_and_the_work_is_still_done(machine, kernels, caplog):
    run_on = two_stretches(kernels)
    machine.failures["endCapture"] = CUDARuntimeError(901)
    for seed in range(5):
        run_on(seed)
    assert caplog.text.count("cannot capture a CUDA graph") == 2


def test_an_interrupt_does_not_leave_a_capture_open(machine, kernels):
    run_on = two_stretches(kernels)
    run_on(0), run_on(1)
    machine.failures["launchKernel"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        run_on(2)
    machine.failures.clear()
    run_on(3)
    assert machine.counts["graphLaunch"] == 2


def test_a_graph_keeps_a_temporary_that_a_later_plan_outgrew(kernels):
    x, total = array_of(kernels, np.ones((20, 2))), kernels.zeros(2)
    with kernels.record() as steps:
        kernels.matrix.sum_rows(x, total)
    program = kernels.link(steps)
    del steps
    for _ in range(3):
        program()
    kernels.gpu.temporary("parts 0", 10_000)
    gc.collect()
    kernels.put(x, 2)
    program()
    assert kernels.fetch(total).tolist() == [40, 40]


def test_a_test_pass_keeps_its_packed_filters_until_the_weights_change(kernels):
    x, w = array_of(kernels, np.ones((1, 2, 2, 2))), array_of(kernels, np.ones((1, 2, 2, 2)))
    y, derived = array_of(kernels, np.zeros((1, 1, 1, 1))), Derived(w, kernels.link)
    with kernels.record(derived) as steps:
        kernels.conv.forward(x, w, None, y, Window((2, 2)))

    def result():
        derived.refresh()
        kernels.link(steps)()
        return kernels.fetch(y).item()

    assert result() == 8
    kernels.put(w, 2)
    assert result() == 8
    derived.expire()
    assert result() == 16


def test_puts_do_not_wait_and_reuse_pinned_memory_only_when_it_is_free(machine, kernels):
    rows = kernels.zeros(200 * 2).reshape(200, 2)
    for i in range(200):  # the stand-in fails if a buffer changes while it is being copied
        kernels.put(rows[i], [i, -i])
        assert i >= staging.MOST_BUFFERS or device.copies_finished == 0
    assert machine.counts["hostAlloc"] == staging.MOST_BUFFERS
    assert kernels.fetch(rows).tolist() == [[i, -i] for i in range(200)]


@pytest.mark.parametrize("largest_staged", [staging.LARGEST, 1])
@pytest.mark.parametrize(("dtype", "bytes_each"), [(np.uint8, 1), (float, 4), (int, 4), (">f4", 4)])
def test_put_casts_and_only_bytes_cross_as_bytes(
    kernels, monkeypatch, dtype, bytes_each, largest_staged
):
    monkeypatch.setattr(staging, "LARGEST", largest_staged)
    values, target = np.arange(250, 256).astype(dtype).reshape(3, 2).T, kernels.zeros(12)
    kernels.put(target[:6].reshape(2, 3), values)
    kernels.put(target[6:].reshape(3, 2).T, values)
    kernels.put(target[:0], [])
    assert kernels.fetch(target).tolist() == [*values.ravel(), *range(250, 256)]
    assert device.uploaded_bytes == 12 * bytes_each


def test_an_array_that_a_kernel_would_misread_is_refused(kernels):
    x = kernels.zeros(4).reshape(2, 2)
    for wrong in (x.T, x.astype(float), x.astype(np.int32)):
        with pytest.raises(TypeError, match="contiguous Floats"):
            kernels.matrix.add(wrong, x)
        with pytest.raises(TypeError, match="contiguous Floats"):
            kernels.matrix.multiply(x, wrong, x)


@pytest.mark.parametrize("rows", [0, 1, 3, 200, 10**4, 10**9])
@pytest.mark.parametrize("width", [0, 1, 3, 33, 1000, 10**9])
def test_grids_are_ones_that_a_gpu_and_the_reductions_take(rows, width):
    makers = grids.cells, grids.whole_rows, grids.column_parts, grids.block_each
    for grid in (*(make(rows, width) for make in makers), grids.tiles(2, rows, width)):
        assert min(grid) >= 1 and grid.blocks_x * grid.blocks_y <= grids.MOST_BLOCKS < 2**16
        assert grid.threads_x * grid.threads_y in (32, 64, 128, 256)


@pytest.mark.parametrize(
    ("name", "local_rank", "index"), [("cuda", 0, 0), ("cuda", 4, 1), ("cuda:2", 1, 2)]
)
def test_the_choice_of_a_gpu_holds_in_every_thread(machine, caplog, name, local_rank, index):
    machine.gpus = 3
    kernels = open_device(name, None, local_rank)
    (warning,) = caplog.messages
    assert "not yet run on real hardware" in warning and "checkgrad CONFIG --device cuda" in warning
    x, seen = kernels.zeros(1), []
    for work in (lambda: kernels.matrix.clear(x), lambda: kernels.compute(int), kernels.wait):
        machine.current_gpu = None  # as it is in a new thread
        work()
        seen.append(machine.current_gpu)
    assert seen == [index] * 3


def test_threads_take_turns(kernels):
    """They share the temporary that holds the parts of a sum."""
    totals = {}

    def add_up(value):
        x, total = array_of(kernels, np.full((20, 2), value)), kernels.zeros(2)
        for _ in range(3):
            kernels.matrix.sum_rows(x, total)
        totals[value] = kernels.fetch(total).tolist()

    threads = [threading.Thread(target=add_up, args=[value]) for value in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {1: [20, 20], 2: [40, 40]}


@pytest.mark.parametrize("module", ["cupy", "numba_cuda"])
def test_a_missing_extra_is_named(machine, module):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, module, None)
        with pytest.raises(Error, match=r'pip install "oarlock\[cuda\]"'):
            open_device("cuda")


def test_a_missing_cublas_is_named(machine):
    from cuda import pathfinder

    def find_nothing(name):
        raise pathfinder.DynamicLibNotFoundError(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blas, "load_library", load_library)
        patch.setattr(pathfinder, "load_nvidia_dynamic_lib", find_nothing)
        with pytest.raises(Error, match=r'needs cuBLAS.*pip install "oarlock\[cuda\]"'):
            open_device("cuda")


@pytest.mark.parametrize(
    ("name", "state", "message"),
    [
        ("cuda", {"driver_version": 0}, "needs an NVIDIA driver, and none was found. Install"),
        ("cuda", {"driver_version": 11_080}, "supports CUDA 11.8, .* Update the driver"),
        ("cuda", {"failures": {"getDeviceCount": CUDARuntimeError(803)}}, "does not start .*803"),
        ("cuda", {"gpus": 0}, "finds no GPU. Check .*CUDA_VISIBLE_DEVICES"),
        ("cuda:1", {}, "no device cuda:1: the driver finds 1 GPU. Use cuda:0.$"),
        ("cuda:4", {"gpus": 4}, "finds 4 GPUs. Use cuda:0 to cuda:3."),
        ("cuda", {"failures": {"setDevice": CUDARuntimeError(46)}}, "GPU 0 .* cannot be opened"),
        ("cuda", {"failures": {"cublasCreate": 3}}, "ran out of memory while starting"),
        ("cuda:-1", {}, "there is no device 'cuda:-1'. Did you mean 'cuda'"),
    ],
)
def test_what_stops_a_gpu_from_opening_is_explained(machine, name, state, message):
    vars(machine).update(state)
    with pytest.raises(Error, match=message):
        open_device(name)


def test_running_out_of_memory_names_the_gpu_the_request_and_the_fix(machine, kernels):
    def shortage(detail):
        wording = (
            rf"^GPU 0 \(Stand-in\) ran out of memory while .*{detail}.*Lower training.batch_size"
        )
        return pytest.raises(RunError, match=wording)

    x = kernels.zeros(10**6)
    with kernels.record() as steps:
        kernels.matrix.clear(x[:1])
        kernels.compute(lambda: x + x)
    device.memory_limit = device.used_bytes
    with shortage("8,000,000 bytes"):
        kernels.zeros(2 * 10**6)
    with shortage("4,000,000 bytes"):
        kernels.link(steps)()
    machine.failures["launchKernel"] = CUDADriverError(2)
    with shortage("driver error 2"):
        kernels.link(steps)()
    machine.failures["launchKernel"] = CUDADriverError(700)  # a bad address is our own bug
    with pytest.raises(CUDADriverError):
        kernels.link(steps)()
