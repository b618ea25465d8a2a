"""The layers that work along sequences, but for recurrence, attention and positions."""

from __future__ import annotations

import numpy as np
from onnx import helper

from oarlock.interop.onnx.writer import (
    BOOL,
    FLOAT,
    INT64,
    LOWEST,
    Tensor,
    UnableError,
    Use,
    biased,
    exports,
)
from oarlock.kernels.reference.sequences import LEAST_BAND, ROOT_OFFSET, TAPS, TIE, competing
from oarlock.layers.activation import SequenceSoftmax
from oarlock.layers.base import Layer
from oarlock.layers.costs.crf import CrfDecoding
from oarlock.layers.costs.ctc import CtcDecoding
from oarlock.layers.ids import EmbeddingBag
from oarlock.layers.sequences import steps as step_layers
from oarlock.layers.sequences.competing_filters import CompetingFilters
from oarlock.layers.sequences.tokens import ClassToken, PickSteps
from oarlock.layers.sequences.window import Context, WeighSteps


def _filled(layer: Layer, use: Use, filling: float) -> str:
    """The first input as [N, T, D], with `filling` for its padding."""
    return use.g.masked(
        use.g.padded(use.x[0], use.steps(), [layer.reads[0].size]), use.steps(), 1, filling
    )


def _one_each(use: Use, y: str) -> Tensor:
    """`y`, with a row for each sequence, plus any bias. An empty sequence gives zeros."""
    return Tensor(biased(use, use.g("Where", use.g("Greater", use.steps().lengths, 0), y, 0.0)))


def _require_no_windows(stride: int) -> None:
    if stride:
        raise UnableError("it pools windows of steps")


@exports(step_layers.Average)
def _average(layer: step_layers.Average, use: Use) -> Tensor:
    _require_no_windows(layer.stride)
    g = use.g
    count = g("Pow", g("Cast", use.steps().lengths, to=FLOAT), layer.power)
    return _one_each(
        use, g("Div", g("ReduceSum", _filled(layer, use, 0.0), [1], keepdims=0), count)
    )


@exports(EmbeddingBag)
def _embedding_bag(layer: EmbeddingBag, use: Use) -> Tensor:
    g = use.g
    terms = g("Mul", g("Gather", use.w[0], use.x[0]), use.x[1])
    terms = g.masked(g.padded(terms, use.steps(), layer.output.shape), use.steps(), 1, 0.0)
    return Tensor(g("ReduceSum", terms, [1], keepdims=0))


@exports(step_layers.Maximum)
def _maximum(layer: step_layers.Maximum, use: Use) -> Tensor:
    _require_no_windows(layer.stride)
    if layer.gives_rows:
        raise UnableError("it gives the rows of the maxima")
    return _one_each(use, use.g("ReduceMax", _filled(layer, use, LOWEST), axes=[1], keepdims=0))


@exports(step_layers.LastStep)
def _last_step(layer: step_layers.LastStep, use: Use) -> Tensor:
    _require_no_windows(layer.stride)
    g = use.g
    steps = use.steps()
    last = g("Add", steps.starts, g("Sub", steps.lengths, 1))  # if it is empty, any row will do
    return _one_each(use, g("Gather", use.x[0], g.rows(steps.starts if layer.first else last, [])))


@exports(step_layers.Expand)
def _expand(layer: step_layers.Expand, use: Use) -> Tensor:
    g = use.g
    steps = use.steps(1)
    repeated = g("Expand", g("Unsqueeze", use.x[0], [1]), g("Concat", steps.size, [1], axis=0))
    return Tensor(biased(use, g.rows(repeated, layer.output.shape)), steps)


@exports(step_layers.Reverse)
def _reverse(layer: step_layers.Reverse, use: Use) -> str:
    g = use.g
    steps = use.steps()
    mirrored = g("Where", steps.is_real, g("Sub", g("Sub", steps.lengths, 1), steps.times), 0)
    return biased(use, g("Gather", use.x[0], g.rows(g("Add", steps.starts, mirrored), [])))


