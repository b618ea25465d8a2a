"""Line charts as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oarlock.report.markup import Html, tag

# Okabe and Ito's, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 350, 220, 56, 12, 10, 36
_MOST_POINTS, _MOST_DOTS = 500, 40


class Line(NamedTuple):
    label: str
    colour: str
    points: Sequence[tuple[float, float]]
    is_dashed: bool = False


def colour(index: int) -> str:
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


def chart(title: str, lines: Sequence[Line], show: Callable[[float], str]) -> Html:
    """By pass. Values that span more than a factor of 100 get a logarithmic axis."""
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    is_log = min(ys) > 0 and max(ys) > 100 * min(ys)
    scale: Callable[[float], float] = math.log10 if is_log else float
    across = _ticks(min(xs), max(xs), True)
    up = _ticks(scale(min(ys)), scale(max(ys)), is_log)
    right = _WIDTH - _RIGHT
    bottom = _HEIGHT - _BOTTOM

    def x(value: float) -> float:
        return round(_LEFT + (right - _LEFT) * (value - across[0]) / (across[-1] - across[0]), 1)

    def y(level: float) -> float:
        return round(bottom - (bottom - _TOP) * (level - up[0]) / (up[-1] - up[0]), 1)

    def parts() -> Iterator[Html]:
        for level in up:
            yield tag("path", d=f"M{_LEFT} {y(level)}H{right}", class_="grid")
            label = show(10**level if is_log else level)
            yield tag("text", label, x=_LEFT - 6, y=y(level) + 4, text_anchor="end")
        for tick in across:
            yield tag("text", f"{tick:,.0f}", x=x(tick), y=bottom + 16, text_anchor="middle")
        yield tag("text", "pass", x=(_LEFT + right) / 2, y=_HEIGHT - 4, text_anchor="middle")
        for line in lines:
            points = " ".join(f"{x(a)},{y(scale(b))}" for a, b in _thinned(line.points))
            dashes = "4 3" if line.is_dashed else None
            yield tag(
                "polyline",
                tag("title", line.label),
                points=points,
                stroke=line.colour,
                stroke_dasharray=dashes,
            )
            has_dots = len(line.points) <= (1 if line.is_dashed else _MOST_DOTS)
            for a, b in line.points if has_dots else ():
                tip = tag("title", f"{line.label}, pass {a}: {show(b)}")
                yield tag("circle", tip, cx=x(a), cy=y(scale(b)), r=2.5, fill=line.colour)

    picture = tag("svg", *parts(), viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), picture, class_="chart")


def sparkline(values: Sequence[float]) -> Html:
    """From zero up."""
    top = max(values) or 1
    last = max(len(values) - 1, 1)
    points = _thinned([(120 * i / last, 19 - 18 * value / top) for i, value in enumerate(values)])
    line = tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), stroke=colour(0))
    return tag("svg", line, width=120, height=20)


def bar(share: float) -> Html:
    return tag("span", class_="bar", style=f"width:{120 * share:.0f}px")
