"""Scores the configs that `init` writes for five small sets of series, which `aeon` has."""

import argparse
import importlib.metadata
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator

import page
from accuracy import oarlock

SEEDS = (1, 2, 3)
NAMES = ("ArrowHead", "OSULeaf", "ACSF1", "GunPoint", "ItalyPowerDemand")
TARGET = 91


def measured(name: str, seed: int) -> tuple[float, float]:
    """The accuracy in percent, and the seconds of `init` and `train`."""
    stem = importlib.metadata.distribution("aeon").locate_file(f"aeon/datasets/data/{name}/{name}")
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        oarlock("init", f"{stem}_TRAIN.ts", f"--output={folder}/net.yaml")
        oarlock("train", f"{folder}/net.yaml", f"--save-dir={folder}/run", f"--seed={seed}")
        seconds = time.perf_counter() - started
        scores = json.loads(oarlock("test", f"{folder}/run", f"{stem}_TEST.ts", "--json"))
    return 100 * scores["accuracy"], seconds


def rows(means: list[float]) -> Iterator[list[str]]:
    yield ["Data", "Accuracy, %", "Seconds"]
    for name in NAMES:
        scores, seconds = zip(*(measured(name, seed) for seed in SEEDS), strict=True)
        means.append(statistics.mean(scores))
        spread = f"{min(scores):.1f} to {max(scores):.1f}"
        yield [name, f"{means[-1]:.1f} ({spread})", f"{statistics.median(seconds):.0f}"]
    yield ["Mean", f"{statistics.mean(means):.1f}", ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    found: list[float] = []
    table = page.printed_table(rows(found))
    if options.write:
        page.write({"series": table})
    sys.exit(statistics.mean(found) < TARGET)
