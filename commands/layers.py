"""`oarlock layers`: help that is made from the registry and the schema's comments."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterable, Iterator

from oarlock.commands.result_text import table
from oarlock.errors import Error
from oarlock.layers.activation import ACTIVATION_NAMES
from oarlock.layers.base import Layer, LayerError
from oarlock.layers.registry import available_blocks, available_types, layer_type
from oarlock.proto import LayerConfig, LayerInputConfig
from oarlock.proto.ready_blocks import ready_block
from oarlock.proto.schema import field_help

_WIDTH = 80


def paragraphs(layer: type[Layer]) -> list[str]:
    return [" ".join(part.split()) for part in (inspect.getdoc(layer) or "").split("\n\n")]


def overview() -> str:
    rows = [(name, paragraphs(layer)[0]) for name, layer in available_types().items()]
    rows += [(name, ready_block(name).paragraphs[0]) for name in available_blocks()]
    activations = textwrap.fill(f"Activations: {', '.join(ACTIVATION_NAMES)}.", _WIDTH)
    return f"{table(rows, '<<')}\n\n{activations}\n\n`oarlock layers TYPE` explains one."


def _fields(layer: type[Layer]) -> Iterator[tuple[str, str]]:
    for key, option in layer.options.items():
        default = option.default
        yield f"options.{key}", "Required." if default is option.empty else f"Default: {default}."
    for key in (key for key in layer.fields if key != "options"):
        owner = (LayerInputConfig if key.startswith("inputs.") else LayerConfig).DESCRIPTOR
        name = key.removeprefix("inputs.")
        inner = owner.fields_by_name[name]
        if inner.message_type and not (key != name and name in layer.fields):
            yield from ((f"{key}.{k}", doc) for k, doc in field_help(inner.message_type).items())
        else:
            yield key, field_help(owner)[name]


def explain(name: str) -> str:
    if name in available_blocks():
        block = ready_block(name)
        return _page(name, block.paragraphs, block.example, block.fields.items())
    try:
        layer = layer_type(name)
    except LayerError as error:
        raise Error(str(error)) from None
    own, *older = layer.type_names
    texts = [*paragraphs(layer), *(f"Also named {other}." for other in older)]
    return _page(own, texts, layer.example, _fields(layer))


def _page(name: str, texts: list[str], example: str, fields: Iterable[tuple[str, str]]) -> str:
    title, *rest = texts
    parts = [textwrap.fill(text, _WIDTH) for text in (f"{name}. {title}", *rest)]
    parts.append(f"Example:\n  {example}")
    indent = " " * 6
    entries = (
        f"  {key}\n{textwrap.fill(doc, _WIDTH, initial_indent=indent, subsequent_indent=indent)}"
        for key, doc in fields
    )
    return "\n\n".join([*parts, "\n".join(["Fields:", *entries])])
