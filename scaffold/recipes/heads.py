"""The last layer and the cost of each target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import SIZED, Draft
from oarlock.scaffold.survey import Survey

HEADS: dict[str, tuple[dict[str, str], str]] = {  # by the target's type: activation and cost
    "category": ({"active_type": "softmax"}, "cross_entropy"),
    "labels": ({"active_type": "sigmoid"}, "multi_binary_label_cross_entropy"),
    "number": ({}, "square_error"),
}


def add_heads(draft: Draft, survey: Survey, inputs: Sequence[str]) -> list[str]:
    """Adds an fc and a cost for each target, and returns the fcs' names."""
    bags = {layer.name for layer in draft.config.model.layers if layer.type == "embedding_bag"}
    predictions = []
    for guess in survey.targets:
        activation, cost = HEADS[guess.type]
        prediction = draft.layer("fc", "out", SIZED, inputs=inputs, **activation)
        for position in (n for n, name in enumerate(inputs) if name in bags):
            # A bag starts at zero, and this hands it each class's gradient undistorted.
            draft.parameter(f"_{prediction}.w{position}", initializer="orthogonal")
        add_cost(draft, cost, prediction, guess)
        predictions.append(prediction)
    return predictions


def add_cost(draft: Draft, kind: str, prediction: str, target: Guess, **fields: Any) -> None:
    """Adds the target's data layer, which gets `fields`, and a cost of this kind."""
    truth = draft.data(target, **fields)
    draft.layer(kind, "cost", inputs=[prediction, truth, *draft.row_weights()])
