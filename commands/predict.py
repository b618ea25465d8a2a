"""`oarlock predict` and `oarlock forecast`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.commands.prediction_output import PredictionWriter, write_array
from oarlock.errors import Error
from oarlock.model.outputs import data_paths, protect_run
from oarlock.model.predictor import TablePredictor
from oarlock.system.writing import claim_output


def predict(
    model: str,
    data: Path,
    output: Path | None,
    top_k: int | None,
    keep: Sequence[str],
    layer: str | None,
    interval: float | None,
    threshold: float | None,
    overrides: Sequence[str],
    read_overrides: Mapping[str, Any],
    device: str,
    threads: int | None,
) -> None:
    predictor = TablePredictor.open(
        model,
        overrides,
        layer=layer,
        interval=interval,
        threshold=threshold,
        device=device,
        threads=threads,
        open_kernels=open_kernels,
        is_used_once=True,
    )
    if output and output.suffix.lower() == ".npy":
        if top_k or keep or interval or threshold is not None:
            raise Error(
                f"{output}: an array has only the model's outputs. Remove --keep, --top-k, "
                "--interval and --threshold, or write a .csv file."
            )
        claim_output(output)
        protect_run(predictor.resolved, output)
        write_array(output, predictor.arrays(data, read_overrides))
        return
    pieces = predictor.pieces(data, keep, top_k, read_overrides)
    path = None if output == Path("-") else output
    sources = [data, *data_paths(predictor.resolved)]
    writer = PredictionWriter(path, predictor.outputs_images, sources)
    protect_run(predictor.resolved, writer.path)
    writer.write(pieces)


def forecast(
    model: str,
    history: Path | None,
    output: Path | None,
    steps: int | None,
    future: Path | None,
    interval: float | None,
    overrides: Sequence[str],
    read_overrides: Mapping[str, Any],
    device: str,
    threads: int | None,
) -> None:
    predictor = TablePredictor.open(
        model,
        overrides,
        interval=interval,
        device=device,
        threads=threads,
        open_kernels=open_kernels,
        is_used_once=True,
    )
    if output and output.suffix.lower() == ".npy":
        raise Error(f"{output}: a forecast is a table. End the name in .csv or .tsv.")
    writer = PredictionWriter(None if output == Path("-") else output, False, [])
    protect_run(predictor.resolved, writer.path)
    writer.write([predictor.forecast(history, steps, future, read_overrides)])
