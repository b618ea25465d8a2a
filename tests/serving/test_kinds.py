"""Each kind of model gets its endpoints, and shares a batch only where that changes no answer."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from helpers import days_after, forecasted, run, write_table
from PIL import Image
from served import Offered, stored

from oarlock.errors import Error
from oarlock.serving.limits import Limits


def trained(config):
    Path("net.yaml").write_text(config)
    result = run("train", "net.yaml", "--save-dir=run", "--num-passes=1", "--device=reference")
    assert result.status == 0, result.err
    return "run"


def initialised(data, *options):
    result = run("init", data, *options, "-o", "net.yaml")
    assert result.status == 0, result.err
    return trained(Path("net.yaml").read_text())


def classifier(kind, layers, training=""):
    return f"""
model:
  layers:
    - {{name: x, type: data}}
    - {{{layers[0]}}}
    - {{{layers[1]}}}
    - {{name: out, type: fc, active_type: softmax}}
    - {{name: y, type: data}}
    - {{type: cross_entropy, inputs: [out, y]}}
data:
  train: train.csv
  columns: [{{layer: x, type: {kind}, column: x}}, {{layer: y, type: category, column: label}}]
training: {{batch_size: 4, {training}}}
"""


def test_a_tagger_takes_words_and_gives_a_tag_for_each():
    tagger = Offered(stored("tagger"))
    listed, written, empty = tagger.predict({"1": ["a", "b c"]}, {"1": "a b c"}, {"1": []})
    assert [len(each["prediction"]) for each in (listed, written, empty)] == [2, 3, 0]


def test_a_sequence_layer_gives_its_steps_within_each_row():
    steps = Offered(stored("tagger"), layer="embedding1")
    first, second = steps.together("/predict", {"rows": [{"1": "a b"}]}, {"rows": [{"1": "a"}]})
    assert [len(each[0]["embedding1_1"]) for each in (first, second)] == [2, 1]


def test_embeddings_are_the_predictor_s():
    model = Offered(tiny_models.make("sentences"))
    assert list(model.endpoints) == ["/embed", "/predict"]
    Path("texts.csv").write_text("text\nthe cat\na much longer text\n")
    (expected,) = model.predictor.arrays(Path("texts.csv"))
    bodies = ({"rows": [{"text": text}]} for text in ("the cat", "a much longer text"))
    np.testing.assert_allclose(np.vstack(model.together("/embed", *bodies)), expected, atol=1e-5)


def test_pairs_of_texts_share_no_batch_with_single_ones():
    model = Offered(tiny_models.make("bert"))
    single, pair = {"text": "a"}, {"text": "a", "text_pair": "b"}
    keys = [model.job("/predict", {"rows": [row]}).batch_key for row in (single, pair, single)]
    assert keys[0] == keys[2] != keys[1]
    assert model.predict(single) != model.predict(pair)
    assert model.predict(pair, single).row == 2


def test_a_language_model_continues_prompts():
    model = Offered(tiny_models.make("gpt2"), Limits(length=5, paths=4))
    assert list(model.endpoints) == ["/generate", "/predict"]
    prompts = ["the", "a cat " * 2]
    expected = [model.predictor.generate([each], max_length=5) for each in prompts]
    bodies = [{"prompts": [each]} for each in (prompts[0], "long " * 500, prompts[1])]
    first, refusal, last = model.together("/generate", *bodies)
    assert [first, last] == expected
    assert "the model reads at most" in str(refusal)

    sampled = {"prompts": ["the"], "temperature": 1.5, "seed": 3}
    assert model.job("/generate", sampled).batch_key is None
    assert model.ask("/generate", sampled) == model.predictor.generate(**sampled, max_length=5)
    for wrong, status in (
        ({"max_length": 6}, 413),
        ({"beam_size": 5}, 413),
        ({"max_length": 1.5}, 422),
        ({"temperature": float("nan")}, 422),
        ({"top_k": [1]}, 422),
        ({"prompts": [["a"]]}, 422),
        ({"chat": True}, 422),
    ):
        assert model.ask("/generate", {"prompts": ["a"]} | wrong).status == status


def test_a_model_of_text_to_text_has_both_endpoints():
    write_table("pairs.csv", [("word", "back"), *((f"ab{n}", f"{n}ba") for n in range(20))])
    model = Offered(initialised("pairs.csv", "--task=seq2seq"))
    (row,) = model.predict({"word": "ab1"})
    assert model.ask("/generate", {"prompts": ["ab1"]}) == [row["prediction"]]


def test_a_series_is_a_list_and_carried_state_is_no_neighbour_s():
    write_table("train.csv", [("x", "label"), *((f"[1, {n}, 3]", "ab"[n % 2]) for n in range(8))])
    layers = ["type: lstm, size: 2", "type: seqlastins"]
    model = Offered(trained(classifier("series", layers, "prev_batch_state: true")))
    row = {"x": [1, None, 2.5]}
    assert model.job("/predict", {"rows": [row]}).batch_key is None
    assert model.predict(row) == model.predict(row) == model.predict({"x": [[1], [None], [2.5]]})
    for wrong in ("1 2", [1, "2"], [[1], 2], [[1], [1, 2]], [[[1]]], [float("inf")], [[1, 2]]):
        refusal = model.predict(row, {"x": wrong})
        assert (refusal.status, refusal.row, refusal.column) == (422, 2, "x")


@pytest.mark.parametrize(("setting", "shares"), [("", True), (", use_global_stats: false", False)])
def test_batch_statistics_are_of_one_request(setting, shares):
    write_table("train.csv", [("x", "label"), *((n, "ab"[n % 2]) for n in range(8))])
    layers = ["type: fc, size: 2", f"type: batch_norm{setting}"]
    model = Offered(trained(classifier("number", layers)))
    assert (model.job("/predict", {"rows": [{"x": 1}]}).batch_key is not None) == shares
    assert "safetensors" not in str(model.predict({"x": 1}))  # one row has no statistics


def test_labels_keep_their_type_and_a_category_may_be_any_spelling_of_its_number():
    write_table("train.csv", [("x", "label"), *((n % 3, 7 + n % 2) for n in range(8))])
    model = Offered(trained(classifier("category", ["type: fc, size: 2"] * 2)))
    whole, text, decimal, unseen = model.predict(*({"x": x} for x in (1, "1", 1.0, 9)))
    assert whole == text == decimal != unseen
    assert whole["prediction"] in (7, 8)


def test_a_window_reads_only_its_own_request():
    model = Offered(stored("forecast"))
    rows = [{"day": f"2025-01-0{n}", "y": n / 10} for n in range(1, 5)]
    assert model.job("/predict", {"rows": rows}).batch_key is None
    assert len(model.predict(*rows)) == 4
    assert model.predict(*rows[::-1]).column == "day"


def test_a_mask_comes_back_as_a_png_of_the_image_s_size():
    for folder in ("images", "masks"):
        Path("data", folder).mkdir(parents=True)
        for n in range(4):
            Image.fromarray(255 * np.eye(8, k=n, dtype=np.uint8)).save(f"data/{folder}/{n}.png")
    config = """
