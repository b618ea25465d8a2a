"""`oarlock edit`: the edits of a graph, from the shell."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.api.editing.editor import EditableGraph
from oarlock.api.loading import checked_config, save
from oarlock.api.network import Network
from oarlock.commands import text as reports
from oarlock.errors import Error, listed
from oarlock.kernels.devices import open_device
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run, with_relative_paths
from oarlock.proto import LayerConfig, ModelConfig, TrainerConfig, write_message, yaml_format
from oarlock.system.patterns import matching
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


def _apply(graph: EditableGraph, verb: str, value: Any) -> None:
    option, names = f"--{verb.replace('_', '-')}", [node.get_name() for node in graph.nodes()]
    if verb in ("insert_after", "insert_before"):
        position = (graph.after if verb == "insert_after" else graph.before)(value[0])
        graph.insert(position, _layers(value[1], option), rewire=True)
    elif verb == "replace":
        graph.replace(value[0], _layers(value[1], option))
    elif verb in ("freeze", "unfreeze"):
        chosen = matching(value, names) + matching(f"{value}.*", names)  # a block's layers too
        graph.freeze(*chosen or [value], frozen=verb == "freeze")
    elif verb == "freeze_through":
        needed = graph._graph.needed_for([graph.get_node(value).get_name()])
        graph.freeze(*(node.name for node in needed))
    else:
        getattr(graph, verb)(value)  # erase, cut or resize_head


def edit(model: str, edits: Sequence[tuple[str, Any]], output: Path | None) -> None:
    if output:
        _require_known_suffix(output)
        claim_output(output)
    opened = open_any(model, models_first=True)
    resolved, weights = opened.resolved, opened.first_weights()
    protect_run(resolved, output)
    original = Network(resolved.start(open_device("reference", None), weights), resolved.config)
    graph = original.get_graph()
    for verb, value in edits:
        _apply(graph, verb, value)
    network, reset = graph._network(), graph.get_reset()
    config = checked_config(network, "the edits do not suit its data section")
    for entry in resolved.config.data.columns:
        if entry.layer not in network._graph.data:
            _log.warning("with %r, it forgets the values of %s.", entry.layer, listed(entry.column))
    print(reports.layer_table(network._graph))
    if weights is not None:
        fresh = set(reset)
        kept = [name for name in network.parameters if name not in fresh]
        print(f"Kept: {', '.join(kept) or 'nothing'}.\nReset: {', '.join(reset) or 'nothing'}.")
    print(f"Frozen: {', '.join(network._graph.frozen_parameters()) or 'nothing'}.")
    try:
        if network._graph.objective:
            network._graph.require_objective()
    except Error as error:
        _log.warning("it cannot be trained as it is: %s", str(error).partition(": ")[2])
    if output is None:
        _log.info("Nothing is written. To keep this, add: -o edited.safetensors")
        return
    _write(graph, network, config, output)
    print(f"Wrote {output}.")


def _write(graph: EditableGraph, network: Network, config: TrainerConfig, output: Path) -> None:
    suffix = output.suffix.lower()
    if suffix == ".safetensors":
        save(network, output)
    elif suffix == ".py":
        with reporting(output):
            write_atomically(output, graph.get_code().encode())
    else:
        write_message(with_relative_paths(config, output), output)


def _require_known_suffix(output: Path) -> None:
    if output.suffix.lower() not in _SUFFIXES:
        raise Error(
            f"{output}: end the name in .safetensors for a model, in .yaml, .pbtxt or .bin for its "
            "config, or in .py for its code."
        )
