"""Records the backward pass: calls each layer's `backward` in reverse, and adds up gradients."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock.graph.operation import Key, Operation
from oarlock.kernels.types import Array
from oarlock.layers.base import Gradients
from oarlock.runtime.forward import ForwardRecorder, Section


class BackwardRecorder:
    """Reverse-mode differentiation of a recorded forward pass.

    The first gradient that reaches a value or a parameter overwrites its total, and later ones are
    added. So nothing needs clearing between steps.
    """

    def __init__(self, forward: ForwardRecorder, terms: Iterable[str]) -> None:
        """`terms` are the layers whose values make up the objective."""
        self._forward = forward
        self._kernels = forward.resources.kernels
        self._store = forward.resources.store
        self._buffers = forward.resources.buffers
        self._requires_grad: set[Key] = set()  # the values that depend on a trainable parameter
        for op in forward.operations:
            trains = any(self._is_trainable(spec.name) for spec in op.layer.parameters)
            if op.layer.differentiable and (trains or any(self._needs_input_grad(op))):
                self._requires_grad.update(op.outputs)
        # The gradient of each term, which is filled in before the pass runs.
        self.seeds = {
            name: self._buffers.take(forward.values[Key(name)].shape)
            for name in terms
            if Key(name) in self._requires_grad
        }
        # The gradient so far of each value (by Key) and each parameter (by name).
        self._totals: dict[Key | str, Array] = {
            Key(name): seed for name, seed in self.seeds.items()
        }

    def record(self) -> list[Section]:
        """The steps of the pass, from the last operation to the first."""
        on_gradients = self._forward.resources.on_gradients
        backwards = self._forward.operations[::-1]
        last_user = {spec.name: op for op in backwards for spec in op.layer.parameters}
        complete: set[str] = set()
        sections = []
        with self._kernels.record(None) as steps:
            for op in backwards:
                start = len(steps)
                is_reached = any(key in self._totals for key in op.outputs)
                flops = self._differentiate(op) if is_reached else 0
                if on_gradients and op.layer.parameters:
                    latest = [name for name, user in last_user.items() if user is op]
                    complete.update(latest)
                    if step := on_gradients(complete, latest):
                        self._kernels.compute(step)
                sections.append(Section(op.owner, steps[start:], flops))
        return sections

    def _differentiate(self, operation: Operation) -> int:
        """Records one operation's backward, and returns its flops."""
        totals = self._totals
        call = self._forward.calls[operation.output]
        if operation.output not in totals:  # only an extra output is read
            totals[operation.output] = self._buffers.take(call.output.shape)
            self._zero(totals[operation.output])
        dy = totals.pop(operation.output).reshape(call.output.shape)
        dextras = {name: totals.pop(key) for name, key in operation.extras.items() if key in totals}
        addends: list[tuple[Array, Array]] = []

        def target(key: Key | str, shape: tuple[int, ...]) -> Array:
            """Where the layer writes: the total itself the first time, then an array to add."""
            if key in totals:
                addends.append((self._buffers.take(shape), totals[key]))
                return addends[-1][0]
            if isinstance(key, str):
                totals[key] = self._store.grads[key]
            else:
                totals[key] = dy if operation.in_place else self._buffers.take(shape)
            return totals[key]

        needed = self._needs_input_grad(operation)
        inputs = [
            target(key, array.shape) if is_needed else None
            for key, array, is_needed in zip(operation.inputs, call.inputs, needed, strict=True)
        ]
        specs = operation.layer.parameters
        parameters = [
            target(spec.name, spec.shape) if self._is_trainable(spec.name) else None
            for spec in specs
        ]
        if operation.is_bias_cancelled:
            self._zero(parameters[-1])
            parameters[-1] = None
        used_rows = self._store.used_rows.get(specs[0].name) if specs else None
        gradients = Gradients(dy, inputs, parameters, dextras, used_rows)
        if len(dy):
            operation.layer.backward(call, gradients)
        else:
            self._zero(*inputs, *parameters)
            operation.layer.idle_backward(call, gradients)
        for addend, total in addends:
            if addend.size:
                self._kernels.matrix.add(addend, total)
            self._buffers.give_back(addend)
        if not operation.in_place:
            self._buffers.give_back(dy)
        # The inputs' gradients take about one forward pass's work, and so do the parameters'.
        kinds = sum(any(each is not None for each in wanted) for wanted in (inputs, parameters))
        return kinds * self._forward.flops(operation)

    def _is_trainable(self, parameter: str) -> bool:
        return self._store.settings[parameter].learns

    def _needs_input_grad(self, operation: Operation) -> list[bool]:
        """Whether a gradient goes back through each input to something that learns."""
        constant = operation.layer.constant_inputs
        return [
            key in self._requires_grad and position not in constant
            for position, key in enumerate(operation.inputs)
        ]

    def _zero(self, *arrays: Array | None) -> None:
        for array in arrays:
            if array is not None:
                self._kernels.matrix.clear(array)
