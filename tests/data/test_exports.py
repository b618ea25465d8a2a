"""What pandas, R, Spark, Excel, databases and corpus tools write is read rightly."""

import calendar
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import run

import oarlock
from oarlock.data import column_index
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff import quoting
from oarlock.data.sniff.dates import parse_date
from oarlock.data.sniff.numbers import parse_number
from oarlock.data.sources import open_table
from oarlock.data.table import CHUNK_ROWS, Chunk

NAN = np.nan
LATE = CHUNK_ROWS + 10


def column(content, name, read=Chunk.texts, file="data", **told):
    Path(file).write_text(content, "utf-8")
    with open_table(Path(file), ReadOptions(**told)) as table:
        return [value for chunk in table for value in read(chunk, name)]


def head(content, file="data", **told):
    Path(file).write_text(content, "utf-8")
    with open_table(Path(file), ReadOptions(**told)) as table:
        return table.head


def days(content, name="d", **told):
    seconds = np.array(column(content, name, Chunk.dates, **told))
    return seconds.astype("M8[s]").astype("M8[D]").astype(str).tolist()


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ("01/02/2024", "01/13/2024", "2024-01-02"),
        ("01/02/2024", "13/01/2024", "2024-02-01"),
        ("01.02.2024", "01.13.2024", "2024-01-02"),
    ],
)
@pytest.mark.parametrize("usual", ["", "dmy"])
def test_a_late_date_shows_the_order(early, late, first, usual):
    found = days("d,y\n" + f"{early},1\n" * LATE + f"{late},1\n", usual_date_order=usual)
    assert (set(found[:-1]), found[-1]) == ({first}, "2024-01-13")


def test_another_column_shows_the_order_of_dates():
    assert days("d,e\n01/02/2024,01/13/2024\n") == ["2024-01-02"]


def test_dates_in_both_orders_are_refused():
    with pytest.raises(oarlock.DataError, match=rf"data:{LATE + 3}: .* order dmy.*--date-order"):
        days("d,y\n13/01/2024,1\n" + "2024-01-01,1\n" * LATE + "01/13/2024,1\n")


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("1.250", "2,5", {1250, 2.5}),
        ("1.250", "2.5", {1.25, 2.5}),
        ("1,250", "2,5", {1.25, 2.5}),
        ("1,250", "1,000,000", {1250, 1e6}),
        ("7", "1.250;1\n2,5", {7, 1250, 2.5}),
    ],
)
def test_a_late_number_shows_the_decimal_mark(early, late, values):
    content = "a;y\n" + f"{early};1\n" * LATE + f"{late};1\n"
    assert set(column(content, "a", Chunk.numbers)) == values


def test_numbers_with_both_marks_are_refused():
    with pytest.raises(oarlock.DataError, match=rf"data:{2 * LATE + 3}: .*'2.5' .*--decimal \."):
        column(
            "a;y\n" + "7;1\n" * LATE + "2,5;1\n" + "7;1\n" * LATE + "2.5;1\n", "a", Chunk.numbers
        )


def test_a_stream_never_reads_a_column_in_two_ways(monkeypatch):
    content = "d,y\n" + "01.02.2024,1\n" * LATE + "01.13.2024,1\n"
    stream = io.TextIOWrapper(io.BufferedReader(io.BytesIO(content.encode())))
    monkeypatch.setattr(sys, "stdin", stream)
    with (
        open_table(Path("-"), ReadOptions()) as table,
        pytest.raises(oarlock.DataError, match="order"),
    ):
        [chunk.dates("d") for chunk in table]


THOUSANDS = ["957", "1.007", "1.500", "12.057"]


@pytest.mark.parametrize(
    "content",
    [
        *(f"a{s}y\n" + "".join(f"{n}{s}x\n" for n in THOUSANDS) for s in ",;\t"),
        "".join(json.dumps({"a": n}) + "\n" for n in THOUSANDS),
    ],
)
def test_points_that_may_be_thousands_follow_the_option(content):
    with pytest.raises(oarlock.DataError, match=r"data:[23]: .*'1.007' .*--decimal"):
        column(content, "a", Chunk.numbers)
    assert column(content, "a", Chunk.numbers, decimal=",") == [957, 1007, 1500, 12057]
    assert column(content, "a", Chunk.numbers, decimal=".") == [957, 1.007, 1.5, 12.057]


