"""One function for each command that takes a config or a model.

Each checks its config before it imports NumPy, unless it has columns to fit first, and its
data before it opens a device.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.commands import score_report
from oarlock.commands import text as reports
from oarlock.commands.outputs import data_paths, protect_run
from oarlock.errors import Error, RunError
from oarlock.model.opening import open_any
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.run_files import run_named_by
from oarlock.report import drawing
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer.mpi.consistency import open_together, require_agreement

if TYPE_CHECKING:
    from oarlock.data.dataset import Dataset
    from oarlock.kernels.interface import Array, Kernels


def open_kernels(device: str, threads: int | None, ranks: Ranks = ALONE) -> Kernels:
    import threadpoolctl

    from oarlock.kernels.devices import open_device

    threads = threads or ranks.cores
    kernels = open_device(device, threads, ranks.local_number)
    if threads:  # NumPy's BLAS, which the reference kernels use, has a pool of its own
        threadpoolctl.threadpool_limits(threads)
    return kernels


def open_model(
    model: str, overrides: Sequence[str], parameters: Path | None = None, ranks: Ranks = ALONE
) -> tuple[ResolvedConfig, Mapping[str, Array]]:
    opened = open_together(ranks, model, overrides, parameters, models_first=True)
    if (weights := ranks.from_first(lambda: opened.all_weights(parameters))) is None:
        raise Error(f"{model} is a config, with no weights. Train it, and name the run folder.")
    return opened.resolved, weights


def test(
    model: str,
    data: Path | None,
    overrides: Sequence[str],
    label_map: Mapping[str, str],
    told: Mapping[str, Any],
    as_json: bool,
    device: str,
    threads: int | None,
    parameters: Path | None = None,
    ranks: Ranks = ALONE,
) -> None:
    resolved, weights = open_model(model, overrides, parameters, ranks)
    protect_run(resolved, None)
    resolved.graph.require_objective()
    stored = resolved.config.data.test
    if data is None and not os.path.exists(stored):
        if stored:
            problem = f"its data.test, {stored}, is not there"
        elif resolved.source.name.endswith(".safetensors") and not run_named_by(
            Path(resolved.source.name)
        ):
            problem = "it has no data.test: a model file does not record where its data was"
        else:
            problem = "it has no data.test"
        raise Error(f"{model}: {problem}. Name the data: oarlock test {model} FILE")
    from oarlock.model.preprocessing import rename_labels
    from oarlock.trainer.datasets import read_for
    from oarlock.trainer.metrics.scores import Scores, evaluate

    rename_labels(resolved.as_config, label_map)
    dataset, scores = read_for(resolved, data or Path(stored), told), Scores(resolved, in_full=True)
    require_agreement(resolved, {"test": dataset})
    engine = resolved.start(open_kernels(device, threads, ranks), weights)
    result = evaluate(resolved, engine, dataset, scores)
    if ranks.is_first:
        details = scores.details()
        print(json.dumps(result | details) if as_json else score_report.text(result, details))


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


def checkgrad(
    config: str,
    overrides: Sequence[str],
    checkgrad_eps: float,
    device: str,
    threads: int | None,
    parameters: Path | None = None,
) -> None:
    opened = open_any(config, overrides, initial=parameters)
    resolved, weights = (
        opened.resolved,
        opened.all_weights(parameters) if parameters else opened.weights,
    )
    protect_run(resolved, None)
    resolved.graph.require_objective()
    from oarlock.trainer.datasets import read_configured

    # A model must not need the files that it was trained on.
    path = resolved.config.data.train
    has_data = path and (weights is None or os.path.exists(path))
    dataset = read_configured(resolved, "train") if has_data else None
    require_right_gradients(
        resolved, dataset, open_kernels(device, threads), checkgrad_eps, weights
    )


def require_right_gradients(
    resolved: ResolvedConfig,
    dataset: Dataset | None,
    kernels: Kernels,
    step: float,
    weights: Mapping[str, Array] | None,
) -> None:
    from oarlock.trainer.checkgrad import check_gradients, sample_batch

    seed = resolved.config.training.seed
    feed = sample_batch(resolved.graph, dataset, seed)
    report = check_gradients(resolved.graph, feed, kernels, seed, step, weights)
    print(reports.gradient_table(resolved.graph, report), flush=True)
    if not report.passed:
        raise RunError(reports.gradient_failure(resolved.graph, report))


def time(
    config: str,
    overrides: Sequence[str],
    seq_len: tuple[int, int],
    as_json: bool,
    device: str,
    threads: int | None,
) -> None:
    resolved, weights, _ = open_any(config, overrides)
    protect_run(resolved, None)
    resolved.require_trainable()
    from oarlock.trainer.timing import sgemm_gflops, time_steps

    kernels = open_kernels(device, threads)
    found = resolved, time_steps(resolved, kernels, seq_len, weights), sgemm_gflops(kernels)
    print(json.dumps(reports.timing_json(*found)) if as_json else reports.timing(*found))


def summary(config: str, overrides: Sequence[str], picture: Path | None) -> None:
    if picture:
        drawing.claim_drawing(picture)
    resolved, weights, _ = open_any(config, overrides)
    protect_run(resolved, picture)
    if resolved.graph.objective:
        resolved.graph.require_objective()
        resolved.warn_of_likely_mistakes()
    parts, files = [reports.layer_table(resolved.graph)], resolved.config.data
    if weights is None and (files.train or files.test):  # a model needs no other file
        from oarlock.trainer.datasets import read_configured, read_run_data

        if files.train:
            resolved, data = read_run_data(resolved)
        counts = data.counts() if files.train else {"test": len(read_configured(resolved, "test"))}
        parts.append(f"Data: {reports.data_line(resolved, counts)}.")
    if picture:
        drawing.draw(resolved.graph, picture)
    print("\n".join(parts))
