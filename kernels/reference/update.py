"""Optimizer steps."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.interface import Array
from oarlock.kernels.recording import Family, recorded


class Update(Family):
    @recorded
    def momentum(self, w: Array, dw: Array, velocity: Array, settings: Array) -> None:
        rate, decay, momentum = settings
        velocity[...] = momentum * velocity + dw + decay * w
        w -= rate * velocity

    @recorded
    def adam(self, w: Array, dw: Array, mean: Array, square: Array, settings: Array) -> None:
        rate, decay, mean_gain, square_gain, epsilon = settings
        gradient = dw + decay * w
        mean += mean_gain * (gradient - mean)
        square += square_gain * (gradient * gradient - square)
        w -= rate * mean / (np.sqrt(square) + epsilon)
