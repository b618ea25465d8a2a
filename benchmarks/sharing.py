"""Times two trainings at once, with the default threads and with one thread each."""

import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from accuracy import oarlock

ROUNDS = 7


def step_ms(name: str, *options: str) -> float:
    """The mean of two processes that run side by side."""
    with ThreadPoolExecutor(2) as pool:
        texts = pool.map(lambda _: oarlock("time", name, "--json", *options), range(2))
        return statistics.mean(json.loads(text)["step_ms"] for text in texts)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["lenet", "convnet"]:
        step_ms(name)  # compiles the kernels
        ratios = [step_ms(name) / step_ms(name, "--threads=1") for _ in range(ROUNDS)]
        print(
            f"{name:10} default threads take {statistics.median(ratios):.2f} times as long as one "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )
