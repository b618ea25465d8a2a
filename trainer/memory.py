"""Refusing a batch that cannot fit, before the system kills the process for it."""

from __future__ import annotations

import os

from oarlock.trainer.job import Job

_FLOAT = 4
_COPIES_OF_PARAMETERS = 3  # the values, their gradients, and at least one optimizer slot


def require_memory(job: Job, rows: int) -> None:
    """The estimate is a lower bound, so nothing that would fit is refused."""
    if not hasattr(os, "sysconf"):
        return
    graph, installed = job.graph, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    row = sum(node.spec.size for node in graph.needed_for(graph.objective) if not node.spec.ids)
    weights = sum(each.size for each in graph.parameters.values())
    if (needed := _FLOAT * (rows * row + _COPIES_OF_PARAMETERS * weights)) > installed:
        raise job.source.error(
            ("training", "batch_size"),
            f"a step on {rows:,} rows needs at least {needed / 1e9:,.0f} GB, and this machine has "
            f"{installed / 1e9:,.0f} GB. Lower training.batch_size, or make the model smaller.",
        )