@pytest.mark.parametrize("content", ["a,y\n1.125,x\n2.250,x\n3.375,y\n", "a;b\n1.125;0.5\n2;1\n"])
def test_three_decimals_need_no_option(content):
    assert column(content, "a", Chunk.numbers)[0] == 1.125


def test_a_typed_number_keeps_its_point_beside_decimal_commas():
    content = '{"a": 1.125}\n{"a": "2,5"}\n{"a": "1.125"}\n'
    assert column(content, "a", Chunk.numbers) == [1.125, 2.5, 1125]


@pytest.mark.parametrize("read", [Chunk.numbers, Chunk.dates])
def test_the_gaps_that_programs_write(read):
    gaps = ["NA", "<NA>", "NaT", "None", "\\N", "NULL", "#DIV/0!", "#VALUE!", "#WERT!", "#NV"]
    content = "a,y\n" + "".join(f"{gap},1\n" for gap in gaps)
    assert np.isnan(column(content, "a", read, header=True)).tolist() == [True] * len(gaps)


def test_a_number_that_is_missing_is_so_in_any_spelling():
    content = "a;y\n-999;1\n-999,0;1\n2,5;1\ninf;1\n"
    found = column(content, "a", Chunk.numbers, missing_values=["-999", "inf"])
    np.testing.assert_equal(found, [NAN, NAN, 2.5, NAN])
    with pytest.raises(oarlock.DataError, match=r"data:5: .*'inf' is infinite"):
        column(content, "a", Chunk.numbers)


@pytest.mark.parametrize(
    ("cell", "unit", "value"),
    [
        ("$1,234.50", "$", 1234.5),
        ("$(1,234.50)", "$", -1234.5),
        ("($1,234.50)", "$", -1234.5),
        ("$  -", "$", 0),
        ("-   €", "€", 0),
        ("$-5", "$", -5),
        ("-1.234,50 €", "€", -1234.5),
        ("R$ 1.234,50", "R$", 1234.5),
        ("CHF 1'234.50", "CHF", 1234.5),
        ("₹12,34,567.50", "₹", 1234567.5),
        ("(12.5%)", "%", -12.5),
        ("1 days 01:00:00.500000", "", 90000.5),
        ("P1DT1H0M0.5S", "", 90000.5),
        ("-1 days +23:59:00", "", -60),
    ],
)
def test_amounts_and_durations(cell, unit, value):
    assert parse_number(cell, "", unit) == value


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-01 01:00:00.000000000+01:00",
        "2024-02-01T00:00:00.000Z",
        "2024-01-31 19:00:00-05",
        "2024-02-01 00:00:00 UTC",
        "2024-02-01 01:00:00 +0100 CET",
        "2024-02-01T01:00+01:00[Europe/Paris]",
        "Thu, 01 Feb 2024 00:00:00 GMT",
        "Thursday, February 1, 2024",
        "2024-01-31 24:00",
    ],
)
def test_times_as_programs_write_them(cell):
    assert parse_date(cell, "", in_utc=True) == calendar.timegm((2024, 2, 1, 0, 0, 0))


def test_a_quarter_is_its_first_day():
    assert days("d,y\n2024Q1,1\n2024-Q4,1\n") == ["2024-01-01", "2024-10-01"]


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("# a b c\n", "{n}.5 {n} 7\n"),
        ('"a" "b" "c"\n', '"r{n}" {n}.5 NA "x y"\n'),
        (",a\n", "{n},{n}.5\n"),
        (",,,,a,b\n", ",,,,{n}.5,x\n"),
        ("a,b\n$,\n", "{n}.5,x\n"),
        ("a\x01b\n", "{n}.5\x01x, y\n"),
    ],
)
def test_the_layouts_of_other_programs(top, row):
    content = top + "".join(row.format(n=n) for n in range(9))
    assert column(content, "a", Chunk.numbers) == [n + 0.5 for n in range(9)]


