"""Plans that are recorded for a capacity, and replayed for other lengths."""

import contextlib
import functools
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from device_checks import cases_for, with_cost
from helpers import graph, run
from short_runs import LSTM, history, write_data

from oarlock import Ragged
from oarlock.errors import DataError
from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.cpu.matrix import CpuMatrix
from oarlock.kernels.reference import ReferenceKernels
from oarlock.layers.registry import layer_type, registered_types
from oarlock.model.model_file import read_model
from oarlock.model.opening import open_any
from oarlock.model.synthetic import synthetic_batch
from oarlock.runtime.capacity import capacity_for
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.step import TRAINING, TrainStep
from oarlock.values.ragged import rows_of

# Each must replay. Any other layer may, and must then be right too.
COMMON = {
    *("embedding", "fc", "activation", "dropout", "concat", "addto", "maxid"),
    *("elementwise_add", "elementwise_sub", "elementwise_mul"),
    *("lstm", "lstmemory", "gru", "gated_recurrent", "recurrent"),
    *("average", "max", "seqlastins", "expand", "sequence_reverse"),
    *("context", "sequence_conv", "row_conv", "crf", "crf_decoding"),
    *("layer_norm", "rms_norm", "glu", "add_position_encoding", "position_embedding"),
    *("cross_entropy", "square_error"),
    *("attention", "feed_forward"),
}
_TWO_INPUTS = (
    "name: x, type: data, size: 3, sequence: true",
    "name: a, type: fc, size: 5",
    "name: b, type: fc, size: 5, inputs: x",
    "name: w, type: fc, size: 1, inputs: x, active_type: sequence_softmax",
)
# For the layers whose own cases have images.
MORE_CASES = {
    name: [
        (*_TWO_INPUTS, f"name: c, type: {name}, inputs: [a, b]", f"type: {name}, inputs: [c, w]")
    ]
    for name in ("concat", "elementwise_add", "elementwise_sub", "elementwise_mul")
}
MORE_CASES["square_error"] = [(*_TWO_INPUTS, "type: square_error, inputs: [a, b, w]")]
LENGTHS = [3, 0, 6, 2], [1, 2, 0, 1], [9, 5, 7, 8]  # all of one capacity
TAGGER = (
    "name: x, type: data, size: 9, ids: true, sequence: true",
    "type: embedding, size: 5",
    "type: lstm, size: 6, bidirectional: true",
    "name: out, type: fc, size: 3, active_type: softmax",
    "name: label, type: data, size: 3, ids: true",
    "name: cost, type: cross_entropy, inputs: [out, label]",
)


def feed_for(model, lengths):
    """Data with these lengths. If the model has no sequences, all its inputs become some."""
    rng = np.random.default_rng(sum(lengths))
    samples = synthetic_batch(model, len(lengths), rng, (1, 1))
    steps = synthetic_batch(model, sum(lengths), rng, (1, 1))
    names = [name for name, column in steps.items() if isinstance(column, Ragged)] or steps
    return samples | {name: Ragged(rows_of(steps[name])[: sum(lengths)], lengths) for name in names}


def spoil(engine):
    """Fills the buffers with NaNs, which as ids are -1."""
    for block in engine._buffers._blocks:
        block.fill(0xFF)


def results(engine, feed, start):
    """What a test pass and a training pass give, and their two plans."""
    engine.set_values(start)
    spoil(engine)
    plans = [engine.forward(feed, Request(tuple(engine.graph.outputs)))]
    found = {name: rows_of(plans[0].result(name)) for name in engine.graph.outputs}
    if engine.graph.objective:
        spoil(engine)
        plans.append(engine.forward(feed, TRAINING))
        found["mean cost"] = plans[1].cost(mean=True)
        plans[1].backward(mean=True)
        found |= {f"gradient of {name}": each.copy() for name, each in engine.store.grads.items()}
    return found, plans


def replays(model, kernels):
    """Whether one plan serves all the lengths. If so, it must give what new plans do."""
    exact_kernels = ReferenceKernels(np.float64)
    exact_kernels.takes_spare_rows = False
    engine = Engine(model, kernels, 0)
    rng = np.random.default_rng(0)
    start = {name: w + rng.uniform(0, 0.3, w.shape) for name, w in engine.store.values.items()}
    first_plans = results(engine, feed_for(model, LENGTHS[0]), start)[1]
    if not all(plan.rows.spare for plan in first_plans):
        return False
    for lengths in LENGTHS[1:]:
        feed = feed_for(model, lengths)
        found, plans = results(engine, feed, start)
        assert plans == first_plans
        np.testing.assert_equal(found, results(Engine(model, kernels, 0), feed, start)[0])
        for name, wanted in results(Engine(model, exact_kernels, 0), feed, start)[0].items():
            tolerance = 1e-4 * np.abs(wanted).max(initial=1)
            np.testing.assert_allclose(found[name], wanted, 0, tolerance, False, name)
    return True


@pytest.mark.parametrize("name", sorted(registered_types()))
def test_a_replay_with_other_lengths_equals_a_new_plan(name):
    shared = []
    for layers in (*(cases_for(name) or ()), *MORE_CASES.get(name, ())):
        model = with_cost(layers) if layer_type(name).differentiable else graph(*layers)
        # The inputs of some layers, as ctc, need lengths of their own.
        with contextlib.suppress(DataError):
            shared.append(replays(model, ReferenceKernels()) and replays(model, CpuKernels(1)))
    assert any(shared) or name not in COMMON


