"""Terminal text that several commands print: tables, and a network's layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from oarlock.errors import listed
from oarlock.graph.graph import Graph
from oarlock.model.resolved import ResolvedConfig
from oarlock.system.escapes import one_line


def table(rows: Iterable[Sequence[str]], align: str) -> str:
    """The rows as columns of plain text. `align` has a < or > for each column.

    Nothing is wrapped or cut, so that it reads the same in a log.
    """
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        lines.append("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    return "\n".join(lines)


def data_line(resolved: ResolvedConfig, counts: Mapping[str, int]) -> str:
    """How many samples each part of the data has, and which layers are read as pixels."""
    samples = ", ".join(f"{count:,} {part}" for part, count in counts.items()) + " samples"
    deep = [entry.layer for entry in resolved.config.data.columns if entry.white]
    scaled = [
        repr(name) for name, spec in resolved.graph.data.items() if spec.pixels and name not in deep
    ]
    return f"{samples}; the pixels of {listed(scaled)} are divided by 255" if scaled else samples


def parameter_count(graph: Graph) -> int:
    """The number of weights, without running statistics."""
    return sum(each.size for each in graph.parameters.values() if not each.spec.is_statistic)


def layer_table(graph: Graph) -> str:
    """A row for each layer, and the totals."""
    rows = [("layer", "type", "inputs", "output", "activation", "weights", "parameters", "FLOPs")]
    for node in graph.nodes():
        own = node.layer.parameters
        count = sum(graph.parameters[each.name].size for each in own if not each.is_statistic)
        rows.append(
            (
                node.name,
                node.config.type,
                ", ".join(node.inputs),
                f"{node.spec} a step" if node.name in graph.sequences else str(node.spec),
                node.activation or "",
                ", ".join(f"{each.name} {'x'.join(map(str, each.shape))}" for each in own),
                f"{count:,}" if count else "",
                f"{node.layer.flops:,}" if node.layer.flops else "",
            )
        )
    flops = sum(node.layer.flops for node in graph.nodes())
    text = (
        f"{table(rows, '<<<<<<>>')}\n\n"
        f"{parameter_count(graph):,} parameters; {flops:,} FLOPs for one row, forward."
    )
    if on_host := listed(repr(node.name) for node in graph.nodes() if node.layer.runs_on_host):
        text += f"\nWith --device cuda, these layers run on the host: {on_host}."
    return text
