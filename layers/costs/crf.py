"""A linear-chain conditional random field, and its best path.

x: [rows, K] scores   w: [K + 2, K]: start scores, end scores, then from tag (row) to tag (column)
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.reference.sequences import filled_spans
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, ParameterSpec, require_numbers, weight_name
from oarlock.layers.costs.base import ClassCost, Cost, require_classes
from oarlock.layers.ids import Decision
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _transitions(config: LayerConfig, tags: int) -> list[ParameterSpec]:
    return [ParameterSpec(weight_name(config), (tags + 2, tags), tags, 0)]


def _best_paths(call: Call, scores: Array) -> Array:
    """Viterbi's algorithm, on the host. Of tied tags, the lowest wins."""
    kernels = call.kernels
    host = kernels.host
    x = kernels.fetch(scores)
    w = kernels.fetch(call.parameters[0])
    path: Array = host.zeros(len(x), "int32")
    best_before = host.zeros(x.shape, "int32")
    for span in filled_spans(call.lengths).values():
        score = w[0] + x[span.start]
        for row in range(span.start + 1, span.stop):
            arriving = (score - score.max())[:, None] + w[2:]  # shifted, to keep its precision
            best_before[row] = arriving.argmax(0)
            score = arriving.max(0) + x[row]
        tag = (score + w[1]).argmax()
        for row in reversed(range(span.start, span.stop)):
            path[row] = tag
            tag = best_before[row, tag]
    return path


@register
class Crf(ClassCost):
    """The cost of a tagger whose tags depend on their neighbours: -ln P(the tags of a sequence).

    The inputs are a score for each tag at each step (no softmax), the tags' ids and, if you like, a
    weight for each sequence. The parameter, [tags + 2, tags], holds the scores of starting with a
    tag, of ending with one, and of going from each tag (row) to each (column). An empty sequence
    costs 0. Accuracy and chunk F1 are those of the best path.
    """

    type_names = ("crf",)
    fields = (*Cost.fields, "inputs.input_parameter_name")
    input_kinds = (Kind.STEPS, Kind.ROWS, Kind.ONE_EACH)
    output_kind = Kind.ONE_EACH
    example = "{type: crf, inputs: [out, label]}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.declared_size = inputs[0].spec.size
        self.parameters = _transitions(config, self.declared_size)

    def decoder(self, source: str) -> LayerConfig:
        layer = LayerConfig(type="crf_decoding")
        layer.inputs.add(input_layer_name=source, input_parameter_name=self.parameters[0].name)
        return layer

    def best_ids(self, call: Call) -> Array:
        return call.kernels.upload(_best_paths(call, call.inputs[0]), "int32")

    def _arrays(self, call: Call) -> tuple[Array, Array, Array, Array, Array]:
        x, ids = call.inputs[:2]
        return call.lengths, x, call.parameters[0], ids, call.scratch("alphas", x.shape, rows_of=x)

    def _unweighted(self, call: Call, cost: Array) -> None:
        call.kernels.crf.forward(*self._arrays(call), cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        dx = gradients.inputs[0]
        dw = gradients.parameters[0]
        x = call.inputs[0]
        dx = call.scratch("dx", x.shape, rows_of=x) if dx is None else dx
        dw = call.scratch("dw", call.parameters[0].shape) if dw is None else dw
        call.kernels.crf.backward(*self._arrays(call), dcost, dx, dw)


@register
class CrfDecoding(Decision):
    """The best sequence of tags under a crf.

    Give it the crf's scores, with the crf's parameter as input_parameter_name. With the true tags
    as a second input, it outputs 1 for each wrong step and 0 for each right one, not the ids.
    """

    type_names = ("crf_decoding",)
    fields = ("inputs.input_parameter_name", "size")
    input_counts = (1, 2)
    input_kinds = (Kind.STEPS, Kind.ROWS)
    runs_on_host = True
    example = "{type: crf_decoding, inputs: [{input_layer_name: out, input_parameter_name: w}]}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs, 0)
        for target in inputs[1:]:
            require_classes(inputs[0], target)
        self.reads = [each.spec.flat for each in inputs]
        self.declared_size = inputs[0].spec.size
        self.output = Spec((1,)) if inputs[1:] else Spec((self.declared_size,), ids=True)
        self.parameters = _transitions(config, self.declared_size)

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        return Crf.expects(earlier)

    def forward(self, call: Call) -> None:
        kernels = call.kernels

        def decode(inputs: Sequence[Array], output: Array) -> None:
            path = _best_paths(call, inputs[0])
            with kernels.written_on_host(output) as y:
                if self.output.ids:
                    y[...] = path
                else:
                    y[:, 0] = path != kernels.fetch(inputs[1])

        kernels.compute_on(decode, call.inputs, call.output)
