"""Layers that read an image region by region."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.kernels.types import Array, Window
from oarlock.layers.base import (
    Call,
    Composite,
    Gradients,
    Input,
    Layer,
    LayerError,
    Part,
    require_numbers,
)
from oarlock.layers.ids import Decision
from oarlock.layers.images.geometry import IMG_SIZE, OUTPUT, Conf, require_axis
from oarlock.layers.images.pool import Pool, is_maximum
from oarlock.layers.join import side_by_side
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig, PoolConfig
from oarlock.values.spec import Rows, Spec

_BLOCK = ("block_y", "block_x")


@register
class PyramidPool(Composite):
    """Spatial pyramid pooling: pools an image to 1x1, 2x2, 4x4 and so on, and joins the results.

    A level of B x B cells has windows of k = size / B, rounded up, with (k * B - size + 1) / 2
    cells of padding, rounded down. The output is a vector, with each level as [channels, B, B].
    """

    type_names = ("spp",)
    fields = ("spp_conf", "active_type", "inputs.spp_conf", "size")
    example = "{type: spp, spp_conf: {pyramid_height: 2}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].spp_conf
        conf = Conf(message, 0, inputs[0], "spp_conf")
        image = Conf(message.image_conf, 0, inputs[0], "spp_conf", "image_conf").image(IMG_SIZE)
        kind = "max" if is_maximum(conf, message.pool_type) else "avg"
        most = next(n for n in itertools.count(1) if not _fills(image, 2**n, kind))
        if not 1 <= message.pyramid_height <= most:
            raise conf.error(
                "pyramid_height",
                f"pyramid_height is {message.pyramid_height}. For the {Spec(image)} output of "
                f"{inputs[0].name!r} it can be 1 to {most}; a finer level has empty windows.",
            )
        self.reads = [Spec(image)]
        parts = [
            Part(
                f"level {level}", _level(Input(inputs[0].name, self.reads[0]), kind, 2**level), (0,)
            )
            for level in range(message.pyramid_height)
        ]
        joined = side_by_side([part.layer.output for part in parts])
        self.consist_of(*parts, Part("joined", joined, tuple(part.name for part in parts)))


def _window(size: int, cells: int) -> tuple[int, int]:
    """The length and the padding of the windows that cut `size` into so many cells."""
    length = -(-size // cells)
    return length, (length * cells - size + 1) // 2


def _fills(image: Sequence[int], cells: int, kind: str) -> bool:
    """Whether a level makes sense. An empty window has an average, 0, but no maximum."""
    windows = (_window(size, cells) for size in image[1:])
    return cells <= 2 * max(image[1:]) if kind == "avg" else all(pad < k for k, pad in windows)


def _level(source: Input, kind: str, cells: int) -> Pool:
    conf = PoolConfig(pool_type=kind, keep_empty_windows=True)
    conf.size_y, conf.padding_y = _window(source.spec.shape[1], cells)
    conf.size_x, conf.padding = _window(source.spec.shape[2], cells)
    config = LayerConfig()
    config.inputs.add(pool_conf=conf)
    pool = Pool(config, [source])
    pool.output = Spec((source.spec.shape[0], cells, cells))  # odd padding can fit one more
    return pool


@register
class BlockExpand(Layer):
    """Cuts each image into a sequence of patches, row by row.

    A patch is a vector, in the order channel, row, column. The number of patches is rounded up, and
    what lies outside the image is zeros.
    """

    type_names = ("blockexpand",)
    fields = ("block_expand_conf", "active_type", "inputs.block_expand_conf", "size")
    input_kinds = (Kind.ONE_EACH,)
    output_kind = Kind.STEPS
    example = "{type: blockexpand, block_expand_conf: {block_x: 1, block_y: 2}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        conf = Conf(config.inputs[0].block_expand_conf, 0, inputs[0], "block_expand_conf")
        channels, height, width = conf.image(("img_size_y", "img_size_x"))
        size = conf.size(_BLOCK)
        stride = conf.pair(("stride_y", "stride_x"), size)
        padding = conf.padding("padding_x")
        self.window = Window(size, stride, padding)
        self.counts = conf.window_counts(self.window, (height, width), True, _BLOCK)
        conf.check_pair(OUTPUT, self.counts, "the grid of patches")
        conf.check_extent(self.window, channels, (height, width), self.counts)
        self.reads = [Spec((channels, height, width))]
        self.output = Spec((channels * size[0] * size[1],))

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        steps = self.counts[0] * self.counts[1]
        return inputs[0].total * steps, np.full(inputs[0].total, steps, np.int64)

    def _canvas(self, call: Call) -> tuple[Array, Array]:
        """Room for the images and every patch, and the view of it where the images belong."""
        (samples, height, width, channels) = call.inputs[0].shape
        (top, left) = self.window.padding
        rows = max(top + height, self.window.reach(0, self.counts[0]))
        columns = max(left + width, self.window.reach(1, self.counts[1]))
        canvas = call.scratch("canvas", (samples, rows, columns, channels))
        return canvas, canvas[:, top : top + height, left : left + width]

    def _cells(self, canvas: Array, patches: Array) -> Iterator[tuple[Array, Array]]:
        """Two views of each cell of a patch, in all the patches: on the canvas, and cut out."""
        (rows, columns) = self.counts
        (down, across) = self.window.stride
        patches = patches.reshape(len(canvas), rows, columns, -1, *self.window.size)
        for a, b in itertools.product(*map(range, self.window.size)):
            yield canvas[:, a::down, b::across][:, :rows, :columns], patches[..., a, b]

    def forward(self, call: Call) -> None:
        canvas, inside = self._canvas(call)

        def cut() -> None:
            canvas.fill(0)
            inside[...] = call.inputs[0]
            for placed, cut_out in self._cells(canvas, call.output):
                cut_out[...] = placed

        call.kernels.compute(cut)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        canvas, inside = self._canvas(call)

        def put_back() -> None:
            canvas.fill(0)
            for placed, cut_out in self._cells(canvas, gradients.output):
                placed += cut_out
            dx[...] = inside

        call.kernels.compute(put_back)


@register
class SimilarityFocus(Decision):
    """A mask of the best matches in chosen slices of an image.

    For each of `indexes`, the slice at that position of `axis` is a matrix. Its cells are visited
    from the largest down, and one is taken if its row and its column are both free; of tied cells,
    the lowest position goes first. The mask is 1 at the taken cells, all along the axis. It has no
    gradient: multiply something by it.
    """

    type_names = ("similarity_focus",)
    fields = ("axis", "indexes", "size")
    example = "{type: similarity_focus, axis: 1, indexes: [0]}"
    runs_on_host = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        name, spec = inputs[0]
        if not spec.is_image:
            raise LayerError(f"it needs an image, but {name!r} is {spec}.", "inputs", 0)
        axis = require_axis(config, inputs[0])
        self._indexes = list(config.indexes)
        if not self._indexes or not all(0 <= index < spec.shape[axis] for index in self._indexes):
            raise LayerError(
                f"indexes is {self._indexes}, and {name!r} is {spec}. List positions on axis "
                f"{axis + 1}, from 0 to {spec.shape[axis] - 1}.",
                "indexes",
            )
        stored = [3, 1, 2]  # where the channels, the rows and the columns are
        self._order = (0, stored.pop(axis), *stored)
        self.output = Spec(spec.shape)
        self.reads = [self.output]

    def forward(self, call: Call) -> None:
        kernels = call.kernels

        def focus() -> None:
            with kernels.written_on_host(call.output) as output:
                x, y = (a.transpose(self._order) for a in (kernels.fetch(call.inputs[0]), output))
                y.fill(0)
                for index in self._indexes:
                    for samples, rows, columns in _best_cells(kernels.host, x[:, index]):
                        y[samples, :, rows, columns] = 1

        kernels.compute(focus)


def _best_cells(host: Any, matrices: Array) -> Iterator[tuple[Array, Array, Array]]:
    """The cell that each matrix takes next, until it has no free row or no free column."""
    count, height, width = matrices.shape
    samples = host.arange(count)
    cells = height * width
    # By rank, since no value can mark a cell as taken where the values may be infinite.
    ranks = (-matrices.reshape(count, cells)).argsort(1, kind="stable").argsort(1)
    grid = ranks.reshape(matrices.shape)
    for _ in range(min(height, width)):
        rows, columns = divmod(grid.reshape(count, cells).argmin(1), width)
        yield samples, rows, columns
        grid[samples, rows] = grid[samples, :, columns] = cells
