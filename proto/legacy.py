"""Rewrites what a PaddlePaddle v1 model leaves unsaid as explicit fields.

After this, nothing else needs to know where a model came from.
"""

from __future__ import annotations

from oarlock.proto.model_config_pb2 import LayerConfig, PoolConfig
from oarlock.proto.trainer_config_pb2 import TrainerConfig

_CONVOLUTIONS = ("exconv", "exconvt")
_CROSS_ENTROPY = "multi-class-cross-entropy"
_RECURRENT = {  # each with its activations
    "recurrent": ("active_type",),
    "gated_recurrent": ("active_type", "active_gate_type"),
    "lstmemory": ("active_type", "active_gate_type", "active_state_type"),
}
_BIASED = ("fc", *_CONVOLUTIONS, *_RECURRENT)
_NO_ACTIVATION = ("pool", "expand")
_NO_DROPOUT = (*_NO_ACTIVATION, "gated_recurrent")


def translate(config: TrainerConfig) -> None:
    model = config.model
    if not model.sub_models:
        return
    model.ClearField("sub_models")
    targets = {  # each with the type of its cost
        layer.inputs[1].input_layer_name: layer.type
        for layer in model.layers
        if layer.type in (_CROSS_ENTROPY, "square_error") and len(layer.inputs) > 1
    }
    for layer in model.layers:
        _translate_common(layer)
        if layer.type in _CONVOLUTIONS:
            _translate_convolution(layer)
        elif layer.type == "pool":
            for source in layer.inputs:
                _translate_pool(source.pool_conf)
        elif layer.type == "data":
            _translate_data(layer, targets.get(layer.name))
    for parameter in model.parameters:
        if not parameter.HasField("initial_std"):
            parameter.initial_std = 0.01
        if parameter.decay_rate:  # it was added to the gradient of the summed cost, not the mean
            parameter.decay_rate /= max(config.training.batch_size, 1)


def _translate_common(layer: LayerConfig) -> None:
    layer.ClearField("device")  # placement does not change a result
    if any(source.HasField("row_conv_conf") for source in layer.inputs):
        layer.type = "row_conv"  # the parser wrote "maxout"
    if layer.type in _BIASED:
        layer.bias = bool(layer.bias_parameter_name)
    for key in _RECURRENT.get(layer.type, ()):
        setattr(layer, key, getattr(layer, key) or "linear")
    if layer.type in _NO_ACTIVATION:
        layer.ClearField("active_type")
    if layer.type in _NO_DROPOUT:
        layer.ClearField("drop_rate")
    if layer.type == "ctc":
        layer.ClearField("coeff")
    if layer.drop_rate:
        layer.scale_at_test = True


def _translate_convolution(layer: LayerConfig) -> None:
    if not layer.HasField("shared_biases"):
        layer.shared_biases = False
    for source in layer.inputs:
        source.conv_conf.caffe_mode = layer.inputs[-1].conv_conf.caffe_mode


def _translate_pool(conf: PoolConfig) -> None:
    conf.stride = conf.stride or 1
    conf.keep_empty_windows = True
    padding_y = conf.padding_y if conf.HasField("padding_y") else conf.padding
    axes = (
        (conf.img_size + 2 * conf.padding - conf.size_x, conf.stride, conf.output_x),
        (
            (conf.img_size_y or conf.img_size) + 2 * padding_y - (conf.size_y or conf.size_x),
            conf.stride_y or conf.stride,
            conf.output_y or conf.output_x,
        ),
    )
    # The engine always rounded up. Only the parser knew ceil_mode=False, and it left its mark in
    # the sizes, which the layers that follow were built on.
    conf.ceil_mode = not any(
        room % stride and output == room // stride + 1 for room, stride, output in axes
    )


def _translate_data(layer: LayerConfig, cost: str | None) -> None:
    if cost == _CROSS_ENTROPY:  # the engine never looked at a label's size, and many configs say 1
        layer.ClearField("size")
    # Costs compared flat rows, and an image layer has the shape in its conf too.
    if cost or not layer.height * layer.width or layer.size % (layer.height * layer.width):
        layer.ClearField("height")
        layer.ClearField("width")
