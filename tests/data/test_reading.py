import contextlib
import gzip
from pathlib import Path

import numpy as np
import pytest
from helpers import classifier_data, idx_bytes

import oarlock
from oarlock.data.array_files import read_dataset
from oarlock.model.opening import open_any
from oarlock.system.npz import read_npz
from oarlock.trainer.datasets import read_run_data
from oarlock.values.spec import Spec

LAYERS = {"x": Spec((1, 3, 4)), "label": Spec((5,), ids=True)}
IMAGES, LABELS = np.arange(60, dtype=np.uint8).reshape(5, 3, 4), np.arange(5, dtype=np.uint8)
IMAGES_FILE, LABELS_FILE = Path("a-images-idx3-ubyte"), Path("a-labels-idx1-ubyte")


def read(path, layers=LAYERS):
    return next(read_dataset(Path(path), layers).batches(100))


def write_idx(images=IMAGES, labels=LABELS):
    IMAGES_FILE.write_bytes(idx_bytes(images))
    LABELS_FILE.write_bytes(idx_bytes(labels))


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("a-images-idx3-ubyte", "a-labels-idx1-ubyte"),
        ("a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte.gz"),
        ("a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte"),
        ("a-images.idx3-ubyte", "a-labels.idx1-ubyte.gz"),
        ("images/A-IMAGES.IDX", "images/A-LABELS.IDX"),
    ],
)
def test_idx_finds_its_labels(images, labels):
    Path("images").mkdir()
    for name, array in ((images, IMAGES), (labels, LABELS)):
        Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(idx_bytes(array)))
    np.testing.assert_equal(read(images), {"x": IMAGES, "label": LABELS})


def test_idx_of_floats_needs_no_labels_for_a_model_without_them():
    IMAGES_FILE.write_bytes(idx_bytes((IMAGES / 7).astype(">f4"), code=0x0D))
    np.testing.assert_allclose(read(IMAGES_FILE, {"x": LAYERS["x"]})["x"], IMAGES / 7, rtol=1e-6)


@pytest.mark.parametrize("kind", ["idx", "gzip", "npz", "compressed npz"])
def test_a_file_that_is_cut_anywhere_is_called_truncated(kind):
    write_idx()
    if kind == "gzip":
        IMAGES_FILE.write_bytes(gzip.compress(IMAGES_FILE.read_bytes()))
    elif "npz" in kind:
        with IMAGES_FILE.open("wb") as file:
            (np.savez if kind == "npz" else np.savez_compressed)(file, x=IMAGES, label=LABELS)
    whole = IMAGES_FILE.read_bytes()
    for length in range(len(whole)):
        IMAGES_FILE.write_bytes(whole[:length])
        with pytest.raises(oarlock.DataError, match=f"{IMAGES_FILE}: .*truncated"):
            read(IMAGES_FILE)


def test_a_damaged_archive_is_refused_or_read_right():
    np.savez_compressed("a.npz", x=IMAGES, label=LABELS)
    whole = Path("a.npz").read_bytes()
    for place in range(len(whole)):
        Path("a.npz").write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        with contextlib.suppress(oarlock.DataError):
            np.testing.assert_equal(read("a.npz"), {"x": IMAGES, "label": LABELS})


