"""The checks of a back end that the tests and benchmarks/gpu.py share. Each raises if it fails.

    python device_checks.py DEVICE SKIP [WORD ...]

prints lines of JSON: the names of the checks that have any of the words, and then, for each but the
first SKIP, its problem or null. It stops early if a failure has left the device unusable.
"""

import json
import logging
import os
import runpy
import sys
import traceback
from functools import cache, partial
from pathlib import Path

import numpy as np
from helpers import CONFORMANCE, ROOT, after_fc, graph
from training_checks import training_checks

import oarlock
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers.registry import layer_type, registered_types
from oarlock.model.synthetic import synthetic_batch
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.checkgrad import check_gradients
from oarlock.trainer.step import TRAINING
from oarlock.values.ragged import rows_of

RECORDED_CASES = sorted(file.parent for file in CONFORMANCE.rglob("inputs.npz"))
# A back end may run the first pass of a plan, the second and the later ones each in its own way.
_REPLAYS = 4
_ROOT = ROOT.resolve()
_names_in = cache(runpy.run_path)


def _assert_close(actual, wanted, what):
    # Both sides round in float32, and some true gradients are zero.
    tolerance = 1e-4 * max(1, np.abs(wanted).max())
    np.testing.assert_allclose(np.ravel(actual), np.ravel(wanted), 0, tolerance, err_msg=what)


def _assert_generates(inputs, expected):
    ids, scores = zip(*(result for results in inputs for result in results), strict=True)
    assert list(map(len, inputs)) == expected["counts"].tolist()
    assert list(map(len, ids)) == expected["lengths"].tolist()
    assert np.concatenate(ids).tolist() == expected["ids"].tolist()
    _assert_close(scores, expected["scores"], "scores")


def assert_reproduces(network, case):
    feed = dict(np.load(case / "inputs.npz"))
    for name in [name for name in feed if f"{name}.lengths" in feed]:
        bounds = feed.pop(f"{name}.lengths"), feed.pop(f"{name}.sublengths", None)
        feed[name] = oarlock.Ragged(feed[name], *bounds)
    if (case / "generated.npz").exists():
        _assert_generates(network.generate(feed), np.load(case / "generated.npz"))
        return
    expected = dict(np.load(case / "expected.npz"))
    fetch = [key.removeprefix("out/") for key in expected if key.startswith("out/")]
    actual = {
        f"out/{name}": rows_of(value) for name, value in network.forward(feed, fetch=fetch).items()
    }
    if "cost" in expected:
        network.forward(feed, train=True)
        actual["cost"] = network.backward()
        actual |= {f"grad/{name}": each.grad for name, each in network.parameters.items()}
    if (stats := case / "stats_after_train.npz").exists():
        expected |= dict(np.load(stats))
        actual |= {name: each.value for name, each in network.parameters.items()}
    for key, wanted in expected.items():
        _assert_close(actual[key], wanted, key)


def check_recorded_case(case, device):
    config, parameters = {
        "legacy": ("model.protostr", "params"),
        "groups": ("model.protostr", "params"),
        "fluid": ("model.yaml", "params.npz"),
        "caffe": ("model.prototxt", "model.caffemodel"),
    }[case.parent.name]
    weights = case / parameters if (case / parameters).exists() else None
    assert_reproduces(oarlock.load(case / config, weights, device=device), case)


def cases_for(name):
    """A layer's GRADIENT_CASES or, if it has no gradient, its FORWARD_CASES."""
    layer = layer_type(name)
    _, *folders, module = layer.__module__.split(".")
    file = ROOT.joinpath("tests", *folders, f"test_{module}.py")
    table = "GRADIENT_CASES" if layer.differentiable else "FORWARD_CASES"
    return _names_in(str(file)).get(table, {}).get(name) if file.exists() else None


def activation_case(name):
    """Its input is positive, which suits them all."""
    return after_fc("type: fc, size: 5, active_type: sigmoid", f"type: addto, active_type: {name}")


def with_cost(layers):
    model = graph(*layers)
    if model.objective:
        return model
    cost = f"type: square_error, inputs: [{model.outputs[-1]}, target]"
    return graph(*layers, "name: target, type: data", cost)


def batch_for(model, seed=0):
    return synthetic_batch(model, 4, np.random.default_rng(seed), seq_len=(0, 5))


def check_backward(model, kernels):
    report = check_gradients(model, batch_for(model), kernels)
    assert report.passed, report
    assert all(finding.norm > 0 for finding in report.layers.values()), report


def check_replays(model, kernels, feed=None):
    """Test passes and training passes against the reference, with new weights for each replay."""
    feed, rng = feed or batch_for(model), np.random.default_rng(0)
    exact, tried = (Engine(model, each, 0) for each in (ReferenceKernels(np.float64), kernels))
    start = {name: value.copy() for name, value in exact.store.values.items()}
    for _ in range(_REPLAYS):
        # Upwards, so that variances stay positive.
        values = {name: w + rng.uniform(0.01, 0.1, w.shape) for name, w in start.items()}
        wanted, actual = (_results(engine, values, feed) for engine in (exact, tried))
        for key in wanted:
            _assert_close(actual[key], wanted[key], key)


def _results(engine, values, feed):
    engine.set_values({name: value.astype(np.float32) for name, value in values.items()})
    plan = engine.forward(feed, Request(tuple(engine.graph.outputs)))
    found = {f"out/{name}": rows_of(plan.result(name)) for name in engine.graph.outputs}
    if engine.graph.objective:
        engine.forward(feed, TRAINING).backward(mean=False)
        grads = engine.store.grads.items()
        found |= {f"grad/{name}": engine.kernels.fetch(grad) for name, grad in grads}
    return found


def check_case(layers, kernels, differentiable=True):
    check_replays(graph(*layers), kernels)
    if differentiable:
        check_backward(with_cost(layers), kernels)
        if not graph(*layers).objective:
            check_replays(with_cost(layers), kernels)


def all_checks(device, kernels):
    for case in RECORDED_CASES:
        name = f"conformance/{case.parent.name}/{case.name}"
        yield name, partial(check_recorded_case, case, device)
    for name, layer in registered_types().items():
        for number, layers in enumerate(cases_for(name), 1):
            check = partial(check_case, layers, kernels, layer.differentiable)
            yield f"layers/{name}/{number}", check
    for name in ACTIVATIONS:
        yield f"activations/{name}", partial(check_case, activation_case(name), kernels)
    yield from training_checks(device)


def _problem(check):
    try:
        check()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [each for each in frames if Path(each.filename).resolve().is_relative_to(_ROOT)][-1]
        place = f"{Path(last.filename).resolve().relative_to(_ROOT)}:{last.lineno}"
        return f"{type(error).__name__} at {place}: {' '.join(str(error).split())}"
    return None


def main(device, skip, *words):
    logging.disable(logging.WARNING)  # or each case that opens a GPU would repeat its notice
    # Whatever a driver or a library prints goes to stderr, and not among the results.
    report = partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)
    kernels = open_device(device)
    checks = {
        name: check
        for name, check in all_checks(device, kernels)
        if not words or any(word in name for word in words)
    }
    report(json.dumps(list(checks)))
    for check in list(checks.values())[int(skip) :]:
        problem = _problem(check) or _problem(kernels.wait)
        report(json.dumps(problem))
        # After a bad address, CUDA fails every call until the process ends.
        if problem and _problem(lambda: kernels.fetch(kernels.zeros(1))):
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
