"""Applies a list of edits to a stored model or a config, and saves the result."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.api.builder.code import code_of
from oarlock.api.editing.script import Edited, apply_edits
from oarlock.api.loading import save
from oarlock.errors import Error, listed
from oarlock.graph.graph import Graph
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run, with_relative_paths
from oarlock.proto import LayerConfig, ModelConfig, write_message, yaml_format
from oarlock.system.writing import claim_output, reporting, write_atomically

_SUFFIXES = (".safetensors", ".py", ".yaml", ".yml", ".pbtxt", ".bin")
_log = logging.getLogger(__name__)


class EditResult(NamedTuple):
    """A model after its edits."""

    graph: Graph
    had_weights: bool  # a config has none
    kept: list[str]  # the parameters that keep their values
    reset: list[str]  # and those that start afresh
    obstacle: str  # why it cannot be trained as it is; empty if it can


def edit_model(model: str, edits: Sequence[tuple[str, Any]], output: Path | None) -> EditResult:
    """Applies `edits` to `model` in order, and writes the result to `output`, if there is one.

    Each edit is a verb and its value, as the options of `oarlock edit` are: ("erase", "drop1"), or
    ("insert_after", ("fc1", "{type: dropout}")). The suffix of `output` chooses what is written.
    """
    if output:
        _require_known_suffix(output)
        claim_output(output)
    opened = open_any(model, models_first=True)
    resolved = opened.resolved
    weights = opened.first_weights()
    protect_run(resolved, output)
    edited = apply_edits(resolved, weights, (_parsed(*each) for each in edits))
    for entry in resolved.config.data.columns:
        if entry.layer not in edited.graph.data:
            _log.warning("with %r, it forgets the values of %s.", entry.layer, listed(entry.column))
    if output:
        _write(edited, output)
    kept = [name for name in edited.network.parameters if name not in edited.reset]
    obstacle = _obstacle_to_training(edited.graph)
    return EditResult(edited.graph, weights is not None, kept, edited.reset, obstacle)


def _parsed(verb: str, value: Any) -> tuple[str, Any]:
    """An edit, with any YAML in it read as layers."""
    if verb not in ("insert_after", "insert_before", "replace"):
        return verb, value
    name, text = value
    return verb, (name, _layers(text, f"--{verb.replace('_', '-')}"))


def _layers(text: str, option: str) -> list[LayerConfig]:
    """The layers in a text, which is one layer as YAML, or a list of them."""
    model = ModelConfig()
    node = yaml_format.compose(text, lambda _: option)
    if node is not None:
        field = model.DESCRIPTOR.fields_by_name["layers"]
        yaml_format.Reader(lambda _: option, {}).assign(model, field, node, ("layers",))
    if not model.layers:
        raise Error(f"{option}: give a layer, as in '{{type: activation, active_type: relu}}'.")
    return list(model.layers)


def _obstacle_to_training(graph: Graph) -> str:
    try:
        if graph.objective:
            graph.require_objective()
    except Error as error:
        return str(error).partition(": ")[2]
    return ""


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
