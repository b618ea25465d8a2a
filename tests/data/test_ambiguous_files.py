"""Files that can be read in two ways are read rightly, or with a message."""

from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table


def read(content, name="data", **options):
    if content is not None:
        Path(name).write_text(content)
    with open_table(Path(name), ReadOptions(**options)) as table:
        (chunk,) = table
        return chunk


def notes(chunk):
    return " ".join(chunk.table.warnings.messages())


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("a;b\n1.125;2,5\n", {"decimal": "."}, 1.125),
        ("a;b\n1,125;2.5\n", {"decimal": ","}, 1.125),
        ("a;b\n1,125;2\n", {"usual_decimal": ","}, 1.125),
        ("a;b\n1,125;2.5\n", {"usual_decimal": ","}, 1125),
        ('a,b\n1.125,"2,5"\n', {"usual_decimal": ","}, 1.125),
        ('{"a": 1.125, "b": "2,5"}\n', {"decimal": ","}, 1.125),
    ],
)
def test_the_decimal_mark(content, options, value):
    assert read(content, **options).numbers("a").tolist() == [value]


def test_a_point_never_becomes_thousands_in_silence():
    chunk = read("a;b\n1.125;2,5\n")
    assert chunk.numbers("a") == [1125] and "is read as thousands" in notes(chunk)
    with pytest.raises(oarlock.DataError, match="Give --decimal"):
        read("a;b\n1.125;2\n", usual_decimal=",").numbers("a")


def test_dates_with_points_zones_and_no_day():
    assert (read("a\n01.02.1970\n12.25.1970\n").dates("a") / 86400).tolist() == [1, 358]
    assert read("a\n01.02.1970\n").dates("a") == [31 * 86400]
    assert read("a\n1:30 pm\n").dates("a") == [13.5 * 3600]
    clocks_go_back = read("a\n2024-10-27T02:30+02:00\n2024-10-27T02:00+01:00\n")
    assert np.diff(clocks_go_back.dates("a", in_utc=True)) == [1800]


ROWS = "".join(f"{n * 7 % 10},{n % 4}.5,{n % 3},{'ab'[n % 2]}\n" for n in range(12))


@pytest.mark.parametrize(
    ("top", "names", "count", "note"),
    [
        ("2019,2020,2021,y\n", "2019 2020 2021 y", 12, ""),
        ("0,1,2,y\n", "0 1 2 y", 12, ""),
        ("5,oops,2,a\n", "1 2 3 4", 13, ""),
        ("w,h,t,y\nkg,cm,(s),\n", "w h t y", 12, "looks like a second header"),
        ("w,h,t,y\nkg,cm,s,-\n", "w h t y", 12, "looks like a second header"),
    ],
)
def test_the_header(top, names, count, note):
    chunk = read(top + ROWS)
    assert (chunk.table.names, len(chunk)) == (names.split(), count)
    assert note in notes(chunk)


def test_a_short_header_is_r_s_only_above_several_row_names():
    assert read("a,b\nx,1,2\ny,3,4\nz,5,6\n").texts("a") == ["1", "3", "5"]
    with pytest.raises(oarlock.DataError, match="data:2: this row has 3 cells"):
        read("a,b\nRome, Italy,2\n", column_names=["a", "b"])


def test_a_note_is_skipped_below_the_table_and_refused_within():
    assert "below the table" in notes(read(f"w,h,t,y\n{ROWS}Source: the shop\n"))
    with pytest.raises(oarlock.DataError, match="data:14: this row has 1 cells"):
        read(f"w,h,t,y\n{ROWS}Source: the shop\n{ROWS}")


def test_empty_rows_to_predict():
    assert read("a\n1\n\n2\n\n\n", is_unlabelled=True).texts("a") == ["1", "", "2"]
    assert "data:3: this row is empty" in notes(read("a,b\n1,2\n,\n3,4\n", is_unlabelled=True))
    assert not notes(read("a,b\n1,2\n,\n", is_unlabelled=True))


TEXT = {"column_names": ["1", "2"], "inputs": ["1"], "targets": ["2"], "classes": ["no", "yes"]}


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "good, but slow\n", ["good, but slow"]),
        ("a.csv", "good film\nbad film\n", ["good film", "bad film"]),
        ("a.csv", '"good, but slow"\nbad\n', ["good, but slow", "bad"]),
        ("a.txt", "review,liked\nfine,yes\ndull,no\n", ["fine", "dull"]),
    ],
)
def test_files_for_a_model_of_one_text(name, content, texts):
    assert read(content, name, is_text=True, is_unlabelled=True, **TEXT).texts("1") == texts


def test_conll_and_what_looks_like_it():
    tagged = "The\tO\nRhine\tB-LOC\n\n" * 4
    assert read(tagged, "a.tsv").table.kind == "conll"
    assert read("1.5 2.5\n3 4\n\n" * 4).table.kind == "table"
    tagger = TEXT | {"format": "conll", "is_unlabelled": True}
    assert read("The cat sat\nA dog ran\n", is_text=True, **tagger).table.kind == "lines"
    assert read("The\ncat\n", is_text=True, **tagger).cells("1") == (["The", "cat"],)
    with pytest.raises(oarlock.DataError, match="its lines have 3 columns"):
        read("The cat sat\n", **tagger)


def test_a_workbook_s_percentages_and_one_without_its_target():
    book = openpyxl.Workbook()
    book.active.append([0.125, 3])
    book.active["A1"].number_format = "0.0%"
    book.save("a.xlsx")
    known = {"column_names": ["y", "a", "b"], "targets": ["y"], "numeric": ["a", "b"]}
    chunk = read(None, "a.xlsx", **known)
    assert (chunk.texts("a"), chunk.texts("b")) == (["12.5%"], ["3"])


def test_parquet_has_its_structs_flat_and_no_index():
    parquet.write_table(pa.table({"s": [{"a": 1, "t": {"b": "x"}}], "__index_level_0__": [7]}), "p")
    chunk = read(None, "p")
    assert (chunk.table.names, chunk.texts("s.t.b")) == (["s.a", "s.t.b"], ["x"])


def test_an_array_that_is_one_row_or_one_image():
    np.save("row.npy", np.arange(3.0))
    assert len(read(None, "row.npy", column_names=list("abcy"), targets=["y"])) == 1
    np.save("image.npy", np.zeros((8, 9, 3), np.uint8))
    assert len(read(None, "image.npy", channels=3)) == 1
