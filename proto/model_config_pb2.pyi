from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
PARAMETER_INIT_NORMAL: ParameterInitStrategy
PARAMETER_INIT_UNIFORM: ParameterInitStrategy

class ActivationConfig(_message.Message):
    __slots__ = ["type"]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    type: str
    def __init__(self, type: _Optional[str] = ...) -> None: ...

class BilinearInterpConfig(_message.Message):
    __slots__ = ["image_conf", "out_size_x", "out_size_y"]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    OUT_SIZE_X_FIELD_NUMBER: _ClassVar[int]
    OUT_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    image_conf: ImageConfig
    out_size_x: int
    out_size_y: int
    def __init__(self, image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., out_size_x: _Optional[int] = ..., out_size_y: _Optional[int] = ...) -> None: ...

class BlockConfig(_message.Message):
    __slots__ = ["args", "inputs", "layers", "name", "optional_inputs"]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_INPUTS_FIELD_NUMBER: _ClassVar[int]
    args: _containers.RepeatedCompositeFieldContainer[NamedValue]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    layers: _containers.RepeatedCompositeFieldContainer[LayerConfig]
    name: str
    optional_inputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., args: _Optional[_Iterable[_Union[NamedValue, _Mapping]]] = ..., inputs: _Optional[_Iterable[str]] = ..., optional_inputs: _Optional[_Iterable[str]] = ..., layers: _Optional[_Iterable[_Union[LayerConfig, _Mapping]]] = ...) -> None: ...

class BlockExpandConfig(_message.Message):
    __slots__ = ["block_x", "block_y", "channels", "img_size_x", "img_size_y", "output_x", "output_y", "padding_x", "padding_y", "stride_x", "stride_y"]
    BLOCK_X_FIELD_NUMBER: _ClassVar[int]
    BLOCK_Y_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_X_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_X_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Y_FIELD_NUMBER: _ClassVar[int]
    PADDING_X_FIELD_NUMBER: _ClassVar[int]
    PADDING_Y_FIELD_NUMBER: _ClassVar[int]
    STRIDE_X_FIELD_NUMBER: _ClassVar[int]
    STRIDE_Y_FIELD_NUMBER: _ClassVar[int]
    block_x: int
    block_y: int
    channels: int
    img_size_x: int
    img_size_y: int
    output_x: int
    output_y: int
    padding_x: int
    padding_y: int
    stride_x: int
    stride_y: int
    def __init__(self, channels: _Optional[int] = ..., stride_x: _Optional[int] = ..., stride_y: _Optional[int] = ..., padding_x: _Optional[int] = ..., padding_y: _Optional[int] = ..., block_x: _Optional[int] = ..., block_y: _Optional[int] = ..., output_x: _Optional[int] = ..., output_y: _Optional[int] = ..., img_size_x: _Optional[int] = ..., img_size_y: _Optional[int] = ...) -> None: ...

class CaffeImageConfig(_message.Message):
    __slots__ = ["mean", "missing_mean_file", "other_sizes", "reverse_channels", "scale"]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MISSING_MEAN_FILE_FIELD_NUMBER: _ClassVar[int]
    OTHER_SIZES_FIELD_NUMBER: _ClassVar[int]
    REVERSE_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    mean: _containers.RepeatedScalarFieldContainer[float]
    missing_mean_file: str
    other_sizes: str
    reverse_channels: bool
    scale: float
    def __init__(self, other_sizes: _Optional[str] = ..., reverse_channels: bool = ..., mean: _Optional[_Iterable[float]] = ..., scale: _Optional[float] = ..., missing_mean_file: _Optional[str] = ...) -> None: ...

class ClipConfig(_message.Message):
    __slots__ = ["max", "min"]
    MAX_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    max: float
    min: float
    def __init__(self, min: _Optional[float] = ..., max: _Optional[float] = ...) -> None: ...

class ConvConfig(_message.Message):
    __slots__ = ["caffe_mode", "channels", "dilation", "dilation_y", "filter_channels", "filter_size", "filter_size_y", "filter_size_z", "groups", "img_size", "img_size_y", "img_size_z", "output_x", "output_y", "output_z", "padding", "padding_y", "padding_z", "paddle_dilation", "paddle_dilation_y", "stride", "stride_y", "stride_z"]
    CAFFE_MODE_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DILATION_FIELD_NUMBER: _ClassVar[int]
    DILATION_Y_FIELD_NUMBER: _ClassVar[int]
    FILTER_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    FILTER_SIZE_FIELD_NUMBER: _ClassVar[int]
    FILTER_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    FILTER_SIZE_Z_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Z_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_X_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Y_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Z_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PADDING_Y_FIELD_NUMBER: _ClassVar[int]
    PADDING_Z_FIELD_NUMBER: _ClassVar[int]
    PADDLE_DILATION_FIELD_NUMBER: _ClassVar[int]
    PADDLE_DILATION_Y_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    STRIDE_Y_FIELD_NUMBER: _ClassVar[int]
    STRIDE_Z_FIELD_NUMBER: _ClassVar[int]
    caffe_mode: bool
    channels: int
    dilation: int
    dilation_y: int
    filter_channels: int
    filter_size: int
    filter_size_y: int
    filter_size_z: int
    groups: int
    img_size: int
    img_size_y: int
    img_size_z: int
    output_x: int
    output_y: int
    output_z: int
    padding: int
    padding_y: int
    padding_z: int
    paddle_dilation: int
    paddle_dilation_y: int
    stride: int
    stride_y: int
    stride_z: int
    def __init__(self, filter_size: _Optional[int] = ..., channels: _Optional[int] = ..., stride: _Optional[int] = ..., padding: _Optional[int] = ..., groups: _Optional[int] = ..., filter_channels: _Optional[int] = ..., output_x: _Optional[int] = ..., img_size: _Optional[int] = ..., caffe_mode: bool = ..., filter_size_y: _Optional[int] = ..., padding_y: _Optional[int] = ..., stride_y: _Optional[int] = ..., output_y: _Optional[int] = ..., img_size_y: _Optional[int] = ..., dilation: _Optional[int] = ..., dilation_y: _Optional[int] = ..., paddle_dilation: _Optional[int] = ..., paddle_dilation_y: _Optional[int] = ..., filter_size_z: _Optional[int] = ..., padding_z: _Optional[int] = ..., stride_z: _Optional[int] = ..., output_z: _Optional[int] = ..., img_size_z: _Optional[int] = ...) -> None: ...

