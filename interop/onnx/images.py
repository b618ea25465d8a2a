"""The layers that read images."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.interop.onnx.dense import total
from oarlock.interop.onnx.writer import LOWEST, Tensor, UnableError, Use, exports
from oarlock.kernels.types import Array, Window
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.images.conv import Conv, TransposedConv
from oarlock.layers.images.local_response import LocalResponse
from oarlock.layers.images.patches import BlockExpand
from oarlock.layers.images.pool import Pool
from oarlock.layers.images.resize import Bilinear, Nearest
from oarlock.layers.input_scaling import Normalize
from oarlock.layers.shaping import Pad
from oarlock.values.spec import Spec


def _overhang(window: Window, image: tuple[int, ...], counts: tuple[int, ...]) -> list[int]:
    """How far the last window reaches past the image, along each axis."""
    return [window.reach(a, counts[a]) - window.padding[a] - image[a] for a in (0, 1)]


def _pads(window: Window, image: tuple[int, ...], counts: tuple[int, ...]) -> list[int]:
    """ONNX's pads: both starts, then both ends. They are symmetric if they can be, for speed."""
    ends = zip(_overhang(window, image, counts), window.padding, window.stride, strict=True)
    return [*window.padding, *(p if 0 <= p - end < step else max(end, 0) for end, p, step in ends)]


def _padding(use: Use, pads: list[int], value: float = 0.0) -> str:
    return use.g("Pad", use.x[0], [0, 0, *pads[:2], 0, 0, *pads[2:]], value)


@exports(Conv, TransposedConv)
def _convolution(layer: Conv | TransposedConv, use: Use) -> str:
    g = use.g
    output = layer.output.shape
    terms: list[str] = []
    bias = use.w[len(use.x) :]
    for x, w, window, spec in zip(use.x, use.w, layer.windows, layer.reads, strict=False):
        own = bias if bias and bias[0].ndim == 1 and not terms else []
        shared: dict[str, Any] = {"strides": window.stride, "dilations": window.dilation}
        if isinstance(layer, Conv):
            pads = _pads(window, spec.shape[1:], output[1:])
            groups = spec.shape[0] // w.shape[1]
            terms.append(g("Conv", x, w, *own, pads=pads, group=groups, **shared))
        else:
            ends = _overhang(window, output[1:], spec.shape[1:])
            shared["pads"] = [*window.padding, *(max(end, 0) for end in ends)]
            shared["output_padding"] = [max(-end, 0) for end in ends]
            terms.append(g("ConvTranspose", x, w, *own, group=output[0] // w.shape[1], **shared))
    return total(g, terms + [g.constant(each) for each in bias if each.ndim > 1])


@exports(Pool)
def _pool(layer: Pool, use: Use) -> str:
    g = use.g
    window = layer.window
    image = layer.reads[0].shape[1:]
    counts = layer.output.shape[1:]
    x = use.x[0]
    pads = _pads(window, image, counts)
    if any(pad >= size for pad, size in zip(pads, window.size * 2, strict=True)):  # ONNX forbids it
        x = _padding(use, pads, LOWEST if layer.is_maximum else 0.0)
        pads = [0] * 4
    shared = {"kernel_shape": window.size, "strides": window.stride, "pads": pads}
    if layer.is_maximum:
        return g("MaxPool", x, **shared)
    shares = []
    for a in (0, 1):  # what overhangs the padding does not count
        room = image[a] + 2 * window.padding[a] - window.stride[a] * np.arange(counts[a])
        shares.append(window.size[a] / room.clip(1, window.size[a]))
    y = g("AveragePool", x, count_include_pad=1, **shared)
    gains = np.outer(*shares)
    return y if (gains == 1).all() else g("Mul", y, gains.astype(np.float32))


def _by_channel(values: Any, spec: Spec) -> Array:
    return np.asarray(values, np.float32).reshape((-1, 1, 1) if spec.is_image else -1)


@exports(AffineChannel, BatchNorm)
def _affine(layer: AffineChannel, use: Use) -> str:
    if not layer.is_fixed_in_testing:
        raise UnableError("it uses each batch's own statistics")
    learned = [w for w, spec in zip(use.w, layer.parameters, strict=True) if not spec.is_statistic]
    scale = learned[0].astype(float)
    shift = sum(learned[1:], np.zeros(len(learned[0])))
    if isinstance(layer, BatchNorm):
        scale /= np.sqrt(use.w[-1].astype(float) + layer.epsilon)
        shift -= use.w[-2] * scale
    scaled = use.g("Mul", use.x[0], _by_channel(scale, layer.output))
    return use.g("Add", scaled, _by_channel(shift, layer.output))


@exports(Normalize)
def _normalize(layer: Normalize, use: Use) -> str:
    g = use.g
    x = use.x[0]
    spec = layer.output
    if layer.step < 0:
        x = g(
            "Gather", x, list(range(spec.stored_shape[-1]))[::-1], axis=1 if spec.is_image else -1
        )
    mean = layer.whole_mean(np).astype(np.float32)
    return g("Div", g("Sub", x, mean), _by_channel(layer.std, spec))


@exports(LocalResponse)
def _local_response(layer: LocalResponse, use: Use) -> str:
    g = use.g
    x = use.x[0]
    size, scale, power, offset = layer.response
    if size % 2 and scale and power:
        return g(
            "LRN", x, size=size, alpha=float(scale * size), beta=float(power), bias=float(offset)
        )
    channels = np.arange(layer.output.shape[0])  # onnxruntime takes no even size
    places = channels - channels[:, None] + (size - 1) // 2
    band = scale * ((places >= 0) & (places < size))
    sums = g("Conv", g("Mul", x, x), band.astype(np.float32)[..., None, None])
    return g("Mul", x, g("Pow", g("Add", sums, float(offset)), -float(power)))


@exports(Pad)
def _pad(layer: Pad, use: Use) -> str:
    ends = (size - each.stop for size, each in zip(layer.output.shape, layer.box, strict=True))
    return use.g("Pad", use.x[0], [0, *(each.start for each in layer.box), 0, *ends])


@exports(Nearest, Bilinear)
def _resize(layer: Nearest | Bilinear, use: Use) -> str:
    """Resizes by our own tables, since runtimes differ in how Resize rounds."""
    g = use.g
    sizes = zip(layer.reads[0].shape[1:], layer.output.shape[1:], strict=True)
    down, across = (layer.blend(np, *pair).astype(np.float32) for pair in sizes)
    if isinstance(layer, Nearest):
        return g("Gather", g("Gather", use.x[0], down.argmax(1), axis=2), across.argmax(1), axis=3)
    return g("MatMul", g("MatMul", down, use.x[0]), across.T.copy())


@exports(BlockExpand)
def _patches(layer: BlockExpand, use: Use) -> Tensor:
    g = use.g
    window = layer.window
    channels, *image = layer.reads[0].shape
    pads = _pads(window, tuple(image), layer.counts)
    canvas = [channels, *(image[a] + pads[a] + pads[a + 2] for a in (0, 1))]
    cells = np.arange(math.prod(canvas)).reshape(canvas)
    windows = np.lib.stride_tricks.sliding_window_view(cells, window.size, (1, 2))
    table = windows[:, :: window.stride[0], :: window.stride[1]].transpose(1, 2, 0, 3, 4).ravel()
    patches = g("Gather", g("Flatten", _padding(use, pads)), table, axis=1)
    length = math.prod(layer.counts)
    count = g("Shape", use.x[0], end=1)
    steps = g.steps(g("Concat", count, [length], axis=0), g("Expand", length, count))
    return Tensor(g.rows(patches, layer.output.shape), steps)
