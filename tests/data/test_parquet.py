"""Parquet files and folders of parts, as pandas, Spark and Hugging Face datasets write them."""

import datetime
import io
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import run
from PIL import Image
from pyarrow import parquet

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.data.sources.parquet import _Reader


def read(name="data", **options):
    with open_table(Path(name), ReadOptions(**options)) as table:
        (chunk,) = table
        return chunk


def write(columns, name="data", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), name, **options)


def write_texts(files):
    for name, text in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(text)


def rows(chunk):
    return list(zip(*map(chunk.texts, chunk.table.names), strict=True))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([Decimal("1.234"), None]), 1.234),
        (pa.array([1.234, None]).dictionary_encode(), 1.234),
        (pa.array([1.125, None], pa.float32()), 1.125),
        (pa.array(np.float16([1.125, np.nan])), 1.125),
        (pa.array([1234, None], pa.uint16()), 1234),
        (pa.array([90_500_000_000, None], pa.duration("ns")), 90.5),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_typed_numbers_are_not_guessed_at(values, expected):
    write({"x": values})
    np.testing.assert_equal(read(decimal=",").numbers("x"), [expected, np.nan])


NOON = datetime.datetime(2024, 2, 1, 12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([NOON.date(), None]), "2024-02-01"),
        (pa.array([NOON, None], pa.timestamp("ns")), "2024-02-01T12"),
        (pa.array([NOON, None], pa.timestamp("us", "+02:00")), "2024-02-01T14"),
        (pa.array([NOON, None], pa.timestamp("ms", "UTC")), "2024-02-01T12"),
        (pa.array([NOON.time(), None], pa.time64("ns")), "1970-01-01T12"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_times(values, expected):
    write({"x": values})
    seconds = np.datetime64(expected, "s").astype(int)
    np.testing.assert_equal(read(date_order="dmy").dates("x"), [seconds, np.nan])


def test_the_far_end_of_time_in_int96():
    end = datetime.datetime(9999, 12, 31)
    write({"x": [end]}, use_deprecated_int96_timestamps=True)
    assert read().dates("x")[0] == np.datetime64(end, "s").astype(int)


def test_ids_flags_bytes_maps_and_lists():
    write(
        {
            "id": [2**53 + 1, None],
            "flag": [True, None],
            "name": ["Zoë".encode(), b"Al"],
            "key": [b"\xff\0", b"\xff\1"],
            "m": pa.array([[("a", 1.5)], [("b", 2.0)]], pa.map_(pa.string(), pa.float64())),
            "steps": pa.array([[1.125, 2], [3, None]], pa.list_(pa.float32(), 2)),
        }
    )
    chunk = read(decimal=",")
    assert chunk.table.names == ["id", "flag", "name", "key", "m.a", "m.b", "steps"]
    assert [row[:6] for row in rows(chunk)] == [
        ("9007199254740993", "true", "Zoë", "<ff00>", "1.5", ""),
        ("", "", "Al", "<ff01>", "", "2"),
    ]
    np.testing.assert_equal(np.squeeze(chunk.series("steps")), [[1.125, 2], [3, np.nan]])


def test_spark_vectors_dense_and_sparse():
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [7.0]}
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32())}
    vector = pa.struct([*fields.items(), ("values", pa.list_(pa.float64()))])
    write({"v": pa.array([dense, sparse, None], vector)})
    assert read().table.names == ["v[1]", "v[2]", "v[3]"]
    assert rows(read()) == [("1", "2", "3"), ("0", "0", "7"), ("", "", "")]


@pytest.mark.parametrize(
    ("index", "first"),
    [
        (pd.Index([7, 3]), []),
        (pd.Index(["a", "b"], name="id"), [("id", "b")]),
        (pd.RangeIndex(5, 7, name="id"), [("id", "6")]),
        (pd.date_range("2024-01-01", periods=2, unit="ms"), [("index", "2024-01-02 00:00:00.000")]),
    ],
)
def test_the_index_of_pandas_never_becomes_the_last_column(index, first):
    pd.DataFrame({"x": [1, 2], "y": [3, 4]}, index).to_parquet("data")
    chunk = read()
    assert list(zip(chunk.table.names, rows(chunk)[1], strict=True)) == [
        *first,
        ("x", "2"),
        ("y", "4"),
    ]


def png(level):
    stream = io.BytesIO()
    Image.new("L", (6, 4), level).save(stream, "PNG")
    return stream.getvalue()


