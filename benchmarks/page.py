"""Puts measured figures in docs/performance.md and the README, and draws the chart."""

import math
import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from measuring import HERE, Ratio

from oarlock.kernels.cpu.target import CPU_NAME, LANES
from oarlock.system.resources import available_cores

DOCS = HERE.parent / "docs"
README = HERE.parent / "README.md"
# The chart's layout, in pixels.
_LEFT = 110
_WIDTH = 520
_TOP = 44
_ROW = 28


def machine(rounds: int) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "torch", "onnxruntime"))
    return (
        f"{available_cores()} cores of {model[0] if model else platform.machine()} ({CPU_NAME}, "
        f"{32 * LANES}-bit vectors), {platform.system()}, Python {platform.python_version()},\n"
        f"{libraries}. Medians of {rounds} rounds, with the range in brackets.\n"
    )


def printed_table(rows: Iterable[list[str]]) -> str:
    """A Markdown table of a header and rows. Each row is also printed, as soon as it comes."""
    text = ""
    for number, row in enumerate(rows):
        lines = f"| {' | '.join(row)} |\n"
        if not number:
            lines += "|---" * len(row) + "|\n"
        print(lines, end="", flush=True)
        text += lines
    return text


def write(sections: Mapping[str, str], path: Path = DOCS / "performance.md") -> None:
    """Puts each section in a page, between its <!-- name --> and the next <!-- end -->."""
    text = path.read_text()
    for name, section in sections.items():
        before, marker, rest = text.partition(f"<!-- {name} -->\n")
        text = before + marker + section + rest[rest.index("<!-- end -->") :]
    path.write_text(text)


def draw(rows: Mapping[str, Ratio]) -> None:
    """Writes docs/speed.svg: a bar for each median, and a line for its range."""
    most = math.ceil(max(found.high for found in rows.values()))
    bottom = _TOP + _ROW * len(rows)

    def x(times: float) -> int:
        return round(_LEFT + _WIDTH * times / most)

    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="24">A training step: times as fast as PyTorch</text>',
    ]
    for tick in range(most + 1):
        parts += [
            f'<path d="M{x(tick)} {_TOP}V{bottom}" stroke="#ddd"/>',
            f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>',
        ]
    for number, (name, found) in enumerate(rows.items()):
        y = _TOP + _ROW * number + _ROW // 2
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{x(0)} {y}H{x(found.median)}" stroke="#7ab0dc" stroke-width="18"/>',
            f'<path d="M{x(found.low)} {y}H{x(found.high)}" stroke="#222"/>',
            f'<text x="{x(found.high) + 6}" y="{y + 4}">{found.median:.2f}</text>',
        ]
    size = f'width="{_LEFT + _WIDTH + 50}" height="{bottom + 28}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    (DOCS / "speed.svg").write_text("\n".join([start, *parts, "</svg>\n"]))
