"""Puts measured tables in docs/performance.md, and draws its chart."""

import math
import platform
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from measuring import HERE, Ratio

from oarlock.kernels.cpu.target import CPU_NAME, LANES
from oarlock.system.resources import available_cores

DOCS = HERE.parent / "docs"
_LEFT, _WIDTH, _TOP, _ROW = 110, 520, 44, 28  # pixels


def machine(rounds: int) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "torch", "onnxruntime"))
    return (
        f"{available_cores()} cores of {model[0] if model else platform.machine()} ({CPU_NAME}, "
        f"{32 * LANES}-bit vectors), {platform.system()}, Python {platform.python_version()},\n"
        f"{libraries}. Medians of {rounds} rounds, with the range in brackets.\n"
    )


def table(rows: Iterable[list[str]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield f"| {' | '.join(row)} |"
        if not number:
            yield "|---" * len(row) + "|"


def write(sections: Mapping[str, str]) -> None:
    """Each replaces what stands between <!-- name --> and <!-- end -->."""
    text = (path := DOCS / "performance.md").read_text()
    for name, section in sections.items():
        before, marker, rest = text.partition(f"<!-- {name} -->\n")
        text = before + marker + section + rest[rest.index("<!-- end -->") :]
    path.write_text(text)


def draw(rows: Mapping[str, tuple[Ratio, float]]) -> None:
    """A bar for each median, a line for its range, and a mark for its target."""
    most = math.ceil(max(found.high for found, _ in rows.values()))
    bottom = _TOP + _ROW * len(rows)

    def x(times: float) -> int:
        return round(_LEFT + _WIDTH * times / most)

    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="24">A training step: times as fast as PyTorch. '
        "The red mark is the target.</text>",
    ]
    for tick in range(most + 1):
        parts += [
            f'<path d="M{x(tick)} {_TOP}V{bottom}" stroke="#ddd"/>',
            f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>',
        ]
    for number, (name, (found, target)) in enumerate(rows.items()):
        y = _TOP + _ROW * number + _ROW // 2
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{x(0)} {y}H{x(found.median)}" stroke="#7ab0dc" stroke-width="18"/>',
            f'<path d="M{x(found.low)} {y}H{x(found.high)}" stroke="#222"/>',
            f'<path d="M{x(target)} {y - 11}v22" stroke="#c0392b" stroke-width="2"/>',
            f'<text x="{x(found.high) + 6}" y="{y + 4}">{found.median:.2f}</text>',
        ]
    size = f'width="{_LEFT + _WIDTH + 50}" height="{bottom + 28}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    (DOCS / "speed.svg").write_text("\n".join([start, *parts, "</svg>\n"]))