BELOW = "".join(f"0.{n}1,{n}.5,{'ab'[n % 2]}\n" for n in range(9))


@pytest.mark.parametrize("first", ["0.5,#DIV/0!,a", "0.5,ERR,a", "ERR,oops,a", "x,2,c", "x,x,c"])
def test_a_bad_first_row_does_not_displace_the_header(first):
    chunk = head(f"sales,growth,kind\n{first}\n{BELOW}")
    assert (chunk.table.names, len(chunk)) == (["sales", "growth", "kind"], 10)


@pytest.mark.parametrize("top", ["", ",a\n"])
def test_a_first_row_with_gaps_is_data(top):
    assert column(top + "0,\n1,0.5\n2,0.7\n", "2") == ["", "0.5", "0.7"]


@pytest.mark.parametrize("top", [",a,b\n0,ERR,oops\n", "Report,Spring,\nn,a,b\n0,1,1\n"])
def test_a_header_with_a_gap_is_told_from_a_title(top):
    chunk = head(top + "".join(f"{n},0.{n},{n}.5\n" for n in range(1, 9)))
    assert (chunk.table.names[1:], len(chunk)) == (["a", "b"], 9)


def test_a_bad_cell_in_the_only_column_of_numbers_does_not_displace_the_header():
    chunk = head("name,age\nAda,unknown\n" + "".join(f"n{n}x y,{n}\n" for n in range(9)))
    assert (chunk.table.names, len(chunk)) == (["name", "age"], 10)


@pytest.mark.parametrize(
    ("top", "names", "nameless"),
    [
        (",a,b,c", "1|a|b|c", "1"),
        (",0,1,2", "Unnamed: 0|0|1|2", "Unnamed: 0"),
        (",,b,c", "1|2|b|c", "1|2"),
        (",p,p,q\n,min,max,min", "1|p.min|p.max|q.min", "1"),
        (",p,q,r\n,sum,sum,sum\nid,,,", "id|p.sum|q.sum|r.sum", ""),
        (",p,p,q\n,min,max,sum\nid,,,", "1|min|max|sum", "1"),
    ],
)
def test_the_headers_of_pandas(top, names, nameless):
    content = top + "\n" + "".join(f"{n},0.{n},{n * 7 % 5},{n}.5\n" for n in range(9))
    names = names.split("|")
    for known in ({}, {"column_names": names, "inputs": names[2:3], "targets": names[3:]}):
        chunk = head(content, **known)
        assert (chunk.table.names, len(chunk)) == (names, 9)
        assert "|".join(chunk.table.nameless) == nameless


@pytest.mark.parametrize("top", ["0,1", "0,1,2", "1,2,3"])
def test_a_header_of_numbers_is_known_again_in_a_later_file(top):
    names = top.split(",")
    content = top + "\n" + (",".join(["0.5", "0.25", "7"][: len(names)]) + "\n") * 4
    for known in ({}, {"column_names": names, "inputs": names[:-1], "numeric": names[:-1]}):
        assert column(content, names[0], **known) == ["0.5"] * 4


def test_finding_every_column_of_a_wide_table_takes_linear_work(monkeypatch):
    names = [f"gene_{n}" for n in range(500)]
    table = head(",".join(names).upper() + "\n" + "1," * 499 + "1\n", column_names=names).table
    keyed = []
    monkeypatch.setattr(column_index, "column_key", lambda name: keyed.append(name) or name.lower())
    assert list(map(table.position, names)) == list(range(500))
    assert len(keyed) <= 3 * len(names)


def test_init_names_a_bad_step_in_the_first_series():
    rows = "".join(f"1 2 3 4 {n or 'ERR'},{'ab'[n % 2]}\n" for n in range(20))
    Path("t.csv").write_text("s,y\n" + rows)
    status, _, err = run("init", "t.csv", "-o", "t.yaml")
    assert status == 2 and "t.csv:2: column 's'" in err and "the step 'ERR'" in err


