"""Puts a config together layer by layer, with a way to read each of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.errors import DataError
from oarlock.interop.huggingface.files import ModelFiles
from oarlock.interop.huggingface.tensors import Tensors
from oarlock.kernels.types import Array
from oarlock.proto import ModelConfig, TrainerConfig, blocks
from oarlock.proto.source import Source

Weight: TypeAlias = Callable[[], Array]
Weights: TypeAlias = Mapping[str, Weight]  # of one layer, by the ends of their names, such as w0

_OLD_NAMES = {"LayerNorm.weight": "LayerNorm.gamma", "LayerNorm.bias": "LayerNorm.beta"}


class StoredWeights:
    """The tensors of a model, in the layouts of our layers. Each is read only when it is called.

    A model with a head has `prefix` before the names of all the others.
    """

    def __init__(self, files: ModelFiles, prefix: str = "") -> None:
        self._model = files.name
        self._tensors = Tensors(files)
        self._prefix = prefix

    def _stored_name(self, name: str) -> str | None:
        older = (name.replace(new, old) for new, old in _OLD_NAMES.items())
        spellings = (start + own for own in (name, *older) for start in (self._prefix, ""))
        return next((each for each in spellings if each in self._tensors), None)

    def __contains__(self, name: str) -> bool:
        return self._stored_name(name) is not None

    def tensor(self, name: str, convert: Callable[[Array], Array] = np.asarray) -> Weight:
        stored = self._stored_name(name)
        if stored is None:
            raise DataError(
                f"{self._model}: its weights have no {name}, which its config.json calls for. Get "
                "a whole copy of the model."
            )

        def read() -> Array:
            try:
                return convert(self._tensors[stored])
            except (ValueError, IndexError):
                raise self._misfit(stored) from None

        return read

    def _misfit(self, name: str) -> DataError:
        return DataError(f"{self._model}: the shape of {name} does not fit its config.json.")

    def _side_by_side(self, parts: Sequence[Weight], name: str) -> Weight:
        def join() -> Array:
            try:
                return np.concatenate([part() for part in parts], axis=-1)
            except ValueError:
                raise self._misfit(name) from None

        return join if len(parts) > 1 else parts[0]

    def _bias(self, module: str) -> Weight:
        """A module's bias, or zeros if it has none."""
        if f"{module}.bias" in self:
            return self.tensor(f"{module}.bias")
        return self.tensor(f"{module}.weight", lambda w: np.zeros(len(w), np.float32))

    def linear(self, *modules: str, key: str = "w0", is_transposed: bool = True) -> Weights:
        """The weights and the bias of some nn.Linear modules, with their outputs side by side."""
        convert = np.transpose if is_transposed else np.asarray
        matrices = [self.tensor(f"{module}.weight", convert) for module in modules]
        return {
            key: self._side_by_side(matrices, modules[0]),
            "wbias" if key == "w0" else f"{key}bias": self._side_by_side(
                [self._bias(module) for module in modules], modules[0]
            ),
        }

    def norm(self, module: str) -> Weights:
        return {"w0": self.tensor(f"{module}.weight"), "wbias": self._bias(module)}


class Net:
    """A config that layers are added to, and how to read the weights of each."""

    def __init__(self) -> None:
        self.config = TrainerConfig()
        self.weights: dict[str, Weight] = {}  # by parameter

    def add(
        self,
        kind: str,
        name: str,
        weights: Weights | None = None,
        inputs: Sequence[str] = (),
        **fields: Any,
    ) -> str:
        """Adds a layer, and returns its name. A drop_rate of 0 is left out."""
        given = {key: value for key, value in fields.items() if value or "drop_rate" not in key}
        layer = self.config.model.layers.add(type=kind, name=name, **given)
        for source in inputs:
            layer.inputs.add(input_layer_name=source)
        self._keep(name, weights or {}, fields.get("bias", True))
        return name

    def _keep(self, layer: str, weights: Weights, has_bias: bool) -> None:
        for key, weight in weights.items():
            if has_bias or not key.endswith("bias"):
                self.weights[f"_{layer}.{key}"] = weight

    def add_block(self, kind: str, name: str, weights: Sequence[Weights], **fields: Any) -> str:
        """Adds a ready block. `weights` are those of its layers in turn, but for its sums."""
        self.add(kind, name, **fields)
        alone = ModelConfig(layers=[{"type": "data"}, self.config.model.layers[-1]])
        blocks.expand(alone, Source())
        layers = [layer for layer in alone.layers[1:] if layer.type != "addto"]
        for layer, own in zip(layers, weights, strict=True):
            self._keep(layer.name, own, layer.bias)
        return name

    def column(self, layer: str, kind: str, **fields: Any) -> None:
        self.config.data.columns.add(layer=layer, type=kind, **fields)
