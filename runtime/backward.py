"""Records the backward pass: calls each layer's `backward` in reverse, and adds up gradients."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from oarlock.graph.operation import Key, Operation
from oarlock.kernels.types import Array
from oarlock.layers.base import AddProduct, Gradients, ParameterSpec, as_rows
from oarlock.runtime.forward import ForwardRecorder, Section


def _views(array: Array, others: Iterable[Array]) -> bool:
    """Whether the array is in the same buffer as any of the others."""
    return any(array.base is other.base for other in others)


class BackwardRecorder:
    """Reverse-mode differentiation of a recorded forward pass.

    The first gradient that reaches a value or a parameter overwrites its total, and later ones are
    added. So nothing needs clearing between steps. Values whose gradients are equal, as the two
    sides of a residual sum, share one array, which nothing overwrites while they do.
    """

    def __init__(
        self,
        forward: ForwardRecorder,
        terms: Iterable[Key],
        given: Mapping[Key, Array | None] | None = None,
        add_product: AddProduct | None = None,
    ) -> None:
        """`terms` are the values that the pass starts from, such as those of the objective.

        `given` are further values that need a gradient, each with any array to add it to. In a
        pass that is repeated, `add_product` adds to the gradient of a matrix.
        """
        given = given or {}
        self._add_product = add_product
        self._forward = forward
        self._kernels = forward.resources.kernels
        self._store = forward.resources.store
        self._buffers = forward.resources.buffers
        self._is_repeated = forward.resources.is_repeated
        self._requires_grad = set(given)  # and the values that depend on a trainable parameter
        for op in forward.operations:
            trains = any(self._is_trainable(spec.name) for spec in op.layer.parameters)
            if op.layer.differentiable and (trains or any(self._needs_input_grad(op))):
                self._requires_grad.update(key for key, spec in op.outputs.items() if not spec.ids)
        # The gradient of each term, which is filled in before the pass runs.
        self.seeds = {
            key: forward.take(key, forward.values[key].shape)
            for key in terms
            if key in self._requires_grad
        }
        # The gradient so far of each value.
        self._totals = self.seeds | {key: own for key, own in given.items() if own is not None}
        self._reached_parameters: set[str] = set()

    def record(self) -> list[Section]:
        """The steps of the pass, from the last operation to the first."""
        on_gradients = self._forward.resources.on_gradients
        backwards = self._forward.operations[::-1]
        last_user = {spec.name: op for op in backwards for spec in op.layer.parameters}
        complete: set[str] = set()
        sections = []
        with self._kernels.record(self._store.derived if self._is_repeated else None) as steps:
            for op in backwards:
                start = len(steps)
                is_reached = any(key in self._totals for key in op.outputs)
                flops = self._differentiate(op) if is_reached else 0
                if on_gradients and op.layer.parameters:
                    latest = [name for name, user in last_user.items() if user is op]
                    complete.update(latest)
                    if step := on_gradients(complete, latest):
                        self._kernels.compute_on(step)
                sections.append(Section(op.owner, steps[start:], op.output, flops))
        return sections

    def gradient(self, key: Key) -> Array | None:
        """After `record`, the gradient of a given value; None if none reaches it."""
        return self._totals.get(key)

    def _differentiate(self, operation: Operation) -> int:
        """Records one operation's backward, and returns its flops for each row."""
        self._forward.begin(operation)
        totals = self._totals
        call = self._forward.calls[operation.output]
        if operation.output not in totals:  # only an extra output is read
            totals[operation.output] = self._forward.take(operation.output, call.output.shape)
            self._zero(totals[operation.output])
        dy = totals.pop(operation.output).reshape(call.output.shape)
        dextras = {name: totals.pop(key) for name, key in operation.extras.items() if key in totals}
        accumulating = self._take_totals(operation, [dy, *dextras.values()])
        inputs = self._input_targets(operation, dy, dextras.values(), accumulating)
        specs = operation.layer.parameters
        addends: list[tuple[Array, Array]] = []
        adds = self._add_product if operation.layer.can_add_to_weights and len(dy) else None
        parameters = [self._parameter_target(spec, bool(adds), addends) for spec in specs]
        if operation.is_bias_cancelled:
            self._zero(parameters[-1])
            parameters[-1] = None
        used_rows = self._store.used_rows.get(specs[0].name) if specs else None
        gradients = Gradients(dy, inputs, parameters, dextras, used_rows, accumulating.keys(), adds)
        if len(dy):
            operation.layer.backward(call, gradients)
        else:
            self._zero(*inputs, *parameters)
            operation.layer.idle_backward(call, gradients)
        for addend, total in addends:
            self._kernels.matrix.add(addend, total)
            self._buffers.give_back(addend)
        written = [
            (key, dx) for key, dx in zip(operation.inputs, inputs, strict=True) if dx is not None
        ]
        self._add_to_totals(written, spent=[dy, *dextras.values()])
        # The inputs' gradients take about one forward pass's work, and so do the parameters'.
        kinds = sum(any(each is not None for each in wanted) for wanted in (inputs, parameters))
        return kinds * operation.layer.flops

    def _take_totals(self, operation: Operation, read: Sequence[Array]) -> dict[int, Array]:
        """Takes out the totals that a layer can add to itself, by their inputs' positions."""
        taken = {}
        for position, key in enumerate(operation.inputs):
            if operation.layer.can_accumulate and key in self._totals:
                others = [total for other, total in self._totals.items() if other != key]
                if not _views(self._totals[key], [*others, *read]):
                    taken[position] = self._totals.pop(key)
        return taken

    def _input_targets(
        self, operation: Operation, dy: Array, dextras: Iterable[Array], totals: Mapping[int, Array]
    ) -> list[Array | None]:
        """Where the layer writes the gradient of each input; None where none is needed."""
        layer = operation.layer
        can_overwrite = operation.in_place or layer.can_overwrite_gradient
        may_overwrite = can_overwrite and not _views(dy, [*self._totals.values(), *dextras])
        common = dy if layer.passes_gradient or may_overwrite else None
        is_common = layer.passes_gradient or layer.has_one_gradient
        targets: list[Array | None] = []
        inputs = self._forward.calls[operation.output].inputs
        for position, is_needed in enumerate(self._needs_input_grad(operation)):
            if position in totals:
                targets.append(totals[position].reshape(inputs[position].shape))
            elif not is_needed:
                targets.append(None)
            elif position == 0 and operation.is_gradient_in_place:
                targets.append(inputs[0])
            elif common is not None and (position == 0 or is_common):
                targets.append(common)
            else:
                targets.append(
                    self._forward.take(operation.inputs[position], inputs[position].shape)
                )
                common = targets[-1]
        return targets

    def _parameter_target(
        self, spec: ParameterSpec, adds: bool, addends: list[tuple[Array, Array]]
    ) -> Array | None:
        """Where a layer writes a gradient: the total the first time, and then an array to add."""
        if not self._is_trainable(spec.name):
            return None
        total = self._store.grads[spec.name]
        if adds and len(spec.shape) == 2:
            return total
        if spec.name not in self._reached_parameters and not self._is_repeated:
            self._reached_parameters.add(spec.name)
            return total
        addend = self._forward.take(None, spec.shape)
        addends.append((addend, total))
        return addend

    def _add_to_totals(self, written: Sequence[tuple[Key, Array]], spent: list[Array]) -> None:
        """Adds the gradients that a layer wrote to their totals, and frees what is then dead."""
        totals = self._totals
        matrix = self._kernels.matrix
        gradients = [gradient for _, gradient in written]
        for key, gradient in written:
            total = totals.pop(key, None)
            if total is None or not total.size:
                totals[key] = gradient
                continue
            spent.append(total)
            is_shared = _views(total, [*totals.values(), *gradients])
            totals[key] = self._forward.take(key, total.shape) if is_shared else total
            a, b, c = (as_rows(each)[:, None] for each in (total, gradient, totals[key]))
            matrix.elementwise("+", a, b, c)
        live = list(totals.values())
        for array in (*spent, *gradients):
            if not _views(array, live):
                self._buffers.give_back(array)
                live.append(array)  # so that it is given back once

    def _is_trainable(self, parameter: str) -> bool:
        return self._store.learns(parameter)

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
