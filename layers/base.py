"""The Layer contract."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

from oarlock.kernels.reference import Kernels
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.kernels.spare_rows import NeedsExactRows, Tables, offsets_of
from oarlock.kernels.types import Array
from oarlock.kernels.weights import WeightUse
from oarlock.layers.rows import Kind, lengths_of, require_aligned, require_one_each
from oarlock.proto import LayerConfig
from oarlock.system.ranks import ALONE, Ranks
from oarlock.values.spec import Rows, Spec


class LayerError(Exception):
    """A mistake in one layer. The graph adds the file, the line of `field`, and the layer."""

    def __init__(self, message: str, *field: str | int) -> None:
        super().__init__(message)
        self.field = field


class Input(NamedTuple):
    """One input of a layer: the name that the config gives, and what it holds."""

    name: str
    spec: Spec


class ParameterSpec(NamedTuple):
    """A parameter that a layer asks for: its name, its shape and how it starts."""

    name: str
    shape: tuple[int, ...]
    fan_in: float  # the weights that one output value sums over
    initial_std: float
    initial_mean: float = 0
    by_rows: bool = False  # a batch gives only some of its rows a gradient
    is_statistic: bool = False  # it has no gradient; the layer moves it in a training pass
    use: WeightUse = WeightUse.ANY  # with another, a call may get a `Packed` for its array


class Division(NamedTuple):
    """How the ranks divide the rows of the batch. It is known only within a step."""

    fractions: Array  # one for each rank; NaN if none has a row
    whole_rows: Callable[[], int]
    sample_key: Array  # as `Call.random_key`, with the number of the first sequence


@dataclass
class Call:
    """The arrays of one layer for one shape of batch: [rows, *stored_shape] and parameters.

    If the layer `takes_spare_rows`, the arrays of sequences may have more rows than the lengths
    add up to, and the lengths change between replays.
    """

    kernels: Kernels
    train: bool
    inputs: Sequence[Array]
    parameters: Sequence[Array]
    output: Array
    allocate: Callable[[tuple[int, ...], Any], Array]
    rows: Sequence[Rows]  # of each input
    extras: Mapping[str, Array]
    random_key: Array  # two int32 that change with each step, and the number of its first row
    # Arrays that outlast the batch, by name and shape, and for rows of steps by their lengths.
    carried: Callable[..., Array] | None = None
    scratches: dict[str, Array] = field(default_factory=dict)
    kept: dict[str, Any] = field(default_factory=dict)  # from forward for backward; no buffers
    ranks: Ranks = ALONE  # those that have the other shares of the batch
    division: Division | None = None  # where there are several

    @property
    def lengths(self) -> Array:
        """The first input's."""
        return lengths_of(self.rows[0])

    def offsets(self, position: int = 0) -> Array:
        """Where each sequence of an input starts, and the last one ends: int32 [sequences + 1].

        Only kernels may read it, when they run.
        """
        (offsets,) = self.tables(offsets_of, position)
        return self.kernels.upload(offsets, "int32")

    def tables(
        self, make: Callable[..., Tables], position: int, *settings: Hashable, most: int = 0
    ) -> Tables:
        """`make(lengths, *settings)` for an input, in NumPy arrays that follow its lengths.

        If their length follows them too, it is the same for all and at most `most`.
        """
        lengths = lengths_of(self.rows[position])
        return self.kernels.recorder.spare_rows.tables(make, lengths, *settings, most=most)

    def scratch(
        self, name: str, shape: tuple[int, ...], dtype: Any = None, *, rows_of: Array | None = None
    ) -> Array:
        """A working array. What `forward` leaves in it, `backward` finds under the same name.

        If its first axis goes over the rows of another array, `rows_of` is that one.
        """
        if name not in self.scratches:
            spare_rows = self.kernels.recorder.spare_rows
            if rows_of is None and spare_rows.could_be_rows(shape[0]):
                raise NeedsExactRows(f"scratch {name!r} does not say whose rows it has")
            self.scratches[name] = self.allocate(shape, dtype)
            spare_rows.declare(self.scratches[name], spare_rows.rows_of(rows_of))
        return self.scratches[name]


AddProduct: TypeAlias = Callable[[Array, Array, Array], None]  # for a, b and c: c += a.T @ b


class Gradients(NamedTuple):
    """The gradient of the output, and the arrays to overwrite; None where none is wanted."""

    output: Array
    inputs: Sequence[Array | None]
    parameters: Sequence[Array | None]
    extras: Mapping[str, Array]  # of those extra outputs that something reads
    used_rows: Array | None = None  # marks the rows of a `by_rows` gradient that are not zero
    accumulating: Collection[int] = ()  # the inputs whose arrays are to be added to instead
    add_product: AddProduct | None = None  # if set, the way to a matrix's gradient


