"""Measures two MPI ranks beside one."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import page
from measuring import ratio
from oarlock_side import config_of, write_data

from oarlock.model.opening import open_any

BATCHES = {"resnet20": 8, "smallnet": 30, "text_lstm": 4, "lenet": 200}  # in a pass
PASSES = 4


def step_ms(name: str, data: str, ranks: int = 1, copies: int = 1) -> float:
    """The time of a step of `oarlock train`, with one thread for each process.

    The first pass does not count. Copies run at once, each on its own part of the batch size, and
    the slowest counts.
    """
    size = open_any(config_of(name)).resolved.config.training.batch_size // copies
    command = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(ranks), sys.executable]
    command += ["-m", "oarlock", "train", config_of(name), f"--set=data={data}", "--threads=1"]
    command += [f"--set=training.batch_size={size}", f"--num-passes={PASSES}"]

    def train(_: int) -> float:
        with tempfile.TemporaryDirectory() as run:
            subprocess.run([*command, f"--save-dir={run}"], check=True, capture_output=True)
            passes = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines()[1:])
            return statistics.median(each["seconds"] for each in passes)

    with ThreadPoolExecutor(copies) as pool:
        return 1000 * max(pool.map(train, range(copies))) / (BATCHES[name] * copies)


def measured(names: list[str], rounds: int) -> Iterator[list[str]]:
    yield ["Workload", "One rank, ms", "Two ranks, ms", "Times faster", "Bound"]
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            data = write_data(name, BATCHES[name], Path(folder, "data.npz"))
            ways = (1, 1), (2, 1), (1, 2)
            times = [[step_ms(name, data, *way) for way in ways] for _ in range(rounds)]
        one, two, apart = zip(*times, strict=True)
        medians = (f"{statistics.median(each):.3g}" for each in (one, two))
        yield [f"`{name}`", *medians, f"{ratio(one, two)}", f"{ratio(one, apart)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {' '.join(BATCHES)}; default: all")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.write and options.models:
        parser.error("the page has every model")
    rows = measured(options.models or list(BATCHES), options.rounds)
    section = page.printed_table(rows)
    if options.write:
        page.write({"ranks": section})


if __name__ == "__main__":
    main()
