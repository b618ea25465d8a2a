"""A case for every operation of the kernels. A new operation gets its test here, and nowhere else.

tests/kernels runs each case on the CPU and CUDA back ends, and compares every array with the
float64 reference's. It fails while an operation of the reference has no case.
"""

import itertools

import numpy as np
from kernel_checks import normal, output

from oarlock.kernels.reference.activation import ACTIVATIONS, GLU_ACTIVATIONS
from oarlock.kernels.reference.attention import Heads
from oarlock.kernels.reference.cost import ClassShares
from oarlock.kernels.reference.norm import NO_RESIDUAL, Residual, RowNorm
from oarlock.kernels.reference.rows import RowDropout
from oarlock.kernels.types import Cell, Epilogue, MaxPooling, Normalization, Response, Window
from oarlock.model.settings.optimizer import METHODS

CASES = {}
# They hold the CUDA kernels to more than the reference's docstrings promise.
BEYOND_THE_CONTRACT = {
    "products-4",  # an empty axis
    "ids_are_moved_too-0",
    "broadcasts-4",  # one sample, repeated
    "pooling-3",  # two NaNs in a window
    "augmentation-2",  # a hole that overhangs the image
}


def case(*variants):
    """Registers `make(rng, *variant)`, which returns an operation and then its arrays."""

    def register(make):
        for number, variant in enumerate(variants or [()]):
            CASES[f"{make.__name__}-{number}"] = make, variant
        return make

    return register


def build(name):
    """A case's operation, and then its arrays."""
    make, variant = CASES[name]
    return make(np.random.default_rng(0), *variant)


def ids(rng, count, size):
    return rng.integers(count, size=size, dtype=np.int32)


