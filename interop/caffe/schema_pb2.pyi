from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
TEST: Phase
TRAIN: Phase

class Accuracy(_message.Message):
    __slots__ = ["axis", "ignore_label", "top_k"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_LABEL_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    axis: int
    ignore_label: int
    top_k: int
    def __init__(self, top_k: _Optional[int] = ..., axis: _Optional[int] = ..., ignore_label: _Optional[int] = ...) -> None: ...

class ArgMax(_message.Message):
    __slots__ = ["axis", "out_max_val", "top_k"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    OUT_MAX_VAL_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    axis: int
    out_max_val: bool
    top_k: int
    def __init__(self, out_max_val: bool = ..., top_k: _Optional[int] = ..., axis: _Optional[int] = ...) -> None: ...

class BatchNorm(_message.Message):
    __slots__ = ["eps", "moving_average_fraction", "use_global_stats"]
    EPS_FIELD_NUMBER: _ClassVar[int]
    MOVING_AVERAGE_FRACTION_FIELD_NUMBER: _ClassVar[int]
    USE_GLOBAL_STATS_FIELD_NUMBER: _ClassVar[int]
    eps: float
    moving_average_fraction: float
    use_global_stats: bool
    def __init__(self, use_global_stats: bool = ..., moving_average_fraction: _Optional[float] = ..., eps: _Optional[float] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ["channels", "data", "double_data", "height", "num", "shape", "width"]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_DATA_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    NUM_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    channels: int
    data: _containers.RepeatedScalarFieldContainer[float]
    double_data: _containers.RepeatedScalarFieldContainer[float]
    height: int
    num: int
    shape: Shape
    width: int
    def __init__(self, num: _Optional[int] = ..., channels: _Optional[int] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., data: _Optional[_Iterable[float]] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., double_data: _Optional[_Iterable[float]] = ...) -> None: ...

class Concat(_message.Message):
    __slots__ = ["axis", "concat_dim"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    CONCAT_DIM_FIELD_NUMBER: _ClassVar[int]
    axis: int
    concat_dim: int
    def __init__(self, concat_dim: _Optional[int] = ..., axis: _Optional[int] = ...) -> None: ...

class ContrastiveLoss(_message.Message):
    __slots__ = ["legacy_version", "margin"]
    LEGACY_VERSION_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    legacy_version: bool
    margin: float
    def __init__(self, margin: _Optional[float] = ..., legacy_version: bool = ...) -> None: ...

class Convolution(_message.Message):
    __slots__ = ["axis", "bias_filler", "bias_term", "dilation", "group", "kernel_h", "kernel_size", "kernel_w", "num_output", "pad", "pad_h", "pad_w", "stride", "stride_h", "stride_w", "weight_filler"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FILLER_FIELD_NUMBER: _ClassVar[int]
    BIAS_TERM_FIELD_NUMBER: _ClassVar[int]
    DILATION_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    KERNEL_H_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SIZE_FIELD_NUMBER: _ClassVar[int]
    KERNEL_W_FIELD_NUMBER: _ClassVar[int]
    NUM_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PAD_FIELD_NUMBER: _ClassVar[int]
    PAD_H_FIELD_NUMBER: _ClassVar[int]
    PAD_W_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    STRIDE_H_FIELD_NUMBER: _ClassVar[int]
    STRIDE_W_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FILLER_FIELD_NUMBER: _ClassVar[int]
    axis: int
    bias_filler: Filler
    bias_term: bool
    dilation: _containers.RepeatedScalarFieldContainer[int]
    group: int
    kernel_h: int
    kernel_size: _containers.RepeatedScalarFieldContainer[int]
    kernel_w: int
    num_output: int
    pad: _containers.RepeatedScalarFieldContainer[int]
    pad_h: int
    pad_w: int
    stride: _containers.RepeatedScalarFieldContainer[int]
    stride_h: int
    stride_w: int
    weight_filler: Filler
    def __init__(self, num_output: _Optional[int] = ..., bias_term: bool = ..., pad: _Optional[_Iterable[int]] = ..., kernel_size: _Optional[_Iterable[int]] = ..., group: _Optional[int] = ..., stride: _Optional[_Iterable[int]] = ..., weight_filler: _Optional[_Union[Filler, _Mapping]] = ..., bias_filler: _Optional[_Union[Filler, _Mapping]] = ..., pad_h: _Optional[int] = ..., pad_w: _Optional[int] = ..., kernel_h: _Optional[int] = ..., kernel_w: _Optional[int] = ..., stride_h: _Optional[int] = ..., stride_w: _Optional[int] = ..., axis: _Optional[int] = ..., dilation: _Optional[_Iterable[int]] = ...) -> None: ...

class Crop(_message.Message):
    __slots__ = ["axis", "offset"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    axis: int
    offset: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, axis: _Optional[int] = ..., offset: _Optional[_Iterable[int]] = ...) -> None: ...

class Dropout(_message.Message):
    __slots__ = ["dropout_ratio"]
    DROPOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    dropout_ratio: float
    def __init__(self, dropout_ratio: _Optional[float] = ...) -> None: ...

class Eltwise(_message.Message):
    __slots__ = ["coeff", "operation"]
    class Operation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    COEFF_FIELD_NUMBER: _ClassVar[int]
    MAX: Eltwise.Operation
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    PROD: Eltwise.Operation
    SUM: Eltwise.Operation
    coeff: _containers.RepeatedScalarFieldContainer[float]
    operation: Eltwise.Operation
    def __init__(self, operation: _Optional[_Union[Eltwise.Operation, str]] = ..., coeff: _Optional[_Iterable[float]] = ...) -> None: ...

class Filler(_message.Message):
    __slots__ = ["max", "mean", "min", "sparse", "std", "type", "value", "variance_norm"]
    class Fan(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AVERAGE: Filler.Fan
    FAN_IN: Filler.Fan
    FAN_OUT: Filler.Fan
    MAX_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    SPARSE_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_NORM_FIELD_NUMBER: _ClassVar[int]
    max: float
    mean: float
    min: float
    sparse: int
    std: float
    type: str
    value: float
    variance_norm: Filler.Fan
    def __init__(self, type: _Optional[str] = ..., value: _Optional[float] = ..., min: _Optional[float] = ..., max: _Optional[float] = ..., mean: _Optional[float] = ..., std: _Optional[float] = ..., sparse: _Optional[int] = ..., variance_norm: _Optional[_Union[Filler.Fan, str]] = ...) -> None: ...

class Flatten(_message.Message):
    __slots__ = ["axis", "end_axis"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    END_AXIS_FIELD_NUMBER: _ClassVar[int]
    axis: int
    end_axis: int
    def __init__(self, axis: _Optional[int] = ..., end_axis: _Optional[int] = ...) -> None: ...

class InnerProduct(_message.Message):
    __slots__ = ["axis", "bias_filler", "bias_term", "num_output", "transpose", "weight_filler"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FILLER_FIELD_NUMBER: _ClassVar[int]
    BIAS_TERM_FIELD_NUMBER: _ClassVar[int]
    NUM_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FILLER_FIELD_NUMBER: _ClassVar[int]
    axis: int
    bias_filler: Filler
    bias_term: bool
    num_output: int
    transpose: bool
    weight_filler: Filler
    def __init__(self, num_output: _Optional[int] = ..., bias_term: bool = ..., weight_filler: _Optional[_Union[Filler, _Mapping]] = ..., bias_filler: _Optional[_Union[Filler, _Mapping]] = ..., axis: _Optional[int] = ..., transpose: bool = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ["shape"]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedCompositeFieldContainer[Shape]
    def __init__(self, shape: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ...) -> None: ...

class Layer(_message.Message):
    __slots__ = ["accuracy_param", "argmax_param", "batch_norm_param", "blobs", "bottom", "concat_param", "contrastive_loss_param", "convolution_param", "crop_param", "data_param", "dropout_param", "eltwise_param", "exclude", "flatten_param", "hdf5_data_param", "image_data_param", "include", "inner_product_param", "input_param", "loss_param", "loss_weight", "lrn_param", "memory_data_param", "name", "norm_param", "param", "permute_param", "phase", "pooling_param", "power_param", "prelu_param", "propagate_down", "relu_param", "reshape_param", "scale_param", "shuffle_channel_param", "sigmoid_param", "slice_param", "softmax_param", "tanh_param", "top", "transform_param", "type"]
    ACCURACY_PARAM_FIELD_NUMBER: _ClassVar[int]
    ARGMAX_PARAM_FIELD_NUMBER: _ClassVar[int]
    BATCH_NORM_PARAM_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_FIELD_NUMBER: _ClassVar[int]
    CONCAT_PARAM_FIELD_NUMBER: _ClassVar[int]
    CONTRASTIVE_LOSS_PARAM_FIELD_NUMBER: _ClassVar[int]
    CONVOLUTION_PARAM_FIELD_NUMBER: _ClassVar[int]
    CROP_PARAM_FIELD_NUMBER: _ClassVar[int]
    DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_PARAM_FIELD_NUMBER: _ClassVar[int]
    ELTWISE_PARAM_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    FLATTEN_PARAM_FIELD_NUMBER: _ClassVar[int]
    HDF5_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    IMAGE_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    INNER_PRODUCT_PARAM_FIELD_NUMBER: _ClassVar[int]
    INPUT_PARAM_FIELD_NUMBER: _ClassVar[int]
    LOSS_PARAM_FIELD_NUMBER: _ClassVar[int]
    LOSS_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LRN_PARAM_FIELD_NUMBER: _ClassVar[int]
    MEMORY_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NORM_PARAM_FIELD_NUMBER: _ClassVar[int]
    PARAM_FIELD_NUMBER: _ClassVar[int]
    PERMUTE_PARAM_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    POOLING_PARAM_FIELD_NUMBER: _ClassVar[int]
    POWER_PARAM_FIELD_NUMBER: _ClassVar[int]
    PRELU_PARAM_FIELD_NUMBER: _ClassVar[int]
    PROPAGATE_DOWN_FIELD_NUMBER: _ClassVar[int]
    RELU_PARAM_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_PARAM_FIELD_NUMBER: _ClassVar[int]
    SCALE_PARAM_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_CHANNEL_PARAM_FIELD_NUMBER: _ClassVar[int]
    SIGMOID_PARAM_FIELD_NUMBER: _ClassVar[int]
    SLICE_PARAM_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX_PARAM_FIELD_NUMBER: _ClassVar[int]
    TANH_PARAM_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_PARAM_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    accuracy_param: Accuracy
    argmax_param: ArgMax
    batch_norm_param: BatchNorm
    blobs: _containers.RepeatedCompositeFieldContainer[Blob]
    bottom: _containers.RepeatedScalarFieldContainer[str]
    concat_param: Concat
    contrastive_loss_param: ContrastiveLoss
    convolution_param: Convolution
    crop_param: Crop
    data_param: Reader
    dropout_param: Dropout
    eltwise_param: Eltwise
    exclude: _containers.RepeatedCompositeFieldContainer[Rule]
    flatten_param: Flatten
    hdf5_data_param: Reader
    image_data_param: Reader
    include: _containers.RepeatedCompositeFieldContainer[Rule]
    inner_product_param: InnerProduct
    input_param: Input
    loss_param: Loss
    loss_weight: _containers.RepeatedScalarFieldContainer[float]
    lrn_param: Lrn
    memory_data_param: Reader
    name: str
    norm_param: Normalize
    param: _containers.RepeatedCompositeFieldContainer[Param]
    permute_param: Permute
    phase: Phase
    pooling_param: Pooling
    power_param: Power
    prelu_param: Prelu
    propagate_down: _containers.RepeatedScalarFieldContainer[bool]
    relu_param: Relu
    reshape_param: Reshape
    scale_param: Scale
    shuffle_channel_param: ShuffleChannel
    sigmoid_param: Plain
    slice_param: Slice
    softmax_param: Softmax
    tanh_param: Plain
    top: _containers.RepeatedScalarFieldContainer[str]
    transform_param: Transform
    type: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., bottom: _Optional[_Iterable[str]] = ..., top: _Optional[_Iterable[str]] = ..., loss_weight: _Optional[_Iterable[float]] = ..., param: _Optional[_Iterable[_Union[Param, _Mapping]]] = ..., blobs: _Optional[_Iterable[_Union[Blob, _Mapping]]] = ..., include: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., exclude: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., phase: _Optional[_Union[Phase, str]] = ..., propagate_down: _Optional[_Iterable[bool]] = ..., concat_param: _Optional[_Union[Concat, _Mapping]] = ..., convolution_param: _Optional[_Union[Convolution, _Mapping]] = ..., dropout_param: _Optional[_Union[Dropout, _Mapping]] = ..., eltwise_param: _Optional[_Union[Eltwise, _Mapping]] = ..., inner_product_param: _Optional[_Union[InnerProduct, _Mapping]] = ..., lrn_param: _Optional[_Union[Lrn, _Mapping]] = ..., pooling_param: _Optional[_Union[Pooling, _Mapping]] = ..., relu_param: _Optional[_Union[Relu, _Mapping]] = ..., sigmoid_param: _Optional[_Union[Plain, _Mapping]] = ..., softmax_param: _Optional[_Union[Softmax, _Mapping]] = ..., tanh_param: _Optional[_Union[Plain, _Mapping]] = ..., prelu_param: _Optional[_Union[Prelu, _Mapping]] = ..., flatten_param: _Optional[_Union[Flatten, _Mapping]] = ..., batch_norm_param: _Optional[_Union[BatchNorm, _Mapping]] = ..., scale_param: _Optional[_Union[Scale, _Mapping]] = ..., input_param: _Optional[_Union[Input, _Mapping]] = ..., transform_param: _Optional[_Union[Transform, _Mapping]] = ..., data_param: _Optional[_Union[Reader, _Mapping]] = ..., image_data_param: _Optional[_Union[Reader, _Mapping]] = ..., hdf5_data_param: _Optional[_Union[Reader, _Mapping]] = ..., memory_data_param: _Optional[_Union[Reader, _Mapping]] = ..., accuracy_param: _Optional[_Union[Accuracy, _Mapping]] = ..., power_param: _Optional[_Union[Power, _Mapping]] = ..., reshape_param: _Optional[_Union[Reshape, _Mapping]] = ..., slice_param: _Optional[_Union[Slice, _Mapping]] = ..., loss_param: _Optional[_Union[Loss, _Mapping]] = ..., argmax_param: _Optional[_Union[ArgMax, _Mapping]] = ..., contrastive_loss_param: _Optional[_Union[ContrastiveLoss, _Mapping]] = ..., crop_param: _Optional[_Union[Crop, _Mapping]] = ..., permute_param: _Optional[_Union[Permute, _Mapping]] = ..., norm_param: _Optional[_Union[Normalize, _Mapping]] = ..., shuffle_channel_param: _Optional[_Union[ShuffleChannel, _Mapping]] = ...) -> None: ...

class Layer1(_message.Message):
    __slots__ = ["accuracy_param", "argmax_param", "blobs", "blobs_lr", "bottom", "concat_param", "contrastive_loss_param", "convolution_param", "data_param", "dropout_param", "eltwise_param", "exclude", "fork_type", "hdf5_data_param", "image_data_param", "include", "inner_product_param", "layer", "loss_param", "loss_weight", "lrn_param", "memory_data_param", "name", "param", "pooling_param", "power_param", "relu_param", "sigmoid_param", "slice_param", "softmax_param", "tanh_param", "top", "transform_param", "type", "weight_decay"]
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ABSVAL: Layer1.Type
    ACCURACY: Layer1.Type
    ACCURACY_PARAM_FIELD_NUMBER: _ClassVar[int]
    ARGMAX: Layer1.Type
    ARGMAX_PARAM_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    BLOBS_LR_FIELD_NUMBER: _ClassVar[int]
    BNLL: Layer1.Type
    BOTTOM_FIELD_NUMBER: _ClassVar[int]
    CONCAT: Layer1.Type
    CONCAT_PARAM_FIELD_NUMBER: _ClassVar[int]
    CONTRASTIVE_LOSS: Layer1.Type
    CONTRASTIVE_LOSS_PARAM_FIELD_NUMBER: _ClassVar[int]
    CONVOLUTION: Layer1.Type
    CONVOLUTION_PARAM_FIELD_NUMBER: _ClassVar[int]
    DATA: Layer1.Type
    DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    DECONVOLUTION: Layer1.Type
    DROPOUT: Layer1.Type
    DROPOUT_PARAM_FIELD_NUMBER: _ClassVar[int]
    DUMMY_DATA: Layer1.Type
    ELTWISE: Layer1.Type
    ELTWISE_PARAM_FIELD_NUMBER: _ClassVar[int]
    EUCLIDEAN_LOSS: Layer1.Type
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    EXP: Layer1.Type
    FLATTEN: Layer1.Type
    FORK_TYPE_FIELD_NUMBER: _ClassVar[int]
    HDF5_DATA: Layer1.Type
    HDF5_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    HDF5_OUTPUT: Layer1.Type
    HINGE_LOSS: Layer1.Type
    IM2COL: Layer1.Type
    IMAGE_DATA: Layer1.Type
    IMAGE_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    INFOGAIN_LOSS: Layer1.Type
    INNER_PRODUCT: Layer1.Type
    INNER_PRODUCT_PARAM_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    LOSS_PARAM_FIELD_NUMBER: _ClassVar[int]
    LOSS_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LRN: Layer1.Type
    LRN_PARAM_FIELD_NUMBER: _ClassVar[int]
    MEMORY_DATA: Layer1.Type
    MEMORY_DATA_PARAM_FIELD_NUMBER: _ClassVar[int]
    MULTINOMIAL_LOGISTIC_LOSS: Layer1.Type
    MVN: Layer1.Type
    NAME_FIELD_NUMBER: _ClassVar[int]
    NONE: Layer1.Type
    PARAM_FIELD_NUMBER: _ClassVar[int]
    POOLING: Layer1.Type
    POOLING_PARAM_FIELD_NUMBER: _ClassVar[int]
    POWER: Layer1.Type
    POWER_PARAM_FIELD_NUMBER: _ClassVar[int]
    RELU: Layer1.Type
    RELU_PARAM_FIELD_NUMBER: _ClassVar[int]
    SIGMOID: Layer1.Type
    SIGMOID_CROSS_ENTROPY_LOSS: Layer1.Type
    SIGMOID_PARAM_FIELD_NUMBER: _ClassVar[int]
    SILENCE: Layer1.Type
    SLICE: Layer1.Type
    SLICE_PARAM_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX: Layer1.Type
    SOFTMAX_LOSS: Layer1.Type
    SOFTMAX_PARAM_FIELD_NUMBER: _ClassVar[int]
    SPLIT: Layer1.Type
    TANH: Layer1.Type
    TANH_PARAM_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD: Layer1.Type
    TOP_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_PARAM_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    WINDOW_DATA: Layer1.Type
    accuracy_param: Accuracy
    argmax_param: ArgMax
    blobs: _containers.RepeatedCompositeFieldContainer[Blob]
    blobs_lr: _containers.RepeatedScalarFieldContainer[float]
    bottom: _containers.RepeatedScalarFieldContainer[str]
    concat_param: Concat
    contrastive_loss_param: ContrastiveLoss
    convolution_param: Convolution
    data_param: Reader
    dropout_param: Dropout
    eltwise_param: Eltwise
    exclude: _containers.RepeatedCompositeFieldContainer[Rule]
    fork_type: str
    hdf5_data_param: Reader
    image_data_param: Reader
    include: _containers.RepeatedCompositeFieldContainer[Rule]
    inner_product_param: InnerProduct
    layer: Plain
    loss_param: Loss
    loss_weight: _containers.RepeatedScalarFieldContainer[float]
    lrn_param: Lrn
    memory_data_param: Reader
    name: str
    param: _containers.RepeatedScalarFieldContainer[str]
    pooling_param: Pooling
    power_param: Power
    relu_param: Relu
    sigmoid_param: Plain
    slice_param: Slice
    softmax_param: Softmax
    tanh_param: Plain
    top: _containers.RepeatedScalarFieldContainer[str]
    transform_param: Transform
    type: Layer1.Type
    weight_decay: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, layer: _Optional[_Union[Plain, _Mapping]] = ..., bottom: _Optional[_Iterable[str]] = ..., top: _Optional[_Iterable[str]] = ..., name: _Optional[str] = ..., type: _Optional[_Union[Layer1.Type, str]] = ..., blobs: _Optional[_Iterable[_Union[Blob, _Mapping]]] = ..., blobs_lr: _Optional[_Iterable[float]] = ..., weight_decay: _Optional[_Iterable[float]] = ..., concat_param: _Optional[_Union[Concat, _Mapping]] = ..., convolution_param: _Optional[_Union[Convolution, _Mapping]] = ..., dropout_param: _Optional[_Union[Dropout, _Mapping]] = ..., inner_product_param: _Optional[_Union[InnerProduct, _Mapping]] = ..., lrn_param: _Optional[_Union[Lrn, _Mapping]] = ..., pooling_param: _Optional[_Union[Pooling, _Mapping]] = ..., eltwise_param: _Optional[_Union[Eltwise, _Mapping]] = ..., relu_param: _Optional[_Union[Relu, _Mapping]] = ..., include: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., exclude: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., loss_weight: _Optional[_Iterable[float]] = ..., tanh_param: _Optional[_Union[Plain, _Mapping]] = ..., sigmoid_param: _Optional[_Union[Plain, _Mapping]] = ..., softmax_param: _Optional[_Union[Softmax, _Mapping]] = ..., param: _Optional[_Iterable[str]] = ..., transform_param: _Optional[_Union[Transform, _Mapping]] = ..., data_param: _Optional[_Union[Reader, _Mapping]] = ..., image_data_param: _Optional[_Union[Reader, _Mapping]] = ..., hdf5_data_param: _Optional[_Union[Reader, _Mapping]] = ..., memory_data_param: _Optional[_Union[Reader, _Mapping]] = ..., accuracy_param: _Optional[_Union[Accuracy, _Mapping]] = ..., power_param: _Optional[_Union[Power, _Mapping]] = ..., slice_param: _Optional[_Union[Slice, _Mapping]] = ..., loss_param: _Optional[_Union[Loss, _Mapping]] = ..., argmax_param: _Optional[_Union[ArgMax, _Mapping]] = ..., contrastive_loss_param: _Optional[_Union[ContrastiveLoss, _Mapping]] = ..., fork_type: _Optional[str] = ...) -> None: ...

class Loss(_message.Message):
    __slots__ = ["ignore_label", "normalization", "normalize"]
    class Normalization(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BATCH_SIZE: Loss.Normalization
    FULL: Loss.Normalization
    IGNORE_LABEL_FIELD_NUMBER: _ClassVar[int]
    NONE: Loss.Normalization
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    VALID: Loss.Normalization
    ignore_label: int
    normalization: Loss.Normalization
    normalize: bool
    def __init__(self, ignore_label: _Optional[int] = ..., normalization: _Optional[_Union[Loss.Normalization, str]] = ..., normalize: bool = ...) -> None: ...

class Lrn(_message.Message):
    __slots__ = ["alpha", "beta", "k", "local_size", "norm_region"]
    class Region(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ACROSS_CHANNELS: Lrn.Region
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    LOCAL_SIZE_FIELD_NUMBER: _ClassVar[int]
    NORM_REGION_FIELD_NUMBER: _ClassVar[int]
    WITHIN_CHANNEL: Lrn.Region
    alpha: float
    beta: float
    k: float
    local_size: int
    norm_region: Lrn.Region
    def __init__(self, local_size: _Optional[int] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., norm_region: _Optional[_Union[Lrn.Region, str]] = ..., k: _Optional[float] = ...) -> None: ...

class Net(_message.Message):
    __slots__ = ["input", "input_dim", "input_shape", "layer", "layers", "name", "state"]
    INPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    input: _containers.RepeatedScalarFieldContainer[str]
    input_dim: _containers.RepeatedScalarFieldContainer[int]
    input_shape: _containers.RepeatedCompositeFieldContainer[Shape]
    layer: _containers.RepeatedCompositeFieldContainer[Layer]
    layers: _containers.RepeatedCompositeFieldContainer[Layer1]
    name: str
    state: State
    def __init__(self, name: _Optional[str] = ..., layers: _Optional[_Iterable[_Union[Layer1, _Mapping]]] = ..., input: _Optional[_Iterable[str]] = ..., input_dim: _Optional[_Iterable[int]] = ..., state: _Optional[_Union[State, _Mapping]] = ..., input_shape: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., layer: _Optional[_Iterable[_Union[Layer, _Mapping]]] = ...) -> None: ...

class Normalize(_message.Message):
    __slots__ = ["across_spatial", "channel_shared", "eps", "scale_filler"]
    ACROSS_SPATIAL_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_SHARED_FIELD_NUMBER: _ClassVar[int]
    EPS_FIELD_NUMBER: _ClassVar[int]
    SCALE_FILLER_FIELD_NUMBER: _ClassVar[int]
    across_spatial: bool
    channel_shared: bool
    eps: float
    scale_filler: Filler
    def __init__(self, across_spatial: bool = ..., scale_filler: _Optional[_Union[Filler, _Mapping]] = ..., channel_shared: bool = ..., eps: _Optional[float] = ...) -> None: ...

class Param(_message.Message):
    __slots__ = ["decay_mult", "lr_mult", "name"]
    DECAY_MULT_FIELD_NUMBER: _ClassVar[int]
    LR_MULT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    decay_mult: float
    lr_mult: float
    name: str
    def __init__(self, name: _Optional[str] = ..., lr_mult: _Optional[float] = ..., decay_mult: _Optional[float] = ...) -> None: ...

class Permute(_message.Message):
    __slots__ = ["order"]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    order: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, order: _Optional[_Iterable[int]] = ...) -> None: ...

class Plain(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Pooling(_message.Message):
    __slots__ = ["ceil_mode", "global_pooling", "kernel_h", "kernel_size", "kernel_w", "pad", "pad_h", "pad_w", "pool", "round_mode", "stride", "stride_h", "stride_w"]
    class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Rounding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AVE: Pooling.Method
    CEIL: Pooling.Rounding
    CEIL_MODE_FIELD_NUMBER: _ClassVar[int]
    FLOOR: Pooling.Rounding
    GLOBAL_POOLING_FIELD_NUMBER: _ClassVar[int]
    KERNEL_H_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SIZE_FIELD_NUMBER: _ClassVar[int]
    KERNEL_W_FIELD_NUMBER: _ClassVar[int]
    MAX: Pooling.Method
    PAD_FIELD_NUMBER: _ClassVar[int]
    PAD_H_FIELD_NUMBER: _ClassVar[int]
    PAD_W_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    ROUND_MODE_FIELD_NUMBER: _ClassVar[int]
    STOCHASTIC: Pooling.Method
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    STRIDE_H_FIELD_NUMBER: _ClassVar[int]
    STRIDE_W_FIELD_NUMBER: _ClassVar[int]
    ceil_mode: bool
    global_pooling: bool
    kernel_h: int
    kernel_size: int
    kernel_w: int
    pad: int
    pad_h: int
    pad_w: int
    pool: Pooling.Method
    round_mode: Pooling.Rounding
    stride: int
    stride_h: int
    stride_w: int
    def __init__(self, pool: _Optional[_Union[Pooling.Method, str]] = ..., kernel_size: _Optional[int] = ..., stride: _Optional[int] = ..., pad: _Optional[int] = ..., kernel_h: _Optional[int] = ..., kernel_w: _Optional[int] = ..., stride_h: _Optional[int] = ..., stride_w: _Optional[int] = ..., pad_h: _Optional[int] = ..., pad_w: _Optional[int] = ..., global_pooling: bool = ..., round_mode: _Optional[_Union[Pooling.Rounding, str]] = ..., ceil_mode: bool = ...) -> None: ...

class Power(_message.Message):
    __slots__ = ["power", "scale", "shift"]
    POWER_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    power: float
    scale: float
    shift: float
    def __init__(self, power: _Optional[float] = ..., scale: _Optional[float] = ..., shift: _Optional[float] = ...) -> None: ...

class Prelu(_message.Message):
    __slots__ = ["channel_shared", "filler"]
    CHANNEL_SHARED_FIELD_NUMBER: _ClassVar[int]
    FILLER_FIELD_NUMBER: _ClassVar[int]
    channel_shared: bool
    filler: Filler
    def __init__(self, filler: _Optional[_Union[Filler, _Mapping]] = ..., channel_shared: bool = ...) -> None: ...

class Reader(_message.Message):
    __slots__ = ["batch_size", "channels", "crop_size", "height", "is_color", "mean_file", "mirror", "new_height", "new_width", "scale", "source", "width"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    CROP_SIZE_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    IS_COLOR_FIELD_NUMBER: _ClassVar[int]
    MEAN_FILE_FIELD_NUMBER: _ClassVar[int]
    MIRROR_FIELD_NUMBER: _ClassVar[int]
    NEW_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    NEW_WIDTH_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    channels: int
    crop_size: int
    height: int
    is_color: bool
    mean_file: str
    mirror: bool
    new_height: int
    new_width: int
    scale: float
    source: str
    width: int
    def __init__(self, source: _Optional[str] = ..., batch_size: _Optional[int] = ..., channels: _Optional[int] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., new_height: _Optional[int] = ..., new_width: _Optional[int] = ..., is_color: bool = ..., scale: _Optional[float] = ..., mirror: bool = ..., crop_size: _Optional[int] = ..., mean_file: _Optional[str] = ...) -> None: ...

class Relu(_message.Message):
    __slots__ = ["negative_slope"]
    NEGATIVE_SLOPE_FIELD_NUMBER: _ClassVar[int]
    negative_slope: float
    def __init__(self, negative_slope: _Optional[float] = ...) -> None: ...

class Reshape(_message.Message):
    __slots__ = ["axis", "num_axes", "shape"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    NUM_AXES_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    axis: int
    num_axes: int
    shape: Shape
    def __init__(self, shape: _Optional[_Union[Shape, _Mapping]] = ..., axis: _Optional[int] = ..., num_axes: _Optional[int] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ["max_level", "min_level", "not_stage", "phase", "stage"]
    MAX_LEVEL_FIELD_NUMBER: _ClassVar[int]
    MIN_LEVEL_FIELD_NUMBER: _ClassVar[int]
    NOT_STAGE_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    max_level: int
    min_level: int
    not_stage: _containers.RepeatedScalarFieldContainer[str]
    phase: Phase
    stage: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, phase: _Optional[_Union[Phase, str]] = ..., min_level: _Optional[int] = ..., max_level: _Optional[int] = ..., stage: _Optional[_Iterable[str]] = ..., not_stage: _Optional[_Iterable[str]] = ...) -> None: ...

class Scale(_message.Message):
    __slots__ = ["axis", "bias_filler", "bias_term", "filler", "num_axes"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FILLER_FIELD_NUMBER: _ClassVar[int]
    BIAS_TERM_FIELD_NUMBER: _ClassVar[int]
    FILLER_FIELD_NUMBER: _ClassVar[int]
    NUM_AXES_FIELD_NUMBER: _ClassVar[int]
    axis: int
    bias_filler: Filler
    bias_term: bool
    filler: Filler
    num_axes: int
    def __init__(self, axis: _Optional[int] = ..., num_axes: _Optional[int] = ..., filler: _Optional[_Union[Filler, _Mapping]] = ..., bias_term: bool = ..., bias_filler: _Optional[_Union[Filler, _Mapping]] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ["dim"]
    DIM_FIELD_NUMBER: _ClassVar[int]
    dim: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dim: _Optional[_Iterable[int]] = ...) -> None: ...

class ShuffleChannel(_message.Message):
    __slots__ = ["group"]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    group: int
    def __init__(self, group: _Optional[int] = ...) -> None: ...

class Slice(_message.Message):
    __slots__ = ["axis", "slice_dim", "slice_point"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    SLICE_DIM_FIELD_NUMBER: _ClassVar[int]
    SLICE_POINT_FIELD_NUMBER: _ClassVar[int]
    axis: int
    slice_dim: int
    slice_point: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, axis: _Optional[int] = ..., slice_dim: _Optional[int] = ..., slice_point: _Optional[_Iterable[int]] = ...) -> None: ...

class Softmax(_message.Message):
    __slots__ = ["axis"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    axis: int
    def __init__(self, axis: _Optional[int] = ...) -> None: ...

class Solver(_message.Message):
    __slots__ = ["base_lr", "clip_gradients", "delta", "gamma", "iter_size", "lr_policy", "max_iter", "momentum", "momentum2", "net", "net_param", "power", "random_seed", "regularization_type", "rms_decay", "snapshot", "solver_type", "stepsize", "stepvalue", "train_net", "train_net_param", "train_state", "type", "weight_decay"]
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ADADELTA: Solver.Type
    ADAGRAD: Solver.Type
    ADAM: Solver.Type
    BASE_LR_FIELD_NUMBER: _ClassVar[int]
    CLIP_GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    ITER_SIZE_FIELD_NUMBER: _ClassVar[int]
    LR_POLICY_FIELD_NUMBER: _ClassVar[int]
    MAX_ITER_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM2_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    NESTEROV: Solver.Type
    NET_FIELD_NUMBER: _ClassVar[int]
    NET_PARAM_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    RANDOM_SEED_FIELD_NUMBER: _ClassVar[int]
    REGULARIZATION_TYPE_FIELD_NUMBER: _ClassVar[int]
    RMSPROP: Solver.Type
    RMS_DECAY_FIELD_NUMBER: _ClassVar[int]
    SGD: Solver.Type
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    SOLVER_TYPE_FIELD_NUMBER: _ClassVar[int]
    STEPSIZE_FIELD_NUMBER: _ClassVar[int]
    STEPVALUE_FIELD_NUMBER: _ClassVar[int]
    TRAIN_NET_FIELD_NUMBER: _ClassVar[int]
    TRAIN_NET_PARAM_FIELD_NUMBER: _ClassVar[int]
    TRAIN_STATE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    base_lr: float
    clip_gradients: float
    delta: float
    gamma: float
    iter_size: int
    lr_policy: str
    max_iter: int
    momentum: float
    momentum2: float
    net: str
    net_param: Net
    power: float
    random_seed: int
    regularization_type: str
    rms_decay: float
    snapshot: int
    solver_type: Solver.Type
    stepsize: int
    stepvalue: _containers.RepeatedScalarFieldContainer[int]
    train_net: str
    train_net_param: Net
    train_state: State
    type: str
    weight_decay: float
    def __init__(self, train_net: _Optional[str] = ..., base_lr: _Optional[float] = ..., max_iter: _Optional[int] = ..., lr_policy: _Optional[str] = ..., gamma: _Optional[float] = ..., power: _Optional[float] = ..., momentum: _Optional[float] = ..., weight_decay: _Optional[float] = ..., stepsize: _Optional[int] = ..., snapshot: _Optional[int] = ..., random_seed: _Optional[int] = ..., net: _Optional[str] = ..., net_param: _Optional[_Union[Net, _Mapping]] = ..., regularization_type: _Optional[str] = ..., solver_type: _Optional[_Union[Solver.Type, str]] = ..., delta: _Optional[float] = ..., stepvalue: _Optional[_Iterable[int]] = ..., clip_gradients: _Optional[float] = ..., iter_size: _Optional[int] = ..., rms_decay: _Optional[float] = ..., momentum2: _Optional[float] = ..., type: _Optional[str] = ..., train_state: _Optional[_Union[State, _Mapping]] = ..., train_net_param: _Optional[_Union[Net, _Mapping]] = ...) -> None: ...

class State(_message.Message):
    __slots__ = ["level", "phase", "stage"]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    level: int
    phase: Phase
    stage: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, phase: _Optional[_Union[Phase, str]] = ..., level: _Optional[int] = ..., stage: _Optional[_Iterable[str]] = ...) -> None: ...

class Transform(_message.Message):
    __slots__ = ["crop_size", "force_color", "force_gray", "mean_file", "mean_value", "mirror", "scale"]
    CROP_SIZE_FIELD_NUMBER: _ClassVar[int]
    FORCE_COLOR_FIELD_NUMBER: _ClassVar[int]
    FORCE_GRAY_FIELD_NUMBER: _ClassVar[int]
    MEAN_FILE_FIELD_NUMBER: _ClassVar[int]
    MEAN_VALUE_FIELD_NUMBER: _ClassVar[int]
    MIRROR_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    crop_size: int
    force_color: bool
    force_gray: bool
    mean_file: str
    mean_value: _containers.RepeatedScalarFieldContainer[float]
    mirror: bool
    scale: float
    def __init__(self, scale: _Optional[float] = ..., mirror: bool = ..., crop_size: _Optional[int] = ..., mean_file: _Optional[str] = ..., mean_value: _Optional[_Iterable[float]] = ..., force_color: bool = ..., force_gray: bool = ...) -> None: ...

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
