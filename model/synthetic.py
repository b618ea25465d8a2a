"""Random batches that fit a model, for when there is no data or it does not matter."""

from __future__ import annotations

import math

import numpy as np

from oarlock.data.dataset import Column
from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower
from oarlock.graph.operation import Key
from oarlock.kernels.types import Array
from oarlock.layers.costs.ctc import Ctc
from oarlock.layers.rows import lengths_of, places
from oarlock.layers.selective_fc import SelectiveFc
from oarlock.layers.sequences.steps import SequenceReshape
from oarlock.layers.sequences.tokens import PickSteps
from oarlock.runtime.batch_rows import arrange_one
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Rows

SHORT_LENGTHS = (2, 5)


def synthetic_batch(
    graph: Graph, samples: int, rng: np.random.Generator, seq_len: tuple[int, int] = SHORT_LENGTHS
) -> dict[str, Column]:
    """A random feed. Its numbers, from 0 to 1, suit images, weights and probabilities alike."""
    lengths = rng.permutation(np.linspace(*seq_len, samples).round().astype(np.int64))
    classes = {name: spec.size for name, spec in graph.data.items()}
    ones: dict[str, int] = {}  # in each row of a selection
    for node in graph.nodes():
        if isinstance(node.layer, SequenceReshape):
            lengths *= node.spec.size // math.gcd(node.spec.size, node.layer.reads[0].size)
        elif isinstance(node.layer, Ctc):
            classes[node.inputs[1]] = node.layer.declared_size - 1  # never the blank
        elif isinstance(node.layer, PickSteps):  # most positions would be past the end
            classes[node.inputs[1]] = min(node.layer.reads[1].size, seq_len[1])
        elif isinstance(node.layer, SelectiveFc):
            ones |= dict.fromkeys(graph.data_for(node.inputs[-1:]), node.spec.size)
    batch: dict[str, Column] = {}
    for name, rows in _data_rows(graph, lengths).items():
        spec = graph.data[name]
        values = (
            rng.integers(classes[name], size=(rows.total, *spec.grid))
            if spec.ids
            else 1 - rng.random((rows.total, *spec.shape), np.float32)
        )
        if name in ones and not spec.ids:
            values = (values.argsort() < ones[name]).astype(np.float32)
        is_plain = rows.lengths is None
        batch[name] = values if is_plain else Ragged(values, lengths_of(rows), rows.sublengths)
    return batch


def fitting_lengths(graph: Graph, seq_len: tuple[int, int] = SHORT_LENGTHS) -> tuple[int, int]:
    """The shortest and the longest length, lowered to any max_length that the model has."""
    shortest, longest = seq_len
    for node in graph.nodes():
        if node.layer.max_length:
            longest = min(longest, node.layer.max_length)
    return min(shortest, longest), longest


def _data_rows(graph: Graph, lengths: Array) -> dict[str, Rows]:
    """The rows of each data layer, chosen to suit the other inputs of its first reader."""
    operations = lower(graph, graph.fetchable, train=False)
    data = {op.output: op.owner for op in operations if op.is_data}
    rows: dict[Key, Rows] = {}
    is_nested = any(node.layer.reads_nested for node in graph.nodes())

    def settle(key: Key, own: Array) -> None:
        name = data[key]
        rows[key] = Rows(name, len(own))
        if graph.data[name].sequence:
            rows[key] = Rows(name, int(own.sum()), own, None, _in_pairs(own) if is_nested else None)

    for op in (op for op in operations if not op.is_data):
        for position, key in enumerate(op.inputs):
            if key not in rows:
                known = (rows[other].lengths for other in op.inputs if other in rows)
                first = next((each for each in known if each is not None), None)
                settle(
                    key, lengths if first is None else op.layer.plausible_lengths(position, first)
                )
        rows.update(dict.fromkeys(op.outputs, arrange_one(op, rows)))
    for key in data.keys() - rows.keys():
        settle(key, lengths)
    return {name: rows[key] for key, name in data.items()}


def _in_pairs(lengths: Array) -> Array:
    """Sublengths of two steps, and of one at the end of a sequence of odd length."""
    sequences, numbers = places(np, (lengths + 1) // 2)
    sublengths: Array = np.minimum(lengths[sequences] - 2 * numbers, 2)
    return sublengths
