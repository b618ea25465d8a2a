"""`oarlock predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.commands.prediction_output import PredictionWriter, write_array
from oarlock.errors import Error
from oarlock.model.outputs import data_paths, protect_run
from oarlock.model.predictor import Predictor
from oarlock.system.writing import claim_output


def predict(
    model: str,
    data: Path,
    output: Path | None,
    top_k: int | None,
    keep: Sequence[str],
    layer: str | None,
    overrides: Sequence[str],
    read_overrides: Mapping[str, Any],
    device: str,
    threads: int | None,
) -> None:
    predictor = Predictor.open(
        model, overrides, layer=layer, device=device, threads=threads, open_kernels=open_kernels
    )
    if output and output.suffix.lower() == ".npy":
        if top_k or keep:
            raise Error(f"{output}: an array has only numbers. Remove --keep and --top-k.")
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
