"""Bytes become text in one way, for data and configs, and what is not text is refused."""

import bz2
import io
import lzma
import pickle
import sqlite3
import tempfile
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import feather

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.proto.formats import read_message

RUSSIAN = "\u041c\u043e\u0441\u043a\u0432\u0430 \u043f\u0440\u0438\u0432\u0435\u0442"


def names_in(content, **told):
    Path("data").write_bytes(content)
    with open_table(Path("data"), ReadOptions(**told)) as table:
        return [name for chunk in table for name in chunk.texts("name")]


def table_of(names):
    return "name,n\n" + "".join(f"{name},{n}\n" for n, name in enumerate(names))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("names", [["€"], ["é"], ["été", "Noël", "não", "Zürich"] * 10])
def test_short_and_much_accented_tables(names, encoding):
    assert names_in(table_of(names).encode(encoding)) == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_be_on_the_last_line(encoding):
    names = ["x" * 300] * 1000 + ["café"]
    assert names_in(table_of(names).encode(encoding)) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("shift", range(2))
def test_a_character_may_straddle_two_blocks(encoding, shift):
    names = ["x" * (shift + 1)] + ["\U0001f60a" * 500] * 200
    assert names_in(table_of(names).encode(encoding)) == names


def test_another_script_needs_its_encoding_named():
    content = table_of([RUSSIAN] * 30).encode("cp1251")
    with pytest.raises(oarlock.DataError, match=r"data:2: .*--encoding"):
        names_in(content)
    assert names_in(content, encoding="cp1251") == [RUSSIAN] * 30


def test_the_encoding_that_is_given_wins():
    assert names_in(table_of(["Ã©"]).encode("latin-1"), encoding="latin-1") == ["Ã©"]


def not_text(kind):
    file = io.BytesIO()
    if kind == "sound":
        with wave.open(file, "w") as sound:
            sound.setparams((1, 1, 8000, 0, "NONE", ""))
            sound.writeframes(b"abc\n" * 500)
    elif kind == "SQLite":
        with tempfile.TemporaryDirectory() as folder:
            database = sqlite3.connect(Path(folder, "t.db"))
            database.execute("create table t (a)")
            database.close()
            file.write(Path(folder, "t.db").read_bytes())
    elif kind == "Feather":
        feather.write_feather(pa.table({"a": [1]}), file)
    else:
        Image.new("L", (30, 30), 65).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize("told", [{}, {"encoding": "latin-1"}])
@pytest.mark.parametrize(
    ("content", "what"),
    [
        (bz2.compress(b"a,b\n1,2\n"), "bzip2"),
        (lzma.compress(b"a,b\n1,2\n"), "xz"),
        *((pickle.dumps({"a": ["b"]}, protocol), "pickle") for protocol in (0, 2, 5)),
        *((not_text(kind), kind) for kind in ("sound", "SQLite", "Feather", "PDF")),
        *((not_text(kind), "an image") for kind in ("PNG", "JPEG", "GIF", "TIFF", "PPM")),
        (not_text("BMP"), "another format"),
        (np.random.default_rng(0).bytes(2000), "another format"),
        (np.arange(500, dtype="<f4").tobytes(), "another format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_refused(content, what, told):
    with pytest.raises(oarlock.DataError, match=f"data: this is not text.*{what}"):
        names_in(content, **told)


def test_a_config_in_another_encoding_is_refused():
    Path("net.yaml").write_text(f"data: {{train: {RUSSIAN * 20}.csv}}", "cp1251")
    with pytest.raises(oarlock.ConfigError, match=r"net\.yaml: .* Save it as UTF-8"):
        read_message("net.yaml")
