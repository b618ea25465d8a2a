"""From ids to vectors, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from oarlock.kernels.reference.rows import sequence_of_rows
from oarlock.kernels.types import Array
from oarlock.kernels.weights import WeightUse
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    require_numbers,
    require_size,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class Embedding(Layer):
    """Looks up a learned vector for each id.

    The table is [the input's size, size], and starts standard normal. Its gradient is computed only
    for the rows that a batch uses.
    """

    type_names: ClassVar[tuple[str, ...]] = ("embedding",)
    fields = ("size", "active_type", "inputs.input_parameter_name")
    example = "{type: embedding, size: 64, inputs: words}"
    takes_spare_rows = True
    _use = WeightUse.TABLE

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        size = require_size(config, "the length of each vector")
        (name, spec) = inputs[0]
        if not spec.ids:
            raise LayerError(f"it reads ids, but {name!r} holds numbers. Use an fc.", "inputs", 0)
        if spec.grid:
            raise LayerError(f"it reads one id in each row, but {name!r} is a mask.", "inputs", 0)
        self.reads = [spec]
        self.output = Spec((size,))
        self.parameters = [
            ParameterSpec(weight_name(config), (spec.size, size), 1, 1, by_rows=True, use=self._use)
        ]

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec:
        return Spec((0,), ids=True)

    def forward(self, call: Call) -> None:
        call.kernels.rows.look_up(call.parameters[0], call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dtable := gradients.parameters[0]) is not None:
            used = _used_rows(call, gradients, dtable)
            call.kernels.rows.look_up_backward(gradients.output, call.inputs[0], dtable, used)


def _used_rows(call: Call, gradients: Gradients, dtable: Array) -> Array:
    """Marks the rows of a table's gradient that may not be zero."""
    if (used := gradients.used_rows) is None:  # a shared table's gradient may hold anything
        used = call.scratch("used", (len(dtable),), "int32", rows_of=dtable)
        call.kernels.compute_on(used.fill, 1)
    return used


@register
class EmbeddingBag(Embedding):
    """The weighted sum of the learned vectors of each sequence's ids.

    The inputs are the ids and a weight for each, as the column types ngrams and ngram_weights give
    them. The table is that of an embedding, and no vector is copied. An empty sequence gives zeros.
    """

    type_names = ("embedding_bag",)
    input_counts = (2, 2)
    input_kinds = (Kind.STEPS,)
    output_kind = Kind.ONE_EACH
    example = "{type: embedding_bag, size: 64, inputs: [words, weights]}"
    _use = WeightUse.CHANNELS

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        require_numbers(inputs, 1)
        name, weights = inputs[1]
        if weights.size != 1:
            problem = f"its second input is one weight for each id, but {name!r} is {weights}."
            raise LayerError(f"{problem} Give it the size 1.", "inputs", 1)
        self.reads = [inputs[0].spec, Spec((1,))]

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec:
        return Spec((1,)) if earlier else super().expects(earlier)

    def forward(self, call: Call) -> None:
        ids, weights = call.inputs
        call.kernels.rows.bag(call.offsets(), call.parameters[0], ids, weights, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        offsets = call.offsets()
        ids, weights = call.inputs
        if (dtable := gradients.parameters[0]) is not None:
            used = _used_rows(call, gradients, dtable)
            call.kernels.rows.bag_backward(offsets, gradients.output, ids, weights, dtable, used)

        def to_weights(ids: Array, dy: Array, dweights: Array) -> None:
            sequences = sequence_of_rows(call.kernels.xp, offsets, len(ids))
            dweights[:, 0] = (call.parameters[0][ids] * dy[sequences]).sum(1)

        if (dweights := gradients.inputs[1]) is not None:
            call.kernels.compute_on(to_weights, ids, gradients.output, dweights)


class Decision(Layer):
    """A layer whose output is a choice, and so has no gradient."""

    differentiable = False

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("it is not differentiable")


@register
class MaxId(Decision):
    """The position of each row's largest value: the predicted class.

    The first of tied values wins. The output is ids, and has no gradient. With `axis: 1` it is a
    mask: the largest channel at each pixel of an image.
    """

    type_names = ("maxid",)
    fields = ("size", "axis")
    example = "{type: maxid}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        spec = inputs[0].spec
        self.reads = [spec.flat]
        self.output = Spec((spec.size,), ids=True)
        if config.axis != 1:
            raise LayerError("it picks along the channels, axis 1, or over the whole row.", "axis")
        if config.HasField("axis") and spec.is_image:
            self.reads = [spec]
            self.output = Spec(spec.shape[:1], ids=True, grid=spec.shape[1:])

    def forward(self, call: Call) -> None:
        def choose(x: Array, y: Array) -> None:
            y[...] = x.argmax(-1)

        call.kernels.compute_on(choose, call.inputs[0], call.output)


@register
class IsEnd(Decision):
    """Marks the end token: 1 where an id is eos_id, and 0 elsewhere.

    The output is ids, of two classes.
    """

    type_names = ("eos_id",)
    fields = ("eos_id", "size")
    example = "{type: eos_id, eos_id: 1, inputs: words}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        name, spec = inputs[0]
        if not spec.ids or spec.grid:
            problem = f"it reads one id in each row, but {name!r} is {spec}. Put a maxid between."
            raise LayerError(problem, "inputs", 0)
        self.end = config.eos_id
        if self.end >= spec.size:
            problem = f"eos_id is {self.end}, but {name!r} is an {spec}. Give one of its ids."
            raise LayerError(problem, "eos_id")
        self.reads = [spec]
        self.output = Spec((2,), ids=True)

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec:
        return Spec((0,), ids=True)

    def forward(self, call: Call) -> None:
        def compare(ids: Array, y: Array) -> None:
            y[...] = ids == self.end

        call.kernels.compute_on(compare, call.inputs[0], call.output)
