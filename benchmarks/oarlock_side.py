"""One measurement of Oarlock, or of onnxruntime on a model that it exported, as a line of JSON."""

import argparse
import itertools
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from accuracy import oarlock as command
from measuring import HERE, median_ms, peak_megabytes

import oarlock
from oarlock.data.dataset import Column
from oarlock.graph.engine import MOST_PLANS
from oarlock.graph.graph import Graph
from oarlock.trainer.export_check import padded
from oarlock.trainer.made_up import made_up_batch
from oarlock.trainer.opening import open_any

LENGTHS = {"tagger": (5, 50), "tagger_odd": (3, 61), "text_lstm": (100, 100)}
LENGTHS |= {"text_lstm_odd": (77, 77)}
PASSES = 4


def config_of(name: str) -> str:
    path = HERE / "workloads" / f"{name}.yaml"
    return str(path) if path.exists() else name


def made_up(name: str, graph: Graph, samples: int, seed: int = 0) -> dict[str, Column]:
    return made_up_batch(graph, samples, np.random.default_rng(seed), LENGTHS.get(name, (1, 1)))


def step(options: argparse.Namespace) -> dict[str, float]:
    """There are too many batches for any to find its plan kept, if their lengths differ."""
    job = open_any(config_of(options.model)).job
    size = job.config.training.batch_size
    batches = itertools.cycle(
        [made_up(options.model, job.graph, size, seed) for seed in range(MOST_PLANS + 1)]
    )
    trainer = oarlock.Trainer(config_of(options.model), threads=options.threads)
    ms = median_ms(lambda: trainer.step(next(batches)), options.seconds)
    return {"ms": ms, "peak_mb": peak_megabytes()}


def whole_pass(options: argparse.Namespace) -> dict[str, float]:
    """Milliseconds for each batch of `oarlock train`, which reads, shuffles, augments, scores."""
    job, arrays = open_any(config_of(options.model)).job, {}
    samples = options.batches * job.config.training.batch_size
    has_images = any(spec.is_image for spec in job.graph.data.values())
    for name, column in made_up(options.model, job.graph, samples).items():
        if isinstance(column, oarlock.Ragged):
            arrays |= {name: column.values, f"{name}.lengths": column.lengths}
        else:
            arrays[name] = (255 * column).astype(np.uint8) if column.ndim == 4 else column
    augment = ", augment: {flip: true, crop_padding: 4}" * has_images
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "data.npz"), **arrays)
        command(
            "train", config_of(options.model), f"--set=data={{train: {data}{augment}}}",
            f"--num-passes={PASSES}", f"--threads={options.threads}", f"--save-dir={folder}/run",
        )  # fmt: skip
        lines = Path(folder, "run", "metrics.jsonl").read_text().splitlines()
    seconds = statistics.median(json.loads(line)["seconds"] for line in lines[1:])
    return {"ms": 1000 * seconds / options.batches}


def inputs(options: argparse.Namespace) -> dict[str, Column]:
    batch = made_up(options.model, open_any(options.file).job.graph, options.batch)
    return {name: column for name, column in batch.items() if name != "label"}


def infer(options: argparse.Namespace) -> dict[str, float]:
    network, feed = oarlock.load(options.file, threads=options.threads), inputs(options)
    return {"ms": median_ms(lambda: network.forward(feed), options.seconds)}


def onnx(options: argparse.Namespace) -> dict[str, float]:
    import onnxruntime

    settings, feed = onnxruntime.SessionOptions(), {}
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
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--batches", type=int, default=100, help="in a pass")
    parser.add_argument("--batch", type=int, default=1, help="samples, for inference")
    parser.add_argument("--file", type=Path, help="the saved model, with its export beside it")
    options = parser.parse_args()
    print(json.dumps(modes[options.mode](options)))
