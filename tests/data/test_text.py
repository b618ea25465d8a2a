import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run, split

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.running_text import read_running_text
from oarlock.data.sources import open_table
from oarlock.proto import DataConfig, read_message

SENTENCES = "The DT B-NP\ncafé NN I-NP\nshut VB B-VP\n\n# # B-NP\n5 CD I-NP\n. . O\n"
CHUNKER = """
model:
  layers:
    - {name: w, type: data}
    - {type: embedding, size: 8}
    - {type: lstm, size: 8, bidirectional: true, drop_rate: 0.1}
    - {name: scores, type: fc}
    - {name: t, type: data}
    - {name: cost, type: crf, inputs: [scores, t]}
data: {train: train.txt, columns: [{layer: w, column: 1, min_count: 2}, {layer: t, column: 3}]}
optimizer: {learning_rate: 0.05}
training: {batch_size: 4, num_passes: 4, batch_by_length: true}
"""


def read(content):
    Path("a.txt").write_bytes(content)
    with open_table(Path("a.txt"), ReadOptions(format="conll")) as table:
        return table.head


@pytest.mark.parametrize(
    "content",
    [
        SENTENCES.encode(),
        SENTENCES.encode("latin-1"),
        SENTENCES.strip().encode("utf-8-sig"),
        SENTENCES.replace("\n", "\r\n").encode("utf-16"),
        SENTENCES.replace(" ", "\t").encode(),
        SENTENCES.replace(" ", "  ").replace("\n", " \t\n").encode(),
        f"-DOCSTART- -X- O\n\n\n# text = x\n# a note of many words\n{SENTENCES}\n\n".encode(),
    ],
)
def test_conll_however_it_was_saved(content):
    chunk = read(content)
    assert chunk.texts("1") == ["The café shut", "# 5 ."]
    assert chunk.texts("-1") == ["B-NP I-NP B-VP", "B-NP I-NP O"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SENTENCES.replace("5 CD", "5").encode(), "a.txt:6: this line has 2 columns"),
        (b"\n \n", "holds no tokens"),
    ],
)
def test_mistakes_in_conll(content, message):
    with pytest.raises(oarlock.DataError, match=message):
        read(content)


def test_streams_of_a_running_text_go_on_from_batch_to_batch():
    text = "abcdéfghijklmnop"
    Path("a.txt").write_text(text, "latin-1")
    config = DataConfig(text={"layer": "a", "next_layer": "b", "steps": 3, "vocabulary": text})
    whole = read_running_text(Path("a.txt"), config)
    rest, held_out = (whole.part(np.arange(15) >= 13, code) for code in (False, True))

    def spelled(part, name):
        return [
            ["".join(text[i - 1] for i in each) for each in split(batch[name])]
            for batch in part.batches(2)
        ]

    assert spelled(rest, "a") == [["abc", "ghi"], ["déf", "jkl"], ["", "m"]]
    assert spelled(rest, "b")[0] == ["bcd", "hij"]
    assert (spelled(held_out, "b"), rest.batch_count(2)) == ([["o", "p"]], 3)


@pytest.fixture
def chunker():
    Path("net.yaml").write_text(CHUNKER)
    Path("train.txt").write_text(f"{SENTENCES}\n" * 20 + "once RB O\n", "utf-8")


def test_a_chunker_carries_its_vocabularies_and_counts_an_unseen_tag_as_wrong(chunker):
    assert run("train", "net.yaml", "--save-dir=run", "--checkgrad").status == 0
    assert read_message("run/config.yaml").data.columns[0].vocabulary == "The café shut # 5 ."
    Path("train.txt").unlink()
    Path("test.txt").write_text(SENTENCES.replace("B-VP", "B-NEW"), "utf-8")
    _, out, err = run("test", "run/model.safetensors", "test.txt", "--json")
    assert "test.txt:3: the tag 'B-NEW' is not in the training data" in err
    scores = json.loads(out)
    assert [scores[key] for key in ("samples", "accuracy", "chunk_f1")] == pytest.approx(
        [2, 5 / 6, 2 / 3]
    )


def test_the_vocabulary_is_fitted_without_the_validation_part(chunker):
    Path("train.txt").write_text("".join(f"word{n} X O\n\n" for n in range(20)))
    options = "--set=data.validation=0.25", "--set=data.columns.0.min_count=1"
    assert run("train", "net.yaml", "--save-dir=run", *options).status == 0
    assert len(read_message("run/config.yaml").data.columns[0].vocabulary.split()) == 15


def test_a_run_with_dropout_and_sorted_batches_resumes_bit_for_bit(chunker):
    run("train", "net.yaml", "--save-dir=whole")
    run("train", "net.yaml", "--save-dir=halves", "--num-passes=2")
    assert run("train", "net.yaml", "--save-dir=halves", "--resume").status == 0
    whole, halves = (oarlock.load(name).parameters for name in ("whole", "halves"))
    for name in whole:
        np.testing.assert_equal(whole[name].value, halves[name].value)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.columns.0.layer=ww", "Did you mean 'w'"),
        ("data.columns.0.min_count=99", "Lower min_count"),
        ("data.columns.0.column=0", "needs a column"),
        ("data.columns.0.column=4", "no column '4'. There are 3"),
        ("model.layers.w.size=3", "its data needs 7"),
        ("data.encoding=klingon", "no encoding 'klingon'"),
        ("training.prev_batch_state=true", "Turn batch_by_length off"),
    ],
)
def test_mistakes_in_the_data_section(chunker, setting, message):
    status, _, err = run("train", "net.yaml", "--set", setting)
    assert (status, message in err) == (2, True), err


def test_ids_keep_their_meaning_when_a_run_starts_from_a_model(chunker):
    run("train", "net.yaml", "--save-dir=first")
    Path("train.txt").write_text("\n".join(reversed(SENTENCES.split("\n"))) * 9, "utf-8")
    assert run("train", "net.yaml", "--save-dir=second", "--init-model-path=first").status == 0
    first, second = (read_message(f"{name}/config.yaml").data for name in ("first", "second"))
    assert second.columns[0] == first.columns[0]  # the tags' weights move with their ids


@pytest.mark.parametrize("flag", ["--prev-batch-state", "--prev_batch_state"])
def test_the_flag_for_carried_state_refuses_a_layer_that_looks_ahead(chunker, flag):
    status, _, err = run("train", "net.yaml", flag, "--set=training.batch_by_length=false")
    assert (status, "net.yaml:6: layer 'lstm1': it runs reversed" in err) == (2, True)


def test_predict_tags_each_token_and_needs_no_tag_column(chunker):
    run("train", "net.yaml", "--save-dir=run")
    Path("new.txt").write_text("The\ncafé\nshut\n\n5\n", "utf-8")
    rows = run("predict", "run", "new.txt").out.splitlines()
    assert rows[:4] == ["sentence,token,prediction", "1,The,B-NP", "1,café,I-NP", "1,shut,B-VP"]
    assert len(rows) == 5 and rows[4].startswith("2,5,")