class DetectionOutputConfig(_message.Message):
    __slots__ = ["background_id", "confidence_threshold", "height", "input_num", "keep_top_k", "nms_threshold", "nms_top_k", "num_classes", "width"]
    BACKGROUND_ID_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    INPUT_NUM_FIELD_NUMBER: _ClassVar[int]
    KEEP_TOP_K_FIELD_NUMBER: _ClassVar[int]
    NMS_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    NMS_TOP_K_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    background_id: int
    confidence_threshold: float
    height: int
    input_num: int
    keep_top_k: int
    nms_threshold: float
    nms_top_k: int
    num_classes: int
    width: int
    def __init__(self, num_classes: _Optional[int] = ..., nms_threshold: _Optional[float] = ..., nms_top_k: _Optional[int] = ..., background_id: _Optional[int] = ..., input_num: _Optional[int] = ..., keep_top_k: _Optional[int] = ..., confidence_threshold: _Optional[float] = ..., height: _Optional[int] = ..., width: _Optional[int] = ...) -> None: ...

class EvaluatorConfig(_message.Message):
    __slots__ = ["ap_type", "background_id", "chunk_scheme", "classification_threshold", "delimited", "dict_file", "evaluate_difficult", "excluded_chunk_types", "input_layers", "name", "num_chunk_types", "num_results", "overlap_threshold", "positive_label", "result_file", "top_k", "type"]
    AP_TYPE_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_ID_FIELD_NUMBER: _ClassVar[int]
    CHUNK_SCHEME_FIELD_NUMBER: _ClassVar[int]
    CLASSIFICATION_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    DELIMITED_FIELD_NUMBER: _ClassVar[int]
    DICT_FILE_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_DIFFICULT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_CHUNK_TYPES_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUM_CHUNK_TYPES_FIELD_NUMBER: _ClassVar[int]
    NUM_RESULTS_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_LABEL_FIELD_NUMBER: _ClassVar[int]
    RESULT_FILE_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ap_type: str
    background_id: int
    chunk_scheme: str
    classification_threshold: float
    delimited: bool
    dict_file: str
    evaluate_difficult: bool
    excluded_chunk_types: _containers.RepeatedScalarFieldContainer[int]
    input_layers: _containers.RepeatedScalarFieldContainer[str]
    name: str
    num_chunk_types: int
    num_results: int
    overlap_threshold: float
    positive_label: int
    result_file: str
    top_k: int
    type: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., input_layers: _Optional[_Iterable[str]] = ..., chunk_scheme: _Optional[str] = ..., num_chunk_types: _Optional[int] = ..., classification_threshold: _Optional[float] = ..., positive_label: _Optional[int] = ..., excluded_chunk_types: _Optional[_Iterable[int]] = ..., top_k: _Optional[int] = ..., dict_file: _Optional[str] = ..., result_file: _Optional[str] = ..., num_results: _Optional[int] = ..., delimited: bool = ..., overlap_threshold: _Optional[float] = ..., background_id: _Optional[int] = ..., evaluate_difficult: bool = ..., ap_type: _Optional[str] = ...) -> None: ...

class ExternalConfig(_message.Message):
    __slots__ = ["input_layer_names", "layer_names", "output_layer_names"]
    INPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    input_layer_names: _containers.RepeatedScalarFieldContainer[str]
    layer_names: _containers.RepeatedScalarFieldContainer[str]
    output_layer_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, layer_names: _Optional[_Iterable[str]] = ..., input_layer_names: _Optional[_Iterable[str]] = ..., output_layer_names: _Optional[_Iterable[str]] = ...) -> None: ...

class GenerationConfig(_message.Message):
    __slots__ = ["beam_size", "bos_id", "context_length", "drops_finished", "eos_ids", "log_prob", "max_length", "num_results", "previous", "probabilities"]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    BOS_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    DROPS_FINISHED_FIELD_NUMBER: _ClassVar[int]
    EOS_IDS_FIELD_NUMBER: _ClassVar[int]
    LOG_PROB_FIELD_NUMBER: _ClassVar[int]
    MAX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    NUM_RESULTS_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    beam_size: int
    bos_id: int
    context_length: int
    drops_finished: bool
    eos_ids: _containers.RepeatedScalarFieldContainer[int]
    log_prob: bool
    max_length: int
    num_results: int
    previous: str
    probabilities: str
    def __init__(self, probabilities: _Optional[str] = ..., previous: _Optional[str] = ..., bos_id: _Optional[int] = ..., eos_ids: _Optional[_Iterable[int]] = ..., max_length: _Optional[int] = ..., context_length: _Optional[int] = ..., beam_size: _Optional[int] = ..., num_results: _Optional[int] = ..., log_prob: bool = ..., drops_finished: bool = ...) -> None: ...

class GeneratorConfig(_message.Message):
    __slots__ = ["beam_size", "eos_layer_name", "log_prob", "max_num_frames", "num_results_per_sample"]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    EOS_LAYER_NAME_FIELD_NUMBER: _ClassVar[int]
    LOG_PROB_FIELD_NUMBER: _ClassVar[int]
    MAX_NUM_FRAMES_FIELD_NUMBER: _ClassVar[int]
    NUM_RESULTS_PER_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    beam_size: int
    eos_layer_name: str
    log_prob: bool
    max_num_frames: int
    num_results_per_sample: int
    def __init__(self, max_num_frames: _Optional[int] = ..., eos_layer_name: _Optional[str] = ..., num_results_per_sample: _Optional[int] = ..., beam_size: _Optional[int] = ..., log_prob: bool = ...) -> None: ...

class ImageConfig(_message.Message):
    __slots__ = ["channels", "img_size", "img_size_y", "img_size_z"]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Z_FIELD_NUMBER: _ClassVar[int]
    channels: int
    img_size: int
    img_size_y: int
    img_size_z: int
    def __init__(self, channels: _Optional[int] = ..., img_size: _Optional[int] = ..., img_size_y: _Optional[int] = ..., img_size_z: _Optional[int] = ...) -> None: ...

