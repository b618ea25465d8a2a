"""Classes as the leaves of a binary tree, and their probabilities.

The nodes are numbered as in a heap: 1 is the root, and m has the children 2m and 2m + 1. With K
classes, class c is node K + c. Each node m below K has the score z[m - 1], whose sigmoid is the
chance of going on to 2m + 1.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Input, require_numbers
from oarlock.layers.formula import Formula
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def depth_of(classes: int) -> int:
    """The number of turns on the longest path."""
    return (classes - 1).bit_length()


def paths(xp: Any, ids: Array, classes: int) -> tuple[Array, Array]:
    """The scores above each class, from the leaf up and -1 past the root, and the turn at each."""
    nodes = (ids[:, None] + classes) >> xp.arange(depth_of(classes))
    return (nodes >> 1) - 1, nodes & 1


def sigmoid(xp: Any, z: Array) -> Any:
    return 1 / (1 + xp.exp(-z))


@register
class TreeSoftmax(Formula):
    """The probabilities of K classes, from the K - 1 scores of the tree that an hsigmoid learns.

    An fc with `transposed: true` and the hsigmoid's parameters gives those scores. `predict` adds
    both layers by itself.
    """

    type_names = ("tree_softmax",)
    fields = ("size",)
    example = "{type: tree_softmax}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size + 1,))

    def _levels(self) -> Iterator[tuple[slice, slice, slice]]:
        """From the root down: the inner nodes of a level, their even children and their odd."""
        for level in range(depth_of(self.output.size)):
            start = 1 << level
            stop = min(2 * start, self.output.size)
            yield (
                slice(start, stop),
                slice(2 * start, 2 * stop, 2),
                slice(2 * start + 1, 2 * stop, 2),
            )

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        z = xp.pad(inputs[0], ((0, 0), (1, 0)))  # so that a node's number is its column
        chances = xp.ones((len(z), 2 * self.output.size), z.dtype)
        for nodes, even, odd in self._levels():
            chances[:, even] = chances[:, nodes] * sigmoid(xp, -z[:, nodes])
            chances[:, odd] = chances[:, nodes] * sigmoid(xp, z[:, nodes])
        return chances[:, self.output.size :]

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        # By the logarithm of each node's chance, which is a term of that of each leaf below it.
        dlogs = xp.concatenate([xp.zeros_like(dy), dy * self._value(xp, inputs)], 1)
        for nodes, even, odd in reversed(list(self._levels())):
            dlogs[:, nodes] = dlogs[:, even] + dlogs[:, odd]
        return [dlogs[:, 3::2] - dlogs[:, 1 : self.output.size] * sigmoid(xp, inputs[0])]
