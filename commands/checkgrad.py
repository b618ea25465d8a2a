"""`oarlock checkgrad`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from oarlock.commands.inputs import open_kernels
from oarlock.commands.result_text import table
from oarlock.graph.graph import Graph
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run
from oarlock.trainer.checkgrad import Report, check_model
from oarlock.trainer.checkgrad.finite_differences import Finding


def checkgrad(
    config: str,
    overrides: Sequence[str],
    checkgrad_eps: float,
    device: str,
    threads: int | None,
    parameters: Path | None = None,
) -> None:
    opened = open_any(config, overrides, initial=parameters)
    weights = opened.all_weights(parameters) if parameters else opened.weights
    protect_run(opened.resolved, None)
    kernels = functools.partial(open_kernels, device, threads)
    report = check_model(opened.resolved, weights, checkgrad_eps, kernels)
    show_report(opened.resolved.graph, report)


def show_report(graph: Graph, report: Report) -> None:
    """Prints the errors of each gradient, and raises if one is wrong."""
    errors = ("float64 error", "float32 error", "")
    by_parameter = [
        (name, graph.parameters[name].layer, f"{found.norm:.3g}", *_cells(found))
        for name, found in report.parameters.items()
    ]
    by_layer = [
        (name, graph.get_node(name).config.type, *_cells(found))
        for name, found in report.layers.items()
    ]
    parts = [
        table([("parameter", "layer", "gradient norm", *errors), *by_parameter], "<<>>><"),
        table([("layer alone", "type", *errors), *by_layer], "<<>><"),
    ]
    if report.passed:
        parts.append("The gradient check passed.")
    print("\n\n".join(parts), flush=True)
    report.require_passed(graph)


def _cells(finding: Finding) -> tuple[str, str, str]:
    verdict = "ok" if finding.passed else "FAILED"
    return f"{finding.error:.1e}", f"{finding.fast_error:.1e}", verdict
