"""Caffe's losses as native costs, and its Accuracy as a metric."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.axes import with_channels
from oarlock.interop.caffe.layer_syntax import tidy
from oarlock.interop.caffe.net_builder import NetBuilder, Tops
from oarlock.proto import LayerConfig


def _cost(
    net: NetBuilder, kind: str, *inputs: LayerConfig, factor: float = 1, **fields: Any
) -> Tops:
    coeff = factor * tidy(next(iter(net.layer.loss_weight), 1))
    return [net.add(kind, *inputs, coeff=None if coeff == 1 else coeff, **fields)]


def _ignored(param: caffe.Loss | caffe.Accuracy) -> int | None:
    return param.ignore_label if param.HasField("ignore_label") else None


def _normalized(net: NetBuilder, scores: LayerConfig, default: int, outer: int) -> dict[str, Any]:
    """The arguments of `_cost` for a loss_param.

    `outer` is the number of values before the classes' axis, which BATCH_SIZE divides by too.
    """
    param = net.layer.loss_param
    mode = default
    if param.HasField("normalization"):
        mode = param.normalization
    elif param.HasField("normalize"):
        mode = param.VALID if param.normalize else param.BATCH_SIZE
    # A batch costs the mean of its rows here, so NONE holds at the prototxt's batch size alone.
    choices: dict[int, tuple[str, float]] = {
        param.FULL: ("mean", 1),
        param.VALID: ("labelled_mean", 1),
        param.BATCH_SIZE: ("sum", 1 / outer),
        param.NONE: ("sum", net.batch_size(scores)),
    }
    reduction, factor = choices[mode]
    return {
        "ignore_label": _ignored(param),
        "reduction": None if mode == default else reduction,
        "factor": factor,
    }


def _as_ids(net: NetBuilder, label: LayerConfig, scores: LayerConfig) -> None:
    """Makes a label hold a class for each row or pixel of the scores."""
    if label.type != "data":
        return
    grid = net.shape(scores)[1:]
    size = math.prod(label.shape)
    if size == 1 or (size == math.prod(grid) and tuple(label.shape) not in (grid, (1, *grid))):
        label.ClearField("shape")  # so that it takes that, and the classes, from the cost
    else:
        label.ids = True


def _softmax_loss(net: NetBuilder) -> Tops:
    x, label = net.bottoms(2)
    axis = net.row_axis(net.layer.softmax_param.axis, x)
    scores = x
    if axis > 1:  # the others keep their order, which is that of the labels
        others = (each for each in range(1, len(net.shape(x)) + 1) if each != axis)
        scores = net.add("permute", x, order=[axis, *others])
    scores = net.add("activation", with_channels(net, scores), active_type="softmax")
    _as_ids(net, label, scores)
    fields = _normalized(net, x, caffe.Loss.VALID, math.prod(net.shape(x)[: axis - 1]))
    return _cost(net, "cross_entropy", scores, label, **fields)


def _multinomial_loss(net: NetBuilder) -> Tops:
    probabilities, label = net.bottoms(2)
    _as_ids(net, label, probabilities)
    return _cost(net, "cross_entropy", probabilities, label)


def _sigmoid_loss(net: NetBuilder) -> Tops:
    x, target = net.bottoms(2)
    if target.type == "data" and math.prod(target.shape) == 1:
        target.ClearField("shape")
    scores = net.add("activation", x, active_type="sigmoid")
    fields = _normalized(net, x, caffe.Loss.BATCH_SIZE, 1)
    kind = "multi_binary_label_cross_entropy"
    return _cost(net, kind, scores, target, soft_labels=True, **fields)


def _contrastive_loss(net: NetBuilder) -> Tops:
    param = net.layer.contrastive_loss_param
    fields: dict[str, Any] = {"squared_margin": True} if param.legacy_version else {}
    return _cost(net, "contrastive", *net.bottoms(3), margin=tidy(param.margin), **fields)


def accuracy(net: NetBuilder) -> Tops:
    """Adds an Accuracy's top_k to the metrics. It becomes no layer."""
    param = net.layer.accuracy_param
    tops = net.config.training.top_k
    if param.top_k > 1 and param.top_k not in tops:
        tops.append(param.top_k)
    label = net.layer.bottom[1:]
    losses = [s.layer for s in net.steps if s.layer.type in LOSSES and s.layer.bottom[1:] == label]
    ignored = {_ignored(each.loss_param) for each in losses}
    # The metric follows the loss.
    if param.HasField("ignore_label") and param.ignore_label not in ignored:
        net.refuse("an ignore_label of Accuracy that no loss on its label has")
    elif ignored and _ignored(param) not in ignored:
        net.warn("unlike Caffe's, the accuracy will leave out the ignore_label of the loss.")
    if param.axis != 1 and all(each.softmax_param.axis != param.axis for each in losses):
        net.refuse("an axis of Accuracy that no loss on its label has")
    return []


LOSSES: dict[str, Callable[[NetBuilder], Tops]] = {
    "ContrastiveLoss": _contrastive_loss,
    "EuclideanLoss": lambda net: _cost(net, "square_error", *net.bottoms(2), factor=0.5),
    "MultinomialLogisticLoss": _multinomial_loss,
    "SigmoidCrossEntropyLoss": _sigmoid_loss,
    "SoftmaxWithLoss": _softmax_loss,
}
