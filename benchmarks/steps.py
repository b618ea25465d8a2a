"""Times a whole training step in Oarlock and in PyTorch's best variant, and prints the ratios.

The two take turns, each in a process of its own, so that neither's spinning threads slow the other
and a drift in the machine's speed hits both alike.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from oarlock.machine import available_cores

HERE = Path(__file__).parent
TARGETS = {"lenet": 2.0, "autoencoder": 1.5, "smallnet": 1.1, "mlp": 1.0}
TARGETS |= {"resnet20": 1.0, "tagger": 1.8, "text_lstm": 1.1}
LENGTHS = {"tagger": "5:50", "text_lstm": "100"}


def measure(key: str, *arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)[key]


def compare(workload: str, rounds: int, threads: int, peer_options: list[str]) -> bool:
    config, same = HERE / "workloads" / f"{workload}.yaml", ("--threads", threads)
    timing = "time", config, "--json", "--seq-len", LENGTHS.get(workload, 1)
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(measure("step_ms", "-m", "oarlock", *timing, *same))
        theirs.append(measure("best_ms", HERE / "torch_peer.py", workload, *same, *peer_options))
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    ratio = statistics.median(ratios)
    print(
        f"{workload:12} {statistics.median(ours):10.2f} {statistics.median(theirs):10.2f} "
        f"{ratio:6.2f}x  {min(ratios):4.2f} to {max(ratios):4.2f} {TARGETS[workload]:6.1f}x",
        flush=True,
    )
    return ratio >= TARGETS[workload]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--compile", action="store_true", help="also try torch.compile")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(TARGETS):
        parser.error(f"unknown workloads: {' '.join(sorted(unknown))}")
    print(f"Medians of {options.rounds} rounds on {options.threads} threads")
    print(f"{'workload':12} Oarlock ms PyTorch ms   ratio  spread        target")
    met = [
        compare(workload, options.rounds, options.threads, ["--compile"] * options.compile)
        for workload in options.workloads or TARGETS
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
