import csv
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import (
    CONFORMANCE,
    ROOT,
    assert_export_is_checked,
    days_after,
    fitted_run,
    network,
    onnx_session,
    predicted,
    randomise,
    require_onnxruntime,
    run,
    sequences,
    windowed_run,
    write_table,
)

import oarlock
from oarlock.interop.onnx import writer
from oarlock.layers.costs.base import Cost
from oarlock.layers.fc import FullyConnected
from oarlock.layers.registry import layer_type, registered_types
from oarlock.model.export_check import padded
from oarlock.model.synthetic import synthetic_batch

UNABLE = re.findall(
    r"`(\w+)`",
    re.search(
        r"These layers cannot be exported: (.*?)\.",
        (ROOT / "docs" / "export.md").read_text("utf-8"),
        re.DOTALL,
    )[1],
)
STEPS = "name: x, type: data, size: 4, sequence: true"
MORE_CASES = {
    "data": [["name: x, type: data, size: 3"]],
    "maxid": [
        [STEPS, "type: maxid"],
        ["name: x, type: data, shape: [3, 2, 4]", "type: maxid, axis: 1"],
    ],
    "stop_gradient": [[STEPS, "type: stop_gradient"]],
    "top_k": [
        ["name: x, type: data, shape: [3, 4, 5]", f"type: top_k, {options}"]
        for options in ("k: 1", "k: 3, axis: 2", "k: 2, axis: 3, gives_values: true")
    ],
    "competing_filters": [
        [STEPS, f"type: competing_filters, levels: 3, num_filters: 16, of_changes: {of_changes}"]
        for of_changes in ("false", "true")
    ],
    "sampling_id": [[STEPS, "type: sampling_id"]],
    "eos_id": [["name: x, type: data, size: 3", "type: eos_id, eos_id: 1"]],
    "crf_decoding": [[STEPS, "type: crf_decoding"]],
    "ctc_decoding": [[STEPS, "type: ctc_decoding"]],
    "similarity_focus": [
        ["name: x, type: data, shape: [2, 2, 2]", "type: similarity_focus, indexes: 0"]
    ],
}


def exported(model):
    """The command holds it to Oarlock on its own made-up data."""
    result = run("export", model, "-o", "model.onnx")
    assert_export_is_checked(result)
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnx_session("model.onnx")


def assert_matches(session, net, feed, fetch=None):
    names = {each.name for each in session.get_inputs()}
    given = {name: padded(value) for name, value in feed.items()}
    given = {k: v.astype(np.int64 if v.dtype.kind == "i" else np.float32) for k, v in given.items()}
    given |= {f"{k}.lengths": v.lengths for k, v in feed.items() if isinstance(v, oarlock.Ragged)}
    found = session.run(None, {name: given[name] for name in names})[0]
    wanted = next(iter(net.forward({k: v for k, v in feed.items() if k in names}, fetch).values()))
    np.testing.assert_allclose(found, padded(wanted), rtol=0, atol=1e-4)


def cases_for(name):
    _, *folders, module = layer_type(name).__module__.split(".")
    file = ROOT.joinpath("tests", *folders, f"test_{module}.py")
    known = runpy.run_path(str(file)).get("GRADIENT_CASES", {}) if file.exists() else {}
    return [*known.get(name, ()), *MORE_CASES.get(name, ())]


@pytest.mark.parametrize(
    "name", [n for n, kind in registered_types().items() if not issubclass(kind, Cost)]
)
def test_each_layer_exports_or_is_listed_in_the_docs_as_unable(name):
    results = []
    for layers in cases_for(name):
        net = network(*layers, device="reference")
        for key, value in randomise(net).items():
            if key.endswith(".w2") and name == "batch_norm":  # a variance
                net.parameters[key].set_value(abs(value))
        oarlock.save(net, "model.safetensors")
        results.append(run("export", "model.safetensors", "-o", "model.onnx"))
        if results[-1].status == 0:
            onnx.checker.check_model("model.onnx", full_check=True)
    # Some of its settings may be refused, by name. None may come out wrong.
    assert all(each.status == 0 or "cannot be exported" in each.err for each in results), results
    if name in UNABLE:
        assert results and all(f"({name}): it has no counterpart" in each.err for each in results)
    else:
        assert any(each.status == 0 for each in results), results


