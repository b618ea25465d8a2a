"""Measures two MPI ranks beside one, and estimates what more hosts would give."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import page
from measuring import median_ms, ratio
from oarlock_side import config_of, made_up, write_data

from oarlock.kernels.devices import open_device
from oarlock.model.opening import open_any
from oarlock.system.ranks import Ranks
from oarlock.trainer.step import TrainStep

TARGETS = {"resnet20": 1.7}
BATCHES = {"resnet20": 8, "smallnet": 30, "text_lstm": 4, "lenet": 200}  # in a pass
PASSES, HOSTS = 4, (8, 64)
EXCHANGES_OF_A_RUN = 4  # in each step, for the scores, a stop and a checkpoint


class Network(NamedTuple):
    latency: float  # seconds
    bandwidth: float  # bytes a second


NETWORKS = {"10 Gbit/s": Network(50e-6, 1.25e9), "100 Gbit/s": Network(5e-6, 12.5e9)}


def step_ms(name: str, data: str, ranks: int = 1, copies: int = 1) -> float:
    """Of `oarlock train`, with one thread for each process. The first pass does not count.

    Copies run at once, each on its own part of the batch size, and the slowest counts.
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
    yield ["Workload", "One rank, ms", "Two ranks, ms", "Times faster", "Target", "Bound"]
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            data = write_data(name, BATCHES[name], Path(folder, "data.npz"))
            ways = (1, 1), (2, 1), (1, 2)
            times = [[step_ms(name, data, *way) for way in ways] for _ in range(rounds)]
        one, two, apart = zip(*times, strict=True)
        found, target = ratio(one, two), TARGETS.get(name, 0)
        medians = (f"{statistics.median(each):.3g}" for each in (one, two))
        short = " **short**" * (found.median < target)
        yield [f"`{name}`", *medians, f"{found}{short}", f"{target or ''}", f"{ratio(one, apart)}"]


class Echo(Ranks):
    """The first of two ranks, whose partner answers at once with the same. It counts the waits."""

    count, exchanges = 2, 0

    def stack(self, array: Any) -> Any:
        self.exchanges += 1
        return np.stack([array, array])

    def exchange(self, value: Any) -> list[Any]:
        self.exchanges += 2  # the sizes, then the values
        return [value, value]


def speed_up(hosts: int, ms: float, exchanges: int, size: int, network: Network) -> float:
    """Each host has a whole batch. None of the transfer is taken to overlap the backward pass."""
    waiting = (exchanges + 2) * math.log2(hosts) * network.latency
    moving = 2 * (hosts - 1) / hosts * size / network.bandwidth
    return hosts * ms / (ms + 1000 * (waiting + moving))


def estimate(name: str) -> list[str]:
    resolved, echo = open_any(config_of(name)).resolved, Echo()
    train_step = TrainStep(resolved._replace(ranks=echo), open_device(), None)
    batch = made_up(name, resolved.graph, resolved.config.training.batch_size)
    train_step.step(batch)
    exchanges = echo.exchanges + EXCHANGES_OF_A_RUN
    ms, size = (
        median_ms(lambda: train_step.step(batch), 3),
        train_step.engine.store.flat_grads.nbytes,
    )
    gains = (
        " and ".join(f"{speed_up(hosts, ms, exchanges, size, each):.2g}" for hosts in HOSTS)
        for each in NETWORKS.values()
    )
    return [f"`{name}`", f"{ms:.3g}", f"{size / 1e6:.2g}", f"{exchanges}", *gains]


def estimated(names: list[str]) -> Iterator[list[str]]:
    yield ["Workload", "Step, ms", "Gradients, MB", "Exchanges", *(f"At {n}" for n in NETWORKS)]
    yield from map(estimate, names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {' '.join(BATCHES)}; default: all")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if options.write and options.models:
        parser.error("the page has every model")
    names, sections = options.models or list(BATCHES), {}
    for part, rows in (("ranks", measured(names, options.rounds)), ("hosts", estimated(names))):
        sections[part] = "".join(f"{line}\n" for line in page.table(rows))
        print(sections[part], flush=True)
    if options.write:
        page.write(sections)
    return "**short**" in sections["ranks"]


if __name__ == "__main__":
    sys.exit(main())
