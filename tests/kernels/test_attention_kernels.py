"""Attention's fast kernels against the float64 reference."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kernel_cases import attention, rotary_positions
from kernel_checks import compare, normal, output, seeds

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.reference.attention import Heads
from oarlock.kernels.reference.rows import RowDropout

pytestmark = pytest.mark.usefixtures("guarded_buffers")

length = st.integers(0, 40) | st.sampled_from([0, 1, 63, 64, 65, 129, 200])
sizes = st.sampled_from([1, 3, 8, 17, 24, 32, 64, 80])


@settings(max_examples=40)
@given(
    lengths=st.lists(st.tuples(length, length), min_size=1, max_size=4),
    is_cross=st.booleans(),
    counts=st.sampled_from([(1, 1), (2, 2), (3, 1), (4, 2)]),
    size=sizes,
    causal=st.booleans(),
    rate=st.sampled_from([0, 0.3]),
    thread_count=st.integers(1, 3),
    seed=seeds,
)
@example([(3, 3), (400, 400)], False, (1, 1), 24, True, 0.3, 3, 0)  # in three parts
@example([(300, 70), (0, 9), (5, 0)], True, (2, 1), 8, False, 0, 2, 0)
@example([(270, 333), (140, 9)], True, (1, 1), 17, True, 0, 2, 0)
def test_attention(lengths, is_cross, counts, size, causal, rate, thread_count, seed):
    own, other = zip(*lengths, strict=True)
    rng = np.random.default_rng(seed)
    operation, *arrays = attention(
        rng, own, other if is_cross else None, counts, size, causal, rate
    )
    compare(operation, thread_count, *arrays)


@settings(max_examples=15)
@given(
    lengths=st.lists(length, min_size=1, max_size=4).filter(any),
    half=sizes,
    thread_count=st.integers(1, 3),
    seed=seeds,
)
def test_rotary_positions(lengths, half, thread_count, seed):
    operation, *arrays = rotary_positions(np.random.default_rng(seed), lengths, 2 * half)
    compare(operation, thread_count, *arrays)


def test_one_long_sequence_with_one_head_is_shared_among_the_threads():
    x, y, log_sums, steps = output(999, 24), output(999, 8), output(999, 1), np.array([999])
    kernels, operands = CpuKernels(3), (Heads(1, 1, 8, 8, True), steps, steps, x, x, y, log_sums)
    with kernels.record() as launches:
        kernels.attention.forward(*operands)
        kernels.attention.backward(*operands, y, x, x)
    assert [each.tasks for each in launches] == [3] * 4


@pytest.mark.parametrize("column", [0, 4, 8], ids=["query", "key", "value"])
def test_a_nan_flows_on(column):
    x, y, steps = normal(np.random.default_rng(0), 70, 12), output(70, 4), np.array([70])
    x[2, column] = np.nan
    CpuKernels(1).attention.forward(Heads(1, 1, 4, 4), steps, steps, x, x, y, output(70, 1))
    assert np.isnan(y[:, 0]).sum() == (1 if column == 0 else 70)


def test_scores_that_would_overflow_an_exponential_pick_one_value():
    x, y, steps = np.ones((150, 3), np.float32), output(150, 1), np.array([150])
    x[:, 1] = -1e30 * abs(np.arange(150) - 100) - 1e30
    x[:, 2] = np.arange(150)
    CpuKernels(1).attention.forward(Heads(1, 1, 1, 1), steps, steps, x, x, y, output(150, 1))
    assert (y == 100).all()


def test_weights_are_dropped_at_their_rate_and_independently():
    """With equal scores and one-hot values, the output is the mask."""
    count, steps = 128, np.array([128])
    x = np.hstack([np.zeros((count, 3 * count)), np.eye(count)], dtype=np.float32)
    y, dropout = output(count, 2 * count), RowDropout(np.array([5, 6, 0], np.int32), 7, 0.25, 4 / 3)
    heads = Heads(2, 1, count, 2 * count)
    CpuKernels(1).attention.forward(heads, steps, steps, x, x, y, output(count, 2), dropout)
    np.testing.assert_allclose(y[y > 0], 1 / count / 0.75, rtol=1e-6)
    is_dropped = (y == 0).reshape(count, 2, count)
    assert abs(is_dropped.mean() - 0.25) < 0.01
    for axis in range(3):
        assert abs((is_dropped & np.roll(is_dropped, 1, axis)).mean() - 0.25**2) < 0.007
