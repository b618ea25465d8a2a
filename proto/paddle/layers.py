"""Writes out what the layers and parameters of a PaddlePaddle v1 model leave unsaid."""

from __future__ import annotations

from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig, PoolConfig
from oarlock.proto.paddle.groups import whole_sequence
from oarlock.proto.source import Placed, Source, replace_layers
from oarlock.proto.trainer_config_pb2 import TrainerConfig

_CONVOLUTIONS = ("exconv", "exconvt")
_CUDNN = {"cudnn_conv": "exconv", "cudnn_convt": "exconvt", "cudnn_batch_norm": "batch_norm"}
_CROSS_ENTROPY = "multi-class-cross-entropy"
_RECURRENT = {  # each with its activations
    "recurrent": ("active_type",),
    "gated_recurrent": ("active_type", "active_gate_type"),
    "lstmemory": ("active_type", "active_gate_type", "active_state_type"),
    "gru_step": ("active_type", "active_gate_type"),
    "lstm_step": ("active_type", "active_gate_type", "active_state_type"),
}
_BIASED = ("fc", "batch_norm", *_CONVOLUTIONS, *_RECURRENT)
_ARITHMETIC = ("slope_intercept", "scaling", "power", "interpolation", "cos", "sum_to_one_norm")
_NO_ACTIVATION = (
    *("pool", "norm", "maxout", "pad", "bilinear_interp", "spp", "blockexpand", "prelu", "expand"),
    *_ARITHMETIC,
)
_NO_DROPOUT = (*_NO_ACTIVATION, "gated_recurrent", "gru_step", "lstm_step")
_NO_COEFF = ("ctc", "rank-cost", "sum_cost")
_WITH_TARGET = (
    _CROSS_ENTROPY,
    "square_error",
    "smooth_l1",
    "huber",
    "multi_binary_label_cross_entropy",
)
# These keep an image's shape, where the old engine knew only rows.
_SHAPELESS = ("addto", "concat", "prelu", *_ARITHMETIC)
_IMAGES = (
    *_CONVOLUTIONS,
    *_SHAPELESS,
    "batch_norm",
    "mixed",
    "concat2",
)  # those that may have a softmax


def translate_layers(config: TrainerConfig, source: Source) -> None:
    model = config.model
    sizes = {layer.name: layer.size for layer in model.layers}
    costs = {  # by their targets
        whole_sequence(model, layer.inputs[1].input_layer_name): layer
        for layer in model.layers
        if layer.type in _WITH_TARGET and len(layer.inputs) > 1
    }
    statistics: set[str] = set()
    for layer in model.layers:
        _translate_common(layer)
        if layer.type in _CONVOLUTIONS:
            _translate_convolution(layer)
        elif layer.type == "pool":
            for each in layer.inputs:
                _translate_pool(each.pool_conf)
        elif layer.type == "batch_norm":
            _translate_batch_norm(layer)
            statistics |= {layer.mean_parameter_name, layer.variance_parameter_name}
        elif layer.type == "data":
            _translate_data(layer, costs.get(layer.name), sizes)
    _mark_sparse_inputs(model)
    _translate_parameters(config, statistics)
    _flatten_oblong_images(model, source)


def _translate_parameters(config: TrainerConfig, statistics: set[str]) -> None:
    sizes = {parameter.name: parameter.size for parameter in config.model.parameters}
    for layer in config.model.layers:
        if (
            layer.type == "prelu" and layer.inputs and not layer.partial_sum
        ):  # the parser left it out
            layer.partial_sum = layer.size // (sizes.get(layer.inputs[0].input_parameter_name) or 1)
    for parameter in config.model.parameters:
        if not parameter.HasField("initial_std"):
            parameter.initial_std = 0.01
        if parameter.name in statistics:  # static only to the optimizer
            parameter.ClearField("is_static")
        # They went with the summed cost. Adam's steps, and so its decay, do not grow with it.
        is_adam = (
            config.optimizer.formulas == "paddle"
            and config.optimizer.learning_method.startswith("adam")
        )
        decays = () if is_adam else ("decay_rate", "decay_rate_l1")
        for key in ("gradient_clipping_threshold", *decays):
            if rate := getattr(parameter, key):
                setattr(parameter, key, rate / max(config.training.batch_size, 1))


