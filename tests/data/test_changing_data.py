"""The cache is rebuilt when damaged, and data that changes under a run gives a message."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table
from PIL import Image
from systems import ON_WINDOWS, not_on_windows

import oarlock
from oarlock.data import cache, store
from oarlock.data.array_files import read_dataset
from oarlock.data.pipeline import Pipeline
from oarlock.model.opening import open_any
from oarlock.system import memory_maps
from oarlock.trainer.datasets import read_run_data
from oarlock.values.spec import Spec

NET = """
model:
  layers:
    - {name: x, type: data%s}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: data.csv
  columns: [{layer: x, type: %s, column: x}, {layer: y, type: category, column: y}]
"""
CHANGED = "it changed while it was being read"
MAPS_ARE_SAFE = not_on_windows("Windows lets no one delete or cut a file that is mapped")


@pytest.fixture(autouse=True)
def small_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 500)
    monkeypatch.setattr(cache, "cache_root", lambda: tmp_path / "cache")


def write_numbers(scale=1):
    write_table("data.csv", [["x", "y"], *([n * scale, "ab"[n % 2]] for n in range(300))])
    Path("net.yaml").write_text(NET % ("", "number"))


def write_images():
    for n in range(30):
        Image.new("L", (6, 6), n).save(f"{n}.png")
    write_table("data.csv", [["x", "y"], *([f"{n}.png", "ab"[n % 2]] for n in range(30))])
    Path("net.yaml").write_text(NET % (", shape: [1, 6, 6]", "image"))


def opened():
    return read_run_data(open_any("net.yaml").resolved)[1].train


def values(dataset):
    return {name: rows.tolist() for name, rows in dataset.batch(dataset.samples()).items()}


def cached_files():
    """Each by its entry's label and its own name, which stay the same when it is rebuilt."""
    gc.collect()  # on Windows, a file that is still mapped cannot be written
    files = Path("cache/data").glob("oarlock-*/*")
    return {(file.parent.name.split("-")[1], file.name): file for file in files}


@pytest.mark.slow
@pytest.mark.parametrize("write", [write_numbers, write_images])
def test_any_damaged_file_of_the_cache_is_rebuilt(write):
    write()
    wanted = values(opened())
    before = cached_files()
    names = {name for _, name in before}
    assert {"checksums", "0.bin" if write is write_numbers else "pixels.bin"} <= names
    for key in before:
        file = cached_files()[key]
        content = file.read_bytes()
        assert ON_WINDOWS or not file.stat().st_mode & 0o077
        file.write_bytes(content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
        assert values(opened()) == wanted
        assert cached_files()[key].read_bytes() == content


def test_pruning_removes_only_the_cache_s_own_entries():
    write_numbers()
    opened()
    old = set(Path("cache/data").iterdir())
    mine = [
        Path("cache/data", name)
        for name in ("photos", "unfinished-essay", "a" * 24 + "-" + "b" * 24)
    ]
    for folder in mine:
        folder.mkdir()
        (folder / "only copy").touch()
    for folder in (*old, *mine):
        os.utime(folder, (0, 0))
    write_numbers(scale=2)
    opened()
    assert old and not any(folder.exists() for folder in old)
    assert all((folder / "only copy").exists() for folder in mine)


@MAPS_ARE_SAFE
@pytest.mark.parametrize("write", [write_numbers, write_images])
def test_deleting_the_cache_under_a_run_has_no_effect(write):
    write()
    wanted = values(opened())
    shutil.rmtree("cache")
    dataset = opened()
    shutil.rmtree("cache")
    assert values(dataset) == wanted


def test_deleting_the_cache_while_it_is_filled_gives_a_message(monkeypatch):
    write_numbers()
    finish = store.Store.finish

    def late(*arguments, **options):
        for file in Path("cache").rglob("*.bin"):
            file.unlink()
        return finish(*arguments, **options)

    monkeypatch.setattr(store.Store, "finish", late)
    with pytest.raises(oarlock.RunError, match="deleted or changed while it was being filled"):
        opened()


@MAPS_ARE_SAFE
@pytest.mark.parametrize(
    ("write", "name"), [(write_numbers, "0.bin"), (write_images, "pixels.bin")]
)
def test_a_cache_that_is_cut_short_under_a_run_gives_a_message(write, name):
    write()
    dataset = opened()
    os.truncate(next(Path("cache").rglob(name)), 10)
    with pytest.raises(oarlock.DataError, match=CHANGED):
        values(dataset)


@pytest.mark.parametrize("change", [Path.unlink, Image.new("L", (9, 9)).save])
def test_an_image_that_changes_before_it_is_decoded_gives_a_message(change):
    write_images()
    dataset = opened()
    change(Path("7.png"))
    with pytest.raises(oarlock.DataError, match=rf"7\.png: {CHANGED}"):
        values(dataset)


def test_a_table_that_changes_between_the_fit_and_the_encoding_gives_a_message(monkeypatch):
    write_numbers()
    fit = Pipeline.fit

    def fit_and_rewrite(*arguments):
        fit(*arguments)
        write_numbers(scale=1000)

    monkeypatch.setattr(Pipeline, "fit", fit_and_rewrite)
    status, _, error = run("train", "net.yaml", "--device=reference")
    assert status == 2 and f"data.csv: {CHANGED}" in error


@pytest.mark.parametrize("largest_copied", [pytest.param(0, marks=MAPS_ARE_SAFE), 1 << 20])
def test_arrays_that_are_saved_again_give_a_message(monkeypatch, largest_copied):
    monkeypatch.setattr(memory_maps, "LARGEST_COPIED", largest_copied)
    wanted = np.asfortranarray(np.arange(600.0).reshape(200, 3))
    np.save("x.npy", wanted)
    dataset = read_dataset(Path("x.npy"), {"x": Spec((3,))})
    assert values(dataset) == {"x": wanted.tolist()}
    np.save("x.npy", np.zeros((2, 3)))
    with pytest.raises(oarlock.DataError, match=rf"x\.npy: {CHANGED}"):
        values(dataset)
    if largest_copied:  # so that a cut between two checks does no harm
        assert (dataset.columns["x"] == wanted).all()


def test_floats_up_to_255_are_refused_where_pixels_run_to_1():
    np.save("x.npy", np.full((2, 1, 2, 2), 255.0))
    with pytest.raises(oarlock.DataError, match="from 0 to 1, but these reach 255"):
        read_dataset(Path("x.npy"), {"x": Spec((1, 2, 2), pixels=True)})
