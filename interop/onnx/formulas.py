"""The bilinear layer, those that address a memory or copy rows, and the tree of classes."""

from __future__ import annotations

import numpy as np

from oarlock.interop.onnx.dense import cosines
from oarlock.interop.onnx.writer import INT64, Use, exports
from oarlock.layers import addressing, class_tree, copying
from oarlock.layers.ids import IsEnd
from oarlock.layers.tensor import BilinearForms


@exports(BilinearForms)
def _bilinear(layer: BilinearForms, use: Use) -> str:
    g = use.g
    (w, *bias) = use.w
    products = g("Mul", g("Unsqueeze", use.x[0], [2]), g("Unsqueeze", use.x[1], [1]))
    return g("Gemm", g("Flatten", products), w.reshape(len(w), -1), *bias, transB=1)


@exports(addressing.SlotCosines)
def _slot_cosines(layer: addressing.SlotCosines, use: Use) -> str:
    g = use.g
    slots = layer.output.size
    vectors = g("Tile", use.x[0], [1, slots])
    a, b = (g.rows(x, [layer.reads[0].size]) for x in (vectors, use.x[1]))
    return g.rows(cosines(g, a, b, layer.cosine.scale), [slots])


@exports(addressing.CircularConvolution)
def _circular_convolution(layer: addressing.CircularConvolution, use: Use) -> str:
    g = use.g
    size = layer.output.size
    sources = (np.arange(size)[:, None] - np.array(layer.shifts)) % size
    windows = g("Gather", use.x[0], sources.astype(np.int64), axis=1)
    return g.rows(g("MatMul", windows, g("Unsqueeze", use.x[1], [2])), [size])


@exports(addressing.WeightedSlots)
def _weighted_slots(layer: addressing.WeightedSlots, use: Use) -> str:
    g = use.g
    matrix = g.rows(use.x[1], [layer.reads[0].size, layer.output.size])
    return g.rows(g("MatMul", g("Unsqueeze", use.x[0], [1]), matrix), layer.output.shape)


@exports(copying.Tile)
def _tile(layer: copying.Tile, use: Use) -> str:
    return use.g("Tile", use.x[0], [1, layer.copies])


@exports(copying.Multiplex)
def _multiplex(layer: copying.Multiplex, use: Use) -> str:
    g = use.g
    ids, y, *others = use.x
    for number, x in enumerate(others, 1):
        y = g("Where", g("Equal", g.rows(ids, [1]), number), x, y)
    return y


@exports(IsEnd)
def _is_end(layer: IsEnd, use: Use) -> str:
    return use.g("Cast", use.g("Equal", use.x[0], layer.end), to=INT64)


@exports(class_tree.TreeSoftmax)
def _tree_softmax(layer: class_tree.TreeSoftmax, use: Use) -> str:
    g = use.g
    classes = layer.output.size
    # The chance of each turn: the even ones, the odd ones, and then a 1 for past the root.
    chances = g("Sigmoid", g("Concat", g("Neg", use.x[0]), use.x[0], axis=1))
    chances = g("Pad", chances, [0, 0, 0, 1], 1.0)
    nodes, turns = class_tree.paths(np, np.arange(classes, dtype=np.int64), classes)
    columns = np.where(nodes < 0, -1, nodes + turns * (classes - 1))
    y, *others = (g("Gather", chances, level.copy(), axis=1) for level in columns.T)
    for factor in others:
        y = g("Mul", y, factor)
    return y
