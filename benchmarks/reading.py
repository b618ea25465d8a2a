"""Times the reading of large tables, and takes the peak of private memory. It needs Linux.

`summary` fits the preprocessing and fills the cache; one pass of `train` then maps the cache.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

_BLOCK = 100_000


def write_table(path: Path, rows: int) -> None:
    """Eight numbers with a few gaps, two categories and a label."""
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal((_BLOCK, 8)).round(4)
    cells = np.where(rng.random(numbers.shape) < 0.01, "", numbers.astype(str))
    kinds = rng.choice(["north", "south", "east", "west"], (_BLOCK, 2))
    labels = np.where(numbers[:, :2].sum(1) > 0, "yes", "no")
    block = "".join(
        ",".join(row) + "\n" for row in np.column_stack([cells, kinds, labels]).tolist()
    )
    with path.open("w") as file:
        file.write(",".join([*(f"n{i}" for i in range(8)), "from", "to", "label"]) + "\n")
        file.writelines([block] * (rows // _BLOCK))


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the most anonymous memory in MB."""
    command = [sys.executable, "-m", "oarlock", *arguments]
    started = time.perf_counter()
    peak = 0
    environment = os.environ | {"OARLOCK_CACHE_DIR": str(folder / "cache")}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"oarlock {' '.join(arguments)} failed")
    return time.perf_counter() - started, peak / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 1_000_000, 10_000_000])
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "data.csv", _BLOCK)
        measure(folder, "init", "data.csv", "--target=label", "-o", "net.yaml")
        measure(folder, "train", "net.yaml", "--num-passes=1")  # compiles the kernels
        print("      rows  read: s     MB  train: s     MB")
        for rows in parser.parse_args().sizes:
            write_table(folder / "data.csv", rows)
            results.append(
                (
                    *measure(folder, "summary", "net.yaml"),
                    *measure(folder, "train", "net.yaml", "--num-passes=1"),
                )
            )
            print(f"{rows:10,}", "{:8.1f} {:6.0f} {:9.1f} {:6.0f}".format(*results[-1]), flush=True)
    growth = np.divide(results[1:], results[:-1])
    return 0 if (growth <= [12, 2, 12, 2]).all() else 1


if __name__ == "__main__":
    sys.exit(main())
