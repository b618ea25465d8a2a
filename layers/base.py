"""The Layer contract."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from oarlock.kernels.interface import Array, Kernels
from oarlock.proto import LayerConfig
from oarlock.spec import Spec

_RECTIFIERS = ("relu", "brelu", "softrelu")


class LayerError(Exception):
    """A mistake in one layer. The graph adds the file, the line of `field`, and the layer."""

    def __init__(self, message: str, *field: str | int) -> None:
        super().__init__(message)
        self.field = field


class Input(NamedTuple):
    name: str
    spec: Spec


class ParameterSpec(NamedTuple):
    name: str
    shape: tuple[int, ...]
    fan_in: float  # the weights that one output value sums over
    initial_std: float


@dataclass
class Call:
    """The arrays of one layer for one batch size: [rows, *stored_shape] and parameters."""

    kernels: Kernels
    train: bool
    inputs: Sequence[Array]
    parameters: Sequence[Array]
    output: Array
    allocate: Callable[[tuple[int, ...], Any], Array]
    scratches: dict[str, Array] = field(default_factory=dict)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: Any = None) -> Array:
        """A working array. What `forward` leaves in it, `backward` finds under the same name."""
        if name not in self.scratches:
            self.scratches[name] = self.allocate(shape, dtype)
        return self.scratches[name]


class Gradients(NamedTuple):
    """The gradient of the output, and the arrays to overwrite; None where none is wanted."""

    output: Array
    inputs: Sequence[Array | None]
    parameters: Sequence[Array | None]


class Layer(ABC):
    """One step of a network.

    The constructor checks the config, and sets `reads`, `output` and `parameters`. It allocates
    nothing. `forward` and `backward` only call kernels: the network records those calls once for
    each batch size and replays them, so neither may look at the values in an array. Neither
    changes its inputs. The network adds up gradients, and applies the activation, perhaps in place:
    so `backward` cannot count on `call.output`.

    The docstring of a registered layer is its help.
    """

    type_names: ClassVar[tuple[str, ...]] = ()  # its own name, then older ones
    fields: ClassVar[tuple[str, ...]] = ()  # what it reads of its config; "a.b" is b within a
    input_counts: ClassVar[tuple[int, float]] = (1, 1)  # fewest and most
    example: ClassVar[str] = ""

    reads: Sequence[Spec]  # how it wants each input; the network rearranges them to suit
    output: Spec
    parameters: Sequence[ParameterSpec] = ()
    flops = 0  # of one row's forward pass

    @abstractmethod
    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None: ...

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        """What the input after `earlier` must be, for a data layer that does not say."""
        return None

    @abstractmethod
    def forward(self, call: Call) -> None: ...

    @abstractmethod
    def backward(self, call: Call, gradients: Gradients) -> None: ...


def require_numbers(inputs: Sequence[Input], *positions: int) -> None:
    for position in positions or range(len(inputs)):
        name, spec = inputs[position]
        if spec.ids:
            raise LayerError(
                f"it reads numbers, but its input {name!r} holds ids. Name the right layer in "
                f"`inputs`, or remove `ids: true` from {name!r}.",
                "inputs",
                position,
            )


def weights_and_bias(
    config: LayerConfig,
    shapes: Sequence[tuple[int, ...]],
    fan_in: float,
    bias_shape: tuple[int, ...],
) -> list[ParameterSpec]:
    """One weight for each input, then the bias if there is one.

    The weights start so that the signal keeps its variance: He's rule before a rectifier, and
    LeCun's otherwise. The bias starts at 0.
    """
    std = math.sqrt((2 if config.active_type in _RECTIFIERS else 1) / fan_in)
    parameters = [
        ParameterSpec(source.input_parameter_name or f"_{config.name}.w{i}", shape, fan_in, std)
        for i, (source, shape) in enumerate(zip(config.inputs, shapes, strict=True))
    ]
    if config.bias or not config.HasField("bias"):
        name = config.bias_parameter_name or f"_{config.name}.wbias"
        parameters.append(ParameterSpec(name, bias_shape, fan_in, 0))
    elif config.bias_parameter_name:
        raise LayerError("it has `bias: false` and a bias_parameter_name. Remove one.", "bias")
    return parameters


def sum_over_inputs(call: Call, compute: Callable[[int, Array], None]) -> None:
    """Sets the output to the sum of what `compute(position, target)` makes of each input."""
    compute(0, call.output)
    for position in range(1, len(call.inputs)):
        term = call.scratch("term", call.output.shape)
        compute(position, term)
        call.kernels.matrix.add(term, call.output)