def _mark_sparse_inputs(model: ModelConfig) -> None:
    """A config does not say which they are. These are the layers that could read one."""
    can_be_sparse: dict[str, bool] = {}
    for layer in model.layers:
        for position, each in enumerate(layer.inputs):
            is_labels = layer.type == "multi_binary_label_cross_entropy" and position == 1
            takes = is_labels or "fc" in (layer.type, each.proj_conf.type)
            can_be_sparse[each.input_layer_name] = takes and can_be_sparse.get(
                each.input_layer_name, True
            )
    for layer in model.layers:
        if (
            layer.type == "data"
            and can_be_sparse.get(layer.name)
            and layer.size > 1
            and not layer.height
        ):
            layer.sparse = True


def _translate_common(layer: LayerConfig) -> None:
    layer.ClearField("device")  # placement does not change a result
    layer.type = _CUDNN.get(layer.type, layer.type)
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
    # The parser gave each layer an active_type. One with none stands for a cost within a group.
    if layer.type in _NO_COEFF and layer.HasField("active_type"):
        layer.ClearField("coeff")
    may_be_image = layer.type not in ("mixed", "concat2") or any(
        each.proj_conf.HasField("conv_conf") for each in layer.inputs
    )
    if layer.type in _IMAGES and layer.active_type == "softmax" and may_be_image:
        layer.active_type = "flat_softmax"
    if layer.type == "bilinear_interp":
        layer.align_corners = True
    if layer.type == "slope_intercept":
        layer.slope = layer.slope  # one that is not given is 0
    if layer.type == "spp":
        layer.ClearField("height")
        layer.ClearField("width")
    if layer.drop_rate:
        layer.scale_at_test = True


def _translate_convolution(layer: LayerConfig) -> None:
    if not layer.HasField("shared_biases"):
        layer.shared_biases = False
    for source in layer.inputs:
        source.conv_conf.caffe_mode = layer.inputs[-1].conv_conf.caffe_mode


def _translate_pool(conf: PoolConfig) -> None:
    if conf.pool_type in ("cudnn-max-pool", "cudnn-avg-pool"):
        conf.pool_type = conf.pool_type.split("-")[1]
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


def _translate_batch_norm(layer: LayerConfig) -> None:
    if len(layer.inputs) == 3:  # all the same layer; the last two only name the statistics
        layer.mean_parameter_name = layer.inputs[1].input_parameter_name
        layer.variance_parameter_name = layer.inputs[2].input_parameter_name
        del layer.inputs[1:]
    layer.biased_variance = True
    if layer.use_global_stats:  # training ignored it
        layer.ClearField("use_global_stats")


def _translate_data(layer: LayerConfig, cost: LayerConfig | None, sizes: dict[str, int]) -> None:
    # The engine never looked at the size of a label, and many configs say 1.
    if cost and cost.type == _CROSS_ENTROPY:
        layer.size = sizes.get(cost.inputs[0].input_layer_name, 0)
    elif cost and cost.type == "huber":
        layer.size = 2
    # Costs compared flat rows, and an image layer has the shape in its conf too.
    if cost or not layer.height * layer.width or layer.size % (layer.height * layer.width):
        layer.ClearField("height")
        layer.ClearField("width")


def _flatten_oblong_images(model: ModelConfig, source: Source) -> None:
    """Flattens an image where PaddlePaddle's parser lost its shape.

    After a layer that knew only rows, the parser took any image for a square.
    Where the images that such a layer reads are squares of one size, nothing needs to change.
    """
    sides: dict[str, tuple[int, int]] = {}
    layers: list[tuple[LayerConfig, int]] = []  # each with the place that it had
    for index, layer in enumerate(model.layers):
        images = [each for each in layer.inputs if each.input_layer_name in sides]
        found = {sides[each.input_layer_name] for each in images}
        if layer.height and layer.width:
            sides[layer.name] = layer.height, layer.width
        elif layer.type in _SHAPELESS and len({side for pair in found for side in pair}) == 1:
            sides[layer.name] = found.pop()
        elif layer.type in _SHAPELESS:
            for position, each in enumerate(images):
                flat = LayerConfig(name=f"{layer.name}.flat{position}", type="flatten")
                flat.inputs.add(input_layer_name=each.input_layer_name)
                each.input_layer_name = flat.name
                layers.append((flat, index))
        layers.append((layer, index))
    if len(layers) > len(model.layers):
        replace_layers(
            model, source, [Placed(layer, ("model", "layers", i)) for layer, i in layers]
        )
