"""What a test pass need not work out again until the weights change."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from oarlock.kernels.interface.arrays import Array, Step, address_of


class Derived:
    """Arrays that follow from the weights alone, such as packed filters, and how to make them."""

    def __init__(self, weights: Array, link: Callable[[list[Step]], Step]) -> None:
        self._weights, self._link = weights, link
        self.arrays: dict[Hashable, Array] = {}
        self.steps: list[Step] = []
        self._steps_done = 0

    def covers(self, array: Array) -> bool:
        address, sources = address_of(array), (self._weights, *self.arrays.values())
        return any(0 <= address - address_of(source) < source.nbytes for source in sources)

    def expire(self) -> None:
        """Whatever changes a weight must call this."""
        self._steps_done = 0

    def refresh(self) -> None:
        if waiting := self.steps[self._steps_done :]:
            self._link(waiting)()
            self._steps_done = len(self.steps)
