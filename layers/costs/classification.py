"""The costs of classifiers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import out_of_range
from oarlock.kernels.reference.cost import ClassShares
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError, as_rows
from oarlock.layers.costs.base import ClassCost, Cost, FormulaCost, require_classes, require_ids
from oarlock.layers.costs.reduction import Reduction
from oarlock.layers.join import require_same_shape
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_FIELDS = (*Cost.fields, "class_weights", "label_smoothing", *Reduction.fields)


def _class_weights(config: LayerConfig, prediction: Input, classes: int) -> list[float]:
    weights = list(config.class_weights)
    if weights and len(weights) != classes:
        problem = f"class_weights has {len(weights)} numbers, but {prediction.name!r} predicts"
        raise LayerError(f"{problem} {classes} classes. Give one for each.", "class_weights")
    for weight in weights:
        if fault := out_of_range("a class weight", weight, 0, math.inf):
            raise LayerError(fault, "class_weights")
    return weights


def _smoothing(config: LayerConfig) -> float:
    if problem := out_of_range("label_smoothing", config.label_smoothing, 0, 1):
        raise LayerError(problem, "label_smoothing")
    return config.label_smoothing


@register
class CrossEntropy(ClassCost):
    """The cost of a classifier: -ln p[label].

    The inputs are the probabilities, the label's id and, if you like, a weight for each row. After
    a softmax the cost is computed from the softmax's input, so it stays finite and exact however
    wrong the prediction is.

    If the probabilities are an image, with a channel for each class, the label is a mask with an id
    for each pixel, and the cost is the mean over the pixels, unless `reduction` says otherwise.
    """

    type_names = ("cross_entropy", "multi-class-cross-entropy")
    fields = _FIELDS
    example = "{type: cross_entropy, inputs: [out, label]}"
    reads_probabilities = True
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._classes = self.reads[1].size
        self._pixels = math.prod(self.reads[1].grid)
        self._weights = _class_weights(config, inputs[0], self._classes)
        self._smoothing = _smoothing(config)
        self._reduction = Reduction(config, "labelled_mean")
        self._is_reduced = self._pixels > 1 or self._reduction.ignored is not None
        self.is_likelihood = not (
            self._weighted or self._weights or self._smoothing or self._is_reduced
        )

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        if prediction.is_image and prediction.shape[0] < prediction.size:
            return Spec(prediction.shape[:1], ids=True, grid=prediction.shape[1:])
        return Spec((prediction.size,), ids=True)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        if not target.spec.grid:
            return super()._pair(prediction, target)
        wanted = Spec((target.spec.size, *target.spec.grid))
        if prediction.spec.shape != wanted.shape:
            raise LayerError(
                f"{target.name!r} is a mask, {target.spec}, so {prediction.name!r} must be "
                f"{wanted}, not {prediction.spec}. Give it a channel for each class, and the "
                "mask's height and width.",
                "inputs",
            )
        return wanted, target.spec

    def _rows(self, call: Call) -> tuple[Array, Array]:
        """The prediction and the ids, with a row for each pixel."""
        return call.inputs[0].reshape(-1, self._classes), call.inputs[1].reshape(-1)

    def best_ids(self, call: Call) -> Array:
        x = self._rows(call)[0]
        # From logits the forward pass finds them, since the backward pass may overwrite x.
        found = call.scratches.get("winners")
        ids: Array = x.argmax(1) if found is None else found[: len(x)]
        return ids

    def class_scores(self, call: Call) -> Array:
        xp = call.kernels.xp
        x = self._rows(call)[0]
        if not self._from_logits:
            return x
        # Logarithms, since sure predictions would all round to a probability of 1, and tie.
        shifted = (x - x.max(1, keepdims=True)).astype("float64")
        scores: Array = shifted - xp.log(xp.exp(shifted).sum(1, keepdims=True))
        return scores

    def probabilities(self, call: Call) -> Array:
        scores = self.class_scores(call)
        return call.kernels.xp.exp(scores) if self._from_logits else scores

    def labelled(self, call: Call) -> Array | None:
        return self._reduction.labelled(call.inputs[1].reshape(-1))

    def _class_ids(self, call: Call) -> Array:
        """The ids, with a class in place of each ignored one: kernels check no bounds."""
        x, given = self._rows(call)
        if self._reduction.ignored is None:
            return given

        def replace(x: Array, given: Array, ids: Array) -> None:
            # A probability of 0 would make the term infinite, and 0 times that is NaN.
            stand_in = 0 if self._from_logits else x.argmax(1)
            ids[...] = call.kernels.xp.where(self._reduction.labelled(given), given, stand_in)

        ids = call.scratch("ids", given.shape, "int32", rows_of=x)
        call.kernels.compute_on(replace, x, given, ids)
        return ids

    def _shares(self, call: Call) -> ClassShares:
        if not (self._weights or self._smoothing):
            return ClassShares()
        kernels = call.kernels
        weights = kernels.host.asarray(self._weights or [1] * self._classes)
        own = kernels.upload((1 - self._smoothing) * weights)
        if not self._smoothing:
            return ClassShares(own)
        return ClassShares(own, kernels.upload(self._smoothing / self._classes * weights))

    def _unweighted(self, call: Call, cost: Array) -> None:
        kernels = call.kernels
        x = self._rows(call)[0]
        ids = self._class_ids(call)
        shares = call.kept["shares"] = self._shares(call)
        terms = call.scratch("terms", (len(x), 1), rows_of=x) if self._is_reduced else cost
        if self._from_logits:
            statistics = call.scratch("statistics", (len(x), 2), rows_of=x)
            winners = call.scratch("winners", (len(x),), "int32", rows_of=x)
            kernels.cost.softmax_cross_entropy(x, ids, shares, statistics, winners, terms)
        else:
            kernels.cost.cross_entropy(x, ids, terms, shares)
        if self._is_reduced:
            factors = self._reduction.factors(call, self._pixels)
            kernels.compute_on(_reduce, terms.reshape(factors.shape), factors, cost)

    def idle_forward(self, call: Call) -> None:
        self._reduction.counts(call)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        if gradients.inputs[0] is None:
            return
        kernels = call.kernels
        x, ids = self._rows(call)
        ids = call.scratches.get("ids", ids)
        dx = gradients.inputs[0].reshape(x.shape)
        shares = call.kept["shares"]
        dterms = call.scratch("dterms", (len(x), 1), rows_of=x) if self._is_reduced else dcost
        if self._is_reduced:
            factors = call.scratches["factors"]
            kernels.compute_on(kernels.xp.multiply, dcost, factors, dterms.reshape(factors.shape))
        if self._from_logits:
            statistics = call.scratches["statistics"]
            kernels.cost.softmax_cross_entropy_backward(x, ids, shares, statistics, dterms, dx)
        else:
            kernels.cost.cross_entropy_backward(x, ids, dterms, dx, shares)

    @property
    def can_overwrite_input(self) -> bool:
        return self._from_logits


def _reduce(terms: Array, factors: Array, cost: Array) -> None:
    cost[...] = (terms * factors).sum(1, keepdims=True)


class _ClassWeighted(FormulaCost):
    """A cost whose formulas find the weights of the classes in `call.kept`."""

    _weights: list[float]

    def forward(self, call: Call) -> None:
        call.kept["weights"] = call.kernels.upload(self._weights or [1])
        super().forward(call)


@register
class MultiBinary(_ClassWeighted):
    """The cost of yes-or-no labels: -ln p for each that is present, and -ln(1 - p) for the rest.

    The inputs are the probabilities, the labels and, if you like, a weight for each row. A label
    above 0.5 is present; an id is the one label that is. After a sigmoid the cost is computed from
    the sigmoid's input. In an image, each channel is a class, and the pixels are summed too.
    """

    type_names = ("multi_binary_label_cross_entropy",)
    fields = (*_FIELDS, "soft_labels")
    example = "{type: multi_binary_label_cross_entropy, inputs: [out, target]}"
    predicts = "flags"
    constant_inputs = (1,)

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._classes = self.reads[0].stored_shape[-1]
        self._weights = _class_weights(config, inputs[0], self._classes)
        self._smoothing = _smoothing(config)
        self._is_soft = config.soft_labels
        self._reduction = Reduction(config, "sum")
        self._is_reduced = any(map(config.HasField, Reduction.fields))
        for key in ("soft_labels", "ignore_label"):
            if self.reads[1].ids and config.HasField(key):
                problem = f"{key} is for a label for each class, and {inputs[1].name!r} holds ids."
                raise LayerError(f"{problem} Remove it.", key)

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec(prediction.shape, pixels=False)  # a mask of 0 and 1 is not to be scaled

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        if not target.spec.ids:
            spec = require_same_shape([prediction, target])
            return spec, spec
        if prediction.spec.size == 1:
            _require_two_classes(target)
        else:
            require_classes(prediction, target)
        return prediction.spec.flat, target.spec

    @property
    def probability_activation(self) -> str:
        return "sigmoid"

    def absorbs(self, activation: str, width: int) -> bool:
        return activation == self.probability_activation

    def flags(self, call: Call) -> tuple[Array, Array, Array]:
        """[rows or pixels, classes] of each: a score, whether that says yes, and the truth."""
        x = call.inputs[0].reshape(-1, self._classes)
        labels = call.inputs[1]
        if self.reads[1].ids and self._classes > 1:
            truth = labels[:, None] == call.kernels.xp.arange(self._classes)
        else:
            truth = labels.reshape(x.shape) > 0.5
        return x, x > (0 if self._from_logits else 0.5), truth

    def labelled(self, call: Call) -> Array | None:
        if self.reads[1].ids:
            return None
        return self._reduction.labelled(call.inputs[1].reshape(-1, self._classes))

    def forward(self, call: Call) -> None:
        if self._is_reduced:
            self._reduction.factors(call, self.reads[0].size)
        super().forward(call)

    def idle_forward(self, call: Call) -> None:
        self._reduction.counts(call)

    def _terms(self, call: Call) -> tuple[Array, Array, Array]:
        """The prediction, and the weights of -ln p and of -ln(1 - p)."""
        x, _, truth = self.flags(call)
        labels = call.inputs[1].reshape(x.shape) if self._is_soft else truth.astype(x.dtype)
        yes = labels * (1 - self._smoothing) + self._smoothing / 2
        if not self._is_reduced:
            return x, yes * call.kept["weights"], 1 - yes
        factors = call.scratches["factors"].reshape(x.shape)
        return x, yes * call.kept["weights"] * factors, (1 - yes) * factors

    def _value(self, xp: Any, call: Call) -> Any:
        x, yes, no = self._terms(call)
        if self._from_logits:
            shared = xp.log1p(xp.exp(-abs(x)))
            return yes * (shared - xp.minimum(x, 0)) + no * (shared + xp.maximum(x, 0))
        return -xp.where(yes > 0, yes * xp.log(x), 0) - xp.where(no > 0, no * xp.log1p(-x), 0)

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        x, yes, no = self._terms(call)
        if self._from_logits:
            return [no / (1 + xp.exp(-x)) - yes / (1 + xp.exp(x))]
        return [xp.where(no > 0, no / (1 - x), 0) - xp.where(yes > 0, yes / x, 0)]


def _require_two_classes(target: Input) -> None:
    require_ids(target)
    if target.spec.size != 2:
        problem = f"one score tells two classes apart, but {target.name!r} has {target.spec.size}."
        raise LayerError(f"{problem} Set its size to 2.", "inputs", 1)


@register
class Huber(_ClassWeighted):
    """A robust cost for two classes, from one score that is positive for class 1.

    With m the score for class 1 and minus the score for class 0, it is 0 above m = 1, (1 - m)^2
    down to -1, and -4m below that. The inputs are the score, the label's id and, if you like, a
    weight for each row. For a regression, use smooth_l1.
    """

    type_names = ("huber",)
    fields = (*Cost.fields, "class_weights")
    example = "{type: huber, inputs: [w, label]}"
    predicts = "classes"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._weights = _class_weights(config, inputs[0], 2) or [1, 1]

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec((2,), ids=True)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        if prediction.spec.size != 1 or not target.spec.ids:
            raise LayerError(
                f"it reads one score and an id, not {prediction.spec} from {prediction.name!r} and "
                f"{target.spec} from {target.name!r}. For a regression, use smooth_l1.",
                "inputs",
            )
        _require_two_classes(target)
        return prediction.spec.flat, target.spec

    def best_ids(self, call: Call) -> Array:
        return (call.inputs[0][:, 0] > 0).astype("int32")

    def class_scores(self, call: Call) -> Array:
        scores: Array = call.kernels.xp.hstack([-call.inputs[0], call.inputs[0]])
        return scores

    def _margins(self, call: Call) -> tuple[Array, Array, Array]:
        """The margins, their signs, and their classes' weights."""
        score = call.inputs[0]
        ids = as_rows(call.inputs[1])
        signs = (2 * ids - 1).astype(score.dtype)
        return score * signs, signs, call.kept["weights"][ids]

    def _value(self, xp: Any, call: Call) -> Any:
        m, _, weights = self._margins(call)
        return weights * xp.where(m < -1, -4 * m, xp.square(xp.maximum(1 - m, 0)))

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        m, signs, weights = self._margins(call)
        return [weights * signs * -2 * (1 - m).clip(0, 2)]
