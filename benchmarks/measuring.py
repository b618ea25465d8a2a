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


def ms_text(times: Sequence[float]) -> str:
    """The median of some times, to three digits."""
    median = statistics.median(times)
    return f"{median:.3g}" if median < 100 else f"{median:,.0f}"


def median_ms(call: Callable[[], object], seconds: float) -> float:
    """The median time of the calls that fit in `seconds`, and at least three; of one, for 0."""
    fewest = 3 if seconds else 1
    for _ in range(2):
        call()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < fewest or time.perf_counter() < deadline:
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
