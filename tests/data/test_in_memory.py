"""Tables of columns in memory: typed values are taken as they are."""

import ast
import datetime
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.data import cache
from oarlock.data.read_options import ReadOptions
from oarlock.data.reading import place_of, read_labelled
from oarlock.data.sources import open_table
from oarlock.data.table import CHUNK_ROWS, Table
from oarlock.errors import DataError
from oarlock.model.preprocessing import open_pipeline
from oarlock.proto import commented_yaml
from oarlock.proto.config import open_config
from oarlock.scaffold import propose
from oarlock.scaffold.options import InitOptions
from oarlock.tests.support.helpers import parse, write_table

NAN = float("nan")


def head(values):
    return Table.from_columns({"a": values}).head


def flowers(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "size": rng.normal(size=rows).round(4),
        "soil": rng.choice(["clay", "sand", "peat"], rows).tolist(),
        "kind": rng.choice(["iris", "rose"], rows).tolist(),
    }


def read(source):
    proposal = propose(source, InitOptions(targets=["kind"]))
    pipeline = open_pipeline(open_config(proposal.config))
    pipeline.fit(source)
    return pipeline, *read_labelled(pipeline, source, is_training_file=True)


def test_only_the_readers_of_files_import_the_guessing():
    root = Path(oarlock.__file__).parent
    importers = set()
    packages = [file.parent for file in root.glob("*/__init__.py")]
    for file in [*root.glob("*.py"), *(file for each in packages for file in each.rglob("*.py"))]:
        parts = file.relative_to(root).parts
        if "sniff" not in file.read_text("utf-8"):
            continue
        nodes = ast.walk(ast.parse(file.read_text("utf-8")))
        imports = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
        if any("sniff" in ast.unparse(node) for node in imports):
            importers.add(parts[:2] if parts[1] in ("sources", "sniff") else parts)
    assert importers == {("data", "sources"), ("data", "sniff"), ("data", "forecast", "times.py")}


def test_it_can_be_read_again_and_in_chunks():
    table = Table.from_columns({"n": np.arange(CHUNK_ROWS + 2)})
    for _ in range(2):
        assert [len(chunk) for chunk in table] == [CHUNK_ROWS, 2]
        with open_table(table, ReadOptions()) as opened:
            assert list(opened)[1].numbers("n").tolist() == [CHUNK_ROWS, CHUNK_ROWS + 1]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None, NAN], [1, 2.5, NAN, NAN]),
        ([True, False], [1, 0]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, NAN]),
        (["957", "1.007", "1.125", "2.500"], [957, 1.007, 1.125, 2.5]),
        ([datetime.timedelta(minutes=1), None], [60, NAN]),
    ],
)
def test_numbers(values, expected):
    np.testing.assert_array_equal(head(values).numbers("a"), expected)


@pytest.mark.parametrize("text", ["1,5", "5 kg", "NA", "-", "(5)", "1_0"])
def test_a_text_is_not_guessed_to_be_a_number(text):
    with pytest.raises(DataError, match=r"the data, row 2: column 'a': .* is not a number"):
        head(["1", text]).numbers("a")


def test_nothing_else_is_guessed():
    assert head(["NA", "null", None, ""]).blanks("a").tolist() == [False, False, True, True]
    assert head(["['x', 'y']", ("x", "y z")]).lists("a") == [["['x',", "'y']"], ["x", "y z"]]
    totals = Table.from_columns({"item": ["a", "b", "Total"], "n": [1, 2, 3]})
    assert len(totals.head.without_totals()) == 3
    with pytest.raises(DataError, match="row 1: column 'a': '31/01/2024' is not a date"):
        head(["31/01/2024"]).dates("a")
    with pytest.raises(DataError, match="row 1: column 'a': '1 2 3' is not a list of numbers"):
        head(["1 2 3"]).series("a")


def test_missing_values_that_the_user_lists_count():
    table = Table.from_columns({"a": [1, -999]})
    with open_table(table, ReadOptions(missing_values=["-999"])) as opened:
        np.testing.assert_array_equal(opened.head.numbers("a"), [1, NAN])


def test_dates_and_series():
    zone = datetime.timezone(datetime.timedelta(hours=-2))
    dates = head([datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 1, 1, tzinfo=zone), None])
    np.testing.assert_array_equal(dates.dates("a"), [86400, 3600, NAN])
    np.testing.assert_array_equal(dates.dates("a", in_utc=True), [86400, 3 * 3600, NAN])
    stamps = np.array(["1970-01-01T00:01", "NaT"], "M8[ns]")
    np.testing.assert_array_equal(head(stamps).dates("a"), [60, NAN])
    first, second = head([[1, None], None]).series("a")
    np.testing.assert_array_equal(first, [[1], [NAN]])
    assert not len(second)
    assert head(np.ones((2, 5, 3))).series("a")[1].shape == (5, 3)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "it has no columns"),
        ({"a": "text"}, "column 'a' is one value"),
        ({"a": [1, 2], "b": [1]}, "column 'b' has 1 rows, and 'a' has 2"),
    ],
)
def test_columns_that_make_no_table(columns, message):
    with pytest.raises(DataError, match=message):
        Table.from_columns(columns)


def test_it_is_fitted_and_split_as_the_same_file_is(tmp_path):
    columns = flowers()
    path = write_table(tmp_path / "t.csv", [list(columns), *zip(*columns.values(), strict=True)])
    table = Table.from_columns(columns)
    pipeline, dataset, parts = read(table)
    _, expected, expected_parts = read(path)
    assert dataset.fingerprint() == expected.fingerprint()
    assert parts.any()
    np.testing.assert_array_equal(parts, expected_parts)
    assert place_of(pipeline, table, ReadOptions(), 4) == "the data, row 5"


def test_nothing_is_cached_or_taken_for_another_tables(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 1000)
    monkeypatch.setattr(cache, "cache_root", lambda: tmp_path)
    first, second = (read(Table.from_columns(flowers(seed=seed)))[1] for seed in (0, 1))
    assert first.fingerprint() != second.fingerprint()
    assert not list(tmp_path.rglob("*.bin"))


def test_a_config_is_proposed_for_it():
    columns = flowers() | {"weight": ["1,5 kg", "2,5 kg", "NA"] * 40, "same": [1] * 120}
    proposal = propose(Table.from_columns(columns), InitOptions(targets=["kind"]))
    data = proposal.config.data
    types = {name: entry.type for entry in data.columns for name in entry.column}
    assert types == {"size": "number", "soil": "category", "weight": "category", "kind": "category"}
    assert not data.HasField("train")
    text = commented_yaml.dump(proposal.config, proposal.comments)
    assert parse(text) == proposal.config
    assert "    # Left out: same (always the same)\noptimizer:" in text
