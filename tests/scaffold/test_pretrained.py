import random
import shutil
from pathlib import Path

import pytest
import tiny_models
import yaml
from helpers import assert_export_is_checked, fitted_run, predicted, run, scored, write_table
from PIL import Image

from oarlock.model.model_file import read_model
from oarlock.scaffold import backbones
from oarlock.scaffold.languages import is_english


def text(rng, animal):
    return " ".join(rng.sample([animal, *rng.choices(["the", "sat", "on", "mat", "in"], k=4)], 5))


def tickets(rows=60, name="tickets.csv"):
    rng = random.Random(0)
    animals = [("cat", "dog")[n % 2] for n in range(rows)]
    return write_table(name, [("text", "kind"), *((text(rng, each), each) for each in animals)])


def written(data, *options):
    result = run("init", data, *options, "-o", "net.yaml")
    assert result.status == 0, result.err
    return result.out, yaml.safe_load(Path("net.yaml").read_text())


def is_frozen(config):
    return {"name": "_body.*", "is_static": True} in config["model"]["parameters"]


def test_auto_names_its_model_and_pins_it_and_the_run_then_needs_no_other_file(hub):
    hub.serve(backbones.ENGLISH.removeprefix("hf:"), tiny_models.make("sentences"))
    said, config = written(tickets(), "--pretrained=auto")
    assert config["weights"] == f"{backbones.ENGLISH}@{hub.commit}" and is_frozen(config)
    assert f"It starts from {backbones.ENGLISH}: " in said and "Apache 2.0" in said
    assert "Training takes about" in said
    trained = run("train", "net.yaml", "--save-dir=run", "--num-passes=8")
    assert "frozen at their initial" not in trained.err and "refit on all the rows" in trained.out
    for folder in ("hub-cache", "tiny-sentences"):
        shutil.rmtree(folder)
    hub.asked.clear()
    assert run("train", "run", "--resume", "--num-passes=9").status == 0
    assert scored("run", "tickets.csv")["accuracy"] == 1 and not hub.asked


def test_auto_takes_a_multilingual_model_for_other_languages_and_one_for_photos(hub):
    for name, model in ((backbones.ENGLISH, "bert"), (backbones.MULTILINGUAL, "xlm-roberta")):
        hub.serve(name.removeprefix("hf:"), tiny_models.make(model))
    hub.serve(backbones.PHOTOS.removeprefix("hf:"), tiny_models.make("dinov2"))
    write_table(
        "de.csv", [("text", "kind"), *((f"die Katze saß da {n}", n % 2) for n in range(20))]
    )
    assert written("de.csv", "--pretrained=auto")[1]["weights"].startswith(backbones.MULTILINGUAL)
    assert hub.asked.count("model.safetensors") == 1
    for n in range(16):
        Path(f"photos/{'ab'[n % 2]}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (30, 20 + n), (250 * (n % 2), n, 90)).save(f"photos/{'ab'[n % 2]}/{n}.png")
    assert backbones.PHOTOS in fitted_run("photos", "--pretrained=auto")
    assert "augment" not in Path("net.yaml").read_text()
    assert scored("run", "photos")["accuracy"] == 1


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (["Anna Kowalczyk met the dog @xq_z https://t.co/x"], True),
        (["the dog sat there"] * 9 + ["el perro estaba sentado"], True),
        (["the dog sat there"] * 7 + ["el perro estaba sentado"] * 3, False),
        (["我的卡在哪里"], False),
        (["Hund", "Katze"], False),
        (["", "123"], True),
    ],
)
def test_a_language_is_told_by_its_common_words(texts, wanted):
    assert is_english(texts, {"the", "dog", "sat", "met", "there", "我", "的"}) == wanted


