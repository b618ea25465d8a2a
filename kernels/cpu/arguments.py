"""What the launching side and the compiled kernels both know: bundles of sizes, and codes."""

from __future__ import annotations

from typing import Any, NamedTuple


class Frame(NamedTuple):
    """How one group's channels of a band of an image sit in a zero-padded copy, in floats.

    The image is copied in runs: whole rows when there is one group, single pixels otherwise.
    """

    image_size: int
    image_rows: int
    group_channels: int
    runs: int  # in one row
    run: int
    run_step: int  # from one run of the image to the next
    size: int  # of the padded copy
    rows: int
    row_size: int
    top: int  # rows of padding above the image
    left: int  # where a row's first cell goes
    stride: int  # rows from one line of windows to the next


class ConvSplit(NamedTuple):
    """How a convolution is shared out. A piece is a band of one sample's lines of windows."""

    pieces: int
    shares: int
    chunk: int  # pieces that go through one product together, if they are whole samples
    groups: int
    pixels: int  # windows in one sample
    filters: int  # in one group
    taps: int  # weights in one filter
    bands: int  # in one sample
    lines: int
    across: int  # windows in a line


class Tiling(NamedTuple):
    """How Winograd's method cuts a convolution into tiles, which are counted across samples."""

    height: int
    width: int
    channels: int
    image_size: int  # floats
    out_height: int
    out_width: int
    filters: int
    out_size: int
    top: int  # padding
    left: int
    span: int  # outputs along each side of a tile
    down: int  # tiles in an image
    across: int
    tiles: int
    shares: int
    chunk: int  # tiles that go through one product together
    x_step: int  # floats from one point's matrix of a chunk to the next's, on the side of x
    y_step: int


class ImageShapes(NamedTuple):
    """The shapes on both sides of a pooling kernel."""

    samples: int
    channels: int
    height: int
    width: int
    out_height: int
    out_width: int


class CellCodes(NamedTuple):
    """A recurrent cell as a kernel takes it: its activations are BASIC_CODES."""

    size: int
    direction: int  # from one step's row to the next's: 1 or -1
    candidate: int
    gate: int
    state: int


class ProductTeam(NamedTuple):
    """The threads that share the product of one time step. All but `parts` are addresses."""

    board: int
    gemm: int
    panels: int
    parts: int  # tasks that split its columns; 1 unless the recurrence itself is one task


class AttentionShape(NamedTuple):
    """The heads of an attention, where their columns are, and how their weights are dropped."""

    sequences: int
    heads: int
    key_heads: int
    size: int  # of a head
    causal: int
    q_step: int  # floats from one row to the next
    kv_step: int
    key_start: int
    parts: int  # in which a long sequence is split
    salt: int
    threshold: int  # 0 drops nothing


class Schedule(NamedTuple):
    """The tables of a recurrence. Each task has a stretch of sequences, its longest first."""

    bounds: Any  # where each task's stretch starts
    firsts: Any  # the row of each sequence's first step
    lengths: Any
    state_rows: Any  # where each sequence's state is
    work_rows: Any  # 4 * size apart, in scratch
    units: Any  # 0, 1, 2, ...
    vectors: Any  # 0, LANES, 2 * LANES, ...


NO_FLOOR = float("-inf")  # the `floor` of a product that no ReLU follows
# The activations that have a compiled formula, by their codes. The reference computes any other.
# The recurrences inline the basic ones.
LINEAR, RELU, SIGMOID, TANH = range(4)
BASIC_CODES = {"linear": LINEAR, "relu": RELU, "sigmoid": SIGMOID, "tanh": TANH}
LEAKY_RELU, RELU6, ELU, GELU, GELU_TANH, SILU, GLU_SIGMOID, GLU_RELU = range(8)
GATED_CODES = {"gelu": GELU, "gelu_tanh": GELU_TANH, "silu": SILU}  # x times a gate
RECTIFIER_CODES = {"leaky_relu": LEAKY_RELU, "relu6": RELU6, "elu": ELU, **GATED_CODES}
GLU_CODES = {"sigmoid": GLU_SIGMOID, "relu": GLU_RELU, **GATED_CODES}
NO_RECTIFIER, PLAIN_RELU = -2, -1  # what batch norm takes besides RECTIFIER_CODES
PLUS, MINUS, TIMES = range(3)
SIGNS = {"+": PLUS, "-": MINUS, "*": TIMES}
# Winograd's method evaluates polynomials at 0, at plus and minus these two, and at infinity. They
# lose fewer digits than the usual 1 and 2, and float32 holds their powers exactly.
NEAR, FAR, POINTS = 0.625, 1.5, 6
TILING_BLOCK = 64  # filters, or channels, whose sums at every point stay in the L2 cache
BOARD_LINE = 16  # int64 words in a line of the scheduler's board
RESPONSE_ROWS = 8  # pixels that local response normalization takes through scratch together
