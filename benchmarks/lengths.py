"""Shows how the time and memory of a tagger's training step grow with the sequences' length."""

import statistics

from measuring import run

LENGTHS = (500, 1000, 2000, 5000)
ROUNDS = 3


def measure(length: int) -> tuple[float, float]:
    """Milliseconds for a step on 8 sequences, and the process's peak memory in MB."""
    found = run("oarlock_side.py", "step", "tagger", "--batch=8", f"--length={length}")
    return found["ms"], found["peak_mb"]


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
