"""The gradient of learned positions."""

from __future__ import annotations

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import ZERO, along_x, along_y
from oarlock.kernels.cuda.native.jit import kernel


@kernel
def sum_steps(
    offsets: Ints, sequences: int, dy: Floats, dtable: Floats, steps: int, width: int
) -> None:
    for column in along_x(width):
        for step in along_y(steps):
            total = ZERO
            for sequence in range(sequences):
                row = offsets[sequence] + step
                if row < offsets[sequence + 1]:
                    total += dy[row * width + column]
            dtable[step * width + column] = total
