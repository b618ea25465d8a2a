"""Layers as calls on values. Each call is checked at once, so an error points at its line."""

from __future__ import annotations

import contextvars
import itertools
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.api.builder.keywords import layer_config
from oarlock.errors import ConfigError, suggest
from oarlock.graph.node import Node, build_node
from oarlock.graph.wiring import require_input_count, with_inputs
from oarlock.layers.base import Input, LayerError
from oarlock.layers.registry import layer_type
from oarlock.layers.sequences.groups import EachStep
from oarlock.proto import LayerConfig
from oarlock.proto.initializer_specs import Initializer
from oarlock.values.spec import Spec

_serials = itertools.count()
_containers = contextvars.ContextVar[tuple["Sequential", ...]]("containers", default=())


class Module(ABC):
    """A Layer, a block or a Sequential: something that is called on values."""

    @abstractmethod
    def __call__(self, *inputs: Value) -> Value: ...


class Layer(Module):
    """A layer type with its fields, to be called on values. A second call shares its parameters.

    `nn.fc(size=10)` and the like give one when they get no inputs.

    Parameters
    ----------
    type : str
        A layer type, built-in or custom. `oarlock layers` lists them.
    **fields
        Its fields, as in a config. A field of a conf, such as `filter_size`, can stand alone.
        `weight` and `bias` take an initializer, or what `create_parameter` gives.

    Examples
    --------
    >>> from oarlock import nn
    >>> layer = nn.Layer("fc", size=3, name="shared")
    >>> a, b = nn.data("a", size=4), nn.data("b", size=4)
    >>> list(nn.build(layer(a) - layer(b)).parameters)
    ['_shared.w0', '_shared.wbias']
    """

    def __init__(self, type: str, /, **fields: Any) -> None:
        try:
            self._kind = layer_type(type)
        except LayerError as error:
            raise ConfigError(str(error)) from None
        self._initializers: dict[str, Initializer | Value] = {}
        for role in ("weight", "bias"):
            if role not in self._kind.options and isinstance(fields.get(role), Initializer | Value):
                self._initializers[role] = fields.pop(role)
        if "weight" in fields and "weight" not in self._kind.options:
            raise ConfigError(
                f"{type}: weight takes an initializer, such as nn.Constant(1), or what "
                "nn.create_parameter gives. To set an array, use set_value on the built network."
            )
        if "bias" in self._initializers and "bias" in self._kind.fields:
            fields["bias"] = True
        self._config = layer_config(self._kind, type, fields)

    def __call__(self, *inputs: Value) -> Value:
        """Applies the layer to these inputs, checks their shapes, and returns its output."""
        require_values(self._config.type, inputs)
        call = LayerCall(self, self._config, self._initializers, inputs, _containers.get())
        if self._config.type != "data" or inputs:  # a label's size may come from its cost
            call.check()
        return Value(call)

    def __repr__(self) -> str:
        return f"Layer({self._config.type!r})"


@dataclass(eq=False)
class BlockCall:
    """One call of a ready block. Until it is built, its layers' names start with `label`."""

    name: str  # empty if the user gave none
    type: str

    @property
    def label(self) -> str:
        return self.name or self.type


@dataclass(eq=False)
class LayerCall:
    """One call of a layer, which becomes one layer of the built model."""

    layer: Layer
    written: LayerConfig
    initializers: dict[str, Initializer | Value]  # by role: weight or bias
    inputs: Sequence[Value]
    containers: tuple[Sequential, ...]
    serial: int = field(default_factory=lambda: next(_serials))
    read: list[Input] = field(default_factory=list)
    node: Node | None = None
    names_its_parameter: bool = False
    block: BlockCall | None = None  # the one that it is part of
    remembered: Value | None = None  # by a memory

    @property
    def label(self) -> str:
        return self.written.name or self.written.type

    def config(self, name: str, sources: Sequence[str]) -> LayerConfig:
        config = with_inputs(self.written, sources)
        config.name = name
        return config

    def built(self, expected: Spec | None = None) -> Node:
        read = self.read or [Input(each._call.label, each._spec(expected)) for each in self.inputs]
        config = self.config(self.label, [each.name for each in read])
        try:
            require_input_count(config)
            return self.node or build_node(0, config, read, expected)
        except LayerError as error:
            raise ConfigError(f"layer {self.label!r}: {error}") from None

    def check(self) -> None:
        """Builds its node, so that a mistake is raised at the call."""
        if len(self.written.inputs) > len(self.inputs):
            raise ConfigError(
                f"layer {self.label!r}: `inputs` has more entries than it has inputs."
            )
        kind = layer_type(self.written.type)
        if kind is EachStep and all(each._call.node is None for each in self.inputs):
            return  # as its data layer does, it waits for a reader to say whether it holds ids
        config = self.config(self.label, [each._call.label for each in self.inputs])
        for value in self.inputs:
            expected = kind.expects_in(config, self.read)
            self.read.append(Input(value._call.label, value._spec(expected)))
        self.node = self.built()
        for role, initializer in self.initializers.items():
            if (wanted := self.node.parameter(role)) is None:
                raise ConfigError(f"layer {self.label!r}: it has no {role}. Remove that.")
            if isinstance(initializer, Value) and (
                initializer._call.written.type != "parameter" or initializer.shape != wanted.shape
            ):
                raise ConfigError(
                    f"layer {self.label!r}: its {role} is {list(wanted.shape)}, so it takes "
                    f"nn.create_parameter({list(wanted.shape)}), and not {initializer!r}."
                )


