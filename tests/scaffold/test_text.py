"""What `init` writes for text with no pretraining, and the labelled lines that it reads."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_export_is_checked, fitted_run, predicted, run, scored, write_table
from PIL import Image

from oarlock.data.sentences import Sentence
from oarlock.data.table import Table
from oarlock.model.opening import open_any
from oarlock.model.preprocessing import open_pipeline

TEXTS = {
    "good": ["what a lovely film", "lovely, just so lovely to see", "a fine and lovely one it is"],
    "bad": ["dreadful from the start", "so dreadful", "it is a dreadful bore, I say, all of it"],
}
LINES = [(label, f"{text} {n}") for n in range(5) for label in TEXTS for text in TEXTS[label]]


def encoded(model, **columns):
    pipeline = open_pipeline(open_any(model, models_first=True).resolved.as_config)
    chunk = Table.from_columns(columns).head
    ids, weights = (each.encode(chunk) for each in pipeline.encoders[:2])
    names = ["", *pipeline.encoders[0].entry.vocabulary.split(" ")]
    return dict(zip((names[i] for i in ids.values), weights.values[:, 0].tolist(), strict=True))


def test_weights_are_tf_idf_with_the_length_one_for_words_for_stems_and_for_characters():
    rows = [("a b", "x"), ("a c", "y"), ("a d", "x"), ("b e", "y")]
    write_table("few.csv", [("text", "label"), *rows])
    fitted_run("few.csv", "--type=text=text", passes=1)  # its refit has all four rows
    found = encoded("run", text=["A a b zzz"])
    a, b, pair = (1 + math.log(2)) * (1 + math.log(5 / 4)), 1 + math.log(5 / 3), 1 + math.log(5 / 2)
    wanted = np.array([a, b, pair]) / math.hypot(a, b, pair)
    np.testing.assert_allclose([found.pop(key) for key in ("a", "b", "a\xa0b")], wanted, 1e-3)
    assert math.hypot(found.pop("^a"), found.pop("^b")) == pytest.approx(1)
    assert set(found) == {"#<a", "#a>", "#<a>", "#<b", "#b>", "#<b>"}
    assert math.hypot(*found.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("stems", "endings", "join"),
    [
        (("маши", "собак"), ["ы", "и", "ой", "ами", "ях"], " ".join),
        (("รถยนต์", "สุนัข"), ["ก", "ข", "ค", "ง", "จ"], "".join),
    ],
)
def test_a_word_that_was_never_seen_is_known_by_its_characters(stems, endings, join):
    rows = [
        (join([stem + end, str(n)]), stem)
        for n in range(6)
        for stem in stems
        for end in endings[1:]
    ]
    write_table("words.csv", [("text", "label"), *rows])
    fitted_run("words.csv", passes=10)
    Path("new.txt").write_text("".join(f"{stem}{endings[0]}\n" for stem in stems), "utf-8")
    assert tuple(row["prediction"] for row in predicted("run", "new.txt")) == stems


def test_two_texts_are_compared_also_by_words_that_training_never_saw():
    rng = random.Random(0)

    def pairs(name, animals, count):
        rows = []
        for n in range(count):
            first, second = rng.sample(animals, 2)
            places = f"by the {rng.randrange(99)} road"
            rows.append((f"a {first} {places}", f"a {(second, first)[n % 2]} {places}", n % 2))
        return write_table(name, [("first", "second", "same"), *rows])

    fitted_run(pairs("train.csv", ["cat", "dog", "horse", "bird"], 200))
    assert scored("run", pairs("test.csv", ["elk", "yak", "gnu"], 40))["accuracy"] > 0.9
    assert_export_is_checked(run("export", "run", "-o", "run.onnx"))


def test_further_training_keeps_what_the_n_grams_mean():
    write_table("old.csv", [("label", "text"), *LINES])
    write_table(
        "new.csv", [("label", "text"), *((label, f"quite {text}") for label, text in LINES[:9])]
    )
    fitted_run("old.csv", passes=3)
    unchanged = "--set=data.train=new.csv", "--set=optimizer.learning_rate=0", "--num-passes=1"
    assert run("train", "run", *unchanged, "--save-dir=next").status == 0
    assert "quite" in encoded("next", text=["quite"])
    Path("line.txt").write_text("lovely\n")
    before, after = (predicted(each, "line.txt")[0]["probability_good"] for each in ("run", "next"))
    assert float(after) == pytest.approx(float(before), 1e-5)


def test_a_tagger_knows_new_names_by_their_case_and_lists_those_of_a_raw_sentence():
    rng = random.Random(0)

    def write(name, count):
        lines = []
        for _ in range(count):
            for _ in range(3):
                word = "".join(rng.choices("bdfgaeiou", k=6))
                lines.append(rng.choice(["we O", "saw O", ", O", ". O"]))
                lines.append(f"{word.title()} B-NAME" if rng.random() < 0.4 else f"{word} O")
            lines.append("")
        Path(name).write_text("\n".join(lines))
        return name

    fitted_run(write("train.conll", 150), passes=12)
    found = scored("run", write("test.conll", 30))
    assert (
        found["entities"]["NAME"]["f1"] == pytest.approx(found["chunk_f1"])
        and found["chunk_f1"] > 0.9
    )
    assert "\nentity  samples  precision" in run("test", "run", "test.conll").out
    Path("new.txt").write_text("we saw Zoltan, kumquat. Ximena\n")
    (row,) = predicted("run", "new.txt")
    assert row["entities"] == "Zoltan (NAME); Ximena (NAME)"
    assert row["tokens"] == "we saw Zoltan , kumquat . Ximena"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "Ada's co-op (in the U.S.) paid $1,000.50!!",
            "Ada 's co-op ( in the U.S. ) paid $ 1,000.50 !!",
        ),
        ("@ada , we 'll n't :-) see http://a.b/c.", "@ada , we 'll n't :-) see http://a.b/c ."),
        ("在北京。Zoë", "在 北 京 。 Zoë"),
    ],
)
def test_a_raw_sentence_is_cut_as_tagged_corpora_are(text, words):
    sentence = Sentence.of_text(text)
    assert sentence.words == words.split() == Sentence.of_text(words).words
    assert sentence.stretch(0, len(sentence.words)) == text


@pytest.mark.parametrize(
    "pattern",
    [
        "__label__{0} {1}",
        "{1} __label__{0}",
        "__label__{0}\t{1}",
        "__label__{0} , {1}",
        "{0} {1}",
        "{0}\t{1}",
    ],
)
def test_lines_of_a_label_and_a_text(pattern):
    Path("lines.txt").write_text("".join(pattern.format(*line) + "\n" for line in LINES))
    assert "2 classes: bad, good" in fitted_run("lines.txt", passes=10)
    found = scored("run", "lines.txt")
    assert (found["samples"], found["accuracy"]) == (len(LINES), 1)
    assert (
        not {"good", "bad", "__label__good"}
        & encoded("run", **{"text": ["good bad"], "2": ["good bad"]}).keys()
    )
    Path("new.txt").write_text("good and dreadful\nlovely\n")
    assert [row["prediction"] for row in predicted("run", "new.txt")] == ["bad", "good"]


def test_a_list_of_images_with_spaces_in_their_paths_is_no_labelled_text():
    paths = [Path("day one" if n % 3 else "plain", f"shot {n}.png") for n in range(24)]
    for n, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8), n).save(path)
    Path("list.txt").write_text("".join(f"{path} {n % 2}\n" for n, path in enumerate(paths)))
    assert "type: image" in run("init", "list.txt").out


def test_several_labels_of_fasttext_on_one_line_are_a_set():
    lines = [
        f"__label__{label} {'__label__long ' * (len(text) > 30)}{text}\n" for label, text in LINES
    ]
    Path("lines.txt").write_text("".join(lines))
    assert "target: labels" in fitted_run("lines.txt", passes=1)
    assert "probability_long" in predicted("run", "lines.txt")[0]


@pytest.mark.parametrize("target", ["number", "labels"])
def test_a_text_beside_a_column_predicts_a_number_or_a_set_of_labels(target):
    rng = random.Random(0)
    rows = []
    for n in range(240):
        words = rng.sample(["good", "late", "small", "red", "box", "came", "the", "was"], 5)
        size = rng.random()
        number = 3 * ("good" in words) + 2 * size
        labels = ";".join(["any", *(each for each in ("good", "late") if each in words)])
        rows.append((f"{' '.join(words)} {n}", size, number if target == "number" else labels))
    write_table("t.csv", [("text", "size", "y"), *rows])
    fitted_run("t.csv", passes=40)
    scores = scored("run", "t.csv")
    assert scores["rmse"] < 0.3 if target == "number" else scores["f1"] > 0.98
