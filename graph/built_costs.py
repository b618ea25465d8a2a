"""What a cost predicts, if it is built from ordinary layers and ends in a sum_cost."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from oarlock.errors import Error, listed
from oarlock.graph.node import layer_of
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.regression import Sum
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, ModelConfig

_ADDITIONS = ("elementwise_sub", "elementwise_add", "addto")


class Difference(NamedTuple):
    """A prediction that is subtracted from a target, or the reverse, and so has its units."""

    prediction: str
    target: str  # a data layer


class BuiltCosts:
    """It reads a model whose inputs are written out. Sizes may be missing."""

    def __init__(self, model: ModelConfig) -> None:
        self._layers = {layer.name: layer for layer in model.layers}
        self._sums = [layer for layer in model.layers if layer_type(layer.type) is Sum]
        self._output_names = list(model.output_layer_names)

    def named_outputs(self) -> list[str]:
        """Those of output_layer_names that no cost leads to."""
        return [name for name in self._output_names if not self._follows_a_cost(name)]

    def differences(self) -> list[Difference]:
        """Empty if the layers leave it open what is predicted."""
        if not self._sums:
            return []
        terms = self._leading_to(_inputs(each)[0] for each in self._sums)
        inputs = self._leading_to(n for n, layer in self._layers.items() if _has_weights(layer))
        candidates = {n for n in terms - inputs if self._layers[n].type == "data"}
        found = [
            Difference(prediction, target)
            for name, layer in self._layers.items()
            for prediction, target in self._subtracted(layer)
            if name in terms and target in candidates
            if self._can_predict(prediction, target) and not self._is_partial(layer)
        ]
        # What leads to a prediction, such as an offset, is no target.
        needed = self._leading_to(each.prediction for each in found)
        found = [each for each in found if each.target not in needed]
        if named := self.named_outputs():
            return [each for each in found if each.prediction in named]
        unexplained = candidates - needed - {each.target for each in found}
        return [] if unexplained else list(dict.fromkeys(found))

    def targets(self) -> set[str]:
        return {each.target for each in self.differences()}

    def _is_partial(self, difference: LayerConfig) -> bool:
        """Whether more of the prediction is taken off afterwards, as in (y - a) - b."""
        if difference.active_type not in ("", "linear"):
            return False
        return any(
            self._can_predict(other, difference.name)
            for user in self._layers.values()
            if user.type in _ADDITIONS and difference.name in _inputs(user)
            for other in _inputs(user)
        )

    def _subtracted(self, layer: LayerConfig) -> list[tuple[str, str]]:
        """The two values of which this layer is the difference, in both orders."""
        values = _inputs(layer)
        if len(values) != 2 or layer.type not in _ADDITIONS:
            return []
        if layer.type != "elementwise_sub":
            negated = [self._negated(value) for value in values]
            if negated.count(None) != 1:
                return []
            values = [inner or value for inner, value in zip(negated, values, strict=True)]
        return [(values[0], values[1]), (values[1], values[0])]

    def _negated(self, value: str) -> str | None:
        """The value whose negative this is."""
        layer = self._layers[layer_of(value)]
        is_plain = not layer.intercept and layer.active_type in ("", "linear")
        if layer.type == "slope_intercept" and layer.slope == -1 and is_plain:
            return _inputs(layer)[0]
        return None

    def _can_predict(self, value: str, target: str) -> bool:
        """Whether the value is learned, and does not depend on the target."""
        before = self._leading_to([value])
        return target not in before and any(_has_weights(self._layers[name]) for name in before)

    def _follows_a_cost(self, name: str) -> bool:
        kinds = (layer_type(self._layers[each].type) for each in self._leading_to([name]))
        return any(issubclass(kind, Cost) for kind in kinds)

    def _leading_to(self, values: Iterable[str]) -> set[str]:
        """Their layers, and all that those depend on."""
        found: set[str] = set()
        waiting = list(values)
        while waiting:
            name = layer_of(waiting.pop())
            if name in self._layers and name not in found:
                found.add(name)
                waiting += _inputs(self._layers[name])
        return found


def unnamed_output(place: str, costs: Iterable[str], other_way: str) -> Error:
    names = list(costs)
    return Error(
        f"{place}: {listed(map(repr, names))} is a cost that is built from layers, which do not "
        "show what the model predicts. Name that layer in the model, as in "
        f"`output_layer_names: [LAYER, {', '.join(names)}]`, or {other_way}."
    )


def _inputs(layer: LayerConfig) -> list[str]:
    return [source.input_layer_name for source in layer.inputs]


def _has_weights(layer: LayerConfig) -> bool:
    return "inputs.input_parameter_name" in layer_type(layer.type).fields