def test_many_rows_for_each_class_are_fine_tuned_unless_the_user_says_otherwise():
    model = f"--pretrained={tiny_models.make('distilbert')}"
    assert is_frozen(written(tickets(60), model)[1])
    assert not is_frozen(written(tickets(60), model, "--fine-tune")[1])
    assert is_frozen(written(tickets(400), model, "--no-fine-tune")[1])
    config = written(tickets(400), model)[1]
    body = next(each for each in config["model"]["parameters"] if each["name"] == "_body.*")
    assert 0 < body["learning_rate"] < 1 and config["optimizer"]["warmup_passes"] > 0


def test_a_pair_beside_a_number_is_fine_tuned_checked_resumed_and_exported():
    rng = random.Random(0)
    rows = [(text(rng, "cat"), text(rng, "dog"), rng.random(), "xy"[n % 2]) for n in range(24)]
    write_table("pairs.csv", [("first", "second", "weight", "kind"), *rows])
    config = written("pairs.csv", f"--pretrained={tiny_models.make('bert')}")[1]
    assert config["data"]["columns"][0]["column"] == ["first", "second"] and not is_frozen(config)
    constant = "--set=optimizer.learning_rate_schedule=constant", "--set=optimizer.warmup_passes=0"
    for folder, passes in (("run", 1), ("run", 2), ("whole", 2)):
        options = f"--save-dir={folder}", f"--num-passes={passes}", "--resume"
        result = run("train", "net.yaml", *constant, *options)
        assert (
            result.status == 0 and "_body" not in result.err.partition("afresh")[2].split("\n")[0]
        )
    assert (
        Path("run/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    )
    assert "The gradient check passed" in run("checkgrad", "run").out
    assert_export_is_checked(run("export", "run", "-o", "run.onnx"))
    assert run("import", "tiny-bert", "-o", "first").status == 0
    first, last = (read_model(Path(each, "model.safetensors")).arrays for each in ("first", "run"))
    moved = {
        name for name in first if name.startswith("_body") and (first[name] != last[name]).any()
    }
    assert "_body.layers.0.attention.w0" in moved and "_body.tokens.w0" not in moved


def test_tags_follow_words_through_their_pieces():
    rng = random.Random(0)
    lines = []
    for _ in range(200):
        name = "".join(rng.choices("ABC", k=1) + rng.choices("xyz", k=rng.randint(1, 4)))
        tagged = [f"{name} B-PER", *(f"{word} O" for word in rng.sample(["the", "cats", "met"], 2))]
        lines += [*rng.sample(tagged, 3), ""]
    Path("names.conll").write_text("\n".join(lines))
    fitted_run("names.conll", f"--pretrained={tiny_models.make('tagger')}")
    assert scored("run", "names.conll")["entities"]["PER"]["f1"] > 0.95
    Path("new.txt").write_text("the cats met Bzz\n" + "cats " * 50 + "\n")
    short, long = predicted("run", "new.txt")
    assert short["entities"] == "Bzz (PER)" and short["prediction"] == "O O O B-PER"
    assert len(long["prediction"].split()) == 50


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("numbers.csv", ["--pretrained=auto"], "is for text and photos, and no column has either"),
        ("numbers.csv", ["--pretrained=tiny-bert"], "tiny-bert is for text, and no column has any"),
        ("tickets.csv", ["--pretrained=resnet18"], "is for one image in each row"),
        ("tickets.csv", ["--pretrained=acme/tiny"], "Did you mean hf:acme/tiny?"),
        ("tickets.csv", ["--fine-tune"], "Add --pretrained"),
    ],
)
def test_a_model_that_does_not_suit_the_data_is_refused(data, options, message):
    tiny_models.make("bert")
    tickets()
    write_table("numbers.csv", [("x", "y"), *((n / 7, n % 2) for n in range(20))])
    result = run("init", data, *options)
    assert result.status == 2 and message in result.err, result.err


def test_without_the_option_nothing_is_downloaded_and_it_is_mentioned_for_text(hub):
    assert "--pretrained auto" in fitted_run(tickets(), passes=1) and not hub.asked
    write_table("numbers.csv", [("x", "y"), *((n / 7, n % 2) for n in range(20))])
    assert "--pretrained" not in written("numbers.csv")[0]
