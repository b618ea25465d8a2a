"""The recurrent layer types: a cell (recurrent_cells.py), perhaps after a projection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from oarlock.errors import suggest
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.kernels.types import Cell
from oarlock.layers.base import (
    Composite,
    Input,
    LayerError,
    Part,
    bias_name,
    require_numbers,
    require_size,
    weight_name,
)
from oarlock.layers.fc import projection
from oarlock.layers.join import Concat
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.recurrent_cells import (
    CellSettings,
    GruCell,
    LstmCell,
    PlainCell,
    Recurrence,
)
from oarlock.proto import LayerConfig

_DEFAULT_ACTIVATIONS = {
    "active_type": "tanh",
    "active_gate_type": "sigmoid",
    "active_state_type": "tanh",
}
_FIELDS = (
    "size",
    "reversed",
    "bidirectional",
    "active_type",
    "bias",
    "bias_parameter_name",
    "inputs.input_parameter_name",
)
_BEHIND = ".reversed"  # ends the names of a bidirectional layer's second set of parameters


def cell_activations(config: LayerConfig, choices: Sequence[str]) -> list[str]:
    """The activations of the candidate, the gates and the state."""
    names = []
    for key, default in _DEFAULT_ACTIVATIONS.items():
        names.append(getattr(config, key) or default)
        if names[-1] not in choices:
            hint = suggest(names[-1], choices)
            raise LayerError(
                f"a recurrent layer cannot use {names[-1]!r} as its {key}. {hint}", key
            )
    return names


class Recurrent(Composite):
    """The base of the recurrent layers. It builds their parts, for one direction or both."""

    input_kinds = (Kind.STEPS, Kind.ONE_EACH)
    input_counts: ClassVar[tuple[int, float]] = (1, 2)
    applies_activation = True
    cell: ClassVar[type[Recurrence]]
    activations: ClassVar[tuple[str, ...]] = ("tanh", "sigmoid", "relu", "linear")
    projects: ClassVar[bool] = False  # or its input already has a column for each gate

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.declared_size = self._size(config, inputs)
        self.reads = [source.spec.flat for source in inputs]
        self.looks_ahead = config.reversed or config.bidirectional
        if not config.bidirectional:
            self.consist_of(*self._one_way(config, inputs, config.reversed, ""))
            self.extras = self.parts[-1].layer.extras
            self.extra_sources = {extra: f"cell:{extra}" for extra in self.extras}
            return
        if config.reversed or len(inputs) > 1:
            problem = (
                "a bidirectional layer takes no `reversed` and no initial state. Use two layers."
            )
            raise LayerError(problem, "bidirectional")
        ahead, behind = (self._one_way(config, inputs, bool(end), end) for end in ("", _BEHIND))
        cell = ahead[-1].layer
        both = Concat(LayerConfig(), [Input("", cell.output)] * 2)
        joins = [
            Part(extra, both, (f"cell:{extra}", f"cell{_BEHIND}:{extra}")) for extra in cell.extras
        ]
        self.consist_of(*ahead, *behind, *joins, Part("both", both, ("cell", f"cell{_BEHIND}")))
        self.extras = dict.fromkeys(cell.extras, both.output)
        self.extra_sources = {extra: extra for extra in cell.extras}

    def carry_obstacle(self) -> str | None:
        if self.looks_ahead:
            return "runs reversed"
        return "has an initial state of its own" if len(self.reads) > 1 else None

    def _size(self, config: LayerConfig, inputs: Sequence[Input]) -> int:
        name, spec = inputs[0]
        blocks = self.cell.blocks
        if self.projects:
            size = require_size(config, "the size of the state")
        else:
            size = config.size or max(1, spec.size // blocks)
            if spec.size != blocks * size:
                raise LayerError(
                    f"with a state of {size} it reads {blocks * size} values, but {name!r} has "
                    f"{spec.size}. Put an fc of size {blocks * size} before it.",
                    "size",
                )
        for position, (name, spec) in enumerate(inputs[1:], start=1):
            if spec.size != size:
                problem = f"its initial state {name!r} has size {spec.size}. It must be {size}."
                raise LayerError(problem, "inputs", position)
        return size

    def _has_peepholes(self, config: LayerConfig) -> bool:
        return config.use_peepholes

    def _one_way(
        self, config: LayerConfig, inputs: Sequence[Input], backwards: bool, ending: str
    ) -> list[Part]:
        size = self.declared_size
        bias = bias_name(config, by_default=True)
        if self._has_peepholes(config) and not bias:
            raise LayerError("the peepholes are part of the bias. Remove `bias: false`.", "bias")
        first_weight = weight_name(config) + ending
        settings = CellSettings(
            Cell(backwards, *cell_activations(config, self.activations)),
            size,
            len(inputs) - 1,
            f"_{config.name}.wh{ending}" if self.projects else first_weight,
            bias and bias + ending,
            self._has_peepholes(config),
        )
        cell = self.cell(settings)
        states = range(1, len(inputs))
        if not self.projects:
            return [Part(f"cell{ending}", cell, (0, *states))]
        gates = projection(inputs[0].spec, self.cell.blocks * size, first_weight, None)
        return [
            Part(f"gates{ending}", gates, (0,)),
            Part(f"cell{ending}", cell, (f"gates{ending}", *states)),
        ]


@register
class Lstm(Recurrent):
    """Long short-term memory, with its input projection.

    z = x @ w0 + h_before @ wh + bias has four blocks: the candidate a, and the input, forget and
    output gates. c = f * c_before + i * a, and h = o * tanh(c). The output is h, and `name:state`
    is c. A second and a third input give the initial h and c, one row for each sequence; they are
    zeros otherwise.
    """

    type_names = ("lstm",)
    fields = (*_FIELDS, "use_peepholes", "active_gate_type", "active_state_type")
    input_counts = (1, 3)
    example = "{type: lstm, size: 128, bidirectional: true}"
    cell = LstmCell
    projects = True


@register
class LstmMemory(Recurrent):
    """PaddlePaddle v1's LSTM: an lstm with peepholes, and without the input projection.

    The input has 4 * size values, w0 is [size, 4 * size], and the bias is 7 * size long.
    """

    type_names = ("lstmemory",)
    fields = (*_FIELDS, "active_gate_type", "active_state_type")
    input_counts = (1, 3)
    example = "{type: lstmemory, size: 3}"
    cell = LstmCell

    def _has_peepholes(self, config: LayerConfig) -> bool:
        return True


@register
class Gru(Recurrent):
    """Gated recurrent unit, with its input projection.

    x @ w0 + bias has three blocks: update u, reset r and candidate. The gates add h_before @ Wg,
    the candidate a adds (r * h_before) @ Wc, and h = (1 - u) * h_before + u * a. This is the
    original form; PyTorch's applies r after the product. wh holds Wg, [size, 2 * size], and then
    Wc. A second input gives the initial h.
    """

    type_names = ("gru",)
    fields = (*_FIELDS, "active_gate_type")
    example = "{type: gru, size: 128}"
    cell = GruCell
    projects = True


@register
class GatedRecurrent(Recurrent):
    """PaddlePaddle v1's GRU: a gru without the input projection.

    The input has 3 * size values, and w0 is what a gru calls wh.
    """

    type_names = ("gated_recurrent",)
    fields = Gru.fields
    example = "{type: gated_recurrent, size: 4}"
    cell = GruCell


@register
class Plain(Recurrent):
    """The plain recurrence: h = tanh(x + h_before @ w0 + bias).

    It has no input projection, so the input has `size` values: put an fc before it. A second input
    gives the initial h.
    """

    type_names = ("recurrent",)
    fields = _FIELDS
    example = "{type: recurrent, reversed: true}"
    cell = PlainCell
    activations = (
        "linear",
        *(name for name, spec in ACTIVATIONS.items() if spec.in_place and name != "softmax"),
    )
