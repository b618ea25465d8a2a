"""Prints docs/layers.md, from the docstrings and the fields of the registered layers."""

import inspect
import re

from oarlock.layers.base import Layer
from oarlock.layers.registry import registered_types

INTRODUCTION = """\
# Layer reference

Made from the layers' docstrings by `make generate`. The
[config reference](config-reference.md#layerconfig) explains the fields, and `oarlock layers TYPE`
prints a layer together with its own. The
[glossary](glossary.md#layers) has PyTorch's and Keras's names for them."""
# By the package under layers/ that defines a layer.
SECTIONS = {"": "General", "images": "Images", "sequences": "Sequences", "costs": "Costs"}


def section_of(layer: type[Layer]) -> str:
    package = layer.__module__.removeprefix("oarlock.layers.").rpartition(".")[0]
    return SECTIONS[package]


def escaped(text: str) -> str:
    """Markdown for text in which only `code` is markup, so that formulas stay as they are."""
    return re.sub(r"(`[^`]*`)|[*<|]|\b_", lambda found: found[1] or f"\\{found[0]}", text)


def paragraphs(layer: type[Layer]) -> list[str]:
    return [escaped(" ".join(part.split())) for part in inspect.getdoc(layer).split("\n\n")]


def entry(name: str, layer: type[Layer]) -> str:
    parts = [f"### {name}", *paragraphs(layer)]
    parts += [f"Also named `{other}`." for other in layer.type_names[1:]]
    parts.append(f"```yaml\n{layer.example}\n```")
    if layer.fields:
        parts.append(f"Fields: {', '.join(f'`{field}`' for field in layer.fields)}.")
    return "\n\n".join(parts)


def main() -> None:
    sections = {title: {} for title in SECTIONS.values()}
    for name, layer in registered_types().items():
        sections[section_of(layer)][name] = layer

    print(INTRODUCTION)
    print("\n| Kind | Layers |\n|---|---|")
    for title, layers in sections.items():
        print(f"| {title} | {', '.join(f'[`{name}`](#{name})' for name in layers)} |")
    for title, layers in sections.items():
        print(f"\n## {title}")
        for name, layer in layers.items():
            print(f"\n{entry(name, layer)}")


if __name__ == "__main__":
    main()
