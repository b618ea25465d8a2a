"""`oarlock summary`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from oarlock.commands.result_text import data_line, layer_table
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run
from oarlock.report import drawing
from oarlock.trainer.datasets import count_samples


def summary(config: str, overrides: Sequence[str], graph_file: Path | None) -> None:
    if graph_file:
        drawing.claim_drawing(graph_file)
    resolved, weights, _ = open_any(config, overrides)
    protect_run(resolved, graph_file)
    if resolved.graph.objective:
        resolved.graph.require_objective()
        resolved.warn_of_likely_mistakes()
    parts = [layer_table(resolved.graph)]
    if weights is None:  # a model needs no other file
        resolved, counts = count_samples(resolved)
        if counts:
            parts.append(f"Data: {data_line(resolved, counts)}.")
    if graph_file:
        drawing.draw(resolved.graph, graph_file)
    print("\n".join(parts))
