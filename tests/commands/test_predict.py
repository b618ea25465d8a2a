import csv
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, classifier_data, predicted, run, scored, write_table
from PIL import Image

PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"
ROWS = list(csv.reader(PENGUINS.read_text().splitlines()))
SPECIES = ["Adelie", "Chinstrap", "Gentoo"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Only the model file, of a run that is too short to be right everywhere."""
    folder = tmp_path_factory.mktemp("penguins")
    shutil.copy(PENGUINS, folder / "data.csv")
    options = f"--set=data.train={folder / 'data.csv'}", "--set=optimizer.learning_rate=0.002"
    assert (
        run("train", "penguins", "--num-passes=1", "--save-dir", folder / "run", *options).status
        == 0
    )
    kept = shutil.move(folder / "run" / "model.safetensors", tmp_path_factory.mktemp("moved"))
    shutil.rmtree(folder)
    return kept


def probabilities(rows):
    return np.array([[float(row[f"probability_{name}"]) for name in SPECIES] for row in rows])


@pytest.mark.parametrize("size", [1, 100, 1000])
def test_the_predictions_give_the_scores_that_test_prints(model, size):
    option = f"--set=training.batch_size={size}"
    rows, found = (
        predicted(model, PENGUINS, "--keep=species", option),
        scored(model, PENGUINS, option),
    )
    pairs = [(row["species"], row["prediction"]) for row in rows]
    assert 0.4 < found["accuracy"] < 1 and found["samples"] == len(rows) == 344
    assert found["accuracy"] == pytest.approx(np.mean([a == b for a, b in pairs]))
    assert found["confusion"] == [[pairs.count((a, b)) for b in SPECIES] for a in SPECIES]
    assert found["baseline_accuracy"] == 152 / 344


def test_columns_in_any_order_with_no_target_and_one_more_and_a_row_alone(model):
    wanted = probabilities(predicted(model, PENGUINS))
    write_table("new.csv", [["x", *row[:0:-1]] for row in ROWS], delimiter=";")
    assert (probabilities(predicted(model, "new.csv")) == wanted).all()
    write_table("one.csv", [ROWS[0], ROWS[200]])
    np.testing.assert_allclose(
        probabilities(predicted(model, "one.csv")), wanted[199:200], atol=1e-6
    )


def test_top_k_and_a_layer_s_values(model):
    p, (row, *_) = (
        probabilities(predicted(model, PENGUINS))[0],
        predicted(model, PENGUINS, "--top-k=2"),
    )
    order = np.argsort(-p)
    assert list(row) == ["prediction", "probability", "prediction_2", "probability_2"]
    assert (row["prediction_2"], float(row["probability_2"])) == (SPECIES[order[1]], p[order[1]])
    assert list(predicted(model, PENGUINS, "--layer=hidden")[0]) == [
        f"hidden_{n}" for n in range(1, 33)
    ]
    assert "Did you mean 'hidden'?" in run("predict", model, PENGUINS, "--layer=hiden").err


def test_formulas_stay_text_and_numbers_stay_numbers(model):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "+1", "a=b"]
    write_table(
        "new.csv", [[*row, note] for row, note in zip(ROWS, ["=note", *notes], strict=False)]
    )
    kept = [row["'=note"] for row in predicted(model, "new.csv", "--keep==note")]
    assert kept == ["'=1+1", "'@SUM(A1)", "'-2+3", "-2.5", "+1", "a=b"]


def test_an_unseen_label_is_a_warning_and_counts_as_wrong(model):
    right = [
        row
        for row, found in zip(ROWS[1:], predicted(model, PENGUINS), strict=True)
        if row[0] == found["prediction"] == "Adelie"
    ]
    write_table("test.csv", [ROWS[0], *right[:3], ["Adelie.", *right[3][1:]]])
    status, out, error = run("test", model, "test.csv")
    assert status == 0 and "test.csv:5: column 'species': 'Adelie.' is a label that" in error
    assert "75.00%" in out and "(unseen)" in out and "true \\ predicted" in out
    assert scored(model, "test.csv", "--label-map=Adelie.=Adelie")["accuracy"] == 1


def test_a_fault_leaves_the_earlier_output_and_the_input_alone(model):
    write_table("new.csv", [*ROWS, *ROWS[1:] * 20, ["", "Dream", "long", 1, 1, 1, "male", 1]])
    Path("out.csv").write_text("earlier")
    status, _, error = run("predict", model, "new.csv", "-o", "out.csv")
    assert status == 2 and "new.csv:7226: column 'bill_length_mm': 'long' is not a number" in error
    assert "is what is being read" in run("predict", model, "new.csv", "-o", "./new.csv").err
    assert Path("out.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("is_json", [False, True])
def test_each_row_of_a_stream_is_answered_before_the_next_comes(model, is_json):
    wanted = [row["prediction"] for row in predicted(model, PENGUINS)]
    command = [sys.executable, "-m", "oarlock", "predict", str(model)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        watchdog = threading.Timer(100, process.kill)
        watchdog.start()
        process.stdin.write("" if is_json else ",".join(ROWS[0]) + "\n")
        for number in (1, 200, 300):
            record = json.dumps(dict(zip(ROWS[0], ROWS[number], strict=True)))
            print(record if is_json else ",".join(ROWS[number]), file=process.stdin, flush=True)
            assert number > 1 or process.stdout.readline().startswith("prediction,")
            assert process.stdout.readline().split(",")[0] == wanted[number - 1]
        watchdog.cancel()
    assert process.returncode == 0


def test_a_model_of_arrays_predicts_arrays(project):
    run("train", project, "--save-dir=run")
    data = classifier_data(67, seed=1)
    np.savez("new.npz", x=data["x"])
    np.save("new.npy", data["x"])
    for name in ("new.npz", "new.npy"):
        found = np.array([int(row["prediction"]) for row in predicted("run", name)])
        assert np.mean(found == data["label"]) == scored("run")["accuracy"]


def test_an_autoencoder_reads_and_writes_image_files():
    assert run("train", "autoencoder", "--num-passes=1", "--save-dir=run").status == 0
    Image.new("RGB", (50, 40), "grey").save("in.jpg")
    assert run("predict", "run", "in.jpg", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text() == "file,prediction\nin.jpg,out/000001.png\n"
    with Image.open("out/000001.png") as image:
        assert (image.size, image.mode) == ((28, 28), "L")
