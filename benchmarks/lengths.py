"""Shows how the time and memory of a training step grow with the sequences' length."""

import argparse
from collections.abc import Iterator

import page
from measuring import ms_text, run

# A workload, the sequences in its batch, and their lengths.
CASES = (("tagger", 8, (500, 5000)), ("gpt", 1, (1600, 4096, 16384)))


def measure(name: str, batch: int, length: int) -> dict[str, float]:
    sizes = f"--batch={batch}", f"--length={length}"
    return run("oarlock_side.py", "step", name, *sizes, "--seconds=0")


def rows() -> Iterator[list[str]]:
    yield ["Model", "Sequences", "Steps in each", "Step, ms", "Peak, MB", "Above one step's, MB"]
    for name, batch, lengths in CASES:
        measure(name, batch, lengths[0])  # compiling would count in the peak
        measure(name, batch, 1)
        idle = measure(name, batch, 1)["peak_mb"]
        for length in lengths:
            found = measure(name, batch, length)
            memory = f"{found['peak_mb']:.0f}", f"{found['peak_mb'] - idle:.0f}"
            yield [f"`{name}`", f"{batch}", f"{length:,}", ms_text([found["ms"]]), *memory]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    table = page.printed_table(rows())
    if options.write:
        page.write({"lengths": table})
