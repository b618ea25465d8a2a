"""Times how long commands keep a user waiting, from the start of the process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import page
from measuring import HERE

from oarlock.configs import examples

COLD_RUNS = 3
WARM_RUNS = 7


def seconds(arguments: list[str], folder: Path, cache: Path, status: int = 0) -> float:
    environment = os.environ | {"OARLOCK_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "oarlock", *arguments]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"oarlock {' '.join(arguments)} exited {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - started


def rows(folder: Path) -> Iterator[list[str]]:
    def row(what: str, times: list[float]) -> list[str]:
        return [what, f"{statistics.median(times):.2f}"]

    yield ["Command", "Seconds"]
    cache = folder / "cache"
    yield row("`oarlock --help`", [seconds(["--help"], folder, cache) for _ in range(WARM_RUNS)])

    (folder / "bad.yaml").write_text("model: {layers: [{type: data, size: 4}, {type: fcc}]}")
    bad = ["train", "bad.yaml"]
    yield row("A config error", [seconds(bad, folder, cache, 2) for _ in range(WARM_RUNS)])

    seconds(["train", "penguins", "--save-dir=penguins"], folder, cache)
    penguins = (examples()["penguins"].parent / "penguins/penguins.csv").read_text()
    (folder / "row.csv").write_text("\n".join(penguins.split()[:2]))
    one_row = ["predict", "penguins", "row.csv"]
    times = [seconds(one_row, folder, folder / "empty") for _ in range(WARM_RUNS)]
    yield row("Predicting one row of a table, with an empty kernel cache", times)

    ids = np.arange(16 * 128).reshape(16, 128) % 65
    np.savez(folder / "lenet.npz", x=np.ones((64, 28, 28)), label=np.arange(64) % 10)
    np.savez(folder / "gpt.npz", x=ids, label=ids)
    for name in ("lenet", "gpt"):
        # A whole run on one batch, which bounds the time to the first batch from above.
        config = str(HERE / "workloads" / f"{name}.yaml")
        one_batch = ["train", config, "--num-passes=1", f"--set=data={{train: {name}.npz}}"]
        caches = [folder / f"{name}{n}" for n in range(COLD_RUNS)]
        times = [seconds(one_batch, folder, each) for each in caches]
        yield row(f"Training `{name}` on one batch, with an empty kernel cache", times)
        times = [seconds(one_batch, folder, caches[0]) for _ in range(WARM_RUNS)]
        yield row("The same with a full cache", times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = page.printed_table(rows(Path(scratch)))
    if options.write:
        page.write({"startup": table})
