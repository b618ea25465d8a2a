"""The fast kernels against the float64 reference, over random geometry."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kernel_checks import compare, normal, output, pairs, seeds, threads, widths, window_counts

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.cpu.conv_geometry import Geometry
from oarlock.kernels.cpu.winograd import WinogradConv
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.kernels.reference.cost import ClassShares
from oarlock.kernels.reference.update import SparseTable
from oarlock.kernels.types import Cell, Window
from oarlock.model.settings.optimizer import METHODS

pytestmark = pytest.mark.usefixtures("guarded_buffers")


@settings(max_examples=240)  # half of them are depthwise
@given(
    window=st.builds(Window, pairs(1, 5), pairs(1, 3), pairs(0, 3), pairs(1, 2)),
    image=pairs(1, 19),
    samples=st.integers(1, 9),
    bank=st.tuples(widths, widths, st.sampled_from([1, 1, 2, 3]))
    | st.tuples(st.just(1), st.just(1), widths),
    round_up=st.booleans(),
    biased=st.booleans(),
    relu=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_convolutions(window, image, samples, bank, round_up, biased, relu, thread_count, seed):
    check_convolution(window, image, samples, bank, round_up, biased, relu, thread_count, seed)


@given(
    window=st.sampled_from([Window((1, 1)), Window((1, 1), (2, 2)), Window((3, 2), (1, 2))]),
    image=pairs(1, 29),
    samples=st.integers(1, 9),
    bank=st.tuples(widths, widths | st.just(64), st.just(1)),
    relu=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_convolutions_that_need_no_padded_copy(
    window, image, samples, bank, relu, thread_count, seed
):
    check_convolution(window, image, samples, bank, False, True, relu, thread_count, seed)


@given(
    size=st.sampled_from([3, 5]),
    padding=pairs(0, 2),
    image=pairs(1, 19),
    samples=st.integers(1, 9),
    bank=st.tuples(widths | st.just(131), widths | st.just(131), st.just(1)),
    biased=st.booleans(),
    relu=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_winograd(size, padding, image, samples, bank, biased, relu, thread_count, seed):
    window = Window((size, size), padding=padding)
    with mock.patch.object(WinogradConv, "pays", return_value=True):
        check_convolution(window, image, samples, bank, False, biased, relu, thread_count, seed)


@settings(max_examples=120)
@given(
    window=st.builds(Window, pairs(1, 5), pairs(1, 3), pairs(0, 3), pairs(1, 2)),
    image=pairs(1, 19),
    bank=st.tuples(widths, widths, st.sampled_from([1, 2])),
    round_up=st.booleans(),
    bands=st.integers(2, 7),
    thread_count=threads,
    seed=seeds,
)
def test_convolutions_in_bands(window, image, bank, round_up, bands, thread_count, seed):
    with (
        mock.patch.object(WinogradConv, "pays", return_value=False),
        mock.patch.object(Geometry, "_bands", lambda shape, *_: min(bands, shape.lines)),
    ):
        check_convolution(window, image, 2, bank, round_up, True, True, thread_count, seed)


def test_one_large_image_is_shared_among_the_threads():
    x, w, y = output(1, 64, 64, 3), output(16, 3, 4, 4), output(1, 32, 32, 16)
    kernels, window = CpuKernels(3), Window((4, 4), (2, 2), (1, 1))
    with kernels.record() as steps:
        kernels.conv.forward(x, w, None, y, window)
        kernels.conv.transposed(y, w, None, x, window)
        kernels.conv.weight_gradient(x, y, w, window)
    main = {"conv.forward", "conv.transposed", "conv.weight_gradient"}
    assert {step.kernel for step in steps if step.tasks % 3 == 0} >= main


def check_convolution(window, image, samples, bank, round_up, biased, relu, thread_count, seed):
    rng, (channels, filters, groups) = np.random.default_rng(seed), bank
    x = normal(rng, samples, *image, channels * groups)
    w = normal(rng, filters * groups, channels, *window.size)
    dy = normal(rng, samples, *window_counts(image, window, round_up), filters * groups)

    def operation(kernels, x, w, dy, y_bias, x_bias, y, dx, dw):
        for convolve, source, bias, target in (
            (kernels.conv.forward, x, y_bias, y),
            (kernels.conv.transposed, dy, x_bias, dx),
        ):
            convolve(source, w, bias if biased else None, target, window)
            if relu:
                kernels.activation.forward("relu", *[target.reshape(samples, -1)] * 2)
        kernels.conv.weight_gradient(x, dy, dw, window)

    biases = normal(rng, len(w)), normal(rng, x.shape[3])
    outputs = [output(*array.shape) for array in (dy, x, w)]
    compare(operation, thread_count, x, w, dy, *biases, *outputs)


def test_weight_gradient_of_a_large_filter_bank_is_split_by_taps():
    rng = np.random.default_rng(0)
    compare(
        lambda kernels, *arrays: kernels.conv.weight_gradient(*arrays, Window((3, 3))),
        3,
        *(normal(rng, 5, 4, 5, 203), normal(rng, 5, 2, 3, 251), output(251, 203, 3, 3)),
    )


@given(
    window=st.builds(Window, pairs(1, 4), pairs(1, 4), pairs(0, 3), st.just((1, 1))),
    image=pairs(1, 19),
    samples=st.integers(1, 9),
    channels=widths,
    round_up=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_pooling(window, image, samples, channels, round_up, thread_count, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, samples, *image, channels).round()  # rounded, for many ties
    dy = normal(rng, samples, *window_counts(image, window, round_up), channels)

    def operation(kernels, x, dy, winners, maximum, average, max_dx, average_dx):
        kernels.pool.max(x, maximum, winners, window)
        kernels.pool.max_backward(dy, winners, max_dx, window)
        kernels.pool.average(x, average, window)
        kernels.pool.average_backward(dy, average_dx, window)

    outputs = [output(*array.shape) for array in (dy, dy, x, x)]
    compare(operation, thread_count, x, dy, np.zeros(dy.shape, np.int32), *outputs)


@given(
    rows=st.integers(1, 20) | st.integers(180, 520),
    columns=widths | st.integers(60, 200) | st.just(1100),
    depth=st.integers(1, 20) | st.integers(300, 800),
    transpose_a=st.booleans(),
    transpose_b=st.booleans(),
    added=st.sampled_from([None, "bias", "c"]),
    is_kept=st.booleans(),
    relu=st.booleans(),
    thread_count=threads,
    seed=seeds,
)
def test_matrix_product(
    rows, columns, depth, transpose_a, transpose_b, added, is_kept, relu, thread_count, seed
):
    rng = np.random.default_rng(seed)
    a = normal(rng, depth, rows) if transpose_a else normal(rng, rows, depth)
    b = normal(rng, columns, depth) if transpose_b else normal(rng, depth, columns)
    c = normal(rng, rows, columns) if added == "c" else output(rows, columns)
    options = {"transpose_a": transpose_a, "transpose_b": transpose_b, "accumulate": added == "c"}

    def operation(kernels, a, b, c, bias):
        with mock.patch.object(kernels.recorder, "keeps", return_value=is_kept):
            kernels.matrix.multiply(a, b, c, bias if added == "bias" else None, **options)
        if relu:
            kernels.activation.forward("relu", c, c)

    compare(operation, thread_count, a, b, c, normal(rng, columns))


@given(
    rows=st.integers(1, 20) | st.integers(300, 1500),
    inputs=widths | st.integers(90, 200),
    outputs=widths | st.integers(90, 300),
    biased=st.booleans(),
    thread_count=threads | st.just(6),
    seed=seeds,
)
def test_weight_gradient_of_a_product(rows, inputs, outputs, biased, thread_count, seed):
    rng = np.random.default_rng(seed)

    def operation(kernels, x, dy, dw, db):
        kernels.matrix.weight_gradient(x, dy, dw, db if biased else None)

    x = normal(rng, rows, inputs)
    dy = normal(rng, rows, outputs) + 1
    compare(operation, thread_count, x, dy, output(inputs, outputs), output(outputs))


def test_a_product_of_one_row_shares_a_large_matrix_among_the_threads():
    kernels = CpuKernels(3)
    with kernels.record() as steps:
        kernels.matrix.multiply(output(1, 800), output(800, 500), output(1, 500))
    (step,) = steps
    assert step.tasks == step.arguments["column_parts"] == 3


@given(samples=st.integers(1, 40), rows=widths, columns=widths, thread_count=threads, seed=seeds)
def test_sums_and_transposes(samples, rows, columns, thread_count, seed):
    rng = np.random.default_rng(seed)
    x, y = normal(rng, samples, rows, columns) + 1, normal(rng, samples, rows, columns)

    def operation(kernels, x, y, total, transposed, cleared):
        kernels.matrix.sum_rows(x, total)
        kernels.matrix.transpose(x, transposed)
        kernels.matrix.add(x, y)
        kernels.matrix.add(x[0], y)
        kernels.matrix.clear(cleared)

    outputs = output(columns), output(samples, columns, rows), output(*x.shape)
    compare(operation, thread_count, x, y, *outputs)


@given(
    name=st.sampled_from(list(ACTIVATIONS)),
    rows=st.integers(1, 400),
    width=widths,
    thread_count=threads,
    seed=seeds,
)
def test_activations(name, rows, width, thread_count, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, rows, width)
    if name in ("log", "sqrt", "reciprocal"):
        x = np.abs(x) + np.float32(0.1)

    def operation(kernels, x, dy, y, dx):
        kernels.activation.forward(name, x, y, 0.1)
        kernels.activation.backward(name, x, y, dy, dx, 0.1)

    compare(operation, thread_count, x, normal(rng, rows, width), *[output(rows, width)] * 2)


@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
def test_vector_functions_keep_their_relative_precision_over_the_whole_range(name):
    sizes = np.geomspace(1e-20, 80, 5000)
    x = np.concatenate([-sizes, sizes, [0, 1e30, np.inf, -1e30, -np.inf]])[None].astype(np.float32)
    got, wanted = np.empty_like(x), np.empty(x.shape)
    CpuKernels(1).activation.forward(name, x, got)
    ReferenceKernels(np.float64).activation.forward(name, x.astype(np.float64), wanted)
    np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-37)


@given(
    rows=st.integers(1, 400),
    width=widths,
    scale=st.sampled_from([1, 1000]),
    thread_count=threads,
    seed=seeds,
)
def test_square_error(rows, width, scale, thread_count, seed):
    rng = np.random.default_rng(seed)
    a, b = normal(rng, rows, width) * scale, normal(rng, rows, width)

    def operation(kernels, a, b, dcost, error, da):
        kernels.cost.square_error(a, b, error)
        kernels.cost.square_error_backward(a, b, dcost, da)

    outputs = output(rows, 1), output(rows, width)
    compare(operation, thread_count, a, b, normal(rng, rows, 1), *outputs)


@given(
    rule=st.sampled_from(sorted({method[:2] for method in METHODS.values()})),
    size=widths | st.integers(20_000, 70_000),
    thread_count=threads,
    seed=seeds,
)
def test_updates(rule, size, thread_count, seed):
    def operation(kernels, w, dw, slots, average, numbers):
        kernels.update.step(rule[0], w, dw, list(slots[: len(rule[1])]), numbers)
        kernels.update.blend(w, average, numbers[:1])

    arrays = normal(np.random.default_rng(seed), 5, size)
    settings = np.array([0.1, 0.01, 0.02, 0.03, 0.2, 0.05, 1e-3], np.float32)
    compare(operation, thread_count, *arrays[:2], abs(arrays[2:4]), arrays[4], settings)


@given(rows=st.integers(1, 900), width=widths, thread_count=threads, seed=seeds)
def test_update_of_a_table_with_few_used_rows(rows, width, thread_count, seed):
    rng = np.random.default_rng(seed)
    used = (rng.random(rows) < 0.1).astype(np.int32)
    w, dw, mean, square = normal(rng, 4, rows * width + 15)  # the store pads a parameter
    dw *= np.pad(used.repeat(width), (0, 15))

    def operation(kernels, w, dw, mean, square, used, numbers):
        kernels.update.step("adam", w, dw, [mean, square], numbers, SparseTable(used, width))

    settings = np.array([0.1, 0.01, 0.02, 0.03, 0.2, 0.05, 1e-3], np.float32)
    compare(operation, thread_count, w, dw, mean, abs(square), used, settings)


@pytest.mark.parametrize("position", range(4))
def test_a_nan_survives_relu_pooling_and_the_cost(position):
    x = np.ones((1, 2, 2, 2), np.float32)
    x.reshape(4, 2)[position, 0] = np.nan

    def operation(kernels, x, w, y, rectified, pooled, winners, ids, statistics, cost):
        kernels.conv.forward(x, w, None, y, Window((1, 1)))
        kernels.activation.forward("relu", y.reshape(1, -1), y.reshape(1, -1))
        kernels.activation.forward("relu", y.reshape(1, -1), rectified.reshape(1, -1))
        kernels.pool.max(rectified, pooled, winners, Window((2, 2)))
        scores = pooled.reshape(1, 2)
        kernels.cost.softmax_cross_entropy(scores, ids, ClassShares(), statistics, ids.copy(), cost)

    integers = np.zeros((1, 1, 1, 2), np.int32), np.zeros(1, np.int32)
    images = output(1, 2, 2, 2), output(1, 2, 2, 2), output(1, 1, 1, 2)
    w, cost = np.ones((2, 2, 1, 1), np.float32), np.zeros((1, 1), np.float32)
    assert np.isnan(compare(operation, 1, x, w, *images, *integers, output(1, 2), cost)[-1])


ragged = st.lists(st.integers(0, 9), min_size=1, max_size=22).filter(any).map(np.array)
cells = st.builds(
    Cell,
    st.booleans(),
    st.sampled_from(["tanh", "relu", "linear"]),
    st.sampled_from(["sigmoid", "tanh"]),
    st.sampled_from(["tanh", "sigmoid"]),
)


USUAL = Cell(False, "tanh", "sigmoid", "tanh")
sizes = widths | st.sampled_from([161, 317])  # few sequences of these share out each step


@given(
    cell=cells, lengths=ragged, size=sizes, has_dc=st.booleans(), thread_count=threads, seed=seeds
)
@example(cell=USUAL, lengths=np.array([3, 0, 5]), size=161, has_dc=True, thread_count=3, seed=0)
def test_lstm(cell, lengths, size, has_dc, thread_count, seed):
    rng, rows = np.random.default_rng(seed), lengths.sum()

    def operation(kernels, x, w, bias, hs, cs, dh, dc, gates, dx, traces, dstates):
        (hb, cb, h, c), peepholes = traces, bias[4 * size :]
        recurrent, dc = kernels.recurrent, dc if has_dc else None
        recurrent.lstm(
            cell, lengths, x, w, bias[: 4 * size], peepholes, (hs, cs), (hb, cb), gates, h, c
        )
        recurrent.lstm_backward(
            cell, lengths, w, peepholes, gates, cb, c, dh, dc, dx, tuple(dstates)
        )

    inputs = (
        normal(rng, rows, 4 * size),
        normal(rng, size, 4 * size) / (2 * size),
        normal(rng, 7 * size) / 9,
    )
    states, gradients = normal(rng, 2, len(lengths), size), normal(rng, 2, rows, size)
    outputs = [output(rows, 4 * size)] * 2 + [output(4, rows, size), output(*states.shape)]
    compare(operation, thread_count, *inputs, *states, *gradients, *outputs)


@given(cell=cells, lengths=ragged, size=sizes, thread_count=threads, seed=seeds)
@example(cell=USUAL, lengths=np.array([4, 2]), size=317, thread_count=2, seed=0)
def test_gru_and_the_plain_recurrence(cell, lengths, size, thread_count, seed):
    rng, rows = np.random.default_rng(seed), lengths.sum()

    def operation(kernels, x, wg, wc, bias, states, dh, gates, dx, traces, dstates):
        recurrent, (before, reset, h, before2, h2, dx2) = kernels.recurrent, traces
        recurrent.gru(cell, lengths, x, (wg, wc), bias, states[0], before, gates, reset, h)
        recurrent.gru_backward(cell, lengths, (wg, wc), gates, before, dh, dx, dstates[0])
        recurrent.plain(cell, lengths, dh, wc, bias[:size], states[1], before2, h2)
        recurrent.plain_backward(cell, lengths, wc, h2, dh, dx2, dstates[1])

    w = normal(rng, size, 2 * size) / (4 * size), normal(rng, size, size) / (4 * size)
    states = normal(rng, 2, len(lengths), size)
    inputs = (
        normal(rng, rows, 3 * size) / 2,
        *w,
        normal(rng, 3 * size) / 9,
        states,
        normal(rng, rows, size),
    )
    outputs = [output(rows, 3 * size)] * 2 + [output(6, rows, size), output(*states.shape)]
    compare(operation, thread_count, *inputs, *outputs)


@given(lengths=ragged, tags=widths, thread_count=threads, seed=seeds)
def test_crf(lengths, tags, thread_count, seed):
    rng, rows = np.random.default_rng(seed), lengths.sum()

    def operation(kernels, x, w, ids, dcost, alphas, dx, cost, dw):
        kernels.crf.forward(lengths, x, w, ids, alphas, cost)
        kernels.crf.backward(lengths, x, w, ids, alphas, dcost, dx, dw)

    x, w, dcost = (
        3 * normal(rng, rows, tags),
        normal(rng, tags + 2, tags),
        normal(rng, len(lengths), 1),
    )
    outputs = [output(*like.shape) for like in (x, x, dcost, w)]
    compare(
        operation,
        thread_count,
        x,
        w,
        rng.integers(tags, size=rows, dtype=np.int32),
        dcost,
        *outputs,
    )


@given(
    rows=st.integers(1, 500),
    width=widths,
    rate=st.floats(0, 0.99),
    thread_count=threads,
    seed=seeds,
)
def test_operations_on_rows(rows, width, rate, thread_count, seed):
    rng = np.random.default_rng(seed)
    tables = rng.integers(7, size=rows), rng.integers(rows, size=rows), normal(rng, rows)

    def operation(kernels, x, ids, key, used, dtable, wide, table, looked_up, dropped):
        kernels.rows.combine(x, table, *tables)
        kernels.rows.look_up(table, ids, looked_up)
        kernels.rows.look_up_backward(x, ids, dtable, used)
        kernels.rows.dropout(x, dropped, key, seed, rate, 1.5)
        kernels.matrix.copy_columns(x, wide, width // 3, 2, width - width // 3)

    ids, used = rng.integers(5, size=rows, dtype=np.int32), rng.integers(2, size=7, dtype=np.int32)
    key = rng.integers([-(2**31), -(2**31), 0], 2**31, dtype=np.int32)
    kept = normal(rng, 7, width), normal(rng, rows, width + 3)
    outputs = output(7, width), output(rows, width), output(rows, width)
    compare(operation, thread_count, normal(rng, rows, width), ids, key, used, *kept, *outputs)