def test_mistakes_with_idx_name_the_file_at_fault():
    write_idx(labels=LABELS + 1)
    with pytest.raises(oarlock.DataError, match=f"{LABELS_FILE}: .*'label': row 4 has the label 5"):
        read(IMAGES_FILE)
    write_idx(labels=LABELS[:4])
    with pytest.raises(oarlock.DataError, match="'label' has 4 samples, but 'x' has 5"):
        read(IMAGES_FILE)
    with pytest.raises(oarlock.DataError, match="a file of labels"):
        read(LABELS_FILE)
    LABELS_FILE.unlink()
    with pytest.raises(oarlock.DataError, match=f"Put {LABELS_FILE} in the same folder"):
        read(IMAGES_FILE)
    with pytest.raises(oarlock.DataError, match=f"no such file. Did you mean '{IMAGES_FILE}'"):
        read(f"{IMAGES_FILE}.gz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": IMAGES, "label": LABELS}, "no array for the data layer 'x'; it holds 'images'"),
        ({"x": np.where(IMAGES == 30, np.nan, 1), "label": LABELS}, "row 2 has the value nan"),
        ({"x": IMAGES * 1e38, "label": LABELS}, "row 0 has the value 4e"),
        ({"x": IMAGES.astype(object), "label": LABELS}, "'x' holds Python objects"),
        ({"x": IMAGES[:0], "label": LABELS[:0]}, "no rows"),
        ({"x": IMAGES, "x.lengths": [2, 2], "label": LABELS}, "x.lengths: the lengths add up to 4"),
    ],
)
def test_mistakes_with_npz(arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(oarlock.DataError, match=f"a.npz: .*{message}"):
        read("a.npz")


def test_a_mask_of_bytes_gets_a_warning(caplog):
    np.savez("a.npz", x=IMAGES % 2, label=LABELS)
    read("a.npz")
    assert "only 0 and 1" in caplog.text


def test_shuffled_sequences_stay_whole():
    lengths = {"x.lengths": [2, 0, 3], "label.lengths": [2, 0, 3]}
    np.savez("a.npz", x=IMAGES, label=LABELS, **lengths)
    sequences = []
    for batch in read_dataset(Path("a.npz"), LAYERS).batches(2, np.random.default_rng(3)):
        label = batch["label"]
        np.testing.assert_equal(batch["x"].values, IMAGES[label.values])
        sequences += [part.tolist() for part in np.split(label.values, label.lengths.cumsum()[:-1])]
    assert sequences != [[0, 1], [], [2, 3, 4]]
    assert sorted(sequences) == [[], [0, 1], [2, 3, 4]]


def test_a_split_of_sorted_arrays_is_disjoint_whole_and_stratified(project):
    data = classifier_data(300) | {"label": np.arange(300) // 100}
    np.savez("train.npz", **data)
    parts = read_run_data(open_any(project).resolved)[1]
    rest, held_out = (next(part.batches(300)) for part in parts[:2])
    assert sorted(np.concatenate([rest["x"], held_out["x"]]).flat) == sorted(data["x"].flat)
    assert np.bincount(held_out["label"]).tolist() == [20, 20, 20]


def test_a_folder_of_npy_files_is_mapped():
    Path("arrays").mkdir()
    np.save("arrays/n.npy", np.arange(5))
    dataset = read_dataset(Path("arrays"), {"n": Spec((1,))})
    assert isinstance(dataset.columns["n"], np.memmap)
    assert [batch["n"].tolist() for batch in dataset.batches(3)] == [[0, 1, 2], [3, 4]]


def test_batches_by_length_hold_every_sequence_once():
    lengths = np.random.default_rng(0).integers(1, 50, 200)
    np.savez("a.npz", n=np.arange(lengths.sum()), **{"n.lengths": lengths})
    dataset = read_dataset(Path("a.npz"), {"n": Spec((1,))})
    batches = [batch["n"] for batch in dataset.batches(8, np.random.default_rng(1), by_length=True)]
    assert sorted(np.concatenate([each.values for each in batches])) == list(range(lengths.sum()))
    assert max(np.ptp(each.lengths) for each in batches) < 6
    assert [each.lengths[0] for each in batches] != sorted(each.lengths[0] for each in batches)


@pytest.mark.parametrize("method", [14, 93], ids=["lzma", "zstd"])
def test_an_archive_that_is_not_compressed_as_it_says_is_refused(method):
    np.savez("a.npz", x=np.zeros(10_000))
    content = bytearray(Path("a.npz").read_bytes())
    content[content.rindex(b"PK\1\2") + 10] = method
    Path("a.npz").write_bytes(content)
    with pytest.raises(oarlock.DataError, match="damaged"):
        read_npz(Path("a.npz"), None)
