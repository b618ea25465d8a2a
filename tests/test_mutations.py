"""Any damage to a config, a model or a data file ends in a result or a message.

`run` fails on any exception but an exit. OARLOCK_MUTATIONS sets how many of each kind are tried.
"""

import contextlib
import faulthandler
import gzip
import io
import json
import os
import random
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import safetensors.numpy
from helpers import ROOT, classifier_data, fitted_run, idx_bytes, run, write_table
from PIL import Image
from pyarrow import parquet

from oarlock.model import model_file
from oarlock.proto import read_message, write_message

COUNT = int(os.environ.get("OARLOCK_MUTATIONS", "40"))
ODD = [
    *("0", "1", "2", "3", "7", "-1", "0.5", "1e39", "nan", "inf", "99999999999", "''", "[]", "{}"),
    *("null", "true", "x", "*", "é", '"', ",", "\n", "\0", "[1, 2]", "$a", "a:b", "NA", "1/2/3"),
]
ROWS = [["n", "kind", "day", "note", "y"]] + [
    [n / 4, "abc"[n % 3], f"2024-01-{1 + n % 28:02}", f"so {n} it is {n % 5}", "pq"[n % 2]]
    for n in range(40)
]


def with_bytes_changed(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        near_the_start = rng.random() < 0.5  # where the headers are
        at = rng.randrange(min(len(content), 200) if near_the_start else len(content))
        content[at : at + rng.choice([0, 1, 1, 1, 4, 10**9])] = rng.randbytes(rng.choice([1, 1, 4]))
    return bytes(content)


def with_words_changed(text, rng):
    pieces = re.split(r"([\w.+-]+)", text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, other = (rng.randrange(1, len(pieces), 2) for _ in range(2))
        pieces[at] = rng.choice([rng.choice(ODD), rng.choice(ODD), pieces[other]])
    return "".join(pieces)


def with_a_digit_changed(text, rng):
    """The mildest change, which many files survive."""
    digits = [found.start() for found in re.finditer(r"\d", text)] or [0]
    at = rng.choice(digits)
    return text[:at] + rng.choice("1234") + text[at + 1 :]


def mutations(content, is_text):
    for seed in range(COUNT):
        rng = random.Random(seed)
        faulthandler.dump_traceback_later(120, exit=True)  # a hang fails the run
        if is_text and seed % 8 == 1:
            yield with_a_digit_changed(content.decode(), rng).encode()
        elif is_text and seed % 4:
            yield with_words_changed(content.decode(), rng).encode()
        else:
            yield with_bytes_changed(content, rng)
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(autouse=True)
def no_watchdog_left():
    yield
    faulthandler.cancel_dump_traceback_later()


def try_all(name, is_text, *commands, has_checksum=False):
    """Some mutations must be refused and some not, or they miss what they are meant to reach.

    A file with a checksum may refuse them all. Whole, every file must pass.
    """

    def statuses_with(content):
        Path(name).write_bytes(content)
        for command in commands:
            shutil.rmtree("runs", ignore_errors=True)
            yield run(*command).status

    original = Path(name).read_bytes()
    assert set(statuses_with(original)) == {0}
    statuses = {each for content in mutations(original, is_text) for each in statuses_with(content)}
    assert statuses <= {0, 1, 2}
    assert 2 in statuses
    assert 0 in statuses or has_checksum


TRAIN = "--num-passes=1", "--set=training.batch_size=8"


@pytest.mark.parametrize("suffix", [".yaml", ".pbtxt", ".bin"])
def test_configs(project, suffix):
    write_message(read_message(project), name := f"copy{suffix}")
    try_all(name, suffix != ".bin", ("train", name, *TRAIN))


@pytest.mark.parametrize("name", ["unet", "lstm", "penguins"])
def test_the_examples(name):
    text = (ROOT / "configs" / f"{name}.yaml").read_text("utf-8")
    Path("net.yaml").write_text(re.sub(r"#.*", "", text))
    shutil.copytree(ROOT / "configs" / "penguins", "penguins")
    own = () if name == "penguins" else ("--set=data={}",)
    try_all("net.yaml", True, ("summary", "net.yaml", *own))


@pytest.mark.parametrize("name", ["model.prototxt", "model.caffemodel"])
@pytest.mark.parametrize("case", ["batchnorm_residual", "v1_layers"])
def test_caffe_models(case, name):
    shutil.copytree(ROOT / "tests" / "conformance" / "caffe" / case, "old")
    command = "import", "old/model.prototxt", "old/model.caffemodel", "-o", "runs"
    try_all(f"old/{name}", name == "model.prototxt", command)


@pytest.mark.parametrize("case", ["mixed_context", "net_bilstm_crf"])
def test_paddle_models(case):
    shutil.copytree(ROOT / "tests" / "conformance" / "legacy" / case, "old")
    command = "import", "old/model.protostr", "old/params", "-o", "runs"
    try_all("old/model.protostr", True, command)


@pytest.fixture
def table_model():
    fitted_run(write_table("t.csv", ROWS), passes=1)


@pytest.mark.usefixtures("table_model")
def test_model_files():
    try_all("run/model.safetensors", False, ("test", "run", "t.csv"), has_checksum=True)


@pytest.mark.usefixtures("table_model")
@pytest.mark.parametrize("name", ["model.safetensors", "checkpoints/pass-00001.safetensors"])
def test_model_files_whose_checksum_is_right(name):
    """As another program might write them."""
    stored, statuses = model_file.read_model(Path("run", name)), set()
    with safetensors.safe_open(Path("run", name), "numpy") as file:
        header = json.loads(file.metadata()["oarlock"])
    shutil.copytree("run", "whole")
    part = "progress" if stored.progress else "config"
    text = json.dumps(header[part]) if stored.progress else header[part]
    for content in mutations(text.encode(), True):
        with contextlib.suppress(ValueError):
            own = header | {part: json.loads(content) if stored.progress else content.decode()}
            own["sha256"] = model_file._checksum(own["config"], own["progress"], stored.arrays)
            shutil.rmtree("run")
            shutil.copytree("whole", "run")
            safetensors.numpy.save_file(
                stored.arrays, Path("run", name), {"oarlock": json.dumps(own)}
            )
            content = None
        if content is None and stored.progress:
            statuses.add(run("train", "run", "--resume", "--num-passes=2").status)
        elif content is None:
            statuses |= {run(command, "run", "t.csv").status for command in ("test", "predict")}
    assert 0 in statuses <= {0, 1, 2}


def saved_table(suffix):
    records, name = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]], f"data{suffix}"
    if suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in ROWS:
            book.active.append(row)
        book.save(name)
    elif suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(records), name)
    elif suffix == ".jsonl":
        Path(name).write_text("\n".join(map(json.dumps, records)))
    else:
        content = Path("t.csv").read_bytes()
        Path(name).write_bytes(gzip.compress(content, mtime=0) if suffix == ".gz" else content)
    return name