@exports(step_layers.SequenceConcat)
def _sequence_concat(layer: step_layers.SequenceConcat, use: Use) -> Tensor:
    """The result is padded to its own longest sequence."""
    g = use.g
    first = use.steps(0)
    second = use.steps(1)
    lengths = g("Add", first.lengths, second.lengths)
    longest = g("Max", g("ReduceMax", lengths, axes=[0], keepdims=0), 1)
    steps = g.steps(g("Concat", g("Gather", first.size, [0]), longest, axis=0), lengths)
    # Where each step is, among the rows of both inputs.
    early = g("Add", first.starts, steps.times)
    second_starts = g("Add", second.starts, g("ReduceProd", first.size))
    late = g("Add", second_starts, g("Sub", steps.times, first.lengths))
    rows = g("Where", g("Less", steps.times, first.lengths), early, late)
    rows = g.rows(g("Where", steps.is_real, rows, 0), [])
    return Tensor(biased(use, g("Gather", g("Concat", *use.x, axis=0), rows)), steps)


@exports(ClassToken)
def _class_token(layer: ClassToken, use: Use) -> Tensor:
    g = use.g
    steps = use.steps()
    shape = layer.output.shape
    tokens = g("Expand", use.w[0], g("Concat", g("Gather", steps.size, [0]), [1, *shape], axis=0))
    longer = g.steps(g("Add", steps.size, [0, 1]), g("Add", steps.lengths, 1))
    joined = g("Concat", tokens, g.padded(use.x[0], steps, shape), axis=1)
    return Tensor(g.rows(joined, shape), longer)


@exports(PickSteps)
def _pick_steps(layer: PickSteps, use: Use) -> Tensor:
    g = use.g
    steps = use.steps(0)
    picks = g.padded(use.x[1], use.steps(1), [])
    is_inside = g("Less", picks, steps.lengths)
    rows = g.rows(g("Where", is_inside, g("Add", steps.starts, picks), 0), [])
    picked = g("Where", g.rows(is_inside, [1]), g("Gather", use.x[0], rows), 0.0)
    return Tensor(picked, use.steps(1))


@exports(SequenceSoftmax)
def _sequence_softmax(layer: SequenceSoftmax, use: Use) -> str:
    return use.g.rows(use.g("Softmax", _filled(layer, use, LOWEST), axis=1), layer.output.shape)


@exports(Context)
def _context(layer: Context, use: Use) -> str:
    g = use.g
    steps = use.steps()
    times, lengths, starts = (
        g("Unsqueeze", each, [2]) for each in (steps.times, steps.lengths, steps.starts)
    )
    wanted = g("Add", times, list(range(layer.start, layer.start + layer.length)))
    is_early = g("Less", wanted, 0)
    is_late = g("GreaterOrEqual", wanted, lengths)
    is_outside = g("Or", is_early, is_late)
    found = g("Gather", use.x[0], g("Where", is_outside, 0, g("Add", starts, wanted)))
    outside = g.constant(0.0)
    for padding in use.w:
        rows = g(
            "Add", g("Where", is_early, wanted, g("Sub", wanted, lengths)), max(0, -layer.start)
        )
        outside = g("Gather", padding, g("Max", g("Min", rows, len(padding) - 1), 0))
    return g.rows(g("Where", g("Unsqueeze", is_outside, [3]), outside, found), layer.output.shape)


@exports(WeighSteps)
def _weigh_steps(layer: WeighSteps, use: Use) -> str:
    terms = use.g("Mul", use.g.rows(use.x[0], use.w[0].shape), use.w[0])
    return use.g("ReduceSum", terms, [1], keepdims=0)


@exports(CtcDecoding)
def _ctc_decoding(layer: CtcDecoding, use: Use) -> str:
    """The label of each step, or -1 where it gives none."""
    g = use.g
    best = g.padded(g("ArgMax", use.x[0], axis=1, keepdims=0), use.steps(), [])
    before = g("Slice", g("Pad", best, [0, 1, 0, 0], -1), [0], [-1], [1])
    is_silent = g("Or", g("Equal", best, before), g("Equal", best, layer.output.size - 1))
    return g.rows(g("Where", is_silent, -1, best), [])


