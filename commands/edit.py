"""`oarlock edit`: the edits of a graph, from the shell."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.api.builder.code import code_of
from oarlock.api.editing.script import Edited, apply_edits
from oarlock.api.loading import save
from oarlock.commands import text as reports
from oarlock.errors import Error, listed
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run, with_relative_paths
from oarlock.proto import LayerConfig, ModelConfig, write_message, yaml_format
from oarlock.system.writing import claim_output, reporting, write_atomically

_SUFFIXES = (".safetensors", ".py", ".yaml", ".yml", ".pbtxt", ".bin")
_log = logging.getLogger(__name__)


def _layers(text: str, option: str) -> list[LayerConfig]:
    """One layer as YAML, or a list of them."""
    model, node = ModelConfig(), yaml_format.compose(text, lambda _: option)
    if node is not None:
        field = model.DESCRIPTOR.fields_by_name["layers"]
        yaml_format.Reader(lambda _: option, {}).assign(model, field, node, ("layers",))
    if not model.layers:
        raise Error(f"{option}: give a layer, as in '{{type: activation, active_type: relu}}'.")
    return list(model.layers)


def _parsed(verb: str, value: Any) -> tuple[str, Any]:
    """An edit, with any YAML in it read as layers."""
    if verb not in ("insert_after", "insert_before", "replace"):
        return verb, value
    name, text = value
    return verb, (name, _layers(text, f"--{verb.replace('_', '-')}"))


def edit(model: str, edits: Sequence[tuple[str, Any]], output: Path | None) -> None:
    if output:
        _require_known_suffix(output)
        claim_output(output)
    opened = open_any(model, models_first=True)
    resolved, weights = opened.resolved, opened.first_weights()
    protect_run(resolved, output)
    edited = apply_edits(resolved, weights, (_parsed(*each) for each in edits))
    network, graph, _, reset = edited
    for entry in resolved.config.data.columns:
        if entry.layer not in graph.data:
            _log.warning("with %r, it forgets the values of %s.", entry.layer, listed(entry.column))
    print(reports.layer_table(graph))
    if weights is not None:
        fresh = set(reset)
        kept = [name for name in network.parameters if name not in fresh]
        print(f"Kept: {', '.join(kept) or 'nothing'}.\nReset: {', '.join(reset) or 'nothing'}.")
    print(f"Frozen: {', '.join(graph.frozen_parameters()) or 'nothing'}.")
    try:
        if graph.objective:
            graph.require_objective()
    except Error as error:
        _log.warning("it cannot be trained as it is: %s", str(error).partition(": ")[2])
    if output is None:
        _log.info("Nothing is written. To keep this, add: -o edited.safetensors")
        return
    _write(edited, output)
    print(f"Wrote {output}.")


def _write(edited: Edited, output: Path) -> None:
    suffix = output.suffix.lower()
    if suffix == ".safetensors":
        save(edited.network, output)
    elif suffix == ".py":
        with reporting(output):
            write_atomically(output, code_of(edited.graph).encode())
    else:
        write_message(with_relative_paths(edited.config, output), output)


def _require_known_suffix(output: Path) -> None:
    if output.suffix.lower() not in _SUFFIXES:
        raise Error(
            f"{output}: end the name in .safetensors for a model, in .yaml, .pbtxt or .bin for its "
            "config, or in .py for its code."
        )
