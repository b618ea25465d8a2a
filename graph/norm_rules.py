"""Lowering's rule that fuses a residual sum, and the dropout before it, into the norm after it."""

from __future__ import annotations

from collections.abc import Set

from oarlock.graph.operation import Key, Operation, Operations
from oarlock.layers.dropout import Dropout
from oarlock.layers.join import AddTo
from oarlock.layers.sequences.layer_norm import Norm, ResidualNorm


def fuse_residuals(operations: Operations, wanted: Set[Key], objective: Set[Key]) -> None:
    """Makes one operation of each norm and the sum of two values that it reads.

    If anything else reads the sum, as in a network with its norms first, it is an extra output.
    """
    for op in operations.nodes():
        total = operations.get(op.inputs[0]) if op.inputs else None
        if (
            total
            and isinstance(op.layer, Norm)
            and isinstance(total.layer, AddTo)
            and len(total.inputs) == 2
            and not total.layer.parameters
            and total.layer.output == op.layer.output
            and total.output not in objective
        ):
            _fuse(operations, total, op, op.layer, wanted)


def _fuse(
    operations: Operations, total: Operation, op: Operation, norm: Norm, wanted: Set[Key]
) -> None:
    x, branch = total.inputs
    if not _lone_dropout(operations, branch, wanted):
        x, branch = branch, x
    dropout = _lone_dropout(operations, branch, wanted) if x != branch else None
    gives_total = total.output in wanted or len(operations.users(total.output)) > 1
    fused = Operation(
        op.owner,
        ResidualNorm(norm, dropout, gives_total),
        (x, branch),
        op.output,
        {"total": total.output} if gives_total else {},
        fused_sum=total.owner,
    )
    # It takes the sum's place, which is before all the other readers of that.
    operations.remove(op.output)
    operations.insert(fused, before=total.output)
    operations.remove(total.output)
    if dropout:
        operations.erase(branch)


def _lone_dropout(operations: Operations, value: Key, wanted: Set[Key]) -> Dropout | None:
    """The dropout that makes a value, if that is a vector which only one operation reads."""
    op = operations.get(value)
    if (
        op
        and isinstance(op.layer, Dropout)
        and len(op.layer.output.shape) == 1
        and len(operations.users(value)) == 1
        and value not in wanted
    ):
        return op.layer
    return None