class Part(NamedTuple):
    """One step of a layer that is made of others."""

    name: str
    layer: Layer
    inputs: tuple[int | str, ...]  # positions of the whole's inputs, or names of earlier parts


class Layer(ABC):
    """One step of a network.

    The constructor checks the config, and sets `reads`, `output` and `parameters`. It allocates
    nothing. `forward` and `backward` only call kernels: the network records those calls once for
    each shape of batch and replays them, so only what they hand to `kernels.compute` may look at
    the values in an array. Neither changes its inputs. The network adds up gradients, and applies
    the activation, perhaps in place: so `backward` cannot count on `call.output`.

    The arrays may be on a device. What `compute` runs then neither reads them back, as `float` or a
    boolean index would, nor mixes NumPy's with them, unless the layer says that it `runs_on_host`.

    The docstring of a registered layer is its help.
    """

    type_names: ClassVar[tuple[str, ...]] = ()  # its own name, then older ones
    fields: ClassVar[tuple[str, ...]] = ()  # what it reads of its config; "a.b" is b within a
    input_counts: ClassVar[tuple[int, float]] = (1, 1)  # fewest and most
    example: ClassVar[str] = ""
    options: ClassVar[Mapping[str, Any]] = MappingProxyType({})  # of a custom layer

    input_kinds: ClassVar[tuple[Kind, ...]] = (Kind.ROWS,)  # the last goes for any further inputs
    output_kind = Kind.ROWS
    reads_nested = False  # it works on sub-sequences
    applies_activation: ClassVar[bool] = False  # active_type is used within, not after
    differentiable = True
    constant_inputs: tuple[int, ...] = ()  # positions that get no gradient
    # With either of these, `backward` may be given one array for gradients that are equal.
    passes_gradient = False  # the gradient of each input is that of the output
    has_one_gradient = False  # all the inputs have the same gradient
    can_overwrite_gradient: ClassVar[bool] = False  # the first input's may be the output's array
    can_accumulate: ClassVar[bool] = False  # `backward` heeds `gradients.accumulating`
    can_add_to_weights: ClassVar[bool] = False  # `backward` heeds `gradients.add_product`
    runs_on_host = False  # on a GPU too, with its arrays copied there and back
    # Only kernels read its lengths and its count of rows, so its plan can serve other lengths.
    takes_spare_rows = False
    keeps_signs: ClassVar[bool] = False  # it only picks or averages, so negative values get through
    is_random: ClassVar[bool] = False  # in testing too
    needs_whole_batch: ClassVar[bool] = False  # it moves values from one sample to another
    has_gaps: ClassVar[bool] = False  # its ids are -1 in rows that a fetch leaves out

    reads: Sequence[Spec]  # how it wants each input; the network rearranges them to suit
    output: Spec
    extras: Mapping[str, Spec] = MappingProxyType({})  # further outputs, read as `layer:extra`
    parameters: Sequence[ParameterSpec] = ()
    has_channel_bias = False  # its last parameter is added to each channel of the output
    declared_size = 0  # what `size` means, where that is not the output's size
    max_length = 0  # if above 0, `arrange` refuses a longer sequence, in every batch
    flops = 0  # of one row's forward pass

    @abstractmethod
    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None: ...

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        """What the input after `earlier` must be, for a data layer that does not say."""
        return None

    @classmethod
    def expects_in(cls, config: LayerConfig, earlier: Sequence[Input]) -> Spec | None:
        """The same, for a layer whose config has a say in it."""
        return cls.expects(earlier)

    def kind_of(self, position: int) -> Kind:
        return self.input_kinds[min(position, len(self.input_kinds) - 1)]

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        """Checks that the inputs' rows go together, and gives the output's count and lengths."""
        kinds = [self.kind_of(position) for position in range(len(inputs))]
        steps = [rows for rows, kind in zip(inputs, kinds, strict=True) if kind != Kind.ONE_EACH]
        leader = next((rows for rows in steps if rows.lengths is not None), steps[0])
        for rows, kind in zip(inputs, kinds, strict=True):
            if kind == Kind.STEPS:
                lengths_of(rows)
            if kind == Kind.ONE_EACH:
                require_one_each(rows, leader)
            else:
                require_aligned(leader, rows)
        if self.output_kind == Kind.ONE_EACH:
            return len(lengths_of(leader)), None
        return leader.total, leader.lengths

    def needs_two_rows(self, train: bool) -> bool:
        """Whether it cannot work on a batch of one row."""
        return False

    def frozen(self) -> Layer:
        """The same layer, for statistics that must not change."""
        return self

    def carry_obstacle(self) -> str | None:
        """Why its state cannot go on to the next batch, in words that follow "it"; or None."""
        return None

    def plausible_lengths(self, position: int, first: Array) -> Array:
        """Lengths for made-up data at one input, from those of the first."""
        return first

    @abstractmethod
    def forward(self, call: Call) -> None: ...

    @abstractmethod
    def backward(self, call: Call, gradients: Gradients) -> None: ...

    def idle_forward(self, call: Call) -> None:  # noqa: B027
        """Runs in place of `forward` where there are no rows. Other ranks may be waiting."""

    def idle_backward(self, call: Call, gradients: Gradients) -> None:  # noqa: B027
        """Runs in place of `backward`. The gradients are already zero."""


