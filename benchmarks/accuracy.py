"""Trains the lenet example on its sample and on all of Fashion-MNIST, with several seeds."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def oarlock(*arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "oarlock", *arguments], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def accuracy(options: list[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as run:
        oarlock("train", "lenet", f"--save-dir={run}", f"--seed={seed}", *options)
        return json.loads(oarlock("test", run, "--json"))["accuracy"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of the four files; the default is where dataset-fashion-mnist puts them",
    )
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    whole = [
        f"--set=data.train={options.data / 'train-images-idx3-ubyte.gz'}",
        f"--set=data.test={options.data / 't10k-images-idx3-ubyte.gz'}",
        "--num-passes=5",
    ]
    met = True
    for name, extra, target in (("the sample", [], 0.84), ("all, 5 passes", whole, 0.88)):
        scores = [accuracy(extra, seed) for seed in range(1, options.seeds + 1)]
        print(
            f"{name:14} seed 1: {scores[0]:.2%}  mean: {statistics.mean(scores):.2%}"
            f"  ({min(scores):.2%} to {max(scores):.2%})  target {target:.0%}"
        )
        met &= min(scores) >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
