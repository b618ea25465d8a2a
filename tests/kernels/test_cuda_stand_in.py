"""The stand-ins refuse what a GPU would, or the tests that are built on them prove nothing."""

import numpy as np
import pytest
from fake_gpu import OutOfMemoryError, cupy, device
from remote_kernels import RemoteKernels

from oarlock.kernels.recording import Derived
from oarlock.kernels.types import address_of

HOST = np.ones(3)


@pytest.fixture(autouse=True)
def fresh_device():
    device.reset()
    yield
    device.reset()


@pytest.mark.parametrize(
    "mistake",
    [
        np.asarray,
        lambda x: x + HOST,
        lambda x: HOST * x,
        lambda x: x + [1, 2, 3],  # noqa: RUF005
        lambda x: HOST[x.astype(int)],
        lambda x: HOST.copy().__setitem__(..., x),
        lambda x: x.__setitem__(slice(None), HOST),
        lambda x: np.copyto(x, HOST),
        lambda x: cupy.concatenate([x, HOST]),
        lambda x: cupy.sum(HOST),
        lambda x: cupy.einsum("i->i", x, out=x),
        lambda x: cupy.logaddexp.reduce(x),
        lambda x: cupy.divide(x, x, where=x > 0),
        lambda x: cupy.repeat(x, x.astype(int)),
        lambda x: x.max(initial=0),
        lambda x: setattr(x.flags, "writeable", False),
        lambda x: range(x.astype(int)[0]),
        lambda x: x.set(HOST.astype(np.float32)),
    ],
)
def test_what_cupy_refuses_is_refused(mistake):
    x = cupy.ones(3)
    with pytest.raises((TypeError, ValueError, AttributeError, NotImplementedError, IndexError)):
        mistake(x)


def test_copies_are_counted():
    x = cupy.asarray([1.0, 2.0])
    total = np.exp(np.float32(0) * x).sum()
    assert (type(total), total.shape, device.uploads, device.reads) == (cupy.ndarray, (), 1, 0)
    assert (float(total), total.item(), bool(total), total.get()) == (2, 2, True, 2)
    assert device.reads == 4


def test_views_lead_to_their_owner():
    block = cupy.zeros(32, np.uint8)
    view = block[8:].view(np.float32).reshape(2, 3)
    view[1][2] += 1
    assert block.base is None and view.base is block and (view + 1).base is None
    assert address_of(view) == address_of(block) + 8 and block.get().view(np.float32)[-1] == 1
    derived = Derived(block, list)
    assert derived.covers(view) and not derived.covers(view.copy())


def test_memory_runs_out_and_comes_back():
    device.memory_limit = device.used_bytes + 10**6
    first = cupy.zeros(10**6, np.uint8)
    with pytest.raises(OutOfMemoryError):
        first.copy()
    del first
    cupy.zeros(10**5, np.uint8)


def test_the_remote_back_end_keeps_host_and_device_apart():
    kernels, table = RemoteKernels(), np.array([0, 0])
    x, y = kernels.zeros(2).reshape(2, 1), kernels.zeros(1).reshape(1, 1)
    kernels.put(x, [[2], [5]])
    kernels.rows.combine(x, y, table, np.arange(2), np.ones(2))
    assert kernels.fetch(y) == 7
    with pytest.raises(TypeError, match="read at once"):
        kernels.rows.combine(x, y, table, table, cupy.ones(2))
    with pytest.raises(TypeError, match="on the device"):
        kernels.matrix.add(np.ones(1, np.float32), y)
    with pytest.raises(TypeError, match="float64"):
        kernels.matrix.add(cupy.ones(1), y)
