"""Checks a GPU against the recorded cases and the reference, and times training beside PyTorch.

Both sides work in float32 with TF32 off. In each step they copy the batch from the host, read the
cost, and wait for the device. They take turns, each in a process of its own.

The exit status is 1 if a check fails or a target is missed, and 2 if something is not installed.
"""

import argparse
import collections
import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from typing import Any

import page
from measuring import HERE, ms_text, ratio, run
from speed import in_turn

from oarlock.errors import Error
from oarlock.kernels.devices import open_device

AHEAD = ("mlp", "lenet", "autoencoder", "tagger")
WORKLOADS = (*AHEAD, "smallnet", "resnet20", "text_lstm")
LEAST_RATIO = 0.5  # of the others
CHECKER = HERE.parent / "tests" / "support" / "device_checks.py"
_THREADS = 2  # on the host, for either side
_LONGEST_PROBLEM = 600  # characters
_ASK_PYTORCH = (
    "import json, torch as t; "
    "print(json.dumps([t.__version__, t.version.cuda, t.cuda.is_available()]))"
)


def apart(function: Callable[[str], str], device: str) -> str:
    """In a process that ends, since a GPU may admit only one at a time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, device).result()


def card_name(device: str) -> str:
    kernels: Any = open_device(device)
    return kernels.gpu.name if kernels.is_remote else f"{device}, which is no GPU"


def peer_version(device: str, python: str) -> str:
    advice = "or run the checks alone with --parts checks"
    try:
        said = subprocess.run([python, "-c", _ASK_PYTORCH], check=True, capture_output=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise Error(
            f"the timings need PyTorch, and {python} has none. Name a Python that has it with "
            f"--peer-python, {advice}."
        ) from None
    version, has_cuda, has_gpu = json.loads(said)
    if device.startswith("cuda") and not has_gpu:
        fault = "cannot open a GPU" if has_cuda else "was built without CUDA"
        raise Error(f"PyTorch {version} {fault}. Install a build that suits the driver, {advice}.")
    return f"PyTorch {version}"


def outcomes(device: str, words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each check's name and problem. If one ends the process, another goes on from the next."""
    done = 0
    while True:
        command = [sys.executable, CHECKER, device, str(done), *words]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as checker:
            lines = (json.loads(line) for line in checker.stdout)
            names = next(lines, None)
            for problem in lines:
                yield names[done], problem
                done += 1
        if names is None:
            yield "checks/start", f"the process ended with status {checker.returncode}"
            return
        if not names:
            raise Error(f"no check has {' or '.join(words)} in its name.")
        if checker.returncode and done < len(names):
            yield names[done], f"the process ended with status {checker.returncode}"
            done += 1
        if done == len(names):
            return


def check(options: argparse.Namespace) -> bool:
    passed = collections.Counter[str]()
    total = collections.Counter[str]()
    for name, problem in outcomes(options.device, options.only):
        group = name.partition("/")[0]
        total[group] += 1
        passed[group] += not problem
        if problem:
            print(f"FAILED {name}: {problem[:_LONGEST_PROBLEM]}", flush=True)
    rows = [[group, f"{passed[group]} of {total[group]}"] for group in total]
    print()
    page.printed_table([["Checks", "Passed"], *rows])
    return passed == total


def speed_row(name: str, ours: list[float], theirs: list[float]) -> tuple[list[str], bool]:
    """The row, and whether it meets its target."""
    found = ratio(theirs, ours)
    is_met = found.median > 1 if name in AHEAD else found.median >= LEAST_RATIO
    target = "above 1" if name in AHEAD else f"at least {LEAST_RATIO}"
    shown = f"{found}" if is_met else f"{found} **short**"
    return [f"`{name}`", ms_text(ours), ms_text(theirs), shown, target], is_met


def timed(name: str, options: argparse.Namespace) -> tuple[list[str], bool]:
    given = name, f"--device={options.device}", f"--seconds={options.seconds}"
    given += (f"--threads={_THREADS}",)
    sides = (
        partial(run, "oarlock_side.py", "step", *given),
        partial(run, "torch_peer.py", *given, python=options.peer_python),
    )
    try:
        ours, theirs = in_turn(options.rounds, *sides)
    except subprocess.CalledProcessError as error:
        side = "PyTorch" if "torch_peer" in error.cmd[1] else "Oarlock"
        return [f"`{name}`", "", "", f"**{side} failed**", ""], False
    return speed_row(name, ours["ms"], theirs["best_ms"])


def time_steps(options: argparse.Namespace) -> bool:
    met = []

    def rows() -> Iterator[list[str]]:
        yield ["Workload", "Oarlock, ms", "PyTorch, ms", "Times faster", "Target"]
        for name in options.workloads:
            row, is_met = timed(name, options)
            met.append(is_met)
            yield row

    print(f"\nMedians of {options.rounds} rounds, with the range in brackets.\n")
    page.printed_table(rows())
    return all(met)


def parse(parts: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu to try the command out")
    parser.add_argument(
        "--parts", nargs="+", choices=parts, default=parts, help="the checks need no PyTorch"
    )
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORD", help="the checks with one in their name"
    )
    parser.add_argument("--peer-python", default=sys.executable, help="the one that has PyTorch")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5, help="of each side in a round")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.device == "reference" and "speed" in options.parts:
        parser.error("PyTorch has no device like the reference. Add --parts checks")
    return options


def main() -> int:
    parts = {"checks": check, "speed": time_steps}
    options = parse(list(parts))
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # binds cuBLAS and cuDNN, whoever calls them
    try:
        print(f"Device: {apart(card_name, options.device)}", flush=True)
        if "checks" in options.parts and not find_spec("pytest"):
            raise Error("the layers' cases are in the tests, which need pytest. Install it.")
        if "speed" in options.parts:
            print(f"Beside: {peer_version(options.device, options.peer_python)}", flush=True)
        results = [parts[part](options) for part in options.parts]
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print("\nAll passed." if all(results) else "\nA check failed, or a target was missed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