def test_a_batch_that_is_split_among_threads_replays():
    model = graph(*TAGGER[:2], "type: lstm, size: 40", *TAGGER[3:])
    engine, fresh = (Engine(model, CpuKernels(2), 0) for _ in range(2))
    first = results(engine, feed_for(model, [60] * 10), {})[1]
    feed = feed_for(model, [0, 150, 1, 70, 99, 3, 80, 40, 40, 41])
    found, plans = results(engine, feed, {})
    assert plans == first
    np.testing.assert_equal(found, results(fresh, feed, {})[0])


def test_a_kernel_that_is_not_told_the_rows_in_use_gets_exact_ones():
    model = graph(*TAGGER)
    assert replays(model, CpuKernels(1))

    def whole(family, array, count=None):
        return len(array) if count is None else count

    with mock.patch.object(CpuMatrix, "in_use", whole):
        assert not replays(model, CpuKernels(1))


def test_a_layer_on_pooled_rows_need_not_take_spare_ones():
    ending = "type: batch_norm", *TAGGER[3:]
    assert replays(graph(*TAGGER[:2], "type: max", *ending), CpuKernels(1))
    assert not replays(graph(*TAGGER[:2], *ending), CpuKernels(1))


@pytest.mark.parametrize(
    "label, problem",
    [
        (Ragged([0] * 6, [3, 3]), "sequence 0 has 2 steps in '.*', but 3 in 'label'"),
        ([0] * 7, "has 6 rows, but 'label' has 7"),
    ],
)
def test_lengths_are_checked_after_a_batch_of_the_same_capacity(label, problem):
    run = functools.partial(Engine(graph(*TAGGER), CpuKernels(1), 0).forward, request=TRAINING)
    run({"x": Ragged([0] * 7, [3, 4]), "label": Ragged([0] * 7, [3, 4])})
    run({"x": Ragged([0] * 7, [3, 4]), "label": [0] * 7})
    with pytest.raises(DataError, match=problem):
        run({"x": Ragged([0] * 6, [2, 4]), "label": label})


def test_a_cost_shows_the_metrics_only_the_rows_of_its_batch():
    model = graph(*TAGGER)
    engine = Engine(model, CpuKernels(1), 0)
    for lengths in LENGTHS:
        call = engine.forward(feed_for(model, lengths), TRAINING).cost_call("cost")[1]
        assert call.lengths.tolist() == lengths
        assert {len(array) for array in (*call.inputs, call.output)} == {sum(lengths)}


def test_augmentation_follows_the_rows_of_each_batch():
    Path("net.yaml").write_text(
        """
model:
  layers:
    - {name: x, type: data, shape: [1, 4, 5], sequence: true}
    - {name: y, type: fc, size: 1}
    - {name: target, type: data}
    - {type: square_error, inputs: [y, target]}
data: {augment: {flip: true, crop_padding: 2}}
"""
    )
    resolved = open_any("net.yaml").resolved
    used, fresh = (TrainStep(resolved, CpuKernels(1), None) for _ in range(2))
    first = used.step(feed_for(resolved.graph, LENGTHS[0]))[1]
    fresh.steps = 1
    feed = feed_for(resolved.graph, LENGTHS[2])
    found, wanted = (each.step(feed)[1] for each in (used, fresh))
    assert found is first
    np.testing.assert_equal(found.result("x").values, wanted.result("x").values)


def test_a_resumed_run_on_ragged_batches_equals_an_unbroken_one():
    write_data()
    Path("net.yaml").write_text(LSTM.replace("size: 8", "size: 72"))  # wide enough for two tasks
    train = functools.partial(run, "train", "net.yaml", "--threads=2")
    train("--save-dir=whole")
    train("--save-dir=broken", "--num-passes=1")
    assert "Resuming" in train("--save-dir=broken", "--resume", "--num-passes=2").err
    assert history("broken") == history("whole")
    found, wanted = (
        read_model(Path(folder, "checkpoints/pass-00002.safetensors")).arrays
        for folder in ("broken", "whole")
    )
    np.testing.assert_equal(found, wanted)


def test_buffers_that_a_batch_outgrows_are_freed_at_once():
    model = graph(*TAGGER[:2], "type: fc, size: 4000", "type: average", *TAGGER[3:])
    engine = Engine(model, CpuKernels(1), 0)
    engine.forward(feed_for(model, [300, 300]), TRAINING)
    largest = weakref.ref(max(engine._buffers._blocks, key=len).base)
    engine.forward(feed_for(model, [330, 330]), TRAINING)
    assert largest() is not None
    engine.forward(feed_for(model, [500, 500]), TRAINING)
    assert largest() is None


def test_capacities_are_few_and_at_most_a_quarter_too_large():
    capacities = {rows: capacity_for(rows) for rows in range(1, 4096)}
    assert all(rows < each <= max(rows + 32, 1.25 * rows) for rows, each in capacities.items())
    assert len(set(capacities.values())) == 24
