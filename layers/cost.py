"""Costs: one value for each row, from a prediction, a target and perhaps a weight.

prediction: [rows, size]   target: [rows, size], or ids [rows]   weight, output: [rows, 1]
"""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from oarlock.kernels.interface import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, as_rows, require_numbers
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.spec import Spec

_ONE = Spec((1,))


class Cost(Layer):
    fields: ClassVar[tuple[str, ...]] = ("coeff", "size")
    input_counts = (2, 3)
    # "classes", one for each row; "labels", a sequence of them of its own length; or "numbers".
    predicts: ClassVar[str]
    reads_probabilities: ClassVar[bool] = False
    _from_logits = False

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        if inputs[0].spec.ids:
            problem = (
                f"{inputs[0].name!r} holds ids. List the prediction first, and then the label."
            )
            raise LayerError(problem, "inputs")
        require_numbers(inputs, 0, *range(2, len(inputs)))
        self._weighted = len(inputs) == 3
        if self._weighted and inputs[2].spec.size != 1:
            raise LayerError(
                f"its third input weights each row, so {inputs[2].name!r} must have size 1, "
                f"not {inputs[2].spec.size}.",
                "inputs",
                2,
            )
        self.reads = [*self._pair(inputs[0], inputs[1]), *[_ONE] * self._weighted]
        self.output = _ONE

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        if len(earlier) == 1:
            return cls._target_for(earlier[0].spec)
        return _ONE if earlier else None

    def from_logits(self) -> Cost:
        """The same cost, reading the input of the softmax that made its probabilities."""
        fused = copy.copy(self)
        fused._from_logits = True
        return fused

    def best_ids(self, call: Call) -> Array:
        """After a forward pass, the class that it predicts for each row; -1 for none."""
        ids: Array = call.inputs[0].argmax(1)
        return ids

    @staticmethod
    @abstractmethod
    def _target_for(prediction: Spec) -> Spec: ...

    @abstractmethod
    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        """Checks that the two go together, and says how to read them."""

    @abstractmethod
    def _unweighted(self, call: Call, cost: Array) -> None: ...

    @abstractmethod
    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None: ...

    def forward(self, call: Call) -> None:
        cost = call.scratch("cost", call.output.shape) if self._weighted else call.output
        self._unweighted(call, cost)
        if self._weighted:
            call.kernels.matrix.product(cost, call.inputs[2], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dcost = dy = gradients.output
        if self._weighted:
            dcost = call.scratch("dcost", dy.shape)
            call.kernels.matrix.product(dy, call.inputs[2], dcost)
            if (dweight := gradients.inputs[2]) is not None:
                call.kernels.matrix.product(dy, call.scratch("cost", dy.shape), dweight)
        self._unweighted_backward(call, dcost, gradients)


def require_ids(target: Input) -> None:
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


@register
class CrossEntropy(ClassCost):
    """The cost of a classifier: -ln p[label].

    The inputs are the probabilities, the label's id and, if you like, a weight for each row. After
    a softmax the cost is computed from the softmax's input, so it stays finite and exact however
    wrong the prediction is. Accuracy is reported with it, and on sequences perplexity.
    """

    type_names = ("cross_entropy", "multi-class-cross-entropy")
    example = "{type: cross_entropy, inputs: [out, label]}"
    reads_probabilities = True

    def _unweighted(self, call: Call, cost: Array) -> None:
        x, ids = call.inputs[:2]
        if self._from_logits:
            call.kernels.cost.softmax_cross_entropy(x, ids, call.scratch("p", x.shape), cost)
        else:
            call.kernels.cost.cross_entropy(x, ids, cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        (x, ids), dx = call.inputs[:2], gradients.inputs[0]
        if dx is None:
            return
        if self._from_logits:
            p = call.scratch("p", x.shape)
            call.kernels.cost.softmax_cross_entropy_backward(p, ids, dcost, dx)
        else:
            call.kernels.cost.cross_entropy_backward(x, ids, dcost, dx)


@register
class SquareError(Cost):
    """The cost of a regression: the sum of (prediction - target)^2 over a row.

    The inputs are the prediction, the target and, if you like, a weight for each row. It is a sum
    over the row's values, with no half. The root mean square error is reported with it.
    """

    type_names = ("square_error",)
    example = "{type: square_error, inputs: [out, target]}"
    predicts = "numbers"

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec(prediction.shape)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        require_numbers([prediction, target])
        a, b = prediction.spec, target.spec
        are_images = a.is_image and b.is_image
        if a.size != b.size or (are_images and a.shape != b.shape):
            hint = "; an exconvt's img_size picks its output size" if are_images else ""
            problem = f"{prediction.name!r} is {a}, but {target.name!r} is {b}."
            raise LayerError(f"{problem} Make them the same{hint}.", "inputs")
        return a, a

    def _unweighted(self, call: Call, cost: Array) -> None:
        a, b = map(as_rows, call.inputs[:2])
        call.kernels.cost.square_error(a, b, cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        a, b = map(as_rows, call.inputs[:2])
        for x, other, dx in ((a, b, gradients.inputs[0]), (b, a, gradients.inputs[1])):
            if dx is not None:
                call.kernels.cost.square_error_backward(x, other, dcost, dx.reshape(x.shape))
