"""Every layer on a back end whose arrays are on a device."""

import re

import device_checks as checks
import fake_gpu
import numpy as np
import pytest
from helpers import ROOT, after_conv, after_fc, assert_close, graph, sequences
from remote_kernels import RemoteKernels

import oarlock
from oarlock.kernels.cuda import attention as cuda_attention
from oarlock.kernels.cuda import sequences as cuda_sequences
from oarlock.kernels.cuda.padding import PaddedBlock
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers import registry
from oarlock.layers.base import Part
from oarlock.layers.costs.base import Cost
from oarlock.layers.registry import layer_type, registered_types
from oarlock.layers.rows import Kind
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.step import TRAINING

COSTS = [name for name, layer in registered_types().items() if issubclass(layer, Cost)]


def assert_stays_on_the_device(model):
    """Unless a layer says that it does not. Recording may upload constants; a replay may not."""
    device, engine = fake_gpu.device, Engine(model, RemoteKernels(), 0)
    device.reset()
    plan = engine.forward(checks.batch_for(model), Request(tuple(model.outputs), True, True))
    uploads = device.uploads
    plan.forward()
    plan.backward(mean=True)
    on_host = any(node.layer.runs_on_host for node in model.nodes())
    assert (device.reads > 0, device.uploads > uploads) == (on_host, on_host)


@pytest.mark.parametrize("name", registered_types())
def test_each_layer_matches_the_reference_and_is_where_it_says(name):
    cases, differentiable = checks.cases_for(name), layer_type(name).differentiable
    assert cases, f"{name!r} has no {'GRADIENT' if differentiable else 'FORWARD'}_CASES"
    for layers in cases:
        model = checks.with_cost(layers) if differentiable else graph(*layers)
        assert name in [node.config.type for node in model.nodes()]
        checks.check_case(layers, RemoteKernels(), differentiable)
        assert_stays_on_the_device(model)


def test_no_layer_asks_where_it_runs():
    asks = re.compile(
        r"is_remote|cupy|\.gpu\b|kernels\.(cpu|cuda|devices)|(Cpu|Cuda|Device)Kernels"
    )
    files = list((ROOT / "layers").rglob("*.py"))
    assert len(files) > 30
    assert [file.name for file in files if asks.search(file.read_text("utf-8"))] == []


def test_only_serial_layers_run_on_the_host():
    found = {name for name, layer in registered_types().items() if layer.runs_on_host}
    assert found == {"crf_decoding", "ctc", "lambda_cost", "selective_fc", "similarity_focus"}


def test_a_layer_runs_on_the_host_if_a_part_of_it_does():
    model = graph(*after_fc("name: whole, type: attention", "type: crf_decoding"))
    whole, serial = model.get_node("whole").layer, model.nodes()[-1].layer
    assert not whole.runs_on_host
    whole.consist_of(*whole.parts, Part("serial", serial, ("out",)))
    assert whole.runs_on_host


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation(name):
    checks.check_case(checks.activation_case(name), RemoteKernels())
    assert_stays_on_the_device(checks.with_cost(checks.activation_case(name)))


@pytest.mark.parametrize("name", COSTS)
def test_what_a_cost_gives_the_metrics_is_on_the_device(name):
    methods = {"classes": ["best_ids", "class_scores"], "labels": ["best_ids"], "flags": ["flags"]}
    for model in (graph(*layers) for layers in checks.cases_for(name)):
        owner = next(node.name for node in model.nodes() if node.config.type == name)
        (cost, call), (_, plain_call) = (
            Engine(model, kernels, 0).forward(checks.batch_for(model), TRAINING).cost_call(owner)
            for kernels in (RemoteKernels(), ReferenceKernels())
        )
        for method in methods.get(cost.predicts, ()):
            fake_gpu.device.reset()
            found, wanted = getattr(cost, method)(call), getattr(cost, method)(plain_call)
            assert not fake_gpu.device.reads or cost.output_kind != Kind.ROWS
            pairs = zip(found, wanted, strict=True) if method == "flags" else [(found, wanted)]
            for own, plain in pairs:
                assert (own is None) == (plain is None)
                if own is not None:
                    assert_close(own.get(), plain)


@pytest.mark.parametrize(
    "layer",
    [
        "type: max",
        "type: fc, size: 1, active_type: sequence_softmax",
        "type: attention, num_heads: 2",
        "type: attention, num_heads: 2, causal: true",
    ],
)
def test_sequences_of_very_different_lengths_are_padded_in_several_blocks(layer, monkeypatch):
    monkeypatch.setattr(cuda_attention, "MOST_PAIRS", 200)
    lengths = [1, 0, 40, 2, 7, 1, 0, 6, 3, 1, 7, 1, 2, 0]
    model = graph(
        *after_fc(layer, "type: fc, size: 2, active_type: square", "name: cost, type: sum_cost")
    )
    feed = {"fed": sequences(lengths, 3)}
    checks.check_replays(model, RemoteKernels(), feed)
    blocks = []

    def noted_block(*arguments):
        blocks.append(PaddedBlock(*arguments))
        return blocks[-1]

    for module in (cuda_attention, cuda_sequences):
        monkeypatch.setattr(module, "PaddedBlock", noted_block)
    Engine(model, RemoteKernels(), 0).forward(feed, TRAINING).backward(mean=True)
    assert 1 < len(blocks) < 6
    assert sum(block.rows.size for block in blocks) <= 2 * sum(lengths)
    if "attention" in layer:
        assert all(n == 1 or 2 * n * steps**2 <= 200 for n, steps in (b.rows.shape for b in blocks))


def test_of_tied_steps_the_first_gets_the_gradient_of_a_maximum():
    model = graph(*after_fc("type: max", "type: sum_cost", size=1))
    engine = Engine(model, RemoteKernels(), 0)
    engine.set_values({"_x.w0": [1, 0, 0]})
    steps = [[1, 2, 0], [1, 4, 0], [0, 8, 0], [5, 16, 0], [5, 32, 0]]
    engine.forward({"fed": oarlock.Ragged(steps, [3, 2])}, TRAINING).backward(mean=False)
    assert engine.store.grads["_x.w0"].get().ravel().tolist() == [6, 18, 0]


def test_a_custom_layer_gets_numpy_s_arrays_and_random_numbers(monkeypatch):
    monkeypatch.setattr(registry, "_CUSTOM", {})

    @oarlock.register_layer("noisy_gain")
    class NoisyGain:
        def parameters(self, shape):
            return {"gain": ((shape[0], 1, 1), oarlock.nn.Constant(1))}

        def forward(self, x, gain, rng):
            assert type(x) is type(gain) is np.ndarray
            return gain * x * rng.random(x.shape)

        def backward(self, dy, x, gain, rng):
            assert type(dy) is np.ndarray
            dy = dy * rng.random(x.shape)
            return dy * gain, (dy * x).sum((0, 2, 3))[:, None, None]

    layers = after_conv("type: noisy_gain")
    checks.check_case(layers, RemoteKernels())
    assert graph(*layers).nodes()[-1].layer.runs_on_host
    assert_stays_on_the_device(checks.with_cost(layers))


def test_the_gradient_check_names_the_layer_that_a_device_gets_wrong():
    kernels = RemoteKernels()
    kernels.channels.response_backward = lambda x, response, dy, dx: kernels.matrix.clear(dx)
    model = checks.with_cost(after_conv("name: spoiled, type: norm"))
    report = checks.check_gradients(model, checks.batch_for(model), kernels)
    assert [name for name, found in report.layers.items() if not found.passed] == ["spoiled"]
    assert not report.parameters["_x.w0"].passed
