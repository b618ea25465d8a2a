import json
from pathlib import Path

import pytest
import tiny_models
from helpers import fitted_run, predicted, run, scored, write_table

from oarlock.model.predictor import TablePredictor

TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %} bot:"


def chat_model(template=TEMPLATE):
    folder = tiny_models.make("gpt2")
    settings = {"chat_template": template, "bos_token": {"content": "the "}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_the_first_token_is_the_one_that_predict_gives_and_an_import_goes_on_alike(name):
    folder = tiny_models.make(name)
    predictor = TablePredictor.open(folder)
    Path("lines.txt").write_text("the cat sat\n")
    first = predictor.predict(Path("lines.txt"))["prediction"][0]
    assert predictor.generate(["the cat sat"], max_length=1)[0].strip() == first.strip(" \ufffd")
    assert run("import", folder, "-o", "own").status == 0
    options = {"temperature": 2, "seed": 5, "max_length": 9}
    pieces = list(TablePredictor.open("own").stream("the cat", **options))
    assert len(pieces) > 1 and ["".join(pieces)] == predictor.generate(["the cat"], **options)


def test_a_character_of_several_tokens_comes_whole():
    texts = TablePredictor.open(tiny_models.make("gpt2"))._texts
    ids = texts.ids_of("a€", False)
    assert len(ids) > 2
    assert {texts.text_of([], ids[:n]) for n in range(1, len(ids) + 1)} == {"a", "a€"}


def test_it_stops_at_the_context_and_says_so():
    result = run("generate", tiny_models.make("gpt2"), "a", "--set=model.generation.eos_ids=[]")
    assert result.status == 0 and "the most that this model can read" in result.err


def test_chat_applies_the_template():
    predictor = TablePredictor.open(chat_model())
    assert predictor._texts.ids_of("hi", True) == predictor._texts.ids_of(
        "the user: hi bot:", False
    )
    assert "has no chat template" in run("generate", tiny_models.make("llama"), "--chat").err


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ 'a' * 10000000 }}", "too large"),
        (
            "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
            "ran for",
        ),
        ("{{ raise_exception('no system message') }}", "no system message"),
    ],
)
def test_a_faulty_template_ends_in_a_message(template, problem, monkeypatch):
    monkeypatch.setattr("oarlock.model.generation.chat._MOST_SECONDS", 0.1)
    result = run("generate", chat_model(template), "hi", "--chat")
    assert result.status == 2 and problem in result.err


def test_a_pretrained_language_model_trains_on_a_book_and_keeps_its_head():
    Path("book.txt").write_text("the cat sat on the mat. " * 40)
    folder = tiny_models.make("llama")
    assert (
        run(
            "init", "book.txt", "--task=language-model", f"--pretrained={folder}", "-o", "a.yaml"
        ).status
        == 0
    )
    start = run("generate", "a.yaml", "the cat", "--max-length=5")
    assert (
        start.status == 0 and start.out == run("generate", folder, "the cat", "--max-length=5").out
    )
    assert (
        run("train", "a.yaml", "--save-dir=run", "--set=optimizer.learning_rate=0.01").status == 0
    )
    assert scored("run", "book.txt")["cost"] < scored("a.yaml", "book.txt")["cost"]
    assert run("generate", "run/model.safetensors", "the", "--max-length=3").status == 0


def test_texts_become_other_texts_with_their_marks_and_letters_as_they_were():
    pairs = [("ab", "x y"), ("ba", "(y), x!"), ("한국", "e\u0303 x"), ("nan", "null y")] * 10
    write_table("pairs.tsv", [("source", "target"), *pairs], delimiter="\t")
    assert run("init", "pairs.tsv", "--task=seq2seq", "-o", "net.yaml").status == 0
    assert (
        run(
            "train", "net.yaml", "--save-dir=run", "--num-passes=30", "--set=data.validation=0"
        ).status
        == 0
    )
    Path("new.txt").write_text("".join(f"{source}\n" for source, _ in pairs[:4]), "utf-8")
    assert [row["prediction"] for row in predicted("run", "new.txt")] == [t for _, t in pairs[:4]]
    assert run("generate", "run", "ba").out == "(y), x!\n"

    write_table("test.tsv", [("source", "target"), ("ab", "x y"), ("ab", "x z y")], delimiter="\t")
    scores = scored("run", "test.tsv")
    assert (scores["exact_match"], scores["token_error_rate"]) == (0.5, 1 / 5)
    assert scores["examples"][0] == {"input": "ab", "truth": "x y", "prediction": "x y"}
    assert run("report", "run").status == 0


def test_a_first_row_that_is_like_the_rest_is_no_header():
    rows = [(a + b, f"{a} {b}") for a in "abcd" for b in "abcd"]
    write_table("pairs.tsv", rows, delimiter="\t")
    assert fitted_run("pairs.tsv", "--task=seq2seq", passes=1).startswith("16 rows.")
    assert scored("run", "pairs.tsv")["samples"] == 16
    write_table("named.tsv", [("spelling", "phones"), *rows], delimiter="\t")
    assert run("init", "named.tsv", "--task=seq2seq").err.startswith("16 rows.")
