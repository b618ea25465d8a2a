"""The reference back end: plain array code in any float type. It is also the interface.

Each file holds one family of operations, and their docstrings are the contract. Other back ends
inherit these classes, and override what they make fast.

A GPU runs what it does not override through CuPy. NumPy's functions hand a CuPy array on to CuPy,
so an operation need only make its new arrays, and copy its tables, with `self.xp`.

Arrays are C-contiguous, and images are [N, H, W, C]. An operation overwrites its output unless
it says otherwise. Nothing here checks sizes: the caller has. `NAME_backward` gives the gradients
of `NAME`, and `dx` is always that of the cost with respect to `x`. Lengths and tables of rows are
NumPy arrays on every back end. They change between replays only on one that `takes_spare_rows`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeAlias

import numpy as np

from oarlock.kernels.recording import Derived, Recorder
from oarlock.kernels.reference.activation import ActivationKernels
from oarlock.kernels.reference.attention import AttentionKernels
from oarlock.kernels.reference.augment import AugmentKernels
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.reference.cost import CostKernels
from oarlock.kernels.reference.crf import CrfKernels
from oarlock.kernels.reference.fused import FusedKernels
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.reference.norm import NormKernels
from oarlock.kernels.reference.pool import PoolKernels
from oarlock.kernels.reference.positions import PositionKernels
from oarlock.kernels.reference.recurrent import RecurrentKernels
from oarlock.kernels.reference.rows import RowKernels
from oarlock.kernels.reference.sequences import SequenceKernels
from oarlock.kernels.reference.tabular import TabularKernels
from oarlock.kernels.reference.update import UpdateKernels
from oarlock.kernels.types import Array, Program, Step
from oarlock.kernels.weights import Packed, Weight, WeightUse
from oarlock.system.blas import blas_within


class ReferenceKernels:
    """A back end. An operation runs at once or, within `record`, whenever its program does."""

    threads = 1
    blas_threads: int | None = None  # the most that NumPy's products may use in its programs
    is_remote = False  # whether its arrays are on a device, so that a look at one has to wait
    takes_spare_rows = True  # whether a recording can serve other lengths; see spare_rows.py
    fuses_images = True  # whether lowering joins image layers into the operations of `fused`
    packs_weights = False  # whether its kernels take what `pack` gives
    host: Any = np  # for lengths, and tables of rows

    def __init__(
        self, dtype: Any = np.float32, *, xp: Any = np, recorder: Recorder | None = None
    ) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.xp = xp  # the namespace of its own arrays: NumPy, or CuPy
        self.recorder = recorder = recorder or Recorder()
        self.conv = ConvKernels(recorder, xp)
        self.pool = PoolKernels(recorder, xp)
        self.channels = ChannelKernels(recorder, xp)
        self.augment = AugmentKernels(recorder, xp)
        self.matrix = MatrixKernels(recorder, xp)
        self.activation = ActivationKernels(recorder, xp)
        self.norm = NormKernels(recorder, xp)
        self.positions = PositionKernels(recorder, xp)
        self.cost = CostKernels(recorder, xp)
        self.update = UpdateKernels(recorder, xp)
        self.rows = RowKernels(recorder, xp)
        self.recurrent = RecurrentKernels(recorder, xp)
        self.attention = AttentionKernels(recorder, xp)
        self.crf = CrfKernels(recorder, xp)
        self.sequences = SequenceKernels(recorder, xp)
        self.tabular = TabularKernels(recorder, xp)

    @property
    def fused(self) -> FusedKernels:
        """The operations that are made of those of several families."""
        return FusedKernels(self)

    def compute(self, step: Step) -> None:
        """Makes an operation of a function that reads and writes arrays through `xp`."""
        self.recorder.compute(step)

    def compute_on(self, function: Callable[..., Any], *arguments: Any) -> None:
        """The same for `function(*arguments)`, which gets the arrays without their spare rows."""
        self.recorder.compute_on(function, *arguments)

    def fetch(self, array: Array) -> Array:
        """One of its arrays as NumPy's: a copy if it is remote, and else the array itself."""
        return array

    def put(self, target: Array, values: Any) -> None:
        """Copies a NumPy array or a list into one of its arrays, and casts it. Never recorded."""
        target[...] = values

    def put_rows(self, target: Array, source: Array, indexes: Array) -> None:
        """Copies some rows of a NumPy array in the same way."""
        self.put(target, source.take(indexes, 0))

    def upload(self, values: Any, dtype: Any = None) -> Array:
        """The values as one of its arrays, of `self.dtype` by default. It may share their memory.

        For a constant, call it outside `compute`, or every replay would make the copy again.
        """
        return np.asarray(values, dtype or self.dtype)

    def host_mirror(self, array: Array) -> Array:
        """NumPy memory to use in place of one of its arrays. Its first values are undefined."""
        return array

    @contextmanager
    def written_on_host(self, target: Array) -> Iterator[Array]:
        """A NumPy array to overwrite, whose values end up in `target`."""
        yield target

    def compute_on_host(
        self, bind: Callable[[Array, Array], Step], source: Array, target: Array
    ) -> None:
        """Makes an operation of `bind(source, target)`, a step that needs NumPy's own arrays."""
        self.compute(bind(source, target))

    def wait(self) -> None:
        """Returns when all that has been run is done."""

    def zeros(self, size: int, dtype: Any = None) -> Array:
        """A flat array, of `self.dtype` by default, aligned as the kernels like it."""
        return np.zeros(size, dtype or self.dtype)

    def pack(self, weight: Weight, uses: Set[WeightUse]) -> Packed | None:
        """A weight that no longer changes in a layout of its own, if it has one for these uses."""
        return None

    def record(self, derived: Derived | None = None) -> AbstractContextManager[list[Step]]:
        """Collects the operations that are called, in place of running them.

        Those that depend on the weights alone may go to `derived` instead, to run only when it
        is refreshed.
        """
        return self.recorder.record(derived)

    def derive(self, key: Hashable, source: Array, make: Callable[[], Array]) -> Array:
        """Returns `make()`, which computes a new array from `source` and other weights.

        If the recording has a `derived` that covers `source`, one array serves all calls with
        this key.
        """
        return self.recorder.derive(key, source, make)

    def link(self, steps: Sequence[Step]) -> Program:
        """Joins recorded steps into one call that replays them on the same arrays."""

        def program() -> None:
            with blas_within(self.blas_threads):
                for step in steps:
                    step()

        return program


Kernels: TypeAlias = ReferenceKernels  # in a signature: any back end, as each inherits this one
