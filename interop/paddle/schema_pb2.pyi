from oarlock.proto import model_config_pb2 as _model_config_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataConfig(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: str
    def __init__(self, files: _Optional[str] = ...) -> None: ...

class OptimizationConfig(_message.Message):
    __slots__ = ["ada_epsilon", "ada_rou", "adam_beta1", "adam_beta2", "adam_epsilon", "algorithm", "average_window", "batch_size", "gradient_clipping_threshold", "learning_method", "learning_rate", "learning_rate_args", "learning_rate_decay_a", "learning_rate_decay_b", "learning_rate_schedule", "shrink_parameter_value"]
    ADAM_BETA1_FIELD_NUMBER: _ClassVar[int]
    ADAM_BETA2_FIELD_NUMBER: _ClassVar[int]
    ADAM_EPSILON_FIELD_NUMBER: _ClassVar[int]
    ADA_EPSILON_FIELD_NUMBER: _ClassVar[int]
    ADA_ROU_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_WINDOW_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_CLIPPING_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_METHOD_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_ARGS_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_DECAY_A_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_DECAY_B_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    SHRINK_PARAMETER_VALUE_FIELD_NUMBER: _ClassVar[int]
    ada_epsilon: float
    ada_rou: float
    adam_beta1: float
    adam_beta2: float
    adam_epsilon: float
    algorithm: str
    average_window: float
    batch_size: int
    gradient_clipping_threshold: float
    learning_method: str
    learning_rate: float
    learning_rate_args: str
    learning_rate_decay_a: float
    learning_rate_decay_b: float
    learning_rate_schedule: str
    shrink_parameter_value: float
    def __init__(self, batch_size: _Optional[int] = ..., algorithm: _Optional[str] = ..., learning_rate: _Optional[float] = ..., learning_rate_decay_a: _Optional[float] = ..., learning_rate_decay_b: _Optional[float] = ..., average_window: _Optional[float] = ..., learning_method: _Optional[str] = ..., ada_epsilon: _Optional[float] = ..., ada_rou: _Optional[float] = ..., learning_rate_schedule: _Optional[str] = ..., shrink_parameter_value: _Optional[float] = ..., adam_beta1: _Optional[float] = ..., adam_beta2: _Optional[float] = ..., adam_epsilon: _Optional[float] = ..., learning_rate_args: _Optional[str] = ..., gradient_clipping_threshold: _Optional[float] = ...) -> None: ...

class TrainerConfig(_message.Message):
    __slots__ = ["data_config", "init_model_path", "model_config", "opt_config", "test_data_config"]
    DATA_CONFIG_FIELD_NUMBER: _ClassVar[int]
    INIT_MODEL_PATH_FIELD_NUMBER: _ClassVar[int]
    MODEL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    OPT_CONFIG_FIELD_NUMBER: _ClassVar[int]
    TEST_DATA_CONFIG_FIELD_NUMBER: _ClassVar[int]
    data_config: DataConfig
    init_model_path: str
    model_config: _model_config_pb2.ModelConfig
    opt_config: OptimizationConfig
    test_data_config: DataConfig
    def __init__(self, model_config: _Optional[_Union[_model_config_pb2.ModelConfig, _Mapping]] = ..., data_config: _Optional[_Union[DataConfig, _Mapping]] = ..., opt_config: _Optional[_Union[OptimizationConfig, _Mapping]] = ..., test_data_config: _Optional[_Union[DataConfig, _Mapping]] = ..., init_model_path: _Optional[str] = ...) -> None: ...
