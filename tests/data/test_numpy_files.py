"""NumPy's types and layouts, read as a table."""

from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table


def read(name, **options):
    with open_table(Path(name), ReadOptions(**options)) as table:
        return table.head


def test_types_of_arrays():
    np.savez(
        "a.npz",
        flag=[True, False],
        name=["Zoë".encode(), b"Al"],
        moment=np.array(["2024-02-01T06", "NaT"], "M8[ns]"),
        year=np.array(["2024", "2025"], "M8[Y]"),
        span=np.array([1500, "NaT"], "m8[ms]"),
        record=np.array([(1, (2, 3)), (4, (5, 6))], [("a", ">i8"), ("b", "f4", 2)]),
    )
    chunk = read("a.npz", decimal=",")
    assert chunk.texts("flag") == ["True", "False"]
    assert read("a.npz", numeric=["flag"]).numbers("flag").tolist() == [1, 0]
    assert chunk.texts("name") == ["Zoë", "Al"]
    np.testing.assert_equal(chunk.dates("moment"), [19754.25 * 86400, np.nan])
    assert chunk.dates("year")[0] == 19723 * 86400
    np.testing.assert_equal(chunk.numbers("span"), [1.5, np.nan])
    assert (chunk.texts("record.a"), chunk.texts("record.b[2]")) == (["1", "4"], ["3", "6"])


def test_a_big_endian_matrix_in_fortran_order():
    np.save("a.npy", np.asfortranarray([[1.125, 2], [np.nan, 4]], ">f4"))
    chunk = read("a.npy", decimal=",")
    np.testing.assert_equal(chunk.numbers("1"), [1.125, np.nan])
    assert chunk.texts("2") == ["2", "4"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [1j, 2]}, "complex numbers"),
        ({"x": np.zeros((5, 2)), "x.lengths": [2, 2]}, "add up to the rows of 'x'"),
    ],
)
def test_arrays_that_would_be_misread_are_refused(arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(oarlock.DataError, match=message):
        read("a.npz")
