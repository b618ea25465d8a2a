"""What one row of a value is, and how many a batch has."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy.typing as npt


@dataclass(frozen=True)
class Spec:
    """A row of numbers of some shape or, with `ids`, one class number below shape[0].

    Three dimensions make an image, [C, H, W]. Ids with a `grid` are a mask: one for each pixel.
    """

    shape: tuple[int, ...]
    ids: bool = False
    sequence: bool = False  # the rows are the steps of sequences
    pixels: bool | None = None  # whole numbers are divided by 255; None leaves it to the array
    grid: tuple[int, ...] = ()  # a mask's height and width
    sparse: bool = False  # a data layer that can be fed the positions of its ones
    # A data layer by which a cost or an evaluator weights its rows. To a layer it is numbers.
    row_weights: bool = field(default=False, compare=False)
    ignored: int | None = field(default=None, compare=False)  # an id that is fed for no label

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @functools.cached_property
    def flat(self) -> Spec:
        return Spec((self.size,), self.ids, self.sequence, grid=self.grid)

    @functools.cached_property
    def stored_shape(self) -> tuple[int, ...]:
        """The shape of a row as layers and kernels hold it: images are channels-last."""
        if self.ids:
            return self.grid
        return (*self.shape[1:], self.shape[0]) if self.is_image else self.shape

    @property
    def is_stored_flat(self) -> bool:
        """Whether the stored order of the values is their public order too."""
        return not self.is_image or self.shape[0] in (1, self.size)

    def __str__(self) -> str:
        sizes = "x".join(map(str, self.grid or self.shape))
        if self.grid:
            return f"{sizes} ids < {self.size}"
        return f"id < {self.size}" if self.ids else sizes


class Rows(NamedTuple):
    """The rows of one value in one batch."""

    name: str
    total: int
    lengths: npt.NDArray[Any] | None = None
    ids: npt.NDArray[Any] | None = None  # a data layer's, when a whole file is being checked
    sublengths: npt.NDArray[Any] | None = None  # of nested sequences
