"""Tiny models of each family. tools/record_hugging_face.py recorded what transformers gives."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tiny_models
from helpers import ROOT, assert_export_is_checked, predicted, run, scored, write_table

import oarlock
from oarlock.data.table import Table
from oarlock.interop.huggingface.families import FAMILIES
from oarlock.model.predictor import TablePredictor

RECORDED = np.load(ROOT / "tests" / "interop" / "transformers.npz")


def outputs(model, name, **options):
    predictor = TablePredictor.open(model, **options)
    table = Table.from_columns(tiny_models.inputs_of(name))
    if name == "tagger":
        return np.concatenate(predictor.predict(table)["probability"])
    return np.concatenate(list(predictor.arrays(table)))


def test_every_family_has_a_tiny_model():
    assert {each[1][0]["model_type"] for each in tiny_models.MODELS.values()} == set(FAMILIES)


@pytest.mark.parametrize("name", tiny_models.MODELS)
def test_a_model_gives_what_transformers_does_and_needs_no_other_file_once_imported(name):
    folder = tiny_models.make(name)
    np.testing.assert_allclose(outputs(folder, name), RECORDED[name], atol=1e-5)
    assert run("import", folder, "-o", "own").status == 0
    shutil.rmtree(folder)
    for model in ("own/model.safetensors", "own/config.yaml"):
        np.testing.assert_allclose(outputs(model, name), RECORDED[name], atol=1e-5)
    assert len(Path("own/config.yaml").read_text()) < 10_000


@pytest.mark.parametrize("name", ["sentences", "tagger", "gpt2", "dinov2-classes"])
def test_a_model_exports_with_its_tokenizer(name):
    import onnx

    result = run("export", tiny_models.make(name), "-o", "model.onnx")
    assert_export_is_checked(result)
    keys = {each.key for each in onnx.load("model.onnx").metadata_props}
    assert ("oarlock.tokenizer.json" in keys) == (name != "dinov2-classes")


def test_embeddings_go_to_an_array_with_a_row_for_each_line_and_long_ones_are_counted():
    Path("lines.txt").write_text("\n".join([*tiny_models.TEXTS, "a cat " * 50, ""]), "utf-8")
    result = run("predict", tiny_models.make("sentences"), "lines.txt", "-o", "vectors.npy")
    vectors = np.load("vectors.npy")
    assert vectors.shape == (5, 5) and vectors.dtype == np.float32
    np.testing.assert_allclose(vectors[:4], RECORDED["sentences"], atol=1e-5)
    assert "lines.txt:2" in result.err
    assert "longer than the model's 20 tokens, and is cut. (3 in all)" in result.err


def test_a_table_with_other_names_is_never_read_by_position_or_as_lines():
    model = tiny_models.make("sentences")
    write_table("t.csv", [("id", "sentence"), (1, "the cat"), (2, "a dog")])
    refused = run("predict", model, "t.csv")
    assert refused.status == 2 and "--set data.columns.0.column=NAME" in refused.err
    Path("lines.txt").write_text("the cat\na dog\n")
    named = run("predict", model, "t.csv", "--set=data.columns.0.column=sentence")
    assert named.out == run("predict", model, "lines.txt").out != ""


def test_a_layer_with_steps_is_refused_for_an_array():
    Path("lines.txt").write_text("the cat\n")
    model = tiny_models.make("sentences")
    result = run("predict", model, "lines.txt", "--layer=body.layers", "-o", "steps.npy")
    assert "has a row for each step" in result.err and not Path("steps.npy").exists()


def test_classes_keep_their_names_and_their_order():
    write_table("new.csv", [("text", "label"), *((text, "ham") for text in tiny_models.TEXTS[:2])])
    model = tiny_models.make("distilbert")
    rows = predicted(model, "new.csv")
    assert list(rows[0]) == [
        "prediction",
        "probability_spam",
        "probability_ham",
        "probability_eggs",
    ]
    assert float(rows[1]["probability_ham"]) == pytest.approx(RECORDED["distilbert"][1, 1], 1e-4)
    cost = -np.log(RECORDED["distilbert"][:2, 1]).mean()
    assert scored(model, "new.csv")["cost"] == pytest.approx(cost, 1e-4)


def test_further_training_keeps_each_class_with_its_weights():
    rows = [(f"the cat {n}", ("eggs", "ham")[n % 2]) for n in range(6)]
    write_table("own.csv", [("text", "label"), *rows])
    model = tiny_models.make("distilbert")
    unchanged = "--set=data.train=own.csv", "--set=optimizer.learning_rate=0", "--num-passes=1"
    assert run("train", model, *unchanged, "--save-dir=run").status == 0
    before, after = (predicted(each, "own.csv")[0] for each in (model, "run"))
    for key in ("probability_spam", "probability_ham", "probability_eggs"):
        assert float(after[key]) == pytest.approx(float(before[key]), 1e-4)


@pytest.mark.parametrize(
    ("problem", "title"),
    [("regression", "prediction_eggs"), ("multi_label_classification", "probability_eggs")],
)
def test_a_head_of_numbers_or_of_labels_has_the_same_scores(problem, title):
    Path("line.txt").write_text(tiny_models.TEXTS[0])
    model = tiny_models.make("distilbert", problem_type=problem)
    assert title in predicted(model, "line.txt")[0]
    scores = outputs(model, "distilbert").astype(float)
    odds = np.exp(scores) if problem == "regression" else scores / (1 - scores)
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), RECORDED["distilbert"], atol=1e-5)


def test_a_language_model_names_the_next_token_and_has_a_perplexity():
    Path("lines.txt").write_text(tiny_models.TEXTS[0] + "\n")
    model = tiny_models.make("gpt2")
    (row,) = predicted(model, "lines.txt")
    assert float(row["probability"]) == pytest.approx(RECORDED["gpt2"][0].max(), 1e-4)
    found = scored(model, "lines.txt")
    assert found["perplexity"] == pytest.approx(np.exp(found["cost"]), 1e-4)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_shards_of_half_precision_give_their_exact_values(dtype):
    folder = tiny_models.make("llama")
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    shards = {name: f"part-{n % 3}.safetensors" for n, name in enumerate(arrays)}
    for shard in set(shards.values()):
        own = {name: arrays[name].astype(dtype) for name in arrays if shards[name] == shard}
        safetensors.numpy.save_file(own, folder / shard)
    tiny_models.write_json(folder / "model.safetensors.index.json", {"weight_map": shards})
    (folder / "pytorch_model.bin").write_bytes(b"never read")
    found = oarlock.load(folder).parameters["_out.w0"].value
    np.testing.assert_equal(found, arrays["lm_head.weight"].astype(dtype).astype(np.float32))


def test_the_old_names_of_a_norm_s_weights_are_read():
    folder = tiny_models.make("bert")
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): each
        for name, each in arrays.items()
    }
    safetensors.numpy.save_file(old, folder / "model.safetensors")
    np.testing.assert_allclose(outputs(folder, "bert"), RECORDED["bert"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("bert", {"model_type": "mpnet"}, "does not know its architecture, the model_type 'mpnet'"),
        ("bert", {"auto_map": {"AutoModel": "own.Model"}}, "runs no remote code"),
        ("bert", {"position_embedding_type": "relative_key"}, 'type: "relative_key", which'),
        ("bert", {"is_decoder": True}, "is_decoder: true, which Oarlock does not implement"),
        ("bert", {"hidden_act": "quick_gelu"}, 'hidden_act: "quick_gelu", which'),
        ("bert", {"hidden_size": "wide"}, "needs a whole number of 1 or more for hidden_size"),
        ("bert", {"num_hidden_layers": 3}, "its weights have no encoder.layer.2."),
        ("bert", {"intermediate_size": 25}, "is [16, 25], but the array is [16, 24]"),
        ("bert", {"architectures": ["BertForQuestionAnswering"]}, "DATA --pretrained tiny-bert"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "has scale_attn_by_inverse_layer_idx"),
        ("llama", {"rope_scaling": {"rope_type": "llama3"}}, "has rope_scaling"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "has rope_parameters"),
        ("llama", {"quantization_config": {"bits": 4}}, "has quantization_config"),
    ],
)
def test_a_model_that_would_give_other_results_is_refused(name, changes, message):
    Path("line.txt").write_text("the cat\n")
    result = run("predict", tiny_models.make(name, **changes), "line.txt")
    assert result.status == 2 and message in result.err, result.err


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "Pickled weights, such as pytorch_model.bin, could run code"),
        ("model.safetensors", "version https://git-lfs", "git lfs pull"),
        ("model.safetensors", "cut short", "truncated or damaged"),
        ("config.json", "{", "its config.json is damaged"),
        ("config.json", "[]", "is not a JSON object"),
        ("vocab.txt", None, "it has no tokenizer.json, vocab.txt or vocab.json"),
        ("vocab.txt", "no special tokens", "its tokenizer is damaged"),
        ("tokenizer_config.json", '{"tokenizer_class": "BertJapanese"}', "has tokenizer_class"),
        ("modules.json", '[{}, {"type": "own.Module"}]', 'has type: "own.Module"'),
        (
            "modules.json",
            '[{}, {"type": "sentence_transformers.models.Pooling", "path": "../x"}]',
            "a file outside itself",
        ),
        ("1_Pooling/config.json", '{"pooling_mode": "weightedmean"}', "has pooling_mode"),
        (
            "config_sentence_transformers.json",
            '{"prompts": {"query": "query: "}, "default_prompt_name": "query"}',
            "has default_prompt_name",
        ),
    ],
)
def test_a_missing_or_damaged_file_is_named(file, content, message):
    folder = tiny_models.make("sentences")
    (folder / file).unlink(missing_ok=True)
    if content:
        (folder / file).write_text(content)
    result = run("import", folder, "-o", "own")
    assert result.status == 2 and message in result.err, result.err


def test_only_a_model_with_a_tokenizer_needs_the_second_format_and_its_checksum_covers_it():
    versions = []
    for name in ("vit", "bert"):
        oarlock.save(oarlock.load(tiny_models.make(name)), "model.safetensors")
        with safetensors.safe_open("model.safetensors", "numpy") as file:
            versions.append(json.loads(file.metadata()["oarlock"])["format_version"])
    assert versions == [1, 2]
    content = Path("model.safetensors").read_bytes()
    Path("model.safetensors").write_bytes(content.replace(b'"cat"', b'"cow"'))
    with pytest.raises(oarlock.DataError, match="damaged"):
        oarlock.load("model.safetensors")