class LayerConfig(_message.Message):
    __slots__ = ["NDCG_num", "active_gate_type", "active_state_type", "active_type", "align_corners", "alpha", "args", "attention_drop_rate", "average_strategy", "axis", "beam_size", "beta", "bias", "bias_parameter_name", "bias_size", "biased_variance", "bidirectional", "bins", "blank", "block_expand_conf", "bos_id", "caffe_images", "causal", "class_weights", "coeff", "context_length", "context_start", "conv_conf", "cos_scale", "data_norm_strategy", "delta", "depth", "device", "directions", "drop_rate", "eos_id", "epsilon", "error_clipping_threshold", "factor_size", "feed_forward_size", "final_norm", "gated", "gives_values", "group", "has_row_weights", "has_selected_colums", "head_size", "height", "ids", "ignore_label", "image_conf", "indexes", "initial_id", "inputs", "intercept", "k", "label_smoothing", "length_epsilon", "levels", "margin", "max_length", "max_sort_size", "maxout_conf", "mean", "mean_image", "mean_parameter_name", "members", "moving_average_fraction", "name", "neg_sampling_dist", "negative_slope", "norm_by_times", "norm_conf", "norm_first", "norm_type", "num_classes", "num_filters", "num_heads", "num_key_value_heads", "num_neg_samples", "num_selected", "of", "of_changes", "offset", "operator_confs", "options", "order", "output_max_index", "pad_conf", "paddle_axis", "paddle_epsilon", "paddle_shape", "parameter_name", "parameter_prefix", "partial_sum", "pixels", "pool_conf", "quantile", "reduction", "repeat", "reshape_conf", "reverse_channels", "reversed", "rotary_base", "scale_at_test", "scale_factor", "select_first", "selective_fc_full_mul_ratio", "selective_fc_parallel_plain_mul_thread_num", "selective_fc_pass_generation", "seq_pool_stride", "sequence", "shape", "shared_biases", "size", "slope", "soft_labels", "softmax_selfnorm_alpha", "sparse", "spp_conf", "squared_margin", "start", "std", "stop", "templates", "trainable_padding", "trans_type", "transposed", "type", "use_global_stats", "use_peepholes", "user_arg", "variance_parameter_name", "vector_size", "width", "within"]
    ACTIVE_GATE_TYPE_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_STATE_TYPE_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_TYPE_FIELD_NUMBER: _ClassVar[int]
    ALIGN_CORNERS_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_DROP_RATE_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    BIASED_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    BIAS_PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    BIAS_SIZE_FIELD_NUMBER: _ClassVar[int]
    BIDIRECTIONAL_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    BLANK_FIELD_NUMBER: _ClassVar[int]
    BLOCK_EXPAND_CONF_FIELD_NUMBER: _ClassVar[int]
    BOS_ID_FIELD_NUMBER: _ClassVar[int]
    CAFFE_IMAGES_FIELD_NUMBER: _ClassVar[int]
    CAUSAL_FIELD_NUMBER: _ClassVar[int]
    CLASS_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    COEFF_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_START_FIELD_NUMBER: _ClassVar[int]
    CONV_CONF_FIELD_NUMBER: _ClassVar[int]
    COS_SCALE_FIELD_NUMBER: _ClassVar[int]
    DATA_NORM_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    DROP_RATE_FIELD_NUMBER: _ClassVar[int]
    EOS_ID_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    ERROR_CLIPPING_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    FACTOR_SIZE_FIELD_NUMBER: _ClassVar[int]
    FEED_FORWARD_SIZE_FIELD_NUMBER: _ClassVar[int]
    FINAL_NORM_FIELD_NUMBER: _ClassVar[int]
    GATED_FIELD_NUMBER: _ClassVar[int]
    GIVES_VALUES_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    HAS_ROW_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    HAS_SELECTED_COLUMS_FIELD_NUMBER: _ClassVar[int]
    HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_LABEL_FIELD_NUMBER: _ClassVar[int]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    INDEXES_FIELD_NUMBER: _ClassVar[int]
    INITIAL_ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INTERCEPT_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    LABEL_SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    LENGTH_EPSILON_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    MAXOUT_CONF_FIELD_NUMBER: _ClassVar[int]
    MAX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_SORT_SIZE_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MEAN_IMAGE_FIELD_NUMBER: _ClassVar[int]
    MEAN_PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    MOVING_AVERAGE_FRACTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NDCG_NUM_FIELD_NUMBER: _ClassVar[int]
    NDCG_num: int
    NEGATIVE_SLOPE_FIELD_NUMBER: _ClassVar[int]
    NEG_SAMPLING_DIST_FIELD_NUMBER: _ClassVar[int]
    NORM_BY_TIMES_FIELD_NUMBER: _ClassVar[int]
    NORM_CONF_FIELD_NUMBER: _ClassVar[int]
    NORM_FIRST_FIELD_NUMBER: _ClassVar[int]
    NORM_TYPE_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
    NUM_HEADS_FIELD_NUMBER: _ClassVar[int]
    NUM_KEY_VALUE_HEADS_FIELD_NUMBER: _ClassVar[int]
    NUM_NEG_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    NUM_SELECTED_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OF_CHANGES_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_CONFS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_MAX_INDEX_FIELD_NUMBER: _ClassVar[int]
    PADDLE_AXIS_FIELD_NUMBER: _ClassVar[int]
    PADDLE_EPSILON_FIELD_NUMBER: _ClassVar[int]
    PADDLE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    PAD_CONF_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_PREFIX_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_SUM_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    POOL_CONF_FIELD_NUMBER: _ClassVar[int]
    QUANTILE_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_CONF_FIELD_NUMBER: _ClassVar[int]
    REVERSED_FIELD_NUMBER: _ClassVar[int]
    REVERSE_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    ROTARY_BASE_FIELD_NUMBER: _ClassVar[int]
    SCALE_AT_TEST_FIELD_NUMBER: _ClassVar[int]
    SCALE_FACTOR_FIELD_NUMBER: _ClassVar[int]
    SELECTIVE_FC_FULL_MUL_RATIO_FIELD_NUMBER: _ClassVar[int]
    SELECTIVE_FC_PARALLEL_PLAIN_MUL_THREAD_NUM_FIELD_NUMBER: _ClassVar[int]
    SELECTIVE_FC_PASS_GENERATION_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIRST_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SEQ_POOL_STRIDE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHARED_BIASES_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX_SELFNORM_ALPHA_FIELD_NUMBER: _ClassVar[int]
    SOFT_LABELS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_FIELD_NUMBER: _ClassVar[int]
    SPP_CONF_FIELD_NUMBER: _ClassVar[int]
    SQUARED_MARGIN_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    TRAINABLE_PADDING_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSED_FIELD_NUMBER: _ClassVar[int]
    TRANS_TYPE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    USER_ARG_FIELD_NUMBER: _ClassVar[int]
    USE_GLOBAL_STATS_FIELD_NUMBER: _ClassVar[int]
    USE_PEEPHOLES_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    VECTOR_SIZE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    active_gate_type: str
    active_state_type: str
    active_type: str
    align_corners: bool
    alpha: float
    args: _containers.RepeatedCompositeFieldContainer[NamedValue]
    attention_drop_rate: float
    average_strategy: str
    axis: int
    beam_size: int
    beta: float
    bias: bool
    bias_parameter_name: str
    bias_size: int
    biased_variance: bool
    bidirectional: bool
    bins: int
    blank: int
    block_expand_conf: BlockExpandConfig
    bos_id: int
    caffe_images: CaffeImageConfig
    causal: bool
    class_weights: _containers.RepeatedScalarFieldContainer[float]
    coeff: float
    context_length: int
    context_start: int
    conv_conf: ConvConfig
    cos_scale: float
    data_norm_strategy: str
    delta: float
    depth: int
    device: int
    directions: _containers.RepeatedScalarFieldContainer[bool]
    drop_rate: float
    eos_id: int
    epsilon: float
    error_clipping_threshold: float
    factor_size: int
    feed_forward_size: int
    final_norm: bool
    gated: bool
    gives_values: bool
    group: _containers.RepeatedScalarFieldContainer[str]
    has_row_weights: bool
    has_selected_colums: bool
    head_size: int
    height: int
    ids: bool
    ignore_label: int
    image_conf: ImageConfig
    indexes: _containers.RepeatedScalarFieldContainer[int]
    initial_id: int
    inputs: _containers.RepeatedCompositeFieldContainer[LayerInputConfig]
    intercept: float
    k: int
    label_smoothing: float
    length_epsilon: float
    levels: int
    margin: float
    max_length: int
    max_sort_size: int
    maxout_conf: MaxOutConfig
    mean: _containers.RepeatedScalarFieldContainer[float]
    mean_image: str
    mean_parameter_name: str
    members: int
    moving_average_fraction: float
    name: str
    neg_sampling_dist: _containers.RepeatedScalarFieldContainer[float]
    negative_slope: float
    norm_by_times: bool
    norm_conf: NormConfig
    norm_first: bool
    norm_type: str
    num_classes: int
    num_filters: int
    num_heads: int
    num_key_value_heads: int
    num_neg_samples: int
    num_selected: int
    of: str
    of_changes: bool
    offset: _containers.RepeatedScalarFieldContainer[int]
    operator_confs: _containers.RepeatedCompositeFieldContainer[OperatorConfig]
    options: _containers.RepeatedCompositeFieldContainer[NamedValue]
    order: _containers.RepeatedScalarFieldContainer[int]
    output_max_index: bool
    pad_conf: PadConfig
    paddle_axis: int
    paddle_epsilon: float
    paddle_shape: _containers.RepeatedScalarFieldContainer[int]
    parameter_name: str
    parameter_prefix: str
    partial_sum: int
    pixels: bool
    pool_conf: PoolConfig
    quantile: float
    reduction: str
    repeat: int
    reshape_conf: ReshapeConfig
    reverse_channels: bool
    reversed: bool
    rotary_base: float
    scale_at_test: bool
    scale_factor: float
    select_first: bool
    selective_fc_full_mul_ratio: float
    selective_fc_parallel_plain_mul_thread_num: int
    selective_fc_pass_generation: bool
    seq_pool_stride: int
    sequence: bool
    shape: _containers.RepeatedScalarFieldContainer[int]
    shared_biases: bool
    size: int
    slope: float
    soft_labels: bool
    softmax_selfnorm_alpha: float
    sparse: bool
    spp_conf: SppConfig
    squared_margin: bool
    start: int
    std: _containers.RepeatedScalarFieldContainer[float]
    stop: int
    templates: _containers.RepeatedCompositeFieldContainer[NamedValue]
    trainable_padding: bool
    trans_type: str
    transposed: bool
    type: str
    use_global_stats: bool
    use_peepholes: bool
    user_arg: str
    variance_parameter_name: str
    vector_size: int
    width: int
    within: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., size: _Optional[int] = ..., active_type: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[LayerInputConfig, _Mapping]]] = ..., bias_parameter_name: _Optional[str] = ..., num_filters: _Optional[int] = ..., shared_biases: bool = ..., partial_sum: _Optional[int] = ..., coeff: _Optional[float] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., shape: _Optional[_Iterable[int]] = ..., ids: bool = ..., sequence: bool = ..., bias: bool = ..., conv_conf: _Optional[_Union[ConvConfig, _Mapping]] = ..., pool_conf: _Optional[_Union[PoolConfig, _Mapping]] = ..., pixels: bool = ..., use_peepholes: bool = ..., bidirectional: bool = ..., scale_at_test: bool = ..., context_start: _Optional[int] = ..., context_length: _Optional[int] = ..., trainable_padding: bool = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., max_length: _Optional[int] = ..., members: _Optional[int] = ..., bins: _Optional[int] = ..., vector_size: _Optional[int] = ..., levels: _Optional[int] = ..., of_changes: bool = ..., quantile: _Optional[float] = ..., epsilon: _Optional[float] = ..., num_heads: _Optional[int] = ..., causal: bool = ..., num_key_value_heads: _Optional[int] = ..., head_size: _Optional[int] = ..., attention_drop_rate: _Optional[float] = ..., rotary_base: _Optional[float] = ..., feed_forward_size: _Optional[int] = ..., gated: bool = ..., norm_type: _Optional[str] = ..., norm_first: bool = ..., final_norm: bool = ..., drop_rate: _Optional[float] = ..., reversed: bool = ..., active_gate_type: _Optional[str] = ..., active_state_type: _Optional[str] = ..., average_strategy: _Optional[str] = ..., norm_by_times: bool = ..., select_first: bool = ..., slope: _Optional[float] = ..., intercept: _Optional[float] = ..., cos_scale: _Optional[float] = ..., num_classes: _Optional[int] = ..., has_row_weights: bool = ..., num_neg_samples: _Optional[int] = ..., neg_sampling_dist: _Optional[_Iterable[float]] = ..., softmax_selfnorm_alpha: _Optional[float] = ..., NDCG_num: _Optional[int] = ..., max_sort_size: _Optional[int] = ..., num_selected: _Optional[int] = ..., eos_id: _Optional[int] = ..., error_clipping_threshold: _Optional[float] = ..., use_global_stats: bool = ..., moving_average_fraction: _Optional[float] = ..., negative_slope: _Optional[float] = ..., mean_parameter_name: _Optional[str] = ..., variance_parameter_name: _Optional[str] = ..., biased_variance: bool = ..., axis: _Optional[int] = ..., indexes: _Optional[_Iterable[int]] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., scale_factor: _Optional[float] = ..., align_corners: bool = ..., parameter_name: _Optional[str] = ..., class_weights: _Optional[_Iterable[float]] = ..., label_smoothing: _Optional[float] = ..., args: _Optional[_Iterable[_Union[NamedValue, _Mapping]]] = ..., repeat: _Optional[int] = ..., templates: _Optional[_Iterable[_Union[NamedValue, _Mapping]]] = ..., norm_conf: _Optional[_Union[NormConfig, _Mapping]] = ..., block_expand_conf: _Optional[_Union[BlockExpandConfig, _Mapping]] = ..., image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., maxout_conf: _Optional[_Union[MaxOutConfig, _Mapping]] = ..., spp_conf: _Optional[_Union[SppConfig, _Mapping]] = ..., pad_conf: _Optional[_Union[PadConfig, _Mapping]] = ..., options: _Optional[_Iterable[_Union[NamedValue, _Mapping]]] = ..., group: _Optional[_Iterable[str]] = ..., parameter_prefix: _Optional[str] = ..., transposed: bool = ..., mean: _Optional[_Iterable[float]] = ..., std: _Optional[_Iterable[float]] = ..., reverse_channels: bool = ..., sparse: bool = ..., mean_image: _Optional[str] = ..., caffe_images: _Optional[_Union[CaffeImageConfig, _Mapping]] = ..., of: _Optional[str] = ..., within: _Optional[str] = ..., initial_id: _Optional[int] = ..., trans_type: _Optional[str] = ..., seq_pool_stride: _Optional[int] = ..., output_max_index: bool = ..., order: _Optional[_Iterable[int]] = ..., k: _Optional[int] = ..., gives_values: bool = ..., margin: _Optional[float] = ..., squared_margin: bool = ..., ignore_label: _Optional[int] = ..., reduction: _Optional[str] = ..., soft_labels: bool = ..., length_epsilon: _Optional[float] = ..., device: _Optional[int] = ..., directions: _Optional[_Iterable[bool]] = ..., operator_confs: _Optional[_Iterable[_Union[OperatorConfig, _Mapping]]] = ..., data_norm_strategy: _Optional[str] = ..., bos_id: _Optional[int] = ..., beam_size: _Optional[int] = ..., selective_fc_pass_generation: bool = ..., has_selected_colums: bool = ..., selective_fc_full_mul_ratio: _Optional[float] = ..., selective_fc_parallel_plain_mul_thread_num: _Optional[int] = ..., bias_size: _Optional[int] = ..., user_arg: _Optional[str] = ..., blank: _Optional[int] = ..., paddle_axis: _Optional[int] = ..., offset: _Optional[_Iterable[int]] = ..., paddle_shape: _Optional[_Iterable[int]] = ..., delta: _Optional[float] = ..., depth: _Optional[int] = ..., reshape_conf: _Optional[_Union[ReshapeConfig, _Mapping]] = ..., paddle_epsilon: _Optional[float] = ..., factor_size: _Optional[int] = ...) -> None: ...

