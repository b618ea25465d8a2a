"""How the terms of a row, one for each pixel or label, make its cost, and which are left out."""

from __future__ import annotations

from oarlock.errors import suggest
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, LayerError, as_rows
from oarlock.proto import LayerConfig

_KINDS = ("sum", "mean", "labelled_mean")


class Reduction:
    """A cost's `reduction` and `ignore_label`, as a factor for each term."""

    fields = ("ignore_label", "reduction")

    def __init__(self, config: LayerConfig, default: str) -> None:
        self._kind = config.reduction or default
        if self._kind not in _KINDS:
            hint = suggest(self._kind, _KINDS)
            raise LayerError(f"reduction is {self._kind!r}. {hint}", "reduction")
        self.ignored = config.ignore_label if config.HasField("ignore_label") else None
        self._counts_labels = self._kind == "labelled_mean" and self.ignored is not None

    def labelled(self, labels: Array) -> Array | None:
        """Which of the labels count; None if all do."""
        return None if self.ignored is None else labels != self.ignored

    def factors(self, call: Call, terms: int) -> Array:
        """[rows, terms]: what each term is multiplied by. It is 0 for one that is ignored."""
        labels = as_rows(call.inputs[1])
        factors = call.scratch("factors", (len(labels), terms), rows_of=labels)
        counts = self.counts(call)

        def fill(labels: Array, factors: Array) -> None:
            if counts is None:
                factors[...] = 1 if self._kind == "sum" else 1 / terms
            else:  # so that the mean of the rows is the mean of the labelled terms
                rows, labelled = counts.sum(0)
                factors[...] = rows / call.kernels.xp.maximum(labelled, 1)
            if self.ignored is not None:
                factors *= self.labelled(labels)

        call.kernels.compute_on(fill, labels, factors)
        return factors

    def counts(self, call: Call) -> Array | None:
        """[ranks, 2]: each rank's rows and labelled terms, if the factors depend on them."""
        if not self._counts_labels:
            return None
        kernels = call.kernels
        own = call.scratch("own counts", (1, 2))

        def count(labels: Array) -> None:
            own[0, 0] = len(labels)
            own[0, 1] = (labels != self.ignored).sum()

        if len(call.output):
            kernels.compute_on(count, as_rows(call.inputs[1]))
        else:
            kernels.matrix.clear(own)
        if call.ranks.count == 1:
            return own
        every = call.scratch("all counts", (call.ranks.count, 2))
        kernels.compute_on_host(call.ranks.stacking, own, every)
        return every