model:
  layers:
    - {name: image, type: data, shape: [1, 8, 8]}
    - {name: out, type: exconv, num_filters: 2, conv_conf: {filter_size: 1}, active_type: softmax}
    - {name: mask, type: data, shape: [8, 8]}
    - {type: cross_entropy, inputs: [out, mask]}
data:
  train: data
  columns: [{layer: image, type: image, column: image}, {layer: mask, type: mask, column: mask}]
"""
    Image.new("L", (12, 10)).save("new.png")
    row = {"image": base64.b64encode(Path("new.png").read_bytes()).decode()}
    (found,) = Offered(trained(config)).predict(row)
    assert Image.open(io.BytesIO(base64.b64decode(found["prediction"]))).size == (12, 10)


def test_a_forecast_is_the_command_s_and_is_bounded():
    def row(shop, n):
        day = str(days_after("2024-01-01", n))
        return {"shop": shop, "day": day, "price": 2 + n % 3, "units": 10 + n % 7 - n % 3}

    rows = [row(shop, n) for shop in "ab" for n in range(60)]
    write_table("sales.csv", [rows[0].keys(), *(each.values() for each in rows)])
    options = "--task=forecast", "--target=units", "--group=shop", "--known=price", "--horizon=2"
    model = Offered(initialised("sales.csv", *options), Limits(steps=4))
    future = [{key: row("a", n)[key] for key in ("day", "price")} for n in (60, 61)]
    write_table("future.csv", [future[0].keys(), *(each.values() for each in future)])
    printed = forecasted("run", "--future=future.csv", "--device=reference")
    expected = [each | {"prediction": pytest.approx(float(each["prediction"]))} for each in printed]
    assert model.ask("/forecast", {"future": future}) == expected
    assert model.ask("/forecast", {"history": rows[:60], "future": future}) == expected[:2]
    assert model.predict({"shop": "a", **future[1]}) == [{"prediction": expected[1]["prediction"]}]

    assert 'Give it with "future"' in str(model.ask("/forecast", {}))
    twice = model.ask("/forecast", {"history": [rows[0], rows[0]]})
    assert str(twice).startswith("history, row 2: the time")
    assert model.ask("/forecast", {"history": "sales.csv"}).status == 422
    for body in ({"steps": 5}, {"history": [row("a", 0), row("a", 5000)]}):
        assert model.ask("/forecast", body).status == 413
    far = model.predict(row("c", 0), row("c", 9) | {"units": None})
    assert (far.row, far.column) == (2, "day")


def test_a_model_of_arrays_is_refused_at_the_start():
    with pytest.raises(Error, match="it reads arrays"):
        Offered(stored("arrays"))