class LayerInputConfig(_message.Message):
    __slots__ = ["bilinear_interp_conf", "block_expand_conf", "clip_conf", "conv_conf", "detection_output_conf", "image_conf", "input_layer_argument", "input_layer_name", "input_parameter_name", "maxout_conf", "multibox_loss_conf", "norm_conf", "pad_conf", "pool_conf", "priorbox_conf", "proj_conf", "roi_pool_conf", "row_conv_conf", "scale_sub_region_conf", "spp_conf"]
    BILINEAR_INTERP_CONF_FIELD_NUMBER: _ClassVar[int]
    BLOCK_EXPAND_CONF_FIELD_NUMBER: _ClassVar[int]
    CLIP_CONF_FIELD_NUMBER: _ClassVar[int]
    CONV_CONF_FIELD_NUMBER: _ClassVar[int]
    DETECTION_OUTPUT_CONF_FIELD_NUMBER: _ClassVar[int]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_ARGUMENT_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_NAME_FIELD_NUMBER: _ClassVar[int]
    INPUT_PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    MAXOUT_CONF_FIELD_NUMBER: _ClassVar[int]
    MULTIBOX_LOSS_CONF_FIELD_NUMBER: _ClassVar[int]
    NORM_CONF_FIELD_NUMBER: _ClassVar[int]
    PAD_CONF_FIELD_NUMBER: _ClassVar[int]
    POOL_CONF_FIELD_NUMBER: _ClassVar[int]
    PRIORBOX_CONF_FIELD_NUMBER: _ClassVar[int]
    PROJ_CONF_FIELD_NUMBER: _ClassVar[int]
    ROI_POOL_CONF_FIELD_NUMBER: _ClassVar[int]
    ROW_CONV_CONF_FIELD_NUMBER: _ClassVar[int]
    SCALE_SUB_REGION_CONF_FIELD_NUMBER: _ClassVar[int]
    SPP_CONF_FIELD_NUMBER: _ClassVar[int]
    bilinear_interp_conf: BilinearInterpConfig
    block_expand_conf: BlockExpandConfig
    clip_conf: ClipConfig
    conv_conf: ConvConfig
    detection_output_conf: DetectionOutputConfig
    image_conf: ImageConfig
    input_layer_argument: str
    input_layer_name: str
    input_parameter_name: str
    maxout_conf: MaxOutConfig
    multibox_loss_conf: MultiBoxLossConfig
    norm_conf: NormConfig
    pad_conf: PadConfig
    pool_conf: PoolConfig
    priorbox_conf: PriorBoxConfig
    proj_conf: ProjectionConfig
    roi_pool_conf: ROIPoolConfig
    row_conv_conf: RowConvConfig
    scale_sub_region_conf: ScaleSubRegionConfig
    spp_conf: SppConfig
    def __init__(self, input_layer_name: _Optional[str] = ..., input_parameter_name: _Optional[str] = ..., conv_conf: _Optional[_Union[ConvConfig, _Mapping]] = ..., pool_conf: _Optional[_Union[PoolConfig, _Mapping]] = ..., row_conv_conf: _Optional[_Union[RowConvConfig, _Mapping]] = ..., norm_conf: _Optional[_Union[NormConfig, _Mapping]] = ..., block_expand_conf: _Optional[_Union[BlockExpandConfig, _Mapping]] = ..., image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., bilinear_interp_conf: _Optional[_Union[BilinearInterpConfig, _Mapping]] = ..., maxout_conf: _Optional[_Union[MaxOutConfig, _Mapping]] = ..., spp_conf: _Optional[_Union[SppConfig, _Mapping]] = ..., pad_conf: _Optional[_Union[PadConfig, _Mapping]] = ..., proj_conf: _Optional[_Union[ProjectionConfig, _Mapping]] = ..., input_layer_argument: _Optional[str] = ..., priorbox_conf: _Optional[_Union[PriorBoxConfig, _Mapping]] = ..., multibox_loss_conf: _Optional[_Union[MultiBoxLossConfig, _Mapping]] = ..., detection_output_conf: _Optional[_Union[DetectionOutputConfig, _Mapping]] = ..., clip_conf: _Optional[_Union[ClipConfig, _Mapping]] = ..., scale_sub_region_conf: _Optional[_Union[ScaleSubRegionConfig, _Mapping]] = ..., roi_pool_conf: _Optional[_Union[ROIPoolConfig, _Mapping]] = ...) -> None: ...