@pytest.mark.parametrize(
    "layer",
    [
        "type: lstm, size: 5, bidirectional: true, use_peepholes: true",
        "type: gru, size: 5",
        "type: gru, size: 3, reversed: true, active_type: relu",
    ],
)
def test_recurrences_over_ragged_batches_of_any_size(layer):
    net = network(STEPS, layer)
    randomise(net)
    oarlock.save(net, "model.safetensors")
    session = exported("model.safetensors")
    assert [each.name for each in session.get_inputs()] == ["x", "x.lengths"]
    for lengths in ([1], [7, 0, 3, 20, 1]):
        assert_matches(session, net, {"x": sequences(lengths, 4)})


@pytest.mark.parametrize(
    "name", ["lenet", "convnet", "resnet", "unet", "autoencoder", "lstm", "char_lm", "gpt"]
)
def test_the_examples(name):
    trainer, rng = oarlock.Trainer(name, total_steps=9), np.random.default_rng(1)
    for _ in range(3):
        trainer.step(synthetic_batch(trainer.network._graph, 8, rng))
    oarlock.save(trainer.network, "model.safetensors")
    session, net = exported("model.safetensors"), oarlock.load("model.safetensors")
    assert len([each for each in session.get_inputs() if "lengths" not in each.name]) == 1
    assert_matches(session, net, synthetic_batch(net._graph, 5, rng), "out")


@pytest.mark.parametrize(
    "case",
    [*sorted(CONFORMANCE.glob("caffe/*")), *sorted(CONFORMANCE.glob("legacy/net_*"))],
    ids=lambda case: case.name,
)
def test_imported_models(case):
    files = (
        ("model.prototxt", "model.caffemodel")
        if "caffe" in case.parts
        else ("model.protostr", "params")
    )
    assert run("import", *(case / name for name in files), "-o", "new").status == 0
    exported("new")


def test_a_table_goes_in_raw_and_its_prediction_comes_out_in_its_own_units():
    rows = list(
        csv.reader((ROOT / "configs/penguins/penguins.csv").read_text("utf-8").splitlines())
    )
    rows = [
        [*row, f"2020-{1 + n % 12:02}-{1 + n % 28:02} {n % 24}:30"] for n, row in enumerate(rows)
    ]
    rows[0][-1] = "seen"
    fitted_run(write_table("t.csv", rows), "--target=body_mass_g", passes=3)
    session = exported("run")
    about = json.loads(session.get_modelmeta().custom_metadata_map["oarlock.inputs"])["table"]

    def raw(row):
        for entry in about:
            for position, name in enumerate(entry["columns"]):
                cell = dict(zip(rows[0], row, strict=True))[name]
                if entry["type"] == "category":
                    yield entry["values"][position].index("" if cell == "NA" else cell)
                elif entry["type"] == "date":
                    day, time = cell.split()
                    yield np.datetime64(f"{day}T{time:0>5}", "s").astype(float)
                else:
                    yield float(cell.replace("NA", "nan"))

    found = session.run(None, {"table": np.array([list(raw(row)) for row in rows[1:]])})[0]
    wanted = [float(row["prediction"]) for row in predicted("run", "t.csv")]
    np.testing.assert_allclose(found[:, 0], wanted, rtol=1e-5)


