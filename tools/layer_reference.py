"""Prints docs/layers.md, from the docstrings and the fields of the registered layers."""

import inspect
import re
from collections.abc import Collection, Iterable

from oarlock.layers.base import Layer
from oarlock.layers.registry import registered_types
from oarlock.proto.ready_blocks import ready_block, ready_names

INTRODUCTION = """\
# Layer reference

Made from the layers' docstrings by `make generate`. The
[config reference](config-reference.md#layerconfig) explains the fields, and `oarlock layers TYPE`
prints a layer together with its own. The
[glossary](glossary.md#layers) has PyTorch's and Keras's names for them."""
# By the package under layers/ that defines a layer.
SECTIONS = {
    "": "General",
    "tables": "Tables",
    "images": "Images",
    "sequences": "Sequences",
    "costs": "Costs",
}


def section_of(layer: type[Layer]) -> str:
    package = layer.__module__.removeprefix("oarlock.layers.").rpartition(".")[0]
    return SECTIONS[package]


def escaped(text: str) -> str:
    """Markdown for text in which only `code` is markup, so that formulas stay as they are."""
    return re.sub(r"(`[^`]*`)|[*<|]|\b_", lambda found: found[1] or f"\\{found[0]}", text)


def paragraphs(layer: type[Layer]) -> list[str]:
    own = [escaped(" ".join(part.split())) for part in inspect.getdoc(layer).split("\n\n")]
    return own + [f"Also named `{other}`." for other in layer.type_names[1:]]


def entry(name: str, texts: Iterable[str], example: str, fields: Collection[str]) -> str:
    parts = [f"### {name}", *texts, f"```yaml\n{example}\n```"]
    if fields:
        parts.append(f"Fields: {', '.join(f'`{field}`' for field in fields)}.")
    return "\n\n".join(parts)


def main() -> None:
    sections = {title: {} for title in (*SECTIONS.values(), "Blocks")}
    for name, layer in registered_types().items():
        text = entry(name, paragraphs(layer), layer.example, layer.fields)
        sections[section_of(layer)][name] = text
    for name in ready_names():
        block = ready_block(name)
        text = entry(name, map(escaped, block.paragraphs), block.example, block.fields)
        sections["Blocks"][name] = text

    print(INTRODUCTION)
    print("\n| Kind | Layers |\n|---|---|")
    for title, entries in sections.items():
        print(f"| {title} | {', '.join(f'[`{name}`](#{name})' for name in entries)} |")
    for title, entries in sections.items():
        print(f"\n## {title}")
        for text in entries.values():
            print(f"\n{text}")


if __name__ == "__main__":
    main()
