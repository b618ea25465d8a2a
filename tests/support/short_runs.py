"""Runs of two passes that use most of the trainer, and holding one such run to another."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import classifier_data, run, write_table

from oarlock.model.model_file import read_model
from oarlock.system.files import read_bytes

CONV = """
model:
  layers:
    - {name: x, type: data, shape: [2, 6, 7]}
    - {type: exconv, num_filters: 8, conv_conf: {filter_size: 3}}
    - {type: batch_norm, active_type: relu, drop_rate: 0.2}
    - {type: fc, size: 9}
    - {type: batch_norm, active_type: tanh}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data}
    - {type: cross_entropy, inputs: [out, label]}
data:
  {train: images.npz, test: images.npz, validation: 0.1, augment: {flip: true, crop_padding: 1}}
optimizer: {learning_method: adam, learning_rate: 3e-3, gradient_clipping_norm: 1}
training: {batch_size: 16, num_passes: 2}
"""
LSTM = """
model:
  layers:
    - {name: words, type: data, size: 300, ids: true}
    - {type: embedding, size: 6}
    - {type: lstm, size: 8, drop_rate: 0.2}
    - {name: out, type: fc, size: 4, active_type: softmax}
    - {name: tags, type: data}
    - {type: cross_entropy, inputs: [out, tags]}
data: {train: words.npz, test: words.npz, validation: 0.1}
optimizer: {learning_method: adam, learning_rate: 1e-2, accumulate_batches: 2}
training: {batch_size: 16, num_passes: 2}
"""
GROUP = LSTM.replace(
    "    - {type: lstm, size: 8, drop_rate: 0.2}\n",
    """\
    - {name: step, type: each_step}
    - {name: before, type: memory, of: h, size: 8}
    # The gradient of the keys' bias is 0, and Adam would make steps of its rounding.
    - {name: seen, type: attention_pool, inputs: [before, embedding1], bias: false}
    - {name: h, type: fc, size: 8, inputs: [step, before, seen], active_type: tanh, drop_rate: 0.2}
    - {type: recurrent_group}
""",
)
CARRIED = """
model:
  layers:
    - {name: x, type: data}
    - {type: embedding, size: 6}
    - {type: lstm, size: 8}
    - {name: out, type: fc, size: 7, active_type: softmax}
    - {name: next, type: data}
    - {type: cross_entropy, inputs: [out, next]}
data: {train: book.txt, validation: 0.1, text: {layer: x, next_layer: next, steps: 8}}
optimizer: {learning_rate: 1e-2}
training: {batch_size: 5, num_passes: 2, prev_batch_state: true}
"""
FROZEN = """
model:
  layers:
    - {name: x, type: data, shape: [2, 6, 7]}
    - {name: conv, type: exconv, num_filters: 16, conv_conf: {filter_size: 3}}
    - {name: norm, type: batch_norm, active_type: relu}
    - {name: features, type: pool, pool_conf: {size_x: 2}}
    - {type: dropout, drop_rate: 0.2}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data}
    - {type: cross_entropy, inputs: [out, label]}
  parameters: [{name: _conv.*, is_static: true}, {name: _norm.*, is_static: true}]
data: {train: images.npz, test: images.npz, validation: 0.1}
optimizer: {learning_rate: 1e-2, average_decay: 0.5}
training: {batch_size: 16, num_passes: 2, refit: true}
"""


def write_data():
    """146 samples are trained on: nine batches, and one of two that leaves a rank nothing."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(12, size=162)
    words = rng.integers(300, size=lengths.sum())
    np.savez("images.npz", **classifier_data(162))
    np.savez(
        "words.npz",
        words=words,
        tags=words % 4,
        **{"words.lengths": lengths, "tags.lengths": lengths},
    )
    Path("book.txt").write_text("".join(random.Random(0).choices(["ab ", "cde", "ba"], k=200)))


def history(folder="run"):
    rows = map(json.loads, read_bytes(Path(folder, "metrics.jsonl")).splitlines())
    return [{key: value for key, value in row.items() if key != "seconds"} for row in rows]


def assert_same_run(folder, other):
    for found, expected in zip(history(folder), history(other), strict=True):
        assert found == pytest.approx(expected, abs=1e-4)
    for name in ("model.safetensors", "checkpoints/pass-00002.safetensors"):
        found, expected = (read_model(Path(each, name)).arrays for each in (folder, other))
        assert found.keys() == expected.keys()
        for key, array in expected.items():
            np.testing.assert_allclose(found[key], array, rtol=0, atol=1e-4, err_msg=key)


def _flattened(value, key=""):
    if not isinstance(value, dict | list):
        return {key: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, each in items for k, v in _flattened(each, f"{key}/{name}").items()}


def assert_same_scores(found, expected):
    found, expected = _flattened(found), _flattened(expected)
    assert {"/auc", "/r2"} & expected.keys()
    assert found.pop("/baseline") == expected.pop("/baseline")
    assert found == pytest.approx(expected, rel=1e-5)


def table_config(target):
    """net.yaml, for the classes `kind` or the numbers `weight` of table.csv."""
    rng = np.random.default_rng(0)
    rows = [(a, b, "xyz"[int(a + b)], 1000 + a - b) for a, b in rng.random((65, 2)) * 1.4]
    write_table("table.csv", [("a", "b", "kind", "weight"), *rows])
    assert run("init", "table.csv", "--target", target, "-o", "net.yaml").status == 0
