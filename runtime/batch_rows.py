"""How many rows each value has in one batch, and whether they fit in memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from oarlock.errors import DataError
from oarlock.graph.operation import Key, Operation
from oarlock.system.resources import shortage
from oarlock.values.spec import Rows


def arrange(
    operations: Sequence[Operation],
    fed: Mapping[str, Rows],
    given: Mapping[Key, Rows] | None = None,
) -> dict[Key, Rows]:
    """The rows of every value, from those of the data layers and of any `given` values.

    It checks that they go together.
    """
    rows = dict(given or {})
    for operation in operations:
        own = fed[operation.owner] if operation.is_data else arrange_one(operation, rows)
        rows.update(dict.fromkeys(operation.outputs, own))
        if operation.fused_sum:
            rows.update(
                dict.fromkeys(operation.extras.values(), own._replace(name=operation.fused_sum))
            )
    return rows


def arrange_one(operation: Operation, rows: Mapping[Key, Rows]) -> Rows:
    """The rows of an operation's output, from those of its inputs."""
    inputs = [rows[key] for key in operation.inputs]
    try:
        total, lengths = operation.layer.arrange(inputs)
    except DataError as error:
        raise DataError(f"layer {operation.fused_sum or operation.owner!r}: {error}") from None
    # A step within a layer goes by the name that the user knows: that of its input.
    name = inputs[0].name if operation.output.stage and inputs else operation.owner
    sublengths = next((each.sublengths for each in inputs if each.lengths is lengths), None)
    return Rows(name, total, lengths, sublengths=sublengths)


def require_room(
    operations: Sequence[Operation], rows: Mapping[Key, Rows], value_size: int, train: bool
) -> None:
    """Refuses a batch that is too large: training keeps every value, and testing the largest."""
    sizes = {
        op.output: rows[op.output].total * math.prod(op.layer.output.stored_shape)
        for op in operations
        if not op.in_place
    }
    count = sum(sizes.values()) if train else max(sizes.values(), default=0)
    if problem := shortage(count * value_size):
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"with the {rows[largest].total:,} rows of layer {largest.layer!r}, this "
            f"batch needs {problem}. Use smaller batches, or shorter sequences."
        )
