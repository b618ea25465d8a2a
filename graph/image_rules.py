"""Lowering's rules for images: the order of their values, and what is fused with batch norm."""

from __future__ import annotations

from dataclasses import replace

from oarlock.graph.operation import Key, Operation, Operations
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.images.conv import Conv
from oarlock.layers.images.folded_conv import FoldedConv
from oarlock.layers.images.relayout import Relayout
from oarlock.values.spec import Spec


def fold_normalizations(operations: Operations, wanted: set[Key]) -> None:
    """Folds a batch norm with fixed statistics into the convolution before it."""
    for op in operations.nodes():
        before = operations.get(op.inputs[0]) if op.inputs else None
        if (
            before
            and isinstance(before.layer, Conv)
            and isinstance(op.layer, AffineChannel)
            and FoldedConv.fits(before.layer, op.layer)
            and len(operations.users(before.output)) == 1
            and before.output not in wanted
        ):
            folded = replace(op, layer=FoldedConv(before.layer, op.layer), inputs=before.inputs)
            operations.replace(op.output, [folded])
            operations.erase(before.output)


def mark_cancelled_biases(operations: Operations, objective: set[Key]) -> None:
    """Marks each bias that a batch norm just after it takes off again with the mean.

    Computed, its gradient is pure rounding. Adam would make full steps of it, which would differ
    with the number of threads or ranks.
    """
    for op in operations.nodes():
        before = operations.get(op.inputs[0]) if op.inputs else None
        if (
            before
            and before.layer.has_channel_bias
            and isinstance(op.layer, BatchNorm)
            and not op.layer.is_fixed_in_training
            and op.layer.output == before.layer.output
            and len(operations.users(before.output)) == 1
            and before.output not in objective
        ):
            operations.replace(before.output, [replace(before, is_bias_cancelled=True)])


def insert_relayouts(operations: Operations) -> None:
    """Transposes an image wherever a layer reads it in another order than it is stored in."""
    stored = {key: spec for op in operations.nodes() for key, spec in op.outputs.items()}

    def arranged(key: Key, wanted: Spec, user: Operation) -> Key:
        for image, to_flat in ((stored[key], True), (wanted, False)):
            if not image.is_stored_flat:
                relayout = Relayout(image, to_flat)
                moved = Key(key.layer, f"{key.stage} as {relayout.output}")
                if not operations.get(moved):
                    operations.insert(Operation(user.owner, relayout, (key,), moved), user.output)
                key = moved
        return key

    for op in operations.nodes():
        for position, (key, wanted) in enumerate(zip(op.inputs, op.layer.reads, strict=True)):
            if stored[key].shape != wanted.shape:
                operations.set_input(op.output, position, arranged(key, wanted, op))
