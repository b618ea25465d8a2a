"""The blocks that any config can use with no definition. Each is a file in configs/blocks/."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

from oarlock.configs import block_files
from oarlock.proto import yaml_format
from oarlock.proto.model_config_pb2 import BlockConfig, LayerConfig, ModelConfig
from oarlock.proto.schema import field_docs, field_help
from oarlock.proto.source import Source

# Any other type would expand too, and a batch norm would let a causal model see later steps.
NORM_TYPES = ("layer_norm", "rms_norm")


class ReadyBlock(NamedTuple):
    """A ready block, with its help: the comment that starts its file, and ends in an example."""

    config: BlockConfig
    paragraphs: list[str]
    example: str

    @property
    def fields(self) -> dict[str, str]:
        """The help of each field that a use can have, which sets the argument of its name."""
        docs = field_docs(LayerConfig.DESCRIPTOR)
        usual = field_help(LayerConfig.DESCRIPTOR)
        found = {"repeat": usual["repeat"]}
        for argument in self.config.args:
            name = argument.name
            if name in _OWN_HELP:
                found[name] = _OWN_HELP[name]
            elif argument.value:
                default = argument.value.strip('"$')
                found[name] = f"{docs[name]} Default: {default}."
            else:
                found[name] = usual[name]
        return found


# For the fields whose comment in the schema would mislead here.
_OWN_HELP = {
    "active_type": "The activation of the feed-forward network. Default: gelu, or silu if gated.",
    "bias": "Whether the projections and layer norms add a bias. Default: true.",
    "drop_rate": "In training, the chance that a value of a branch becomes 0, before its sum.",
    "size": "Values in one step. It is that of the input, and checked if given.",
}


def ready_names() -> list[str]:
    return list(block_files())


@functools.cache
def ready_block(name: str) -> ReadyBlock:
    text = block_files()[name].read_text("utf-8")
    model = yaml_format.parse(text, Source(name))
    assert isinstance(model, ModelConfig)
    comment = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines())
    prose = "\n".join(line.lstrip("# ") for line in comment)
    *paragraphs, example = (" ".join(part.split()) for part in prose.split("\n\n"))
    return ReadyBlock(model.blocks[0], paragraphs, example)
