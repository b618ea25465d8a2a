"""Lowering's rules for images: the order of their values, and what is fused with batch norm."""

from __future__ import annotations

from dataclasses import replace

from oarlock.graph.operation import Key, Operation, Operations
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers.activation import Activation
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.images.conv import Conv
from oarlock.layers.images.folded_conv import FoldedConv
from oarlock.layers.images.fused_norm import AVERAGE, FusedNorm
from oarlock.layers.images.pool import Pool
from oarlock.layers.images.pooled_conv import PooledConv
from oarlock.layers.images.relayout import Relayout
from oarlock.layers.join import AddTo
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


def fuse_normalizations(operations: Operations, wanted: set[Key]) -> None:
    """Joins each normalization with the residual sum, rectifier and global average after it."""
    # From the last, so that of two that meet in a sum, the one that runs later takes it.
    for op in reversed(operations.nodes()):
        if isinstance(op.layer, AffineChannel):
            _fuse_normalization(operations, op.output, op.layer, wanted)


def _fuse_normalization(
    operations: Operations, key: Key, norm: AffineChannel, wanted: set[Key]
) -> None:
    first = operations.get(key)
    assert first
    chain = [first]
    inputs = first.inputs
    after = _sole_user(operations, first, wanted)
    if after and _is_residual_sum(after):
        inputs += tuple(other for other in after.inputs if other != key)
        chain.append(after)
        after = _sole_user(operations, after, wanted)
    activation = None
    if after and isinstance(after.layer, Activation) and _is_rectifier(after.layer):
        activation = after.layer
        chain.append(after)
    output = chain[-1].output
    averages = [user for user in operations.users(output) if _is_global_average(user, norm.output)]
    average = averages[0] if averages and averages[0].output not in wanted else None
    if len(chain) == 1 and not average:
        return
    layer = FusedNorm(norm, len(inputs) > 1, activation, average is not None)
    extras = {AVERAGE: average.output} if average else {}
    operations.replace(output, [Operation(first.owner, layer, inputs, output, extras)])
    for op in chain[:-1]:
        operations.remove(op.output)
    if average:
        operations.remove(average.output)


def _sole_user(operations: Operations, op: Operation, wanted: set[Key]) -> Operation | None:
    """The one operation that reads this one's output, as it is stored, if nothing else wants it."""
    users = operations.users(op.output)
    if len(users) != 1 or op.output in wanted or users[0].inputs.count(op.output) > 1:
        return None
    position = users[0].inputs.index(op.output)
    return users[0] if users[0].layer.reads[position].shape == op.layer.output.shape else None


def _is_residual_sum(op: Operation) -> bool:
    is_plain_sum = isinstance(op.layer, AddTo) and not op.layer.parameters
    return is_plain_sum and len(op.inputs) == 2 and op.layer.output.is_image


def _is_rectifier(activation: Activation) -> bool:
    return ACTIVATIONS[activation.name].is_rectifier


def _is_global_average(op: Operation, image: Spec) -> bool:
    pool = op.layer
    if not isinstance(pool, Pool) or pool.is_maximum or pool.reads[0].shape != image.shape:
        return False
    return pool.window.size == image.shape[1:] and not any(pool.window.padding)


def fuse_max_pools(operations: Operations, wanted: set[Key]) -> None:
    """Joins each convolution with the max pool after it.

    A ReLU between the two moves after the pool, where it gives the same from fewer values.
    """
    for op in operations.nodes():
        if not isinstance(op.layer, Conv):
            continue
        chain = [op]
        after = _sole_user(operations, op, wanted)
        if after and isinstance(after.layer, Activation) and after.layer.name == "relu":
            chain.append(after)
            after = _sole_user(operations, after, wanted)
        if after and isinstance(after.layer, Pool) and PooledConv.fits(op.layer, after.layer):
            pooled = replace(op, layer=PooledConv(op.layer, after.layer), output=after.output)
            steps = [pooled]
            if len(chain) > 1:
                key = Key(after.owner, "part before relu")
                relu = Activation("relu", after.layer.output, after.layer.output.size)
                steps = [replace(pooled, output=key), replace(after, layer=relu, inputs=(key,))]
            operations.replace(after.output, steps)
            for each in chain:
                operations.remove(each.output)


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
