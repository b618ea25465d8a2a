"""The recurrences, as ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.interop.onnx.writer import INT32, UnableError, Use, exports
from oarlock.kernels.types import Array
from oarlock.layers.sequences.recurrent_cells import GruCell, LstmCell, PlainCell, Recurrence

_ACTIVATIONS = {
    "tanh": ("Tanh",),
    "sigmoid": ("Sigmoid",),
    "relu": ("Relu",),
    "linear": ("Affine", 1.0, 0.0),
    "stanh": ("ScaledTanh", 1.7159, 2 / 3),
}


def _activations(names: Sequence[str]) -> dict[str, Any]:
    if unknown := set(names) - _ACTIVATIONS.keys():
        raise UnableError(f"ONNX has no recurrence with {unknown.pop()}")
    chosen = [_ACTIVATIONS[name] for name in names]
    attributes = {"activations": [each[0] for each in chosen]}
    for key, place in (("activation_alpha", 1), ("activation_beta", 2)):
        if numbers := [each[place] for each in chosen if each[1:]]:
            attributes[key] = numbers
    return attributes


def _recurrence(
    kind: str,
    layer: Recurrence,
    use: Use,
    recurrent: Array,
    order: Sequence[int],
    signs: Any,
    names: Sequence[str],
    *more: Any,
) -> str:
    """A recurrent node. `order` and `signs` turn our blocks of gates into ONNX's."""
    g = use.g
    steps = use.steps()
    size = layer.settings.size
    width = layer.blocks * size
    projection = use.tensors[0].projection

    def arranged(matrix: Array) -> Array:
        blocks = matrix.reshape(-1, layer.blocks, size)[:, order] * np.reshape(signs, (-1, 1))
        return blocks.reshape(-1, width).T[None].astype(np.float32)

    w = np.eye(width) if projection is None else projection
    bias = use.w[1][:width] if use.w[1:] else np.zeros(width)
    x = g.masked(g.padded(use.x[0], steps, [len(w)]), steps, 1, 0.0)
    states = [g("Unsqueeze", each, [0]) for each in use.x[1:]]
    y = g(
        kind,
        g("Transpose", x, perm=[1, 0, 2]),
        arranged(w),
        arranged(recurrent),
        np.pad(arranged(bias)[..., 0], [(0, 0), (0, width)]),
        g("Cast", g.rows(steps.lengths, []), to=INT32),
        *([*states, "", ""][:2] + list(more) if more else states),
        hidden_size=size,
        direction="reverse" if layer.settings.cell.reversed else "forward",
        **_activations(names),
    )
    return g.rows(g("Transpose", y, perm=[2, 0, 1, 3]), [size])


@exports(LstmCell)
def _lstm(layer: LstmCell, use: Use) -> str:
    cell = layer.settings.cell
    size = layer.settings.size
    peepholes = (
        [use.w[1][4 * size :].reshape(3, size)[[0, 2, 1]].reshape(1, -1)]
        if layer.settings.peepholes
        else []
    )
    names = cell.gate, cell.candidate, cell.state
    return _recurrence("LSTM", layer, use, use.w[0], [1, 3, 2, 0], 1, names, *peepholes)


@exports(GruCell)
def _gru(layer: GruCell, use: Use) -> str:
    # ONNX's update gate is 1 less ours, and a sigmoid gives that of the negated input.
    cell = layer.settings.cell
    if cell.gate != "sigmoid":
        raise UnableError("its gates are not sigmoids")
    weights = np.hstack(layer.split(use.w[0]))
    return _recurrence(
        "GRU", layer, use, weights, [0, 1, 2], [-1, 1, 1], [cell.gate, cell.candidate]
    )


@exports(PlainCell)
def _plain(layer: PlainCell, use: Use) -> str:
    return _recurrence("RNN", layer, use, use.w[0], [0], 1, [layer.settings.cell.candidate])
