"""`oarlock predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels, open_model
from oarlock.commands.outputs import data_paths, protect_run
from oarlock.kernels.reference import Kernels


def predict(
    model: str,
    data: Path,
    output: Path | None,
    top_k: int | None,
    keep: Sequence[str],
    layer: str | None,
    overrides: Sequence[str],
    told: Mapping[str, Any],
    device: str,
    threads: int | None,
) -> None:
    output = None if output == Path("-") else output
    resolved, weights = open_model(model, overrides)
    from oarlock.commands.prediction_output import Output
    from oarlock.model.heads import heads_of
    from oarlock.model.predictor import predict as run_model

    def kernels_for(is_little: bool) -> Kernels:
        return open_kernels("reference" if is_little and device == "cpu" else device, threads)

    graph, heads = heads_of(resolved, layer)
    writer = Output(graph, heads, output, top_k, [data, *data_paths(resolved)])
    protect_run(resolved, writer.path)
    writer.write(run_model(resolved, graph, heads, weights, kernels_for, data, keep, told))
