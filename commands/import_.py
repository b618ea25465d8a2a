"""`oarlock import`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from oarlock.commands.result_text import layer_table
from oarlock.interop.imported import ImportOptions
from oarlock.model.importing import import_model


def import_(
    source: str,
    parameters: Path | None,
    output: Path,
    shapes: Mapping[str, tuple[int, ...]],
    phase: str | None,
    last_layers: tuple[str, ...],
) -> None:
    options = ImportOptions(parameters, shapes, phase, last_layers)
    graph, config, model = import_model(source, output, options)
    print(layer_table(graph))
    if model is None:
        print(f"Wrote {config}. It has no weights; to import some, name them after the network.")
    else:
        print(f"Wrote {model}, and {config}, which starts from its weights.")