def window_counts(image, window, round_up):
    room = [image[a] + 2 * window.padding[a] - window.reach(a) for a in (0, 1)]
    return [(room[a] + round_up * (window.stride[a] - 1)) // window.stride[a] + 1 for a in (0, 1)]


@case(*itertools.product([False, True], [False, True], [(3, 5, 7)]), (True, False, (2, 3, 0)))
def products(rng, transpose_a, transpose_b, shape):
    height, width, depth = shape
    a = normal(rng, *((depth, height) if transpose_a else (height, depth)))
    b = normal(rng, *((width, depth) if transpose_b else (depth, width)))

    options = {"transpose_a": transpose_a, "transpose_b": transpose_b}

    def operation(kernels, a, b, bias, plain, biased, total):
        kernels.matrix.multiply(a, b, plain, **options)
        kernels.matrix.multiply(a, b, biased, bias, **options)
        kernels.matrix.multiply(a, b, total, accumulate=True, **options)

    results = output(height, width), output(height, width), normal(rng, height, width)
    return operation, a, b, normal(rng, width), *results


@case()
def weight_gradients(rng):
    def operation(kernels, *arrays):
        kernels.matrix.weight_gradient(*arrays)

    return operation, normal(rng, 7, 3), normal(rng, 7, 5), output(3, 5), output(5)


@case((3, 5, 7), (2, 35, 3), (1, 3, 37), (2, 1, 3))
def sums_and_copies(rng, samples, height, width):
    shape = samples, height, width

    def operation(kernels, x, y, total, transposed, cleared, wide, product):
        kernels.matrix.sum_rows(x, total)
        kernels.matrix.transpose(x, transposed)
        kernels.matrix.add(x, y)
        kernels.matrix.add(x[0], y)
        kernels.matrix.clear(cleared)
        kernels.matrix.copy_columns(x[0], wide, 1, 2, width - 2)
        kernels.matrix.product(x, y, product)

    outputs = output(width), output(samples, width, height), output(*shape)
    inputs = normal(rng, *shape) + 1, normal(rng, *shape)
    return operation, *inputs, *outputs, normal(rng, height, width + 3), output(*shape)


@case()
def ids_are_moved_too(rng):
    def operation(kernels, x, transposed, copied):
        kernels.matrix.transpose(x, transposed)
        kernels.matrix.copy_columns(x[0], copied, 0, 0, 5)

    return operation, ids(rng, 2**30, (2, 3, 5)) - 9, ids(rng, 1, (2, 5, 3)), ids(rng, 1, (3, 5))


@case(("+", (3, 7, 5)), ("-", (3, 1, 5)), ("*", (3, 7, 1)), ("-", (3, 1, 1)), ("+", (1, 7, 5)))
def broadcasts(rng, sign, shape):
    def operation(kernels, a, b, left, right, total):
        kernels.matrix.elementwise(sign, a, b, left)
        kernels.matrix.elementwise(sign, b, a, right)
        kernels.matrix.sum_pixels(a[: len(b)], total)

    inputs = normal(rng, 3, 7, 5), normal(rng, *shape)
    return operation, *inputs, output(3, 7, 5), output(3, 7, 5), output(*shape)


@case(*((name,) for name in ("linear", *ACTIVATIONS)))
def activations(rng, name):
    x = normal(rng, 3, 11)
    if name in ("log", "sqrt", "reciprocal"):
        x = np.abs(x) + np.float32(0.1)
    elif name != "exponential":
        x[0, :6] = 0, 7, 25, 50, -50, -100

    def operation(kernels, x, dy, y, dx, both):
        kernels.activation.forward(name, x, y, 0.1)
        kernels.activation.backward(name, x, y, dy, dx, 0.1)
        kernels.activation.forward(name, both, both, 0.1)

    return operation, x, normal(rng, 3, 11), output(3, 11), output(3, 11), x.copy()


@case(*((name,) for name in GLU_ACTIVATIONS))
def gates(rng, name, count=3, width=5):
    def operation(kernels, x, a, b, dy, dx, results, both):
        y, da, db, halved, slopes = results
        kernels.activation.glu(name, [a, b], y)
        kernels.activation.glu_backward(name, [a, b], dy, [da, db])
        kernels.activation.glu(name, [x], halved)
        kernels.activation.glu_backward(name, [x], dy, [dx])
        if ACTIVATIONS[name].keeps_slope:
            kernels.activation.forward_with_slopes(name, both, both, slopes)

    x = 2 * normal(rng, count, 2 * width)
    a, b, dy, both = 2 * normal(rng, 4, count, width)
    both[0, 0] = np.nan
    return operation, x, a, b, dy, output(*x.shape), output(5, count, width), both


@case((11, 1), (7, 2), (5, 19))
def costs(rng, count, width):
    def operation(kernels, a, b, labels, dcost, shares, costs, gradients):
        kernels.cost.square_error(a, b, costs[0])
        kernels.cost.square_error_backward(a, b, dcost, gradients[0])
        for i, given in enumerate([ClassShares(), ClassShares(*shares)], 1):
            kernels.cost.cross_entropy(b, labels, costs[i], given)
            kernels.cost.cross_entropy_backward(b, labels, dcost, gradients[i], given)

    inputs = normal(rng, count, width), abs(normal(rng, count, width)) + 1, ids(rng, width, count)
    outputs = output(3, count, 1), output(3, count, width)
    return operation, *inputs, normal(rng, count, 1), abs(normal(rng, 2, width)), *outputs


@case((11, 1, 1, 0), (7, 2, 1, 1), (5, 19, 1000, 0), (3, 19, 1, 2))
def softmax_costs(rng, count, width, scale, given):
    """`given` is how many kinds of shares there are."""

    def operation(kernels, x, labels, shares, dcost, statistics, winners, cost, dx):
        arguments = x, labels, ClassShares(*shares[:given]), statistics
        kernels.cost.softmax_cross_entropy(*arguments, winners, cost)
        kernels.cost.softmax_cross_entropy_backward(*arguments, dcost, dx)
        kernels.cost.softmax_cross_entropy_backward(*arguments, dcost, x)

    x = (2 * normal(rng, count, width) - 9).round() * scale  # below 0, and with many ties
    inputs = x, ids(rng, width, count), abs(normal(rng, 2, width)), normal(rng, count, 1)
    outputs = output(count, 2), ids(rng, 1, count) - 1, output(count, 1), output(count, width)
    return operation, *inputs, *outputs


@case(*sorted({method[:2] for method in METHODS.values()}))
def updates(rng, rule, slot_names):
    def operation(kernels, w, dw, slots, average, copy, settings, one):
        kernels.update.step(rule, w, dw, list(slots[: len(slot_names)]), settings)
        kernels.update.blend(w, average, settings[:1])
        kernels.update.blend(w, copy, one)

    w, dw, average = normal(rng, 3, 19)
    w[0] = 0
    settings = np.array([0.1, 0.01, 0.02, 0.03, 0.2, 0.05, 1e-3], np.float32)
    slots = abs(normal(rng, 2, 19))
    return operation, w, dw, slots, average, output(19), settings, np.ones(1, np.float32)


@case(((3, 0, 5), 9, 19), ((900, 700), 300, 33))
def bags(rng, lengths, rows, width):
    count = sum(lengths)

    def operation(kernels, offsets, table, words, weights, dy, used, dtable, y):
        kernels.rows.bag(offsets, table, words, weights, y)
        kernels.rows.bag_backward(offsets, dy, words, weights, dtable, used)

    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    inputs = normal(rng, rows, width), ids(rng, rows, count), normal(rng, count, 1)
    stale = ids(rng, 2, rows), normal(rng, rows, width)
    dy = normal(rng, len(lengths), width)
    return operation, offsets, *inputs, dy, *stale, output(len(lengths), width)


@case((5, 3, 1, 19), (300, 8, 1, 64), (4, 3, 3, 7))
def members(rng, samples, count, own, size):
    def operation(kernels, x, scales, dy, y, dx, dscales):
        kernels.tabular.scale_members(x, scales, y)
        kernels.tabular.scale_members_backward(dy, scales, dx)
        kernels.tabular.scale_members_scale_gradient(x, dy, dscales)

    inputs = (
        normal(rng, samples, own, size),
        normal(rng, count, size),
        normal(rng, samples, count, size),
    )
    return (
        operation,
        *inputs,
        output(samples, count, size),
        output(samples, own, size),
        output(count, size),
    )


@case((7, 3, 5, 19), (200, 9, 32, 16), (2, 1, 1, 1))
def embedded_numbers(rng, rows, values, bins, width):
    def operation(kernels, x, slopes, rises, dy, y, dslopes, drises):
        kernels.tabular.embed_numbers(x, slopes, rises, y)
        kernels.tabular.embed_numbers_backward(x, dy, dslopes, drises)

    x = 0.5 + 0.4 * normal(rng, rows, values)
    x[:2, 0] = 0, 1
    shapes = (values, width), (values, bins, width), (rows, values, width)
    return (
        operation,
        x,
        *(normal(rng, *each) for each in shapes),
        *(output(*shapes[n]) for n in (2, 0, 1)),
    )


@case(((20, 0, 1, 7), 1, 3, False), ((40, 9), 2, 19, True))
def competing_filters(rng, lengths, channels, groups, of_changes):
    def operation(kernels, x, filters, y):
        kernels.sequences.compete(np.array(lengths), x, filters, of_changes, y)

    filters = normal(rng, 3, 9, channels, 8, groups) / 9
    return (
        operation,
        normal(rng, sum(lengths), channels),
        filters,
        output(len(lengths), 3, 2, 8, groups),
    )


@case((19, 5, 0.3), (3, 1, 0.9))
def operations_on_rows(rng, count, width, rate):
    tables = rng.integers(6, size=count), rng.integers(count, size=count), normal(rng, count)

    def operation(kernels, x, words, key, used, dtable, table, looked_up, dropped):
        kernels.rows.combine(x, table, *tables)
        kernels.rows.look_up(table, words, looked_up)
        kernels.rows.look_up_backward(x, words, dtable, used)
        kernels.rows.dropout(x, dropped, key, 0xFEDCBA98, rate, 1.5)

    key, used = np.array([-(2**31) + 5, 2**31 - 7, 2**30 + 3], np.int32), ids(rng, 2, 9)
    inputs = normal(rng, count, width), ids(rng, 5, count), key, used, normal(rng, 9, width)
    return operation, *inputs, output(9, width), output(count, width), output(count, width)


@case(
    (Window((3, 2), (1, 1), (1, 0)), (4, 5), (2, 3, 1), False),
    (Window((2, 3), (2, 1), (1, 2), (1, 2)), (5, 4), (2, 3, 2), True),
    (Window((2, 2), (3, 2), (3, 0), (2, 2)), (4, 7), (1, 2, 1), False),
    (Window((1, 1)), (2, 3), (3, 5, 1), False),
    (Window((1, 1)), (2, 3), (2, 3, 2), False),
    (Window((1, 1), (2, 2)), (3, 5), (3, 2, 1), False),
    (Window((3, 2), (1, 2), (1, 1)), (3, 5), (1, 1, 3), True),
    (Window((2, 3), (2, 1), (0, 2), (2, 2)), (5, 3), (1, 2, 3), False),
)
def convolutions(rng, window, image, bank, round_up):
    channels, filters, groups = bank
    x = normal(rng, 3, *image, channels * groups)
    w = normal(rng, filters * groups, channels, *window.size)
    dy = normal(rng, 3, *window_counts(image, window, round_up), len(w))

    def operation(kernels, x, w, dy, y_bias, x_bias, y, dx, dw):
        kernels.conv.forward(x, w, None if round_up else y_bias, y, window)
        kernels.conv.transposed(dy, w, x_bias if round_up else None, dx, window)
        kernels.conv.weight_gradient(x, dy, dw, window)

    biases = normal(rng, len(w)), normal(rng, x.shape[3])
    return operation, x, w, dy, *biases, *(output(*like.shape) for like in (dy, x, w))


@case(
    (Window((2, 2), (2, 2)), (4, 7), False),
    (Window((3, 3), (2, 1), (1, 1)), (6, 4), True),
    (Window((1, 2), (3, 3), (2, 0)), (4, 3), True),  # some windows are empty
    (Window((3, 3), (2, 1), (1, 1)), (6, 4), True, 2),
)
def pooling(rng, window, image, round_up, nans=1):
    x = normal(rng, 2, *image, 3).round()  # rounded, for many ties
    x[0, 1, :nans, 0], x[1, :3, :3, 1] = np.nan, -np.inf
    dy = normal(rng, 2, *window_counts(image, window, round_up), 3)

    def operation(kernels, x, dy, winners, maximum, average, max_dx, average_dx):
        kernels.pool.max(x, maximum, winners, window)
        kernels.pool.max_backward(dy, winners, max_dx, window)
        kernels.pool.average(x, average, window)
        kernels.pool.average_backward(dy, average_dx, window)

    outputs = [output(*like.shape) for like in (dy, dy, x, x)]
    return operation, x, dy, ids(rng, 1, dy.shape), *outputs


@case()
def resampling(rng):
    down, across = (np.triu(np.tril(rng.random(shape), 1), -1) for shape in ((6, 3), (4, 5)))
    x = normal(rng, 2, 3, 5, 3)
    x[0, 0, 0, 0] = np.nan

    def operation(kernels, x, y, dx):
        kernels.pool.resample(x, y, down, across)
        kernels.pool.resample(y, dx, down.T, across.T)

    return operation, x, output(2, 6, 4, 3), output(*x.shape)


@case((23, 3), (2, 11))
def normalization(rng, count, width):
    def operation(kernels, x, dy, w, given, found, y, dx, new_w):
        (scale, shift, bias, moving, odd), (mean, variance, dscale, dshift, new_bias) = given, found
        norm = Normalization(mean, variance, 0.01, scale, shift)
        kernels.channels.moments(x, mean, variance)
        kernels.channels.follow(odd, moving, 0.1, 1.5)
        kernels.channels.normalize(x, norm, y)
        kernels.channels.normalize_sums(x, norm, dy, dscale, dshift)
        kernels.channels.normalize_backward(x, norm, dy, dscale, dshift, dx)
        kernels.channels.fold(norm, w, bias, new_w, new_bias)

    (x, dy), w, given = (
        normal(rng, 2, count, width),
        normal(rng, width, 1, 2, 3),
        normal(rng, 5, width),
    )
    given[4, :2] = np.nan, np.inf
    outputs = output(5, width), output(*x.shape), output(*x.shape), output(*w.shape)
    return operation, x + 3, dy, w, given, *outputs


@case((True, None), (False, 0.0), (True, 0.3))
def row_norms(rng, centres, rate, count=5, width=7):
    """`rate` is that of the dropout on a residual, or None for no residual."""

    def operation(kernels, inputs, parameters, key, statistics, results, dparameters):
        x, branch, dy, dtotal = inputs
        y, dx, total, dbranch = results
        norm = RowNorm(parameters[0], parameters[1] if centres else None, 0.01, centres)
        residual = dresidual = NO_RESIDUAL
        if rate is not None:
            dropout = RowDropout(key, 0xFEDCBA98, rate, 1.5) if rate else None
            residual = Residual(branch, total, dropout)
            dresidual = Residual(dbranch, dtotal, dropout)
        kernels.norm.forward(norm, x, statistics, y, residual)
        normalised = x if rate is None else total
        kernels.norm.backward(norm, normalised, statistics, dy, dx, *dparameters, dresidual)

    key = np.array([-(2**31) + 5, 2**31 - 7, 2**30 + 3], np.int32)
    inputs = normal(rng, 4, count, width) + 1, normal(rng, 2, width), key
    return operation, *inputs, output(count, 2), output(4, count, width), output(2, width)


@case(([3, 0, 1, 5], 3), ([0, 70], 1))
def positions(rng, lengths, half):
    def operation(kernels, offsets, x, table, encoded, embedded, dtable):
        kernels.positions.add_sinusoids(offsets, 0.5, 2.0, x, encoded)
        kernels.positions.add_learned(offsets, table, x, embedded)
        kernels.positions.add_learned_backward(offsets, x, dtable)

    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    x = normal(rng, sum(lengths), 2 * half)
    table = normal(rng, max(lengths) + 1, 2 * half)
    return operation, offsets, x, table, *(output(*like.shape) for like in (x, x, table))


@case(("linear",), ("relu",), ("silu",))
def fused_normalization(rng, activation):
    def operation(kernels, x, residual, dy, daverage, given, y, dz, sums):
        norm = Normalization(*given[:2], 0.01, *given[2:])
        epilogue = Epilogue(residual, activation)
        kernels.fused.normalize(x, norm, epilogue, y)
        kernels.fused.normalize_sums(x, norm, epilogue, y, dy, daverage, dz, *sums)
        kernels.channels.normalize_backward(x, norm, dz, *sums, dz)

    inputs = *normal(rng, 3, 6, 5), normal(rng, 2, 5), abs(normal(rng, 4, 5))
    return operation, *inputs, output(6, 5), output(6, 5), output(2, 5)


@case()
def gated_channels(rng):
    def operation(kernels, *arrays):
        kernels.fused.gate_backward(*arrays)

    inputs = normal(rng, 2, 3, 5), normal(rng, 2, 1, 5), normal(rng, 2, 3, 5)
    return operation, *inputs, output(2, 3, 5), output(2, 1, 5)


@case()
def pooled_convolution(rng):
    window = Window((2, 3))

    def operation(kernels, x, w, bias, dy, cells, winners, y, dx, dw):
        pooling = MaxPooling(Window((2, 2), (2, 2)), cells, winners)
        kernels.fused.convolve_and_pool(x, w, bias, y, window, pooling)
        kernels.fused.convolve_and_pool_backward(x, w, dy, dx, dw, window, pooling)

    x, w, dy = normal(rng, 2, 3, 6, 2), normal(rng, 3, 2, 2, 3), normal(rng, 2, 1, 2, 3)
    outputs = output(2, 2, 4, 3), ids(rng, 1, dy.shape), *(output(*a.shape) for a in (dy, x, w))
    return operation, x, w, normal(rng, 3), dy, *outputs


@case((17, 3, 3), (3, 7, 4))
def slopes_and_responses(rng, count, width, size):
    response = Response(size, 0.3, 0.75, 2.0)

    def operation(kernels, x, dy, slopes, dslopes, results):
        kernels.channels.prelu(x, slopes, results[0])
        kernels.channels.prelu_backward(x, slopes, dy, results[1], dslopes)
        kernels.channels.response(x, response, results[2])
        kernels.channels.response_backward(x, response, dy, results[3])

    inputs = *normal(rng, 2, count, width), normal(rng, width)
    return operation, *inputs, output(width), output(4, count, width)


@case((1, False), (3, True), (1, False, 9))
def augmentation(rng, bands, clamp, right=5):
    maps = np.eye(2, 3, dtype=np.float32) + normal(rng, 3, 2, 3) * np.float32([0.2, 0.2, 1])
    maps[2, 0] = 0, 3e9, 1
    holes = np.array([[1, 3, 2, right], [0, 0, 0, 0], [0, 1, 0, 1]], np.int32)

    def operation(kernels, x, labels, colours, maps, holes, mixes, lifts):
        kernels.augment.warp(x, maps, holes)
        kernels.augment.warp(labels, maps, holes)
        kernels.augment.recolour(colours, mixes, lifts, clamp)

    images = normal(rng, 3, bands, 4, 5), 1 + ids(rng, 99, (3, 1, 4, 5)), normal(rng, 3, bands, 7)
    return operation, *images, maps, holes, normal(rng, 3, bands, bands), normal(rng, 3)


RECURRENCES = (
    (Cell(False, "tanh"), [2, 0, 4, 2, 1], 3),
    (Cell(True, "relu", "tanh", "sigmoid"), [1, 3, 0], 5),
)


@case(*RECURRENCES)
def lstm(rng, cell, lengths, size):
    lengths, count = np.array(lengths), sum(lengths)

    def operation(kernels, x, w, bias, states, dh, dc, gates, dx, traces, dstates):
        (hb, cb, h, c), (bias, peepholes) = traces, (bias[: 4 * size], bias[4 * size :])
        recurrent, dc = kernels.recurrent, dc if cell.reversed else None
        recurrent.lstm(cell, lengths, x, w, bias, peepholes, tuple(states), (hb, cb), gates, h, c)
        recurrent.lstm_backward(
            cell, lengths, w, peepholes, gates, cb, c, dh, dc, dx, tuple(dstates)
        )

    inputs = normal(rng, count, 4 * size), normal(rng, size, 4 * size) / 3, normal(rng, 7 * size)
    states, gradients = normal(rng, 2, len(lengths), size), normal(rng, 2, count, size)
    outputs = [output(count, 4 * size)] * 2 + [output(4, count, size), output(*states.shape)]
    return operation, *inputs, states, *gradients, *outputs


@case(*RECURRENCES)
def gru_and_the_plain_recurrence(rng, cell, lengths, size):
    lengths, count = np.array(lengths), sum(lengths)

    def operation(kernels, x, wg, wc, bias, states, dh, gates, dx, traces, dstates):
        recurrent, (before, reset, h, before2, h2, dx2) = kernels.recurrent, traces
        recurrent.gru(cell, lengths, x, (wg, wc), bias, states[0], before, gates, reset, h)
        recurrent.gru_backward(cell, lengths, (wg, wc), gates, before, dh, dx, dstates[0])
        recurrent.plain(cell, lengths, dh, wc, bias[:size], states[1], before2, h2)
        recurrent.plain_backward(cell, lengths, wc, h2, dh, dx2, dstates[1])

    weights = normal(rng, size, 2 * size) / 3, normal(rng, size, size) / 3, normal(rng, 3 * size)
    x, states = normal(rng, count, 3 * size), normal(rng, 2, len(lengths), size)
    outputs = [output(count, 3 * size)] * 2 + [output(6, count, size), output(*states.shape)]
    return operation, x, *weights, states, normal(rng, count, size), *outputs


@case(([3, 0, 1, 5, 2], 5), ([0, 9], 1))
def crf(rng, lengths, tags):
    lengths, count = np.array(lengths), sum(lengths)

    def operation(kernels, x, w, labels, dcost, alphas, dx, cost, dw):
        kernels.crf.forward(lengths, x, w, labels, alphas, cost)
        kernels.crf.backward(lengths, x, w, labels, alphas, dcost, dx, dw)

    x, w = 3 * normal(rng, count, tags), normal(rng, tags + 2, tags)
    dcost = normal(rng, len(lengths), 1)
    outputs = [output(*like.shape) for like in (x, x, dcost, w)]
    return operation, x, w, ids(rng, tags, count), dcost, *outputs


@case(
    ([3, 0, 1, 7, 2], None, (2, 2), 3, False, 0),
    ([5, 0, 2], None, (4, 2), 3, True, 0.4),
    ([5, 0, 2, 3, 2], [2, 3, 0, 6, 2], (2, 1), 5, True, 0),
    ([4, 1], [2, 3], (3, 3), 2, False, 0.4),
)
def attention(rng, lengths, key_lengths, counts, size, causal, rate):
    """With no key lengths, the keys and values are in the queries' array."""
    is_cross = key_lengths is not None
    own = np.array(lengths)
    other = np.array(key_lengths) if is_cross else own
    width = counts[0] * size
    heads = Heads(*counts, size, 1 if is_cross else width, causal)

    def operation(kernels, key, dy, y, log_sums, q, dq, *second):
        kv, dkv = second or (q, dq)
        dropout = RowDropout(key, 2**31 + 5, rate, 1.5) if rate else None
        operands = heads, own, other, q, kv, y, log_sums
        kernels.attention.forward(*operands, dropout)
        kernels.attention.backward(*operands, dy, dq, dkv, dropout)

    rows = own.sum()
    shapes = [(rows, width + 2)] if is_cross else []
    shapes.append((other.sum(), heads.value_columns.stop + 1))
    pairs = [array for shape in shapes for array in (normal(rng, *shape), output(*shape))]
    key = rng.integers([-(2**31), -(2**31), 0], 2**30, dtype=np.int32)
    results = normal(rng, rows, width), output(rows, width), output(rows, counts[0])
    return operation, key, *results, *pairs


@case(([3, 0, 1, 7], 6))
def rotary_positions(rng, lengths, size):
    def operation(kernels, offsets, x, y, dx):
        kernels.attention.rotate(offsets, 3, size, 100.0, 1, x, y)
        kernels.attention.rotate(offsets, 3, size, 100.0, -1, x, dx)

    shape = sum(lengths), 4 * size
    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    return operation, offsets, normal(rng, *shape), output(*shape), output(*shape)


@case(([3, 0, 1, 7, 2],), ([5, 0, 2],))
def within_sequences(rng, lengths, width=6):
    lengths = np.array(lengths)
    count = lengths.sum()

    def operation(kernels, dy, scores, dtop, winners, top, dsteps, shares):
        kernels.sequences.max(lengths, dy, top, winners)
        kernels.sequences.max_backward(lengths, dtop, winners, dsteps)
        kernels.sequences.softmax(lengths, scores[0], shares[0])
        kernels.sequences.softmax_backward(lengths, shares[0], scores[1], shares[1])

    dy = normal(rng, count, width).round()  # rounded, for many ties
    scores = normal(rng, 2, count, 1)
    dtop = normal(rng, len(lengths), width)
    outputs = [output(*like.shape) for like in (dtop, dy, scores)]
    return operation, dy, scores, dtop, ids(rng, 1, dtop.shape), *outputs


@case()
def einsum(rng):
    def operation(kernels, a, b, c):
        kernels.matrix.einsum("tkd,kd->td", a, b, c)

    return operation, normal(rng, 3, 5, 7), normal(rng, 5, 7), output(3, 7)


@case(("relu",), ("relu6",), ("sigmoid",), ("softmax",), ("softrelu",))
def a_nan_survives(rng, name):
    x = normal(rng, 3, 3)
    np.fill_diagonal(x[:2], np.nan)
    return lambda kernels, x: kernels.activation.forward(name, x, x), x


@case(([2, -1, 0, 4], 19), ([-1, -1], 3), ([1], 70_001))
def picked_and_placed_rows(rng, chosen, width):
    def operation(kernels, ids, table, picked, target):
        kernels.rows.pick(table, ids, picked)
        kernels.rows.place(picked, ids, target)

    arrays = normal(rng, 5, width), output(len(chosen), width), normal(rng, 5, width)
    return operation, np.array(chosen, np.int32), *arrays


@case((19, True), (3, False))
def lstm_steps(rng, size, has_dc):
    cell = Cell(False, "tanh")

    def operation(kernels, x, peepholes, before, dh, gates, h, c, dx, dbefore):
        kernels.recurrent.lstm_step(cell, x, peepholes, before, gates, h, c)
        dc = before if has_dc else None
        kernels.recurrent.lstm_step_backward(cell, peepholes, gates, before, c, dh, dc, dx, dbefore)

    given = (
        normal(rng, 5, 4 * size),
        normal(rng, 3 * size),
        normal(rng, 5, size),
        normal(rng, 5, size),
    )
    return operation, *given, *(output(5, blocks * size) for blocks in (4, 1, 1, 4, 1))


@case((2, 2, 19), (6, 2, 4))
def one_query(rng, count, key_count, size):
    heads = Heads(count, key_count, size, 0)

    def operation(kernels, starts, stops, q, kv, dy, y, dq, dkv):
        shares = kernels.zeros(len(kv) * count).reshape(-1, count)  # in each back end's own order
        kernels.attention.one_query(heads, starts, stops, q, kv, shares, y)
        kernels.attention.one_query_backward(heads, starts, stops, q, kv, shares, dy, dq, dkv)

    bounds = np.array([[0, 3, 5], [3, 3, 26]], np.int32)
    narrow, wide = (3, count * size), (27, 2 * key_count * size)
    given = normal(rng, *narrow), normal(rng, *wide), normal(rng, *narrow)
    return operation, *bounds, *given, output(*narrow), normal(rng, *narrow), normal(rng, *wide)


@case()
def rotary_positions_at_given_steps(rng):
    def operation(kernels, steps, x, y):
        kernels.attention.rotate_at(steps, 40, 3, 10, 100.0, x, y)

    return operation, np.array([39, 0, 7], np.int32), normal(rng, 3, 40), output(3, 40)
