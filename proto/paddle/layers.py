"""Writes out what the layers and parameters of a PaddlePaddle v1 model leave unsaid."""

from __future__ import annotations

import logging

from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig, PoolConfig
from oarlock.proto.paddle.groups import whole_sequence
from oarlock.proto.paddle.later_fields import drop_copied_shape, pool_axes
from oarlock.proto.paddle.widths import CLASS_COSTS, VALUE_COSTS, settle_widths
from oarlock.proto.source import Placed, Source, replace_layers
from oarlock.proto.trainer_config_pb2 import TrainerConfig

_CONVOLUTIONS = ("exconv", "exconvt")
_OTHER_NAMES = {
    "cudnn_conv": "exconv",
    "cudnn_convt": "exconvt",
    "cudnn_batch_norm": "batch_norm",
    "huber_classification": "huber",
}
_RECURRENT = {  # each with its activations
    "recurrent": ("active_type",),
    "gated_recurrent": ("active_type", "active_gate_type"),
    "lstmemory": ("active_type", "active_gate_type", "active_state_type"),
    "gru_step": ("active_type", "active_gate_type"),
    "lstm_step": ("active_type", "active_gate_type", "active_state_type"),
}
_BIASED = (
    *("fc", "batch_norm", "tensor", "selective_fc", "hsigmoid", "nce"),
    *_CONVOLUTIONS,
    *_RECURRENT,
)
_ARITHMETIC = ("slope_intercept", "scaling", "power", "interpolation", "cos", "sum_to_one_norm")
_NO_ACTIVATION = (
    *("pool", "norm", "maxout", "pad", "bilinear_interp", "spp", "blockexpand", "prelu", "expand"),
    *("conv_shift", "convex_comb", "cos_vm", "resize", "trans", "sampling_id", "eos_id"),
    *_ARITHMETIC,
)
_NO_DROPOUT = (*_NO_ACTIVATION, "gated_recurrent", "gru_step", "lstm_step")
_NO_COEFF = ("ctc", "rank-cost", "sum_cost", "lambda_cost", "hsigmoid", "nce")
_WITH_TARGET = (*CLASS_COSTS, *VALUE_COSTS, "huber")
# These keep an image's shape, where the old engine knew only rows.
_SHAPELESS = ("addto", "concat", "prelu", *_ARITHMETIC)
_IMAGES = (
    *_CONVOLUTIONS,
    *_SHAPELESS,
    "batch_norm",
    "mixed",
    "concat2",
)  # those that may have a softmax
_log = logging.getLogger(__name__)


def translate_layers(config: TrainerConfig, source: Source) -> None:
    model = config.model
    _drop_prints(model, source)
    for layer in model.layers:
        _translate_common(layer)
    _refuse_two_sided_labels(model, source)
    sizes = settle_widths(model)
    costs = {  # by their targets
        whole_sequence(model, layer.inputs[1].input_layer_name): layer
        for layer in model.layers
        if layer.type in _WITH_TARGET and len(layer.inputs) > 1
    }
    statistics: set[str] = set()
    for layer in model.layers:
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
        # It went with the summed cost, and the old trainer's settings say how many that summed.
        if layer.error_clipping_threshold and config.optimizer.formulas == "paddle":
            layer.error_clipping_threshold /= max(config.training.batch_size, 1)
    _mark_sparse_inputs(model)
    _translate_parameters(config, statistics)
    _flatten_oblong_images(model, source)


def _drop_prints(model: ModelConfig, source: Source) -> None:
    kept = []
    for index, layer in enumerate(model.layers):
        path = ("model", "layers", index)
        if layer.type != "print":
            kept.append(Placed(layer, path))
            continue
        _log.warning("%s: the print layer %r is left out.", source.where(path), layer.name)
        if layer.name in model.output_layer_names:
            model.output_layer_names.remove(layer.name)
    if len(kept) < len(model.layers):
        replace_layers(model, source, kept)


def _refuse_two_sided_labels(model: ModelConfig, source: Source) -> None:
    """The old engine built such a model, but no data could be both."""
    costs = [(index, layer) for index, layer in enumerate(model.layers) if layer.inputs[1:]]
    ids = {cost.inputs[1].input_layer_name for _, cost in costs if cost.type in CLASS_COSTS}
    for index, cost in costs:
        target = cost.inputs[1].input_layer_name
        if cost.type in ("square_error", "smooth_l1") and target in ids:
            what = f"{target!r} as both a cross-entropy's class ids and another cost's numbers"
            source.refuse(what, repr(cost.name), ("model", "layers", index))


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
            takes = is_labels or layer.type in ("fc", "selective_fc") or each.proj_conf.type == "fc"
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
    layer.type = _OTHER_NAMES.get(layer.type, layer.type)
    drop_copied_shape(layer)
    if layer.type == "selective_fc":
        _translate_selective_fc(layer)
    if layer.type == "nce":  # after the inputs with weights come the label, and any row weight
        bare = [each for each in layer.inputs[1:] if not each.input_parameter_name]
        layer.has_row_weights = len(bare) == 2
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


def _translate_selective_fc(layer: LayerConfig) -> None:
    layer.ClearField("selective_fc_full_mul_ratio")  # these two are only for its speed
    layer.ClearField("selective_fc_parallel_plain_mul_thread_num")
    if not layer.has_selected_colums:
        layer.type = "fc"
        layer.transposed = True
        layer.ClearField("has_selected_colums")
        layer.ClearField("selective_fc_pass_generation")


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
    # The engine always rounded up. Only the parser knew ceil_mode=False, and it left its mark in
    # the sizes, which the layers that follow were built on.
    conf.ceil_mode = not any(
        room % stride and output == room // stride + 1 for room, stride, output in pool_axes(conf)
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
    if cost and cost.type in CLASS_COSTS:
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
