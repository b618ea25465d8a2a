from oarlock.proto import model_config_pb2 as _model_config_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataConfig(_message.Message):
    __slots__ = ["test", "train", "validation"]
    TEST_FIELD_NUMBER: _ClassVar[int]
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    test: str
    train: str
    validation: float
    def __init__(self, train: _Optional[str] = ..., test: _Optional[str] = ..., validation: _Optional[float] = ...) -> None: ...

class OptimizerConfig(_message.Message):
    __slots__ = ["adam_beta1", "adam_beta2", "adam_epsilon", "learning_method", "learning_rate", "learning_rate_schedule", "momentum"]
    ADAM_BETA1_FIELD_NUMBER: _ClassVar[int]
    ADAM_BETA2_FIELD_NUMBER: _ClassVar[int]
    ADAM_EPSILON_FIELD_NUMBER: _ClassVar[int]
    LEARNING_METHOD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    adam_beta1: float
    adam_beta2: float
    adam_epsilon: float
    learning_method: str
    learning_rate: float
    learning_rate_schedule: str
    momentum: float
    def __init__(self, learning_method: _Optional[str] = ..., learning_rate: _Optional[float] = ..., momentum: _Optional[float] = ..., learning_rate_schedule: _Optional[str] = ..., adam_beta1: _Optional[float] = ..., adam_beta2: _Optional[float] = ..., adam_epsilon: _Optional[float] = ...) -> None: ...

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
    __slots__ = ["batch_size", "num_passes", "seed", "shuffle"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_PASSES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    num_passes: int
    seed: int
    shuffle: bool
    def __init__(self, batch_size: _Optional[int] = ..., num_passes: _Optional[int] = ..., seed: _Optional[int] = ..., shuffle: bool = ...) -> None: ...
