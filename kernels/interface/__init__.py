"""What every back end offers. Layers and optimizers are written against this package alone.

Arrays are C-contiguous, and images are [N, H, W, C]. An operation overwrites its output unless
it says otherwise. Nothing here checks sizes: the caller has.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from oarlock.kernels.interface.arrays import Array, Pair, Program, Step, address_of
from oarlock.kernels.interface.dense import (
    ACTIVATIONS,
    IN_PLACE_ACTIVATIONS,
    ActivationKernels,
    CostKernels,
    MatrixKernels,
    RowKernels,
    UpdateKernels,
)
from oarlock.kernels.interface.derived import Derived
from oarlock.kernels.interface.images import (
    AugmentKernels,
    ChannelKernels,
    ConvKernels,
    Normalization,
    PoolKernels,
    Response,
    Window,
)
from oarlock.kernels.interface.sequences import Cell, CrfKernels, RecurrentKernels

if TYPE_CHECKING:
    import numpy as np

__all__ = [
    "ACTIVATIONS",
    "IN_PLACE_ACTIVATIONS",
    "ActivationKernels",
    "Array",
    "AugmentKernels",
    "Cell",
    "ChannelKernels",
    "ConvKernels",
    "CostKernels",
    "CrfKernels",
    "Derived",
    "Kernels",
    "MatrixKernels",
    "Normalization",
    "Pair",
    "PoolKernels",
    "Program",
    "RecurrentKernels",
    "Response",
    "RowKernels",
    "Step",
    "UpdateKernels",
    "Window",
    "address_of",
]


class Kernels(Protocol):
    """A back end. An operation runs at once or, within `record`, whenever its program does."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def threads(self) -> int: ...
    @property
    def conv(self) -> ConvKernels: ...
    @property
    def pool(self) -> PoolKernels: ...
    @property
    def channels(self) -> ChannelKernels: ...
    @property
    def augment(self) -> AugmentKernels: ...
    @property
    def matrix(self) -> MatrixKernels: ...
    @property
    def activation(self) -> ActivationKernels: ...
    @property
    def cost(self) -> CostKernels: ...
    @property
    def update(self) -> UpdateKernels: ...
    @property
    def rows(self) -> RowKernels: ...
    @property
    def recurrent(self) -> RecurrentKernels: ...
    @property
    def crf(self) -> CrfKernels: ...
    @property
    def xp(self) -> Any:
        """The namespace of the back end's own arrays, for what `compute` runs."""

    @property
    def host(self) -> Any:
        """NumPy, for lengths and the tables that are "read at once"."""

    @property
    def is_remote(self) -> bool:
        """Whether its arrays are on a device, so that a look at one has to wait for that."""

    def compute(self, step: Step) -> None:
        """Makes an operation of a function that reads and writes arrays through `xp`."""

    def fetch(self, array: Array) -> Array:
        """One of its arrays as NumPy's: a copy if it is remote, and else the array itself."""

    def put(self, target: Array, values: Any) -> None:
        """Copies a NumPy array or a list into one of its arrays, and casts it. Never recorded."""

    def wait(self) -> None:
        """Returns when all that has been run is done."""

    def zeros(self, size: int, dtype: Any = None) -> Array:
        """A flat array, of `self.dtype` by default, aligned as the kernels like it."""

    def record(self, derived: Derived | None = None) -> AbstractContextManager[list[Step]]:
        """Collects the operations that are called, in place of running them.

        Those that depend on the weights alone may go to `derived` instead, to run only when it
        is refreshed.
        """

    def derive(self, key: Hashable, source: Array, make: Callable[[], Array]) -> Array:
        """`make()`, which computes a new array from `source` and other weights.

        If the recording has a `derived` that covers `source`, one array serves all calls with
        this key.
        """

    def link(self, steps: Sequence[Step]) -> Program:
        """Joins recorded steps into one call that replays them on the same arrays."""
