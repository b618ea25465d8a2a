from oarlock.proto import model_config_pb2 as _model_config_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Asset(_message.Message):
    __slots__ = ["name", "text"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class AugmentConfig(_message.Message):
    __slots__ = ["brightness", "contrast", "crop_padding", "cutout", "flip", "flip_vertical", "hue", "layers", "rotation", "saturation"]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_FIELD_NUMBER: _ClassVar[int]
    CROP_PADDING_FIELD_NUMBER: _ClassVar[int]
    CUTOUT_FIELD_NUMBER: _ClassVar[int]
    FLIP_FIELD_NUMBER: _ClassVar[int]
    FLIP_VERTICAL_FIELD_NUMBER: _ClassVar[int]
    HUE_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SATURATION_FIELD_NUMBER: _ClassVar[int]
    brightness: float
    contrast: float
    crop_padding: int
    cutout: int
    flip: bool
    flip_vertical: bool
    hue: float
    layers: _containers.RepeatedScalarFieldContainer[str]
    rotation: float
    saturation: float
    def __init__(self, flip: bool = ..., flip_vertical: bool = ..., crop_padding: _Optional[int] = ..., rotation: _Optional[float] = ..., brightness: _Optional[float] = ..., contrast: _Optional[float] = ..., saturation: _Optional[float] = ..., hue: _Optional[float] = ..., cutout: _Optional[int] = ..., layers: _Optional[_Iterable[str]] = ...) -> None: ...

class Calibration(_message.Message):
    __slots__ = ["heads", "samples", "weights_checksum"]
    HEADS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    heads: _containers.RepeatedCompositeFieldContainer[HeadCalibration]
    samples: int
    weights_checksum: int
    def __init__(self, samples: _Optional[int] = ..., weights_checksum: _Optional[int] = ..., heads: _Optional[_Iterable[_Union[HeadCalibration, _Mapping]]] = ...) -> None: ...

class ColumnConfig(_message.Message):
    __slots__ = ["balance", "bins", "characters", "column", "crop", "end_id", "fitted", "horizon", "interpolation", "keep_case", "label_map", "layer", "log", "lowercase", "max_length", "max_vocabulary", "min_count", "pair_column", "pairs", "parts", "prefix", "recent_times", "scale", "separator", "size", "soft_clip", "start_id", "suffix", "threshold", "type", "vocabulary", "white", "window", "word_shape"]
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    CROP_FIELD_NUMBER: _ClassVar[int]
    END_ID_FIELD_NUMBER: _ClassVar[int]
    FITTED_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    INTERPOLATION_FIELD_NUMBER: _ClassVar[int]
    KEEP_CASE_FIELD_NUMBER: _ClassVar[int]
    LABEL_MAP_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    LOWERCASE_FIELD_NUMBER: _ClassVar[int]
    MAX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    MIN_COUNT_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    PAIR_COLUMN_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    RECENT_TIMES_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SOFT_CLIP_FIELD_NUMBER: _ClassVar[int]
    START_ID_FIELD_NUMBER: _ClassVar[int]
    SUFFIX_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    WHITE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    WORD_SHAPE_FIELD_NUMBER: _ClassVar[int]
    balance: bool
    bins: int
    characters: bool
    column: _containers.RepeatedScalarFieldContainer[str]
    crop: float
    end_id: int
    fitted: _containers.RepeatedCompositeFieldContainer[ColumnFit]
    horizon: int
    interpolation: str
    keep_case: bool
    label_map: _containers.RepeatedCompositeFieldContainer[_model_config_pb2.NamedValue]
    layer: str
    log: bool
    lowercase: bool
    max_length: int
    max_vocabulary: int
    min_count: int
    pair_column: str
    pairs: int
    parts: _containers.RepeatedScalarFieldContainer[str]
    prefix: int
    recent_times: _containers.RepeatedScalarFieldContainer[float]
    scale: bool
    separator: str
    size: int
    soft_clip: float
    start_id: int
    suffix: int
    threshold: int
    type: str
    vocabulary: str
    white: int
    window: int
    word_shape: bool
    def __init__(self, layer: _Optional[str] = ..., type: _Optional[str] = ..., column: _Optional[_Iterable[str]] = ..., lowercase: bool = ..., min_count: _Optional[int] = ..., vocabulary: _Optional[str] = ..., max_vocabulary: _Optional[int] = ..., characters: bool = ..., pairs: _Optional[int] = ..., prefix: _Optional[int] = ..., suffix: _Optional[int] = ..., word_shape: bool = ..., max_length: _Optional[int] = ..., size: _Optional[int] = ..., pair_column: _Optional[str] = ..., start_id: _Optional[int] = ..., end_id: _Optional[int] = ..., keep_case: bool = ..., label_map: _Optional[_Iterable[_Union[_model_config_pb2.NamedValue, _Mapping]]] = ..., separator: _Optional[str] = ..., log: bool = ..., scale: bool = ..., soft_clip: _Optional[float] = ..., bins: _Optional[int] = ..., balance: bool = ..., parts: _Optional[_Iterable[str]] = ..., window: _Optional[int] = ..., horizon: _Optional[int] = ..., white: _Optional[int] = ..., crop: _Optional[float] = ..., interpolation: _Optional[str] = ..., threshold: _Optional[int] = ..., fitted: _Optional[_Iterable[_Union[ColumnFit, _Mapping]]] = ..., recent_times: _Optional[_Iterable[float]] = ...) -> None: ...

class ColumnFit(_message.Message):
    __slots__ = ["column", "counts", "has_missing", "highest", "idf", "idf_counts", "lowest", "mean", "never_negative", "quantiles", "recent", "span", "spread", "unit", "values"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    HAS_MISSING_FIELD_NUMBER: _ClassVar[int]
    HIGHEST_FIELD_NUMBER: _ClassVar[int]
    IDF_COUNTS_FIELD_NUMBER: _ClassVar[int]
    IDF_FIELD_NUMBER: _ClassVar[int]
    LOWEST_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    NEVER_NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    RECENT_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    column: str
    counts: _containers.RepeatedScalarFieldContainer[int]
    has_missing: bool
    highest: float
    idf: _containers.RepeatedScalarFieldContainer[float]
    idf_counts: _containers.RepeatedScalarFieldContainer[int]
    lowest: float
    mean: float
    never_negative: bool
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    recent: _containers.RepeatedScalarFieldContainer[float]
    span: float
    spread: float
    unit: str
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, mean: _Optional[float] = ..., spread: _Optional[float] = ..., has_missing: bool = ..., unit: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., recent: _Optional[_Iterable[float]] = ..., lowest: _Optional[float] = ..., highest: _Optional[float] = ..., span: _Optional[float] = ..., idf: _Optional[_Iterable[float]] = ..., idf_counts: _Optional[_Iterable[int]] = ..., column: _Optional[str] = ..., quantiles: _Optional[_Iterable[float]] = ..., counts: _Optional[_Iterable[int]] = ..., never_negative: bool = ...) -> None: ...

class ColumnType(_message.Message):
    __slots__ = ["categories", "column", "ordered", "spellings", "time_zone", "type"]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ORDERED_FIELD_NUMBER: _ClassVar[int]
    SPELLINGS_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    categories: _containers.RepeatedScalarFieldContainer[str]
    column: str
    ordered: bool
    spellings: _containers.RepeatedScalarFieldContainer[str]
    time_zone: str
    type: str
    def __init__(self, column: _Optional[str] = ..., type: _Optional[str] = ..., time_zone: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., ordered: bool = ..., spellings: _Optional[_Iterable[str]] = ...) -> None: ...

class DataConfig(_message.Message):
    __slots__ = ["assets", "augment", "column_names", "column_types", "columns", "date_order", "decimal", "encoding", "forecast", "format", "group_column", "header", "missing_values", "needs_header", "quotes", "separator", "sheet", "skip_rows", "split", "split_punctuation", "test", "text", "time_column", "train", "validation"]
    ASSETS_FIELD_NUMBER: _ClassVar[int]
    AUGMENT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_NAMES_FIELD_NUMBER: _ClassVar[int]
    COLUMN_TYPES_FIELD_NUMBER: _ClassVar[int]
    DATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    DECIMAL_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    GROUP_COLUMN_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    MISSING_VALUES_FIELD_NUMBER: _ClassVar[int]
    NEEDS_HEADER_FIELD_NUMBER: _ClassVar[int]
    QUOTES_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    SHEET_FIELD_NUMBER: _ClassVar[int]
    SKIP_ROWS_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    SPLIT_PUNCTUATION_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TIME_COLUMN_FIELD_NUMBER: _ClassVar[int]
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    assets: _containers.RepeatedCompositeFieldContainer[Asset]
    augment: AugmentConfig
    column_names: _containers.RepeatedScalarFieldContainer[str]
    column_types: _containers.RepeatedCompositeFieldContainer[ColumnType]
    columns: _containers.RepeatedCompositeFieldContainer[ColumnConfig]
    date_order: str
    decimal: str
    encoding: str
    forecast: ForecastConfig
    format: str
    group_column: str
    header: bool
    missing_values: _containers.RepeatedScalarFieldContainer[str]
    needs_header: bool
    quotes: bool
    separator: str
    sheet: str
    skip_rows: int
    split: str
    split_punctuation: bool
    test: str
    text: TextConfig
    time_column: str
    train: str
    validation: float
    def __init__(self, train: _Optional[str] = ..., test: _Optional[str] = ..., validation: _Optional[float] = ..., columns: _Optional[_Iterable[_Union[ColumnConfig, _Mapping]]] = ..., text: _Optional[_Union[TextConfig, _Mapping]] = ..., encoding: _Optional[str] = ..., augment: _Optional[_Union[AugmentConfig, _Mapping]] = ..., split: _Optional[str] = ..., time_column: _Optional[str] = ..., group_column: _Optional[str] = ..., missing_values: _Optional[_Iterable[str]] = ..., decimal: _Optional[str] = ..., date_order: _Optional[str] = ..., format: _Optional[str] = ..., separator: _Optional[str] = ..., skip_rows: _Optional[int] = ..., header: bool = ..., quotes: bool = ..., sheet: _Optional[str] = ..., column_names: _Optional[_Iterable[str]] = ..., split_punctuation: bool = ..., assets: _Optional[_Iterable[_Union[Asset, _Mapping]]] = ..., needs_header: bool = ..., forecast: _Optional[_Union[ForecastConfig, _Mapping]] = ..., column_types: _Optional[_Iterable[_Union[ColumnType, _Mapping]]] = ...) -> None: ...

class ErrorFit(_message.Message):
    __slots__ = ["count", "errors", "knots", "never_negative", "sizes"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    KNOTS_FIELD_NUMBER: _ClassVar[int]
    NEVER_NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    count: int
    errors: _containers.RepeatedScalarFieldContainer[float]
    knots: _containers.RepeatedScalarFieldContainer[float]
    never_negative: bool
    sizes: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, knots: _Optional[_Iterable[float]] = ..., sizes: _Optional[_Iterable[float]] = ..., errors: _Optional[_Iterable[float]] = ..., count: _Optional[int] = ..., never_negative: bool = ...) -> None: ...

class ForecastConfig(_message.Message):
    __slots__ = ["calendar", "groups", "horizon", "hours", "level", "max_origins", "past_window", "season", "step", "weekdays", "window"]
    CALENDAR_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    HOURS_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MAX_ORIGINS_FIELD_NUMBER: _ClassVar[int]
    PAST_WINDOW_FIELD_NUMBER: _ClassVar[int]
    SEASON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    WEEKDAYS_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    calendar: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    horizon: int
    hours: _containers.RepeatedScalarFieldContainer[int]
    level: bool
    max_origins: int
    past_window: int
    season: int
    step: str
    weekdays: _containers.RepeatedScalarFieldContainer[str]
    window: int
    def __init__(self, horizon: _Optional[int] = ..., window: _Optional[int] = ..., season: _Optional[int] = ..., step: _Optional[str] = ..., weekdays: _Optional[_Iterable[str]] = ..., hours: _Optional[_Iterable[int]] = ..., groups: _Optional[_Iterable[str]] = ..., calendar: _Optional[_Iterable[str]] = ..., level: bool = ..., past_window: _Optional[int] = ..., max_origins: _Optional[int] = ...) -> None: ...

class HeadCalibration(_message.Message):
    __slots__ = ["errors", "layer", "temperature"]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    errors: _containers.RepeatedCompositeFieldContainer[ErrorFit]
    layer: str
    temperature: float
    def __init__(self, layer: _Optional[str] = ..., temperature: _Optional[float] = ..., errors: _Optional[_Iterable[_Union[ErrorFit, _Mapping]]] = ...) -> None: ...

class OptimizerConfig(_message.Message):
    __slots__ = ["accumulate_batches", "ada_epsilon", "ada_rou", "adam_beta1", "adam_beta2", "adam_epsilon", "average_decay", "decay_biases", "decay_rate", "decay_rate_l1", "formulas", "gradient_clipping_norm", "gradient_clipping_threshold", "learning_method", "learning_rate", "learning_rate_args", "learning_rate_decay_a", "learning_rate_decay_b", "learning_rate_schedule", "min_learning_rate", "momentum", "schedule_factor", "schedule_passes", "schedule_patience", "schedule_power", "schedule_steps", "unsupported", "warmup_passes", "warmup_steps"]
    ACCUMULATE_BATCHES_FIELD_NUMBER: _ClassVar[int]
    ADAM_BETA1_FIELD_NUMBER: _ClassVar[int]
    ADAM_BETA2_FIELD_NUMBER: _ClassVar[int]
    ADAM_EPSILON_FIELD_NUMBER: _ClassVar[int]
    ADA_EPSILON_FIELD_NUMBER: _ClassVar[int]
    ADA_ROU_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_DECAY_FIELD_NUMBER: _ClassVar[int]
    DECAY_BIASES_FIELD_NUMBER: _ClassVar[int]
    DECAY_RATE_FIELD_NUMBER: _ClassVar[int]
    DECAY_RATE_L1_FIELD_NUMBER: _ClassVar[int]
    FORMULAS_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_NORM_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_METHOD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_ARGS_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_DECAY_A_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_DECAY_B_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    MIN_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FACTOR_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_PASSES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_PATIENCE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_POWER_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_STEPS_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_FIELD_NUMBER: _ClassVar[int]
    WARMUP_PASSES_FIELD_NUMBER: _ClassVar[int]
    WARMUP_STEPS_FIELD_NUMBER: _ClassVar[int]
    accumulate_batches: int
    ada_epsilon: float
    ada_rou: float
    adam_beta1: float
    adam_beta2: float
    adam_epsilon: float
    average_decay: float
    decay_biases: bool
    decay_rate: float
    decay_rate_l1: float
    formulas: str
    gradient_clipping_norm: float
    gradient_clipping_threshold: float
    learning_method: str
    learning_rate: float
    learning_rate_args: str
    learning_rate_decay_a: float
    learning_rate_decay_b: float
    learning_rate_schedule: str
    min_learning_rate: float
    momentum: float
    schedule_factor: float
    schedule_passes: _containers.RepeatedScalarFieldContainer[float]
    schedule_patience: int
    schedule_power: float
    schedule_steps: _containers.RepeatedScalarFieldContainer[int]
    unsupported: _containers.RepeatedScalarFieldContainer[str]
    warmup_passes: float
    warmup_steps: int
    def __init__(self, learning_method: _Optional[str] = ..., learning_rate: _Optional[float] = ..., momentum: _Optional[float] = ..., learning_rate_schedule: _Optional[str] = ..., adam_beta1: _Optional[float] = ..., adam_beta2: _Optional[float] = ..., adam_epsilon: _Optional[float] = ..., ada_rou: _Optional[float] = ..., ada_epsilon: _Optional[float] = ..., decay_rate: _Optional[float] = ..., decay_rate_l1: _Optional[float] = ..., decay_biases: bool = ..., warmup_steps: _Optional[int] = ..., warmup_passes: _Optional[float] = ..., schedule_factor: _Optional[float] = ..., schedule_passes: _Optional[_Iterable[float]] = ..., schedule_steps: _Optional[_Iterable[int]] = ..., schedule_power: _Optional[float] = ..., schedule_patience: _Optional[int] = ..., min_learning_rate: _Optional[float] = ..., average_decay: _Optional[float] = ..., accumulate_batches: _Optional[int] = ..., formulas: _Optional[str] = ..., learning_rate_decay_a: _Optional[float] = ..., learning_rate_decay_b: _Optional[float] = ..., learning_rate_args: _Optional[str] = ..., gradient_clipping_norm: _Optional[float] = ..., gradient_clipping_threshold: _Optional[float] = ..., unsupported: _Optional[_Iterable[str]] = ...) -> None: ...

class TextConfig(_message.Message):
    __slots__ = ["layer", "next_layer", "steps", "subwords", "vocabulary"]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    NEXT_LAYER_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    SUBWORDS_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    layer: str
    next_layer: str
    steps: int
    subwords: int
    vocabulary: str
    def __init__(self, layer: _Optional[str] = ..., next_layer: _Optional[str] = ..., steps: _Optional[int] = ..., vocabulary: _Optional[str] = ..., subwords: _Optional[int] = ...) -> None: ...

class TrainerConfig(_message.Message):
    __slots__ = ["calibration", "data", "model", "optimizer", "training", "weights"]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    calibration: Calibration
    data: DataConfig
    model: _model_config_pb2.ModelConfig
    optimizer: OptimizerConfig
    training: TrainingConfig
    weights: str
    def __init__(self, model: _Optional[_Union[_model_config_pb2.ModelConfig, _Mapping]] = ..., data: _Optional[_Union[DataConfig, _Mapping]] = ..., optimizer: _Optional[_Union[OptimizerConfig, _Mapping]] = ..., training: _Optional[_Union[TrainingConfig, _Mapping]] = ..., weights: _Optional[str] = ..., calibration: _Optional[_Union[Calibration, _Mapping]] = ...) -> None: ...

class TrainingConfig(_message.Message):
    __slots__ = ["batch_by_length", "batch_size", "best_by", "calibrate", "folds", "num_passes", "num_steps", "patience", "prev_batch_state", "refit", "saving_period", "saving_period_by_batches", "saving_period_minutes", "seed", "shuffle", "top_k"]
    BATCH_BY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    BEST_BY_FIELD_NUMBER: _ClassVar[int]
    CALIBRATE_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    NUM_PASSES_FIELD_NUMBER: _ClassVar[int]
    NUM_STEPS_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_FIELD_NUMBER: _ClassVar[int]
    PREV_BATCH_STATE_FIELD_NUMBER: _ClassVar[int]
    REFIT_FIELD_NUMBER: _ClassVar[int]
    SAVING_PERIOD_BY_BATCHES_FIELD_NUMBER: _ClassVar[int]
    SAVING_PERIOD_FIELD_NUMBER: _ClassVar[int]
    SAVING_PERIOD_MINUTES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    batch_by_length: bool
    batch_size: int
    best_by: str
    calibrate: bool
    folds: int
    num_passes: int
    num_steps: int
    patience: int
    prev_batch_state: bool
    refit: bool
    saving_period: int
    saving_period_by_batches: int
    saving_period_minutes: float
    seed: int
    shuffle: bool
    top_k: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, batch_size: _Optional[int] = ..., num_passes: _Optional[int] = ..., seed: _Optional[int] = ..., shuffle: bool = ..., prev_batch_state: bool = ..., batch_by_length: bool = ..., best_by: _Optional[str] = ..., top_k: _Optional[_Iterable[int]] = ..., patience: _Optional[int] = ..., saving_period_by_batches: _Optional[int] = ..., saving_period_minutes: _Optional[float] = ..., saving_period: _Optional[int] = ..., num_steps: _Optional[int] = ..., refit: bool = ..., calibrate: bool = ..., folds: _Optional[int] = ...) -> None: ...