@exports(CrfDecoding)
def _viterbi(layer: CrfDecoding, use: Use) -> str:
    if use.x[1:]:
        raise UnableError("it reads the labels")
    g = use.g
    steps = use.steps()
    start, end = use.w[0][:2]
    moves = use.w[0][2:]

    def typed(*values: tuple[str, int]) -> list[object]:
        return [helper.make_tensor_value_info(name, kind, None) for name, kind in values]

    score, x, is_real, time, tag, back = (g.fresh("step") for _ in range(6))
    with g.body() as nodes:
        arriving = g(
            "Add", g("Unsqueeze", g("Sub", score, g("ReduceMax", score, axes=[1])), [2]), moves
        )
        is_first = g("Equal", time, 0)
        best = g(
            "Add", g("Where", is_first, start, g("ReduceMax", arriving, axes=[1], keepdims=0)), x
        )
        # In the padding, each tag comes from itself.
        sources = g(
            "Where", is_real, g("ArgMax", arriving, axis=1, keepdims=0), list(range(len(start)))
        )
        outputs = typed((g("Where", is_real, best, score), FLOAT), (sources, INT64))
        inputs = typed((score, FLOAT), (x, FLOAT), (is_real, BOOL), (time, INT64))
        ahead = helper.make_graph(nodes, "ahead", inputs, outputs)  # type: ignore[arg-type]
    with g.body() as nodes:
        outputs = typed(
            (g("GatherElements", back, tag, axis=1), INT64), (g("Identity", tag), INT64)
        )
        behind = helper.make_graph(nodes, "behind", typed((tag, INT64), (back, INT64)), outputs)  # type: ignore[arg-type]
    by_time = (
        g("Transpose", each, perm=[1, 0, 2])
        for each in (
            _filled(layer, use, 0.0),
            *(g("Unsqueeze", each, [2]) for each in (steps.is_real, steps.times)),
        )
    )
    zeros = g("Mul", g("Cast", steps.lengths, to=FLOAT), np.zeros_like(start))
    last, sources = g.several(2, "Scan", zeros, *by_time, body=ahead, num_scan_inputs=3)
    backwards = {"scan_input_directions": [1], "scan_output_directions": [1]}
    final = g("ArgMax", g("Add", last, end), axis=1)
    path = g.several(2, "Scan", final, sources, body=behind, num_scan_inputs=1, **backwards)[1]
    return g.rows(g("Transpose", path, perm=[1, 0, 2]), [])


@exports(CompetingFilters)
def _competing_filters(layer: CompetingFilters, use: Use) -> Tensor:
    g = use.g
    steps = use.steps()
    x = _filled(layer, use, 0.0)
    if layer.of_changes:
        before = g("Gather", x, g("Max", g("Sub", g.rows(steps.times, []), 1), 0), axis=1)
        x = g.masked(g("Sub", x, before), steps, 1, 0.0)
    counts = g("Cast", g("Max", steps.lengths, 1), to=FLOAT)
    features = []
    for level, filters in enumerate(competing(use.w[0])):
        reach = TAPS // 2 << level
        places = g("Add", g.rows(steps.times, [1]), list(range(0, 2 * reach + 1, 1 << level)))
        taps = g("Gather", g("Pad", x, [0, reach, 0, 0, reach, 0]), places, axis=1)
        taps = g.rows(g("Sub", taps, g("Unsqueeze", x, [2])), [TAPS * filters.shape[1]])
        answers = g.rows(
            g("MatMul", taps, filters.reshape(-1, filters[0, 0].size)), filters.shape[2:]
        )
        highest, lowest = (g(kind, answers, axes=[1]) for kind in ("ReduceMax", "ReduceMin"))
        band = g("Mul", g("Sub", highest, lowest), TIE)
        inverse = g("Where", g("Greater", band, LEAST_BAND), g("Reciprocal", band), 0.0)
        as_highest, as_lowest = (
            g("Relu", g("Mul", g("Add", g("Sub", a, b), band), inverse))
            for a, b in ((answers, highest), (lowest, answers))
        )
        votes = g("Concat", g("Mul", as_highest, g("Relu", answers)), as_lowest, axis=1)
        votes = g.masked(g.padded(votes, steps, [2 * filters[0, 0].size]), steps, 1, 0.0)
        features.append(g("Div", g("ReduceSum", votes, [1], keepdims=0), counts))
    return Tensor(g("Sqrt", g("Add", g("Concat", *features, axis=1), ROOT_OFFSET)))
