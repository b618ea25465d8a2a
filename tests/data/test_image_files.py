"""What cameras and editors write gives the right pixels, and a table's ids find their files."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table
from PIL import Image, PngImagePlugin

import oarlock
from oarlock.data.encoders.images import images_in
from oarlock.data.images import pixel_arrays
from oarlock.data.images.image_source import ImageSource
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.scaffold.file_columns import holds_images, unreadable_files
from oarlock.scaffold.sample import Profile, take_sample

UPRIGHT = np.kron(np.uint8([[0, 50, 100], [150, 200, 250]]), np.ones((8, 8), np.uint8))
STORED = {  # by EXIF orientation
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].T,
    8: np.rot90(UPRIGHT, -1),
}


def save(name, array=UPRIGHT, orientation=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    Image.fromarray(array).save(name, **options)
    return Path(name)


def grey(source, white=0):
    read = ImageSource(source, "here").read
    return read(lambda image: pixel_arrays.pixels(image, (1, *UPRIGHT.shape), white))[0]


def classes(source, under=None):
    read = ImageSource(source, "here", under).read
    return read(lambda image: pixel_arrays.colour_codes(image, UPRIGHT.shape))


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_images_and_masks_are_turned_upright(ending):
    options = {"jpg": {"quality": 100}, "webp": {"lossless": True}}.get(ending, {})
    for orientation, stored in STORED.items():
        file = save(f"{orientation}.{ending}", stored, orientation, **options)
        np.testing.assert_array_equal(grey(file), UPRIGHT)
        np.testing.assert_array_equal(classes(file), UPRIGHT)
        assert ImageSource(file, "here").read(pixel_arrays.upright_size) == UPRIGHT.shape


def test_a_mask_that_was_drawn_on_a_photo_lying_on_its_side_turns_with_it():
    photo = save("photo.jpg", STORED[6], 6)
    np.testing.assert_array_equal(classes(save("raw.png", STORED[6]), photo), UPRIGHT)
    np.testing.assert_array_equal(classes(save("upright.png"), photo), UPRIGHT)


@pytest.mark.parametrize(
    "tags",
    [
        [(0x112, 3, 1, b"\6\0\0\0"), (0x11A, 2, 3, b"72\0\0")],  # a resolution as text
        [(0x112, 2, 2, b"6\0\0\0")],  # the orientation as text
        [(0x112, 3, 2, b"\6\0\0\0")],  # and as two numbers
        [(0x112, 3, 1, b"\6\0\0\0"), (0x8769, 4, 1, b"\xff\xff\0\0")],  # a pointer to nowhere
    ],
)
@pytest.mark.filterwarnings("ignore:Metadata Warning", "ignore:Corrupt EXIF")
def test_odd_exif_data_is_no_damage(tags):
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)
    np.testing.assert_array_equal(grey(save("a.jpg", STORED[6], exif=exif, quality=100)), UPRIGHT)
    np.testing.assert_array_equal(grey(save("b.png", exif=b"Exif\0\0nonsense")), UPRIGHT)


def test_megabytes_of_metadata_are_read_past_or_named():
    for megabytes in (2, 33):
        info = PngImagePlugin.PngInfo()
        info.add_itxt("XML:com.adobe.xmp", "x" * (megabytes << 20), zip=True)
        save(f"{megabytes}.png", pnginfo=info)
    np.testing.assert_array_equal(grey(Path("2.png")), UPRIGHT)
    with pytest.raises(oarlock.DataError, match="over 32 MB of metadata"):
        grey(Path("33.png"))


def test_second_frames_and_thumbnails_are_left_out_but_a_stack_is_refused():
    def with_second(name, size=(24, 16), **options):
        second = Image.fromarray(STORED[3]).resize(size)
        return grey(save(name, save_all=True, append_images=[second], **options))

    np.testing.assert_array_equal(with_second("a.mpo", quality=100), UPRIGHT)
    np.testing.assert_array_equal(with_second("b.gif"), UPRIGHT)
    np.testing.assert_array_equal(with_second("c.tif", (6, 4)), UPRIGHT)
    with pytest.raises(oarlock.DataError, match="TIFF of several pages"):
        with_second("stack.tif")


def test_other_modes_and_depths():
    Image.fromarray(UPRIGHT).convert("LA").save("la.png")
    np.testing.assert_array_equal(grey(Path("la.png")), UPRIGHT)
    np.testing.assert_array_equal(grey(save("bit.png", UPRIGHT > 99)), 255 * (UPRIGHT > 99))
    np.testing.assert_array_equal(grey(save("f.tif", UPRIGHT / np.float32(255))), UPRIGHT)
    big_endian = save("big.tif", (UPRIGHT * np.uint16(257)).astype(">u2"))
    np.testing.assert_array_equal(grey(big_endian), UPRIGHT)
    np.testing.assert_array_equal(classes(big_endian), UPRIGHT * np.uint16(257))
    # One dark frame of a 12-bit stack is not an 8-bit image.
    np.testing.assert_allclose(grey(UPRIGHT.astype(np.uint16), 4095), UPRIGHT / 4095, rtol=1e-6)


def float64_tiff():
    stream = io.BytesIO()
    Image.fromarray(UPRIGHT.astype(np.float32)).save(stream, "TIFF")
    bits = struct.pack("<HHI", 258, 3, 1)
    return stream.getvalue().replace(bits + b"\x20", bits + b"\x40")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "the file is empty"),
        (b"<html>404</html>", "it is not an image in PNG"),
        (b"\0\0\0\x18ftypheic" + bytes(20), "it is a HEIC photo"),
        (b"\xff\xd8\xff\xe0\0\x10JF", "damaged or cut short"),
        (float64_tiff(), "its pixels are of a kind"),
        (np.zeros((8, 9, 6)), r"shape \[8, 9, 6\] is no image"),
        (np.full((8, 9), np.nan), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(source, cause):
    with pytest.raises(oarlock.DataError, match=cause):
        grey(source)


def test_classes_of_a_mask_that_look_alike_stay_apart():
    indexed = Image.fromarray(UPRIGHT // 50)
    indexed.putpalette([0, 0, 0] * 5 + [255, 0, 0])
    indexed.save("palette.png")
    assert np.unique(classes(Path("palette.png"))).tolist() == [-0xFF0000, 0, 1, 2, 3, 4]
    strokes = np.zeros((*UPRIGHT.shape, 4), np.uint8)
    strokes[:4, :, 3] = 255
    found = classes(save("strokes.png", strokes))
    assert list(map(pixel_arrays.colour_name, found[[0, -1], 0])) == ["0", "transparent"]
    written = pixel_arrays.mask_image((found == 0).astype(int), ["transparent", "0"])
    np.testing.assert_array_equal(written, strokes)


def files_of(table, ids, are_masks=False):
    write_table(table, [["id", "y"], *([each, "a"] for each in ids)])
    with open_table(Path(table), ReadOptions(header=True)) as opened:
        return [each.source.as_posix() for each in images_in(opened.head, "id", are_masks)]


def test_ids_find_their_images_in_the_folder_of_their_own_table():
    for folder in ("train_images", "train_masks", "test_images"):
        for name in ("1.png", "2.JPG"):
            save(f"{folder}/{name}")
    save("train_images/3.png")
    assert files_of("train.csv", [2, "1.png"]) == ["train_images/2.JPG", "train_images/1.png"]
    assert files_of("train.csv", [1], are_masks=True) == ["train_masks/1.png"]
    assert files_of("test.csv", [1, 3]) == ["test_images/1.png", "3"]
    assert files_of("other.csv", ["test_images/2"]) == ["test_images/2.JPG"]
    with pytest.raises(oarlock.DataError, match=r"both .*_images and .*_images have an image"):
        files_of("other.csv", [1, 2])
    save("test_images/1.jpg")
    with pytest.raises(oarlock.DataError, match="'1' may be"):
        files_of("test.csv", [1])


def test_columns_are_told_by_their_values():
    Path("docs").mkdir()
    rows = [["", "id", "age", "clip", "doc", "site", "mail"]]
    for n, own in enumerate(np.random.default_rng(0).permutation(20)):
        save(f"images/{own}.png")
        Path(f"docs/{n}.txt").write_text("words")
        mail = f"see the file that I call {n}.pdf"
        rows.append([n, own, n % 7, f"clips/{n}.wav", f"docs/{n}.txt", f"site{n}.com", mail])
    write_table("table.csv", rows)
    with open_table(Path("table.csv"), ReadOptions()) as table:
        sample = take_sample(table, [])
    profiles = [Profile(sample, name) for name in table.names]
    assert [each.name for each in profiles if holds_images(each)] == ["id"]
    reasons = {each.name: unreadable_files(each).partition(": ")[2] for each in profiles}
    assert {k: v for k, v in reasons.items() if v} == {"clip": "sound", "doc": "such as 0.txt"}


def init_on_masks(make_mask, ending):
    for n in range(6):
        save(f"set/images/{n}.png", np.full((48, 48), n, np.uint8))
        save(f"set/masks/{n}.{ending}", make_mask(n).astype(np.uint8))
    return run("init", "set", "-o", "c.yaml")


def test_many_classes_are_not_taken_for_blurred_edges():
    def mask(n):
        levels = np.kron(np.arange(36).reshape(6, 6), np.ones((8, 8)))
        return np.where(levels == n, 255, levels)

    assert "37 colours" in init_on_masks(mask, "png").out


def test_smoothed_masks_have_two_classes():
    rows, columns = np.mgrid[:48, :48]
    result = init_on_masks(
        lambda n: 255 * (9 + n - np.hypot(rows - 24, columns - 24)).clip(0, 1), "png"
    )
    assert "blurred edges" in result.out


def test_three_classes_in_jpeg_masks_are_not_merged_into_two():
    def mask(n):
        levels = np.zeros((48, 48))
        levels[3:15, 5 : 25 + n] = 128
        levels[21:43, 9:30] = 255
        return levels

    assert "Save them as PNG" in init_on_masks(mask, "jpg").err