def test_penguins_a_tagger_a_text_and_a_forecast_have_their_names_in_the_metadata():
    def metadata(key):
        return json.loads(exported("run").get_modelmeta().custom_metadata_map[f"oarlock.{key}"])

    run("train", "penguins", "--num-passes=1", "--save-dir=run")
    assert metadata("outputs")["prediction"]["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    Path("a.txt").write_text("The B-NP\ncat I-NP\nsat O\n\nA B-NP\ndog O\n\n" * 20)
    days = [["day", "y"], *([days_after("2020-01-01", n), n % 7] for n in range(99))]
    texts = [["t", "y"], *([f"it is so very {n}", n % 2] for n in range(60))]
    for number, (data, word) in enumerate(
        [
            ("a.txt", "cat"),
            (write_table("d.csv", days), "window"),
            (write_table("t.csv", texts), "very"),
        ]
    ):
        Path("run").rename(f"old{number}")
        (windowed_run if word == "window" else fitted_run)(data, passes=1)
        assert f'"{word}"' in json.dumps(metadata("inputs"))


def test_joined_sequences_of_other_lengths():
    net = network(STEPS, STEPS.replace("x", "z"), "type: seqconcat, inputs: [x, z], bias: true")
    randomise(net)
    oarlock.save(net, "m.safetensors")
    session = exported("m.safetensors")
    for first, second in ([3, 0, 1, 0], [1, 5, 0, 0]), ([0, 0], [2, 1]), ([0], [0]):
        assert_matches(session, net, {"x": sequences(first, 4), "z": sequences(second, 4, 1)})


def test_every_layer_that_cannot_be_exported_is_named():
    layers = "name: a, type: lstm, size: 2", "name: b, type: fc, size: 2, inputs: 'a:state'"
    oarlock.save(network(STEPS, *layers, "name: c, type: seqreshape, size: 1"), "m.safetensors")
    err = run("export", "m.safetensors", "-o", "m.onnx").err
    assert "'b' (fc): ONNX does not give the state" in err and "'c' (seqreshape)" in err


def test_a_wrong_export_is_not_written_and_a_missing_extra_is_named(monkeypatch):
    require_onnxruntime()
    oarlock.save(network(STEPS, "type: fc, size: 4"), "m.safetensors")
    right = writer.EXPORTERS[FullyConnected]
    monkeypatch.setitem(
        writer.EXPORTERS, FullyConnected, lambda layer, use: use.g("Mul", right(layer, use), 1.001)
    )
    result = run("export", "m.safetensors", "-o", "m.onnx")
    assert (
        result.status == 1
        and "differs from Oarlock's" in result.err
        and not Path("m.onnx").exists()
    )
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install "oarlock[onnx]"' in run("export", "m.safetensors", "-o", "m.onnx").err


def test_a_column_far_from_zero_keeps_its_digits():
    rows = np.random.default_rng(0).integers(300, size=(40, 2)) + np.array([1_700_000_000, 0])
    np.savetxt("t.csv", rows, "%d", ",", header="stamp,y", comments="")
    Path("t.yaml").write_text("""
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, size: 1}
    - {name: y, type: data}
    - {type: square_error, inputs: [out, y]}
data:
  train: t.csv
  columns: [{layer: x, type: number, column: stamp}, {layer: y, type: number, column: y}]
""")
    assert run("train", "t.yaml", "--num-passes=1", "--save-dir=run").status == 0
    found = exported("run").run(None, {"x": rows[:, :1].astype(float)})[0]
    lines = csv.DictReader(run("predict", "run", "t.csv").out.splitlines())
    wanted = np.array([float(line["prediction"]) for line in lines])
    np.testing.assert_allclose(found[:, 0], wanted, rtol=0, atol=1e-4 * abs(wanted).max())


def test_several_outputs_say_which_layers_they_are():
    case = CONFORMANCE / "legacy" / "prelu"
    model = oarlock.load(case / "model.protostr", case / "params")
    oarlock.save(model, "model.safetensors")
    session, x = exported("model.safetensors"), np.load(case / "inputs.npz")["x"]
    about = json.loads(session.get_modelmeta().custom_metadata_map["oarlock.outputs"])
    said = run("export", "model.safetensors", "-o", "model.onnx").out
    for name, each in about.items():
        assert f"{name} is from the layer {each['layer']}." in said
        wanted = np.load(case / "expected.npz")[f"out/{each['layer']}"]
        np.testing.assert_allclose(session.run([name], {"x": x})[0], wanted, rtol=0, atol=1e-4)
