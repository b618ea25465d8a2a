"""The rest of a config, brought in line with an edited model."""

from __future__ import annotations

import copy
from collections.abc import Collection

from oarlock.graph.graph import Graph
from oarlock.proto import TrainerConfig


def with_model(settings: TrainerConfig, graph: Graph, resized: Collection[str]) -> TrainerConfig:
    """A copy of a config with the edited model. `resized` are the labels with other classes now."""
    config = copy.deepcopy(settings)
    config.model.CopyFrom(graph.config)
    data = config.data
    for index in reversed(range(len(data.columns))):
        entry = data.columns[index]
        if entry.layer not in graph.data:
            del data.columns[index]
        elif entry.layer in resized:
            for key in ("fitted", "vocabulary", "label_map"):
                entry.ClearField(key)
    if resized:  # their labels no longer fit
        data.ClearField("train")
        data.ClearField("test")
    if data.HasField("text") and data.text.next_layer not in graph.data:
        data.text.ClearField("next_layer")
    data.augment.layers[:] = [name for name in data.augment.layers if name in graph.data]
    if not data.augment.ListFields():
        data.ClearField("augment")
    if not data.ListFields():
        config.ClearField("data")
    return config
