"""Shows how the time and memory of a tagger's training step grow with the sequences' length."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

CONFIG = Path(__file__).parent / "workloads" / "tagger.yaml"
LENGTHS = (500, 1000, 2000, 5000)
ROUNDS = 3


def measure(length: int) -> tuple[float, float]:
    """Milliseconds for a step on 8 sequences, and the process's peak memory in MB."""
    options = ["--json", f"--seq-len={length}", "--set=training.batch_size=8"]
    command = [sys.executable, "-m", "oarlock", "time", CONFIG, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        step_ms = json.load(child.stdout)["step_ms"]
        return step_ms, os.wait4(child.pid, 0)[2].ru_maxrss / 1024


if __name__ == "__main__":
    measure(1)  # fills the kernel cache
    idle = measure(1)[1]
    rounds = [[measure(length) for length in LENGTHS] for _ in range(ROUNDS)]
    print(f"length  step ms  ms per 100 steps  MB above {idle:.0f}  MB per 100 steps")
    for length, runs in zip(LENGTHS, zip(*rounds, strict=True), strict=True):
        ms, peak = map(statistics.median, zip(*runs, strict=True))
        used = peak - idle
        per_100 = 100 / length
        print(f"{length:6} {ms:8.1f} {ms * per_100:17.2f} {used:12.0f} {used * per_100:17.1f}")
