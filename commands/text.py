"""The text of each command's result."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.commands.text_table import table
from oarlock.errors import listed
from oarlock.graph.graph import Graph
from oarlock.model.resolved import ResolvedConfig

if TYPE_CHECKING:
    from oarlock.trainer.checkgrad import Report
    from oarlock.trainer.checkgrad.finite_differences import Finding
    from oarlock.trainer.datasets import RunData
    from oarlock.trainer.loop import TrainLoop
    from oarlock.trainer.run import Outcome
    from oarlock.trainer.timing import Timing

_SHARES = re.compile(
    r"(top_\d+_|baseline_)?accuracy|(chunk_)?f1|precision|recall|iou|label_error_rate"
)
_DETAILS = re.compile(
    r"pass|step|learning_rate|seconds|samples|top_|precision|recall|f1|auc|mae|r2"
)
_VALIDATION = "validation_"


def score(key: str, value: float) -> str:
    return f"{value:.2%}" if _SHARES.match(key) else f"{value:.5g}"


def _in_a_line(values: Mapping[str, float], wanted: str = "") -> str:
    """The headline scores, and `wanted` whatever it is."""
    shown = (key for key in values if key == wanted or not _DETAILS.match(key))
    return ", ".join(f"{key} {score(key, values[key])}" for key in shown)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _pace(loop: TrainLoop, rate: float) -> str:
    speed, left = loop.pace()
    return f"rate {rate:.3g}, {speed:,.0f} samples/s" + f", {duration(left)} left" * (left >= 0.5)


def batch_status(loop: TrainLoop, rate: float) -> str:
    return f"{_in_a_line(loop.running.result())} ({_pace(loop, rate)})"


def pass_line(loop: TrainLoop) -> str:
    record = loop.history[-1]
    own = {key: value for key, value in record.items() if not key.startswith(_VALIDATION)}
    held_out = {key.removeprefix(_VALIDATION): record[key] for key in record if key not in own}
    line = f"pass {record['pass']}/{loop.resolved.config.training.num_passes}: {_in_a_line(own)}"
    if held_out:
        line += f"; validation {_in_a_line(held_out, loop.best_by)}"
    return f"{line} ({record['seconds']:.1f} s, {_pace(loop, record['learning_rate'])})"


def data_line(resolved: ResolvedConfig, counts: Mapping[str, int]) -> str:
    samples = ", ".join(f"{count:,} {part}" for part, count in counts.items()) + " samples"
    deep = [entry.layer for entry in resolved.config.data.columns if entry.white]
    scaled = [
        repr(name) for name, spec in resolved.graph.data.items() if spec.pixels and name not in deep
    ]
    return f"{samples}; the pixels of {listed(scaled)} are divided by 255" if scaled else samples


def _parameter_count(graph: Graph) -> int:
    return sum(each.size for each in graph.parameters.values() if not each.spec.is_statistic)


def run_start(resolved: ResolvedConfig, data: RunData, folder: Path) -> str:
    ranks = f" on {resolved.ranks.count} ranks" * (resolved.ranks.count > 1)
    return (
        f"Training {_parameter_count(resolved.graph):,} parameters{ranks} into {folder}: "
        f"{data_line(resolved, data.counts())}."
    )


def run_outcome(outcome: Outcome) -> str:
    lines = [f"Model: {outcome.model} (pass {outcome.best['pass']})"]
    if outcome.test:
        lines.append(f"Test: {_in_a_line(outcome.test)} on {outcome.test['samples']} samples")
    return "\n".join(lines)


def layer_table(graph: Graph) -> str:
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
    on_host = listed(repr(node.name) for node in graph.nodes() if node.layer.runs_on_host)
    return (
        f"{table(rows, '<<<<<<>>')}\n\n"
        f"{_parameter_count(graph):,} parameters; {flops:,} FLOPs for one row, forward."
    ) + f"\nWith --device cuda, these layers run on the host: {on_host}." * bool(on_host)


def _finding(finding: Finding) -> tuple[str, str, str]:
    verdict = "ok" if finding.passed else "FAILED"
    return f"{finding.error:.1e}", f"{finding.fast_error:.1e}", verdict


def gradient_table(graph: Graph, report: Report) -> str:
    errors = ("float64 error", "float32 error", "")
    by_parameter = [
        (name, graph.parameters[name].layer, f"{found.norm:.3g}", *_finding(found))
        for name, found in report.parameters.items()
    ]
    by_layer = [
        (name, graph.get_node(name).config.type, *_finding(found))
        for name, found in report.layers.items()
    ]
    parts = [
        table([("parameter", "layer", "gradient norm", *errors), *by_parameter], "<<>>><"),
        table([("layer alone", "type", *errors), *by_layer], "<<>><"),
    ]
    return "\n\n".join(parts + ["The gradient check passed."] * report.passed)


def gradient_failure(graph: Graph, report: Report) -> str:
    culprits = [name for name, found in report.layers.items() if not found.passed] or [
        graph.parameters[name].layer
        for name, found in report.parameters.items()
        if not found.passed
    ]
    names = listed(f"layer {name!r}" for name in dict.fromkeys(culprits))
    return f"the gradient check failed: the gradient of {names} is wrong."


def timing_json(resolved: ResolvedConfig, measured: Timing, sgemm: float) -> dict[str, Any]:
    return {
        "step_ms": measured.step_ms,
        "batch_size": resolved.config.training.batch_size,
        "update_ms": measured.update_ms,
        "gflops": measured.gflops,
        "sgemm_gflops": sgemm,
        "layers": [layer._asdict() for layer in measured.layers],
    }


def timing(resolved: ResolvedConfig, measured: Timing, sgemm: float) -> str:
    parts = [(resolved.graph.get_node(each.name).config.type, *each) for each in measured.layers]
    parts.append((resolved.config.optimizer.learning_method, "(update)", 0, measured.update_ms, 0))
    total = sum(forward + backward for _, _, forward, backward, _ in parts)
    rows = [("layer", "type", "forward ms", "backward ms", "share", "GFLOP/s", "of SGEMM")]
    for kind, name, forward, backward, gflops in parts:
        times = f"{forward:.3f}", f"{backward:.3f}", f"{(forward + backward) / total:.0%}"
        rates = (f"{gflops:.1f}", f"{gflops / sgemm:.0%}") if gflops else ("", "")
        rows.append((name, kind, *times, *rates))
    size = resolved.config.training.batch_size
    return (
        f"{table(rows, '<<>>>>>')}\n\n"
        f"A step on {size} samples takes {measured.step_ms:.3f} ms, the median of "
        f"{measured.steps}: {1000 * size / measured.step_ms:,.0f} samples a second.\n"
        f"That is {measured.gflops:.1f} GFLOP/s, {measured.gflops / sgemm:.0%} of the {sgemm:.0f} "
        "of a large SGEMM here."
    )