class LinkConfig(_message.Message):
    __slots__ = ["has_subseq", "layer_name", "link_name"]
    HAS_SUBSEQ_FIELD_NUMBER: _ClassVar[int]
    LAYER_NAME_FIELD_NUMBER: _ClassVar[int]
    LINK_NAME_FIELD_NUMBER: _ClassVar[int]
    has_subseq: bool
    layer_name: str
    link_name: str
    def __init__(self, layer_name: _Optional[str] = ..., link_name: _Optional[str] = ..., has_subseq: bool = ...) -> None: ...

class MaxOutConfig(_message.Message):
    __slots__ = ["groups", "image_conf"]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    groups: int
    image_conf: ImageConfig
    def __init__(self, image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., groups: _Optional[int] = ...) -> None: ...

class MemoryConfig(_message.Message):
    __slots__ = ["boot_bias_active_type", "boot_bias_parameter_name", "boot_layer_name", "boot_with_const_id", "is_sequence", "layer_name", "link_name"]
    BOOT_BIAS_ACTIVE_TYPE_FIELD_NUMBER: _ClassVar[int]
    BOOT_BIAS_PARAMETER_NAME_FIELD_NUMBER: _ClassVar[int]
    BOOT_LAYER_NAME_FIELD_NUMBER: _ClassVar[int]
    BOOT_WITH_CONST_ID_FIELD_NUMBER: _ClassVar[int]
    IS_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    LAYER_NAME_FIELD_NUMBER: _ClassVar[int]
    LINK_NAME_FIELD_NUMBER: _ClassVar[int]
    boot_bias_active_type: str
    boot_bias_parameter_name: str
    boot_layer_name: str
    boot_with_const_id: int
    is_sequence: bool
    layer_name: str
    link_name: str
    def __init__(self, layer_name: _Optional[str] = ..., link_name: _Optional[str] = ..., boot_layer_name: _Optional[str] = ..., boot_bias_parameter_name: _Optional[str] = ..., boot_bias_active_type: _Optional[str] = ..., boot_with_const_id: _Optional[int] = ..., is_sequence: bool = ...) -> None: ...

