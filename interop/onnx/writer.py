"""The nodes of an ONNX graph, as they are put together.

Values are in the public order. Sequences are padded, and held as rows, [N * T, ...], so that only
the layers that work along them need to know.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from oarlock.kernels.types import Array
from oarlock.layers.base import Layer
from oarlock.proto.layer_names import Names

FLOAT = TensorProto.FLOAT
DOUBLE = TensorProto.DOUBLE
INT64 = TensorProto.INT64
INT32 = TensorProto.INT32
BOOL = TensorProto.BOOL
LOWEST = float(np.finfo(np.float32).min)


class UnableError(Exception):
    """What about a layer keeps it from being exported."""


class Steps(NamedTuple):
    """The names of what describes some padded sequences."""

    size: str  # the two numbers N and T
    lengths: str  # [N, 1]
    times: str  # [1, T]: 0, 1, 2 and so on
    starts: str  # [N, 1]: the row of each one's first step
    is_real: str  # [N, T]


class Tensor(NamedTuple):
    """A value of the ONNX graph."""

    name: str
    steps: Steps | None = None
    projection: Array | None = None  # a matrix that it is yet to be multiplied by


class Writer:
    """Collects the nodes and constants of an ONNX graph. Exporters call it `g`.

    `g("Add", x, 1.0)` adds a node, and returns the name of its output.
    """

    def __init__(self, reserved: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.owner = ""
        self._names = Names(reserved)
        self._shared: dict[int, tuple[Array, str]] = {}

    def constant(self, value: Any) -> str:
        """The name of a constant. Python's floats become float32, and its integers int64."""
        if isinstance(value, str):
            return value
        if id(value) in self._shared:
            return self._shared[id(value)][1]
        array = np.asarray(value)
        name = self.fresh("constant")
        if not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        elif isinstance(value, np.ndarray):
            self._shared[id(value)] = value, name
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def fresh(self, kind: str) -> str:
        return self._names.fresh(f"{self.owner}/{kind}")

    def several(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs, and returns their names."""
        outputs = [self.fresh(kind) for _ in range(count)]
        names = list(map(self.constant, inputs))
        self.nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def __call__(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    @contextlib.contextmanager
    def body(self) -> Iterator[list[Any]]:
        """Collects the nodes of a graph within a node."""
        outer = self.nodes
        self.nodes = []
        try:
            yield self.nodes
        finally:
            self.nodes = outer

    def rows(self, x: str, shape: Sequence[int]) -> str:
        return self("Reshape", x, [-1, *shape])

    def padded(self, x: str, steps: Steps, shape: Sequence[int]) -> str:
        """The rows of sequences as [N, T, *shape]."""
        return self(
            "Reshape", x, self("Concat", steps.size, list(shape), axis=0) if shape else steps.size
        )

    def masked(self, x: str, steps: Steps, axes: int, filling: Any) -> str:
        """`x`, which has `axes` after T, with `filling` in its padding, which may hold even NaN."""
        is_real = (
            self("Unsqueeze", steps.is_real, list(range(2, 2 + axes))) if axes else steps.is_real
        )
        return self("Where", is_real, x, filling)

    def steps(self, size: str, lengths: str) -> Steps:
        count, length = (self("Gather", size, position) for position in (0, 1))
        lengths = self.rows(lengths, [1])
        times = self("Unsqueeze", self("Range", 0, length, 1), [0])
        starts = self.rows(self("Mul", self("Range", 0, count, 1), length), [1])
        return Steps(size, lengths, times, starts, self("Less", times, lengths))


class Use(NamedTuple):
    """One operation: its inputs, each in the shape that it reads, and its parameters."""

    g: Writer
    x: list[str]
    tensors: list[Tensor]
    w: list[Array]

    def steps(self, position: int = 0) -> Steps:
        if (steps := self.tensors[position].steps) is None:
            raise UnableError("its input is not known to be a sequence")
        return steps


Exporter = Callable[[Any, Use], "str | Tensor"]
EXPORTERS: dict[type[Layer], Exporter] = {}
Function = TypeVar("Function", bound=Exporter)


def exports(*kinds: type[Layer]) -> Callable[[Function], Function]:
    """Registers a function as the exporter of these layers.

    A plain name that it returns is of the same rows as its first input that has steps.
    """

    def register(function: Function) -> Function:
        EXPORTERS.update(dict.fromkeys(kinds, function))
        return function

    return register


def biased(use: Use, y: str) -> str:
    """`y` plus the layer's bias, if it has one."""
    return use.g("Add", y, use.w[0]) if use.w else y
