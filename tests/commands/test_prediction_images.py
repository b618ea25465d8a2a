"""Predicted masks never land among or over other images."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table
from PIL import Image, PngImagePlugin
from systems import ON_WINDOWS, native, needs_links

NET = """
model:
  layers:
    - {name: image, type: data, shape: [1, 4, 4]}
    - {name: out, type: exconv, conv_conf: {filter_size: 1}, active_type: softmax}
    - {name: mask, type: data, shape: [4, 4]}
    - {type: cross_entropy, inputs: [out, mask]}
data:
  train: set
  columns: [{layer: image, type: image, column: image}, {layer: mask, type: mask, column: mask}]
training: {num_passes: 1}
"""


def write_images(folder, count):
    Path(folder).mkdir(parents=True)
    for number in range(1, count + 1):
        pixels = np.random.default_rng(number).integers(2, size=(4, 4), dtype=np.uint8) * 255
        Image.fromarray(pixels).save(Path(folder, f"{number:06}.png"))


@pytest.fixture(autouse=True)
def trained(in_scratch_folder):
    for folder in ("set/images", "set/masks", "photos"):
        write_images(folder, 4)
    Path("net.yaml").write_text(NET)
    assert run("train", "net.yaml", "--save-dir=run", "--device=reference").status == 0


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(*arguments, message):
    before = everything()
    status, _, error = run("predict", "run", *arguments)
    assert status == 2 and native(message) in error
    assert everything() == before


@pytest.mark.parametrize("output", ["photos", "photos.csv", "photos/masks", "set/new"])
def test_masks_stay_out_of_the_data(output):
    Path("photos.csv").write_text("prediction\n")
    assert_refused("photos", "-o", output, message="would land in the data")


@needs_links
def test_masks_stay_out_of_a_link_to_the_data():
    Path("link").symlink_to("photos", target_is_directory=True)
    assert_refused("photos", "-o", "link", message="would land in the data")


def test_a_user_s_images_and_table_are_kept():
    write_images("mine", 1)
    assert_refused("photos", "-o", "mine", message="images that are not predictions")
    Path("mine/000001.png").rename("mine/predictions.csv")
    assert_refused("photos", "-o", "mine", message="predictions.csv would be overwritten")


def test_a_corrected_mask_is_the_user_s():
    run("predict", "run", "photos", "-o", "out")
    with Image.open("out/000002.png") as mask:
        texts = PngImagePlugin.PngInfo()
        texts.add_text("Software", mask.info["Software"])  # as some editors keep it
        mask.point(lambda level: 255 - level).save("out/000002.png", pnginfo=texts)
    assert_refused("photos", "-o", "out", message="such as out/000002.png")


def test_images_that_a_table_names_are_not_replaced():
    run("predict", "run", "photos", "-o", "out")
    write_table("again.csv", [["image", "n"], ["out/000003.png", 1]])
    assert_refused("again.csv", "-o", "out", message="out/000003.png is what is being read")


def test_an_earlier_prediction_is_replaced_whole_or_not_at_all():
    run("predict", "run", "photos", "-o", "out")
    Path("out/notes.txt").write_text("mine")
    Path("out/000001.png").chmod(0o600)
    shutil.copytree("photos", "faulty")
    Path("faulty/000004.png").write_text("no image")
    assert_refused("faulty", "-o", "out", message="cannot read it")
    assert_refused("faulty", "-o", "new/out", message="cannot read it")
    assert run("predict", "run", "photos/000003.png", "-o", "out").status == 0
    names = sorted(file.name for file in Path("out").iterdir())
    assert names == ["000001.png", "notes.txt", "predictions.csv"]
    assert ON_WINDOWS or Path("out/000001.png").stat().st_mode & 0o777 == 0o600
