"""Doubtful first rows, pandas' periods in each format, and rarer spellings of times."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import write_table

from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.dates import looks_like_date, parse_date
from oarlock.data.sources import open_table

WORDS = ["ant", "cherry", "damson", "orange", "quince", "tomato"]


def read(name, **options):
    with open_table(Path(name), ReadOptions(**options)) as table:
        return table.head


@pytest.mark.parametrize("words", [WORDS, WORDS[1:]])
@pytest.mark.parametrize("top", [[], [["word", "how it is spelled"]]])
def test_a_table_of_words_keeps_its_first_row(top, words):
    write_table("a.tsv", [*top, *([word, " ".join(word)] for word in words)], delimiter="\t")
    assert list(read("a.tsv").columns[0]) == words


def test_a_question_may_name_a_column_beside_classes():
    header = ["What did you think of the fruit?", "Would you buy it again or not?"]
    write_table("a.csv", [header, *zip(WORDS, ["yes", "no"] * 3, strict=True)])
    assert read("a.csv").table.names == header


@pytest.mark.parametrize("bad", ["about 1234.5", "inf"])
def test_a_sheet_keeps_its_header_above_a_bad_cell(bad):
    book = openpyxl.Workbook()
    header = ["city", "day", "price", "n", "kind"]
    book.active.append(header)
    for n in range(20):
        day = datetime.date(2024, 1, 1 + n)
        book.active.append([WORDS[n % 3], day, n + 0.5 if n else bad, n % 5, "ab"[n % 2]])
    book.save("a.xlsx")
    chunk = read("a.xlsx")
    assert (chunk.table.names, len(chunk)) == (header, 20)


def periods(frequency):
    return pd.period_range("1969-11-30 22:00", periods=5, freq=frequency).insert(2, pd.NaT)


def starts(frequency):
    return (periods(frequency).start_time - pd.Timestamp(0)).total_seconds()


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "D", "h", "min", "s"])
def test_a_period_in_parquet_is_its_start(frequency):
    pd.DataFrame({"when": periods(frequency)}, periods(frequency)).to_parquet("a.parquet")
    for name in ("when", "index"):
        np.testing.assert_array_equal(read("a.parquet").dates(name), starts(frequency))


def test_a_period_stays_a_number_for_a_model_that_learned_it_so():
    pd.DataFrame({"when": pd.period_range("1971-01", periods=2, freq="M")}).to_parquet("a.parquet")
    assert read("a.parquet", numeric=["when"]).numbers("when").tolist() == [12, 13]


def test_a_week_in_a_text_table_is_its_first_day():
    pd.DataFrame({"when": periods("W"), "y": 1}).to_csv("a.csv", index=False)
    np.testing.assert_array_equal(read("a.csv").dates("when"), starts("W"))


@pytest.mark.parametrize(
    ("cell", "utc"),
    [
        ("2024:01:31 09:30:05", "2024-01-31 09:30:05"),
        ("20240131T093005Z", "2024-01-31 09:30:05"),
        ("Wed Jan  3 09:30:05 2024", "2024-01-03 09:30:05"),
        ("Wed Jan 31 09:30:05 +0200 2024", "2024-01-31 07:30:05"),
        ("Wed Jan 31 09:30:05 UTC 2024", "2024-01-31 09:30:05"),
        ("2020-W01", "2019-12-30"),
    ],
)
def test_times_as_cameras_and_logs_spell_them(cell, utc):
    assert looks_like_date(cell)
    assert parse_date(cell, "", in_utc=True) == pd.Timestamp(utc).timestamp()
