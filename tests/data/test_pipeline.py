"""Preprocessing, splits and the cache, as a training run sees them."""

import gc
import logging
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, parse, write_table
from PIL import Image
from systems import ON_WINDOWS

import oarlock
from oarlock.data import cache
from oarlock.data.images import column
from oarlock.data.images.pixel_arrays import opened, pixels
from oarlock.data.table import Table
from oarlock.model.opening import open_any
from oarlock.trainer.datasets import read_for, read_run_data

CONFIG = """
model:
  layers:
    - {name: x, type: data%s}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: data.csv
  columns: [%s, {layer: y, type: category, column: label}]
  %s
training: {seed: %d}
"""
NUMBER = "{layer: x, type: number, column: n}"


def prepared(columns=NUMBER, settings="", seed=1, layer=""):
    return read_run_data(open_any(parse(CONFIG % (layer, columns, settings, seed))).resolved)


def whole(dataset, name):
    return np.concatenate([batch[name] for batch in dataset.batches(1000)])


def numbered(labels, **others):
    columns = {"n": range(len(labels)), "label": labels} | others
    write_table("data.csv", [list(columns), *zip(*columns.values(), strict=True)])


def held_rows(settings, seed=1):
    _, data = prepared("{layer: x, type: number, column: n, scale: false}", settings, seed)
    rows = [whole(part, "x").ravel().astype(int).tolist() for part in data[:2]]
    assert sorted(rows[0] + rows[1]) == list(range(len(rows[0]) + len(rows[1])))
    return rows[1]


def test_numbers_and_categories_side_by_side(caplog):
    write_table(
        "data.csv",
        [["n", "c", "label"], [1, "Red", 10], ["NA", "blue", 9], [3, "red ", "10.0"], [5, "?", ""]],
    )
    resolved, data = prepared(f"{NUMBER}, {{layer: x, type: category, column: c}}")
    assert_close(whole(data.train, "x"), [[-1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 0, 1]])
    assert whole(data.train, "y").tolist() == [1, 0, 1]
    assert "'red' is read as 'Red'" in caplog.text and "data.csv:5: column 'label'" in caplog.text
    write_table("new.csv", [["label", "c", "n"], [9, "green", 4]])
    assert_close(whole(read_for(resolved, Path("new.csv")), "x"), [[2, 0, 0, 0]])
    assert "new.csv:2: column 'c': 'green' is not in the training data" in caplog.text


def test_scaling_is_fitted_on_the_training_part_alone():
    numbered(["a", "b"] * 50)
    resolved, data = prepared(settings="validation: 0.2\n  split: time")
    assert resolved.config.data.columns[0].fitted[0].mean == 39.5
    assert whole(data.validation, "x").min() > whole(data.train, "x").max()


@pytest.mark.parametrize("scale", [1, 100])
def test_a_stratified_split_gives_each_class_its_share_and_leaves_each_in_training(scale):
    labels = np.array(["a"] * 70 * scale + ["b"] * 20 * scale + ["c"] * 10 * scale + ["lone"])
    numbered(labels)
    for seed in range(5):
        held = labels[held_rows("validation: 0.2", seed)].tolist()
        assert [held.count(name) for name in "abc"] == pytest.approx(
            [14 * scale, 4 * scale, 2 * scale], abs=1
        )
        assert "lone" not in held
    assert held_rows("validation: 0.2", 1) != held_rows("validation: 0.2", 2)


def test_splits_by_group_and_by_time():
    days = [f"2024-01-{day:02}" for day in np.random.default_rng(0).permutation(20) + 1] * 5
    numbered(["a", "b"] * 50, site=[f"s{n % 10}" for n in range(100)], day=days)
    held = held_rows("validation: 0.2\n  group_column: site")
    assert len(held) == 20 and len({row % 10 for row in held}) == 2
    assert {days[row][-2:] for row in held_rows("validation: 0.1\n  time_column: day")} == {
        "19",
        "20",
    }


def test_a_window_holds_only_earlier_rows_of_its_own_series():
    values, sites = [1, 10, 2, 20, "", 30, 4, 40], ["p", "q"] * 4
    numbered(["a", "b"] * 4, v=values, site=sites)
    entry = "{layer: x, type: window, column: v, window: 2, scale: false}"
    windows = whole(prepared(entry, "group_column: site")[1].train, "x")
    assert windows.tolist() == [[1, 1], [10, 10], [1, 2], [10, 20], [2, 2], [20, 30]]
    windows = whole(
        prepared(entry.replace("2,", "1, horizon: 3,"), "group_column: site")[1].train, "x"
    )
    assert windows.tolist() == [[1], [10]]


