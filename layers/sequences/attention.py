"""Multi-head attention: y = softmax(q @ k.T / sqrt(head_size)) @ v, between two projections."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.reference.attention import Heads
from oarlock.kernels.reference.rows import RowDropout
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Composite,
    Gradients,
    Input,
    Layer,
    LayerError,
    Part,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.fc import projection
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of, require_same_count
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec


class Rotate(Layer):
    """Rotary positions, on the queries and the keys of a row that holds q, k and v."""

    input_kinds = (Kind.STEPS,)
    takes_spare_rows = True

    def __init__(self, heads: Heads, base: float) -> None:
        self.output = Spec((heads.value_columns.stop,))
        self.reads = [self.output]
        self.head_count = heads.queries + heads.keys
        self.head_size = heads.size
        self.base = base

    def _rotate(self, call: Call, sign: int, x: Array, y: Array) -> None:
        call.kernels.attention.rotate(
            call.offsets(), self.head_count, self.head_size, self.base, sign, x, y
        )

    def forward(self, call: Call) -> None:
        self._rotate(call, 1, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            self._rotate(call, -1, gradients.output, dx)


class Attend(Layer):
    """The heads. A row of one input is q, k and v; with two, the second has k and v."""

    input_kinds = (Kind.STEPS,)
    takes_spare_rows = True

    def __init__(self, heads: Heads, reads: Sequence[Spec], drop_rate: float, name: str) -> None:
        self.heads = heads
        self.reads = reads
        self.output = Spec((heads.queries * heads.size,))
        self._drop_rate = drop_rate
        self._salt = zlib.crc32(f"{name}:weights".encode())

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        queries = inputs[0]
        require_same_count(queries, inputs[-1])
        return queries.total, lengths_of(queries)

    def _operands(self, call: Call) -> tuple[Heads, Array, Array, Array, Array]:
        key_lengths = lengths_of(call.rows[-1])
        return self.heads, call.lengths, key_lengths, call.inputs[0], call.inputs[-1]

    def _log_sums(self, call: Call) -> Array:
        shape = (len(call.output), self.heads.queries)
        return call.scratch("log_sums", shape, rows_of=call.output)

    def _dropout(self, call: Call) -> RowDropout | None:
        rate = self._drop_rate
        if call.train and rate:
            return RowDropout(call.random_key, self._salt, rate, 1 / (1 - rate))
        return None

    def forward(self, call: Call) -> None:
        call.kernels.attention.forward(
            *self._operands(call), call.output, self._log_sums(call), self._dropout(call)
        )

    def backward(self, call: Call, gradients: Gradients) -> None:
        targets = [
            call.scratch("unwanted", x.shape, rows_of=x) if dx is None else dx
            for x, dx in zip(call.inputs, gradients.inputs, strict=True)
        ]
        call.kernels.attention.backward(
            *self._operands(call),
            call.output,  # it is intact, as only the last projection reads it
            self._log_sums(call),
            gradients.output,
            targets[0],
            targets[-1],
            self._dropout(call),
        )


@register
class Attention(Composite):
    """Multi-head attention within each sequence, or from it to the same sequence of a second input.

    x @ w0 + wbias gives the queries, keys and values side by side. With a second input it gives
    only the queries, and second @ w1 + w1bias the keys and values. The heads' results, side by
    side, go through wo and wobias. These are the transposes of PyTorch's in_proj_weight and
    out_proj.weight. size defaults to the first input's.

    The two inputs may differ in size and in their lengths. causal then lines up their last steps. A
    step that sees no key gives wobias.
    """

    type_names = ("attention",)
    fields = (
        "num_heads",
        "num_key_value_heads",
        "head_size",
        "causal",
        "rotary_base",
        "attention_drop_rate",
        "size",
        "active_type",
        "bias",
        "inputs.input_parameter_name",
    )
    input_counts = (1, 2)
    input_kinds = (Kind.STEPS,)
    example = "{type: attention, num_heads: 4, causal: true}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        _require_steps_in_rows(inputs)
        rate = config.attention_drop_rate
        if problem := out_of_range("attention_drop_rate", rate, 0, 1):
            raise LayerError(problem, "attention_drop_rate")
        heads = _heads_of(config, inputs)
        bias = bias_name(config, by_default=True)
        spec = inputs[0].spec
        width = heads.value_columns.stop

        if len(inputs) == 1:
            parts = [Part("qkv", projection(spec, width, weight_name(config), bias), (0,))]
        else:
            q = projection(spec, heads.queries * heads.size, weight_name(config), bias)
            kv_bias = bias and f"_{config.name}.w1bias"
            kv = projection(inputs[1].spec, width, weight_name(config, 1), kv_bias)
            parts = [Part("q", q, (0,)), Part("kv", kv, (1,))]
        self.reads = [part.layer.reads[0] for part in parts]
        sources = list(parts)
        if config.rotary_base:
            _check_rotary(config, heads, inputs)
            sources = [Part("rotary", Rotate(heads, config.rotary_base), ("qkv",))]
            parts += sources

        attend = Attend(heads, [part.layer.output for part in sources], rate, config.name)
        out_bias = bias and f"_{config.name}.wobias"
        out = projection(attend.output, config.size or spec.size, f"_{config.name}.wo", out_bias)
        self.consist_of(
            *parts,
            Part("heads", attend, tuple(part.name for part in sources)),
            Part("out", out, ("heads",)),
        )


class AttendOnce(Layer):
    """The heads, for one query for each sequence. A row of the second input is k and v."""

    input_kinds = (Kind.ONE_EACH, Kind.STEPS)
    output_kind = Kind.ONE_EACH
    takes_spare_rows = True
    can_accumulate = True

    def __init__(self, heads: Heads, reads: Sequence[Spec]) -> None:
        self.heads = heads
        self.reads = reads
        self.output = reads[0]

    def _operands(self, call: Call) -> tuple[Heads, Array, Array, Array, Array, Array]:
        q, kv = call.inputs
        offsets = call.offsets(1)
        shares = call.scratch("shares", (len(kv), self.heads.queries), rows_of=kv)
        return self.heads, offsets[:-1], offsets[1:], q, kv, shares

    def forward(self, call: Call) -> None:
        call.kernels.attention.one_query(*self._operands(call), call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        targets = []
        for position, (x, dx) in enumerate(zip(call.inputs, gradients.inputs, strict=True)):
            rows_of = x if position else call.output
            target = call.scratch(f"d{position}", x.shape, rows_of=rows_of) if dx is None else dx
            if position not in gradients.accumulating:
                call.kernels.matrix.clear(target)
            targets.append(target)
        call.kernels.attention.one_query_backward(*self._operands(call), gradients.output, *targets)


@register
class AttentionPool(Composite):
    """Attention from one row to a whole sequence: a weighted mean of its steps.

    The first input has one row for each sequence, such as a decoder's state in a recurrent_group,
    or is a `parameter`. first @ w0 + wbias gives the query, and second @ w1 + w1bias the keys and
    the values, side by side. The output has the heads' results, and size defaults to the first
    input's. An empty sequence gives zeros.
    """

    type_names = ("attention_pool",)
    fields = ("num_heads", "size", "active_type", "bias", "inputs.input_parameter_name")
    input_counts = (2, 2)
    input_kinds = AttendOnce.input_kinds
    output_kind = Kind.ONE_EACH
    example = "{type: attention_pool, inputs: [w, x], size: 8}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        size = config.size or inputs[0].spec.size
        count = config.num_heads or 1
        if size % count:
            raise LayerError(f"{count} heads do not divide its size, {size}.", "num_heads")
        bias = bias_name(config, by_default=True)
        kv_bias = bias and f"_{config.name}.w1bias"
        q = projection(inputs[0].spec, size, weight_name(config), bias)
        kv = projection(inputs[1].spec, 2 * size, weight_name(config, 1), kv_bias)
        attend = AttendOnce(Heads(count, count, size // count, 0), [q.output, kv.output])
        self.reads = [*q.reads, *kv.reads]
        self.consist_of(
            Part("q", q, (0,)), Part("kv", kv, (1,)), Part("heads", attend, ("q", "kv"))
        )


def _require_steps_in_rows(inputs: Sequence[Input]) -> None:
    for position, (name, spec) in enumerate(inputs):
        if len(spec.shape) == 2:
            problem = (
                f"{name!r} has all its steps in one row. Give its data layer `size: "
                f"{spec.shape[1]}` in place of the shape; the same array then feeds sequences."
            )
            raise LayerError(problem, "inputs", position)


def _heads_of(config: LayerConfig, inputs: Sequence[Input]) -> Heads:
    name, spec = inputs[0]
    count = config.num_heads or 1
    if not config.head_size and spec.size % count:
        problem = (
            f"{count} heads do not divide the {spec.size} values of {name!r}. Change either, or "
            "give a head_size."
        )
        raise LayerError(problem, "num_heads")
    key_count = config.num_key_value_heads or count
    if count % key_count:
        problem = (
            f"num_key_value_heads is {key_count}, which does not divide the {count} heads. Change "
            "it or num_heads."
        )
        raise LayerError(problem, "num_key_value_heads")
    size = config.head_size or spec.size // count
    key_start = count * size if len(inputs) == 1 else 0
    return Heads(count, key_count, size, key_start, config.causal)


def _check_rotary(config: LayerConfig, heads: Heads, inputs: Sequence[Input]) -> None:
    if problem := out_of_range("rotary_base", config.rotary_base, 1, math.inf):
        raise LayerError(problem, "rotary_base")
    if len(inputs) > 1:
        problem = (
            "rotary positions are those within one sequence, and it also reads "
            f"{inputs[1].name!r}. Remove rotary_base, or the second input."
        )
        raise LayerError(problem, "rotary_base")
    if heads.size % 2:
        problem = (
            f"rotary positions turn pairs of values, and a head has {heads.size}. Give an even "
            "head_size."
        )
        raise LayerError(problem, "rotary_base")
