"""One measurement of Oarlock, or of onnxruntime on a model that it exported, as a line of JSON."""

import argparse
import contextlib
import io
import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import HERE, median_ms, peak_megabytes

import oarlock
from oarlock.data.dataset import Batch, Column
from oarlock.graph.graph import Graph
from oarlock.kernels.devices import open_device
from oarlock.model.export_check import padded
from oarlock.model.opening import open_any
from oarlock.model.synthetic import synthetic_batch
from oarlock.report.progress import progress_display
from oarlock.runtime.engine import MOST_PLANS
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import TrainLoop, Watcher
from oarlock.trainer.run import SavedRun
from oarlock.trainer.run_folder import claim_folder

LENGTHS = {  # the shortest and the longest sequence of a batch
    "tagger": (5, 50),
    "tagger_odd": (3, 61),
    "text_lstm": (100, 100),
    "text_lstm_odd": (77, 77),
    "encoder": (8, 64),
    "encoder_odd": (5, 77),
    "gpt": (128, 128),
    "gpt_odd": (211, 211),
}
PASSES = 6


def config_of(name: str) -> str:
    path = HERE / "workloads" / f"{name}.yaml"
    return str(path) if path.exists() else name


def synthetic(name: str, graph: Graph, samples: int, seed: int = 0) -> dict[str, Column]:
    return synthetic_batch(graph, samples, np.random.default_rng(seed), LENGTHS.get(name, (1, 1)))


def step(options: argparse.Namespace) -> dict[str, float]:
    """The time of `Trainer.step`. No batch comes twice while a plan for its lengths is kept."""
    resolved = open_any(config_of(options.model)).resolved
    size = options.batch or resolved.config.training.batch_size
    batches = itertools.cycle(
        [synthetic(options.model, resolved.graph, size, seed) for seed in range(MOST_PLANS + 1)]
    )
    trainer = oarlock.Trainer(
        config_of(options.model), threads=options.threads, device=options.device
    )
    kernels = trainer.network._engine.kernels

    def finished_step() -> None:
        trainer.step(next(batches))
        kernels.wait()

    ms = median_ms(finished_step, options.seconds)
    return {"ms": ms, "peak_mb": peak_megabytes()}


class BareSteps(Watcher):
    """After each pass of a run, it times `Trainer.step` alone on as many batches."""

    def __init__(self, options: argparse.Namespace, batches: list[Batch]) -> None:
        self._trainer = oarlock.Trainer(config_of(options.model), threads=options.threads)
        self._batches = batches
        self.ratios = list[float]()

    def end_pass(self, loop: TrainLoop) -> None:
        batches = itertools.cycle(self._batches)
        started = time.perf_counter()
        for batch in itertools.islice(batches, loop.batches):
            self._trainer.step(batch)
        self.ratios.append(loop.history[-1]["seconds"] / (time.perf_counter() - started))


def write_data(name: str, batches: int, path: Path) -> str:
    """Returns the config's data section. Images are bytes, and are flipped and cropped."""
    resolved = open_any(config_of(name)).resolved
    arrays = {}
    for key, column in synthetic(
        name, resolved.graph, batches * resolved.config.training.batch_size
    ).items():
        if isinstance(column, oarlock.Ragged):
            arrays |= {key: column.values, f"{key}.lengths": column.lengths}
        else:
            arrays[key] = (255 * column).astype(np.uint8) if column.ndim == 4 else column
    np.savez(path, **arrays)
    has_images = any(spec.is_image for spec in resolved.graph.data.values())
    return f"{{train: {path}{', augment: {flip: true, crop_padding: 4}' * has_images}}}"


def whole_pass(options: argparse.Namespace) -> dict[str, float]:
    """What `oarlock train` runs. The first pass, which loads the kernels, does not count."""
    with tempfile.TemporaryDirectory() as name:
        section = write_data(options.model, options.batches, Path(name, "data.npz"))
        settings = f"data={section}", f"training.num_passes={PASSES}"
        resolved, data = read_run_data(open_any(config_of(options.model), settings).resolved)
        batches = data.train.batches(resolved.config.training.batch_size)
        bare = BareSteps(options, list(itertools.islice(batches, MOST_PLANS + 1)))
        with (
            claim_folder(Path(name, "run"), "", False) as folder,
            contextlib.redirect_stderr(io.StringIO()),
            progress_display() as display,
        ):
            kernels = open_device("cpu", options.threads)
            SavedRun(resolved, data, folder, False).train(kernels, [display, bare], None)
    return {"ratio": statistics.median(bare.ratios[1:])}


def inputs(options: argparse.Namespace) -> dict[str, Column]:
    batch = synthetic(options.model, open_any(options.file).resolved.graph, options.batch)
    return {name: column for name, column in batch.items() if name != "label"}


def infer(options: argparse.Namespace) -> dict[str, float]:
    network = oarlock.load(options.file, threads=options.threads)
    feed = inputs(options)
    return {"ms": median_ms(lambda: network.forward(feed), options.seconds)}


def onnx(options: argparse.Namespace) -> dict[str, float]:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    feed = {}
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(options.file.with_suffix(".onnx"), settings)
    for name, column in inputs(options).items():
        feed[name] = padded(column)
        if isinstance(column, oarlock.Ragged):
            feed[f"{name}.lengths"] = column.lengths
    return {"ms": median_ms(lambda: session.run(None, feed), options.seconds)}


if __name__ == "__main__":
    modes = {"step": step, "pass": whole_pass, "infer": infer, "onnx": onnx}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("model")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu", help="of a step")
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--batches", type=int, default=100, help="in a pass")
    parser.add_argument("--batch", type=int, help="samples; a step has the config's by default")
    parser.add_argument("--length", type=int, help="of every sequence")
    parser.add_argument("--file", type=Path, help="the saved model, with its export beside it")
    options = parser.parse_args()
    if options.length:
        LENGTHS[options.model] = options.length, options.length
    print(json.dumps(modes[options.mode](options)))
