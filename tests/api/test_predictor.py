"""oarlock.Predictor: every form of rows, every kind of model, threads and pickles."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tiny_models
from helpers import ROOT, forecasted, predicted, run
from PIL import Image

import oarlock
from oarlock.system.escapes import visible

PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"
RUNS = ROOT / "tests" / "trainer" / "format-1"
FRAME = pd.read_csv(PENGUINS)
RECORDS = FRAME.astype(object).where(FRAME.notna(), None).to_dict("records")
FORMS = {
    "pandas": (lambda: FRAME, pd.DataFrame),
    "nullable": (FRAME.convert_dtypes, pd.DataFrame),
    "arrow-backed": (lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"), pd.DataFrame),
    "categorical": (lambda: FRAME.astype({"sex": "category", "year": "category"}), pd.DataFrame),
    "polars": (lambda: pl.DataFrame(RECORDS), pl.DataFrame),
    "lazy": (lambda: pl.LazyFrame(RECORDS), pl.DataFrame),
    "arrow": (lambda: pa.Table.from_pylist(RECORDS), pa.Table),
    "batch": (lambda: pa.RecordBatch.from_pylist(RECORDS), pa.Table),
    "series": (lambda: dict(FRAME.convert_dtypes().items()), dict),
    "lists": (lambda: FRAME.convert_dtypes().to_dict("list"), dict),
    "records": (lambda: [{k: v for k, v in r.items() if v is not None} for r in RECORDS], dict),
    "unnamed": (lambda: FRAME.drop(columns="species").to_numpy(), dict),
    "path": (lambda: str(PENGUINS), dict),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("penguins") / "run"
    assert run("train", "penguins", "--num-passes=2", "--save-dir", folder).status == 0
    return folder


@pytest.fixture(scope="module")
def predictor(model):
    return oarlock.Predictor(model)


@pytest.fixture(scope="module")
def written(model):
    return pd.DataFrame(predicted(model, PENGUINS))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_rows_gives_the_command_s_columns(predictor, written, form):
    make, kind = FORMS[form]
    found = predictor.predict(make())
    assert type(found) is kind
    assert np.asarray(found["prediction"]).tolist() == written["prediction"].tolist()
    wanted = written["probability_Gentoo"].astype(float)
    np.testing.assert_allclose(np.asarray(found["probability_Gentoo"]), wanted, rtol=1e-5)


def test_an_index_is_kept_and_columns_that_are_not_read_can_be_anything(predictor):
    rows = FRAME[:3].set_axis(["a", "a", "b"]).assign(z=1j)
    rows[7] = [{"a": 1}, 2, object()]
    assert predictor.predict(rows).index.tolist() == ["a", "a", "b"]


def test_no_rows_give_the_same_columns(predictor, written):
    assert predictor.predict(FRAME[:0]).columns.tolist() == written.columns.tolist()
    assert predictor.predict(pl.DataFrame(RECORDS)[:0]).schema["prediction"] == pl.String
    assert list(predictor.predict([])) == written.columns.tolist()
    assert predictor.embed(FRAME[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([RECORDS[0], RECORDS[1] | {"body_mass_g": "NA"}], "row 2: column 'body_mass_g': 'NA' is"),
        (FRAME[5:7].assign(body_mass_g=[1, np.inf]), r"row 2 \(index 6\): column 'body_mass_g'"),
        (FRAME.rename(columns={"island": "islnad"}), "no column 'island'. Did you mean 'islnad'"),
        ({"other": [1]}, "it has no column"),
        (pd.concat([FRAME, FRAME["sex"]], axis=1), "two columns are named 'sex'"),
        ([RECORDS[0], 3], "row 2: it is a int"),
        (["a", "b"], "each row has 1 values with no names"),
        (None, "a NoneType is not rows"),
        ("some words", "If it is a text, put it in a list"),
    ],
)
def test_bad_rows_are_refused_by_row_and_column(predictor, rows, message):
    with pytest.raises(oarlock.DataError, match=message):
        predictor.predict(rows)


def test_threads_share_a_predictor(model, written):
    fresh = oarlock.Predictor(model)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda n: fresh.predict(RECORDS[n : 2 * n]), range(1, 40)))
    for n, part in enumerate(parts, 1):
        wanted = written["probability_Adelie"][n : 2 * n].astype(float)
        np.testing.assert_allclose(part["probability_Adelie"], wanted, rtol=1e-5)


def test_a_pickle_holds_the_model_file_and_needs_no_other(model):
    opened = oarlock.Predictor(shutil.copytree(model, "copy"))
    shutil.rmtree("copy")
    opened.save("saved.safetensors")
    content = pickle.dumps(opened)
    assert Path("saved.safetensors").read_bytes() in content
    pd.testing.assert_frame_equal(pickle.loads(content).predict(FRAME), opened.predict(FRAME))


def test_the_options_of_predict(predictor):
    assert list(predictor.predict(RECORDS[0], top_k=2))[2:] == ["prediction_2", "probability_2"]
    with pytest.raises(oarlock.Error, match="two classes"):
        predictor.predict(FRAME, threshold=0.3)
    with pytest.raises(oarlock.Error, match="top_k is -1"):
        predictor.predict(FRAME, top_k=-1)


def test_images_are_paths_bytes_or_pixels():
    predictor = oarlock.Predictor(RUNS / "images" / "run")
    files = sorted((RUNS / "images" / "train" / "a").iterdir())
    wanted = predictor.predict(RUNS / "images" / "train" / "a")
    order = [wanted["file"].tolist().index(each.name) for each in files]
    for form in (str, Path, Path.read_bytes, Image.open, lambda f: np.array(Image.open(f))):
        found = predictor.predict([form(each) for each in files])["probability_a"]
        np.testing.assert_allclose(found, wanted["probability_a"][order], rtol=1e-5)
    with pytest.raises(oarlock.DataError, match="row 2: column 'image': "):
        predictor.predict([files[0], b"\x89PNG and no more"])


def test_a_tagger_gives_each_row_its_tags():
    predictor = oarlock.Predictor(RUNS / "tagger" / "run")
    found = predictor.predict(["one two three", ["four"]])["prediction"]
    assert list(map(len, found)) == [3, 1]
    assert len(predictor.predict([])["prediction"]) == 0


def test_a_forecaster_of_an_earlier_release_predicts_a_frame():
    folder = RUNS / "forecast"
    found = oarlock.Predictor(folder / "run").predict(pd.read_csv(folder / "train.csv"))
    wanted = pd.read_csv(folder / "predictions.csv")
    np.testing.assert_allclose(found["prediction"], wanted["prediction"], rtol=1e-4, atol=1e-5)


def test_a_forecast_from_a_file_has_typed_groups_and_times():
    days = pd.date_range("2024-01-01", periods=40).strftime("%d.%m.%Y")
    rows = [
        {"shop": s, "day": day, "sold": s + n % 7} for s in (1, 2) for n, day in enumerate(days)
    ]
    pd.DataFrame(rows).to_csv("sales.csv", index=False)
    options = {"task": "forecast", "group": "shop", "horizon": 2, "num_passes": 1}
    found = oarlock.fit("sales.csv", "sold", "run", **options).forecast()
    assert found["shop"].tolist() == [1, 1, 2, 2]
    assert found["day"][1] == np.datetime64("2024-02-11")
    wanted = [float(row["prediction"]) for row in forecasted("run")]
    np.testing.assert_allclose(found["prediction"], wanted, rtol=1e-5)


def test_hugging_face_models_embed_and_take_pairs():
    folder = tiny_models.make("bert")
    predictor = oarlock.Predictor(folder)
    columns = tiny_models.inputs_of("bert")
    pd.DataFrame(columns).to_csv("pairs.csv", index=False)
    assert run("predict", folder, "pairs.csv", "-o", "out.npy").status == 0
    for rows in (columns, tiny_models.PAIRS):
        np.testing.assert_allclose(predictor.embed(rows), np.load("out.npy"), atol=1e-5)


def test_generation_is_the_command_s_also_after_a_pickle():
    folder = tiny_models.make("gpt2")
    wanted = run("generate", folder, "the cat", "--max-length=5").out.removesuffix("\n")
    predictor = pickle.loads(pickle.dumps(oarlock.Predictor(folder)))
    for prompts in (["the cat"], "the cat", pd.Series(["the cat"])):
        assert list(map(visible, predictor.generate(prompts, max_length=5))) == [wanted]


def test_a_model_of_arrays_takes_arrays():
    folder = RUNS / "arrays"
    predictor = oarlock.Predictor(folder / "run")
    arrays = dict(np.load(folder / "train.npz"))
    wanted = predictor.embed(folder / "train.npz")
    for rows in (arrays, arrays["x"], arrays["x"].tolist()):
        np.testing.assert_allclose(predictor.embed(rows), wanted, rtol=1e-5)
    with pytest.raises(oarlock.DataError, match="'x'"):
        predictor.predict(arrays["x"][:, :3])


def test_a_model_of_image_arrays_takes_those_and_files():
    oarlock.save(oarlock.load("lenet"), "lenet.safetensors")
    predictor = oarlock.Predictor("lenet.safetensors")
    pixels = np.random.default_rng(0).integers(0, 256, (3, 1, 28, 28), np.uint8)
    pictures = [Image.fromarray(each[0]) for each in pixels]
    np.testing.assert_allclose(predictor.embed(pixels), predictor.embed(pictures), rtol=1e-5)
