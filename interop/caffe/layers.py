"""The table of Caffe's layers, and those that compute, as native ones.

A function returns the layer of each top.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.axes import has_channels, reshaped, swapped, with_channels
from oarlock.interop.caffe.layer_syntax import tidy
from oarlock.interop.caffe.losses import LOSSES, accuracy
from oarlock.interop.caffe.net_builder import NetBuilder, Tops
from oarlock.interop.caffe.shaping import SHAPERS
from oarlock.proto import LayerConfig

_TAKE_AN_ACTIVATION = ("exconv", "exconvt", "fc", "batch_norm", "affine_channel", "addto")


def _require_channels(net: NetBuilder, axis: int, x: LayerConfig) -> None:
    if net.axis(axis, x) != 1:
        net.refuse(f"{net.layer.type} along axis {axis}")


def _require_image(net: NetBuilder, x: LayerConfig) -> None:
    if not has_channels(net, x):
        net.refuse(f"a {net.layer.type} on a blob of {len(net.shape(x)) + 1} axes")


def _weighted(net: NetBuilder, layer: LayerConfig, param: Any, filler: caffe.Filler) -> Tops:
    layer.inputs[0].input_parameter_name = net.parameter(0, filler)
    if param.bias_term:
        layer.ClearField("bias")
        layer.bias_parameter_name = net.parameter(1, param.bias_filler)
    else:
        layer.bias = False
    return [layer]


def _axes(
    net: NetBuilder, param: Any, key: str, stem: str, ours: tuple[str, str], default: int
) -> dict[str, int]:
    """Our fields, `ours`, for a size along height and width. The default is left out.

    Caffe gives one number for both axes, a list of two, or `stem`_h and `stem`_w.
    """
    given = getattr(param, key)
    sizes = ([given] if isinstance(given, int) else list(given)) or [default]
    if len(sizes) > 2:
        net.refuse(f"a {net.layer.type} of more than two dimensions")
    height = sizes[0]
    width = sizes[-1]
    if stem and (param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w")):
        height = getattr(param, f"{stem}_h")
        width = getattr(param, f"{stem}_w")
    fields = {ours[1]: width} if width != default else {}
    return fields | ({ours[0]: height} if height != width else {})


def _filters_and_groups(net: NetBuilder, x: LayerConfig) -> tuple[int, int]:
    param = net.layer.convolution_param
    channels = next(iter(net.shape(x)), 1)
    if net.layer.type == "ConvolutionDepthwise":  # that fork reads neither field
        return channels, channels
    if net.layer.type == "DepthwiseConvolution" and not param.HasField("group"):
        return param.num_output, channels
    return param.num_output, param.group


def _convolution(kind: str, net: NetBuilder) -> Tops:
    param = net.layer.convolution_param
    bottoms = net.bottoms(None)
    _require_channels(net, param.axis, bottoms[0])
    _require_image(net, bottoms[0])
    filters, groups = _filters_and_groups(net, bottoms[0])
    conf = {"groups": groups} if groups > 1 else {}
    conf |= _axes(net, param, "kernel_size", "kernel", ("filter_size_y", "filter_size"), 0)
    conf |= _axes(net, param, "stride", "stride", ("stride_y", "stride"), 1)
    conf |= _axes(net, param, "pad", "pad", ("padding_y", "padding"), 0)
    conf |= _axes(net, param, "dilation", "", ("dilation_y", "dilation"), 1)
    first, *others = (net.add(kind, x, num_filters=filters, conv_conf=conf) for x in bottoms)
    _weighted(net, first, param, param.weight_filler)
    for other in others:  # the same filters go over each bottom
        other.inputs[0].input_parameter_name = first.inputs[0].input_parameter_name
        other.bias = param.bias_term
        other.bias_parameter_name = first.bias_parameter_name
    return [first, *others]


def _inner_product(net: NetBuilder) -> Tops:
    param = net.layer.inner_product_param
    (x,) = net.bottoms()
    _require_channels(net, param.axis, x)
    layer = net.add("fc", x, size=param.num_output, transposed=not param.transpose or None)
    return _weighted(net, layer, param, param.weight_filler)


def _pooling(net: NetBuilder) -> Tops:
    param = net.layer.pooling_param
    (x,) = net.bottoms()
    _require_image(net, x)
    if param.pool == param.STOCHASTIC:
        net.refuse("stochastic pooling")
    conf: dict[str, Any] = {"pool_type": "avg" if param.pool == param.AVE else "max"}
    if param.global_pooling:
        return [net.add("pool", x, pool_conf=conf | {"global_pooling": True})]
    size = _axes(net, param, "kernel_size", "kernel", ("size_y", "size_x"), 0)
    stride = _axes(net, param, "stride", "stride", ("stride_y", "stride"), 0)
    padding = _axes(net, param, "pad", "pad", ("padding_y", "padding"), 0)
    rounds_up = param.round_mode == param.CEIL and param.ceil_mode
    conf |= size | stride | padding | {"ceil_mode": rounds_up}
    if not padding and max(stride.values(), default=0) > min(size.values(), default=0):
        conf["keep_empty_windows"] = True  # Caffe drops one only where there is padding
    return [net.add("pool", x, pool_conf=conf)]


def _activation(name: str, net: NetBuilder, **fields: Any) -> Tops:
    (x,) = net.bottoms()
    if x.type in _TAKE_AN_ACTIVATION and not x.active_type and net.is_overwritten(x):
        x.MergeFrom(LayerConfig(active_type=name, **fields))
        return [x]
    return [net.add("activation", x, active_type=name, **fields)]


def _relu(net: NetBuilder) -> Tops:
    slope = tidy(net.layer.relu_param.negative_slope)
    return (
        _activation("leaky_relu", net, negative_slope=slope) if slope else _activation("relu", net)
    )


def _softmax(net: NetBuilder) -> Tops:
    (x,) = net.bottoms()
    axis = net.row_axis(net.layer.softmax_param.axis, x)
    shape = net.shape(x)
    if len(shape) > 1 and shape[axis - 1] == 1:  # the activation takes this for a mistake
        return [net.add("slope_intercept", x, slope=0, intercept=1)]
    if axis == 1 and has_channels(net, x):
        return _activation("softmax", net)
    front = swapped(net, x, axis)
    y = net.add("activation", with_channels(net, front), active_type="softmax")
    return [swapped(net, reshaped(net, y, net.shape(front)), axis)]


def _prelu(net: NetBuilder) -> Tops:
    param = net.layer.prelu_param
    (x,) = net.bottoms()
    run = math.prod(net.shape(x)) if param.channel_shared else None
    layer = net.add("prelu", with_channels(net, x), partial_sum=run)
    layer.inputs[0].input_parameter_name = net.parameter(0, param.filler)
    return [reshaped(net, layer, net.shape(x))]


def _normalize(net: NetBuilder) -> Tops:
    param = net.layer.norm_param
    (x,) = net.bottoms()
    unit = net.add(
        "l2_normalize",
        with_channels(net, x),
        axis=None if param.across_spatial else 1,
        length_epsilon=tidy(param.eps),
    )
    filler = param.scale_filler if param.HasField("scale_filler") else caffe.Filler(value=1)
    scale = net.parameter(0, filler)
    if param.channel_shared:
        y = net.add("elementwise_mul", unit, net.add("parameter", size=1, parameter_name=scale))
    else:
        y = net.add("affine_channel", unit, bias=False)
        y.inputs[0].input_parameter_name = scale
    return [reshaped(net, y, net.shape(x))]


def _gated(net: NetBuilder, x: LayerConfig, gate: LayerConfig) -> LayerConfig:
    """`x` times `gate`, which has its first axes, and is repeated along the others."""
    shape = net.shape(x)
    own = list(net.shape(gate))
    while own[-1:] == [1]:
        own.pop()
    if shape and list(shape[: len(own)]) != own:
        raise net.error(
            f"it scales {list(shape)} by {list(net.shape(gate))}, and the first sizes differ. "
            "Make them the same."
        )
    if not shape or (has_channels(net, x) and len(own) < 2) or net.shape(gate) == shape:
        return net.add("elementwise_mul", x, gate)
    count = math.prod(own)
    columns = reshaped(net, x, (count, math.prod(shape) // count, 1))
    return reshaped(net, net.add("elementwise_mul", columns, reshaped(net, gate, (count,))), shape)


def _axpy(net: NetBuilder) -> Tops:
    gate, x, y = net.bottoms(3)
    return [net.add("addto", _gated(net, x, gate), y)]


def _to_the(net: NetBuilder, x: LayerConfig, power: float) -> LayerConfig:
    """The layers that raise `x` to a power."""
    if power in (1, 2, 0.5, -1):
        name = {1: "linear", 2: "square", 0.5: "sqrt", -1: "reciprocal"}[power]
        return x if power == 1 else net.add("activation", x, active_type=name)
    if power > 2 and power.is_integer():  # x may be negative
        half = _to_the(net, _to_the(net, x, power // 2), 2)
        return net.add("elementwise_mul", half, x) if power % 2 else half
    logarithm = net.add("activation", x, active_type="log")
    return net.add("slope_intercept", logarithm, slope=power, active_type="exponential")


def _power(net: NetBuilder) -> Tops:
    param = net.layer.power_param
    if param.power <= 0 and param.power.is_integer() and param.power != -1:
        net.refuse(f"the power {param.power:g}")
    line = net.add(
        "slope_intercept", *net.bottoms(), slope=tidy(param.scale), intercept=tidy(param.shift)
    )
    return [_to_the(net, line, tidy(param.power))]


def _lrn(net: NetBuilder) -> Tops:
    param = net.layer.lrn_param
    (x,) = net.bottoms()
    _require_image(net, x)
    size = param.local_size
    alpha = tidy(param.alpha)
    beta = tidy(param.beta)
    if size % 2 == 0:
        raise net.error(f"local_size is {size}. Caffe takes only odd ones.")
    if param.norm_region == param.ACROSS_CHANNELS:
        conf = {"size": size, "scale": alpha / size, "pow": beta, "offset": tidy(param.k)}
        return [net.add("norm", x, norm_conf=conf)]
    window = {"pool_type": "avg", "size_x": size, "stride": 1, "padding": size // 2}
    mean = net.add("pool", net.add("activation", x, active_type="square"), pool_conf=window)
    base = net.add("slope_intercept", mean, slope=alpha, intercept=1)
    return [net.add("elementwise_mul", x, _to_the(net, base, -beta))]


def _batch_norm(net: NetBuilder) -> Tops:
    param = net.layer.batch_norm_param
    (x,) = net.bottoms()
    layer = net.add(
        "batch_norm",
        with_channels(net, x),
        bias=False,
        epsilon=tidy(param.eps),
        mean_parameter_name=net.statistic(0),
        variance_parameter_name=net.statistic(1),
    )
    # Caffe's sums forget their start. A mean that starts at 0 and keeps 0.999 would not, for long.
    layer.moving_average_fraction = min(tidy(param.moving_average_fraction), 0.99)
    # A net that is for training alone says false, and then means its statistics for testing.
    is_meant = param.use_global_stats or not net.config.optimizer.formulas
    if param.HasField("use_global_stats") and is_meant and not net.step.has_phase:
        layer.use_global_stats = param.use_global_stats
    elif net.layer.HasField("phase") and not param.HasField("use_global_stats"):
        layer.use_global_stats = net.layer.phase == caffe.TEST  # its own phase beats the net's
    layer.inputs[0].input_parameter_name = net.own("w0")
    net.config.model.parameters.add(name=net.own("w0"), is_static=True)  # it has no scale
    net.unscaled.add(layer.name)
    return [reshaped(net, layer, net.shape(x))]


def _scale(net: NetBuilder) -> Tops:
    param = net.layer.scale_param
    bottoms = net.bottoms(None)
    if len(bottoms) == 2:
        if param.axis != 0 or param.bias_term:
            net.refuse("a Scale with two bottoms, unless its axis is 0 and it has no bias")
            return bottoms[:1]
        return [_gated(net, *bottoms)]
    (x,) = net.bottoms()
    entries = net.config.model.parameters
    _require_channels(net, param.axis, x)
    if param.num_axes != 1:
        net.refuse(f"a Scale with num_axes {param.num_axes}")
    unscaled = [e for e in entries if x.inputs and e.name == x.inputs[0].input_parameter_name]
    if x.name in net.unscaled and not x.active_type and net.is_overwritten(x):
        net.unscaled.remove(x.name)
        entries.remove(unscaled[0])
        return _weighted(net, x, param, param.filler)
    (y,) = _weighted(net, net.add("affine_channel", with_channels(net, x)), param, param.filler)
    return [reshaped(net, y, net.shape(x))]


def _eltwise(net: NetBuilder) -> Tops:
    param = net.layer.eltwise_param
    terms = net.bottoms(None)
    if param.operation != param.SUM:
        kind = "elementwise_mul" if param.operation == param.PROD else "elementwise_max"
        return [functools.reduce(lambda a, b: net.add(kind, a, b), terms)]
    if len(param.coeff) not in (0, len(terms)):
        raise net.error(f"it has {len(terms)} bottoms, and {len(param.coeff)} values of coeff.")
    for position, coeff in enumerate(map(tidy, param.coeff)):
        if coeff != 1:
            terms[position] = net.add("slope_intercept", terms[position], slope=coeff)
    return [net.add("addto", *terms)]


def _dropout(net: NetBuilder) -> Tops:
    rate = tidy(net.layer.dropout_param.dropout_ratio)
    if net.layer.HasField("phase"):  # its own phase beats the net's
        if net.layer.phase == caffe.TRAIN:
            net.refuse("a Dropout that drops in testing too, by `phase: TRAIN`")
        rate = 0
    return [net.add("dropout", *net.bottoms(), drop_rate=rate)]


CONVERTERS: dict[str, Callable[[NetBuilder], Tops]] = {
    **LOSSES,
    **SHAPERS,
    "AbsVal": functools.partial(_activation, "abs"),
    "Accuracy": accuracy,
    "Axpy": _axpy,
    "BatchNorm": _batch_norm,
    "Convolution": functools.partial(_convolution, "exconv"),
    "ConvolutionDepthwise": functools.partial(_convolution, "exconv"),
    "Deconvolution": functools.partial(_convolution, "exconvt"),
    "DepthwiseConvolution": functools.partial(_convolution, "exconv"),
    "Dropout": _dropout,
    "ELU": functools.partial(_activation, "elu"),
    "Eltwise": _eltwise,
    "InnerProduct": _inner_product,
    "LRN": _lrn,
    "Normalize": _normalize,
    "PReLU": _prelu,
    "Pooling": _pooling,
    "Power": _power,
    "ReLU": _relu,
    "Scale": _scale,
    "Sigmoid": functools.partial(_activation, "sigmoid"),
    "Silence": lambda net: [],
    "Softmax": _softmax,
    "Split": lambda net: net.bottoms() * len(net.layer.top),
    "TanH": functools.partial(_activation, "tanh"),
}
