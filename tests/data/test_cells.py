import calendar

import pytest

from oarlock.data.sentences import words
from oarlock.data.sniff.dates import parse_date, shown_order
from oarlock.data.sniff.numbers import AmbiguousError, parse_number, shown_decimal
from oarlock.data.spelling import column_key, value_key


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1.234", "", 1.234),
        ("1.234", ",", 1234),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("0,125", "", 0.125),
        ("1,234.5", "", 1234.5),
        ("1.234.567", "", 1234567),
        ("1\xa0234,5", ",", 1234.5),
        ("1,5E-3", ",", 0.0015),
        ("2e3", ",", 2000),
        ("\u22127", "", -7),
        ("(12.5)", "", -12.5),
        ("12.5-", "", -12.5),
        ("-$3", "", -3),
        ("\uff11\uff12", "", 12),
    ],
)
def test_numbers(cell, decimal, value):
    assert parse_number(cell, decimal, "$") == value


@pytest.mark.parametrize(
    ("cell", "decimal"),
    [
        ("12.5", ","),
        ("12,5", "."),
        ("1_000", ""),
        ("1 2", ""),
        ("5 kg", ""),
        (".", ""),
        ("1-2", ""),
    ],
)
def test_what_is_not_a_number(cell, decimal):
    with pytest.raises(ValueError):
        parse_number(cell, decimal, "")


def test_what_could_be_either_is_left_to_the_column_or_the_user():
    assert shown_decimal(["1,234", "1.234", "0.125", "12,5", "1.234.567"]) == ","
    assert shown_decimal(["1,234", "1.234", "7"]) == ""
    assert shown_order(["1/2/2024", "13/2/2024", "2/14/2024", "2/13/24"]) == "mdy"
    assert shown_order(["1/2/2024", "99/99/9999"]) == ""
    with pytest.raises(AmbiguousError, match="--decimal"):
        parse_number("1,234", "", "")
    with pytest.raises(AmbiguousError, match="--date-order"):
        parse_date("01/02/2024", "")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 15:04",
        "2024/1/31T15:04:00+05:30",
        "31.01.2024 15:04",
        "1/31/24 3:04 PM",
        "31 Jan 2024, 15:04",
        "January 31, 2024 15:04:00Z",
    ],
)
def test_dates(cell):
    assert parse_date(cell, "") == calendar.timegm((2024, 1, 31, 15, 4, 0))


def test_spellings_of_one_name():
    assert column_key("Bill Length_mm ") == column_key("bill-length mm")
    assert len(set(map(value_key, ["Zürich", " zu\u0308rich", "ZÜRICH"]))) == 1
    assert list(map(value_key, ["12.0", "+1", "-1", "007", "1.5"])) == [
        "12",
        "1",
        "-1",
        "007",
        "1.5",
    ]


def test_words_in_scripts_with_and_without_spaces():
    assert words("it's fine, 2x") == ["it's", "fine", ",", "2x"]
    assert words("很好ok नमस्ते") == ["很", "好", "ok", "नमस्ते"]
