"""The processes that work on one job. `trainer/mpi/` has the kind that is more than one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from oarlock.errors import Error

if TYPE_CHECKING:
    import numpy.typing as npt

Value = TypeVar("Value")


class Ranks:
    """A process on its own. Where there are several, all make the same calls in the same order."""

    number = 0
    count = 1
    host, local_number = "", 0  # the number is among the ranks of that host
    cores: int | None = None  # its share of the host's; None for all

    @property
    def is_first(self) -> bool:
        """Whether this is rank 0, which alone prints and writes."""
        return not self.number

    def meet(self) -> None:
        """Sleeps until all the ranks have got here, however long that takes."""

    def exchange(self, value: Value) -> list[Value]:
        """Every rank's value."""
        return [value]

    def collect(self, value: Value) -> list[Value]:
        """The other ranks' values for the first, and none for the others."""
        return []

    def require_same(self, value: object, what: str) -> None:
        """Refuses a value that differs between ranks. Only the first rank raises."""
        for number, other in enumerate(self.collect(value), 1):
            if other != value:
                raise Error(
                    f"rank {number} has {other} for {what}, and rank 0 has {value}. Give every "
                    "rank the same."
                )

    def stack(self, array: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """Every rank's array, along a new first axis. They have one shape and one type."""
        return array[None]

    def stacking(self, array: npt.NDArray[Any], every: npt.NDArray[Any]) -> Callable[[], None]:
        """A function that does that into `every`, for arrays that are exchanged in each step."""

        def stack() -> None:
            every[...] = self.stack(array).reshape(every.shape)

        return stack

    def highest(self, number: int) -> int:
        """The highest of all the ranks' numbers. It is quick enough for every step."""
        return number

    def from_first(self, make: Callable[[], Value]) -> Value:
        """What `make` returns on the first rank. The others sleep for as long as that takes."""
        return make()

    def start_sum(self, array: npt.NDArray[Any]) -> None:
        """Starts to add up every rank's array, in place. Leave it alone until `finish_sums`."""

    def advance_sums(self) -> None:
        """Moves the sums on, and does not wait."""

    def finish_sums(self) -> None:
        """Waits for all the sums that were started."""


ALONE = Ranks()
