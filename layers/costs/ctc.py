"""Connectionist temporal classification, in log space and float64.

x: [rows, K] probabilities, of which the last is the blank   labels: ids, with lengths of their own
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import DataError
from oarlock.kernels.reference.sequences import filled_spans
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError, require_numbers
from oarlock.layers.costs.base import Cost, require_ids
from oarlock.layers.ids import Decision
from oarlock.layers.registry import register
from oarlock.layers.rows import (
    Kind,
    lengths_of,
    require_one_each,
    require_same_count,
    spans,
)
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec


def _first_rows(call: Call) -> Array:
    """The first row of each sequence that is not empty."""
    lengths = call.lengths
    return call.kernels.upload((lengths.cumsum() - lengths)[lengths > 0], "int64")


def _greedy(xp: Any, x: Array, first_rows: Array) -> Array:
    """The best class of each step, with -1 for a blank or a repeat."""
    best = x.argmax(1)
    before = xp.roll(best, 1)
    before[first_rows] = -1
    ids: Array = xp.where((best == before) | (best == x.shape[1] - 1), -1, best)
    return ids


def _arrivals(host: Any, logs: Array, states: Array) -> Array:
    """The log of the summed chances of the paths that come up to each step and state."""
    may_skip = host.where(states[2:] != states[:-2], 0, -math.inf)  # a blank between unlike labels
    sums: Array = host.full(logs.shape, -math.inf)
    sums[0, :2] = 0
    for t in range(1, len(logs)):
        sums[t] = before = sums[t - 1] + logs[t - 1]
        sums[t, 1:] = host.logaddexp(sums[t, 1:], before[:-1])
        sums[t, 2:] = host.logaddexp(sums[t, 2:], before[:-2] + may_skip)
    return sums


def _align(host: Any, log_p: Array, labels: Array, shares: Array | None) -> float:
    """ln P(labels). `shares`, all zeros, gets the chance of each class at each step of the path."""
    states = host.full(2 * len(labels) + 1, log_p.shape[1] - 1)
    states[1::2] = labels
    logs = log_p[:, states]
    ahead = _arrivals(host, logs, states) + logs
    total = float(host.logaddexp.reduce(ahead[-1, -2:]))
    if shares is not None:
        behind = _arrivals(host, logs[::-1, ::-1], states[::-1])[::-1, ::-1]
        host.add.at(shares.T, states, host.exp(ahead + behind - total).T)
    return total


@register
class Ctc(Cost):
    """The cost of labelling a sequence with no alignment: -ln P(labels).

    The inputs are the probabilities of each step, whose last class is the blank; the labels, a
    sequence of ids with its own length; and, if you like, a weight for each sequence. Labels need a
    step each, and one more between equal neighbours. The edit distance of greedy decoding is
    reported with it.
    """

    type_names = ("ctc",)
    fields = (*Cost.fields, "norm_by_times")
    input_kinds = (Kind.STEPS, Kind.STEPS, Kind.ONE_EACH)
    output_kind = Kind.ONE_EACH
    example = "{type: ctc, inputs: [out, label]}"
    predicts = "labels"
    reads_probabilities = True
    runs_on_host = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.declared_size = inputs[0].spec.size
        self._name = config.name
        self._per_step = config.norm_by_times

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec((prediction.size - 1,), ids=True)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        require_ids(target)
        if target.spec.size not in (prediction.spec.size - 1, prediction.spec.size):
            raise LayerError(
                f"{target.name!r} has {target.spec.size} classes, so {prediction.name!r} needs "
                f"{target.spec.size + 1}, one for the blank, not {prediction.spec.size}.",
                "inputs",
            )
        return prediction.spec.flat, target.spec

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, None]:
        steps, labels, *weights = inputs
        require_same_count(steps, labels)
        for rows in weights:
            require_one_each(rows, steps)
        if labels.ids is not None:
            self._check_labels(lengths_of(steps), lengths_of(labels), labels.ids)
        return len(lengths_of(steps)), None

    def plausible_lengths(self, position: int, first: Array) -> Array:
        halves: Array = (first + 1) // 2  # short enough even if all the labels are the same
        return halves

    def _check_labels(self, steps: Array, lengths: Array, ids: Array) -> None:
        for k, span in enumerate(spans(lengths)):
            labels = ids[span]
            if (labels == self.declared_size - 1).any():
                raise DataError(
                    f"sequence {k} has the label {self.declared_size - 1}, which is the blank."
                )
            if (needed := len(labels) + int((labels[1:] == labels[:-1]).sum())) > steps[k]:
                raise DataError(
                    f"the labels of sequence {k} are too long: they need {needed} steps, and it "
                    f"has {steps[k]}. Remove the sample, or shorten the input less."
                )

    def decoder(self, source: str) -> LayerConfig:
        layer = LayerConfig(type="ctc_decoding")
        layer.inputs.add(input_layer_name=source)
        return layer

    def best_ids(self, call: Call) -> Array:
        return _greedy(call.kernels.xp, call.inputs[0], _first_rows(call))

    def _log_probabilities(self, call: Call) -> Array:
        host = call.kernels.host
        x = call.kernels.fetch(call.inputs[0]).astype("float64")
        logs: Array = (
            x - host.logaddexp.reduce(x, 1, keepdims=True) if self._from_logits else host.log(x)
        )
        return logs

    @staticmethod
    def _shares(call: Call) -> Array:
        """The chance of each class at each step. It is NumPy's, since only the host reads it."""
        if "shares" not in call.kept:
            scratch = call.scratch("shares", call.inputs[0].shape)
            call.kept["shares"] = call.kernels.host_mirror(scratch)
        shares: Array = call.kept["shares"]
        return shares

    def _unweighted(self, call: Call, cost: Array) -> None:
        kernels = call.kernels
        shares = self._shares(call)
        lengths = lengths_of(call.rows[1])

        def align() -> None:
            ids = kernels.fetch(call.inputs[1])
            try:
                self._check_labels(call.lengths, lengths, ids)
            except DataError as error:
                raise DataError(f"layer {self._name!r}: {error}") from None
            log_p = self._log_probabilities(call)
            labels = spans(lengths)
            with kernels.written_on_host(cost) as costs:
                shares[...] = costs[...] = 0
                for k, steps in filled_spans(call.lengths).items():
                    own = shares[steps] if call.train else None
                    costs[k] = -_align(kernels.host, log_p[steps], ids[labels[k]], own)

        kernels.compute(align)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        kernels = call.kernels
        host = call.kernels.host
        shares = self._shares(call)

        def step() -> None:
            p = host.exp(self._log_probabilities(call))
            dcosts = kernels.fetch(dcost)
            slope = p - shares if self._from_logits else host.where(shares > 0, -shares / p, 0)
            scales = dcosts / call.lengths[:, None] if self._per_step else dcosts
            kernels.put(dx, slope * host.repeat(scales, call.lengths, axis=0))

        kernels.compute(step)


@register
class CtcDecoding(Decision):
    """Greedy decoding for ctc: the best class of each step, less repeats and blanks.

    The result is a sequence of ids with lengths of its own. It can be fetched, but no layer can
    read it.
    """

    type_names = ("ctc_decoding",)
    input_kinds = (Kind.STEPS,)
    has_gaps = True
    example = "{type: ctc_decoding}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size,), ids=True)

    def forward(self, call: Call) -> None:
        first_rows = _first_rows(call)

        def decode() -> None:
            call.output[...] = _greedy(call.kernels.xp, call.inputs[0], first_rows)

        call.kernels.compute(decode)
