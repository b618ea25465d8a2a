"""The layers that work row by row, whatever the rows hold."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from oarlock.interop.onnx.writer import Tensor, UnableError, Use, Writer, exports
from oarlock.kernels.reference.activation import (
    BRELU_TOP,
    GELU_CUBIC,
    GELU_LINEAR,
    RELU6_TOP,
    SOFTRELU_LIMIT,
    STANH_HEIGHT,
    STANH_SLOPE,
)
from oarlock.layers import arithmetic, elementwise, ids, join, rectifiers, shaping
from oarlock.layers.activation import Activation
from oarlock.layers.dropout import Dropout
from oarlock.layers.error_clipping import ErrorClipping
from oarlock.layers.fc import FullyConnected
from oarlock.layers.glu import Glu
from oarlock.layers.parameter import JustParameter, Repeat
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.layer_norm import LayerNorm, RmsNorm
from oarlock.layers.stop_gradient import StopGradient


def _gelu_tanh(g: Writer, x: str) -> str:
    inner = g("Mul", x, g("Add", g("Mul", g("Mul", x, x), GELU_CUBIC), GELU_LINEAR))
    return g("Mul", g("Mul", x, g("Add", g("Tanh", inner), 1.0)), 0.5)


_OPERATORS = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "elu": "Elu",
    "abs": "Abs",
    "exponential": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "reciprocal": "Reciprocal",
}
_FORMULAS: dict[str, Callable[[Writer, str], str]] = {
    "stanh": lambda g, x: g("Mul", g("Tanh", g("Mul", x, STANH_SLOPE)), STANH_HEIGHT),
    "brelu": lambda g, x: g("Clip", x, 0.0, float(BRELU_TOP)),
    "relu6": lambda g, x: g("Clip", x, 0.0, float(RELU6_TOP)),
    "softrelu": lambda g, x: g(
        "Softplus", g("Clip", x, -float(SOFTRELU_LIMIT), float(SOFTRELU_LIMIT))
    ),
    "square": lambda g, x: g("Mul", x, x),
    "silu": lambda g, x: g("Mul", x, g("Sigmoid", x)),
    "gelu_tanh": _gelu_tanh,
    "gelu": lambda g, x: g(
        "Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, math.sqrt(2))), 1.0)), 0.5
    ),
}


def total(g: Writer, terms: list[str]) -> str:
    return functools.reduce(lambda a, b: g("Add", a, b), terms)


@exports(Activation)
def _activation(layer: Activation, use: Use) -> str:
    g = use.g
    x = use.x[0]
    spec = layer.output
    if layer.name == "softmax":
        if layer.width == spec.shape[0]:
            return g("Softmax", x, axis=1)
        return g.rows(g("Softmax", g.rows(x, [layer.width]), axis=1), spec.shape)
    if layer.name == "leaky_relu":
        return g("LeakyRelu", x, alpha=float(layer.slope))
    return _value_by_value(g, layer.name, x)


def _value_by_value(g: Writer, activation: str, x: str) -> str:
    if activation in _OPERATORS:
        return g(_OPERATORS[activation], x)
    if activation in _FORMULAS:
        return _FORMULAS[activation](g, x)
    raise UnableError(f"its activation {activation} has no counterpart in ONNX")


@exports(Glu)
def _glu(layer: Glu, use: Use) -> str:
    g = use.g
    a, b = use.x if len(use.x) == 2 else g.several(2, "Split", use.x[0], axis=1 + layer.axis)
    return g("Mul", _value_by_value(g, layer.activation, a), b)


@exports(FullyConnected)
def _fc(layer: FullyConnected, use: Use) -> str:
    y = use.w[len(use.x) :]  # the bias, if any
    for x, w in zip(use.x, use.w, strict=False):
        y = [use.g("Gemm", x, w, *y, transB=int(layer.transposed))]  # type: ignore[list-item]
    return str(y[0])


@exports(shaping.Flatten, shaping.Reshape, rectifiers.JustActivation, ErrorClipping, StopGradient)
def _identity(layer: shaping.Identity, use: Use) -> str:
    return use.x[0]


@exports(Dropout)
def _dropout(layer: Dropout, use: Use) -> str:
    return use.x[0] if layer.test_scale == 1 else use.g("Mul", use.x[0], float(layer.test_scale))


@exports(shaping.Slice)
def _slice(layer: shaping.Slice, use: Use) -> str:
    starts = [each.start for each in layer.box]
    stops = [each.stop for each in layer.box]
    return use.g("Slice", use.x[0], starts, stops, list(range(1, len(starts) + 1)))


@exports(join.AddTo)
def _addto(layer: join.AddTo, use: Use) -> str:
    y = total(use.g, use.x)
    return use.g("Add", y, use.w[0].reshape(layer.output.shape)) if use.w else y


@exports(join.Concat)
def _concat(layer: join.Concat, use: Use) -> str:
    return use.g("Concat", *use.x, axis=1)


@exports(elementwise.Add, elementwise.Subtract, elementwise.Multiply)
def _elementwise(layer: elementwise.Elementwise, use: Use) -> str:
    whole = layer.output
    operands = []
    for x, (pixels, channels) in zip(use.x, layer.shapes, strict=True):
        sides = [n if pixels > 1 else 1 for n in whole.stored_shape[:-1]]
        operands.append(use.g.rows(x, [channels, *sides] if whole.is_image else [*sides, channels]))
    return use.g({"+": "Add", "-": "Sub", "*": "Mul"}[layer.sign], *operands)


@exports(arithmetic.Largest)
def _largest(layer: arithmetic.Largest, use: Use) -> str:
    return use.g("Max", *use.x)


@exports(arithmetic.SlopeIntercept)
def _line(layer: arithmetic.SlopeIntercept, use: Use) -> str:
    return use.g("Add", use.g("Mul", use.x[0], float(layer.slope)), float(layer.intercept))


@exports(arithmetic.Scaling, arithmetic.Power, arithmetic.Interpolation)
def _weighted(layer: arithmetic.Scaling, use: Use) -> str:
    g = use.g
    (w, a, *others) = use.x
    w = g.rows(w, [1] * len(layer.output.shape))
    if others:
        return g("Add", g("Mul", w, a), g("Mul", g("Sub", 1.0, w), others[0]))
    return g("Pow" if isinstance(layer, arithmetic.Power) else "Mul", a, w)


@exports(arithmetic.Cosine)
def _cosine(layer: arithmetic.Cosine, use: Use) -> str:
    a, b = (use.g("Flatten", x) for x in use.x)
    return cosines(use.g, a, b, layer.scale)


def cosines(g: Writer, a: str, b: str, scale: float) -> str:
    """The scaled cosine between the rows of two matrices."""
    lengths = g("Mul", *(g("ReduceL2", x, axes=[1]) for x in (a, b)))
    cosine = g("Div", g("ReduceSum", g("Mul", a, b), [1]), lengths)
    return g("Where", g("Equal", lengths, 0.0), 0.0, g("Mul", cosine, float(scale)))


@exports(arithmetic.L2Normalize)
def _l2_normalize(layer: arithmetic.L2Normalize, use: Use) -> str:
    g = use.g
    axes = [1] if layer.is_by_pixel else list(range(1, len(layer.output.shape) + 1))
    squares = g("ReduceSumSquare", use.x[0], axes=axes)
    length = g("Sqrt", g("Add", squares, layer.epsilon))
    return g("Div", use.x[0], g("Where", g("Equal", length, 0.0), 1.0, length))


@exports(arithmetic.SumToOne)
def _sum_to_one(layer: arithmetic.SumToOne, use: Use) -> str:
    axes = list(range(1, len(layer.output.shape) + 1))
    return use.g("Div", use.x[0], use.g("ReduceSum", use.x[0], axes))


@exports(rectifiers.Prelu)
def _prelu(layer: rectifiers.Prelu, use: Use) -> str:
    slopes = np.repeat(use.w[0], layer.run).reshape(layer.output.shape)
    is_by_channel = layer.output.is_image and (slopes == slopes[:, :1, :1]).all()
    return use.g("PRelu", use.x[0], slopes[:, :1, :1].copy() if is_by_channel else slopes)


@exports(rectifiers.Maxout)
def _maxout(layer: rectifiers.Maxout, use: Use) -> str:
    spec = layer.output
    grouped = use.g.rows(
        use.x[0], [layer.groups, spec.size // spec.shape[0] if spec.is_image else 1]
    )
    return use.g.rows(use.g("ReduceMax", grouped, axes=[1]), spec.shape)


@exports(LayerNorm)
def _layer_norm(layer: LayerNorm, use: Use) -> str:
    return use.g("LayerNormalization", use.x[0], *use.w, axis=-1, epsilon=layer.epsilon)


@exports(RmsNorm)
def _rms_norm(layer: RmsNorm, use: Use) -> str:
    g = use.g
    x = use.x[0]
    mean_square = g("ReduceMean", g("Mul", x, x), axes=[-1])
    y = g("Mul", g("Div", x, g("Sqrt", g("Add", mean_square, layer.epsilon))), use.w[0])
    return g("Add", y, use.w[1]) if use.w[1:] else y


@exports(ids.Embedding)
def _embedding(layer: ids.Embedding, use: Use) -> str:
    return use.g("Gather", use.w[0], use.x[0])


@exports(ids.MaxId)
def _max_id(layer: ids.MaxId, use: Use) -> str:
    return use.g("ArgMax", use.x[0], axis=1, keepdims=0)


@exports(JustParameter)
def _parameter(layer: JustParameter, use: Use) -> str:
    return use.g.constant(use.w[0][None])


@exports(Repeat)
def _repeat(layer: Repeat, use: Use) -> Tensor:
    g = use.g
    is_one_each = layer.kind == Kind.ONE_EACH
    count = g("Shape", use.steps(1).lengths if is_one_each else use.x[1], end=1)
    shape = g("Concat", count, list(layer.output.shape), axis=0)
    return Tensor(g("Expand", use.x[0], shape), None if is_one_each else use.tensors[1].steps)
