"""The fast kernels for channels, resampling and augmentation against the float64 reference."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_checks import compare, normal, output, pairs, seeds, threads, widths, window_counts

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.cpu.channels import EPILOGUE_CODES
from oarlock.kernels.cpu.pooled_conv import DenseConvWithPool
from oarlock.kernels.cpu.winograd import WinogradConv
from oarlock.kernels.types import Epilogue, MaxPooling, Normalization, Response, Window

pytestmark = pytest.mark.usefixtures("guarded_buffers")

rows = st.integers(4, 40) | st.integers(1000, 3000)


@given(rows=rows, width=widths, relu=st.booleans(), thread_count=threads, seed=seeds)
def test_normalization(rows, width, relu, thread_count, seed):
    def operation(kernels, x, dy, given, y, dx, found, w, new_w):
        channels, (scale, shift, bias, moving) = kernels.channels, given
        mean, variance, dscale, dshift, new_bias = found
        norm = Normalization(mean, variance, 0.01, scale, shift)
        channels.moments(x, mean, variance)
        channels.follow(variance, moving, 0.1, 1.5)
        channels.normalize(x, norm, y)
        if relu:
            kernels.activation.forward("relu", y, y)
        channels.normalize_sums(x, norm, dy, dscale, dshift)
        channels.normalize_backward(x, norm, dy, dscale, dshift, dx)
        channels.fold(norm, w, bias, new_w, new_bias)

    rng = np.random.default_rng(seed)
    inputs = normal(rng, rows, width) + 2, normal(rng, rows, width), normal(rng, 4, width)
    outputs = output(rows, width), output(rows, width), output(5, width)
    compare(
        operation,
        thread_count,
        *inputs,
        *outputs,
        normal(rng, width, 2, 3, 3),
        output(width, 2, 3, 3),
    )


def quarters(rng, *shape):
    """Small sums of their products are exact, so both sides agree on every kink and tie."""
    return (4 * normal(rng, *shape)).round() / 4


@given(
    shape=st.tuples(
        st.integers(1, 5), st.integers(1, 9) | st.integers(200, 400), widths | st.just(523)
    ),
    activation=st.sampled_from([*EPILOGUE_CODES, "brelu"]),
    has_residual=st.booleans(),
    has_average=st.booleans(),
    in_place=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_normalization_with_what_follows_it(
    shape, activation, has_residual, has_average, in_place, thread_count, seed
):
    def operation(kernels, x, residual, dy, daverage, given, variance, y, dz, sums):
        norm = Normalization(given[0], variance, 0.25, *given[1:])
        epilogue = Epilogue(residual if has_residual else None, activation, 0.25)
        kernels.fused.normalize(x, norm, epilogue, y)
        daverage = daverage if has_average else None
        if in_place:
            kernels.matrix.copy_columns(dy, dz, 0, 0, dy.shape[1])
            dy = dz
        kernels.fused.normalize_sums(x, norm, epilogue, y, dy, daverage, dz, *sums)
        kernels.channels.normalize_backward(x, norm, dz, *sums, dz)

    rng = np.random.default_rng(seed)
    samples, pixels, width = shape
    matrix = samples * pixels, width
    variance = rng.choice(np.float32([0, 0.75, 3.75]), width)
    inputs = *quarters(rng, 3, *matrix), normal(rng, samples, width), quarters(rng, 3, width)
    outputs = output(*matrix), output(*matrix), output(2, width)
    compare(operation, thread_count, *inputs, variance, *outputs)


@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 300), widths),
    thread_count=threads,
    seed=seeds,
)
def test_the_gradients_of_a_gate(shape, thread_count, seed):
    rng = np.random.default_rng(seed)
    gate = shape[0], 1, shape[2]
    inputs = normal(rng, *shape), normal(rng, *gate), normal(rng, *shape)
    outputs = output(*shape), output(*gate)
    compare(
        lambda kernels, *arrays: kernels.fused.gate_backward(*arrays),
        thread_count,
        *inputs,
        *outputs,
    )


@given(
    window=st.builds(Window, pairs(1, 5), pairs(1, 2), pairs(0, 2), pairs(1, 2)),
    pool=st.builds(Window, pairs(2, 3), pairs(1, 3), pairs(0, 1), st.just((1, 1))),
    image=pairs(6, 19),
    samples=st.integers(1, 9),
    bank=st.tuples(st.sampled_from([1, 3, 6, 17]), widths),
    relu=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_a_convolution_with_its_max_pool(
    window, pool, image, samples, bank, relu, thread_count, seed
):
    rng = np.random.default_rng(seed)
    channels, filters = bank
    convolved = window_counts(image, window, False)
    x = quarters(rng, samples, *image, channels)
    w = quarters(rng, filters, channels, *window.size)
    dy = normal(rng, samples, *window_counts(convolved, pool, False), filters)

    def operation(kernels, x, w, bias, dy, winners, y, dx, dw):
        cells = kernels.zeros(samples * np.prod(convolved) * filters)
        pooling = MaxPooling(pool, cells.reshape(samples, *convolved, filters), winners)
        kernels.fused.convolve_and_pool(x, w, bias, y, window, pooling)
        if relu:
            kernels.activation.forward("relu", *[y.reshape(samples, -1)] * 2)
        kernels.fused.convolve_and_pool_backward(x, w, dy, dx, dw, window, pooling)

    outputs = np.zeros(dy.shape, np.int32), *(output(*like.shape) for like in (dy, x, w))
    with (
        mock.patch.object(WinogradConv, "pays", return_value=False),  # its rounding breaks ties
        mock.patch.object(DenseConvWithPool, "sparse_gradient_pays", return_value=True),
    ):
        compare(operation, thread_count, x, w, quarters(rng, filters), dy, *outputs)


def test_moments_keep_their_precision_far_from_zero_and_beside_an_outlier():
    x = 10_000 + normal(np.random.default_rng(0), 100_000, 2)
    x[0, 1] = 0
    mean, variance = np.zeros((2, 2), np.float32)
    CpuKernels(2).channels.moments(x, mean, variance)
    np.testing.assert_allclose(mean, x.mean(0, float), rtol=1e-5)
    np.testing.assert_allclose(variance, x.var(0, float), rtol=1e-3)


@given(rows=rows, width=widths, size=st.integers(1, 12), thread_count=threads, seed=seeds)
def test_prelu_and_local_response(rows, width, size, thread_count, seed):
    def operation(kernels, x, dy, slopes, dslopes, results):
        response = Response(size, 0.3, 0.75, 2)
        kernels.channels.prelu(x, slopes, results[0])
        kernels.channels.prelu_backward(x, slopes, dy, results[1], dslopes)
        kernels.channels.response(x, response, results[2])
        kernels.channels.response_backward(x, response, dy, results[3])

    rng = np.random.default_rng(seed)
    compare(
        operation,
        thread_count,
        *normal(rng, 2, rows, width),
        normal(rng, width),
        output(width),
        output(4, rows, width),
    )


@given(
    sign=st.sampled_from("+-*"),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 300), widths),
    repeated=st.tuples(st.booleans(), st.booleans()),
    swapped=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_elementwise(sign, shape, repeated, swapped, thread_count, seed):
    def operation(kernels, a, b, c, total):
        kernels.matrix.elementwise(sign, *((b, a) if swapped else (a, b)), c)
        kernels.activation.forward("relu", c.reshape(1, -1), c.reshape(1, -1))
        kernels.matrix.sum_pixels(a, total)

    rng = np.random.default_rng(seed)
    small = shape[0], 1 if repeated[0] else shape[1], 1 if repeated[1] else shape[2]
    compare(
        operation,
        thread_count,
        normal(rng, *shape),
        normal(rng, *small),
        output(*shape),
        output(*small),
    )


@given(before=pairs(1, 19), after=pairs(1, 19), channels=widths, thread_count=threads, seed=seeds)
def test_resampling(before, after, channels, thread_count, seed):
    rng = np.random.default_rng(seed)
    bands = [
        np.triu(np.tril(normal(rng, *shape), 1), -1) for shape in zip(after, before, strict=True)
    ]

    def operation(kernels, x, y):
        kernels.pool.resample(x, y, *bands)

    compare(operation, thread_count, normal(rng, 3, *before, channels), output(3, *after, channels))


@given(
    size=pairs(1, 40),
    channels=st.sampled_from([1, 2, 3]),
    turned=st.booleans(),
    ids=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_augmentation(size, channels, turned, ids, thread_count, seed):
    rng, samples, bands = np.random.default_rng(seed), 11, 3 if channels == 3 else 1
    x = normal(rng, samples, channels, *size)
    maps = np.zeros((samples, 2, 3), np.float32)
    maps[:, [0, 1], [0, 1]], maps[:, :, 2] = (
        rng.choice([-1, 1], (samples, 2)),
        rng.integers(-45, 45, (samples, 2)),
    )
    maps += turned * rng.integers(-40, 40, maps.shape) / np.float32(64)  # exact, so no tie flips
    holes = np.sort(rng.integers(np.add(size, 1)[:, None], size=(samples, 2, 2), dtype=np.int32))

    def operation(kernels, x, maps, holes, mixes, lifts):
        if not ids:
            kernels.augment.recolour(x.reshape(samples, bands, -1), mixes, lifts, turned)
        kernels.augment.warp(x, maps, holes.reshape(samples, 4))

    colours = normal(rng, samples, bands, bands), normal(rng, samples)
    compare(operation, thread_count, (9 * x).astype(np.int32) if ids else x, maps, holes, *colours)
