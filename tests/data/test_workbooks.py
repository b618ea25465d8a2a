"""Excel's sheets, formulas and types."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table

DATA = [["x", "y"], *([n / 8, "ab"[n % 2]] for n in range(30))]
LOOKUP = [["code", "name", "rate"], *([n, f"n{n}", 0.5] for n in range(60))]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def read(book, stored=None, **options):
    """`stored` replaces the empty value that openpyxl writes after a formula."""
    book.save("data")
    if stored:
        with zipfile.ZipFile("data") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile("data", "w") as archive:
            for name, content in members.items():
                archive.writestr(
                    name, content.replace(b"<v />", stored).replace(b"<v></v>", stored)
                )
    with open_table(Path("data"), ReadOptions(**options)) as table:
        (chunk,) = table
        return chunk


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(state):
    book = workbook(data=DATA, lookup=LOOKUP)
    book["lookup"].sheet_state = state
    assert len(read(book)) == 30
    assert len(read(book, sheet="lookup")) == 60


def test_among_several_tables_the_names_of_columns_choose_and_size_does_not():
    book = workbook(data=DATA, lookup=LOOKUP)
    assert len(read(book, targets=["y"])) == 30
    with pytest.raises(oarlock.DataError, match=r"sheets 'data', 'lookup'\. Name one with --sheet"):
        read(book)
    book = workbook(train=DATA, new=[row[:1] for row in DATA[:5]])
    model = {"column_names": ["x", "y"], "inputs": ["x"], "targets": ["y"]}
    with pytest.raises(oarlock.DataError, match="sheets 'train', 'new'"):
        read(book, is_unlabelled=True, **model)
    assert len(read(workbook(a=DATA[:25], b=DATA), is_training_file=True, **model)) == 30


def with_formulas():
    return workbook(data=[["x", "twice", "y"], *([n, f"=2*A{n}", n % 2] for n in range(2, 9))])


@pytest.mark.parametrize("stored", [None, b"<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_that_was_never_calculated_is_refused_where_it_is_needed(stored):
    with pytest.raises(oarlock.DataError, match=r"data:2: column 'twice': the formula '=2\*A2'"):
        read(with_formulas(), stored)
    model = {"column_names": ["x", "twice", "y"], "inputs": ["x"], "targets": ["y"]}
    assert len(read(with_formulas(), stored, **model)) == 7


def test_stored_values_and_a_sum_below_the_table_are_fine():
    assert read(with_formulas(), b"<v>7</v>").texts("twice") == ["7"] * 7
    assert len(read(workbook(data=[*DATA, ["=SUM(A2:A31)"]]))) == 30


def test_types_of_cells():
    day = datetime.datetime(2024, 2, 1, 6)
    first = [1.234, 1.234, day, datetime.time(6), datetime.timedelta(hours=30), True, 501]
    second = ["#DIV/0!", "2,5", day, datetime.time(0), datetime.timedelta(0), False, 10001]
    names = ["x", "mixed", "day", "time", "span", "flag", "zip"]
    book = workbook(data=[names, first, second])
    book.epoch = CALENDAR_MAC_1904
    book["data"]["G2"].number_format = "00000"
    for decimal in ("", ","):
        chunk = read(book, decimal=decimal, header=True)
        np.testing.assert_equal(chunk.numbers("x"), [1.234, np.nan])
        assert chunk.numbers("mixed").tolist() == [1.234, 2.5]
    assert chunk.dates("day")[0] == np.datetime64(day, "s").astype(int)
    assert chunk.dates("time").tolist() == [6 * 3600, 0]
    assert chunk.numbers("span").tolist() == [30 * 3600, 0]
    assert read(book, inputs=["span"]).texts("span")[1] == "0:00:00"
    assert chunk.texts("flag") == ["true", "false"]
    assert chunk.texts("zip") == ["00501", "10001"]
    assert read(book, header=True, categories={"zip": ["501"]}).texts("zip") == ["501", "10001"]


def test_a_cell_that_is_merged_downwards_fills_its_rows():
    book = workbook(data=[["Prices"], ["shop", "x"], ["a", 1], [None, 2], [None, 3], ["b", 4]])
    book["data"].merge_cells("A1:B1")
    book["data"].merge_cells("A3:A4")
    assert read(book).texts("shop") == ["a", "a", "", "b"]


@pytest.mark.parametrize("line", [3, 350])
def test_a_remark_beside_the_table_is_no_column(line):
    book = workbook(data=DATA + DATA[1:] * 12)
    book["data"][f"E{line}"] = "check this"
    chunk = read(book)
    assert (chunk.table.names, len(chunk)) == (["x", "y"], 390)
    assert f"data:{line}: 'check this'" in chunk.table.warnings.messages()[0]


def test_a_table_away_from_the_corner_with_a_footnote():
    rows = [["x", "kind", "n", "y"], *([n / 8, "abc"[n % 3], n // 10, n % 2] for n in range(30))]
    placed = [[], *([None, None, *row] for row in rows), [], [None, None, "Source: the office"]]
    chunk = read(workbook(data=placed))
    assert (chunk.table.names[2:], len(chunk)) == (rows[0], 30)
