"""Scores the configs that `init` writes for text, unedited: offline, and with --pretrained auto."""

import argparse
import csv
import json
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import page
from accuracy import oarlock
from defaults import Trial, random_split

SEEDS = 3
WAYS = {"offline": [], "pretrained": ["--pretrained=auto"]}
SETS = {  # each one's title, and its metric
    "few": ("banking77, 10 rows a class", "accuracy"),
    "banking77": ("banking77", "accuracy"),
    "sick": ("SICK", "accuracy"),
    "wnut17": ("WNUT17", "chunk_f1"),
    "polarity": ("Sentence polarity", "accuracy"),
    "conll2000": ("CoNLL-2000", "chunk_f1"),
}


def ten_of_each(source: Path, target: Path) -> Path:
    with source.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    random.Random(0).shuffle(rows)
    seen = Counter[str]()
    with target.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for text, label in rows:
            seen[label] += 1
            if seen[label] <= 10:
                writer.writerow([text, label])
    return target


def polarity(source: Path, folder: Path) -> Iterator[Trial]:
    train = folder / "train"
    test = folder / "test"
    train.mkdir(), test.mkdir()
    for seed in range(3):
        for file in source.iterdir():
            random_split(file, 0.1, seed, train / file.name, test / file.name, header=0)
        yield [train], test


def trials(name: str, data: Path, folder: Path) -> Iterator[Trial]:
    if name == "polarity":
        return polarity(data / "sentence-polarity", folder)
    train, test = {
        "few": ("banking77/train.csv", "banking77/test.csv"),
        "banking77": ("banking77/train.csv", "banking77/test.csv"),
        "sick": ("sick/SICK_train.txt", "sick/SICK_test_annotated.txt"),
        "wnut17": ("wnut17/wnut17train.conll", "wnut17/emerging.test.annotated"),
        "conll2000": ("conll2000/train.txt", "conll2000/test.txt"),
    }[name]
    given = ten_of_each(data / train, folder / "few.csv") if name == "few" else data / train
    options = ["--drop=relatedness_score"] if name == "sick" else []
    return iter([([given, *options], data / test)] * SEEDS)


def measured(name: str, way: str, data: Path) -> list[str]:
    """The mean score with its range, and the median seconds of `init` and `train` together."""
    scores = []
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for seed, (given, test) in enumerate(trials(name, data, Path(folder)), 1):
            config = Path(folder, "net.yaml")
            run = Path(folder, f"run{seed}")
            started = time.perf_counter()
            oarlock("init", *map(str, given), *WAYS[way], f"--output={config}")
            oarlock("train", str(config), f"--save-dir={run}", f"--seed={seed}")
            seconds.append(time.perf_counter() - started)
            found = json.loads(oarlock("test", str(run), str(test), "--json"))
            scores.append(100 * found[SETS[name][1]])
    mean = f"{statistics.mean(scores):.2f} ({min(scores):.1f} to {max(scores):.1f})"
    return [mean, f"{statistics.median(seconds):.0f}"]


def rows(names: list[str], way: str, data: Path) -> Iterator[list[str]]:
    yield ["Data", "Metric", "Score, %", "Seconds"]
    for name in names:
        title, metric = SETS[name]
        yield [title, f"`{metric}`", *measured(name, way, data)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the data sets that the docs list")
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(SETS)}")
    options = parser.parse_args()
    page.printed_table(rows(options.names or list(SETS), options.way, options.data.resolve()))
