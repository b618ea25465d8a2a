"""What all costs share: one value for each row, from a prediction, a target and a weight.

prediction: [rows, size]   target: [rows, size], or ids [rows]   weight, output: [rows, 1]
"""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, as_rows, require_numbers
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_ONE = Spec((1,))
_ORDINALS = {1: "second", 2: "third", 3: "fourth"}


class Cost(Layer):
    """A loss: a layer that gives one number for each row, times the row's weight if it has one."""

    fields: ClassVar[tuple[str, ...]] = ("coeff", "size")
    input_counts: ClassVar[tuple[int, float]] = (2, 3)
    # What metrics can score: "classes", one for each row or pixel; "labels", a sequence of them of
    # its own length; "flags", yes or no for each class; "numbers"; "order", of pairs; "ranks", in
    # lists; "own classes", which it scores itself from features; "likeness", of two vectors; or
    # "nothing".
    predicts: ClassVar[str]
    reads_probabilities: ClassVar[bool] = False  # one for each class, as a softmax gives
    weighs_values: ClassVar[bool] = False  # its weight may have a number for each value of a row
    is_likelihood = False  # its mean is the logarithm of a perplexity
    _from_logits = False

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        if inputs[0].spec.ids:
            problem = (
                f"{inputs[0].name!r} holds ids. List the prediction first, and then the label."
            )
            raise LayerError(problem, "inputs")
        count = self.input_counts[0] + self.further_inputs(config)  # after these comes the weight
        require_numbers(inputs, 0, *range(count, len(inputs)))
        self._weighted = len(inputs) > count
        weights = inputs[-1].spec
        self._by_value = (
            self._weighted and self.weighs_values and weights.size == inputs[0].spec.size > 1
        )
        if self._by_value:
            self._weighted = False
        if self._weighted and weights.size != 1:
            raise LayerError(
                f"its {_ORDINALS.get(count, 'last')} input weights each row, so "
                f"{inputs[-1].name!r} must have size 1, not {inputs[-1].spec.size}.",
                "inputs",
                count,
            )
        operands = self._operands(inputs[:count])
        weight = operands[0] if self._by_value else _ONE
        self.reads = [*operands, *(weight for _ in inputs[count:])]
        self.output = _ONE

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        if 0 < len(earlier) < cls.input_counts[0]:
            return cls._target_for(earlier[0].spec)
        return _ONE if earlier else None

    @classmethod
    def further_inputs(cls, config: LayerConfig) -> int:
        """How many inputs stand between the first and the target."""
        return 0

    @property
    def probability_activation(self) -> str | None:
        """The activation that makes the probabilities that it reads, if it reads any."""
        return "softmax" if self.reads_probabilities else None

    def absorbs(self, activation: str, width: int) -> bool:
        """Whether it can read the input of this activation, which works on so many values."""
        return activation == self.probability_activation and width == self.reads[0].shape[0]

    def from_logits(self) -> Cost:
        """The same cost, reading the input of the activation that made its probabilities."""
        fused = copy.copy(self)
        fused._from_logits = True
        return fused

    @property
    def can_overwrite_input(self) -> bool:
        """Whether the gradient of its first input may take that one's place.

        `best_ids` then holds after a backward pass too, and `class_scores` only before it.
        """
        return False

    def decoder(self, source: str) -> LayerConfig | None:
        """The unnamed layer that turns `source`, its first input, into ids, if it needs one."""
        return None

    def classifier(self, inputs: Sequence[str]) -> list[LayerConfig]:
        """The unnamed layers that give the classes' probabilities, if its first input does not.

        The first reads some of the cost's `inputs`, and each other one the layer before it.
        """
        return []

    def best_ids(self, call: Call) -> Array:
        """The class that the last forward pass predicts for each row; -1 for none."""
        ids: Array = call.inputs[0].argmax(1)
        return ids

    def labelled(self, call: Call) -> Array | None:
        """Which of the values of its target count; None if all do."""
        return None

    def class_scores(self, call: Call) -> Array | None:
        """[rows, classes], higher where a class is likelier; None if it has no such scores."""
        return None

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        raise NotImplementedError("it has no target")

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        """Checks that the inputs before the weight go together, and says how to read them."""
        return self._pair(*inputs)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        raise NotImplementedError("it has no target")

    @abstractmethod
    def _unweighted(self, call: Call, cost: Array) -> None: ...

    @abstractmethod
    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None: ...

    def forward(self, call: Call) -> None:
        cost = call.output
        if self._weighted:
            cost = call.scratch("cost", cost.shape, rows_of=cost)
        self._unweighted(call, cost)
        if self._weighted:
            call.kernels.matrix.product(cost, call.inputs[-1], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dcost = dy = gradients.output
        if self._weighted:
            dcost = call.scratch("dcost", dy.shape, rows_of=dy)
            call.kernels.matrix.product(dy, call.inputs[-1], dcost)
            if (dweight := gradients.inputs[-1]) is not None:
                call.kernels.matrix.product(dy, call.scratch("cost", dy.shape), dweight)
        self._unweighted_backward(call, dcost, gradients)


class FormulaCost(Cost):
    """A cost that is a sum of terms over each row, written against the array namespace."""

    @abstractmethod
    def _value(self, xp: Any, call: Call) -> Any:
        """The terms, whose sum over a row is that row's cost."""

    @abstractmethod
    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        """The derivatives of the terms by the first inputs."""

    def _unweighted(self, call: Call, cost: Array) -> None:
        def add_up() -> None:
            terms = self._value(call.kernels.xp, call)
            if self._by_value:
                terms = terms * call.inputs[-1]
            cost[:, 0] = terms.reshape(len(cost), -1).sum(1)

        call.kernels.compute(add_up)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        def differentiate() -> None:
            xp = call.kernels.xp
            found = self._slopes(xp, call)
            if self._by_value:
                found = [slopes * call.inputs[-1] for slopes in found]
                if gradients.inputs[-1] is not None:
                    found.append(self._value(xp, call))
            for dx, slopes in zip(gradients.inputs, found, strict=False):
                if dx is not None:
                    as_rows(dx)[...] = dcost * slopes.reshape(len(dx), -1)

        call.kernels.compute(differentiate)


def require_one_number_each(inputs: Sequence[Input]) -> list[Spec]:
    """Refuses any input that is not one number for each row, and says how to read them."""
    require_numbers(inputs)
    for position, (name, spec) in enumerate(inputs):
        if spec.size != 1:
            problem = f"each of its inputs is one number for each row, but {name!r} is {spec}."
            raise LayerError(problem, "inputs", position)
    return [_ONE] * len(inputs)


def require_ids(target: Input) -> None:
    if target.spec.grid:
        problem = f"{target.name!r} is a mask, and only cross_entropy reads those."
        raise LayerError(problem, "inputs", 1)
    if not target.spec.ids:
        raise LayerError(
            f"its second input must hold class ids, and {target.name!r} does not. List the "
            "prediction first, then a data layer with `ids: true`.",
            "inputs",
            1,
        )


def require_classes(prediction: Input, target: Input) -> None:
    require_ids(target)
    if target.spec.size != prediction.spec.size:
        raise LayerError(
            f"{prediction.name!r} predicts {prediction.spec.size} classes, but {target.name!r} "
            f"has {target.spec.size}. Set both sizes to the number of classes.",
            "inputs",
        )


class ClassCost(Cost):
    """A cost whose target is one class id for each row."""

    predicts = "classes"

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec((prediction.size,), ids=True)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        require_classes(prediction, target)
        return prediction.spec.flat, target.spec
