"""What the data section's vocabularies say about the model."""

from __future__ import annotations

from oarlock.errors import suggest
from oarlock.proto.config import Config
from oarlock.proto.names import layer_names
from oarlock.proto.source import FieldPath
from oarlock.proto.trainer_config_pb2 import DataConfig

_CLASSIFYING = ("cross_entropy", "multi-class-cross-entropy", "crf")


def vocabularies(data: DataConfig) -> dict[str, list[str]]:
    """The tokens with ids 1, 2 and so on, for each data layer that text feeds."""
    if data.HasField("text"):
        return dict.fromkeys((data.text.layer, data.text.next_layer), list(data.text.vocabulary))  # noqa: RUF024
    return {entry.layer: [t for t in entry.vocabulary.split(" ") if t] for entry in data.columns}


def check_text_settings(config: Config) -> None:
    data, layers = config.message.data, config.message.model.layers
    known = [
        name
        for name, layer in zip(layer_names(layers), layers, strict=True)
        if layer.type == "data"
    ]
    fed: dict[FieldPath, str] = {}
    for index, entry in enumerate(data.columns):
        fed["data", "columns", index, "layer"] = entry.layer
        if not entry.column:
            problem = f"{entry.layer!r} needs a column: 1 for the first, or -1 for the last."
            raise config.source.error(("data", "columns", index, "column"), problem)
    if data.HasField("text"):
        if data.columns or not data.text.steps:
            raise config.source.error(
                ("data", "text"), "`text` needs steps of 1 or more, and no `columns`."
            )
        fed |= {("data", "text", key): getattr(data.text, key) for key in ("layer", "next_layer")}
    for path, name in fed.items():
        if name not in known:
            problem = f"{path[-1]} is {name!r}, which is not a data layer that is still unfed."
            raise config.source.error(path, f"{problem} {suggest(name, known)}")
        known.remove(name)


def apply_sizes(config: Config) -> None:
    """Sizes each data layer by its vocabulary, and an fc that predicts it and has no size."""
    layers = config.message.model.layers
    by_name = dict(zip(layer_names(layers), layers, strict=True))
    sizes = {
        name: len(tokens) + 1
        for name, tokens in vocabularies(config.message.data).items()
        if tokens
    }
    for index, (name, layer) in enumerate(by_name.items()):
        if name in sizes:
            if layer.size not in (0, sizes[name]):
                raise config.source.error(
                    ("model", "layers", index, "size"),
                    f"layer {name!r}: size is {layer.size}, but its vocabulary needs "
                    f"{sizes[name]}, with one id for unknown tokens. Leave the size out.",
                )
            layer.size, layer.ids, layer.sequence = sizes[name], True, True
        elif layer.type in _CLASSIFYING and len(layer.inputs) > 1:
            scores, label = (source.input_layer_name for source in layer.inputs[:2])
            if label in sizes and scores in by_name and by_name[scores].type == "fc":
                by_name[scores].size = by_name[scores].size or sizes[label]
