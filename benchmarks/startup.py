"""Times how long commands keep a user waiting, from the start of the process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from oarlock.configs import examples


def seconds(arguments: list[str], folder: Path, cache: Path, status: int = 0) -> float:
    environment = os.environ | {"OARLOCK_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "oarlock", *arguments]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"oarlock {' '.join(arguments)} exited {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bad.yaml").write_text("model: {layers: [{type: data, size: 4}, {type: fcc}]}")
        np.savez(folder / "batch.npz", x=np.ones((64, 28, 28)), label=np.arange(64) % 10)
        # A whole run on one batch, which bounds the time to the first batch from above.
        one_batch = ["train", "lenet", "--num-passes=1", "--set=data={train: batch.npz}"]
        cold = [seconds(one_batch, folder, folder / f"cache{n}") for n in range(3)]
        cache = folder / "cache0"
        seconds(["train", "penguins", "--save-dir=penguins"], folder, cache)
        header, row = (
            (examples()["penguins"].parent / "penguins/penguins.csv").read_text().split()[:2]
        )
        (folder / "row.csv").write_text(f"{header}\n{row}\n")
        one_row = ["predict", "penguins", "row.csv"]
        rows = {
            "predicting one row, cold cache": (
                [seconds(one_row, folder, folder / "none") for _ in range(9)],
                1.5,
            ),
            "--help": ([seconds(["--help"], folder, cache) for _ in range(9)], 0.3),
            "a config error": (
                [seconds(["train", "bad.yaml"], folder, cache, 2) for _ in range(9)],
                1,
            ),
            "first batch of lenet, cold cache": (cold, 30),
            "first batch of lenet, warm cache": (
                [seconds(one_batch, folder, cache) for _ in range(9)],
                2,
            ),
        }
    for what, (times, limit) in rows.items():
        print(f"{what:34} {statistics.median(times):6.2f} s  (limit {limit} s)")
    return 0 if all(statistics.median(times) < limit for times, limit in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
