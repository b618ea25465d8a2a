"""The config schema, and reading and writing it as YAML, protobuf text and protobuf binary."""

from oarlock.proto.formats import read_message, write_message
from oarlock.proto.model_config_pb2 import (
    BlockConfig,
    ConvConfig,
    LayerConfig,
    LayerInputConfig,
    ModelConfig,
    ParameterConfig,
    PoolConfig,
)
from oarlock.proto.trainer_config_pb2 import (
    AugmentConfig,
    ColumnConfig,
    DataConfig,
    OptimizerConfig,
    TextConfig,
    TrainerConfig,
    TrainingConfig,
)

__all__ = [
    "AugmentConfig",
    "BlockConfig",
    "ColumnConfig",
    "ConvConfig",
    "DataConfig",
    "LayerConfig",
    "LayerInputConfig",
    "ModelConfig",
    "OptimizerConfig",
    "ParameterConfig",
    "PoolConfig",
    "TextConfig",
    "TrainerConfig",
    "TrainingConfig",
    "read_message",
    "write_message",
]