@pytest.mark.usefixtures("table_model")
@pytest.mark.parametrize("suffix", [".csv", ".gz", ".jsonl", ".xlsx", ".parquet"])
def test_tables(suffix):
    name = saved_table(suffix)
    commands = ("init", name), ("test", "run", name), ("predict", "run", name)
    try_all(name, suffix in (".csv", ".jsonl"), *commands)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.conll", "The DT B-NP\ncat NN I-NP\nsat VB O\n\nA DT B-NP\ndog NN I-NP\n\n" * 3),
        (
            "a.ts",
            "@problemName a\n@classLabel true 1 2\n@data\n" + "1,2,3:4,5,6:1\n2,1:0,3:2\n" * 4,
        ),
        ("a.csv", "day,y\n" + "".join(f"2024-01-{n + 1:02},{n * n % 7}.5\n" for n in range(20))),
    ],
    ids=["conll", "ts", "forecast"],
)
def test_sequences(name, text):
    Path(name).write_text(text)
    try_all(name, True, ("init", name))


@pytest.mark.parametrize("kind", ["npz", "npy", "idx"])
def test_arrays(project, kind):
    data = classifier_data(20)
    data["x"] = data["x"].reshape(20, -1)
    np.savez("test.npz", **data)
    Path("set").mkdir()
    for key, array in data.items():
        np.save(f"set/{key}.npy", array)
    Path("a-images").write_bytes(idx_bytes((100 * data["x"]).astype(np.uint8)))
    Path("a-labels").write_bytes(idx_bytes(data["label"].astype(np.uint8)))
    name = {"npz": "test.npz", "npy": "set/x.npy", "idx": "a-images"}[kind]
    whole = name.partition("/")[0]
    try_all(name, False, ("train", project, f"--set=data.train={whole}", *TRAIN), ("init", whole))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff", "gif", "bmp", "webp"])
def test_images(kind):
    for number in range(6):
        image = Image.fromarray(
            np.random.default_rng(number).integers(255, size=(9, 8, 3), dtype="u1")
        )
        image.save(file := io.BytesIO(), kind)
        Path(f"set/{number % 2}").mkdir(parents=True, exist_ok=True)
        Path(f"set/{number % 2}/{number}.{kind}").write_bytes(file.getvalue())
    try_all(f"set/0/0.{kind}", False, ("init", "set"))