def test_a_window_goes_on_across_chunks_and_into_the_file_that_follows():
    numbered(["a", "b"] * 2500, t=range(5000))
    resolved, data = prepared(
        "{layer: x, type: window, column: n, window: 3, scale: false}", "time_column: t"
    )
    assert (whole(data.train, "x")[2:] == np.arange(4997)[:, None] + [0, 1, 2]).all()
    for start, first in ((5000, [4997, 4998, 4999]), (6000, [0, 0, 0])):
        write_table("next.csv", [["t", "n", "label"], [start, 7, "a"]])
        assert whole(read_for(resolved, Path("next.csv")), "x").tolist() == [first]
    write_table("next.csv", [["t", "n", "label"], [2, 7, "a"], [1, 7, "a"]])
    with pytest.raises(oarlock.DataError, match=r"next\.csv:3: column 't': '1' is not later"):
        read_for(resolved, Path("next.csv"))


@pytest.fixture
def small_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 1000)
    monkeypatch.setattr(cache, "cache_root", lambda: tmp_path / "cache")


def test_large_data_is_mapped_from_a_cache_that_follows_the_source(
    small_memory, caplog, monkeypatch
):
    numbered(["a", "b", ""] * 3000)
    first = prepared(settings="validation: 0.1")[1].train
    assert isinstance(first.columns["x"], np.memmap)
    entries = set(Path("cache/data").glob("oarlock-*"))
    (entry,) = (each for each in entries if (each / "0.bin").exists())
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.delattr(Table, "__iter__")  # so that no row can be read
        again = prepared(settings="validation: 0.1")[1].train
    assert set(Path("cache/data").glob("oarlock-*")) == entries and "has no target" in caplog.text
    assert (whole(again, "x") == whole(first, "x")).all()

    fingerprint = first.fingerprint()
    del first, again
    gc.collect()  # so that the file is no longer mapped
    (entry / "0.bin").write_bytes(b"cut short")
    assert prepared(settings="validation: 0.1")[1].train.fingerprint() == fingerprint

    before = Path("data.csv").stat()
    Path("data.csv").write_bytes(Path("data.csv").read_bytes().replace(b"\n0,a", b"\n0,b"))
    if not ON_WINDOWS:  # there nothing else would show the change
        os.utime("data.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert prepared()[1].train.columns["y"][0] == 1
    assert sorted(map(str, Path().iterdir())) == ["cache", "data.csv"]


def test_many_images_are_decoded_once_on_another_thread(small_memory, monkeypatch):
    for n in range(40):
        Image.new("L", (9, 7), n).save(f"{n}.png")
    numbered(["a", "b"] * 20, path=[f"{n}.png" for n in range(40)])
    decoders, take = [], column.ImageColumn.take

    def watched(self, samples):
        decoders.extend([threading.current_thread()] * int((~self._done[samples]).sum()))
        return take(self, samples)

    monkeypatch.setattr(column.ImageColumn, "take", watched)
    for _ in range(2):
        train = prepared("{layer: x, type: image, column: path}", layer=", shape: [1, 8, 8]")[
            1
        ].train
        assert whole(train, "x")[:, 0, 0, 0].tolist() == list(range(40))
    assert len(decoders) == 40 and decoders.count(threading.main_thread()) == 2  # to check shapes
    Path("5.png").write_text("not an image")
    with pytest.raises(oarlock.DataError, match=r"data\.csv:7: .*5\.png: cannot read it"):
        prepared("{layer: x, type: image, column: path}", layer=", shape: [1, 8, 8]")


def test_every_kind_of_image_file_gives_the_same_pixels():
    grey = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
    plain, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6
    clear = plain.convert("RGBA")
    clear.putpixel((2, 1), (0, 0, 0, 0))
    plain.rotate(90, expand=True).save("turned.png", exif=exif)
    others = {
        "a.bmp": plain.convert("RGB"),
        "b.gif": plain,
        "c.png": clear,
        "d.png": plain.convert("P"),
        "e.tif": plain.convert("CMYK"),
    }
    for name, image in (
        others | {"deep.png": Image.fromarray(grey.astype(np.uint16) * 257)}
    ).items():
        image.save(name)
    for file in Path().iterdir():
        for channels, white in ((1, 0), (3, 65535)):
            with opened(file) as image:
                found = pixels(image, (channels, 2, 3), white)
            assert_close(found, [grey / 255 if white else grey] * channels)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            "{layer: x, type: numbr, column: n}",
            "config: the column of 'x': unknown type 'numbr'. Did you mean 'number'?",
        ),
        ("{layer: x, type: number, column: nn}", "it has no column 'nn'"),
        ("{layer: x, type: number, column: n, pairs: 4}", "the type number has no use for pairs"),
        ("{layer: x, type: image, column: n}", "Give its layer `shape"),
        ("{layer: x, type: window, column: n}", "window is a number of rows"),
        (
            f"{NUMBER}, {{layer: x, type: text, column: n}}",
            "only inputs that are plain numbers can share",
        ),
    ],
)
def test_mistakes(columns, message, caplog):
    caplog.set_level(logging.ERROR)
    numbered(["a", "b"] * 5)
    with pytest.raises(oarlock.ConfigError) as raised:
        prepared(columns)
    assert message in str(raised.value)
