"""Lists and series within a cell."""

import numpy as np
import pytest

from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.table import Table
from oarlock.errors import DataError

NAN = np.nan


def chunk_of(*cells, **told):
    parts = [([cells], range(2, len(cells) + 2))]
    return Table("t.csv", ["a"], parts, ReadOptions(**told), parser_type=SniffingParser).head


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        (["Crime", "Road Trip"], ["Crime", "Road Trip"]),
        ("['Crime', 'Road Trip']", ["Crime", "Road Trip"]),
        ("['a' 'b c'\n 'd']", ["a", "b c", "d"]),
        ('["a","caf\\u00e9","\\ud83d\\ude00"]', ["a", "café", "\U0001f600"]),
        ("""["it's", ',', ']', '\\'"', '...']""", ["it's", ",", "]", "'\"", "..."]),
        ("{'a', 'b'}", ["a", "b"]),
        ("('a',)", ["a"]),
        ('{a,"b c",NULL}', ["a", "b c", ""]),
        ("[Crime, Road Trip]", ["Crime", "Road Trip"]),
        ('c("a", "b")', ["a", "b"]),
        ("[np.str_('a'), np.str_('b')]", ["a", "b"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[ 3 10  0]", ["3", "10", "0"]),
        ("[]", []),
        ("set()", []),
        ("", []),
        ("a  b", ["a", "b"]),
        ("[CLS] a [SEP]", ["[CLS]", "a", "[SEP]"]),
        ("( he said )", ["(", "he", "said", ")"]),
        ("( 1 )", ["(", "1", ")"]),
        ("[ note ]", ["[", "note", "]"]),
        ('[ "a", "b" ]', ["a", "b"]),
        ("[ a , b ]", ["[", "a", ",", "b", "]"]),
    ],
)
def test_a_list_is_read_however_it_is_written(cell, items):
    assert chunk_of(cell).lists("a") == [items]


def test_a_separator_cuts_only_what_is_no_list():
    assert chunk_of("a b; c", "['a;b']").lists("a", ";") == [["a b", "c"], ["a;b"]]


@pytest.mark.parametrize(
    ("cell", "told", "steps"),
    [
        ("1 2.5 -3e2", {}, [1, 2.5, -300]),
        ("1,2,3", {}, [1, 2, 3]),
        ("1,,3", {}, [1, NAN, 3]),
        ("[1.  nan\n 3. ]", {}, [1, NAN, 3]),
        ("[1, None, NA]", {}, [1, NAN, NAN]),
        ("{1,NULL,3}", {}, [1, NAN, 3]),
        ("[np.float64(0.5), np.float64(2.0)]", {}, [0.5, 2]),
        ("tensor([1., 2.], dtype=torch.float16)", {}, [1, 2]),
        ("1,5 2,25 3", {}, [1.5, 2.25, 3]),
        ("1,5;2,25;3", {}, [1.5, 2.25, 3]),
        ("1.500 2,250", {"decimal": ","}, [1500, 2.25]),
        ("1,500 2,250", {"decimal": "."}, [1500, 2250]),
        ("1,500 2,250", {"usual_decimal": ","}, [1.5, 2.25]),
        ("[1.5, 2.25]", {"decimal": ","}, [1.5, 2.25]),
        ("1 -999.0 ERR", {"missing_values": ["-999", "err"]}, [1, NAN, NAN]),
        ([1, -999, None], {"missing_values": ["-999"]}, [1, NAN, NAN]),
        (["1,5", "2"], {"decimal": ","}, [1.5, 2]),
        ("", {}, []),
    ],
)
def test_a_series_follows_the_options(cell, told, steps):
    np.testing.assert_array_equal(chunk_of(cell, **told).series("a")[0], np.c_[steps])


@pytest.mark.parametrize(
    "cell",
    [
        "[[1, 2], [3, 4], [5, 6]]",
        "[[1 2]\n [3 4]\n [5 6]]",
        "[(1,2),(3,4),(5,6)]",
        "{{1,2},{3,4},{5,6}}",
        "[array([1, 2]), array([3, 4], dtype=int8), array([5, 6])]",
    ],
)
def test_a_list_of_lists_has_channels(cell):
    assert chunk_of(cell).series("a")[0].tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("1 2 ERR", "the step 'ERR'"),
        ("[1. 2. ... 8. 9.]", "NumPy wrote ..."),
        ("[[1, 2], [3]]", "as many steps in each channel"),
        ("1 inf", "is infinite"),
        ("1,500 2,250", "--decimal"),
    ],
)
def test_a_bad_series_is_named_by_its_line(cell, problem):
    with pytest.raises(DataError, match=f"t.csv:3: column 'a': .*{problem}"):
        chunk_of("1 2", cell).series("a")


def test_a_list_that_numpy_cut_short_is_refused():
    with pytest.raises(DataError, match=r"t.csv:2: .* cut short"):
        chunk_of("['a' 'b' ... 'y' 'z']").lists("a")
