"""A picture of a network: SVG, which needs no other program, or Graphviz's DOT."""

from __future__ import annotations

import html
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.system.writing import claim_output, reporting, write_atomically

_MARGIN, _BOX_HEIGHT, _ROW, _LANE, _LETTER = 12, 42, 62, 16, 7.4  # pixels


def claim_drawing(path: Path) -> None:
    if path.suffix.lower() not in (".svg", ".dot", ".gv"):
        raise Error(f"{path}: end the name in .svg for a picture, or in .dot for Graphviz.")
    claim_output(path)


def draw(graph: Graph, path: Path) -> None:
    text = svg(graph) if path.suffix.lower() == ".svg" else dot(graph)
    with reporting(path):
        write_atomically(path, text.encode())


def _printable(text: str) -> str:
    """The text with an escape for each character that XML forbids or a terminal obeys."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _label(node: Node) -> tuple[str, str]:
    kind = ", ".join(filter(None, (node.config.type, node.activation)))
    return _printable(node.name), _printable(f"{kind}: {node.spec}")


def _colour(node: Node) -> str:
    if node.is_data or node.is_cost:
        return "#dff0d8" if node.is_data else "#f8d7da"
    return "#dbe9f6" if node.layer.parameters else "#f2f2f2"


def dot(graph: Graph) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = ['node [shape=box, style="rounded,filled", fontname=sans];']
    for node in graph.nodes():
        label = quoted("\n".join(_label(node)))
        name = quoted(_printable(node.name))
        lines.append(f'{name} [label={label}, fillcolor="{_colour(node)}"];')
        lines += [f"{quoted(_printable(source))} -> {name};" for source in node.sources]
    return "digraph network {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _lanes(skips: list[tuple[int, int]]) -> Iterator[tuple[int, int, int]]:
    """Each connection between rows with a lane that is free there, short ones innermost."""
    taken: list[set[int]] = []
    for start, end in sorted(skips, key=lambda skip: skip[1] - skip[0]):
        rows = set(range(start, end))
        lane = next(i for i in itertools.count() if i == len(taken) or not taken[i] & rows)
        if lane == len(taken):
            taken.append(set())
        taken[lane] |= rows
        yield start, end, lane


def svg(graph: Graph) -> str:
    """The layers in one column. A connection that skips rows runs down a lane beside them."""
    nodes = graph.nodes()
    rows = {node.name: row for row, node in enumerate(nodes)}
    edges = sorted({(rows[source], rows[node.name]) for node in nodes for source in node.sources})
    lanes = list(_lanes([(start, end) for start, end in edges if end > start + 1]))
    box = 2 * round(
        _LETTER * max(len(text) for node in nodes for text in _label(node)) / 2 + _MARGIN
    )
    middle = _MARGIN + box // 2
    right = _MARGIN + box
    width = right + _MARGIN + _LANE * max((lane + 2 for _, _, lane in lanes), default=0)
    height = 2 * _MARGIN + _ROW * (len(nodes) - 1) + _BOX_HEIGHT

    def top(row: int) -> int:
        return _MARGIN + row * _ROW

    routes = [f"M{middle} {top(a) + _BOX_HEIGHT}V{top(b)}" for a, b in edges if b == a + 1]
    routes += [
        f"M{right} {top(a) + 28}H{right + _LANE * (lane + 2)}V{top(b) + 14}H{right}"
        for a, b, lane in lanes
    ]
    parts = [
        f'<path d="{route}" fill="none" stroke="#555" marker-end="url(#tip)"/>' for route in routes
    ]
    for row, node in enumerate(nodes):
        name, about = map(html.escape, _label(node))
        parts += [
            f'<rect x="{_MARGIN}" y="{top(row)}" width="{box}" height="{_BOX_HEIGHT}" rx="6" '
            f'fill="{_colour(node)}" stroke="#555"/>',
            f'<text x="{middle}" y="{top(row) + 17}" font-weight="bold">{name}</text>',
            f'<text x="{middle}" y="{top(row) + 33}">{about}</text>',
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="monospace" font-size="12" text-anchor="middle">\n'
        '<marker id="tip" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto">'
        '<path d="M0 0L8 4L0 8z" fill="#555"/></marker>\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