@pytest.mark.parametrize(
    "cell",
    [
        png,
        lambda level: {"bytes": png(level), "path": "gone.png"},
        lambda level: np.full((4, 6, 1), level).tolist(),
    ],
    ids=["bytes", "datasets", "lists"],
)
def test_images_within_the_file(cell):
    write({"picture": [cell(10 * n) for n in range(20)], "kind": ["dark"] * 10 + ["light"] * 10})
    assert "grey, read at 4x6" in run("init", "data", "-o", "c.yaml").out
    run("train", "c.yaml", "--save-dir", "run", "--num-passes", 1, "--device", "reference")
    found = run("predict", "run", "data", "--layer", "picture", "--device", "reference").out
    levels = [float(line.split(",")[-1]) for line in found.splitlines()[1:]]
    np.testing.assert_allclose(levels, np.arange(20) * 10 / 255, atol=1e-4)


def test_a_partitioned_folder_is_one_table():
    write({"x": [1], "y": ["a"]}, "data/year=2024/city=S%C3%A3o%2FP/part-0.snappy.parquet")
    write({"y": ["b"], "x": [2.5]}, "data/year=2024/city=__HIVE_DEFAULT_PARTITION__/part-0.parquet")
    write({"x": [9], "y": ["no"]}, "data/_temporary/0/part-0.parquet")
    write_texts({"_SUCCESS": "", "_metadata": "PAR1", "year=2024/.part-0.parquet.crc": "crc"})
    chunk = read()
    assert chunk.table.names[:2] == ["year", "city"]
    columns = [chunk.texts(name) for name in ("year", "city", "x", "y")]
    assert columns == [["2024", "2024"], ["São/P", ""], ["1", "2.5"], ["a", "b"]]
    assert chunk.place(1).endswith("part-0.parquet, row 1")


def test_parts_keep_their_order_and_may_gain_a_column():
    for n in (1, 2, 10):
        write({"x": [n]} | ({"new": [5]} if n == 10 else {}), f"data/part.{n}.parquet")
    assert rows(read()) == [("1", ""), ("2", ""), ("10", "5")]


@pytest.mark.parametrize(
    ("ending", "texts", "names"),
    [
        ("csv", ["x,y\n1,a\n2,b\n", "", "x,y\n", "y,x\n,3\n"], ["x", "y"]),
        ("csv", ["1,a\n2,b\n", "", "3,\n"], ["1", "2"]),
        ("json", ['{"x":1,"y":"a"}\n{"x":2,"y":"b"}\n', "", '{"x":3}\n'], ["x", "y"]),
    ],
)
def test_parts_of_text_from_spark(ending, texts, names):
    write_texts({f"part-0000{n}-ab12-c000.{ending}": text for n, text in enumerate(texts)})
    write_texts({"_SUCCESS": ""})
    assert read().table.names == names
    assert rows(read()) == rows(read(column_names=names, inputs=names[:1], numeric=names[:1]))
    assert rows(read()) == [("1", "a"), ("2", "b"), ("3", "")]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train.parquet", "test.parquet"], "several tables: test.parquet, train.parquet"),
        (["train-00000-of-00001.parquet", "test-00000-of-00001.parquet"], "several tables"),
        (["a/part-0.parquet", "b/part-0.parquet"], "several tables: a, b"),
        (["part-0.parquet", "_delta_log/0.checkpoint.parquet"], "a Delta table"),
    ],
)
def test_files_that_are_not_one_table_are_not_joined(names, message):
    for name in names:
        write({"x": [1]}, f"data/{name}")
    with pytest.raises(oarlock.DataError, match=message):
        read()


def test_tensors_keep_their_shape():
    tensors = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    write({"t": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)})
    np.testing.assert_array_equal(read().cells("t"), tensors)


def test_times_keep_their_zone_where_arrow_knows_none(monkeypatch):
    class WithoutZones:
        def __init__(self, times):
            self.type, self._times = times.type, times

        def cast(self, kind, **options):
            if kind == "string":
                raise pa.ArrowInvalid("Cannot locate timezone")
            return self._times.cast(kind, **options)

    as_texts = _Reader._as_texts
    monkeypatch.setattr(_Reader, "_as_texts", lambda own, times: as_texts(own, WithoutZones(times)))
    write({"x": pa.array([NOON, None], pa.timestamp("ns", "Asia/Tokyo"))})
    seconds = np.datetime64("2024-02-01T21", "s").astype(np.int64)
    np.testing.assert_equal(read().dates("x"), [seconds, np.nan])