@dataclass(frozen=True, repr=False)
class Value:
    """The output of a layer in a network that is being built.

    `+`, `-` and `*` take another value or a number. A feed and a fetch take it in place of a name.

    Examples
    --------
    >>> from oarlock import nn
    >>> x = nn.data("x", shape=[3, 8, 8])
    >>> (2 * x + 1).shape
    (3, 8, 8)
    """

    _call: LayerCall
    _extra: str = ""

    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to us

    def _spec(self, expected: Spec | None = None) -> Spec:
        layer = (self._call.node or self._call.built(expected)).layer
        return layer.extras[self._extra] if self._extra else layer.output

    def _named(self, layer: str) -> str:
        """Its name in a graph, given that of its layer."""
        return f"{layer}:{self._extra}" if self._extra else layer

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row, without the batch."""
        spec = self._spec()
        return spec.grid if spec.ids else spec.shape

    def __getitem__(self, extra: str) -> Value:
        """Another output of its layer, such as the "state" of an lstm."""
        known = self._call.built().layer.extras
        if not isinstance(extra, str) or extra not in known:
            hint = suggest(extra, known) if isinstance(extra, str) else "For a part, use nn.slice."
            raise ConfigError(f"layer {self._call.label!r} has no output {extra!r}. {hint}")
        return Value(self._call, extra)

    def remembers(self, value: Value) -> Value:
        """Makes this memory show, at each step, what `value` was at the step before.

        Parameters
        ----------
        value : Value
            A layer of the same step.

        Returns
        -------
        Value
            The same `value`.

        Examples
        --------
        >>> from oarlock import nn
        >>> before = nn.memory(size=8)
        >>> h = nn.fc(nn.each_step(nn.data("x", size=3)), before, size=8, active_type="tanh")
        >>> nn.recurrent_group(before.remembers(h)).shape
        (8,)
        """
        require_values("remembers", [value])
        if self._call.written.type != "memory":
            raise ConfigError(f"only what nn.memory gives can remember, and this is {self!r}.")
        self._call.remembered = value
        return value

    def __add__(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return Layer("elementwise_add")(self, other)
        return self._scaled(1, _number(other))

    def __sub__(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return Layer("elementwise_sub")(self, other)
        return self._scaled(1, -_number(other))

    def __mul__(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return Layer("elementwise_mul")(self, other)
        return self._scaled(_number(other), 0)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Value:
        return self._scaled(-1, _number(other))

    def __truediv__(self, other: float) -> Value:
        return self._scaled(1 / _number(other), 0)

    def __neg__(self) -> Value:
        return self._scaled(-1, 0)

    def _scaled(self, slope: float, intercept: float) -> Value:
        return Layer("slope_intercept", slope=slope, intercept=intercept)(self)

    def __repr__(self) -> str:
        shape = f", shape={self.shape}" if self._call.node else ""
        return f"Value({self._call.label!r}{shape})"


def require_values(type_name: str, inputs: Sequence[object]) -> None:
    for each in inputs:
        if not isinstance(each, Value):
            raise ConfigError(
                f"{type_name} reads values, such as nn.data gives, and not a "
                f"{type(each).__name__}. Give its fields by name, and arrays to forward()."
            )


def _number(value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise ConfigError(
            f"this takes a number, and not a {type(value).__name__}. An array comes in through "
            "nn.data or nn.create_parameter."
        )
    return float(value)


class Sequential(Module):
    """A chain of layers, each called on the result of the one before.

    Parameters
    ----------
    *steps : Layer, Sequential or callable
        Layers with no inputs yet, other Sequentials, or functions of a value.
    name : str, default "sequential"
        Its name among the network's sublayers.

    Examples
    --------
    >>> from oarlock import nn
    >>> mlp = nn.Sequential(nn.fc(size=8), nn.relu(), nn.fc(size=2))
    >>> mlp(nn.data("x", size=4)).shape
    (2,)
    """

    def __init__(self, *steps: Callable[..., Value], name: str = "sequential") -> None:
        for step in steps:
            if not callable(step):
                raise ConfigError(
                    f"a step of a Sequential is a layer with no inputs yet, such as "
                    f"nn.fc(size=10), and not {step!r}."
                )
        if not steps:
            raise ConfigError("a Sequential needs at least one step.")
        self._steps = steps
        self._name = name

    def __iter__(self) -> Iterator[Callable[..., Value]]:
        return iter(self._steps)

    def __call__(self, *inputs: Value) -> Value:
        """Applies the first step to these inputs, and returns the output of the last."""
        outer = _containers.set((*_containers.get(), self))
        try:
            for step in self._steps:
                inputs = (step(*inputs),)
            return inputs[0]
        finally:
            _containers.reset(outer)


def create_parameter(
    shape: Sequence[int] | int, initializer: Initializer | None = None, *, name: str = "parameter"
) -> Value:
    """Makes a learned array: an input of any layer, or the `weight` or `bias` of some.

    Parameters
    ----------
    shape : int or list of int
        Its shape, with no batch.
    initializer : Initializer, optional
        How it starts. By default, at 0.
    name : str, default "parameter"
        Its name in `network.parameters`.

    Returns
    -------
    Value

    Examples
    --------
    >>> from oarlock import nn
    >>> gain = nn.create_parameter([2], nn.Constant(3), name="gain")
    >>> nn.build(gain * nn.data("x", size=2)).parameters["gain"].value.tolist()
    [3.0, 3.0]
    """
    fields = {} if initializer is None else {"weight": initializer}
    value = Layer("parameter", shape=shape, name=name, **fields)()
    value._call.names_its_parameter = True
    return value
