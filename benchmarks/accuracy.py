"""Trains the image examples on Fashion-MNIST, with several seeds."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def oarlock(*arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "oarlock", *arguments], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def accuracy(options: list[str], seed: int) -> tuple[float, float]:
    """And the seconds that training took."""
    with tempfile.TemporaryDirectory() as run:
        started = time.perf_counter()
        oarlock("train", *options, f"--save-dir={run}", f"--seed={seed}")
        seconds = time.perf_counter() - started
        return json.loads(oarlock("test", run, "--json"))["accuracy"], seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of the four files; the default is where dataset-fashion-mnist puts them",
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--convnet-seeds", type=int, default=1, help="each takes some minutes")
    options = parser.parse_args()
    whole = [
        f"--set=data.train={options.data / 'train-images-idx3-ubyte.gz'}",
        f"--set=data.test={options.data / 't10k-images-idx3-ubyte.gz'}",
    ]
    met = True
    for name, given, seeds, target in (
        ("lenet, the sample", ["lenet"], options.seeds, 0.84),
        ("lenet, all, 5 passes", ["lenet", *whole, "--num-passes=5"], options.seeds, 0.88),
        ("convnet, all", ["convnet", *whole], options.convnet_seeds, 0.93),
    ):
        if not seeds:
            continue
        scores, seconds = zip(*(accuracy(given, seed) for seed in range(1, seeds + 1)), strict=True)
        print(
            f"{name:20} seed 1: {scores[0]:.2%}  mean: {statistics.mean(scores):.2%}"
            f"  ({min(scores):.2%} to {max(scores):.2%})  target {target:.0%} {max(seconds):.0f} s",
            flush=True,
        )
        met &= min(scores) >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
