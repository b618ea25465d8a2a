"""Running an operation now, or keeping it for replay."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from oarlock.kernels.spare_rows import NO_SPARE_ROWS, NeedsExactRows, SpareRows
from oarlock.kernels.types import Array, Step, address_of
from oarlock.kernels.weights import Packed


class Derived:
    """Arrays that follow from the weights alone, such as packed filters, and how to make them."""

    def __init__(self, weights: Sequence[Array], link: Callable[[list[Step]], Step]) -> None:
        self._weights = weights
        self._link = link
        self.arrays: dict[Hashable, Array] = {}
        self.steps: list[Step] = []
        self._steps_done = 0

    def covers(self, array: Array | Packed) -> bool:
        if isinstance(array, Packed):  # it is to be held once
            return False
        address = address_of(array)
        sources = (*self._weights, *self.arrays.values())
        return any(0 <= address - address_of(source) < source.nbytes for source in sources)

    def expire(self) -> None:
        """Whatever changes a weight must call this."""
        self._steps_done = 0

    def refresh(self) -> None:
        if waiting := self.steps[self._steps_done :]:
            self._link(waiting)()
            self._steps_done = len(self.steps)


class Recorder(threading.local):  # networks in two threads may share a back end
    """Where operations go: it runs each at once or, within `record`, collects it as a step."""

    def __init__(self) -> None:
        self._steps: list[Step] | None = None
        self._derived: Derived | None = None
        self.spare_rows: SpareRows = NO_SPARE_ROWS  # those that the next operations may meet

    @contextmanager
    def record(self, derived: Derived | None = None) -> Iterator[list[Step]]:
        outer = (self._steps, self._derived, self.spare_rows)
        steps = list[Step]()
        self._steps = steps
        self._derived = derived
        self.spare_rows = NO_SPARE_ROWS
        try:
            yield steps
        finally:
            self._steps, self._derived, self.spare_rows = outer

    @property
    def derived(self) -> Derived | None:
        """Where the recording keeps what follows from the weights alone."""
        return self._derived

    def keeps(self, source: Array) -> bool:
        """Whether what is derived from this array outlasts a pass."""
        return self._derived is not None and self._derived.covers(source)

    def derive(self, key: Hashable, source: Array, make: Callable[[], Array]) -> Array:
        derived = self._derived
        if derived is None or not derived.covers(source):
            return make()
        if key not in derived.arrays:
            with self.record() as steps:
                array = make()
            derived.steps += steps
            derived.arrays[key] = array  # last, so that an interrupt leaves none without its steps
        return derived.arrays[key]

    def submit(self, step: Step) -> None:
        if self._steps is None:
            step()
        else:
            self._steps.append(step)

    def compute(self, step: Step) -> None:
        """Submits a step that is written in array code, on whole arrays."""
        if self.spare_rows:
            raise NeedsExactRows("array code would read the spare rows")
        self._submit_array_code(step)

    def compute_on(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        """Submits a call of array code, which gets its arrays without their spare rows."""
        if not self.spare_rows:
            self.compute(functools.partial(function, *args, **kwargs))
            return
        trimmed = self.spare_rows.trimmer((args, tuple(kwargs.values())))

        def step() -> None:
            positional, named = trimmed()
            function(*positional, **dict(zip(kwargs, named, strict=True)))

        self._submit_array_code(step)

    def _submit_array_code(self, step: Step) -> None:
        def quietly() -> None:
            # Infinities and NaNs flow on in silence, as in compiled kernels; the trainer looks.
            with np.errstate(all="ignore"):
                step()

        self.submit(quietly)

    @property
    def last(self) -> Step | None:
        """The step that was just recorded, which a back end may still fuse the next one into."""
        return self._steps[-1] if self._steps else None


class Family:
    """A group of related operations of one back end. `xp` makes that back end's arrays."""

    def __init__(self, recorder: Recorder, xp: Any = np) -> None:
        self.recorder = recorder
        self.xp = xp


F = TypeVar("F", bound=Family)
P = ParamSpec("P")


def recorded(method: Callable[Concatenate[F, P], None]) -> Callable[Concatenate[F, P], None]:
    """Makes a method that is written in array code a recordable operation."""

    @functools.wraps(method)
    def submit(self: F, /, *args: P.args, **kwargs: P.kwargs) -> None:
        self.recorder.compute_on(method, self, *args, **kwargs)

    return submit