class ModelConfig(_message.Message):
    __slots__ = ["blocks", "evaluators", "external_config", "generation", "input_layer_names", "layers", "output_layer_names", "parameters", "sub_models", "type"]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    SUB_MODELS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[BlockConfig]
    evaluators: _containers.RepeatedCompositeFieldContainer[EvaluatorConfig]
    external_config: ExternalConfig
    generation: GenerationConfig
    input_layer_names: _containers.RepeatedScalarFieldContainer[str]
    layers: _containers.RepeatedCompositeFieldContainer[LayerConfig]
    output_layer_names: _containers.RepeatedScalarFieldContainer[str]
    parameters: _containers.RepeatedCompositeFieldContainer[ParameterConfig]
    sub_models: _containers.RepeatedCompositeFieldContainer[SubModelConfig]
    type: str
    def __init__(self, type: _Optional[str] = ..., layers: _Optional[_Iterable[_Union[LayerConfig, _Mapping]]] = ..., parameters: _Optional[_Iterable[_Union[ParameterConfig, _Mapping]]] = ..., input_layer_names: _Optional[_Iterable[str]] = ..., output_layer_names: _Optional[_Iterable[str]] = ..., sub_models: _Optional[_Iterable[_Union[SubModelConfig, _Mapping]]] = ..., blocks: _Optional[_Iterable[_Union[BlockConfig, _Mapping]]] = ..., evaluators: _Optional[_Iterable[_Union[EvaluatorConfig, _Mapping]]] = ..., generation: _Optional[_Union[GenerationConfig, _Mapping]] = ..., external_config: _Optional[_Union[ExternalConfig, _Mapping]] = ...) -> None: ...

class MultiBoxLossConfig(_message.Message):
    __slots__ = ["background_id", "height", "input_num", "neg_overlap", "neg_pos_ratio", "num_classes", "overlap_threshold", "width"]
    BACKGROUND_ID_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    INPUT_NUM_FIELD_NUMBER: _ClassVar[int]
    NEG_OVERLAP_FIELD_NUMBER: _ClassVar[int]
    NEG_POS_RATIO_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    background_id: int
    height: int
    input_num: int
    neg_overlap: float
    neg_pos_ratio: float
    num_classes: int
    overlap_threshold: float
    width: int
    def __init__(self, num_classes: _Optional[int] = ..., overlap_threshold: _Optional[float] = ..., neg_pos_ratio: _Optional[float] = ..., neg_overlap: _Optional[float] = ..., background_id: _Optional[int] = ..., input_num: _Optional[int] = ..., height: _Optional[int] = ..., width: _Optional[int] = ...) -> None: ...

class NamedValue(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class NormConfig(_message.Message):
    __slots__ = ["blocked", "channels", "img_size", "img_size_y", "norm_type", "offset", "output_x", "output_y", "pow", "scale", "size"]
    BLOCKED_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    NORM_TYPE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_X_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Y_FIELD_NUMBER: _ClassVar[int]
    POW_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    blocked: bool
    channels: int
    img_size: int
    img_size_y: int
    norm_type: str
    offset: float
    output_x: int
    output_y: int
    pow: float
    scale: float
    size: int
    def __init__(self, norm_type: _Optional[str] = ..., channels: _Optional[int] = ..., size: _Optional[int] = ..., scale: _Optional[float] = ..., pow: _Optional[float] = ..., output_x: _Optional[int] = ..., img_size: _Optional[int] = ..., output_y: _Optional[int] = ..., img_size_y: _Optional[int] = ..., offset: _Optional[float] = ..., blocked: bool = ...) -> None: ...

class OperatorConfig(_message.Message):
    __slots__ = ["conv_conf", "dotmul_scale", "input_indices", "input_sizes", "num_filters", "output_size", "type"]
    CONV_CONF_FIELD_NUMBER: _ClassVar[int]
    DOTMUL_SCALE_FIELD_NUMBER: _ClassVar[int]
    INPUT_INDICES_FIELD_NUMBER: _ClassVar[int]
    INPUT_SIZES_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    conv_conf: ConvConfig
    dotmul_scale: float
    input_indices: _containers.RepeatedScalarFieldContainer[int]
    input_sizes: _containers.RepeatedScalarFieldContainer[int]
    num_filters: int
    output_size: int
    type: str
    def __init__(self, type: _Optional[str] = ..., input_indices: _Optional[_Iterable[int]] = ..., input_sizes: _Optional[_Iterable[int]] = ..., output_size: _Optional[int] = ..., dotmul_scale: _Optional[float] = ..., conv_conf: _Optional[_Union[ConvConfig, _Mapping]] = ..., num_filters: _Optional[int] = ...) -> None: ...

class PadConfig(_message.Message):
    __slots__ = ["image_conf", "pad_c", "pad_h", "pad_w"]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    PAD_C_FIELD_NUMBER: _ClassVar[int]
    PAD_H_FIELD_NUMBER: _ClassVar[int]
    PAD_W_FIELD_NUMBER: _ClassVar[int]
    image_conf: ImageConfig
    pad_c: _containers.RepeatedScalarFieldContainer[int]
    pad_h: _containers.RepeatedScalarFieldContainer[int]
    pad_w: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., pad_c: _Optional[_Iterable[int]] = ..., pad_h: _Optional[_Iterable[int]] = ..., pad_w: _Optional[_Iterable[int]] = ...) -> None: ...

