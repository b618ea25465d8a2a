"""Finds the matrices that meet massive activations, by running a model on made-up data.

A language model makes a few values of its first token a thousand times the usual size, and cancels
them in a later layer. What is left of them after rounding to int8 drowns that token.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.graph.graph import Graph
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.types import Array, address_of
from oarlock.model.synthetic import fitting_lengths, synthetic_batch
from oarlock.runtime.engine import Engine, Request

_SAMPLES = 8
_LENGTHS = 6, 10


class _WatchedProducts(MatrixKernels):
    """Notes how long the rows are that each right-hand matrix meets."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.norms: dict[int, list[float]] = {}  # by the matrix's address

    def multiply(self, a: Array, b: Array, *others: Any, **options: Any) -> None:
        norms = self.norms.setdefault(address_of(b), [])
        self.recorder.compute_on(lambda rows: norms.extend(np.linalg.norm(rows, axis=1)), a)
        super().multiply(a, b, *others, **options)


def input_peaks(
    graph: Graph, weights: Mapping[str, Array], outputs: Sequence[str]
) -> dict[str, float]:
    """For each matrix, the norm of the longest row that it meets over that of the median one."""
    kernels = ReferenceKernels()
    kernels.matrix = products = _WatchedProducts(kernels.recorder)
    engine = Engine(graph, kernels, 0, weights)
    lengths = fitting_lengths(graph, _LENGTHS)
    batch = synthetic_batch(graph, _SAMPLES, np.random.default_rng(0), seq_len=lengths)
    engine.forward(batch, Request(tuple(outputs)))
    peaks = {}
    for name, value in engine.store.values.items():
        if norms := [each for each in products.norms.get(address_of(value), ()) if each > 0]:
            peaks[name] = float(max(norms) / np.median(norms))
    return peaks
