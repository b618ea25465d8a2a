"""What is allowed in a config, but unlikely to be meant."""

from __future__ import annotations

from collections.abc import Iterator

from oarlock.errors import listed
from oarlock.graph.graph import Graph
from oarlock.layers.cost import CrossEntropy
from oarlock.proto import TrainerConfig


def doubts(config: TrainerConfig, graph: Graph) -> Iterator[str]:
    optimizer, used = config.optimizer, graph.needed_for(graph.objective)
    has_momentum = optimizer.momentum or any(entry.momentum for entry in config.model.parameters)
    if has_momentum and optimizer.learning_method == "adam":
        yield f"{graph.source.where(('optimizer', 'momentum'))}: adam makes no use of momentum."
    trained = graph.objective_parameters()
    if idle := [repr(each.layer) for name, each in graph.parameters.items() if name not in trained]:
        layers = listed(dict.fromkeys(idle))
        yield f"{graph.source.name}: no cost depends on {layers}, so it will not be trained."
    for node in used:
        if node.is_data and node.spec.is_image:
            channels, height, width = node.spec.shape
            if width in (1, 3, 4) and min(channels, height) >= 16:
                problem = (
                    f"its shape means {channels} channels of {height}x{width}. If the channels "
                    f"are the {width}, write [{width}, {channels}, {height}]."
                )
                yield str(graph.error(node, problem, "shape"))
        elif isinstance(node.layer, CrossEntropy):
            scores = graph.get_node(node.sources[0])
            if scores.layer.parameters and scores.activation != "softmax":
                problem = (
                    f"after {scores.activation}, {node.name!r} raises the right class but never "
                    "lowers the others. Set `active_type: softmax`."
                )
                yield str(graph.error(scores, problem, "active_type"))