def test_names_that_differ_never_stand_for_each_other():
    known = {"column_names": ["x", "X", "a_b", "ab", "y"], "inputs": ["x", "X", "a_b", "ab"]}
    table = head("X,AB,Y\n1,2,3\n", **known).table
    assert [table.find(name) for name in known["column_names"]] == [None, 0, None, None, 2]


@pytest.mark.parametrize("before", [5, 400])
@pytest.mark.parametrize("between", [0, 30])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_stray_quotes_swallow_no_rows(separator, between, before):
    items = ["nut"] * before + ['"big pipe', *["bolt"] * between, 'pipe 3"', "nut"]
    rows = [["item", "x", "y"], *([item, str(n), "ab"[n % 2]] for n, item in enumerate(items))]
    content = "".join(separator.join(row) + "\n" for row in rows)
    assert column(content, "item", quotes=False) == items
    if separator == "\t":
        assert column(content, "item") == items
    else:
        with pytest.raises(oarlock.DataError, match=f"data:{before + 2}: .*--no-quotes"):
            column(content, "item")


def test_stray_quotes_in_one_column_or_between_spaces():
    with pytest.raises(oarlock.DataError, match=r"data:8: .*--no-quotes"):
        head("item\n" + "nut\nbolt\n" * 3 + '"big\nnut\nnut\nbolt\n3"\n')
    with pytest.raises(oarlock.DataError, match=r"data:5: .*--no-quotes"):
        head("item x\n" + "nut 1\n" * 3 + '"big 2\nnut 3\n3" 4\n', separator="space")
    (note,) = head('text\none\n"two\nthree"\nfour\n').table.warnings.messages()
    assert "data:3: a quote here and one on line 4" in note


@pytest.mark.parametrize(("separator", "quotes"), [(",", False), ("\t", None)])
def test_an_open_quote_does_not_hide_the_separator(separator, quotes):
    content = '"so,1\nb,2\nc,3\nd,4\n'.replace(",", separator)
    assert column(content, "1", quotes=quotes) == ['"so', "b", "c", "d"]


@pytest.mark.parametrize("text", ["Hi, you\nbye", "a, b\nc, d\ne, f\ng, h\ni", "one\n\ntwo"])
@pytest.mark.parametrize("row", ['"{text}",{y}\n', '{y},"{text}"\n'])
def test_a_cell_may_have_several_lines(row, text):
    content = row.format(text="t", y="y") + "".join(row.format(text=text, y=y) for y in "ababab")
    assert column(content, "t") == [text] * 6


@pytest.mark.parametrize("before", [0, 400])
@pytest.mark.parametrize("text", ['say "hi", then go', '5"', 'a\\b "c"'])
def test_spark_s_backslashes(text, before):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    content = "t,n\n" + '"a, b",1\n' * before + f'"{escaped}",\\N\nc,\\N\n'
    assert column(content, "t")[before:] == [text, "c"]
    assert column(content, "n")[before:] == ["\\N"] * 2


def test_a_backslash_before_a_quote_is_otherwise_a_character():
    assert column('t,n\n"C:\\dir\\",1\n"a\\""b",2\n', "t") == ["C:\\dir\\", 'a\\"b']


def test_a_cell_past_the_limit_is_called_too_long():
    with pytest.raises(oarlock.DataError, match=r"data:3: a cell here is longer .* Shorten it\.$"):
        column(f"a,y\n1,a\n{'x' * (quoting.LONGEST_CELL + 1)},a\n", "a", separator=",")


def test_a_list_file_may_have_spaces_in_its_paths():
    Path("day one").mkdir()
    Path("day one/shot 1.png").touch()
    paths = ["plain/0.png", "day one/shot 1.png", "day one/a, b.png"]
    assert column("".join(f"{path} {n}\n" for n, path in enumerate(paths)), "1") == paths
    assert column("plain/0.png 0\n" * 400 + f"{paths[1]} 1\n", "1")[-1] == paths[1]
    assert column("cat 1.png\ndog 2.png\ncat 3.png\ncat 4.png\n", "1")[-1] == "cat"


