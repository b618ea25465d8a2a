"""The part of a bundled pretrained model that fine-tuning keeps."""

from __future__ import annotations

from oarlock.configs import examples
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.source import Source

SHAPE = (3, 224, 224)
CROP = 0.95
FEATURES = "features"
OLD_HEAD = "fc"  # the file of weights has some under this name too
FROZEN = ("_conv1.*", "_bn1.*", "_layer1.*", "_layer2.*", "_layer3.*")  # all but the last stage


def backbone(name: str) -> TrainerConfig:
    """A bundled config with only its layers from after the data layer up to the features."""
    config = yaml_format.parse(examples()[name].read_text("utf-8"), Source(name))
    assert isinstance(config, TrainerConfig)
    layers = config.model.layers
    end = [layer.name for layer in layers].index(FEATURES) + 1
    del layers[end:]
    del layers[0]
    return config
