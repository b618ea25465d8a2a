"""A user's layer: one class with a forward and a backward in plain NumPy."""

from __future__ import annotations

import inspect
import math
import operator
import traceback
import zlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from oarlock.errors import ConfigError, Error, listed, suggest
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, ParameterSpec
from oarlock.layers.registry import register_custom
from oarlock.proto import LayerConfig
from oarlock.proto.initializer_specs import Initializer, Uniform
from oarlock.proto.yaml_format import TRUTHS, named_texts, named_values
from oarlock.values.spec import Spec

Class = TypeVar("Class", bound=type)
_READERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "float": float,
    "str": str,
    "bool": lambda text: TRUTHS[text.lower()],
}


def register_layer(name: str) -> Callable[[Class], Class]:
    """Returns a decorator that makes a class a layer type.

    The class has `forward(*inputs)` and `backward(dy, *inputs)` in plain NumPy, and may have
    `output_shape` and `parameters`. The arguments of its constructor are the layer's options.

    Parameters
    ----------
    name : str
        The type's name in configs and in `nn`. If a built-in type has it, the class takes that
        one's place, with a warning.

    Examples
    --------
    >>> import oarlock
    >>> @oarlock.register_layer("double")
    ... class Double:
    ...     def forward(self, x):
    ...         return 2 * x
    ...
    ...     def backward(self, dy, x):
    ...         return 2 * dy
    >>> y = oarlock.nn.double(oarlock.nn.data("x", size=2), name="y")
    >>> oarlock.nn.build(y).forward({"x": [[1, 2]]})["y"].tolist()
    [[2.0, 4.0]]
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise ConfigError('give register_layer a name, as in @oarlock.register_layer("swish").')

    def register(user_class: Class) -> Class:
        if missing := [each for each in ("forward", "backward") if not hasattr(user_class, each)]:
            raise ConfigError(f"the layer type {name!r} needs a method {listed(missing)}.")
        options = {
            key: each
            for key, each in inspect.signature(user_class).parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        arguments = list(inspect.signature(user_class.forward).parameters.values())[1:]  # type: ignore[attr-defined]
        has_any = any(each.kind == each.VAR_POSITIONAL for each in arguments)
        own = {
            "__doc__": inspect.getdoc(user_class) if user_class.__doc__ else "A custom layer.",
            "type_names": (name,),
            "example": f"{{type: {name}}}",
            "input_counts": (1, math.inf if has_any else max(len(arguments), 1)),
            "options": options,
            "user_class": user_class,
        }
        register_custom(type(user_class.__name__, (Custom,), own))
        return user_class

    return register


def _failure(error: Exception) -> str:
    """What went wrong, at the user's own line and not within a library."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}: {error}"


