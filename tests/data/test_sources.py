"""Each way of saving one table gives the same cells, with and without a model to go by."""

import csv
import datetime
import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from helpers import write_table
from pyarrow import parquet

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table

NAMES = ["city", "day", "price", "kind"]
ROWS = [
    ["Zürich", "2024-01-31", "1234.5", "a"],
    ['Rome, "old"', "2024-02-01", "", "b"],
    ["Zürich", "2024-02-02", "-0.25", "a"],
    ["Oslo", "2024-02-03", "7", "b"],
]
KNOWN = ReadOptions(column_names=NAMES, inputs=NAMES[:3], targets=["kind"], numeric=["price"])


def text(rows=(NAMES, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def read(content, options=KNOWN, name="data"):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    with open_table(Path(name), options) as table:
        (chunk,) = table
        return chunk


def assert_is_the_table(chunk):
    assert chunk.texts("city") == [row[0] for row in ROWS]
    np.testing.assert_equal(chunk.numbers("price"), [1234.5, np.nan, -0.25, 7])
    assert (chunk.dates("day") / 86400).tolist() == [19753, 19754, 19755, 19756]


RECORDS = [
    dict(zip(NAMES, row, strict=True)) | {"price": float(row[2]) if row[2] else None}
    for row in ROWS
]
SAVED = {
    "plain": text(),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "german": text(delimiter=";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    "windows": text(lineterminator="\r\n", quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "old mac": text(lineterminator="\r").rstrip(),
    "latin-1": text().encode("latin-1"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(text().encode()),
    "title": "Prices\nExported:,2024-03-01\n\n" + text(),
    "padded title": "Prices,,,\n,,,\n" + text(),
    "sep line": "sep=;\n" + text(delimiter=";"),
    "blank rows": text().replace("a\n", "a\n\n,,,\n  \n"),
    "stray spaces": text(delimiter=";").replace(";", " ; "),
    "trailing separator": text().replace("\n", ",\n"),
    "other case": text().replace("price", " PRICE"),
    "missing": text().replace(",,", ",NA,"),
    "question mark": text().replace(",,", ", ?,"),
    "row names": text([NAMES, *([str(n), *row] for n, row in enumerate(ROWS))]),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json list": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("options", [KNOWN, ReadOptions()], ids=["known", "unknown"])
@pytest.mark.parametrize("way", SAVED)
def test_text_files(way, options):
    assert_is_the_table(read(SAVED[way], options))


def test_a_workbook_with_a_title_and_another_sheet():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Prices"], [], NAMES):
        sheet.append(row)
    for record in RECORDS:
        sheet.append(list((record | {"day": datetime.date.fromisoformat(record["day"])}).values()))
    book.save("data")
    assert_is_the_table(chunk := read(None, ReadOptions()))
    assert chunk.place(1) == "data:5"


def test_parquet_and_the_message_without_its_extra(monkeypatch):
    records = [each | {"day": datetime.datetime.fromisoformat(each["day"])} for each in RECORDS]
    parquet.write_table(pa.Table.from_pylist(records), "data")
    assert_is_the_table(read(None))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(oarlock.Error, match=r'pip install "oarlock\[parquet\]"'):
        read(None)


def test_without_a_header_columns_go_by_number_or_by_the_training_file():
    assert read(text(ROWS), ReadOptions()).texts("4") == ["a", "b", "a", "b"]
    assert_is_the_table(read(text(ROWS)))
    assert_is_the_table(chunk := read(text(row[:3] for row in ROWS)))
    assert "it has no header" in chunk.table.warnings.messages()[0]


def test_a_table_of_words_has_a_header_unless_its_first_row_recurs():
    rows = [["p", "x"], ["e", "x"], ["p", "y"], ["e", "y"], ["p", "x"], ["e", "x"]]
    assert len(read(text(rows), ReadOptions())) == 6
    assert read(text([["edible", "cap"], *rows]), ReadOptions()).table.names == ["edible", "cap"]


def test_quotes_in_a_tsv_that_knows_no_quoting_swallow_no_rows():
    chunk = read('label\ttext\nham\t"Oh, hi\nspam\tWin "big" now\nham\tok\n', ReadOptions())
    assert chunk.texts("text") == ['"Oh, hi', 'Win "big" now', "ok"]


def test_other_encodings_are_named_and_do_not_stick_to_later_files():
    options = ReadOptions(usual_encoding="cp1251")
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert read("name,n\nМир,1\n".encode(encoding), options).texts("name") == ["Мир"]  # noqa: RUF001


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text().replace("-0.25", "n.a"), "data:4: column 'price': 'n.a' is not a number"),
        (text().replace("-0.25", "1e99"), "data:4: column 'price': '1e99' is too large"),
        (text().replace("Oslo", "Os,lo"), "data:5: this row has 5 cells, and the table has 4"),
        (text().replace("Oslo", '"Oslo'), "data:5: a quote here is not closed"),
        (text().replace("day", "price"), "columns 2 and 3 are both named 'price'"),
        (text().replace("price", "prize"), "no column 'price'. Did you mean 'prize'?"),
        (text([NAMES, ["a", "", "1,234", "b"]]), "'1,234' may have a decimal comma"),
        (SAVED["json lines"].replace("7.0", "7.0.0"), "data:4: not valid JSON"),
        (gzip.compress(text().encode(), mtime=0)[:-20], "truncated or damaged"),
        (b"PK\3\4 and so on", "truncated or damaged"),
        (b"", "the file is empty"),
    ],
)
def test_faults_are_named_with_their_line(content, message):
    with pytest.raises(oarlock.DataError) as raised:
        read(content).numbers("price")
    assert message in str(raised.value)


def test_a_cell_of_several_lines_does_not_shift_the_line_numbers():
    write_table("data", [NAMES, ["two\nlines", "", "1", "a"], ["b", "", "x", "a"]])
    with pytest.raises(oarlock.DataError, match="data:4: column 'price'"):
        read(None).numbers("price")


def test_the_ts_format():
    chunk = read("# about\n@classLabel true a b\n@data\n1,2,3:4,?,6:a\n7:8:b\n", ReadOptions())
    np.testing.assert_equal(chunk.cells("series")[0], [[1, 4], [2, np.nan], [3, 6]])
    assert chunk.texts("label") == ["a", "b"]


def test_a_text_file_for_each_class_is_cut_only_at_line_ends():
    Path("data").mkdir()
    Path("data/README").write_text("about")
    Path("data/reviews.neg").write_bytes(b"dull\x85 and long\n\nbad \n")
    Path("data/reviews.pos").write_text("good\u2028fun", "utf-8")
    chunk = read(None, ReadOptions())
    assert chunk.texts("text") == ["dull… and long", "bad", "good\u2028fun"]
    assert chunk.texts("label") == ["neg", "neg", "pos"]
