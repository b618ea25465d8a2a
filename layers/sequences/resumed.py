"""The forms that some operations take in generation, where each call brings one more step."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.kernels.reference.positions import sinusoids
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.attention import Attend, Rotate
from oarlock.layers.sequences.positions import PositionEncoding, Positions


class Cursor(NamedTuple):
    """Where each sequence stands. The arrays are int32, and change from call to call.

    A cache has `longest` rows for each sequence.
    """

    longest: int
    steps: Array  # the number of each sequence's new step
    starts: Array  # its first row in a cache
    slots: Array  # the row in a cache of each row that is fed
    stops: Array  # the row after its new step


class _Resumed(Layer):
    input_kinds = (Kind.STEPS,)

    def __init__(self, whole: Layer, cursor: Cursor) -> None:
        self.reads = whole.reads
        self.output = whole.output
        self.parameters = whole.parameters
        self.cursor = cursor

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("generation has no gradient")


class CachedAttend(_Resumed):
    """Causal attention that keeps its keys and values. A prompt is attended to as a whole."""

    def __init__(self, whole: Attend, cursor: Cursor, is_prompt: bool) -> None:
        super().__init__(whole, cursor)
        self._whole = whole
        self._is_prompt = is_prompt

    def forward(self, call: Call) -> None:
        assert call.carried
        kernels = call.kernels
        heads = self._whole.heads
        cursor = self.cursor
        (x,) = call.inputs
        width = x.shape[1] - heads.key_start
        cache = call.carried("cache", (len(call.lengths), cursor.longest * width)).reshape(
            -1, width
        )
        new = call.scratch("keys and values", (len(x), width))
        kernels.matrix.copy_columns(x, new, heads.key_start, 0, width)
        kernels.rows.place(new, cursor.slots, cache)
        if self._is_prompt:
            self._whole.forward(call)
            return
        shares = call.scratch("shares", (len(cache), heads.queries))
        kernels.attention.one_query(
            heads._replace(key_start=0), cursor.starts, cursor.stops, x, cache, shares, call.output
        )


class RotateAt(_Resumed):
    """Rotary positions at the cursor."""

    def __init__(self, whole: Rotate, cursor: Cursor) -> None:
        super().__init__(whole, cursor)
        self._settings = whole.head_count, whole.head_size, whole.base

    def forward(self, call: Call) -> None:
        steps, longest = self.cursor.steps, self.cursor.longest
        call.kernels.attention.rotate_at(
            steps, longest, *self._settings, call.inputs[0], call.output
        )


class PositionAt(_Resumed):
    """Adds the learned or the sinusoidal vector of the cursor's position."""

    def __init__(self, whole: Positions, cursor: Cursor) -> None:
        super().__init__(whole, cursor)
        self._whole = whole

    def forward(self, call: Call) -> None:
        kernels = call.kernels
        whole = self._whole
        (x,) = call.inputs
        if isinstance(whole, PositionEncoding):
            steps = kernels.host.arange(self.cursor.longest)
            table = kernels.upload(whole.beta * sinusoids(kernels.host, steps, x.shape[1]))
            scaled = call.scratch("scaled", x.shape)
            kernels.positions.add_sinusoids(call.offsets(), whole.alpha, 0, x, scaled)
            x = scaled
        else:
            (table,) = call.parameters
        kernels.rows.look_up(table, self.cursor.steps, call.output)
        kernels.matrix.add(x, call.output)