class Custom(Layer):
    """Runs a user's class as a layer. `register_layer` makes a subclass for each."""

    fields = ("options", "active_type", "size")
    runs_on_host = True
    user_class: ClassVar[type]

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self._name = config.name
        self.option_values = self._read_options(config)
        self.reads = [source.spec.flat for source in inputs]  # so they come in the public order
        self._shapes = [spec.grid if spec.ids else spec.shape for _, spec in inputs]
        self.constant_inputs = tuple(i for i, (_, spec) in enumerate(inputs) if spec.ids)
        try:
            own = self.user_class(**self.option_values)
            shape = (
                own.output_shape(*self._shapes) if hasattr(own, "output_shape") else self._shapes[0]
            )
            self.output = Spec(_as_shape(shape, "its output"))
            declared = own.parameters(*self._shapes) if hasattr(own, "parameters") else {}
            self._keys = list(declared)
            self.parameters = [self._spec(key, each) for key, each in dict(declared).items()]
        except LayerError:
            raise
        except Exception as error:
            raise LayerError(f"its class failed with {_failure(error)}") from error
        self._wanted = {
            method: inspect.signature(getattr(own, method)).parameters.keys()
            for method in ("forward", "backward")
        }

    def _read_options(self, config: LayerConfig) -> dict[str, object]:
        found = named_values(config.options)
        for key, text in named_texts(config.options).items():
            if key not in self.options:
                raise LayerError(
                    f"it has no option {key!r}. {suggest(key, self.options)}", "options"
                )
            kind = _type_name(self.options[key])
            try:
                found[key] = _READERS[kind](text) if kind in _READERS else found[key]
            except (ValueError, KeyError):
                raise LayerError(
                    f"option {key} is {found[key]!r}. It takes a {kind}.", "options"
                ) from None
        for key, option in self.options.items():
            if key not in found and option.default is option.empty:
                raise LayerError(f"it needs the option {key}, as in `options: {{{key}: ...}}`.")
        return found

    def _spec(self, key: str, declared: Any) -> ParameterSpec:
        """A declared parameter. By default a matrix keeps the variance, and a vector is 0."""
        is_pair = isinstance(declared, tuple) and isinstance(declared[-1], Initializer)
        shape = _as_shape(declared[0] if is_pair else declared, f"its parameter {key!r}")
        name = f"_{self._name}.{key}"
        fan_in = math.prod(shape[:-1])
        if not is_pair:
            std = 1 / math.sqrt(fan_in) if len(shape) > 1 else 0.0
            return ParameterSpec(name, shape, fan_in, std)
        if isinstance(declared[-1], Uniform):
            raise LayerError(f"its parameter {key!r} can start as Constant or Normal.")
        entry = declared[-1].entry(name)
        return ParameterSpec(name, shape, fan_in, entry.initial_std, entry.initial_mean)

    def _run(self, call: Call, method: str, *first: Array) -> Any:
        fetch = call.kernels.fetch
        wanted = self._wanted[method]
        inputs = [
            fetch(x).reshape(len(x), *shape)
            for x, shape in zip(call.inputs, self._shapes, strict=True)
        ]
        named: dict[str, Any] = {
            key: _read_only(fetch(w)) for key, w in zip(self._keys, call.parameters, strict=True)
        }
        if "train" in wanted:
            named["train"] = call.train
        if "lengths" in wanted:
            lengths = call.rows[0].lengths
            named["lengths"] = None if lengths is None else _read_only(lengths)
        if "rng" in wanted:  # the same numbers going forward and back, and after a resume
            *key, first_row = fetch(call.random_key).view("u4").tolist()
            salts = [zlib.crc32(self._name.encode())]
            if first_row:  # so that each rank has numbers of its own
                salts.append(first_row)
            named["rng"] = call.kernels.host.random.default_rng([*key, *salts])
        try:
            return getattr(call.kept["instance"], method)(
                *map(_read_only, (*first, *inputs)), **named
            )
        except MemoryError:
            raise
        except Exception as error:
            raise Error(
                f"layer {self._name!r}: its {method} failed with {_failure(error)}"
            ) from error

    def _checked(self, call: Call, value: Any, shape: tuple[int, ...], what: str) -> Array:
        array: Array = call.kernels.host.asarray(value)
        is_number = array.size == math.prod(shape) and shape in ((1,), (*array.shape, 1))
        if array.dtype.kind not in "biuf" or not (array.shape == shape or is_number):
            found = list(array.shape) if array.dtype.kind in "biuf" else type(value).__name__
            raise Error(
                f"layer {self._name!r}: {what} must be an array of {list(shape)}, not {found}."
            )
        return array.reshape(shape)

    def forward(self, call: Call) -> None:
        def compute() -> None:
            # An object for each pass, so that backward finds what this forward left in it.
            call.kept["instance"] = self.user_class(**self.option_values)
            shape = (len(call.output), *self.output.shape)
            y = self._checked(call, self._run(call, "forward"), shape, "the result of forward")
            with call.kernels.written_on_host(call.output) as output:
                _public(output, self.output)[...] = y

        call.kernels.compute(compute)

    def backward(self, call: Call, gradients: Gradients) -> None:
        names = [*(f"input {n + 1}" for n in range(len(self.reads))), *map(repr, self._keys)]
        shapes = [(len(call.output), *shape) for shape in self._shapes]
        shapes += [spec.shape for spec in self.parameters]

        def compute() -> None:
            dy = _public(call.kernels.fetch(gradients.output), self.output)
            found = self._run(call, "backward", dy)
            found = found if isinstance(found, tuple | list) else (found,)
            if len(found) != len(names):
                raise Error(
                    f"layer {self._name!r}: backward must return {len(names)} gradients, for "
                    f"{listed(names)} in that order, and not {len(found)}."
                )
            targets = (*gradients.inputs, *gradients.parameters)
            for target, value, shape, name in zip(targets, found, shapes, names, strict=True):
                if target is not None and value is None:
                    target.fill(0)
                elif target is not None:
                    checked = self._checked(call, value, shape, f"the gradient of {name}")
                    call.kernels.put(target, checked.reshape(target.shape))

        call.kernels.compute(compute)


def _type_name(option: inspect.Parameter) -> Any:
    """The name of an option's type, from its annotation or else its default; or None."""
    annotation = option.annotation
    if annotation and annotation is not option.empty:
        return getattr(annotation, "__name__", annotation)
    if isinstance(option.default, int):  # a default of 1 does not forbid 1.5
        return None
    return type(option.default).__name__


def _as_shape(given: Any, what: str) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, given if isinstance(given, Sequence) else [given]))
    except TypeError:
        shape = (0,)
    if min(shape, default=1) < 1:
        raise LayerError(f"the shape of {what} is {given!r}. Give sizes of 1 or more, no batch.")
    return shape or (1,)


def _public(array: Array, spec: Spec) -> Array:
    """A view in the order channel, row, column."""
    return array.transpose(0, 3, 1, 2) if spec.is_image else array


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
