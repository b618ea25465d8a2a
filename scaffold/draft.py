"""A config with its comments, as it is put together layer by layer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from oarlock.proto import TrainerConfig
from oarlock.proto.commented_yaml import Comments
from oarlock.proto.layer_names import Names
from oarlock.proto.yaml_format import scalar_text
from oarlock.scaffold.column_types import Guess

SIZED = "the data gives its size"  # the comment on such a layer
_LONGEST_NAME = 24
Size = TypeVar("Size")


def size_for(count: int, sizes: Mapping[float, Size]) -> Size:
    """The size for the first limit that a count is below."""
    return next(size for limit, size in sizes.items() if count < limit)


class Draft:
    """A config that layers and columns are added to. No layer gets a name that is `reserved`."""

    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self.config = TrainerConfig()
        self.comments = Comments()
        self._names = Names(reserved)
        self.weight_column: str | None = None  # it says how much each row counts in the costs
        self._weight_layer = ""

    def _layer_name(self, text: str) -> str:
        stem = re.sub(r"\W+", "_", text.lower()).strip("_")[:_LONGEST_NAME]
        return self._names.fresh(stem if stem[:1].isalpha() else f"column_{stem}")

    def layer(
        self,
        kind: str,
        name: str = "",
        comment: str = "",
        /,
        inputs: Sequence[str] = (),
        **fields: Any,
    ) -> str:
        """Adds a layer, and returns its name: a free one that is made of `name`, or else none."""
        layers = self.config.model.layers
        if comment:
            self.comments.beside["model", "layers", len(layers)] = comment
        layer = layers.add(type=kind, **fields)
        if name:
            layer.name = self._layer_name(name)
        for source in inputs:
            layer.inputs.add(input_layer_name=source)
        return layer.name

    def data(self, guess: Guess, **fields: Any) -> str:
        """Adds a column's own data layer, and returns its name."""
        settings = dict(guess.settings)
        name = self.layer("data", guess.name, **fields)
        self.column(name, guess.type, settings.pop("column", [guess.name]), **settings)
        return name

    def row_weights(self) -> list[str]:
        """The data layer of any weight column, which is added when it is first asked for."""
        if self.weight_column and not self._weight_layer:
            self._weight_layer = self.data(Guess(self.weight_column, "number"))
        return [self._weight_layer] if self._weight_layer else []

    def embedding(self, name: str, size: int, spread: float, **fields: Any) -> str:
        """Adds vectors for the ids of the layer before, whose first values have this spread."""
        vectors = self.layer("embedding", f"{name} vectors", size=size, **fields)
        self.parameter(f"_{vectors}.w0", initial_std=spread)
        return vectors

    def parameter(self, name: str, **fields: Any) -> None:
        self.config.model.parameters.add(name=name, **fields)

    def column(
        self,
        layer: str,
        kind: str,
        names: Sequence[str],
        label_map: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        """Adds an entry to data.columns."""
        entry = self.config.data.columns.add(layer=layer, type=kind, column=names, **settings)
        for old, new in (label_map or {}).items():
            entry.label_map.add(name=old, value=scalar_text(new))
