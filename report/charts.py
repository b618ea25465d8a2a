"""The geometry of charts, which the page's template draws as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

# Okabe and Ito's, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 350, 220, 56, 12, 10, 36
_MOST_POINTS, _MOST_DOTS = 500, 40
_PASS = "pass"


class Line(NamedTuple):
    """One series of a chart."""

    label: str
    colour: str
    points: Sequence[tuple[float, float]]
    is_dashed: bool = False
    shape: str = "line"  # or "dots", which are not joined; or "area", which the points enclose


class Tick(NamedTuple):
    """A labelled place on an axis, in pixels."""

    position: float
    label: str


class Dot(NamedTuple):
    """A marked point of a curve, in pixels, with its tooltip."""

    x: float
    y: float
    tip: str


class Curve(NamedTuple):
    """A line as it is drawn."""

    line: Line
    points: str  # as SVG's polyline takes them
    dots: list[Dot]


class Chart(NamedTuple):
    """A chart that is ready to draw."""

    title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    curves: list[Curve]
    x_title: str
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT
    right: int = _WIDTH - _RIGHT
    bottom: int = _HEIGHT - _BOTTOM


def colour(index: int) -> str:
    """The colour of the run at this place."""
    # The golden angle keeps any further hues apart.
    return _COLOURS[index] if index < len(_COLOURS) else f"hsl({index * 137.5 % 360:.0f},55%,45%)"


def _ticks(low: float, high: float, is_whole: bool = False) -> list[float]:
    """Round numbers from below `low` to above `high`."""
    span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = max(next(n * unit for n in (1, 2, 5, 10) if n * unit >= span / 5), is_whole)
    first = math.floor(low / step + 1e-9)
    last = math.ceil(high / step - 1e-9)
    return [n * step for n in range(first, max(last, first + 1) + 1)]


def _thinned(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    return [*points[: -1 : len(points) // _MOST_POINTS + 1], points[-1]]


def chart(
    title: str,
    lines: Sequence[Line],
    show: Callable[[float], str],
    x_title: str = _PASS,
    show_x: Callable[[float], str] | None = None,
) -> Chart:
    """Lays some lines out. `show` words a value, and `show_x` an x, unless those are whole.

    By pass, values that span more than a factor of 100 get a logarithmic axis.
    """
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    is_log = x_title == _PASS and min(ys) > 0 and max(ys) > 100 * min(ys)
    scale: Callable[[float], float] = math.log10 if is_log else float
    across = _ticks(min(xs), max(xs), show_x is None)
    show_x = show_x or "{:,.0f}".format
    up = _ticks(scale(min(ys)), scale(max(ys)), is_log)
    right = _WIDTH - _RIGHT
    bottom = _HEIGHT - _BOTTOM

    def x(value: float) -> float:
        return round(_LEFT + (right - _LEFT) * (value - across[0]) / (across[-1] - across[0]), 1)

    def y(level: float) -> float:
        return round(bottom - (bottom - _TOP) * (level - up[0]) / (up[-1] - up[0]), 1)

    def curve(line: Line) -> Curve:
        points = " ".join(f"{x(a)},{y(scale(b))}" for a, b in _thinned(line.points))
        most = {"line": 1 if line.is_dashed else _MOST_DOTS, "dots": math.inf, "area": 0}
        if len(line.points) > most[line.shape]:
            return Curve(line, points, [])
        dots = [
            Dot(
                x(a),
                y(scale(b)),
                f"{line.label}, {x_title} {show_x(a)}: {show(b)}".removeprefix(", "),
            )
            for a, b in line.points
        ]
        return Curve(line, points, dots)

    x_ticks = [Tick(x(tick), show_x(tick)) for tick in across]
    y_ticks = [Tick(y(level), show(10**level if is_log else level)) for level in up]
    return Chart(title, x_ticks, y_ticks, list(map(curve, lines)), x_title)


def sparkline(values: Sequence[float], width: int, height: int) -> str:
    """The points of a small polyline whose axis starts at zero."""
    top = max(values) or 1
    last = max(len(values) - 1, 1)
    points = [(width * i / last, height - 1 - (height - 2) * v / top) for i, v in enumerate(values)]
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in _thinned(points))
