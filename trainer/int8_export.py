"""Writes a model in int8, and scores it before and after: what `export --quantize` does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.data.table import TableSource
from oarlock.errors import Error
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.model import model_file
from oarlock.model.intervals import checksum_of
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run
from oarlock.model.quantizing import quantized
from oarlock.runtime.fixed_weights import FixedWeights
from oarlock.system.writing import claim_output, reporting, write_atomically
from oarlock.trainer.evaluation import evaluate_model


class Int8Export(NamedTuple):
    """What was written. Each pair is of the float32 model, and then of the int8 one."""

    weight_bytes: tuple[int, int]
    scores: dict[str, tuple[float, float]]  # empty if there was no data


def export_int8(
    model: str,
    output: Path,
    data: TableSource | None = None,
    read_overrides: Mapping[str, Any] | None = None,
    open_kernels: Callable[[], Kernels] = open_device,
) -> Int8Export:
    """Writes `model` to `output`. The data only scores it: the weights do not depend on it."""
    if output.suffix.lower() != ".safetensors":
        raise Error(f"{output}: an int8 model is a model file. End its name in .safetensors.")
    claim_output(output)
    opened = open_any(model, models_first=True)
    resolved = opened.resolved
    original = FixedWeights.of(opened.required_weights(model))
    protect_run(resolved, output)
    weights = quantized(resolved, original)
    calibration = resolved.config.calibration
    if calibration.heads and calibration.weights_checksum == checksum_of(original):
        calibration.weights_checksum = checksum_of(weights)  # so that its intervals still hold
    content = model_file.encode(resolved.config, weights)
    float_bytes = 4 * sum(each.size for each in resolved.graph.parameters.values())
    sizes = float_bytes, sum(weights.stored(name).nbytes for name in weights)
    scores = {}
    if data is not None:
        resolved.graph.require_objective()
        options: dict[str, Any] = {"read_overrides": read_overrides, "open_kernels": open_kernels}
        before = evaluate_model(resolved, original, data, **options).scores
        after = evaluate_model(resolved, weights, data, **options).scores
        scores = {key: (before[key], after[key]) for key in before if key in after}
    with reporting(output):
        write_atomically(output, *content)
    return Int8Export(sizes, scores)
