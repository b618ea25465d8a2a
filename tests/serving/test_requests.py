"""What a request may hold, and whose fault a bad one is."""

import base64
import io
import json
from pathlib import Path

import pytest
from helpers import predicted, write_table
from PIL import Image
from served import ROW, Offered, stored

from oarlock.errors import RunError
from oarlock.serving.limits import Limits


@pytest.fixture(scope="module")
def table():
    return Offered(stored("table"), Limits(rows=20, cell=100))


@pytest.fixture(scope="module")
def images():
    return Offered(stored("images"), Limits(megapixels=1))


def file_of(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def image_row(content):
    return {"image": base64.b64encode(content).decode()}


def assert_same(found, expected):
    assert len(found) == len(expected)
    for own, other in zip(found, expected, strict=True):
        assert own == pytest.approx(other, abs=1e-5)


def test_the_answers_are_the_command_s(table):
    rows = [ROW, {"price": None, "shop": "never seen", "day": None, "note": ""}]
    file = write_table("new.csv", [ROW.keys(), *(row.values() for row in rows)])
    printed = predicted(stored("table"), file)
    expected = [{k: v if k == "prediction" else float(v) for k, v in r.items()} for r in printed]
    assert_same(table.predict(*rows), expected)
    assert table.predict(ROW | {"price": "3.5", "id": [{}], "y": 7}) == table.predict(ROW)
    assert table.predict() == []


@pytest.mark.parametrize(
    ("column", "written", "status"),
    [
        *(("price", each, 422) for each in ('"cheap"', "NaN", "-Infinity", "1e999", "1e39", "[1]")),
        ("price", "1e30", 422),  # only the encoder knows that this is too far
        pytest.param("price", "9" * 5000, 422, id="digits"),
        ("shop", '{"a": 1}', 422),
        ("day", '"2024-13-45"', 422),
        ("day", "17", 422),
        ("note", '"\\ud800"', 422),
        pytest.param("note", json.dumps("a" * 101), 413, id="long"),
    ],
)
def test_a_bad_cell_is_named_by_its_row_and_column(table, column, written, status):
    body = json.dumps({"rows": [ROW, ROW | {column: "?"}]}).replace('"?"', written)
    refusal = table.ask("/predict", body.encode())
    assert (refusal.status, refusal.row, refusal.column) == (status, 2, column)
    assert str(refusal).startswith(f"row 2: column '{column}': ")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "JSON"),
        (b'{"rows": ["\xff"]}', 400, "UTF-8"),
        pytest.param(b'{"rows":' + b"[" * 100_000, 400, "nested", id="deep"),
        (b'{"rows": [{"a": "\\\\", "b":' + b"[" * 14 + b"]" * 14 + b"}]}", 400, "nested"),
        (b"[]", 422, "object"),
        ({}, 422, '"rows"'),
        ({"row": []}, 422, "not 'row'"),
        ({"rows": "/etc/passwd"}, 422, "a list"),
        ({"rows": [ROW, 3]}, 422, "row 2: it is no object"),
        ({"rows": [{"Price": 1}]}, 422, "column 'price': the row lacks it, and has 'Price'"),
        ({"rows": [ROW] * 21}, 413, "--max-rows"),
    ],
)
def test_a_bad_body_is_refused(table, body, status, words):
    refusal = table.ask("/predict", body)
    assert refusal.status == status
    assert words in str(refusal)


def test_brackets_in_a_text_are_no_nesting(table):
    assert len(table.predict(ROW | {"note": '\\"' + "[{" * 30})) == 1


def test_a_row_that_fails_in_a_batch_fails_only_its_own_request(table):
    far = ROW | {"price": 1e30}
    good = [ROW | {"price": 9, "shop": 1}, ROW | {"shop": True}]
    lists = [good, [ROW, far], [], [far], good[1:]]
    first, second, empty, fourth, last = table.together("/predict", *({"rows": r} for r in lists))
    assert [(each.row, each.column) for each in (second, fourth)] == [(2, "price"), (1, "price")]
    assert empty == []
    assert_same(first + last, [table.predict(row)[0] for row in (*good, good[1])])


@pytest.mark.parametrize(("error", "status"), [(OSError("/home/me"), 500), (RunError("no"), 422)])
def test_a_fault_that_names_no_row_is_found_by_running_apart(table, monkeypatch, error, status):
    pieces = table.predictor.pieces

    def failing(data, **options):
        if "fail" in data.head.texts("note"):
            raise error
        return pieces(data, **options)

    monkeypatch.setattr(table.predictor, "pieces", failing)
    good, bad = table.together("/predict", {"rows": [ROW]}, {"rows": [ROW | {"note": "fail"}]})
    assert good == table.predict(ROW)
    assert bad.status == status
    assert "home" not in str(bad)


def test_an_image_comes_as_bytes(images):
    file = stored("images").parent / "train" / "a" / "0.png"
    (expected,) = predicted(stored("images"), file)
    row = image_row(file.read_bytes())
    for found in images.predict(row, {"image": f"data:image/png;base64,{row['image']}"}):
        assert found["probability_a"] == pytest.approx(float(expected["probability_a"]), abs=1e-5)


def test_no_image_is_read_from_a_file(images):
    content = file_of(Image.new("L", (4, 4)))
    as_text = "P2 1 1 255 255"  # an image, and also the name of a file
    for name in ("a.png", "abcd", as_text):
        Path(name).write_bytes(content)
    names = ["a.png", "abcd", str(Path("a.png").resolve()), Path("a.png").resolve().as_uri()]
    for value in (*names, image_row(b"a.png")["image"], names, {"path": "a.png"}, None, "", 1):
        refusal = images.predict({"image": value})
        assert (refusal.status, refusal.row, refusal.column) == (422, 1, "image")
    white = file_of(Image.new("L", (4, 4), 255))
    assert images.predict(image_row(as_text.encode())) == images.predict(image_row(white))


def test_damaged_and_huge_images_are_refused_before_the_queue(images):
    noise = file_of(Image.effect_noise((64, 64), 50))
    large = image_row(file_of(Image.new("1", (800, 800))))
    for rows, status in (([large, image_row(noise[:-200])], 422), ([large, large], 413)):
        with pytest.raises(Exception, match="row 2: column 'image'") as caught:
            images.job("/predict", {"rows": rows})
        assert caught.value.status == status
