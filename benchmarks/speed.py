"""Measures training beside PyTorch, and inference beside onnxruntime.

The programs take turns, each in a process of its own, and every ratio is taken within a round.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import page
from accuracy import oarlock as command
from measuring import Ratio, ms_text, ratio, run, summary
from oarlock_side import config_of

import oarlock

QUICK_WORKLOADS = (
    *("mlp", "lenet", "autoencoder", "smallnet", "resnet20", "mobilenet"),
    *("tagger", "gpt"),
)
WORKLOADS = (*QUICK_WORKLOADS, "encoder", "text_lstm", "resnet18")
PREDICTORS = ("lenet", "resnet18", "text_lstm")


def in_turn(count: int, *programs: Callable[[], dict[str, Any]]) -> list[dict[str, list[float]]]:
    """The figures of each program, over `count` rounds in which they take turns."""
    rounds = [[program() for program in programs] for _ in range(count)]
    return [
        {key: [each[key] for each in own] for key in own[0]} for own in zip(*rounds, strict=True)
    ]


class Bench:
    """The tables of the page. Each public method yields a header and then rows."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self.step_ratios: dict[str, Ratio] = {}
        self._workloads = [name for name in WORKLOADS if name in (options.models or WORKLOADS)]

    def _ours(self, mode: str, name: str, *more: object) -> Callable[[], dict[str, Any]]:
        threads = f"--threads={self._options.threads}"
        return lambda: run("oarlock_side.py", mode, name, threads, *more)

    def _in_turn(self, *programs: Callable[[], dict[str, Any]]) -> list[dict[str, list[float]]]:
        return in_turn(self._options.rounds, *programs)

    def _beside_pytorch(self, names: list[str]) -> Iterator[list[str]]:
        yield ["Workload", "Oarlock, ms", "PyTorch, ms", "Times faster", "Peaks, MB"]
        peer = [f"--threads={self._options.threads}"]
        if self._options.compile:
            peer.append("--compile")
        for name in names:
            self._ours("step", name, "--seconds=0")()  # compiling would count in the peak
            ours, theirs = self._in_turn(
                self._ours("step", name), lambda name=name: run("torch_peer.py", name, *peer)
            )
            found = self.step_ratios[name] = ratio(theirs["best_ms"], ours["ms"])
            peaks = f"{max(ours['peak_mb']):.0f} and {min(theirs['peak_mb']):.0f}"
            yield [f"`{name}`", ms_text(ours["ms"]), ms_text(theirs["best_ms"]), f"{found}", peaks]

    def steps(self) -> Iterator[list[str]]:
        yield from self._beside_pytorch(self._workloads)
        mean = statistics.geometric_mean(self.step_ratios[name].median for name in self._workloads)
        yield ["Geometric mean", "", "", f"{mean:.2f}", ""]

    def twins(self) -> Iterator[list[str]]:
        yield from self._beside_pytorch([f"{name}_odd" for name in self._workloads])

    def overheads(self) -> Iterator[list[str]]:
        yield ["Workload", "One thread's time over two threads'", "A pass over its bare steps"]
        for name in (name for name in self._workloads if name in QUICK_WORKLOADS):
            batches = max(3, round(200 / self._ours("step", name, "--seconds=0.1")()["ms"]))
            alone, bare, whole = self._in_turn(
                self._ours("step", name, "--threads=1"),
                self._ours("step", name),
                self._ours("pass", name, f"--batches={batches}"),
            )
            scaling = ratio(alone["ms"], bare["ms"])
            yield [f"`{name}`", f"{scaling}", f"{summary(whole['ratio'])}"]

    def inference(self) -> Iterator[list[str]]:
        yield ["Model", "Batch", "Oarlock, ms", "onnxruntime, ms", "Times faster"]
        for name in (name for name in PREDICTORS if name in (self._options.models or PREDICTORS)):
            with tempfile.TemporaryDirectory() as folder:
                oarlock.save(oarlock.load(config_of(name)), model := Path(folder, "model.oarlock"))
                command("export", str(model), "-o", str(model.with_suffix(".onnx")))
                for batch in (1, 64):
                    given = name, f"--file={model}", f"--batch={batch}"
                    ours, theirs = self._in_turn(
                        self._ours("infer", *given), self._ours("onnx", *given)
                    )
                    found = str(ratio(theirs["ms"], ours["ms"]))
                    yield [
                        f"`{name}`",
                        f"{batch}",
                        ms_text(ours["ms"]),
                        ms_text(theirs["ms"]),
                        found,
                    ]


def headline(ratios: dict[str, Ratio]) -> str:
    """The README's sentence on the speed of a step."""
    medians = [found.median for found in ratios.values()]
    return (
        f"On two cores, a training step is {min(medians):.1f} to {max(medians):.1f} times as fast "
        f"as PyTorch's, and {statistics.geometric_mean(medians):.1f} times in the geometric mean.\n"
    )


def main() -> None:
    parts = ("steps", "twins", "overheads", "inference")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {' '.join(WORKLOADS)}; default: all")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--compile", action="store_true", help="also try torch.compile")
    parser.add_argument("--write", action="store_true", help="update the docs' figures")
    options = parser.parse_args()
    if unknown := set(options.models) - set(WORKLOADS):
        parser.error(f"unknown models: {' '.join(sorted(unknown))}")
    if options.write and (options.models or options.threads != 2 or options.rounds < 5):
        parser.error("the page has every model, on two threads, over at least five rounds")
    bench = Bench(options)
    sections = {"machine": page.machine(options.rounds)}
    print(sections["machine"])
    for part in options.parts:
        sections[part] = page.printed_table(getattr(bench, part)())
        print()
    if options.write:
        page.write(sections)
        if "steps" in sections:
            ratios = {name: bench.step_ratios[name] for name in WORKLOADS}
            page.draw(ratios)
            page.write({"speed": headline(ratios)}, page.README)


if __name__ == "__main__":
    main()
