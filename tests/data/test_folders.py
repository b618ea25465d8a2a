"""Folders of images, of images and masks, and of other files."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oarlock
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.data.sources.folders import has_labels


def png(array):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, "PNG")
    return stream.getvalue()


FLAT = png(np.eye(12, dtype=np.uint8))
PHOTO = png(np.random.default_rng(0).integers(256, size=(12, 12), dtype=np.uint8))


def write(*patterns, content=FLAT, numbers=(1, 2, 11)):
    for pattern in patterns:
        for number in numbers:
            file = Path("data", pattern.format(number))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def read(**options):
    with open_table(Path("data"), ReadOptions(**options)) as table:
        return table.head


def pairs():
    chunk = read()
    return dict(zip(chunk.texts("image"), chunk.texts("mask"), strict=True))


LAYOUTS = [  # an image, its mask, and other files
    "images/{}.jpg masks/{}.png",
    "images/x{}.jpg masks/x{}_segmentation.png",
    "images/x{}.jpg masks/mask_x{}.png",
    "images/X{}.jpg GT/x{}-GT.png",
    "imgs/img_{:03}.jpg annotations/mask_{:03}.png",
    "images/image{}.jpg labels/label{}.png",
    "images/case{}_img_a.jpg masks/case{}_seg_a.png",
    "images/{}.jpg masks/{}.jpg.png",
    "images/{}.jpg masks/{}.jpg_mask.png",
    "images/{}_sat.jpg masks/{}_mask.png",
    "images/0006R0_f{}.png labels/0006R0_f{}_L.png",
    "images/{}.jpg annotations/trimaps/{}.png",
    "images_train/{}.jpg masks_train/{}.png",
    "imagesTr/{}.png labelsTr/{}.png",
    "TrainImages/{}.jpg TrainMasks/{}.png",
    "train_images/{}.jpg masks/{}.png",
    "segmentation/images/{}.jpg segmentation/masks/{}.png",
    "scans/{}.jpg masks/{}.png",
    "{}.jpg masks/{}.png",
    "{}.jpg {}_mask.png",
    "{}_sat.jpg {}_mask.png",
    "images/image{}.jpg masks/mask{:02}.png",
    "imagesTr/c_{:03}_0000.png labelsTr/c_{:03}.png",
    "benign/b({}).png benign/b({})_mask.png",
    "case{}/image.png case{}/mask.png",
    "case{}/images/a.png case{}/masks/a.png",
    "Task1-2_Training_Input/ISIC_{}.jpg Task1_Training_GroundTruth/ISIC_{}_segmentation.png",
    "JPEGImages/2007_{}.jpg SegmentationClass/2007_{}.png SegmentationObject/2007_{}.png",
    "images/{}_training.tif 1st_manual/{}_manual1.gif 2nd_manual/{}_manual2.gif "
    "mask/{}_training_mask.gif",
    "leftImg8bit/train/ulm/ulm_{}_leftImg8bit.png gtFine/train/ulm/ulm_{}_gtFine_labelIds.png "
    "gtFine/train/ulm/ulm_{}_gtFine_color.png gtFine/train/ulm/ulm_{}_gtFine_instanceIds.png",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_images_and_masks_pair_up(layout):
    image, mask, *others = layout.split()
    write(image, mask, *others)
    assert len(pairs()) == 3
    for own, paired in pairs().items():
        number = next(n for n in (1, 2, 11) if image.format(n).endswith(own))
        assert paired and mask.format(number).endswith(paired)
    assert has_labels(Path("data"))


@pytest.mark.parametrize(
    ("image", "mask", "other"),
    [
        ("train_images/{}.png", "train_masks/{}.png", "test_images/{}.png"),
        ("east_images/{}.png", "east_masks/{}.png", "west_images/{}.png"),
        ("images/a/{}.png", "masks/a/{}.png", "images/b/{}.png"),
        ("images/a_{}.png", "masks/a_{}.png", "images/a-{}.png"),
        ("images/{}.png", "masks/{}_mask.png", "images/0{}.png"),
        ("images/{}.png", "masks/{}.png", "images/img_{}.png"),
    ],
)
def test_an_image_with_no_mask_keeps_its_row_and_takes_no_other_mask(image, mask, other):
    write(image, mask, other)
    expected = {image.format(n): mask.format(n) for n in (1, 2, 11)}
    assert pairs() == expected | {other.format(n): "" for n in (1, 2, 11)}


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("images/{}.jpg images/{}.png masks/{}.png", "may be the mask of"),
        ("images/{}.jpg masks/{}.png masks/{}_mask.png", "masks of the same image"),
        ("a/x{}.png a/x{}_mask.png a/y{}.png a/y{}_mask.png a/x{}_mask_1.png", "Merge them"),
        ("images/cat{}.jpg masks/dog{}.png", "has no mask, and .* has no image"),
        ("test_images/{}.jpg train_masks/{}.png", "has no mask, and .* has no image"),
    ],
)
def test_names_that_do_not_pair_up_are_refused_unless_only_images_are_needed(layout, message):
    write(*layout.split())
    with pytest.raises(oarlock.DataError, match=message):
        read()
    assert len(read(is_unlabelled=True)) >= 3


@pytest.mark.parametrize("labels", [("face", "mask"), ("with_mask", "without_mask"), ("A", "a_1")])
def test_classes_may_be_named_like_masks(labels):
    write(*(f"{label}/{{}}.png" for label in labels), content=PHOTO)
    assert read().texts("label") == [label for label in labels for _ in range(3)]


def test_masks_among_the_classes_are_no_samples():
    write("a/{}.png", "a/{}_mask.png", "b/{}.png", "b/{}_mask.png")
    assert read(targets=["label"]).texts("label") == list("aaabbb")


def test_every_image_is_read_whatever_its_ending_and_sidecars_are_not():
    write("a/{}.JPEG", "a/x{}.jfif", "b/{}.jpe", "b/x{}", "b/y{}.jpg_large")
    write("a/{}.xmp", "a/{}.CR2", "a/{}.MOV", "b/{}.jpe.json", "b/._{}.jpe", content=b"\0other")
    chunk = read()
    assert chunk.texts("label") == ["a"] * 6 + ["b"] * 9
    assert chunk.table.warnings.messages() == []


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("a/{}.png b/{}.png b/x{}.HEIC", "b: 3 of its files, such as x1.HEIC, are HEIC photos"),
        ("a/{}.png b/{}.nef", "are camera RAW photos"),
        ("a/{}.wav b/{}.wav", "are sound, which Oarlock cannot read"),
        ("a/{}.wav b/{}.wav cover.png", "are sound"),
        ("a/{}.npy b/{}.npy", ".npy files lie in several folders"),
        ("a/{}.csv b/{}.csv", "Name one of its files: a/1.csv"),
        ("photos/{}.png labels.csv", "Name one of its files: labels.csv"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(layout, message):
    for pattern in layout.split():
        write(pattern, content=FLAT if pattern.endswith("png") else b"1,2\n")
    with pytest.raises(oarlock.DataError, match=message):
        read()


def test_a_picture_among_texts_is_skipped():
    write("good/{}.txt", "bad/{}.txt", content=b"some words")
    write("logo.png")
    assert read().texts("text") == ["some words"] * 6
    assert has_labels(Path("data"))
    assert not has_labels(Path("data/good"))
