from oarlock.proto import model_config_pb2 as _model_config_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ColumnConfig(_message.Message):
    __slots__ = ["column", "layer", "lowercase", "min_count", "vocabulary"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    LOWERCASE_FIELD_NUMBER: _ClassVar[int]
    MIN_COUNT_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    column: int
    layer: str
    lowercase: bool
    min_count: int
    vocabulary: str
    def __init__(self, layer: _Optional[str] = ..., column: _Optional[int] = ..., lowercase: bool = ..., min_count: _Optional[int] = ..., vocabulary: _Optional[str] = ...) -> None: ...

class DataConfig(_message.Message):
    __slots__ = ["columns", "encoding", "test", "text", "train", "validation"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[ColumnConfig]
    encoding: str
    test: str
    text: TextConfig
    train: str
    validation: float
    def __init__(self, train: _Optional[str] = ..., test: _Optional[str] = ..., validation: _Optional[float] = ..., columns: _Optional[_Iterable[_Union[ColumnConfig, _Mapping]]] = ..., text: _Optional[_Union[TextConfig, _Mapping]] = ..., encoding: _Optional[str] = ...) -> None: ...

class OptimizerConfig(_message.Message):
    __slots__ = ["adam_beta1", "adam_beta2", "adam_epsilon", "gradient_clipping_norm", "gradient_clipping_threshold", "learning_method", "learning_rate", "learning_rate_schedule", "momentum"]
    ADAM_BETA1_FIELD_NUMBER: _ClassVar[int]
    ADAM_BETA2_FIELD_NUMBER: _ClassVar[int]
    ADAM_EPSILON_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_NORM_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_METHOD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    adam_beta1: float
    adam_beta2: float
    adam_epsilon: float
    gradient_clipping_norm: float
    gradient_clipping_threshold: float
    learning_method: str
    learning_rate: float
    learning_rate_schedule: str
    momentum: float
    def __init__(self, learning_method: _Optional[str] = ..., learning_rate: _Optional[float] = ..., momentum: _Optional[float] = ..., learning_rate_schedule: _Optional[str] = ..., adam_beta1: _Optional[float] = ..., adam_beta2: _Optional[float] = ..., adam_epsilon: _Optional[float] = ..., gradient_clipping_norm: _Optional[float] = ..., gradient_clipping_threshold: _Optional[float] = ...) -> None: ...

class TextConfig(_message.Message):
    __slots__ = ["layer", "next_layer", "steps", "vocabulary"]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    NEXT_LAYER_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    layer: str
    next_layer: str
    steps: int
    vocabulary: str
    def __init__(self, layer: _Optional[str] = ..., next_layer: _Optional[str] = ..., steps: _Optional[int] = ..., vocabulary: _Optional[str] = ...) -> None: ...

class TrainerConfig(_message.Message):
    __slots__ = ["data", "model", "optimizer", "training"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    data: DataConfig
    model: _model_config_pb2.ModelConfig
    optimizer: OptimizerConfig
    training: TrainingConfig
    def __init__(self, model: _Optional[_Union[_model_config_pb2.ModelConfig, _Mapping]] = ..., data: _Optional[_Union[DataConfig, _Mapping]] = ..., optimizer: _Optional[_Union[OptimizerConfig, _Mapping]] = ..., training: _Optional[_Union[TrainingConfig, _Mapping]] = ...) -> None: ...

class TrainingConfig(_message.Message):
    __slots__ = ["batch_by_length", "batch_size", "num_passes", "prev_batch_state", "seed", "shuffle"]
    BATCH_BY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_PASSES_FIELD_NUMBER: _ClassVar[int]
    PREV_BATCH_STATE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    batch_by_length: bool
    batch_size: int
    num_passes: int
    prev_batch_state: bool
    seed: int
    shuffle: bool
    def __init__(self, batch_size: _Optional[int] = ..., num_passes: _Optional[int] = ..., seed: _Optional[int] = ..., shuffle: bool = ..., prev_batch_state: bool = ..., batch_by_length: bool = ...) -> None: ...
