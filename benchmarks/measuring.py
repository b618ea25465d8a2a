"""What the benchmarks share: timing a call, and comparing programs that take turns."""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent


class Ratio(NamedTuple):
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.low:.2f} to {self.high:.2f})"


def summary(ratios: Sequence[float]) -> Ratio:
    return Ratio(statistics.median(ratios), min(ratios), max(ratios))


def ratio(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """Round by round, so that a drift in the machine's speed cancels."""
    return summary([a / b for a, b in zip(above, below, strict=True)])


def median_ms(call: Callable[[], object], seconds: float) -> float:
    for _ in range(2):
        call()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def peak_megabytes() -> float:
    """Of this program alone: getrusage would count the process that started it too."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def run(script: str, *arguments: object, python: str = sys.executable) -> dict[str, Any]:
    """In a process of its own, so that its spinning threads slow no other program."""
    command = [python, str(HERE / script), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
