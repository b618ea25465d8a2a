"""Costs that hold a classifier's last weights themselves, and use only a few of them in each row.

x_i: [rows, in_i]   label: ids [rows]   w_i: [units, in_i]   b: [units]   output: [rows, 1]
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar

from oarlock.errors import out_of_range, suggest
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError
from oarlock.layers.class_tree import depth_of, paths, sigmoid
from oarlock.layers.costs.base import Cost
from oarlock.layers.picked_units import PickedUnits
from oarlock.layers.registry import register
from oarlock.layers.sampling import uniform
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_LARGEST_SCORE = 40
_LEAST_ODDS = 1e-18  # about the sigmoid of -40
_ORDER = "List the label last, or before a weight with `has_row_weights: true`."
_MOST_DRAWS = 1 << 20
_POSITIVE = [name for name, each in ACTIVATIONS.items() if not each.is_signed and name != "softmax"]


class _ManyClasses(Cost):
    """A cost whose inputs are one or more of features, the label and perhaps a weight."""

    fields: ClassVar[tuple[str, ...]] = (
        *(*Cost.fields, "num_classes", "has_row_weights"),
        *PickedUnits.fields,
    )
    input_counts = (2, math.inf)
    predicts = "own classes"
    takes_spare_rows = True
    _takes_flags: ClassVar[bool] = False  # the label may be a 0 or a 1 for each class

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self._label = position = 1 + self.further_inputs(config)
        if config.has_row_weights and len(inputs) < 3:
            problem = "has_row_weights needs three inputs: the features, the label and the weight."
            raise LayerError(f"{problem} Add one, or remove it.", "has_row_weights")
        for early, (name, spec) in enumerate(inputs[:position]):
            if spec.ids:
                raise LayerError(f"{name!r} holds ids, not features. {_ORDER}", "inputs", early)
        name, label = inputs[position]
        self._classes = config.num_classes or label.size
        is_flags = self._takes_flags and not label.ids and label.size == self._classes > 1
        if not is_flags and (not label.ids or label.grid):
            problem = f"its label must be a class id, but {name!r} is {label}. {_ORDER}"
            raise LayerError(problem, "inputs", position)
        if self._classes < max(label.size, 2):
            problem = f"it has {self._classes} classes, and {name!r} is an {label}."
            fix = f"Set num_classes to {max(label.size, 2)} or more."
            raise LayerError(f"{problem} {fix}", "num_classes")
        super().__init__(config, inputs)
        self.constant_inputs = (position,)

    @classmethod
    def further_inputs(cls, config: LayerConfig) -> int:
        return max(len(config.inputs) - 2 - config.has_row_weights, 0)

    @classmethod
    def expects_in(cls, config: LayerConfig, earlier: Sequence[Input]) -> Spec | None:
        label = 1 + cls.further_inputs(config)
        if len(earlier) == label:
            return Spec((config.num_classes,), ids=True)
        return Spec((1,)) if len(earlier) > label else None

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        return [source.spec.flat for source in inputs]

    def _set_units(
        self, config: LayerConfig, inputs: Sequence[Input], count: int, used: int
    ) -> None:
        """Declares the parameters of so many units, of which a row uses some."""
        self._units = PickedUnits(config, inputs, self._label, count)
        self._used = used
        self.parameters = self._units.parameters
        self.flops = 2 * self._units.fan_in * used

    def _scratch(self, call: Call, name: str, dtype: str | None = None) -> Array:
        """An array with a value for each unit that a row uses."""
        return call.scratch(name, (len(call.output), self._used), dtype, rows_of=call.output)

    @abstractmethod
    def _score_gradients(self, call: Call, dcost: Array, dz: Array) -> None: ...

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        dz = self._scratch(call, "dz")
        self._score_gradients(call, dcost, dz)
        self._units.backward(call, gradients, self._scratch(call, "units", "int32"), dz)


@register
class HierarchicalSigmoid(_ManyClasses):
    """The cost of a classifier with many classes, which are the leaves of a balanced binary tree.

    The inputs are one or more of features, such as a hidden layer, and then the label. It learns a
    yes or no for each inner node, with weights [num_classes - 1, input size], and a row computes
    only those above its label. The cost is -ln P(label), plus ln 2 for a label whose path is a step
    shorter than the longest. A score counts as at most 40 from 0.
    """

    type_names = ("hsigmoid",)
    example = "{type: hsigmoid, num_classes: 1000, inputs: [x, label]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._set_units(config, inputs, self._classes - 1, depth_of(self._classes))

    def classifier(self, inputs: Sequence[str]) -> list[LayerConfig]:
        return [self._units.as_fc(inputs), LayerConfig(type="tree_softmax")]

    def _unweighted(self, call: Call, cost: Array) -> None:
        xp = call.kernels.xp
        label = call.inputs[self._label]
        units = self._scratch(call, "units", "int32")
        z = self._scratch(call, "z")

        def find(label: Array, units: Array) -> None:
            units[...] = xp.maximum(paths(xp, label, self._classes)[0], 0)

        def add_up(label: Array, z: Array, cost: Array) -> None:
            nodes, turns = paths(xp, label, self._classes)
            z[...] = xp.where(nodes < 0, 0, z.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
            cost[:, 0] = xp.logaddexp(0, xp.where(turns == 1, -z, z)).sum(1)

        call.kernels.compute_on(find, label, units)
        self._units.forward(call, units, z)
        call.kernels.compute_on(add_up, label, z, cost)

    def _score_gradients(self, call: Call, dcost: Array, dz: Array) -> None:
        xp = call.kernels.xp

        # The clamp is left out, or a node that is far wrong could never recover.
        def differentiate(label: Array, z: Array, dcost: Array, dz: Array) -> None:
            nodes, turns = paths(xp, label, self._classes)
            dz[...] = xp.where(nodes < 0, 0, dcost * (sigmoid(xp, z) - turns))

        z = self._scratch(call, "z")
        call.kernels.compute_on(differentiate, call.inputs[self._label], z, dcost, dz)


def _noise(config: LayerConfig, classes: int) -> list[float]:
    """The chance of drawing each class."""
    given = list(config.neg_sampling_dist)
    if not given:
        return []
    if len(given) != classes:
        problem = f"neg_sampling_dist has {len(given)} numbers, for {classes} classes."
        raise LayerError(f"{problem} Give one for each.", "neg_sampling_dist")
    total = sum(given)
    if not (min(given) >= 0 and 0 < total < math.inf):
        problem = "neg_sampling_dist must hold chances: none below 0, and not all 0."
        raise LayerError(problem, "neg_sampling_dist")
    return [each / total for each in given]


@register
class NoiseContrastive(_ManyClasses):
    """The cost of a classifier with many classes, which learns to tell the label from random ones.

    The inputs are one or more of features, such as a hidden layer, and then the label: an id or,
    with `ids: false`, a 0 or a 1 for each class. The weights are [num_classes, input size]. Each
    row draws num_neg_samples classes, in testing too. With o the activation of a class's score, by
    default its sigmoid, and q the number of times that it is expected to be drawn, a true class
    costs -ln(o / (o + q)) and a drawn one -ln(q / (o + q)).
    """

    type_names = ("nce",)
    fields = (*_ManyClasses.fields, "num_neg_samples", "neg_sampling_dist", "active_type")
    example = "{type: nce, num_classes: 1000, inputs: [x, label]}"
    applies_activation = True
    is_random = True
    _takes_flags = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._name = config.name
        self._draws = config.num_neg_samples
        if problem := out_of_range("num_neg_samples", self._draws, 1, _MOST_DRAWS):
            raise LayerError(problem, "num_neg_samples")
        self._activation = config.active_type or "sigmoid"
        if self._activation not in _POSITIVE:
            problem = f"active_type is {self._activation!r}, and must never be negative."
            raise LayerError(f"{problem} {suggest(self._activation, _POSITIVE)}", "active_type")
        self._noise = _noise(config, self._classes)
        self._has_ids = self.reads[self._label].ids
        self._labels = 1 if self._has_ids else self._classes  # the units before the drawn ones
        self._set_units(config, inputs, self._classes, self._labels + self._draws)

    def classifier(self, inputs: Sequence[str]) -> list[LayerConfig]:
        odds = self._units.as_fc(inputs, self._activation)
        return [odds, LayerConfig(type="sum_to_one_norm")] if self._has_ids else [odds]

    def _draw(self, call: Call, units: Array, q: Array) -> None:
        """Sets the units of each row, the label's and then the drawn ones, and their q."""
        kernels = call.kernels
        xp = kernels.xp
        noise = kernels.upload(self._noise or [1 / self._classes], "float64")
        bounds = kernels.upload(list(accumulate(self._noise)), "float64")

        def draw(label: Array, key: Array, units: Array, q: Array) -> None:
            u = uniform(xp, key, self._name, len(units), self._draws)
            units[:, : self._labels] = label[:, None] if self._has_ids else xp.arange(self._classes)
            units[:, self._labels :] = (
                xp.searchsorted(bounds, u * bounds[-1], side="right")
                if self._noise
                else xp.floor(u * self._classes)
            )
            q[...] = self._draws * (noise[units] if self._noise else noise)

        kernels.compute_on(draw, call.inputs[self._label], call.random_key, units, q)

    def _unweighted(self, call: Call, cost: Array) -> None:
        xp = call.kernels.xp
        units = self._scratch(call, "units", "int32")
        z, o, q = (self._scratch(call, name) for name in "zoq")
        true, drawn = slice(self._labels), slice(self._labels, None)

        def add_up(label: Array, o: Array, q: Array, cost: Array) -> None:
            o = xp.maximum(o, _LEAST_ODDS)
            of_true = xp.log1p(q[:, true] / o[:, true]) * self._is_true(label)
            cost[:, 0] = of_true.sum(1) + xp.log1p(o[:, drawn] / q[:, drawn]).sum(1)

        self._draw(call, units, q)
        self._units.forward(call, units, z)
        call.kernels.activation.forward(self._activation, z, o, 0)
        call.kernels.compute_on(add_up, call.inputs[self._label], o, q, cost)

    def _is_true(self, label: Array) -> Array | bool:
        return True if self._has_ids else label > 0.5

    def _score_gradients(self, call: Call, dcost: Array, dz: Array) -> None:
        z, o, q, do = (self._scratch(call, name) for name in ("z", "o", "q", "do"))
        true = slice(self._labels)

        def differentiate(label: Array, o: Array, q: Array, dcost: Array, do: Array) -> None:
            o = call.kernels.xp.maximum(o, _LEAST_ODDS)
            do[...] = dcost / (o + q)
            do[:, true] *= -q[:, true] / o[:, true] * self._is_true(label)

        call.kernels.compute_on(differentiate, call.inputs[self._label], o, q, dcost, do)
        call.kernels.activation.backward(self._activation, z, o, do, dz, 0)