class ParameterConfig(_message.Message):
    __slots__ = ["adam_epsilon", "decay_rate", "decay_rate_l1", "device", "dims", "format", "gradient_clipping_threshold", "initial_mean", "initial_smart", "initial_std", "initial_strategy", "initializer", "is_shared", "is_sparse", "is_static", "learning_rate", "momentum", "name", "need_compact", "num_batches_regularization", "para_id", "parameter_block_size", "size", "sparse_remote_update", "sparse_update", "update_hooks"]
    ADAM_EPSILON_FIELD_NUMBER: _ClassVar[int]
    DECAY_RATE_FIELD_NUMBER: _ClassVar[int]
    DECAY_RATE_L1_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    INITIALIZER_FIELD_NUMBER: _ClassVar[int]
    INITIAL_MEAN_FIELD_NUMBER: _ClassVar[int]
    INITIAL_SMART_FIELD_NUMBER: _ClassVar[int]
    INITIAL_STD_FIELD_NUMBER: _ClassVar[int]
    INITIAL_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    IS_SHARED_FIELD_NUMBER: _ClassVar[int]
    IS_SPARSE_FIELD_NUMBER: _ClassVar[int]
    IS_STATIC_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEED_COMPACT_FIELD_NUMBER: _ClassVar[int]
    NUM_BATCHES_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_BLOCK_SIZE_FIELD_NUMBER: _ClassVar[int]
    PARA_ID_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SPARSE_REMOTE_UPDATE_FIELD_NUMBER: _ClassVar[int]
    SPARSE_UPDATE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_HOOKS_FIELD_NUMBER: _ClassVar[int]
    adam_epsilon: float
    decay_rate: float
    decay_rate_l1: float
    device: int
    dims: _containers.RepeatedScalarFieldContainer[int]
    format: str
    gradient_clipping_threshold: float
    initial_mean: float
    initial_smart: bool
    initial_std: float
    initial_strategy: int
    initializer: str
    is_shared: bool
    is_sparse: bool
    is_static: bool
    learning_rate: float
    momentum: float
    name: str
    need_compact: bool
    num_batches_regularization: int
    para_id: int
    parameter_block_size: int
    size: int
    sparse_remote_update: bool
    sparse_update: bool
    update_hooks: _containers.RepeatedCompositeFieldContainer[ParameterUpdaterHookConfig]
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., learning_rate: _Optional[float] = ..., momentum: _Optional[float] = ..., adam_epsilon: _Optional[float] = ..., initial_mean: _Optional[float] = ..., initial_std: _Optional[float] = ..., decay_rate: _Optional[float] = ..., decay_rate_l1: _Optional[float] = ..., dims: _Optional[_Iterable[int]] = ..., initial_strategy: _Optional[int] = ..., initial_smart: bool = ..., is_static: bool = ..., gradient_clipping_threshold: _Optional[float] = ..., initializer: _Optional[str] = ..., device: _Optional[int] = ..., num_batches_regularization: _Optional[int] = ..., is_sparse: bool = ..., format: _Optional[str] = ..., sparse_remote_update: bool = ..., para_id: _Optional[int] = ..., update_hooks: _Optional[_Iterable[_Union[ParameterUpdaterHookConfig, _Mapping]]] = ..., need_compact: bool = ..., sparse_update: bool = ..., is_shared: bool = ..., parameter_block_size: _Optional[int] = ...) -> None: ...

class ParameterUpdaterHookConfig(_message.Message):
    __slots__ = ["purning_mask_filename", "type"]
    PURNING_MASK_FILENAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    purning_mask_filename: str
    type: str
    def __init__(self, type: _Optional[str] = ..., purning_mask_filename: _Optional[str] = ...) -> None: ...

class PoolConfig(_message.Message):
    __slots__ = ["ceil_mode", "channels", "exclude_mode", "global_pooling", "img_size", "img_size_y", "img_size_z", "keep_empty_windows", "output_x", "output_y", "output_z", "padding", "padding_y", "padding_z", "pool_type", "size_x", "size_y", "size_z", "start", "stride", "stride_y", "stride_z"]
    CEIL_MODE_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_MODE_FIELD_NUMBER: _ClassVar[int]
    GLOBAL_POOLING_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    IMG_SIZE_Z_FIELD_NUMBER: _ClassVar[int]
    KEEP_EMPTY_WINDOWS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_X_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Y_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_Z_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PADDING_Y_FIELD_NUMBER: _ClassVar[int]
    PADDING_Z_FIELD_NUMBER: _ClassVar[int]
    POOL_TYPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_X_FIELD_NUMBER: _ClassVar[int]
    SIZE_Y_FIELD_NUMBER: _ClassVar[int]
    SIZE_Z_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    STRIDE_Y_FIELD_NUMBER: _ClassVar[int]
    STRIDE_Z_FIELD_NUMBER: _ClassVar[int]
    ceil_mode: bool
    channels: int
    exclude_mode: bool
    global_pooling: bool
    img_size: int
    img_size_y: int
    img_size_z: int
    keep_empty_windows: bool
    output_x: int
    output_y: int
    output_z: int
    padding: int
    padding_y: int
    padding_z: int
    pool_type: str
    size_x: int
    size_y: int
    size_z: int
    start: int
    stride: int
    stride_y: int
    stride_z: int
    def __init__(self, pool_type: _Optional[str] = ..., channels: _Optional[int] = ..., size_x: _Optional[int] = ..., stride: _Optional[int] = ..., output_x: _Optional[int] = ..., img_size: _Optional[int] = ..., padding: _Optional[int] = ..., size_y: _Optional[int] = ..., stride_y: _Optional[int] = ..., output_y: _Optional[int] = ..., img_size_y: _Optional[int] = ..., padding_y: _Optional[int] = ..., ceil_mode: bool = ..., global_pooling: bool = ..., keep_empty_windows: bool = ..., start: _Optional[int] = ..., size_z: _Optional[int] = ..., stride_z: _Optional[int] = ..., output_z: _Optional[int] = ..., img_size_z: _Optional[int] = ..., padding_z: _Optional[int] = ..., exclude_mode: bool = ...) -> None: ...