def test_json_keys_that_differ_are_different_columns():
    chunk = head('{"x": 1, "X": 2, "a_b": 3, "ab": 4}\n' * 2)
    assert [chunk.texts(name)[0] for name in ("x", "X", "a_b", "ab")] == ["1", "2", "3", "4"]


def test_a_later_file_may_spell_a_key_in_several_ways():
    known = {"column_names": ["a_b", "y"], "inputs": ["a_b"]}
    assert column('{"a_b": 1}\n{"A B": 2}\n{"a_b": 3, "AB": 4}\n', "a_b", **known) == [
        "1",
        "2",
        "3",
    ]


@pytest.mark.parametrize("known", [{}, {"inputs": ["a"], "targets": ["b"]}])
def test_a_key_that_comes_late_is_a_column(known):
    assert column('{"a": 1}\n' * LATE + '{"a": 1, "b": 2}\n', "b", **known) == [""] * LATE + ["2"]


ORIENTS = {
    "columns": {"x": {"0": 1.5, "7": None}, "y": {"0": "a", "7": "b"}},
    "index": {"0": {"x": 1.5, "y": "a"}, "7": {"x": None, "y": "b"}},
    "split": {"columns": ["x", "y"], "index": [0, 7], "data": [[1.5, "a"], [None, "b"]]},
    "table": {"schema": {"fields": []}, "data": [{"x": 1.5, "y": "a"}, {"x": None, "y": "b"}]},
    "list": {"x": [1.5, None], "y": ["a", "b"]},
    "values": [[1.5, "a"], [None, "b"]],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ORIENTS)
def test_the_orients_of_pandas(orient, indent):
    for known in ({}, {"column_names": ["x", "y"], "inputs": ["x"], "targets": ["y"]}):
        chunk = head(json.dumps(ORIENTS[orient], indent=indent), "a.json", **known)
        assert (chunk.texts("1"), chunk.texts("2")) == (["1.5", ""], ["a", "b"])


def test_one_record_of_lists_is_one_row():
    known = {"column_names": ["words", "tags"], "inputs": ["words"], "lists": ["words"]}
    assert column('{"words": ["a", "b"], "tags": ["O", "O"]}\n', "words", **known) == ["a b"]


def test_conll_u_has_only_its_words():
    rows = [("1-2", "du", "_"), ("1", "de", "ADP"), ("2", "le", "DET"), ("2.1", "x", "_")]
    rows += [("3", "10 000", "NUM"), ("4", "#", "SYM"), ("5", "_", "SYM")]
    lines = "".join(f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in rows)
    chunk = head(f"# newdoc\n# a remark that has just as many words too\n{lines}\n" * 3)
    assert chunk.lists("2") == [["de", "le", "10 000", "#", "_"]] * 3
    assert chunk.lists("4") == [["ADP", "DET", "NUM", "SYM", "SYM"]] * 3


def test_a_ts_file_follows_the_options():
    content = "@classLabel true a\n@data\n1,?,-999,ERR,NaN:a\n"
    (steps,) = column(content, "series", Chunk.series, missing_values=["-999", "ERR"])
    np.testing.assert_equal(steps[:, 0], [1, NAN, NAN, NAN, NAN])
    with pytest.raises(oarlock.DataError, match=r"data:3: .*'ERR'"):
        head(content)
    with pytest.raises(oarlock.DataError, match="--decimal"):
        head(content, decimal=",")


def test_a_last_row_that_is_like_the_others_is_no_row_of_totals():
    assert len(head("word,kind,n\ncat,noun,1\nrun,verb,2\nsum,noun,3\n").without_totals()) == 3
    assert len(head("word,kind,n\ncat,noun,1\nrun,verb,2\nSum,,3\n").without_totals()) == 2
