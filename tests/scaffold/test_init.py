"""init, train, test and predict on each kind of data, as a user would run them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, days_after, fitted_run, predicted, run, scored, write_table
from PIL import Image

RNG = np.random.default_rng
PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"


def taken_for(report):
    return {
        line.split("  ")[0]: line.split("  ", 1)[1].split()[0]
        for line in report.splitlines()
        if "  " in line
    }


def picture(rng, kind, size=(20, 16)):
    """A bright bar, across for one kind and down for the other."""
    array = rng.integers(60, size=(size[1], size[0], 3), dtype=np.uint8)
    (array if kind else array.swapaxes(0, 1))[rng.integers(3, 12) + np.arange(3)] = 255, 40, 40
    return Image.fromarray(array)


def test_it_says_what_each_column_is_and_the_config_passes_every_command():
    rng, rows = (
        RNG(0),
        [["id", "zip", "when", "cost", "shop", "note", "photo", "same", "none", "sold"]],
    )
    for n in range(120):
        picture(rng, n % 2).save(f"{n}.png")
        note = " ".join(rng.choice(["good", "bad", "so", "very", "thing", "day"], 7))
        day = f"{1 + n % 28}/{1 + n % 12}/2023"
        rows.append(
            [
                n,
                f"0{n % 4}1",
                day,
                f"${rng.random() * 50:.2f}",
                f"s{n % 60}",
                note,
                f"{n}.png",
                1,
                "",
                "ny"[n % 2],
            ]
        )
    report = fitted_run(write_table("shop.csv", rows), passes=3)
    assert list(map(taken_for(report).get, rows[0])) == [
        *(
            "dropped",
            "category",
            "date",
            "number",
            "category",
            "text",
            "image",
            "dropped",
            "dropped",
            "target:",
        )
    ]
    assert "patience" in Path("net.yaml").read_text()
    for config in ("net.yaml", "run/config.yaml", "run"):
        for command in ("summary", "checkgrad"):
            assert run(command, config).status == 0
    assert len(predicted("run", "shop.csv")) == 120


@pytest.mark.parametrize(
    "labels", [("-1", "+1"), ("1456", "3"), ("<=50K", "a/b"), ("no", "null island")]
)
def test_labels_come_back_as_given(labels):
    rows = [[f"{n % 2 + n / 1000}", labels[n % 2]] for n in range(60)]
    fitted_run(write_table("data.csv", [["on", "2007"], *rows]), "--target=2007", passes=30)
    assert [row["prediction"] for row in predicted("run", "data.csv")] == [row[1] for row in rows]


def test_numbers_come_back_in_their_own_units_and_training_stops_early():
    x = RNG(0).random((300, 2))
    targets = 1e6 + 50 * x[:, 0] + RNG(1).standard_normal(300), x[:, 1] / 1000
    write_table("data.csv", [["a", "b", "big", "small"], *zip(*x.T, *targets, strict=True)])
    fitted_run("data.csv", "--target=big", "--target=small")
    rows, found = predicted("run", "data.csv"), scored("run", "data.csv")
    errors = np.array([float(row["prediction"]) for row in rows]) - targets[0]
    assert (
        found["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4) and found["rmse"] < 3
    )
    assert found["baseline_rmse"] == pytest.approx(targets[0].std(), rel=1e-4)
    assert np.allclose([float(row["prediction_small"]) for row in rows], targets[1], atol=2e-4)
    passes = Path("run/metrics.jsonl").read_text().count("\n")
    assert passes < 300
    assert f"has made its {passes} passes" in run("train", "run", "--resume").err


@pytest.mark.parametrize("in_one_column", [True, False])
def test_several_labels(in_one_column):
    x = RNG(0).integers(2, size=(200, 3))
    listed = [["|".join(name for name, flag in zip("pqr", row, strict=True) if flag)] for row in x]
    labels = [["tags"], *listed] if in_one_column else [list("pqr"), *x.tolist()]
    write_table(
        "data.csv",
        [[*a, *b] for a, b in zip([list("abc"), *(x + 0.5).tolist()], labels, strict=True)],
    )
    fitted_run(
        "data.csv", *([] if in_one_column else [f"--target={name}" for name in "pqr"]), passes=20
    )
    assert [[row["prediction"].replace(";", "|")] for row in predicted("run", "data.csv")] == listed
    assert list(scored("run", "data.csv")["classes"]) == list("pqr")


def test_a_folder_of_images_of_any_size():
    rng = RNG(0)
    for n in range(80):
        folder = Path("photos", "train" if n < 60 else "test", ("down", "across")[n % 2])
        folder.mkdir(parents=True, exist_ok=True)
        picture(rng, n % 2, (20 + n % 5, 16)).save(folder / f"{n}.{('png', 'JPG')[n % 3 == 0]}")
    Path("photos/train/.DS_Store").write_text("")
    fitted_run("photos", passes=15)
    assert scored("run")["accuracy"] > 0.9
    assert [list(row.values())[:2] for row in predicted("run", "photos/test/down/62.png")] == [
        ["62.png", "down"]
    ]
    assert len(predicted("run", "photos/test")) == 20


def test_images_with_masks():
    rng = RNG(0)
    for folder in ("scans/images", "scans/masks"):
        Path(folder).mkdir(parents=True)
    for n in range(24):
        image = picture(rng, n % 2, (24, 16))
        image.resize((48, 32), 0).save(f"scans/images/{n:02}.png")
        mask = (np.asarray(image)[..., :1] == 255) * np.uint8([0, 128, 255])
        Image.fromarray(mask).save(f"scans/masks/{n:02}_mask.png")
    fitted_run("scans", passes=25)
    assert scored("run", "scans")["iou"] > 0.9
    assert "Name a folder" in run("predict", "run", "scans/images").err
    assert run("predict", "run", "scans/images", "-o", "found").status == 0
    assert Path("found/predictions.csv").read_text().splitlines()[:2] == [
        "file,prediction",
        "00.png,000001.png",
    ]
    with Image.open("found/000024.png") as found:
        assert (np.asarray(found) == mask.repeat(2, 0).repeat(2, 1)).mean() > 0.97


@pytest.mark.parametrize(("good", "bad", "gap"), [("fine", "awful", " "), ("很好", "太差", "")])
def test_texts_and_one_output_row_for_each_line(good, bad, gap):
    rng = RNG(0)
    Path("texts").mkdir()
    for name, word in (("good", good), ("bad", bad)):
        lines = (
            gap.join(rng.permutation([word, *rng.choice(list("这是一个电影"), 5)]))
            for _ in range(50)
        )
        Path("texts", f"{name}.txt").write_text("\n".join(lines), "utf-8")
    fitted_run("texts", passes=20)
    Path("new.txt").write_text(f"{bad}, so {bad}\n\nxyz\n{good.upper()}\n", "utf-8")
    rows = predicted("run", "new.txt")
    assert (len(rows), rows[0]["prediction"], rows[3]["prediction"]) == (4, "bad", "good")
    assert scored("run", "texts/bad.txt")["samples"] == 50


def test_tags_for_tokens_in_json_lines():
    rng, tags = RNG(0), {"Ann": "B-PER", "Oslo": "B-LOC", "saw": "O", "in": "O"}
    rows = [rng.choice(list(tags), 1 + n % 5).tolist() for n in range(100)]
    lines = [json.dumps({"words": row, "tags": [tags[word] for word in row]}) for row in rows]
    Path("data.jsonl").write_text("\n".join(lines))
    fitted_run("data.jsonl", passes=10)
    assert scored("run", "data.jsonl")["chunk_f1"] == 1
    assert predicted("run", "data.jsonl")[4]["prediction"].split() == [
        tags[word] for word in rows[4]
    ]
    Path("bad.jsonl").write_text(lines[0] + '\n{"words": ["in"], "tags": ["O", "O"]}')
    error = run("test", "run", "bad.jsonl").err
    assert "bad.jsonl:2: " in error
    assert "'words' has 1 step" in error and "'tags' has 2 steps" in error


def test_series_of_different_lengths():
    rng = RNG(0)
    waves = [np.sin(np.arange(10 + n % 9) * (1 + n % 2) + rng.random()).round(3) for n in range(40)]
    lines = [f"{','.join(map(str, wave))}:{1 + n % 2}" for n, wave in enumerate(waves)]
    Path("data.ts").write_text("\n".join(["@classLabel true 1 2", "@data", *lines]))
    fitted_run("data.ts", passes=20)
    assert [row["prediction"] for row in predicted("run", "data.ts")] == ["1", "2"] * 20


def test_a_forecast_follows_a_trend_past_the_training_data_and_goes_on_from_it():
    days = np.arange(400)
    rows = list(zip(days_after("2020-01-01", days), days / 4 + 10 * np.sin(days), strict=True))
    write_table("past.csv", [["day", "sales"], *rows[:300]])
    write_table("next.csv", [["day", "sales"], *rows[300:]])
    assert "It is a forecast" in fitted_run("past.csv", passes=40)
    found = scored("run", "next.csv")
    last_value_rmse = np.sqrt(np.mean(np.diff([v for _, v in rows[299:]]) ** 2))
    assert found["samples"] == 100 and found["rmse"] < last_value_rmse / 4
    write_table("tomorrow.csv", [["day", "sales"], [rows[300][0], ""]])
    assert float(predicted("run", "tomorrow.csv")[0]["prediction"]) == pytest.approx(
        rows[300][1], abs=2
    )


@pytest.mark.parametrize("kind", ["npy", "npz"])
def test_arrays(kind):
    x = RNG(0).standard_normal((200, 40))
    label = (x[:, 0] > 0).astype(int)
    np.save("data.npy", np.column_stack([x, label]))
    np.savez("data.npz", x=x, y=label)
    np.save("new.npy", x[:7])
    fitted_run(f"data.{kind}", passes=20)
    assert Path("net.yaml").read_text().count("\n") < 30  # and not a line for each column
    assert [int(row["prediction"]) for row in predicted("run", "new.npy")] == label[:7].tolist()


def test_options_for_what_it_cannot_know():
    rows = [f"{n}; {'ab'[n % 4 == 0]}; {-999 if n == 3 else n % 7}" for n in range(40)]
    Path("data.txt").write_text("\n".join(["1;2;3", "4;5;6", *rows]))
    Path("test.txt").write_text("|title\n" + "\n".join(rows).replace("a;", "a.;"))
    options = (
        "--skip-rows=2",
        "--target=2",
        "--test=test.txt",
        "--missing=-999",
        "--type=1=number",
        "--balance",
    )
    assert (
        "test.txt:3: column '2': 'a.' is a label that training never saw"
        in run("init", "data.txt", *options).err
    )
    assert "0 to 6, 2.5% missing" in fitted_run("data.txt", *options, "--label-map=a.=a", passes=1)
    assert "balance: true" in Path("net.yaml").read_text()
    assert {name: own["samples"] for name, own in scored("run")["classes"].items()} == {
        "a": 30,
        "b": 10,
    }


def test_an_edited_config_is_not_lost():
    Path("net.yaml").write_text("mine")
    assert run("init", PENGUINS, "--target=species", "-o", "net.yaml").status == 0
    assert Path("net.yaml.1.old").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("", ""), ["--target=specis"], "no column 'specis'. Did you mean 'species'?"),
        (
            ("39.5,17.4", "39.5x9,17.4"),
            ["--target=species"],
            "data.csv:3: column 'bill_length_mm': '39.5x9' is not a number",
        ),
        (("", ""), ["--target=species", "--task=regression"], "'Adelie' is not a number"),
        (("", ""), ["--target=species", "--type=year=datum"], "Did you mean 'date'?"),
    ],
)
def test_mistakes_leave_no_config(change, options, message):
    Path("data.csv").write_text(PENGUINS.read_text().replace(*change))
    status, _, error = run("init", "data.csv", *options, "-o", "net.yaml")
    assert (status, message in error, Path("net.yaml").exists()) == (2, True, False), error
