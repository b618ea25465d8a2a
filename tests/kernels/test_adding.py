"""What a new operation, or a new activation, gets without a line in any other file."""

import inspect

import device_checks as checks
import fake_gpu
import numpy as np
import pytest
from helpers import after_fc, assert_close, graph
from kernel_cases import CASES, build
from remote_kernels import families_of
from simulated_gpu import simulated_gpu

import oarlock
from oarlock.interop.onnx.model import OnnxOutput, to_onnx
from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.cuda.backend import CudaKernels
from oarlock.kernels.recording import recorded
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.activation import ACTIVATIONS, ActivationSpec
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.proto import DataConfig


def test_a_new_operation_of_the_reference_runs_on_the_gpu(monkeypatch):
    @recorded
    def ramp(self, x, y):
        y[...] = np.maximum(x, self.xp.arange(len(x)))

    monkeypatch.setattr(MatrixKernels, "ramp", ramp, raising=False)
    with simulated_gpu():
        kernels = CudaKernels()
        x = kernels.zeros(3)
        y = kernels.zeros(3)
        with kernels.record() as steps:
            kernels.matrix.ramp(x, y)
            kernels.matrix.add(x, y)  # a CUDA kernel
        kernels.put(x, [5, -5, 1])
        fake_gpu.device.reset()
        kernels.link(steps)()
        assert (fake_gpu.device.reads, fake_gpu.device.uploads) == (0, 0)
        assert kernels.fetch(y).tolist() == [10, -4, 3]


@pytest.fixture
def softsign(monkeypatch):
    spec = ActivationSpec(
        lambda x: x / (1 + np.abs(x)),
        lambda x, y, dy: dy * np.square(1 - np.abs(y)),
        in_place=True,
        is_signed=True,
    )
    monkeypatch.setitem(ACTIVATIONS, "softsign", spec)
    return after_fc("type: fc, size: 2, active_type: softsign")


def test_an_activation_that_is_only_in_the_table_trains_on_every_back_end(softsign):
    checks.check_case(softsign, CpuKernels(1))
    with simulated_gpu():
        kernels = CudaKernels()
        x = kernels.upload([[-3, 1]])
        dy = kernels.upload([[16, 8]])
        kernels.activation.forward("softsign", x, x)
        kernels.activation.backward("softsign", x, x, dy, dy)
        assert_close(kernels.fetch(x), [[-0.75, 0.5]])
        assert_close(kernels.fetch(dy), [[1, 2]])


def test_an_activation_that_is_only_in_the_table_is_named_as_not_exportable(softsign):
    model = graph(*softsign)
    weights = {name: np.zeros(each.spec.shape) for name, each in model.parameters.items()}
    with pytest.raises(oarlock.Error, match="its activation softsign has no counterpart in ONNX"):
        to_onnx(model, weights, DataConfig(), [OnnxOutput("y", model.outputs[0], {})])


def test_every_operation_has_a_case():
    kernels = ReferenceKernels()
    waiting = set()

    def noting(label, method):
        def operation(*arguments, **keywords):
            waiting.discard(label)
            method(*arguments, **keywords)

        return operation

    for family_name, family in families_of(kernels).items():
        for name, method in inspect.getmembers(family, inspect.ismethod):
            if not name.startswith("_"):
                waiting.add(label := f"{family_name}.{name}")
                setattr(family, name, noting(label, method))
    assert "matrix.multiply" in waiting
    for name in CASES:
        operation, *arrays = build(name)
        operation(kernels, *arrays)
    assert not waiting, "give each a case in tests/support/kernel_cases.py"
