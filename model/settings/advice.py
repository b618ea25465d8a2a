"""What a config can say, but training cannot honour or is unlikely to mean."""

from __future__ import annotations

from collections.abc import Iterator

from oarlock.errors import ConfigError, listed
from oarlock.graph.graph import Graph
from oarlock.layers.costs.classification import CrossEntropy
from oarlock.model.settings.optimizer import OWN_FIELDS, SCHEDULES, method_of
from oarlock.proto import TrainerConfig
from oarlock.proto.source import Source

_SOFTMAXES = ("softmax", "flat_softmax", "sequence_softmax")


def require_supported(config: TrainerConfig, source: Source) -> None:
    """Refuses to train an imported model otherwise than its own config said."""
    if not (unsupported := config.optimizer.unsupported):
        return
    problem = (
        f"its training needs {listed(unsupported)}, which this version lacks. To train without, "
        "empty optimizer.unsupported, as with --set 'optimizer.unsupported=[]'."
    )
    if "average_window" in unsupported:
        problem += " optimizer.average_decay gives a moving average of the weights."
    raise source.error(("optimizer", "unsupported"), problem)


def likely_mistakes(config: TrainerConfig, graph: Graph) -> Iterator[str]:
    """A warning for each thing that is allowed, but probably not meant."""
    used = graph.needed_for(graph.objective)
    yield from _unused_settings(config, graph)
    trained = graph.objective_parameters()
    if idle := [repr(each.layer) for name, each in graph.parameters.items() if name not in trained]:
        layers = listed(dict.fromkeys(idle))
        yield f"{graph.source.name}: no cost depends on {layers}, so it will not be trained."
    fed = graph.data_for(graph.objective).keys()
    for each in graph.config.evaluators:
        if unread := graph.data_for(each.input_layers).keys() - fed:
            problem = f"no cost reads {listed(map(repr, unread))}"
            yield f"{graph.source.name}: {problem}, so the evaluator {each.name!r} is left out."
    for node in used:
        if node.is_data and node.spec.is_image:
            channels, height, width = node.spec.shape
            if width in (1, 3, 4) and min(channels, height) >= 16:
                problem = (
                    f"its shape means {channels} channels of {height}x{width}. If the channels "
                    f"are the {width}, write [{width}, {channels}, {height}]."
                )
                yield str(graph.error(node, problem, "shape"))
    yield from map(str, _without_softmax(graph))


def require_softmax(graph: Graph) -> None:
    """Refuses a cross-entropy with no softmax, which calling every class certain brings to 0."""
    for error in _without_softmax(graph):
        raise error


def _without_softmax(graph: Graph) -> Iterator[ConfigError]:
    for node in graph.needed_for(graph.objective):
        if isinstance(node.layer, CrossEntropy):
            scores = graph.get_node(node.sources[0])
            if scores.layer.parameters and scores.activation not in _SOFTMAXES:
                problem = (
                    f"after {scores.activation}, {node.name!r} raises the right class but never "
                    "lowers the others. Set `active_type: softmax`."
                )
                yield graph.error(scores, problem, "active_type")


def _unused_settings(config: TrainerConfig, graph: Graph) -> Iterator[str]:
    method = config.optimizer.learning_method
    schedule = config.optimizer.learning_rate_schedule
    given = [
        field.name for field, value in config.optimizer.ListFields() if value != field.default_value
    ]
    if any(entry.momentum for entry in config.model.parameters):
        given.append("momentum")
    for key in dict.fromkeys(given):
        if key in OWN_FIELDS and key not in method_of(config.optimizer).defaults:
            yield f"{graph.source.where(('optimizer', key))}: {method} makes no use of {key}."
        elif (
            key.startswith(("schedule_", "learning_rate_decay", "learning_rate_args"))
            and key not in SCHEDULES[schedule]
        ):
            place = graph.source.where(("optimizer", key))
            yield f"{place}: the {schedule} schedule makes no use of {key}."
