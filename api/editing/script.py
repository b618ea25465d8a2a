"""Applies a list of edits to an opened model: what `oarlock edit` does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from oarlock.api.editing.editor import EditableGraph
from oarlock.api.loading import checked_config
from oarlock.api.network import Network
from oarlock.graph.graph import Graph
from oarlock.kernels.devices import open_device
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import TrainerConfig
from oarlock.system.patterns import matching


class Edited(NamedTuple):
    """A model after its edits."""

    network: Network
    graph: Graph
    config: TrainerConfig  # checked against its data section
    reset: list[str]  # the parameters that start afresh


def apply_edits(
    resolved: ResolvedConfig, weights: Mapping[str, Array] | None, edits: Iterable[tuple[str, Any]]
) -> Edited:
    """The model after these edits, each a verb and its argument.

    insert_after, insert_before and replace take a layer's name and the new layers; freeze and
    unfreeze a pattern; erase, cut and freeze_through a name; and resize_head a size.
    """
    engine = resolved.start(open_device("reference", None), weights)
    graph = Network(engine, resolved.config).get_graph()
    for verb, argument in edits:
        _apply(graph, verb, argument)
    network = graph._network()
    config = checked_config(network, "the edits do not suit its data section")
    return Edited(network, network._graph, config, graph.get_reset())


def _apply(graph: EditableGraph[Network], verb: str, argument: Any) -> None:
    if verb in ("insert_after", "insert_before"):
        name, layers = argument
        position = graph.after(name) if verb == "insert_after" else graph.before(name)
        graph.insert(position, layers, rewire=True)
    elif verb == "replace":
        name, layers = argument
        graph.replace(name, layers)
    elif verb in ("freeze", "unfreeze"):
        names = [node.get_name() for node in graph.nodes()]
        chosen = matching(argument, names) + matching(f"{argument}.*", names)  # a block's too
        graph.freeze(*chosen or [argument], frozen=verb == "freeze")
    elif verb == "freeze_through":
        needed = graph._state.graph.needed_for([graph.get_node(argument).get_name()])
        graph.freeze(*(node.name for node in needed))
    else:
        getattr(graph, verb)(argument)  # erase, cut or resize_head