class PriorBoxConfig(_message.Message):
    __slots__ = ["aspect_ratio", "max_size", "min_size", "variance"]
    ASPECT_RATIO_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    aspect_ratio: _containers.RepeatedScalarFieldContainer[float]
    max_size: _containers.RepeatedScalarFieldContainer[int]
    min_size: _containers.RepeatedScalarFieldContainer[int]
    variance: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, min_size: _Optional[_Iterable[int]] = ..., max_size: _Optional[_Iterable[int]] = ..., aspect_ratio: _Optional[_Iterable[float]] = ..., variance: _Optional[_Iterable[float]] = ...) -> None: ...

class ProjectionConfig(_message.Message):
    __slots__ = ["context_length", "context_start", "conv_conf", "input_size", "name", "num_filters", "offset", "output_size", "pool_conf", "slices", "trainable_padding", "type"]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_START_FIELD_NUMBER: _ClassVar[int]
    CONV_CONF_FIELD_NUMBER: _ClassVar[int]
    INPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    POOL_CONF_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    TRAINABLE_PADDING_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    context_length: int
    context_start: int
    conv_conf: ConvConfig
    input_size: int
    name: str
    num_filters: int
    offset: int
    output_size: int
    pool_conf: PoolConfig
    slices: _containers.RepeatedCompositeFieldContainer[SliceConfig]
    trainable_padding: bool
    type: str
    def __init__(self, type: _Optional[str] = ..., name: _Optional[str] = ..., input_size: _Optional[int] = ..., output_size: _Optional[int] = ..., context_start: _Optional[int] = ..., context_length: _Optional[int] = ..., trainable_padding: bool = ..., conv_conf: _Optional[_Union[ConvConfig, _Mapping]] = ..., num_filters: _Optional[int] = ..., offset: _Optional[int] = ..., pool_conf: _Optional[_Union[PoolConfig, _Mapping]] = ..., slices: _Optional[_Iterable[_Union[SliceConfig, _Mapping]]] = ...) -> None: ...

class ROIPoolConfig(_message.Message):
    __slots__ = ["height", "pooled_height", "pooled_width", "spatial_scale", "width"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    POOLED_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    POOLED_WIDTH_FIELD_NUMBER: _ClassVar[int]
    SPATIAL_SCALE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    height: int
    pooled_height: int
    pooled_width: int
    spatial_scale: float
    width: int
    def __init__(self, pooled_width: _Optional[int] = ..., pooled_height: _Optional[int] = ..., spatial_scale: _Optional[float] = ..., height: _Optional[int] = ..., width: _Optional[int] = ...) -> None: ...

class ReshapeConfig(_message.Message):
    __slots__ = ["height_axis", "width_axis"]
    HEIGHT_AXIS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_AXIS_FIELD_NUMBER: _ClassVar[int]
    height_axis: _containers.RepeatedScalarFieldContainer[int]
    width_axis: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, height_axis: _Optional[_Iterable[int]] = ..., width_axis: _Optional[_Iterable[int]] = ...) -> None: ...

class RowConvConfig(_message.Message):
    __slots__ = ["context_length"]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    context_length: int
    def __init__(self, context_length: _Optional[int] = ...) -> None: ...

class ScaleSubRegionConfig(_message.Message):
    __slots__ = ["image_conf", "value"]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    image_conf: ImageConfig
    value: float
    def __init__(self, image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., value: _Optional[float] = ...) -> None: ...

class SliceConfig(_message.Message):
    __slots__ = ["end", "start"]
    END_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    end: int
    start: int
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class SppConfig(_message.Message):
    __slots__ = ["image_conf", "pool_type", "pyramid_height"]
    IMAGE_CONF_FIELD_NUMBER: _ClassVar[int]
    POOL_TYPE_FIELD_NUMBER: _ClassVar[int]
    PYRAMID_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    image_conf: ImageConfig
    pool_type: str
    pyramid_height: int
    def __init__(self, image_conf: _Optional[_Union[ImageConfig, _Mapping]] = ..., pool_type: _Optional[str] = ..., pyramid_height: _Optional[int] = ...) -> None: ...

class SubModelConfig(_message.Message):
    __slots__ = ["evaluator_names", "generator", "in_links", "input_layer_names", "is_recurrent_layer_group", "layer_names", "memories", "name", "out_links", "output_layer_names", "reversed", "target_inlinkid"]
    EVALUATOR_NAMES_FIELD_NUMBER: _ClassVar[int]
    GENERATOR_FIELD_NUMBER: _ClassVar[int]
    INPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    IN_LINKS_FIELD_NUMBER: _ClassVar[int]
    IS_RECURRENT_LAYER_GROUP_FIELD_NUMBER: _ClassVar[int]
    LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LAYER_NAMES_FIELD_NUMBER: _ClassVar[int]
    OUT_LINKS_FIELD_NUMBER: _ClassVar[int]
    REVERSED_FIELD_NUMBER: _ClassVar[int]
    TARGET_INLINKID_FIELD_NUMBER: _ClassVar[int]
    evaluator_names: _containers.RepeatedScalarFieldContainer[str]
    generator: GeneratorConfig
    in_links: _containers.RepeatedCompositeFieldContainer[LinkConfig]
    input_layer_names: _containers.RepeatedScalarFieldContainer[str]
    is_recurrent_layer_group: bool
    layer_names: _containers.RepeatedScalarFieldContainer[str]
    memories: _containers.RepeatedCompositeFieldContainer[MemoryConfig]
    name: str
    out_links: _containers.RepeatedCompositeFieldContainer[LinkConfig]
    output_layer_names: _containers.RepeatedScalarFieldContainer[str]
    reversed: bool
    target_inlinkid: int
    def __init__(self, name: _Optional[str] = ..., layer_names: _Optional[_Iterable[str]] = ..., input_layer_names: _Optional[_Iterable[str]] = ..., output_layer_names: _Optional[_Iterable[str]] = ..., evaluator_names: _Optional[_Iterable[str]] = ..., is_recurrent_layer_group: bool = ..., reversed: bool = ..., memories: _Optional[_Iterable[_Union[MemoryConfig, _Mapping]]] = ..., in_links: _Optional[_Iterable[_Union[LinkConfig, _Mapping]]] = ..., out_links: _Optional[_Iterable[_Union[LinkConfig, _Mapping]]] = ..., generator: _Optional[_Union[GeneratorConfig, _Mapping]] = ..., target_inlinkid: _Optional[int] = ...) -> None: ...

class ParameterInitStrategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
