"""LambdaRank: learning to order whole lists, each of which is a sequence.

scores, relevances, output: [rows, 1]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.reference.sequences import filled_spans
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError
from oarlock.layers.costs.base import Cost, require_one_number_each
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_DEFAULT_TOP = 5


def _falling(values: Array) -> Array:
    """The order from the largest to the least. Ties keep theirs."""
    return (-values).argsort(kind="stable")


@register
class LambdaRank(Cost):
    """LambdaRank, which learns to put the most relevant items of each list first.

    The inputs are a score and a relevance for each item, with a sequence for each list. The output,
    on every row of a list, is its NDCG over the first NDCG_num places, so higher is better. The
    gradient is not that of the output: it pushes apart each pair of which the more relevant is
    among the max_sort_size most relevant. A list with no relevance gives 0, and no gradient.
    """

    type_names = ("lambda_cost",)
    fields = (*Cost.fields, "NDCG_num", "max_sort_size")
    input_counts = (2, 2)
    input_kinds = (Kind.STEPS, Kind.ROWS)
    example = "{type: lambda_cost, NDCG_num: 5, inputs: [w, target]}"
    predicts = "ranks"
    constant_inputs = (1,)
    takes_spare_rows = True
    runs_on_host = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._top = config.NDCG_num if config.HasField("NDCG_num") else _DEFAULT_TOP
        if self._top < 1:
            raise LayerError(f"NDCG_num is {self._top}. Give 1 or more.", "NDCG_num")
        self._sorted = config.max_sort_size if config.HasField("max_sort_size") else -1
        if self._sorted != -1 and self._sorted < 1:
            problem = f"max_sort_size is {self._sorted}. Give 1 or more, or -1 for whole lists."
            raise LayerError(problem, "max_sort_size")

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec((1,))

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        return require_one_number_each(inputs)

    def _dcg(self, host: Any, relevances: Array) -> float:
        """The discounted gain of a list in this order."""
        gains = host.exp2(relevances[: self._top]) - 1
        return float((gains / host.log(host.arange(len(gains)) + 2)).sum())

    def _ndcg(self, host: Any, scores: Array, relevances: Array) -> float:
        best = self._dcg(host, relevances[_falling(relevances)])
        return self._dcg(host, relevances[_falling(scores)]) / best if best > 0 else 0

    def _lambdas(self, host: Any, scores: Array, relevances: Array) -> Array:
        """The gradient of one list's scores."""
        order = _falling(relevances)
        o, r = scores[order], relevances[order]
        lambdas: Array = host.zeros(len(o))
        if (best := self._dcg(host, r)) <= 0:
            return lambdas
        j = host.arange(len(o))
        i = (j if self._sorted == -1 else j[: self._sorted])[:, None]
        discounts = host.where(j < len(i), host.log(j + 2) - host.log(i + 2), host.log(i + 2))
        changes = (host.exp2(r[i]) - host.exp2(r)) / discounts
        pushes = host.where(i < j, changes / (best * (1 + host.exp(o[i] - o))), 0)
        lambdas[order] = pushes.sum(0)
        lambdas[order[: len(i)]] -= pushes.sum(1)
        return lambdas

    def _unweighted(self, call: Call, cost: Array) -> None:
        kernels = call.kernels

        def score(lengths: Array, operands: list[Array], cost: Array) -> None:
            scores, relevances = (kernels.fetch(x)[:, 0].astype(float) for x in operands)
            ndcg = kernels.host.zeros(cost.shape)
            for rows in filled_spans(lengths).values():
                ndcg[rows] = self._ndcg(kernels.host, scores[rows], relevances[rows])
            kernels.put(cost, ndcg)

        kernels.compute_on(score, call.lengths, list(call.inputs), cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        kernels = call.kernels

        def push(lengths: Array, operands: list[Array], dx: Array) -> None:
            scores, relevances, dy = (kernels.fetch(x)[:, 0].astype(float) for x in operands)
            found = kernels.host.zeros(dx.shape)
            for rows in filled_spans(lengths).values():
                lambdas = self._lambdas(kernels.host, scores[rows], relevances[rows])
                found[rows, 0] = dy[rows].mean() * lambdas
            kernels.put(dx, found)

        if (dx := gradients.inputs[0]) is not None:
            kernels.compute_on(push, call.lengths, [*call.inputs, dcost], dx)