class Composite(Layer):
    """A layer that the network runs as its `parts`. The last gives the output."""

    parts: Sequence[Part]
    extra_sources: Mapping[str, str] = MappingProxyType({})  # which part gives each extra output

    def consist_of(self, *parts: Part) -> None:
        self.parts = parts
        self.output = parts[-1].layer.output
        self.parameters = [spec for part in parts for spec in part.layer.parameters]
        self.flops = sum(part.layer.flops for part in parts)
        self.runs_on_host = any(part.layer.runs_on_host for part in parts)

    def forward(self, call: Call) -> None:
        raise NotImplementedError("its parts run in its place")

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("its parts run in its place")


class MaybeBiased(Layer):
    """The base of layers that have no weights, but may add a bias."""

    fields: ClassVar[tuple[str, ...]] = ("active_type", "bias", "bias_parameter_name", "size")

    def _set_output(self, config: LayerConfig, spec: Spec) -> None:
        self.output = spec
        if name := bias_name(config, by_default=False):
            self.parameters = [ParameterSpec(name, (spec.size,), 1, 0)]

    @abstractmethod
    def _unbiased(self, call: Call) -> None: ...

    @abstractmethod
    def _input_gradients(self, call: Call, gradients: Gradients) -> None: ...

    def forward(self, call: Call) -> None:
        self._unbiased(call)
        for bias in call.parameters:
            call.kernels.matrix.add(bias, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        for db in gradients.parameters:
            if db is not None:
                call.kernels.matrix.sum_rows(gradients.output, db)
        self._input_gradients(call, gradients)


def require_numbers(inputs: Sequence[Input], *positions: int) -> None:
    """Refuses ids at these positions of the inputs, or at any if none is given."""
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
    use: WeightUse = WeightUse.ANY,
) -> list[ParameterSpec]:
    """One weight for each input, then the bias if there is one.

    The weights start so that the signal keeps its variance: He's rule before a rectifier, and
    LeCun's otherwise. The bias starts at 0.
    """
    activation = ACTIVATIONS.get(config.active_type)
    gain = 2 if activation and activation.is_rectifier else 1
    std = math.sqrt(gain / fan_in)
    weights = [
        ParameterSpec(weight_name(config, position), shape, fan_in, std, use=use)
        for position, shape in enumerate(shapes)
    ]
    name = bias_name(config, by_default=True)
    return [*weights, ParameterSpec(name, bias_shape, fan_in, 0)] if name else weights


def weight_name(config: LayerConfig, position: int = 0) -> str:
    """The name of the weights for one input."""
    return config.inputs[position].input_parameter_name or f"_{config.name}.w{position}"


def bias_name(config: LayerConfig, by_default: bool) -> str | None:
    """The name of the layer's bias, or None if it has none."""
    if config.HasField("bias") and not config.bias:
        if config.bias_parameter_name:
            raise LayerError("it has `bias: false` and a bias_parameter_name. Remove one.", "bias")
        return None
    if config.bias or config.bias_parameter_name or by_default:
        return config.bias_parameter_name or f"_{config.name}.wbias"
    return None


def require_size(config: LayerConfig, what: str) -> int:
    """The layer's size. `what` tells a user who left it out what it counts."""
    if not config.size:
        raise LayerError(f"it needs a size: {what}, 1 or more.", "size")
    return config.size


def start_once(call: Call, name: str, first: Array, state: Array) -> None:
    """Sets a carried state to `first`, unless an earlier batch has left one in it."""
    assert call.carried
    is_started = call.carried(f"{name} is started", (len(call.lengths), 1))

    def start() -> None:
        state[...] = call.kernels.xp.where(is_started[0] != 0, state, first)
        is_started.fill(1)

    call.kernels.compute_on(start)


def as_rows(array: Array) -> Array:
    """A view of the array as a matrix, with a row for each of its first axis."""
    return array.reshape(len(array), math.prod(array.shape[1:]))


def as_matrix(array: Array) -> Array:
    """A view of the array as a matrix, with a column for each of its last axis."""
    return array.reshape(-1, array.shape[-1])


def sum_over_inputs(call: Call, compute: Callable[[int, Array], None]) -> None:
    """Sets the output to the sum of what `compute(position, target)` makes of each input."""
    compute(0, call.output)
    for position in range(1, len(call.inputs)):
        term = call.scratch("term", call.output.shape, rows_of=call.output)
        compute(position, term)
        call.kernels.matrix.add(term, call.output)
