"""Other tools' files are named for what they are."""

import io
import pickle
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import run

from oarlock.errors import Error
from oarlock.interop.unreadable import refuse_unreadable


def archive(member):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr(member, "")
    return content.getvalue()


FILES = {
    "model.bin": (archive("model/data.pkl"), "PyTorch pickle"),
    "old.pth": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch pickle"),
    "renamed.safetensors": (archive("model/data.pkl"), "PyTorch pickle"),
    "model.sav": (pickle.dumps({"a": 1}), "Python pickle"),
    "model.joblib": (zlib.compress(pickle.dumps({})), "joblib"),
    "exported": (b"\x08\x08\x12\x07pytorch", "ONNX"),
    "model.keras": (archive("model.weights.h5"), "Keras"),
    "net.caffemodel.h5": (b"\x89HDF\r\n\x1a\n", "HDF5"),
    "saved_model.pb": (b"\x08\x01\x12\x80", "TensorFlow"),
    "frozen.pb": (b"\n\x14\n\x05input\x12\x0bPlaceholder", "TensorFlow"),
    "model.tflite": (b"\x1c\0\0\0TFL3", "TensorFlow"),
    "model.gguf": (b"GGUF\3\0\0\0", "GGUF"),
    "net.caffemodel": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "table.csv": (b"a,b\n1,2\n", "oarlock init table.csv"),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_named_as_a_model_and_as_weights(name):
    content, message = FILES[name]
    Path(name).write_bytes(content)
    for command in (
        ("import", name, "-o", "new"),
        ("predict", name, "rows.csv"),
        ("train", "lenet", "--init-model-path", name, "--save-dir=run"),
    ):
        result = run(*command)
        assert result.status == 2 and message in result.err, result.err


@pytest.mark.parametrize("length", [0x0280, 0x120808])
def test_the_length_of_a_header_is_no_signature(length):
    Path("model").write_bytes(np.int64(length).tobytes()[:3])
    with pytest.raises(Error):
        refuse_unreadable(Path("model"), Error)
    Path("model").write_bytes(np.int64(length).tobytes() + b"{")
    refuse_unreadable(Path("model"), Error)
