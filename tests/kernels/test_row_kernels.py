"""The fast gates, norms, positions and softmax cost, against the float64 reference."""

import kernel_cases
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_checks import compare, seeds, threads, widths

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.activation import GLU_ACTIVATIONS
from oarlock.kernels.reference.cost import ClassShares

pytestmark = pytest.mark.usefixtures("guarded_buffers")
counts = st.integers(1, 9) | st.integers(200, 400)  # the larger are shared among the threads


def check(case, thread_count, seed, *variant):
    operation, *arrays = case(np.random.default_rng(seed), *variant)
    compare(operation, thread_count, *arrays)


@settings(max_examples=40)
@given(st.sampled_from(GLU_ACTIVATIONS), counts, widths, threads, seeds)
def test_gates(name, count, width, thread_count, seed):
    check(kernel_cases.gates, thread_count, seed, name, count, width)


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "silu"])
def test_gated_activations_are_accurate_over_the_whole_range(name):
    x = np.concatenate([np.linspace(-12, 12, 20001), [-1e9, -100, 100, 1e9]])[None].astype("f4")
    got = np.empty((2, *x.shape), np.float32)
    wanted = np.empty(got.shape)
    CpuKernels(1).activation.forward_with_slopes(name, x, *got)
    ReferenceKernels(np.float64).activation.forward_with_slopes(name, x.astype(float), *wanted)
    np.testing.assert_allclose(got[0], wanted[0], rtol=3e-7, atol=5e-7)
    np.testing.assert_allclose(got[1], wanted[1], rtol=0, atol=3e-6)


@settings(max_examples=60)
@given(st.booleans(), st.sampled_from([None, 0.0, 0.4]), counts, widths, threads, seeds)
def test_norms(centres, rate, count, width, thread_count, seed):
    check(kernel_cases.row_norms, thread_count, seed, centres, rate, count, width)


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 9) | st.integers(60, 300), min_size=1, max_size=5).filter(any),
    widths,
    threads,
    seeds,
)
def test_positions(lengths, half, thread_count, seed):
    check(kernel_cases.positions, thread_count, seed, lengths, half)


@settings(max_examples=60)
@given(
    st.tuples(counts, widths) | st.tuples(st.integers(1, 20), st.sampled_from([1024, 2063])),
    st.sampled_from([1, 1000]),
    st.integers(0, 2),
    threads,
    seeds,
)
def test_softmax_costs(shape, scale, shares, thread_count, seed):
    check(kernel_cases.softmax_costs, thread_count, seed, *shape, scale, shares)


def test_a_nan_anywhere_in_a_row_reaches_the_softmax_cost():
    x = np.zeros((37, 37), np.float32)
    np.fill_diagonal(x, np.nan)
    labels, winners = np.zeros((2, 37), np.int32)
    cost = np.zeros((37, 1), np.float32)
    statistics = np.zeros((37, 2), np.float32)
    CpuKernels(1).cost.softmax_cross_entropy(x, labels, ClassShares(), statistics, winners, cost)
    assert np.isnan(cost).all()
    assert set(winners) <= set(range(37))


@settings(max_examples=30)
@given(
    st.lists(st.integers(0, 9) | st.integers(60, 300), min_size=1, max_size=5).filter(any),
    widths,
    threads,
    seeds,
)
def test_the_maximum_and_the_softmax_over_steps(lengths, width, thread_count, seed):
    check(kernel_cases.within_sequences, thread_count, seed, lengths, width)


def test_the_first_nan_is_the_maximum_of_its_sequence():
    x = np.repeat(np.float32([[1], [np.nan], [5], [np.nan], [2], [3]]), 19, axis=1)
    y = np.empty((2, 19), np.float32)
    winners = np.empty(y.shape, np.int32)
    CpuKernels(1).sequences.max(np.array([4, 2]), x, y, winners)
    np.testing.assert_equal(y.T, [[np.nan, 3]] * 19)
    np.testing.assert_equal(winners.T, [[1, 5]] * 19)
