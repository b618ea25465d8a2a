"""A model's tensors, in one safetensors file or in several, each read when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oarlock.errors import DataError
from oarlock.interop.huggingface.files import INDEX_NAME, WEIGHTS_NAME, ModelFiles
from oarlock.interop.huggingface.settings import Settings
from oarlock.interop.safetensors_file import read_tensor, read_types
from oarlock.interop.unreadable import refuse_unreadable
from oarlock.kernels.types import Array
from oarlock.system.extras import import_extra

_FLOATS = ("F64", "F32", "F16", "BF16")


def _shards(files: ModelFiles) -> list[Path]:
    if single := files.find(WEIGHTS_NAME):
        return [single]
    if files.find(INDEX_NAME) is None:
        raise DataError(
            f"{files.name}: it has no {WEIGHTS_NAME}. Pickled weights, such as pytorch_model.bin, "
            "could run code, and are not read. Load the model in transformers, call "
            "save_pretrained(FOLDER), and name that folder."
        )
    by_tensor = Settings.read(files, INDEX_NAME).get("weight_map")
    if not isinstance(by_tensor, dict):
        raise files.damaged(INDEX_NAME)
    return [files.require(name) for name in sorted(set(map(str, by_tensor.values())))]


class Tensors(Mapping[str, Array]):
    """The tensors by their names in PyTorch, as float32. None of them is kept."""

    def __init__(self, files: ModelFiles) -> None:
        self._model = files.name
        self._places: dict[str, tuple[Path, str]] = {}  # each one's file and type
        for shard in _shards(files):
            refuse_unreadable(shard, DataError)
            self._places |= {name: (shard, kind) for name, kind in read_types(shard).items()}

    def __getitem__(self, name: str) -> Array:
        shard, kind = self._places[name]
        if kind not in _FLOATS:
            raise DataError(
                f"{self._model}: {name} has the type {kind}, and Oarlock reads only floats. Choose "
                "a model that is not quantized."
            )
        if kind == "BF16":  # importing it gives NumPy that type
            import_extra("ml_dtypes", "hub", f"{self._model}: reading bfloat16")
        return read_tensor(shard, name).astype(np.float32, copy=False)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
