"""Scores the configs that `oarlock init` writes, unedited, on five public data sets."""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from accuracy import oarlock

Trial = tuple[list[object], Path]  # what `init` is given, and the test data


def random_split(
    source: Path, share: float, seed: int, train: Path, test: Path, header: int
) -> None:
    lines = source.read_bytes().splitlines(keepends=True)
    rows = lines[header:]
    random.Random(seed).shuffle(rows)
    count = round(share * len(rows))
    train.write_bytes(b"".join(lines[:header] + rows[count:]))
    test.write_bytes(b"".join(lines[:header] + rows[:count]))


def table(source: Path, folder: Path, *options: str) -> Iterator[Trial]:
    train = folder / "train.csv"
    test = folder / "test.csv"
    for seed in range(10):
        random_split(source, 0.2, seed, train, test, header=1)
        yield [train, *options], test


def temperatures(source: Path, folder: Path) -> Iterator[Trial]:
    header, *rows = source.read_bytes().splitlines(keepends=True)
    train = folder / "train.csv"
    test = folder / "test.csv"
    train.write_bytes(b"".join([header, *rows[:-730]]))
    test.write_bytes(b"".join([header, *rows[-730:]]))
    return iter([([train], test)] * 3)


def trials(name: str, data: Path, folder: Path) -> Iterator[Trial]:
    if name == "penguins":
        return table(data / "penguins/penguins.csv", folder, "--target=species")
    if name == "wine":
        return table(data / "wine-quality/winequality-red.csv", folder, "--task=regression")
    if name == "melbourne":
        return temperatures(data / "melbourne-temperatures/daily-min-temperatures.csv", folder)
    if name == "adult":
        labels = "--label-map=<=50K.=<=50K", "--label-map=>50K.=>50K"
        return iter([([data / "adult/adult.data", *labels], data / "adult/adult.test")] * 3)
    train, test = (data / f"japanese-vowels/JapaneseVowels_{part}.ts" for part in ("TRAIN", "TEST"))
    return iter([([train], test)] * 3)


TARGETS = {
    "penguins": ("accuracy", 0.97),
    "wine": ("rmse", 0.66),
    "adult": ("accuracy", 0.85),
    "vowels": ("accuracy", 0.96),
    "melbourne": ("rmse", 2.3),
}


def measure(name: str, data: Path) -> bool:
    (metric, target) = TARGETS[name]
    scores = []
    seconds = []
    processor = []
    with tempfile.TemporaryDirectory() as folder:
        for seed, (given, test) in enumerate(trials(name, data, Path(folder)), 1):
            config = Path(folder, "net.yaml")
            run = Path(folder, f"run{seed}")
            started = time.perf_counter()
            used = sum(os.times()[2:4])
            oarlock("init", *map(str, given), f"--output={config}")
            oarlock("train", str(config), f"--save-dir={run}", f"--seed={seed}")
            seconds.append(time.perf_counter() - started)
            processor.append(sum(os.times()[2:4]) - used)
            scores.append(json.loads(oarlock("test", str(run), str(test), "--json"))[metric])
    mean = statistics.mean(scores)
    print(
        f"{name:10} {metric:8} {mean:.4f} ({min(scores):.4f} to {max(scores):.4f}) target {target}"
        f"  {statistics.median(seconds):.1f} s, {statistics.median(processor):.1f} CPU s",
        flush=True,
    )
    return mean <= target if metric == "rmse" else mean >= target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with the data sets, as docs/performance.md lists them"
    )
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(TARGETS)}")
    options = parser.parse_args()
    met = [measure(name, options.data.resolve()) for name in options.names or TARGETS]
    sys.exit(0 if all(met) else 1)
