"""Names the files of other tools that users give as a model, a config or weights."""

from __future__ import annotations

import contextlib
import os
import re
import zipfile
from pathlib import Path

from oarlock.errors import Error
from oarlock.system.files import MODEL_NAME, read_bytes
from oarlock.system.shells import quoted

_AS_NPZ = (
    "Describe the network in a config, save the weights with numpy.savez under the names that "
    "`oarlock summary` lists, and name that file in `weights` or with --init-model-path."
)
_PYTORCH = (
    "it is a PyTorch pickle, which could run code, and is not read. In PyTorch, save its "
    "state_dict with safetensors.torch.save_file, and name that file in `weights` or with "
    "--init-model-path, for a config whose layers are named as the modules are."
)
_PICKLE = f"it is a Python pickle, as joblib writes, which could run code. {_AS_NPZ}"
_ONNX = (
    "it is an ONNX model, which Oarlock writes but does not read. Run it with onnxruntime or, if "
    "Oarlock exported it, name the run that it came from."
)
_KERAS = f"it is a Keras model, which Oarlock does not read. {_AS_NPZ}"
_TENSORFLOW = f"it is a TensorFlow model or checkpoint, which Oarlock does not read. {_AS_NPZ}"
_HDF5 = (
    "it is an HDF5 file, as Keras and Caffe can write, which Oarlock does not read. Have Caffe "
    "save it as a .caffemodel. Or convert it with h5py: save the weights with numpy.savez, under "
    "the names that `oarlock summary` lists for a config of the network."
)
_CAFFE_HDF5 = (
    "it holds Caffe's weights as HDF5, which Oarlock does not read. Convert it in Caffe's Python: "
    "caffe.Net('deploy.prototxt', '{name}', caffe.TEST).save('net.caffemodel'). Without Caffe, "
    "h5py can make an .npz of it, as 'HDF5 weights' in docs/importing.md shows."
)
_GGUF = "it is a GGUF model, which Oarlock does not read. Run it with llama.cpp."
_POINTER = "it is a Git LFS pointer, and not the file itself. Fetch that with `git lfs pull`."
_WEB_PAGE = "it is a web page, as a failed download leaves. Download the file itself."
_DATA = (
    "this looks like data. Name the config or the model first, or have one written: "
    "oarlock init {word}"
)

_STARTS = {
    rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": _PYTORCH,  # before it wrote ZIP files
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\x08[\x03-\x20][\x12\x1a\x3a]": _ONNX,  # ir_version, then the producer or the graph
    rb"\x08\x01\x12": _TENSORFLOW,  # a SavedModel
    rb"(?s:\n.{1,3}\n.+)\x12(\x0bPlaceholder|\x05Const)": _TENSORFLOW,  # a frozen graph
    rb"(?s:.{4})TFL3": _TENSORFLOW,
    rb"\x89HDF\r\n": _HDF5,
    rb"GGUF": _GGUF,
    rb"version https://git-lfs": _POINTER,
    rb"\s*<(?i:!doctype html|html)": _WEB_PAGE,
    rb"PAR1|ARROW1|\x93NUMPY|\x89PNG|\xff\xd8\xff": _DATA,
}
_MEMBERS = {"data.pkl": _PYTORCH, "model.weights.h5": _KERAS, "workbook.xml": _DATA}  # of a ZIP
_CONTENTS = {"saved_model.pb": _TENSORFLOW, "pytorch_model.bin": _PYTORCH}  # of a folder
# For formats with no start of their own, or a compressed one.
_NAMES = {
    r"\.onnx$": _ONNX,
    r"\.(joblib|pkl|pickle)(\.(z|gz|bz2|xz))?$": _PICKLE,
    r"\.ckpt\.(index|meta)$|\.data-\d+-of-\d+$|^variables\.index$": _TENSORFLOW,
    r"\.(csv|tsv|jsonl|conllu?)$": _DATA,
}


def refuse_unreadable(path: Path, error: type[Error]) -> None:
    """Raises `error` if this is a file or a folder of a known kind that Oarlock does not read."""
    if problem := _problem(path, error):
        raise error(f"{path}: {problem.format(name=path.as_posix(), word=quoted(path))}")


def _problem(path: Path, error: type[Error]) -> str | None:
    """Why Oarlock does not read the file or folder; None if it may."""
    if os.path.isdir(path):
        found = (text for name, text in _CONTENTS.items() if os.path.exists(path / name))
        return None if os.path.exists(path / MODEL_NAME) else next(found, None)
    if not os.path.isfile(path):  # a pipe can be read only once
        return None
    start = read_bytes(path, error, limit=128)
    # Safetensors and PaddlePaddle's merged models start with a length, which can look like any.
    if start[4:9] in (b"\0\0\0\0{", b"\0\0\0\0\n"):
        return None
    if start.startswith(b"PK\3\4"):
        return _of_archive(path)
    if start.startswith(b"\x89HDF\r\n") and ".caffemodel" in path.suffixes:
        return _CAFFE_HDF5
    by_start = (text for pattern, text in _STARTS.items() if re.match(pattern, start))
    by_name = (text for pattern, text in _NAMES.items() if re.search(pattern, path.name.lower()))
    return next(by_start, None) or next(by_name, None)


def _of_archive(path: Path) -> str | None:
    # Whoever reads it next reports any damage.
    with contextlib.suppress(zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        with zipfile.ZipFile(path) as archive:
            members = {name.rpartition("/")[2] for name in archive.namelist()}
        return next((text for member, text in _MEMBERS.items() if member in members), None)
    return None
