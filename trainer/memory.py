"""Refusing a model that cannot be trained in memory, before the system kills the process for it."""

from __future__ import annotations

from oarlock.model.resolved import ResolvedConfig
from oarlock.system.resources import shortage
from oarlock.trainer.optim.methods import method_of

_FLOAT = 4


def require_memory(resolved: ResolvedConfig, rows: int) -> None:
    """The estimate is a lower bound, so nothing that would fit is refused."""
    graph, optimizer = resolved.graph, resolved.config.optimizer
    copies = len(method_of(optimizer).slots) + bool(optimizer.average_decay)
    weights = graph.require_memory(_FLOAT, copies + (optimizer.accumulate_batches > 1))
    row = sum(node.spec.size for node in graph.needed_for(graph.objective) if not node.spec.ids)
    if problem := shortage(weights + _FLOAT * rows * row):
        raise resolved.source.error(
            ("training", "batch_size"),
            f"a step on {rows:,} rows needs {problem}. Lower training.batch_size, or make the "
            "model smaller.",
        )
